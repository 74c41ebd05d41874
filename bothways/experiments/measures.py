"""The measures of performance, each with its Monte Carlo error, and differences between methods.

The measures are those of Morris, White and Crowther (2019, Statistics in Medicine 38), but their
errors assume no law for the estimates. Each measure is a function of the mean of some *terms*, one
for each replication. Where it is no plain mean, the terms are its value plus its influence
function. So their spread gives its error by the delta method, and two methods' terms can be
subtracted replication by replication, which allows for their sharing the data. A median and a
user's own measure are no such functions, and have a ``Summary`` of their own.

No list says what a measure needs. It needs whatever its terms ask of ``Rows``, which raises
``Lacking`` for what the method did not give.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy.special import ndtri, stdtrit

from bothways import inputs
from bothways.experiments import summaries
from bothways.experiments.conditions import Labels, at
from bothways.experiments.outputs import Outputs
from bothways.inputs import Flags, Vector
from bothways.results import Estimate

Item = TypeVar("Item")

UNKNOWN = (math.nan,) * 4

BLOCK_TERMS = 2**20
"""About this many terms are summed up at once. It was chosen, and affects only the speed."""


class Lacking(Exception):
    """A measure has asked for something that a method's outputs lack, which the message names."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Some ``rows`` of a method's outputs, and the same replications of a ``reference`` method.

    ``level`` is that of the method's own intervals and tests. The Monte Carlo intervals of the
    measures are always at 95%.
    """

    outputs: Outputs
    rows: Any
    level: float = 0.95
    reference: "Rows | None" = None

    @classmethod
    def of(cls, outputs: Outputs, measure: str, level: float) -> "Rows":
        return cls(outputs, np.flatnonzero(outputs.usable(measure)), level)

    def __getitem__(self, name: str) -> Vector:
        return self._taken(self.require(name in self.outputs.values, name).outputs.values[name])

    def _taken(self, column: Vector) -> Vector:
        """Rows that have no names of their own are in order, so all of them need no copy."""
        whole = len(self.rows) == len(column) and self.outputs.replications is None
        return column if whole else column[self.rows]

    def require(self, present: Any, what: str) -> "Rows":
        if not present:
            raise Lacking(what)
        return self

    @property
    def truth(self) -> Any:
        truth: Any = self.require(self.outputs.has_truth, "a truth").outputs.truth
        return self._taken(truth) if self.outputs.truth_varies else truth

    @property
    def two_sided(self) -> "Rows":
        one_end = len(self.outputs.values.keys() & {"low", "high"}) == 1
        return self.require(self.has_interval and not one_end, "an interval with two ends")

    @property
    def has_interval(self) -> bool:
        given = self.outputs.values.keys()
        return bool(given & {"low", "high"}) or given >= {"estimate", "se"}

    @cached_property
    def error(self) -> Vector:
        return self["estimate"] - self.truth

    @property
    def scatter(self) -> Vector:
        """The numbers whose spread is the method's: its estimates, less any truth that varies."""
        return self.error if self.outputs.truth_varies else self["estimate"]

    @cached_property
    def deviation(self) -> Vector:
        # Subtracting the first estimate leaves equal ones with no spread, even from rounding.
        shifted = (scatter := self.scatter) - scatter[0]
        return shifted - shifted.mean()

    @cached_property
    def variance(self) -> Vector:
        """Terms whose mean is the sample variance."""
        count = len(self.deviation)
        return self.deviation**2 * (count / (count - 1) if count > 1 else math.nan)

    @cached_property
    def interval(self) -> tuple[Any, Any]:
        """The method's own ends, or else estimate ± quantile · se. One end alone is one-sided."""
        given = self.require(self.has_interval, "an interval").outputs.values
        if "low" in given or "high" in given:
            low = self["low"] if "low" in given else -math.inf
            return low, self["high"] if "high" in given else math.inf
        share = (1 + self.level) / 2
        if "df" in given:  # Student's quantile is slow, and the degrees of freedom are often equal.
            distinct, places = (df := self["df"])[:1], np.zeros(len(df[:1]), dtype=int)
            if (df != distinct).any():
                distinct, places = np.unique(df, return_inverse=True)
            half = stdtrit(distinct, share)[places] * self["se"]
        else:
            half = ndtri(share) * self["se"]
        return self["estimate"] - half, self["estimate"] + half

    @cached_property
    def outside(self) -> Flags:
        """Where the confidence set is all that the ``interval`` leaves out."""
        if {"low", "high", "outside"} <= self.outputs.values.keys():
            return self["outside"] == 1
        return np.zeros(len(self.rows), dtype=bool)

    @property
    def empty(self) -> Flags:
        return self.outside & np.isinf(self.interval[0]) & np.isinf(self.interval[1])

    @property
    def unbounded(self) -> Flags:
        open_ended = np.isinf(self.interval[0]) | np.isinf(self.interval[1])
        return (open_ended | self.outside) & ~self.empty

    @property
    def width(self) -> Vector:
        low, high = self.interval
        return np.where(self.outside, np.where(self.empty, 0, np.inf), high - low)

    def covers(self, value: Any) -> Flags:
        return ((self.interval[0] <= value) & (value <= self.interval[1])) != self.outside


