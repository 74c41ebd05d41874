"""How far one coordinate's law lies from its reference, in tolerances, from counts of its draws.

The claim about a law has up to four *parts*, each about the chances of a family of events:

- ``CdfErrors``: the events X ≤ x.
- ``EventErrors``: the events X = v, for each of the law's values.
- ``OrderErrors``: the events that X is among the k least likely values.
- ``TotalVariation``: the events that X is in any set of values.

Each part gives two bounds on its largest error. ``lower_bounds`` is what can refute. It holds for
all the events at once, so it shares its risk among them (Bonferroni). ``upper_bound`` is what can
verify. A wrong claim breaks some one event, which does not depend on the draws, and the bound
fails only if that event's does. So it needs no allowance for the number of events or of parts:
it is an intersection–union test (Berger, 1982).

Every bound here holds at all counts of draws at once, so a look costs no risk. One event's chance
is bounded by ``binomial_sequence``. ``margin`` serves where there is no one count to go by: for the
difference between two samplers' chances, and for an event that is fixed but not known.

The margin between two samplers comes from a martingale of their counts' difference, by Bennett's
inequality, so that their variances add and not their widths. A kernel's states before and after
depend on each other, and there the widths do add. The total variation distance is attained by one
fixed set of values, so it is at most the draws' own distance plus the margin for one event. To
refute it, half of the draws choose the values that came too often, and the other half bound the
chance of that set.
"""

import math
from typing import Any

import numpy as np
from scipy.special import betainc

from bothways.checks.intervals import binomial_sequence, counts_for, reach
from bothways.checks.laws.arguments import Band
from bothways.checks.laws.edges import EdgeGrid
from bothways.checks.laws.values import Values, rounding
from bothways.checks.quantity import DRAWS_LIMIT
from bothways.inputs import Indices, Matrix, Vector

MIN_PILOT_IN_ATOL = 15
"""Two samplers are verified only if their pilot expects this many draws in a chance of ``atol``.

A value that likely must be on the pilot's list. The pilot shows it fewer than three times with a
chance of 4·10⁻⁵ at most (a Poisson tail), which is less than a ``MINOR_SHARE`` of the risk.
"""

MINOR_SHARE = 1 / 16
"""The share of a bound's risk for each thing that its ``margin`` relies on: either sampler's own
chance, which bounds the variance, and the pilot's list. The margin itself has the rest."""


def margin(variance: Any, draws: int, risk: float, stake: float) -> Any:
    """How far the share of events may lie above their mean chance, at any count of ``draws``.

    The events are independent, and their indicators have a mean variance of at most ``variance``.
    Let S be their count less its mean. By Bennett's and Hoeffding's lemmas, each draw's cumulant
    generating function at λ is at most c = min(variance·(exp(λ) − 1 − λ), λ²/8). So exp(λS − nc) is
    a supermartingale, and by Ville's inequality λS − nc ever reaches log(1/α) with a chance of at
    most α. The stakes λ = 2ᵏ·``stake`` share the risk: k = 0 has half, and any other whole number
    has 1/4|k|(|k| + 1) of it. So any may be used, if ``stake`` does not depend on the draws.
    """

    def at(k: Any) -> Any:
        size, share = stake * 2.0**k, 1 / np.maximum(4 * abs(k) * (abs(k) + 1), 2)
        cumulant = np.minimum(variance * (np.expm1(size) - size), size**2 / 8)
        return (cumulant - np.log(share * risk) / draws) / size

    best = np.log1p(np.sqrt(-2 * math.log(risk) / draws / variance))
    return np.minimum(at(0), at(np.rint(np.log2(best / stake))))


def at_one_count(risk: float, draws: int) -> float:
    """A share of ``risk`` that falls as 1/``draws``. Those of all the counts add up to less."""
    return risk / draws / (1 + math.log(DRAWS_LIMIT))


