import json
import math
import re
import sys

import pytest

# In-process runs unload what they import, which NumPy and SciPy do not survive.
import bothways.reports
import bothways.testing.assertions
from bothways.results.document import CheckRecord, Results

pytest_plugins = ["pytester"]

HEADER = """
import pytest
from hypothesis import given, settings, strategies as st
from bothways.testing import *

def normal(rng, n):
    return rng.normal(1, 1, n)
"""

SUITE = """
@pytest.fixture(scope="module")
def shared():
    return assert_agrees(1, normal, atol=0.2).estimate.value

@pytest.mark.parametrize("name", ["a", "<b>", "c"])
def test_scalar(name, shared, request):
    value = assert_agrees(1, normal, atol=0.1).estimate.value
    with open(request.config.invocation_params.dir / "seen", "a") as seen:
        print(name, shared, value, file=seen)

class TestGroup:
    @pytest.mark.xdist_group("one")
    def test_vector(self):
        assert_agrees([1, 1], lambda rng, n: rng.normal(1, 1, (n, 2)), atol=0.1)
        assert_identity(0.3, 0.1 + 0.2)

def test_same():
    assert_same_mean(normal, normal, rtol=0.1)

def test_wrong():
    assert_agrees(2, normal, rtol=0.01)
"""


@pytest.fixture
def run(pytester, monkeypatch):
    """Run a suite with only this plugin, found by its entry point's name."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("BOTHWAYS_SEED", raising=False)

    def run(source, *arguments, runner=pytester.runpytest_inprocess):
        pytester.makepyfile(test_suite=HEADER + source)
        (pytester.path / "seen").unlink(missing_ok=True)
        return runner("-p", "bothways", "-p", "xdist", "--assert=plain", *arguments)

    return run


def seen(pytester):
    return sorted((pytester.path / "seen").read_text().splitlines())


@pytest.mark.slow
def test_a_suite_without_bothways_is_unchanged_and_loads_nothing_heavy(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(
        """
        import sys
        def test_light():
            assert not {"numpy", "scipy", "pydantic", "joblib", "hypothesis"} & set(sys.modules)
        """
    )
    outputs = []
    for arguments in (["-p", "bothways"], []):
        result = pytester.runpytest_subprocess(*arguments)
        result.assert_outcomes(passed=1)
        kept = [line for line in result.outlines if not line.startswith("plugins:")]
        outputs.append([re.sub(r"=+| in [\d.]+s", "", line) for line in kept])
    assert outputs[0] == outputs[1]


@pytest.mark.slow
def test_the_summary_counts_verdicts_and_adds_up_the_chance_of_a_false_failure(run):
    result = run(SUITE)
    result.assert_outcomes(passed=5, failed=1)
    result.stdout.fnmatch_lines(
        [
            "E * Refuted: expected 2 to within 0.02, but 16,384 draws*factor of 2*",
            "E * Replay with --bothways-seed=0.",
            "8 verified, 1 refuted, 0 inconclusive; 114,688 draws; --bothways-seed=0",
            "Chance of a false failure*6e-09*",
        ]
    )
    result.stdout.no_fnmatch_line("*assertions.py*")


def test_a_check_that_passed_by_luck_is_named_and_a_wanted_failure_is_not(run):
    result = run(
        """
def test_tight():
    assert_agrees(1, normal, atol=0.05, max_draws=2**14)

def test_meant_to_fail():
    with pytest.raises(Inconclusive):
        assert_agrees(1, normal, atol=0.001, max_draws=2**14)
