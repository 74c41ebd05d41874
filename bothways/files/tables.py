"""Finding the table in a file: its header, its rows of data, and the lines that are neither."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from statistics import median

import numpy as np

from bothways.files import grids
from bothways.files.cells import Cells
from bothways.files.numerals import Numerals, numeral
from bothways.files.sources import Roles, Source
from bothways.files.totals import summary_rows
from bothways.spec.inputs import Flags, Indices

HEADER_SEARCH = 200


@dataclass(frozen=True)
class Records:
    """The rows of data, column by column. ``skipped`` has the other lines, by reason."""

    source: Source
    sheet: str | None
    separator: str | None
    header_line: int
    headings: list[str]
    columns: list[Cells]
    lines: Indices
    skipped: dict[str, list[int]] = field(default_factory=dict)

    def find(self, name: str) -> int:
        """The position of a column, whatever the letter case and spacing of its name."""
        names = [column.name for column in self.columns]
        if name in names:
            return names.index(name)
        found = [
            index
            for index, (own, heading) in enumerate(zip(names, self.headings, strict=True))
            # NumPy starts its header with "# ".
            if folded(name) in map(folded, (own, heading, heading.removeprefix("# ")))
        ]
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

    def listed(self, names: Sequence[str]) -> tuple[str, ...]:
        """Names split at their commas, but for a column that really has one in its name."""
        known = {folded(name) for name in (*self.headings, *(c.name for c in self.columns))}
        return tuple(
            part
            for name in names
            for part in ([name] if folded(name) in known else name.split(","))
        )

    def without(self, rows: Flags, reason: str) -> "Records":
        if not rows.any():
            return self
        return replace(
            self,
            columns=[column.take(~rows) for column in self.columns],
            lines=self.lines[~rows],
            skipped={**self.skipped, reason: self.lines[rows].tolist()},
        )


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def read(source: Source, roles: Roles) -> Records:
    """The table that holds the columns of ``roles``."""
    grid = _pick_sheet(grids.read(source, roles.y), source, roles)
    top = _header_row(grid, source, roles)
    headings = [" ".join(cell.split()) for cell in grid.rows[top]]
    body, lines = grid.rows[top + 1 :], np.array(grid.lines[top + 1 :], dtype=np.intp)
    if not body:
        raise ValueError(f"{source.path} has no rows of data below line {grid.lines[top]}.")
    # NumPy starts its header with "# ", which among spaces looks like one more name.
    if grid.separator == " " and headings[0] == "#" and median(map(len, body)) < len(headings):
        del headings[0]
    grids.require_size(len(body), len(headings), source.path)
    transposed = zip_longest(*body, fillvalue="")
    columns = [
        Cells.of(name, Numerals.of(next(transposed, [""] * len(body))), source.missing)
        for name in _distinct_names(headings)
    ]
    above = {"above the header": grid.lines[:top]} if top else {}
    table = Records(
        source, grid.sheet, grid.separator, grid.lines[top], headings, columns, lines, above
    )
    response = table.find(roles.y)
    repeats = np.array([row == grid.rows[top] for row in body])
    table = table.without(repeats, "a repeat of the header")
    table = table.without(_notes(table, response), "no numbers, as in a note or a row of units")
    _require_aligned(table, body, lines)
    return table.without(summary_rows(table.columns), "a total or other summary")


def _pick_sheet(sheets: list[grids.Grid], source: Source, roles: Roles) -> grids.Grid:
    if len(sheets) == 1:
        return sheets[0]
    held = [max(_names_held(row, roles) for row in grid.rows[:HEADER_SEARCH]) for grid in sheets]
    best = [grid for grid, count in zip(sheets, held, strict=True) if count == max(held)]
    if len(best) > 1:
        raise ValueError(
            f"{'More than one' if max(held) else 'No'} sheet of {source.path} has the column "
            f"{roles.y!r}; pick one of {', '.join(repr(grid.sheet) for grid in best)} with --sheet."
        )
    return best[0]


def _names_held(row: list[str], roles: Roles) -> int:
    return len(set(map(folded, row)) & set(map(folded, roles.named)))


def _header_row(grid: grids.Grid, source: Source, roles: Roles) -> int:
    """The first wide row with the most words in it; a name that was asked for counts twice."""
    if source.header is not None:
        if source.header not in grid.lines:
            raise ValueError(f"--header names line {source.header}, which holds nothing.")
        return grid.lines.index(source.header)
    rows = grid.rows[:HEADER_SEARCH]
    filled = [sum(map(bool, row)) for row in rows]
    usual, width = median(filled[len(rows) // 2 :]), median(map(len, rows))

    def score(index: int) -> float:
        row, below = rows[index], rows[index + 1 : index + 2]
        # A title or a note that is split at its commas earns nothing for the extra pieces.
        words = min(sum(bool(cell) and not numeral(cell) for cell in row), usual)
        if not (points := words + _names_held(row, roles)) or filled[index] <= max(usual / 2, 1):
            return 0
        tie_breaks = (len(row) == width) + any(numeral(cell) for cells in below for cell in cells)
        return points + tie_breaks / 8

    scores = list(map(score, range(len(rows))))
    if not max(scores):
        raise ValueError(f"{source.path} has no header; add a first line that names its columns.")
    return scores.index(max(scores))


def _distinct_names(headings: list[str]) -> list[str]:
    counts = Counter(headings)
    return [
        heading if heading and counts[heading] == 1 else f"{heading} (column {place})".strip()
        for place, heading in enumerate(headings, start=1)
    ]


def _notes(table: Records, response: int) -> Flags:
    """Rows with words and no numbers that lie outside the data, and # comments within it."""
    numeric = [column for column in table.columns if column.numeric]
    if not numeric:
        return np.zeros(len(table.lines), dtype=bool)
    numberless = ~np.any([column.numerals.found for column in numeric], axis=0)
    misplaced = np.sum([column.words for column in numeric], axis=0)
    full = np.all([~c.marked for c in table.columns if c.marked.mean() < 0.5], axis=0)
    worded = np.any([column.words for column in table.columns], axis=0)
    # A full row with one word out of place is data with a slip in it, and must be an error.
    note = numberless & worded & ((misplaced > 1) | ~full)
    note &= (misplaced > 0) | table.columns[response].marked
    data = numberless & ~worded | note
    outside = np.logical_and.accumulate(data) | np.logical_and.accumulate(data[::-1])[::-1]
    comment = np.array([cell.startswith("#") for cell in table.columns[0].text], dtype=bool)
    return note & (outside | comment)


def _require_aligned(table: Records, body: list[list[str]], lines: Indices) -> None:
    """Refuse a row whose cells may have moved, as there is no telling which.

    That is a row longer than the header, or a shorter one where an empty cell would leave no trace.
    """
    width, kept = len(table.columns), set(table.lines.tolist())
    for row, line in zip(body, lines.tolist(), strict=True):
        if table.separator == " " and len(row) < width and line in kept:
            raise ValueError(
                f"Line {line} of {table.source.path} has {len(row)} cells, but the header has "
                f"{width}, and spaces do not show which are missing. Write NA for a missing value, "
                "and put quotes round any name that holds a space."
            )
        if any(row[width:]) and line in kept:
            raise ValueError(
                f"Line {line} of {table.source.path} has {len(row)} cells, but the header has "
                f"{width}; the first extra one is {next(filter(None, row[width:]))[:60]!r}. Put "
                f"quotes round any cell that holds {table.separator!r}, or name every column."
            )
