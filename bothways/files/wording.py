"""Words that the reports on a file share: the account of how it was read, and some phrases.

The articles import this module, so it must compute nothing: see the contracts in pyproject.toml.
"""

import re
from collections.abc import Sequence
from itertools import groupby, takewhile
from typing import TYPE_CHECKING

from bothways.results import Estimate, estimates
from bothways.results.document import Results
from bothways.results.sections import Block, Heading, Section, Table, Text, text
from bothways.studies.wording import sign, table

if TYPE_CHECKING:
    from bothways.files.datasets import Dataset
    from bothways.files.estimates import Estimates

RANGES_SHOWN = 8
"""The ranges of line numbers that are listed for one reason. A CSV table has all the lines."""


def account(data: "Dataset | Estimates") -> Section:
    """The report's last section, which says what became of each column and line of the file."""
    blocks: list[Block] = [overview(data), readings(data)]
    if data.left_out:
        rows = sorted([line, why] for why, lines in data.left_out.items() for line in lines)
        caption, columns = "Every line that was left out, and why.", ["Line", "Reason"]
        blocks += [omissions(data), table("lines-left-out", caption, columns, rows, shown=False)]
    if any(why.startswith("no value") for why in data.left_out):
        warning = """Rows with a missing value were left out, not filled in. If they differ from the
        others, the results describe only rows like those that remain."""
        blocks.append(text(warning))
    return Section(id="data", title="The data", blocks=blocks)


def overview(data: "Dataset | Estimates") -> Text:
    """One sentence with the numbers of rows used and of lines left out."""
    skipped = sum(map(len, data.left_out.values()))
    return text(
        "Using {rows:,} rows of `{file}`{sheet}; {skipped} left out.",
        rows=data.rows,
        file=data.source.path.name,
        sheet=f", sheet {data.sheet!r}" if data.sheet else "",
        skipped={0: "no line was", 1: "1 line was"}.get(skipped, f"{skipped:,} lines were"),
    )


def readings(data: "Dataset | Estimates") -> Table:
    """Each column's role and how it was read, or why it has none."""
    rows = [[column.name, role, column.reading] for role, column in data.roles]
    rows.extend([name, "not used", reason] for name, reason in data.unused.items())
    return table("columns", "How each column was read.", ["Column", "Role", "Read as"], rows)


def omissions(data: "Dataset | Estimates") -> Table:
    """The lines left out, by reason."""
    rows = [[reason, len(lines), _ranges(lines)] for reason, lines in data.left_out.items()]
    caption = "Lines of the file that were left out."
    return table("omissions", caption, ["Left out", "Count", "Lines"], rows)


def _ranges(lines: Sequence[int]) -> str:
    """Rising line numbers, written as "2, 5-9, …"."""
    # Along a run of consecutive numbers, a number less its position is constant.
    runs = [list(run) for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    shown = [f"{run[0][1]}-{run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs]
    return ", ".join(shown[:RANGES_SHOWN] + ["…"] * (len(runs) > RANGES_SHOWN))


def grouping(data: "Dataset") -> str:
    """Which rows the splits keep together, and why; empty if no rows depend on each other."""
    units = data.units
    if units.blocks:
        return (
            "The rows are a time series: each depends on its neighbours in time, which would give "
            f"it away in a random split. So they are split in {units.blocks} blocks of time, and "
            "every error is that on a period that the fit did not see."
        )
    # Rows are called copies only if they agree in the file's unused columns too.
    if units.copies > data.copies.sum():
        which = "ties with another" if units.copies == 1 else "tie with others"
        which += " in the columns that are used"
    else:
        which = "is a copy of another" if units.copies == 1 else "are copies of others"
    remark = f"{units.copies:,} of the rows {which}. Equal rows would give each other away, so "
    return (remark + "they stay together in every split.") * bool(units.copies)


def on_grouping(data: "Dataset") -> list[Text]:
    """The remark of ``grouping`` as a paragraph, if there is one."""
    return [text(remark)] if (remark := grouping(data)) else []


def answer(results: Results) -> list[str]:
    """The paragraphs with which the report's first article opens, for the terminal."""
    opening = takewhile(lambda b: not isinstance(b, Heading), results.sections[0].blocks[1:])
    return [plain(block) for block in opening if isinstance(block, Text)]


def plain(paragraph: Text) -> str:
    """A paragraph without its markup."""
    return "".join(
        span if isinstance(span, str) else "".join(span.model_dump().values())
        for span in paragraph.spans
    )


def with_error(value: float, se: float) -> Estimate:
    """A cross-validated error, which prints as "1.23 ± 0.04". Its ``se`` gives no interval."""
    return Estimate(value, se, float("nan"), float("nan"))


def removed(error: float, of_mean: float) -> str:
    """The share of the mean's error that a model removes, which never rounds up to all of it."""
    return "over 99.9%" if error < of_mean / 1000 else f"{1 - error / of_mean:.1%}"


def paired(gain: Estimate | None) -> str:
    """A sentence on whether a gain in error is more than chance; empty if it has no interval."""
    if gain is None:
        return ""
    finding = {1: "lies above zero", -1: "lies below zero", 0: "holds zero, so it may be chance"}
    return (
        f" The paired 95% interval for that gain in MSE, {interval(gain)}, {finding[sign(gain)]}."
    )


def interval(term: Estimate) -> str:
    """An interval with true minus signs, as the numbers around it have."""
    return re.sub(r"(?<!e)-", "−", estimates.interval(term))