def _rejected(rows: Rows) -> Flags:
    if "p" not in rows.outputs.values:
        return ~rows.require(rows.has_interval, "p or an interval").covers(0)
    # In floats, 1 − 0.9 is below 0.1, which a permutation test's p-value can equal.
    return rows["p"] <= round(1 - rows.level, 14)


def _covers_the_mean(rows: Rows) -> Vector:
    """Terms for the coverage of the mean estimate, which is itself estimated.

    Where the truth varies, each replication's truth plus the bias stands for that mean.
    Its error passes into the coverage through the slope of coverage at that mean. The slope is a
    central difference, whose step shrinks as n^(−1/5), as a kernel density's bandwidth does.
    """
    mean = rows.scatter[0] - rows.deviation[0] + (rows.truth if rows.outputs.truth_varies else 0)
    step = np.abs(rows.deviation).mean() * len(rows.deviation) ** -0.2
    above, below = (np.count_nonzero(rows.covers(mean + side)) for side in (step, -step))
    rise = (above - below) / len(rows.rows)
    return rows.covers(mean) + (rise / (2 * step) if step else 0) * rows.deviation


def _log_ratio(above: Vector, below: Vector) -> Vector:
    """Terms for log(A / B), where A and B are means. Its influence function is a/A − b/B."""
    a, b = above.mean(), below.mean()
    return np.log(a / b) + (above / a - below / b)


def _precision(rows: Rows) -> Vector:
    own, reference = rows.variance, rows.require(rows.reference, "a reference").reference
    return _log_ratio(reference.variance, own)  # type: ignore[union-attr]


def _relative_error(rows: Rows) -> Vector:
    return rows.error / rows.require(not reaches_zero(rows.outputs), "a truth other than 0").truth


@dataclass(frozen=True)
class Measure:
    """The definition of a measure.

    ``ideal(level)`` is the value that a perfect method would have, which plots mark. An extra
    output's mean has none, and nor has a user's own measure.
    """

    title: str
    meaning: str
    terms: Callable[[Rows], Any]
    summary: summaries.Summary = summaries.MEAN
    ideal: Callable[[float], float | None] = lambda level: 0.0

    @property
    def is_extra(self) -> bool:
        """Whether it is the mean of an extra output, which may have the name of a measure."""
        return self.summary is summaries.MEAN_OR_SHARE


