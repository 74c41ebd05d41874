"""The separate values of a law, on which draws are counted one value at a time.

Numbers that differ only by rounding on the law's own scale are one value, as 0.1 + 0.2 − 0.3 and 0
are. So each value has a *reach*, and a draw within it is moved onto the value before anything is
counted. A value is listed only if no other lies near its reach, which keeps that move from hiding
anything but rounding. All that is not listed, such as a law's continuous part, is *the rest*.

The list is fixed before the draws that decide, so a poor list can cost draws but no promise.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bothways.checks.laws.bands import SHARE, Band
from bothways.checks.laws.columns import SHORT
from bothways.checks.laws.known import MAX_VALUES, Curve, Known
from bothways.spec.inputs import Flags, Indices, Matrix, Vector

MAX_SPLITS = 2**23
"""The search for a cdf's steps ends after this many. A step at a round number takes one or two."""

PROBES = 32


@dataclass(frozen=True)
class Values:
    """The sorted ``points``, in the dtype of the draws, with the ``reach`` and chance of each.

    ``discrete`` says that the whole law lies on separate values, listed or not. If the chances are
    a pilot's, ``unseen`` is the chance and the number of the values that a longer one would add.
    """

    points: Vector
    reach: Vector
    weights: Vector
    discrete: bool
    unseen: tuple[float, float] = (0, 0)

    @classmethod
    @np.errstate(over="ignore")
    def among(cls, points: Vector, chances: Vector, dtype: Any, discrete: bool) -> "Values":
        """The values that sorted ``points`` stand for, each at the likeliest of its roundings."""
        usable = np.abs(points) < np.finfo(dtype).max / 2
        points, chances = points[usable].astype(float), chances[usable]
        if not len(points):
            return cls(points.astype(dtype), points, chances, discrete)
        reach, steps = rounding(points, scale_of(points, chances), dtype), np.diff(points)
        first = np.flatnonzero(np.r_[True, steps > reach[1:]])
        last, group = np.r_[first[1:], len(points)] - 1, np.r_[0, (steps > reach[1:]).cumsum()]
        likeliest, gaps = np.lexsort((chances, group))[last], np.r_[np.inf, steps, np.inf]
        alone = np.minimum(gaps[first], gaps[last + 1]) > 3 * reach[likeliest]
        alone &= points[last] - points[first] <= reach[likeliest] / 2
        # Numbers that crowd towards 0 far more closely than rounding can put them are all distinct.
        alone[group[1:][steps < reach[1:] * 2.0**-52]] = False
        totals = np.add.reduceat(chances, first)
        kept = np.flatnonzero(alone)
        kept = np.sort(kept[np.argsort(-totals[kept], kind="stable")[:MAX_VALUES]])
        at = likeliest[kept]
        return cls(points[at].astype(dtype), reach[at], totals[kept], discrete)

    def only(self, kept: Flags) -> "Values":
        return replace(
            self, points=self.points[kept], reach=self.reach[kept], weights=self.weights[kept]
        )

    @cached_property
    def order(self) -> Indices:
        """The positions of the points, from the least likely up. Noise does not break a tie."""
        return np.argsort(self.weights.astype(np.float32), kind="stable")

    @cached_property
    def chances(self) -> Vector:
        """The chance of each *rank*: 0 is the rest, and the values follow in their ``order``."""
        return np.r_[max(1 - self.weights.sum(), 0), self.weights[self.order]]

    @property
    def unlistable(self) -> float:
        """The chance that stays with the rest however long a pilot may be."""
        return float(max(self.chances[0] - self.unseen[0], 0))

    def read(self, draws: Vector) -> tuple[Vector, Indices]:
        """The draws, each moved onto the value that reaches it, and their ranks."""
        if not len(self.points):
            return draws, np.zeros(len(draws), np.intp)
        at, reached = self._nearest(draws)
        return np.where(reached, self.points[at], draws), self._ranks[at] * reached

    def outward(self, x: Vector) -> Vector:
        """Where a cdf of the unmoved draws has the value that the moved draws' cdf has at x."""
        if not len(self.points):
            return x
        at, reached = self._nearest(x)
        low, high = self.ends
        return np.where(reached, np.where(x < self.points[at], low[at], high[at]), x)

    @cached_property
    def ends(self) -> tuple[Vector, Vector]:
        """Each value reaches the numbers above its first end, up to and including its second."""
        return self.points - self.reach, self.points + self.reach

    def _nearest(self, x: Vector) -> tuple[Indices, Flags]:
        low, high = self.ends
        at = high[:-1].searchsorted(x)
        return at, (low[at] < x) & (x <= high[at])

    @cached_property
    def _ranks(self) -> Indices:
        return 1 + np.argsort(self.order)


