"""How far one coordinate's law lies from its reference, in tolerances, from counts of its draws.

The claim about a law has up to four *parts*: its cdf, each value's own chance, its cdf with the
values in the order of their chances, and its total variation distance. Each part gives two bounds.
``shown`` is an error that the law has at least, and ``worst`` is one that it has at most.

A wrong claim breaks one event of one part, which does not depend on the draws. So ``worst`` needs
no allowance for the number of events or of parts, whereas ``shown`` shares its risk among them all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import betainc

from bothways.checks.laws.bands import Band, chances_behind, margin
from bothways.checks.laws.edges import Grid
from bothways.checks.laws.values import Values
from bothways.checks.rules import counts_for
from bothways.checks.schedules import Schedule
from bothways.checks.targets import Interval
from bothways.spec.inputs import Flags, Indices, Vector

LISTED = 15
"""Two samplers are verified only after this many draws in a chance of ``atol``.

Their pilot is at least as long, or else has 100 in that chance. So it shows a value that likely
fewer than three times with a chance of 4·10⁻⁵, and verifying leaves 5·10⁻⁴ of its risk unspent.
"""


@dataclass(frozen=True)
class Errors:
    """The events X ≤ each edge. ``upto`` counts them, and ``reference`` a second sampler's.

    Unless ``two_sided``, only too much chance is an error.
    """

    grid: Grid
    band: Band
    count: int
    upto: Indices
    reference: Indices | None
    two_sided: bool = True

    @cached_property
    def found(self) -> Vector:
        """The share of the draws in each event."""
        return self.upto / self.count

    @cached_property
    def wanted(self) -> Any:
        """The reference's chance of each event, or its sampler's share."""
        return self.grid.cdf if self.reference is None else self.reference / self.count

    @cached_property
    def se(self) -> Vector:
        """The standard error of each event's error, in tolerances."""
        spread = self.found * (1 - self.found)
        if self.reference is not None:
            spread = spread + self.wanted * (1 - self.wanted)
        se = np.sqrt(np.maximum(spread, 1 / self.count) / self.count)
        return se / self._allowed(self.wanted)

    def observed(self) -> Vector:
        """The signed error of each event, less what a step of rounding explains."""
        return self._shown((self.found, self.found), (self.wanted, self.wanted))

    def shown(self, level: float) -> Vector:
        """Signed errors that all the events have at least, but for a chance ``level`` on a side."""
        return self._shown(*self._bounds(level / len(self.found)))

    def worst(self, level: float) -> float:
        """A bound on the largest error at any x, which fails with a chance of ``level`` at most.

        Between two edges both cdfs lie between their values at them.
        """
        (low, high), (floor, ceiling) = self._bounds(level)
        below, above, after = self._neighbours
        here = np.arange(len(after))
        over = self._ratio(high[np.where(above > here, here, after)], floor[above])
        under = -self._ratio(low, ceiling[np.where(above > here, below, after)])
        unlisted = 0 if self.reference is None else LISTED / (self.count * self.band.atol)
        return float(max(over.max(), under.max() if self.two_sided else 0, unlisted, 0))

    def needed(self, schedule: Schedule, share: float, risk: float, miss: float) -> float:
        """Draws that bring ``worst`` below ``share`` for a right law, but for a chance ``miss``."""
        _, above, after = self._neighbours
        chance, allowed = self.wanted, self._allowed(self.wanted)
        gaps = np.where(above == after, 0, chance[after] - chance)
        if self.reference is None:
            room = share * np.maximum(allowed - gaps, 0)
        else:
            # A larger budget places the edges better, and each sampler's bound takes its part.
            room = share * (allowed - np.minimum(gaps, allowed / 3)) / 1.7
        return float(
            counts_for(schedule, room, chance * (1 - chance), risk, miss / self._stretches).max()
        )

    def _shown(self, own: Interval, wanted: Interval) -> Vector:
        below, above, _ = self._neighbours
        over = np.maximum(self._ratio(own[0], wanted[1][above]), 0)
        under = np.minimum(self._ratio(own[1], wanted[0][below]), 0) * self.two_sided
        return np.where(over >= -under, over, under)

    def _bounds(self, level: float) -> tuple[Interval, Interval]:
        bounds = []
        for distinct, at in self._distinct:
            low, high = chances_behind(distinct, self.count, level / len(self._distinct))
            bounds.append((low[at], high[at]))
        return bounds[0], (self.wanted, self.wanted) if self.reference is None else bounds[1]

    @cached_property
    def _distinct(self) -> list[tuple[Indices, Indices]]:
        """Each sampler's distinct counts, which are few even for a million values."""
        sides = [side for side in (self.upto, self.reference) if side is not None]
        return [np.unique(side, return_inverse=True) for side in sides]

    @cached_property
    def _neighbours(self) -> tuple[Indices, Indices, Indices]:
        """For each event, those a step of rounding below and above it, and the next edge's."""
        here, touching = np.arange(len(self.found)), self.grid.touching
        return here - np.roll(touching, 1), here + touching, np.minimum(here + 1, here[-1])

    @property
    def _stretches(self) -> int:
        """About how many stretches of the events can stray on their own."""
        return 50

    def _allowed(self, wanted: Vector) -> Vector:
        return self.band.allowed(wanted)

    def _ratio(self, chance: Vector, wanted: Vector) -> Vector:
        return (chance - wanted) / self._allowed(wanted)


