import json
import shlex
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from typer.testing import CliRunner

import bothways as bw
from bothways import reports, theory
from bothways.cli.app import app
from bothways.files.request import plain
from bothways.files.ridge import claims as ridge_claims
from bothways.files.select import claims as select_claims
from bothways.reports.images import Easel
from bothways.testing import Refuted
from bothways.theory import standardised
from evidence.decomposition.time_series import series

SELECT = "select data.csv --x x --y y --max-degree 4 --max-knots 1 --folds 3"
RIDGE = "ridge data.csv --y y"
DECOMPOSE = "decompose data.csv --y y --rounds 1 --model"
ENSEMBLE = "ensemble data.csv --y y --members 5"
MODELS = """
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

def by_name():
    return make_pipeline(make_column_transformer(("passthrough", ["x"])), LinearRegression())

class Mean:
    def fit(self, x, y): self.mean = np.mean(y) + 0 * np.sum(x)
    def predict(self, x): return np.full(len(x), self.mean)

class Raises(Mean):
    def fit(self, x, y): raise KeyError("boom")

class Far(Mean):
    def predict(self, x): return np.full(len(x), self.mean + 9)

class Nan(Mean):
    def predict(self, x): return np.full(len(x), np.nan)
"""


def sample(rows=60):
    rng = np.random.default_rng(0)
    x, g = rng.uniform(-2, 2, rows), rng.choice(["a", "b", "c"], rows)
    return pd.DataFrame({"x": x, "g": g, "y": 3 * x**2 + x + (g == "a") + rng.normal(size=rows)})


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Run a command in a folder that holds data.csv and own_models.py."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    sample().to_csv("data.csv", index=False)
    Path("own_models.py").write_text(MODELS)
    return lambda command: CliRunner().invoke(app, [*shlex.split(command), "--jobs", "1"])


@pytest.fixture
def run(invoke, monkeypatch):
    """The same without drawing the report, which would take most of the time."""

    def run(command, status=0):
        written = []
        monkeypatch.setattr(reports, "write", lambda results, *_, **__: written.append(results))
        monkeypatch.setattr(Easel, "start", lambda *_: None)
        ran = invoke(command)
        if written and not status:
            for check in written[0].checks:
                if check.verdict == "refuted":
                    raise Refuted(f"{check.id}: {check.reason}")
        assert ran.exit_code == status, ran.output or ran.exception
        results = written[0] if written else None
        blocks = [b for section in results.sections for b in section.blocks] if results else []
        tables = {block.id: block.rows for block in blocks if block.type == "table"}
        prose = " ".join(plain(block) for block in blocks if block.type == "text")
        said = " ".join(ran.output.split())
        return SimpleNamespace(results=results, tables=tables, said=said, prose=prose)

    return run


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


def shaped(shape, rows=60):
    """Data on which ``select`` picks the family of that name."""
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 3, rows), rng.normal(size=rows)
    truths = {
        "Polynomial": x**2,
        "Step": 3.0 * (x > 1) - 2 * (x > 2),
        "CubicSpline": x**3 - 6 * np.maximum(x - 1, 0) ** 3 + 12 * np.maximum(x - 2, 0) ** 3,
        "NaturalSpline": bw.fit(bw.NaturalSpline([1, 2]), x, np.sin(2 * x)).predict(x),
        "SmoothingSpline": np.sin(7 * x),
    }
    return pd.DataFrame({"x": x, "y": truths[shape] + noise / 50})


SHAPED = "select data.csv --x x --y y --max-degree 2 --knots 1,2 --folds"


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


def test_a_wrong_shortcut_is_refuted(run, monkeypatch):
    monkeypatch.setattr(theory, "leave_one_out", lambda *given: bw.fit(*given).residuals)
    assert "Refuted: " in run(f"{SHAPED} loo", status=1).said
    monkeypatch.setattr(standardised, "_fixed_point", lambda delta, *_: 0 * delta)
    ran = run(f"{RIDGE} --lam 10", status=1)
    assert "Refuted: " in ran.said
    assert "Do not rely on this answer" in ran.prose


