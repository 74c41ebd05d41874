"""Smoothing splines, fitted to stacks of training sets."""

import numpy as np

from bothways.inputs import Array
from bothways.sims.models import FITS, Fits
from bothways.sims.numerics import pairs
from bothways.spec import SmoothingSpline, UndeterminedFit


class SmoothingSplineFits(Fits):
    """A line plus Σ cᵢ|x − xᵢ|³/12 with c orthogonal to lines, for which ∫f″² = cᵀKc.

    This form never divides by a gap between inputs, so ties and near ties are harmless.
    """

    def __init__(self, model: SmoothingSpline, x: Array) -> None:
        super().__init__(model, x)
        pairs.require_rows(model, x, pairs.MAX_KERNEL_ROWS)
        distinct = int((np.diff(np.sort(x, axis=1), axis=1) > 0).sum(axis=1).min()) + 1
        if distinct < 2 or (model.df != 2 and (model.df or 0) >= distinct):
            raise UndeterminedFit(
                f"{model!r} needs more distinct x than the {distinct} of a training set."
            )
        self.middle = x.mean(axis=1, keepdims=True)
        self.spread = (x - self.middle).std(axis=1, keepdims=True)
        self.u = (x - self.middle) / self.spread
        lines = self._lines(x)
        self.line_fit = np.linalg.solve(lines.mT @ lines, lines.mT)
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
        self.inverse = pairs.penalised_inverse(model, bending, lam, self.kernel.max(axis=(1, 2)))

    def predict(self, y: Array, at: Array) -> Array:
        c = self.detrend @ (self.inverse @ (self.detrend @ y))
        line = self.line_fit @ (y - self.kernel @ c)
        return pairs.in_blocks(lambda at: self._lines(at) @ line + self._kernel(at) @ c, self.u, at)

    def _lines(self, at: Array) -> Array:
        u = (at - self.middle) / self.spread
        return np.concatenate([np.ones_like(u), u], axis=2)

    @staticmethod
    def width(model: SmoothingSpline, rows: int, columns: int) -> int:
        return 4 * rows

    def _kernel(self, at: Array) -> Array:
        gap = np.abs((at - self.middle) / self.spread - self.u.mT)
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


FITS[SmoothingSpline] = SmoothingSplineFits
