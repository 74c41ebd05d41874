"""Averages of fits to fixed subsets of the rows, and to random subsets of one training set."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.runner import chunk_sizes
from bothways.sims.draws import GROUP, Draw, in_batches
from bothways.sims.models import FITS, Fits, prepare
from bothways.sims.sampling import random_subsets
from bothways.sims.subsets import SubsetFits
from bothways.spec import Ensemble, Model, RandomDesign

SUBSET_CELLS = 2**21
"""Subsets are drawn together up to this many rows in all."""


class EnsembleFits(Fits):
    """Fits each member to its own rows and averages their predictions."""

    def __init__(self, model: Ensemble, x: Array) -> None:
        super().__init__(model, x)
        self.members = [(rows, prepare(model.member, x[:, rows])) for rows in model.subsets]

    def predict(self, y: Array, at: Array) -> Array:
        total = sum(member.predict(y.take(rows, axis=1), at) for rows, member in self.members)
        return np.divide(total, len(self.members))

    @staticmethod
    def width(model: Ensemble, rows: int, columns: int) -> int:
        return len(model.subsets) * FITS[type(model.member)].width(model.member, rows, columns)

    @staticmethod
    def tail_index(model: Ensemble, design: RandomDesign, rows: int, at: Matrix | None) -> float:
        sizes = {len(np.unique(subset)) for subset in model.subsets}
        return min(FITS[type(model.member)].tail_index(model.member, design, n, at) for n in sizes)


FITS[Ensemble] = EnsembleFits


class Subsampling:
    """The members of an ensemble, each fitted to a random subset of one data set's rows.

    Args:
        model: A built-in model.
        x: The training inputs, shaped (n,) or (n, p).
        y: One response for each row of x.
        at: The points at which the members predict.
        size: The number of distinct rows in each subset.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> members = bw.sims.Subsampling(bw.Polynomial(1), range(9), range(9), at=[2, 20], size=5)
        >>> members.predictions(np.random.default_rng(0), 1).round(6).tolist()
        [[2.0, 20.0]]
    """

    def __init__(self, model: Model, x: Any, y: Any, at: Any, size: int) -> None:
        rows = inputs.as_matrix(inputs.features("x", x))
        self.fits = SubsetFits(model, rows, inputs.response("y", y, len(rows)))
        self.at = inputs.points("at", at, rows.shape[1], inputs.labels(x))
        self.size = inputs.whole("size", size, least=1, most=len(rows))
        self._leaves_out = 2 * self.size > len(rows)

    def predictions(self, rng: Generator, members: int) -> Matrix:
        """(members, points) from fresh subsets."""
        predict = self.fits.predict_without if self._leaves_out else self.fits.predict
        return np.concatenate([predict(rows, self.at) for rows in self._drawn(rng, members)])

    def subsets(self, rng: Generator, members: int) -> Indices:
        """The rows, (members, size), that ``predictions`` fits from a generator in this state."""
        drawn = np.concatenate(list(self._drawn(rng, members)))
        return self.fits.others(drawn) if self._leaves_out else drawn

    def _drawn(self, rng: Generator, members: int) -> Iterator[Indices]:
        rows = len(self.fits.y)
        for count in chunk_sizes(members, SUBSET_CELLS // rows):
            yield random_subsets(rng, rows, min(self.size, rows - self.size), count)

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