@pytest.mark.slow
@pytest.mark.parametrize("command", [f"{SHAPED} loo", f"{SHAPED} 30", f"{RIDGE} --lam 10"])
def test_an_error_too_costly_to_refit_is_sampled_and_not_called_verified(run, monkeypatch, command):
    monkeypatch.setattr(select_claims, "REFITTED_ROWS", 0)
    monkeypatch.setattr(ridge_claims, "OPERATIONS", 0)
    ran = run(command)
    assert not [check for check in ran.results.checks if check.id.endswith("mse")]
    assert "would take too long" in ran.prose
    monkeypatch.setattr(theory, "leave_one_out", lambda *given: bw.fit(*given).residuals)
    monkeypatch.setattr(standardised, "_fixed_point", lambda delta, *_: 0 * delta)
    run(command, status=0 if command.endswith("30") else 1)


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
@pytest.mark.parametrize(
    ("y", "command", "sentence"),
    [
        ("noise", SELECT, "no curve in x clearly beats the mean"),
        ("2 * x + 1", SELECT, "a straight line. It predicts every held-out row to rounding"),
        ("noise", RIDGE, "about the same as predicting the mean"),
        ("noise", f"{RIDGE} --lam 0.001", "That is worse than predicting the mean"),
        ("2 * x + 1", RIDGE, "the smallest penalty tried"),
        ("noise", f"{DECOMPOSE} own_models:Far --x x", "so the model does worse"),
        ("2 * x + 1", f"{DECOMPOSE} linear", "so the model does better"),
        ("x + noise", f"{DECOMPOSE} tree --x x --sweep max_depth=90,99", "same at every value"),
        ("x", f"{DECOMPOSE} tree --x x --sweep max_depth=1,90,99", "max_depth = 90 and 99."),
    ],
)
def test_the_answer_says_what_the_numbers_show(run, y, command, sentence):
    data = sample(100).assign(noise=np.random.default_rng(2).normal(size=100))
    data.assign(y=data.eval(y) + 1).drop(columns="noise").to_csv("data.csv")
    assert sentence in run(command).said


def test_a_tree_on_the_diabetes_data_is_said_to_be_worse_than_the_mean(run):
    load_diabetes(as_frame=True).frame.rename(columns={"target": "y"}).to_csv("data.csv")
    ran = run(f"{DECOMPOSE} tree")
    assert ran.tables["terms"][2][1].value > pd.read_csv("data.csv").y.var()
    assert "worse" in ran.said


@pytest.mark.slow
@pytest.mark.parametrize("command", [SELECT, RIDGE, f"{DECOMPOSE} tree"])
def test_copied_rows_leak_nothing_and_are_reported(run, command):
    def error(ran):
        table, column = {"s": ("winners", 2), "r": ("choices", 3), "d": ("terms", 1)}[command[0]]
        return ran.tables[table][2 * (table == "terms")][column].value

    once = run(command)
    pd.concat([sample()] * 5).to_csv("data.csv", index=False)
    copied = run(command)
    assert error(copied) == pytest.approx(error(once), rel=0.3 if "tree" in command else 0.01)
    assert "240 of the rows are copies" in copied.said
    assert "240 of the rows are copies" in copied.prose
    assert "copies" not in once.said


@pytest.mark.slow
@pytest.mark.parametrize("command", [SELECT, f"{SHAPED} loo", RIDGE])
def test_rows_that_differ_in_an_unused_column_are_ties_and_all_are_fitted(run, command):
    data = sample().iloc[np.arange(60).repeat(np.arange(60) % 3 + 1)]
    data.assign(id=range(120)).to_csv("data.csv", index=False)
    ran = run(command)
    assert "60 of the rows tie with others" in ran.said
    assert "cop" not in ran.said
    assert ran.results.all_verified
    assert (
        len(fitted_by_the_report(ran).y)
        == len(bw.read_file("data.csv", "y", drop_copies=True)[1])
        == 120
    )
    if command != RIDGE:
        at, values = np.transpose(ran.tables["curve"])
        expected = bw.fit(fitted_by_the_report(ran).model.model, data.x, data.y).predict(at)
        assert values == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [SELECT, f"{SHAPED} loo", RIDGE, ENSEMBLE, f"{DECOMPOSE} linear --learning-curve"]
)
def test_a_time_series_is_split_in_blocks_though_its_dates_are_unused_and_shuffled(run, command):
    X, y = series(np.random.default_rng(0), 200, rho=0.95, dated=True)
    X.assign(x=X.x + 1, y=y).sample(frac=1, random_state=0).to_csv("data.csv", index=False)
    ran = run(command + " --x x" * ("--x" not in command))
    assert "split in 20 blocks of time" in ran.said
    assert all(check.verdict == "verified" for check in ran.results.checks)


