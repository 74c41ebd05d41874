"""The two example files draw what the books say of their figures."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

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
