"""The performance of estimates that were made elsewhere, and stand in a data frame."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bothways import inputs
from bothways.experiments.conditions import MAX_CONDITIONS, Labels, at, label_of
from bothways.experiments.outputs import RESULTS, UNDERSTOOD, Outputs, failures, provided
from bothways.experiments.runs import ExperimentRun
from bothways.inputs import Vector


def performance(
    frame: Any,
    *,
    truth: float | str | None = None,
    estimate: str | None = None,
    se: str | None = None,
    df: str | None = None,
    low: str | None = None,
    high: str | None = None,
    p: str | None = None,
    method: str | None = None,
    by: str | Sequence[str] = (),
    replication: str | None = None,
    reference: str | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The table of ``ExperimentRun.performance``, from estimates that were made elsewhere.

    A row is a failed fit if it lacks a number that its method gives elsewhere in the condition, or
    has an impossible one. An interval may have infinite ends. Columns named "estimate", "method"
    and "replication" are used for those roles unless others are given.

    Args:
        frame: A data frame with a row for each method in each replication of each condition.
        truth: The true value, or the column that holds it.
        estimate: The column of estimates.
        se: That of their standard errors.
        df: That of the degrees of freedom, for Student's intervals.
        low: That of the intervals' lower ends.
        high: That of their upper ends.
        p: That of p-values.
        method: That which names the method.
        by: The column, or columns, that make up a condition.
        replication: That which pairs the methods' rows. Without it, they are paired by order.
        reference: The method against which ``relative_precision`` is taken.
        level: That of the methods' intervals and tests.

    Returns:
        A row for each condition, method and measure, with its Monte Carlo error.

    Example:
        >>> import bothways as bw
        >>> table = bw.performance({"b": [0.4, 0.7, None, 0.7]}, truth=0.5, estimate="b")
        >>> print(table[["measure", "value", "se", "used", "failed"]].head(1))
          measure  value   se  used  failed
        0    bias    0.1  0.1     3       1
    """
    outputs = dict(zip(UNDERSTOOD, (estimate, se, df, low, high, p), strict=True))
    run = run_of(frame, truth, outputs, method, by, replication)
    return run.performance(None if reference is None else str(reference), level)


def run_of(
    frame: Any,
    truth: Any,
    outputs: dict[str, str | None],
    method: str | None,
    by: str | Sequence[str],
    replication: str | None,
) -> ExperimentRun:
    """The run that would have given a frame. ``outputs`` has the columns of understood outputs."""
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "keys") and not isinstance(frame, list):
            raise TypeError(f"frame must be a pandas data frame, not a {type(frame).__name__}.")
        frame = pd.DataFrame(frame)
    frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    by = [by] if isinstance(by, str) else list(by)
    named = [*filter(None, [*outputs.values(), method, replication]), *by]

    def usual(given: str | None, name: str) -> str | None:
        """The column for a role: the one given, or else an unclaimed one with the role's name."""
        return given or (name if name in frame.columns and name not in named else None)

    method, replication = usual(method, "method"), usual(replication, "replication")
    outputs = outputs | {"estimate": usual(outputs.get("estimate"), "estimate")}
    _require_columns(frame, named, truth)
    numbers = {role: _numbers(frame, name) for role in UNDERSTOOD if (name := outputs.get(role))}
    if not numbers.keys() & RESULTS:
        raise ValueError("Name the column of estimates, of an interval's ends, or of p-values.")
    if truth is None and numbers.keys() & {"estimate", "low", "high"}:
        raise ValueError("Bias and coverage need the truth: give its value, or its column.")
    truths = _numbers(frame, truth) if isinstance(truth, str) else None
    constant = np.nan if truth is None or truths is not None else inputs.real("truth", truth)
    for name in filter(None, (method, replication)):
        if (blank := frame[name].isna()).any():
            raise ValueError(f"The column {name!r} has no value in {blank.sum():,} row(s).")
    indices = _codes(frame, by)
    if indices.max() >= MAX_CONDITIONS:
        raise ValueError(f"There are over {MAX_CONDITIONS:,} conditions, which is the limit.")
    methods = _codes(frame, [method] if method else [])
    replications = _names(frame[replication]) if replication else None
    # The sort is stable, so each cell's rows stay in the order by which they may be paired.
    order = np.lexsort((methods, indices))
    edges = np.flatnonzero(np.diff(indices[order]) | np.diff(methods[order])) + 1
    # In a condition where a method always fails, it has the measures that it has in the others.
    # A column's maximum is NaN only if the method never gives that output.
    largest = pd.DataFrame(numbers).groupby(methods).max()
    roles = [list(provided(each)) for each in largest.to_dict("records")]
    conditions: dict[int, Labels] = {}
    cells = []
    for rows in np.split(order, edges):
        index, first = int(indices[rows[0]]), rows[0]
        if index not in conditions:
            conditions[index] = {name: _label(name, frame[name].iloc[first]) for name in by}
        name = str(frame[method].iloc[first]) if method else outputs["estimate"] or "method"
        where = f"{name!r}{at(conditions[index])}"
        own = None if replications is None else replications[rows]
        if own is not None and (again := pd.Index(own).duplicated()).any():
            raise ValueError(
                f"{where} has two rows for replication {own[again][0]}. "
                "Remove the repeats, or name the column that tells them apart as the method or as "
                "a condition (by)."
            )
        values = provided({role: numbers[role][rows] for role in roles[methods[first]]})
        true = constant if truths is None else _single_truth(truths[rows], truth, where)
        errors = failures(values, {}, len(rows))
        cells.append(Outputs(index, name, "", true, len(rows), values, errors, {}, own))
    return ExperimentRun(list(conditions.values()), cells, None, [])


