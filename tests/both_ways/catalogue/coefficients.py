"""The mean and the covariance of fitted coefficients."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

import bothways as bw
from bothways import strategies, theory
from bothways.sims import draws
from tests.both_ways.catalogue import cases
from tests.both_ways.catalogue.cases import each_kind, tenths
from tests.both_ways.catalogue.entries import covariance, entry, mean

MOMENTS = {"fields": ("mean", "covariance"), "simulated": "`draws.coefficients`"}


def moments(coefficient_moments, problem, model, _):
    exact, draw = coefficient_moments(problem, model), draws.coefficients(problem, model)
    sd = np.sqrt(np.diag(exact.covariance))
    yield mean(exact.mean, draw, atol=0.04 * sd)
    yield covariance(exact.covariance, draw, atol=0.04 * np.outer(sd, sd))


@entry(
    theory.coefficient_moments,
    each_kind(strategies.LINEAR_KINDS),
    examples=4,
    kept=cases.STANDARDISED,
    drawn="regressions",
    **MOMENTS,
)
def coefficients_have_the_stated_mean_and_covariance(coefficient_moments, *case):
    yield from moments(coefficient_moments, *case)


@entry(
    theory.coefficient_moments,
    {
        "a_line_on_uniform_inputs": cases.UNIFORM_LINES,
        "the_sample_mean": cases.UNIFORM_MEANS,
        "least_squares_on_gaussian_inputs": cases.GAUSSIAN_LEAST_SQUARES,
        "ridge_on_gaussian_inputs": cases.GAUSSIAN_RIDGES,
    },
    examples=3,
    drawn="random designs",
    **MOMENTS,
)
def coefficients_are_averaged_over_the_design(coefficient_moments, *case):
    yield from moments(coefficient_moments, *case)


@entry(
    theory.coefficient_moments,
    cases.EACH_THRESHOLD,
    examples=3,
    kept=cases.STANDARDISED_LASSO,
    drawn="thresholds",
    **MOMENTS,
)
def thresholded_coefficients_have_the_stated_moments(coefficient_moments, *case):
    yield from moments(coefficient_moments, *case)


@st.composite
def _parabolas(draw):
    """A random design, any noise, and a polynomial whose span holds the truth."""
    designs = strategies.uniform_designs((20, 30)) | strategies.gaussian_designs((20, 30), (1, 1))
    problem = draw(strategies.problems(designs, linear=True))
    truth = replace(problem.truth, bend=draw(tenths(-3, 3)))
    model = bw.Polynomial(draw(st.integers(2, 3)))
    return bw.Problem(truth, problem.design, problem.noise), model, None


@entry(
    theory.coefficient_mean,
    {"fixed": strategies.cases(strategies.LINEAR_KINDS), "random": _parabolas()},
    drawn="regressions, random designs",
    simulated="`draws.coefficients`",
)
def a_coefficients_mean_is_that_of_real_fits(coefficient_mean, problem, model, _):
    draw = draws.coefficients(problem, model)
    # No closed form gives their sd here, so a pilot sets the scale of the tolerance.
    sd = draw(np.random.default_rng(0), 512).std(axis=0)
    yield mean(coefficient_mean(problem, model), draw, atol=0.05 * sd)
