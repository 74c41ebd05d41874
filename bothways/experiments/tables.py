"""A paper's table: several measures side by side, as text, as a data frame and as LaTeX."""

import html
import math
import re
import textwrap
from dataclasses import dataclass
from itertools import groupby

from bothways.results import Estimate
from bothways.results.display import DataFrame, TableText, Tabular, frame, rounded


class Remarked(Tabular):
    """A table that may have a remark below it."""

    _remark: str

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self._remark}".rstrip()

    def _repr_html_(self) -> str:
        return super()._repr_html_() + f"\n<p>{html.escape(self._remark)}</p>" * bool(self._remark)


@dataclass(frozen=True, repr=False)
class PaperTable(Remarked):
    """The result of ``ExperimentRun.table``, with a row for each condition and method.

    Attributes:
        leading: The names of the columns that say whose row it is. The last is the method.
        titles: The other columns' names, each with its heading in LaTeX.
        rows: The cells, as they are printed.
    """

    leading: list[str]
    titles: dict[str, str]
    rows: list[list[str]]
    _remark: str

    def to_frame(self) -> DataFrame:
        """The cells as text. ``ExperimentRun.performance`` has the numbers in full."""
        names = [f"condition_{name}" if name in self.titles else name for name in self.leading]
        return frame(dict(zip([*names, *self.titles], zip(*self.rows, strict=True), strict=True)))

    def to_latex(self) -> str:
        """A ``tabular`` that needs the package booktabs, to go in a ``table`` with a caption."""
        from bothways.reports.cells import one_line, typeset
        from bothways.reports.latex import escaped

        width = len(self.leading)

        def line(labels: list[str], others: list[str]) -> str:
            return " & ".join([*map(escaped, labels), *others]) + r" \\"

        def halves(cell: str) -> str:
            """Values and errors have a column each, so that the digits of both line up."""
            value, _, error = cell.partition(" ")
            error = re.sub(r"(?<=\()[^)]+", lambda digits: typeset(digits[0]), error)
            return f"{escaped(typeset(value))} & {escaped(error)}"

        def heading(column: int, title: str) -> str:
            """It is wrapped, so as to be no wider than its cells or its longest word."""
            room = max(map(len, [*(row[column] for row in self.rows), *title.split()]))
            lines = textwrap.wrap(title, room)
            stacked = r"\\".join(rf"\strut {escaped(line)}" for line in lines)
            words = rf"\shortstack{{{stacked}}}" if lines[1:] else escaped(title)
            # This takes the place of the columns' own layout, which has no margin after the last.
            return rf"\multicolumn{{2}}{{c{'@{}' * (column == len(self.rows[0]) - 1)}}}{{{words}}}"

        leading = [n.title() if n in ("estimand", "method") else n for n in self.leading]
        headings = [heading(*each) for each in enumerate(self.titles.values(), width)]
        body: list[str] = []
        # A condition is named once, beside its first method.
        for condition, rows in groupby(self.rows, lambda row: row[: width - 1]):
            first, *others = rows
            body += [r"\addlinespace"] * bool(body and others)
            for row in (first, *others):
                labels = condition if row is first else [""] * len(condition)
                body.append(line([*labels, row[width - 1]], list(map(halves, row[width:]))))
        lines = [
            *[f"% {one_line(self._remark)}"] * bool(self._remark),
            r"\begin{tabular}{@{}" + "l" * width + r"r@{\,}l" * len(self.titles) + "@{}}",
            r"\toprule",
            line(leading, headings),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"

    def _table(self) -> TableText:
        return [*self.leading, *self.titles], self.rows


def bracketed(found: Estimate, digits: int | None = None, percent: bool = False) -> str:
    """An estimate as "0.850 (0.011)", to ``digits`` decimals or else to what its error supports.

    A percentage has two decimals fewer, and so the same digits.
    """
    value, se = (part * (100 if percent else 1) for part in (found.value, found.se))
    if math.isnan(value):
        return "–"
    if digits is None:
        return rounded(value, se) + f" ({rounded(se, se)})" * math.isfinite(se)
    places = max(digits - 2 * percent, 0)
    # An error that rounds to nothing must not read as none.
    error = f"<{10**-places:.{places}f}" if se and not round(se, places) else f"{se:.{places}f}"
    return f"{round(value, places) + 0.0:.{places}f}" + f" ({error})" * math.isfinite(se)