class OrderErrors(Errors):
    """The events that X is among the least likely values. The edges are ranks.

    Two samplers have no known order, and the one that their pilot suggests can only refute.
    """

    def worst(self, level: float) -> float:
        return super().worst(level) if self.reference is None else 0.0

    def needed(self, schedule: Schedule, share: float, risk: float, miss: float) -> float:
        return super().needed(schedule, share, risk, miss) if self.reference is None else 0.0


class OwnErrors(Errors):
    """The events X = each value. The grid's edges are ranks, and its cdf is their own chances."""

    @cached_property
    def _neighbours(self) -> tuple[Indices, Indices, Indices]:
        here = np.arange(len(self.found))
        return here, here, here

    @property
    def _stretches(self) -> int:
        return len(self.found)


@dataclass(frozen=True)
class Distance(OwnErrors):
    """The total variation distance: the largest error in the chance of any set of values.

    Its one event is the set ``chosen`` by half of the draws, counted on the other half. That set is
    fixed as far as those are concerned, so binomial bounds hold for it, and they can refute.
    ``own`` has all the draws, by which to verify. That is asked for only if it is ``required``.
    """

    own: Any = None
    values: Any = None
    chosen: Any = None
    required: bool = True

    @classmethod
    def of(cls, own: OwnErrors, values: Values, halves: list[Any], required: bool) -> "Distance":
        """``halves`` has each sampler's counts, shaped (2, ranks)."""
        first, second = np.swapaxes(halves, 0, 1)
        known = own.reference is None
        chosen: Flags = first[0] > (own.wanted * first[0].sum() if known else first[1])
        counts = second[:, chosen].sum(axis=1, keepdims=True)
        grid = Grid(np.zeros(1), own.wanted[chosen].sum(keepdims=True))
        reference, count = None if known else counts[1], int(second[0].sum())
        return cls(grid, own.band, count, counts[0], reference, True, own, values, chosen, required)

    def worst(self, level: float) -> float:
        """A bound on the distance, which fails with a chance of ``level`` at most.

        Let B be the listed values to which the draws' law P gives less than the reference Q does,
        and R the rest. The distance is Σ(q − p)₊, and so at most Q(B ∪ R) − P(B). Both sets are
        fixed, so each chance is within a binomial margin of its share. Whatever B may be, those
        shares differ by no more than the draws' own Σ(q̂ − p̂)₊ over the list, plus Q̂(R).
        """
        if not self.required:
            return 0.0
        own = self.own
        sides = [own.found] if own.reference is None else [own.found, own.wanted]
        # A set or its complement leaves out the commonest value, which bounds its share.
        margins = sum(margin(1 - side.max(), own.count, level / len(sides)) for side in sides)
        seen = np.maximum(own.wanted[1:] - own.found[1:], 0).sum() + own.wanted[0]
        return float(seen + margins) / self.band.distance

    def needed(self, schedule: Schedule, share: float, risk: float, miss: float) -> float:
        allowed, sides = share * self.band.distance, 1 + (self.reference is not None)
        return self.required and draws_to_bound(self.values, allowed, sides, schedule, risk, miss)

    def _allowed(self, wanted: Vector) -> Vector:
        return np.full_like(wanted, self.band.distance)


def draws_to_bound(
    values: Values, distance: float, samplers: int, schedule: Schedule, risk: float, miss: float
) -> float:
    """Draws that bring the bound on a right law's total variation below ``distance``.

    In n draws, a value of chance p falls short by about √(p(1 − p)/2πn) on average.
    """
    chances, (unseen, number) = values.chances, values.unseen
    if (room := distance - values.unlistable) <= 0:
        return np.inf
    roots = np.sqrt(chances[1:] * (1 - chances[1:]).clip(0)).sum() + np.sqrt(unseen * number)
    reach, spread = schedule.reach(risk, miss), min(max(1 - chances.max(), distance), 0.25)
    width = roots * np.sqrt(samplers / (2 * np.pi)) + samplers * reach * np.sqrt(spread)
    return float(width / room) ** 2


@dataclass(frozen=True)
class Crossings:
    """How often a kernel took a state ``up`` and ``down`` across each edge.

    If a state has the same law before and after, both are equally likely, whether or not the kernel
    is reversible. So each crossing is a fair coin. ``near`` counts the states that started within
    rounding above each edge, and those below it; their crossings are given to the other side.
    """

    up: Indices
    down: Indices
    near: Indices

    @cached_property
    def chances(self) -> Vector:
        """For each edge, a bound on the chance of so many crossings one way: twice the tail."""
        # With rounding δ, P(after ≤ x) ≤ P(before ≤ x + δ). The pairs on which those two events
        # differ are at least down − near one way and at most up + near the other, and they give a
        # one-sided sign test. The same holds in the mirror.
        more = np.array([self.down, self.up]) - self.near
        fewer = np.array([self.up, self.down]) + self.near
        tails = np.where(more > fewer, betainc(np.maximum(more, 1), fewer + 1, 0.5), 0.5)
        return 2 * tails.min(axis=0)
