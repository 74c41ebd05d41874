import io

import matplotlib.figure
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image

from bothways.reports import figures, styling
from bothways.reports.panels import draw_intervals, draw_panel, keys_of
from bothways.reports.verdicts import overview_of
from bothways.results.sections import Figure, Panel, Series

# Matplotlib only warns of a missing glyph or a collapsed layout. Pyparsing's deprecations,
# which older versions of it set off, are user warnings too.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::DeprecationWarning")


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


def images_of(*panels):
    return figures.draw(Figure(id="f", caption="", alt="", panels=panels))


def test_exact_is_a_solid_line_and_simulated_is_open_points_with_bars():
    exact = Series(role="exact", x=[1, 2], y=[3, 4], group=1)
    simulated = Series(role="simulated", x=[1, 2], y=[3, 4], low=[2, 3], high=[5, 6], group=1)
    axes = drawn(draw_panel, panel_of(exact, simulated))
    line, bars, points = axes.lines
    assert (line.get_linestyle(), line.get_marker()) == ("-", "")
    assert (points.get_linestyle(), points.get_markerfacecolor()) == ("None", (1, 1, 1, 1))
    assert line.get_color() == points.get_color()
    assert segments(bars).tolist() == [[[1, 2], [1, 5]], [[2, 3], [2, 6]]]


def test_labels_stay_text_and_the_legend_hides_nothing(awkward_names):
    names = [name for name in awkward_names if name != "价格"]
    series = [Series(role="fit", x=[0, 1], y=[0, 1], label=name) for name in names]
    panel = panel_of(*series, title=names[5], x_label=names[5], y_label=names[5], x_ticks=names[:6])
    axes = drawn(draw_panel, panel)
    legend = axes.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == names
    assert [text.get_text() for text in axes.get_xticklabels()][:3] == names[:3]
    texts = [*legend.get_texts(), *axes.get_xticklabels(), axes.xaxis.label, axes.yaxis.label]
    assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())
    assert not legend.get_window_extent().overlaps(axes.bbox)


def test_a_character_is_taken_from_another_font_or_else_spelled_out():
    script_g, unassigned = "\N{MATHEMATICAL BOLD SCRIPT SMALL G}", "\U000e0fff"
    axes = drawn(draw_panel, panel_of(x_label=f"{script_g} {unassigned}"))
    assert axes.get_xlabel() == f"{script_g} [U+E0FFF]"
    assert styling.as_plain_text(script_g)["fontfamily"][-1] != styling.FAMILY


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([None, None], {}),
        ([-1.7e308, 1.7e308], {}),
        ([1e-320, 1.7e308], {"y_scale": "log"}),
        ([0, 0], {"y_scale": "log", "x_scale": "log"}),
        ([1, 2], {"y_scale": "log", "y_limits": (0, 3)}),
        ([1, 1], {"y_limits": (1, 1)}),
    ],
)
def test_degenerate_numbers_still_give_a_figure(y, options):
    axes = drawn(draw_panel, panel_of(Series(role="exact", x=[0, 1], y=y), **options))
    assert np.isfinite(axes.get_ylim()).all()


def test_ticks_far_from_zero_show_their_whole_value():
    axes = drawn(draw_panel, panel_of(Series(role="data", x=[1e9, 1e9 + 2], y=[0, 1])))
    assert "1000000001" in [text.get_text() for text in axes.get_xticklabels()]


def test_a_wide_log_axis_is_labelled_by_powers_of_ten():
    series = Series(role="data", x=[1e-2, 1e2], y=[0, 1])
    axes = drawn(draw_panel, panel_of(series, x_scale="log"))
    labels = {text.get_position()[0]: text.get_text() for text in axes.get_xticklabels()}
    assert (labels[0.01], labels[100]) == ("10⁻²", "10²")


def test_intervals_are_drawn_in_tolerances_and_none_is_lost_off_the_scale(sample):
    axes = drawn(draw_intervals, sample.checks)
    refuted, inconclusive, verified = (
        segments(line)[:, :, 0] for line in axes.lines if np.isnan(line.get_xdata()).any()
    )
    assert refuted.tolist() == [[3, 3]]
    assert inconclusive.tolist() == [[-3, 3]]
    assert verified[1] == pytest.approx([(0.001 - 0.0078) / 0.05, (0.001 + 0.0078) / 0.05])
    assert len(verified) == 4
    assert ">" in [line.get_marker() for line in axes.lines]


def test_long_names_do_not_push_the_legend_off_the_figure(sample):
    checks = [check.model_copy(update={"id": "W" * 60 + check.id}) for check in sample.checks]
    figure = figures.laid_out(overview_of(checks))
    (legend,) = figure.legends
    assert all(map(figure.bbox.containsx, legend.get_window_extent().intervalx))


def test_many_checks_are_grouped_by_study(sample):
    names = [f"{study}/{n}" for study, count in (("a", 222), ("b", 3)) for n in range(count)]
    axes = drawn(draw_intervals, [sample.checks[0].model_copy(update={"id": n}) for n in names])
    assert [text.get_text() for text in axes.get_yticklabels()] == ["a", "b"]
    assert len(set(segments(axes.lines[0])[:, 0, 1])) == 225


def test_no_tick_stands_beside_a_key_below_the_data():
    key = Series(role="guide", x=[0, 1], y=[-2, -1], label="n: 10, 20")
    axes = drawn(draw_panel, panel_of(Series(role="trace", x=[0, 1], y=[0, 3]), key))
    assert axes.get_ylim()[0] < -2 < -1 < min(axes.get_yticks()) <= 0


def test_a_reports_pdf_takes_its_glyphs_from_the_small_font():
    with matplotlib.rc_context(figures._SETTINGS):
        assert findfont(FontProperties(), fallback_to_default=False).endswith("figures.ttf")
