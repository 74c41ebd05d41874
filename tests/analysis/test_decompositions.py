import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

import bothways as bw
from bothways import runner
from bothways.analysis import resampling
from bothways.spec import UndeterminedFit

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 2))
Y = 1 + X[:, 0] + RNG.normal(size=100)
COUNTS = RNG.poisson(np.exp(X[:, 0]))
BINARY = (Y > 1).astype(int)

decompose = partial(bw.decompose_data, rounds=1, rng=0)


def numbers(result):
    return result.to_frame()[["value", "se", "low", "high"]].to_numpy()


def assert_same(one, other):
    np.testing.assert_allclose(numbers(one), numbers(other), rtol=1e-7, atol=1e-10)


class Rule:
    """Predicts ``rule(training x, training y, new x)``."""

    def __init__(self, rule):
        self.rule = rule

    def fit(self, x, y):
        self.training = x, y

    def predict(self, at):
        return self.rule(*self.training, at)


@pytest.mark.slow
def test_the_mean_has_unbiased_terms_whose_intervals_cover():
    """The mean of k values of variance 1 has variance 1/k, and bias² + noise of 1."""
    samples = np.random.default_rng(1).normal(size=(150, 50))
    runs = np.array(
        [
            numbers(decompose(bw.Polynomial(0), np.arange(50), y, rounds=4, rng=seed))
            for seed, y in enumerate(samples)
        ]
    )
    value, _, low, high = runs.transpose(2, 0, 1)
    truth = np.array([1, 1 / 20, 1 + 1 / 20])
    assert (np.abs(value.mean(axis=0) - truth) < 4 * stats.sem(value)).all()
    assert (np.mean((low <= truth) & (truth <= high), axis=0) >= 0.9).all()


def test_noise_is_not_called_bias():
    rng = np.random.default_rng(2)
    x = rng.normal(size=10_000)
    result = decompose(linear_model.LinearRegression(), x, 1 + x + rng.normal(size=len(x)))
    assert result.train_size == 4000
    assert result.bias2_plus_noise.value == pytest.approx(1, abs=0.06)
    assert not hasattr(result, "bias2")


def test_a_full_grown_tree_has_the_noise_as_its_variance():
    rng = np.random.default_rng(3)
    x = rng.uniform(size=4000)
    result = decompose(DecisionTreeRegressor(), x, x + rng.normal(0, 0.3, len(x)))
    assert result.variance.value == pytest.approx(0.09, rel=0.15)
    assert result.bias2_plus_noise.value == pytest.approx(0.09, rel=0.15)


@pytest.mark.slow
def test_coin_flips_split_evenly_under_zero_one_loss():
    rng = np.random.default_rng(4)
    x, coins = rng.uniform(size=3000), rng.integers(2, size=3000)
    result = decompose(DecisionTreeClassifier(), x, coins, "zero-one")
    np.testing.assert_allclose(numbers(result)[:, 0], [0.25, 0.25, 0.5], atol=0.04)


@pytest.mark.slow
def test_more_rounds_cannot_remove_the_sampling_of_the_data():
    error = decompose(bw.LeastSquares(), X, Y, rounds=100).error
    assert error.se == pytest.approx(np.sqrt(2 / len(Y)) * error.value, rel=0.3)


def test_the_interval_is_for_the_model_as_it_behaves_at_the_stated_size():
    learns_late = Rule(lambda x, y, at: np.full(len(at), y.mean() * (len(y) > 30)))
    variance = decompose(learns_late, X, Y).variance
    assert variance.low < Y.var() / 40 < variance.high


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_intervals_scale_with_the_square_of_the_units(unit):
    plain, scaled = (numbers(decompose(bw.LeastSquares(), X, Y * u)) for u in (1, unit))
    np.testing.assert_allclose(scaled / unit**2, plain, rtol=1e-6)


def test_halvings_lengthen_a_round():
    assert decompose(bw.LeastSquares(), X, Y, rounds=2, halvings=12).fits == 5 * 2 * 25


def test_a_classifier_without_mistakes_is_not_declared_perfect():
    error = decompose(Rule(lambda x, y, at: at[:, 0]), BINARY, BINARY, "zero-one").error
    assert (error.value, error.low, error.high) == (0, 0, 0.03)


@pytest.mark.slow
@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(50, 90), st.booleans(), st.floats(0.01, 100))
def test_a_builtin_model_gives_what_its_twin_gives_one_fit_at_a_time(seed, rows, grouped, lam):
    groups = np.arange(rows) % 23 if grouped else None
    both = partial(decompose, X=X[:rows], y=Y[:rows], groups=groups, rng=seed)
    assert_same(both(bw.Ridge(lam)), both(linear_model.Ridge(lam)))


@pytest.mark.parametrize("model", [bw.NearestNeighbors(3), bw.SmoothingSpline(df=4)])
def test_a_local_smoother_gives_the_same_batched_and_one_by_one(model, monkeypatch):
    batched = decompose(model, X[:, 0], Y)
    monkeypatch.setattr(resampling, "BATCHED_SMOOTHER_ROWS", 0)
    assert_same(decompose(model, X[:, 0], Y), batched)


