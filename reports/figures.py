"""Figures as image files, the same whatever the user's matplotlib settings."""

import io
import math
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.transforms import Bbox
from PIL import Image

from bothways.reports import styling
from bothways.reports.images import DPI, Box, Images, columns_for
from bothways.reports.panels import WITH_STRIP, draw_intervals, draw_panel, height_for, keys_of
from bothways.reports.styling import FAMILY
from bothways.reports.verdicts import Overview
from bothways.results.sections import Figure, Panel

PANEL_INCHES = {1: (4.4, 2.9), 2: (3.6, 2.85), 3: (3.0, 2.7)}
"""The size of a panel without its legend, by the number of panels in a row.

A wider panel would have text too small to read on a phone.
"""

SHARED_LEGEND_WIDTH = 62
"""In characters, for the same reason."""

_FONT = "bothways figures"
"""A subset of the usual font, which makes a PDF far quicker to write."""

_FILE = Path(__file__).parent / "fonts" / "figures.ttf"
fontManager.ttflist.append(FontEntry(fname=str(_FILE), name=_FONT, weight=400, size="scalable"))

_SETTINGS = {
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "font.family": [_FONT, FAMILY],
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "axes.titley": 1,  # Or else every draw would measure the ticks again, to place the title.
    "figure.constrained_layout.h_pad": 0.05,
    "figure.constrained_layout.w_pad": 0.05,
}

# Matplotlib's settings are global, so threads would restore each other's.
_ONE_AT_A_TIME = threading.Lock()


def draw(content: Figure | Overview) -> Images:
    png, pdf = io.BytesIO(), io.BytesIO()
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _SETTINGS]):
        figure = laid_out(content)
        canvas: Any = figure.canvas
        picture = Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
        whole = Box(0, 0, *picture.size)
        panels = _boxes(figure.axes, picture.height) if figure.axes[1:] else [whole]
        keys = _boxes(figure.legends, picture.height) if figure.axes[1:] else []
        figure.savefig(pdf, format="pdf", dpi=DPI, metadata={"CreationDate": None})
    _with_palette(picture).save(png, format="png", dpi=(DPI, DPI))
    return Images(png.getvalue(), pdf.getvalue(), whole, panels, keys)


def _with_palette(picture: Image.Image) -> Image.Image:
    """A figure has few colours, so a palette makes its file a third the size."""
    picture = picture.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    # Near colours were averaged, and the paper has to stay white.
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    colours[colours.min(axis=1) > 251] = 255
    picture.putpalette(colours.ravel().tolist())
    return picture


def laid_out(content: Figure | Overview) -> matplotlib.figure.Figure:
    figure = matplotlib.figure.Figure(dpi=DPI, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    _fill(figure, content)
    canvas.draw()
    figure.set_layout_engine(None)
    return figure


def _fill(figure: matplotlib.figure.Figure, content: Figure | Overview) -> None:
    if isinstance(content, Overview):
        figure.set_size_inches(PANEL_INCHES[1][0], height_for(content.checks))
        entries = draw_intervals(figure.add_subplot(), content.checks)
        styling.add_legend(figure, entries, SHARED_LEGEND_WIDTH, loc="outside upper right")
        return
    count = len(content.panels)
    columns = columns_for(count)
    rows = math.ceil(count / columns)
    width, height = PANEL_INCHES[columns]
    height *= WITH_STRIP if any(panel.below for panel in content.panels) else 1
    figure.set_size_inches(width * columns, height * rows)
    shared = _share_a_legend(content.panels)
    entries = {}
    for place, panel in enumerate(content.panels, start=1):
        draw_panel(axes := figure.add_subplot(rows, columns, place), panel)
        entries |= (own := keys_of(axes))
        if own and not shared:
            styling.legend_above(axes, own)
    if shared:
        styling.add_legend(figure, entries, SHARED_LEGEND_WIDTH, loc="outside upper center")
    keys = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    tallest = max((key.get_window_extent().height for key in keys), default=0)
    figure.set_figheight(height * rows + tallest / DPI * (1 if shared else rows))


def _share_a_legend(panels: list[Panel]) -> bool:
    """Whether one panel's legend has every entry of the others, with the same look."""
    keys = [
        {(s.label, s.role, s.group, s.pattern) for s in p.series if s.label and s.role != "guide"}
        for p in panels
    ]
    return all(keys) and set.union(*keys) in keys


def _boxes(artists: Sequence[Artist], height: int) -> list[Box]:
    """The part of a picture of that ``height`` that each artist covers."""
    covered = [(artist.get_tightbbox() or Bbox.unit()).padded(3) for artist in artists]
    return [Box(*map(round, (b.x0, height - b.y1, b.width, b.height))) for b in covered]
