import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
REPORT = Path("bothways-report")

STUDY = """
from bothways.studies import Claim, Study

def claims(settings, rng):
    print("chatter")
    yield Claim("mean", {exact}, lambda rng, n: {draw}, rtol=0.05, max_draws=2**15)

study = Study("mine", "Mine", claims)
"""


def study_file(exact=1, draw="rng.exponential(size=n)"):
    Path("mine.py").write_text(STUDY.format(exact=exact, draw=draw))
    return "mine.py"


def test_a_study_writes_its_report_and_says_where(bothways_command):
    result = bothways_command("verify", "three-points", "--jobs", 1)
    assert result.exit_code == 0
    assert result.stdout.split()[-6:-2] == ["three-points", "25", "0", "0"]
    assert str(REPORT / "index.html") in result.stdout
    assert {"index.html", "report.md", "results.json", "tables", "figures"} <= {
        path.name for path in REPORT.iterdir()
    }


def test_a_seed_gives_the_same_results_for_any_jobs_and_another_seed_does_not(bothways_command):
    one, two, other = (
        json.loads(bothways_command("verify", "basis-functions", "--json", *more).stdout)
        for more in (["--jobs", 1], ["--jobs", 2], ["--jobs", 1, "--seed", 1])
    )
    assert one == two
    assert one["checks"] != other["checks"]


@pytest.mark.parametrize(
    ("study", "changes", "id", "exact"),
    [
        ("three-points", ["x=0,1,2,4", "at=1.75", "noise-sd=0.5"], "M1/variance", 0.0625),
        ("basis-functions", ["spline_knot=1", "step_knots=[0]", "step_coef=1,4"], "step/level1", 5),
        ("least-squares", ["n=20", "low=0", "line=2,3"], "line/slope-mean", 3),
        ("ridge", ["n=6", "k=1", "p_min=2", "p_max=12", "p_step=5", "lam=1e3"], "p=2/df", 0.0119),
    ],
)
def test_settings_change_the_study_and_the_command_says_so(
    bothways_command, study, changes, id, exact
):
    sets = [word for change in changes for word in ("--set", f"{study}.{change}")]
    result = bothways_command("verify", study, *sets, "--json", "--jobs", 1)
    results = json.loads(result.stdout)
    assert result.exit_code == 0
    assert {c["id"]: c["exact"] for c in results["checks"]}[f"{study}/{id}"] == pytest.approx(
        exact, 0.01
    )
    assert all(change in results["command"] for change in changes)


@pytest.mark.parametrize(
    ("name", "change", "exact"),
    [
        ("birthdays", "birthdays.people=23", 0.507297),
        ("call_option", "call-option.strike=100", 9.413403),
    ],
)
def test_the_example_studies_verify_on_workers(bothways_command, name, change, exact):
    result = bothways_command(
        "verify", EXAMPLES / f"{name}.py", "--set", change, "--json", "--jobs", 2
    )
    assert result.exit_code == 0
    assert json.loads(result.stdout)["checks"][0]["exact"] == pytest.approx(exact, 1e-6)


@pytest.mark.parametrize(
    ("exact", "draw", "verdict"),
    [(2, "rng.exponential(size=n)", "Refuted"), (1, "rng.standard_cauchy(n)", "Inconclusive")],
)
def test_what_is_not_verified_comes_first_with_status_1(bothways_command, exact, draw, verdict):
    result = bothways_command("verify", study_file(exact, draw), "--jobs", 1)
    assert result.exit_code == 1
    assert result.stdout.startswith(f"chatter\nmine/mean\n  {verdict}:")


def test_a_crash_is_not_reported_as_a_refutation(bothways_command, monkeypatch):
    monkeypatch.setattr("bothways.reports.write", lambda *_, **__: 1 / 0)
    result = bothways_command("verify", study_file(), "--jobs", 1)
    assert result.exit_code == 3
    assert "Traceback" in result.stderr


def test_an_index_error_inside_bothways_has_status_3(bothways_command):
    draw = "__import__('bothways').Estimate(*rng.random((4, 2)))[5]"
    result = bothways_command("verify", study_file(draw=draw), "--jobs", 1)
    assert result.exit_code == 3
    assert "IndexError" in result.stderr


