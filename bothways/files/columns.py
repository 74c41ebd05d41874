"""Giving a column its meaning: numbers, dates or categories.

Nothing ambiguous is guessed, since a misread value would give a wrong answer with no sign of it. A
cell that can be read in two ways is an error, which names its line and the option that settles it.

Dates become years with a fraction, so that mid-2024 is 2024.5.
"""

import re
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bothways.analysis.encoding import in_years
from bothways.files.cells import Cells, numeral, numerals
from bothways.files.grids import Uncalculated
from bothways.files.tables import Records, folded
from bothways.inputs import Flags, Vector

Kind: TypeAlias = Literal["number", "date", "category"]

MAX_MAGNITUDE = 1e75
"""A standard error of a squared error takes fourth powers, which must fit in a float."""

# The codes that surveys use for a missing value: -1, -9, 99, 999.9, 98, 997, 777, 888 and so on.
_MISSING_CODE = re.compile(r"-(?:1|9)|-?(?:9{2,7}(?:\.9+)?|9{1,6}[78]|7{3,7}|8{3,7})").fullmatch

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?P<time>,?[ T]\d\d?:\d\d.*)?"
_YEAR = rf"(?P<year>\d{{4}}|\d\d){_TIME}"
_YEAR_LAST = re.compile(rf"(\d\d?)([./-])(\d\d?)\2{_YEAR}").fullmatch
_MONTH_NAMED = re.compile(
    rf"(\d\d?\.?[ /-]?{_MONTH}[ /-]?|{_MONTH} \d\d?,? |{_MONTH}(-| (?=\d{{4}}))){_YEAR}",
    re.IGNORECASE,
).fullmatch
_YEAR_FIRST = re.compile(
    rf"(?:\d{{4}}([./-])\d\d?\1\d\d?|(?:19|20)\d\d-(?:0\d|1[0-2])){_TIME}"
).fullmatch
_PERIOD = re.compile(r"(?:19|20)\d\d(?:/(?:0\d|1[0-2])|-?[Qq][1-4])|\d\d?/(?:19|20)\d\d").fullmatch
_YYYYMMDD = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])").fullmatch
# A spreadsheet's days from 1927 to 2091, or Unix's seconds or milliseconds from 2001 to 2033.
_ELAPSED = re.compile(r"(?:(?P<D>[1-6]\d{4})|(?P<s>1\d{9})|(?P<ms>1\d{12}))(?:[.,]\d+)?").fullmatch
# For each of those, its origin and the milliseconds in its unit.
_CLOCKS = {"D": ("1899-12-30", 86_400_000), "s": ("1970", 1000), "ms": ("1970", 1)}
# A heading that says "date", but not as in "sales to date".
_DATE_HEADING = re.compile(
    r"(?i:(?<![a-z])(?<!\bto.)(?<!_to_)(?:date(?:time)?|datum|fecha|timestamp)(?![a-z])|^day$)"
    r"|(?<=[a-z])(?<!To)Date(?![a-z])"
).search


@dataclass(frozen=True, eq=False)
class Column:
    """A column's values, and its ``reading``, which tells the user how the cells were read.

    Numbers and dates are floats, and NaN where missing. Labels are strings, and None where missing.
    """

    name: str
    kind: Kind
    values: NDArray[Any]
    reading: str


def kind_of(cells: Cells) -> Kind:
    """What most of the column holds. Its other cells are then errors, unless it holds labels."""
    if cells.numeric:
        return "date" if _numbers_are_dates(cells) else "number"
    if all(map(_is_season, words := cells.distinct(cells.words))):
        return "category"
    return "date" if 2 * sum(map(_is_date, words)) >= len(words) else "category"


def require_calculated(table: Records, cells: Cells) -> None:
    """Refuse a column with formulas that have no values."""
    if table.sheet is not None and Uncalculated in set(map(type, cells.text)):
        rows = np.array([isinstance(cell, Uncalculated) for cell in cells.text])
        remedy = "Open the workbook in a spreadsheet program, recalculate it and save it."
        raise _refusal(table, cells, rows, "is a formula that was never calculated", remedy)


