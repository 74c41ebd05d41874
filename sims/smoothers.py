"""Nearest neighbours, local regression, kernel ridge and smoothing splines, on stacks of sets.

All four compare every test point with every training row. That is slower than a search tree or a
banded solver, and is chosen because it is plainly right and shares nothing with ``theory``.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np

from bothways import spec
from bothways.inputs import Array
from bothways.sims.models import FITS, Fits
from bothways.sims.solvers import invert, mT, slices
from bothways.spec import UndeterminedFit

BLOCK_CELLS = 2**20
"""About the most pairs of a point and a row that are compared at once."""

MAX_KERNEL_CONDITION = 1e11
"""A kernel system with this condition number leaves a prediction five digits."""


class _PairwiseFits(Fits):
    max_rows = 20_000

    def __init__(self, model: Any, x: Array) -> None:
        super().__init__(model, x)
        if x.shape[1] > self.max_rows:
            raise ValueError(
                f"sims fits {model!r} to at most {self.max_rows:,} rows, not {x.shape[1]:,}; "
                "use fewer rows or a regression spline."
            )
        if np.abs(x).max() > 1e150:
            raise UndeterminedFit("Squared distances among these x would overflow; rescale x.")

    def in_blocks(self, predict: Callable[[Array], Array], at: Array, per_pair: int = 1) -> Array:
        """Predict a few points at a time, so that no points × rows array grows large."""
        cells = max(len(self.x), len(at)) * self.x.shape[1] * per_pair
        blocks = slices(at.shape[1], BLOCK_CELLS // cells)
        return np.concatenate([predict(at[:, block]) for block in blocks], axis=1)

    def squared_distances(self, at: Array) -> Array:
        """(sets, points, rows), from differences, which lose no digits far from 0."""
        total = (at[..., :1] - mT(self.x)[:, :1]) ** 2
        for j in range(1, at.shape[2]):
            total += (at[..., [j]] - mT(self.x)[:, [j]]) ** 2
        return total


class NeighborFits(_PairwiseFits):
    """Averages the responses of the k nearest rows. Those tied for last place share it."""

    def predict(self, y: Array, at: Array) -> Array:
        return self.in_blocks(lambda block: self._weights(block) @ y, at)

    def _weights(self, at: Array) -> Array:
        k, distance = self.model.k, self.squared_distances(at)
        radius = np.partition(distance, k - 1, axis=2)[..., k - 1 : k]
        # On a decimal grid, equal distances differ by the rounding of the coordinates. So distances
        # tie if they are within eight times that, and within a millionth of each other.
        size = np.linalg.norm(np.abs(self.x).max(axis=1), axis=1)[:, None, None]
        rounding = (2.0**-49 * np.maximum(size * np.sqrt(radius), radius)).clip(max=radius / 1e6)
        inside = distance < radius - rounding
        tied = (distance <= radius + rounding) ^ inside
        places = k - inside.sum(axis=2, keepdims=True)
        return (inside + tied * (places / tied.sum(axis=2, keepdims=True))) / k


class LocalFits(_PairwiseFits):
    """Weighted least squares at each point. It is centred there, so its constant predicts."""

    def predict(self, y: Array, at: Array) -> Array:
        origin, cells = y[:, :1], self.width(self.model, *self.x.shape[1:]) + at.shape[2]
        return origin + self.in_blocks(lambda block: self._weights(block) @ (y - origin), at, cells)

    @staticmethod
    def width(model: spec.LocalRegression, rows: int, columns: int) -> int:
        return 8 * comb(columns + model.degree, columns)

    def _weights(self, at: Array) -> Array:
        offsets = mT(self.x)[:, None] - at[..., None]
        distance = np.sqrt(self.squared_distances(at))
        # ⌊span·n⌋, where a product such as 0.29 × 100 must not round down to 28.
        neighbors = int(self.model.span * self.x.shape[1] + 1e-9)
        edge = np.partition(distance, neighbors - 1, axis=2)[..., neighbors - 1, None]
        # Where a whole neighbourhood lies at the point itself, those rows are averaged.
        unit = np.where(edge > 0, edge, 1)
        share = np.where(edge > 0, np.minimum(distance / unit, 1), distance > 0)
        closeness = 1 - share * share * share
        closeness[closeness < 1e-8] = 0  # A row at the edge, but for rounding.
        # The weight is closeness³, and least squares multiplies each row by its root.
        root = closeness * np.sqrt(closeness)
        offsets /= unit[..., None]
        terms = [
            list(term)
            for degree in range(self.model.degree + 1)
            for term in combinations_with_replacement(range(at.shape[2]), degree)
        ]
        columns = np.stack([root * offsets[:, :, term].prod(axis=2) for term in terms], axis=2)
        inverse = invert(columns.reshape(-1, *columns.shape[2:]), 1e-13)
        if inverse.null is not None and (np.abs(inverse.null[:, 0, 0]) > 1e-12).any():
            raise UndeterminedFit(
                f"A neighbourhood of {self.model!r} has too few distinct x to determine the fit "
                "at a point; raise span or lower degree."
            )
        return (inverse.left[:, :1] @ inverse.right).reshape(root.shape) * root


class _KernelFits(_PairwiseFits):
    """A fit that solves (K + lam·I)c = y, for a rows × rows matrix K."""

    max_rows = 4000

    @staticmethod
    def width(model: Any, rows: int, columns: int) -> int:
        return 4 * rows

    def penalised_inverse(self, kernel: Array, lam: Array, cancelled: Array | float = 0) -> Array:
        """``cancelled`` is the size of any values that cancelled when ``kernel`` was made."""
        if (np.trace(kernel, axis1=1, axis2=2) + cancelled > MAX_KERNEL_CONDITION * lam).any():
            raise UndeterminedFit(
                f"{self.model!r} is too close to interpolation to be simulated accurately; "
                "smooth more, or look for an x far from the others."
            )
        return np.linalg.inv(kernel + lam[:, None, None] * np.eye(kernel.shape[1]))


class KernelRidgeFits(_KernelFits):
    def __init__(self, model: spec.KernelRidge, x: Array) -> None:
        super().__init__(model, x)
        self.inverse = self.penalised_inverse(self._kernel(x), np.full(1, model.lam))

    def predict(self, y: Array, at: Array) -> Array:
        dual = self.inverse @ y
        return self.in_blocks(lambda block: self._kernel(block) @ dual, at)

    def _kernel(self, at: Array) -> Array:
        r2 = self.squared_distances(at) / self.model.length_scale**2
        return np.exp(-r2 / 2 if self.model.kernel == "gaussian" else -np.sqrt(r2))


class SmoothingSplineFits(_KernelFits):
    """A line plus Σ cᵢ|x − xᵢ|³/12 with c orthogonal to lines, for which ∫f″² = cᵀKc.

    This form never divides by a gap between inputs, so ties and near ties are harmless. It works
    in u, the standardised x. ``detrend`` projects lines out, and ``bending`` is K in that space.
    """

    def __init__(self, model: spec.SmoothingSpline, x: Array) -> None:
        super().__init__(model, x)
        distinct = int((np.diff(np.sort(x, axis=1), axis=1) > 0).sum(axis=1).min()) + 1
        if distinct < 2 or (model.df != 2 and (model.df or 0) >= distinct):
            raise UndeterminedFit(
                f"{model!r} needs more distinct x than the {distinct} of a training set."
            )
        self.middle = x.mean(axis=1, keepdims=True)
        self.spread = (x - self.middle).std(axis=1, keepdims=True)
        self.u = (x - self.middle) / self.spread
        lines = self._lines(x)
        self.line_fit = np.linalg.solve(mT(lines) @ lines, mT(lines))
        self.kernel = self._kernel(x)
        self.detrend = np.eye(x.shape[1]) - lines @ self.line_fit
        bending = self.detrend @ self.kernel @ self.detrend
        if model.df == 2:
            self.inverse: Array = np.zeros_like(bending)
            return
        if model.lam is None:
            lam = _penalty_for(model.df or 0, np.linalg.eigvalsh(bending))
        else:
            lam = model.lam / self.spread.ravel() ** 3
        self.inverse = self.penalised_inverse(bending, lam, self.kernel.max(axis=(1, 2)))

    def predict(self, y: Array, at: Array) -> Array:
        c = self.detrend @ (self.inverse @ (self.detrend @ y))
        line = self.line_fit @ (y - self.kernel @ c)
        return self.in_blocks(lambda block: self._lines(block) @ line + self._kernel(block) @ c, at)

    def _lines(self, at: Array) -> Array:
        u = (at - self.middle) / self.spread
        return np.concatenate([np.ones_like(u), u], axis=2)

    def _kernel(self, at: Array) -> Array:
        gap = np.abs((at - self.middle) / self.spread - mT(self.u))
        return gap * gap * gap / 12


def _penalty_for(df: float, eigenvalues: Array) -> Array:
    """The lam at which 2 + Σ μ/(μ + lam) is ``df``, for each set, by bisection on its logarithm."""
    mu = np.maximum(eigenvalues, 0)
    centre, reach = np.log(mu.max(axis=1)), 40.0
    for _ in range(55):
        reach /= 2
        trace = 2 + (mu / (mu + np.exp(centre)[:, None])).sum(axis=1)
        centre += np.where(trace > df, reach, -reach)
    return np.exp(centre)


FITS[spec.NearestNeighbors] = NeighborFits
FITS[spec.LocalRegression] = LocalFits
FITS[spec.KernelRidge] = KernelRidgeFits
FITS[spec.SmoothingSpline] = SmoothingSplineFits
