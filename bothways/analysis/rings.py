"""Splits into two disjoint training sets and a test set, five for the price of five fits.

A round shuffles the units onto a ring, and cuts it into five blocks. Fit w is trained on blocks
w and w + 1, or on their first units. Block t is then predicted by fits t + 1 and t + 3, which
share no row with it or with each other. So every row is tested once a round, and every fit
serves two splits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bothways.analysis.observations import Observations
from bothways.runner import Stream
from bothways.spec.inputs import Indices

BLOCKS = 5


def largest_training_set(units: int) -> int:
    """The units that any two neighbouring blocks are sure to hold."""
    return 2 * units // BLOCKS


@dataclass(frozen=True, eq=False)
class Rings:
    """Several rounds over the same n rows."""

    order: Indices
    """(rounds, n): the row at each place on the ring."""
    predictors: Indices
    """(2, rounds, n): the two fits that predict each place."""
    starts: Indices
    """(rounds, 5): the place at which each training set starts."""
    sizes: Indices
    """(rounds, 5): the rows in each training set."""

    @classmethod
    def shuffled(cls, data: Observations, train: int, streams: Sequence[Stream]) -> "Rings":
        """One round per stream, training on ``train`` units. A smaller set lies within a larger."""
        units, rounds = data.units, len(streams)
        shuffles = np.stack([stream.generator().permutation(units) for stream in streams])
        edges = np.arange(BLOCKS + 1) * units // BLOCKS
        blocks = np.repeat(np.arange(BLOCKS), np.diff(edges))
        predictors = (blocks + np.array([1, 3])[:, None, None]) % BLOCKS
        predictors = np.broadcast_to(predictors, (2, rounds, units))
        if data.groups is None:
            starts = np.tile(edges[:-1], (rounds, 1))
            return cls(shuffles, predictors, starts, np.full_like(starts, train))

        # Each group takes the place that the shuffle gives it, and brings its rows along.
        places = shuffles[:, data.groups]
        order = np.argsort(places, axis=1, kind="stable")
        owners = np.take_along_axis(places, order, axis=1)
        counts = np.empty_like(shuffles)
        np.put_along_axis(counts, shuffles, np.bincount(data.groups), axis=1)
        before = np.pad(np.tile(counts, 2).cumsum(axis=1), ((0, 0), (1, 0)))
        starts = before[:, edges[:-1]]
        sizes = before[:, edges[:-1] + train] - starts
        return cls(order, np.take_along_axis(predictors, owners[None], axis=2), starts, sizes)

    def training_set(self, which: int, fit: int) -> Indices:
        """The rows of one training set, in round ``which``."""
        start = self.starts[which, fit]
        return self.order[which].take(np.arange(start, start + self.sizes[which, fit]), mode="wrap")

    def training_sets(self, rounds: Indices, fits: Indices) -> Indices:
        """The rows (sets, size) of several training sets, which must all be of one size."""
        size = self.sizes[rounds[0], fits[0]]
        twice_round = np.tile(self.order, 2)
        windows = np.lib.stride_tricks.sliding_window_view(twice_round, size, axis=1)
        return windows[rounds, self.starts[rounds, fits]]
