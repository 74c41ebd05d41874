"""Figures as files, drawn on workers while other work goes on. This loads no matplotlib."""

from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from bothways import runner
from bothways.reports.verdicts import Overview
from bothways.results.sections import Figure, Section

DPI = 200
PAGE_PIXELS_PER_INCH = 122


class Box(NamedTuple):
    """A part of a picture, in its pixels from the top left."""

    left: int
    top: int
    width: int
    height: int

    @property
    def page_width(self) -> int:
        return round(self.width * PAGE_PIXELS_PER_INCH / DPI)


@dataclass(frozen=True)
class Images:
    """A figure's files, and where in the PNG its panels are, and any legend that they share."""

    png: bytes
    pdf: bytes
    whole: Box
    panels: list[Box]
    legends: list[Box]

    @property
    def columns(self) -> int:
        return columns_for(len(self.panels))

    @property
    def frame(self) -> Box:
        """One size that holds any of the panels, so that they line up."""
        return Box(0, 0, *(max(box[side] for box in self.panels) for side in (2, 3)))


def columns_for(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


class FigureQueue:
    """Draws each figure once, from the moment that it is known."""

    def __init__(self, pool: runner.Pool) -> None:
        self._pool = pool
        self._figures: dict[int, Figure | Overview] = {}
        self._images: dict[int, Images] = {}

    def start(self, section: Section) -> None:
        for block in section.blocks:
            if isinstance(block, Figure):
                self._start(block)

    def images(self, figures: dict[str, Figure | Overview]) -> dict[str, Images]:
        """Wait for the named figures, and draw any that were not started."""
        for figure in figures.values():
            self._start(figure)
        self._pool.finish()
        return {name: self._images[id(figure)] for name, figure in figures.items()}

    def _start(self, figure: Figure | Overview) -> None:
        def keep(future: Future[Images]) -> None:
            self._images[id(figure)] = future.result()
            runner.progress("Drawing", len(self._images), len(self._figures))

        if id(figure) not in self._figures:
            self._figures[id(figure)] = figure
            self._pool.submit(partial(_draw, figure), keep)


def _draw(figure: Figure | Overview) -> Images:
    from bothways.reports import figures

    return figures.draw(figure)
