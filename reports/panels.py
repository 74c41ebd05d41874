"""Drawing a panel. A series' role sets its look, so that it is the same in every figure."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bothways.reports.lettering import lettered, literally
from bothways.results.sections import Panel, Series

# Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#999933")
GREY, INK, GRID = "#737B85", "#1C2026", "#E6E9ED"
MARKERS = "osD^vPX*"
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (2, 1)))

MAX_VECTOR_POINTS = 2000
"""More points than this are an image inside a PDF, which would otherwise grow with them."""

LEGEND_SIZE = 9


def draw_panel(axes: Axes, panel: Panel) -> None:
    axes.set_xscale(panel.x_scale)
    axes.set_yscale(panel.y_scale)
    entries: dict[str, tuple[Any, ...]] = {}
    for series in panel.series:
        handle = _draw_series(axes, series)
        if series.label:
            entries[series.label] = (*entries.get(series.label, ()), handle)
    if panel.y_limits:
        axes.set_ylim(panel.y_limits)
    _mark_x(axes, panel)
    dress(axes, panel.x_label, panel.y_label, panel.title, entries)


def dress(axes: Axes, x_label: str, y_label: str, title: str, entries: dict[str, Any]) -> None:
    """Give ``axes`` its labels, and a legend above it, where it can hide no data."""
    width, height = axes.bbox.size / axes.figure.dpi
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelsize=9)
    axes.grid(axis="y", color=GRID, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.set_xlabel(lettered(x_label, _fitting(width, 10)), **literally(x_label))
    axes.set_ylabel(lettered(y_label, _fitting(height, 9)), **literally(y_label))
    lines = _legend(axes, entries, _fitting(width, LEGEND_SIZE)) if entries else 0
    title = lettered(title, _fitting(width, 11))
    axes.set_title(title, loc="left", size=10.5, pad=8 + 13 * lines, **literally(title))


def _fitting(inches: float, points: float) -> int:
    """About how many characters of size ``points`` fit in ``inches``."""
    return max(int(inches * 72 / (0.53 * points)), 16)


def _legend(axes: Axes, entries: dict[str, Any], width: int) -> int:
    """Add the legend in as many columns as fit in ``width``, and count its lines."""
    key = 6
    labels = [lettered(label, width - key) for label in entries]

    def split(columns: int) -> list[list[list[str]]]:
        parts = np.array_split(np.arange(len(labels)), columns)
        return [[labels[index].split("\n") for index in part] for part in parts]

    def needed(columns: int) -> int:
        return sum(
            key + max(len(line) for label in part for line in label) for part in split(columns)
        )

    columns = max(n for n in range(1, min(len(labels), 6) + 1) if n == 1 or needed(n) <= width)
    # Labels are set afterwards, as some versions leave out one that starts with an underscore.
    legend = axes.legend(
        list(entries.values()),
        [" "] * len(labels),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=LEGEND_SIZE,
        borderaxespad=0.3,
        borderpad=0.1,
        columnspacing=1.1,
        handlelength=1.7,
        handletextpad=0.5,
        labelspacing=0.35,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **literally(label))
    return max(sum(map(len, part)) for part in split(columns))


def _mark_x(axes: Axes, panel: Panel) -> None:
    if panel.x_ticks:
        count = len(panel.x_ticks)
        room = _fitting(axes.bbox.width / axes.figure.dpi, 10) / count
        slanted = max(len(word) for name in panel.x_ticks for word in f"{name} .".split()) > room
        axes.set_xticks(
            range(count),
            [lettered(name, 24 if slanted else max(int(room), 1)) for name in panel.x_ticks],
            **literally(*panel.x_ticks),
            **({"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}),
        )
        axes.set_xlim(-0.5, count - 0.5)
    elif panel.x_scale == "linear":
        places = (x for series in panel.series for x in series.x if x is not None)
        whole = all(x.is_integer() for x in places)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))


def _draw_series(axes: Axes, series: Series) -> Any:
    """Draw ``series``, and return its key in the legend."""
    x, y, low, high = (
        np.array(values or [None] * len(series.x), dtype=float)
        for values in (series.x, series.y, series.low, series.high)
    )
    colour = COLOURS[series.group % len(COLOURS)]
    dense = len(x) > MAX_VECTOR_POINTS
    if series.role == "mark":
        across = axes.get_xaxis_transform()
        axes.update_datalim(np.column_stack([x, np.ones_like(x)]), updatey=False)
        ends = np.repeat(x, 3), np.tile([0, 1, np.nan], len(x))
        return axes.plot(*ends, transform=across, color=colour, ls=":", lw=1.1, zorder=1.5)[0]
    keys: list[Any] = []
    if series.role == "simulated" and series.low:
        keys.append(axes.vlines(x, low, high, color=colour, lw=1.1, zorder=4, rasterized=dense))
        keys.clear()
    elif series.low:
        keys.append(axes.fill_between(x, low, high, color=colour, alpha=0.2, lw=0, zorder=1))
    if series.role != "band" or not keys:
        keys += axes.plot(x, y, rasterized=dense, **_look(series, colour))
    return tuple(keys)


def _look(series: Series, colour: str) -> dict[str, Any]:
    count = len(series.x)
    points = {"color": colour, "ls": "", "marker": "o"}
    # A line through one point would be invisible.
    line = {"color": colour, "marker": "_" if count == 1 else "", "ms": 18, "mew": 1.8}
    match series.role:
        case "exact":
            return {**line, "lw": 1.8, "zorder": 3}
        case "fit":
            return {**line, "lw": 1.6, "ls": DASHES[1 + series.group % 3], "zorder": 3.5}
        case "limit":
            return {**line, "lw": 1.5, "ls": (0, (1, 1.4)), "zorder": 3.2}
        case "single-run":
            return {"color": colour, "lw": 0.8, "marker": ".", "ms": 3.5, "alpha": 0.8}
        case "simulated":
            marker, size = MARKERS[series.group % len(MARKERS)], 5 if count <= 25 else 3.5
            return {**points, "marker": marker, "ms": size, "mfc": "white", "mew": 1.1, "zorder": 5}
        case "closed" | "open":
            face = colour if series.role == "closed" else "white"
            return {**points, "ms": 7, "mfc": face, "mew": 1.5, "zorder": 6}
        case _:
            size, alpha = np.interp(np.log10(count + 1), [1, 2, 5], [6.5, 4, 1.5]), 0.7
            alpha = float(np.interp(np.log10(count + 1), [1, 2, 5], [1, 0.6, 0.15]))
            colour = colour if series.group else GREY
            return {**points, "color": colour, "ms": size, "mew": 0, "alpha": alpha, "zorder": 1.8}
