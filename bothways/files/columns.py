"""Giving a column its meaning: numbers, dates or categories. Nothing ambiguous is guessed."""

import re
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bothways.files import dates
from bothways.files.cells import Cells
from bothways.files.formulas import Uncalculated
from bothways.files.numerals import Numerals, numeral
from bothways.files.tables import Records, folded
from bothways.spec.inputs import Flags, Vector

Kind: TypeAlias = Literal["number", "date", "category"]

MAX_MAGNITUDE = 1e75
"""A standard error of a squared error takes fourth powers, which must fit in a float."""

_CODE = re.compile(r"-(?:1|9)|-?(?:9{2,7}(?:\.9+)?|9{1,6}[78]|7{3,7}|8{3,7})").fullmatch


@dataclass(frozen=True, eq=False)
class Column:
    """Floats, or strings for a category. ``reading`` tells the user how the cells were read."""

    name: str
    kind: Kind
    values: NDArray[Any]
    missing: Flags
    reading: str


def kind_of(cells: Cells) -> Kind:
    if cells.numeric:
        numbered = dates.numbered(cells.name, cells.distinct(cells.numerals.found))
        return "date" if numbered else "number"
    words = cells.distinct(cells.words)
    return "date" if words and 2 * sum(map(dates.is_date, words)) >= len(words) else "category"


def require_calculated(table: Records, cells: Cells) -> None:
    """Refuse a column with formulas that have no values."""
    if table.sheet is not None and Uncalculated in set(map(type, cells.text)):
        rows = np.array([isinstance(cell, Uncalculated) for cell in cells.text])
        remedy = "Open the workbook in a spreadsheet program, recalculate it and save it."
        raise _at(table, cells, rows, "is a formula that was never calculated", remedy)


def numbers(table: Records, cells: Cells, others: list[Cells]) -> Column:
    """``others`` are the numeric columns in use, which may show what the decimal mark is."""
    mark = table.source.decimal or _decimal_mark(table, cells, others)
    values = cells.numerals.comma if mark == "comma" else cells.numerals.point
    unit = cells.numerals.unit
    if (stray := np.isnan(values) & ~cells.marked).any():
        cell = cells.first(stray)
        fault, remedy = "is not a number", _ways_out(cells, cell)
        if cells.numerals.found[stray.argmax()]:
            fault = f"is not a number if the decimal mark is a {mark}"
            remedy = "Write the column one way, and name its mark with --decimal point|comma."
        elif numeral(cell):
            fault = f"is not {f'in {unit!r}' if unit else 'a bare number'} as the other cells are"
        raise _at(table, cells, stray, fault, remedy)
    if (huge := np.abs(values) > MAX_MAGNITUDE).any():
        raise _at(table, cells, huge, f"is over the limit of {MAX_MAGNITUDE:g}", "Rescale it.")
    present = values[~cells.marked]
    if len(present) and 0 < np.ptp(present) < 1 / MAX_MAGNITUDE:
        fault = f"is in a column that varies by less than the limit of {1 / MAX_MAGNITUDE:g}"
        raise _at(table, cells, ~cells.marked, fault, "Rescale it.")
    if (coded := _missing_codes(values, Numerals.of(table.source.genuine).point)).any():
        code = f"{values[coded][0]:.15g}"
        remedy = f"Give --missing {code} to leave such rows out, or --genuine {code} to keep them."
        raise _at(table, cells, coded, "looks like a code for a missing value", remedy)
    details = {
        "with a decimal comma": mark == "comma" and cells.numerals.shows("comma", ","),
        "from percentages, so 50% is 0.5": unit == "%",
        f"in {unit}": unit not in ("", "%"),
    }
    reading = ", ".join(["numbers", *(detail for detail, holds in details.items() if holds)])
    return Column(cells.name, "number", values, cells.marked, reading)


def _missing_codes(values: Vector, genuine: Vector) -> Flags:
    """Numbers such as −999 or 99 that stand far from the rest, or below 0 where no other does."""
    distinct = np.unique(values[np.isfinite(values)])
    ends = np.setdiff1d(np.r_[distinct[:3], distinct[-3:]], genuine)
    suspects = np.array([value for value in ends if _CODE(f"{value:.15g}")])
    rest = distinct[~np.isin(distinct, suspects)]
    # Prices end in 9 as a rule.
    if len(rest) < 2 or len(values) < 10 or np.mean(np.isin(rest % 10, (9, 9.99))) > 0.5:
        return np.zeros(len(values), dtype=bool)
    gap = np.maximum(rest[0] - suspects, suspects - rest[-1])
    far = (gap > np.ptp(rest)) & (np.abs(suspects) > 9)
    negative = (suspects < 0) & (rest[0] >= 0) & ((suspects < -9) | (gap > np.ptp(rest) / 5))
    ordinary = (suspects == -1) & (rest[0] == 0) & (rest[1] == 1)
    return np.isin(values, suspects[far | (negative & ~ordinary)])


