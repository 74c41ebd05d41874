import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import bothways as bw


def clipped(rng, n):
    return rng.normal(size=n).clip(-3, 3)


def test_the_curve_is_the_error_of_the_cdf_in_tolerances():
    result = bw.check_distribution(stats.norm(), lambda r, n: r.normal(0.5, 1, n), atol=0.02, rng=0)
    x, cdf, error, se = result.curve
    assert cdf == pytest.approx(stats.norm.cdf(x))
    assert (np.abs(error - (stats.norm.cdf(x - 0.5) - cdf) / 0.02) < 5 * se).all()


def test_a_discrete_law_has_one_point_for_each_value_and_its_own_chance():
    law = {1: 0.2, 2: 0.3, 3: 0.5}
    result = bw.check_distribution(law, lambda r, n: r.integers(1, 4, n), atol=0.1, rng=0)
    x, cdf, error, _ = result.curve[:, (result.curve[1] > 0) & (result.curve[1] < 1)]
    assert np.r_[x, cdf, error] == pytest.approx([1, 2, 0.2, 0.5, 1.33, 1.67], abs=0.15)
    assert result.atoms[:3].ravel() == pytest.approx(
        [1, 2, 3, 0.1, 0.35, 0.75, 1.33, 0.33, -1.67], abs=0.15
    )


def test_the_figure_gives_each_tail_a_sixth_of_its_width_or_more():
    result = bw.check_distribution(stats.norm(), clipped, rng=0)
    _, curve = result.panel().series
    x, y = np.array([curve.x, curve.y])
    assert 1 <= x[y.argmin()] < 1.2
    assert 4.8 < x[y.argmax()] <= 5
    assert bw.plot(result, Figure().subplots()).get_xlabel() == result.panel().x_label


def test_the_worst_coordinate_is_the_one_shown():
    result = bw.check_distribution(
        stats.norm(), lambda r, n: {"a": r.normal(size=n), "b": clipped(r, n)}, rng=0
    )
    assert result.panel().title == "Refuted: quantity b"
    assert result.to_frame()["name"].tolist() == ["a", "b"]


def test_conservative_p_values_are_drawn_below_zero_and_inside_the_band():
    band, curve = (
        bw.check_p_values(lambda r, n: r.random(n) ** 0.9, atol=0.02, rng=0).panel().series
    )
    assert band.low[0] < min(curve.y) < -1.5


def test_the_table_gives_the_largest_error_or_says_that_a_draw_was_impossible():
    right = bw.check_distribution(stats.norm(), clipped, atol=0.02, rng=0)
    assert f"verified   {right.low:.2f} to {right.high:.2f}" in repr(right)
    wrong = bw.check_distribution(stats.expon(), clipped, rng=0)
    assert 1 < wrong.low < wrong.high < np.inf
    assert f"{wrong.low:.2f} to {wrong.high:.2f}" in repr(wrong)
    rare = bw.check_distribution(
        stats.norm(), lambda r, n: np.where(r.random(n) < 2e-4, 50, r.normal(size=n)), rng=0
    )
    assert "ruled out" in repr(rare)


@pytest.mark.slow
def test_the_figure_of_a_refutation_shows_a_coordinate_that_is_refuted():
    result = bw.check_same_distribution(
        lambda r, n: r.normal(size=(n, 2)), lambda r, n: r.normal(size=(n, 2)) * [1, 1.2], rng=0
    )
    assert {part.name: part.verdict for part in result.components}[result.shows] == "refuted"


def test_the_figure_shows_an_error_that_only_the_total_variation_has():
    result = bw.check_distribution(
        stats.randint(0, 50_000), lambda r, n: 2 * r.integers(25_000, size=n), rng=0
    )
    (line,) = (each for each in result.panel().series if "variation" in each.label)
    assert 1 < line.y[0] < 0.5 / 0.0251
