"""What surrounds the data of a plot: its text, ticks, labels, title and legend.

A user's text is drawn as it was written, in whatever script, and never read as markup. A legend
hides no data: it stands above the axes in a report, and in a clear place on a user's own axes.
"""

import math
import textwrap
from functools import cache
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, ScalarFormatter

from bothways.reports.cells import number, one_line, power_of_ten

FAMILY = "DejaVu Sans"
MAX_LINES = 3
CHARACTER = 0.53
"""The usual width of a character, as a share of the font's size."""


def wrapped(text: str, width: int) -> str:
    """``text`` in lines of ``width``. What no installed font has is spelled by code point."""
    spelled = "".join(c if _family(c) else f"[U+{ord(c):04X}]" for c in one_line(text))
    lines = textwrap.wrap(spelled, width)
    return "\n".join(lines[:MAX_LINES]) + ("…" if lines[MAX_LINES:] else "")


def text_width(line: str) -> float:
    """The width of ``line``, in characters of the usual width."""
    font = FontProperties(family=as_plain_text(line)["fontfamily"], size=1)
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / CHARACTER


def as_plain_text(*texts: str) -> dict[str, Any]:
    """Matplotlib's text properties under which ``texts`` are not markup, and have glyphs."""
    others = {_family(character) or FAMILY for text in texts for character in text} - {FAMILY}
    families = dict.fromkeys([*rcParams["font.family"], FAMILY, *sorted(others)])
    # The setting outlasts the text, so it stays on where it is harmless, for a user's later label.
    harmless = not any("$" in text for text in texts)
    return {"parse_math": harmless, "usetex": False, "fontfamily": list(families)}


@cache
def _family(character: str) -> str | None:
    if ord(character) in _characters(findfont(FAMILY)):
        return FAMILY
    for font in sorted(fontManager.ttflist, key=lambda font: (str(font.weight), font.name)):
        regular = font.weight in (400, 500) and font.style == font.stretch == "normal"
        # A "Last Resort" font has a placeholder for every character.
        if regular and "Resort" not in font.name and ord(character) in _characters(font.fname):
            return font.name
    return None


@cache
def _characters(font_file: str) -> frozenset[int]:
    return frozenset(get_font(font_file).get_charmap())


# Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#999933")
GREY = "#737B85"
MAX_NAMED_TICKS = 20


def label_size() -> float:
    """The size of a label, in points. It is 10 unless matplotlib's settings say otherwise."""
    return FontProperties(size=rcParams["axes.labelsize"]).get_size_in_points()


def tick_size() -> float:
    return 0.95 * label_size()


def line_scale() -> float:
    """How much heavier lines and markers are, to suit the size of the text."""
    return (label_size() / 10) ** 0.75


def style_axes(axes: Axes, x_label: str, y_label: str, title: str) -> None:
    """Give ``axes`` their look, and those labels that they do not have already."""
    width, height = axes.bbox.size
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelsize=tick_size())
    axes.grid(axis="y", color=GREY, alpha=0.18, linewidth=0.7)
    axes.set_axisbelow(True)
    for axis, label, room in (
        (axes.xaxis, x_label, characters_in(axes, 1.1 * width, label_size())),
        (axes.yaxis, y_label, characters_in(axes, height, tick_size())),
    ):
        if not axis.get_label_text():
            axis.set_label_text(wrapped(label, room), size=label_size(), **as_plain_text(label))
    set_title(axes, title)


def set_title(axes: Axes, title: str) -> None:
    """In matplotlib's usual place, so that a user's later title replaces it."""
    if title:
        room = characters_in(axes, axes.bbox.width, label_size())
        axes.set_title(wrapped(title, room), **as_plain_text(title))


def number_ticks(axis: Axis, *, whole: bool = False) -> None:
    """Ticks that each show their whole value, with no offset or factor in a corner."""
    ends = axis.get_view_interval()
    axis.set_major_formatter(lambda value, _: number(float(value), 13))
    axis.set_minor_locator(NullLocator())
    if axis.get_scale() == "linear":
        short = 1e-2 < np.abs(ends).max() < 1e5
        axis.set_major_locator(MaxNLocator(7 if short else 4, steps=[1, 2, 5, 10], integer=whole))
        if short:
            axis.set_major_formatter(ScalarFormatter(useOffset=False))
    elif (decades := np.ptp(np.log10(ends))) < 0.7:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    elif decades < 2.5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_formatter(_decade)


def _decade(value: float, _: float) -> str:
    mantissa, exponent = f"{value:.3e}".split("e")
    return power_of_ten(int(exponent)) if float(mantissa) == 1 else number(value)


