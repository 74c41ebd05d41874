"""Drawing a panel of series, or the intervals of checks against their tolerances.

A series' role sets its look, so that one kind of thing looks the same in every figure.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm, to_rgb
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from bothways.reports import styling
from bothways.reports.cells import number
from bothways.reports.styling import COLOURS, GREY, as_plain_text, line_scale
from bothways.reports.verdicts import WORST_FIRST
from bothways.results.checks import Verdict
from bothways.results.document import CheckRecord
from bothways.results.sections import Panel, Series

INK = 6
"""The place of the near-black colour, which a dark background swaps for that of its text."""

MARKERS = "osD^vPo*"
DASHES = ((0, (4, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1.6, 1)), (0, (8, 1.5)))

MAX_VECTOR_POINTS = 2000
"""More points than this are an image inside a PDF, which would otherwise grow with them."""

LARGEST = 1e150
"""Values are drawn no further out than this, as the ticks beyond them would overflow."""

WITH_STRIP, UPPER_SHARE = 1.35, 0.62
"""How much taller a panel is with a strip below it, and the part of that height which it keeps."""

MAX_WRITTEN = 8
"""A map with more rows or columns than this has no room for its numbers."""

_STRIP = "bothways: the strip below"

# What each artist shows. Axes that are cleared forget their artists, and so their series.
_SERIES: WeakKeyDictionary[Artist, Series] = WeakKeyDictionary()


def draw_panel(axes: Axes, panel: Panel) -> None:
    """Draw ``panel`` without its legend, over whatever ``axes`` hold already."""
    everything = [*drawn_on(axes), *panel.series]
    xs = [x for series in everything for x in series.x if x is not None]
    ys = [y for series in everything for y in (*series.y, *series.high) if y is not None]
    # A perfect fit has errors of 0, which a log scale cannot show.
    if panel.x_scale == "log" and max(xs, default=0) > 0:
        axes.set_xscale("log")
    if panel.y_scale == "log" and max(ys, default=0) > 0:
        axes.set_yscale("log")
    if panel.y_scale == "symlog":
        axes.set_yscale("symlog", linthresh=1)
    # The markers of all the verdicts have one size, which suits their number together.
    labelled, marks = set(), sum(len(each.x) for each in panel.series if each.role in LOOKS)
    for series in panel.series:
        artists = _draw_series(axes, series, marks if series.role in LOOKS else len(series.x))
        _SERIES.update(dict.fromkeys(artists, series))
        if series.role == "guide":
            _write_on(axes, series)
        elif series.label and series.label not in labelled:
            labelled.add(series.label)
            artists[-1].set_label(series.label)  # For a legend that the user makes.
    if panel.y_limits and panel.y_limits[0] != panel.y_limits[1]:
        linear = axes.get_yscale() == "linear"
        axes.set_ylim(*(limit if linear or limit > 0 else None for limit in panel.y_limits))
    if axes.get_yscale() == "symlog":
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        styling.number_ticks(axes.yaxis)
    if any(series.role == "guide" and series.label for series in panel.series):
        _hide_ticks_below_data(axes, panel)
    if panel.x_ticks:
        styling.name_ticks(axes, panel.x_ticks, MAX_WRITTEN if panel.cells else None)
    else:
        styling.number_ticks(axes.xaxis, whole=all(x.is_integer() for x in xs))
    styling.style_axes(axes, "" if panel.below else panel.x_label, panel.y_label, panel.title)
    if panel.cells:
        _draw_cells(axes, panel)
    if panel.below:
        draw_panel(strip_below(axes) or _new_strip(axes), panel.below)


def strip_below(axes: Axes) -> Any:
    """The axes of an earlier panel's ``below``, if there are any."""
    return next((child for child in axes.child_axes if child.get_label() == _STRIP), None)


def _new_strip(axes: Axes) -> Axes:
    """Split the room of ``axes``. The strip is their child, so any layout takes the two as one."""
    axes.set_axes_locator(_upper_part)
    axes.apply_aspect(_upper_part(axes, None))  # A legend is placed before anything is drawn.
    axes.tick_params(labelbottom=False)
    height = (1 - UPPER_SHARE) / UPPER_SHARE
    return axes.inset_axes((0, -height, 1, height - 0.08), sharex=axes, label=_STRIP)


