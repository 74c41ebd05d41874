"""A column before it has a meaning: which of its cells are numbers, words or nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.files.numerals import Numerals, numeral
from bothways.spec.inputs import Flags

ABSENT = {"", "nan", "nat", "<na>"}
"""Missing in any column, as are the errors of a spreadsheet in any language."""

_SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[^\W\d][\w/.]*[!?]|#(?:n/[abd]|nv|н/д|getting_data)|err:5\d\d"
).fullmatch

MARKERS = {"na", "n/a", "n.a.", "null", "none", "missing", "?", ".", "..", "-", "--", "–", "—"}
"""Missing among numbers, though each could be the name of a category."""

_CODE = re.compile(r"\d+(?:st|nd|rd|th|[A-Z])").fullmatch


@dataclass(frozen=True)
class Cells:
    """``absent`` cells are missing for certain; ``marked`` ones are those and the MARKERS."""

    name: str
    numerals: Numerals
    absent: Flags
    marked: Flags

    @classmethod
    def of(cls, name: str, numerals: Numerals, missing: Sequence[str]) -> "Cells":
        """With the user's own ``missing`` markers, of which -999 also stands for -999.0."""
        unread = np.flatnonzero(~numerals.found)
        lowered = [numerals.cells[row].lower() for row in unread.tolist()]
        certain = ABSENT | {marker.strip().lower() for marker in missing}
        absent = np.isin(numerals.likeliest, Numerals.of(missing).point)
        absent[unread] = [cell in certain or bool(_SPREADSHEET_ERROR(cell)) for cell in lowered]
        marked = absent.copy()
        marked[unread] |= np.array([cell in MARKERS for cell in lowered], dtype=bool)
        numerals.point[absent] = numerals.comma[absent] = np.nan
        return cls(name, numerals, absent, marked)

    @property
    def text(self) -> Sequence[str]:
        return self.numerals.cells

    @property
    def words(self) -> Flags:
        return ~self.marked & ~self.numerals.found

    @cached_property
    def numeric(self) -> bool:
        """Whether these are numbers with perhaps some slips, and not labels.

        Many different numbers stay numbers even when "below limit" fills most of the column.
        """
        found = self.numerals.found
        words = self.distinct(self.words)
        if not found.any() or (self.numerals.unit and self._coded(words)):
            return False
        return bool(found.sum() >= self.words.sum() or len(self.distinct(found)) > len(words) + 2)

    def distinct(self, rows: Flags) -> set[str]:
        return {self.text[row] for row in np.flatnonzero(rows).tolist()}

    def first(self, rows: Flags) -> str:
        return self.text[int(rows.argmax())]

    def take(self, rows: Flags) -> "Cells":
        return Cells(self.name, self.numerals.take(rows), self.absent[rows], self.marked[rows])

    def _coded(self, words: set[str]) -> bool:
        """Whether the supposed unit is part of a label.

        A unit is shared by different numbers, whereas in "1. White" and "2. Black" each number has
        a word of its own. Ordinals and codes such as 4A and 5A share their endings all the same.
        """
        if not words:
            return False
        cells = words | self.distinct(self.numerals.found)
        numbers = Counter(unit for *_, unit in set(filter(None, map(numeral, cells))))
        own = sum(count == 1 for count in numbers.values())
        return 2 * own > numbers.total() or all(map(_CODE, cells))
