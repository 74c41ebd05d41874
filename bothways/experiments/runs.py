"""What came of an experiment: its estimates, and the tables, plots and report of them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bothways import inputs
from bothways.experiments import article, plots
from bothways.experiments.conditions import Labels, factors_of, only_match, shown
from bothways.experiments.measures import COLUMNS, Performance, differences, performances
from bothways.experiments.outputs import Messages, Outputs, in_order
from bothways.experiments.replications import Replay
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
        edges = np.cumsum([0, *counts])

        def numbers(name: str) -> Any:
            column = np.full(edges[-1], np.nan)
            for cell, start in zip(cells, edges, strict=False):
                if name in cell.values:
                    own = column[start:][: cell.count]
                    np.copyto(own, cell.values[name], where=cell.usable(name))
            return column

        def texts(each: Iterable[Messages]) -> Any:
            column = np.full(edges[-1], None, dtype=object)
            for messages, start in zip(each, edges, strict=False):
                for message in sorted(messages):
                    rows = start + messages[message]
                    longer = {old: f"{old}\n{message}" for old in set(column[rows])}
                    column[rows] = [longer[old] if old else message for old in column[rows]]
            return column

        notes = {
            "error": texts(cell.errors for cell in cells),
            "warnings": texts(cell.warnings for cell in cells),
        }
        taken = {*notes, "replication", "method", "estimand"}
        outputs = in_order([name for cell in cells for name in cell.values])
        own = {f"output_{name}" if name in taken else name: numbers(name) for name in outputs}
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
        return plots.panel(self, measure, kind, x, where or {}, reference, level)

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
