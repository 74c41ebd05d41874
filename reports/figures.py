"""Figures as image files, the same whatever the user's matplotlib settings."""

import io
import math
import threading
from dataclasses import dataclass

import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox
from PIL import Image

from bothways.reports.intervals import draw_intervals, height_for
from bothways.reports.outline import Placed
from bothways.reports.panels import draw_panel
from bothways.reports.verdicts import Overview
from bothways.results.sections import Figure

DPI = 200
PANEL_INCHES = {1: (5.2, 3.25), 2: (3.7, 2.9), 3: (3.0, 2.7)}
"""The size of a panel without its legend, by the number of panels in a row."""

PAGE_PIXELS_PER_INCH = 118

# Publishers refuse the default, Type 3 fonts.
_SETTINGS = {"pdf.fonttype": 42}

# Matplotlib's settings are global, so threads would restore each other's.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Tile:
    """One panel, with its size on the page. Separate panels can stack on a narrow screen."""

    png: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Images:
    png: bytes
    pdf: bytes
    tiles: list[Tile]

    @property
    def columns(self) -> int:
        return _columns(len(self.tiles))


def draw(placed: Placed[Figure | Overview]) -> Images:
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _SETTINGS]):
        figure = matplotlib.figure.Figure(dpi=DPI, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        _fill(figure, placed.block)
        canvas.draw()
        figure.set_layout_engine(None)
        picture = Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
        picture = picture.convert("RGB")
        tiles = _tiles(picture, figure.axes)
        pdf = io.BytesIO()
        figure.savefig(pdf, format="pdf", dpi=DPI, metadata={"CreationDate": None})
    return Images(_png(picture), pdf.getvalue(), tiles)


def _fill(figure: matplotlib.figure.Figure, content: Figure | Overview) -> None:
    if isinstance(content, Overview):
        figure.set_size_inches(5.6, height_for(content.checks))
        draw_intervals(figure.add_subplot(), content.checks)
        return
    count = len(content.panels)
    columns = _columns(count)
    rows = math.ceil(count / columns)
    width, height = PANEL_INCHES[columns]
    figure.set_size_inches(width * columns, height * rows)
    for place, panel in enumerate(content.panels, start=1):
        draw_panel(figure.add_subplot(rows, columns, place), panel)
    legends = filter(None, (axes.get_legend() for axes in figure.axes))
    legend_height = max((legend.get_window_extent().height for legend in legends), default=0)
    figure.set_figheight((height + legend_height / DPI) * rows)


def _columns(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def _tiles(picture: Image.Image, panels: list[Axes]) -> list[Tile]:
    """Cut ``picture`` into its panels, padded to one size so that they line up."""
    parts = [picture]
    if len(panels) > 1:
        boxes = [(axes.get_tightbbox() or Bbox.unit()).padded(3) for axes in panels]
        size = math.ceil(max(b.width for b in boxes)), math.ceil(max(b.height for b in boxes))
        parts = [Image.new("RGB", size, "white") for _ in boxes]
        for part, box in zip(parts, boxes, strict=True):
            cut = picture.crop((box.x0, picture.height - box.y1, box.x1, picture.height - box.y0))
            part.paste(cut, (part.width - cut.width, part.height - cut.height))
    scale = PAGE_PIXELS_PER_INCH / DPI
    return [Tile(_png(p), round(p.width * scale), round(p.height * scale)) for p in parts]


def _png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, format="png", dpi=(DPI, DPI))
    return file.getvalue()