def _require_columns(frame: pd.DataFrame, named: list[str], truth: Any) -> None:
    for name in [*named, *[truth][: isinstance(truth, str)]]:
        if (count := list(frame.columns).count(name)) != 1:
            listed = ", ".join(map(repr, frame.columns[:20]))
            raise ValueError(f"{count or 'No'} columns are named {name!r}. There are: {listed}.")
        if named.count(name) > 1:
            raise ValueError(f"The column {name!r} is named twice; give each column one role.")
    if frame.empty:
        raise ValueError("There are no rows of estimates.")


def _numbers(frame: pd.DataFrame, name: str) -> Vector:
    column = frame[name]
    if column.dtype.kind not in "biuf":
        for value in column.dropna():
            if not isinstance(value, Real):
                raise TypeError(f"The column {name!r} must hold numbers, unlike {value!r}.")
    return column.to_numpy(dtype=float, na_value=np.nan)


def _codes(frame: pd.DataFrame, names: list[str]) -> Any:
    """A number for each row's values in these columns, in the order in which they first come."""
    if not names:
        return np.zeros(len(frame), dtype=np.intp)
    groups = frame.groupby(names, sort=False, dropna=False, observed=True).ngroup()
    return pd.factorize(groups.to_numpy())[0]


def _names(column: pd.Series) -> Any:
    """The names of the replications, as integers if they all are, and otherwise as text."""
    numeric = column.dtype.kind in "iuf"
    return np.asarray(column, dtype=int if numeric and (column % 1 == 0).all() else str)


def _label(name: str, value: Any) -> Any:
    return None if pd.isna(value) is True else label_of(name, value)


def _single_truth(values: Vector, column: str, where: str) -> float:
    """The one true value of a cell, up to rounding. A failed fit's row may lack it."""
    distinct = np.unique(values[np.isfinite(values)])
    if not len(distinct):
        raise ValueError(f"The truth is missing: the column {column!r} has no value for {where}.")
    if np.ptp(distinct) > 1e-12 * np.abs(distinct).max():
        raise ValueError(
            f"The truth {column!r} is both {distinct[0]:g} and {distinct[-1]:g} for {where}. "
            "Name it, or the column that it goes with, as a condition (by)."
        )
    return float(distinct[0])