NONE = Values(np.empty(0), np.empty(0), np.empty(0), discrete=False)


def rounding(x: Any, scale: Any, dtype: Any) -> Any:
    """How far arithmetic on numbers as large as ``scale`` may have moved a result x.

    It may spoil the last 15% of the digits: 222 steps of a double, or 11 of a single. The cap
    keeps large whole numbers apart, and one step of x itself is always allowed.
    """
    kind, size = np.finfo(dtype), np.abs(x, dtype=float)
    spoiled = np.minimum(float(kind.eps) ** 0.85 * np.maximum(size, scale), 2.0**-10)
    return np.maximum(spoiled, float(kind.eps) * size + 2 * float(kind.tiny))


def scale_of(points: Vector, chances: Vector) -> float:
    """The size that all but the outer thousandths of a law stay within."""
    upto = chances.cumsum()
    ends = points[upto.searchsorted(upto[-1] * np.array([0.001, 0.999]))].astype(float)
    return float(np.abs(ends[np.isfinite(ends)]).max(initial=0))


def whole(draws: Vector) -> bool:
    """Whether the draws are whole numbers, and not merely floats too large to be anything else."""
    return bool((draws == np.rint(draws)).all() and (abs(draws) < np.float64(2**53)).mean() > 0.5)


def of_pilot(pilot: Vector) -> Values:
    """The values of a sampler, from a pilot run. Of a law that is not discrete, only its atoms."""
    points, counts = np.unique(pilot, return_counts=True)
    if len(points) == len(pilot) and not whole(points):
        return NONE
    values = Values.among(points, counts / len(pilot), pilot.dtype, discrete=False)
    times = np.rint(values.weights * len(pilot))
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    # Good and Turing's estimate of the chance of all unseen values, and Chao's of their number.
    chance, number = once / len(pilot), once * (once - 1) / (2 * (twice + 1))
    few = number <= 4 * MAX_VALUES
    repeating = few and values.weights.sum() > 0.9 and (twice >= 4 or once <= 1)
    if not (repeating or whole(points)):
        return values.only(times >= 3)
    unseen = (chance, number) if few and len(times) < MAX_VALUES else (0, 0)
    return replace(values, weights=values.weights * (1 - chance), discrete=True, unseen=unseen)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def of_cdf(law: Known, x: Vector, cdf: Vector, band: Band, lattice: bool) -> Values:
    """The values of a law whose ``cdf`` is known at the points x.

    The gaps between the points are searched in the order of their density. The thinnest are left to
    the rest, as long as they hold only a small share of ``atol``.
    """
    dtype, x, mass = x.dtype, x.astype(float), np.diff(cdf)
    reach = partial(rounding, scale=scale_of(x[1:], mass), dtype=dtype)
    width = np.diff(x)
    gaps = np.flatnonzero((mass > 0) & np.isfinite(width))
    gaps = gaps[np.argsort(-mass[gaps] / width[gaps], kind="stable")]
    gaps = gaps[mass[gaps][::-1].cumsum()[::-1] > SHARE * band.atol / 8]
    found = []
    if lattice and law.pmf:
        listed, explained = _whole_numbers(law.pmf, x[gaps], x[gaps + 1], mass[gaps])
        if explained.all() or listed.shape[1] >= MAX_VALUES:
            return Values.among(listed[0], listed[1], dtype, discrete=True)
        found, gaps = [listed], gaps[~explained]
    narrow = width[gaps] <= reach(x[gaps + 1])
    jumps, wide = x[gaps[narrow] + 1], gaps[~narrow]
    found.append(np.array([_roundest(jumps, reach(jumps) / 2), mass[gaps[narrow]]]))
    if stepped := len(wide) > 0 and _climbs_in_steps(law, x[wide], width[wide], mass[wide]):
        found += _steps(law.cdf, np.array([x[wide], x[wide + 1], cdf[wide], cdf[wide + 1]]), reach)
    points, chances = np.hstack(found)
    values = Values.among(np.sort(points), chances[points.argsort()], dtype, discrete=False)
    if len(values.points):
        # A value is an atom only if the cdf is all but flat on both sides of its reach.
        outside, low, high, beyond = (
            law.cdf(values.points + times * values.reach).astype(float).clip(0, 1)
            for times in (-2, -1, 1, 2)
        )
        own = high - low
        values = replace(values, weights=own).only((own > 0) & (beyond - outside <= 1.0001 * own))
    return replace(values, discrete=lattice or stepped or values.chances[0] < band.atol)


