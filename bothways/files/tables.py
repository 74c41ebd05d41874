"""Finding the table in a file: its header, its rows of data, and the lines that are neither.

Files come with titles above the header, notes below the data, and totals among the rows. Each such
line is left out and recorded with its reason, so that no line of the file goes unaccounted for. A
line that might be data with a slip in it is kept, and ``columns`` then refuses it by its number.
"""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import median

import numpy as np

from bothways.files import grids
from bothways.files.cells import ABSENT, MARKERS, Cells, numeral
from bothways.files.grids import Grid, Source
from bothways.inputs import Flags, Indices, Matrix, Vector

HEADER_SEARCH = 200
"""The header is looked for among this many of the first rows."""

_TOTAL = re.compile(
    r"\b(?:(?:sub-?)?total(?:s|e|es)?|sum|summe|gesamt|somme|suma|totaal|overall)\b", re.IGNORECASE
)
_STATISTICS: dict[str, Callable[[Vector], float]] = {
    "mean|average|avg": np.mean,
    "median": np.median,
    "min|minimum": np.min,
    "max|maximum": np.max,
    "sd|std|stdev|std dev|standard deviation": lambda values: values.std(ddof=1),
    "count|n": len,
}
_STATISTIC = re.compile(f"(?:{'|'.join(f'({names})' for names in _STATISTICS)})[.:]?", re.I)


@dataclass(frozen=True)
class Records:
    """The rows of data, column by column.

    ``headings`` are the header's cells, which may repeat or be empty, unlike the columns' names.
    ``lines`` has each row's line in the file, and ``skipped`` has the other lines, by reason.
    ``empty`` has those below the header that are a row of empty cells.
    """

    source: Source
    sheet: str | None
    separator: str | None
    header_line: int
    headings: list[str]
    columns: list[Cells]
    lines: Indices
    skipped: dict[str, list[int]]
    empty: Sequence[int] = ()

    def find(self, name: str) -> int:
        """The position of a column, whatever the letter case and spacing of its name."""
        names = [column.name for column in self.columns]
        if name in names:
            return names.index(name)
        # NumPy starts its header with "# ".
        headings = zip(names, self.headings, strict=True)
        spellings = [map(folded, (own, top, top.removeprefix("# "))) for own, top in headings]
        found = [index for index, each in enumerate(spellings) if folded(name) in each]
        if len(found) == 1:
            return found[0]
        if found:
            choices = " or ".join(repr(names[index]) for index in found)
            raise ValueError(f"Several columns are named {name!r}; name one as {choices}.")
        near = difflib.get_close_matches(folded(name), map(folded, names), n=1, cutoff=0.5)
        hint = f" Did you mean {names[list(map(folded, names)).index(near[0])]!r}?" if near else ""
        listed = ", ".join(repr(name[:60]) for name in names[:20]) + ", …" * (len(names) > 20)
        raise ValueError(
            f"{self.source.path} has no column {name!r}.{hint} Its header, on line "
            f"{self.header_line}, has {listed}."
            + ("" if near else " If those are not its columns, give --header LINE or --separator.")
        )

    def find_all(self, names: Sequence[str]) -> list[int]:
        """The positions of columns. A name is split at its commas, unless it is a column's own."""
        known = {folded(name) for name in (*self.headings, *(c.name for c in self.columns))}
        lists = ([name] if folded(name) in known else name.split(",") for name in names)
        return [self.find(name) for each in lists for name in each]

    def without(self, rows: Flags, reason: str) -> "Records":
        """The other rows, with these recorded as skipped for the ``reason``."""
        if not rows.any():
            return self
        columns = [column.take(~rows) for column in self.columns]
        skipped = self.skipped | {reason: self.lines[rows].tolist()}
        return replace(self, columns=columns, lines=self.lines[~rows], skipped=skipped)


