"""The atoms of a law, here called its *values*, on which draws are counted one value at a time.

Numbers that differ only by rounding on the law's own scale are one value, as 0.1 + 0.2 − 0.3 and 0
are. So each value has a *reach*, and a draw within it is moved onto the value before anything is
counted. A value is listed only if no other lies near its reach, so that this move can hide nothing
but rounding. All that is not listed, such as a law's continuous part, is *the rest*.

The list is fixed before the draws that decide. A poor list can therefore cost draws, but it cannot
break a promise. That is why the thresholds of the searches below could be chosen by trial.

A law's values come from its table, from its pmf, or from a search for the steps of its cdf. Far
tails that hold a small share of ``atol`` count as one value. For two samplers, the pilot goes on
until the values that it has missed hold 1/64 of the distance allowed, and those count as one.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bothways.checks.laws import arguments
from bothways.checks.laws.arguments import MAX_VALUES, Band, KnownLaw, LawFunction
from bothways.inputs import Flags, Indices, Matrix, Vector, epsilon, rounded_to

MAX_SPLITS = 2**23
"""The search for a cdf's steps ends after this many. A step at a round number takes one or two."""

FLATNESS_PROBES = 32
"""At how many points a cdf is tested for being a step function."""


@dataclass(frozen=True)
class Values:
    """The sorted ``points``, in the dtype of the draws, with the ``reach`` and chance of each.

    ``weights`` has the chances in the order of the points. The *rank* of a value is its place in
    the order of the chances, from 1 for the least likely, and the rest has the rank 0.

    ``discrete`` says that the whole law lies on separate values, listed or not. If the chances are
    a pilot's, ``unseen`` is the chance and the number of the values that a longer one would add.
    """

    points: Vector
    reach: Vector
    weights: Vector
    discrete: bool = False
    unseen: tuple[float, float] = (0, 0)

    @classmethod
    @np.errstate(over="ignore")
    def among(cls, points: Vector, chances: Vector, dtype: Any, discrete: bool = False) -> "Values":
        """The values that sorted ``points`` stand for, each at the likeliest of its roundings."""
        usable = np.abs(points) < np.finfo(dtype).max / 2
        points, chances = points[usable].astype(float), chances[usable]
        if not len(points):
            return cls(points.astype(dtype), points, chances, discrete)
        # A point within rounding of the one before joins its group.
        reach, steps = rounding(points, _size_of(points, chances), dtype), np.diff(points)
        first = np.flatnonzero(np.r_[True, steps > reach[1:]])
        last, group = np.r_[first[1:], len(points)] - 1, np.r_[0, (steps > reach[1:]).cumsum()]
        # A group is one value if it is narrow, and lies well clear of the groups on both sides.
        likeliest, gaps = np.lexsort((chances, group))[last], np.r_[np.inf, steps, np.inf]
        alone = np.minimum(gaps[first], gaps[last + 1]) > 3 * reach[likeliest]
        alone &= points[last] - points[first] <= reach[likeliest] / 2
        # Numbers that crowd towards 0 far more closely than rounding can put them are all distinct.
        alone[group[1:][steps < reach[1:] * 2.0**-52]] = False
        # If there are too many values, the likeliest are listed.
        totals, kept = np.add.reduceat(chances, first), np.flatnonzero(alone)
        kept = np.sort(kept[np.argsort(-totals[kept], kind="stable")[:MAX_VALUES]])
        at = likeliest[kept]
        return cls(rounded_to(points[at], dtype), reach[at], totals[kept], discrete)

    def only(self, kept: Flags) -> "Values":
        points, reach, weights = self.points[kept], self.reach[kept], self.weights[kept]
        return replace(self, points=points, reach=reach, weights=weights)

    @cached_property
    def order(self) -> Indices:
        """The positions of the points, from the least likely up. Rounding does not break a tie."""
        return np.argsort(self.weights.astype(np.float32), kind="stable")

    @cached_property
    def chances(self) -> Vector:
        """The chance of each rank."""
        return np.r_[max(1 - self.weights.sum(), 0), self.weights[self.order]]

    @property
    def unlistable(self) -> float:
        """The chance that stays with the rest however long a pilot may be."""
        return float(max(self.chances[0] - self.unseen[0], 0))

    @cached_property
    def ends(self) -> tuple[Vector, Vector]:
        """Each value reaches the numbers above its first end, up to and including its second."""
        return self.points - self.reach, self.points + self.reach

    def read(self, draws: Vector) -> tuple[Vector, Indices]:
        """The draws, each moved onto any value that reaches it, and their ranks."""
        if not len(self.points):
            return draws, np.zeros(len(draws), np.intp)
        at, reached = self._nearest(draws)
        return np.where(reached, self.points[at], draws), self._ranks[at] * reached

    def unmoved(self, x: Vector) -> Vector:
        """For each x, the point y at which "draw ≤ y" is the same event as "moved draw ≤ x"."""
        if not len(self.points):
            return x
        at, reached = self._nearest(x)
        low, high = self.ends
        return np.where(reached, np.where(x < self.points[at], low[at], high[at]), x)

    def _nearest(self, x: Vector) -> tuple[Indices, Flags]:
        """The one value that could reach each x, and whether it does."""
        low, high = self.ends
        if self._consecutive:
            first, last = self.points[[0, -1]].astype(float)
            at = (np.fmin(np.fmax(x, first, dtype=float), last) - (first - 0.5)).astype(np.intp)
        else:
            at = high[:-1].searchsorted(x)
        return at, (low[at] < x) & (x <= high[at])

    @cached_property
    def _consecutive(self) -> bool:
        """Whether the values lie 1 apart, as counts and codes do, so that none need be sought."""
        return len(self.points) > 1 and bool((np.diff(self.points) == 1).all())

    @cached_property
    def _ranks(self) -> Indices:
        return 1 + np.argsort(self.order)


