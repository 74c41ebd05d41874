"""Draws outside a law's support, or too far out in a tail, of which one is enough to refute it.

No tolerance stands between such a draw and a refutation, so a right sampler must never be accused.
Arithmetic on the law's own scale may have rounded a draw, and a cdf may be noisy or computed in low
precision. So every draw gets some slack, and a density or a pmf can overrule the cdf in its favour.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bothways.checks.laws.arguments import LOW_PRECISION, KnownLaw
from bothways.checks.laws.bounds import at_one_count
from bothways.checks.laws.edges import EdgeGrid, stepped
from bothways.checks.laws.messages import Naming
from bothways.checks.laws.values import Values
from bothways.checks.quantity import MIN_DRAWS
from bothways.inputs import Indices, Vector, epsilon

CDF_NOISE = 1e-6
"""Within this of 0 or 1, a cdf that is flat or out of range may be only noisy. It was chosen."""

MAX_EXAMINED = 16
"""How many of one call's suspect draws the cdf is asked about, as it may be slow."""


@dataclass(frozen=True)
class Support:
    """Where the draws of ``law`` can lie. Each test returns a reason, or "" if it finds nothing."""

    law: KnownLaw
    grid: EdgeGrid
    values: Values
    naming: Naming

    def inner_violation(self, ordered: Vector, upto: Indices, unlisted: Vector) -> str:
        """A draw that lies between the parts of the support.

        ``ordered`` has one call's sorted draws, ``upto`` their counts up to each edge, and
        ``unlisted`` those of them that are none of the listed values.
        """
        return (
            self._in_a_hole(ordered, upto)
            or self._between_values(unlisted)
            or self._off_the_lattice(unlisted)
        )

    def tail_violation(self, least: float, most: float, draws: int, risk: float) -> str:
        """An extreme so far out that right draws ever give one with a chance of ``risk`` at most.

        The limit falls as the draws grow. So a draw that is beyond it at some look was beyond the
        limit for its own place in the stream, and those limits add up to the risk.
        """
        # Early on it is no higher, so that a draw of exactly 0 from a uniform law is still allowed.
        limit = at_one_count(risk / 2, max(draws, MIN_DRAWS))
        for side, end in ((-1, least), (1, most)):
            chance = self._tail(end, side, limit)
            if chance == 0:
                return self._cannot_give(self.grid.edges.dtype.type(end))
            if chance < limit:
                shown = self.naming.value(end) if self.naming.labels else f"{end:.6g}"
                return (
                    f"one of {draws:,} draws is {shown}, and the law gives a draw so "
                    f"{'high' if side > 0 else 'low'} a chance of only {chance:.2g}"
                )
        return ""

    def _cannot_give(self, value: Any) -> str:
        return f"a draw is {self.naming.value(value)}, which the law cannot give"

    @cached_property
    def _holes(self) -> Indices:
        """The edges that start a gap with no chance, away from the tails.

        The gap must be wider than both its neighbours, or it could come from the cdf's rounding.
        """
        cdf: Any = self.grid.cdf
        with np.errstate(over="ignore"):
            width = np.diff(self.grid.edges.astype(float))
        wide = (width[1:-1] > width[:-2]) & (width[1:-1] > width[2:])
        inner = (cdf[1:-2] > CDF_NOISE) & (cdf[1:-2] < 1 - CDF_NOISE)
        return 1 + np.flatnonzero(wide & inner & (np.diff(cdf)[1:-1] == 0))

    def _in_a_hole(self, ordered: Vector, upto: Indices) -> str:
        law, holes = self.law, self._holes
        for hole in holes[upto[holes + 1] > upto[holes]]:
            inside = ordered[upto[hole] : upto[hole + 1]]
            slack, (low, high) = self._slack(inside), self.grid.edges[hole : hole + 2].astype(float)
            if len(x := inside[(inside - slack > low) & (inside + slack < high)][:1]):
                dense = law.pdf is not None and law.pdf(x)[0] * (high - low) > 1e-15
                if not (dense or law.cdf(x).dtype in LOW_PRECISION):
                    return self._cannot_give(x[0])
        return ""

    def _between_values(self, unlisted: Vector) -> str:
        """A draw between two listed values, where the cdf is flat from the one to the other."""
        points, (lows, highs) = self.values.points, self.values.ends
        inside = (unlisted > points[0]) & (unlisted < points[-1]) if len(points) else []
        if len(x := unlisted[inside][:MAX_EXAMINED]):
            at = points.searchsorted(x)
            below, above = self.law.cdf(highs[at - 1]), self.law.cdf(lows[at])
            trusted = (self.law.table is not None) | (np.minimum(below, 1 - below) > CDF_NOISE)
            if below.dtype not in LOW_PRECISION and len(x := x[trusted & (below == above)]):
                return self._cannot_give(x[0])
        return ""

    def _off_the_lattice(self, unlisted: Vector) -> str:
        """A draw that is not a whole number, even in a far tail whose values are not listed."""
        if self.grid.lattice and self.law.pmf:
            odd = unlisted[unlisted != np.rint(unlisted)]
            # Some laws with a pmf have values between the whole numbers, which only the cdf shows.
            for x in np.unique(odd[np.abs(odd - np.rint(odd)) > self._slack(odd)])[:MAX_EXAMINED]:
                below, above = self.law.cdf(x + np.array([-1, 1]) * self._slack(x))
                if below == above and not self.law.pmf(np.array([x]))[0]:
                    return self._cannot_give(x)
        return ""

    def _tail(self, end: float, side: int, enough: float) -> float:
        """The chance of a draw as far out as ``end``, or a lower bound that reaches ``enough``."""
        edges = self.grid.edges
        if any(edges[at] <= end <= edges[at + 1] for at in self.grid.blurred):
            return 1.0
        # The draw is first moved inwards by all that rounding could explain.
        inner = stepped(np.array([end], edges.dtype), -2 * side).astype(float)
        inner = inner - side * self._slack(inner, side)
        # A discrete law's cdf may sum every value on the way to the draw, so it is asked last.
        ways = (self._tail_by_cdf, self._tail_by_density)[:: -1 if self.grid.lattice else 1]
        if not (first := ways[0](inner, side)) < enough:
            return first
        return float(np.maximum(first, ways[1](inner, side)))

    def _tail_by_cdf(self, x: Vector, side: int) -> float:
        direct = self.law.cdf if side < 0 else self.law.sf
        values = (direct or self.law.cdf)(x)
        tail = float(values[0]) if direct else 1 - float(values[0])
        if values.dtype in LOW_PRECISION:
            return max(tail, float(np.finfo(values.dtype).eps))
        # A slightly negative tail is noise of that size. A clearly negative one is past the end.
        return 0.0 if tail < -CDF_NOISE else abs(tail)

    def _tail_by_density(self, x: Vector, side: int) -> float:
        """A lower bound on a falling tail: the best of many rectangles under the density."""
        density = self.law.pmf if self.grid.lattice else self.law.pdf
        if density is None:
            return 0.0
        with np.errstate(all="ignore"):
            widths = abs(x[0] - self._quartile(side)) * 0.25 ** np.arange(26)
            points = x + side * widths
            areas = density(np.rint(points) if self.grid.lattice else points) * widths
        return float(np.nan_to_num(areas, posinf=0).max())

    def _slack(self, x: Vector, side: int = -1) -> Vector:
        """How far rounding may have moved each x, in sums with numbers of the law's own size."""
        share = max(2 * epsilon(self.grid.edges.dtype), 64 * np.finfo(float).eps)
        return share * np.maximum(np.abs(x, dtype=float), abs(self._quartile(side)))

    def _quartile(self, side: int) -> float:
        """The edge nearest to the lower quartile if ``side`` is −1, or to the upper if it is 1."""
        assert self.grid.cdf is not None
        at = np.clip(self.grid.cdf.searchsorted(0.5 + side / 4), 1, len(self.grid.edges) - 2)
        return float(self.grid.edges[at])
