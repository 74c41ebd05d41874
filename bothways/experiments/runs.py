"""A run's estimates, with their tables, plots and report, whether simulated here or elsewhere.

``Experiment.run`` makes an ``ExperimentRun`` by simulating, and ``run_of`` makes one from a data
frame. From there on both take one path. pandas is loaded only when a frame is given or asked for.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bothways import inputs
from bothways.experiments import article, measures, outputs, plots
from bothways.experiments.conditions import (
    Labels,
    at,
    factors_of,
    label_of,
    only_match,
    require_few,
    shown,
)
from bothways.experiments.measures import COLUMNS, Performance, differences, performances
from bothways.experiments.outputs import UNDERSTOOD, Messages, Outputs
from bothways.experiments.replications import Replay
from bothways.inputs import Vector
from bothways.results import Check
from bothways.results.display import DataFrame, Tabular, rounded, text_table
from bothways.results.document import CheckRecord, Results
from bothways.results.sections import Block, Panel, Section

ROWS_SHOWN = 40


@dataclass(frozen=True, repr=False, eq=False)
class ExperimentRun(Tabular):
    """The result of ``Experiment.run``. It prints as a table of the main measures.

    Attributes:
        conditions: Each condition's values, by name.
        cells: The outputs of each method in each condition. ``estimates`` has them as a table.
        seed: The seed that gives these numbers, if they were simulated here.
        notes: What the user was told during the run, such as that some work was stored.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> experiment = bw.Experiment(lambda rng: rng.normal(size=9), {"mean": np.mean}, truth=0)
        >>> list(experiment.run(100, rng=0).performance().measure)
        ['bias', 'empirical_se', 'mse', 'rmse', 'failure']
    """

    conditions: list[Labels]
    cells: list[Outputs]
    seed: int | None
    notes: list[str]

    # Experiment.run sets it. It is not a field, since a study stores the fields, and it holds code.
    _replay: ClassVar[Replay | None] = None

    @cached_property
    def methods(self) -> list[str]:
        """The methods' names."""
        return list(dict.fromkeys(cell.method for cell in self.cells))

    @cached_property
    def estimates(self) -> DataFrame:
        """A row for each fit: its condition, method, replication, outputs, error and warnings."""
        cells = self.cells
        counts = [cell.count for cell in cells]

        def numbers(name: str) -> Any:
            parts = [np.where(c.usable(name), c.values.get(name, np.nan), np.nan) for c in cells]
            return np.concatenate(parts)

        notes = {
            "error": np.concatenate([_by_row(cell.errors, cell.count) for cell in cells]),
            "warnings": np.concatenate([_by_row(cell.warnings, cell.count) for cell in cells]),
        }
        taken = {*notes, "replication", "method", "estimand"}
        names = outputs.in_order([name for cell in cells for name in cell.values])
        own = {f"output_{name}" if name in taken else name: numbers(name) for name in names}
        replications = np.concatenate([np.arange(count) for count in counts])
        return self._frame(cells, counts, {"replication": replications, **own, **notes})

    def performance(
        self, reference: str | None = None, level: float = 0.95, *, measure: str | None = None
    ) -> DataFrame:
        """Every measure that the methods' outputs allow, with its Monte Carlo error.

        Args:
            reference: The method against which ``relative_precision`` is taken.
            level: That of the methods' intervals and tests.
            measure: One measure, in place of them all.

        Returns:
            A row for each condition, method and measure. It has the ``value``, its standard error
            ``se``, a 95% interval from ``low`` to ``high``, and the counts of replications that
            were ``used`` and that ``failed``. An extra output uses the fits that have it.
        """
        return self._listing(list(performances(self.cells, reference, level, measure)))

    def compare(self, a: str, b: str, level: float = 0.95) -> DataFrame:
        """Each measure of method ``a`` less that of ``b``, on the replications where both worked.

        Args:
            a: A method's name.
            b: Another's.
            level: That of the methods' intervals and tests.

        Returns:
            The columns of ``performance``. The errors allow for the methods' sharing their data.
            An extra output is compared on the replications where both have it.
        """
        return self._listing(list(differences(self.cells, a, b, level)))

    def replay(self, replication: int, /, **condition: Any) -> Any:
        """The data that the methods had in one replication.

        Args:
            replication: Its number in ``estimates``, from 0.
            **condition: Enough values to pick a condition.

        Returns:
            What ``generate`` returned. From a batch, it is this replication's row of each array.
        """
        if not self._replay:
            raise ValueError("Only a run that Experiment.run has just returned can be replayed.")
        index = only_match(self.conditions, condition)
        count = next(cell.count for cell in self.cells if cell.condition == index)
        number = inputs.whole("replication", replication, least=0, most=count - 1)
        return self._replay.data(index, number)

    def panel(
        self,
        measure: str | None = None,
        *,
        kind: str | None = None,
        x: str | None = None,
        where: Mapping[str, Any] | None = None,
        reference: str | None = None,
        level: float = 0.95,
    ) -> Panel:
        """What ``bw.plot(run, ...)`` draws: a measure across the conditions.

        Args:
            measure: By default, the first in the table.
            kind: "curve", "lollipop", "nested-loop" or "zip". By default it suits the conditions.
            x: The condition along the x axis of a curve.
            where: The part to show: a value, or a list, for any condition, "method" or "estimand".
            reference: As for ``performance``.
            level: As for ``performance``.

        Returns:
            A panel, which a study's ``Figure`` can hold too.
        """
        if kind not in (None, *plots.KINDS):
            raise ValueError(f"kind must be one of {', '.join(plots.KINDS)}, not {kind!r}.")
        first, *others = chosen = plots.selected(self, where or {})
        if kind == "zip" and others:
            example = self.conditions[first.condition] | {"method": first.method}
            raise ValueError(
                f"A zip plot shows one method in one condition, and there are {len(chosen):,}. "
                f"Pick one, as in where={example}."
            )
        if kind == "zip":
            measures.require_measure("coverage", chosen)
            return plots.zips(self.conditions, chosen, measures.checked_level(level))[0]
        if len(estimands := dict.fromkeys(cell.estimand for cell in chosen)) > 1:
            raise ValueError(f"Pick one of the estimands {list(estimands)}, with where=.")
        # The reference is needed for a relative precision, even if it is not shown.
        keys = {cell.key for cell in chosen}
        wanted = keys | {(condition, estimand, reference) for condition, estimand, _ in keys}
        cells = [cell for cell in self.cells if cell.key in wanted]
        measure = measure or next(iter(measures.measures_of(first)))
        found = performances(cells, reference, level, measure)
        return plots.Chart(self, [each for each in found if each.key in keys], level).panel(kind, x)

    def blocks(self, reference: str | None = None, level: float = 0.95) -> list[Block]:
        """The text, tables and figures of the report, for a study's article to yield."""
        return article.Article(self, reference, level).blocks()

    def report(
        self,
        out: str | os.PathLike[str],
        *,
        title: str = "A simulation study",
        reference: str | None = None,
        level: float = 0.95,
        checks: Mapping[str, Check] | None = None,
    ) -> Path:
        """Write the design, a table for each measure, the failures and the plots.

        Args:
            out: The folder. Each table is there as CSV and LaTeX, and each figure as PNG and PDF.
            title: The heading of the page.
            reference: As for ``performance``.
            level: As for ``performance``.
            checks: Results of checks by name, whose verdicts then open the page.

        Returns:
            The path of the page.
        """
        from bothways import reports

        reports.prepare(out)
        records = [
            CheckRecord.of(f"experiment/{name}" + f"/{part.name or at}" * (part is not check), part)
            for name, check in (checks or {}).items()
            for at, part in enumerate(check.components or [check])
        ]
        counts = {cell.count for cell in self.cells}
        asked = counts.pop() if len(counts) == 1 else "precision=..."
        command = f"experiment.run({asked}, rng={self.seed})"
        results = results_of(self, title, reference, level, command=command, checks=records)
        return reports.write(results, out)

    def to_frame(self) -> DataFrame:
        return self.performance()

    def summary(self, level: float = 0.95) -> str:
        """The printed table, for intervals and tests at another ``level``."""
        return text_table(*self._table(level))

    def _table(self, level: float = 0.95) -> tuple[list[str], list[list[str]]]:
        cells, factors = self.cells[:ROWS_SHOWN], list(factors_of(self.conditions))
        found = list(performances(cells, None, level))
        by_cell = {(each.key, each.measure): each for each in found}
        definitions = {each.measure: each.definition for each in found}
        main = [name for name, each in definitions.items() if name in article.MAIN or each.is_extra]
        named = any(cell.estimand for cell in cells)
        rows = [
            [
                *(shown(self.conditions[cell.condition].get(name)) for name in factors),
                *[cell.estimand] * named,
                cell.method,
                *(_printed(by_cell.get((cell.key, name)), cell.count) for name in main),
                f"{by_cell[cell.key, 'failure'].failed:,} of {cell.count:,}",
            ]
            for cell in cells
        ]
        columns = [*factors, *["estimand"] * named, "method", *main, "failed"]
        if more := len(self.cells) - len(cells):
            rows.append([*["…"] * (len(columns) - 1), f"{more:,} more rows"])
        return columns, rows

    def _listing(self, found: list[Performance]) -> DataFrame:
        columns = zip(*(each.row for each in found), strict=True)
        return self._frame(found, 1, dict(zip(COLUMNS, columns, strict=True)))

    def _frame(self, parts: Sequence[Any], counts: Any, columns: dict[str, Any]) -> DataFrame:
        """``columns``, after each part's condition, estimand and method, ``counts`` times over."""
        import pandas as pd

        def repeated(labels: list[Any]) -> Any:
            return pd.Series(labels).array.repeat(counts)

        names = [*["estimand"] * any(cell.estimand for cell in self.cells), "method"]
        columns = {name: repeated([getattr(p, name) for p in parts]) for name in names} | columns
        leading = {
            f"condition_{name}" if name in columns else name: repeated(
                [self.conditions[part.condition].get(name) for part in parts]
            )
            for name in factors_of(self.conditions)
        }
        return pd.DataFrame(leading | columns, copy=False)


