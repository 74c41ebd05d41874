"""What least-squares claims and measures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import checks, sims, theory
from bothways.analysis.fits import fit
from bothways.results import Estimate
from bothways.sims.draws import GROUP
from bothways.spec import Polynomial
from bothways.spec.inputs import Matrix, Vector
from bothways.studies.least_squares.settings import RTOL, LeastSquaresSettings
from bothways.studies.study import Claim, Measurement
from bothways.studies.tolerances import FIRST_LOOK, near, without_rounding

CUBIC, LINE = Polynomial(3), Polynomial(1)
LINE_MOMENTS = ("intercept-mean", "slope-mean", "intercept-variance", "slope-variance")
FINEST_MEAN = 1 / 15
"""Of the sd of one fit's coefficient, which is in that coefficient's units wherever x lies."""


def claims(settings: LeastSquaresSettings, rng: Generator) -> Iterator[Claim | Measurement]:
    cubic, line = settings.problem(settings.f), settings.problem(settings.true_line)
    x, y = sims.sample(cubic, rng=rng)
    given = settings.problem(settings.f, x)
    exact = theory.coefficient_moments(given, CUBIC)
    variances = np.diag(exact.covariance)
    try:
        name, problem, mean = "cubic", cubic, theory.coefficient_mean(cubic, CUBIC)
    except theory.NoClosedForm:
        # The truth is no cubic, so the coefficients' means depend on the inputs.
        name, problem, mean = "cubic/given-design", given, exact.mean
    yield Claim(
        [f"{name}/coef{power}-mean" for power in range(4)],
        draw=sims.draws.coefficients(problem, CUBIC),
        **_near_means(mean, variances),
        min_draws=3 * FIRST_LOOK,
    )
    yield Claim(
        [f"cubic/given-design/coef{power}-variance" for power in range(4)],
        variances,
        sims.draws.coefficients(given, CUBIC),
        check=checks.check_variance,
        rtol=RTOL,
        min_draws=3 * FIRST_LOOK,
    )

    moments, lines = theory.coefficient_moments(line, LINE), sims.draws.coefficients(line, LINE)
    spread = np.r_[np.diag(moments.covariance), np.trace(moments.covariance)]
    means = _near_means(moments.mean, spread[:2])

    def moments_of_groups(rng: Generator, count: int) -> Matrix:
        coef = lines(rng, count * GROUP).reshape(count, GROUP, 2)
        return np.column_stack([coef.mean(axis=1), _with_total(coef.var(axis=1, ddof=1))])

    yield Claim(
        [f"line/{moment}" for moment in (*LINE_MOMENTS, "total-variance")],
        np.r_[means["exact"], spread],
        moments_of_groups,
        atol=np.r_[means["atol"], RTOL * spread],
        min_draws=3 * FIRST_LOOK,
    )
    yield Measurement("cubic", _one_cubic, settings, x, y)
    yield Measurement("lines", _many_lines, settings)


def _near_means(mean: Vector, variances: Vector) -> dict[str, Any]:
    sd = np.sqrt(variances)
    return near(without_rounding(mean, unit=sd), RTOL, FINEST_MEAN * sd)


def _with_total(columns: Matrix) -> Matrix:
    return np.column_stack([columns, columns.sum(axis=1)])


def _one_cubic(settings: LeastSquaresSettings, x: Vector, y: Vector) -> dict[str, Any]:
    fitted, grid = fit(CUBIC, x, y), np.linspace(settings.low, settings.high, 201)
    coef = Estimate.student(fitted.coef, fitted.coef_se, settings.n - 4)
    return {"x": x, "y": y, "grid": grid, "curve": fitted.predict(grid), "coef": coef}


def _many_lines(settings: LeastSquaresSettings, rng: Generator) -> dict[str, Any]:
    sets = settings.training_sets
    coef = sims.draws.coefficients(settings.problem(settings.true_line), LINE)(rng, sets)
    squares = _with_total((coef - coef.mean(axis=0)) ** 2) * sets / (sets - 1)
    return {"coef": coef, "mean": Estimate.mean_of(coef), "variance": Estimate.mean_of(squares)}
