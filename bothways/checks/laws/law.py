"""A whole law as a quantity for the sequential loop, and the ``LawCheck`` that it returns.

The quantity is each coordinate's largest error in any part of the claim, in tolerances. So the
claim is always the same: that number is within 1 of 0.

The risk of a wrong refutation is shared equally among the coordinates, and each has a share for
either end of its interval. Only the lower end can refute, and its share is divided among the parts
of the claim. The other goes to a *violation*, which no tolerance forgives: a draw that seems
impossible, or a kernel's unbalanced crossings. No check has both.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import logit

from bothways.checks.draws import Draw
from bothways.checks.hints import Mistakes
from bothways.checks.laws import bounds, edges, messages
from bothways.checks.laws.arguments import Band
from bothways.checks.laws.support import Support
from bothways.checks.laws.values import RankCounts, Values
from bothways.checks.quantity import FALSE_REFUTATION, FALSE_VERIFICATION, MIN_DRAWS, Quantity
from bothways.checks.sequential import Setup
from bothways.checks.targets import Interval, Layout, Target
from bothways.inputs import Flags, Indices, Matrix, Vector
from bothways.results import Check, Estimate, Verdict
from bothways.results.display import TableText, rounded
from bothways.runner import Seed

if TYPE_CHECKING:
    from bothways.results.sections import Panel

LAW_DRAWS = 2**26
"""The default budget. Two samplers take some 2²² draws each at the default tolerance."""

SUSPECT_P_VALUE = 1e-4
"""A kernel gets more draws while any edge's crossings are this unlikely. It was chosen."""

ERRORS_TO_REFUTE = 8
"""A refutation comes when some event is about this many standard errors beyond its tolerance."""

NAN_MESSAGE = "A draw is NaN, and none is dropped. Correct the simulation."

TICKS = np.array([1e-5, 1e-3, 0.1, 0.5, 0.9, 1 - 1e-3, 1 - 1e-5])
"""The chances that stand at even steps along the axis of a law's figure."""


def read_options(
    draw: Draw, rng: Seed, default: Band, max_draws: int = LAW_DRAWS, **options: Any
) -> tuple[Band, Setup]:
    """The tolerance of a law, and the options that it shares with every other check."""
    band = default.overridden(options.pop("rtol", None), options.pop("atol", None))
    return band, Setup.of(0, draw, rng, atol=1, max_draws=max_draws, **options)


def judge_law(setup: Setup, layout: Layout, draw: Draw, **fields: Any) -> Check:
    """The verdict on a ``Law`` with these ``fields``, once a pilot has shown its ``layout``."""
    target = replace(Target.of(np.zeros(layout.size), rtol=0, atol=1), layout=layout)
    return replace(setup, target=target).judge(Law, draw, **fields)


class Coordinate(NamedTuple):
    """What the pilot fixed for one coordinate. With a ``support``, an impossible draw refutes."""

    grid: edges.EdgeGrid
    values: Values
    naming: messages.Naming
    support: Support | None = None


class CoordinateDraws(NamedTuple):
    """One call's draws of one coordinate, from each sampler, and any ``violation`` among them."""

    samplers: Sequence[Vector]
    violation: str = ""


@dataclass(frozen=True)
class CoordinateCounts:
    """All that is kept of one coordinate's draws.

    ``upto`` counts the draws up to each edge, with a row for each sampler. An exact kernel has the
    four rows of ``count_crossings`` below those. ``ranks`` has an entry for each sampler, if the
    coordinate has values. The extremes and the first ``violation`` are of the draws under test.
    """

    draws: int
    upto: Indices
    ranks: list[RankCounts]
    least: float
    most: float
    violation: str

    def __add__(self, other: "CoordinateCounts") -> "CoordinateCounts":
        ranks = list(map(add, self.ranks, other.ranks))
        least, most = np.fmin(self.least, other.least), np.fmax(self.most, other.most)
        draws, violation = self.draws + other.draws, self.violation or other.violation
        return CoordinateCounts(draws, self.upto + other.upto, ranks, least, most, violation)


