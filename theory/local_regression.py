"""Local regression, whose weights at x₀ are e₁ᵀ(BᵀWB)⁻¹BᵀW.

B holds the powers of x − x₀ and W the tricube weights. That is the shortest w = W^½·u that
reproduces those powers, Bᵀw = e₁, which also serves where columns of B are redundant.
"""

from math import comb

import numpy as np
from scipy import spatial

from bothways.spec import LocalRegression, UndeterminedFit
from bothways.spec.inputs import Array, Matrix, Vector
from bothways.theory.models import SMOOTHERS, smoother_of
from bothways.theory.noise import MAX_QUADRATIC_ROWS
from bothways.theory.numerics.blocks import blockwise
from bothways.theory.numerics.extended import exponent
from bothways.theory.smoother import Smoother

_EDGE = 1e-8
"""A row with less than this for 1 − (r/h)³ is at the edge but for rounding, and has no weight."""


class LocalSmoother(Smoother):
    def __init__(self, model: LocalRegression, x: Matrix) -> None:
        super().__init__(model, x)
        if self.n > MAX_QUADRATIC_ROWS:
            raise ValueError(
                f"LocalRegression compares every pair of rows, so it takes at most "
                f"{MAX_QUADRATIC_ROWS:,}, not {self.n:,}; use a sample of them, or a spline."
            )
        # ⌊span·n⌋, where a product such as 0.29 × 100 must not round down to 28.
        self._neighbors = int(model.span * self.n + 1e-9)
        self._unit = exponent(np.ptp(x, axis=0).max())  # Keeps squared distances within range.

    def weights(self, at: Matrix) -> Matrix:
        terms = comb(self.x.shape[1] + self.model.degree, self.model.degree)
        return blockwise(self._weights, at, 4 * self.n * (terms + self.x.shape[1]))

    def leave_one_out(self, y: Matrix) -> Matrix:
        """A neighbourhood changes with the row left out, so no shortcut holds."""
        return self.refitted(y, lambda x, at: smoother_of(self.model, x).weights(at))

    def breakpoints(self) -> Vector:
        """Where the row at the edge of the neighbourhood changes sides."""
        ordered, q = np.sort(self.x[:, 0]), self._neighbors
        return np.r_[ordered[:-q] + ordered[q:], ordered[: self.n - q + 1] + ordered[q - 1 :]] / 2

    def _weights(self, at: Matrix) -> Matrix:
        x, points = np.ldexp(self.x, -self._unit), np.ldexp(at, -self._unit)
        distances = spatial.distance.cdist(points, x)
        h = np.sort(distances, axis=1)[:, self._neighbors - 1, None]
        ratio = np.divide(distances, h, out=np.sign(distances), where=h > 0)
        inside = 1 - np.minimum(ratio, 1) ** 3
        root = np.where(inside < _EDGE, 0, inside) ** 1.5
        weighted = root[..., None] * self._powers(x - points[:, None])
        lengths = np.linalg.norm(weighted, axis=1, keepdims=True)
        u, d, vt = np.linalg.svd(weighted / np.where(lengths > 0, lengths, 1), full_matrices=False)
        kept, first = d > 1e-11, vt[..., 0]
        if (poor := np.sum(kept * first**2, axis=1) < 1 - 1e-12).any():
            raise UndeterminedFit(
                f"The neighbourhood of {np.array2string(at[poor][0], threshold=12)} has too few "
                f"distinct x to determine {self.model!r} there; raise span or lower degree."
            )
        along = np.divide(first, d * lengths[..., 0], out=np.zeros_like(d), where=kept)
        return root * (u @ along[..., None])[..., 0]

    def _powers(self, offsets: Array) -> Array:
        one, other = np.triu_indices(offsets.shape[2] * (self.model.degree == 2))
        squares = offsets[..., one] * offsets[..., other]
        powers = [np.ones_like(offsets[..., :1]), offsets, squares]
        return np.concatenate(powers[: self.model.degree + 1], axis=2)


SMOOTHERS[LocalRegression] = LocalSmoother
