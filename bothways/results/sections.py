"""A report's content as data: text, formulas, tables and figures.

A plain string is never markup, wherever it stands. Mathematics, code and emphasis are spans of
their own, so that a user's column name cannot become any of them.
"""

import math
import operator
import re
import string
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from bothways.results.estimates import Estimate


class Stored(BaseModel):
    """A part of ``results.json``."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Math(Stored):
    tex: str


class Code(Stored):
    code: str


class Strong(Stored):
    strong: str


class Measured(Stored):
    """A number and its standard error, shown to the digits that the error supports."""

    value: float
    se: float


Span: TypeAlias = str | Math | Code | Strong


def _storable(value: Any) -> Any:
    """A table's cell as JSON can hold it: NaN becomes null, and an infinity its symbol."""
    if isinstance(value, Estimate):
        if math.isfinite(value.value) and math.isfinite(value.se):
            return Measured(value=value.value, se=value.se)
        value = value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "∞" if value > 0 else "−∞"
    return value


def _with_gaps(values: Any) -> Any:
    """A list of floats, with None for each that is not finite."""
    return [v if math.isfinite(v) else None for v in np.asarray(values, dtype=float).tolist()]


if TYPE_CHECKING:
    # A type checker would hold callers to the stored types, and refuse their arrays and Estimates.
    Cell: TypeAlias = Any
    Numbers: TypeAlias = Any
else:
    Cell = Annotated[int | float | Span | Measured | None, BeforeValidator(_storable)]
    Numbers = Annotated[list[float | None], BeforeValidator(_with_gaps)]
Name: TypeAlias = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=80)]


class Heading(Stored):
    """A heading within an article.

    An article should open with the heading "The answer". A report with one such article starts
    with what stands under it, and a report with several lists the bold words that open each.

    Attributes:
        title: The words of the heading.
        level: 1, or 2 for a heading under another. The report's menu lists those of level 1.

    Example:
        >>> from bothways.studies import Heading
        >>> Heading(title="The answer").level
        1
    """

    type: Literal["heading"] = "heading"
    title: str
    level: Literal[1, 2] = 1


class Text(Stored):
    """A paragraph, as ``text`` makes it."""

    type: Literal["text"] = "text"
    spans: list[Span]


class Formula(Stored):
    r"""A formula on lines of its own.

    Attributes:
        tex: The mathematics, without dollar signs. A narrow screen may break it at ``\quad``, a
            relation or a sum. TeX that defines macros or makes links is shown as source.

    Example:
        >>> from bothways.studies import Formula
        >>> Formula(tex=r"\operatorname{Var} \bar y = \sigma^2 / n").type
        'formula'
    """

    type: Literal["formula"] = "formula"
    tex: str


class Listing(Stored):
    """Lines of Python, shown as they stand.

    Attributes:
        code: The lines.

    Example:
        >>> from bothways.results.sections import Listing
        >>> Listing(code="model = bw.Polynomial(3)").type
        'listing'
    """

    type: Literal["listing"] = "listing"
    code: str


class Table(Stored):
    """A numbered table, which is also saved as ``tables/<section>-<id>.csv`` and ``.tex``.

    Attributes:
        id: Up to 80 lower-case letters, digits, "-" and "_".
        caption: The words above the table.
        columns: Their names.
        rows: A cell for each column: text, a number, an ``Estimate``, a ``Math``, or None.
        shown: If False, the table is only a CSV file, which the article links to.
        folded: Whether the reader has to unfold it. Rows past the 100th are always folded.
        brackets: Whether an estimate reads 0.950 (0.002), in place of 0.950 ± 0.002.

    Example:
        >>> import bothways as bw
        >>> from bothways.studies import Table
        >>> rows = [[3.5, bw.Estimate(3.49, 0.02, 3.45, 3.53)]]
        >>> Table(id="mean", caption="The mean.", columns=["exact", "simulated"], rows=rows).rows
        [[3.5, Measured(value=3.49, se=0.02)]]
    """

    type: Literal["table"] = "table"
    id: Name
    caption: str
    columns: list[str]
    rows: list[list[Cell]]
    shown: bool = True
    folded: bool = Field(default=False, exclude_if=operator.not_)
    brackets: bool = Field(default=False, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _rectangular(self) -> "Table":
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"every row of table {self.id} needs {len(self.columns)} cells")
        return self


