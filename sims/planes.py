"""What the fits of a plane through some of the features have in common."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from bothways.inputs import Array
from bothways.sims.bases import centre, scales
from bothways.sims.models import Fits, prepare
from bothways.spec import LeastSquares, Ridge, UndeterminedFit


class PlaneFits(Fits):
    """Fits a + bᵀx. A subclass finds b as if the centred columns and responses had length 1."""

    _last: tuple[Array, tuple[Array | float, Array]] | None = None

    @cached_property
    def middle(self) -> Array:
        """(sets, 1, p): the means of the columns, or 0 without an intercept."""
        if not self.model.intercept:
            return np.zeros_like(self.x[:, :1])
        return centre(self.x.mT).mT

    @cached_property
    def centred(self) -> Array:
        return self.x - self.middle

    @cached_property
    def lengths(self) -> Array:
        return lengths(self.centred, "x")

    @cached_property
    def scales(self) -> Array:
        """(sets, 1, p): what divides each column, which is 1 unless the model standardises."""
        return scales(self.x.mT, self.model.standardise).mT

    @abstractmethod
    def solve(self, y: Array, sizes: Array) -> Array:
        """b, (sets, responses, p), for ``y``, (sets, responses, rows), which was ``sizes`` long."""

    def coefficients(self, y: Array) -> Array:
        if self._unpenalised:
            # Of smallest norm where a column is redundant, as for least squares in ``fit``.
            ridge = Ridge(0, intercept=self.model.intercept, standardise=self.model.standardise)
            return prepare(ridge, self.x).coefficients(y)
        level, slopes = self._fit(y)
        if not self.model.intercept:
            return slopes
        return np.concatenate([level - self.middle @ slopes, slopes], axis=1)

    def predict(self, y: Array, at: Array) -> Array:
        if self._unpenalised:
            return self._unpenalised.predict(y, at)
        level, slopes = self._fit(y)
        return level + (at - self.middle) @ slopes

    @cached_property
    def _unpenalised(self) -> Fits | None:
        if getattr(self.model, "lam", None) != 0:
            return None
        return prepare(LeastSquares(intercept=self.model.intercept), self.x)

    def _fit(self, y: Array) -> tuple[Array | float, Array]:
        """One data set is solved only once, however often it is asked to predict."""
        if y.size > y.shape[1]:
            return self._solved(y)
        if (last := self._last) is None or not np.array_equal(last[0], y):
            last = self._last = y.copy(), self._solved(y)
        return last[1]

    def _solved(self, y: Array) -> tuple[Array | float, Array]:
        level = centre(y.mT).mT if self.model.intercept else 0
        sizes = lengths(centred := y - level, "y")
        unit = (centred / sizes).mT
        if len(self.x) == 1:
            scaled = self.solve(unit.reshape(1, -1, y.shape[1]), sizes.reshape(1, -1, 1))
        else:
            scaled = self.solve(unit, sizes.mT)
        return level, scaled.reshape(len(y), y.shape[2], -1).mT * sizes / self.lengths.mT + 0.0


def lengths(columns: Array, name: str) -> Array:
    """(sets, 1, columns), with 1 for a column of zeros."""
    with np.errstate(over="ignore"):
        squares = np.einsum("sij,sij->sj", columns, columns)[:, None]
    tiny = squares < 1e-280
    if squares.max() > 1e280 or (tiny.any() and (columns * tiny).any()):
        raise UndeterminedFit(f"The squares of {name} would overflow or underflow; rescale {name}.")
    return np.sqrt(np.where(tiny, 1, squares))
