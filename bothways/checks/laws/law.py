"""A whole law as a quantity: its largest error in any part of the claim, in tolerances.

The risk of a wrong refutation is shared equally among the coordinates, the looks and the two sides.
Half of each share goes to what no tolerance forgives: a draw that seems impossible, or a kernel's
crossings. No check has both. The other half is shared equally among the parts of the claim.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bothways.checks.laws import edges
from bothways.checks.laws.bands import Band
from bothways.checks.laws.changes import one_change
from bothways.checks.laws.columns import Columns
from bothways.checks.laws.edges import Grid
from bothways.checks.laws.errors import (
    Crossings,
    Distance,
    Errors,
    OrderErrors,
    OwnErrors,
    draws_to_bound,
)
from bothways.checks.laws.known import Known
from bothways.checks.laws.result import LawCheck
from bothways.checks.laws.strays import Support
from bothways.checks.laws.values import Values, rounding
from bothways.checks.laws.wording import Naming, discrepancy, event_of
from bothways.checks.quantity import Quantity
from bothways.checks.schedules import FALSE_REFUTATION, FALSE_VERIFICATION
from bothways.checks.slips import Slips
from bothways.checks.targets import Interval, Layout, Target
from bothways.results import Check, Estimate, Verdict
from bothways.spec.inputs import Flags, Indices, Vector

LAW_DRAWS = 2**26
"""The default budget. Two samplers take some 2²⁴ draws each at the default tolerance."""

NAN = "A draw is NaN, and none is dropped. Correct the simulation."

SUSPECT = 1e-4
"""A kernel gets more draws while the crossings of any edge are as unlikely as this."""


@dataclass(frozen=True)
class Tally:
    """How often each of ``size`` ranks came, among the even draws and among the odd ones.

    A call has far fewer draws than a large law has values, so ranks are kept ``pending`` until
    there are enough to be worth a pass over all the counts.
    """

    size: int
    pending: tuple[Indices, ...]
    counted: Any = 0

    def __add__(self, other: "Tally") -> "Tally":
        both = Tally(self.size, self.pending + other.pending, self.counted + other.counted)
        if len(both.pending) < 64 and sum(map(len, both.pending)) < max(4 * self.size, 2**15):
            return both
        return Tally(self.size, (), both.halves())

    def halves(self) -> Any:
        """The counts, shaped (2, size)."""
        ranks = np.concatenate([np.empty(0, np.intp), *self.pending])
        start = np.sum(self.counted) % 2
        halves = [np.bincount(ranks[at::2], minlength=self.size) for at in (start, 1 - start)]
        return self.counted + np.array(halves)


@dataclass(frozen=True)
class Counts:
    """For each coordinate: the draws up to each edge, their extremes, and why one is impossible.

    ``upto`` has a row for each sampler, and for an exact kernel those of ``_crossings`` too.
    ``tallies`` has one for each sampler, if the coordinate has values. ``parts`` and ``impossible``
    keep what was worked out from these, as a look asks many times.
    """

    count: int
    upto: list[Indices]
    tallies: list[list[Tally]]
    least: Vector
    most: Vector
    strays: dict[int, str]
    parts: list[list[Errors]] = field(default_factory=list)
    impossible: list[str] = field(default_factory=list)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.count + other.count,
            list(map(add, self.upto, other.upto)),
            [list(map(add, *pair)) for pair in zip(self.tallies, other.tallies, strict=True)],
            np.fmin(self.least, other.least),
            np.fmax(self.most, other.most),
            other.strays | self.strays,
        )


def law_target(layout: Layout) -> Target:
    """Each coordinate's largest error is within one tolerance of 0."""
    zeros, ones = np.zeros(layout.size), np.ones(layout.size)
    return Target(zeros, zeros, ones, ones, layout)


