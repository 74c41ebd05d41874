from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import bothways as bw
from bothways import theory
from bothways.results.decompositions import Pointwise
from bothways.results.panels import path_panel
from bothways.results.sections import Panel, Series

X = np.linspace(0, 6, 30)
WAVE = bw.Problem(np.sin, bw.FixedDesign(X), bw.Normal(sd=0.5))


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def line(axes, label):
    (found,) = (each for each in axes.lines if each.get_label() == label)
    return found


@pytest.fixture(scope="module")
def degrees():
    return bw.sweep(WAVE, bw.Polynomial(0), "degree", range(7), at=X, draws=8, rng=0)


@pytest.fixture(scope="module")
def neighbours():
    return bw.sweep(WAVE, bw.NearestNeighbors(1), "k", [3, 5, 15], at=X, draws=8, rng=0)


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
    assert axes.lines[1].get_xydata().tolist() == [[1, 1], [2, 3]]
    assert axes.lines[0].get_xydata()[:2].tolist() == [[1, 0.5], [1, 1.5]]
    assert legend(axes) == ["Bias²", "Variance", "Irreducible error", "Test error"]


@pytest.mark.parametrize("expected", [1.0, [1.0, 1.0, 1.0]])
def test_a_check_is_drawn_with_an_interval_for_each_quantity(axes, expected):
    shape = np.shape(expected)
    check = bw.check(expected, lambda rng, n: rng.normal(1, 1, (n, *shape)), atol=0.1, rng=0)
    ends = bw.plot(check, axes).lines[0].get_xdata().reshape(-1, 3)[:, :2]
    assert 1 + 0.1 * ends == pytest.approx(np.column_stack([check.low, check.high]))


def test_anything_else_is_refused_without_opening_a_figure():
    before = pyplot.get_fignums()
    with pytest.raises(TypeError, match="Cannot plot a float"):
        bw.plot([1.0, 2.0])
    with pytest.raises(TypeError, match="one matplotlib Axes"):
        bw.plot(bw.Decomposition(1.0, 1.0, 1.0, 3.0), Figure().subplots(2))
    assert pyplot.get_fignums() == before


def test_chosen_terms_are_drawn_exactly_against_df_with_the_training_error(axes, degrees):
    bw.plot(degrees, axes, terms="error", x="df", training=True, simulated=False)
    models = [bw.Polynomial(degree) for degree in range(7)]
    assert legend(axes) == ["Test error", "Training error"]
    assert len(axes.lines) == 2
    assert axes.get_xlabel() == "Degrees of freedom"
    assert line(axes, "Test error").get_xdata() == pytest.approx(range(1, 8))
    errors = [theory.decompose(WAVE, model, X).error for model in models]
    assert line(axes, "Test error").get_ydata() == pytest.approx(errors)
    training = [theory.training_error(WAVE, model) for model in models]
    assert line(axes, "Training error").get_ydata() == pytest.approx(training)


def test_the_minimum_is_the_exact_curves_if_there_is_one_and_else_the_simulated():
    def estimated(error):
        return bw.Decomposition(*[bw.Estimate(error, 0.1, error - 0.2, error + 0.2)] * 4)

    found, exact = (estimated(2), estimated(1)), [bw.Decomposition(0, 0, 0, e) for e in (1.4, 1.5)]
    for known, place, height in ((exact, 10, 1.4), ([exact[0], None], 20, 1)):
        series = bw.Sweep("k", (10, 20), found, tuple(known)).panel(minimum=True).series
        mark, dot, _ = series[-3:]
        assert (mark.role, mark.x, dot.x, dot.y) == ("mark", [place], [place], [height])


def test_overlaid_results_differ_in_colour_and_their_terms_in_dashes(axes, degrees, neighbours):
    results = {"Curves": degrees, "Neighbours": neighbours}
    bw.plot(results, axes, x="df", terms=["bias2", "variance"], simulated=False)
    assert legend(axes) == [f"{name}: {term}" for name in results for term in ("bias²", "variance")]
    colours = [each.get_color() for each in axes.lines]
    assert colours[0] == colours[1] != colours[2] == colours[3]
    assert [each.get_linestyle() for each in axes.lines] == ["-", "--", "-", "--"]
    assert line(axes, "Neighbours: variance").get_xydata() == pytest.approx(
        np.array([[30 / k, 0.25 / k] for k in (15, 5, 3)])
    )


def test_a_list_is_named_by_its_models_and_shares_its_data(degrees, neighbours):
    axes = bw.plot([degrees, neighbours], Figure().add_subplot(), x="df", terms="error")
    assert legend(axes) == ["Polynomial", "NearestNeighbors", "Exact", "Simulated"]
    fits = [bw.fit(bw.Polynomial(degree), X, np.sin(X)) for degree in (1, 3)]
    axes = bw.plot(fits, Figure().add_subplot())
    assert legend(axes) == ["Polynomial(1)", "Polynomial(3)", "data"]
    assert len({each.get_color() for each in axes.lines}) == len(axes.lines) == 3


