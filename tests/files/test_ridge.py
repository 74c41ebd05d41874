import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import bothways as bw
from tests.files.commands import (
    RIDGE,
    fitted_by_the_report,
    sample,
)


@pytest.mark.parametrize(("lam", "name"), [(24, "ridge_lam_24"), (1e-9, "least_squares")])
def test_ridge_matches_the_book_on_the_prostate_data(run, reference, lam, name):
    expected = json.loads((reference / "fits.json").read_text())["prostate"][name]
    data = pd.read_csv(reference / "prostate.csv")
    x = data.iloc[:, :8]
    data = ((x - x.mean()) / x.std()).assign(y=data.lpsa, train=data.train)
    data[data.train == "T"].to_csv("data.csv", index=False)
    tables = run(f"{RIDGE} --no-standardise --lam {lam}").tables
    assert [row[1] for row in tables["coefficients"]] == pytest.approx(expected["coef"], abs=1e-8)
    assert tables["choices"][0][2] - 1 == pytest.approx(expected["df_without_intercept"], abs=1e-8)


def test_ridge_gives_coefficients_in_the_files_units_and_says_that_it_standardised(run):
    data = sample()
    ran = run(f"{RIDGE} --lam 7")
    x = np.c_[data.x / data.x.std(), pd.get_dummies(data.g)]
    peer = Ridge(alpha=7).fit(x, data.y)
    expected = [peer.intercept_, peer.coef_[0] / data.x.std(), *peer.coef_[1:]]
    assert [row[1] for row in ran.tables["coefficients"]] == pytest.approx(expected, rel=1e-9)
    assert "were standardised" in ran.said
    assert "were not standardised" in run(f"{RIDGE} --no-standardise").said


def test_ridge_does_not_depend_on_the_origin_or_the_unit_of_a_column(run):
    data = sample().round({"x": 0})
    errors = []
    for x in (data.x, 1e9 + data.x / 8):
        data.assign(x=x).to_csv("data.csv")
        errors.append(run(RIDGE).tables["choices"][0][3].value)
    assert errors[0] == pytest.approx(errors[1], rel=1e-10)


@pytest.mark.parametrize("options", ["", "--no-standardise"])
def test_the_other_side_verifies_the_chosen_penalty(run, options):
    results = run(f"{RIDGE} {options}").results
    checked = {check.id.split("/")[-1] for check in results.checks}
    assert checked >= {"coefficients", "df", "gcv", "mse", "se", "mean"}
    assert results.all_verified


def test_ridge_is_verified_with_more_features_than_rows_and_a_lone_value(run):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 20))).add_prefix("c")
    x.assign(lone=np.eye(12)[0], y=x.c0 + x.c1).to_csv("data.csv")
    assert run(RIDGE).results.all_verified


def test_the_article_of_ridge_has_the_numbers_of_the_python_call(run):
    ran = run(RIDGE)
    data = pd.read_csv("data.csv")
    result = bw.tune_ridge(data[["x", "g"]], data.y)
    best, places = result.to_frame().query("chosen").iloc[0], result.places
    names, coef, per_sd, cautious = zip(*ran.tables["coefficients"], strict=True)
    assert (list(names), coef) == (result.coef_names, pytest.approx(result.coef))
    assert cautious == pytest.approx(result.coef_at(places["one_se"]))
    assert per_sd[1] == pytest.approx(result.coef[1] * data.x.std())
    (table,) = (b for b in ran.results.sections[0].blocks if getattr(b, "id", "") == "coefficients")
    assert list(table.columns[1::2]) == ["Coefficient", "Coefficient at a larger penalty"]
    _, lam, df, error, gcv = ran.tables["choices"][0]
    assert [lam, df, error.value, error.se, gcv] == pytest.approx(best.iloc[:5].tolist())
    assert f"best penalty is {float(f'{best.lam:.3g}'):,g}, with {best.df:.1f} degrees" in ran.said
    assert f"(MSE) of {bw.Estimate.student(best.loo_mse, best.loo_se, 1)}." in ran.said


@pytest.mark.parametrize("options", ["", "--no-standardise"])
def test_the_lines_of_ridge_give_the_chosen_coefficients(run, options):
    ran = run(f"{RIDGE} {options}")
    shown = [row[1] for row in ran.tables["coefficients"]]
    np.testing.assert_allclose(fitted_by_the_report(ran).model.coef, shown, rtol=1e-8)


@pytest.mark.slow
def test_a_single_penalty_is_drawn(invoke):
    assert invoke(f"{RIDGE} --lam 0.001").exit_code == 0