def numbers(table: Records, cells: Cells, others: list[Cells]) -> Column:
    """The column as numbers, or an error for the first cell that is in doubt.

    ``others`` are the numeric columns in use, which may show what the decimal mark is.
    """
    mark = table.source.decimal or _decimal_mark(table, cells, others)
    values = cells.comma if mark == "comma" else cells.point
    unit = cells.unit
    if (stray := np.isnan(values) & ~cells.marked).any():
        fault, remedy = "is not a number", _remedies(cells, stray)
        if cells.numbers[stray.argmax()]:
            fault = f"is not a number if the decimal mark is a {mark}"
            remedy = "Write the column one way, and name its mark with --decimal point|comma."
        elif numeral(cells.first(stray)):
            fault = f"is not {f'in {unit!r}' if unit else 'a bare number'} as the other cells are"
        raise _refusal(table, cells, stray, fault, remedy)
    if (huge := np.abs(values) > MAX_MAGNITUDE).any():
        raise _refusal(table, cells, huge, f"is over the limit of {MAX_MAGNITUDE:g}", "Rescale it.")
    present = values[~cells.marked]
    if len(present) and 0 < np.ptp(present) < 1 / MAX_MAGNITUDE:
        fault = f"is in a column that varies by less than the limit of {1 / MAX_MAGNITUDE:g}"
        raise _refusal(table, cells, ~cells.marked, fault, "Rescale it.")
    if (coded := _missing_codes(values, numerals(table.source.genuine)[0])).any():
        code = f"{values[coded][0]:.15g}"
        remedy = f"Give --missing {code} to leave such rows out, or --genuine {code} to keep them."
        raise _refusal(table, cells, coded, "looks like a code for a missing value", remedy)
    details = {
        "with a decimal comma": mark == "comma" and cells.shows(",", "comma"),
        "from percentages, so 50% is 0.5": unit == "%",
        f"in {unit}": unit not in ("", "%"),
    }
    reading = ", ".join(["numbers", *(detail for detail, holds in details.items() if holds)])
    return Column(cells.name, "number", values, reading)


def _missing_codes(values: Vector, genuine: Vector) -> Flags:
    """The values that look like codes for a missing value, and are not known to be ``genuine``.

    They are numbers such as −999 or 99 that lie further from the rest than the rest's whole range,
    or that are negative where no other is. A −1 below 0 and 1 is taken for a step of an ordinary
    scale.
    """
    distinct = np.unique(values[np.isfinite(values)])
    ends = np.setdiff1d(np.r_[distinct[:3], distinct[-3:]], genuine)
    suspects = np.array([value for value in ends if _MISSING_CODE(f"{value:.15g}")])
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
    """Whether the decimal mark is a "point" or a "comma".

    A cell such as 1,234 is settled only by another that uses its sign in one of the two ways. A
    decimal point elsewhere is not enough: the comma may be a slip of the hand. With no such
    evidence, 1.234 has a decimal point, unless semicolons or decimal commas show the file to be
    continental.
    """
    ambiguous = ~np.isnan(cells.point) & ~np.isnan(cells.comma) & (cells.point != cells.comma)
    settled = []
    # Such a cell has one sign. If that is a comma, a decimal point makes the cell the larger.
    larger = np.abs(cells.point) > np.abs(cells.comma)
    for sign, rows in ((",", ambiguous & larger), (".", ambiguous & ~larger)):
        if not rows.any():
            continue
        marks = _marks_shown([cells], sign) or _marks_shown(others, sign)
        continental = table.separator == ";" or any(other.shows(",", "comma") for other in others)
        if not marks and sign == "." and not continental:
            marks = ["point"]
        settled += marks
        if not marks or len(set(settled)) > 1:
            point, comma = cells.point[rows][0], cells.comma[rows][0]
            remedy = f"Give --decimal point for {point:.15g}, or --decimal comma for {comma:.15g}."
            raise _refusal(table, cells, rows, "can be read in two ways", remedy)
    return settled[0] if settled else cells.likeliest_mark


def _marks_shown(columns: list[Cells], sign: str) -> list[str]:
    """The decimal marks that some cell with ``sign`` in it needs in order to be a number."""
    return [mark for mark in ("point", "comma") if any(c.shows(sign, mark) for c in columns)]


