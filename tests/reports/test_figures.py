import io

import matplotlib.figure
import numpy as np
import pytest
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image

from bothways.reports import figures
from bothways.reports.verdicts import overview_of
from bothways.results.sections import Figure, Series
from tests.reports.drawing import NO_WARNINGS, panel_of

pytestmark = NO_WARNINGS


def images_of(*panels):
    return figures.draw(Figure(id="f", caption="", alt="", panels=panels))


@pytest.mark.slow
def test_a_hundred_thousand_points_make_small_files():
    x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    images = images_of(panel_of(Series(role="data", x=x, y=x + noise)))
    assert max(len(images.png), len(images.pdf)) < 500_000
    assert b"/Type3" not in images.pdf


def test_panels_are_separate_parts_of_a_picture_on_white_paper():
    images = images_of(panel_of(title="a title"), panel_of(y_label=""))
    first, second = images.panels
    picture = Image.open(io.BytesIO(images.png)).convert("RGB")
    assert first.left + first.width < second.left < second.left + second.width <= picture.width
    assert picture.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(("group", "shared"), [(0, 1), (1, 0)])
def test_panels_share_a_legend_only_if_its_keys_look_the_same(group, shared):
    panels = [panel_of(Series(role="fit", x=[0], y=[0], label="a", group=n)) for n in (0, group)]
    assert len(images_of(*panels).legends) == shared


def test_long_names_do_not_push_the_legend_off_the_figure(sample):
    checks = [check.model_copy(update={"id": "W" * 60 + check.id}) for check in sample.checks]
    figure = figures.laid_out(overview_of(checks))
    (legend,) = figure.legends
    assert all(map(figure.bbox.containsx, legend.get_window_extent().intervalx))


def test_a_reports_pdf_takes_its_glyphs_from_the_small_font():
    with matplotlib.rc_context(figures._SETTINGS):
        assert findfont(FontProperties(), fallback_to_default=False).endswith("figures.ttf")