def test_rounds_in_several_batches_give_what_one_batch_gives():
    both = partial(decompose, X=X, y=Y, rounds=5)
    assert_same(both(bw.LeastSquares()), both(linear_model.LinearRegression()))


@pytest.mark.parametrize("model", [bw.LeastSquares(), linear_model.LinearRegression()])
@pytest.mark.parametrize("y", [COUNTS, COUNTS[:, None], list(COUNTS), pd.DataFrame(COUNTS)])
def test_integers_and_columns_are_the_same_response_as_floats(model, y):
    assert_same(decompose(model, X, y), decompose(bw.LeastSquares(), X, COUNTS.astype(float)))


@pytest.mark.slow
def test_a_pipeline_picks_columns_by_name_and_rows_match_by_position():
    table = pd.DataFrame({"note": "text", "a": X[:, 0]}, index=RNG.permutation(100))
    picks = make_column_transformer(("passthrough", ["a"]))
    pipeline = make_pipeline(picks, linear_model.LinearRegression())
    y = pd.Series(Y, index=RNG.permutation(100))
    assert_same(decompose(pipeline, table, y), decompose(bw.Polynomial(1), X[:, 0], Y))


@pytest.mark.slow
def test_sparse_rows_categories_and_documents_reach_the_estimator():
    ridge = linear_model.Ridge(tol=1e-12)
    assert_same(decompose(ridge, sparse.coo_array(X), Y), decompose(bw.Ridge(1), X, Y))
    words = np.array(["spam", "eggs"])[BINARY]
    for encoder, x in [(CountVectorizer(), list(words)), (OneHotEncoder(), words[:, None])]:
        classifier = make_pipeline(encoder, MultinomialNB(alpha=1e-3))
        assert decompose(classifier, x, BINARY, "zero-one").error.value == 0


def test_a_users_smoother_sees_x_in_the_shape_given():
    class Line(Rule):
        def weights(self, x, at):
            raise AssertionError("a decomposition of data makes real fits")

    line = Line(lambda x, y, at: np.polyval(np.polyfit(x, y, 1), at))
    assert_same(decompose(line, X[:, 0], Y), decompose(bw.Polynomial(1), X[:, 0], Y))


@pytest.mark.slow
def test_a_warm_forest_counts_as_fresh_and_comes_back_untouched():
    warm = RandomForestRegressor(2, warm_start=True).fit(X, Y)
    before = pickle.dumps(warm)
    result = decompose(warm, X, Y)
    assert_same(result, decompose(RandomForestRegressor(2), X, Y))
    assert result.variance.value > 0.1
    assert pickle.dumps(warm) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "y",
    [
        np.array(["no", "yes"])[BINARY],
        pd.Series(pd.Categorical.from_codes(BINARY, ["no", "yes"])),
        BINARY.astype(bool),
        BINARY + 0.5,
        BINARY * 7.0 - 3,
        [[0, "yes"][label] for label in BINARY],
    ],
    ids=["text", "categories", "booleans", "fractions", "floats", "mixed"],
)
def test_any_labels_give_what_0_and_1_give(y):
    result = decompose(DecisionTreeClassifier(), X, y, "zero-one")
    assert_same(result, decompose(DecisionTreeClassifier(), X, BINARY, "zero-one"))


@pytest.mark.parametrize("loss", ["squared", "zero-one"])
def test_each_term_is_its_definition_over_the_fits_that_were_made(loss):
    """Worked out from a log of the predictions, with no term taken as the others' difference."""
    y, log = (Y if loss == "squared" else np.digitize(Y, [0, 2])), []

    def nearest(x, responses, at):
        rows, at = x[:, 0].astype(int), at[:, 0].astype(int)
        predicted = responses[np.abs(X[at, :1] - X[rows, 0]).argmin(axis=1)]
        log.extend(zip(at, predicted, strict=True))
        return predicted

    result = decompose(Rule(nearest), np.arange(100), y, loss)
    # Each five fits predict each row twice.
    repeats = [sorted(log[first : first + 200]) for first in range(0, 21 * 200, 200)]
    a, b = np.moveaxis(np.array(repeats)[..., 1].reshape(21, 100, 2), 2, 0)
    if loss == "squared":
        terms = [(y - a) * (y - b), (a - b) ** 2 / 2, ((y - a) ** 2 + (y - b) ** 2) / 2]
    else:
        truth, one, other = (np.eye(3)[labels.astype(int)] for labels in (y, a, b))
        terms = [
            np.sum((truth - one) * (truth - other), axis=-1) / 2,
            (a != b) / 2,
            (y != a) / 2 + (y != b) / 2,
        ]
    np.testing.assert_allclose(numbers(result)[:, 0], np.mean(terms, axis=(1, 2)))


def test_a_builtin_model_tells_two_classes_apart_as_its_twin_does():
    both = partial(decompose, X=X, y=np.array(["no", "yes"])[BINARY], loss="zero-one")
    assert_same(both(bw.Ridge(2)), both(linear_model.RidgeClassifier(2)))


