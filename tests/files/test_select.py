import json
import shlex

import numpy as np
import pandas as pd
import pytest

import bothways as bw
from tests.files.commands import (
    SELECT,
    SHAPED,
    fitted_by_the_report,
    sample,
    shaped,
)


def test_select_finds_a_quadratic_with_the_errors_of_cross_validate(run):
    ran, data = run(SELECT + " --seed 4"), sample()
    errors = {candidate.model: candidate.cv_mse for candidate in ran.results.candidates}
    assert (ran.results.chosen, ran.results.rows) == ("Polynomial(2)", 60)
    assert "Choose Polynomial(2)." in ran.said
    for model in (bw.Step(2), bw.CubicSpline(1), bw.NaturalSpline(1), bw.SmoothingSpline(df=5)):
        expected = bw.cross_validate(model, data.x, data.y, 3, rng=4).mse
        assert errors[repr(model)] == pytest.approx(expected, rel=1e-10)


def test_select_shows_what_tied_x_cannot_determine_as_unusable(run):
    sample().assign(x=[0, 1] * 30).to_csv("data.csv")
    candidates = {c.model: c.cv_mse for c in run(SELECT).results.candidates}
    assert candidates["Polynomial(1)"] > 0
    assert candidates["Polynomial(2)"] is None


@pytest.mark.slow
@pytest.mark.parametrize("knots", ["33.5,49,64.5", "25,40,60"])
def test_select_matches_r_on_the_wage_data(run, reference, knots):
    expected = json.loads((reference / "fits.json").read_text())["wage"]
    file = shlex.quote(str(reference / "wage.csv"))
    ran = run(f"select {file} --x age --y wage --folds loo --max-degree 4 --knots {knots}")
    shared = [candidate for candidate in ran.results.candidates if candidate.model in expected]
    assert len(shared) >= 2
    for candidate in shared:
        assert candidate.cv_mse == pytest.approx(expected[candidate.model]["loo_mse"], rel=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("folds", ["4", "loo"])
@pytest.mark.parametrize(
    "family", ["Polynomial", "Step", "CubicSpline", "NaturalSpline", "SmoothingSpline"]
)
def test_the_other_side_verifies_the_chosen_curve(run, family, folds):
    shaped(family).to_csv("data.csv")
    results = run(f"{SHAPED} {folds}").results
    assert results.chosen.startswith(family)
    checked = {check.id.split("/")[-1] for check in results.checks}
    defining = "penalty" if family == "SmoothingSpline" else "coefficients"
    assert checked >= {"predictions", "df", "mse", "se", defining}
    assert results.all_verified


@pytest.mark.slow
@pytest.mark.parametrize("family", ["NaturalSpline", "SmoothingSpline"])
def test_the_article_of_select_has_the_numbers_of_the_python_call(run, family):
    shaped(family).to_csv("data.csv")
    data, ran = pd.read_csv("data.csv"), run(f"{SHAPED} 4 --seed 3")
    result = bw.select(data.x, data.y, 4, max_degree=2, knots=[1, 2], rng=3)
    chosen, (at, values) = result.trial(result.chosen), np.transpose(ran.tables["curve"])
    assert values == pytest.approx(result.predict(at))
    assert [(m, df, e.value, e.se) for m, df, e, _ in ran.tables["candidates"]] == [
        pytest.approx((repr(t.model), t.df, t.mse, t.se)) for t in result.candidates
    ]
    assert f"Choose {result.chosen!r}." in ran.said
    assert f"is {bw.Estimate.student(chosen.mse, chosen.se, 1)}." in ran.said
    share = 1 - chosen.mse / result.candidates[0].mse
    assert f"removes {'over 99.9%' if share > 0.999 else f'{share:.1%}'}" in ran.said
    if family == "SmoothingSpline":
        assert f"λ = {result.fit.lam:.4g}" in ran.said
    else:
        assert ran.tables["coefficients"] == list(
            map(pytest.approx, result.fit.to_frame().values.tolist())
        )
        assert f"knots at x = 1 and 2, and is straight beyond its ends at {at[0]:.6g}" in ran.said


@pytest.mark.slow
def test_one_far_x_leaves_the_curves_that_overflow_unusable(run):
    x = np.r_[1:30, 9999999999]
    pd.DataFrame({"x": x, "y": np.sin(np.arange(30))}).to_csv("data.csv")
    results = run("select data.csv --x x --y y --max-knots 2").results
    assert {c.model: c.cv_mse for c in results.candidates}["Polynomial(10)"] is None
    assert results.all_verified


def test_a_rival_that_one_side_cannot_fit_is_said_to_be_unchecked(run):
    x = np.r_[1:30, 1e10 - 1, 1e10 - 2, 1e10 - 10]
    pd.DataFrame({"x": x, "y": np.sin(np.arange(1, 33) / 4)}).to_csv("data.csv")
    assert "The error of Polynomial(4) is not checked" in run(f"{SELECT}").prose


@pytest.mark.slow
@pytest.mark.parametrize("degree", [3, 9])
def test_the_printed_formula_gives_the_curve_in_years(run, degree):
    year = np.random.default_rng(0).uniform(1950, 2020, 100)
    truth = np.polynomial.Chebyshev.basis(degree, domain=[1950, 2020])
    y = 80 + truth(year) + np.random.default_rng(1).normal(0, 0.01, 100)
    pd.DataFrame({"year": year, "y": y}).to_csv("data.csv", index=False)
    ran = run("select data.csv --x year --y y --max-knots 1")
    assert "is year − " in ran.prose
    origin = float(ran.prose.split("is year − ")[1].split(".")[0])
    shown = ran.tables.get("terms", ran.tables["coefficients"])
    printed = [f"{c:.4g}" if isinstance(c, float) else c for _, c, _ in shown]
    at, values = np.transpose(ran.tables["curve"])
    formula = np.polynomial.Polynomial(list(map(float, printed)))
    assert formula(at - origin) == pytest.approx(values, abs=0.01)
    assert ran.results.all_verified


@pytest.mark.slow
@pytest.mark.parametrize("copies", [0, 20])
def test_the_lines_of_select_give_the_chosen_curve_from_an_awkward_file(run, copies):
    data = pd.concat([sample(), sample()[:copies]]).rename(columns={"x": "it's x"})
    data.iloc[-30, 0] = -999
    data.to_csv("data.csv", sep=";", decimal=",", index=False)
    ran = run("""select data.csv --x "it's x" --y y --missing -999 --decimal comma --max-knots 1""")
    lines = fitted_by_the_report(ran)
    at, values = np.transpose(ran.tables["curve"])
    assert repr(lines.model.model) == ran.results.chosen
    np.testing.assert_allclose(lines.model.predict(pd.DataFrame({"it's x": at})), values)
