"""Bias and variance of polynomials fitted to three points, and then extrapolated."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import checks, sims, theory
from bothways.analysis.fits import fit
from bothways.results import Estimate
from bothways.runner import Stream
from bothways.sims import draws
from bothways.sims.decomposition import squared_bias
from bothways.spec import Polynomial, Problem
from bothways.studies import Calls, Claim, Identity, Measurement, wording
from bothways.studies.three_points import article
from bothways.studies.three_points.settings import ThreePoints
from bothways.studies.tolerances import near, square_without_rounding, without_rounding

RTOL = 0.01
MEAN_FLOOR, BIAS_FLOOR = 1 / 500, 1 / 20_000
"""The finest tolerances, as shares of one fit's sd and of its variance. Finer take too long."""

claim = partial(Claim, min_draws=2**14, max_draws=2**27)


def claims(settings: ThreePoints, rng: Generator) -> Calls:
    problem, at = settings.problem(settings.x), settings.at
    weights = {name: theory.weights(m, settings.x, [at])[0] for name, m in settings.models.items()}
    for name, model in settings.models.items():
        exact, given = theory.decompose(problem, model, at), (problem, model, at)
        # The bias is Σ wᵢf(xᵢ) − f(at), and far from the inputs its terms are huge and cancel.
        terms = np.r_[weights[name], 1] * settings.f(settings.inputs())
        bias2 = square_without_rounding(exact.bias2, terms)
        yield claim(
            f"{name}/bias2",
            draw=draws.bias(*given),
            check=checks.check_squared_bias,
            truth=0,
            **near(bias2, RTOL, floor=max(RTOL * exact.noise, BIAS_FLOOR * exact.variance)),
        )
        yield claim(f"{name}/variance", exact.variance, draws.variance(*given), rtol=RTOL)
        yield claim(f"{name}/test-error", exact.error, draws.error(*given), rtol=RTOL)
        yield _training_claim(f"{name}/train-error", problem, model, rng)
        yield from _coefficient_claims(name, settings, problem, model)
    yield claim("noise", exact.noise, draws.noise(problem, at), rtol=RTOL)
    yield Measurement("one-set", _one_set, settings)
    yield Measurement("many-sets", _many_sets, settings)
    yield Measurement("weights", {name: without_rounding(w) for name, w in weights.items()})


def _training_claim(name: str, problem: Problem, model: Polynomial, rng: Generator) -> Claim:
    exact, draw = theory.training_error(problem, model), draws.training_error(problem, model)
    if model.degree + 1 < problem.design.n:
        return claim(name, exact, draw, rtol=RTOL)
    # An interpolant's training error is zero in every draw, not only on average.
    size = theory.training_error(problem, Polynomial(0))
    return Identity(name, 0.0 if exact < 1e-20 * size else exact, draw(rng, 1000).max(), scale=size)


def _coefficient_claims(
    name: str, settings: ThreePoints, problem: Problem, model: Polynomial
) -> Calls:
    moments, draw = theory.coefficient_moments(problem, model), draws.coefficients(problem, model)
    variances, powers = np.diag(moments.covariance), np.arange(model.degree + 1)
    # The coefficient of xᵏ is in units of y / xᵏ.
    unit = settings.noise_sd / (np.ptp(settings.x) / 2) ** powers
    floor = np.maximum(RTOL * unit, MEAN_FLOOR * np.sqrt(variances))
    means = near(without_rounding(moments.mean, unit=floor), RTOL, floor)
    yield claim([f"{name}/coef{power}-mean" for power in powers], draw=draw, **means)
    names = [f"{name}/coef{power}-variance" for power in powers]
    yield claim(names, variances, draw, check=checks.check_variance, rtol=RTOL)


def _one_set(settings: ThreePoints, rng: Generator) -> dict[str, Any]:
    """One training set, and each model's fit to it."""
    x, y = sims.sample(settings.problem(settings.x), rng=rng)
    grid = np.linspace(min(*x, settings.at), max(*x, settings.at), 101)
    fits = {name: fit(model, x, y) for name, model in settings.models.items()}
    return {
        "y": y,
        "grid": grid,
        "curves": {name: each.predict(grid) for name, each in fits.items()},
        "coef": [each.coef for each in fits.values()],
        "train-error": [square_without_rounding(each.train_mse, y) for each in fits.values()],
        "prediction": [each.predict([settings.at])[0] for each in fits.values()],
    }


def _many_sets(settings: ThreePoints, rng: Generator) -> dict[str, dict[str, Any]]:
    """Each model's fits to the same training sets, and what they say of its error."""
    sets, at, fresh = settings.training_sets, settings.at, settings.test_responses
    problem, stream, found = settings.problem(settings.x), Stream.of(rng), {}
    for name, model in settings.models.items():
        run = sims.replicate(problem, model, at, sets=sets, test_responses=fresh, rng=stream)
        bias = Estimate.mean_of(run.prediction - settings.f(at))
        squares = (run.prediction - run.prediction.mean()) ** 2
        # The square of a normal estimate with mean b and standard error s has the mean b² + s²,
        # and the variance 4b²s² + 2s⁴.
        excess = np.array([bias.se**2])
        bias2 = squared_bias(bias.value**2 - excess, excess, 2 * excess**2, sets - 1)[0]
        found[name] = {
            "fits": np.column_stack([run.coef, run.train_mse, run.prediction, run.test_error]),
            "plug-in": Estimate.student(bias.value**2, bias2.se, sets - 1),
            "bias2": bias2,
            "variance": Estimate.mean_of(squares * sets / (sets - 1)),
            "test-error": Estimate.mean_of(run.test_error),
        }
    return found


STUDY = wording.study("three-points", ThreePoints, claims, article)