def _upper_part(axes: Any, renderer: Any) -> Bbox:
    return axes.get_position(original=True).splity(1 - UPPER_SHARE)[1]


def _draw_cells(axes: Axes, panel: Panel) -> None:
    """Shade a map by the size of its numbers. If they fit they are written in, and else keyed."""
    cells = np.array(panel.cells, dtype=float).clip(-LARGEST, LARGEST)
    rows, columns = cells.shape
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.03, 0.62, 64)))
    norm = PowerNorm(0.5, 0, np.nanmax(np.abs(cells), initial=0) or 1)
    mesh = axes.pcolormesh(range(columns), range(rows), np.abs(cells), cmap=shades, norm=norm)
    if max(rows, columns) > MAX_WRITTEN:
        axes.figure.colorbar(mesh, axes.inset_axes((1.02, 0, 0.03, 1)), label="Absolute value")
    else:
        for row, column in np.argwhere(~np.isnan(cells)):
            shown = number(float(cells[row, column]), 2)
            look: dict[str, Any] = {"ha": "center", "va": "top", "size": 0.9 * styling.tick_size()}
            axes.annotate(shown, (column, row), (0, -5), textcoords="offset points", c="k", **look)
    places = range(0, rows, math.ceil(rows / MAX_WRITTEN))
    names = [styling.wrapped(panel.y_ticks[place], 16) for place in places]
    axes.set_yticks(places, names, **as_plain_text(*names))
    axes.grid(False)


def drawn_on(axes: Axes) -> list[Series]:
    return [_SERIES[artist] for artist in axes.get_children() if artist in _SERIES]


def keys_of(axes: Axes) -> dict[str, tuple[Artist, ...]]:
    """The legend's keys by label, the user's own included. Those that explain a look come last."""
    keys: dict[str, tuple[Artist, ...]] = {}
    groups: dict[str, int] = {}
    own = [artist for artist in axes.get_children() if artist in _SERIES]
    for artist in sorted(own, key=lambda artist: not _SERIES[artist].x):
        series = _SERIES[artist]
        label = "" if series.role == "guide" else series.label
        # One label in two colours is two entries. The legend drops what tells them apart here.
        while label and series.x and groups.setdefault(label, series.group) != series.group:
            label += "\0"
        if label:
            keys[label] = (*keys.get(label, ()), artist)
    if strip := strip_below(axes):
        keys |= {label: artists for label, artists in keys_of(strip).items() if label not in keys}
    theirs = zip(*axes.get_legend_handles_labels(), strict=True)
    return keys | {label: (artist,) for artist, label in theirs if artist not in own}


def _hide_ticks_below_data(axes: Axes, panel: Panel) -> None:
    """Labelled guides under the data are a key, whose heights mean nothing."""
    low, high = axes.get_ylim()
    keys = [s for s in panel.series if s.role == "guide" and s.label]
    top = max((y for s in keys for y in s.y if y is not None), default=low)
    data = (y for s in panel.series if s not in keys for y in (*s.y, *s.low) if y is not None)
    if top < (least := min(data, default=low)):
        ticks = axes.yaxis.get_major_locator().tick_values(least, high)
        axes.set_yticks([tick for tick in ticks if (top + least) / 2 <= tick <= high])


def _write_on(axes: Axes, series: Series) -> None:
    axes.annotate(
        styling.wrapped(series.label, 90),
        (series.x[0] or 0, max((y for y in series.y if y is not None), default=0)),
        xytext=(0, 1),
        textcoords="offset points",
        va="bottom",
        size=0.9 * styling.tick_size(),
        alpha=0.75,
        **as_plain_text(series.label),
    )


def _draw_series(axes: Axes, series: Series, count: int) -> list[Artist]:
    """Draw ``series``, and return the artists of its key in the legend."""
    x, y, low, high = (
        np.array(values or [None] * len(series.x), dtype=float).clip(-LARGEST, LARGEST)
        for values in (series.x, series.y, series.low, series.high)
    )
    dense, colour = len(x) > MAX_VECTOR_POINTS, _colour(axes, series)
    look = _look(series, count, colour, axes.get_facecolor())
    look |= {name: look[name] * line_scale() for name in ("lw", "ms", "mew") if name in look}
    if series.role == "mark":
        axes.update_datalim(np.column_stack([x, np.ones_like(x)]), updatey=False)
        ends = vertical_bars(x, np.zeros_like(x), np.ones_like(x))
        return [*axes.plot(*ends, transform=axes.get_xaxis_transform(), **look)]
    keys: list[Artist] = []
    if series.role in ("simulated", *LOOKS) and series.low:
        bars: dict[str, Any] = {"lw": 1.1 * line_scale(), "solid_capstyle": "butt", "zorder": 4}
        axes.plot(*vertical_bars(x, low, high), color=colour, rasterized=dense, **bars)
    elif series.low:
        keys = [axes.fill_between(x, low, high, color=colour, alpha=0.2, lw=0, rasterized=dense)]
    if series.y or not keys:
        keys += axes.plot(x, y, rasterized=dense, **look)
    return keys