MEASURES = {
    "bias": Measure("Bias", "the mean of the estimate less the truth", lambda rows: rows.error),
    "relative_bias": Measure("Relative bias", "the bias as a share of the truth", _relative_error),
    "empirical_se": Measure(
        "Empirical SE",
        "the standard deviation of the estimates",
        lambda rows: rows.variance,
        summaries.ROOT,
    ),
    "mse": Measure(
        "MSE",
        "the mean squared distance of the estimate from the truth",
        lambda rows: rows.error**2,
        summaries.POSITIVE,
    ),
    "rmse": Measure(
        "RMSE",
        "the root of the mean squared distance of the estimate from the truth",
        lambda rows: rows.error**2,
        summaries.ROOT,
    ),
    "median_bias": Measure(
        "Median bias",
        "the median of the estimate less the truth",
        lambda rows: rows.error,
        summaries.MEDIAN,
    ),
    "median_absolute_error": Measure(
        "Median absolute error",
        "the median distance of the estimate from the truth",
        lambda rows: np.abs(rows.error),
        summaries.MEDIAN,
    ),
    "model_se": Measure(
        "Model SE",
        "the root of the mean of the method's own squared standard errors",
        lambda rows: rows["se"] ** 2,
        summaries.ROOT,
    ),
    "se_error": Measure(
        "Error in the SE",
        "the model SE over the empirical SE, less 1",
        lambda rows: _log_ratio(rows["se"] ** 2, rows.variance) / 2,
        summaries.FROM_LOG,
    ),
    "coverage": Measure(
        "Coverage",
        "the share of intervals that hold the truth",
        lambda rows: rows.require(rows.has_interval, "an interval").covers(rows.truth),
        summaries.SHARE,
        lambda level: level,
    ),
    "bias_eliminated_coverage": Measure(
        "Bias-eliminated coverage",
        "the share of intervals that hold the mean estimate",
        _covers_the_mean,
        summaries.SHARE,
        lambda level: level,
    ),
    "width": Measure(
        "Width",
        "the mean length of the intervals",
        lambda rows: rows.two_sided.width,
        summaries.POSITIVE,
    ),
    "unbounded": Measure(
        "Unbounded intervals",
        "the share of intervals that reach to infinity",
        lambda rows: rows.two_sided.unbounded,
        summaries.SHARE,
    ),
    "rejection": Measure(
        "Rejection rate",
        "the share of tests that reject, by the p-value or else by an interval that leaves out 0",
        _rejected,
        summaries.SHARE,
        lambda level: round(1 - level, 14),
    ),
    "relative_precision": Measure(
        "Relative precision",
        "the reference's variance over the method's, less 1",
        _precision,
        summaries.FROM_LOG,
    ),
    "failure": Measure(
        "Failure rate",
        "the share of replications that failed",
        lambda rows: ~rows.outputs.worked[rows.rows],
        summaries.SHARE,
    ),
}


Measures: TypeAlias = Mapping[str, Measure]
NO_MEASURES: Measures = {}


def own_measures(given: Any, conditions: Sequence[Labels]) -> Measures:
    """Read ``measures=``: a user's functions by name, each of a data frame of fits."""
    if not isinstance(given, Mapping | None):
        raise TypeError(
            'measures must map names to functions, as in {"worst": lambda fits: fits["se"].max()}. '
            "To pick a built-in measure, use measure=."
        )

    def terms(name: str, function: Any, rows: Rows) -> Vector:
        cell = rows.outputs
        columns: dict[str, Any] = {
            f"output_{n}" if n == "truth" else n: rows[n] for n in cell.values
        }
        if {"low", "high"} <= columns.keys():
            columns["outside"] = rows.outside
        columns["truth"] = np.broadcast_to(cell.truth, cell.count)[rows.rows]
        whose = f"{cell.method!r}" + f" on {cell.estimand}" * bool(cell.estimand)
        who = f"The measure {name!r} of {whose}{at(conditions[cell.condition])}"
        return summaries.replicates(function, columns, who)

    found, meaning = {}, "a function of the fits that worked, with its error from the bootstrap"
    for name, function in (given or {}).items():
        if not (isinstance(name, str) and name) or name in MEASURES:
            raise ValueError(f"Name a measure with a text that no built-in one has, not {name!r}.")
        inputs.require_function(f"The measure {name!r}", function)
        found[name] = Measure(
            name, meaning, partial(terms, name, function), summaries.BOOTSTRAP, _no_ideal
        )
    return found


