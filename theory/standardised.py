"""Exact leave-one-out for ridge, when each training set is standardised by its own sd.

The usual shortcut e = r / (1 − h) needs one penalty for all rows. But leaving out row i shrinks the
sum of squares of column j by the share δᵢⱼ = n/(n−1) · zᵢⱼ² / Σz², and standardising again is the
same as the penalty λ(1 − δᵢⱼ) on that column. So row i takes the shortcut under its own penalty.
With R = λ(ZᵀZ + λI)⁻¹ and u = Δ·R(z + u), which iteration solves at the rate max δ,

    e = (r − uᵀβ) / (1 − h − uᵀRz / λ).

Rows too extreme for that to converge quickly, about two a column at most, are refitted.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bothways.spec.inputs import Flags, Matrix, Vector
from bothways.theory.numerics.condensed import Condensed, uncondensed
from bothways.theory.numerics.extended import Extended, column_norms, extended

SLOWEST_RATE = 0.5
PRECISION = 1e-14


def scales(x: Matrix | Extended, scaled: Any, rows: Condensed | None = None) -> Vector:
    """What divides each column: its sample sd if it is ``scaled`` and varies, or else 1.

    With ``rows``, the columns are given at its nodes, and stand for all of its rows.
    """
    columns = extended(x)
    rows = rows or uncondensed(columns.hi)
    lengths = column_norms(rows.r @ (columns - rows.mean(columns)).hi)
    sd = lengths / np.sqrt(max(rows.q.shape[0] - 1, 1))
    return np.where(np.logical_and(scaled, np.ptp(columns.hi, axis=0) > 0), sd, 1.0)


def leave_one_out(x: Matrix, y: Vector, scaled: Flags, lams: Vector) -> Iterator[Vector]:
    """For each penalty above 0, the n residuals of ridge with a free intercept."""
    n, y = len(y), y - y.mean()
    # A training set's sd divides its sum of squares by n − 2.
    z = (x - x.mean(axis=0)) / (scales(x, scaled) * np.where(scaled, np.sqrt(1 + 1 / (n - 2)), 1))
    delta = n / (n - 1) * z[:, scaled] ** 2 / (n - 2)
    rate = delta.max(axis=1, initial=0)
    extreme = np.flatnonzero(rate > SLOWEST_RATE)
    refitted = np.array([_refitted(x, y, scaled, lams, row) for row in extreme.tolist()])
    delta[extreme] = rate[extreme] = 0
    left, d, v = directions(z)
    along, squares, v = left.T @ y, left**2, v[:, scaled]
    # Kept apart, since a small penalty's share would be lost in 1 − h and y − ŷ.
    unseen, free = y - left @ along, 1 - 1 / n - squares.sum(axis=1)
    unseen[free < 1e-13] = free[free < 1e-13] = 0
    for index, lam in enumerate(lams):
        damping = lam / (d**2 + lam)
        pull = left @ (v * (d * damping)[:, None])
        u = _fixed_point(delta, rate, pull, v, 1 - damping)
        residual = unseen + left @ (damping * along) - u @ (along * d * damping / lam @ v)
        residual /= free + squares @ damping - np.vecdot(u, pull) / lam
        if len(extreme):
            residual[extreme] = refitted[:, index]
        yield residual


def _fixed_point(delta: Matrix, rate: Vector, pull: Matrix, v: Matrix, fitted: Vector) -> Matrix:
    """Each row's u = Δ(Rz + Ru), where ``pull`` is Rz and R = I − Vᵀ·diag(fitted)·V."""
    u, rows, error = delta * pull, np.arange(len(delta)), rate**2
    while len(rows := rows[error[rows] > PRECISION]):
        current = u[rows]
        u[rows] = delta[rows] * (pull[rows] + current - (current @ v.T * fitted) @ v)
        error[rows] *= rate[rows]
    return u


def _refitted(x: Matrix, y: Vector, scaled: Flags, lams: Vector, row: int) -> Vector:
    rest, others = np.delete(x, row, axis=0), np.delete(y, row)
    middle, scale = rest.mean(axis=0), scales(rest, scaled)
    left, d, v = directions((rest - middle) / scale)
    terms = (v @ ((x[row] - middle) / scale)) * (left.T @ (others - others.mean()))
    return y[row] - others.mean() - d / (d**2 + lams[:, None]) @ terms


def directions(z: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """The thin SVD, without the singular values that are zero but for rounding."""
    left, d, v = np.linalg.svd(z, full_matrices=False)
    kept = d > max(z.shape) * np.finfo(float).eps * d[0]
    return left[:, kept], d[kept], v[kept]
