"""The commands ``experiment`` and ``performance``, against their Python calls."""

import io
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bothways as bw
from bothways import reports
from bothways.experiments.runs import ExperimentRun
from bothways.files import estimates
from bothways.files.grids import Source

EXAMPLE = Path(__file__).parents[2] / "examples" / "logistic_fits.py"

STUDY = """
import bothways as bw

def generate(rng, n):
    return rng.random()

def method(x):
    return {"p": x}

experiment = bw.Experiment(generate, {"it": method}, {"n": [1, 2]})
"""

FITS = """\
rep,n,model,b,se
1,999,OLS,0.61,0.2
1,999,IV,0.33,0.4
2,999,OLS,0.48,0.21
2,999,IV,NA,NA
3,999,OLS,0.52,0.19
3,999,IV,Inf,0.5
4,999,OLS,0.7,0.2
4,999,IV,0.9,0.45
5,999,OLS,0.41,0.22
5,999,IV,,
"""
ROLES = ["--estimate", "b", "--se", "se", "--truth", "0.5", "--method", "model"]


@pytest.fixture
def command(bothways_command, monkeypatch):
    """Without the figures, which take most of the time."""
    blocks = ExperimentRun.blocks
    monkeypatch.setattr(
        ExperimentRun, "blocks", lambda *given: [b for b in blocks(*given) if b.type != "figure"]
    )
    return bothways_command


def reported():
    return pd.read_csv("bothways-report/tables/experiment-performance.csv")


def assert_reported(expected):
    order = [name for name in ("measure", "method", "n", "effect") if name in expected]
    found, expected = (t.sort_values(order, ignore_index=True) for t in (reported(), expected))
    assert_frame_equal(found, expected, check_dtype=False)


@pytest.mark.slow
def test_the_example_counts_the_fits_that_do_not_converge(bothways_command):
    options = ["--replications", 40, "--reference", "firth", "--seed", 3, "--jobs", 1]
    result = bothways_command("experiment", EXAMPLE, *options)
    assert result.exit_code == 0
    run = runpy.run_path(str(EXAMPLE))["experiment"].run(40, rng=3)
    assert_reported(run.performance("firth"))
    assert set(run.estimates.dropna(subset="error").method) == {"likelihood"}
    assert "did not converge" in Path("bothways-report/index.html").read_text()
    assert Path("bothways-report/figures/experiment-coverage-zip.pdf").exists()


def test_the_same_command_goes_on_from_its_store(command):
    Path("study.py").write_text(STUDY)
    arguments = ["experiment", "study.py", "--precision", "rejection=0.01", "--jobs", 1, "--json"]
    first, second = command(*arguments, "--estimates", "fits.csv"), command(*arguments)
    assert json.loads(first.stdout) == json.loads(second.stdout)
    assert "found in the store" in second.stderr
    assert reported().se.max() <= 0.01
    assert len(pd.read_csv("fits.csv")) == reported().used[:2].sum()
    assert "fits.csv exists" in command(*arguments, "--estimates", "fits.csv").stderr


def test_parts_write_only_their_stores_and_gather_to_the_unbroken_run(command):
    Path("study.py").write_text(STUDY)
    arguments = ["experiment", "study.py", "--replications", 30, "--jobs", 1]
    assert "Part 1/3 is stored" in command(*arguments, "--part", "1/3").stdout
    command(*arguments, "--part", "3/3", "--estimates", "fits.csv")
    assert [path.suffix for path in Path("bothways-report").iterdir()] == [".sqlite"] * 2
    assert "40 of the 60 fits were found" in command(*arguments).stderr
    run = runpy.run_path("study.py")["experiment"].run(30, rng=0)
    assert_reported(run.performance())
    share, keys = pd.read_csv("fits.csv"), ["n", "replication"]
    assert list(share[keys].merge(run.estimates).p) == pytest.approx(list(share.p))
    assert len(share) == 20


