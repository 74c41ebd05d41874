"""Dates as numbers: years with a fraction, so that mid-2024 is 2024.5."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from bothways.spec.inputs import Vector

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?P<time>,?[ T]\d\d?:\d\d.*)?"
_YEAR = rf"(?P<year>\d{{4}}|\d\d){_TIME}"
_YEAR_LAST = re.compile(rf"(\d\d?)([./-])(\d\d?)\2{_YEAR}").fullmatch
_MONTH_NAMED = re.compile(
    rf"(\d\d?\.?[ /-]?{_MONTH}[ /-]?|{_MONTH} \d\d?,? |{_MONTH}[ -](?=\d{{4}})){_YEAR}",
    re.IGNORECASE,
).fullmatch
_YEAR_FIRST = re.compile(
    rf"(?:\d{{4}}([./-])\d\d?\1\d\d?|(?:19|20)\d\d-(?:0\d|1[0-2])){_TIME}"
).fullmatch
_DIGITS = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])").fullmatch
# A spreadsheet's days from 1927 to 2091, or Unix's seconds or milliseconds from 2001 to 2033.
_COUNT = re.compile(r"(?:(?P<D>[1-6]\d{4})|(?P<s>1\d{9})|(?P<ms>1\d{12}))(?:[.,]\d+)?").fullmatch
_CLOCKS = {"D": ("1899-12-30", 86_400_000), "s": ("1970", 1000), "ms": ("1970", 1)}
_HEADING = re.compile(
    r"(?i:(?<![a-z])(?<!\bto.)(?<!_to_)(?:date(?:time)?|datum|fecha|timestamp)(?![a-z])|^day$)"
    r"|(?<=[a-z])(?<!To)Date(?![a-z])"
).search


def numbered(heading: str, numbers: set[str]) -> bool:
    """Whether these different numbers are dates.

    Numbers are not all like 20240131 by chance. A count of days or seconds could be anything, so
    its heading must say that it is a date. R, SAS and Stata count days from later origins than a
    spreadsheet does, and stay below 30,000.
    """
    if len(numbers) > 2 and all(map(_DIGITS, numbers)):
        return True
    counts = bool(_HEADING(heading)) and all(map(_COUNT, numbers))
    return counts and any(float(cell.replace(",", ".")) >= 30_000 for cell in numbers)


def is_date(cell: str) -> bool:
    return bool(_YEAR_FIRST(cell) or _MONTH_NAMED(cell) or _YEAR_LAST(cell))


def short_year(cell: str) -> str | None:
    """The year of a date that gives it in two digits."""
    found = _YEAR_LAST(cell) or _MONTH_NAMED(cell)
    return found["year"] if found and len(found["year"]) == 2 else None


def years(cells: Sequence[str], order: str) -> Vector:
    """Each date in years, or NaN. ``order`` is "day-first" or "month-first", for 01/02/2024."""
    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    full = _centuries({short for cell in distinct if (short := short_year(cell))})
    # A spreadsheet leaves numbers among written dates where it has swapped the day and the month.
    written = any(map(is_date, distinct))
    spelled = [_spelled_out(cell, order, full) if written else _counted(cell) for cell in distinct]
    moments = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True)
    days = (moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    return 1970 + days.to_numpy(dtype=float)[codes] / 365.2425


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
    if not ((count := _COUNT(cell)) and (unit := count.lastgroup)):
        return cell if _DIGITS(cell) else None
    origin, milliseconds = _CLOCKS[unit]
    return str(np.datetime64(origin, "ms") + round(float(cell.replace(",", ".")) * milliseconds))


def _spelled_out(cell: str, order: str, full: dict[str, str]) -> str | None:
    if not (found := _YEAR_LAST(cell) or _MONTH_NAMED(cell)):
        return cell if _YEAR_FIRST(cell) else None
    year, time = full.get(found["year"], found["year"]), (found["time"] or "").lstrip(",")
    if not found[1].isdigit():
        return f"{found[1]}{year}{time}"
    day, month = found.group(1, 3) if order == "day-first" else found.group(3, 1)
    # Given month 13, pandas would swap the day and the month, and not refuse.
    return f"{year}-{month:0>2}-{day:0>2}{time}" if int(month) <= 12 else None