def wild_cells(cells: Iterable[Outputs]) -> dict[Outputs, tuple[int, float]]:
    """The cells in which a few wild estimates carry the mean, as ``summaries.wild`` tells it."""
    rows = (Rows.of(cell, "estimate", 0.95) for cell in cells if "estimate" in cell.values)
    return {each.outputs: found for each in rows if (found := summaries.wild(each.scatter))}


def _no_ideal(level: float) -> None:
    return None


def lacks(outputs: Outputs, reference: bool = False) -> dict[str, str]:
    """For each built-in measure that these outputs do not allow, the first thing that it lacks."""
    truth = float(not reaches_zero(outputs)) if outputs.has_truth else math.nan
    return _lacks(tuple(outputs.values), truth, reference)


@cache
@np.errstate(all="ignore")
def _lacks(names: tuple[str, ...], truth: float, reference: bool) -> dict[str, str]:
    """Each measure is tried on two made-up fits that have these outputs."""
    made_up = Outputs(0, "", "", truth, 2, dict.fromkeys(names, np.ones(2)), {}, {})
    rows, found = Rows.of(made_up, "failure", 0.95), {}
    for name, measure in MEASURES.items():
        try:
            measure.terms(replace(rows, reference=rows) if reference else rows)
        except Lacking as lack:
            found[name] = str(lack)
    return found


def reaches_zero(outputs: Outputs) -> bool:
    """A truth that takes both signs comes near 0, and an error's share of it then has no mean."""
    truth: Any = outputs.truth
    return (truth <= 0).any() and (truth >= 0).any() if outputs.truth_varies else truth == 0


def measures_of(
    outputs: Outputs, reference: bool = False, own: Measures = NO_MEASURES
) -> dict[str, Measure]:
    """Every measure that these outputs allow, and the user's ``own``."""
    lacking = lacks(outputs, reference)
    found = {name: measure for name, measure in MEASURES.items() if name not in lacking} | {**own}
    for name in filter(outputs.is_extra, outputs.values):
        # A method may flag its own unbounded sets, such as two rays, that its ends do not show.
        if name in found and name != "unbounded":
            raise ValueError(
                f"The method {outputs.method!r} returns {name!r}, which is also the name of a "
                "measure of its performance. Give that output another name."
            )
        meaning = "its mean over the fits that have it"
        found[name] = Measure(name, meaning, itemgetter(name), summaries.MEAN_OR_SHARE, _no_ideal)
    found["failure"] = found.pop("failure")  # It comes last in every table.
    return found


def require_measure(
    name: str, cells: Sequence[Outputs], reference: bool = False, own: Measures = NO_MEASURES
) -> None:
    """Require that some cell has the measure that the user asked for."""
    known = dict.fromkeys(known for cell in cells for known in measures_of(cell, reference, own))
    for cell in filter(reaches_zero, cells if name == "relative_bias" else ()):
        what = "reaches 0" if cell.truth_varies else "is 0"
        raise ValueError(f"relative_bias divides by the truth, which {what} here. Use bias.")
    if name in known:
        return
    if not (wanted := lacks(cells[0], reference).get(name)):
        raise ValueError(f"There is no measure {name!r}. These methods have: {', '.join(known)}.")
    if wanted == "a truth":
        raise ValueError(f"{name} needs the true value. Give the experiment a truth, or truth=.")
    raise ValueError(
        f"{name} needs {wanted}, and the method {cells[0].method!r} returns only "
        f"{', '.join(cells[0].values)}."
    )


def checked_level(level: Any) -> float:
    if not 0 < (number := inputs.real("level", level)) < 1:
        raise ValueError(f"level must be between 0 and 1, as in 0.95, not {number:g}.")
    return number


