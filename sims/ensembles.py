"""Ensembles of fits to random subsets of one training set, tested on fixed rows."""

import numpy as np
from numpy.random import Generator

from bothways.runner import chunk_sizes
from bothways.sims.draws import GROUP, Draw, in_batches
from bothways.sims.sampling import random_subsets
from bothways.sims.subsets import SubsetFits
from bothways.spec import Model, inputs
from bothways.spec.inputs import Array, Matrix, Vector

SUBSET_CELLS = 2**21
"""Subsets are drawn together up to this many rows in all."""


class Subsampling:
    """Members that each fit ``model`` to ``size`` distinct rows of x and y, and predict ``at``."""

    def __init__(self, model: Model, x: Matrix, y: Vector, at: Matrix, size: int) -> None:
        self.fits, self.at = SubsetFits(model, x, y), at
        self.size = inputs.whole("size", size, least=1, most=len(y))

    def predictions(self, rng: Generator, members: int) -> Matrix:
        """(members, points) from fresh subsets."""
        rows = len(self.fits.y)
        drawn = min(self.size, rows - self.size)
        predict = self.fits.predict if drawn == self.size else self.fits.predict_without
        return np.concatenate(
            [
                predict(random_subsets(rng, rows, drawn, count), self.at)
                for count in chunk_sizes(members, SUBSET_CELLS // rows)
            ]
        )

    def ensembles(self, rng: Generator, count: int, members: int) -> Array:
        """(count, members, points)."""
        return self.predictions(rng, count * members).reshape(count, members, -1)

    def gain(self, members: int, y: Vector) -> Draw:
        """The members' mean test MSE less the ensemble's, for the test responses ``y``."""

        def batch(rng: Generator, count: int) -> Vector:
            member, ensemble = errors(self.ensembles(rng, count, members), y)
            return member - ensemble

        return in_batches(batch, self._at_once(members))

    def variance(self) -> Draw:
        """One member's prediction variance, averaged over the points, from a group of members."""
        return in_batches(
            lambda rng, count: self.ensembles(rng, count, GROUP).var(axis=1, ddof=1).mean(axis=1),
            self._at_once(GROUP),
        )

    def _at_once(self, members: int) -> int:
        return SUBSET_CELLS // (4 * members * len(self.at))


def errors(predictions: Array, y: Vector) -> tuple[Array, Array]:
    """The members' mean MSE and the MSE of their average, from (..., members, points)."""
    missed = predictions - y
    together = missed.mean(axis=-2)
    return np.vecdot(missed, missed).mean(axis=-1) / len(y), np.vecdot(together, together) / len(y)
