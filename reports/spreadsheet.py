"""Tables as CSV, at full precision."""

import csv
import io
import math

from bothways.results.sections import Cell, Code, Math, Measured, Strong, Table

_INFINITIES = {"∞": math.inf, "−∞": -math.inf}


def render(table: Table) -> bytes:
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
