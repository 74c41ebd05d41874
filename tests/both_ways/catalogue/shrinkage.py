"""Thresholding, and James and Stein's estimator."""

import numpy as np
from hypothesis import strategies as st

import bothways as bw
from bothways import theory
from bothways.sims import draws
from tests.both_ways.catalogue.cases import EACH_THRESHOLD, halves, sds
from tests.both_ways.catalogue.entries import entry, mean, variance


def _sequences(kind):
    """A few means, a threshold in standard deviations, and the standard deviation."""
    means, thresholds = st.lists(halves, min_size=1, max_size=3), st.sampled_from([1.5, 0.5, 1])
    return {kind.__name__: st.tuples(st.just(kind), means, thresholds, sds)}


RULE = {
    "examples": 4,
    "fields": ("risk", "bias", "variance", "df", "nonzero"),
    "drawn": "means",
    "simulated": "`draws.risk`, `draws.coefficients`",
}


def solved(rule, kind, means, lam, sd):
    """On the identity design each coefficient is its own observation, thresholded."""
    problem = bw.Problem(lambda x: x @ means, bw.FixedDesign(np.eye(len(means))), bw.Normal(sd=sd))
    exact, case = rule(means, lam * sd, sd), (problem, kind(lam * sd, intercept=False))
    estimates = draws.coefficients(*case)
    yield mean(exact.risk.sum(), draws.risk(*case), rtol=0.06)
    yield mean(means + exact.bias, estimates, atol=0.04 * sd)
    yield variance(exact.variance, estimates, rtol=0.1)
    yield mean(exact.df.sum(), draws.degrees_of_freedom(*case), rtol=0.1)
    yield mean(exact.nonzero, draws.independent(lambda rng, n: estimates(rng, n) != 0), atol=0.02)


@entry(theory.soft_threshold, _sequences(bw.Lasso), **RULE)
def the_soft_rule_is_that_of_the_solved_problem(soft_threshold, *case):
    yield from solved(soft_threshold, *case)


@entry(theory.hard_threshold, _sequences(bw.HardThreshold), **RULE)
def the_hard_rule_is_that_of_the_solved_problem(hard_threshold, *case):
    yield from solved(hard_threshold, *case)


@entry(theory.expected_nonzero, EACH_THRESHOLD, drawn="thresholds", simulated="`draws.nonzero`")
def the_count_of_coefficients_is_that_of_real_fits(expected_nonzero, problem, model, _):
    # A strong signal is dropped only rarely. With bounds, a check need not wait to see that.
    draw, bounds = draws.nonzero(problem, model), (0, problem.design.p + 1)
    yield mean(expected_nonzero(problem, model), draw, rtol=0.05, bounds=bounds)


@entry(
    theory.james_stein_risk,
    st.tuples(st.lists(halves, min_size=10, max_size=20), sds),
    drawn="means",
    simulated="`draws.james_stein`",
)
def james_and_steins_risk_is_the_mean_of_its_loss(james_stein_risk, means, sd):
    yield mean(james_stein_risk(means, sd), draws.james_stein(means, sd), rtol=0.03)
