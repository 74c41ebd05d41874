import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge, lasso_path

import bothways as bw
from bothways.analysis.regularisation import tune_ridge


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


def test_the_one_standard_error_penalty_is_the_largest_near_the_best_and_not_shown_worse(data):
    result = tune_ridge(*data)
    table, place = result.to_frame(), result.places["one_se"]
    limit = table[table.chosen].eval("loo_mse + loo_se").item()
    assert table.loo_mse[place] <= limit
    x, y = data

    def errors(lam):
        return bw.cross_validate(bw.Ridge(lam, standardise=True), x, y, "loo").fold_mse

    def is_worse(lam):
        return (
            stats.ttest_rel(errors(lam), errors(result.chosen), alternative="greater").pvalue
            < 0.025
        )

    assert not is_worse(table.lam[place])
    assert all(map(is_worse, table[place + 1 :].query(f"loo_mse <= {limit}").lam))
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


@pytest.mark.parametrize("standardise", [True, False])
@pytest.mark.parametrize("grouped", [True, False])
def test_the_fit_has_every_row_and_each_is_left_out_with_its_ties_or_its_group(
    data, grouped, standardise
):
    rows = np.arange(30).repeat(np.arange(30) % 4 + 1)
    x, y = (part.iloc[rows] for part in data)
    units, model = rows // 2 if grouped else rows, bw.Ridge(3, standardise=standardise)
    result = tune_ridge(x, y, [3], standardise=standardise, groups=units if grouped else None)
    residuals = [
        y[units == u] - bw.fit(model, x[units != u], y[units != u]).predict(x[units == u])
        for u in set(units)
    ]
    assert result.path.loo_mse[0] == pytest.approx(np.mean(np.concatenate(residuals) ** 2))
    assert result.mean_mse == pytest.approx(
        bw.cross_validate(bw.Polynomial(0), x["size"], y, "loo", groups=units).mse
    )
    assert result.coef == pytest.approx(bw.fit(model, x, y).coef)
    assert f"copied rows kept together: {len(rows) - 30}" in repr(result)


def test_a_few_huge_responses_do_not_make_the_cautious_penalty_a_constant():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    result = tune_ridge(x, x + rng.normal(size=2000) + 40 * (np.arange(2000) < 8))
    path, best = result.path, result.places["best"]
    assert path.loo_mse[-1] < path.loo_mse[best] + path.loo_se[best]
    assert path.df[result.places["one_se"]] > 1.5


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1.5"] * 29 + ["oops"], "such as 'oops'"),
        (["a"] * 29 + [None], "missing"),
        ([*range(29), np.nan], "missing"),
        (pd.timedelta_range("1D", periods=30), "real numbers"),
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


@pytest.mark.parametrize(("rows", "columns"), [(12, 2), (12, 30), (40, 8), (1500, 30)])
@pytest.mark.parametrize("signal", [0, 0.3, 5])
def test_the_penalties_that_a_bound_passes_over_never_hold_the_lowest_error(rows, columns, signal):
    rng = np.random.default_rng(0)
    for _ in range(1 if rows > 100 else 4):
        x = rng.standard_t(3, (rows, columns)) + rng.normal(size=(rows, 1))
        result = tune_ridge(x, signal * x[:, 0] + rng.normal(size=rows))
        assert "path" not in vars(result)
        assert result.chosen == result.path.lams[result.path.loo_mse.argmin()]


def test_the_table_is_that_of_the_data_as_they_were_given(data):
    x, y = data[0][["size"]].to_numpy(copy=True), data[1].to_numpy(copy=True)
    expected, result = tune_ridge(x, y).to_frame(), tune_ridge(x, y)
    x[0], y[0] = 0, 99
    assert result.to_frame().equals(expected)


def test_without_scaling_the_path_is_theorys_even_for_columns_of_wild_sizes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 3))
    y, x = x.sum(axis=1) + rng.normal(size=40), x * [1e-9, 1, 1e9]
    ours = tune_ridge(x, y, [1e-20, 1, 1e20], standardise=False).path
    theirs = bw.theory.ridge_path(x, y, ours.lams)
    np.testing.assert_allclose(ours.to_frame(), theirs.to_frame(), rtol=1e-9)
    np.testing.assert_allclose(ours.coef[:, 1:], theirs.coef[:, 1:], rtol=1e-8)


