"""Estimates that were made elsewhere: from a data frame to the run that would have given it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from bothways import inputs
from bothways.experiments import outputs
from bothways.experiments.conditions import at, label_of, require_few
from bothways.experiments.outputs import UNDERSTOOD, Outputs
from bothways.experiments.runs import ExperimentRun, OwnMeasures, listed
from bothways.inputs import Flags, Vector
from bothways.results.display import DataFrame

Columns: TypeAlias = str | Sequence[str | None] | None
"""The column that has a role, or one for each of several methods that stand side by side."""


def performance(
    frame: Any,
    *,
    truth: float | str | None = None,
    estimate: Columns = None,
    se: Columns = None,
    df: Columns = None,
    low: Columns = None,
    high: Columns = None,
    outside: Columns = None,
    p: Columns = None,
    method: str | None = None,
    by: str | Sequence[str] = (),
    replication: str | None = None,
    reference: str | None = None,
    level: float = 0.95,
    measures: OwnMeasures = None,
) -> DataFrame:
    """The table of ``ExperimentRun.performance``, from estimates that were made elsewhere.

    A row is a failed fit if it lacks a number that its method gives elsewhere in the condition, or
    has an impossible one. An interval may have infinite ends. Columns named "estimate", "method"
    and "replication" are used for those roles unless others are given.

    Methods may also stand side by side, with a list of columns for each role, as in
    ``estimate=["b1", "b2"], se=["se1", None]``. Each is named after the first column of its own.

    Args:
        frame: A data frame with a row for each method in each replication of each condition.
        truth: The true value, or its column, which may vary. Without it, the measures that need
            none are given.
        estimate: The column of estimates.
        se: That of their standard errors.
        df: That of the degrees of freedom, for Student's intervals.
        low: That of the intervals' lower ends.
        high: That of their upper ends.
        outside: That which is true where the set is all that lies outside those ends.
        p: That of p-values.
        method: That which names the method.
        by: The column, or columns, that make up a condition.
        replication: That which pairs the methods' rows. Without it, they are paired by order.
        reference: The method against which ``relative_precision`` is taken.
        level: That of the methods' intervals and tests.
        measures: Further measures of your own, as for ``ExperimentRun.performance``.

    Returns:
        A row for each condition, method and measure, with its Monte Carlo error.

    Notes:
        A method may leave a column empty, as a median does that of standard errors. An absent row
        is not a failed fit. Where methods stand side by side, one column of ``df`` may serve them
        all.

    Example:
        >>> import bothways as bw
        >>> table = bw.performance({"b": [0.4, 0.7, None, 0.7]}, truth=0.5, estimate="b")
        >>> print(table[["measure", "value", "se", "used", "failed"]].head(1))
          measure  value   se  used  failed
        0    bias    0.1  0.1     3       1
    """
    columns = dict(zip(UNDERSTOOD, (estimate, se, df, low, high, outside, p), strict=True))
    run = run_of(frame, truth, columns, method, by, replication)
    return run.performance(None if reference is None else str(reference), level, measures=measures)


def run_of(
    frame: Any,
    truth: Any,
    columns: Mapping[str, Columns],
    method: str | None,
    by: str | Sequence[str],
    replication: str | None,
) -> ExperimentRun:
    """The run that would have given a frame. ``columns`` names those of understood outputs."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "keys") and not isinstance(frame, list):
            raise TypeError(f"frame must be a pandas data frame, not a {type(frame).__name__}.")
        frame = pd.DataFrame(frame)
    frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    by, lists = listed(by), {role: listed(names) for role, names in columns.items() if names}
    # Methods that stand side by side may share a column, but no column has two roles.
    named = [name for names in lists.values() for name in dict.fromkeys(names) if name]
    named += [*filter(None, [method, replication]), *by]

    def usual(given: str | None, name: str) -> str | None:
        """The column for a role: the one given, or else an unclaimed one with the role's name."""
        return given or (name if name in frame.columns and name not in named else None)

    def label(name: str, value: Any) -> Any:
        return None if pd.isna(value) is True else label_of(name, value)

    method, replication = usual(method, "method"), usual(replication, "replication")
    lists.setdefault("estimate", [usual(None, "estimate")])
    _require_columns(frame, named, truth)
    sides = _side_by_side(lists)
    if method and len(sides) > 1:
        raise ValueError(
            f"The methods stand side by side, and yet the column {method!r} names them too. Give "
            "one column for each role, or else make that column a condition (by)."
        )
    truths = _numbers(frame, truth) if isinstance(truth, str) else None
    constant = np.nan if truth is None or truths is not None else inputs.real("truth", truth)
    for name in filter(None, (method, replication)):
        if (blank := frame[name].isna()).any():
            raise ValueError(f"The column {name!r} has no value in {blank.sum():,} row(s).")
    indices = _codes(frame, by)
    require_few(indices.max() + 1)
    methods = _codes(frame, [method] if method else [])
    replications = _names(frame[replication]) if replication else None
    # Each cell's rows stay in the frame's order, by which they may be paired.
    groups = sorted(frame.groupby([indices, methods]).indices.items())
    firsts = {int(index): rows[0] for (index, _), rows in groups}
    settings = frame[by].iloc[list(firsts.values())].itertuples()
    conditions = [dict(zip(by, map(label, by, row[1:]), strict=True)) for row in settings]
    titles = frame[method].array if method else None
    cells = []
    for side, names in sides.items():
        numbers = {role: _numbers(frame, name) for role, name in names.items()}
        # In a condition where a method always fails, it has the measures that it has in the others.
        # A column's maximum is NaN only if the method never gives that output.
        largest = pd.DataFrame(numbers).groupby(methods).max()
        roles = [list(outputs.provided(each)) for each in largest.to_dict("records")]
        for (index, code), rows in groups:
            name = side if titles is None else str(titles[rows[0]])
            where = f"{name!r}{at(conditions[index])}"
            own = None if replications is None else replications[rows]
            if own is not None and not (index_of := pd.Index(own)).is_unique:
                raise ValueError(
                    f"{where} has two rows for replication {own[index_of.duplicated()][0]}. Remove "
                    "the repeats, or name the column that tells them apart as the method or as a "
                    "condition (by)."
                )
            values = outputs.provided({role: numbers[role][rows] for role in roles[code]})
            errors = outputs.failures(values, {}, len(rows))
            cell = Outputs(int(index), name, "", constant, len(rows), values, errors, {}, own)
            if truths is not None:
                cell = replace(cell, truth=_truth_of(truths[rows], cell.worked, truth, where))
            cells.append(cell)
    return ExperimentRun(conditions, sorted(cells, key=lambda cell: cell.condition), None, [])


