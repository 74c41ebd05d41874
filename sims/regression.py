"""Least squares and ridge, fitted to stacks of training sets.

Inputs are (sets, rows, p) and responses (sets, rows, responses), so that one factorisation
serves every response observed at the same inputs.
"""

from functools import cached_property
from itertools import accumulate
from operator import mul

import numpy as np
from numpy.polynomial.polynomial import polyvander

from bothways.inputs import Array
from bothways.sims import bases
from bothways.sims.models import FITS, Fits
from bothways.sims.numerics.solvers import EPS, Inverse, gram_inverse, invert
from bothways.sims.tails import least_squares_index
from bothways.spec import (
    Basis,
    CubicSpline,
    LeastSquares,
    LinearModel,
    NaturalSpline,
    Polynomial,
    Ridge,
    Step,
    UndeterminedFit,
)


class _LinearFits(Fits):
    tail_index = staticmethod(least_squares_index)

    @staticmethod
    def width(model: LinearModel, rows: int, columns: int) -> int:
        if model.basis is None:
            return columns + 1
        count = knots if isinstance(knots := model.basis.knots, int) else len(knots)
        return 12 + count if count else model.basis.degree + 1


class LeastSquaresFits(_LinearFits):
    """Least squares in a well-conditioned basis, or in the textbook's for its coefficients."""

    def __init__(self, model: LinearModel, x: Array) -> None:
        super().__init__(model, x)
        self.features = bases.well_conditioned(model, x)

    @cached_property
    def inverse(self) -> Inverse:
        inverse = invert(self.features(self.x), resolution(self.model, self.x))
        require_full_rank(self.model, inverse, self.x)
        return inverse

    def coefficients(self, y: Array) -> Array:
        columns = bases.textbook(self.model.basis, self.x)(self.x)
        inverse = invert(bases.with_constant(columns) if self.model.intercept else columns)
        if inverse.null is not None:
            raise UndeterminedFit(
                f"A training set does not determine the coefficients of {self.model!r}: its "
                "textbook features are collinear. Centre x or use a smaller model."
            )
        return inverse.left @ (inverse.right @ y)

    def predict(self, y: Array, at: Array) -> Array:
        columns = self.features(at)
        require_determined(self.model, self.inverse, columns)
        # A fit with a constant moves with y, so a large offset in y need cost no accuracy.
        origin = y[:, :1, :1] if self.model.intercept else 0.0
        predictions = columns.mT @ (self.inverse.left @ (self.inverse.right @ (y - origin)))
        predictions += origin
        return predictions


class PolynomialFits(LeastSquaresFits):
    """On a stack, the normal equations of a low degree need only the sums of powers of x."""

    def predict(self, y: Array, at: Array) -> Array:
        degree, x = self.model.degree, self.x[..., 0]
        if len(x) == 1 or degree > 5:
            return super().predict(y, at)
        # Any origin and unit would do, and a few rows give good ones.
        low, high = (end(x[:, :16].T.copy(), axis=0) for end in (np.min, np.max))
        middle, unit = (low + high)[:, None] / 2, np.where(high > low, high - low, 1)[:, None]
        powers = [np.ones((1, x.shape[1])), *accumulate([(x - middle) * (1 / unit)] * degree, mul)]
        sums, orders = np.empty((len(x), 2 * degree + 1)), np.arange(degree + 1)
        for k in range(2 * degree + 1):
            sums[:, k] = np.vecdot(powers[k // 2], powers[k - k // 2])
        inverse, poor = gram_inverse(sums[:, orders + orders[:, None]])
        if poor.any():
            return super().predict(y, at)
        moved = (y - y[:1, :1, :1]).mT
        coef = inverse @ np.stack([np.vecdot(each[:, None], moved) for each in powers], axis=1)
        return y[:1, :1, :1] + polyvander((at[..., 0] - middle) / unit, degree) @ coef


class RidgeFits(_LinearFits):
    """Ridge as least squares with a row added per penalty, or with more columns, as its dual."""

    def __init__(self, model: Ridge, x: Array) -> None:
        super().__init__(model, x)
        self.features = bases.textbook(model.basis, x)
        columns = self.features(x)
        sets, width, rows = columns.shape
        self.middle = bases.centre(columns) if model.intercept else np.zeros((1, width, 1))
        self.scales = bases.scales(columns, model.standardise)
        centred = columns - self.middle
        if model.standardise:
            centred /= self.scales

        self.dual = width >= rows
        blocks = [centred.mT if self.dual else centred]
        side = blocks[0].shape[1]
        if self.dual and model.intercept:
            # Centred rows sum to zero. A constant feature restores the rank and, as y is centred
            # too, takes no weight.
            blocks.append(np.ones((sets, rows, 1)) * np.abs(centred).max())
        if model.lam:
            blocks.append(np.broadcast_to(np.sqrt(model.lam) * np.eye(side), (sets, side, side)))
        inverse = invert(np.concatenate(blocks, axis=2), resolution(model, columns.mT))
        if model.lam and inverse.null is not None:
            raise UndeterminedFit(
                f"The penalty of {model!r} is lost in the rounding of its features; "
                "centre and scale x, or raise lam."
            )
        self.left, self.right = inverse.left, inverse.right[..., : width if self.dual else rows]

    def coefficients(self, y: Array) -> Array:
        level, slopes = self._fit(y)
        if not self.model.intercept:
            return slopes
        return np.concatenate([level - self.middle.mT @ slopes, slopes], axis=1)

    def predict(self, y: Array, at: Array) -> Array:
        level, slopes = self._fit(y)
        return level + (self.features(at) - self.middle).mT @ slopes

    def _fit(self, y: Array) -> tuple[Array | float, Array]:
        level = y.mean(axis=1, keepdims=True) if self.model.intercept else 0.0
        if self.dual:
            return level, self.right.mT @ (self.left.mT @ (y - level)) / self.scales
        return level, self.left @ (self.right @ (y - level)) / self.scales


FITS.update(dict.fromkeys([LeastSquares, Step, CubicSpline, NaturalSpline], LeastSquaresFits))
FITS[Ridge] = RidgeFits
FITS[Polynomial] = PolynomialFits


def resolution(model: LinearModel, x: Array) -> float:
    """The rounding in the columns of ``x`` relative to their spread, where one may be redundant."""
    if isinstance(model, Basis) or model.penalty:
        return EPS
    spread = np.ptp(x, axis=1) if model.intercept else np.zeros(1)
    return EPS * float(
        (np.abs(x).max(axis=1) / np.where(spread > 0, spread, np.inf)).max(initial=1)
    )


def require_full_rank(model: LinearModel, inverse: Inverse, x: Array) -> None:
    """A polynomial or a spline has no redundant column."""
    if inverse.null is not None and isinstance(model, Basis):
        distinct = len(np.unique(x[inverse.null.any(axis=(1, 2)).argmax()]))
        raise UndeterminedFit(
            f"{model!r} has {inverse.left.shape[1]} coefficients, which a training set with "
            f"{distinct} distinct x does not determine: they are too few or too bunched. "
            "Use a smaller model or more rows."
        )


def require_determined(model: LinearModel, inverse: Inverse, columns: Array) -> None:
    """Least squares predicts only where every best fit gives the same value."""
    if inverse.null is None or isinstance(model, Ridge):
        return
    free = np.linalg.norm(inverse.null @ columns, axis=1)
    if (free > 1e-6 * np.linalg.norm(columns, axis=1)).any():
        raise UndeterminedFit(
            f"A training set does not determine the prediction of {model!r} at a test point: "
            "features that are collinear in training are not so there. "
            "Ridge(0) gives the fit of smallest norm."
        )
