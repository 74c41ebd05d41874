"""Draws that a law all but rules out, of which one is enough to refute it.

Arithmetic on the law's own scale may have rounded a draw, and a cdf may be noisy far out. So a
draw gets some slack, and any density or pmf can speak for it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.checks.laws.columns import SHORT
from bothways.checks.laws.edges import Grid, stepped
from bothways.checks.laws.known import Known
from bothways.checks.laws.values import Values
from bothways.spec.inputs import Indices, Vector

NOISE = 1e-6
"""A cdf that passes 0 or 1 by less than this is noisy, and has not left the law's support."""


@dataclass(frozen=True)
class Support:
    """Where the draws of ``law`` can lie."""

    law: Known
    grid: Grid
    values: Values

    def inner_stray(self, ordered: Vector, upto: Indices, unlisted: Vector) -> Any:
        """One of the sorted draws that lies between the law's values, or else None.

        ``unlisted`` has those of the draws that are none of the listed values.
        """
        grid, law = self.grid, self.law
        for hole in grid.holes[upto[grid.holes + 1] > upto[grid.holes]]:
            inside = ordered[upto[hole] : upto[hole + 1]]
            slack, (low, high) = self._slack(inside), grid.edges[hole : hole + 2].astype(float)
            if len(stray := inside[(inside - slack > low) & (inside + slack < high)][:1]):
                dense = law.pdf is not None and law.pdf(stray)[0] * (high - low) > 1e-15
                if not (dense or law.cdf(stray).dtype in SHORT):
                    return stray[0]
        points, (lows, highs) = self.values.points, self.values.ends
        if len(points) and len(
            x := unlisted[(unlisted > points[0]) & (unlisted < points[-1])][:16]
        ):
            at = points.searchsorted(x)
            below, above = law.cdf(highs[at - 1]), law.cdf(lows[at])
            trusted = (law.table is not None) | (np.minimum(below, 1 - below) > NOISE)
            if below.dtype not in SHORT and len(stray := x[trusted & (below == above)]):
                return stray[0]
        if grid.lattice and law.pmf and len(odd := unlisted[unlisted != np.rint(unlisted)]):
            odd = np.unique(odd[np.abs(odd - np.rint(odd)) > self._slack(odd)])[:16]
            # Some laws with a pmf have values between the whole numbers, which only the cdf shows.
            for x in odd:
                below, above = law.cdf(x + np.array([-1, 1]) * self._slack(x))
                if below == above and not law.pmf(np.array([x]))[0]:
                    return x
        return None

    def tail(self, end: float, side: int, telling: float) -> float:
        """The chance of a draw as far out as ``end``, or else one that is ``telling`` or more."""
        if any(self.grid.edges[at] <= end <= self.grid.edges[at + 1] for at in self.grid.blurred):
            return 1.0
        draw = np.array([end], self.grid.edges.dtype)
        inner = stepped(draw, -2 * side).astype(float)
        inner = inner - side * self._slack(inner, side)
        # A discrete law's cdf may sum every value on the way to the draw, so it is asked last.
        ways = (self._by_cdf, self._by_density)[:: -1 if self.grid.lattice else 1]
        if not (first := ways[0](inner, side)) < telling:
            return first
        return float(np.maximum(first, ways[1](inner, side)))

    def _by_cdf(self, x: Vector, side: int) -> float:
        own = self.law.cdf if side < 0 else self.law.sf
        values = (own or self.law.cdf)(x)
        tail = float(values[0]) if own else 1 - float(values[0])
        if values.dtype in SHORT:
            return max(tail, float(np.finfo(values.dtype).eps))
        return 0.0 if tail < -NOISE else abs(tail)

    def _by_density(self, x: Vector, side: int) -> float:
        """A lower bound on a tail that falls, from the density at ever longer strides into it."""
        curve = self.law.pmf if self.grid.lattice else self.law.pdf
        if curve is None:
            return 0.0
        with np.errstate(all="ignore"):
            strides = abs(x[0] - self._quartile(side)) * 0.25 ** np.arange(8)
            points = x + side * strides
            return float(
                np.nan_to_num(
                    curve(np.rint(points) if self.grid.lattice else points) * strides, posinf=0
                ).max()
            )

    def _slack(self, x: Vector, side: int = -1) -> Vector:
        """How far rounding may have moved each x, in sums with numbers of the law's own size."""
        share = max(2 * float(np.finfo(self.grid.edges.dtype).eps), 64 * np.finfo(float).eps)
        return share * np.maximum(np.abs(x, dtype=float), abs(self._quartile(side)))

    def _quartile(self, side: int) -> float:
        assert self.grid.cdf is not None
        at = np.clip(self.grid.cdf.searchsorted(0.5 + side / 4), 1, len(self.grid.edges) - 2)
        return float(self.grid.edges[at])
