"""Small figures for the tests of what is drawn."""

import matplotlib.figure
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from bothways.reports import styling
from bothways.reports.panels import keys_of
from bothways.results.sections import Panel

# Matplotlib only warns of a missing glyph or a collapsed layout. Pyparsing's deprecations,
# which older versions of it set off, are user warnings too.
NO_WARNINGS = pytest.mark.filterwarnings("error::UserWarning", "ignore::DeprecationWarning")


def panel_of(*series, **options):
    return Panel(**{"x_label": "x", "y_label": "y", **options}, series=series)


def drawn(draw, content):
    figure = matplotlib.figure.Figure(layout="constrained")
    entries = draw(axes := figure.add_subplot(), content)
    if entries := entries or keys_of(axes):
        styling.legend_above(axes, entries)
    FigureCanvasAgg(figure).draw()
    return figure.axes[0]


def segments(line):
    return line.get_xydata().reshape(-1, 3, 2)[:, :2]
