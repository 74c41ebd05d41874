"""Ridge at many penalties, with exact leave-one-out when each training set is standardised afresh.

The usual shortcut e = r / (1 − h) needs one penalty for all rows. But leaving out row i shrinks the
variance of column j by the share δᵢⱼ = (n/(n − 1) · zᵢⱼ² − 1) / (n − 2), and standardising again is
the same as the penalty λ(1 − δᵢⱼ) on that column. So row i takes the shortcut under its own
penalty. With R = λ(ZᵀZ + λI)⁻¹ and u = Δ·R(z + u), which iteration solves at the rate ‖Δ‖·‖R‖,

    e = (r − uᵀβ) / (1 − h − uᵀRz / λ).

A row may be left out with its copies, c rows in all. The sum of squares then shrinks c times as
much, the sd has the divisor n − c − 1, and the leverage counts c times. A group of unlike rows has
no shortcut.

Those groups are refitted, and so are rows too extreme for the shortcut, about two a column at most.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bothways.inputs import Array, Flags, Indices, Matrix, Vector
from bothways.theory.numerics import EPS, blocks, column_norms
from bothways.theory.numerics.extended import Extended, extended
from bothways.theory.numerics.svd import Condensed, factorise, triangle, uncondensed

_SLOWEST_RATE = 0.5
"""A row with a larger δ is refitted. A column's δ add up to about 1, so few can be larger."""
_PRECISION = 1e-14
"""The relative error at which the iteration stops, after at most 45 steps."""
_LEAST_SLACK = 1e-6
"""Dividing by a smaller 1 − h would lose over six digits, so that row is refitted."""
DEFAULT_PENALTIES = 50


def scales(x: Matrix | Extended, scaled: Any, rows: Condensed | None = None) -> Vector:
    """What divides each column: its sample sd if it is ``scaled`` and varies, or else 1.

    With ``rows``, the columns are given at its nodes, and stand for all of its rows.
    """
    columns = extended(x)
    if not np.any(scaled):
        return np.ones(columns.hi.shape[1])
    rows = rows or uncondensed(columns.hi)
    lengths = column_norms(rows.r @ columns.less(rows.mean(columns)))
    sd = lengths / np.sqrt(max(rows.q.shape[0] - 1, 1))
    return np.where(np.logical_and(scaled, (columns.hi != columns.hi[0]).any(axis=0)), sd, 1.0)


def leave_one_out(
    x: Matrix, y: Vector, scaled: Flags, lams: Vector, groups: Indices | None = None
) -> Iterator[Vector]:
    """For each penalty above 0, the n residuals of ridge with a free intercept."""
    return map(RidgeFamily(x, y, scaled, lams, groups).left_out, range(len(lams)))


class RidgeFamily:
    """Ridge with a free intercept, on x (n, p) with its ``scaled`` columns standardised.

    ``lams`` are all above 0. If there are none, they run from shrinking every direction by at most
    0.1% to shrinking each by 99.9%. A row is predicted without those that share its number in
    ``groups``, which run from 0 without a gap.

    ``coef`` (penalties, 1 + p) is for the features z = (x − middle) / scale.
    """

    def __init__(
        self, x: Matrix, y: Vector, scaled: Flags, lams: Vector, groups: Indices | None = None
    ) -> None:
        n, level, y = len(y), y.mean(), y - y.mean()
        self.middle, self.scale, self._scaled = x.mean(axis=0), scales(x, scaled), scaled
        z = (x - self.middle) / self.scale
        self._left, d, v = _directions(z, _rounding(z, n), centred=True)
        if not len(lams):
            low, high = d.min() ** 2, d.max() ** 2
            lams = np.geomspace(max(1e-3 * low, 1e-24 * high), 1e3 * high, DEFAULT_PENALTIES)
        self.lams, self._d, self._v, self._along = lams, d, v[:, scaled], y @ self._left
        # (penalties, directions): the share of y along each that is left in the residuals.
        self._damping = damping = lams[:, None] / (d**2 + lams[:, None])
        self.coef = np.c_[np.full(len(lams), level), self._along * d / (d**2 + lams[:, None]) @ v]
        self.df = 1 + np.sum(d**2 / (d**2 + lams[:, None]), axis=1)

        groups = np.arange(n) if groups is None else groups
        _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
        unlike = np.bincount(
            groups, (x != x[firsts[groups]]).any(axis=1) | (y != y[firsts[groups]])
        )
        self._copies = c = np.where(unlike, 1, sizes)[groups]
        # r and 1 − c·h at λ = 0. A small penalty's part is added to them, since it would be lost in
        # the differences y − ŷ and 1 − h. Both are exactly 0 if there is a direction for every row.
        self._squares, unsaturated = self._left**2, len(d) < np.sum(1 / c) - 1.5
        self._residual = (y - self._left @ self._along) * unsaturated
        self._slack = (1 - c / n - c * self._squares.sum(axis=1)) * unsaturated
        rss = self._residual @ self._residual + damping**2 @ self._along**2
        self.gcv = n * rss / (n - 1 - len(d) + damping.sum(axis=1)) ** 2

        self._delta = (z[:, scaled] ** 2 - np.c_[1 - c / n]) * np.c_[c * n / (n - c) / (n - c - 1)]
        self._rate = np.abs(self._delta).max(axis=1, initial=0)
        slack = self._usual(slice(None), damping[lams.argmin()])[1]
        self._extreme = extreme = (self._rate > _SLOWEST_RATE) | (unlike[groups] > 0)
        extreme |= (slack < _LEAST_SLACK) & unsaturated
        self._delta[extreme] = self._rate[extreme] = 0
        self._slack[extreme] = 1
        self._refitted = _refitted(x, y, scaled, lams, np.where(extreme, groups, -1))
        # Few enough rows at a time for their arrays to stay in the processor's cache.
        self._blocks = [] if extreme.all() else blocks(n, 32 * x.shape[1])

    def left_out(self, index: int) -> Vector:
        """The n leave-one-out residuals at ``lams[index]``."""
        lam, damping, v = self.lams[index], self._damping[index], self._v
        to_rz, beta = v * (self._d * damping)[:, None], self.coef[index, 1:][self._scaled]
        # A bound on ‖R‖, which is 1 along any direction that z lacks.
        norm = min(damping.max(initial=0) + abs(v.shape[1] - np.vdot(v, v)), 1)
        residuals = np.empty(len(self._rate))
        for part in self._blocks:
            rz = self._left[part] @ to_rz
            u = _fixed_point(self._delta[part], self._rate[part].max(), norm, rz, v, 1 - damping)
            residual, slack = self._usual(part, damping)
            slack -= self._copies[part] * np.einsum("ij,ij->i", u, rz) / lam
            residuals[part] = (residual - u @ beta) / slack
        residuals[self._extreme] = self._refitted[index]
        return residuals

    def best(self) -> int:
        """Which penalty has the lowest leave-one-out error, by branch and bound.

        The usual shortcut takes one product for all the penalties. It bounds each error from below,
        since |uᵀb| ≤ ‖Rz‖·‖Δb‖/(1 − ‖Δ‖) for any b, and that leaves few penalties to be worked out.
        """
        beta = self.coef[:, 1:][:, self._scaled]
        bounds = np.sum(self._refitted**2, axis=1)
        for part in self._blocks:
            residual, slack = self._usual(part, self._damping)
            rz = np.sqrt((self._d * self._damping) ** 2 @ self._squares[part].T)
            reach = rz / (1 - self._rate[part])
            slack += (self._copies[part] * self._rate[part]) * reach * rz / self.lams[:, None]
            moved = reach * np.sqrt(beta**2 @ self._delta[part].T ** 2)
            least = np.maximum(np.abs(residual) - moved, 0) / slack
            bounds += least**2 @ ~self._extreme[part]
        lowest = np.inf, 0
        for index in np.argsort(bounds).tolist():
            # The margin covers the rounding of the bound.
            if bounds[index] <= (1 + 1e-9) * lowest[0]:
                lowest = min(lowest, (float(np.sum(self.left_out(index) ** 2)), index))
        return lowest[1]

    def _usual(self, rows: slice, damping: Array) -> tuple[Array, Array]:
        """r and 1 − c·h at these rows, for one penalty or along a first axis of several."""
        residual = self._residual[rows] + (damping * self._along) @ self._left[rows].T
        return residual, self._slack[rows] + self._copies[rows] * (damping @ self._squares[rows].T)


