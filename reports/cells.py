"""How numbers and table cells read, whatever the format; and tables as CSV, at full precision."""

import csv
import io
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from bothways.results.display import rounded
from bothways.results.sections import Cell, Code, Math, Measured, Span, Strong, Table

LONG_TABLE = 100
"""The rows of a table past this many are folded away."""

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def one_line(text: str) -> str:
    """``text`` with a space for each line break, control code or change of direction."""
    return _CONTROLS.sub(" ", text)


def typeset(digits: str) -> str:
    """A formatted number with a true minus sign, and a power of ten in place of ``e``."""
    mantissa, _, exponent = digits.replace("inf", "∞").partition("e")
    power = f"×{power_of_ten(int(exponent))}" if int(exponent or 0) else ""
    return mantissa.replace("-", "−") + power


def power_of_ten(exponent: int) -> str:
    return f"10{str(exponent).translate(_SUPERSCRIPTS)}"


def number(value: float, digits: int = 5) -> str:
    """A number that has no error of its own. Digits before the point are not rounded away."""
    if isinstance(value, int) or 10**digits <= abs(value) < 1e12:
        whole = round(value)
        return typeset(f"{whole:,}" if abs(whole) >= 10_000 else str(whole))
    return typeset(f"{value + 0.0:.{digits}g}")


def measured(value: float, se: float, *, brackets: bool = False) -> str:
    """An estimate and its standard error, to the digits that the error supports."""
    if not se > 0:
        return number(value)
    pair = [Decimal(rounded(part, se)) for part in (value, se)]
    power = max(part.adjusted() for part in pair if part)
    if power >= -4 and se < 1e6:
        power = 0
    decimals = max(power + 1 - pair[1].adjusted(), 0)
    digits, error = (f"{part.scaleb(-power):.{decimals}f}" for part in pair)
    if brackets:
        return typeset(f"{digits} ({error})e{power}")
    both = f"{digits} ± {error}"
    return typeset(f"({both})e{power}" if power else both)


def body(table: Table) -> list[list[Span]]:
    """The rows of ``table`` as a reader sees them."""
    places = [_decimals(column) for column in zip(*table.rows, strict=True)]
    return [list(map(partial(_shown, table.brackets), row, places)) for row in table.rows]


def _decimals(column: Sequence[Cell]) -> int | None:
    """The decimal places that line a column up, or None if its numbers differ too much in size.

    The largest keeps five significant digits, and the smallest four.
    """
    sizes = [abs(cell) for cell in column if isinstance(cell, float) and cell]
    if not (sizes and max(1e-4, max(sizes) / 500) <= min(sizes) <= max(sizes) < 1e4):
        return None
    most = max(4 - math.floor(math.log10(max(sizes))), 3 - math.floor(math.log10(min(sizes))))
    return max(len(f"{size:.{most}f}".rstrip("0").partition(".")[2]) for size in sizes)


def _shown(brackets: bool, cell: Cell, decimals: int | None) -> Span:
    match cell:
        case None:
            return "–"
        case Measured():
            return measured(cell.value, cell.se, brackets=brackets)
        case float() if decimals is not None:
            return typeset(f"{cell + 0.0:.{decimals}f}")
        case int() | float():
            return number(cell)
        case _:
            return cell


def visible_rows(table: Table) -> int:
    """How many rows a reader sees before unfolding the rest."""
    return 0 if table.folded else min(len(table.rows), LONG_TABLE)


def numeric_columns(table: Table) -> list[bool]:
    """For each column, whether it holds numbers, and so is aligned to the right."""
    return [
        any(isinstance(row[column], int | float | Measured) for row in table.rows)
        for column in range(len(table.columns))
    ]


_INFINITIES = {"∞": math.inf, "−∞": -math.inf}


def as_csv(table: Table) -> bytes:
    """A column of estimates becomes two: the values, and their standard errors."""
    columns: list[list[Cell]] = []
    for index, name in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        columns.append([name, *cells])
        if any(isinstance(cell, Measured) for cell in cells):
            columns.append([f"{name} se", *(getattr(cell, "se", None) for cell in cells)])
    sheet = io.StringIO()
    # Spreadsheets also split at semicolons and tabs, unless the text is quoted.
    writer = csv.writer(sheet, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_field, row) for row in zip(*columns, strict=True))
    content = sheet.getvalue()
    # Without a byte order mark, Excel reads UTF-8 as the local code page.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def _field(cell: Cell) -> str | float | None:
    match cell:
        case Measured():
            return cell.value
        case str() if cell in _INFINITIES:
            return _INFINITIES[cell]
        case str(text) | Math(tex=text) | Code(code=text) | Strong(strong=text):
            # A leading apostrophe keeps a spreadsheet from running the text as a formula.
            return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
        case _:
            return cell