NONE = Values(np.empty(0), np.empty(0), np.empty(0))


@dataclass(frozen=True)
class RankCounts:
    """How often each of ``size`` ranks was drawn, among the even draws and among the odd ones.

    One call has far fewer draws than a large law has values. So ranks are kept ``pending``, and are
    only ``counted`` when there are enough of them to be worth a pass over all the counts.
    """

    size: int
    pending: tuple[Indices, ...]
    counted: Any = 0

    def __add__(self, other: "RankCounts") -> "RankCounts":
        both = RankCounts(self.size, self.pending + other.pending, self.counted + other.counted)
        if len(both.pending) < 64 and sum(map(len, both.pending)) < max(4 * self.size, 2**15):
            return both
        return RankCounts(self.size, (), both.halves())

    def halves(self) -> Any:
        """The counts, shaped (2, size)."""
        ranks = np.concatenate([np.empty(0, np.intp), *self.pending])
        start = np.sum(self.counted) % 2
        halves = [np.bincount(ranks[at::2], minlength=self.size) for at in (start, 1 - start)]
        return self.counted + np.array(halves)


def rounding(x: Any, scale: Any, dtype: Any) -> Any:
    """How far arithmetic on numbers as large as ``scale`` may have moved a result x.

    It may spoil the last 15% of the digits, which is 222 steps of a double or 11 of a single. The
    cap of 2⁻¹⁰ keeps large whole numbers apart, and one step of x itself is always allowed.
    """
    eps, size = epsilon(dtype), np.abs(x, dtype=float)
    spoiled = np.minimum(eps**0.85 * np.maximum(size, scale), 2.0**-10)
    return np.maximum(spoiled, eps * size + 2 * float(np.finfo(dtype).tiny))


def _size_of(points: Vector, chances: Vector) -> float:
    """The absolute value that all but the outer thousandths of a law stay within."""
    upto = chances.cumsum()
    ends = points[upto.searchsorted(upto[-1] * np.array([0.001, 0.999]))].astype(float)
    return float(np.abs(ends[np.isfinite(ends)]).max(initial=0))


def are_integers(draws: Vector) -> bool:
    """Whether the draws are whole numbers, and not merely floats too large to be anything else."""
    return bool((draws == np.rint(draws)).all() and (abs(draws) < np.float64(2**53)).mean() > 0.5)


def of_pilot(pilot: Vector) -> Values:
    """The values of a sampler, from a pilot run.

    If the law seems discrete, every value that was drawn is listed. Otherwise only those that were
    drawn three times or more are, since floats can repeat by chance.
    """
    points, counts = np.unique(pilot, return_counts=True)
    if len(points) == len(pilot) and not are_integers(points):
        return NONE
    values = Values.among(points, counts / len(pilot), pilot.dtype)
    times = np.rint(values.weights * len(pilot))
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    # The Good–Turing estimate of the chance of all unseen values (Good, 1953), and the
    # bias-corrected form of Chao's (1984) estimate of their number.
    chance, number = once / len(pilot), once * (once - 1) / (2 * (twice + 1))
    few = number <= 4 * MAX_VALUES
    repeating = few and values.weights.sum() > 0.9 and (twice >= 4 or once <= 1)
    if not (repeating or are_integers(points)):
        return values.only(times >= 3)
    unseen = (chance, number) if few and len(times) < MAX_VALUES else (0, 0)
    return replace(values, weights=values.weights * (1 - chance), discrete=True, unseen=unseen)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def of_cdf(law: KnownLaw, x: Vector, cdf: Vector, band: Band, lattice: bool) -> Values:
    """The values of a law whose ``cdf`` is known at the sorted points x, which end at ±∞.

    Each gap between two points is searched in one of three ways. On a ``lattice`` the pmf lists
    its whole numbers. A gap no wider than rounding holds one jump. A wider one is bisected, if the
    cdf is a step function.
    """
    dtype, x, mass = x.dtype, x.astype(float), np.diff(cdf)
    reach, width = partial(rounding, scale=_size_of(x[1:], mass), dtype=dtype), np.diff(x)
    # The densest gaps come first. The thinnest are left to the rest, up to a small share of atol.
    gaps = np.flatnonzero((mass > 0) & np.isfinite(width))
    gaps = gaps[np.argsort(-mass[gaps] / width[gaps], kind="stable")]
    gaps = gaps[mass[gaps][::-1].cumsum()[::-1] > arguments.MAX_GAP_IN_TOLERANCES * band.atol / 8]
    found = []  # Each entry has a row of points and a row of their chances.
    if lattice and law.pmf:
        listed, explained = _integers_in(law.pmf, x[gaps], x[gaps + 1], mass[gaps])
        if explained.all() or listed.shape[1] >= MAX_VALUES:
            return Values.among(listed[0], listed[1], dtype, discrete=True)
        found, gaps = [listed], gaps[~explained]
    narrow = width[gaps] <= reach(x[gaps + 1])
    jumps, wide = x[gaps[narrow] + 1], gaps[~narrow]
    found.append(np.array([_roundest(jumps, reach(jumps) / 2), mass[gaps[narrow]]]))
    if stepped := len(wide) > 0 and _is_step_function(law, x[wide], width[wide], mass[wide]):
        found += _jumps(law.cdf, np.array([x[wide], x[wide + 1], cdf[wide], cdf[wide + 1]]), reach)
    points, chances = np.hstack(found)
    values = Values.among(np.sort(points), chances[points.argsort()], dtype)
    if len(values.points):
        # A value is an atom only if the cdf is all but flat on both sides of its reach.
        outside, low, high, beyond = (
            law.cdf(values.points + times * values.reach).astype(float).clip(0, 1)
            for times in (-2, -1, 1, 2)
        )
        own = high - low
        values = replace(values, weights=own).only((own > 0) & (beyond - outside <= 1.0001 * own))
    return replace(values, discrete=lattice or stepped or values.chances[0] < band.atol)


