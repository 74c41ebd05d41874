"""Numbers as people write them: 1234.5, 1.234,5, −3, (3), $12, 5% and 12 kg."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bothways.spec.inputs import Flags, Vector

_CURRENCY = r"(?:R|US|A|C)?[$€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF"
_LOOKALIKES = str.maketrans("−–－＋．，％’\u00a0\u202f\u2009", "---+.,%'   ")
# Most cells are of this form, which leaves out 1.234 since that may be a thousand.
_PLAIN = re.compile(r"-?(?:\d+|0\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:e[+-]?\d+)?").fullmatch
_WRITTEN = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<prefix>{_CURRENCY})? ?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?:[eE](?P<power>[+-]?\d{1,4}))?(?P<outer>-?)"
    rf" ?(?P<unit>%|{_CURRENCY}|°?[^\W\d_]{{1,5}}[23]?(?:/[^\W\d_]{{1,3}}[23]?)?|°)?"
).fullmatch


def _digits(decimal: str, thousands: str) -> re.Pattern[str]:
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
    if point != point and comma != comma:
        return None
    return Numeral(point, comma, found["prefix"] or found["unit"] or "")


@dataclass(frozen=True)
class Numerals:
    """A column's cells read both ways. One in another unit than the column's is no number."""

    cells: Sequence[str]
    point: Vector
    comma: Vector
    unit: str

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Numerals":
        point, comma = np.full((2, len(cells)), nan)
        plain = np.array([type(cell) is str and bool(_PLAIN(cell)) for cell in cells], dtype=bool)
        point[plain] = [float(cells[row]) for row in np.flatnonzero(plain).tolist()]
        whole = plain & np.array(["." not in cell for cell in cells], dtype=bool)
        comma[whole] = point[whole]
        others = np.flatnonzero(~plain).tolist()
        known = {cell: numeral(cell) for cell in {cells[row] for row in others}}
        units = np.full(len(cells), "", dtype=object)
        for row in others:
            if found := known[cells[row]]:
                point[row], comma[row], units[row] = found
        unit = _usual_unit(units[~(np.isnan(point) & np.isnan(comma))])
        # A sign left off one price changes nothing; one left off a percentage does.
        bare = (units == "") & (bool(re.fullmatch(_CURRENCY, unit)) | (point == 0))
        foreign = (units != unit) & ~bare
        point[foreign] = comma[foreign] = nan
        return cls(cells, point, comma, unit)

    @property
    def found(self) -> Flags:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def ambiguous(self) -> Flags:
        """Cells such as 1,234, whose value depends on the decimal mark."""
        return ~np.isnan(self.point) & ~np.isnan(self.comma) & (self.point != self.comma)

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
        rows = np.flatnonzero(~np.isnan(own) & np.isnan(other)).tolist()
        return any(sign in self.cells[row].translate(_LOOKALIKES) for row in rows)

    def take(self, rows: Flags) -> "Numerals":
        cells = [cell for cell, kept in zip(self.cells, rows.tolist(), strict=True) if kept]
        return Numerals(cells, self.point[rows], self.comma[rows], self.unit)


def _usual_unit(units: NDArray[np.object_]) -> str:
    ranked = [unit for unit, _ in Counter(units.tolist()).most_common()] or [""]
    currencies = [unit for unit in ranked if re.fullmatch(_CURRENCY, unit)]
    return ranked[0] or next(iter(currencies), "")