def test_settings_that_name_a_label_keep_their_meaning():
    leaning = DecisionTreeClassifier(max_depth=1, class_weight={"yes": 1e9, "no": 1})
    result = decompose(leaning, np.zeros(100), np.where(Y > 2, "yes", "no"), "zero-one")
    assert result.error.value == pytest.approx(np.mean(Y <= 2))


@pytest.mark.slow
def test_a_seed_gives_one_result_for_any_number_of_jobs():
    run = partial(decompose, ExtraTreeRegressor(), X, Y)
    assert run(jobs=1) == run(jobs=2) != run(rng=1)


def test_no_fit_is_tested_on_a_group_that_it_saw_or_trained_on_part_of_one():
    groups = RNG.permutation(np.arange(25).repeat(RNG.integers(1, 8, 25)))

    def leaks(x, y, at):
        split = np.isin(groups, x).sum() != len(x)
        return np.isin(at[:, 0], x) + float(split)

    names, zeros = [f"subject {group}" for group in groups], np.zeros(len(groups))
    together = decompose(Rule(leaks), groups, zeros, groups=names)
    assert (together.error.value, together.error.se, together.train_groups) == (0, 0, 10)
    assert together.train_size == round(0.4 * len(groups))
    assert decompose(Rule(leaks), groups, zeros).error.value > 1


@pytest.mark.parametrize(("asked", "whole"), [(None, 40), (0.29, 29), (np.int64(7), 7)])
def test_the_result_states_its_training_size_and_counts_every_fit(asked, whole):
    sizes, progress = [], []
    recorder = Rule(lambda x, y, at: sizes.append(len(y)) or np.zeros(len(at)))
    with runner.watching(lambda *step: progress.append(step)):
        result = decompose(recorder, X, Y, train_size=asked, rounds=3)
    assert sizes == [whole] * 315
    assert (result.train_size, result.fits) == (whole, 315)
    assert f"trained on {whole} rows" in repr(result)
    assert progress[-1][1] == progress[-1][2] > 1


@pytest.mark.slow
def test_memory_is_linear_in_the_rows_and_flat_in_the_rounds():
    def peak(rows, rounds):
        x = np.linspace(0, 1, rows)
        tracemalloc.start()
        decompose(bw.Polynomial(1), x, x[:, None] ** 2, rounds=rounds)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(50_000, 1) < 50_000 * 8 * 60
    assert peak(50_000, 12) < 1.5 * peak(50_000, 5)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"X": X[:19], "y": Y[:19]}, ValueError, "at least 20 rows, but there are 19"),
        ({"groups": np.arange(100) % 7}, ValueError, "at least 20 groups, but there are 7"),
        ({"groups": [None, *range(99)]}, ValueError, "groups has 1 missing label"),
        ({"groups": [1, 2]}, ValueError, "one label for each of the 100 rows"),
        ({"y": Y[:-1]}, ValueError, "one value for each of the 100 rows"),
        ({"y": np.where(Y > 3, np.nan, Y)}, ValueError, "missing or infinite"),
        ({"y": ["yes"] * 100}, TypeError, "pass loss='zero-one'"),
        ({"loss": "mse"}, ValueError, "'squared' or 'zero-one'"),
        ({"loss": "zero-one", "y": np.arange(100) % 3}, ValueError, "needs a classifier"),
        ({"train_size": 41}, ValueError, "between 1 and 40 of the 100 rows"),
        ({"train_size": 0.001}, ValueError, "between 1 and 40"),
        ({"train_size": 20.0}, ValueError, "a whole number or a share"),
        ({"y": Y * 1e170}, UndeterminedFit, "overflow"),
        ({"rounds": 0}, ValueError, "rounds must be at least 1"),
        ({"halvings": 1}, ValueError, "halvings must be at least 10"),
        ({"estimator": DecisionTreeClassifier(), "y": BINARY}, ValueError, "is a classifier"),
        ({"estimator": bw.Ensemble(bw.Ridge(1), [[0, 1]])}, TypeError, "BaggingRegressor"),
        ({"estimator": bw.NearestNeighbors(41)}, UndeterminedFit, "sets of 40 of the 100 rows"),
        ({"estimator": Rule(lambda *_: 1 / 0)}, ValueError, "Rule failed to predict"),
        ({"estimator": Rule(lambda x, y, at: at[:, 0] * np.nan)}, ValueError, "predicted NaN"),
        ({"estimator": DecisionTreeRegressor(), "X": None}, TypeError, "array or a data frame"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, error, message):
    with pytest.raises(error, match=message):
        decompose(**{"estimator": bw.LeastSquares(), "X": X, "y": Y, **changes})


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (DecisionTreeClassifier(), Y, "too many to be classes"),
        (DecisionTreeClassifier(), ["yes"] * 100, "Every row has the label 'yes'"),
        (DecisionTreeClassifier(), [np.nan, *["yes", "no", "no"] * 33], "1 missing label"),
        (linear_model.LinearRegression(), BINARY, "not one of the labels"),
    ],
)
def test_zero_one_loss_needs_classes_and_a_classifier(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        decompose(estimator, X, y, "zero-one")