"""
    )
    result.stdout.fnmatch_lines(["Short of draws (0.*); raise max_draws in *::test_tight"])
    result.stdout.no_fnmatch_line("Short*test_meant_to_fail")


@pytest.mark.slow
def test_draws_depend_on_the_test_and_the_seed_but_not_on_selection_or_root(run, pytester):
    run(SUITE)
    first = seen(pytester)
    assert len({line.split()[2] for line in first}) == 3
    run(SUITE, "test_suite.py::test_scalar[c]", f"--rootdir={pytester.path.parent}")
    assert seen(pytester) == first[2:]
    run(SUITE, "--bothways-seed=1")
    assert not set(seen(pytester)) & set(first)


@pytest.mark.slow
def test_workers_share_one_random_seed_which_replays_their_run(run, pytester):
    spread = ["-n2", "--dist=loadgroup", "--bothways-seed", "random", "--bothways-report=spread"]
    result = run(SUITE, *spread, runner=pytester.runpytest_subprocess)
    result.assert_outcomes(passed=5, failed=1)
    (seed,) = set(re.findall(r"--bothways-seed=(\d+)", result.stdout.str()))
    result.stdout.fnmatch_lines(["bothways: --bothways-seed=*", "* verified, 1 refuted*"])
    on_workers = seen(pytester)
    run(SUITE, f"--bothways-seed={seed}")
    assert seen(pytester) == on_workers

    stored = json.loads((pytester.path / "spread" / "results.json").read_text())
    checks = {
        check["id"].partition("::")[2].replace("@one", ""): check for check in stored["checks"]
    }
    assert stored["seed"] == int(seed)
    assert stored["command"].endswith(f"loadgroup --bothways-report=spread --bothways-seed={seed}")
    assert checks["test_wrong"]["verdict"] == "refuted"
    assert checks["test_same"]["scale"] == pytest.approx(1, abs=0.1)
    assert checks["TestGroup::test_vector#1[1]"]["kind"] == "statistical"
    assert checks["TestGroup::test_vector#2"]["kind"] == "identity"
    assert "<b>]" not in (pytester.path / "spread" / "index.html").read_text()


@pytest.mark.slow
def test_hypothesis_shrinks_to_the_least_failing_example_and_replays_its_draws(run):
    result = run(
        """
messages = set()

@settings(deadline=None, database=None, derandomize=True)
@given(st.integers(1, 1000))
def test_wrong_from_17(mean):
    try:
        assert_agrees(mean + (mean >= 17), lambda rng, n: rng.normal(mean, 1, n), atol=0.1)
    except Refuted as failure:
        if mean == 17:
            messages.add(str(failure))
        raise

def test_one_message():
    assert len(messages) == 1
"""
    )
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*Refuted: expected 18 to within 0.1*", "*mean=17,"])


def test_a_missed_deadline_says_how_to_lift_it(run):
    result = run(
        """
@settings(deadline=0.001, database=None)
@given(st.none())
def test_slow(nothing):
    assert_agrees(1, normal, atol=0.1)
"""
    )
    result.stdout.fnmatch_lines(["*Use @settings(deadline=None)."])


@pytest.mark.parametrize(
    "option", ["--bothways-seed=-1", "--bothways-seed=x", "--bothways-report=test_suite.py/out"]
)
def test_a_bad_option_stops_the_run_before_any_test(run, option):
    result = run(SUITE, option)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*{option.partition('=')[0]}: *"])


def test_a_run_without_checks_writes_no_report(run, pytester):
    result = run("def test_one():\n    pass", "--bothways-report=out")
    result.stdout.fnmatch_lines(["No report was written, as no check ran."])
    assert not (pytester.path / "out").exists()


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """Matplotlib does not survive being unloaded either, so load all that a report needs."""
    check = bothways.check(0, lambda rng, n: rng.normal(size=n), atol=1, min_draws=1024, rng=0)
    results = Results(title="", command="", seed=0, checks=[CheckRecord.of("a", check)])
    bothways.reports.write(results, tmp_path_factory.mktemp("report"))


@pytest.fixture
def report(loaded, run, pytester):
    """Run one passing check and some more tests, and return the output and the report."""

    def in_process(*arguments):
        return pytester.runpytest_inprocess(*arguments, no_reraise_ctrlc=True)

    def report(source, *arguments, runner=in_process):
        source = f"def test_right():\n    assert_identity(1, 1)\n{source}"
        result = run(source, "--bothways-report=out", *arguments, runner=runner)
        out = pytester.path / "out"
        return result, bothways.reports.read(out), (out / "report.md").read_text("utf-8")

    return report


RAISING = """
def test_divides():
    assert_agrees(1, lambda rng, n: 1 / 0, atol=0.1)

