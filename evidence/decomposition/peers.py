"""What other methods make of the same data."""

from typing import Any

import numpy as np
from mlxtend.evaluate import bias_variance_decomp
from numpy.random import Generator
from scipy import stats

from bothways.inputs import Array, Indices, Vector
from bothways.sims.subsets import SubsetFits
from bothways.spec import Model
from evidence.decomposition.cases import Case, Pair, labels, seeded

TESTS = ("5×2cv", "corrected t, 40%", "corrected t, 10×10")


def mlxtend_terms(case: Case, x: Array, y: Array, rounds: int, rng: Generator) -> list[float]:
    """Given as many training rows as our fits have, mlxtend aims at the same truth."""
    k, model = case.rows * 2 // 5, seeded(case.twin, rng)
    error, bias2, variance = bias_variance_decomp(
        model, x[:k], y[:k], x[k:], y[k:], "mse", rounds, int(rng.integers(2**31))
    )
    return [bias2, variance, error]


def rejections(case: Pair, x: Array, y: Array, rng: Generator) -> list[bool]:
    """Whether each of the ``TESTS`` finds a difference at the 5% level. Groups stay whole."""
    size = case.group_size or 1
    units = case.rows // size

    def gaps(shuffles: int, turns: int, share: float) -> Vector:
        orders = rng.permuted(np.tile(np.arange(units), (shuffles, 1)), axis=1)
        turned = np.stack([np.roll(orders, t * units // turns, 1) for t in range(turns)], axis=1)
        rows = (turned[..., None] * size + np.arange(size)).reshape(-1, case.rows)
        trains, tests = np.split(rows, [round(share * case.rows)], axis=1)
        one, other = (
            _errors(model, case, x, y, trains, tests, rng) for model in (case.model, case.rival)
        )
        return one - other

    return [
        five_by_two(gaps(5, 2, 0.5).reshape(5, 2)) < 0.05,
        corrected_t(gaps(100, 1, 0.4), 0.6 / 0.4) < 0.05,
        corrected_t(gaps(10, 10, 0.9), 0.1 / 0.9) < 0.05,
    ]


def five_by_two(gaps: Array) -> float:
    """Dietterich's p-value, from the differences (5, 2) in five two-fold cross-validations."""
    return _two_sided(gaps[0, 0], gaps.var(axis=1, ddof=1).mean(), 5)


def corrected_t(gaps: Vector, tested_per_trained: float) -> float:
    """Nadeau and Bengio's p-value, from the difference in each split."""
    variance = gaps.var(ddof=1) * (1 / len(gaps) + tested_per_trained)
    return _two_sided(gaps.mean(), variance, len(gaps) - 1)


def _two_sided(value: float, variance: float, df: int) -> float:
    return float(2 * stats.t.sf(abs(value) / variance**0.5, df)) if variance else 1.0


def _errors(
    model: Any, case: Case, x: Array, y: Array, trains: Indices, tests: Indices, rng: Generator
) -> Vector:
    if isinstance(model, Model):
        predicted = np.take_along_axis(SubsetFits(model, x, y).predict(trains), tests, axis=1)
    else:
        model, splits = seeded(model, rng), zip(trains, tests, strict=True)
        predicted = np.array([model.fit(x[a], y[a]).predict(x[b]) for a, b in splits])
    if case.loss == "squared":
        return np.mean((predicted - y[tests]) ** 2, axis=1)
    return np.mean(labels(model, predicted) != y[tests], axis=1)
