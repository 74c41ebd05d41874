import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bothways as bw
from bothways.analysis.selection import Trial, best_and_simplest, candidates, select

FEW = {"max_degree": 3, "max_knots": 1, "rng": 0}


def parabola(rows=60):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, rows)
    return x, 3 * x**2 + rng.normal(size=rows)


def test_a_selection_predicts_prints_and_plots_its_choice():
    x, y = parabola()
    result = select(pd.Series(x), pd.DataFrame({"y": y}), folds=3, **FEW)
    assert result.chosen == bw.Polynomial(2)
    assert result.predict([0, 3]) == pytest.approx(np.polyval(np.polyfit(x, y, 2), [0, 3]))
    table = result.to_frame().set_index("model")
    mse = bw.cross_validate(result.chosen, x, y, 3, rng=0).mse
    assert table.mse["Polynomial(2)"] == pytest.approx(mse)
    assert "chosen" in next(line for line in repr(result).split("\n") if "Polynomial(2)" in line)
    marked = result.panel().series[-1]
    assert (marked.x, marked.y) == ([3], [pytest.approx(mse)])


def test_select_takes_a_splitter():
    from sklearn.model_selection import KFold

    x, y = parabola()
    result = select(x, y, KFold(3), **FEW)
    expected = bw.cross_validate(result.chosen, x, y, KFold(3)).mse
    assert result.trial(result.chosen).mse == pytest.approx(expected)


def test_copying_the_rows_changes_no_polynomials_error():
    x, y = parabola()
    once, thrice = (select(np.tile(x, k), np.tile(y, k), 3, **FEW) for k in (1, 3))
    assert thrice.to_frame().mse[:4].tolist() == pytest.approx(once.to_frame().mse[:4].tolist())
    assert "copied rows kept together: 120" in repr(thrice)
    assert "copied" not in repr(once)


def test_the_chosen_curve_is_fitted_to_every_row_however_many_tie():
    rng = np.random.default_rng(0)
    x, sizes = rng.uniform(size=40), rng.integers(1, 9, 40)
    x, y = x.repeat(sizes), (x + rng.normal(0, 0.1, 40)).repeat(sizes)
    result = select(x, y, **FEW)
    assert result.copies == len(x) - 40
    assert result.predict(x) == pytest.approx(bw.fit(result.chosen, x, y).predict(x))


@pytest.mark.slow
def test_a_few_huge_responses_do_not_hide_a_clear_curve():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 2000)
    y = x**2 + rng.normal(size=2000) + 40 * (np.arange(2000) < 8)
    result = select(x, y, **FEW)
    best, mean = result.trial(result.best), result.trial(bw.Polynomial(0))
    assert mean.mse < best.mse + best.se
    assert result.trial(result.chosen).df == 3


def never(trial, rival):
    return False


def test_a_curve_is_passed_over_if_shown_worse_than_the_best_or_the_next_of_its_family():
    tried = [Trial(bw.Polynomial(degree), 10.5 - degree / 10, 1) for degree in range(4)]
    tried.append(best := Trial(bw.CubicSpline(3), 10, 1))
    shown = {(tried[0], best), (tried[1], tried[2]), (tried[2], tried[1])}
    assert best_and_simplest(tried, 100, lambda *pair: pair in shown) == (best, tried[2])


def test_a_curve_is_shown_worse_just_where_its_paired_interval_lies_above_zero():
    x, y = parabola(100)
    models = [bw.Polynomial(degree) for degree in (0, 1, 2, 3, 9)]
    results = bw.cross_validate_all(models, x, y, rng=0)
    pairs = [(one, other) for one in range(5) for other in range(5)]
    errors = list(results._errors.values())
    shown = [errors[one].is_worse_than(errors[other]) for one, other in pairs]
    assert shown == [results.difference(*pair).error.low > 0 for pair in pairs]
    assert any(shown)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (np.ones((9, 2)), range(9), {}, "one predictor"),
        ([1] * 9, range(9), {}, "same predictor"),
        (range(9), [1] * 9, {}, "same response"),
        (range(4), range(4), {}, "Too few rows"),
        (range(9), range(9), {"folds": 0}, "folds"),
        (range(9), range(9), {"knots": 3}, "max_knots takes a count"),
        (list("abcde"), range(5), {}, "real numbers"),
    ],
)
def test_select_names_bad_input(x, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        select(x, y, **options)


def test_curves_that_differ_only_by_rounding_tie_and_the_first_wins():
    tried = [Trial(bw.Polynomial(1), 2 + 1e-15, 0.1), Trial(bw.Step(1), 2, 0.1)]
    assert best_and_simplest(tried, 5, never) == (tried[0], tried[0])


def test_the_choice_has_the_fewest_df_within_one_standard_error_of_the_best():
    tried = [
        Trial(bw.Polynomial(0), failure="undetermined"),
        Trial(bw.Polynomial(1), 11.1, 5),
        Trial(bw.Polynomial(2), 10.9, 0.1),
        Trial(bw.NaturalSpline(1), 10.8, 0.1),
        Trial(bw.CubicSpline(3), 10, 1),
    ]
    assert best_and_simplest(tried, 100, never) == (tried[4], tried[3])


def test_rounding_error_does_not_decide_between_exact_fits():
    tried = [Trial(bw.Polynomial(2), 1e-27, 1e-29), Trial(bw.Polynomial(5), 1e-29, 1e-31)]
    assert best_and_simplest(tried, 1, never) == (tried[0], tried[0])


@pytest.mark.parametrize("knots", [(), (0.3, 0.6)])
def test_a_candidates_df_is_the_trace_of_its_smoother(knots):
    x = np.linspace(0, 1, 60)
    for family in candidates(3, 2, knots):
        for model in family:
            assert Trial(model).df == pytest.approx(bw.fit(model, x, x).df)


@pytest.mark.parametrize("law", ["uniform", "lognormal"])
def test_the_grid_moves_a_smoothing_splines_error_by_far_less_than_its_standard_error(law):
    rng = np.random.default_rng(0)
    x = getattr(rng, law)(size=2500)
    y, model = np.sin(3 * x) + rng.normal(0, 0.3, len(x)), bw.SmoothingSpline(df=14)
    exact, rounded = bw.cross_validate(model, x, y, 3, rng=0), select(x, y, 3, rng=0).trial(model)
    assert 0 < abs(rounded.mse - exact.mse) < 0.1 * exact.se


@pytest.mark.slow
def test_select_on_a_grid_does_not_import_scikit_learn():
    program = """
import sys, numpy as np, bothways as bw
x, noise = np.random.default_rng(0).normal(size=(2, 2100))
bw.select(x, x + noise, 2, max_degree=1, max_knots=1, rng=0)
print("sklearn" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