def _side_by_side(lists: Mapping[str, list[str | None]]) -> dict[str, dict[str, str]]:
    """Each method's columns by role, under its name. One column of ``df`` serves every method."""
    count = max(map(len, lists.values()))
    given = {role: lists[role] for role in UNDERSTOOD if any(lists.get(role, []))}
    if len(given.get("df", [])) == 1:
        given["df"] = given["df"] * count
    for role, names in given.items():
        if len(names) != count:
            raise ValueError(
                f"{count} methods stand side by side, but {role} has {len(names)} column(s). Give "
                "one for each, in the same order, and leave a place empty for one that has none."
            )
    sides: dict[str, dict[str, str]] = {}
    for place in range(count):
        own = {role: name for role, names in given.items() if (name := names[place])}
        if not own.keys() & outputs.RESULTS:
            raise ValueError("Name the column of estimates, of an interval's ends, or of p-values.")
        outputs.require_ends(own, "There is a column for")
        # Two methods may share their estimate, and are then named after their errors.
        apart = [name for role, name in own.items() if given[role].count(name) == 1]
        name = (
            next(iter(apart), "/".join(own.values()))
            if count > 1
            else own.get("estimate", "method")
        )
        if sides.setdefault(name, own) is not own:
            raise ValueError(f"Two methods have the same columns: {', '.join(own.values())}.")
    return sides


def _require_columns(frame: DataFrame, named: list[str], truth: Any) -> None:
    for name in [*named, *[truth][: isinstance(truth, str)]]:
        if (count := list(frame.columns).count(name)) != 1:
            known = ", ".join(map(repr, frame.columns[:20]))
            raise ValueError(f"{count or 'No'} columns are named {name!r}. There are: {known}.")
        if named.count(name) > 1:
            raise ValueError(f"The column {name!r} is named twice; give each column one role.")
    if frame.empty:
        raise ValueError("There are no rows of estimates.")


def _numbers(frame: DataFrame, name: str) -> Vector:
    column = frame[name]
    if column.dtype.kind not in "biuf":
        for value in column.dropna():
            if not isinstance(value, Real | np.bool_):
                raise TypeError(f"The column {name!r} must hold numbers, unlike {value!r}.")
    return column.to_numpy(dtype=float, na_value=np.nan)


def _codes(frame: DataFrame, names: list[str]) -> Any:
    """A number for each row's values in these columns, in the order in which they first come."""
    if not names:
        return np.zeros(len(frame), dtype=np.intp)
    groups = frame.groupby(names, sort=False, dropna=False, observed=True).ngroup()
    return groups.factorize()[0]


def _names(column: Any) -> Any:
    """The names of the replications, as integers if they all are, and otherwise as text."""
    numeric = column.dtype.kind in "iuf"
    return np.asarray(column, dtype=int if numeric and (column % 1 == 0).all() else str)


def _truth_of(values: Vector, worked: Flags, column: str, where: str) -> float | Vector:
    """A cell's truth. A row may lack it if the others agree on it, or if its fit failed."""
    truth = outputs.one_if_constant(np.where(np.isfinite(values), values, np.nan))
    if lacking := np.count_nonzero(np.isnan(truth) & worked):
        raise ValueError(
            f"The truth is missing: the column {column!r} has no value for {where}, in "
            f"{lacking:,} row(s) whose fits worked."
        )
    return truth