def test_not_finite():
    assert_agrees(1, lambda rng, n: normal(rng, n) * float("nan"), atol=0.1)
"""


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_checks_whose_draws_raise_come_first_in_the_report(report, pytester, workers):
    elsewhere = {"runner": pytester.runpytest_subprocess} if workers else {}
    result, stored, words = report(RAISING, f"-n{workers}", **elsewhere)
    result.stdout.fnmatch_lines(["1 verified, 0 refuted, 0 inconclusive, 2 raised; *"])
    assert [check.verdict for check in stored.checks] == ["raised", "raised", "verified"]
    assert not stored.failures
    assert "2 of 3 checks are not verified" in words
    assert words.index("ZeroDivisionError") < words.index("not finite") < words.index("checks.csv")
    assert "test_right" not in words


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("def test_it():\n    assert_identity(1 / 0, 1)", "ZeroDivisionError"),
        ("@pytest.fixture\ndef f():\n    [][0]\ndef test_it(f): ...", "IndexError"),
        ("@pytest.fixture\ndef f():\n    yield\n    [][0]\ndef test_it(f): ...", "IndexError"),
        ("@pytest.mark.xfail(strict=True)\ndef test_it():\n    assert_identity(1, 1)", "XPASS"),
        ("def test_it():\n    raise KeyboardInterrupt", "stopped after 1 of its 2 tests"),
        ("def test_it():\n    pytest.exit('enough', 0)", "stopped after 1 of its 2 tests"),
        ("import no_such_module", "No module named 'no_such_module'"),
    ],
)
def test_a_run_that_failed_outside_its_checks_is_reported_as_incomplete(report, source, error):
    _, stored, words = report(source)
    assert [error in failure.error for failure in stored.failures] == [True]
    assert not stored.all_verified
    assert "**! The report is incomplete" in words


@pytest.mark.slow
def test_each_way_in_which_a_property_fails_is_reported_with_its_example(report, pytester):
    _, stored, _ = report(
        """
@settings(deadline=None, database=None, derandomize=True)
@given(st.sampled_from([1, 2, 3]))
def test_it(k):
    assert_identity(1, [1, 2, "three"][k - 1])
""",
        runner=pytester.runpytest_subprocess,
    )
    found = {check.verdict: check.parameters for check in stored.checks if check.amiss}
    assert found == {"refuted": {"k": "2"}, "raised": {"k": "3"}}


def test_failures_that_tests_allow_for_are_marked_as_expected_and_counted_once(report):
    result, stored, words = report(
        """
def test_caught():
    with pytest.raises(Refuted):
        assert_identity(1, 2)

@pytest.mark.xfail
def test_known_bug():
    assert_identity([1, 1, 1], [1, 1, 2])
"""
    )
    result.stdout.fnmatch_lines(["3 verified, 0 refuted, 0 inconclusive, 2 failed as expected; *"])
    assert re.findall(r"(\d+) verified", words) == ["3"]
    assert "**✓ 3 checks are verified, and 2 more failed as expected.**" in words
    assert "What went wrong" not in words
    assert [check.verdict for check in stored.checks].count("refuted") == 2


@pytest.mark.parametrize(
    "source",
    [
        "@pytest.mark.xfail(raises=Inconclusive)\ndef test_it():\n    assert_identity(1, 2)",
        """
from concurrent.futures import ThreadPoolExecutor
def test_it():
    with ThreadPoolExecutor() as pool:
        pool.submit(assert_identity, 1, 2)