class Assessment(NamedTuple):
    """What one coordinate's counts show.

    ``parts`` has the errors of its cdf and, if it has values, those of the values' own chances, of
    their order and of the total variation. ``premature`` says that it must not be verified yet, and
    ``unlisted`` is the error in tolerances that may lie on a value which a pilot has missed.
    """

    parts: list[Any]
    violation: str
    premature: bool
    unlisted: float

    def lower_bound(self, risk: float) -> float:
        """Any one part can refute, so the parts share the risk."""
        return max(part.lower_bounds(risk / len(self.parts)).max() for part in self.parts)

    def upper_bound(self, risk: float) -> float:
        """Every part must fit to verify, so each has the whole risk."""
        return max(self.unlisted, *(part.upper_bound(risk) for part in self.parts))

    def errors(self) -> tuple[Vector, Vector]:
        """The size of the error that was seen in each event, and its standard error."""
        sizes = np.concatenate([part.size(part.observed()) for part in self.parts])
        return sizes, np.concatenate([part.se() for part in self.parts])


class LawSummary(list[CoordinateCounts]):
    """Each coordinate's counts. Their ``assessments`` are kept, as one look asks many times."""

    assessments: Sequence[Assessment] = ()

    def __add__(self, other: Any) -> "LawSummary":  # type: ignore[override]
        return LawSummary(map(add, self, other))


