"""Results as readable tables, in a terminal and in a notebook."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def rounded(value: float, error: float) -> str:
    """``value`` to the decimal place of the second significant digit of ``error``."""
    if not (math.isfinite(value) and math.isfinite(error) and error > 0):
        return f"{value + 0.0:.6g}"
    place = int(f"{error:.1e}".split("e")[1]) - 1
    value = round(value, -place) + 0.0
    if -7 <= place <= 4:
        return f"{value:.{max(-place, 0)}f}"
    digits = math.floor(math.log10(abs(value))) - place if value else 0
    return f"{value:.{min(digits, 15)}e}" if value else "0"


class Tabular(ABC):
    """A result that prints as a table. Subclasses are dataclasses with ``repr=False``."""

    @abstractmethod
    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        """The column names, and the rows as they are to be shown."""

    def __repr__(self) -> str:
        return self._render("simple")

    def _repr_html_(self) -> str:
        return self._render("html")

    def _render(self, style: str) -> str:
        from tabulate import tabulate

        columns, rows = self._table()
        return str(tabulate(rows, columns, tablefmt=style, disable_numparse=True))


def frame(records: Sequence[dict[str, Any]]) -> "pd.DataFrame":
    """A data frame of ``records``; pandas loads only when one is asked for."""
    import pandas as pd

    return pd.DataFrame.from_records(records)