class Performance(NamedTuple):
    """A measure's estimate, with the counts of replications that were used and that failed."""

    condition: int
    estimand: str
    method: str
    measure: str
    estimate: Estimate
    used: int
    failed: int
    definition: Measure

    @property
    def key(self) -> tuple[int, str, str]:
        """That of its cell's ``Outputs``."""
        return self[:3]

    @property
    def row(self) -> list[Any]:
        """Its entries in a table with ``COLUMNS``."""
        return [self.measure, *vars(self.estimate).values(), self.used, self.failed]


COLUMNS = ("measure", "value", "se", "low", "high", "used", "failed")


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    """The items under each value of ``key``, all in the order in which they come."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def performances(
    cells: Sequence[Outputs],
    reference: str | None,
    level: float,
    only: str | None = None,
    own: Measures = NO_MEASURES,
) -> Iterator[Performance]:
    """Every measure that each cell allows, or ``only`` one."""
    level = checked_level(level)
    references = {} if reference is None else _cells_of(reference, cells)
    if references and not any("estimate" in each.values for each in references.values()):
        raise ValueError(f"The reference {reference!r} gives no estimate, so it has no precision.")
    if only is not None:
        require_measure(only, cells, bool(references), own)
    unlisted = _unlisted(cells) if only is None else None

    def cases() -> Iterator[_Case]:
        for cell in cells:
            other = references.get((cell.condition, cell.estimand))
            worked = Rows.of(cell, "estimate", level)
            for name, measure in measures_of(cell, other is not None, own).items():
                if only not in (None, name) or measure is unlisted:
                    continue
                rows, failed = worked, cell.count - len(worked.rows)
                if _has_own_rows(name, cell):
                    rows = Rows.of(cell, name, level)
                elif name == "relative_precision" and other:
                    (rows, theirs), failed = _paired(cell, other, name, level)
                    rows = replace(rows, reference=theirs)
                yield _Case(name, measure, [rows], failed)

    return _summed_up(cases(), cells)


def differences(
    cells: Sequence[Outputs], a: str, b: str, level: float, own: Measures = NO_MEASURES
) -> Iterator[Performance]:
    """Each measure of method ``a`` less that of ``b``, on the replications usable for both."""
    level = checked_level(level)
    firsts, seconds = _cells_of(a, cells), _cells_of(b, cells)
    if a == b:
        raise ValueError(f"Compare two different methods, not {a!r} with itself.")
    if not (pairs := [(firsts[key], seconds[key]) for key in firsts if key in seconds]):
        raise ValueError(f"{a!r} and {b!r} have no estimand in common in any condition.")
    unlisted = _unlisted([*firsts.values(), *seconds.values()])

    def cases(first: Outputs, second: Outputs) -> Iterator[_Case]:
        theirs, worked = measures_of(second, own=own), _paired(first, second, "estimate", level)
        for name, each in measures_of(first, own=own).items():
            if name in theirs and theirs[name].is_extra == each.is_extra and each is not unlisted:
                pair = _paired(first, second, name, level) if _has_own_rows(name, first) else worked
                yield _Case(name, each, *pair)

    return _summed_up((case for pair in pairs for case in cases(*pair)), cells)


class Leader(NamedTuple):
    """The ``method`` that may be best in a condition, and its measure less that of each other."""

    condition: int
    estimand: str
    method: str
    differences: dict[str, Performance]


def leaders(cells: Sequence[Outputs], name: str, sign: int, level: float) -> Iterator[Leader]:
    """One for each condition and estimand in which several methods have a measure and are paired.

    The best has the greatest measure times ``sign``. Each pair is compared on the replications in
    which both worked, so the comparisons need not be transitive. The methods therefore meet in
    turn, and the better goes on: one that is better than every other is sure to be the last.
    """
    measured = (cell for cell in cells if name not in lacks(cell) and cell.worked.any())

    @cache
    def lead(a: Outputs, b: Outputs) -> Performance:
        case = _Case(name, MEASURES[name], *_paired(a, b, name, level))
        return next(_summed_up(iter([case]), [a]))

    for group in grouped(measured, lambda cell: cell.key[:2]).values():
        if group[1:] and all(_can_be_paired(group[0], cell) for cell in group):
            best = reduce(lambda a, b: b if sign * lead(a, b).estimate.value < 0 else a, group)
            yield Leader(*best.key, {c.method: lead(best, c) for c in group if c is not best})


def _has_own_rows(name: str, cell: Outputs) -> bool:
    """The other measures all use the fits that worked, and share what one ``Rows`` has computed."""
    return name == "failure" or cell.is_extra(name)


def _unlisted(cells: Sequence[Outputs]) -> Measure | None:
    """The share of unbounded intervals is left out of a table if there is no such interval."""
    measure = MEASURES["unbounded"]
    given = (Rows.of(c, "low", 0.95) for c in cells if c.values.keys() & {"low", "high"})
    return None if any(rows.unbounded.any() for rows in given) else measure


def _cells_of(method: str, cells: Sequence[Outputs]) -> dict[tuple[int, str], Outputs]:
    if not (found := {(c.condition, c.estimand): c for c in cells if c.method == method}):
        known = ", ".join(dict.fromkeys(cell.method for cell in cells))
        raise ValueError(f"There is no method {method!r}. They are: {known}.")
    return found


def _can_be_paired(first: Outputs, second: Outputs) -> bool:
    return first.replications is not None or first.count == second.count


def _paired(first: Outputs, second: Outputs, name: str, level: float) -> tuple[list[Rows], int]:
    """Each one's rows that a measure can use of both, and how often either fit failed."""
    if not _can_be_paired(first, second):
        raise ValueError(
            f"{first.method!r} has {first.count:,} rows where {second.method!r} has "
            f"{second.count:,}, so they cannot be paired by order. Name the column that numbers "
            "the replications, with replication= or --replication."
        )
    own = theirs = np.arange(first.count)
    if first.replications is not None:
        _, own, theirs = np.intersect1d(first.replications, second.replications, True, True)
    both = first.usable(name)[own] & second.usable(name)[theirs]
    failed = len(own) - int(np.count_nonzero(first.worked[own] & second.worked[theirs]))
    return [Rows(first, own[both], level), Rows(second, theirs[both], level)], failed


