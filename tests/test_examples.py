"""The example files give what the literature says of their subjects."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

from bothways.testing import assert_probability

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.slow


@pytest.fixture
def panels_of(tmp_path, monkeypatch):
    """A function from an example's name to its panels, each the curves by their labels."""

    def run(name):
        assert len((EXAMPLES / name).read_text("utf-8").splitlines()) < 40
        monkeypatch.chdir(tmp_path)
        figure = runpy.run_path(str(EXAMPLES / name))["figure"]
        pyplot.close(figure)
        assert len(list(tmp_path.glob("*.png"))) == 1
        return [{line.get_label(): line.get_xydata().T for line in ax.lines} for ax in figure.axes]

    return run


def least(curve):
    return curve[0][np.argmin(curve[1])]


def test_the_best_flexibility_grows_as_the_truth_leaves_a_line(panels_of):
    wave, line, far = panels = panels_of("islr_figure_2_12.py")
    for curves in panels:
        parts = sum(curves[name][1] for name in ("Bias²", "Variance", "Irreducible error"))
        assert curves["Test error"][1] == pytest.approx(parts, rel=1e-9)  # So they are exact.
    assert least(line["Test error"]) < 3 < least(wave["Test error"]) < 8 < least(far["Test error"])


def test_a_classifier_gains_from_more_neighbours_than_a_regression_does(panels_of):
    near, subset, near_classes, subset_classes = panels_of("esl_figure_7_3.py")
    assert 5 <= least(near["Test error"]) <= 11 < least(near_classes["Test error rate"])
    assert least(subset["Test error"]) == least(subset_classes["Test error rate"]) == 10
    assert near_classes["Bias²"].tolist() == near["Bias²"].tolist()
    assert not subset_classes["Bayes error"][1].any()


def test_anderson_and_rubins_set_keeps_its_level_under_a_weak_instrument(tmp_path, monkeypatch):
    path = EXAMPLES / "weak_instruments.py"
    assert len(path.read_text("utf-8").splitlines()) < 50
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(path), run_name="__main__")
    assert r"\toprule" in Path("weak_instruments.tex").read_text("utf-8")
    weak = names["table"].to_frame().query("strength == '1'")["coverage (%)"]
    assert float(weak[0].split()[0]) < 85
    # The F test is exact, and the set is often two rays.
    draw = names["experiment"].draw("coverage", "AR", strength=1)
    assert_probability(0.95, draw, atol=0.01, rng=0)


def test_three_approximations_fail_on_small_samples_and_hold_on_large_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(EXAMPLES / "approximations.py"))["found"]
    pyplot.close("all")
    assert {path.stem for path in tmp_path.glob("*.png")} == set(found)
    for result in found.values():
        table = result.to_frame()
        assert set(table[table.n == table.n.max()].verdict) == {"verified"}
        assert "refuted" in set(table[table.n == table.n.min()].verdict)
    # The ratio has a beta prime law, so the delta method's error is known exactly.
    table = found["delta"].to_frame()
    exact = stats.betaprime(*[table.n * table["shape"]] * 2).var()
    assert ((exact > 1.05 * table.expected) == (table.verdict == "refuted")).all()
