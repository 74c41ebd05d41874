"""Exact leave-one-out for ridge, when each training set is standardised by its own sd.

The usual shortcut e = r / (1 − h) needs one penalty for all rows. But leaving out row i shrinks the
sum of squares of column j by the share δᵢⱼ = n/(n−1) · zᵢⱼ² / Σz², and standardising again is the
same as the penalty λ(1 − δᵢⱼ) on that column. So row i takes the shortcut under its own penalty.
With R = λ(ZᵀZ + λI)⁻¹ and u = Δ·R(z + u), which iteration solves at the rate max δ,

    e = (r − uᵀβ) / (1 − h − uᵀRz / λ).

A row may be left out with its copies, c rows in all. The sum of squares then shrinks c times as
much, the sd has the divisor n − c − 1, and the leverage counts c times. A group of unlike rows has
no shortcut.

Rows too extreme for that to converge quickly, about two a column at most, are refitted.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bothways.inputs import Flags, Indices, Matrix, Vector
from bothways.theory.numerics import EPS, column_norms
from bothways.theory.numerics.extended import Extended, extended
from bothways.theory.numerics.svd import Condensed, uncondensed

_SLOWEST_RATE = 0.5
"""A row with a larger δ is refitted. A column's δ add up to about 1, so few can be larger."""
_PRECISION = 1e-14
"""The relative error at which the iteration stops, after at most 45 steps."""


def scales(x: Matrix | Extended, scaled: Any, rows: Condensed | None = None) -> Vector:
    """What divides each column: its sample sd if it is ``scaled`` and varies, or else 1.

    With ``rows``, the columns are given at its nodes, and stand for all of its rows.
    """
    columns = extended(x)
    rows = rows or uncondensed(columns.hi)
    lengths = column_norms(rows.r @ (columns - rows.mean(columns)).hi)
    sd = lengths / np.sqrt(max(rows.q.shape[0] - 1, 1))
    return np.where(np.logical_and(scaled, np.ptp(columns.hi, axis=0) > 0), sd, 1.0)


def leave_one_out(
    x: Matrix, y: Vector, scaled: Flags, lams: Vector, groups: Indices | None = None
) -> Iterator[Vector]:
    """For each penalty above 0, the n residuals of ridge with a free intercept.

    x is (n, p), y (n,) and ``scaled`` (p,). Each row is predicted without the rows that share its
    number in ``groups``, which run from 0 without a gap.
    """
    n, y = len(y), y - y.mean()
    groups = np.arange(n) if groups is None else groups
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    unlike = np.bincount(groups, (x != x[firsts[groups]]).any(axis=1) | (y != y[firsts[groups]]))
    # The copies that leave with each row. A group of unlike rows is refitted below.
    c = np.where(unlike, 1, sizes)[groups]
    # A training set's sd divides its sum of squares by n − 2, if it lacks one row.
    z = (x - x.mean(axis=0)) / (scales(x, scaled) * np.where(scaled, np.sqrt(1 + 1 / (n - 2)), 1))
    delta = (np.c_[c * n / (n - c)] * z[:, scaled] ** 2 - np.c_[c - 1]) / np.c_[n - c - 1]
    rate = np.abs(delta).max(axis=1, initial=0)
    extreme = np.flatnonzero((rate > _SLOWEST_RATE) | (unlike[groups] > 0))
    refitted = np.empty((len(lams), len(extreme)))
    for group in np.unique(groups[extreme]):
        refitted[:, groups[extreme] == group] = _refitted(x, y, scaled, lams, groups == group)
    delta[extreme] = rate[extreme] = 0
    left, d, v = directions(z)
    along, squares, v = left.T @ y, left**2, v[:, scaled]
    # The residuals and 1 − h at λ = 0. A small penalty's part is added to them, since it would be
    # lost in the differences y − ŷ and 1 − h.
    least_squares, slack = y - left @ along, 1 - c / n - c * squares.sum(axis=1)
    least_squares[slack < 1e-13] = slack[slack < 1e-13] = 0
    for index, lam in enumerate(lams):
        damping = lam / (d**2 + lam)
        rz = left @ (v * (d * damping)[:, None])
        u = _fixed_point(delta, rate, rz, v, 1 - damping)
        residual = least_squares + left @ (damping * along) - u @ (along * d * damping / lam @ v)
        residual /= slack + c * (squares @ damping - np.einsum("ij,ij->i", u, rz) / lam)
        residual[extreme] = refitted[index]
        yield residual


def _fixed_point(delta: Matrix, rate: Vector, rz: Matrix, v: Matrix, fitted: Vector) -> Matrix:
    """Each row's u = Δ(Rz + Ru), where R = I − Vᵀ·diag(fitted)·V."""
    u, rows, error = delta * rz, np.arange(len(delta)), rate**2
    while len(rows := rows[error[rows] > _PRECISION]):
        current = u[rows]
        u[rows] = delta[rows] * (rz[rows] + current - (current @ v.T * fitted) @ v)
        error[rows] *= rate[rows]
    return u


def _refitted(x: Matrix, y: Vector, scaled: Flags, lams: Vector, out: Flags) -> Matrix:
    """(penalties, rows): the residuals of the rows ``out``, from fits to the others."""
    rest, others = x[~out], y[~out]
    middle, scale = rest.mean(axis=0), scales(rest, scaled)
    left, d, v = directions((rest - middle) / scale)
    terms = ((x[out] - middle) / scale @ v.T) * (left.T @ (others - others.mean()))
    return y[out] - others.mean() - d / (d**2 + lams[:, None]) @ terms.T


def directions(z: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """The thin SVD, without the singular values that are zero but for rounding."""
    left, d, v = np.linalg.svd(z, full_matrices=False)
    kept = d > max(z.shape) * EPS * d[0]
    return left[:, kept], d[kept], v[kept]