class _Case(NamedTuple):
    """A measure that is wanted of one method's rows, or of a first method's less a second's."""

    name: str
    measure: Measure
    sides: list[Rows]
    failed: int

    @property
    def used(self) -> int:
        return len(self.sides[0].rows)


def _summed_up(cases: Iterator[_Case], cells: Sequence[Outputs]) -> Iterator[Performance]:
    """The cases' results, in order.

    In a small cell an interval costs far more than its terms do. So the cases of a block that have
    the same summary and as many rows are summed up together, as the rows of one matrix.
    """
    size = 1 + BLOCK_TERMS // max(cell.count for cell in cells)
    while block := list(islice(cases, size)):
        found: dict[int, list[float]] = {}
        for (summary, used), alike in grouped(block, lambda c: (c.measure.summary, c.used)).items():
            if used:
                with np.errstate(all="ignore"):
                    terms = [list(map(case.measure.terms, case.sides)) for case in alike]
                    sides = np.array(terms, dtype=float).swapaxes(0, 1)
                    parts = summary.difference(*sides) if len(sides) > 1 else summary.of(*sides)
                found.update(zip(map(id, alike), np.transpose(parts).tolist(), strict=True))
        for case in block:
            cell, estimate = case.sides[0].outputs, Estimate(*found.get(id(case), UNKNOWN))
            method = " - ".join(rows.outputs.method for rows in case.sides)
            counts = case.used, case.failed
            yield Performance(*cell.key[:2], method, case.name, estimate, *counts, case.measure)