def test_without_checks_the_article_is_written_and_nothing_is_verified(bothways_command):
    result = bothways_command("verify", EXAMPLES / "birthdays.py", "--no-checks", "--jobs", 1)
    report = (REPORT / "report.md").read_text("utf-8")
    assert result.exit_code == 0
    assert "0.5073" in report
    assert "verified" not in report + result.stdout


def test_json_is_alone_on_standard_output_whatever_a_study_prints(bothways_command):
    result = bothways_command("verify", study_file(), "--json")
    assert result.stdout == (REPORT / "results.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["three-point"], "Did you mean three-points?"),
        (["--set", "ridge.lambda=1"], "Did you mean lam?"),
        (["--set", "ridge.lam=much"], "ridge.lam=much: input should be a valid number"),
        (["--set", "three-points.noise_sd=-1"], "noise_sd=-1"),
        (["--set", "three-points.at=nan"], "finite"),
        (["--set", "three-points.x=1,1,2"], "more distinct values"),
        (["--set", "noise_sd=3"], "STUDY.NAME=VALUE"),
        (["ridge", "--set", "three-points.at=1"], "not a study in this run"),
        (["ensemble", "--set", "ensemble.subset=4000"], "3,550 to train on"),
        (["missing.py"], "no file missing.py"),
        (["--jobs", "0"], "jobs"),
        (["--out", "plain.py/report"], "plain.py"),
        (["plain.py"], "defines no study"),
        (["broken.py"], "broken.py failed to load. SyntaxError"),
        (["mine.py"], "In mine, mean (line 6 of mine.py): ZeroDivisionError"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(bothways_command, arguments, message):
    Path("plain.py").write_text("x = 1")
    Path("broken.py").write_text("x =")
    study_file(draw="1 / 0")
    result = bothways_command("verify", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert result.stderr.count("Error: ") - message.count("Error") <= 1
    assert not REPORT.exists()


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_leaves_the_previous_report_whole(bothways_command):
    def files():
        return {path: path.read_bytes() for path in REPORT.rglob("*") if path.is_file()}

    bothways_command("verify", study_file(), "--jobs", 1)
    before = files()
    study_file(draw="(open('started', 'w').close(), __import__('time').sleep(600))")
    command = [sys.executable, "-m", "bothways", "verify", "mine.py"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert files() == before


def test_a_report_is_rebuilt_from_its_results_alone(bothways_command):
    bothways_command("verify", EXAMPLES / "birthdays.py", "--jobs", 1)
    assert bothways_command("report", REPORT / "results.json", "--out", "again").exit_code == 0
    for name in ("index.html", "report.md", "figures/birthdays-curve.png"):
        assert Path("again", name).read_bytes() == (REPORT / name).read_bytes()


def test_the_studies_are_listed_with_their_settings(bothways_command):
    listing = bothways_command("studies").stdout
    assert "three-points.x=1,2,3" in listing
    assert "ridge.lam=0.05" in listing


@pytest.mark.parametrize(
    "command", ["", "verify", "studies", "select", "decompose", "ridge", "ensemble", "report"]
)
def test_every_help_has_examples(bothways_command, command):
    shown = bothways_command(*command.split(), "--help").stdout
    assert f"bothways {command}" in shown.partition("Examples:")[2]


def test_the_version_is_shown(bothways_command):
    assert bothways_command("--version").stdout.startswith("bothways 0.")


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import bothways", "numpy scipy matplotlib typer rich pydantic"),
        ("import bothways.cli", "numpy scipy matplotlib pandas pydantic"),
        ("from bothways import sims, theory, check, fit", "matplotlib typer rich sklearn pandas"),
    ],
)
def test_an_import_loads_only_what_it_needs(code, absent):
    probe = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not set(absent.split()) & set(loaded)


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("decompose --help", 0, "bias²"),
        ("ridge data.csv --y Цена --jobs 1 --no-checks", 0, "Цена (response)"),
        ("ridge data.csv --y none --jobs 1", 2, "'Цена'"),
    ],
)
def test_output_to_a_file_is_utf_8_whatever_the_code_page(tmp_path, command, status, said):
    rows = "".join(f"{n % 7},{n * n % 11}\n" for n in range(12))
    (tmp_path / "data.csv").write_text(f"x,Цена\n{rows}", "utf-8")
    ran = subprocess.run(
        [sys.executable, "-m", "bothways", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(EXAMPLES.parent)},
        capture_output=True,
    )
    assert ran.returncode == status
    assert said in (ran.stdout + ran.stderr).decode("utf-8")