def name_ticks(axes: Axes, names: list[str], most: int | None = None) -> None:
    """Name the positions 0, 1, 2, … along x, at a slant if the names would run together."""
    places = range(0, len(names), math.ceil(len(names) / (most or MAX_NAMED_TICKS)))
    room = characters_in(axes, axes.bbox.width, label_size()) // len(places)
    look = as_plain_text(*names)
    if any(len(word) > room or len(name) > 2 * room for name in names for word in name.split()):
        room = 24
        look.update(rotation=40, ha="right", rotation_mode="anchor")
    axes.set_xticks(places, [wrapped(names[place], room or 1) for place in places], **look)
    axes.set_xlim(-0.5, len(names) - 0.5)


def characters_in(axes: Axes, pixels: float, size: float) -> int:
    """About how many characters of ``size`` points fit in ``pixels``."""
    return max(int(pixels / axes.figure.dpi * 72 / (CHARACTER * size)), 16)


MAX_ENTRIES = 16
_ONE_COLUMN = 4
_HEADROOM_STEPS = 12


def legend_above(axes: Axes, entries: dict[str, Any]) -> None:
    """Between the axes and their title."""
    # The layout has yet to widen the axes.
    room = characters_in(axes, 1.12 * axes.bbox.width, tick_size())
    legend = add_legend(axes, entries, room, loc="lower left", bbox_to_anchor=(0, 1))
    gap = 9 + legend.get_window_extent().height * 72 / axes.figure.dpi
    title = axes.get_title("left")
    axes.set_title(title, loc="left", pad=gap, **as_plain_text(title))


def legend_inside(axes: Axes, entries: dict[str, Any]) -> None:
    """Where no title, neighbour or layout can disturb it. The y axis grows until it has a place."""
    room = characters_in(axes, 0.92 * axes.bbox.width, tick_size())
    card = {"facecolor": axes.get_facecolor(), "edgecolor": "none", "framealpha": 0.85}
    upright = len(entries) <= _ONE_COLUMN and not axes.yaxis_inverted()
    legend = add_legend(
        axes, entries, room, upright=upright, loc="best", frameon=True, borderpad=0.3, **card
    )
    legend.set_in_layout(False)
    for _ in range(_HEADROOM_STEPS):
        if not (_hides_data(axes, legend) and _raise_top(axes)):
            return


def _hides_data(axes: Axes, legend: Legend) -> bool:
    box = legend.get_window_extent().padded(3 * axes.figure.dpi / 72)
    paths = [line.get_path() for line in axes.lines if line.get_transform() is axes.transData]
    paths += [path for shape in axes.collections for path in shape.get_paths()]
    return any(
        axes.transData.transform_path(path).intersects_bbox(box, filled=False)
        for path in paths
        if len(path) > 1
    ) or any(box.count_contains(axes.transData.transform(path.vertices)) for path in paths)


def _raise_top(axes: Axes) -> bool:
    """Whether it could be raised: limits that were chosen stay."""
    _, margin = axes.margins() or (0, 0)
    higher = (0.5, 1.07 - margin)
    x, top = (axes.transAxes + axes.transData.inverted()).transform(higher)
    if not (axes.get_autoscaley_on() and math.isfinite(top)):
        return False
    # As data, so that the room outlasts the rescaling of axes that share this one.
    axes.update_datalim([(x, top)], updatex=False)
    axes.autoscale_view(scalex=False)
    return True


def add_legend(
    owner: Axes | Figure, entries: dict[str, Any], room: int, *, upright: bool = False, **look: Any
) -> Legend:
    """A legend of ``entries``, in the fewest rows that are about ``room`` characters wide."""
    if len(entries) > MAX_ENTRIES:
        kept = list(entries.items())[: MAX_ENTRIES - 1]
        entries = dict([*kept, (f"and {len(entries) - len(kept)} more", Line2D([], [], ls=""))])
    key = 7
    labels = [wrapped(label.rstrip("\0"), room - key) for label in entries]
    widths = [key + max(map(text_width, label.split("\n"))) for label in labels]
    fitting = [
        columns
        for columns in range(1, 2 if upright else len(labels) + 1)
        if columns == 1 or sum(map(max, np.array_split(widths, columns))) <= room
    ]
    spacing = {"borderaxespad": 0.4, "borderpad": 0, "columnspacing": 1.1, "labelspacing": 0.35}
    # Labels are set afterwards, as some versions leave out one that starts with an underscore.
    legend = owner.legend(
        list(entries.values()),
        [" "] * len(labels),
        ncols=min(fitting, key=lambda columns: math.ceil(len(labels) / columns)),
        fontsize=tick_size(),
        handlelength=1.9,
        handletextpad=0.5,
        **{"frameon": False, **spacing, **look},
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **as_plain_text(label))
    return legend
