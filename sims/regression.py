"""Least squares, ridge and principal components, fitted to stacks of training sets.

Inputs are (sets, rows, p) and responses (sets, rows, responses), so that one factorisation
serves every response observed at the same inputs. The lasso and best subsets build on the classes
here too.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from bothways import spec
from bothways.inputs import Array, Matrix
from bothways.sims import bases
from bothways.sims.models import FITS, Fits, prepare
from bothways.sims.solvers import EPS, MAX_GRAM_CONDITION, Inverse, inner, invert, mT
from bothways.sims.tail_index import columns_index, least_squares_index, scaling_index
from bothways.spec import Basis, LinearModel, RandomDesign, Ridge, UndeterminedFit


class _LinearFits(Fits):
    tail_index = staticmethod(least_squares_index)

    @staticmethod
    def width(model: LinearModel, rows: int, columns: int) -> int:
        if model.basis is None:
            return columns + 1
        count = knots if isinstance(knots := model.basis.knots, int) else len(knots)
        # The B-spline recursion holds about a dozen arrays beside the basis.
        return 12 + count if count else model.basis.degree + 1


class LeastSquaresFits(_LinearFits):
    """Least squares in a well-conditioned basis, or in the textbook's for its coefficients."""

    def __init__(self, model: LinearModel, x: Array) -> None:
        super().__init__(model, x)
        self.features = bases.well_conditioned(model, x)

    @cached_property
    def inverse(self) -> Inverse:
        inverse = invert(self.features(self.x), lambda: resolution(self.model, self.x))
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
        left, right = self.inverse.left, self.inverse.right
        # At one point, the weights of the rows cost less than the scores of many responses.
        if at.shape[1] == 1 < y.shape[2]:
            predictions = mT(columns) @ left @ right @ (y - origin)
        else:
            predictions = mT(columns) @ (left @ (right @ (y - origin)))
        predictions += origin
        return predictions


class StepFits(LeastSquaresFits):
    """Least squares on the indicators of bins is the mean of each bin, however many there are."""

    def predict(self, y: Array, at: Array) -> Array:
        knots = bases.place_knots(self.model, self.x[..., 0])
        # The bins of all the sets are numbered in one run. None is empty.
        starts = np.arange(len(y))[:, None] * (knots.shape[1] + 1)
        own = (starts + bases.bins(knots, self.x[..., 0])).ravel()
        members = csc_array((1 / np.bincount(own)[own], own, np.arange(len(own) + 1)))
        return (members @ y.reshape(len(own), -1))[starts + bases.bins(knots, at[..., 0])]


class CentredFits(Fits):
    """A fit a + bᵀ(features) whose intercept is free, so that b can be found after centring.

    ``columns`` and ``centred`` are (sets, columns, rows); ``middle`` and ``scales`` have one row.
    """

    features: Any = staticmethod(mT)

    @abstractmethod
    def slopes(self, y: Array) -> Array:
        """b, (sets, columns, responses), for centred responses."""

    @cached_property
    def columns(self) -> Array:
        return self.features(self.x)

    @cached_property
    def middle(self) -> Array:
        """The means of the features, or 0 without an intercept."""
        return bases.centre(self.columns) if self.model.intercept else 0 * self.columns[..., :1]

    @cached_property
    def centred(self) -> Array:
        return self.columns - self.middle

    @cached_property
    def scales(self) -> Array:
        """What divides each feature, which is 1 unless the model standardises."""
        return bases.scales(self.columns, self.model.standardise)

    def coefficients(self, y: Array) -> Array:
        if not self.model.intercept:
            return self.slopes(y)
        level = mT(bases.centre(mT(y)))
        slopes = self.slopes(y - level)
        return np.concatenate([level - mT(self.middle) @ slopes, slopes], axis=1)

    def predict(self, y: Array, at: Array) -> Array:
        level = mT(bases.centre(mT(y))) if self.model.intercept else 0.0
        return level + mT(self.features(at) - self.middle) @ self.slopes(y - level)


