"""Dates as numbers: years with a fraction, so that mid-2024 is 2024.5."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bothways.spec.inputs import Vector

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?P<time>,?[ T]\d\d?:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([./-])(\d\d?)\2(\d{{4}}|\d\d){_TIME}").fullmatch
_UNAMBIGUOUS = re.compile(
    rf"(?:\d{{4}}([./-])\d\d?\1\d\d?|(?:19|20)\d\d-(?:0\d|1[0-2])"
    rf"|\d\d?[ -]{_MONTH}[ -](?:\d{{4}}|\d\d)|{_MONTH}(?: \d\d?,)?[ -]\d{{4}}){_TIME}",
    re.IGNORECASE,
).fullmatch


def is_date(cell: str) -> bool:
    return bool(_UNAMBIGUOUS(cell) or _YEAR_LAST(cell))


def years(cells: Sequence[str], order: str) -> Vector:
    """Each date in years, or NaN. ``order`` is "day-first" or "month-first", for 01/02/2024."""
    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    spelled = [_year_first(cell, order) for cell in distinct]
    moments = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True)
    days = (moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    return 1970 + days.to_numpy(dtype=float)[codes] / 365.2425


def _year_first(cell: str, order: str) -> str | None:
    if not (found := _YEAR_LAST(cell)):
        return cell if _UNAMBIGUOUS(cell) else None
    first, _, second, year, time = found.groups(default="")
    day, month = (first, second) if order == "day-first" else (second, first)
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year
    # Given month 13, pandas would swap the day and the month, and not refuse.
    return f"{year}-{month:0>2}-{day:0>2}{time.lstrip(',')}" if int(month) <= 12 else None
