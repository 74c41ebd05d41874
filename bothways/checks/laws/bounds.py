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

An edge, like any other event, is bounded in one place: ``binomial_bounds`` turns its count into an
interval for its chance, and ``binomial_margin`` is the most that such an interval can reach. The
classes ask no more of the two than that they hold at the ``level`` given. A level is for one look,
so it is the caller that shares its risk among the looks, by ``Schedule.level``.
"""

from typing import Any

import numpy as np
from scipy.special import betainc, expit, logit, ndtri, xlogy

from bothways.checks.intervals import counts_for, reach
from bothways.checks.laws.arguments import Band
from bothways.checks.laws.edges import EdgeGrid
from bothways.checks.laws.values import Values, rounding
from bothways.checks.quantity import Schedule
from bothways.checks.targets import Interval
from bothways.inputs import Indices, Matrix, Vector

MIN_DRAWS_IN_ATOL = 15
"""Two samplers are verified only once an event of chance ``atol`` is expected this many times.

A value that likely must be on the pilot's list. The pilot is at least as long as the check, or else
expects it 100 times. So it shows the value fewer than three times with a chance of 4·10⁻⁵ at most
(a Poisson tail), and verifying leaves 5·10⁻⁴ of its risk unspent.
"""


def binomial_bounds(events: Any, count: int, level: float) -> Interval:
    """Bounds on each event's chance, which miss it at most ``level`` of the time on a side.

    Zubkov and Serov (2013) bound the binomial cdf at k by the normal one at the signed root of
    2n·KL((k + 1)/n ‖ p), for every n. Inverting that gives Clopper and Pearson's bounds to within
    one event, and is far quicker for thousands of counts.
    """
    divergence = ndtri(level) ** 2 / (2 * count)
    # A lower bound on a chance is 1 less an upper bound on its complement's.
    events = np.array([count - events, events])
    share = np.minimum(events + 1, count - 0.5) / count
    # Solve KL(share ‖ p) = divergence for p, starting from a closed form that lies above the root.
    reach = np.minimum(
        np.sqrt(2 * share * divergence) + 2 * divergence, np.sqrt(2 * (1 - share) * divergence)
    )
    odds = logit(np.minimum(share + reach, 1 - 2.0**-53))
    entropy = xlogy(share, share) + xlogy(1 - share, 1 - share) - divergence
    # The function is convex in the log odds, so Newton's steps never leave the safe side.
    for _ in range(3):
        chance = expit(odds)
        odds -= (entropy + (1 - share) * odds - np.log(chance)) / (chance - share)
    complement, upper = np.where(events + 1 < count, expit(odds), 1.0)
    return 1 - complement, upper


def binomial_margin(share: float, count: int, level: float) -> float:
    """The furthest that ``binomial_bounds`` lie from any observed share up to ``share``.

    A relative entropy D allows a gap of √(D/2) by Pinsker's inequality, and one of √(2sD) + 2D
    from a share s, since KL(s ‖ p) ≥ (p − s)²/2max(p, s). Neither bound falls as s grows.
    """
    divergence, event = ndtri(level) ** 2 / (2 * count), 1 / count
    near_zero = np.sqrt(2 * (share + event) * divergence) + 2 * divergence
    return float(event + min(np.sqrt(divergence / 2), near_zero))


class EventErrors:
    """The errors in the chances of some events, in tolerances.

    ``counts`` is (samplers, events), out of ``draws`` each. With one row the reference is a
    ``known`` law, which gives the events these ``chances``. Otherwise it is the second row's
    sampler. ``found`` and ``wanted`` are the shares of the draws under test and of the reference.

    Each event is compared with the reference's events ``below`` and ``above`` it, and ``after``
    ends the gap that it starts. For unrelated events, as here, all three are the event itself.
    """

    two_sided = True

    def __init__(self, band: Band, draws: int, counts: Indices, chances: Any) -> None:
        self.band, self.draws, self.known = band, draws, len(counts) == 1
        self.found = counts[0] / draws
        self.wanted = chances if self.known else counts[1] / draws
        self.below = self.above = self.after = np.arange(len(self.found))
        self.independent_events = len(self.found)
        # Bounds are computed once for each distinct count. Even a million values have few.
        self._distinct, places = np.unique(counts, return_inverse=True)
        self._places = places.reshape(counts.shape)

    def allowed(self, wanted: Vector) -> Vector:
        """The tolerance of events to which the reference gives these chances."""
        return self.band.allowed(wanted)

    def se(self) -> Vector:
        """The standard error of each event's error."""
        variance = self.found * (1 - self.found)
        if not self.known:
            variance = variance + self.wanted * (1 - self.wanted)
        se = np.sqrt(np.maximum(variance, 1 / self.draws) / self.draws)
        return se / self.allowed(self.wanted)

    def observed(self) -> Vector:
        """The signed error of each event, less what a step of rounding explains."""
        return self._least_error((self.found, self.found), (self.wanted, self.wanted))

    def size(self, signed: Vector) -> Vector:
        """The size of errors. Unless the claim is ``two_sided``, too little chance is no error."""
        return np.abs(signed) if self.two_sided else np.maximum(signed, 0)

    def lower_bounds(self, level: float) -> Vector:
        """Errors that all the events have at least, but for a chance ``level`` on a side."""
        return self.size(self._least_error(*self._bounds(level / len(self.found))))

    def upper_bound(self, level: float) -> float:
        """A bound on the largest error, which fails with a chance of ``level`` at most.

        For a cdf it covers every x. Inside a gap the draws' cdf is at most its value at the right
        edge and the reference's at least its value at the left one, and the other way round. Where
        an edge touches the next there is no inside, and a step of rounding is allowed instead.
        """
        (low, high), (floor, ceiling) = self._bounds(level)
        here = np.arange(len(low))
        touching = self.above > here
        over = self._error(high[np.where(touching, here, self.after)], floor[self.above])
        under = -self._error(low, ceiling[np.where(touching, self.below, self.after)])
        unlisted = 0 if self.known else MIN_DRAWS_IN_ATOL / (self.draws * self.band.atol)
        return float(max(over.max(), under.max() if self.two_sided else 0, unlisted, 0))

    def needed(self, schedule: Schedule, share: float, risk: float, miss: float) -> float:
        """Draws that bring a right law's ``upper_bound`` below ``share``, but for ``miss``.

        This is only advice, so it may rest on approximations.
        """
        chance, allowed = self.wanted, self.allowed(self.wanted)
        gaps = np.where(self.above == self.after, 0, chance[self.after] - chance)
        if self.known:
            room = share * np.maximum(allowed - gaps, 0)
        else:
            # A larger budget places the edges better. The two samplers' bounds share the room:
            # their widths add (2), but their noise adds in squares (√2), and 1.7 lies between.
            room = share * (allowed - np.minimum(gaps, allowed / 3)) / 1.7
        variance = chance * (1 - chance)
        draws = counts_for(room, variance, risk, miss / self.independent_events)
        return float(draws.max())

    def _bounds(self, level: float) -> tuple[Interval, Interval]:
        """Bounds on the draws' chances, and on the reference's. Two samplers share the level."""
        bounds = binomial_bounds(self._distinct, self.draws, level / len(self._places))
        low, high = (bound[self._places] for bound in bounds)
        return (low[0], high[0]), (self.wanted, self.wanted) if self.known else (low[1], high[1])

    def _least_error(self, found: Interval, wanted: Interval) -> Vector:
        """The signed error nearest to 0 that these intervals and a step of rounding allow."""
        over = np.maximum(self._error(found[0], wanted[1][self.above]), 0)
        under = np.minimum(self._error(found[1], wanted[0][self.below]), 0)
        return np.where(over >= -under, over, under)

    def _error(self, chance: Vector, wanted: Vector) -> Vector:
        return (chance - wanted) / self.allowed(wanted)