def dated(table: Records, cells: Cells) -> Column:
    """The column as dates. It is refused if both orders of day and month fit, and differ."""
    readings = date_readings(table, cells)
    years = readings[0]
    if (stray := np.isnan(years) & ~cells.marked).any():
        remedy = _remedies(cells, stray)
        raise _refusal(table, cells, stray, "is not a date written as the others are", remedy)
    differ = (years != readings[-1]) & ~cells.marked
    if differ.any() and not np.isnan(readings[-1][differ]).any():
        remedy = "Give --dates day-first or --dates month-first, or --category for labels."
        raise _refusal(table, cells, differ, "can be read in two ways", remedy)
    reading = "dates, as years with a fraction"
    if cells.numbers.any() or any(map(_short_year, cells.distinct(~cells.marked))):
        # The slack is for the first hours of a year, which a mean year's length can misplace.
        reading += f", from {int(np.nanmin(years) + 0.005)} to {int(np.nanmax(years) + 0.005)}"
    return Column(cells.name, "date", np.where(cells.marked, np.nan, years), reading)


def categories(table: Records, cells: Cells, *, literal: bool, strict: bool) -> Column:
    """Labels. Those of a ``literal`` column stand as they are, with no spellings merged.

    Among predictors, a label such as NA is one more category, which costs no row. A ``strict``
    column is the response or the groups, where that could change the answer.
    """
    doubtful = cells.marked & ~cells.absent
    unclear = cells.where(lambda cell: cell.lower() != "none", doubtful)
    if strict and not literal and unclear.any():
        fix = f"Give {_as_missing(cells, unclear)}, or {_as_labels(cells)} to keep the label."
        raise _refusal(table, cells, unclear, "may be a label or a missing value", fix)
    merged = {} if literal else _merged_spellings(table, cells)
    codes, labels = pd.factorize(cells.text)
    values = np.array([str(merged.get(cell, cell)) for cell in labels], dtype=object)[codes]
    details = [f"{len(set(values[~cells.absent])):,} categories"]
    details += [f"{cell!r} taken as {usual!r}" for cell, usual in sorted(merged.items())[:3]]
    details += [f"{len(merged) - 3} more spellings merged"] * (len(merged) > 3)
    details += [
        f"{cell!r} is one of them (--missing {shlex.quote(cell)} would leave its rows out)"
        for cell in sorted(set(values[doubtful]))
    ]
    values[cells.absent] = None
    return Column(cells.name, "category", values, "; ".join(details))


def _merged_spellings(table: Records, cells: Cells) -> dict[str, str]:
    """For each rarer spelling of a label, the commonest: Rain, RAIN and "rain." are one label.

    Short labels and odd capitals are refused instead, since AA and Aa could be different genotypes.
    """
    spellings = defaultdict(list)
    for cell, _ in Counter(cells.text[~cells.absent]).most_common():
        spellings[folded(cell).removesuffix(".")].append(cell)
    merged = {}
    for key, (usual, *rest) in spellings.items():
        for cell in rest:
            ordinary = _ordinary_case(usual) and _ordinary_case(cell)
            if not (cell.split() == usual.split() or (ordinary and (len(key) > 2 or key == "no"))):
                fix = f"Spell them alike, or give {_as_labels(cells)} if they are different labels."
                fault = f"is nearly the label {usual!r}"
                raise _refusal(table, cells, cells.text == cell, fault, fix)
            merged[cell] = usual
    return merged


def _ordinary_case(label: str) -> bool:
    return label.islower() or label.isupper() or label.istitle() or label == label.capitalize()


def _as_missing(cells: Cells, rows: Flags) -> str:
    """The option that makes the first of these cells a mark of a missing value."""
    mark = " ".join(cells.first(rows).split())[:60]
    return f"--missing {shlex.quote(mark)} to leave such rows out"


def _as_labels(cells: Cells) -> str:
    """The option that takes the column's cells as labels, as they stand."""
    return f"--category {shlex.quote(cells.name)}"


def _remedies(cells: Cells, stray: Flags) -> str:
    missing, labels = _as_missing(cells, stray), _as_labels(cells)
    return f"Correct it, give {missing}, or {labels} if the column holds labels."


def _refusal(table: Records, cells: Cells, rows: Flags, fault: str, remedy: str) -> ValueError:
    """An error that names the first of ``rows``."""
    first, count = int(rows.argmax()), int(rows.sum())
    more = f" ({count:,} such cells in all)" if count > 1 else ""
    return ValueError(
        f"{table.source.path}, line {table.lines[first]}, column {cells.name!r}: "
        f"{cells.text[first][:60]!r} {fault}{more}. {remedy}"
    )


