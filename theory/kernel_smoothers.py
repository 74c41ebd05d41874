"""Smoothers that weight the rows by distance: nearest neighbours, loess and kernel ridge."""

from functools import cached_property
from math import comb
from typing import Any

import numpy as np
from scipy import linalg, sparse, spatial

from bothways.inputs import Array, Matrix, Vector
from bothways.spec import (
    KernelRidge,
    LocalRegression,
    NearestNeighbors,
    UndeterminedFit,
    require_shape,
)
from bothways.theory.noise import NoiseCovariance
from bothways.theory.numerics import EPS, blocks, blockwise, exponent, limit_rows
from bothways.theory.smoother import SMOOTHERS, Predictor, Smoother, without_row

_SAMPLE_OR_SPLINE = "use a sample of them, or a spline"
MAX_CONDITION = 1e10
"""Of K + λI. Solving with it costs 10 of a float's 16 digits."""
_MAX_REMOTENESS = 1e9
"""In ranges of x. From further away, the distances to the rows differ in too few digits."""
_EDGE = 1e-8
"""A row with less than this for 1 − (r/h)³ is at the edge but for rounding, and has no weight."""


def distance_unit(x: Matrix) -> int:
    """The power of 2 in which x spans about 1, so that squared distances stay within range."""
    return exponent(np.ptp(x, axis=0).max())


def tie_margin(squared: Array, size: Any) -> Array:
    """How much two ``squared`` distances may differ and still tie, between points of this norm.

    On a grid of 0.1, 0.2, … the neighbours on either side should tie, though their floats do not.
    Rounding the coordinates moves a distance r by about EPS·size, and so r² by that times r. The
    cap of one part in a million keeps distinct distances apart when x is far from 0.
    """
    return np.minimum(8 * EPS * np.maximum(size * np.sqrt(squared), squared), 1e-6 * squared)


class NeighborSmoother(Smoother):
    """Weight 1/k on each of the k nearest rows, with equal shares for those tied for the last.

    Equal rows of x are one site with a count, so that heavy ties cost nothing. ``_sums`` (sites, n)
    adds up the rows at each site.
    """

    def __init__(self, model: NearestNeighbors, x: Matrix) -> None:
        super().__init__(model, x)
        # Sorting whole rows is slow, and is needed only if the first feature has ties.
        tied = x.shape[1] > 1 and len(np.unique(x[:, 0])) < self.n
        keys, axis = (x, 0) if tied else (x[:, 0], None)
        _, firsts, site_of = np.unique(keys, axis=axis, return_index=True, return_inverse=True)
        self._site_of, self._sites, self._unit = site_of.ravel(), x[firsts], distance_unit(x)
        self._counts = np.bincount(self._site_of)
        self._tree = spatial.KDTree(np.ldexp(self._sites, -self._unit), balanced_tree=False)
        if (np.abs(np.diff(self._tree.data, axis=0)).max(axis=1) < 1e-150).any():
            raise UndeterminedFit("One x is so far off that the others' distances are lost.")
        self._sums = sparse.csr_array((np.ones(self.n), (self._site_of, np.arange(self.n))))
        self._cells = 8 * min(model.k + 2, len(firsts))

    def weights(self, at: Matrix) -> Matrix:
        return (self._site_weights(at) @ self._sums).toarray()

    def predictor(self, y: Matrix) -> Predictor:
        sums = self._sums @ y
        return lambda at: blockwise(lambda part: self._site_weights(part) @ sums, at, self._cells)

    def variance(self, at: Matrix, noise: NoiseCovariance) -> Vector:
        if noise.correlation is not None:
            return super().variance(at, noise)
        sums = self._sums @ noise.sd**2
        return blockwise(lambda part: self._site_weights(part).power(2) @ sums, at, self._cells)

    @cached_property
    def leverage(self) -> Vector:
        return 1 / np.maximum(self._counts, self.model.k)[self._site_of]

    def leave_one_out(self, y: Matrix) -> Matrix:
        """One row of each site is taken away, and that site's sum of y is then corrected for it."""
        with without_row(0):
            require_shape(self.model, self.n - 1, self.x.shape[1])
        sums, sites = self._sums @ y, np.arange(len(self._sites))
        totals = np.empty_like(sums)
        for block in blocks(len(sites), self._cells):
            totals[block] = self._site_weights(self._sites[block], sites[block, None]) @ sums
        own_weight = (self._counts > 1) / np.maximum(self._counts - 1, self.model.k)
        return y - (totals[self._site_of] - own_weight[self._site_of, None] * y)

    def breakpoints(self) -> Vector:
        """Where one row leaves the neighbourhood and another enters it."""
        ordered, k = np.sort(self.x[:, 0]), self.model.k
        return (ordered[:-k] + ordered[k:]) / 2

    def _site_weights(self, at: Matrix, absent: Any = -1, candidates: int = 0) -> sparse.csr_array:
        """(m, sites): the weight of one row at each site.

        ``absent`` may name a site for each point, (m, 1), which has one row fewer there. A k-d tree
        gives the nearest sites as candidates, in order. If the farthest could still tie with some
        point's k-th row, that point is tried again with twice as many.
        """
        k, sites, points = self.model.k, len(self._sites), np.ldexp(at, -self._unit)
        if sites > 1 and np.abs(points - self._tree.mins).max() > _MAX_REMOTENESS:
            raise UndeterminedFit(
                f"A point lies over {_MAX_REMOTENESS:g} times the range of x from it, where "
                "rounding hides which rows are nearest; check the points' units."
            )
        candidates = min(candidates or k + 2, sites)
        distances, found = self._tree.query(points, range(1, candidates + 1))
        squared, counts = distances**2, self._counts[found] - (found == absent)
        radius = np.take_along_axis(squared, (counts.cumsum(axis=1) >= k).argmax(1)[:, None], 1)
        margin = tie_margin(radius, np.linalg.norm(np.maximum(-self._tree.mins, self._tree.maxes)))
        closer = squared < radius - margin
        tied = ~closer & (squared <= radius + margin)
        share = (k - np.sum(counts * closer, axis=1)) / np.sum(counts * tied, axis=1)
        weights = (counts > 0) * (closer + tied * share[:, None]) / k
        again = np.flatnonzero(tied[:, -1] & (candidates < sites))
        weights[again] = 0
        entries = weights.ravel(), found.ravel(), candidates * np.arange(len(at) + 1)
        total = sparse.csr_array(entries, shape=(len(at), sites))
        for rows in (again[block] for block in blocks(len(again), 16 * candidates)):
            left_out = np.broadcast_to(absent, (len(at), 1))[rows]
            placed = sparse.eye_array(len(at), format="csc")[:, rows]
            total += placed @ self._site_weights(at[rows], left_out, 2 * candidates)
        return total


