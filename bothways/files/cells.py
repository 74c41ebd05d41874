"""What the cells of a column hold: numbers, words or nothing.

Numbers are read as people write them: 1234.5, 1.234,5, −3, (3), $12, 5% and 12 kg. A cell such as
1,234 has one value if the decimal mark is a point and another if it is a comma. So every cell is
read both ways here, and ``columns`` settles the mark once it can see all the columns in use.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from bothways.inputs import Flags, Vector

ABSENT = {"", "nan", "nat", "<na>"}
"""Missing in any column, as are the errors of a spreadsheet in any language."""

_SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[^\W\d][\w/.]*[!?]|#(?:n/[abd]|nv|н/д|getting_data)|err:5\d\d"
).fullmatch

MARKERS = {"na", "n/a", "n.a.", "null", "none", "missing", "?", ".", "..", "-", "--", "–", "—"}
"""Missing among numbers, though each could be the name of a category."""

_ORDINAL_OR_CODE = re.compile(r"\d+(?:st|nd|rd|th|[A-Z])").fullmatch


_CURRENCY = r"(?:R|US|A|C)?[$€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF"
_LOOKALIKES = str.maketrans("−–－＋．，％’\u00a0\u202f\u2009", "---+.,%'   ")
# Most cells are of this form, which leaves out 1.234 since that may be a thousand.
_PLAIN = re.compile(r"-?(?:\d+|0\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:e[+-]?\d+)?").fullmatch
# The minus may stand before or after a currency sign, or after the digits as in accounts.
_WRITTEN = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<prefix>{_CURRENCY})? ?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?:[eE](?P<power>[+-]?\d{1,4}))?(?P<outer>-?)"
    rf" ?(?P<unit>%|{_CURRENCY}|°?[^\W\d_]{{1,5}}[23]?(?:/[^\W\d_]{{1,3}}[23]?)?|°)?"
).fullmatch


def _digits(decimal: str, thousands: str) -> re.Pattern[str]:
    """Digits that may be grouped in threes, or as in India (12,34,567), with these two marks."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+,\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d*)(?:[{decimal}]\d*)?")


_WITH_POINT, _WITH_COMMA = _digits(".", ","), _digits(",", ".")


class Exact(str):
    """A number that a workbook stores as one, so that its point is never a thousands mark."""


