"""The simulated populations and models, and their true terms by brute force."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import bothways as bw
from bothways.spec.inputs import Array

NOISE_SD = 0.3
TERMS = ("bias2_plus_noise", "variance", "error")
TEST_ROWS = 500


def wave(rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
    x = rng.uniform(size=(rows, 1))
    return x, np.sin(2 * np.pi * x[:, 0]) + rng.normal(0, NOISE_SD, rows)


def wave_in_fives(rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
    """Each five rows in turn are near copies of one subject."""
    x, y = (np.repeat(part, 5, axis=0) for part in wave(rng, rows // 5))
    return x + rng.normal(0, 0.002, x.shape), y + rng.normal(0, 0.1, rows)


def wave_sign(rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
    x, y = wave(rng, rows)
    return x, (y > 0).astype(int)


@dataclass(frozen=True)
class Case:
    """``estimator`` gives the truth, and goes to mlxtend; ``builtin`` is the same model."""

    name: str
    estimator: Any
    builtin: Any = None
    sample: Callable[[np.random.Generator, int], tuple[Array, Array]] = wave
    rows: int = 200
    loss: Literal["squared", "zero-one"] = "squared"
    group_size: int | None = None
    rounds: int | None = None
    compared: bool = False

    @property
    def train_size(self) -> int:
        return self.rows * 2 // 5


CASES = (
    Case("line", LinearRegression(), bw.Polynomial(1), compared=True),
    Case("ridge", Ridge(alpha=5), bw.Ridge(5), compared=True),
    Case("5 nearest neighbours", KNeighborsRegressor(5), bw.NearestNeighbors(5), compared=True),
    Case("full-grown tree", DecisionTreeRegressor(), compared=True),
    Case("line, 30 rows", LinearRegression(), bw.Polynomial(1), rows=30),
    Case(
        "nearest neighbour, 20 groups of 5",
        KNeighborsRegressor(1),
        bw.NearestNeighbors(1),
        sample=wave_in_fives,
        rows=100,
        group_size=5,
    ),
    Case(
        "tree, zero-one loss, 1 round",
        DecisionTreeClassifier(),
        sample=wave_sign,
        loss="zero-one",
        rounds=1,
    ),
    Case("tree, leaves of 30, 1 round", DecisionTreeRegressor(min_samples_leaf=30), rounds=1),
    Case("2 bagged trees", BaggingRegressor(n_estimators=2)),
)


def true_terms(case: Case, rng: np.random.Generator) -> list[float]:
    """One draw of each term, from two new training sets and new test rows; no bothways code."""
    at, y = case.sample(rng, TEST_ROWS)
    a, b = (
        seeded(case.estimator, rng).fit(*case.sample(rng, case.train_size)).predict(at)
        for _ in range(2)
    )
    if case.loss == "squared":
        terms = (y - a) * (y - b), (a - b) ** 2 / 2, ((y - a) ** 2 + (y - b) ** 2) / 2
    else:
        error = np.mean([y != a, y != b])
        terms = error - (a != b) / 2, (a != b) / 2, error
    return [float(np.mean(term)) for term in terms]


def seeded(estimator: Any, rng: np.random.Generator) -> Any:
    fresh = clone(estimator)
    if "random_state" in fresh.get_params():
        fresh.set_params(random_state=int(rng.integers(2**31)))
    return fresh
