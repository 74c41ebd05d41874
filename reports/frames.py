"""What surrounds the data of a plot: ticks, labels, the title and the legend."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, ScalarFormatter

from bothways.reports.cells import number, power_of_ten
from bothways.reports.lettering import lettered, literally

GREY, GRID = "#737B85", "#E6E9ED"
SMALL, NORMAL = 9, 10
"""Font sizes, in points."""

MAX_LEGEND_ENTRIES = 16
MAX_NAMED_TICKS = 20


def dress(axes: Axes, x_label: str, y_label: str, title: str, entries: dict[str, Any]) -> None:
    """Give ``axes`` its labels, and a legend above it, where it can hide no data."""
    width, height = axes.bbox.size
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelsize=SMALL)
    axes.grid(axis="y", color=GRID, linewidth=0.7)
    axes.set_axisbelow(True)
    across, up = _room(axes, width, NORMAL), _room(axes, height, SMALL)
    axes.set_xlabel(lettered(x_label, across), size=NORMAL, **literally(x_label))
    axes.set_ylabel(lettered(y_label, up), size=NORMAL, **literally(y_label))
    gap = 9.0
    if entries:
        # The layout has yet to widen the axes.
        room = _room(axes, 1.12 * width, SMALL)
        key = add_legend(axes, entries, room, loc="lower left", bbox_to_anchor=(0, 1))
        gap += key.get_window_extent().height * 72 / axes.figure.dpi
    axes.set_title(lettered(title, across), loc="left", size=NORMAL, pad=gap, **literally(title))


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


def name_ticks(axes: Axes, names: list[str]) -> None:
    """Name the positions 0, 1, 2, … along x, at a slant if the names would run together."""
    room = _room(axes, axes.bbox.width, NORMAL) // len(names)
    look = literally(*names)
    if any(len(word) > room or len(name) > 2 * room for name in names for word in name.split()):
        room = 24
        look.update(rotation=40, ha="right", rotation_mode="anchor")
    places = range(0, len(names), math.ceil(len(names) / MAX_NAMED_TICKS))
    axes.set_xticks(places, [lettered(names[place], room or 1) for place in places], **look)
    axes.set_xlim(-0.5, len(names) - 0.5)


def _room(axes: Axes, pixels: float, size: float) -> int:
    """About how many characters of ``size`` points fit in ``pixels``."""
    return max(int(pixels / axes.figure.dpi * 72 / (0.53 * size)), 16)


def add_legend(owner: Axes | Figure, entries: dict[str, Any], room: int, **place: Any) -> Legend:
    """A legend of ``entries``, in the fewest rows that are about ``room`` characters wide."""
    if len(entries) > MAX_LEGEND_ENTRIES:
        kept = list(entries.items())[: MAX_LEGEND_ENTRIES - 1]
        entries = dict([*kept, (f"and {len(entries) - len(kept)} more", Line2D([], [], ls=""))])
    key = 6
    labels = [lettered(label, room - key) for label in entries]
    widths = [key + max(map(len, label.split("\n"))) for label in labels]
    fitting = [
        columns
        for columns in range(1, len(labels) + 1)
        if columns == 1 or sum(map(max, np.array_split(widths, columns))) <= room
    ]
    # Labels are set afterwards, as some versions leave out one that starts with an underscore.
    legend = owner.legend(
        list(entries.values()),
        [" "] * len(labels),
        ncols=min(fitting, key=lambda columns: math.ceil(len(labels) / columns)),
        frameon=False,
        fontsize=SMALL,
        borderaxespad=0.4,
        borderpad=0,
        columnspacing=1.1,
        handlelength=1.7,
        handletextpad=0.5,
        labelspacing=0.35,
        **place,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **literally(label))
    return legend