class LocalSmoother(Smoother):
    """Loess (Cleveland 1979), whose weights at x₀ are e₁ᵀ(BᵀWB)⁻¹BᵀW.

    B holds the powers of x − x₀ and W the tricube weights. That is w = W^½·u for the shortest u
    with which w reproduces those powers, Bᵀw = e₁. An SVD of W^½·B finds it even where columns of B
    are redundant. A neighbourhood changes with the row left out, so leave-one-out has no shortcut.
    """

    def __init__(self, model: LocalRegression, x: Matrix) -> None:
        super().__init__(model, x)
        limit_rows(self.n, "LocalRegression compares every pair of rows", _SAMPLE_OR_SPLINE)
        # ⌊span·n⌋, where a product such as 0.29 × 100 must not round down to 28.
        self._neighbors = int(model.span * self.n + 1e-9)
        self._unit = distance_unit(x)

    def weights(self, at: Matrix) -> Matrix:
        terms = comb(self.x.shape[1] + self.model.degree, self.model.degree)
        return blockwise(self._weights, at, 4 * self.n * (terms + self.x.shape[1]))

    def breakpoints(self) -> Vector:
        """Where the row at the edge of the neighbourhood changes sides."""
        ordered, q = np.sort(self.x[:, 0]), self._neighbors
        return np.r_[ordered[:-q] + ordered[q:], ordered[: self.n - q + 1] + ordered[q - 1 :]] / 2

    def _weights(self, at: Matrix) -> Matrix:
        x, points = np.ldexp(self.x, -self._unit), np.ldexp(at, -self._unit)
        distances = spatial.distance.cdist(points, x)
        h = np.partition(distances, self._neighbors - 1)[:, self._neighbors - 1, None]
        ratio = np.divide(distances, h, out=np.sign(distances), where=h > 0)
        inside = 1 - np.minimum(ratio * ratio * ratio, 1)
        root_weight = (inside >= _EDGE) * inside * np.sqrt(inside)
        weighted = root_weight[..., None] * self._powers(x - points[:, None])
        lengths = np.linalg.norm(weighted, axis=1, keepdims=True)
        u, d, vt = np.linalg.svd(weighted / np.where(lengths > 0, lengths, 1), full_matrices=False)
        kept, first = d > 1e-11, vt[..., 0]
        # The intercept is determined only if e₁ lies in the span of the singular vectors kept.
        if (poor := np.sum(kept * first**2, axis=1) < 1 - 1e-12).any():
            raise UndeterminedFit(
                f"The neighbourhood of {np.array2string(at[poor][0], threshold=12)} has too few "
                f"distinct x to determine {self.model!r} there; raise span or lower degree."
            )
        along = np.divide(first, d * lengths[..., 0], out=np.zeros_like(d), where=kept)
        return root_weight * (u @ along[..., None])[..., 0]

    def _powers(self, offsets: Array) -> Array:
        """B from the offsets (m, n, p): 1, then the offsets, then their products in pairs."""
        one, other = np.triu_indices(offsets.shape[2] * (self.model.degree == 2))
        squares = offsets[..., one] * offsets[..., other]
        powers = [np.ones_like(offsets[..., :1]), offsets, squares]
        return np.concatenate(powers[: self.model.degree + 1], axis=2)


