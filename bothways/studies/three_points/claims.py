"""What three-points claims and measures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import checks, sims, theory
from bothways.analysis.fits import fit
from bothways.results import Estimate
from bothways.runner import Stream
from bothways.spec import Polynomial, Problem
from bothways.studies.study import Claim, Identity, Measurement
from bothways.studies.three_points.settings import ThreePoints
from bothways.studies.tolerances import near, square_without_rounding, without_rounding

RTOL = 0.01
BUDGET: dict[str, Any] = {"min_draws": 2**14, "max_draws": 2**27}
FINEST_MEAN, FINEST_BIAS = 1 / 500, 1 / 20_000
"""Shares of one fit's sd and of its variance. Finer tolerances would take too many draws."""


def claims(settings: ThreePoints, rng: Generator) -> Iterator[Claim | Measurement]:
    problem, at, draws, x = settings.problem, settings.at, sims.draws, settings.x
    size = settings.f(settings.inputs())
    for name, model in settings.models.items():
        exact = theory.decompose(problem, model, at)
        floor = max(RTOL * exact.noise, FINEST_BIAS * exact.variance)
        yield Claim(
            f"{name}/bias2",
            draw=draws.bias(problem, model, at),
            check=checks.check_squared_bias,
            truth=0,
            **near(square_without_rounding(exact.bias2, size), RTOL, floor),
            **BUDGET,
        )
        for term, value, draw in (
            ("variance", exact.variance, draws.variance),
            ("test-error", exact.error, draws.error),
        ):
            yield Claim(f"{name}/{term}", value, draw(problem, model, at), rtol=RTOL, **BUDGET)
        yield _training_claim(f"{name}/train-error", problem, model, rng)
        yield from _coefficient_claims(name, settings, model)
    yield Claim("noise", exact.noise, draws.noise(problem, at), rtol=RTOL, **BUDGET)
    yield Measurement("one-set", _one_set, settings)
    yield Measurement("many-sets", _many_sets, settings)
    weights = {name: theory.weights(model, x, [at])[0] for name, model in settings.models.items()}
    yield Measurement("weights", {name: without_rounding(w) for name, w in weights.items()})


def _training_claim(name: str, problem: Problem, model: Polynomial, rng: Generator) -> Claim:
    exact, draw = theory.training_error(problem, model), sims.draws.training_error(problem, model)
    if model.degree + 1 < problem.design.n:
        return Claim(name, exact, draw, rtol=RTOL, **BUDGET)
    # An interpolant's training error is zero in every draw, not only on average.
    size = theory.training_error(problem, Polynomial(0))
    return Identity(name, 0.0 if exact < 1e-20 * size else exact, draw(rng, 1000).max(), scale=size)


def _coefficient_claims(name: str, settings: ThreePoints, model: Polynomial) -> Iterator[Claim]:
    moments = theory.coefficient_moments(settings.problem, model)
    draw, powers = sims.draws.coefficients(settings.problem, model), np.arange(model.degree + 1)
    variances = np.diag(moments.covariance)
    # The coefficient of xᵏ is in units of y / xᵏ.
    reach = (np.ptp(settings.x) / 2) ** powers
    floor = np.maximum(RTOL * settings.noise_sd / reach, FINEST_MEAN * np.sqrt(variances))
    yield Claim(
        [f"{name}/coef{power}-mean" for power in powers],
        draw=draw,
        **near(without_rounding(moments.mean, unit=floor), RTOL, floor),
        **BUDGET,
    )
    yield Claim(
        [f"{name}/coef{power}-variance" for power in powers],
        variances,
        draw,
        check=checks.check_variance,
        rtol=RTOL,
        **BUDGET,
    )


def _one_set(settings: ThreePoints, rng: Generator) -> dict[str, Any]:
    x, y = sims.sample(settings.problem, rng=rng)
    grid = np.linspace(min(*x, settings.at), max(*x, settings.at), 101)
    fits = {name: fit(model, x, y) for name, model in settings.models.items()}
    return {
        "y": y,
        "grid": grid,
        "fits": {
            name: {
                "coef": each.coef,
                "curve": each.predict(grid),
                "train-error": square_without_rounding(each.train_mse, y),
                "prediction": each.predict([settings.at])[0],
            }
            for name, each in fits.items()
        },
    }


def _many_sets(settings: ThreePoints, rng: Generator) -> dict[str, dict[str, Any]]:
    """Each model's fits to the same training sets, and what they say of its error."""
    sets, at, stream, found = settings.training_sets, settings.at, Stream.of(rng), {}
    for name, model in settings.models.items():
        fresh = settings.test_responses
        run = sims.replicate(
            settings.problem, model, at, sets=sets, test_responses=fresh, rng=stream
        )
        bias = Estimate.mean_of(run.prediction - settings.f(at))
        squares = (run.prediction - run.prediction.mean()) ** 2
        corrected = bias.value**2 - bias.se**2
        se = bias.se * np.sqrt(4 * max(corrected, 0) + 2 * bias.se**2)
        found[name] = {
            "fits": np.column_stack([run.coef, run.train_mse, run.prediction, run.test_error]),
            "plug-in": Estimate.student(bias.value**2, se, sets - 1),
            "bias2": Estimate.student(corrected, se, sets - 1),
            "variance": Estimate.mean_of(squares * sets / (sets - 1)),
            "test-error": Estimate.mean_of(run.test_error),
        }
    return found
