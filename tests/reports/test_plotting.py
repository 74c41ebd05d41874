from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import bothways as bw
from bothways.results.decompositions import Pointwise
from bothways.results.sections import Panel, Series


@pytest.fixture
def axes():
    return Figure().add_subplot()


def test_a_result_with_a_panel_is_drawn_on_the_given_axes(axes):
    panel = Panel(x_label="k", y_label="error", series=[Series(role="exact", x=[1, 2], y=[3, 4])])
    assert bw.plot(SimpleNamespace(panel=lambda: panel), axes) is axes
    assert (axes.get_xlabel(), axes.lines[0].get_xydata().tolist()) == ("k", [[1, 3], [2, 4]])


def test_without_axes_a_pyplot_figure_is_made():
    axes = bw.plot(bw.Decomposition(9.0, 0.5, 1.0, 10.5))
    assert axes.figure.number in pyplot.get_fignums()
    pyplot.close(axes.figure)
    assert [line.get_ydata()[0] for line in axes.lines] == [9, 0.5, 1, 10.5]


def test_a_simulated_decomposition_is_drawn_along_x_with_its_intervals(axes):
    term = bw.Estimate(*np.array([[3.0, 1.0], [0.1, 0.1], [2.5, 0.5], [3.5, 1.5]]))
    pointwise = Pointwise(np.array([2.0, 1.0]), term, term, term, term, term)
    bw.plot(bw.Decomposition(term[0], term[0], term[0], term[0], pointwise), axes)
    assert axes.lines[0].get_xydata().tolist() == [[1, 1], [2, 3]]
    assert axes.collections[0].get_segments()[0].tolist() == [[1, 0.5], [1, 1.5]]
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert names == ["bias²", "variance", "noise", "error"]


@pytest.mark.parametrize("expected", [1.0, [1.0, 1.0, 1.0]])
def test_a_check_is_drawn_with_an_interval_for_each_quantity(axes, expected):
    shape = np.shape(expected)
    check = bw.check(expected, lambda rng, n: rng.normal(1, 1, (n, *shape)), atol=0.1, rng=0)
    ends = np.array(bw.plot(check, axes).collections[0].get_segments())[:, :, 0]
    assert 1 + 0.1 * ends == pytest.approx(np.column_stack([check.low, check.high]))


def test_anything_else_is_refused_without_opening_a_figure():
    before = pyplot.get_fignums()
    with pytest.raises(TypeError, match="Cannot plot a list"):
        bw.plot([1, 2])
    with pytest.raises(TypeError, match="one matplotlib Axes"):
        bw.plot(bw.Decomposition(1.0, 1.0, 1.0, 3.0), Figure().subplots(2))
    assert pyplot.get_fignums() == before