def folded(name: str) -> str:
    """A name without its letter case and spacing, for comparing it with another."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def read(source: Source, names: Sequence[str], *, subtotals: bool = True) -> Records:
    """The table that holds the columns with these ``names``, of which the first is the response.

    Without ``subtotals``, rows that share a label such as "total" are data, whatever they sum to.
    """
    grid = _pick_sheet(grids.read(source, names[0]), source, names)
    top = _header_row(grid, source, names)
    headings = [" ".join(cell.split()) for cell in grid.rows[top]]
    body, lines = grid.rows[top + 1 :], np.array(grid.lines[top + 1 :], dtype=np.intp)
    if not body:
        raise ValueError(f"{source.path} has no rows of data below line {grid.lines[top]}.")
    # NumPy starts its header with "# ", which among spaces looks like one more name.
    if grid.separator == " " and headings[0] == "#" and median(map(len, body)) < len(headings):
        del headings[0]
    # R's write.table numbers the rows, and gives that column no heading.
    if all(len(row) == len(headings) + 1 and row[0] == str(n) for n, row in enumerate(body, 1)):
        headings.insert(0, "")
    grids.require_size(len(body), len(body) * len(headings), source.path)
    transposed = zip_longest(*body, fillvalue="")
    columns, counts = [], Counter(headings)
    for place, heading in enumerate(headings, start=1):
        name = heading if heading and counts[heading] == 1 else f"{heading} (column {place})"
        columns.append(Cells.of(name.strip(), next(transposed, [""] * len(body)), source.missing))
    header, above = grid.lines[top], {"above the header": grid.lines[:top]} if top else {}
    table = Records(source, grid.sheet, grid.separator, header, headings, columns, lines, above)
    table = replace(table, empty=[line for line in grid.empty if line > header])
    response = table.find(names[0])
    repeats = np.array([row == grid.rows[top] for row in body])
    table = table.without(repeats, "a repeat of the header")
    table = table.without(_notes(table, response), "no numbers, as in a note or a row of units")
    _require_aligned(table, body, lines)
    return table.without(_summaries(table.columns, subtotals), "a total or other summary")


def _pick_sheet(sheets: list[Grid], source: Source, names: Sequence[str]) -> Grid:
    """The one sheet that has a row with the most of the ``names`` in it."""
    held = [max(_names_held(row, names) for row in grid.rows[:HEADER_SEARCH]) for grid in sheets]
    best = [grid for grid, count in zip(sheets, held, strict=True) if count == max(held)]
    if len(best) > 1:
        raise ValueError(
            f"{'More than one' if max(held) else 'No'} sheet of {source.path} has the column "
            f"{names[0]!r}; pick one of {', '.join(repr(one.sheet) for one in best)} with --sheet."
        )
    return best[0]


def _names_held(row: Sequence[str], names: Sequence[str]) -> int:
    return len(set(map(folded, row)) & set(map(folded, names)))


def _header_row(grid: Grid, source: Source, names: Sequence[str]) -> int:
    """The index of the header: the first wide row with the most words in it.

    A name that was asked for counts twice. A tie goes to a row of the usual width that has numbers
    below it; each of those counts for less than a word.
    """
    if source.header is not None:
        if source.header not in grid.lines:
            raise ValueError(f"--header names line {source.header}, which holds nothing.")
        return grid.lines.index(source.header)
    rows = grid.rows[:HEADER_SEARCH]
    filled = [sum(map(bool, row)) for row in rows]
    usual, width = median(filled[len(rows) // 2 :]), median(map(len, rows))
    no_words = ABSENT | MARKERS | {marker.lower() for marker in source.missing}

    def score(index: int) -> float:
        row, below = rows[index], rows[index + 1 : index + 2]
        # A title or a note that is split at its commas earns nothing for the extra pieces.
        words = min(sum(cell.lower() not in no_words and not numeral(cell) for cell in row), usual)
        if not (points := words + _names_held(row, names)) or filled[index] <= max(usual / 2, 1):
            return 0
        tie_breaks = (len(row) == width) + any(numeral(cell) for cells in below for cell in cells)
        return points + tie_breaks / 8

    scores = list(map(score, range(len(rows))))
    if max(filled) == 1:  # A table of one column has no wide row.
        scores = [_names_held(row, names) for row in rows]
    if not max(scores):
        raise ValueError(f"{source.path} has no header; add a first line that names its columns.")
    return scores.index(max(scores))


def _notes(table: Records, response: int) -> Flags:
    """The rows that are notes, such as a row of units or a footnote.

    A note has words and no numbers. It lies above or below all the data, unless it starts with "#".
    """
    numeric = [column for column in table.columns if column.numeric]
    if not numeric:
        return np.zeros(len(table.lines), dtype=bool)
    numberless = ~np.any([column.numbers for column in numeric], axis=0)
    misplaced = np.sum([column.words for column in numeric], axis=0)
    full = np.all([~c.marked for c in table.columns if c.marked.mean() < 0.5], axis=0)
    worded = np.any([column.words for column in table.columns], axis=0)
    # A full row with one word out of place is data with a slip in it, and must be an error.
    note = numberless & worded & ((misplaced > 1) | ~full)
    # Otherwise it starts in the first column, unlike a failed fit with a word on why it failed.
    note &= (misplaced > 0) | (table.columns[response].marked & table.columns[0].words)
    no_data = numberless & ~worded | note
    outside = np.logical_and.accumulate(no_data) | np.logical_and.accumulate(no_data[::-1])[::-1]
    comment = table.columns[0].where(lambda cell: cell.startswith("#"), note)
    return note & (outside | comment)


def _require_aligned(table: Records, body: Sequence[Sequence[str]], lines: Indices) -> None:
    """Refuse a row whose cells may have moved, as there is no telling which.

    That is a row longer than the header, or a shorter one where an empty cell would leave no trace.
    """
    width, spaced = len(table.columns), table.separator == " "
    uneven = np.fromiter(map(len, body), int) != width
    for place in np.flatnonzero(uneven & np.isin(lines, table.lines)).tolist():
        row, extra = body[place], next(filter(None, body[place][width:]), "")
        fault = f"Line {lines[place]} of {table.source.path} has {len(row)} cells, but the header"
        if spaced and len(row) < width:
            raise ValueError(
                f"{fault} has {width}, and spaces do not show which are missing. Write NA for a "
                "missing value, and put quotes round any name that holds a space."
            )
        if extra:
            raise ValueError(
                f"{fault} has {width}; the first extra one is {extra[:60]!r}. Put quotes round "
                f"any cell that holds {table.separator!r}, or name every column."
            )


def _summaries(columns: list[Cells], subtotals: bool) -> Flags:
    """The rows that summarise others: totals anywhere, and means and the like at the foot.

    A label alone proves nothing: Total is a company, Max a name, and a knee replacement is total or
    partial. So the row's numbers must bear the label out. The ``plain`` rows have no such label.
    """
    rows = len(columns[0].text)
    numeric = [column for column in columns if column.numeric]
    if not numeric or rows < 3:
        return np.zeros(rows, dtype=bool)
    values = np.array([column.likeliest for column in numeric]).T
    values[np.isinf(values)] = np.nan
    footer = _footer(columns)
    # A longer cell is prose that has the word "total" in it.
    totals = [c.where(lambda t: len(t) < 40 and _TOTAL.search(t), c.words) for c in columns]
    totals = [labelled & (subtotals or labelled.sum() < 2) for labelled in totals]
    plain = ~np.any(totals, axis=0)
    plain[list(footer)] = False
    summary = np.zeros(rows, dtype=bool)
    with np.errstate(all="ignore"):
        for column, labelled in zip(columns, totals, strict=True):
            summary |= _borne_out(labelled, plain, values)
            # Below the last plain row, the word Total in a column of numbers needs no proof.
            if column.numeric:
                summary |= labelled & ~np.logical_or.accumulate(plain[::-1])[::-1]
        for row, statistic in footer.items():
            present = [part[~np.isnan(part)] for part in values[plain].T]
            expected = np.array([statistic(part) if len(part) > 1 else np.nan for part in present])
            summary[row] |= _matches(values[row], expected)
        summary[-1] |= _sums_up(values[-1], values[:-1][plain[:-1]])
    return summary


def _footer(columns: list[Cells]) -> dict[int, Callable[[Vector], float]]:
    """The statistic that each of the last rows names, as far up as they are all summaries."""
    footer = {}
    for row in reversed(range(len(columns[0].text))[-10:]):
        cells = [column.text[row] for column in columns]
        # A label that other rows share is a category.
        named = [(c, name) for c in columns if (name := _STATISTIC.fullmatch(c.text[row]))]
        lone = (name for c, name in named if c.words[row] and (c.text == name[0]).sum() == 1)
        if found := next(lone, None):
            footer[row] = list(_STATISTICS.values())[(found.lastindex or 1) - 1]
        elif not any(map(_TOTAL.search, cells)):
            break
    return footer


def _borne_out(labelled: Flags, plain: Flags, values: Matrix) -> Flags:
    """The labelled rows if each sums the rows just above it or all rows; else at most the last."""
    summary = np.zeros_like(labelled)
    if not labelled.any() or not plain.any():
        return summary
    rows, data = np.flatnonzero(labelled), values[plain]
    starts = np.r_[0, rows[:-1] + 1]
    sums = np.nansum(data, axis=0)
    if all(
        _matches(values[row], sums) or _matches(values[row], np.nansum(values[start:row], axis=0))
        for start, row in zip(starts, rows, strict=True)
    ):
        return labelled
    # A lone last row may mix sums with means, sum digits that are not shown, or be out of date.
    if len(rows) == 1 and not plain[rows[0] :].any():
        last, largest = values[rows[0]], np.abs(np.nan_to_num(data)).max(axis=0)
        means = sums / (~np.isnan(data)).sum(axis=0)
        near_sums = np.where(np.abs(last - sums) < 0.02 * largest, last, means)
        summary[rows[0]] = (np.abs(last) > 2 * largest).any() or _matches(last, near_sums)
    return summary


def _sums_up(last: Vector, above: Matrix) -> bool:
    """Whether a last row with no known label holds the sums of the rows above."""
    sizes = np.abs(above)
    beyond = (np.abs(last) > np.fmax.reduce(sizes, initial=0)) & (np.sum(sizes > 0, axis=0) >= 5)
    return _matches(last, np.where(beyond, np.sum(above, axis=0, where=sizes > 0), np.nan))


def _matches(row: Vector, expected: Vector) -> bool:
    """Whether most numbers of ``row`` are the expected ones, to the digits shown."""
    decimals = [len(repr(value).removesuffix(".0").partition(".")[2]) for value in row.tolist()]
    # Half a unit in the last digit shown, and a little for terms that were rounded themselves.
    close = np.abs(row - expected) <= 0.51 * 0.1 ** np.array(decimals) + 1e-4 * np.abs(expected)
    return bool(2 * close.sum() > (~np.isnan(row)).sum())