Role: TypeAlias = Literal[
    "exact",
    "simulated",
    "band",
    "single-run",
    "limit",
    "data",
    "fit",
    "closed",
    "open",
    "mark",
    "trace",
    "guide",
    "faint",
    "verified",
    "inconclusive",
    "refuted",
]


class Series(Stored):
    """Points of a panel. Their role sets their look, so that it is the same in every figure.

    Attributes:
        role: What the points are. Lines are "exact" (a closed form, or the truth), "fit" (a fitted
            curve), "limit" (an approximation), "single-run" (one realisation), "trace" (thin),
            "faint" (thin and grey) and "guide" (grey, with its label written on it). Markers are
            "simulated" (estimates, with bars), "data" (observations), and "closed" and "open" (the
            ends of intervals). A "band" is shaded, and a "mark" is a vertical line at each x.
            "verified", "inconclusive" and "refuted" are markers with bars, in that verdict's look.
        x: The positions. A series with none is only a grey key in the legend.
        y: The heights. NaN or None breaks a line.
        low: The bottoms of the bars, or of the shading.
        high: Their tops.
        label: The name in the legend, if any. Series with one label and group share an entry.
        group: The number of a colour, of which there are eight.
        pattern: Above 0, other dashes or another marker, to tell apart series of one colour.

    Example:
        >>> import numpy as np
        >>> from bothways.studies import Series
        >>> Series(role="exact", x=np.arange(3), y=[1, np.nan, 3], label="Truth").y
        [1.0, None, 3.0]
    """

    role: Role
    x: Numbers
    y: Numbers = []
    low: Numbers = []
    high: Numbers = []
    label: str = ""
    group: int = Field(default=0, ge=0)
    pattern: int = Field(default=0, ge=0, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _aligned(self) -> "Series":
        if any(part and len(part) != len(self.x) for part in (self.y, self.low, self.high)):
            raise ValueError(f"y, low and high of series {self.label!r} must be as long as x")
        return self


class Panel(Stored):
    """One pair of axes, for a ``Figure`` or for ``bw.plot``.

    Attributes:
        x_label: The name of the horizontal axis.
        y_label: The name of the vertical axis.
        series: What is drawn.
        title: Words above the axes.
        x_scale: "linear" or "log".
        y_scale: "linear", "log", or "symlog", which is linear from −1 to 1 and a log beyond.
        x_ticks: Where x is a category, the names of the positions 0, 1, 2, …
        y_limits: The bottom and the top of the vertical axis, which otherwise fits the series.
        y_ticks: Where y is a category, the names of its positions.
        cells: For a map, a row for each of the ``y_ticks`` with a number for each of the
            ``x_ticks``. A cell is shaded by its number's size.
        below: A lower strip with the same x axis, as for the errors of the points above it.

    Example:
        >>> from matplotlib.figure import Figure
        >>> import bothways as bw
        >>> from bothways.studies import Panel, Series
        >>> exact = Series(role="exact", x=[1, 2, 4], y=[1, 0.5, 0.25])
        >>> panel = Panel(x_label="Rows", y_label="Variance", series=[exact])
        >>> bw.plot(panel, Figure().subplots()).get_ylabel()
        'Variance'
    """

    x_label: str
    y_label: str
    series: list[Series]
    title: str = ""
    x_scale: Literal["linear", "log"] = "linear"
    y_scale: Literal["linear", "log", "symlog"] = "linear"
    x_ticks: list[str] = []
    y_limits: tuple[float, float] | None = None
    y_ticks: list[str] = Field(default=[], exclude_if=operator.not_)
    cells: list[Numbers] = Field(default=[], exclude_if=operator.not_)
    below: "Panel | None" = Field(default=None, exclude_if=operator.not_)


def scale_for(values: Any) -> Literal["linear", "log"]:
    """A log scale for positive values that a linear one would crowd at its low end."""
    least, middle, most = np.quantile(values, [0, 0.5, 1])
    crowded = most >= 10 * least and middle - least < (most - least) / 3
    return "log" if least > 0 and crowded else "linear"


class Figure(Stored):
    """A numbered figure, which is also saved as ``figures/<section>-<id>.png`` and ``.pdf``.

    Attributes:
        id: Up to 80 lower-case letters, digits, "-" and "_".
        caption: The words under the figure.
        alt: What it shows, for a reader who cannot see it.
        panels: From 1 to 24. They stand up to three in a row, and stack on a phone.

    Example:
        >>> from bothways.studies import Figure, Panel, Series
        >>> data = Series(role="data", x=[1, 2], y=[3, 5])
        >>> panels = [Panel(x_label="x", y_label="y", series=[data])]
        >>> Figure(id="data", caption="The data.", alt="Two rising points.", panels=panels).id
        'data'
    """

    type: Literal["figure"] = "figure"
    id: Name
    caption: str
    alt: str
    panels: list[Panel] = Field(min_length=1, max_length=24)


Block: TypeAlias = Annotated[
    Heading | Text | Formula | Listing | Table | Figure, Field(discriminator="type")
]


class Section(Stored):
    """One article of a report.

    Attributes:
        id: Up to 80 lower-case letters, digits, "-" and "_". The checks whose ids start with
            ``<id>/`` belong to this article.
        title: Its heading.
        blocks: Its headings, paragraphs, formulas, listings, tables and figures, in order.

    Example:
        >>> from bothways.results.sections import Section, text
        >>> Section(id="die", title="A fair die", blocks=[text("Its mean is 3.5.")]).blocks[0].spans
        ['Its mean is 3.5.']
    """

    id: Name
    title: str
    blocks: list[Block]


_MARKUP = re.compile(r"\$(?P<tex>[^$]+)\$|`(?P<code>[^`]+)`|\*\*(?P<strong>.+?)\*\*")


def text(template: str, **values: Any) -> Text:
    """Make a paragraph from a template.

    Args:
        template: Words with ``$tex$``, code in backticks, ``**bold**`` and ``{name:format}``. Line
            breaks are spaces. Mathematics keeps its braces and takes no values.
        **values: What fills the braces. They are filled in after the markup is read, so they stay
            text; pass a ``Math`` to show a computed formula. NaN is shown as a dash.

    Returns:
        A ``Text`` block.

    Example:
        >>> from bothways.studies import text
        >>> text("The mean of $y$ in {name} is {mean:.1f}.", name="$cost$", mean=-2.54).spans
        ['The mean of ', Math(tex='y'), ' in $cost$ is −2.5.']
    """
    spans: list[Span] = []
    # The split gives plain text and then the pattern's three groups, over and over.
    for index, piece in enumerate(_MARKUP.split(" ".join(template.split()))):
        if not piece:
            continue
        match index % 4:
            case 0:
                spans += _filled(piece, values)
            case 1:
                spans.append(Math(tex=piece))
            case 2:
                spans.append(Code(code=piece.format(**values)))
            case 3:
                spans.append(Strong(strong="".join(map(str, _filled(piece, values)))))
    return Text(spans=spans)


def _filled(template: str, values: dict[str, Any]) -> list[Span]:
    """Fill the braces of text that holds no markup. A number gets a true minus sign."""
    spans: list[Span] = [""]
    for literal, name, style, _ in string.Formatter().parse(template):
        value = "" if name is None else values[name]
        if isinstance(value, Math | Code | Strong):
            spans += [f"{spans.pop()}{literal}", value, ""]
        else:
            number = value.value if isinstance(value, Estimate) else value
            unknown = isinstance(number, float) and math.isnan(number)
            shown = "–" if unknown else format(value, style or "")
            signed = shown if isinstance(value, str) else shown.replace("-", "−")
            spans.append(f"{spans.pop()}{literal}{signed}")
    return [span for span in spans if span]
