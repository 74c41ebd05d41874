"""What the cells of a column hold: numbers, words or nothing.

Numbers are read as people write them: 1234.5, 1.234,5, −3, (3), $12, 5% and 12 kg. A cell such as
1,234 has one value if the decimal mark is a point and another if it is a comma. So every cell is
read both ways here, and ``columns`` settles the mark once it can see all the columns in use.

How a cell is read depends only on its *shape*, which is the cell with most of its digits made 1. A
column of a million numbers has a few dozen shapes, so the patterns are tried on those, and all the
cells of a shape are then converted at once, as a matrix of bytes.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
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

    def values(self, shape: str, cells: NDArray[np.uint8]) -> Vector:
        """(2, cells): their values with a decimal point, and with a decimal comma, or NaN.

        They are correctly rounded. A percentage becomes a fraction. ``cells`` is overwritten.
        """
        start, stop = (len(shape[:end].encode()) for end in (self.span.start, self.span.stop))
        cells[:, stop], found = ord(";"), np.full((2, len(cells)), np.nan)
        digits = cells[:, start : stop + 1].tobytes()[:-1].decode().translate(_LOOKALIKES)
        digits = digits.replace("'", "").replace(" ", "").lower()
        # Dividing by 100 would round a second time, so it is left to those with an exponent.
        scaled = self.unit == "%" and "e" in digits
        if self.unit == "%" and not scaled:
            digits = digits.replace(";", "e-2;") + "e-2"
        parse = cache(lambda plain: np.fromiter(map(float, plain.split(";")), float, len(cells)))
        for mark in self.marks:
            plain = digits.replace("." if mark == "," else ",", "").replace(",", ".")
            found[".,".index(mark)] = parse(plain)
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


def by_shape(cells: Sequence[str]) -> Iterator[tuple[str, Indices, NDArray[np.uint8]]]:
    """Each shape, the positions of the cells that have it, and their UTF-8, each ending in a null.

    A digit becomes 1, but for a leading 0, which rules out a thousands mark, and one after a
    letter, since m2 and m3 are different units. No cell holds a null character of its own.
    """
    text = np.frombuffer("\0".join([*cells, ""]).encode(), np.uint8)
    before, edges = np.roll(text, 1), np.r_[0, np.flatnonzero(text == 0) + 1]
    inner = (before - ord("0") < 10) | (before == ord(".")) | (before == ord(","))
    blurred = (text - ord("0") < 10) & (inner | (text != ord("0")) & (before < ord("A")))
    shapes = text - blurred * (text - ord("1"))
    for at in _alike(sizes := np.diff(edges)):
        own, alike = (sliding_window_view(each, sizes[at[0]])[edges[at]] for each in (text, shapes))
        # Random weights give two shapes the same sum less than once in 10¹⁶.
        for part in _alike(np.einsum("ij,j", alike, np.random.PCG64(0).random_raw(own.shape[1]))):
            yield alike[part[0], :-1].tobytes().decode(), at[part], own.take(part, axis=0)


def _alike(keys: NDArray[Any]) -> list[Indices]:
    """The positions of each different key. Small integers get a radix sort."""
    codes, distinct = pd.factorize(keys)
    order = codes.astype(np.min_scalar_type(len(distinct))).argsort(kind="stable")
    return np.split(order, np.bincount(codes).cumsum())[:-1]


def numerals(cells: Sequence[str]) -> tuple[Vector, Vector, str]:
    """The cells' values with a decimal point and with a decimal comma, and their usual unit.

    A cell that is no number, or that is in another unit, is NaN.
    """
    values, written, units = np.full((2, len(cells)), np.nan), [], Counter[str]()
    for shape, at, own in by_shape(cells):
        if form := numeral(shape):
            values[:, at] = form.values(shape, own)
            units[form.unit] += len(at)
            written.append((form, at))
    ranked = [unit for unit, _ in units.most_common()]
    currencies = [unit for unit in ranked if re.fullmatch(_CURRENCY, unit)]
    # Mostly bare numbers are prices if any has a currency. A sign left off one price changes
    # nothing, whereas one left off a percentage does. A bare 0 is in any unit.
    unit = next(filter(None, ranked[:1] + currencies), "")
    for form, at in written:
        if form.unit != unit and (form.unit or unit not in currencies):
            values[:, at[(values[0, at] != 0) | bool(form.unit)]] = np.nan
    point, comma = values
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
        absent, marked = np.zeros((2, len(written)), dtype=bool)
        cells = cls(name, np.array(written, dtype=object), *numerals(written), absent, marked)
        unread, certain = ~cells.numbers, ABSENT | {marker.strip().lower() for marker in missing}
        absent |= np.isin(cells.likeliest, numerals(missing)[0])
        absent |= cells.where(lambda c: c.lower() in certain or _SPREADSHEET_ERROR(c), unread)
        marked |= absent | cells.where(lambda cell: cell.lower() in MARKERS, unread)
        cells.point[absent] = cells.comma[absent] = np.nan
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
    def shows(self) -> Callable[[str, str], bool]:
        """Whether some cell with a given sign in it is a number only with a given decimal mark."""
        point, comma, text = ~np.isnan(self.point), ~np.isnan(self.comma), self.text
        only = {"point": np.flatnonzero(point & ~comma), "comma": np.flatnonzero(comma & ~point)}
        return cache(lambda sign, m: any(sign in text[i].translate(_LOOKALIKES) for i in only[m]))

    @cached_property
    def numeric(self) -> bool:
        """Whether these are numbers with perhaps some slips, and not labels.

        Many different numbers stay numbers even when "below limit" fills most of the column.
        """
        numbers, words = self.numbers, self.distinct(self.words)
        doubtful = self.unit == "th" or (self.unit and words)
        if not numbers.any() or (doubtful and self._unit_is_a_label(words)):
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