def _whole_numbers(pmf: Curve, low: Vector, high: Vector, mass: Vector) -> tuple[Matrix, Flags]:
    """Whole numbers over their chances, and the gaps (low, high] whose ``mass`` is all on them."""
    sizes = np.floor(high) - np.floor(low)
    sizes = np.where(sizes.cumsum() <= 2 * MAX_VALUES, sizes, 0).astype(int)
    gap = np.arange(len(sizes)).repeat(sizes)
    x = np.floor(high)[gap] - (sizes.cumsum()[gap] - 1 - np.arange(len(gap)))
    chances = _in_pieces(pmf, x)
    explained = np.abs(np.bincount(gap, chances, len(sizes)) - mass) <= 1e-6 * mass + 1e-13
    found = np.array([x, chances])[:, explained[gap] & (chances > 0)]
    return found[:, found[0].argsort()], explained


def _climbs_in_steps(law: Known, low: Vector, width: Vector, mass: Vector) -> bool:
    """Whether the cdf is flat in these gaps, over longer stretches than its rounding explains.

    A continuous cdf that is computed in single precision is flat too, but never over two steps of
    x, nor over a stretch that should hold a chance of 2⁻²².
    """
    shares = (np.arange(PROBES) + 0.5**0.5) / PROBES
    at = mass.cumsum().searchsorted(mass.sum() * shares)
    x = low[at] + width[at] * shares
    stretch = width[at] * np.minimum(2.0**-22 / mass[at], 1 / 8)
    here, there = law.cdf(x), law.cdf(x + np.maximum(stretch, np.minimum(abs(x) / 2**22, 0.25)))
    flat = (here == there) & (law.pdf is None or law.pdf(x) == 0)
    return here.dtype not in SHORT and flat.mean() > 0.25


def _steps(cdf: Curve, gaps: Matrix, reach: Curve) -> list[Matrix]:
    """Where a cdf jumps, over the size of each jump. ``gaps`` has two ends, and the cdf at each.

    Each gap is split at its roundest number, since that is where values usually lie. One in which
    the cdf turns out to slope is given up.
    """
    found, splits = [], 0
    while gaps.size and (splits := splits + gaps.shape[1]) <= MAX_SPLITS:
        low, high, least, most = gaps
        split = _roundest(low / 2 + high / 2, 0.9 * (high - low))
        left, right = (np.clip(split + side * reach(split) / 4, low, high) for side in (-1, 1))
        below, above, further = (
            _in_pieces(cdf, x).clip(least, most)
            for x in (left, right, right + (high - right) / 2**22)
        )
        found.append(np.array([split, above - below])[:, above > below])
        gaps = np.hstack([[low, left, least, below], [right, high, above, most]])
        gaps = gaps[:, np.tile(further == above, 2) & (gaps[3] - gaps[2] > 1e-10)]
        gaps = gaps[:, gaps[0] < gaps[1]]
    return found


def _roundest(x: Vector, width: Vector) -> Vector:
    """A number with few decimal digits, within half of ``width`` of x."""
    power = np.floor(np.log10(width))
    up, down = 10 ** np.maximum(power, 0), 10 ** np.maximum(-power, 0)
    rounded = np.rint(x * down / up) * up / down
    return np.where(np.isfinite(rounded), rounded, x) + 0.0


def _in_pieces(curve: Curve, x: Vector) -> Vector:
    """Some of SciPy's laws take memory for each pair of an x and a value."""
    pieces = [curve(x[start : start + 2**12]) for start in range(0, len(x), 2**12)]
    return np.concatenate([x[:0], *pieces], dtype=float)
