"""Nearest neighbours, local regression and kernel ridge, on stacks of training sets.

All three compare every test point with every training row, which is plainly right and shares
nothing with the search trees of ``theory``. The first two then work on the near rows alone.
"""

from abc import abstractmethod
from itertools import combinations_with_replacement
from math import comb, prod
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from bothways import spec
from bothways.inputs import Array
from bothways.sims.models import FITS, Fits
from bothways.sims.solvers import cholesky_factors, invert, mT, slices, solve_triangular
from bothways.spec import UndeterminedFit

BLOCK_CELLS = 2**15
"""About the most pairs of a point and a row that are compared at once. With four times as many,
getting the memory from the system took as long as the work."""

MAX_KERNEL_CONDITION = 1e11
"""A kernel system with this condition number leaves a prediction five digits."""


class _PairwiseFits(Fits):
    """Predicts ``weights(at) @ y``, for a block of points at a time.

    ``sizes`` holds the largest magnitude of each feature, (sets, p).
    """

    max_rows = 20_000

    def __init__(self, model: Any, x: Array) -> None:
        super().__init__(model, x)
        if x.shape[1] > self.max_rows:
            raise ValueError(
                f"sims fits {model!r} to at most {self.max_rows:,} rows, not {x.shape[1]:,}; "
                "use fewer rows or a regression spline."
            )
        self.sizes = np.abs(mT(x), order="C").max(axis=2)
        if self.sizes.max() > 1e150:
            raise UndeterminedFit("Squared distances among these x would overflow; rescale x.")

    @abstractmethod
    def weights(self, at: Array) -> Array:
        """(sets, points, rows)."""

    def predict(self, y: Array, at: Array) -> Array:
        # Each block reads all of y, so it may as well be as large.
        blocks = slices(at.shape[1], max(BLOCK_CELLS // y[..., 0].size, y.shape[2]))
        return np.concatenate([self.weights(at[:, block]) @ y for block in blocks], axis=1)

    def squared_distances(self, at: Array) -> Array:
        """(sets, points, rows), from differences, which lose no digits far from 0."""
        if at.shape[2] == 1:
            return (at - mT(self.x)) ** 2
        total = np.empty((max(len(at), len(self.x)), at.shape[1], self.x.shape[1]))
        for s, each in enumerate(total):
            cdist(at[s % len(at)], self.x[s % len(self.x)], "sqeuclidean", out=each)
        return total


class NeighborFits(_PairwiseFits):
    """Averages the responses of the k nearest rows. Those tied for last place share it."""

    def weights(self, at: Array) -> Array:
        k, distance = self.model.k, self.squared_distances(at)
        radius = np.partition(distance, k - 1, axis=2)[..., k - 1 : k]
        # On a decimal grid, equal distances differ by the rounding of the coordinates. So distances
        # tie if they are within eight times that, and within a millionth of each other.
        size = np.linalg.norm(self.sizes, axis=1)[:, None, None]
        rounding = (2.0**-49 * np.maximum(size * np.sqrt(radius), radius)).clip(max=radius / 1e6)
        near = distance <= radius + rounding
        if np.count_nonzero(near) == k * radius.size:  # There is no tie to share out.
            return np.multiply(near, 1 / k, out=distance)
        tied = near ^ (inside := distance < radius - rounding)
        places = k - inside.sum(axis=2, keepdims=True)
        return (inside + tied * (places / tied.sum(axis=2, keepdims=True))) / k


class LocalFits(_PairwiseFits):
    """Weighted least squares at each point. It is centred there, so its constant predicts."""

    def predict(self, y: Array, at: Array) -> Array:
        return y[:, :1] + super().predict(y - y[:, :1], at)

    @staticmethod
    def width(model: spec.LocalRegression, rows: int, columns: int) -> int:
        return 8 * comb(columns + model.degree, columns)

    def weights(self, at: Array) -> Array:
        squares, (sets, rows, p) = self.squared_distances(at), self.x.shape
        # ⌊span·n⌋, where a product such as 0.29 × 100 must not round down to 28.
        neighbors = int(self.model.span * rows + 1e-9)
        # Only the nearest rows have weight. ``starts + near`` are their places in the flat array.
        near = squares.argpartition(neighbors - 1, axis=2)
        starts = np.arange(0, squares.size, rows).reshape(*squares.shape[:2], 1)
        edge = squares.take(starts + near[..., [neighbors - 1]])
        # Where a whole neighbourhood lies at the point itself, all the rows there are averaged.
        near = near[..., :neighbors] if edge.all() else near
        reach = edge.clip(min=np.finfo(float).smallest_subnormal)
        share = np.minimum(squares.take(starts + near), reach) / reach
        closeness = 1 - share * np.sqrt(share)
        closeness[closeness < 1e-8] = 0  # A row at the edge, but for rounding.
        # The weight is closeness³, and least squares multiplies each row by its root.
        root = closeness * np.sqrt(closeness)
        places = near + rows * np.arange(sets)[:, None, None]
        unit = np.sqrt(np.where(edge > 0, edge, 1))
        offsets = [(self.x[..., j].take(places) - at[..., [j]]) / unit for j in range(p)]
        terms = [
            prod(factors, start=root)
            for degree in range(self.model.degree + 1)
            for factors in combinations_with_replacement(offsets, degree)
        ]
        inverse = invert(np.stack(terms, axis=2).reshape(edge.size, len(terms), -1), lambda: 1e-13)
        if inverse.null is not None and (np.abs(inverse.null[:, 0, 0]) > 1e-12).any():
            raise UndeterminedFit(
                f"A neighbourhood of {self.model!r} has too few distinct x to determine the fit "
                "at a point; raise span or lower degree."
            )
        weights = np.zeros(squares.size)
        weights[starts + near] = (inverse.left[:, :1] @ inverse.right).reshape(root.shape) * root
        return weights.reshape(squares.shape)


class KernelRidgeFits(_PairwiseFits):
    """Solves (K + lam·I)c = y by Cholesky's method. The kernel at a point then weights c."""

    max_rows = 4000

    def __init__(self, model: spec.KernelRidge, x: Array) -> None:
        super().__init__(model, x)
        # The trace of K is the number of rows, and no eigenvalue is above it.
        if x.shape[1] > MAX_KERNEL_CONDITION * model.lam:
            raise UndeterminedFit(
                f"{model!r} is too close to interpolation to be simulated accurately; raise lam."
            )
        self.factors = cholesky_factors(mT(self.weights(x)), model.lam)

    @staticmethod
    def width(model: spec.KernelRidge, rows: int, columns: int) -> int:
        return rows

    def predict(self, y: Array, at: Array) -> Array:
        half = solve_triangular(self.factors, mT(y).copy())
        return super().predict(mT(solve_triangular(self.factors, half, back=True)), at)

    def weights(self, at: Array) -> Array:
        squares, scale = self.squared_distances(at), self.model.length_scale
        if self.model.kernel == "gaussian":
            return np.exp(np.multiply(squares, -0.5 / scale**2, out=squares), out=squares)
        return np.exp(np.sqrt(squares) / -scale)


FITS[spec.NearestNeighbors] = NeighborFits
FITS[spec.LocalRegression] = LocalFits
FITS[spec.KernelRidge] = KernelRidgeFits