class EventErrors:
    """The errors in the chances of some events, in tolerances.

    ``counts`` is (samplers, events), out of ``draws`` each. With one row the reference is a
    ``known`` law, which gives the events these ``chances``. Otherwise it is the second row's
    sampler. If the two are ``paired``, each draw may depend on the other sampler's at its place.
    ``found`` and ``wanted`` are the shares of the draws under test and of the reference.

    Each event is compared with the reference's events ``below`` and ``above`` it, and ``after``
    ends the gap that it starts. For unrelated events, as here, all three are the event itself.
    """

    two_sided = True

    def __init__(
        self, band: Band, draws: int, counts: Indices, chances: Any, paired: bool = False
    ) -> None:
        self.band, self.draws, self.samplers, self.paired = band, draws, len(counts), paired
        self.found, self.known = counts[0] / draws, len(counts) == 1
        self.wanted = chances if self.known else counts[1] / draws
        self.below = self.above = self.after = np.arange(len(self.found))
        self.independent_events = len(self.found)
        # Bounds are computed once for each distinct pair of a count and a claim. Once the claims
        # are rounded, by far too little to cost any draws, even a million values have few.
        step = band.atol / 64
        claimed = np.rint(chances / step) * step if self.known else np.full_like(self.found, 0.5)
        keys = counts + (draws + 1) * np.cumsum(np.diff(claimed, prepend=0) != 0)
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        self._distinct = counts.ravel()[first], claimed[first % len(claimed)]
        self._places = places.reshape(counts.shape)

    def allowed(self, wanted: Vector) -> Vector:
        """The tolerance of events to which the reference gives these chances."""
        return self.band.allowed(wanted)

    def se(self) -> Vector:
        """The standard error of each event's error, or that of a right sampler if it is larger."""
        own, right = self.found * (1 - self.found), self.wanted * (1 - self.wanted)
        variance = np.maximum(own, right) if self.known else own + right
        se = np.sqrt(np.maximum(variance, 1 / self.draws) / self.draws)
        return se / self.allowed(self.wanted)

    def observed(self) -> Vector:
        """The signed error of each event, less what a step of rounding explains."""
        over, under = (self._error(self.found, self.wanted[at]) for at in (self.above, self.below))
        return _nearest_to_zero(over, under)

    def size(self, signed: Vector) -> Vector:
        """The size of errors. Unless the claim is ``two_sided``, too little chance is no error."""
        return np.abs(signed) if self.two_sided else np.maximum(signed, 0)

    def lower_bounds(self, risk: float) -> Vector:
        """Errors that all the events have at least, but for a chance ``risk``."""
        here = np.arange(len(self.found))
        # No bound rules out a chance until χ², which exceeds n·KL, passes log(1/risk). Most looks
        # can therefore skip the work.
        chance = self.wanted if self.known else (self.found + self.wanted) / 2
        limit = math.log(len(here) / risk) / self.draws * chance * (1 - chance)
        if ((self.found - self.wanted) ** 2 <= self.samplers * limit).all():
            return np.zeros(len(here))
        ends = self._bounds(risk / len(here), [(-1, here, self.above), (1, here, self.below)])
        return self.size(_nearest_to_zero(*ends))

    def upper_bound(self, risk: float) -> float:
        """A bound on the largest error, which fails with a chance of ``risk`` at most.

        For a cdf it covers every x. Inside a gap the draws' cdf is at most its value at the right
        edge and the reference's at least its value at the left one, and the other way round. Where
        an edge touches the next there is no inside, and a step of rounding is allowed instead.
        """
        here = np.arange(len(self.found))
        touching = self.above > here
        too_much = 1, np.where(touching, here, self.after), self.above
        too_little = -1, here, np.where(touching, self.below, self.after)
        # A wrong claim is off on some one side, so two samplers' margins need not share the risk.
        over, under = self._bounds(risk, [too_much, too_little], sides=1)
        return float(max(over.max(), -under.min() if self.two_sided else 0, 0))

    def needed(self, share: float, risk: float, miss: float) -> float:
        """Draws that bring a right law's ``upper_bound`` below ``share``, but for ``miss``.

        This is only advice, so it may rest on approximations.
        """
        chance, allowed = self.wanted, self.allowed(self.wanted)
        gaps = np.where(self.above == self.after, 0, chance[self.after] - chance)
        if not self.known and self.draws * self.band.atol < MIN_PILOT_IN_ATOL:
            # So few draws do not show the law's tails. This is the chance that takes the most.
            chance = np.array([self.band.atol / (2 * self.band.distance)])
            allowed = gaps = self.allowed(chance)
        # A larger budget places two samplers' edges better.
        room = share * (allowed - np.minimum(gaps, allowed / (1 if self.known else 3)))
        # Independent samplers add their variances, and paired ones may add their widths.
        variance, miss = chance * (1 - chance), miss / self.independent_events
        draws = counts_for(room, variance * (2 if self.paired else 1), risk, miss)
        return float(self.samplers * draws.max())

    def chances(self, risk: float) -> tuple[Matrix, Matrix]:
        """Bounds on each sampler's chance of each event. Each pair has the whole ``risk``."""
        counts, claimed = self._distinct
        low, high = binomial_sequence(counts, self.draws, claimed, risk)
        return low[self._places], high[self._places]

    def stray(self, variance: Any, risk: float) -> Any:
        """How far on one side a difference of chances may lie from that of the shares.

        ``variance`` bounds the mean of the samplers' variances. The difference is a sum of 2n
        independent indicators, less a constant. If they are paired, Cauchy and Schwarz bound its
        generating function at λ by that of n indicators at 2λ. The stake is the best one for a
        chance of ½, where noise has taken three tenths of the tolerance.
        """
        draws = self.draws * (1 if self.paired else self.samplers)
        stake, risk = 2.8 * self.band.distance / self.samplers, (1 - 3 * MINOR_SHARE) * risk
        return self.samplers * margin(variance, draws, risk, stake)

    def _bounds(
        self, risk: float, wanted: list[tuple[int, Indices, Indices]], sides: int = 2
    ) -> list[Vector]:
        """Bounds on signed errors, of which so many ``sides`` hold together but for ``risk``.

        Each that is ``wanted`` has a sign, which is 1 for an upper bound, the events of the draws
        under test, and those of the reference.
        """
        low, high = self.chances(risk if self.known else MINOR_SHARE * risk)
        variance, bounds = _largest_variance(low, high), []
        for sign, own, other in wanted:
            near, far = (low, high)[::sign]
            if self.known:
                bounds.append(self._error(far[0, own], self.wanted[other]))
                continue
            stray = self.stray((variance[0, own] + variance[1, other]) / 2, risk / sides)
            by_margin = sign * (self.found[own] - self.wanted[other]) + stray
            most = np.minimum(by_margin, sign * (far[0, own] - near[1, other]))
            # The tolerance goes by the reference's chance, and is concave in it.
            floor, ceiling = low[1, other], high[1, other]
            narrowest = np.minimum(self.allowed(floor), self.allowed(ceiling))
            widest = self.allowed(np.clip(0.5, floor, ceiling))
            bounds.append(sign * most / np.where(most > 0, narrowest, widest))
        return bounds

    def _error(self, chance: Vector, wanted: Vector) -> Vector:
        return (chance - wanted) / self.allowed(wanted)