@pytest.mark.slow
def test_a_tree_that_looks_up_the_date_is_not_called_best(run):
    X, y = series(np.random.default_rng(0), 1000, rho=0.98, dated=True)
    X.assign(y=y, row=range(1000)).to_csv("data.csv", index=False)
    command = f"{DECOMPOSE} tree --model linear --drop row"
    assert "tree is best" in run(command.replace("--drop", "--group")).said
    assert "tree is best" not in run(command).said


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
@pytest.mark.parametrize(
    "command", ["select --x age", "select --x age --folds loo", "ridge", "ensemble --members 5"]
)
def test_every_check_on_the_wage_data_is_verified(run, reference, command):
    results = run(f"{command} {shlex.quote(str(reference / 'wage.csv'))} --y wage").results
    assert results.all_verified
    assert [check for check in results.checks if check.id.endswith("mse")]


@pytest.mark.slow
def test_decompose_equals_a_pipeline_that_scales_and_encodes_inside_each_training_set(run):
    data = sample(30)
    data.loc[0, "g"] = "rare"
    data.to_csv("data.csv")
    steps = (StandardScaler(), ["x"]), (OneHotEncoder(handle_unknown="ignore"), ["g"])
    pipeline = make_pipeline(make_column_transformer(*steps), Ridge(alpha=3))
    expected = bw.decompose_data(pipeline, data[["x", "g"]], data.y, rounds=1, rng=0, jobs=1)
    found = [row[1].value for row in run(f"{DECOMPOSE} ridge --set alpha=3").tables["terms"]]
    assert found == pytest.approx([term.value for term in expected.terms.values()], rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tree", "loss"), [(DecisionTreeRegressor(), "squared"), (DecisionTreeClassifier(), "zero-one")]
)
def test_the_article_of_decompose_has_the_numbers_of_the_python_call(run, tree, loss):
    data = sample(100)
    data = data.assign(y=np.where(data.y > 3, "yes", "no") if loss == "zero-one" else data.y)
    data.to_csv("data.csv")
    result = bw.decompose_data(tree, data[["x"]], data.y, loss, rounds=1, rng=5, jobs=1)
    ran = run(f"{DECOMPOSE} tree --x x --seed 5")
    assert [[term.value, low, high] for _, term, low, high in ran.tables["terms"]] == [
        pytest.approx([term.value, term.low, term.high]) for term in result.terms.values()
    ]
    parts = f"variance {result.variance}, and bias² + noise {result.bias2_plus_noise}."
    assert f"of {result.error}: {parts}" in ran.said
    naive = data.y.var() if loss == "squared" else data.y.value_counts(normalize=True).min()
    assert float(ran.said.split("would give ")[1].split()[0][:-1]) == pytest.approx(naive, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize(
    "model", ["linear", "knn", "forest --set n_estimators=3", "boosting --set max_iter=20"]
)
def test_each_named_model_learns_a_rule_with_no_noise(run, model, labels):
    x = sample(100).x
    pd.DataFrame({"x": x, "y": np.where(x > 0, "yes", "no") if labels else 2 * x}).to_csv(
        "data.csv"
    )
    ran = run(f"{DECOMPOSE} {model}")
    _, _, error, *members = (row[1].value for row in ran.tables["terms"])
    assert error < 0.2 * (0.5 if labels else (2 * x).var())
    assert len(members) == 2 * model.startswith("forest")
    assert ("misclassification rate" in ran.said) == labels


def test_repeating_model_gives_the_paired_difference_of_the_python_call(run):
    data = sample(100)
    data.to_csv("data.csv")
    models = {"linear": bw.Ridge(0), "tree": DecisionTreeRegressor(max_depth=4)}
    gap = bw.compare(models, data[["x"]], data.y, rounds=1, rng=0).difference("linear", "tree")
    ran = run(f"{DECOMPOSE} linear --model tree --set tree.max_depth=4 --x x")
    assert [[term.value, *ends] for _, _, term, *ends in ran.tables["differences"]] == [
        pytest.approx([term.value, term.low, term.high]) for term in gap.terms.values()
    ]
    assert "tree is best, when trained on 40 rows" in ran.said
    assert f"The error of linear less that of tree is {gap.error}" in ran.said
    assert "linear clearly has more bias²" in ran.said


@pytest.mark.slow
def test_the_learning_curve_is_that_of_the_python_call(run):
    data = sample(100)
    data.to_csv("data.csv")
    curve = bw.learning_curve(DecisionTreeRegressor(), data[["x"]], data.y, rounds=1, rng=0)
    ran = run(f"{DECOMPOSE} tree --x x --learning-curve")
    assert [row[1].value for row in ran.tables["learning-curve"]] == list(curve.error.value)
    assert f"Going from 45 rows to 90 rows gained {curve.gain}" in ran.said


def fitted_by_the_report(ran):
    (section,) = (each for each in ran.results.sections if each.id == "python")
    names = {}
    exec(section.blocks[-1].code, names)
    return SimpleNamespace(**names)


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


@pytest.mark.parametrize("options", ["", "--no-standardise"])
def test_the_lines_of_ridge_give_the_chosen_coefficients(run, options):
    ran = run(f"{RIDGE} {options}")
    shown = [row[1] for row in ran.tables["coefficients"]]
    np.testing.assert_allclose(fitted_by_the_report(ran).model.coef, shown, rtol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        "linear",
        "knn --set n_neighbors=2",
        "ridge --x x",
        "tree --x x --sweep max_depth=1,3",
        "own_models:by_name",
        "own_models:Mean",
        "sklearn.svm:SVR --set C=9",
    ],
)
@pytest.mark.slow
def test_the_lines_of_decompose_give_the_model_whose_error_it_reports(run, model):
    ran = run(f"{DECOMPOSE} {model}")
    lines = fitted_by_the_report(ran)
    assert len(lines.model.predict(lines.X)) == 60
    error = ran.tables["sweep"][1][4] if "sweep" in model else ran.tables["terms"][2][1]
    fresh = type(lines.model)() if "Mean" in model else lines.model
    again = bw.decompose_data(fresh, lines.X, lines.y, rounds=1, rng=0)
    assert again.error.value == pytest.approx(error.value, rel=1e-4)


