from bothways.reports import styling
from bothways.reports.panels import draw_panel
from bothways.results.sections import Series
from tests.reports.drawing import NO_WARNINGS, drawn, panel_of

pytestmark = NO_WARNINGS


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


def test_ticks_far_from_zero_show_their_whole_value():
    axes = drawn(draw_panel, panel_of(Series(role="data", x=[1e9, 1e9 + 2], y=[0, 1])))
    assert "1000000001" in [text.get_text() for text in axes.get_xticklabels()]


def test_a_wide_log_axis_is_labelled_by_powers_of_ten():
    series = Series(role="data", x=[1e-2, 1e2], y=[0, 1])
    axes = drawn(draw_panel, panel_of(series, x_scale="log"))
    labels = {text.get_position()[0]: text.get_text() for text in axes.get_xticklabels()}
    assert (labels[0.01], labels[100]) == ("10⁻²", "10²")
