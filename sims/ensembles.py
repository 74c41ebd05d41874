"""Averages of fits to parts of the rows: fixed subsets, bootstrap resamples, or random subsets."""

import copy
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.sims.draws import GROUP, Draw, in_batches
from bothways.sims.models import FITS, Fits, fit_each, prepare
from bothways.sims.sampling import random_subsets, resampled
from bothways.sims.solvers import inner, mT
from bothways.sims.subsets import SubsetFits
from bothways.spec import Bagged, Ensemble, Model, RandomDesign, UndeterminedFit

RESAMPLE_CELLS = 2**16
"""Bootstrap resamples are fitted together up to this many values of x in all."""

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


class BaggedFits(Fits):
    """Every member of every fit draws its own rows. One seed gives the same ones at every call."""

    seed = 0

    def __init__(self, model: Bagged, x: Array) -> None:
        super().__init__(model, x)
        if model.members == np.inf:
            raise ValueError(f"sims really draws each resample of {model!r}; give a finite number.")

    def seeded(self, seed: int) -> Self:
        other = copy.copy(self)
        other.seed = seed
        return other

    def predict(self, y: Array, at: Array) -> Array:
        (sets, rows, responses), members = y.shape, self.model.members
        rng, size = np.random.default_rng(self.seed), self.model.size or rows
        total, count = np.zeros((sets * responses, at.shape[1])), sets * responses * members
        step = max(RESAMPLE_CELLS // (size * self.x.shape[2]), 1)
        for start in range(0, count, step):
            # The members of all the fits stand in one line. These are the fits that they belong to.
            fits = np.arange(start, min(start + step, count)) // members
            points = at if len(at) == 1 else at[fits // responses]
            try:
                each = fit_each(self.model.member, *resampled(rng, self.x, y, fits, size), points)
            except UndeterminedFit as error:
                raise UndeterminedFit(f"In a resample of {self.model!r}: {error}") from None
            firsts = np.flatnonzero(np.diff(fits, prepend=-1))
            total[fits[firsts]] += np.add.reduceat(each[..., 0], firsts)
        return mT(total.reshape(sets, responses, -1)) / members


FITS[Bagged] = BaggedFits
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
        # A subset of more than half the rows is drawn, and fitted, by the rows that it leaves out.
        self._without = 2 * self.size > len(rows)

    def predictions(self, rng: Generator, members: int) -> Matrix:
        """(members, points) from fresh subsets."""
        fits, at, without = self.fits, self.at, self._without
        return self._of_subsets(lambda rows: fits.predict(rows, at, without=without))(rng, members)

    def subsets(self, rng: Generator, members: int) -> Indices:
        """The rows, (members, size), that ``predictions`` fits from a generator in this state."""
        return self._of_subsets(self.fits.others if self._without else np.asarray)(rng, members)

    def _of_subsets(self, measure: Any) -> Any:
        rows, size = len(self.fits.y), min(self.size, len(self.fits.y) - self.size)
        return in_batches(
            lambda rng, count: measure(random_subsets(rng, rows, size, count)), SUBSET_CELLS // rows
        )

    def ensembles(self, rng: Generator, count: int, members: int) -> Array:
        """(count, members, points)."""
        return self.predictions(rng, count * members).reshape(count, members, -1)

    def gain(self, members: int, y: Vector) -> Draw:
        """The members' mean test MSE less the ensemble's, for the test responses ``y``."""
        return self._of_ensembles(members, lambda each: np.subtract(*errors(each, y)))

    def variance(self) -> Draw:
        """One member's prediction variance, averaged over the points, from a group of members."""
        return self._of_ensembles(GROUP, lambda each: each.var(axis=1, ddof=1).mean(axis=1))

    def _of_ensembles(self, members: int, measure: Any) -> Draw:
        most = SUBSET_CELLS // (4 * members * len(self.at))
        return in_batches(lambda rng, count: measure(self.ensembles(rng, count, members)), most)


def errors(predictions: Array, y: Vector) -> tuple[Array, Array]:
    """The members' mean MSE and the MSE of their average, from (..., members, points)."""
    missed = predictions - y
    together = missed.mean(axis=-2)
    return inner(missed, missed).mean(axis=-1) / len(y), inner(together, together) / len(y)