def _fixed_point(
    delta: Matrix, rate: float, norm: float, rz: Matrix, v: Matrix, fitted: Vector
) -> Matrix:
    """Each row's u = Δ(Rz + Ru), where R = I − Vᵀ·diag(fitted)·V, ‖Δ‖ ≤ rate and ‖R‖ ≤ norm."""
    u, error, back = delta * rz, rate**2 * norm, -fitted[:, None] * v
    while error > _PRECISION:
        u += u @ v.T @ back
        u += rz
        u *= delta
        error *= rate * norm
    return u


def _refitted(x: Matrix, y: Vector, scaled: Flags, lams: Vector, groups: Indices) -> Matrix:
    """(penalties, rows in a group): their residuals from fits without it. Others have group −1.

    A fit needs only the QR triangle of its rows of [1, x, y]. The groups are halved again and
    again, and each half takes the other into its triangle. So a row enters few factorisations, and
    none is ever subtracted, which would lose digits.
    """
    if not len(out := np.flatnonzero(groups >= 0)):
        return np.empty((len(lams), 0))
    table, residuals = np.c_[np.ones(len(y)), x, y], np.empty((len(lams), len(out)))

    def fill(others: Matrix, places: Indices) -> None:
        r, rows, labels = triangle(others), table[out[places]], groups[out[places]]
        if (first := labels <= (labels.min() + labels.max()) // 2).all():
            # The first row of r holds the means, and the others the centred columns.
            centred, own = r[1:, 1:-1], rows[:, 1:] - r[0, 1:] / r[0, 0]
            lengths, rounding = column_norms(centred), _rounding(r[:, 1:-1], len(y))
            scale = np.where(scaled, lengths / np.sqrt(r[0, 0] ** 2 - 1), 1)
            scale[lengths <= rounding] = np.inf
            left, d, v = _directions(centred / scale, rounding / scale, centred=False)
            terms = (own[:, :-1] / scale @ v.T) * (r[1:, -1] @ left)
            residuals[:, places] = own[:, -1] - d / (d**2 + lams[:, None]) @ terms.T
        else:
            for half in (first, ~first):
                fill(np.vstack([r, rows[~half]]), places[half])

    fill(table[groups < 0], np.arange(len(out)))
    return residuals


def _rounding(columns: Matrix, rows: int) -> Vector:
    """How much of each column, in norm, a factorisation of so many rows may get wrong."""
    return EPS * (16 + np.sqrt(rows)) * column_norms(columns)


def _directions(z: Matrix, rounding: Vector, *, centred: bool) -> tuple[Matrix, Vector, Matrix]:
    """The thin SVD left·diag(d)·v, without the directions that are zero but for rounding."""
    svd = factorise(extended(z), uncondensed(z), centred=centred, rounding=lambda *_: rounding)
    return svd.u, svd.d[svd.kept], svd.v[:, svd.kept].T
