"""A model's error at several training sizes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bothways.results.data_decompositions import split_note
from bothways.results.differences import LABELS, Difference, Pairable, bars, interval, place_of
from bothways.results.display import Tabular, frame
from bothways.results.estimates import Estimate
from bothways.results.sections import Panel, Series
from bothways.spec.problems import Loss

if TYPE_CHECKING:
    import pandas as pd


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
    _points: dict[int, Pairable]
    _units: int

    @cached_property
    def error(self) -> Estimate:
        """The expected loss on new rows at each size, as an Estimate of arrays."""
        estimates = [self._point(size, 1).estimate("error") for size in self._points]
        return Estimate(*np.array([(e.value, e.se, e.low, e.high) for e in estimates]).T)

    @property
    def doubling(self) -> Difference:
        """Half of the largest size, less the largest."""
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

    def to_frame(self) -> "pd.DataFrame":
        """One row per size, with the error's value, standard error and interval."""
        table = frame([asdict(self.error[place]) for place in range(len(self.sizes))])
        if self.train_groups:
            table.insert(0, "train_groups", self.train_groups)
        table.insert(0, "train_size", self.train_size)
        return table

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
        one, other = (self._point(size, 0) for size in (first, second))
        return one.less(other, name, other_name, least_se)

    def _point(self, size: int, share: float) -> Pairable:
        """Fits to most of the rows differ too little to show well what a block does in training.

        They borrow a ``share`` of that from the largest size that is at most half of the data.
        The worse case for an error is that all of it remains. For a difference it is that none
        does, since none then cancels.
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

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        rows = [
            [f"{size:,}", str(self.error[place]), interval(self.error[place])]
            for place, size in enumerate(self.sizes)
        ]
        columns = [f"training {self._unit}", f"{LABELS[self.loss]} ± se", "95% interval"]
        return columns, [*rows, *split_note(self)]
