"""What every study of a file shares: how it was asked for, and its account of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from bothways.analysis.observations import Units
from bothways.files import Dataset, python
from bothways.results.document import Results
from bothways.results.sections import Block, Cell, Heading, Section, Table, Text, text
from bothways.studies.engine import Engine, Outcome
from bothways.studies.running import StudyRun
from bothways.studies.study import Settings, Study

RUNS_SHOWN = 8


@dataclass(frozen=True)
class Request:
    """A file's data, and the ``command`` and ``settings`` that reproduce the run."""

    data: Dataset
    command: str
    settings: dict[str, Any]
    seed: int
    engine: Engine

    @cached_property
    def units(self) -> Units:
        """The rows that every split of this file keeps together."""
        data = self.data
        groups = data.group.values if data.group else None
        return Units.found(python.predictors(data), data.y.values, groups, data.dates)

    @property
    def grouping(self) -> str:
        """Why, in the words of the answer."""
        return _grouping(self.units, int(self.data.copies.sum()))

    def run(
        self, study: Study, settings: Settings | None = None, *, quick: bool = False
    ) -> Outcome:
        """``quick`` work would be done before a worker had loaded its libraries."""
        engine = replace(self.engine, jobs=1) if quick and self.engine.jobs else self.engine
        return engine.run([StudyRun(study, settings or Settings(), self.seed)])

    def results(self, outcome: Outcome, recipe: python.Recipe, **more: Any) -> Results:
        """The study's section, followed by its model in Python and the account of the file."""
        return outcome.results(
            title=f"{self.data.y.name} in {self.data.source.path.name}",
            command=self.command,
            seed=self.seed,
            settings=self.settings,
            rows=self.data.rows,
            appendix=[python.section(self.data, recipe), _account(self.data)],
            **more,
        )


def _grouping(units: Units, whole_copies: int) -> str:
    """Which rows the splits keep together, and why. ``whole_copies`` agree in every column."""
    if units.blocks:
        return (
            "The rows are a time series: each depends on its neighbours in time, which would give "
            f"it away in a random split. So they are split in {units.blocks} blocks of time, and "
            "every error is that on a period that the fit did not see."
        )
    if units.copies > whole_copies:
        which = "ties with another" if units.copies == 1 else "tie with others"
        which += " in the columns that are used"
    else:
        which = "is a copy of another" if units.copies == 1 else "are copies of others"
    remark = f"{units.copies:,} of the rows {which}. Equal rows would give each other away, so "
    return (remark + "they stay together in every split.") * bool(units.copies)


def answer(results: Results) -> list[str]:
    """The paragraphs with which the study's article opens, as plain text."""
    opening = takewhile(lambda b: not isinstance(b, Heading), results.sections[0].blocks[1:])
    return [plain(block) for block in opening if isinstance(block, Text)]


def plain(paragraph: Text) -> str:
    return "".join(
        span if isinstance(span, str) else "".join(span.model_dump().values())
        for span in paragraph.spans
    )


def overview(data: Dataset) -> Text:
    skipped = sum(map(len, data.left_out.values()))
    return text(
        "Using {rows:,} rows of `{file}`{sheet}; {skipped} left out.",
        rows=data.rows,
        file=data.source.path.name,
        sheet=f", sheet {data.sheet!r}" if data.sheet else "",
        skipped={0: "no line was", 1: "1 line was"}.get(skipped, f"{skipped:,} lines were"),
    )


def readings(data: Dataset) -> Table:
    """Each column's role and how it was read, or why it has none."""
    roles = [("response", data.y), *(("predictor", column) for column in data.x)]
    roles += [("groups", data.group)] if data.group else []
    rows: list[list[Cell]] = [[column.name, role, column.reading] for role, column in roles]
    rows.extend([name, "not used", reason] for name, reason in data.unused.items())
    return Table(
        id="columns",
        caption="How each column was read.",
        columns=["Column", "Role", "Read as"],
        rows=rows,
    )


def omissions(data: Dataset) -> Table:
    """The lines left out, by reason."""
    return Table(
        id="omissions",
        caption="Lines of the file that were left out.",
        columns=["Left out", "Count", "Lines"],
        rows=[[reason, len(lines), _runs(lines)] for reason, lines in data.left_out.items()],
    )


def _account(data: Dataset) -> Section:
    blocks: list[Block] = [overview(data), readings(data)]
    if data.left_out:
        every = sorted((line, why) for why, lines in data.left_out.items() for line in lines)
        listing = Table(
            id="lines-left-out",
            caption="Every line that was left out, and why.",
            columns=["Line", "Reason"],
            rows=[[line, why] for line, why in every],
            shown=False,
        )
        blocks += [omissions(data), listing]
    if any(why.startswith("no value") for why in data.left_out):
        blocks.append(
            text("""Rows with a missing value were left out, not filled in. If they differ from the
            others, the results describe only rows like those that remain.""")
        )
    return Section(id="data", title="The data", blocks=blocks)


def _runs(lines: Sequence[int]) -> str:
    """Such as "2, 5-9, …"."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    shown = [f"{a}-{b}" if a < b else str(a) for a, b in runs[:RUNS_SHOWN]]
    return ", ".join(shown + ["…"] * (len(runs) > RUNS_SHOWN))
