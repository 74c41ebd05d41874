"""Results as readable tables, in a terminal and in a notebook.

Printing needs only the standard library, so that a failed assertion can show its ``Check`` where
nothing but NumPy and SciPy is installed.
"""

import html
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

DataFrame: TypeAlias = "pd.DataFrame"
"""For annotations. It is a string, so importing it does not load pandas."""

TableText: TypeAlias = tuple[Sequence[str], Sequence[Sequence[str]]]
"""A table's column names, and its rows as they are to be shown. A row may stop short."""


MAX_SHOWN = 60
"""A longer table is printed with its middle left out, as pandas does by default."""


class Tabular(ABC):
    """A result that prints as a table. Subclasses are dataclasses with ``repr=False``."""

    @abstractmethod
    def _table(self) -> TableText:
        """The column names, and the rows as they are to be shown."""

    def __repr__(self) -> str:
        return text_table(*self._table())

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells)

        columns, rows = self._table()
        head = f"<thead>\n<tr>{line('th', columns)}</tr>\n</thead>"
        body = "".join(f"<tr>{line('td', row)}</tr>\n" for row in rows)
        return f"<table>\n{head}\n<tbody>\n{body}</tbody>\n</table>"


class NumberTable(Tabular):
    """A result that is columns of exact numbers, which print to six significant digits."""

    @abstractmethod
    def _columns(self) -> Mapping[str, Any]:
        """Each column's name and its values."""

    def to_frame(self) -> DataFrame:
        """The table as a data frame."""
        return frame(self._columns())

    def _table(self) -> TableText:
        columns = self._columns()
        rows = list(zip(*columns.values(), strict=True))
        return list(columns), abridged(len(rows), lambda at: [f"{cell:.6g}" for cell in rows[at]])


def abridged(count: int, row: Callable[[int], list[str]]) -> list[list[str]]:
    """``count`` rows to show, or of very many the first and last few."""
    if count <= MAX_SHOWN:
        return [row(index) for index in range(count)]
    return [*map(row, range(10)), [f"{count - 20:,} more"], *map(row, range(count - 10, count))]


def text_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table in plain text: columns aligned on the left, and a rule under their names."""
    # A cell with line breaks, such as a pipeline's repr, makes its row several lines deep.
    lines = [
        line
        for row in rows
        for line in zip_longest(*(str(cell).strip().split("\n") for cell in row), fillvalue="")
    ]
    widths = [
        max([len(name) + 2, *map(len, cells)])
        for name, *cells in zip_longest(columns, *lines, fillvalue="")
    ]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths)).rstrip() for line in (columns, rule, *lines)
    )


def rounded(value: float, error: float) -> str:
    """``value`` to the decimal place of the second significant digit of ``error``."""
    # Adding 0.0 turns −0.0 into 0.0.
    if not (math.isfinite(value) and math.isfinite(error) and error > 0):
        return f"{value + 0.0:.6g}"
    # The exponent is read after rounding, so that an error of 0.0996 counts as 0.10.
    place = int(f"{error:.1e}".split("e")[1]) - 1
    value = round(value, -place) + 0.0
    if -7 <= place <= 4:
        return f"{value:.{max(-place, 0)}f}"
    digits = math.floor(math.log10(abs(value))) - place if value else 0
    return f"{value:.{min(digits, 15)}e}" if value else "0"


def interval_text(low: float, high: float, error: float) -> str:
    """``[low, high]``, to the digits that ``error`` supports."""
    return f"[{rounded(low, error)}, {rounded(high, error)}]"


def frame(data: Sequence[Mapping[str, Any]] | Mapping[str, Any]) -> DataFrame:
    """A data frame, from a list of rows or a dict of columns. Only now is pandas loaded."""
    import pandas as pd

    return pd.DataFrame(data)