@pytest.mark.slow
def test_a_fit_that_passes_the_timeout_has_failed(command):
    hanging = "    import time\n    time.sleep(600 * (x > 0.9))\n    return {"
    Path("study.py").write_text(STUDY.replace("    return {", hanging))
    options = ["--replications", 10, "--timeout", 1, "--jobs", 1, "--estimates", "fits.csv"]
    assert command("experiment", "study.py", *options).exit_code == 0
    quick = runpy.run_path("study.py")["generate"], {"it": lambda x: {"p": x}}, {"n": [1, 2]}
    slow = bw.Experiment(*quick).run(10, rng=0).estimates.p > 0.9
    assert slow.any()
    assert list(pd.read_csv("fits.csv").error.str.contains("TimedOut", na=False)) == list(slow)


@pytest.mark.parametrize(
    ("old", "new", "options", "said"),
    [
        (
            '{"p": x}',
            "x.nothing",
            [],
            "Traceback|\"study.py\", line 8|Error: The method 'it' failed",
        ),
        ("rng.random()", "{}[n]", [], '"study.py", line 5|KeyError: 1. Raised by generate at n=1'),
        ('{"p": x}', "x", [], "Give the experiment a truth"),
        ('{"n":', '{"m":', [], "does not take the condition 'm'"),
        ("experiment = ", "", [], "defines no experiment"),
        (
            "\nexperiment",
            "\nb = bw.Experiment(generate, {'a': abs}, {'n': 1})\na",
            [],
            "--name: b, a",
        ),
        ("", "", ["--reference", "other"], "must be one of it"),
        ("", "", ["--precision", "0.01"], "takes MEASURE=SE"),
        ("", "", ["--part", "3"], "--part takes K/N"),
        ("", "", ["--part", "4/3"], "no part 4 of 3"),
        ("", "", ["--part", "1/3", "--json"], "leave out --json"),
        ("", "", ["--timeout", "0"], "timeout must be"),
        ("", "", ["--level", "95"], "between 0 and 1"),
        ("", "", ["--estimates", "nowhere/fits.csv"], "There is no folder nowhere"),
    ],
)
def test_a_mistake_in_the_file_or_the_options_is_bad_input(command, old, new, options, said):
    Path("study.py").write_text(STUDY.replace(old, new))
    result = command("experiment", "study.py", "--jobs", 1, *options)
    assert result.exit_code == 2
    assert [words for words in said.split("|") if words not in result.stderr] == []
    assert "replications.py" not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "saved",
    [
        FITS.encode(),
        ("Run of May\n\n" + FITS.replace(",", ";").replace(".", ",")).encode("utf-16"),
        FITS.replace(",", "\t")
        .replace("\n", "\r\n")
        .replace("3\t999\tIV", "3\t999\t IV ")
        .encode(),
    ],
)
def test_a_file_of_estimates_gives_the_table_of_the_python_call(command, saved):
    Path("fits.csv").write_bytes(saved)
    more = ["--by", "n", "--replication", "rep", "--reference", "OLS"]
    result = command("performance", "fits.csv", *ROLES, *more)
    assert result.exit_code == 0, result.output
    roles = {"estimate": "b", "se": "se", "method": "model", "by": "n", "replication": "rep"}
    frame = pd.read_csv(io.StringIO(FITS))
    assert_reported(bw.performance(frame, truth=0.5, reference="OLS", **roles))
    assert "3 of the 10 fits failed" in result.stdout


@pytest.mark.parametrize("infinity", ["Inf", "inf", "Infinity", "∞"])
def test_a_file_may_hold_unbounded_intervals_and_a_method_with_none(command, infinity):
    rows = ["IV,1,-oo,oo", "IV,2,1,oo", "IV,3,-1,4", "IV,NA,NA,NA", *["median,1,,"] * 4]
    content = "\n".join(["method,estimate,lo,hi", *rows]).replace("oo", infinity)
    Path("fits.csv").write_text(content, encoding="utf-8")
    result = command("performance", "fits.csv", "--low", "lo", "--high", "hi", "--truth", 0)
    table = reported().set_index(["method", "measure"])
    assert list(table.value["IV"][["coverage", "unbounded", "width"]]) == [2 / 3, 2 / 3, np.inf]
    assert list(table.value[:, "failure"]) == [1 / 4, 0]
    assert "2 of the 3 intervals with two ends are unbounded" in result.stdout
    (section, _) = reports.read("bothways-report").sections
    assert [b.rows for b in section.blocks if getattr(b, "id", "") == "width"] == [[["∞", 1]]]


