"""What the cells of a column hold: numbers, words or nothing.

Numbers are read as people write them: 1234.5, 1.234,5, −3, (3), $12, 5% and 12 kg. A cell such as
1,234 has one value if the decimal mark is a point and another if it is a comma. So every cell is
read both ways here, and ``columns`` settles the mark once it can see all the columns in use.

How a cell is read depends only on its *shape*, which is the cell with most of its digits made 1. A
column of a million numbers has a few dozen shapes, so the patterns are tried on those, and all the
cells of a shape are then converted at once.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bothways.inputs import Flags, Indices, Vector

ABSENT = {"", "nan", "nat", "<na>"}
"""Missing in any column, as are the errors of a spreadsheet in any language."""

_SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[^\W\d][\w/.]*[!?]|#(?:n/[abd]|nv|н/д|getting_data)|err:5\d\d", re.IGNORECASE
).fullmatch

MARKERS = {"na", "n/a", "n.a.", "null", "none", "missing", "?", ".", "..", "-", "--", "–", "—"}
"""Missing among numbers, though each could be the name of a category."""

_ORDINAL_OR_CODE = re.compile(r"\d+(?:st|nd|rd|th|[A-Z])").fullmatch


_CURRENCY = r"(?:R|US|A|C)?[$€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF"
_LOOKALIKES = str.maketrans("−–－＋．，％’\u00a0\u202f\u2009", "---+.,%'   ")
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


_FORMS = {".": _digits(".", ","), ",": _digits(",", ".")}
_ONE = ord("1")


class Exact(str):
    """A number that a workbook stores as one, so that its point is never a thousands mark."""


class Numeral(NamedTuple):
    """How a number is written, which is the same for all the cells of one shape.

    ``span`` holds its digits and any exponent. ``marks`` are the decimal marks that it allows.
    """

    span: slice
    negative: bool
    unit: str
    marks: str

    def values(self, cells: Sequence[str]) -> Vector:
        """(2, cells): their values with a decimal point, and with a decimal comma, or NaN.

        They are correctly rounded. A percentage becomes a fraction.
        """
        span, found = self.span, np.full((2, len(cells)), np.nan)
        digits = ";".join([cell[span] for cell in cells]).translate(_LOOKALIKES)
        digits = digits.replace("'", "").replace(" ", "").lower()
        # Dividing by 100 would round a second time, so it is left to those with an exponent.
        scaled = self.unit == "%" and "e" in digits
        if self.unit == "%" and not scaled:
            digits = digits.replace(";", "e-2;") + "e-2"
        for mark in self.marks:
            plain = digits.replace("." if mark == "," else ",", "").replace(",", ".")
            found[".,".index(mark)] = np.fromiter(map(float, plain.split(";")), float, len(cells))
        return (-found if self.negative else found) / (100 if scaled else 1)


def numeral(cell: str) -> Numeral | None:
    """How the number in ``cell`` is written, or None if it holds none."""
    cell = cell.translate(_LOOKALIKES)
    # Accounts put a negative number in brackets.
    if cell.startswith("(") and cell.endswith(")"):
        cell = f"-{cell[1:-1]}"
    if not (found := _WRITTEN(cell)):
        return None
    sign = found["sign"] + found["inner"] + found["outer"]
    marks = "".join(mark for mark, form in _FORMS.items() if form.fullmatch(found["digits"]))
    if len(sign) > 1 or (found["prefix"] and found["unit"]) or not marks:
        return None
    span = slice(found.start("digits"), found.start("outer"))
    return Numeral(span, sign == "-", found["prefix"] or found["unit"] or "", marks)


def by_shape(cells: Sequence[str]) -> Iterator[tuple[str, Indices]]:
    """Each shape among the cells, with the positions of those that have it.

    A digit that follows a digit, a point or a comma becomes 1. The others stay, since a leading 0
    rules out a thousands mark, and m2 and m3 are different units. No cell holds a null character.
    """
    text = np.frombuffer("\0".join(cells).encode(), np.uint8).copy()
    digit = (text >= ord("0")) & (text <= ord("9"))
    np.putmask(text[1:], digit[1:] & (digit | (text == ord(".")) | (text == ord(",")))[:-1], _ONE)
    codes, shapes = pd.factorize(np.array(text.tobytes().decode().split("\0"), dtype=object))
    places = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return zip(shapes, places, strict=True) if len(cells) else iter(())


def numerals(cells: Any) -> tuple[Vector, Vector, str]:
    """The cells' values with a decimal point and with a decimal comma, and their usual unit.

    A cell that is no number, or that is in another unit, is NaN.
    """
    codes, distinct = pd.factorize(np.asarray(cells, dtype=object))
    counts, values = np.bincount(codes), np.full((2, len(distinct)), np.nan)
    written = [(form, at) for shape, at in by_shape(distinct.tolist()) if (form := numeral(shape))]
    units: Counter[str] = Counter()
    for form, at in written:
        values[:, at] = form.values(distinct[at].tolist())
        units[form.unit] += counts[at].sum()
    ranked = [unit for unit, _ in units.most_common()]
    currencies = [unit for unit in ranked if re.fullmatch(_CURRENCY, unit)]
    # Mostly bare numbers are prices if any has a currency. A sign left off one price changes
    # nothing, whereas one left off a percentage does. A bare 0 is in any unit.
    unit = next(filter(None, ranked[:1] + currencies), "")
    for form, at in written:
        if form.unit != unit and (form.unit or unit not in currencies):
            values[:, at[(values[0, at] != 0) | bool(form.unit)]] = np.nan
    point, comma = values[:, codes]
    if Exact in set(map(type, cells)):
        # A workbook's own numbers are bare, and have a decimal point whatever the others have.
        exact = np.array([type(cell) is Exact for cell in cells])
        comma[exact] = point[exact]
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
    text: NDArray[Any]
    point: Vector
    comma: Vector
    unit: str
    absent: Flags
    marked: Flags

    @classmethod
    def of(cls, name: str, written: Sequence[str], missing: Sequence[str] = ()) -> "Cells":
        """Read the cells. Of the user's own ``missing`` markers, -999 also stands for -999.0."""
        point, comma, unit = numerals(text := np.fromiter(written, object, len(written)))
        absent, marked = np.zeros((2, len(text)), dtype=bool)
        cells = cls(name, text, point, comma, unit, absent, marked)
        unread, certain = ~cells.numbers, ABSENT | {marker.strip().lower() for marker in missing}
        absent |= np.isin(cells.likeliest, numerals(missing)[0])
        absent |= cells.where(lambda c: c.lower() in certain or _SPREADSHEET_ERROR(c), unread)
        marked |= absent | cells.where(lambda cell: cell.lower() in MARKERS, unread)
        point[absent] = comma[absent] = np.nan
        return cells

    def where(self, test: Callable[[str], Any], rows: Flags) -> Flags:
        """Those of the ``rows`` whose cell passes the test, which sees each different cell once."""
        found = np.zeros_like(rows)
        found[rows] = list(map(cache(lambda cell: bool(test(cell))), self.text[rows].tolist()))
        return found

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

    @cached_property
    def evidence(self) -> dict[str, str]:
        """For each decimal mark, the text of the cells that are numbers only with that mark."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        telling = {"point": point & ~comma, "comma": comma & ~point}
        return {m: "".join(self.text[rows]).translate(_LOOKALIKES) for m, rows in telling.items()}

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
        return set(self.text[rows].tolist())

    def first(self, rows: Flags) -> str:
        """The first cell among these rows."""
        return self.text[int(rows.argmax())]

    def take(self, rows: Flags) -> "Cells":
        """The column with only these rows."""
        text, point, comma = self.text[rows], self.point[rows], self.comma[rows]
        return Cells(self.name, text, point, comma, self.unit, self.absent[rows], self.marked[rows])

    def _unit_is_a_label(self, words: set[str]) -> bool:
        """Whether the supposed unit is part of a label.

        A unit is shared by different numbers, whereas in "1. White" and "2. Black" each number has
        a word of its own. Ordinals and codes such as 4A and 5A share their endings all the same.
        """
        cells = words | self.distinct(self.numbers)
        written = {(cell[form.span], form.unit) for cell in cells if (form := numeral(cell))}
        numbers = Counter(unit for _, unit in written)
        own = sum(count == 1 for count in numbers.values())
        return 2 * own > numbers.total() or all(map(_ORDINAL_OR_CODE, cells))