def test_the_lines_of_ensemble_give_as_many_members_on_as_many_rows(run):
    bag = fitted_by_the_report(run(f"{ENSEMBLE} --no-checks")).model
    assert [len(set(rows)) for rows in bag.estimators_samples_] == [50] * 5


def test_a_sweep_finds_that_a_stump_is_too_stiff(run):
    sample(200).to_csv("data.csv")
    ran = run(f"{DECOMPOSE} tree --sweep max_depth=1,none")
    assert [row[0] for row in ran.tables["sweep"]] == [1, "None"]
    assert "lowest at max_depth = None" in ran.said


def test_the_answer_of_a_sweep_names_the_model_at_the_value_whose_error_it_gives(run):
    ran = run(f"{DECOMPOSE} tree --x x --sweep max_depth=1,3")
    error = ran.tables["sweep"][1][4]
    assert (
        "DecisionTreeRegressor(max_depth=3) predicts y with a mean squared error of "
        f"{bw.Estimate.student(error.value, error.se, 1)}"
    ) in ran.said


def test_groups_keep_a_tree_from_looking_up_repeated_measurements(run):
    data = sample(40).assign(who=range(40), y=np.random.default_rng(1).normal(size=40))
    pd.concat([data.eval(f"y = y + {visit} / 100") for visit in range(8)]).to_csv("data.csv")
    apart, together = (
        run(f"{DECOMPOSE} tree --x x {grouping}").tables["terms"][2][1].value
        for grouping in ("", "--group who")
    )
    assert together > 5 * apart