def test_a_column_that_varies_in_one_group_alone_is_no_feature_without_it():
    rng = np.random.default_rng(0)
    groups, y = np.arange(40) // 4, rng.normal(size=40)
    x = np.c_[rng.normal(size=40), np.where(groups == 0, rng.normal(size=40), 0.1)]
    expected = bw.cross_validate(bw.Ridge(0.1, standardise=True), x, y, "loo", groups=groups)
    assert tune_ridge(x, y, [0.1], groups=groups).path.loo_mse == pytest.approx([expected.mse])


@pytest.mark.parametrize("values", [[3, 0.5, 40], [3, 0, 40]])
@pytest.mark.parametrize("kind", [bw.Ridge, bw.Lasso])
@pytest.mark.parametrize("options", [{}, {"standardise": True}, {"intercept": False}])
def test_a_path_has_the_coefficients_of_separate_fits(data, kind, values, options):
    path = bw.coefficient_path(kind(1, **options), *data, values)
    for value, level, slopes in zip(values, path.intercept, path.coef, strict=True):
        coef = bw.fit(kind(value, **options), *data).coef
        assert slopes == pytest.approx(coef[-4:], abs=1e-8)
        assert level == pytest.approx(coef[:-4].sum(), abs=1e-8)


@pytest.mark.parametrize("shape", [(3000, 12), (20, 45)])
def test_a_whole_lasso_path_is_scikit_learns(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = x[:, :4] @ [3, -2, 1, 0.5] + rng.normal(size=len(x))
    path = bw.coefficient_path(bw.Lasso(1), x, y)
    alphas, centred = path.values[::-1] / len(x), (x - x.mean(axis=0), y - y.mean())
    expected = lasso_path(*centred, alphas=alphas, tol=1e-12, max_iter=10**6)[1].T[::-1]
    assert path.coef == pytest.approx(expected, abs=1e-6)
    assert path.intercept == pytest.approx(y.mean() - expected @ x.mean(axis=0), abs=1e-6)
    assert not path.coef[-1].any()
    assert path.coef[-2].any()


def test_errors_too_large_for_floats_choose_no_penalty(data):
    with pytest.raises(bw.UndeterminedFit, match="range of floats"):
        tune_ridge(data[0], 1e200 * data[1])


@pytest.mark.parametrize("kind", [bw.Ridge, bw.Lasso])
def test_a_default_path_reaches_a_column_in_far_smaller_units(kind):
    rng = np.random.default_rng(0)
    x = np.c_[1.4e9 + 3e8 * rng.random(200), rng.random(200), np.full(200, 0.1)]
    y = 5 * x[:, 1] + 0.1 * rng.normal(size=200)
    assert bw.coefficient_path(kind(1), x, y).coef[0, 1] == pytest.approx(5, rel=0.03)


@pytest.mark.parametrize("seed", range(8))
def test_a_default_lasso_path_runs_from_a_fit_to_nothing_on_awkward_columns(seed):
    rng = np.random.default_rng(seed)
    parts = rng.normal(10, 3, (20, 3))
    y = parts[:, 0] + rng.normal(size=20)
    with_total = bw.coefficient_path(bw.Lasso(1), np.c_[parts, parts.sum(axis=1)].round(6), y)
    far_off = bw.coefficient_path(bw.Lasso(1, standardise=True), 1.7e9 + parts, y)
    for path in (with_total, far_off):
        assert path.df[0] > 1
        assert path.df[-1] == 1


def test_a_lasso_coefficient_exactly_at_its_threshold_is_zero():
    x, y = np.array(list(itertools.product([-1, 1], repeat=3))), [4, 4, 7, 8, 0, 9, 5, 3]
    lams = np.arange(1, 13)
    kept = (np.abs(y @ x) > lams[:, None]).sum(axis=1)
    assert bw.coefficient_path(bw.Lasso(1), x, y, lams).df.tolist() == (1 + kept).tolist()
    assert [np.count_nonzero(bw.fit(bw.Lasso(lam), x, y).coef[1:]) for lam in lams] == [*kept]