""",
    ],
    ids=["another failure", "lost in a thread"],
)
def test_a_failure_that_a_test_does_not_allow_for_is_never_marked_as_expected(report, source):
    assert "**✗ 1 of 2 checks is not verified.**" in report(source)[2]


@pytest.mark.slow
def test_advice_on_a_slow_search_is_in_the_summary_and_not_in_the_report(report, monkeypatch):
    source = "def test_it():\n    assert_agrees(1, normal, atol=0.1)"
    found = []
    for seconds in (math.inf, 0):
        monkeypatch.setattr("bothways.checks.sampling.ADVICE_SECONDS", seconds)
        result, stored, _ = report(source)
        advised = re.findall(r"::(\w+): The search for rare .*min_draws=", result.stdout.str())
        found.append((advised, stored))
    assert found == [([], stored), (["test_it"], stored)]


def test_a_refuted_bound_is_neither_short_of_draws_nor_a_false_failure(run):
    result = run(
        "from bothways import AtMost\ndef test_it():\n    assert_agrees(AtMost(0), normal)"
    )
    result.stdout.fnmatch_lines(["0 verified, 1 refuted*"])
    result.stdout.no_fnmatch_line("*max_draws*")
    result.stdout.no_fnmatch_line("Chance of a false failure*")


@pytest.mark.slow
def test_a_refuted_law_is_drawn_where_it_is_wrong(report):
    _, stored, words = report(
        """
from statistics import NormalDist
def test_it():
    assert_distribution(NormalDist(), lambda rng, n: rng.standard_t(5, n))
"""
    )
    (figure,) = (block for block in stored.sections[0].blocks if block.type == "figure")
    error = figure.panels[0].series[1].y
    # Heavy tails put too many draws below a low x, and too few below a high one.
    assert error.index(max(error)) < error.index(min(error))
    assert min(max(error), -min(error)) > 10
    assert "test_it" in figure.caption
    assert "∞" not in words


CASES = """
import unittest

class TestIt(unittest.TestCase):
    def test_one(self):
        self.note()

    def test_two(self):
        self.note()

    def test_in_a_thread(self):
        with __import__("concurrent.futures").futures.ThreadPoolExecutor() as pool:
            pool.submit(self.note).result()

    def test_wrong(self):
        assert_agrees(2, normal, atol=0.2, min_draws=1024)

    def note(self):
        with open("seen", "a") as seen:
            print(assert_agrees(1, normal, atol=0.2, min_draws=1024).estimate.value, file=seen)
"""


@pytest.mark.slow
def test_under_unittest_each_test_has_the_stream_that_pytest_gives_it(run, pytester, monkeypatch):
    run(CASES)
    by_default = seen(pytester)
    run(CASES, "--bothways-seed=7")
    under_pytest = seen(pytester)
    assert len({*by_default, *under_pytest}) == 6
    (pytester.path / "seen").unlink()
    monkeypatch.setenv("BOTHWAYS_SEED", "7")
    pytester.run(sys.executable, "-m", "unittest").stderr.fnmatch_lines(["*BOTHWAYS_SEED=7."])
    assert seen(pytester) == under_pytest


def test_the_option_overrides_the_seed_of_the_environment(run, monkeypatch):
    source = "def test_it():\n    assert_identity(1, 1)"
    monkeypatch.setenv("BOTHWAYS_SEED", "7")
    run(source).stdout.fnmatch_lines(["1 verified*--bothways-seed=7"])
    monkeypatch.setenv("BOTHWAYS_SEED", "seven")
    run(source).stderr.fnmatch_lines(["*BOTHWAYS_SEED: give a whole number*"])
    run(source, "--bothways-seed=0").stdout.fnmatch_lines(["1 verified*--bothways-seed=0"])


PLANTED = """
@settings(deadline=None, database=None, derandomize=True)
@given(size=st.integers(1, 2000))
def test_binomial(size):
    # The formula is off by size / 1,000 of itself, so it meets the tolerance at 20.
    def draw(rng, n):
        drawn.append(n)
        return rng.normal(size, size, n)

    assert_agrees(size * (1 + size / 1000), draw, rtol=0.02, max_draws=2**20)
"""


@pytest.mark.slow
@pytest.mark.parametrize("first", ["", "@__import__('hypothesis').example(size=20)"])
def test_a_bug_under_hypothesis_ends_as_one_refutation_with_its_parameters(run, pytester, first):
    counted = "def test_few_draws():\n    assert sum(drawn) < 100 * 2**20"
    result = run(
        f"drawn = []\n{first}{PLANTED}\n{counted}",
        "--bothways-report=out",
        runner=pytester.runpytest_subprocess,
    )
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["*Refuted: expected*", "0 verified, 1 refuted, 0 inconclusive*"])
    result.stdout.no_fnmatch_line("*distinct failures*")
    (check,) = json.loads((pytester.path / "out" / "results.json").read_text())["checks"]
    assert f"size={check['parameters']['size']}," in result.stdout.str()


@pytest.mark.slow
def test_shrinking_goes_on_past_a_gross_error_and_stops_short_of_the_edge(run):
    result = run(
        """
