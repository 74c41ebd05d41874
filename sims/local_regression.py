"""Local regression: a weighted least-squares fit at every point of every training set."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np

from bothways.inputs import Array
from bothways.sims.models import FITS, WORK_CELLS, Fits
from bothways.sims.numerics import pairs
from bothways.sims.numerics.solvers import invert
from bothways.spec import LocalRegression, UndeterminedFit

MAX_LOCAL_ROWS = 20_000


class LocalFits(Fits):
    """Each fit is centred on its point, so the prediction is its constant."""

    def __init__(self, model: LocalRegression, x: Array) -> None:
        super().__init__(model, x)
        pairs.require_rows(model, x, MAX_LOCAL_ROWS)
        features = range(x.shape[2])
        self.products = [
            list(term)
            for degree in range(model.degree + 1)
            for term in combinations_with_replacement(features, degree)
        ]

    def predict(self, y: Array, at: Array) -> Array:
        cells = max(len(self.x), len(at)) * self.x.shape[1] * (len(self.products) + at.shape[2])
        step, origin = max(WORK_CELLS // (8 * cells), 1), y[:, :1]
        moved, starts = y - origin, range(0, at.shape[1], step)
        return origin + np.concatenate([self._fit(moved, at[:, s : s + step]) for s in starts], 1)

    @staticmethod
    def width(model: LocalRegression, rows: int, columns: int) -> int:
        return 8 * comb(columns + model.degree, columns)

    def _fit(self, y: Array, at: Array) -> Array:
        offsets = self.x.mT[:, None] - at[..., None]
        distance = np.sqrt(np.einsum("spjn,spjn->spn", offsets, offsets))
        last = self.model.neighbors(self.x.shape[1]) - 1
        edge = np.partition(distance, last, axis=2)[..., last, None]
        # Where a whole neighbourhood lies at the point itself, those rows are averaged.
        unit = np.where(edge > 0, edge, 1)
        share = np.where(edge > 0, np.minimum(distance / unit, 1), distance > 0)
        closeness = 1 - share * share * share
        closeness[closeness < 1e-8] = 0
        root = closeness * np.sqrt(closeness)
        offsets /= unit[..., None]
        columns = np.stack([root * offsets[:, :, term].prod(axis=2) for term in self.products], 2)
        inverse = invert(columns.reshape(-1, *columns.shape[2:]), 1e-13)
        if inverse.null is not None and (np.abs(inverse.null[:, 0, 0]) > 1e-12).any():
            raise UndeterminedFit(
                f"A neighbourhood of {self.model!r} has too few distinct x to determine the fit "
                "at a point; raise span or lower degree."
            )
        return ((inverse.left[:, :1] @ inverse.right).reshape(root.shape) * root) @ y


FITS[LocalRegression] = LocalFits