@pytest.mark.slow
@pytest.mark.parametrize("model", ["own_models:by_name", "own_models.py:Mean"])
def test_a_model_may_come_from_a_module_in_the_current_folder(run, model):
    error = run(f"{DECOMPOSE} {model}").tables["terms"][2][1].value
    assert error == pytest.approx(sample().y.var(), rel=0.3)


def test_the_article_of_ensemble_has_the_numbers_of_the_python_call(run):
    data = sample(200)
    data.to_csv("data.csv")
    gap = bw.compare_ensemble(data[["x", "g"]], data.y, 5, rng=2).error
    said = run(f"{ENSEMBLE} --seed 2").said.replace("−", "-")
    assert f"is {gap.value:.2g}, with a 95% interval from {gap.low:.2g} to {gap.high:.2g}" in said


def test_ensemble_keeps_copies_out_of_the_test_rows(run):
    pd.concat([sample()] * 5).to_csv("data.csv", index=False)
    ran = run(f"{ENSEMBLE} --no-checks")
    assert "240 of the rows are copies" in ran.said
    assert "on 45 held-out rows" in ran.said


@pytest.mark.slow
def test_a_single_penalty_is_drawn(invoke):
    assert invoke(f"{RIDGE} --lam 0.001").exit_code == 0


@pytest.mark.slow
def test_a_large_level_in_the_response_refutes_no_identity(run):
    sample(200).eval("y = y + 1e10").to_csv("data.csv")
    assert run(ENSEMBLE).results.all_verified


def test_the_terminal_and_the_report_say_what_was_left_out(run):
    lines = Path("data.csv").read_text().splitlines()
    lines[3:5] = ["NA,a,1", ",b,2"]
    Path("data.csv").write_text("\n".join(["My data", *lines]))
    ran = run(RIDGE)
    assert ran.results.rows == 58
    assert "2 lines: 5-6: no value for 'x'" in ran.said
    assert "g (predictor): 3 categories" in ran.said
    assert [line for line, _ in ran.tables["lines-left-out"]] == [1, 5, 6]


@pytest.mark.slow
@pytest.mark.parametrize("command", [SELECT, RIDGE])
def test_without_checks_the_answer_stands_and_is_not_called_verified(run, command):
    checked, alone = run(command), run(f"{command} --no-checks")
    assert alone.tables == checked.tables
    assert "verified" not in alone.prose + alone.said
    assert "--no-checks" in alone.results.command


@pytest.mark.slow
def test_a_check_that_raises_leaves_the_answer_and_resume_reuses_only_the_same_data(
    run, monkeypatch
):
    def broken(*_):
        raise ValueError("out of order")

    whole = run(SELECT)
    with monkeypatch.context() as patch:
        patch.setattr(select_claims.refits, "basis_fit", broken)
        partial = run(SELECT, status=2)
        assert partial.tables == whole.tables
        assert "out of order" in partial.said
        resumed = run(f"{SELECT} --resume", status=2)
        assert "Reusing 2 finished" in resumed.said
    sample(70).to_csv("data.csv", index=False)
    assert "Reusing 0 finished" in run(f"{SELECT} --resume").said


