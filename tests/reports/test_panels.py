import numpy as np
import pytest

from bothways.reports.panels import draw_intervals, draw_panel
from bothways.results.sections import Series
from tests.reports.drawing import NO_WARNINGS, drawn, panel_of, segments

pytestmark = NO_WARNINGS


def test_exact_is_a_solid_line_and_simulated_is_open_points_with_bars():
    exact = Series(role="exact", x=[1, 2], y=[3, 4], group=1)
    simulated = Series(role="simulated", x=[1, 2], y=[3, 4], low=[2, 3], high=[5, 6], group=1)
    axes = drawn(draw_panel, panel_of(exact, simulated))
    line, bars, points = axes.lines
    assert (line.get_linestyle(), line.get_marker()) == ("-", "")
    assert (points.get_linestyle(), points.get_markerfacecolor()) == ("None", (1, 1, 1, 1))
    assert line.get_color() == points.get_color()
    assert segments(bars).tolist() == [[[1, 2], [1, 5]], [[2, 3], [2, 6]]]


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


def test_many_checks_are_grouped_by_study(sample):
    names = [f"{study}/{n}" for study, count in (("a", 222), ("b", 3)) for n in range(count)]
    axes = drawn(draw_intervals, [sample.checks[0].model_copy(update={"id": n}) for n in names])
    assert [text.get_text() for text in axes.get_yticklabels()] == ["a", "b"]
    assert len(set(segments(axes.lines[0])[:, 0, 1])) == 225


def test_no_tick_stands_beside_a_key_below_the_data():
    key = Series(role="guide", x=[0, 1], y=[-2, -1], label="n: 10, 20")
    axes = drawn(draw_panel, panel_of(Series(role="trace", x=[0, 1], y=[0, 3]), key))
    assert axes.get_ylim()[0] < -2 < -1 < min(axes.get_yticks()) <= 0
