"""A model's error against the size of its training set, and what more data gained."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from bothways import inputs
from bothways.analysis import resampling
from bothways.analysis.decompositions import Difference, place_of
from bothways.analysis.observations import Learner, Observations
from bothways.analysis.resampling import FoldScheme, ResampledTerms, ResamplingTask, resample
from bothways.analysis.units import split_note
from bothways.results.display import DataFrame, TableText, Tabular, frame
from bothways.results.estimates import Estimate, interval
from bothways.results.panels import LABELS, bars, stacked
from bothways.results.sections import Panel, Series
from bothways.runner import Seed, Stream
from bothways.spec.problems import Loss

MAX_SIZES = 100

_DOUBLINGS, _SMALLEST = 4, 10
"""By default the largest size is halved four times, but not below ten rows."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LearningCurve(Tabular):
    """What ``learning_curve`` returns. All sizes share their splits, so differences are paired.

    Attributes:
        train_size: The rows in each training set, from the smallest size up.
        train_groups: With groups, the groups in each; ``train_size`` is then their mean rows.
        loss: "squared" or "zero-one".
        fits: How many fits were made in all.
        copies: How many rows repeat another, and stayed with it in every split.
        blocks: For a time series, the blocks of time that the splits kept whole; otherwise 0.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> rng = np.random.default_rng(0)
        >>> X, y = rng.normal(size=(200, 10)), rng.normal(size=200)
        >>> curve = bw.learning_curve(bw.LeastSquares(), X, y, train_size=[25, 100], rng=0)
        >>> curve.train_size, curve.difference(25, 100).better
        ((25, 50, 100), '100 rows')
    """

    train_size: tuple[int, ...]
    train_groups: tuple[int, ...] | None
    loss: Loss
    fits: int
    copies: int
    blocks: int
    _points: dict[int, ResampledTerms]
    """By the number of units in a training set."""
    _units: int

    @cached_property
    def error(self) -> Estimate:
        """The expected loss on new rows at each size, as an Estimate of arrays."""
        return stacked([self._point(size, 1).estimate("error") for size in self._points])

    @property
    def doubling(self) -> Difference:
        """The error at half of the largest size, less that at the largest."""
        return self._less(max(self._points) // 2, max(self._points))

    @property
    def gain(self) -> Estimate:
        """How far the error fell over the last doubling."""
        return self.doubling.error

    @property
    def sizes(self) -> tuple[int, ...]:
        """``train_groups`` if there are groups, and otherwise ``train_size``."""
        return self.train_groups or self.train_size

    def difference(self, first: int, second: int) -> Difference:
        """The error at one of the ``sizes`` less that at another."""
        counts = list(self._points)
        return self._less(*(counts[place_of(size, self.sizes, "size")] for size in (first, second)))

    def to_frame(self) -> DataFrame:
        """One row per size, with the error's value, standard error and interval."""
        groups = {"train_groups": self.train_groups} if self.train_groups else {}
        return frame({"train_size": self.train_size, **groups, **vars(self.error)})

    def panel(self) -> Panel:
        """The error against the training size, with 95% intervals."""
        errors = [self.error[place] for place in range(len(self.sizes))]
        # A model that can barely be fitted has errors that would flatten the rest of the curve.
        top = 4 * max(error.high for error in errors[-2:])
        return Panel(
            x_label=f"Training {self._unit}",
            y_label=LABELS[self.loss].capitalize(),
            y_limits=(0, top) if 0 < top < self.error.high.max() else None,
            series=[Series(role="fit", x=self.sizes, y=self.error.value), bars(self.sizes, errors)],
        )

    @property
    def _unit(self) -> str:
        return "groups" if self.train_groups else "rows"

    def _less(self, first: int, second: int) -> Difference:
        shown = dict(zip(self._points, self.sizes, strict=True))
        name, other_name = (f"{shown[size]:,} {self._unit}" for size in (first, second))
        # Where a fit chooses between near rivals, most of the rows settle the choice, so a block
        # matters more there than at half. The jackknife shows that, though many times too large.
        own = self._points[first].terms["error"] - self._points[second].terms["error"]
        least_se = own.jackknife_se * np.sqrt(1 - max(first, second) / self._units)
        gaps = self._point(first, 0).less(self._point(second, 0), least_se)
        return Difference(name, other_name, **gaps)

    def _point(self, size: int, share: float) -> ResampledTerms:
        """The terms at one size, with effects of training that can be trusted.

        Fits to most of the rows differ too little to show well what a block does in training. So
        they borrow a ``share`` of that from the largest size that is at most half of the data. The
        worse case for an error is that all of it remains. For a difference it is that none does,
        since none then cancels.
        """
        point, lender = self._points[size], max(s for s in self._points if 2 * s <= self._units)
        if size <= lender:
            return point
        borrowed = point.terms["error"].borrowing(self._points[lender].terms["error"], share)
        return replace(point, terms={"error": borrowed})

    def __repr__(self) -> str:
        last, gain = self.doubling, self.gain
        finding = {None: "No gain is shown", last.second: "More data helped"}
        return (
            f"{super().__repr__()}\n{finding.get(last.better, 'More data did harm')}: going from "
            f"{last.first} to {last.second} gained {gain}, with 95% interval {interval(gain)}."
        )

    def _table(self) -> TableText:
        rows = [
            [f"{size:,}", str(self.error[place]), interval(self.error[place])]
            for place, size in enumerate(self.sizes)
        ]
        columns = [f"training {self._unit}", f"{LABELS[self.loss]} ± se", "95% interval"]
        return columns, [*rows, *split_note(self)]


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    loss: Loss = "squared",
    *,
    groups: Any = None,
    train_size: int | float | Iterable[int | float] | None = None,
    rounds: int | None = None,
    rng: Seed = None,
    jobs: int | None = None,
) -> LearningCurve:
    """Measure a model's error at several training sizes, and what the last doubling gained.

    Args:
        model: A built-in model, or any object with ``fit`` and ``predict``.
        X: The features, in any form that the model takes. Rows match by position.
        y: Numbers, or labels for a classifier.
        loss: "squared", or "zero-one" for a classifier.
        groups: A label for each row. Rows with one label stay together, as copied rows do.
        train_size: The largest size, as a count or a share of the distinct rows or of the groups.
            The default and the most is 0.9. It is halved up to four times, as far as the model
            can be fitted. Or a list of sizes, to which half of the largest is added.
        rounds: Rounds of 90 fits at each size. The default is that of ``decompose_data``.
        rng: A seed or a ``Generator``, for the splits and for the model's own randomness.
        jobs: The number of worker processes, or −1 for every core.

    Returns:
        A ``LearningCurve``, whose ``gain`` is the fall in error over the last doubling.

    Notes:
        The halving stops at 10 rows. With groups, sizes count groups, and the curve shows what more
        groups would gain. There is no variance term, because that needs two training sets with no
        row in common. To see it fall with the size, up to 40% of the rows, give ``sweep_data`` the
        parameter "train_size".

    Example:
        >>> import bothways as bw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> curve = bw.learning_curve(bw.Ridge(1), X, y, rounds=1, rng=0)
        >>> curve.train_size, curve.gain.low > 0
        ((24, 49, 99, 198, 397), True)
    """
    data, stream = Observations.of(X, y, groups, loss, model), Stream.of(rng)
    learner = Learner.of(model, data)
    repeats = resampling.OVERLAPPING_REPEATS * resampling.rounds_for(rounds, model)

    def measured(sizes: list[int]) -> dict[int, ResampledTerms]:
        tasks = [ResamplingTask(learner, FoldScheme.overlapping(n, data.units)) for n in sizes]
        return dict(zip(sizes, resample(tasks, repeats, stream, jobs), strict=True))

    needed, optional = _sizes(train_size, data)
    points = measured(needed)
    # The curve stops at the first size that is too small for the model, as nobody asked for it.
    with suppress(ValueError):
        for size in optional:
            points = measured([size]) | points
    return LearningCurve(
        train_size=tuple(point.train_size for point in points.values()),
        train_groups=tuple(points) if data.grouped else None,
        loss=loss,
        fits=sum(point.fits for point in points.values()),
        copies=data.copies,
        blocks=data.blocks,
        _points=points,
        _units=data.units,
    )


def _sizes(train_size: Any, data: Observations) -> tuple[list[int], list[int]]:
    """The sizes that must be measured, and the smaller ones that may be, largest first."""
    listed = isinstance(train_size, Iterable) and not isinstance(train_size, str)
    asked = list(islice(train_size, MAX_SIZES + 1)) if listed else [train_size]
    inputs.whole("The number of training sizes", len(asked), least=1, most=MAX_SIZES)
    sizes = {resampling.training_units(size, data, disjoint=False) for size in asked}
    largest = inputs.whole("The largest train_size", max(sizes), least=2)
    halves = [] if listed else [largest >> times for times in range(2, _DOUBLINGS + 1)]
    least = _SMALLEST * data.blocks / data.rows if data.blocks else _SMALLEST
    return sorted({*sizes, largest // 2}), [size for size in halves if size >= least]