def test_the_stated_command_gives_the_same_results(run):
    sample().rename(columns={"y": "it's $y"}).to_csv("my data.csv", sep=";", decimal=",")
    options = "--decimal comma --missing -9 --missing ? --no-standardise --seed 3 --out there"
    first = run(f"""ridge 'my data.csv' --y "it's $y" {options}""").results
    assert "--out" not in first.command
    assert "--jobs" not in first.command
    assert run(first.command.removeprefix("bothways ")).results == first


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("select absent.csv --x x --y y", "absent.csv does not exist"),
        ("select data.csv --x xx --y y", "Did you mean 'x'?"),
        ("select data.csv --x flat --y y", "'flat' is constant"),
        ("select data.csv --x g --y y", "holds labels"),
        ("select data.csv --x x,flat --y y", "takes one column"),
        ("select data.csv --x x --y y --folds 61", "Too few rows for 61 folds"),
        ("select data.csv --x x --y y --folds 1", "--folds must be"),
        ("select few.csv --x x --y y", "Too few rows"),
        ("ensemble few.csv --y y", "Too few rows"),
        (f"{DECOMPOSE} tree --model TREE", "names one model twice"),
        (f"{DECOMPOSE} ridge --model tree --set alpha=1", "ridge.alpha or tree.alpha"),
        (f"{DECOMPOSE} ridge --model tree --learning-curve", "not both"),
        (f"{DECOMPOSE} ridge --sweep alpha=1,2 --learning-curve", "not both"),
        (f"{DECOMPOSE} linear --model own_models:Nan", "With --model own_models:Nan: "),
        (f"{RIDGE} --y x", "--y is given 2 times"),
        (f"{SELECT} --x=flat", "--x is given 2 times"),
        (f"{ENSEMBLE} --seed 1 --seed 2", "--seed is given 2 times"),
        (f"{RIDGE} --lam 0", "--lam must be above 0"),
        (f"{RIDGE} --lam big", "--lam takes numbers"),
        (f"{DECOMPOSE} fores", "Did you mean 'forest'?"),
        (f"{DECOMPOSE} own_models:absent", "has no attribute 'absent'"),
        (f"{DECOMPOSE} own_models:Raises", "KeyError: 'boom'"),
        (f"{DECOMPOSE} own_models:Nan", "predicted NaN"),
        (f"{DECOMPOSE} knn --sweep n_neighbours=1,2", "did you mean 'n_neighbors'?"),
        (f"{DECOMPOSE} tree --set max_depth", "--set takes NAME=VALUE"),
        (f"{DECOMPOSE} tree --loss zero-one", "needs labels"),
        ("decompose data.csv --y g --model sklearn.svm:SVR", "is a regressor"),
        ("decompose stray.csv --y y --model tree", "line 62, column 'y': 'oops' is not a number"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(run, command, message):
    sample(3).to_csv("few.csv", index=False)
    Path("stray.csv").write_text(Path("data.csv").read_text() + "1,a,oops\n")
    sample().assign(flat=7).to_csv("data.csv")
    ran = run(command, status=2)
    assert message in ran.said
    assert ran.results is None


@pytest.mark.slow
@pytest.mark.parametrize("command", [SELECT, f"{RIDGE} --lam 1"])
def test_memory_grows_no_faster_than_the_rows(run, command):
    run(command)
    peaks = []
    for rows in (2500, 10_000):
        sample(rows).round({"x": 1}).to_csv("data.csv", index=False)
        tracemalloc.start()
        run(command)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 5 * peaks[0]


@pytest.mark.slow
def test_odd_names_stay_text_and_an_input_inside_the_report_is_never_written_to(invoke):
    names = ["<script>", "=1+1", "$x_1", "[bold]{x}", "50% & up"]
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(30, 5)), columns=names).to_csv("data.csv", index=False)
    before = Path("data.csv").read_bytes()
    ran = invoke("ridge data.csv --y '50% & up' --lam 1,10 --out . --json")
    assert (ran.exit_code, json.loads(ran.stdout)["rows"]) == (0, 30)
    assert all(f"{name} (" in ran.stderr for name in names)
    page = Path("index.html").read_text()
    assert "&lt;script&gt;" in page
    assert "50% &amp; up" in page
    assert "50% & up" not in page
    cells = pd.read_csv("tables/ridge-coefficients.csv").iloc[:, 0]
    assert not cells.str.startswith("=").any()
    assert r"\$x\_1" in Path("tables/ridge-coefficients.tex").read_text()
    assert Path("data.csv").read_bytes() == before

    table = Path("tables/ridge-path.csv")
    before = table.read_bytes()
    again = invoke(f"ridge {table} --y Penalty --out .")
    assert (again.exit_code, table.read_bytes()) == (2, before)
    assert "which is the input" in again.stderr