def _nearest_to_zero(least: Vector, most: Vector) -> Vector:
    over, under = np.maximum(least, 0), np.minimum(most, 0)
    return np.where(over >= -under, over, under)


def _largest_variance(low: Any, high: Any) -> Any:
    """That of an event whose chance lies between these."""
    chance = np.clip(0.5, low, high)
    return chance * (1 - chance)


class CdfErrors(EventErrors):
    """The events X ≤ each edge. A draw may have been rounded onto an edge that touches its own."""

    def __init__(
        self,
        band: Band,
        draws: int,
        counts: Indices,
        grid: EdgeGrid,
        paired: bool = False,
        two_sided: bool = True,
    ) -> None:
        super().__init__(band, draws, counts, grid.cdf, paired)
        self.grid, self.two_sided = grid, two_sided
        here = np.arange(len(grid.edges))
        self.below, self.above = here - np.roll(grid.touching, 1), here + grid.touching
        self.after = np.minimum(here + 1, here[-1])
        # Neighbouring edges stray together. This count of separate stretches is a rough choice.
        self.independent_events = 50

    def curve(self, offset: float = 0.0) -> Matrix:
        """The rows of ``LawCheck.curve``, for edges to which ``offset`` was added."""
        x = self.grid.edges.astype(float) - offset
        # Of the four edges round an atom, only the last is past the rounding. A longer run of
        # touching edges is a law on neighbouring floats, and is kept.
        touching = np.pad(self.grid.touching, (0, 3))
        kept = ~touching[:-3] | (touching[1:-2] & touching[2:-1] & touching[3:])
        return np.array([x, self.wanted, self.observed(), self.se()])[:, kept & np.isfinite(x)]


class OrderErrors(CdfErrors):
    """The events that X is among the least likely values. The edges are ranks.

    Two samplers have no known order. The one that their pilot suggests can refute, but nothing
    needs to be shown of it before they are verified.
    """

    def upper_bound(self, risk: float) -> float:
        return super().upper_bound(risk) if self.known else 0.0

    def needed(self, share: float, risk: float, miss: float) -> float:
        return super().needed(share, risk, miss) if self.known else 0.0