class RidgeFits(CentredFits, _LinearFits):
    """Ridge is least squares on Z with the rows √λ·I added, whose responses are 0.

    With more columns than rows it takes the dual form Zᵀ(ZZᵀ + λI)⁻¹y, which is the transpose of
    the same problem on Zᵀ. Either way, ``left @ right`` is the pseudo-inverse without those rows.
    """

    def __init__(self, model: Ridge, x: Array) -> None:
        super().__init__(model, x)
        self.features = bases.textbook(model.basis, x)
        z = self.centred / self.scales if model.standardise else self.centred
        sets, width, rows = z.shape
        self.dual, side = width >= rows, min(width, rows)
        blocks = [mT(z) if self.dual else z]
        if self.dual and model.intercept:
            # Centred rows sum to zero. A constant feature restores the rank and, as y is centred
            # too, takes no weight.
            blocks.append(np.ones((sets, rows, 1)) * np.abs(z).max())
        if model.lam:
            blocks.append(np.broadcast_to(np.sqrt(model.lam) * np.eye(side), (sets, side, side)))
        inverse = invert(
            np.concatenate(blocks, axis=2), lambda: resolution(model, mT(self.columns))
        )
        if model.lam and inverse.null is not None:
            raise UndeterminedFit(
                f"The penalty of {model!r} is lost in the rounding of its features; "
                "centre and scale x, or raise lam."
            )
        self.left, self.right = inverse.left, inverse.right[..., : width if self.dual else rows]

    def slopes(self, y: Array) -> Array:
        if self.dual:
            return mT(self.right) @ (mT(self.left) @ y) / self.scales
        return self.left @ (self.right @ y) / self.scales


class NormalisedFits(CentredFits):
    """A subclass finds b as if the centred columns of x, and each response, had length 1.

    Its tolerances can then be plain numbers, whatever the units. At ``lam=0`` the model is least
    squares, and is fitted as that.
    """

    _last: tuple[Array, Array] | None = None

    @abstractmethod
    def solve(self, y: Array, y_lengths: Array) -> Array:
        """b, with a row for each response, for ``y``, (sets, responses, rows).

        ``y_lengths``, (sets, responses, 1), holds the lengths that the responses had.
        """

    @cached_property
    def lengths(self) -> Array:
        return _lengths(self.centred, "x")

    def predict(self, y: Array, at: Array) -> Array:
        if getattr(self.model, "lam", None) == 0:
            return prepare(spec.LeastSquares(intercept=self.model.intercept), self.x).predict(y, at)
        return super().predict(y, at)

    def slopes(self, y: Array) -> Array:
        if getattr(model := self.model, "lam", None) == 0:
            # Of smallest norm where a column is redundant, as for least squares in ``fit``.
            ridge = Ridge(0, intercept=model.intercept, standardise=model.standardise)
            return RidgeFits(ridge, self.x).slopes(y)
        # A search may take seconds, so a single data set is solved once, however often it predicts.
        if (last := self._last) and np.array_equal(last[0], y):
            return last[1].copy()
        sets, sizes = len(self.x), _lengths(mT(y), "y")
        unit = self.solve((mT(y) / sizes).reshape(sets, -1, y.shape[1]), sizes.reshape(sets, -1, 1))
        # Adding 0.0 turns −0.0 into 0.0.
        slopes = mT(unit.reshape(len(y), -1, self.x.shape[2]) * sizes) / self.lengths + 0.0
        self._last = (y.copy(), slopes.copy()) if y.size == y.shape[1] else None
        return slopes