def test_infinity_is_a_value_in_every_role_unless_it_is_said_to_be_missing(tmp_path):
    path, named = tmp_path / "fits.csv", {"low": "lo", "high": "hi"}
    path.write_text("nu,lo,hi\nt5,-1,2\nInf,-2,3\nt5,-1.5,1\nInf,-Inf,+Inf\n")
    frame = estimates.load(Source(path), named, ["nu"]).frame()
    assert frame.iloc[-1].to_dict() == {"lo": -np.inf, "hi": np.inf, "nu": "Inf"}
    assert np.isnan(estimates.load(Source(path, missing=["-Inf"]), named, ["nu"]).frame().lo[3])


def test_rows_that_were_dropped_from_a_file_are_pointed_out(command):
    Path("fits.csv").write_text(FITS.replace("2,999,IV,NA,NA\n", ""))
    said = " ".join(command("performance", "fits.csv", *ROLES).stdout.split())
    assert "a method has fewer rows than another in its condition, such as IV" in said


def test_a_last_row_with_no_numbers_is_a_failed_fit_and_a_footnote_is_not(tmp_path):
    path = tmp_path / "fits.csv"
    path.write_text("Method,b,se\nmean,1,2\nmedian,2,1\nmean,1.5,3\nmedian,NA,NA\nMade in May,,\n")
    data = estimates.load(Source(path), {"estimate": "b", "se": "se"}, [])
    assert list(data.frame().Method) == ["mean", "median"] * 2
    assert np.isnan(data.frame().b[3])
    assert list(data.left_out.values()) == [[6]]


@pytest.mark.parametrize(
    ("old", "new", "options", "said"),
    [
        ("5,999,OLS", "4,999,OLS", ["--replication", "rep"], "two rows for replication 4"),
        ("0.48", "0.48x", [], "line 4, column 'b'"),
        ("0.48", "-999", [], "looks like a code for a missing value"),
        ("2,999,OLS", "2,999,", [], "line 4, column 'model' is empty"),
        ("", "", ["--by", "size"], "has no column 'size'"),
    ],
)
def test_a_mistake_in_a_file_of_estimates_is_named(command, old, new, options, said):
    Path("fits.csv").write_text(FITS.replace(old, new))
    result = command("performance", "fits.csv", *ROLES, *options)
    assert (result.exit_code, said in result.stderr) == (2, True), result.output


def test_a_stata_file_has_its_value_labels_its_missing_values_and_its_decimals(command):
    frame = pd.read_csv(io.StringIO(FITS)).replace(np.inf, np.nan).assign(n=0.1)
    stored = frame.astype({"b": "float32", "n": "float32", "model": "category"})
    twice = {"rep": {1: "early", 2: "early"}}
    roles = {"estimate": "b", "se": "se", "method": "model", "by": "n"}
    stored.to_stata("fits.dta", write_index=False)
    assert command("performance", "fits.dta", *ROLES, "--by", "n").exit_code == 0
    assert_reported(bw.performance(frame, truth=0.5, **roles))
    assert set(reported().n) == {0.1}
    frame.to_stata("fits.dta", write_index=False, value_labels=twice, version=118)
    assert "3 of the 10 fits failed" in command("performance", "fits.dta", *ROLES).stdout
    Path("fits.dta").write_bytes(Path("fits.dta").read_bytes()[:900])
    result = command("performance", "fits.dta", *ROLES)
    assert (result.exit_code, "cannot be opened as a Stata file" in result.stderr) == (2, True)


WIDE = """\
,n,b1,b2,se1,"lo, 95%",hi,rays
1,5,0.61,0.33,0.2,0.1,0.9,FALSE
2,5,0.48,NA,0.21,-1,0.2,TRUE
3,5,0.52,0.4,0.19,-Inf,Inf,FALSE
4,5,NA,0.9,NA,0.4,0.6,TRUE
"""


def test_methods_may_stand_side_by_side_with_no_truth(command):
    Path("fits.csv").write_text(WIDE)
    result = command("performance", "fits.csv", "--estimate", "b1,b2", "--se", "se1,", "--by", "n")
    frame = pd.read_csv(io.StringIO(WIDE))
    assert_reported(bw.performance(frame, estimate=["b1", "b2"], se=["se1", None], by="n"))
    assert "No truth was given" in result.stdout
    for se, said in (("se1", "but se has 1 column"), ("se1,se2", "has no column 'se2'")):
        result = command("performance", "fits.csv", "--estimate", "b1,b2", "--se", se)
        assert (result.exit_code, said in " ".join(result.stderr.split())) == (2, True)


