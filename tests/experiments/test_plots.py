"""What the plots of a run show."""

import pytest
from matplotlib.figure import Figure

import bothways as bw
from tests.experiments.reported import ODD, blocks_of, grid, run_at, table_of


def drawn(panel, role, label):
    (found,) = (each for each in panel.series if (each.role, each.label) == (role, label))
    return found


def test_a_curve_has_the_tables_values_in_the_order_of_x():
    run = run_at(n=(64, 4, 16))
    points, table = drawn(run.panel("rmse"), "simulated", ODD), table_of(run, "rmse", ODD)
    expected = table.sort_values("n")[["n", "value", "low", "high"]].to_numpy().T.tolist()
    assert [points.x, points.y, points.low, points.high] == expected
    axes = bw.plot(run, Figure().add_subplot(), measure="rmse")
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.get_xscale()) == ("n", "RMSE", "log")


def test_a_lollipop_stands_on_the_nominal_level():
    panel = grid().panel("coverage", level=0.8, where={"mu": 1})
    table = grid().performance(level=0.8, measure="coverage").query("mu == 1 and method == @ODD")
    assert panel.x_ticks == ["16", "4"]
    assert drawn(panel, "simulated", ODD).y == list(table.value)
    assert [each.y[0] for each in panel.series if each.role in ("limit", "guide")] == [0.8] * 3


def test_a_nested_loop_has_a_step_for_each_condition_and_a_key_for_each_factor():
    panel = grid().panel("bias", kind="nested-loop")
    steps = drawn(panel, "trace", "honest").y
    assert steps[::2] == steps[1::2] == list(table_of(grid(), "bias", "honest").value)
    outer, inner = (drawn(panel, "guide", label).y[::2] for label in ("n: 16, 4", "mu: 0, 1"))
    assert (
        inner[0] == inner[2] < inner[1] == inner[3] < outer[0] == outer[1] < outer[2] < min(steps)
    )


def test_a_zip_changes_colour_at_the_coverage():
    panel = grid().panel(kind="zip", where={"n": 4, "mu": 1, "method": ODD})
    covers, misses = (drawn(panel, "trace", label) for label in ("covers the truth", "misses it"))
    coverage = table_of(grid(), "coverage", ODD).value.iloc[-1]
    assert max(covers.y) < min(misses.y) == pytest.approx(coverage, abs=0.006)
    assert max(covers.x[::3]) <= 0 <= min(covers.x[1::3])


def test_the_panels_of_a_figure_share_their_axes():
    blocks = blocks_of(grid())[1]
    lollipops, zips = (blocks["figure", f"coverage-{kind}"].panels for kind in ("lollipop", "zip"))
    assert (len(lollipops), len({panel.y_limits for panel in lollipops})) == (2, 1)
    assert len({tuple(drawn(panel, "limit", "nominal level").x) for panel in zips}) == 1


@pytest.mark.parametrize(
    ("conditions", "kind"),
    [
        ({"n": 4}, "lollipop"),
        ({"n": range(2, 30)}, "curve"),
        ({"n": range(2, 9), "a": "xyz", "b": range(5)}, "nested-loop"),
    ],
)
def test_the_figures_suit_the_number_of_conditions(conditions, kind):
    figures = [id for type, id in blocks_of(run_at(**conditions))[1] if type == "figure"]
    assert [id for id in figures if id.startswith("bias")] == [f"bias-{kind}"]
