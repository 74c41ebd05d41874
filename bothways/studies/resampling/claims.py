"""What resampling claims and measures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import checks, sims, theory
from bothways.results import Estimate
from bothways.spec import Polynomial, Problem
from bothways.spec.inputs import Indices, Matrix, Vector
from bothways.studies.resampling.settings import Resampling
from bothways.studies.study import Claim, Measurement
from bothways.studies.tolerances import FIRST_LOOK

MEAN_RTOL, SPREAD_RTOL = 0.01, 0.05
"""The methods' means differ by a few per cent, so those are checked more finely."""

BUDGET: dict[str, Any] = {"min_draws": 4 * FIRST_LOOK, "max_draws": 2**22}


def claims(settings: Resampling, rng: Generator) -> Iterator[Claim | Measurement]:
    problem, model = settings.problem, Polynomial(settings.degree)
    order = rng.permutation(settings.n)
    splits = {
        method: np.array_split(order, k) if k > 1 else [order[: settings.test_rows]]
        for method, k in settings.methods.items()
    }
    target, fresh = (
        theory.in_sample_error(problem, model),
        sims.draws.in_sample_error(problem, model),
    )
    yield Claim("test-error", target, fresh, rtol=MEAN_RTOL, **BUDGET)
    for method, folds in splits.items():
        exact = theory.cross_validation(problem, model, folds)
        draw = sims.draws.cross_validation(problem, model, folds)
        yield Claim(
            [f"{method}/mean", f"{method}/squared-miss"],
            [exact.mean, exact.variance + (exact.mean - target) ** 2],
            _with_squared_miss(draw, target),
            rtol=[MEAN_RTOL, SPREAD_RTOL],
            **BUDGET,
        )
        yield Claim(
            f"{method}/variance",
            exact.variance,
            draw,
            check=checks.check_variance,
            rtol=SPREAD_RTOL,
            min_draws=FIRST_LOOK,
            max_draws=2**18,
        )
        if len(folds) > 1:
            yield Measurement(f"{method}/coverage", _coverage, settings, folds, target)
    yield from _choosing(settings, problem, splits[settings.chooser])


def _with_squared_miss(draw: sims.draws.Draw, target: float) -> sims.draws.Draw:
    def both(rng: Generator, count: int) -> Matrix:
        estimates = draw(rng, count)
        return np.c_[estimates, (estimates - target) ** 2]

    return sims.draws.independent(both)


def _record(settings: Resampling, degrees: Any, folds: Any, rng: Generator) -> Any:
    models, sets = [Polynomial(degree) for degree in degrees], settings.training_sets
    problem, rows = settings.problem, settings.n
    return sims.cross_validation(problem, models, folds, sets=sets, test_rows=rows, rng=rng)


def _coverage(
    settings: Resampling, folds: list[Indices], target: float, rng: Generator
) -> dict[str, Estimate]:
    """How often the estimate ± 2 se lies wholly below the target, holds it, and lies above."""
    record = _record(settings, [settings.degree], folds, rng)
    below, above = (sign * (target - record.mse) > 2 * record.se for sign in (1, -1))
    events = {"below": below, "covers": ~(below | above), "above": above}
    return {key: Estimate.proportion(each.sum(), len(each)) for key, each in events.items()}


def _choosing(
    settings: Resampling, problem: Problem, folds: list[Indices]
) -> Iterator[Claim | Measurement]:
    models = [Polynomial(degree) for degree in settings.degrees]
    means = np.array([theory.cross_validation(problem, model, folds).mean for model in models])
    errors = [theory.in_sample_error(problem, model) for model in models]

    def scores(rng: Generator, count: int) -> Matrix:
        rows = settings.n
        record = sims.cross_validation(problem, models, folds, sets=count, test_rows=rows, rng=rng)
        return np.c_[record.mse, record.test_error, record.mse.min(axis=1)]

    names = [f"degree={d}/{term}" for term in ("mean", "test-error") for d in settings.degrees]
    yield Claim(
        [*names, "winner/mean"],
        [*means, *errors, checks.AtMost(means.min())],
        sims.draws.in_batches(scores, 4096),
        rtol=2 * MEAN_RTOL,
        **BUDGET,
    )
    yield Measurement("degrees", {"mean": means, "test-error": np.array(errors)})
    yield Measurement("winner", _winner, settings, folds, means)


def _winner(
    settings: Resampling, folds: list[Indices], means: Vector, rng: Generator
) -> dict[str, Any]:
    record = _record(settings, settings.degrees, folds, rng)
    chosen = record.mse.argmin(axis=1)
    score, error = (
        each[np.arange(len(chosen)), chosen] for each in (record.mse, record.test_error)
    )
    return {
        "score": Estimate.mean_of(score),
        "rescored": Estimate.mean_of(means[chosen]),
        "test-error": Estimate.mean_of(error),
        "optimism": Estimate.mean_of(error - score),
        "shares": Estimate.proportion(np.bincount(chosen, minlength=len(means)), len(chosen)),
    }
