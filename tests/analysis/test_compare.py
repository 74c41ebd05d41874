import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import bothways as bw
from bothways.runner import serialization

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = X @ [1, 1, 1] + RNG.normal(size=200)
MODELS = {"plain": bw.LeastSquares(), "shrunk": bw.Ridge(80), "nearest": bw.NearestNeighbors(1)}


@pytest.fixture(scope="module")
def result():
    return bw.compare(MODELS, X, Y, rounds=1, rng=0)


def test_each_model_has_the_terms_that_it_would_have_alone(result):
    for name, model in MODELS.items():
        assert result[name] == bw.decompose_data(model, X, Y, rounds=1, rng=0)
    assert (result.best, result.train_size, list(result)) == ("plain", 80, list(MODELS))


def test_a_difference_is_the_first_less_the_second(result):
    gap, back = result.difference("shrunk", "plain"), result.difference("plain", "shrunk")
    for name, term in gap.terms.items():
        ours, theirs = (result[model].terms[name].value for model in ("shrunk", "plain"))
        assert term.value == pytest.approx(ours - theirs)
        assert (term.low, term.high) == pytest.approx(
            (-back.terms[name].high, -back.terms[name].low)
        )
    assert gap.better == back.better == "plain"


def test_the_terms_say_why_a_model_is_worse(result):
    shrunk, nearest = (result.difference(name, "plain") for name in ("shrunk", "nearest"))
    assert shrunk.bias2_plus_noise.low > 3 * abs(shrunk.variance.value)
    assert nearest.variance.low > 3 * abs(nearest.bias2_plus_noise.value)


def test_pairing_shows_a_difference_that_overlapping_intervals_hide():
    result = bw.compare({"some": bw.Ridge(20), "more": bw.Ridge(25)}, X, Y, rounds=1, rng=0)
    assert result["more"].error.value < result["some"].error.high
    assert result.difference("some", "more").better == "some"


def test_data_that_happen_to_show_no_slope_do_not_prove_it_useless():
    """A slope that just pays for itself, 0.11, is estimated below 0.02 in one data set in ten."""
    x, noise = np.random.default_rng(2).normal(size=(2, 200))
    y = bw.fit(bw.Polynomial(1), x, noise).residuals + 0.02 * x
    result = bw.compare({"mean": bw.Polynomial(0), "line": bw.Polynomial(1)}, x, y, rng=0)
    gap = result.difference("line", "mean")
    assert gap.error.value > 0
    assert gap.better is None


@pytest.mark.slow
def test_equally_good_models_that_differ_by_one_coefficient_are_seldom_told_apart():
    """A slope of β costs β² if it is left out, and about σ²/k if it is fitted to k rows."""
    rng, train, models = (
        np.random.default_rng(1),
        40,
        {"0": bw.Polynomial(0), "1": bw.Polynomial(1)},
    )
    slope = ((train - 2) / (train - 3) - 1) ** 0.5
    told = 0
    for x, noise in rng.normal(size=(150, 2, 100)):
        result = bw.compare(models, x, slope * x + noise, rounds=1, rng=rng)
        told += result.difference("0", "1").better is not None
    assert told <= 0.05 * 150


@pytest.mark.parametrize(
    "y", [Y, Y + 1e6, X[:, 0], 0 * Y], ids=["plain", "offset", "exact", "zero"]
)
def test_two_ways_to_make_one_fit_do_not_differ(y):
    models = {"ours": bw.LeastSquares(), "theirs": LinearRegression()}
    gap = bw.compare(models, X, y, rounds=1, rng=0).difference("ours", "theirs")
    assert gap.better is None
    assert "does not show" in repr(gap)


@pytest.mark.slow
def test_each_model_gets_the_features_in_its_own_form():
    table = pd.DataFrame(X, columns=list("abc"))
    picks = make_pipeline(make_column_transformer(("passthrough", ["a"])), LinearRegression())
    result = bw.compare({"all": bw.LeastSquares(), "a": picks}, table, Y, rounds=1, rng=0)
    alone = bw.decompose_data(bw.Polynomial(1), X[:, 0], Y, rounds=1, rng=0)
    assert result["a"].error.value == pytest.approx(alone.error.value)


def test_classifiers_that_never_disagreed_may_still_differ_by_three_groups():
    trees = {name: DecisionTreeClassifier(max_depth=1) for name in "ab"}
    labels, groups = np.where(X[:, 0] > 0, "yes", "no"), np.arange(200) // 4
    result = bw.compare(trees, X[:, 0], labels, "zero-one", groups=groups, rounds=1, rng=0)
    error = result.difference("a", "b").error
    assert (error.value, error.low, error.high) == (0, -3 / 50, 3 / 50)


@pytest.mark.slow
def test_the_costliest_model_sets_the_rounds():
    models = {"line": bw.LeastSquares(), "bag": BaggingRegressor(n_estimators=1)}
    assert {each.fits for each in bw.compare(models, X, Y, rng=0).results.values()} == {105}


def test_a_comparison_prints_tabulates_draws_and_is_stored(result):
    gap = result.difference("nearest", "plain")
    assert str(gap.error) in repr(result).splitlines()[-1]
    assert "trained on 80 rows" in repr(result)
    assert result.to_frame().shape == (9, 7)
    assert gap.to_frame()["term"].tolist() == ["bias2_plus_noise", "variance", "error"]
    assert result.panel().series[-1].y[-1] == gap.error.value == gap.panel().series[-1].y[-1]
    for copy in (
        pickle.loads(pickle.dumps(result)),
        serialization.decode(serialization.encode(result)),
    ):
        assert copy.difference("nearest", "plain") == gap