@dataclass(frozen=True, kw_only=True)
class Law(Quantity[LawSummary]):
    """Draws against a known law, or against a second sampler's.

    ``draw`` returns a ``CoordinateDraws`` for each coordinate. ``subject`` says what the draws are
    claimed to follow, and ``samplers`` what they and any second sampler's are called. If those are
    ``paired``, each draw may depend on the second sampler's. If ``exact``, it is that one after a
    kernel has moved it, and any change of the law refutes. So does a draw outside any ``limits``.

    Even a draw of the ``pilot`` can be a violation. ``listed_from`` is the length of a pilot that
    has had to find the law's values.
    """

    coordinates: Sequence[Coordinate]
    band: Band
    subject: str
    samplers: Sequence[str] = ("the draws",)
    pilot: Sequence[CoordinateDraws] = ()
    listed_from: float = math.inf
    paired: bool = False
    exact: bool = False
    two_sided: bool = True
    limits: tuple[float, float] | None = None
    noun: str = "law's largest error"
    mistakes: Mistakes = ()
    exhaustive: bool = False

    def watched(self, draws: list[CoordinateDraws]) -> Matrix:
        by_sampler = np.array([each.samplers for each in draws], dtype=float).swapaxes(0, 1)
        return by_sampler.reshape(-1, by_sampler.shape[-1]).T

    def where(self, column: int) -> str:
        side, index = divmod(column, self.target.size)
        return self.target.layout.where(index) + f" ({self.samplers[side]})" * (not self._known)

    def summary(self, draws: Sequence[CoordinateDraws], look: int) -> LawSummary:
        return LawSummary(map(self._count, self.coordinates, draws))

    def interval(self, summary: LawSummary, risk: float) -> Interval:
        ends = []
        for found in self._assessments(summary):
            low = found.lower_bound(risk)
            high = found.upper_bound(risk)
            if found.violation and low <= 1:
                low = np.inf  # A violation refutes, even where the counts do not.
            elif found.premature and not found.violation:
                high = np.inf
            ends.append((low, max(low, high)))
        lows, highs = np.transpose(ends)
        return lows, highs

    def estimate(self, summary: LawSummary) -> Estimate:
        """The largest error seen, which noise inflates, with 95% bounds that allow for that."""
        rows = []
        for found in self._assessments(summary):
            sizes, se = found.errors()
            high = max(sizes.max(), found.upper_bound(0.025))
            rows.append((sizes.max(), se[sizes.argmax()], found.lower_bound(0.025), high))
        return Estimate(*np.transpose(rows))

    def shortfall(self, summary: LawSummary, interval: Interval) -> Matrix:
        """Noise inflates the largest error seen, so this goes by what lies clear of the noise.

        To verify, all the rest of the upper bound must shrink into the room that is left. To
        refute, some event's error must grow in standard errors, as the root of the draws does.
        """
        factors = []
        for found, high in zip(self._assessments(summary), interval[1], strict=True):
            sizes, se = found.errors()
            clear, beyond = max((sizes - 3 * se).max(), 0), max(((sizes - 1) / se).max(), 1)
            to_verify = (high - clear) / (1 - clear) if clear < 1 else np.inf
            to_refute = max((ERRORS_TO_REFUTE / beyond) ** 2, 1.25)
            if summary[0].draws >= MIN_DRAWS:
                # A look at many edges costs as much as 10⁵ cheap draws, and by now the intervals
                # shrink as 1/√n. So one step goes most of the way.
                to_verify = max(0.65 * to_verify**2, 1.2)
            factors.append((to_verify if high < np.inf else 2, to_refute))
        return np.transpose(factors)

    def room(self, summary: LawSummary) -> Vector:
        return np.ones(self.target.size)

    def needed(self, summary: LawSummary, distance: Vector, risk: float, miss: float) -> Vector:
        def draws(found: Assessment, share: float) -> float:
            # The pilot has only a share of any stored rows, and must grow with them.
            listing = found.unlisted * self.schedule.last / share
            return max(listing, *(part.needed(share, risk, miss) for part in found.parts))

        return np.array(list(map(draws, self._assessments(summary), distance)))

    def certain(self, summary: LawSummary) -> Flags:
        return np.array([bool(found.violation) for found in self._assessments(summary)])

    def compatible(self, summary: LawSummary, index: int, part: Check) -> bool:
        return bool(part.estimate.low == 0)

    def tolerance_of(self, size: float) -> str:
        """A multiple of the band. Stored rows are told of ``_verified_atol`` instead."""
        band = Band(size * self.band.rtol, size * self.band.atol)
        useful = band.distance < 0.5 and not self.schedule.stored
        return f"rtol={band.rtol:g}, atol={band.atol:g}" if useful else ""

    def finding(self, summary: LawSummary, index: int, part: Check, link: str) -> str:
        refuted = part.verdict is Verdict.REFUTED
        how = "every tail's chance right to" if self.two_sided else "no level exceeded by more than"
        claim = f"expected {self.subject}, with {how} {self.band}"
        if self._held_to_distance[index] or (refuted and summary[index].ranks):
            claim += f" and a total variation distance of at most {self.band.distance:g}"
        if part.low == -np.inf:
            return f"{claim}."
        if refuted:
            return self._refutation(summary, index, claim).strip()
        size = f"{part.low:.2f} " + (f"to {part.high:.2f}" if part.high < np.inf else "or more")
        said = f"{claim}, and {part.draws:,} draws put the largest error at {size} times that."
        return f"{said} {self._caveat(index)}".strip()

    def finished(self, summary: LawSummary, check: Check) -> Check:
        """The check as a ``LawCheck``, with the errors of the worst coordinate of its verdict."""
        alike = [part.verdict is check.verdict for part in check.components or (check,)]
        sizes = check.low if check.verdict is Verdict.REFUTED else check.high
        index = int(np.where(alike, np.ravel(sizes), -np.inf).argmax())
        fields = _figure_rows(self.coordinates[index], *self._assessments(summary)[index].parts)
        if check and check.components:
            # A joint reason leaves out what each verified coordinate says of itself.
            caveats = set(map(self._caveat, range(self.target.size))) - {""}
            fields["reason"] = " ".join([check.reason, *sorted(caveats)])
        bounded = check.verdict is Verdict.INCONCLUSIVE and np.isfinite(check.high).all()
        if self.schedule.stored and bounded and (atol := self._verified_atol(summary)) < 1:
            fields["reason"] = f"{check.reason} These rows do verify it with atol={atol:g} alone."
        shows = self.target.layout.name(index)
        return LawCheck(**vars(check) | fields, shows=shows, two_sided=self.two_sided)

    @property
    def _known(self) -> bool:
        return len(self.samplers) == 1

    def _verified_atol(self, summary: LawSummary) -> float:
        """An ``atol`` at which these very draws verify the claim, or else 1 or more.

        A multiple of the band would not do, as a few rows show no tail to a share of itself. The
        claim itself changes with the tolerance, so each candidate is tried on the counts. It must
        leave an eighth of itself to spare, for the gaps between the edges that it would be given.
        """
        atol = 1 / math.sqrt(summary[0].draws)
        while (atol := float(f"{atol:.2g}")) < 1:
            other, risk = replace(self, band=Band(0, atol)), self.risk_of_verifying
            if (high := other.interval(LawSummary(summary), risk)[1].max()) < 0.85:
                break
            atol *= high / 0.8
        return atol

    @cached_property
    def _rank_edges(self) -> list[edges.EdgeGrid]:
        return [edges.of_ranks(each.values.chances, self.band) for each in self.coordinates]

    @cached_property
    def _pilot_counts(self) -> LawSummary:
        return self.summary(self.pilot, 0)

    @cached_property
    def _held_to_distance(self) -> list[bool]:
        """For each coordinate, whether verifying takes a bound on the total variation distance.

        Labels have nothing else. Numbers are held to it where a right law is all but sure to show
        it within the default budget, or within a larger one that was given.
        """
        budget, samplers = max(LAW_DRAWS, self.schedule.last), len(self.samplers)
        rates = FALSE_VERIFICATION, FALSE_REFUTATION
        return [
            (naming.labels is not None and not naming.row)
            or bounds.draws_to_bound(values, self.band.distance, samplers, *rates) <= budget
            for _, values, naming, _ in self.coordinates
        ]

    def _count(self, coordinate: Coordinate, draws: CoordinateDraws) -> CoordinateCounts:
        """Move one call's draws onto the values, count them, and look for impossible ones."""
        grid, values, _, support = coordinate
        read = [values.read(side.astype(grid.edges.dtype, copy=False)) for side in draws.samplers]
        moved, ranks = zip(*read, strict=True)
        ordered, violation = np.sort(moved), draws.violation
        upto = np.array([side.searchsorted(grid.edges, "right") for side in ordered])
        if self.exact:
            crossings = bounds.count_crossings(grid.edges, np.maximum(*moved), ordered[1], upto)
            upto = np.vstack([upto, crossings])
        least, most = ordered[0, [0, -1]].tolist()  # Sorting puts any NaN last.
        if np.isnan(most):
            if not (support or self.limits):
                raise ValueError(NAN_MESSAGE)
            violation = "a draw is NaN"
        elif support and not violation:
            unlisted = moved[0][ranks[0] == 0] if len(values.points) else moved[0]
            violation = support.inner_violation(ordered[0], upto[0], unlisted)
        counts = [RankCounts(len(values.chances), (side,)) for side in ranks if len(values.points)]
        return CoordinateCounts(len(moved[0]), upto, counts, least, most, violation)

    def _assessments(self, summary: LawSummary) -> Sequence[Assessment]:
        if not summary.assessments:
            summary.assessments = [self._assess(*each) for each in enumerate(summary)]
        return summary.assessments

    def _assess(self, index: int, counts: CoordinateCounts) -> Assessment:
        """Set up each part of one coordinate's claim on its counts, and look for a violation."""
        grid, values, naming, support = self.coordinates[index]
        band, draws, held = self.band, counts.draws, self._held_to_distance[index]
        # The codes of labels are in the order of their chances, so their cdf is of that order.
        kind = bounds.CdfErrors if naming.labels is None else bounds.OrderErrors
        cdf = kind(band, draws, counts.upto[:2], grid, self.paired, self.two_sided)
        parts: list[bounds.EventErrors] = [cdf]
        if counts.ranks:
            halves = np.array([each.halves() for each in counts.ranks])
            by_rank, order = halves.sum(axis=1), self._rank_edges[index]
            last = np.floor(order.edges).clip(-1, len(values.chances) - 1).astype(np.intp)
            upto = by_rank.cumsum(axis=1)[:, last] * (last >= 0)
            parts += [
                each := bounds.EventErrors(band, draws, by_rank, values.chances, self.paired),
                bounds.OrderErrors(band, draws, upto, order, self.paired),
                bounds.TotalVariation(each, values, halves, required=held),
            ]
        # Where the distance is not bounded, missing values should still have a chance to refute.
        # They show only once there has been a draw for each value.
        premature = not held and values.weights.sum() > band.distance and draws < len(values.points)
        seen = self._pilot_counts[index] + counts if self.pilot else counts
        risk = self.risk_of_refuting
        violation = seen.violation or self._outside_limits(seen, grid.edges.dtype)
        if support and not violation:
            violation = support.tail_violation(seen.least, seen.most, seen.draws, risk)
        if self.exact:
            more, fewer, p_values = bounds.sign_tests(counts.upto[2:])
            premature |= p_values[at := int(p_values.argmin())] < SUSPECT_P_VALUE
            if bounds.unbalanced(more[at], fewer[at], risk / len(more)):
                violation = messages.imbalance(cdf, at, values, naming, *counts.upto[2:4, at])
        unlisted = bounds.MIN_PILOT_IN_ATOL / (self.listed_from * band.atol)
        return Assessment(parts, violation, premature and draws < self.schedule.last, unlisted)

    def _outside_limits(self, counts: CoordinateCounts, dtype: Any) -> str:
        slack = max(2 * float(np.finfo(dtype).eps), 1e-12)
        for end in (counts.least, counts.most):
            if self.limits and not self.limits[0] - slack <= end <= self.limits[1] + slack:
                return f"a draw is {end}, which lies outside {list(self.limits)}"
        return ""

    def _refutation(self, summary: LawSummary, index: int, claim: str) -> str:
        """The event that refutes the claim most plainly, or else the violation that does."""
        parts, violation, *_ = self._assessments(summary)[index]
        _, values, naming, support = self.coordinates[index]
        shown = [part.lower_bounds(self.risk_of_refuting / len(parts)) for part in parts]
        note = naming.meaning
        if self._known and naming == messages.Naming():
            note = messages.single_change(parts[0], summary[index].least, summary[index].most)
        if support and shown[0].max() <= 1 and violation and "NaN" not in violation:
            note = note or "If the law is only meant to be close, give approximate=True."
        if max(map(np.max, shown)) <= 1:
            note += " If the kernel is only meant to be close, give approximate=True." * self.exact
            return f"{violation}. {note.strip()}"
        if not self.two_sided and (low := shown[0] * (parts[0].wanted <= 0.5)).max() > 1:
            shown[0] = low  # Nobody tests at a level near 1.
        # A value's own chance is the plainest way to say it, unless that value is only the rest.
        plainest = (1, 0, 2, 3) if len(parts) > 1 and shown[1].argmax() else range(len(parts))
        k = next(k for k in plainest if shown[k].max() > 1)
        at = int(shown[k].round(4).argmax())  # Of two values that are as wrong, the rarer is named.
        where = messages.discrepancy(parts[k], at, values, naming, self.samplers)
        also = f" Also, {violation}." if violation and not self.exact else ""
        return f"{claim}. After {summary[index].draws:,} draws, {where}.{also} {note}"

    def _caveat(self, index: int) -> str:
        if self._held_to_distance[index] or not self.coordinates[index].values.discrete:
            return ""
        return (
            f"The law{self.target.layout.where(index)} is judged on its cdf alone, as these draws "
            "cannot bound the total variation distance over its values."
        )


