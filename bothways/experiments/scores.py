"""Every measure of every cell, and the differences between methods."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from bothways.experiments import measures
from bothways.experiments.measures import MEASURES, Measure, Rows
from bothways.experiments.outputs import Outputs
from bothways.results import Estimate


class Score(NamedTuple):
    """A measure's estimate, with the counts of replications that were used and that failed."""

    condition: int
    estimand: str
    method: str
    measure: str
    estimate: Estimate
    used: int
    failed: int
    definition: Measure


def scores(
    cells: Sequence[Outputs], reference: str | None, level: float, only: str | None = None
) -> Iterator[Score]:
    """Those of every measure that a cell allows, or of ``only`` one."""
    level = measures.checked_level(level)
    references = {} if reference is None else _cells_of(reference, cells)
    if references and not any("estimate" in each.values for each in references.values()):
        raise ValueError(f"The reference {reference!r} gives no estimate, so it has no precision.")
    if only is not None:
        measures.having(only, cells, bool(references))
    hidden = _hidden(cells) if only is None else None
    for cell in cells:
        other = references.get((cell.condition, cell.estimand))
        worked = Rows.of(cell, "", level)
        for name, measure in measures.measures_of(cell, other is not None).items():
            if only not in (None, name) or measure is hidden:
                continue
            rows, failed = worked, cell.count - len(worked.rows)
            if _has_own_rows(name, cell):
                rows = Rows.of(cell, name, level)
            elif name == "relative_precision" and other:
                own, theirs, failed = _paired(cell, other, name, level)
                rows = Rows(cell, own.rows, level, theirs)
            found = measures.estimated(measure, rows)
            yield Score(
                cell.condition,
                cell.estimand,
                cell.method,
                name,
                found,
                len(rows.rows),
                failed,
                measure,
            )


def differences(cells: Sequence[Outputs], a: str, b: str, level: float) -> Iterator[Score]:
    """``a`` less ``b``, on the replications that the measure can use of both."""
    level = measures.checked_level(level)
    firsts, seconds = _cells_of(a, cells), _cells_of(b, cells)
    if a == b:
        raise ValueError(f"Compare two different methods, not {a!r} with itself.")
    if not (shared := [key for key in firsts if key in seconds]):
        raise ValueError(f"{a!r} and {b!r} have no estimand in common in any condition.")
    hidden = _hidden([*firsts.values(), *seconds.values()])
    for key in shared:
        first, second = firsts[key], seconds[key]
        theirs, worked = measures.measures_of(second), _paired(first, second, "", level)
        for name, measure in measures.measures_of(first).items():
            if name in theirs and theirs[name].needs == measure.needs and measure is not hidden:
                pair = _paired(first, second, name, level) if _has_own_rows(name, first) else worked
                yield _difference(name, measure, *pair)


class Contest(NamedTuple):
    """A ``method`` that may be best in a condition, and its measure less that of each rival."""

    condition: int
    estimand: str
    method: str
    differences: dict[str, Score]


def contests(cells: Sequence[Outputs], name: str, sign: int, level: float) -> Iterator[Contest]:
    """One for each condition and estimand in which several methods have a measure and are paired.

    The best has the greatest measure times ``sign``. The differences are those of ``compare``.
    Each pair has its own replications, so the methods meet in turn and the better goes on: one that
    is better than every other is then sure to be the last.
    """
    measure = MEASURES[name]
    groups: dict[tuple[int, str], list[Outputs]] = defaultdict(list)
    for cell in cells:
        if not measures.lacks(measure, cell) and cell.worked.any():
            groups[cell.condition, cell.estimand].append(cell)

    def lead(a: Outputs, b: Outputs) -> Score:
        return _difference(name, measure, *_paired(a, b, name, level))

    for key, group in groups.items():
        if group[1:] and all(_can_be_paired(group[0], cell) for cell in group):
            best = reduce(lambda a, b: b if sign * lead(a, b).estimate.value < 0 else a, group)
            found = {cell.method: lead(best, cell) for cell in group if cell is not best}
            yield Contest(*key, best.method, found)


def _has_own_rows(name: str, cell: Outputs) -> bool:
    """The other measures share the fits that worked, and so what ``Rows`` computes from them."""
    return name == "failure" or cell.is_extra(name)


def _difference(name: str, measure: Measure, first: Rows, second: Rows, failed: int) -> Score:
    a, b = first.outputs, second.outputs
    found, pair = measures.difference(measure, first, second), f"{a.method} - {b.method}"
    return Score(a.condition, a.estimand, pair, name, found, len(first.rows), failed, measure)


def _hidden(cells: Sequence[Outputs]) -> Measure | None:
    """The share of unbounded intervals is listed only if there is one, or it is asked for."""
    ends = (c.values[end][c.worked] for c in cells for end in ("low", "high") if end in c.values)
    return None if any(np.isinf(end).any() for end in ends) else MEASURES["unbounded"]


def _cells_of(method: str, cells: Sequence[Outputs]) -> dict[tuple[int, str], Outputs]:
    if not (found := {(c.condition, c.estimand): c for c in cells if c.method == method}):
        known = ", ".join(dict.fromkeys(cell.method for cell in cells))
        raise ValueError(f"There is no method {method!r}. They are: {known}.")
    return found


def _can_be_paired(first: Outputs, second: Outputs) -> bool:
    return first.replications is not None or first.count == second.count


def _paired(first: Outputs, second: Outputs, name: str, level: float) -> tuple[Rows, Rows, int]:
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
    failed = int((~first.worked[own] | ~second.worked[theirs]).sum())
    return Rows(first, own[both], level), Rows(second, theirs[both], level), failed