class CdfErrors(EventErrors):
    """The events X ≤ each edge. A draw may have been rounded onto an edge that touches its own."""

    def __init__(
        self, band: Band, draws: int, counts: Indices, grid: EdgeGrid, two_sided: bool = True
    ) -> None:
        super().__init__(band, draws, counts, grid.cdf)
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

    def upper_bound(self, level: float) -> float:
        return super().upper_bound(level) if self.known else 0.0

    def needed(self, schedule: Schedule, share: float, risk: float, miss: float) -> float:
        return super().needed(schedule, share, risk, miss) if self.known else 0.0


class TotalVariation(EventErrors):
    """The total variation distance: the largest error in the chance of any set of values.

    To refute, half of the draws choose the set of the values that came too often, and the other
    half are counted on it. The ``chosen`` set is fixed as far as that half is concerned, so the
    binomial bounds of a single event hold. ``halves`` is (samplers, 2, ranks).

    To verify, all the draws are used, as ``each`` has counted them. That is asked for only if it
    is ``required``.
    """

    def __init__(self, each: EventErrors, values: Values, halves: Indices, required: bool) -> None:
        self.each, self.values, self.required = each, values, required
        first, second = halves.swapaxes(0, 1)
        self.chosen = first[0] > (each.wanted * first[0].sum() if each.known else first[1])
        counts = second[:, self.chosen].sum(axis=1, keepdims=True)
        chance = each.wanted[self.chosen].sum(keepdims=True)
        super().__init__(each.band, int(second[0].sum()), counts, chance)

    def allowed(self, wanted: Vector) -> Vector:
        return np.full_like(wanted, self.band.distance)

    def upper_bound(self, level: float) -> float:
        """A bound on the distance, which fails with a chance of ``level`` at most.

        Let B be the listed values to which the draws' law P gives less than the reference Q does,
        and R the rest. The distance is Σ(q − p)₊, and so at most Q(B ∪ R) − P(B). Both sets are
        fixed, so each chance is within a binomial margin of its share. Whatever B may be, those
        shares differ by no more than the draws' own Σ(q̂ − p̂)₊ over the list, plus Q̂(R).
        """
        if not self.required:
            return 0.0
        found, wanted, draws = self.each.found, self.each.wanted, self.each.draws
        sides = [found] if self.known else [found, wanted]
        # A set or its complement leaves out the commonest value, which bounds its share.
        margins = sum(binomial_margin(1 - side.max(), draws, level / len(sides)) for side in sides)
        seen = np.maximum(wanted[1:] - found[1:], 0).sum() + wanted[0]
        return float(seen + margins) / self.band.distance

    def needed(self, schedule: Schedule, share: float, risk: float, miss: float) -> float:
        allowed, sides = share * self.band.distance, 1 if self.known else 2
        return self.required and draws_to_bound(self.values, allowed, sides, schedule, risk, miss)


def draws_to_bound(
    values: Values, distance: float, samplers: int, schedule: Schedule, risk: float, miss: float
) -> float:
    """Draws that bring the bound on a right law's total variation below ``distance``.

    In n draws, the share of a value of chance p falls short by √(p(1 − p)/2πn) on average, which
    is the mean of a normal's positive part. Those shortfalls and the binomial margins both shrink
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


def crossing_p_values(crossings: Indices) -> Vector:
    """For each edge, the two-sided p-value of a sign test on its crossings.

    If a state has one law before and after, it is as likely to cross an edge upwards as downwards,
    whether or not the kernel is reversible. So each crossing is a fair coin, as in McNemar's test.
    """
    # With rounding δ, P(after ≤ x) ≤ P(before ≤ x + δ). The pairs on which those two events differ
    # are at least down − near one way and at most up + near the other, and they give a one-sided
    # sign test. The same holds in the mirror.
    (up, down), near = crossings[:2], crossings[2:]
    more, fewer = np.array([down, up]) - near, np.array([up, down]) + near
    tails = np.where(more > fewer, betainc(np.maximum(more, 1), fewer + 1, 0.5), 0.5)
    return 2 * tails.min(axis=0)
