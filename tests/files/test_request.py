import json
import shlex
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bothways as bw
from bothways import theory
from bothways.files import ridge, select
from bothways.theory import standardised
from evidence.decomposition.time_series import series
from tests.files.commands import (
    DECOMPOSE,
    ENSEMBLE,
    RIDGE,
    SELECT,
    SHAPED,
    fitted_by_the_report,
    sample,
)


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
    monkeypatch.setattr(select, "REFITTED_ROWS", 0)
    monkeypatch.setattr(ridge, "OPERATIONS", 0)
    ran = run(command)
    assert not [check for check in ran.results.checks if check.id.endswith("mse")]
    assert "would take too long" in ran.prose
    monkeypatch.setattr(theory, "leave_one_out", lambda *given: bw.fit(*given).residuals)
    monkeypatch.setattr(standardised, "_fixed_point", lambda delta, *_: 0 * delta)
    run(command, status=0 if command.endswith("30") else 1)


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
@pytest.mark.parametrize(
    "command", ["select --x age", "select --x age --folds loo", "ridge", "ensemble --members 5"]
)
def test_every_check_on_the_wage_data_is_verified(run, reference, command):
    results = run(f"{command} {shlex.quote(str(reference / 'wage.csv'))} --y wage").results
    assert results.all_verified
    assert [check for check in results.checks if check.id.endswith("mse")]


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
        patch.setattr(select.refits, "basis_fit", broken)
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