def _by_row(messages: Messages, count: int) -> Any:
    """Each row's messages, one to a line, or None. Rows with the same ones share one string."""
    column = np.full(count, None, dtype=object)
    for message, rows in sorted(messages.items()):
        longer = {old: f"{old}\n{message}" for old in set(column[rows])}
        column[rows] = [longer[old] if old else message for old in column[rows]]
    return column


def _printed(found: Performance | None, count: int) -> str:
    """A measure as "0.85 (0.01)". Its count follows, unless the column of failures implies it."""
    if found is None or np.isnan(found.estimate.value):
        return "–"
    value, se = found.estimate.value, found.estimate.se
    error = "" if np.isnan(se) else f" ({rounded(se, se)})"
    return rounded(value, se) + error + f" in {found.used:,}" * (found.used != count - found.failed)


def results_of(
    run: ExperimentRun,
    title: str,
    reference: str | None,
    level: float,
    appendix: Sequence[Section] = (),
    **fields: Any,
) -> Results:
    """The report of a run, from Python or from a command. ``fields`` are those of ``Results``."""
    section = Section(id="experiment", title=title, blocks=run.blocks(reference, level))
    return Results(title=title, seed=run.seed or 0, sections=[section, *appendix], **fields)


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
) -> DataFrame:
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
    columns = dict(zip(UNDERSTOOD, (estimate, se, df, low, high, p), strict=True))
    run = run_of(frame, truth, columns, method, by, replication)
    return run.performance(None if reference is None else str(reference), level)


