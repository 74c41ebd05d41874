import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import bothways as bw

RNG = np.random.default_rng(0)
X = pd.DataFrame({"size": RNG.normal(50, 9, 60), "town": RNG.choice(list("abc"), 60)})
Y = X["size"] / 9 + 2 * (X.town == "b") + RNG.normal(size=60)
DUMMIES = pd.get_dummies(X, dtype=float)


@pytest.mark.parametrize("model", [bw.LeastSquares(), bw.Lasso(1)])
def test_a_fit_to_text_is_the_fit_to_its_indicators(model):
    fitted, expected = bw.fit(model, X, Y), bw.fit(model, DUMMIES, Y)
    assert fitted.coef_names == ["intercept", "size", "town: a", "town: b", "town: c"]
    assert fitted.residuals == pytest.approx(expected.residuals)
    assert fitted.predict(X[["town", "size"]][:2]) == pytest.approx(expected.predict(DUMMIES[:2]))
    assert bw.as_estimator(model).fit(X, Y).predict(X[:2]) == pytest.approx(fitted.predict(X[:2]))
    with pytest.raises(ValueError, match="'z', which is not a label"):
        fitted.predict(X.assign(town="z"))


def test_labels_that_look_like_numbers_stay_labels():
    coded = X.town.map({"a": "1", "b": "2", "c": "3"}).astype("category")
    fitted = bw.fit(bw.LeastSquares(), coded, Y)
    assert fitted.predict(coded) == pytest.approx(Y.groupby(X.town).transform("mean").to_numpy())


def test_the_indicators_are_never_standardised_so_a_tuned_penalty_carries_over():
    tuned, model = bw.tune_ridge(X, Y, [7]), bw.Ridge(7, standardise=True)
    assert bw.fit(model, X, Y).coef == pytest.approx(tuned.coef)
    assert bw.cross_validate(model, X, Y, "loo").mse == pytest.approx(tuned.path.loo_mse[0])
    flagged = bw.Ridge(7, standardise=[True, False, False, False])
    one, other = (
        bw.decompose_data(*g, Y, rounds=1, rng=0) for g in [(model, X), (flagged, DUMMIES)]
    )
    assert one.error.value == pytest.approx(other.error.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        lambda x: bw.cross_validate(LinearRegression(), x, Y, rng=0),
        lambda x: bw.cross_validate_all(
            [bw.LeastSquares(), LinearRegression()], x, Y, rng=0
        ).difference(0, 1),
        lambda x: bw.compare({"a": bw.Ridge(1), "b": LinearRegression()}, x, Y, rounds=1, rng=0),
        lambda x: bw.sweep_data(bw.Ridge(1), x, Y, "lam", [1, 9], training=True, rounds=1, rng=0),
        lambda x: bw.learning_curve(bw.Ridge(1), x, Y, rounds=1, rng=0),
        lambda x: bw.coefficient_path(
            bw.Lasso(1), x.rename(columns=lambda c: c.replace("_", ": ")), Y
        ),
    ],
)
def test_each_function_takes_text_as_it_takes_the_indicators(call):
    pd.testing.assert_frame_equal(call(X).to_frame(), call(DUMMIES).to_frame())


def test_a_model_that_takes_the_text_is_given_it_beside_one_that_does_not():
    by_name = make_pipeline(make_column_transformer(("passthrough", ["size"])), LinearRegression())
    found = bw.cross_validate_all([LinearRegression(), by_name], X, Y, 3, rng=0)
    expected = [bw.cross_validate(bw.Ridge(0), x, Y, 3, rng=0).mse for x in (DUMMIES, X["size"])]
    assert [each.mse for each in found] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["datetime64[s]", str])
def test_dates_count_as_years(kind):
    dates, y = pd.Series(pd.date_range("2001", periods=30, freq="YS")).astype(kind), np.arange(30)
    assert bw.fit(bw.LeastSquares(), dates.to_frame(), y).coef[1] == pytest.approx(1, rel=1e-3)
    curve = bw.select(dates, y, max_degree=1, max_knots=1, rng=0)
    assert curve.predict(dates[5:7]) == pytest.approx([5, 6], abs=0.01)


def test_an_array_of_objects_is_read_as_its_table():
    expected = bw.fit(bw.Ridge(1), X, Y).coef
    assert bw.fit(bw.Ridge(1), X.to_numpy(), Y).coef == pytest.approx(expected)


@pytest.mark.parametrize("table", [pd.get_dummies(X), X.assign(flag=X["size"] > 60)])
def test_the_model_that_tune_ridge_names_gives_its_fit_on_boolean_columns(table):
    tuning = bw.tune_ridge(table, Y)
    assert "with the Boolean columns as categories" in repr(tuning)
    assert "Boolean" not in repr(bw.tune_ridge(X, Y))
    told = table.astype(dict.fromkeys(table.select_dtypes(bool), "category"))
    named = bw.fit(bw.Ridge(tuning.chosen, standardise=True), told, Y)
    assert tuning.predict(table) == pytest.approx(named.predict(told))


def test_text_is_encoded_for_a_classifier_even_if_its_trial_rows_have_one_class():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=2000), "t": rng.choice(list("xyz"), 2000)})
    y = np.isin(np.arange(2000), np.random.default_rng(0).permutation(2000)[-20:])
    found, expected = (
        bw.cross_validate(LogisticRegression(), x, y, 2, loss="zero-one", rng=0)
        for x in (table, pd.get_dummies(table, dtype=float))
    )
    assert found.to_frame().equals(expected.to_frame())


def test_a_missing_number_beside_text_is_the_estimators_own_affair():
    table = X.assign(size=X["size"].where(X.index % 10 > 0))
    model = make_pipeline(SimpleImputer(), LinearRegression())
    expected = bw.cross_validate(model, pd.get_dummies(table, dtype=float), Y, rng=0).mse
    assert bw.cross_validate(model, table, Y, rng=0).mse == pytest.approx(expected)
    with pytest.raises(ValueError, match="contains NaN"):
        bw.cross_validate(LinearRegression(), table, Y, rng=0)


@pytest.mark.parametrize("form", [pd.Index, np.array, lambda dates: np.array(dates)[:, None]])
@pytest.mark.parametrize(
    "error",
    [
        lambda x, y: bw.cross_validate(DecisionTreeRegressor(), x, y, rng=0).mse,
        lambda x, y: bw.tune_ridge(x, y).path.loo_mse.min(),
        lambda x, y: bw.select(x, y, max_degree=2, max_knots=1, rng=0).candidates[1].mse,
        lambda x, y: bw.fit(bw.Polynomial(2), x, y).train_mse,
    ],
)
def test_dates_in_an_index_or_an_array_are_a_time_series_as_in_a_column(form, error):
    dates, y = (
        pd.date_range("2020", periods=400),
        np.random.default_rng(0).normal(size=400).cumsum(),
    )
    assert error(form(dates), y) == pytest.approx(error(pd.Series(dates), y))