class TotalVariation(EventErrors):
    """The total variation distance: the largest error in the chance of any set of values.

    To refute, half of the draws choose the set of the values that came too often, and the other
    half are counted on it. The ``chosen`` set is fixed as far as that half is concerned, so the
    bounds of a single event hold. But it is another set at each count of draws, and so the counts
    share the risk. ``halves`` is (samplers, 2, ranks).

    To verify, all the draws are used, as ``each`` has counted them. That is asked for only if it
    is ``required``.
    """

    def __init__(self, each: EventErrors, values: Values, halves: Indices, required: bool) -> None:
        self.each, self.values, self.required = each, values, required
        first, second = halves.swapaxes(0, 1)
        self.chosen = first[0] > (each.wanted * first[0].sum() if each.known else first[1])
        counts = second[:, self.chosen].sum(axis=1, keepdims=True)
        chance = each.wanted[self.chosen].sum(keepdims=True)
        super().__init__(each.band, int(second[0].sum()), counts, chance, each.paired)

    def allowed(self, wanted: Vector) -> Vector:
        return np.full_like(wanted, self.band.distance)

    def lower_bounds(self, risk: float) -> Vector:
        return super().lower_bounds(at_one_count(risk, self.each.draws))

    def upper_bound(self, risk: float) -> float:
        """A bound on the distance, which fails with a chance of ``risk`` at most.

        Let B be the listed values to which the draws' law P gives less than the reference Q does,
        and R the rest. The distance is Σ(q − p)₊, and so at most Q(B ∪ R) − P(B). Both sets are
        fixed, so that is within a margin of the difference of their shares. Whatever B may be, the
        shares differ by no more than the draws' own Σ(q̂ − p̂)₊ over the list, plus Q̂(R).
        """
        if not self.required:
            return 0.0
        each = self.each
        # A set or its complement leaves out the likeliest value, which bounds its variance.
        likeliest = each.chances(MINOR_SHARE * risk)[0][:, -1]
        stray = each.stray(_largest_variance(0, 1 - likeliest).mean(), risk)
        seen = np.maximum(each.wanted[1:] - each.found[1:], 0).sum() + each.wanted[0]
        return float(seen + stray) / self.band.distance

    def needed(self, share: float, risk: float, miss: float) -> float:
        allowed = share * self.band.distance
        return self.required and draws_to_bound(self.values, allowed, self.samplers, risk, miss)


def draws_to_bound(
    values: Values, distance: float, samplers: int, risk: float, miss: float
) -> float:
    """Draws that bring the bound on a right law's total variation below ``distance``.

    In n draws, the share of a value of chance p falls short by √(p(1 − p)/2πn) on average, which
    is the mean of a normal's positive part. Those shortfalls and the margin both shrink
    as 1/√n, and together must fit into the room that the unlisted chance leaves.
    """
    chances, (unseen, number) = values.chances, values.unseen
    if (room := distance - values.unlistable) <= 0:
        return np.inf
    roots = np.sqrt(chances[1:] * (1 - chances[1:]).clip(0)).sum() + np.sqrt(unseen * number)
    errors, variance = reach(risk, miss), min(max(1 - chances.max(), distance), 0.25)
    width = roots * np.sqrt(samplers / (2 * np.pi)) + samplers * errors * np.sqrt(variance)
    return float(width / room) ** 2


def count_crossings(edges: Vector, higher: Vector, before: Vector, upto: Indices) -> Indices:
    """How often a kernel took a state across each edge, as four rows.

    They count the states that crossed upwards, those that crossed downwards, those that started
    within rounding above the edge, and those that started within rounding below it. ``higher`` is
    the larger of each state's two values, ``before`` has the sorted starting values, and ``upto``
    has the counts up to each edge after the move and before it.
    """
    x = edges.astype(float)
    reach = rounding(np.nan_to_num(x), np.abs(x[1:-1]).max(initial=0), edges.dtype)
    with np.errstate(over="ignore"):
        above, below = (before.searchsorted(x + side * reach, "right") for side in (1, -1))
    stayed = np.sort(higher).searchsorted(edges, "right")
    return np.array([upto[1] - stayed, upto[0] - stayed, above - upto[1], upto[1] - below])


def sign_tests(crossings: Indices) -> tuple[Indices, Indices, Vector]:
    """Each edge's crossings in the commoner direction and in the other, and a two-sided p-value.

    If a state has one law before and after, it is as likely to cross an edge upwards as downwards,
    whether or not the kernel is reversible. So each crossing is a fair coin, as in McNemar's test.
    The p-value is for one look, and so can only raise a suspicion.
    """
    # With rounding δ, P(after ≤ x) ≤ P(before ≤ x + δ). The pairs on which those two events differ
    # are at least down − near one way and at most up + near the other, and they give a one-sided
    # sign test. The same holds in the mirror.
    up, down, near_above, near_below = crossings
    near = np.where(down > up, near_above, near_below)
    more, fewer = np.maximum(up, down) - near, np.minimum(up, down) + near
    tails = np.where(more > fewer, betainc(np.maximum(more, 1), fewer + 1, 0.5), 0.5)
    return more, fewer, 2 * tails


def unbalanced(more: int, fewer: int, risk: float) -> bool:
    """Whether a coin that fell so is shown to favour one side, given as many looks as one likes.

    The prior is symmetric about ½, so the evidence only grows with ``more`` and falls with
    ``fewer``. The bounds that rounding leaves on them are therefore safe. The sides share the risk.
    """
    return bool(more > fewer and binomial_sequence(more, more + fewer, 0.5, risk / 2)[0] > 0.5)
