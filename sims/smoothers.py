"""Nearest neighbours, kernel ridge and smoothing splines, fitted to stacks of training sets."""

from collections.abc import Callable

import numpy as np

from bothways.spec import KernelRidge, NearestNeighbors, SmoothingSpline, UndeterminedFit
from bothways.spec.inputs import Array

MAX_KERNEL_ROWS = 4000
"""A kernel fit solves a rows × rows system."""

MAX_NEIGHBOR_ROWS = 20_000
"""Every test point is compared with every row."""

MAX_KERNEL_CONDITION = 1e11
BLOCK_CELLS = 2**20


class NeighborFits:
    """Averages the responses of the nearest rows, found by measuring every distance."""

    def __init__(self, model: NearestNeighbors, x: Array) -> None:
        _require_rows(model, x, MAX_NEIGHBOR_ROWS)
        self.k, self.x = model.k, x

    def predict(self, y: Array, at: Array) -> Array:
        return _in_blocks(lambda block: self._average(y, block), self.x, at)

    def _average(self, y: Array, at: Array) -> Array:
        distance = _squared_distances(at, self.x)
        radius = np.partition(distance, self.k - 1, axis=2)[..., self.k - 1 : self.k]
        inside, tied = distance < radius, distance == radius
        places = self.k - inside.sum(axis=2, keepdims=True)
        return (inside + tied * (places / tied.sum(axis=2, keepdims=True))) @ y / self.k


class KernelFits:
    """Solves (K + lam·I)c = y."""

    def __init__(self, model: KernelRidge, x: Array) -> None:
        _require_rows(model, x, MAX_KERNEL_ROWS)
        self.model, self.x = model, x
        self.inverse = _penalised_inverse(model, self._kernel(x), np.full(1, model.lam))

    def predict(self, y: Array, at: Array) -> Array:
        dual = self.inverse @ y
        return _in_blocks(lambda block: self._kernel(block) @ dual, self.x, at)

    def _kernel(self, at: Array) -> Array:
        r2 = _squared_distances(at, self.x) / self.model.length_scale**2
        return np.exp(-r2 / 2 if self.model.kernel == "gaussian" else -np.sqrt(r2))


class SmoothingSplineFits:
    """A line plus Σ cᵢ|x − xᵢ|³/12 with c orthogonal to lines, for which ∫f″² = cᵀKc.

    This form never divides by a gap between inputs, so ties and near ties are harmless.
    """

    def __init__(self, model: SmoothingSpline, x: Array) -> None:
        _require_rows(model, x, MAX_KERNEL_ROWS)
        distinct = int((np.diff(np.sort(x, axis=1), axis=1) > 0).sum(axis=1).min()) + 1
        if distinct < 2 or (model.df or 0) >= distinct:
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
        if model.lam is None:
            lam = _penalty_for(model.df or 0, np.linalg.eigvalsh(bending))
        else:
            lam = model.lam / self.spread.ravel() ** 3
        self.inverse = _penalised_inverse(model, bending, lam)

    def predict(self, y: Array, at: Array) -> Array:
        c = self.detrend @ (self.inverse @ (self.detrend @ y))
        line = self.line_fit @ (y - self.kernel @ c)
        return _in_blocks(lambda at: self._lines(at) @ line + self._kernel(at) @ c, self.u, at)

    def _lines(self, at: Array) -> Array:
        u = (at - self.middle) / self.spread
        return np.concatenate([np.ones_like(u), u], axis=2)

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


def _penalised_inverse(model: KernelRidge | SmoothingSpline, kernel: Array, lam: Array) -> Array:
    if (np.trace(kernel, axis1=1, axis2=2) > MAX_KERNEL_CONDITION * lam).any():
        raise UndeterminedFit(
            f"{model!r} is too close to interpolation to be simulated accurately; smooth more."
        )
    return np.linalg.inv(kernel + lam[:, None, None] * np.eye(kernel.shape[1]))


def _squared_distances(at: Array, x: Array) -> Array:
    total = (at[..., :1] - x.mT[:, :1]) ** 2
    for j in range(1, x.shape[2]):
        total += (at[..., [j]] - x.mT[:, [j]]) ** 2
    return total


def _in_blocks(predict: Callable[[Array], Array], x: Array, at: Array) -> Array:
    """Predict a few points at a time, so that no points × rows matrix grows large."""
    step = max(BLOCK_CELLS // (max(len(x), len(at)) * x.shape[1]), 1)
    return np.concatenate(
        [predict(at[:, start : start + step]) for start in range(0, at.shape[1], step)], axis=1
    )


def _require_rows(model: object, x: Array, most: int) -> None:
    if x.shape[1] > most:
        raise ValueError(
            f"sims fits {model!r} to at most {most:,} rows, not {x.shape[1]:,}; "
            "use fewer rows or a regression spline."
        )
