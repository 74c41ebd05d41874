"""Hold-out, k-fold and leave-one-out, judged as estimates of the test error."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import checks, sims, theory
from bothways.inputs import Indices, Matrix, Vector
from bothways.results import Estimate
from bothways.sims import draws
from bothways.spec import Polynomial, Problem
from bothways.studies import Calls, Claim, Measurement, wording
from bothways.studies.resampling import article
from bothways.studies.resampling.settings import Resampling
from bothways.studies.tolerances import FIRST_LOOK

Folds = list[Indices]
"""The rows that each fold holds out."""

MEAN_RTOL, SPREAD_RTOL = 0.01, 0.05
"""The methods' means differ by a few per cent, so those are checked more finely."""

claim = partial(Claim, min_draws=FIRST_LOOK, max_draws=2**22)


def claims(settings: Resampling, rng: Generator) -> Calls:
    problem, model = settings.problem(settings.inputs()), Polynomial(settings.degree)
    order = rng.permutation(settings.n)
    splits = {
        method: np.array_split(order, k) if k > 1 else [order[: settings.test_rows]]
        for method, k in settings.methods.items()
    }
    target = theory.in_sample_error(problem, model)
    yield claim("test-error", target, draws.in_sample_error(problem, model), rtol=MEAN_RTOL)
    for method, folds in splits.items():
        exact = theory.cross_validation(problem, model, folds)
        draw = draws.cross_validation(problem, model, folds)
        yield claim(
            [f"{method}/mean", f"{method}/squared-miss"],
            [exact.mean, exact.variance + (exact.mean - target) ** 2],
            _with_squared_miss(draw, target),
            rtol=[MEAN_RTOL, SPREAD_RTOL],
        )
        name = f"{method}/variance"
        yield claim(name, exact.variance, draw, check=checks.check_variance, rtol=SPREAD_RTOL)
        if len(folds) > 1:
            yield Measurement(f"{method}/coverage", _coverage, settings, folds, target)
    yield from _choosing(settings, problem, splits[settings.chooser])


def _with_squared_miss(draw: draws.Draw, target: float) -> draws.Draw:
    def both(rng: Generator, count: int) -> Matrix:
        estimates = draw(rng, count)
        return np.c_[estimates, (estimates - target) ** 2]

    return draws.independent(both)


def _simulate(settings: Resampling, degrees: Any, folds: Folds, sets: int, rng: Generator) -> Any:
    """Cross-validation of polynomials of these degrees, on so many training sets."""
    problem, models = settings.problem(settings.inputs()), [Polynomial(d) for d in degrees]
    return sims.cross_validation(problem, models, folds, sets=sets, test_rows=settings.n, rng=rng)


def _coverage(settings: Resampling, folds: Folds, target: float, rng: Generator) -> dict[str, Any]:
    """How often the estimate ± 2 se lies wholly below the target, holds it, and lies above."""
    record = _simulate(settings, [settings.degree], folds, settings.training_sets, rng)
    below, above = (sign * (target - record.mse) > 2 * record.se for sign in (1, -1))
    events = {"below": below, "covers": ~(below | above), "above": above}
    return {key: Estimate.proportion(each.sum(), len(each)) for key, each in events.items()}


def _choosing(settings: Resampling, problem: Problem, folds: Folds) -> Calls:
    """Each degree's mean estimate and test error, and the bound on the winner's mean estimate."""
    models = [Polynomial(degree) for degree in settings.degrees]
    means = np.array([theory.cross_validation(problem, model, folds).mean for model in models])
    errors = [theory.in_sample_error(problem, model) for model in models]

    def scores(rng: Generator, count: int) -> Matrix:
        record = _simulate(settings, settings.degrees, folds, count, rng)
        return np.c_[record.mse, record.test_error, record.mse.min(axis=1)]

    names = [f"degree={d}/{term}" for term in ("mean", "test-error") for d in settings.degrees]
    exact, draw = [*means, *errors, checks.AtMost(means.min())], draws.in_batches(scores, 4096)
    # The figure shows these estimates beside gaps of about 1%, so they must be finer than that.
    yield claim([*names, "winner/mean"], exact, draw, rtol=2 * MEAN_RTOL, min_draws=2**14)
    yield Measurement("degrees", {"mean": means, "test-error": np.array(errors)})
    yield Measurement("winner", _winner, settings, folds, means)


def _winner(settings: Resampling, folds: Folds, means: Vector, rng: Generator) -> dict[str, Any]:
    """What becomes of the degree that has the least estimate in each training set."""
    record = _simulate(settings, settings.degrees, folds, settings.training_sets, rng)
    chosen = record.mse.argmin(axis=1)
    score, error = record.mse.min(axis=1), record.test_error[np.arange(len(chosen)), chosen]
    return {
        "score": Estimate.mean_of(score),
        "rescored": Estimate.mean_of(means[chosen]),
        "test-error": Estimate.mean_of(error),
        "optimism": Estimate.mean_of(error - score),
        "shares": np.bincount(chosen, minlength=len(means)) / len(chosen),
    }


STUDY = wording.study("resampling", Resampling, claims, article)
