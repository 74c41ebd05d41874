"""The sampling distribution of least-squares coefficients, given the inputs and over them."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import checks, sims, theory
from bothways.analysis.fits import fit
from bothways.inputs import Matrix, Vector
from bothways.results import Estimate
from bothways.sims import draws
from bothways.spec import Polynomial, Problem
from bothways.studies import Calls, Claim, Measurement, wording
from bothways.studies.least_squares import article
from bothways.studies.least_squares.settings import RTOL, Coefficients
from bothways.studies.tolerances import FIRST_LOOK, near, without_rounding
from bothways.studies.truths import BuiltInTruth

CUBIC, LINE = Polynomial(3), Polynomial(1)
LINE_MOMENTS = ("intercept-mean", "slope-mean", "intercept-variance", "slope-variance")
MEAN_FLOOR = 1 / 15
"""The finest tolerance of a coefficient's mean, as a share of its sd, which has the same units."""

claim = partial(Claim, min_draws=FIRST_LOOK)


def claims(settings: Coefficients, rng: Generator) -> Calls:
    cubic = settings.with_fresh_inputs(settings.f)
    x, y = sims.sample(cubic, rng=rng)
    given = settings.problem(x)
    exact = theory.coefficient_moments(given, CUBIC)
    variances = np.diag(exact.covariance)
    try:
        name, problem, mean = "cubic", cubic, theory.coefficient_mean(cubic, CUBIC)
    except theory.NoClosedForm:
        # The truth is no cubic, so the coefficients' means depend on the inputs.
        name, problem, mean = "cubic/given-design", given, exact.mean
    names = [f"{name}/coef{power}-mean" for power in range(4)]
    yield claim(names, draw=draws.coefficients(problem, CUBIC), **_near_means(mean, variances))
    names = [f"cubic/given-design/coef{power}-variance" for power in range(4)]
    draw = draws.coefficients(given, CUBIC)
    yield claim(names, variances, draw, check=checks.check_variance, rtol=RTOL)
    line = settings.with_fresh_inputs(BuiltInTruth.of_powers(settings.line))
    yield _line_claim(line)
    yield Measurement("cubic", _one_cubic, settings, x, y)
    yield Measurement("lines", _many_lines, line, settings.training_sets)


def _line_claim(line: Problem) -> Claim:
    """The means and variances of a line's coefficients over fresh inputs, from the same fits."""
    moments, lines = theory.coefficient_moments(line, LINE), draws.coefficients(line, LINE)
    spread = np.r_[np.diag(moments.covariance), np.trace(moments.covariance)]
    means = _near_means(moments.mean, spread[:2])

    def moments_of_groups(rng: Generator, count: int) -> Matrix:
        coef = lines(rng, count * draws.GROUP).reshape(count, draws.GROUP, 2)
        return np.column_stack([coef.mean(axis=1), _with_total(coef.var(axis=1, ddof=1))])

    names = [f"line/{moment}" for moment in (*LINE_MOMENTS, "total-variance")]
    exact, atol = np.r_[means["exact"], spread], np.r_[means["atol"], RTOL * spread]
    return claim(names, exact, draws.independent(moments_of_groups), atol=atol)


def _near_means(mean: Vector, variances: Vector) -> dict[str, Any]:
    sd = np.sqrt(variances)
    return near(without_rounding(mean, unit=sd), RTOL, MEAN_FLOOR * sd)


def _with_total(columns: Matrix) -> Matrix:
    return np.column_stack([columns, columns.sum(axis=1)])


def _one_cubic(settings: Coefficients, x: Vector, y: Vector) -> dict[str, Any]:
    fitted, grid = fit(CUBIC, x, y), np.linspace(settings.low, settings.high, 201)
    coef = Estimate.student(fitted.coef, fitted.coef_se, settings.n - 4)
    return {"x": x, "y": y, "grid": grid, "curve": fitted.predict(grid), "coef": coef}


def _many_lines(line: Problem, sets: int, rng: Generator) -> dict[str, Any]:
    coef = draws.coefficients(line, LINE)(rng, sets)
    squares = _with_total((coef - coef.mean(axis=0)) ** 2) * sets / (sets - 1)
    return {"coef": coef, "mean": Estimate.mean_of(coef), "variance": Estimate.mean_of(squares)}


STUDY = wording.study("least-squares", Coefficients, claims, article)
