"""Finding the value of a factor at which a measure meets a target, such as the n for 80% power.

The measure's trend in the factor must be smooth, and rise or fall throughout the range. The search
has three stages. Every point in it has replications of its own, so all points are independent.

1. The two ends show which way the measure goes.
2. Bisection, with few replications, comes near the root.
3. Each further round puts most of its replications at the *centre*, which is the root so far, and
   the rest at a *flank* on each side. A parabola is fitted to all the points near the centre.

What must stay true: the interval is honest whatever the curve's shape. A straight line would take
the flanks' curvature for a shift of the root. With a parabola, the height at the centre comes from
the replications that were made there, and the flanks give only the slope, which turns its error
into that of the root. So the shape biases the standard error a little, and the root hardly at all.

Where only integers may be tried, two shapes need more. The measure may *leap* from one integer to
the next, and the interval then runs between the two. Or it may have *teeth*, as the power of an
exact test does. So the centre's replications are spread over the integers near it, which averages
the teeth out, and shows how far they stand from the parabola.
"""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Integral
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import chdtrc

from bothways import inputs, runner
from bothways.experiments.conditions import Labels, matching
from bothways.experiments.measures import grouped, performances
from bothways.experiments.outputs import Outputs
from bothways.experiments.replications import Replicator
from bothways.experiments.running import RunInProgress
from bothways.inputs import Vector
from bothways.results import Estimate
from bothways.runner import workers

# These values are chosen, not derived. ``evidence.experiments.solve`` measures what they give.
DEFAULT_PRECISION = 0.01
"""The standard error that is wanted, as a share of the answer."""

MIN_REPLICATIONS, MAX_REPLICATIONS = 1000, 1_000_000
"""The least limit, and the default one, which gives a chance of 0.8 a standard error of 0.0004."""

TRIAL_BATCH = 64
"""The batches of the dry run are no larger, so that it takes a small share of the replications."""

FIRST_COUNT, MAX_BISECTIONS = 32, 12

SURE, SURE_COUNT = 4.0, 200
"""A difference is believed beyond this many standard errors. To refuse a target also takes this
many fits at an end, since the standard error of fewer is rough."""

FLANK_IN_SDS, FLANK_IN_PRECISIONS = 0.45, 50
"""A flank is where the measure has changed by this many standard deviations of one replication, or
this many wanted standard errors away if that is nearer. Farther ones would bias the slope."""

MAX_BEND = 0.45
"""Flanks also come nearer until the slope changes by less than this share on the way to one. An
exponential's chord is then within 3% of its tangent."""

FLANK_SHARE, FLANK_COUNT = 0.07, 100
"""Each flank gets at least this share of the centre's replications, and at least this many."""

MAX_SLOPE_ERROR = 0.1
"""The search goes on until the slope's relative standard error is below this."""

SLACK = 1.3
"""Flanks stay where they are, and earlier ones still count, within this factor of their place."""

SPREAD, MAX_SHARES, SHARE_COUNT = 0.25, 5, 250
"""A round spreads the centre's replications over this part of the way to a flank. It makes up to
this many shares of them, each of at least this many."""

FALSE_TEETH = 0.001
"""The level of the test for teeth."""

MAX_GROWTH = 4
"""A round has at most this many times the replications so far, as it may be placed badly."""


class Point(NamedTuple):
    """The measure's ``value`` and standard error at ``x``, from the fits that were ``used``."""

    x: float
    value: float
    se: float
    used: int


Measurer: TypeAlias = Callable[[Mapping[float, int]], list[Point]]
"""It runs so many fresh replications at each value of the factor."""


class Parabola(NamedTuple):
    """The ``root`` of a fit, on the search's scale, and the ``slope`` there, each with its error.

    ``slope_error`` is relative. ``sd`` is the measure's standard deviation in one replication, and
    ``bend`` is the least that the slope's relative change per unit is likely to be. Any ``teeth``
    move the root by this much. The fit rests on so many fits ``at_centre`` and ``at_flank``.
    """

    root: float
    se: float
    slope: float
    slope_error: float
    sd: float
    bend: float
    teeth: float
    at_centre: int
    at_flank: int


