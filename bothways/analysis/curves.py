"""The families of curves that ``select`` tries, cross-validated on common folds."""

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self, cast

import numpy as np

from bothways import runner
from bothways.analysis.cross_validation import cross_validate_all
from bothways.analysis.fits import fit
from bothways.analysis.fold_differences import FoldDifferences
from bothways.analysis.observations import Observations
from bothways.results import Estimate
from bothways.results.trials import Curve, Trial
from bothways.results.validations import CrossValidations
from bothways.runner import Stream
from bothways.spec import (
    CubicSpline,
    NaturalSpline,
    Polynomial,
    SmoothingSpline,
    Step,
)
from bothways.spec.inputs import Array, Vector

SMOOTHING_DF = (3, 4, 5, 6, 8, 10, 14, 20)
GRID = 1000
ROWS_FOR_WORKERS = 20_000
"""Starting workers takes longer than cross-validating fewer rows."""


def candidates(max_degree: int, max_knots: int, knots: Sequence[float]) -> list[list[Curve]]:
    """A list for each family. Steps go to twice ``max_knots``; given ``knots`` replace counts."""

    def placements(most: int) -> list[int | Sequence[float]]:
        return [knots] if len(knots) else list(range(1, most + 1))

    return [
        [Polynomial(degree) for degree in range(max_degree + 1)],
        [Step(placed) for placed in placements(2 * max_knots)],
        [CubicSpline(placed) for placed in placements(max_knots)],
        [NaturalSpline(placed) for placed in placements(max_knots)],
        [SmoothingSpline(df=df) for df in SMOOTHING_DF],
    ]


def on_grid(x: Vector, folds: Any) -> bool:
    """Whether smoothing splines are cross-validated on rounded x, to keep them quick."""
    return folds != "loo" and len(np.unique(x)) > 2 * GRID


def as_validated(model: Curve, x: Vector, folds: Any) -> "Curve | OnGrid":
    return OnGrid(model) if isinstance(model, SmoothingSpline) and on_grid(x, folds) else model


@dataclass(frozen=True, eq=False)
class Contest:
    """Every candidate cross-validated on common folds, and the paired differences between them."""

    outcomes: dict[Trial, Any]
    """Each candidate's ``CrossValidation`` or ``UndeterminedFit``, family by family."""
    paired: FoldDifferences

    @classmethod
    def of(
        cls,
        families: list[list[Curve]],
        data: Observations,
        folds: Any,
        stream: Stream,
        jobs: int | None,
    ) -> Self:
        def validated(models: list[Curve]) -> CrossValidations:
            fitted = [as_validated(model, data.x, folds) for model in models]
            return cross_validate_all(fitted, data.x, data.y, folds, stream, groups=data)

        jobs = 1 if jobs == -1 and data.rows <= ROWS_FOR_WORKERS else jobs
        done = list(runner.run(validated, families, jobs=jobs, label="Cross-validating"))
        outcomes = zip(chain(*families), chain(*done), strict=True)
        parts = [cast(FoldDifferences, family._paired) for family in done]
        paired = replace(parts[0], learners=dict(ChainMap(*(part.learners for part in parts))))
        return cls({Trial.of(model, outcome): outcome for model, outcome in outcomes}, paired)

    def gain(self, better: Trial, worse: Trial) -> Estimate | None:
        """The error of ``worse`` less that of ``better``, if they differ and it has an interval."""
        one, other = self.outcomes[worse], self.outcomes[better]
        return None if one is other else self.paired.interval(one, other)

    def shows_worse(self, trial: Trial, rival: Trial) -> bool:
        return self.paired.shows_worse(self.outcomes[trial], self.outcomes[rival])


def best_and_simplest(
    tried: Sequence[Trial], variance: float, shows_worse: Callable[[Trial, Trial], bool]
) -> tuple[Trial, Trial]:
    """The lowest error, and the fewest df among the candidates that are about as good.

    Those are within one standard error of the lowest. But that standard error is mostly the luck
    of the rows, which all candidates share, so it can hide a clear loss. Hence a paired interval
    must not show a candidate to be worse than the best, nor than the next of its own family. The
    second comparison is the sharper, as two neighbours in a family differ by little else.

    Errors within rounding of each other, or of zero next to the ``variance`` of y, count as equal.
    """
    usable = [trial for trial in tried if not trial.failure]
    if not usable:
        raise ValueError("The squared errors of every curve overflow; give y in larger units.")

    def error(trial: Trial) -> float:
        return float(f"{max(trial.mse, 1e-22 * variance):.10g}")

    def is_beaten(trial: Trial) -> bool:
        following = [t for t in usable if t.family == trial.family and t.df > trial.df][:1]
        return any(error(r) < error(trial) and shows_worse(trial, r) for r in (best, *following))

    best = min(usable, key=lambda trial: (error(trial), trial.df))
    near = [trial for trial in usable if error(trial) <= error(best) + best.se]
    near.sort(key=lambda trial: (trial.df, error(trial)))
    return best, next(trial for trial in near if not is_beaten(trial))


def to_grid(x: Vector) -> Vector:
    """Each x moved to the nearest of GRID values.

    Half of them are quantiles and half evenly spaced, so that crowds and tails are both served.
    """
    distinct, places = np.unique(x, return_inverse=True)
    quantiles = distinct[np.linspace(0, len(distinct) - 1, GRID // 2).round().astype(int)]
    grid = np.union1d(quantiles, np.linspace(distinct[0], distinct[-1], GRID // 2))
    return grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, distinct)][places]


@dataclass
class OnGrid:
    """A curve fitted with its training x moved to a grid."""

    model: Curve

    def fit(self, x: Array, y: Vector) -> Self:
        self.fitted = fit(self.model, to_grid(x.ravel()), y)
        return self

    def predict(self, x: Array) -> Vector:
        return self.fitted.predict(x)