class Numeral(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma; NaN if it cannot be."""

    point: float
    comma: float
    unit: str = ""


def numeral(cell: str) -> Numeral | None:
    """The number in ``cell``, correctly rounded, or None. A percentage becomes a fraction."""
    if isinstance(cell, Exact):
        return Numeral(float(cell), float(cell))
    cell = cell.translate(_LOOKALIKES)
    # Accounts put a negative number in brackets.
    if cell.startswith("(") and cell.endswith(")"):
        cell = f"-{cell[1:-1]}"
    if not (found := _WRITTEN(cell)):
        return None
    sign = found["sign"] + found["inner"] + found["outer"]
    if len(sign) > 1 or (found["prefix"] and found["unit"]):
        return None
    power = int(found["power"] or 0) - 2 * (found["unit"] == "%")
    digits = found["digits"].replace("'", "").replace(" ", "")
    point, comma = (
        float(f"{sign}{plain}e{power}") if form.fullmatch(found["digits"]) else nan
        for form, plain in (
            (_WITH_POINT, digits.replace(",", "")),
            (_WITH_COMMA, digits.replace(".", "").replace(",", ".")),
        )
    )
    if isnan(point) and isnan(comma):
        return None
    return Numeral(point, comma, found["prefix"] or found["unit"] or "")


def numerals(cells: Sequence[str]) -> tuple[Vector, Vector, str]:
    """The cells' values with a decimal point and with a decimal comma, and their usual unit.

    A cell that is no number, or that is in another unit, is NaN.
    """
    point, comma = np.full((2, len(cells)), nan)
    # The plainest cells skip ``numeral``, which would take most of the time of reading a file.
    plain = np.array([type(cell) is str and bool(_PLAIN(cell)) for cell in cells], dtype=bool)
    point[plain] = list(map(float, compress(cells, plain)))
    whole = plain & np.array(["." not in cell for cell in cells], dtype=bool)
    comma[whole] = point[whole]
    known = {cell: numeral(cell) for cell in set(compress(cells, ~plain))}
    units = np.full(len(cells), "", dtype=object)
    for row in np.flatnonzero(~plain).tolist():
        if found := known[cells[row]]:
            point[row], comma[row], units[row] = found
    ranked = [unit for unit, _ in Counter(units[~np.isnan(np.fmin(point, comma))]).most_common()]
    currencies = [unit for unit in ranked if re.fullmatch(_CURRENCY, unit)]
    # Mostly bare numbers are prices if any has a currency. A sign left off one price changes
    # nothing, whereas one left off a percentage does.
    unit = next(filter(None, ranked[:1] + currencies), "")
    foreign = (units != unit) & ~((units == "") & ((unit in currencies) | (point == 0)))
    point[foreign] = comma[foreign] = nan
    return point, comma, unit


@dataclass(frozen=True)
class Cells:
    """The cells of one column, before it is known to hold numbers, dates or labels.

    Attributes:
        name: The column's name, which no other has.
        text: Each cell as it is written.
        point: Its value if the decimal mark is a point, or NaN.
        comma: Its value if the decimal mark is a comma, or NaN.
        unit: The unit of the numbers, such as "kg" or "%", if they have one.
        absent: The cells that are missing in any kind of column.
        marked: Those, and the MARKERS, which are missing unless the column holds labels.
    """

    name: str
    text: Sequence[str]
    point: Vector
    comma: Vector
    unit: str
    absent: Flags
    marked: Flags

    @classmethod
    def of(cls, name: str, text: Sequence[str], missing: Sequence[str] = ()) -> "Cells":
        """Read the cells. Of the user's own ``missing`` markers, -999 also stands for -999.0."""
        point, comma, unit = numerals(text)
        absent, marked = np.zeros((2, len(text)), dtype=bool)
        cells = cls(name, text, point, comma, unit, absent, marked)
        unread = ~cells.numbers
        lowered = [cell.lower() for cell in compress(text, unread)]
        certain = ABSENT | {marker.strip().lower() for marker in missing}
        absent |= np.isin(cells.likeliest, numerals(missing)[0])
        absent[unread] = [cell in certain or bool(_SPREADSHEET_ERROR(cell)) for cell in lowered]
        marked[unread] = [cell in MARKERS for cell in lowered]
        marked |= absent
        point[absent] = comma[absent] = nan
        return cells

    @property
    def numbers(self) -> Flags:
        """The cells that are a number with one decimal mark or the other."""
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def words(self) -> Flags:
        """The cells that are neither numbers nor marked as missing."""
        return ~self.marked & ~self.numbers

    @property
    def likeliest(self) -> Vector:
        """The values under the decimal mark that fits more cells."""
        return self.comma if self.likeliest_mark == "comma" else self.point

    @property
    def likeliest_mark(self) -> str:
        return "comma" if np.isnan(self.comma).sum() < np.isnan(self.point).sum() else "point"

    def shows(self, mark: str, sign: str) -> bool:
        """Whether some cell with ``sign`` in it is a number only if ``mark`` is the decimal."""
        own, other = (self.point, self.comma) if mark == "point" else (self.comma, self.point)
        telling = self.distinct(~np.isnan(own) & np.isnan(other))
        return any(sign in cell.translate(_LOOKALIKES) for cell in telling)

    @cached_property
    def numeric(self) -> bool:
        """Whether these are numbers with perhaps some slips, and not labels.

        Many different numbers stay numbers even when "below limit" fills most of the column.
        """
        numbers, words = self.numbers, self.distinct(self.words)
        if not numbers.any() or (self.unit and words and self._unit_is_a_label(words)):
            return False
        return numbers.sum() >= self.words.sum() or len(self.distinct(numbers)) > len(words) + 2

    def distinct(self, rows: Flags) -> set[str]:
        """The different cells among these rows."""
        return set(compress(self.text, rows.tolist()))

    def first(self, rows: Flags) -> str:
        """The first cell among these rows."""
        return self.text[int(rows.argmax())]

    def take(self, rows: Flags) -> "Cells":
        """The column with only these rows."""
        text, point, comma = list(compress(self.text, rows)), self.point[rows], self.comma[rows]
        return Cells(self.name, text, point, comma, self.unit, self.absent[rows], self.marked[rows])

    def _unit_is_a_label(self, words: set[str]) -> bool:
        """Whether the supposed unit is part of a label.

        A unit is shared by different numbers, whereas in "1. White" and "2. Black" each number has
        a word of its own. Ordinals and codes such as 4A and 5A share their endings all the same.
        """
        cells = words | self.distinct(self.numbers)
        numbers = Counter(unit for *_, unit in set(filter(None, map(numeral, cells))))
        own = sum(count == 1 for count in numbers.values())
        return 2 * own > numbers.total() or all(map(_ORDINAL_OR_CODE, cells))