def _numbers_are_dates(cells: Cells) -> bool:
    """Whether the column's numbers are dates.

    Numbers are not all like 20240131 by chance. A count of days or seconds could be anything, so
    its heading must say that it is a date. R, SAS and Stata count days from later origins than a
    spreadsheet does, and stay below 30,000.
    """
    if np.nanmax(cells.likeliest) < 30_000:
        return False
    numbers = cells.text[cells.numbers]
    compact = all(map(_YYYYMMDD, numbers)) and len(set(numbers)) > 2
    return compact or bool(_DATE_HEADING(cells.name) and all(map(_ELAPSED, numbers)))


def _is_season(cell: str) -> bool:
    """Whether it spans two years, as 2010/11 does, which could also be a month."""
    found = re.fullmatch(r"(\d{4})[/-](\d\d)", cell)
    return bool(found and (int(found[1]) + 1) % 100 == int(found[2]))


def _is_date(cell: str) -> bool:
    return bool(_YEAR_FIRST(cell) or _PERIOD(cell) or _MONTH_NAMED(cell) or _YEAR_LAST(cell))


def _short_year(cell: str) -> str | None:
    """The year of a date that gives it in two digits."""
    found = _YEAR_LAST(cell) or _MONTH_NAMED(cell)
    return found["year"] if found and len(found["year"]) == 2 else None


def date_readings(table: Records, cells: Cells) -> list[Vector]:
    """The dates under each allowed order of day and month, from the one that fits most cells."""
    orders = [table.source.dates] if table.source.dates else ["day-first", "month-first"]
    if not any(map(_YEAR_LAST, cells.text)):
        del orders[1:]
    return sorted((_years(cells.text, order) for order in orders), key=lambda t: np.isnan(t).sum())


def _years(cells: NDArray[Any], order: str) -> Vector:
    """Each date in years, or NaN. ``order`` is "day-first" or "month-first", for 01/02/2024."""
    codes, distinct = pd.factorize(cells)
    full = _centuries({short for cell in distinct if (short := _short_year(cell))})
    # A spreadsheet leaves numbers among written dates where it has swapped the day and the month.
    written = any(map(_is_date, distinct))
    spelled = [_spelled_out(cell, order, full) if written else _counted(cell) for cell in distinct]
    moments = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True)
    return np.asarray(in_years(moments))[codes]


def _centuries(shorts: set[str]) -> dict[str, str]:
    """Two-digit years in full, whatever today's date: 69 is 1969 and 68 is 2068, as in POSIX.

    A run of years through the 1960s, such as those of births, is not torn in two: the century
    then changes at the column's widest gap.
    """
    ordered = sorted(map(int, shorts))
    gaps = {(later - year) % 100: later for year, later in pairwise([*ordered, *ordered[:1]])}
    torn = any(49 <= year < 69 for year in ordered) and any(year >= 69 for year in ordered)
    earliest = min(gaps[max(gaps)], 69) if torn else 69
    return {short: ("19" if int(short) >= earliest else "20") + short for short in shorts}


def _counted(cell: str) -> str | None:
    """A date that was saved as a number, in ISO's form."""
    if not ((count := _ELAPSED(cell)) and (unit := count.lastgroup)):
        return cell if _YYYYMMDD(cell) else None
    origin, milliseconds = _CLOCKS[unit]
    elapsed = np.timedelta64(round(float(cell.replace(",", ".")) * milliseconds), "ms")
    return str(np.datetime64(origin, "ms") + elapsed)


def _spelled_out(cell: str, order: str, full: dict[str, str]) -> str | None:
    """A written date with its year in full, in a form that pandas reads in only one way."""
    if not (found := _YEAR_LAST(cell) or _MONTH_NAMED(cell)):
        monthly = re.sub(r"-?[Qq](\d)$", lambda quarter: f"-{3 * int(quarter[1]) - 2:02}", cell)
        return monthly if _YEAR_FIRST(cell) or _PERIOD(cell) else None
    year, time = full.get(found["year"], found["year"]), (found["time"] or "").lstrip(",")
    if not found[1].isdigit():
        return f"{found[1]}{year}{time}"
    day, month = found.group(1, 3) if order == "day-first" else found.group(3, 1)
    # Given month 13, pandas would swap the day and the month, and not refuse.
    return f"{year}-{month:0>2}-{day:0>2}{time}" if int(month) <= 12 else None