def test_bad_input_is_refused_with_its_cause(result):
    with pytest.raises(ValueError, match="number of models must be at least 2"):
        bw.compare({"one": bw.Ridge(1)}, X, Y)
    with pytest.raises(bw.UndeterminedFit, match=r"^wide: .*needs 90 rows"):
        bw.compare({"ridge": bw.Ridge(1), "wide": bw.NearestNeighbors(90)}, X, Y, rounds=1)
    with pytest.raises(ValueError, match="no model 'forest'; choose from 'plain'"):
        result.difference("forest", "plain")


def test_a_sweep_pairs_its_values_as_a_comparison_does(result):
    swept = bw.sweep_data(bw.Ridge(1), X, Y, "lam", [0, 80], rounds=1, rng=0)
    ours, theirs = swept.difference(80, 0), result.difference("shrunk", "plain")
    np.testing.assert_allclose(ours.error.to_frame(), theirs.error.to_frame())
    assert ours.better == "lam = 0"
    with pytest.raises(ValueError, match="no lam 3; choose from 0, 80"):
        swept.difference(3, 0)


def test_a_sweep_of_the_size_shows_that_more_rows_help():
    swept = bw.sweep_data(bw.LeastSquares(), X, Y, "train_size", [20, 80], rounds=4, rng=0)
    assert swept.results[0].error.low < swept.results[1].error.high
    assert swept.difference(20, 80).better == "train_size = 80"


@pytest.mark.parametrize("at", [[0.5], [0, 0.5, 1], bw.UniformDesign(-1, 1, n=5)], ids=range(3))
def test_with_a_known_truth_a_sweeps_difference_holds_the_exact_one(at):
    problem = bw.Problem(lambda x: x**2, bw.FixedDesign(np.linspace(-1, 1, 20)), bw.Normal(sd=1))
    swept = bw.sweep(problem, bw.Ridge(1), "lam", [1, 2], at=at, draws=4000, rng=0)
    gap = swept.difference(1, 2)
    for name, term in gap.terms.items():
        exact = getattr(swept.exact[0], name) - getattr(swept.exact[1], name)
        assert abs(term.value - exact) < 4 * term.se
    assert gap.error.se < swept.results[0].error.se / 5


def test_cross_validations_are_still_a_list():
    models = [bw.Polynomial(1), bw.Polynomial(0), bw.Step([-9, -8])]
    results = bw.cross_validate_all(models, X[:, 0], Y, rng=0)
    line, mean, failed = results
    assert isinstance(results, list)
    assert results == [line, mean, failed]
    assert "undetermined" in repr(results).splitlines()[-1]
    assert results.to_frame()["mse"].tolist()[:2] == [line.mse, mean.mse]
    assert results.to_frame()["failure"][2] == str(failed)
    with pytest.raises(bw.UndeterminedFit):
        results.difference(0, 2)


@pytest.mark.parametrize("folds", [5, "loo", TimeSeriesSplit(8)])
def test_a_difference_of_cross_validations_is_that_of_their_errors(folds):
    models, x = [bw.Ridge(300), bw.LeastSquares()], X.copy()
    results = bw.cross_validate_all(models, x, Y, folds, rng=0)
    gap = results.difference(0, 1)
    assert gap.error.value == results[0].mse - results[1].mse
    assert gap.better == "LeastSquares()"
    x[:] = 0
    results.reverse()
    assert results.difference(1, 0) == results.difference(*models) == gap
    assert pickle.loads(pickle.dumps(results)).difference(1, 0) == gap


@pytest.mark.slow
def test_folds_that_all_agree_do_not_make_a_difference_certain():
    """Every fold picks the first of two near rivals, though other rows would pick the second."""
    rng = np.random.default_rng(3)
    x = rng.normal(size=(100, 2))
    stump = DecisionTreeRegressor(max_depth=1)
    first = make_pipeline(make_column_transformer(("passthrough", [0])), stump)
    results = bw.cross_validate_all([stump, first], x, x @ [1, 0.85], rng=0)
    np.testing.assert_allclose(results[0].fold_mse, results[1].fold_mse)
    assert results.difference(0, 1).error.se > 0.01 * results[0].mse


@pytest.mark.slow
def test_built_in_models_are_compared_without_loading_scikit_learn():
    code = """
import sys, bothways as bw
bw.cross_validate_all([bw.Ridge(1), bw.Ridge(9)], range(30), range(30)).difference(0, 1)
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("call", [bw.compare, bw.cross_validate_all])
def test_a_list_of_models_is_the_dict_of_their_printed_names(call):
    models = [bw.Ridge(20), bw.LeastSquares(), bw.Ridge(20)]
    names = ["Ridge(20)", "LeastSquares()", "Ridge(20) #2"]
    listed, by_name = (
        call(given, X, Y, rng=0) for given in (iter(models), dict(zip(names, models, strict=True)))
    )
    assert listed.to_frame().equals(by_name.to_frame())
    assert list(listed.to_frame().model.unique()) == names
    assert listed.difference(1, -1) == by_name.difference("LeastSquares()", "Ridge(20) #2")
    assert listed["LeastSquares()"] is listed[1]
    with pytest.raises(ValueError, match="no model 'forest'; choose from 'Ridge"):
        listed["forest"]


@pytest.mark.parametrize("call", [bw.compare, bw.cross_validate_all])
@pytest.mark.parametrize("models", [bw.Ridge(1), "ab", {1: bw.Ridge(1)}, BaggingRegressor()])
def test_one_model_or_a_key_that_is_no_name_is_refused(call, models):
    with pytest.raises(TypeError, match="must be a list, or a dict whose keys are names"):
        call(models, X, Y)