def _integers_in(pmf: LawFunction, low: Vector, high: Vector, mass: Vector) -> tuple[Matrix, Flags]:
    """The whole numbers in the gaps (low, high] over their chances, and which gaps they explain.

    A gap is explained if its whole ``mass`` lies on them. Only the numbers of such gaps are given.
    """
    sizes = np.floor(high) - np.floor(low)
    sizes = np.where(sizes.cumsum() <= 2 * MAX_VALUES, sizes, 0).astype(int)
    # All the gaps' numbers in one array, each counted down from the top of its own gap.
    gap = np.arange(len(sizes)).repeat(sizes)
    x = np.floor(high)[gap] - (sizes.cumsum()[gap] - 1 - np.arange(len(gap)))
    chances = _in_pieces(pmf, x)
    explained = np.abs(np.bincount(gap, chances, len(sizes)) - mass) <= 1e-6 * mass + 1e-13
    found = np.array([x, chances])[:, explained[gap] & (chances > 0)]
    return found[:, found[0].argsort()], explained


def _is_step_function(law: KnownLaw, low: Vector, width: Vector, mass: Vector) -> bool:
    """Whether the cdf is flat in these gaps, over longer stretches than its rounding explains.

    A continuous cdf that is computed in single precision is flat too, but never over two steps of
    x, nor over a stretch that should hold a chance of 2⁻²².
    """
    # The probes are spread evenly over the mass. The irrational offset avoids round numbers.
    shares = (np.arange(FLATNESS_PROBES) + 0.5**0.5) / FLATNESS_PROBES
    at = mass.cumsum().searchsorted(mass.sum() * shares)
    x = low[at] + width[at] * shares
    stretch = width[at] * np.minimum(2.0**-22 / mass[at], 1 / 8)
    here, there = law.cdf(x), law.cdf(x + np.maximum(stretch, np.minimum(abs(x) / 2**22, 0.25)))
    flat = (here == there) & (law.pdf is None or law.pdf(x) == 0)
    return here.dtype not in arguments.LOW_PRECISION and flat.mean() > 0.25


def _jumps(cdf: LawFunction, gaps: Matrix, reach: LawFunction) -> list[Matrix]:
    """Where a cdf jumps, over the size of each jump, found by splitting all the gaps at once.

    The rows of ``gaps`` are their two ends, and the cdf at each. A gap is split at its roundest
    number, since that is where values usually lie.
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
        # The two sides are searched next, unless they are empty or the cdf slopes past the split.
        gaps = np.hstack([[low, left, least, below], [right, high, above, most]])
        gaps = gaps[:, np.tile(further == above, 2) & (gaps[3] - gaps[2] > 1e-10)]
        gaps = gaps[:, gaps[0] < gaps[1]]
    return found


def _roundest(x: Vector, width: Vector) -> Vector:
    """A number with few decimal digits, within half of ``width`` of x."""
    power = np.floor(np.log10(width))
    # Negative powers of ten are inexact as floats, so only positive ones are used.
    up, down = 10 ** np.maximum(power, 0), 10 ** np.maximum(-power, 0)
    rounded = np.rint(x * down / up) * up / down
    return np.where(np.isfinite(rounded), rounded, x) + 0.0


def _in_pieces(function: LawFunction, x: Vector) -> Vector:
    """The function at x. Some of SciPy's laws take memory for each pair of an x and a value."""
    pieces = [function(x[start : start + 2**12]) for start in range(0, len(x), 2**12)]
    return np.concatenate([x[:0], *pieces], dtype=float)