refuted = {}

@settings(deadline=None, database=None, derandomize=True)
@given(st.integers(0, 1000))
def test_it(k):
    # The tolerance is met at k = 20. Until one has failed, only gross errors are tried.
    __import__("hypothesis").assume(refuted or k > 800)
    try:
        assert_probability(0.3 + k / 2000, lambda rng, n: rng.random(n) < 0.3, atol=0.01)
    except Refuted as failure:
        refuted[k] = failure.check.draws
        raise

def test_limit():
    first, *_ = refuted.values()
    assert 8 * first < refuted[min(refuted)] < 32 * first
"""
    )
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["0 verified, 1 refuted, 0 inconclusive*"])


@pytest.mark.parametrize(
    "form", ["class TestIt:", "class TestIt(__import__('unittest').TestCase):"]
)
def test_an_undecided_example_still_fails_the_property(run, form):
    result = run(
        f"""
{form}
    @settings(deadline=None, database=None, derandomize=True, max_examples=10)
    @given(sd=st.sampled_from([1, 2, 3, 1000]))
    def test_it(self, sd):
        assert_agrees(0, lambda r, n: r.normal(0, sd, n), atol=0.2, max_draws=2**15)
"""
    )
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*Inconclusive: expected 0*", "*Undecided example: sd=1000"])


@pytest.mark.slow
def test_a_property_may_expect_a_failure_and_leaves_no_hurry_behind(run, pytester):
    result = run(
        """
@settings(deadline=None, database=None, derandomize=True, max_examples=3)
@given(st.integers(2, 9))
def test_expected(mean):
    with pytest.raises(Inconclusive):
        assert_agrees(1, normal, atol=1e-3, max_draws=2**14)
    assert_agrees(1, normal, atol=0.02, min_draws=1024, key=mean)

@settings(deadline=None, database=None, derandomize=True)
@given(st.integers())
def test_plainly_wrong(number):
    assert number < 0

def test_after():
    assert assert_agrees(1, normal, atol=0.02, min_draws=1024).draws > 1024
""",
        "--bothways-report=out",
        runner=pytester.runpytest_subprocess,
    )
    result.assert_outcomes(passed=2, failed=1)
    checks = json.loads((pytester.path / "out" / "results.json").read_text())["checks"]
    assert {(c["verdict"], c["group"]) for c in checks if "test_expected" in c["id"]} == {
        ("verified", "tests/test_suite.py::test_expected"),
        ("inconclusive", "Expected to fail"),
    }


def test_a_folder_that_pytest_takes_for_a_test_path_never_costs_the_configuration(
    run, pytester, monkeypatch
):
    project = pytester.mkdir("project")
    (project / "pytest.ini").write_text("[pytest]\npython_functions = check_*")
    (project / "test_it.py").write_text(HEADER + "def check_one():\n    pass")
    pytester.mkdir("out")
    (project / "inside").mkdir()
    monkeypatch.chdir(project)
    result = run("", "--bothways-report", "../out")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--bothways-report=DIR*"])
    for harmless in (["--bothways-report=../out"], ["--bothways-report", "inside"]):
        run("", *harmless).assert_outcomes(passed=1)


@pytest.mark.parametrize(("atol", "outcome"), [(0.02, {"passed": 1}), (0.001, {"failed": 1})])
def test_an_example_that_is_meant_to_fail_changes_no_other(run, atol, outcome):
    result = run(
        f"""
@settings(deadline=None, database=None, derandomize=True)
@__import__("hypothesis").example(2).xfail(raises=Refuted)
@given(st.just(1))
def test_it(mean):
    assert_agrees(mean, normal, atol={atol}, min_draws=2048, max_draws=2**18)
"""
    )
    result.assert_outcomes(**outcome)