def run_of(
    frame: Any,
    truth: Any,
    columns: dict[str, str | None],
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
    by = [by] if isinstance(by, str) else list(by)
    named = [*filter(None, [*columns.values(), method, replication]), *by]

    def usual(given: str | None, name: str) -> str | None:
        """The column for a role: the one given, or else an unclaimed one with the role's name."""
        return given or (name if name in frame.columns and name not in named else None)

    def label(name: str, value: Any) -> Any:
        return None if pd.isna(value) is True else label_of(name, value)

    method, replication = usual(method, "method"), usual(replication, "replication")
    columns = columns | {"estimate": usual(columns.get("estimate"), "estimate")}
    _require_columns(frame, named, truth)
    numbers = {role: _numbers(frame, name) for role in UNDERSTOOD if (name := columns.get(role))}
    if not numbers.keys() & outputs.RESULTS:
        raise ValueError("Name the column of estimates, of an interval's ends, or of p-values.")
    if truth is None and numbers.keys() & outputs.NEED_TRUTH:
        raise ValueError("Bias and coverage need the truth: give its value, or its column.")
    truths = _numbers(frame, truth) if isinstance(truth, str) else None
    constant = np.nan if truth is None or truths is not None else inputs.real("truth", truth)
    for name in filter(None, (method, replication)):
        if (blank := frame[name].isna()).any():
            raise ValueError(f"The column {name!r} has no value in {blank.sum():,} row(s).")
    indices = _codes(frame, by)
    require_few(indices.max() + 1)
    methods = _codes(frame, [method] if method else [])
    replications = _names(frame[replication]) if replication else None
    # In a condition where a method always fails, it has the measures that it has in the others.
    # A column's maximum is NaN only if the method never gives that output.
    largest = pd.DataFrame(numbers).groupby(methods).max()
    roles = [list(outputs.provided(each)) for each in largest.to_dict("records")]
    conditions: dict[int, Labels] = {}
    cells = []
    # Each cell's rows stay in the frame's order, by which they may be paired.
    for _, rows in sorted(frame.groupby([indices, methods]).indices.items()):
        index, first = int(indices[rows[0]]), rows[0]
        if index not in conditions:
            conditions[index] = {name: label(name, frame[name].iloc[first]) for name in by}
        name = str(frame[method].iloc[first]) if method else columns["estimate"] or "method"
        where = f"{name!r}{at(conditions[index])}"
        own = None if replications is None else replications[rows]
        if own is not None and (again := pd.Index(own).duplicated()).any():
            raise ValueError(
                f"{where} has two rows for replication {own[again][0]}. "
                "Remove the repeats, or name the column that tells them apart as the method or as "
                "a condition (by)."
            )
        values = outputs.provided({role: numbers[role][rows] for role in roles[methods[first]]})
        true = constant if truths is None else _single_truth(truths[rows], truth, where)
        errors = outputs.failures(values, {}, len(rows))
        cells.append(Outputs(index, name, "", true, len(rows), values, errors, {}, own))
    return ExperimentRun(list(conditions.values()), cells, None, [])


def _require_columns(frame: DataFrame, named: list[str], truth: Any) -> None:
    for name in [*named, *[truth][: isinstance(truth, str)]]:
        if (count := list(frame.columns).count(name)) != 1:
            listed = ", ".join(map(repr, frame.columns[:20]))
            raise ValueError(f"{count or 'No'} columns are named {name!r}. There are: {listed}.")
        if named.count(name) > 1:
            raise ValueError(f"The column {name!r} is named twice; give each column one role.")
    if frame.empty:
        raise ValueError("There are no rows of estimates.")


def _numbers(frame: DataFrame, name: str) -> Vector:
    column = frame[name]
    if column.dtype.kind not in "biuf":
        for value in column.dropna():
            if not isinstance(value, Real):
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
