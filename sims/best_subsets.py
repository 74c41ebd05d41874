"""Least squares on the best columns: a given number of them, or as many as repay a penalty."""

from functools import cached_property
from typing import Any

import numpy as np

from bothways.inputs import Array, Flags, Matrix, Vector
from bothways.sims.models import FITS, WORK_CELLS
from bothways.sims.numerics.branching import best_columns
from bothways.sims.planes import PlaneFits
from bothways.sims.regression import resolution
from bothways.sims.tails import plane_index
from bothways.spec import BestSubset, HardThreshold, LeastSquares

ALWAYS_SEARCHED = 15
"""With more columns than this, an orthogonal design is split into one problem for each."""


class BestSubsetFits(PlaneFits):
    """Minimises RSS + price·size over the subsets of at most ``most`` columns."""

    tail_index = staticmethod(plane_index)

    def __init__(self, model: Any, x: Array) -> None:
        super().__init__(model, x)
        self.q, self.r = np.linalg.qr(self.centred / self.lengths)
        # Far from 0, the rounding of x itself can part columns that are really dependent.
        blur = resolution(LeastSquares(intercept=model.intercept), x)
        self.dependent = min(max(16 * blur, 1e-9), 1e-6)
        self.most = model.k if isinstance(model, BestSubset) else x.shape[2]

    def solve(self, y: Array, sizes: Array) -> Array:
        (sets, responses, _), p = y.shape, self.x.shape[2]
        scores = (y @ self.q).reshape(sets * responses, -1)
        # The RSS is at most 1, so any greater price acts alike.
        with np.errstate(over="ignore"):
            prices = np.minimum(getattr(self.model, "lam", 0) / sizes.ravel(), 2) ** 2
        if self._separable:
            return self._singly(scores @ self.r[0], prices).reshape(sets, responses, p)
        slopes, step = np.empty((len(scores), p)), max(WORK_CELLS // (16 * self.r[0].size), 1)
        for start in range(0, len(scores), step):
            part = np.arange(start, min(start + step, len(scores)))
            tables = np.concatenate([scores[part, :, None], self.r[part // responses]], axis=2)
            chosen = best_columns(tables, prices[part], self.most, self.dependent, repr(self.model))
            slopes[part] = _least_squares(tables, chosen)
        return slopes.reshape(sets, responses, p)

    @cached_property
    def _separable(self) -> bool:
        if len(self.x) > 1 or self.x.shape[2] <= ALWAYS_SEARCHED:
            return False
        return bool(np.abs(np.triu(self.r[0].T @ self.r[0], 1)).max() <= 1e-10)

    def _singly(self, products: Matrix, prices: Vector) -> Matrix:
        """What a column takes off the RSS does not depend on the others that are in the fit."""
        savings = products**2
        ranks = (-savings).argsort(axis=1, kind="stable").argsort(axis=1)
        return np.where((savings > prices[:, None]) & (ranks < self.most), products, 0)


def _least_squares(tables: Array, chosen: Flags) -> Matrix:
    """Each table's first column on its ``chosen`` others. An added row pins each spare place."""
    width = int(chosen.sum(axis=1).max())
    places = (~chosen).argsort(axis=1, kind="stable")[:, :width]
    used = np.take_along_axis(chosen, places, axis=1)[:, None]
    columns = np.take_along_axis(tables, places[:, None] + 1, axis=2) * used
    system = np.block([[columns, tables[..., :1]], [np.eye(width, width + 1) * ~used.mT]])
    r = np.asarray(np.linalg.qr(system, mode="r"))[:, :width]
    slopes = np.zeros(chosen.shape)
    found = np.linalg.solve(r[..., :-1], r[..., -1:])[..., 0]
    np.put_along_axis(slopes, places, found * used[:, 0], axis=1)
    return slopes


FITS[BestSubset] = FITS[HardThreshold] = BestSubsetFits