def test_terms_of_several_results_stand_side_by_side(axes):
    results = {"a": bw.Decomposition(1, 2, 3, 6), "b": bw.Decomposition(2, 1, 3, 6)}
    bw.plot(results, axes, terms="error")
    assert legend(axes) == ["a", "b"]
    assert [each.get_xdata()[0] for each in axes.lines] == [-0.125, 0.125]


def test_a_later_call_adds_to_the_legend_in_a_new_colour(axes, degrees, neighbours):
    options = {"x": "df", "terms": "error", "simulated": False}
    bw.plot({"first": degrees}, axes, **options)
    axes.axhline(0.25, label="my floor")
    bw.plot({"second": neighbours}, axes, **options)
    assert legend(axes) == ["first", "second", "my floor"]
    assert line(axes, "first").get_color() != line(axes, "second").get_color()
    axes.clear()
    assert legend(bw.plot({"first": degrees}, axes, **options)) == ["first"]


@pytest.mark.slow
@pytest.mark.parametrize("layout", [None, "tight", "constrained"])
def test_a_legend_survives_titles_and_a_row_of_subplots(degrees, layout):
    figure = Figure(figsize=(11, 3.6), layout=layout)
    row = figure.subplots(1, 3, sharey=True)
    for axes, terms in zip(row, [None, ["noise", "error"], "variance"], strict=True):
        bw.plot(degrees, axes, terms=terms, training=terms is None).set_title("A title of my own")
    FigureCanvasAgg(figure).draw()
    for axes in row:
        box = axes.get_legend().get_window_extent()
        assert axes.bbox.count_contains(box.corners()) == 4
        assert not box.overlaps(axes.title.get_window_extent())
        for each in axes.lines:
            assert not box.count_contains(axes.transData.transform(each.get_xydata()))


def test_the_y_axis_grows_for_the_legend_unless_its_limits_were_given():
    x, y = np.random.default_rng(0).random((2, 1500))
    cloud = Panel(x_label="x", y_label="y", series=[Series(role="data", x=x, y=y, label="cloud")])
    axes = bw.plot(cloud, Figure().add_subplot())
    assert axes.get_legend().get_window_extent().y0 > axes.transData.transform((0, y.max()))[1]
    assert bw.plot(cloud, Figure().add_subplot(), y_limits=(0, 1)).get_ylim() == (0, 1)
    assert bw.plot(cloud, Figure().add_subplot(), legend=False).get_legend() is None


def test_the_users_labels_fonts_and_legend_still_work(axes, degrees):
    axes.set(title="Mine", ylabel="Loss")
    with rc_context({"font.size": 20}):
        bw.plot(degrees, axes, terms="error")
    assert (axes.get_title(), axes.get_ylabel(), axes.xaxis.label.get_size()) == (
        "Mine",
        "Loss",
        20,
    )
    assert axes.set_xlabel(r"$\lambda$").get_parse_math()
    assert axes.get_legend_handles_labels()[1] == ["Test error", "Exact", "Simulated"]


def test_a_path_names_its_largest_coefficients_and_takes_three_axes():
    lams, df = np.array([100.0, 1, 10]), np.array([1.0, 9, 5])
    coef, names = np.outer(df, np.arange(9) - 2), list("abcdefghi")
    panel = path_panel(lams, coef, names, df, chosen=10)
    assert [each.label for each in panel.series] == [*"abefghi", "2 smaller", "Chosen"]
    assert (panel.x_scale, panel.series[0].x) == ("log", [1, 10, 100])
    assert panel.series[0].y == [-18, -10, -2]
    assert panel.series[7].y == [0, 0, 0, None, 9, 5, 1, None]
    assert path_panel(lams, coef, names, df, x="df", chosen=10).series[-1].x == [5]
    assert path_panel(lams, coef, names, df, x="norm").series[0].x == [216, 120, 24]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"terms": "bias"}, ValueError, "no term 'bias'; choose from bias2"),
        ({"terms": []}, ValueError, "terms is empty"),
        ({"x": "flexibility"}, ValueError, "x must be 'df'"),
        ({"term": "error"}, TypeError, "'term'. It takes terms, x, training"),
        ({"x_scale": "logit"}, ValueError, "'linear' or 'log'"),
    ],
)
def test_a_bad_option_is_named(axes, degrees, options, error, message):
    with pytest.raises(error, match=message):
        bw.plot(degrees, axes, **options)


def test_results_with_different_axes_are_not_overlaid(axes, degrees, neighbours):
    with pytest.raises(ValueError, match=r"'Degree', and another 'Number of neighbours k'.*\"df\""):
        bw.plot([degrees, neighbours], axes)