class KernelSmoother(Smoother):
    """Kernel ridge, w(x₀) = (K + λI)⁻¹k(x₀), by a Cholesky factor.

    With A = (K + λI)⁻¹, the residuals are λAy and the leave-one-out residuals (Ay)ᵢ/Aᵢᵢ.
    """

    def __init__(self, model: KernelRidge, x: Matrix) -> None:
        super().__init__(model, x)
        limit_rows(self.n, "KernelRidge factorises an n × n matrix", _SAMPLE_OR_SPLINE, most=5000)
        gram = self._kernel(x)
        # No eigenvalue exceeds the largest sum of a row, so they are seldom needed.
        if gram.sum(axis=1).max() > (MAX_CONDITION - 1) * model.lam:
            least, most = np.linalg.eigvalsh(gram)[[0, -1]].clip(0)
            if most + model.lam > MAX_CONDITION * (least + model.lam):
                raise UndeterminedFit(
                    f"{model!r} is too ill-conditioned on these x to give 6 correct digits; raise "
                    f"lam above {1.1 * most / MAX_CONDITION:.2g}."
                )
        gram.flat[:: self.n + 1] += model.lam
        self._factor = linalg.cholesky(gram.T, overwrite_a=True, check_finite=False)

    def weights(self, at: Matrix) -> Matrix:
        return self._solve(self._kernel(at).T).T

    def predictor(self, y: Matrix) -> Predictor:
        dual = self._solve(y)
        return lambda at: blockwise(lambda part: self._kernel(part) @ dual, at, self.n)

    def residuals(self, y: Matrix) -> Matrix:
        return self.model.lam * self._solve(y)

    def leave_one_out(self, y: Matrix) -> Matrix:
        return self._solve(y) / self._inverse_diagonal[:, None]

    @cached_property
    def leverage(self) -> Vector:
        """1 − λAᵢᵢ, unless a heavy penalty leaves so little that the subtraction costs digits."""
        leverage = 1 - self.model.lam * self._inverse_diagonal
        return leverage if leverage.min() > 1e-4 else super().leverage

    @property
    def residual_df(self) -> float:
        return float(self.model.lam * self._inverse_diagonal.sum())

    @cached_property
    def _inverse_diagonal(self) -> Vector:
        return np.sum(linalg.lapack.dtrtri(self._factor)[0] ** 2, axis=1)

    def breakpoints(self) -> Vector:
        """Steps of one length scale near the data, so that no bump falls between two nodes."""
        x, scale = self.x[:, 0], self.model.length_scale
        grid = scale * np.unique(np.rint(x / scale)[:, None] + np.arange(-6, 7))
        return np.r_[grid, x] if self.model.kernel == "exponential" else grid

    def _kernel(self, at: Matrix) -> Matrix:
        r = spatial.distance.cdist(at, self.x) / self.model.length_scale
        return np.exp(-(r**2) / 2 if self.model.kernel == "gaussian" else -r)

    def _solve(self, right: Matrix) -> Matrix:
        """(K + λI)⁻¹·right."""
        return linalg.cho_solve((self._factor, False), right, check_finite=False)


SMOOTHERS[NearestNeighbors] = NeighborSmoother
SMOOTHERS[LocalRegression] = LocalSmoother
SMOOTHERS[KernelRidge] = KernelSmoother
