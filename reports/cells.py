"""How numbers and table cells read, whatever the format."""

import re

from bothways.results.display import rounded
from bothways.results.sections import Cell, Measured, Span, Table

LONG_TABLE = 16
"""A table with more rows than this is folded."""

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def one_line(text: str) -> str:
    """``text`` with a space for each line break, control code or change of direction."""
    return _CONTROLS.sub(" ", text)


def typeset(digits: str) -> str:
    """A formatted number with a true minus sign, and a power of ten in place of ``e``."""
    mantissa, _, exponent = digits.replace("inf", "∞").partition("e")
    power = f"×10{str(int(exponent)).translate(_SUPERSCRIPTS)}" if exponent else ""
    return mantissa.replace("-", "−") + power


def number(value: float, digits: int = 5) -> str:
    """A number that has no error of its own. Digits before the point are not rounded away."""
    if isinstance(value, int) or 10**digits <= abs(value) < 1e12:
        whole = round(value)
        return typeset(f"{whole:,}" if abs(whole) >= 10_000 else str(whole))
    return typeset(f"{value + 0.0:.{digits}g}")


def measured(value: float, se: float) -> str:
    """An estimate and its standard error, to the digits that the error supports."""
    return f"{typeset(rounded(value, se))} ± {typeset(rounded(se, se))}"


def shown(cell: Cell) -> Span:
    """A cell as the span that a reader sees."""
    match cell:
        case None:
            return "–"
        case Measured():
            return measured(cell.value, cell.se)
        case int() | float():
            return number(cell)
        case _:
            return cell


def numeric_columns(table: Table) -> list[bool]:
    """For each column, whether it holds numbers, and so is aligned to the right."""
    return [
        any(isinstance(row[column], int | float | Measured) for row in table.rows)
        for column in range(len(table.columns))
    ]