def vertical_bars(x: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """One broken line from ``low`` to ``high`` at each ``x``. A legend keeps clear of lines."""
    return np.repeat(x, 3), np.column_stack([low, high, np.full(len(x), np.nan)]).ravel()


def _colour(axes: Axes, series: Series) -> Any:
    plain = series.role in ("data", "single-run", "mark") and not series.group
    if plain or series.role in ("guide", "faint") or not series.x:
        return GREY
    place, dark = series.group % len(COLOURS), np.mean(to_rgb(axes.get_facecolor())) < 0.4
    return rcParams["text.color"] if place == INK and dark else COLOURS[place]


def _look(series: Series, count: int, colour: Any, paper: Any) -> dict[str, Any]:
    points = {"color": colour, "ls": "", "marker": "o"}
    dashes = DASHES[(series.pattern - 1) % len(DASHES)] if series.pattern else "-"
    # A line through one point would be invisible.
    line = {"color": colour, "marker": "_" if count == 1 else "", "ms": 18, "mew": 1.8}
    match series.role:
        case "exact" | "band":
            return {**line, "lw": 1.8, "ls": dashes, "zorder": 3}
        case "fit":
            dashes = DASHES[(series.group + series.pattern) % len(DASHES)]
            return {**line, "lw": 1.8, "ls": dashes, "zorder": 3.5}
        case "limit":
            return {**line, "lw": 1.5, "ls": (0, (1, 1.4)), "zorder": 3.2}
        case "trace" | "guide":
            return {"color": colour, "lw": 1.1, "ls": dashes, "zorder": 2.5}
        case "faint":
            return {"color": colour, "lw": 0.8, "alpha": 0.55, "zorder": 1.7}
        case "mark":
            return {"color": colour, "lw": 1.2, "ls": ":", "zorder": 1.5}
        case "single-run":
            return {"color": colour, "lw": 0.9, "ls": dashes, "marker": ".", "ms": 4}
        case "simulated":
            marker = MARKERS[(series.group + series.pattern) % len(MARKERS)]
            size = 5 if count <= 12 else 4 if count <= 25 else 3.5
            return {**points, "marker": marker, "ms": size, "mfc": paper, "mew": 1.1, "zorder": 5}
        case "verified" | "inconclusive" | "refuted":
            face = paper if series.role == "verified" else colour
            size = 6.5 if count <= 60 else 4.5 if count <= 400 else 3
            points |= {"marker": LOOKS[series.role][1], "mew": size / 6 * (face is paper)}
            return {**points, "ms": size, "mfc": face, "zorder": 5}
        case "closed" | "open":
            face = colour if series.role == "closed" else paper
            return {**points, "ms": 7 if count <= 25 else 3.5, "mfc": face, "mew": 1.5, "zorder": 6}
        case "data":
            dot = np.interp(math.log10(count + 1), [1, 2, 5], [6.5, 4, 1.5])
            alpha = np.interp(math.log10(count + 1), [1, 2, 5], [1, 0.6, 0.15])
            return {**points, "ms": dot, "mew": 0, "alpha": alpha, "zorder": 1.8}


MAX_NAMED = 20
"""Up to this many checks have a named row each. More are grouped, in at most as many groups."""

LOOKS: dict[str, tuple[str, str]] = {
    Verdict.VERIFIED: (COLOURS[2], "o"),
    Verdict.INCONCLUSIVE: (COLOURS[4], "D"),
    Verdict.REFUTED: (COLOURS[1], "X"),
}


def height_for(checks: Sequence[CheckRecord]) -> float:
    """The inches that a figure of ``checks`` needs."""
    lines = sum(_label(name).count("\n") + 1 for name in _groups(checks))
    return 1.0 + max(0.21 * lines, 3.2 if len(checks) > MAX_NAMED else 0.4)


def draw_intervals(axes: Axes, checks: Sequence[CheckRecord]) -> dict[str, Any]:
    """Draw ``checks``, and return the keys of their legend."""
    groups = _groups(checks)
    # Heights grow more slowly than counts, so that a large study does not crowd out the rest.
    edges = np.cumsum([0, *(2 + math.sqrt(len(group)) for group in groups.values())])
    rows = np.concatenate(
        [
            np.linspace(top + 0.3, bottom - 0.3, len(group) + 2)[1:-1]
            for top, bottom, group in zip(edges, edges[1:], groups.values(), strict=False)
        ]
    )
    ordered = [check for group in groups.values() for check in group]
    scaled = np.array([_in_tolerances(check) for check in ordered])
    reach = float(np.clip(1.1 * np.abs(scaled).max(), 1.25, 3))
    low, estimate, high = scaled.clip(-reach, reach).T
    weight = float(np.interp(len(checks), [MAX_NAMED, 150, 400], [1.6, 0.9, 0.5]))

    entries: dict[str, Any] = {}
    for verdict in WORST_FIRST:
        chosen = np.array([check.verdict is verdict for check in ordered])
        if chosen.any():
            colour, marker = LOOKS[verdict]
            width = weight if verdict is Verdict.VERIFIED else 1.6
            look: dict[str, Any] = {"color": colour, "zorder": 5 - len(entries), "clip_on": False}
            bars = vertical_bars(rows[chosen], low[chosen], high[chosen])[::-1]
            axes.plot(*bars, lw=width, alpha=0.75, solid_capstyle="butt", **look)
            beyond = chosen & (np.abs(estimate) == reach)
            for side, arrow in ((estimate < 0, "<"), (estimate > 0, ">")):
                if (beyond & side).any():
                    axes.plot(estimate[beyond & side], rows[beyond & side], arrow, **look)
            within = chosen & ~beyond
            axes.plot(estimate[within], rows[within], marker, ms=1.2 + 2.6 * width, mew=0, **look)
            entries[verdict] = Line2D([], [], color=colour, marker=marker, ms=5)
    entries["tolerance"] = axes.axvspan(-1, 1, color=GREY, alpha=0.16, lw=0)
    axes.axvline(0, color=GREY, lw=0.7)
    axes.hlines(edges[1:-1], -reach, reach, color=axes.get_facecolor(), lw=1.5)
    axes.update_datalim([(0, 0), (0, edges[-1])])
    axes.set(xlim=(-reach, reach), ymargin=0)
    axes.yaxis.set_inverted(True)
    axes.set_yticks(
        (edges[:-1] + edges[1:]) / 2, list(map(_label, groups)), **as_plain_text(*groups)
    )
    styling.style_axes(axes, "Distance from the claim, in tolerances", "", "")
    axes.grid(False)
    axes.tick_params(axis="y", length=0, pad=8)
    axes.spines["left"].set_visible(False)
    return entries


def _groups(checks: Sequence[CheckRecord]) -> dict[str, list[CheckRecord]]:
    """The checks by name if they are few, or else by study, or by a test's file."""
    groups = defaultdict(list)
    for check in checks:
        study = check.id.partition("::" if "::" in check.id else "/")[0]
        groups[check.id if len(checks) <= MAX_NAMED else study].append(check)
    return groups if len(groups) <= MAX_NAMED else {"all checks": list(checks)}


def _label(name: str) -> str:
    """The end of a long name, which is what tells it from its neighbours."""
    name = name.partition("::")[2] or name
    return styling.wrapped(name if len(name) <= 48 else f"…{name[-47:]}", 24)


def _in_tolerances(check: CheckRecord) -> list[float]:
    """How far the interval's ends and the estimate are past what is claimed, in tolerances."""
    # One impossible draw refutes, whatever the rest say, and leaves no interval.
    unbounded = check.low is None and check.high is None
    if (unbounded or math.isnan(check.estimate)) and check.verdict is Verdict.REFUTED:
        return [math.inf] * 3
    (low, high), (least, most) = check.interval, check.claimed
    tolerance = max(check.tolerance, math.ulp(0))
    return [
        (value - least if value < least else value - most if value > most else 0) / tolerance
        for value in (low, check.estimate, high)
    ]