def _decimal_mark(table: Records, cells: Cells, others: list[Cells]) -> str:
    """A cell such as 1,234 is settled only by another that uses its sign in one of the two ways.

    A decimal point elsewhere is not enough: the comma may be a slip of the hand.
    """
    ambiguous = cells.numerals.ambiguous
    if not ambiguous.any():
        return cells.numerals.likeliest_mark
    settled = []
    for sign in ",.":
        rows = ambiguous & np.array([sign in cell for cell in cells.text])
        if not rows.any():
            continue
        marks = _marks_shown([cells], sign) or _marks_shown(others, sign)
        continental = table.separator == ";" or "comma" in _marks_shown(others, ",")
        if not marks and sign == "." and not continental:
            marks = ["point"]
        settled += marks
        if not marks or len(set(settled)) > 1:
            point, comma = cells.numerals.point[rows][0], cells.numerals.comma[rows][0]
            remedy = f"Give --decimal point for {point:.15g}, or --decimal comma for {comma:.15g}."
            raise _at(table, cells, rows, "can be read in two ways", remedy)
    return settled[0] if settled else cells.numerals.likeliest_mark


def _marks_shown(columns: list[Cells], sign: str) -> list[str]:
    marks = ("point", "comma")
    return [mark for mark in marks if any(cells.numerals.shows(mark, sign) for cells in columns)]


def dated(table: Records, cells: Cells) -> Column:
    """Dates as years with a fraction."""
    orders = [table.source.dates] if table.source.dates else ["day-first", "month-first"]
    readings = [dates.years(cells.text, order) for order in orders]
    readings.sort(key=lambda years: np.isnan(years).sum())
    years = readings[0]
    if (stray := np.isnan(years) & ~cells.marked).any():
        remedy = _ways_out(cells, cells.first(stray))
        raise _at(table, cells, stray, "is not a date written as the others are", remedy)
    differ = (years != readings[-1]) & ~cells.marked
    if differ.any() and not np.isnan(readings[-1][differ]).any():
        remedy = "Give --dates day-first or --dates month-first, or --category for labels."
        raise _at(table, cells, differ, "can be read in two ways", remedy)
    reading = "dates, as years with a fraction"
    if cells.numerals.found.any() or any(map(dates.short_year, cells.distinct(~cells.marked))):
        # The slack is for the first hours of a year, which a mean year's length can misplace.
        reading += f", from {int(np.nanmin(years) + 0.005)} to {int(np.nanmax(years) + 0.005)}"
    return Column(cells.name, "date", np.where(cells.marked, np.nan, years), cells.marked, reading)


def categories(table: Records, cells: Cells, *, literal: bool, strict: bool) -> Column:
    """Labels. Those of a ``literal`` column stand as they are, with no spellings merged.

    Among predictors, a label such as NA is one more category, which costs no row. A ``strict``
    column is the response or the groups, where that could change the answer.
    """
    doubtful = cells.marked & ~cells.absent
    if strict and not literal:
        unclear = doubtful & np.array([cell.lower() != "none" for cell in cells.text])
        if unclear.any():
            remedy = (
                f"Give --missing {shlex.quote(cells.first(unclear))} to leave such rows "
                f"out, or --category {shlex.quote(cells.name)} to keep the label."
            )
            raise _at(table, cells, unclear, "may be a label or a missing value", remedy)
    merged = {} if literal else _merged_spellings(table, cells)
    values = np.array([merged.get(cell) or str(cell) for cell in cells.text], dtype=object)
    details = [f"{len(set(values[~cells.absent])):,} categories"]
    details += [f"{cell!r} taken as {usual!r}" for cell, usual in sorted(merged.items())[:3]]
    details += [f"{len(merged) - 3} more spellings merged"] * (len(merged) > 3)
    details += [
        f"{cell!r} is one of them (--missing {shlex.quote(cell)} would leave its rows out)"
        for cell in sorted(set(values[doubtful]))
    ]
    return Column(cells.name, "category", values, cells.absent, "; ".join(details))


def _merged_spellings(table: Records, cells: Cells) -> dict[str, str]:
    """Rain, RAIN and "rain." as the commonest of them. AA and Aa could be different genotypes."""
    spellings = defaultdict(list)
    for cell, _ in Counter(np.array(cells.text, dtype=object)[~cells.absent]).most_common():
        spellings[folded(cell).removesuffix(".")].append(cell)
    merged = {}
    for key, (usual, *rest) in spellings.items():
        for cell in rest:
            ordinary = all(c.islower() or c.isupper() or _titled(c) for c in (usual, cell))
            if not (cell.split() == usual.split() or (ordinary and (len(key) > 2 or key == "no"))):
                remedy = (
                    f"Spell them alike, or give --category {shlex.quote(cells.name)} "
                    "if they are different labels."
                )
                rows = np.array([other == cell for other in cells.text])
                raise _at(table, cells, rows, f"is nearly the label {usual!r}", remedy)
            merged[cell] = usual
    return merged


def _titled(label: str) -> bool:
    return label.istitle() or label == label.capitalize()


def _ways_out(cells: Cells, cell: str) -> str:
    return (
        f"Correct it, give --missing {shlex.quote(' '.join(cell.split())[:60])} to leave such rows "
        f"out, or --category {shlex.quote(cells.name)} if the column holds labels."
    )


def _at(table: Records, cells: Cells, rows: Flags, fault: str, remedy: str) -> ValueError:
    """An error that names the first of ``rows``."""
    first, count = int(rows.argmax()), int(rows.sum())
    more = f" ({count:,} such cells in all)" if count > 1 else ""
    return ValueError(
        f"{table.source.path}, line {table.lines[first]}, column {cells.name!r}: "
        f"{cells.text[first][:60]!r} {fault}{more}. {remedy}"
    )