def _figure_rows(coordinate: Coordinate, cdf: bounds.CdfErrors, *others: Any) -> dict[str, Any]:
    """The fields that a ``LawCheck`` draws, from the parts of one coordinate's claim."""
    grid, values, naming, _ = coordinate
    fields: dict[str, Any] = {"curve": cdf.curve(naming.offset)}
    if others:
        each, order, distance = others
        x, chance = values.points[values.order].astype(float), each.wanted[1:]
        middle = np.interp(x, grid.edges[1:-1], cdf.wanted[1:-1]) - chance / 2
        atoms = np.array([x, middle, each.observed()[1:], each.se()[1:]])
        # A value is drawn if it is likely or clearly wrong, up to the likeliest 10,000 of those.
        likely = chance >= max(cdf.band.atol, edges.LIKELY_ATOM)
        shown = likely | (abs(atoms[2]) > 1 + 3 * atoms[3])
        atoms = atoms[:, np.flatnonzero(shown)[-10_000:]]
        fields["atoms"] = atoms[:, atoms[0].argsort()]
        fields["distance"] = max(float(distance.observed()[0]), 0)
        if naming.labels is None and not shown.all():
            fields["by_chance"] = order.curve()
    return fields


@dataclass(frozen=True, repr=False, eq=False)
class LawCheck(Check):
    """A ``Check`` of a whole law. Its estimate is the largest error, in tolerances.

    Attributes:
        curve: Four rows, with a column for each x at which draws were counted: x, the expected cdf,
            the error of the draws' cdf in tolerances, and that error's standard error.
        atoms: The same rows for each likely value, with the cdf halfway up its step and the error
            of its own chance.
        by_chance: The same rows for a law on many numbers, with its values in the order of their
            chances. Each x is then a count of the least likely values.
        distance: For a law with values, an estimate of the total variation distance in tolerances,
            which errs on the low side.
        shows: The coordinate to which these belong, which is the worst one.
        two_sided: Whether too few draws up to an x are an error, as too many are.

    Example:
        >>> import bothways as bw
        >>> result = bw.check_distribution(lambda x: x, lambda rng, n: rng.random(n), atol=0.02)
        >>> x, cdf, error, se = result.curve
        >>> print(abs(error).max() < 1)
        True
    """

    curve: Matrix = field(default_factory=lambda: np.empty((4, 0)))
    atoms: Matrix = field(default_factory=lambda: np.empty((4, 0)))
    by_chance: Matrix = field(default_factory=lambda: np.empty((4, 0)))
    distance: float = 0.0
    shows: str = ""
    two_sided: bool = True

    def panel(self) -> "Panel":
        """The error against the tolerance, on an axis that stretches both tails."""
        from bothways.results.sections import Panel, Series

        _, cdf, error, _ = self.curve
        # Beyond the law's ends there is nothing to show, unless draws lie there.
        _, cdf, error, se = self.curve[:, ((cdf > 0) & (cdf < 1)) | (error != 0)]
        x, low, high = _stretched(cdf), error - 2 * se, error + 2 * se
        # Where too few draws are no error, the band goes down to the foot of the figure.
        floor, ends = -1 if self.two_sided else -5, [0, len(TICKS) - 1]
        # Many values of the cdf are drawn as a line, and a few as points.
        role: Any = "exact" if len(set(cdf)) > 60 else "simulated"
        series = [
            Series(role="band", x=ends, low=[floor] * 2, high=[1, 1], label="Tolerance", group=2),
            Series(role=role, x=x, y=error, low=low, high=high, label="Share up to x, ± 2 se"),
        ]
        if self.atoms.size:
            x, y = _stretched(self.atoms[1]), self.atoms[2]
            series.append(Series(role="data", x=x, y=y, label="A value's own share", group=1))
        if self.by_chance.size:
            _, rarer, y, _ = self.by_chance
            label = "Share of the rarest values"
            series.append(Series(role="trace", x=_stretched(rarer), y=y, label=label, group=3))
        if self.distance > 1:
            label = "Total variation distance (low estimate)"
            series.append(Series(role="limit", x=ends, y=[self.distance] * 2, label=label, group=4))
        how = " whatever the tolerance" if np.inf in np.ravel(self.low) else ""
        return Panel(
            title=self.verdict.capitalize() + how + f": quantity {self.shows}" * bool(self.shows),
            x_label="Expected share of the draws up to x",
            y_label="Error, in tolerances",
            x_ticks=[f"{100 * chance:g}%" for chance in TICKS],
            y_limits=None if self.two_sided else (floor, 1.2 * high.max(initial=1)),
            series=series,
        )

    def _table(self) -> TableText:
        named = bool(self.components)
        return ["quantity"] * named + ["verdict", "largest error, in tolerances", "draws"], [
            [part.name] * named + [part.verdict, _largest_error(part), f"{part.draws:,}"]
            for part in self.components or (self,)
        ]


def _largest_error(part: Check) -> str:
    if part.low == np.inf:
        return "ruled out"
    upper = f"to {rounded(part.high, 0.1)}" if part.high < np.inf else "or more"
    return f"{rounded(part.low, 0.1)} {upper}"


def _stretched(cdf: Vector) -> Vector:
    """Places among the ticks, by the log odds. What lies beyond the last ticks is put at them."""
    return np.interp(logit(cdf.clip(TICKS[0], TICKS[-1])), logit(TICKS), range(len(TICKS)))