class ComponentFits(NormalisedFits):
    """Projects the rows on the leading directions, and regresses y on those scores."""

    def __init__(self, model: spec.PrincipalComponents, x: Array) -> None:
        super().__init__(model, x)
        k, size = model.k, np.linalg.norm(_lengths(mT(x), "x", 0) / self.scales, axis=1)
        spreads, directions = _principal_axes(self.centred / self.scales, k)
        # A component within the rounding of x is no component, and gets no coefficient.
        real = spreads > 16 * EPS * size
        if 0 < k < spreads.shape[1]:
            tied = spreads[:, k] > (1 - 1e-8) * spreads[:, k - 1]
            if (tied & real[:, k - 1]).any():
                raise UndeterminedFit(
                    f"Components {k} and {k + 1} of a training set vary equally, so {model!r} "
                    "could keep either; change k."
                )
        if (real & (spreads < 1e-10 * spreads[:, :1]))[:, :k].any():
            raise UndeterminedFit(
                f"A component of {model!r} is too small to keep reliable digits; lower k, or "
                "rescale the columns of x."
            )
        self.directions = directions[:, :k] * real[:, :k, None] / mT(self.scales)
        scores = self.directions @ self.centred
        # Rounding leaves a small component slightly correlated with the large ones.
        self.inverse = np.linalg.solve(scores @ mT(scores) + np.eye(k) * ~real[:, :k, None], scores)

    @staticmethod
    def tail_index(model: Any, design: RandomDesign, rows: int, at: Matrix | None) -> float:
        """The k-th component is small only if the rows lie near a space of k − 1 dimensions."""
        index = columns_index(model, design, rows, model.k) * (design.p - model.k + 1)
        return min(index, scaling_index(model, design, rows)) if model.k else np.inf

    def solve(self, y: Array, y_lengths: Array) -> Array:
        return y @ mT(self.inverse) @ self.directions * mT(self.lengths)


FITS[spec.LeastSquares] = FITS[spec.Polynomial] = LeastSquaresFits
FITS[spec.CubicSpline] = FITS[spec.NaturalSpline] = LeastSquaresFits
FITS[spec.Step] = StepFits
FITS[Ridge] = RidgeFits
FITS[spec.PrincipalComponents] = ComponentFits


def resolution(model: LinearModel, x: Array) -> float:
    """The rounding in the columns of ``x`` relative to their spread, where one may be redundant.

    A basis has no redundant column, and a penalty settles the user's own. But the powers of an x
    far from 0 are rounded before they are centred, and ridge must not take that for a feature.
    """
    if isinstance(model, Basis) or (model.penalty and model.basis is None):
        return EPS
    spread = np.ptp(x, axis=1) if model.intercept else np.zeros(1)
    ratios = np.abs(x).max(axis=1) / np.where(spread > 0, spread, np.inf)
    return EPS * float(ratios.max(initial=1))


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


def _principal_axes(columns: Array, k: int) -> tuple[Matrix, Array]:
    """Singular values, largest first, and the directions as rows. The first k are accurate.

    The Gram matrix is far quicker than the SVD, and serves where eigenvalue k stands clear of the
    next, since rounding turns the directions by the largest eigenvalue over that gap.
    """
    if 0 < k < columns.shape[1] < columns.shape[2]:
        squares, vectors = (part[..., ::-1] for part in np.linalg.eigh(columns @ mT(columns)))
        if (MAX_GRAM_CONDITION * (squares[:, k - 1] - squares[:, k]) > squares[:, 0]).all():
            return np.sqrt(squares.clip(min=0)), mT(vectors)
    return np.linalg.svd(mT(columns), full_matrices=False)[1:]


def _lengths(vectors: Array, name: str, empty: float = 1) -> Array:
    """The length along the last axis, which is kept; ``empty`` for a vector of zeros."""
    with np.errstate(over="ignore"):
        squares = inner(vectors, vectors)[..., None]
    tiny = squares < 1e-280
    if squares.max() > 1e280 or (tiny.any() and (vectors * tiny).any()):
        raise UndeterminedFit(f"The squares of {name} would overflow or underflow; rescale {name}.")
    return np.sqrt(np.where(tiny, empty, squares))
