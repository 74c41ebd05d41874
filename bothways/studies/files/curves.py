"""The families of curves that ``select`` tries, cross-validated on common folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from bothways import runner
from bothways.analysis.cross_validation import cross_validate_all
from bothways.analysis.fits import fit
from bothways.runner import Stream
from bothways.spec import (
    Basis,
    CubicSpline,
    NaturalSpline,
    Polynomial,
    SmoothingSpline,
    Step,
    UndeterminedFit,
)
from bothways.spec.inputs import Array, Vector

Curve: TypeAlias = Basis | SmoothingSpline
Folds: TypeAlias = int | Literal["loo"]

FAMILIES = {
    Polynomial: "Polynomial",
    Step: "Step function",
    CubicSpline: "Cubic spline",
    NaturalSpline: "Natural spline",
    SmoothingSpline: "Smoothing spline",
}
SMOOTHING_DF = (3, 4, 5, 6, 8, 10, 14, 20)
GRID = 1000


@dataclass(frozen=True)
class Trial:
    """A curve and its cross-validated error, or else the reason that it has none."""

    model: Curve
    mse: float = np.nan
    se: float = np.nan
    failure: str = ""

    @property
    def df(self) -> float:
        match model := self.model:
            case Polynomial():
                return model.degree + 1
            case SmoothingSpline():
                return model.df or np.nan
        knots = model.knots if isinstance(model.knots, int) else len(model.knots)
        return knots + {Step: 1, NaturalSpline: 2, CubicSpline: 4}[type(model)]


def candidates(max_degree: int, max_knots: int, knots: Sequence[float]) -> list[list[Curve]]:
    """A list for each family. Steps go to twice ``max_knots``; given ``knots`` replace counts."""

    def placements(most: int) -> list[int | Sequence[float]]:
        return [knots] if knots else list(range(1, most + 1))

    return [
        [Polynomial(degree) for degree in range(max_degree + 1)],
        [Step(placed) for placed in placements(2 * max_knots)],
        [CubicSpline(placed) for placed in placements(max_knots)],
        [NaturalSpline(placed) for placed in placements(max_knots)],
        [SmoothingSpline(df=df) for df in SMOOTHING_DF],
    ]


def on_grid(x: Vector, folds: Folds) -> bool:
    """Whether smoothing splines are cross-validated on rounded x, to keep them quick."""
    return folds != "loo" and len(np.unique(x)) > 2 * GRID


def trials(
    families: list[list[Curve]],
    x: Vector,
    y: Vector,
    folds: Folds,
    stream: Stream,
    jobs: int | None,
) -> list[Trial]:
    def validated(models: list[Curve]) -> list[Trial]:
        rounded = isinstance(models[0], SmoothingSpline) and on_grid(x, folds)
        fitted = [OnGrid(model) for model in models] if rounded else models
        outcomes = cross_validate_all(fitted, x, y, folds, stream)
        return [
            Trial(model, failure=str(outcome))
            if isinstance(outcome, UndeterminedFit)
            else Trial(model, outcome.mse, outcome.se)
            for model, outcome in zip(models, outcomes, strict=True)
        ]

    # Starting workers takes longer than cross-validating a small file.
    jobs = 1 if jobs == -1 and len(x) <= 20_000 else jobs
    done = runner.run(validated, families, jobs=jobs, label="Cross-validating")
    return [trial for family in done for trial in family]


def best_and_simplest(tried: list[Trial], variance: float) -> tuple[Trial, Trial]:
    """The lowest error, and the fewest df within one standard error of it.

    Errors within rounding of each other, next to the ``variance`` of y, count as equal.
    """
    usable = [trial for trial in tried if not trial.failure]
    floor = 1e-22 * variance
    best = min(usable, key=lambda trial: (max(trial.mse, floor), trial.df))
    near = [trial for trial in usable if trial.mse <= max(best.mse + best.se, floor)]
    return best, min(near, key=lambda trial: (trial.df, max(trial.mse, floor)))


@dataclass
class OnGrid:
    """A curve fitted with each x moved to the nearest of GRID values, learned from those x.

    Half of them are quantiles and half evenly spaced, so that crowds and tails are both served.
    """

    model: Curve

    def fit(self, x: Array, y: Vector) -> Self:
        distinct, places = np.unique(x.ravel(), return_inverse=True)
        quantiles = distinct[np.linspace(0, len(distinct) - 1, GRID // 2).round().astype(int)]
        grid = np.union1d(quantiles, np.linspace(distinct[0], distinct[-1], GRID // 2))
        nearest = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, distinct)]
        self.fitted = fit(self.model, nearest[places], y)
        return self

    def predict(self, x: Array) -> Vector:
        return self.fitted.predict(x)
