"""A run's estimates, with their tables, plots and report, whether simulated here or elsewhere.

``Experiment.run`` makes an ``ExperimentRun`` by simulating, and ``frames`` makes one from a data
frame. From there on both take one path. pandas is loaded only when a frame is asked for.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np

from bothways import inputs
from bothways.experiments import article, outputs, plots
from bothways.experiments.conditions import Labels, factors_of, only_match, shown
from bothways.experiments.measures import (
    COLUMNS,
    Performance,
    checked_level,
    differences,
    grouped,
    measures_of,
    own_measures,
    performances,
    require_measure,
)
from bothways.experiments.outputs import Messages, Outputs
from bothways.experiments.replications import Replay
from bothways.experiments.tables import PaperTable, Remarked, bracketed
from bothways.results import Check
from bothways.results.display import DataFrame, text_table
from bothways.results.document import CheckRecord, Results
from bothways.results.sections import Block, Panel, Section

ROWS_SHOWN = 40

OwnMeasures: TypeAlias = Mapping[str, Callable[[Any], Any]] | None


@dataclass(frozen=True, repr=False, eq=False)
class ExperimentRun(Remarked):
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
        ['bias', 'empirical_se', 'mse', 'rmse', 'median_bias', 'median_absolute_error', 'failure']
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
        """A row for each fit: its condition, method, replication, outputs, error and warnings.

        If the truth differs between replications, it is a column too.
        """
        cells = self.cells
        counts = [cell.count for cell in cells]

        def numbers(name: str) -> Any:
            parts = [np.where(c.usable(name), c.values.get(name, np.nan), np.nan) for c in cells]
            return np.concatenate(parts)

        notes = {
            "error": np.concatenate([_by_row(cell.errors, cell.count) for cell in cells]),
            "warnings": np.concatenate([_by_row(cell.warnings, cell.count) for cell in cells]),
        }
        if any(cell.truth_varies for cell in cells):
            truths = [np.broadcast_to(cell.truth, cell.count) for cell in cells]
            notes = {"truth": np.concatenate(truths)} | notes
        taken = {*notes, "replication", "method", "estimand"}
        names = outputs.in_order([name for cell in cells for name in cell.values])
        own = {f"output_{name}" if name in taken else name: numbers(name) for name in names}
        numbered = [np.arange(c.count) if c.replications is None else c.replications for c in cells]
        replications = np.concatenate(numbered)
        return self._frame(cells, counts, {"replication": replications, **own, **notes})

    def performance(
        self,
        reference: str | None = None,
        level: float = 0.95,
        *,
        measure: str | None = None,
        measures: OwnMeasures = None,
    ) -> DataFrame:
        """Every measure that the methods' outputs allow, with its Monte Carlo error.

        Args:
            reference: The method against which ``relative_precision`` is taken.
            level: That of the methods' intervals and tests.
            measure: One measure, in place of them all.
            measures: Further measures of your own, by name. Each is a function that returns a
                number. It gets the fits that worked, of one method in one condition, as a data
                frame of the outputs and the ``truth``. Its error comes from 1,000 resamples.

        Returns:
            A row for each condition, method and measure. It has the ``value``, its standard error
            ``se``, a 95% interval from ``low`` to ``high``, and the counts of replications that
            were ``used`` and that ``failed``. An extra output uses the fits that have it.

        Notes:
            Write θ for the truth and θ̂ for the estimate. Every measure is a fraction, and never a
            percentage.

            - ``bias`` is the mean of θ̂ − θ, and ``relative_bias`` is that over θ. Where θ is 0, or
              varies to both sides of 0, asking for a relative bias is an error.
            - ``empirical_se`` is the standard deviation of θ̂.
            - ``mse`` is the mean of (θ̂ − θ)², and ``rmse`` is its root.
            - ``median_bias`` and ``median_absolute_error`` are the medians of θ̂ − θ and of its
              size.
            - ``model_se`` is the root of the mean of se², and ``se_error`` is that over
              ``empirical_se``, less 1.
            - ``coverage`` is the share of intervals that hold θ, and ``bias_eliminated_coverage``
              the share that hold the mean of θ̂.
            - ``width`` is the intervals' mean length. ``unbounded`` is the share that reach to
              infinity, any one of which makes ``width`` infinite. It is listed if there is such an
              interval, or if you ask for it.
            - ``rejection`` is the share with p ≤ 1 − ``level``, or without ``p`` the share of
              intervals that leave out 0.
            - ``relative_precision`` is the variance of the ``reference`` method's θ̂ over this
              one's, less 1.
            - ``failure`` is the share of replications that failed.

            If the truth varies, ``empirical_se``, ``se_error`` and ``relative_precision`` use the
            spread of θ̂ − θ, and θ plus the bias stands for the mean of θ̂. An empty confidence set
            misses, rejects and has a width of 0.

            Some estimators have no mean, and the medians are for those. The print-out and the
            report warn you if up to five estimates, each over ten interquartile ranges from the
            median, make up most of the squares about it. The report then also plots the medians,
            and ranks the methods by ``median_absolute_error``.

            A measure of your own may return NaN where it is undefined. It has no error if it is not
            finite on some resample, or is the same on all. The bootstrap fails for an extreme such
            as a maximum.
        """
        own = own_measures(measures, self.conditions)
        return self._listing(list(performances(self.cells, reference, level, measure, own)))

    def compare(
        self, a: str, b: str, level: float = 0.95, *, measures: OwnMeasures = None
    ) -> DataFrame:
        """Each measure of method ``a`` less that of ``b``, on the replications where both worked.

        Args:
            a: A method's name.
            b: Another's.
            level: That of the methods' intervals and tests.
            measures: As for ``performance``. Both methods are resampled alike.

        Returns:
            The columns of ``performance``. The errors allow for the methods' sharing their data.
            An extra output is compared on the replications where both have it.
        """
        own = own_measures(measures, self.conditions)
        return self._listing(list(differences(self.cells, a, b, level, own)))

    def table(
        self,
        names: str | Sequence[str],
        *,
        digits: int | None = None,
        percent: str | Sequence[str] = (),
        measures: OwnMeasures = None,
        reference: str | None = None,
        level: float = 0.95,
    ) -> PaperTable:
        """A table for a paper, with a column for each of some measures, as "value (se)".

        Args:
            names: The measures.
            digits: The decimal places. By default each number has those that its error supports.
            percent: The measures to show as percentages, which have two decimal places fewer.
            measures: As for ``performance``. Those that are among the ``names`` are shown.
            reference: As for ``performance``.
            level: As for ``performance``.

        Returns:
            A row for each condition and method, with the count of failed fits if there are any. It
            prints, and has ``to_frame()`` and ``to_latex()``.
        """
        names, percent = listed(names), listed(percent)
        if not names or not all(isinstance(name, str) for name in names):
            raise TypeError('Name the measures, as in run.table(["bias", "coverage"]).')
        for name in (name for name in percent if name not in names):
            raise ValueError(f"percent has {name!r}, which is not among the table's measures.")
        digits = None if digits is None else inputs.whole("digits", digits, least=0, most=15)
        own, titles = own_measures(measures, self.conditions), {}
        # The methods that a reader compares stand together, which are those of one estimand.
        cells = [c for each in grouped(self.cells, lambda c: c.key[:2]).values() for c in each]
        leading, rows = self._labelled(cells)
        for name in dict.fromkeys(names):
            found = {p.key: p for p in performances(self.cells, reference, level, name, own)}
            unit = " (%)" * (name in percent)
            titles[name + unit] = next(iter(found.values())).definition.title + unit
            for cell, row in zip(cells, rows, strict=True):
                row.append(_printed(found.get(cell.key), cell.count, digits, name in percent))
        failed = [cell.count - cell.worked.sum() for cell in cells]
        if any(failed) and "failure" not in names:
            titles["failed fits"] = "Failed fits"
            rows = [[*row, f"{count:,}"] for row, count in zip(rows, failed, strict=True)]
        at_risk = self.cells if set(names) & set(article.MEANS_OF_ESTIMATES) else []
        return PaperTable(leading, titles, rows, article.remark_on_wild(self, at_risk))

    def replay(self, replication: int, /, **condition: Any) -> Any:
        """The data that the methods had in one replication.

        Args:
            replication: Its number in ``estimates``, from 0.
            **condition: Enough values to pick a condition.

        Returns:
            What ``generate`` returned. From a batch, it is this replication's row of each array.

        Notes:
            It is an error if something that ``generate`` uses has changed since the run.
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
        measures: OwnMeasures = None,
    ) -> Panel:
        """What ``bw.plot(run, ...)`` draws: a measure across the conditions.

        Args:
            measure: By default, the first of your own ``measures``, or else of the table's.
            kind: "curve", "lollipop", "nested-loop" or "zip". By default it suits the conditions.
            x: The condition along the x axis of a curve.
            where: The part to show: a value, or a list, for any condition, "method" or "estimand".
            reference: As for ``performance``.
            level: As for ``performance``.
            measures: As for ``performance``.

        Returns:
            A panel, which a study's ``Figure`` can hold too.

        Notes:
            A curve shows the measure against one condition. A lollipop plot, for a few conditions,
            has a stem from the ideal value to each method's. A nested loop, for many, has a step
            for each, above a key to their values. A zip plot stacks one method's intervals in one
            condition, with those that miss on top. An infinite width stands on a line marked
            "infinity".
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
            require_measure("coverage", chosen)
            return plots.zips(self.conditions, chosen, checked_level(level))[0]
        if len(estimands := dict.fromkeys(cell.estimand for cell in chosen)) > 1:
            raise ValueError(f"Pick one of the estimands {list(estimands)}, with where=.")
        # The reference is needed for a relative precision, even if it is not shown.
        keys = {cell.key for cell in chosen}
        wanted = keys | {(condition, estimand, reference) for condition, estimand, _ in keys}
        cells = [cell for cell in self.cells if cell.key in wanted]
        own = own_measures(measures, self.conditions)
        measure = measure or next(iter(own or measures_of(first)))
        found = performances(cells, reference, level, measure, own)
        return plots.Chart(self, [each for each in found if each.key in keys], level).panel(kind, x)

    def blocks(
        self, reference: str | None = None, level: float = 0.95, measures: OwnMeasures = None
    ) -> list[Block]:
        """The text, tables and figures of the report, for a study's article to yield."""
        own = own_measures(measures, self.conditions)
        return article.Article(self, reference, level, own).blocks()

    def report(
        self,
        out: str | os.PathLike[str],
        *,
        title: str = "A simulation study",
        reference: str | None = None,
        level: float = 0.95,
        checks: Mapping[str, Check] | None = None,
        measures: OwnMeasures = None,
    ) -> Path:
        """Write the design, a table for each measure, the failures and the plots.

        Args:
            out: The folder. Each table is there as CSV and LaTeX, and each figure as PNG and PDF.
            title: The heading of the page.
            reference: As for ``performance``.
            level: As for ``performance``.
            checks: Results of checks by name, whose verdicts then open the page.
            measures: As for ``performance``. Each gets a table and a plot.

        Returns:
            The path of the page.

        Notes:
            The report opens by saying which method has the least RMSE, which covers most often, and
            which coverages are off their level. These statements are read from the 95% intervals of
            ``performance`` and ``compare``, which are not corrected for the number of conditions.
            The report plots the first three estimands, and leaves a table or a plot of over 2,000
            conditions to its CSV files.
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
        blocks = self.blocks(reference, level, measures)
        results = results_of(self, title, blocks, command=command, checks=records)
        return reports.write(results, out)

    def to_frame(self) -> DataFrame:
        return self.performance()

    def summary(self, level: float = 0.95) -> str:
        """The printed table, for intervals and tests at another ``level``."""
        return f"{text_table(*self._table(level))}\n\n{self._remark}".rstrip()

    @cached_property
    def _remark(self) -> str:  # type: ignore[override]
        """Any warning about the numbers that are printed."""
        return article.remark_on_wild(self, self.cells[:ROWS_SHOWN])

    def _labelled(self, cells: Sequence[Outputs]) -> tuple[list[str], list[list[str]]]:
        """The start of a printed table: the columns that tell the cells apart, and their rows."""
        factors, named = factors_of(self.conditions), any(cell.estimand for cell in cells)
        rows = [
            [shown(self.conditions[cell.condition].get(name)) for name in factors]
            + [*[cell.estimand] * named, cell.method]
            for cell in cells
        ]
        return [*factors, *["estimand"] * named, "method"], rows

    def _table(self, level: float = 0.95) -> tuple[list[str], list[list[str]]]:
        cells = self.cells[:ROWS_SHOWN]
        found = list(performances(cells, None, level))
        by_cell = {(each.key, each.measure): each for each in found}
        definitions = {each.measure: each.definition for each in found}
        main = [name for name, each in definitions.items() if name in article.MAIN or each.is_extra]
        columns, rows = self._labelled(cells)
        columns += [*main, "failed"]
        for cell, row in zip(cells, rows, strict=True):
            row += [_printed(by_cell.get((cell.key, name)), cell.count) for name in main]
            row.append(f"{by_cell[cell.key, 'failure'].failed:,} of {cell.count:,}")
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


def listed(names: Any) -> list[Any]:
    """One name, or several, as a list."""
    return list(names) if np.iterable(names) and not isinstance(names, str) else [names]


def _printed(found: Performance | None, count: int, *style: Any) -> str:
    """A measure as "0.85 (0.01)". Its count follows, unless the column of failures implies it."""
    if found is None or np.isnan(found.estimate.value):
        return "–"
    implied = found.used == count - found.failed or found.measure == "failure"
    return bracketed(found.estimate, *style) + f" in {found.used:,}" * (not implied)


def results_of(
    run: ExperimentRun,
    title: str,
    blocks: list[Block],
    appendix: Sequence[Section] = (),
    **fields: Any,
) -> Results:
    """The report of a run, from Python or from a command. ``fields`` are those of ``Results``."""
    section = Section(id="experiment", title=title, blocks=blocks)
    return Results(title=title, seed=run.seed or 0, sections=[section, *appendix], **fields)
