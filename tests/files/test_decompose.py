import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import bothways as bw
from evidence.decomposition.time_series import series
from tests.files.commands import DECOMPOSE, fitted_by_the_report, sample


def test_a_tree_on_the_diabetes_data_is_said_to_be_worse_than_the_mean(run):
    load_diabetes(as_frame=True).frame.rename(columns={"target": "y"}).to_csv("data.csv")
    ran = run(f"{DECOMPOSE} tree")
    assert ran.tables["terms"][2][1].value > pd.read_csv("data.csv").y.var()
    assert "worse" in ran.said


@pytest.mark.slow
def test_a_tree_that_looks_up_the_date_is_not_called_best(run):
    X, y = series(np.random.default_rng(0), 1000, rho=0.98, dated=True)
    X.assign(y=y, row=range(1000)).to_csv("data.csv", index=False)
    command = f"{DECOMPOSE} tree --model linear --drop row"
    assert "tree is best" in run(command.replace("--drop", "--group")).said
    assert "tree is best" not in run(command).said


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