@dataclass
class Search:
    """A search from ``low`` to ``high``, which are integers if only those may be tried.

    ``subject`` names the measure in a sentence, and ``factor`` what is varied. A positive factor is
    searched on the scale of its logarithm, on which most measures are nearly straight. Unless
    the measure ``is_mean``, each point has a bias that grows as its replications get fewer.
    """

    measure: Measurer
    target: float
    low: float
    high: float
    subject: str
    factor: str
    precision: float | None = None
    most: int = MAX_REPLICATIONS
    is_mean: bool = True
    points: list[Point] = field(default_factory=list)
    spent: int = 0
    direction: float = 0

    def solve(self) -> Estimate:
        self._find_direction()
        centre, reach = self._bisect()
        farthest = widest = (self._scaled(self.high) - self._scaled(self.low)) / 2
        count, flank_count, step = FLANK_COUNT, FLANK_COUNT, 0.0
        while True:
            x, *flanks = self._design(centre, reach)
            found = self._visit(dict.fromkeys(flanks, flank_count) | self._spread(x, reach, count))
            if leap := self._leap(1):
                return leap
            extent = max(abs(self._scaled(each) - self._scaled(x)) for each in flanks)
            fit = self._fit(self._scaled(x), extent)
            if not fit.slope_error < 1 / 3:
                # The curve is flat as far as can be seen, so look wider and longer. A bend that
                # has kept the flanks near may have been a tooth, or noise.
                if self._exhausted:
                    raise self._too_flat(f"near {self.factor}={x:g}")
                centre = self._clipped(centre - reach * self._side(found[-1], 2))
                reach, count, flank_count = min(2 * reach, widest), fit.at_flank, fit.at_flank
                farthest = max(farthest, reach)
                continue
            last, step = step, fit.root - self._scaled(x)
            # Two centres may each point to the other, so a long step back goes only half the way.
            share = 1 / 2 if last * step < 0 and abs(step) > extent / 2 else 1
            centre = self._clipped(self._scaled(x) + share * np.clip(step, -extent, extent))
            if abs(step) <= extent / 2 and fit.bend * farthest > MAX_BEND:
                farthest = min(max(MAX_BEND / fit.bend, extent / 2), farthest)
            wanted = self._wanted(centre)
            suited = min(FLANK_IN_SDS * fit.sd / abs(fit.slope), FLANK_IN_PRECISIONS * wanted)
            suited = min(max(suited, wanted), farthest)
            settled = abs(step) <= extent / 2 and reach <= SLACK * suited
            # The standard error is itself uncertain, by as much as the slope is.
            excess = (fit.se * (1 + fit.slope_error) / wanted) ** 2
            slope_excess = (fit.slope_error / MAX_SLOPE_ERROR) ** 2
            if (settled and max(excess, slope_excess) <= 1) or self._exhausted:
                return self._leap(2) or self._answer(fit, wanted, settled)
            if not reach / SLACK <= suited <= reach * SLACK:
                reach = float(np.clip(suited, reach / 4, 2 * reach))
            count, flank_count = _more(fit.at_centre, excess), _more(fit.at_flank, slope_excess)
            # A rough slope may ask far too much of the centre, so the flanks then go first.
            count = min(count, flank_count) if slope_excess > 2 else count
            flank_count = max(flank_count, int(FLANK_SHARE * count))

    @property
    def _exhausted(self) -> bool:
        return self.most - self.spent < 3 * FIRST_COUNT

    def _find_direction(self) -> None:
        """Run the two ends until they differ, or until both are on one side of the target."""
        count = FIRST_COUNT
        while not self.direction:
            low, high = self._visit({self.low: count, self.high: count}, lenient=count < 2**12)
            if abs(rise := high.value - low.value) > SURE * math.hypot(low.se, high.se):
                self.direction = math.copysign(1, rise)
            elif self._exhausted:
                raise self._too_flat("between the ends")
            count *= 2

    def _bisect(self) -> tuple[float, float]:
        """A place that few replications cannot tell from the root, and how far off that may be."""
        low, high = self._scaled(self.low), self._scaled(self.high)
        for _ in range(MAX_BISECTIONS):
            (point,) = self._visit({self._value(middle := (low + high) / 2): FIRST_COUNT}, True)
            if not (side := self._side(point, 2)):
                break
            low, high = (low, middle) if side > 0 else (middle, high)
        return middle, (high - low) / 8

    def _side(self, point: Point, errors: float) -> float:
        """1 if the point is past the root by so many standard ``errors``, −1 if short, or 0."""
        gap = point.value - self.target
        return (self.direction or 1) * math.copysign(abs(gap) > errors * point.se, gap)

    def _design(self, centre: float, reach: float) -> list[float]:
        """The centre and its flanks. A flank with no room goes beyond the other one."""
        x = self._value(centre)

        def beside(reaches: int) -> float:
            wanted = self._value(self._scaled(x) + reaches * reach)
            if isinstance(x, int) and abs(wanted - x) < abs(reaches):
                return min(max(x + reaches, self.low), self.high)
            return wanted

        near = sorted(
            map(beside, (-1, 1)), key=lambda each: abs(self._scaled(each) - self._scaled(x))
        )
        short, long = (abs(self._scaled(each) - self._scaled(x)) for each in near)
        if short < long / 3:
            near[0] = beside(2 if near[1] > x else -2)
        return list(dict.fromkeys([x, *near]))

    def _spread(self, x: float, reach: float, count: int) -> dict[float, int]:
        """The centre's replications. For a mean, they go in equal shares to integers about it."""
        shares = min(count // SHARE_COUNT, MAX_SHARES)
        if shares < 2 or not (isinstance(x, int) and self.is_mean):
            return {x: count}
        # Steps of the golden ratio shift each round, so that it meets other integers than the last.
        offsets = 2 * (np.arange(shares) + len(self.points) * 0.618 % 1) / shares - 1
        values = [self._value(self._scaled(x) + SPREAD * reach * each) for each in offsets]
        return {value: count // shares * values.count(value) for value in values}

    def _visit(self, counts: Mapping[float, int], lenient: bool = False) -> list[Point]:
        """Measure at each value, and refuse the target once it is plainly out of the range.

        A ``lenient`` visit is a short one, which may meet too few fits that work.
        """
        least = FIRST_COUNT * len(counts)
        share = min(
            max(self.most - self.spent - least, 0) / max(sum(counts.values()) - least, 1), 1
        )
        counts = {
            x: FIRST_COUNT + int((count - FIRST_COUNT) * share) for x, count in counts.items()
        }
        self.spent += sum(counts.values())
        for point in (found := self.measure(counts)):
            if math.isfinite(point.value + point.se):
                self.points.append(point)
            elif not lenient:
                raise ValueError(
                    f"{self.subject} is {'infinite' if math.isinf(point.value) else 'not known'} "
                    f"at {self.factor}={point.x:g}, from {point.used:,} fit(s) that worked. Choose "
                    "a range in which it has a value."
                )
        low, high = (self._side(p, SURE) * (p.used >= SURE_COUNT) for p in self._ends())
        if (low > 0 or high < 0) if self.direction else low * high > 0:
            raise self._out_of_range()
        return found

    def _best(self) -> dict[float, Point]:
        """At each value that has been tried, the point with the most fits."""
        return {p.x: p for p in sorted(self.points, key=attrgetter("x", "used"))}

    def _ends(self) -> list[Point]:
        return [self._best().get(x, Point(x, math.nan, math.nan, 0)) for x in (self.low, self.high)]

    def _fit(self, centre: float, extent: float) -> Parabola:
        """A parabola through the points that are within about ``extent`` of the ``centre``.

        A point's weight is its count of fits. Its own standard error moves with its value, and so
        would bias the fit as a weight; it enters only the coefficients' covariance, as a sandwich.
        """
        x, values, errors, used = np.transpose(self.points)
        offsets = (np.array([self._scaled(each) for each in x]) - centre) / extent
        near = np.abs(offsets) <= SLACK
        degree, weights = min(len(set(x[near])) - 1, 2), np.sqrt(used * near)
        # ``hat`` is (coefficients, points): the linear map from the values to the coefficients.
        hat = np.linalg.pinv(np.vander(offsets, degree + 1, True) * weights[:, None]) * weights
        curve, root = Polynomial(hat @ (values - self.target)), 0.0
        rate = curve.deriv()
        with np.errstate(all="ignore"):
            # Newton's steps reach the root, if it is near. If not, the first says where to go.
            for _ in range(4):
                root -= curve(root) / rate(root) if abs(root) < 1 / 2 else 0
            at = np.clip(root, -1 / 2, 1 / 2) if math.isfinite(root) else 0.0
            # The rows give the height, the slope and the second derivative at the root.
            forms = np.array([[1, at, at**2], [0, 1, 2 * at], [0, 0, 2]])[:, : degree + 1] @ hat
            se, slope_se, bend_se = np.linalg.norm(forms * errors, axis=1) / abs(rate(at))
            bend = abs(forms[2] @ values / rate(at))
            least_bend = (bend - 2 * bend_se) / (1 + 2 * slope_se)
        sd = math.sqrt(np.average(errors**2 * used, weights=used * near))
        central, misses = np.abs(offsets) < 1 / 2, values - self.target - curve(offsets)
        teeth = isinstance(self.low, int) and _teeth(x[central], misses[central], used[central], sd)
        return Parabola(
            root=centre + root * extent,
            # A curve that bends as an exponential does has a chord this much above its tangent.
            se=se * extent * (1 + bend**2 / 6),
            slope=rate(at) / extent,
            slope_error=slope_se if rate(at) * self.direction > 0 else math.inf,
            sd=sd,
            bend=least_bend / extent,
            teeth=teeth and teeth * extent / abs(rate(at)),
            at_centre=int(used @ central),
            at_flank=max(int(used @ (near & ~central)) // 2, FLANK_COUNT),
        )

    def _leap(self, most: int) -> Estimate | None:
        """The root, if it is surely between integers about which no flank can come near enough.

        They are at ``most`` this many steps apart: one, or two if the integer between them meets
        the target as far as can be seen. The value is on their chord, and its error is that of a
        place that may be anywhere between them.
        """
        known = [p for p in self._best().values() if p.used >= FLANK_COUNT]
        short, past = ([p for p in known if self._side(p, SURE) == side] for side in (-1, 1))
        if not (isinstance(self.low, int) and short and past):
            return None
        a, b = short[-1], past[0]
        near = pairwise(p for p in known if a.x - 1 <= p.x <= b.x + 1)
        steepest = max((abs(q.value - p.value) / (q.x - p.x) for p, q in near), default=0)
        steps, sd = b.x - a.x, max(p.se * math.sqrt(p.used) for p in (a, b))
        if not (0 < steps <= most and steepest > SLACK * FLANK_IN_SDS * sd):
            return None
        value = a.x + steps * (self.target - a.value) / (b.value - a.value)
        print(
            f"{self.subject} meets the target between {self.factor}={a.x} and {b.x}, and only "
            f"integers were tried. If {self.factor} is no count, write its range with a float.",
            file=sys.stderr,
        )
        return Estimate(value, steps / math.sqrt(12), float(a.x), float(b.x))

    def _wanted(self, centre: float) -> float:
        """The standard error that is wanted, on the search's scale."""
        if self.low > 0:
            return self.precision / math.exp(centre) if self.precision else DEFAULT_PRECISION
        return self.precision or DEFAULT_PRECISION * max(abs(centre), 1e-9 * (self.high - self.low))

    def _answer(self, fit: Parabola, wanted: float, settled: bool) -> Estimate:
        if fit.root != self._clipped(fit.root):
            raise self._out_of_range()
        if not settled:
            raise ValueError(
                f"{self.spent:,} replications did not find the {self.factor}. Allow more with "
                "replications=, or give a narrower range."
            )
        # A standard deviation with this relative error has these degrees of freedom.
        df = 1 / (2 * fit.slope_error**2 + 1e-12)
        found = Estimate.student(fit.root, math.hypot(fit.se, fit.teeth), df)
        if self.low > 0:
            value, low, high = map(math.exp, (found.value, found.low, found.high))
            found = Estimate(value, value * found.se, low, high)
        if fit.teeth:
            print(
                f"{self.subject} seems jagged in {self.factor}, as an exact test's power is, so it "
                "may meet the target more than once. The answer is for its trend, and the interval "
                f"allows for the teeth. Run the {self.factor} that you choose, to check it.",
                file=sys.stderr,
            )
        if fit.se > wanted:
            print(
                f"{self.spent:,} replications do not give the precision asked for. It would take "
                f"about {float(f'{self.spent * (fit.se / wanted) ** 2:.2g}'):,.0f}.",
                file=sys.stderr,
            )
        return found

    def _out_of_range(self) -> ValueError:
        return ValueError(
            f"The range of {self.factor} does not hold the target {self.target:g} well between its "
            f"ends. {self._at_the_ends()} Give a range in which it rises or falls past the target."
        )

    def _too_flat(self, where: str) -> ValueError:
        return ValueError(
            f"{self.spent:,} replications show no steady change {where}, so the target "
            f"{self.target:g} cannot be placed. {self._at_the_ends()}"
        )

    def _at_the_ends(self) -> str:
        ends = (
            f"{Estimate.student(p.value, p.se, 1)} at {self.factor}={p.x:g}" for p in self._ends()
        )
        return f"{self.subject} is {' and '.join(ends)}."

    def _scaled(self, x: float) -> float:
        return math.log(x) if self.low > 0 else x

    def _clipped(self, place: float) -> float:
        return min(max(float(place), self._scaled(self.low)), self._scaled(self.high))

    def _value(self, place: float) -> float:
        """The value that may be tried nearest to a ``place`` on the search's scale."""
        x = math.exp(place) if self.low > 0 else place
        return min(max(round(x) if isinstance(self.low, int) else x, self.low), self.high)


def range_among(values: Mapping[str, Any], conditions: Sequence[Labels]) -> tuple[str, Any, Any]:
    """The one factor whose value is a range, and its ends. Both are integers, or both floats.

    A pair that is one of a factor's own values, such as the sizes of two groups, is no range. A
    factor that has a fraction among its own values is no count, however its range is written.
    """
    pairs = (name for name, value in values.items() if isinstance(value, tuple | list))
    ranges = [name for name in pairs if not matching(conditions, {name: values[name]})]
    if len(ranges) != 1:
        given = f"{' and '.join(ranges)} are ranges" if ranges else "none is"
        raise ValueError(f"Give one condition as a range, as in n=(10, 500), but {given}.")
    ends = [inputs.real(f"Each end of the range of {ranges[0]}", end) for end in values[ranges[0]]]
    if not (len(ends) == 2 and ends[0] < ends[1]):
        raise ValueError(
            f"The range of {ranges[0]} must be a low end and a higher one, not {values[ranges[0]]}."
        )
    own = (labels.get(ranges[0]) for labels in conditions)
    fractions = any(isinstance(value, float) and value % 1 > 0 for value in own)
    whole = all(isinstance(end, Integral) for end in values[ranges[0]])
    kind = int if whole and not fractions else float
    return ranges[0], kind(ends[0]), kind(ends[1])


@dataclass
class Curve:
    """A ``measure`` along a factor. ``replicator_at(x)`` runs its one method at a value."""

    replicator_at: Callable[[float], Replicator]
    measure: str
    estimand: str | int | None
    level: float
    jobs: int | None
    visits: int = 0
    failed: int = 0

    def __call__(self, counts: Mapping[float, int]) -> list[Point]:
        """Each point has its own stream, even along a factor whose conditions share theirs."""
        replicators = []
        for x, count in counts.items():
            made, self.visits = self.replicator_at(x), self.visits + 1
            # Batches of one size, so that next to nothing is made and thrown away.
            with workers.alone():
                size = max(runner.chunk_sizes(count, made.batch_size)[0], 2)
            seed = made.seed.child("solve", self.visits)
            replicators.append(replace(made, seed=seed, max_batch=size, measured=True))
        work = RunInProgress(replicators, self.jobs)
        work.extend(list(map(range, counts.values())), "Searching")
        cells = grouped(work.outputs(), attrgetter("condition"))
        return [
            self._point(x, of_estimand(cells[at], self.estimand)) for at, x in enumerate(counts)
        ]

    def _point(self, x: float, outputs: Outputs) -> Point:
        self.failed += int((~outputs.worked).sum())
        if self.measure != "failure" and not outputs.usable(self.measure).any():
            return Point(x, math.nan, math.nan, 0)
        (found,) = performances([outputs], None, self.level, self.measure)
        return Point(x, found.estimate.value, found.estimate.se, found.used)


def of_estimand(cells: Iterable[Outputs], estimand: str | int | None) -> Outputs:
    """The outputs for one of a method's estimands, which needs no name if it is the only one."""
    found = {each.estimand: each for each in cells}
    if estimand is None and len(found) == 1:
        return found.popitem()[1]
    if estimand is not None and str(estimand) in found:
        return found[str(estimand)]
    if names := ", ".join(found):
        raise ValueError(f"Give estimand= as one of {names}.")
    raise ValueError(f"The method {found[''].method!r} has one estimand.")


def _teeth(x: Vector, misses: Vector, used: Vector, sd: float) -> float:
    """The standard deviation of a curve about its fit, if the ``misses`` show any beyond noise.

    It is the moment estimate from Cochran's Q, with the points at each x pooled. Up to three
    values can show nothing, as a parabola could pass through them.
    """
    places = np.unique(x, return_inverse=True)[1]
    counts, sums = np.bincount(places, used), np.bincount(places, used * misses)
    squares, df = (sums**2 / counts).sum(), len(counts) - 1
    if df < 3 or not sd or chdtrc(df, squares / sd**2) > FALSE_TEETH:
        return 0
    return math.sqrt((squares - df * sd**2) / counts.sum())


def _more(count: int, excess: float) -> int:
    """The replications to add to ``count``, where a variance is ``excess`` times too large.

    A long step aims short, as it rests on a rough slope, and what is spent cannot be taken back.
    """
    growth = excess / 1.3 - 1 if excess > 1.6 else excess * 1.01 - 1
    return max(int(count * min(growth, MAX_GROWTH)), FLANK_COUNT)
