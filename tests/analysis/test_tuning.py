import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import bothways as bw
from bothways.analysis.tuning import tune_ridge


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"size": rng.normal(50, 9, 30), "town": rng.choice(list("abc"), 30)})
    return x, x["size"] / 9 + 2 * (x.town == "b") + rng.normal(size=30)


def peer(x, y, lam, at):
    def features(rows):
        return np.c_[rows["size"] / x["size"].std(), rows.town.to_numpy()[:, None] == list("abc")]

    return Ridge(alpha=lam).fit(features(x), y).predict(features(at))


def test_the_chosen_penalty_has_the_lowest_error_of_real_refits(data):
    x, y = data
    errors = [
        np.mean([(y[i] - peer(x.drop(i), y.drop(i), lam, x.loc[[i]])) ** 2 for i in x.index])
        for lam in (0.5, 20)
    ]
    result = tune_ridge(x, y, [20, 0.5])
    assert result.to_frame().loo_mse.tolist() == pytest.approx(errors)
    assert result.chosen == (0.5, 20)[np.argmin(errors)]
    assert result.panel().series[1].y == pytest.approx(errors)
    assert "chosen" in repr(result)


def test_the_one_standard_error_penalty_is_the_largest_that_is_near_the_best(data):
    result = tune_ridge(*data)
    table, place = result.to_frame(), result.places["one_se"]
    limit = table[table.chosen].eval("loo_mse + loo_se").item()
    assert table.loo_mse[place] <= limit < table.loo_mse[place + 1 :].min()
    assert table.gcv[result.places["gcv"]] == table.gcv.min()


def test_predictions_match_columns_by_name_and_else_by_place(data):
    x, y = data
    result, at = tune_ridge(x, y), x[:2]
    expected = peer(x, y, result.chosen, at)
    for given in (at, at[["town", "size"]].assign(other=1), at.to_numpy(), at.to_numpy().tolist()):
        assert result.predict(given) == pytest.approx(expected)
    assert result.predict(at.iloc[0][::-1]) == pytest.approx(expected[:1])
    with pytest.raises(ValueError, match="'z', which is not a label"):
        result.predict(at.assign(town="z"))
    with pytest.raises(ValueError, match="no column 'town'"):
        result.predict(at[["size"]])


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_the_type_of_a_text_column_and_the_index_change_nothing(data, kind):
    x, y = data
    other = x.astype({"town": kind, "size": "Float64"}).set_axis(x.index[::-1])
    assert tune_ridge(other, y).coef == pytest.approx(tune_ridge(x, y).coef)


def test_copying_the_rows_changes_no_tuning(data):
    once, twice = tune_ridge(*data), tune_ridge(*(pd.concat([part] * 2) for part in data))
    assert twice.to_frame().equals(once.to_frame())
    assert "30 rows are copies" in repr(twice)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1.5"] * 29 + ["oops"], "such as 'oops'"),
        (["a"] * 29 + [None], "missing"),
        ([*range(29), np.nan], "missing"),
        (pd.date_range("2024", periods=30), "real numbers"),
    ],
)
def test_a_column_that_cannot_be_read_is_named(data, column, message):
    with pytest.raises((ValueError, TypeError), match=f"Column 'odd'.*{message}"):
        tune_ridge(data[0].assign(odd=column), data[1])


def test_a_fit_on_one_column_predicts_a_number_or_a_series(data):
    result = tune_ridge(data[0][["size"]], data[1])
    for given in (50, pd.Series([50])):
        assert result.predict(given) == pytest.approx(result.coef @ [1, 50])


def test_the_path_has_a_named_line_for_each_coefficient():
    x = np.random.default_rng(0).normal(size=(30, 2))
    result = tune_ridge(pd.DataFrame(x, columns=["a", "b"]), x @ [1, -2], [1, 10])
    lines = {line.label: line.y for line in result.panel(path=True).series}
    np.testing.assert_allclose([lines["a"], lines["b"]], result.path.coef[:, 1:].T)


def test_the_printed_model_has_the_tuned_coefficients():
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(40, 2)) * [0.05, 20], rng.integers(2, size=40)]
    y = x @ [-18, 0.1, 1] + rng.normal(size=40)
    result = tune_ridge(x, y, [5])
    assert "standardised columns: fit the chosen one as Ridge(5, standardise=True)" in repr(result)
    assert bw.fit(bw.Ridge(5, standardise=True), x, y).coef == pytest.approx(result.coef)
    assert "standardise" not in repr(tune_ridge(x, y, standardise=False))