def test_a_file_may_hold_sets_of_two_rays_and_a_name_with_a_comma(command):
    Path("fits.csv").write_text(WIDE)
    ends = ["--low", "lo, 95%", "--high", "hi", "--outside", "rays"]
    command("performance", "fits.csv", *ends, "--truth", "0.5")
    assert list(reported().set_index("measure").value[["coverage", "unbounded"]]) == [0.75, 0.75]


@pytest.mark.parametrize("name", ["fits.csv", "fits.xlsx", "fits.dta"])
@pytest.mark.parametrize("columns", [["b", "se"], ["b"]])
def test_a_failed_fit_is_never_lost_where_every_column_is_an_output(command, name, columns):
    frame = pd.DataFrame({"b": [0.1, None, 0.3, None, -0.2], "se": [1, None, 1, None, 2]})[columns]
    roles = dict(zip(["estimate", "se"], columns, strict=False))
    options = [word for role, column in roles.items() for word in (f"--{role}", column)]
    if write := {"csv": frame.to_csv, "xlsx": frame.to_excel}.get(name.split(".")[1]):
        write(name, index=False)
        refused = command("performance", name, *options)
        assert refused.exit_code == 2
        assert "line 3: a row of empty cells may be a failed fit" in refused.stderr
        write(name, index=False, na_rep="NA")
    else:
        frame.to_stata(name, write_index=False)
    assert "2 of the 5 fits failed" in command("performance", name, *options).stdout
    assert_reported(bw.performance(frame, **roles))


def test_empty_rows_that_pad_or_space_a_file_are_no_fits(command):
    Path("padded.csv").write_text("b,se\n0.1,1\n  \n0.3,1\n-0.2,1\n,\n,\n")
    printed = command("performance", "padded.csv", "--estimate", "b", "--se", "se").stdout
    assert "No fit failed" in printed
    assert "6-7: empty cells; write NA for a failed fit" in printed
    Path("spaced.csv").write_text("run,b\n1,0.1\n,\n2,0.3\n3,-0.2\n")
    assert "No fit failed" in command("performance", "spaced.csv", "--estimate", "b").stdout


def test_an_estimand_named_total_is_no_summary(command):
    parts = np.random.default_rng(0).normal(size=(20, 2))
    estimate = np.c_[parts, parts.sum(axis=1)].ravel()
    frame = pd.DataFrame({"effect": ["direct", "indirect", "total"] * 20, "estimate": estimate})
    frame.to_csv("fits.csv", index=False)
    assert command("performance", "fits.csv", "--by", "effect", "--truth", "0").exit_code == 0
    assert_reported(bw.performance(frame, truth=0, by="effect"))


@pytest.mark.parametrize(
    ("content", "status", "said"),
    [
        ("b,se\n0.4,0.1\n,\n0.6,0.1\n0.5,0.1\n", 2, "line 3: a row of empty cells"),
        ("b,converged\nNA,FALSE\n0.4,TRUE\n0.6,TRUE\n0.5,TRUE\nNA,FALSE\n", 0, "2 of the 5 fits"),
        ("b\tse\n0.4\t0.1\n0.6\t0.1\n0.5\t0.1\n\t\n", 0, "line 5: empty cells"),
    ],
)
def test_a_failed_fit_beside_unused_columns_is_accounted_for(command, content, status, said):
    Path("fits.txt").write_text(content)
    result = command("performance", "fits.txt", "--estimate", "b", "--truth", "0.5")
    assert result.exit_code == status
    assert said in result.stdout + result.stderr


def test_a_truth_in_a_file_may_be_true_or_false(command):
    frame = pd.DataFrame({"estimate": [0.9, 0.2, 0.6, 0.1], "t": [True, False, True, False]})
    frame.to_csv("fits.csv", index=False)
    assert command("performance", "fits.csv", "--truth", "t").exit_code == 0
    assert_reported(bw.performance(frame, truth="t"))