@dataclass(frozen=True, kw_only=True)
class Law(Quantity[Counts]):
    """Draws against known ``laws``, or else against a second sampler's.

    If ``strict``, a draw that its law all but rules out refutes at once, as does one outside any
    ``bounds``. ``subject`` says what the draws are claimed to follow, and ``sides`` what they and
    the second sampler's are called. If ``exact``, each draw is the second sampler's after a kernel
    has moved it, and any change of the law refutes.
    """

    grids: Sequence[Grid]
    values: Sequence[Values]
    namings: Sequence[Naming]
    band: Band
    subject: str
    sides: tuple[str, str] = ("the draws", "")
    laws: Sequence[Known] = ()
    strict: bool = False
    exact: bool = False
    two_sided: bool = True
    bounds: tuple[float, float] | None = None
    noun: str = "law's largest error"
    slips: Slips = ()
    exhaustive: bool = False

    def watched(self, draws: Columns) -> NDArray[Any]:
        return np.array(draws.own + draws.reference, dtype=float).T

    def where(self, column: int) -> str:
        side, index = divmod(column, len(self.grids))
        return self.target.layout.where(index) + f" ({self.sides[side]})" * bool(self.sides[1])

    def summary(self, draws: Columns, look: int) -> Counts:
        upto, tallies, ends, strays = [], [], [], dict(draws.strays) if self.strict else {}
        for index, (grid, values) in enumerate(zip(self.grids, self.values, strict=True)):
            sides = [side[index] for side in (draws.own, draws.reference) if side]
            read = [values.read(side.astype(grid.edges.dtype, copy=False)) for side in sides]
            moved, ranks = zip(*read, strict=True)
            ordered = np.sort(moved)
            rows = [side.searchsorted(grid.edges, "right") for side in ordered]
            if self.exact:
                rows += _crossings(grid, np.maximum(*moved), ordered[1])
            upto.append(np.array(rows))
            size = len(values.chances)
            tallies.append([Tally(size, (side,)) for side in ranks if size > 1])
            ends.append(ordered[0, [0, -1]])
            if np.isnan(ordered[0, -1]):
                if not (self.strict or self.bounds):
                    raise ValueError(NAN)
                strays.setdefault(index, "a draw is NaN")
            elif self.strict and index not in strays:
                unlisted = moved[0][ranks[0] == 0]
                stray = self._support(index).inner_stray(ordered[0], rows[0], unlisted)
                strays |= {} if stray is None else {index: self._cannot(index, stray)}
        least, most = np.array(ends, dtype=float).T
        return Counts(len(draws.own[0]), upto, tallies, least, most, strays)

    def interval(self, summary: Counts, risk: float) -> Interval:
        level, each = self.schedule.level(risk), self._parts(summary)
        low = np.array([_least(parts, level / 2) for parts in each])
        high = np.array([max(part.worst(level) for part in parts) for parts in each])
        # Where no tolerance forgives what was seen, the counts' bounds stand only if they refute.
        certain = self.certain(summary)
        high[self._unsettled(summary) & ~certain] = np.inf
        low = np.where(certain & (low <= 1), np.inf, low)
        return low, np.maximum(low, high)

    def estimate(self, summary: Counts) -> Estimate:
        """The largest error seen, which noise inflates, with bounds that allow for that."""
        rows = []
        for parts in self._parts(summary):
            errors = np.abs(np.concatenate([part.observed() for part in parts]))
            value, se = errors.max(), np.concatenate([part.se for part in parts])[errors.argmax()]
            high = max(value, *(part.worst(0.025) for part in parts))
            rows.append((value, se, _least(parts, 0.0125), high))
        return Estimate(*np.transpose(rows))

    def room(self, summary: Counts) -> Vector:
        return np.ones(len(self.grids))

    def needed(self, summary: Counts, distance: Vector, risk: float, miss: float) -> Vector:
        each = zip(self._parts(summary), distance, strict=True)
        return np.array(
            [
                max(p.needed(self.schedule, share, risk, miss) for p in parts)
                for parts, share in each
            ]
        )

    def certain(self, summary: Counts) -> Flags:
        return np.array([bool(why) for why in self._impossible(summary)])

    def compatible(self, summary: Counts, index: int, part: Check) -> bool:
        return bool(part.estimate.low == 0)

    def tolerance_of(self, size: float) -> str:
        band = Band(size * self.band.rtol, size * self.band.atol)
        return f"rtol={band.rtol:g}, atol={band.atol:g}" if band.allowed(0.5) < 0.5 else ""

    def finding(self, summary: Counts, index: int, part: Check, link: str) -> str:
        parts, naming, values = self._parts(summary)[index], self.namings[index], self.values[index]
        how = "every tail's chance right to" if self.two_sided else "no level exceeded by more than"
        claim = f"expected {self.subject}, with {how} {self.band}"
        if self._bounded[index] or (part.verdict is Verdict.REFUTED and len(parts) > 1):
            claim += f" and a total variation distance of at most {self.band.distance:g}"
        if part.low == -np.inf:
            return f"{claim}."
        if part.verdict is not Verdict.REFUTED:
            size = f"{part.low:.2f} to {part.high:.2f}" if part.high < np.inf else f"{part.low:.2f}"
            size += " or more" * (part.high == np.inf)
            said = f"{claim}, and {part.draws:,} draws put the largest error at {size} times that."
            return f"{said} {self._scope(index)}".strip()
        shown = [np.abs(errors.shown(self._level / len(parts))) for errors in parts]
        note = naming.meaning
        if self.laws and naming == Naming():
            note = one_change(parts[0], summary.least[index], summary.most[index])
        impossible = self._impossible(summary)[index]
        if self.strict and shown[0].max() <= 1 and impossible and "NaN" not in impossible:
            note = note or "If the law is only meant to be close, give approximate=True."
        if max(map(np.max, shown)) <= 1:
            if self.exact:
                note += " If the kernel is only meant to be close, give approximate=True."
            return f"{impossible}. {note.strip()}".strip()
        if not self.two_sided and (low := shown[0] * (parts[0].wanted <= 0.5)).max() > 1:
            shown[0] = low  # Nobody tests at a level near 1.
        # A value's own chance is the plainest way to say it, and a set of values the least plain.
        plainest = (1, 0, 2, 3) if len(parts) > 1 and shown[1].argmax() else (0, 1, 2, 3)
        which = next(at for at in plainest if at < len(parts) and shown[at].max() > 1)
        errors = parts[which]
        where = discrepancy(errors, int(shown[which].argmax()), values, naming, self.sides)
        if isinstance(errors, Distance):
            where += ". Half of the draws chose that set, and the other half measured it"
        also = f" Also, {impossible}." if impossible and not self.exact else ""
        return f"{claim}. After {part.draws:,} draws, {where}.{also} {note}".strip()

    def finished(self, summary: Counts, check: Check) -> Check:
        alike = [part.verdict is check.verdict for part in check.components or (check,)]
        sizes = check.low if check.verdict is Verdict.REFUTED else check.high
        index = int(np.where(alike, np.ravel(sizes), -np.inf).argmax())
        cdf, *others = self._parts(summary)[index]
        curve, values = _curve(replace(cdf, two_sided=True)), self.values[index]
        curve[0] -= self.namings[index].offset
        fields: dict[str, Any] = {"curve": curve, "shows": self.target.layout.name(index)}
        if others:
            own, order, distance = others
            x, chance = values.points[values.order].astype(float), own.wanted[1:]
            middle = np.interp(x, cdf.grid.edges[1:-1], cdf.wanted[1:-1]) - chance / 2
            atoms = np.array([x, middle, own.observed()[1:], own.se[1:]])
            telling = (chance >= max(self.band.atol, edges.LIKELY)) | (
                abs(atoms[2]) > 1 + 3 * atoms[3]
            )
            atoms = atoms[:, np.flatnonzero(telling)[-10_000:]]
            fields["atoms"] = atoms[:, atoms[0].argsort()]
            if self.namings[index].labels is None and not telling.all():
                fields["by_chance"] = _curve(order)
            fields["distance"] = max(float(distance.observed()[0]), 0)
        # A joint reason has no room for what each verified coordinate says of itself.
        scopes = {self._scope(at) for at in range(len(self.grids)) if check.components and check}
        fields["reason"] = " ".join([check.reason, *sorted(filter(None, scopes))])
        return LawCheck(**vars(check) | fields, two_sided=self.two_sided)

    @property
    def _level(self) -> float:
        """The chance at one look, on one side, of a refutation by the counts or by one draw."""
        return self.schedule.level(FALSE_REFUTATION / len(self.grids)) / 2

    @cached_property
    def _bounded(self) -> list[bool]:
        """For each coordinate, whether verifying takes a bound on the total variation distance.

        Labels have nothing else. Numbers are held to it where a right law is all but sure to show
        it within the default budget, or within a larger one that was given.
        """
        budget, samplers = max(LAW_DRAWS, self.schedule.looks[-1]), 1 if self.laws else 2
        setting = (
            self.band.distance,
            samplers,
            self.schedule,
            FALSE_VERIFICATION,
            FALSE_REFUTATION,
        )
        return [
            (naming.labels is not None and not naming.row)
            or draws_to_bound(values, *setting) <= budget
            for values, naming in zip(self.values, self.namings, strict=True)
        ]

    def _scope(self, index: int) -> str:
        if self._bounded[index] or not self.values[index].discrete:
            return ""
        return (
            f"The law{self.target.layout.where(index)} is judged on its cdf alone, as these draws "
            "cannot bound the total variation distance over its values."
        )

    def _unsettled(self, summary: Counts) -> Flags:
        """Where the tolerance may be met, but further draws could well refute and are allowed."""
        unsettled = np.zeros(len(self.grids), dtype=bool)
        if summary.count < self.schedule.looks[-1]:
            for index, values in enumerate(self.values):
                # Missing values show only once each value has had its turn to be drawn.
                telling = not self._bounded[index] and values.weights.sum() > self.band.distance
                unsettled[index] = telling and summary.count < len(values.points)
                if self.exact:
                    unsettled[index] |= self._crossed(summary, index).chances.min() < SUSPECT
        return unsettled

    def _parts(self, summary: Counts) -> list[list[Errors]]:
        """For each coordinate, its cdf and, if it has values, their three parts of the claim."""
        for index in range(len(summary.parts), len(self.grids)):
            grid, values, upto = self.grids[index], self.values[index], summary.upto[index]
            setting, known = (self.band, summary.count), bool(self.laws)
            kind = Errors if self.namings[index].labels is None else OrderErrors
            parts = [kind(grid, *setting, upto[0], None if known else upto[1], self.two_sided)]
            if halves := [tally.halves() for tally in summary.tallies[index]]:
                counts, ranks = np.sum(halves, axis=1), np.arange(len(values.chances))
                order, each = self._orders[index], Grid(ranks.astype(float), values.chances)
                below = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
                below = below[:, ranks.searchsorted(order.edges, "right")]
                parts += [
                    own := OwnErrors(each, *setting, counts[0], None if known else counts[1]),
                    OrderErrors(order, *setting, below[0], None if known else below[1]),
                    Distance.of(own, values, halves, self._bounded[index]),
                ]
            summary.parts.append(parts)
        return summary.parts

    @cached_property
    def _orders(self) -> list[Grid]:
        return [edges.of_ranks(values.chances, self.band) for values in self.values]

    def _crossed(self, summary: Counts, index: int) -> Crossings:
        after, before, both, higher, lower = summary.upto[index]
        return Crossings(before - both, after - both, np.array([higher - before, before - lower]))

    def _support(self, index: int) -> Support:
        return Support(self.laws[index], self.grids[index], self.values[index])

    def _impossible(self, summary: Counts) -> list[str]:
        """For each coordinate, what refutes it whatever the tolerance, or else nothing."""
        if not summary.impossible:
            summary.impossible.extend(
                self._unbalanced(summary, index)
                if self.exact
                else summary.strays.get(index) or self._too_far(summary, index)
                for index in range(len(self.grids))
            )
        return summary.impossible

    def _unbalanced(self, summary: Counts, index: int) -> str:
        crossed, naming = self._crossed(summary, index), self.namings[index]
        if crossed.chances.min() >= 2 * self._level / len(crossed.chances):
            return ""
        errors, at = self._parts(summary)[index][0], int(crossed.chances.argmin())
        event, opposite = event_of(errors, at, self.values[index], naming)
        entered, left = (crossed.down[at], crossed.up[at])[:: -1 if opposite else 1]
        return (
            f"of {summary.count:,} states, {entered:,} moved into the region where {event} and "
            f"{left:,} moved out of it, but under the target's law both are equally likely"
        )

    def _too_far(self, summary: Counts, index: int) -> str:
        grid, count = self.grids[index], summary.count
        slack = max(2 * float(np.finfo(grid.edges.dtype).eps), 1e-12)
        for side, end in ((-1, summary.least[index]), (1, summary.most[index])):
            if self.bounds and not self.bounds[0] - slack <= end <= self.bounds[1] + slack:
                return f"a draw is {end}, which lies outside {list(self.bounds)}"
            if not self.strict:
                continue
            chance = self._support(index).tail(end, side, self._level / count)
            if chance == 0:
                return self._cannot(index, grid.edges.dtype.type(end))
            if chance < self._level / count:
                shown = (
                    self.namings[index].value(end) if self.namings[index].labels else f"{end:.6g}"
                )
                return (
                    f"one of {count:,} draws is {shown}, and the law gives a draw so "
                    f"{'high' if side > 0 else 'low'} a chance of only {chance:.2g}"
                )
        return ""

    def _cannot(self, index: int, value: Any) -> str:
        return f"a draw is {self.namings[index].value(value)}, which the law cannot give"


def _least(parts: Sequence[Errors], level: float) -> float:
    """An error that some part has at least, but for a chance ``level`` on a side."""
    return max(float(np.abs(part.shown(level / len(parts))).max()) for part in parts)


def _curve(errors: Errors) -> Any:
    """The rows of a ``LawCheck``. Round an atom, only the last edge is past the rounding."""
    grid = errors.grid
    rows = np.array([grid.edges.astype(float), errors.wanted, errors.observed(), errors.se])
    return rows[:, grid.settled & np.isfinite(grid.edges)]


def _crossings(grid: Grid, higher: Vector, before: Vector) -> list[Indices]:
    """The states up to each edge both before and after, and before within rounding of that.

    ``higher`` is the larger of each state's two values, and ``before`` is sorted.
    """
    x = grid.edges.astype(float)
    reach = rounding(np.nan_to_num(x), np.abs(x[1:-1]).max(initial=0), grid.edges.dtype)
    with np.errstate(over="ignore"):
        near = [before.searchsorted(x + side * reach, "right") for side in (1, -1)]
    return [np.sort(higher).searchsorted(grid.edges, "right"), *near]
