"""The pytest plugin: seeds, Hypothesis's examples, the closing summary and the report.

Pytest loads it in every suite, so it imports nothing heavy and says nothing until a check runs.

An assertion's seed comes from the run's seed, the test's file name and name, its first argument and
``key``. It does not depend on the checkout's path, the order of the tests, the xdist worker or the
last bits of that argument. In a fixture that several tests share, the fixture's name stands in for
the test's. Under plain ``unittest``, ``BOTHWAYS_SEED`` gives each test the draws that it has under
pytest, and a failure ends with the setting that replays it.

The simplest wrong example of a Hypothesis test often lies at the very edge of the tolerance, where
no budget decides. So once one example is refuted, the others get at most 16 times its draws, and
the test ends with the simplest one that is clearly refuted. An inconclusive example is held back in
case a refuted one turns up, and otherwise fails the test at the end, with its parameters.

In the summary and in the report, each quantity counts as one check. The summary also counts the
assertions that raised an error, and the checks that failed as expected. Those are in a test that
passed by catching the failure, as with ``pytest.raises(Refuted)``, or that is marked xfail. In a
test that fails, or in a thread of the test's own, no failure counts as expected.

The summary's chance of a false failure is a sum over the verified and inconclusive checks,
supposing that their formulas are right. Each adds 10⁻⁹ for a refutation, and its chance of running
out of draws, which is estimated on the high side. The summary names any test that passed although
this chance is above 10⁻⁶, so that you can raise ``max_draws`` before it turns flaky. It also names
any test that spent over two seconds on the search for rare events, with values of ``min_draws`` to
choose from.

The report of ``--bothways-report`` looks like a pass only if the run was one. It opens with every
check that failed or raised, every test or fixture that failed outside a check, and any tests that
an interruption left undone. It draws the error of the first 20 laws that are not verified. A
Hypothesis test that passes is one line that unfolds, and one that fails shows its failing example.
A run in which no check ran and nothing failed writes no report.
"""

import inspect
import math
import os
import reprlib
import shlex
import traceback
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import wraps
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pytest

from bothways import testing
from bothways.testing import Entry, Ledger, ledgers, run_seed

if TYPE_CHECKING:
    from bothways.results.document import Results

__tracebackhide__ = True

Report: TypeAlias = pytest.TestReport | pytest.CollectReport

Outcomes: TypeAlias = dict[str, list[Entry]]
"""Each test's entries, by its node id."""

SEARCH_DIVISOR = 16
"""After an undecided example, the others get its draws divided by this. It was chosen."""

SHRINKING_FACTOR, CHEAP_DRAWS = 16, 2**14
"""After a failure, the others get its draws times the factor, as long as that stays cheap. A gross
error is refuted in a few dozen draws, and within those no simpler example would be."""

MAX_FALSE_FAILURE = 1e-6
"""A check that fails a right formula more often than this is said to be short of draws."""

MAX_TESTS_NAMED = 5

MAX_FIGURES = 20
"""Each figure takes a few tenths of a second to draw, and one bug can fail hundreds of tests."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("bothways", "formulas checked against simulation")
    group.addoption(
        "--bothways-seed",
        metavar="N|random",
        help="the seed from which each check derives its own (default: $BOTHWAYS_SEED, or 0)",
    )
    group.addoption(
        "--bothways-report",
        type=Path,
        metavar="DIR",
        help="write a report of the checks to DIR; join the two with =",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Session(config), "bothways-run")


_CONFIGURATIONS = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


def _require_configuration(config: pytest.Config, out: Path) -> None:
    """Refuse a run in which ``--bothways-report DIR`` made pytest miss its configuration file.

    Pytest seeks that file before it knows this plugin's options. So it takes DIR for a test path,
    and starts its search in the folder that holds both DIR and the tests.
    """
    if "--bothways-report" not in config.invocation_params.args or config.getoption("inifilename"):
        return
    here = config.invocation_params.dir
    paths = [here / path.partition("::")[0] for path in config.getoption("file_or_dir")] or [here]
    start = Path(os.path.commonpath([path.resolve() for path in paths]))
    for folder in (start, *start.parents) if out.exists() else ():
        if out.resolve().is_relative_to(folder) or folder == config.rootpath.resolve():
            return
        if any((folder / name).is_file() for name in _CONFIGURATIONS):
            raise pytest.UsageError(
                f"--bothways-report: pytest took the folder for a test path, and so missed the "
                f"configuration in {folder}. Join them, as in --bothways-report=DIR."
            )


class Session:
    """One pytest run. Entries are attached to pytest's reports, and so can leave an xdist worker.

    The report of a run in which anything failed, or was left undone, must not look like a pass.
    Nobody can tell which checks a broken test would have made. So each of pytest's failures is
    either explained by one of its ``outcomes``, or else kept among the ``errors``. Both are keyed
    by node id, and that of the whole run is empty.
    """

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.worker = getattr(config, "workerinput", None)
        option = config.getoption("bothways_seed")
        try:
            seed = self.worker["bothways_seed"] if self.worker else run_seed(option)
        except ValueError as error:
            raise pytest.UsageError(str(error)) from None
        folder = config.getoption("bothways_report")
        self.out: Path | None = folder and config.invocation_params.dir / folder
        self.ledger = Ledger(seed, self.out is not None)
        self.outcomes: Outcomes = {}
        self.errors: dict[str, str] = {}
        self.finished = 0
        self.closing: list[str] = []
        if self.out and not self.worker:
            from bothways import reports

            _require_configuration(config, self.out)
            try:
                reports.prepare(self.out)
            except (OSError, ValueError) as error:
                raise pytest.UsageError(f"--bothways-report: {error}") from error
        ledgers.append(self.ledger)
        config.add_cleanup(lambda: ledgers.remove(self.ledger))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["bothways_seed"] = self.ledger.seed

    def pytest_report_header(self) -> list[str]:
        given = self.config.getoption("bothways_seed") is not None or self.ledger.seed
        return [f"bothways: --bothways-seed={self.ledger.seed}"] if given else []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        # The node id would not do: it changes with the root directory and with xdist's groups.
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        return (yield from self._named("::".join([item.path.name, *classes, item.name])))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        # Replacing inner_test is how Hypothesis lets a plugin see each example.
        handle: Any = getattr(getattr(item, "obj", None), "hypothesis", None)
        test = getattr(handle, "inner_test", None)
        # An example that is marked xfail fails without failing the test.
        listed = getattr(getattr(item, "obj", None), "hypothesis_explicit_examples", ())
        marked = any(getattr(example, "raises", None) for example in listed)
        if marked or not inspect.isfunction(test) or inspect.iscoroutinefunction(test):
            return (yield)
        examples, passing = Examples(self.ledger), False
        handle.inner_test = examples.watching(test, {"self", *getattr(item, "fixturenames", ())})
        try:
            result = yield
            # A unittest case keeps its failure to itself until its report is made.
            passing = not getattr(item, "_excinfo", None)
            return result
        finally:
            handle.inner_test = test
            examples.close(passing)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        # A shared fixture must not take its seed from whichever test first asks for it.
        shared = request.scope != "function"
        return (yield from self._named(str(request.fixturename) if shared else self.ledger.test))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Report, Report]:
        report = yield
        entries, self.ledger.entries = self.ledger.entries, []
        for entry in entries:
            # Unless it failed, the test caught the failure, or is marked xfail.
            entry["expected"] &= not report.failed
        if entries:
            vars(report)["bothways"] = entries
            if report.failed and "DeadlineExceeded" in report.longreprtext:
                advice = "A check takes as long as its draws do. Use @settings(deadline=None)."
                report.sections.append(("bothways", advice))
        return report

    pytest_make_collect_report = pytest_runtest_makereport

    def pytest_runtest_logreport(self, report: Report) -> None:
        self.finished += report.when == "teardown"
        if hasattr(report, "bothways"):
            self.outcomes.setdefault(report.nodeid, []).extend(report.bothways)
        entries = self.outcomes.get(report.nodeid, ())
        if report.failed and all(e["verdict"] == "verified" or e["expected"] for e in entries):
            crash = getattr(report.longrepr, "reprcrash", None)
            error = crash.message if crash else report.longreprtext.strip().rpartition("\n")[2]
            self.errors.setdefault(report.nodeid, error.removeprefix("E ").strip())

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.worker:
            return
        if self.outcomes:
            self.closing = _closing_lines(self.outcomes, self.ledger.seed)
        if self.out is None:
            return
        if not (self.outcomes or self.errors):
            self.closing.append("No report was written, as no check ran.")
            return
        from bothways import reports

        if self.finished < (total := session.testscollected):
            self.errors[""] = f"The run stopped after {self.finished:,} of its {total:,} tests."
        try:
            reports.write(_results(self), self.out)
        except (OSError, ValueError) as error:
            self.closing.append(f"The report could not be written: {error}")
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        else:
            self.closing.append(f"Report: {self.out / 'index.html'}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.closing:
            terminalreporter.section("bothways")
            for line in self.closing:
                terminalreporter.line(line)

    def _named(self, test: str) -> Generator[None, object, object]:
        """Run the rest of a hook with ``test`` as the name from which the seeds follow."""
        outer, self.ledger.test = self.ledger.test, test
        try:
            return (yield)
        finally:
            self.ledger.test = outer


# Hypothesis

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 200


@dataclass
class Examples:
    """The examples of one Hypothesis test, steered so that a bug ends as one clear refutation.

    Shrinking walks towards the least wrong example, which lies at the tolerance's edge, where no
    number of draws decides. So once the test is sure to fail, later examples get a limit that
    follows from the failure's draws, and an undecided example is held back in case a refuted one
    turns up.

    ``failed`` has the entries of the last example that failed in each way. Hypothesis tells the
    ways apart by the error's type and line, and ends by replaying the simplest example of each.
    """

    ledger: Ledger
    passed: list[Entry] = field(default_factory=list)
    failed: dict[object, list[Entry]] = field(default_factory=dict)
    undecided: tuple[BaseException, list[Entry]] | None = None

    def watching(self, test: Callable[..., Any], fixtures: set[str]) -> Callable[..., Any]:
        """The body of the test, wrapped so that each example's entries and failure are seen."""

        @wraps(test)
        def example(*arguments: Any, **named: Any) -> Any:
            before = len(self.ledger.entries)
            try:
                result = test(*arguments, **named)
            except Exception as error:
                entries = self._taken(before, named, fixtures)
                if self._held_back(error, entries):
                    return None
                raise
            self.passed += self._taken(before, named, fixtures)
            return result

        return example

    def close(self, passing: bool) -> None:
        """Enter the examples that tell the outcome, and raise for one that was left undecided."""
        self.ledger.draw_limit = None
        if self.failed and not passing:
            self.ledger.entries += chain.from_iterable(self.failed.values())
        elif self.undecided and passing:
            failure, entries = self.undecided
            self.ledger.entries += entries
            shown = (f"{name}={value}" for name, value in entries[-1]["parameters"].items())
            failure.add_note(f"Undecided example: {', '.join(shown)}")
            raise failure
        else:
            self.ledger.entries += self.passed

    def _taken(self, before: int, named: dict[str, Any], fixtures: set[str]) -> list[Entry]:
        """Take an example's entries out of the ledger, and give them its parameters."""
        entries = self.ledger.entries[before:]
        del self.ledger.entries[before:]
        for entry in entries:
            entry["parameters"] = {
                name: _SHORT.repr(value) for name, value in named.items() if name not in fixtures
            }
        return entries

    def _held_back(self, error: Exception, entries: list[Entry]) -> bool:
        """Record an example's error, and say whether to hide it from Hypothesis for now."""
        if type(error).__module__.startswith("hypothesis"):
            # A rejected example is no failure.
            self.passed += entries
            return False
        draws = max((entry["draws"] for entry in entries), default=0)
        # An entry means that the assertions are loaded already.
        if entries and isinstance(error, testing.Inconclusive):
            self.undecided = self.undecided or (error, entries)
            self.ledger.draw_limit = self.ledger.draw_limit or max(draws // SEARCH_DIVISOR, 1)
            return True
        # The limit is set once. If it fell, a failing example might pass when it is replayed. If
        # it rose to each look that went past it, shrinking would creep to the tolerance's edge.
        limit = max(draws, min(SHRINKING_FACTOR * draws, CHEAP_DRAWS))
        self.ledger.draw_limit = self.ledger.draw_limit or limit
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        self.failed[type(error), frame.f_code.co_filename, line] = entries
        return False


# The closing lines and the report


def _closing_lines(outcomes: Outcomes, seed: int) -> list[str]:
    """The closing lines. They count each quantity as one check, as the report does."""
    entries = [entry for test in outcomes for entry in outcomes[test]]
    counts = Counter(dict.fromkeys(("verified", "refuted", "inconclusive"), 0))
    for entry in entries:
        for verdict, count in entry["counts"].items():
            expected = entry["expected"] and verdict != "verified"
            counts["failed as expected" if expected else verdict] += count
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    draws = sum(entry["draws"] for entry in entries)
    # One sentence serves all the examples of a test.
    slow = {test: words for test in outcomes for e in outcomes[test] for words in e["advice"]}
    advice = [f"{test}: {slow[test]}" for test in sorted(slow)]
    return [f"{verdicts}; {draws:,} draws; --bothways-seed={seed}", *_flakiness(outcomes), *advice]


def _flakiness(outcomes: Outcomes) -> Iterator[str]:
    """The chance that the suite fails right formulas, and the tests that passed by luck.

    A refuted formula is not right, so it has no part in that chance. A check that failed says in
    its own message what would settle it, which need not be more draws.
    """
    chances = [
        (entry["false_failure"], test, entry["verdict"])
        for test in outcomes
        for entry in outcomes[test]
        if entry["verdict"] in ("verified", "inconclusive") and not entry["expected"]
    ]
    if chances:
        total = min(math.fsum(chance for chance, _, _ in chances), 1)
        yield f"Chance of a false failure in the whole suite, on a new seed: about {total:.2g}"
    # In rising order, so that each test is left with its largest chance.
    lucky = {test: c for c, test, verdict in sorted(chances) if verdict == "verified"}
    for test in sorted(lucky, key=lambda test: (-lucky[test], test))[:MAX_TESTS_NAMED]:
        if lucky[test] > MAX_FALSE_FAILURE:
            yield f"Short of draws ({lucky[test]:.1g}); raise max_draws in {test}"


def _results(run: Session) -> "Results":
    """Every quantity checked, in an order that does not depend on the workers."""
    from bothways.results.document import EXPECTED_FAILURES, CheckRecord, Failure, Results
    from bothways.results.sections import Block, Figure, Section, Text

    checks, laws = [], []
    for test, entries in sorted(run.outcomes.items()):
        for index, entry in enumerate(entries, 1):
            name = test + f"#{index}" * (len(entries) > 1)
            # Several examples of one property fold into one line.
            group = f"tests/{test}" if entry["parameters"] and entries[1:] else None
            for position, record in entry["records"].items():
                expected = entry["expected"] and record["verdict"] != "verified"
                place = {
                    "id": f"tests/{name}{position}",
                    "group": EXPECTED_FAILURES if expected else group,
                    "parameters": entry["parameters"] or None,
                }
                checks.append(CheckRecord.model_validate(record | place))
            if entry["figure"] and not entry["expected"]:
                laws.append((f"{name}. {entry['figure']['caption']}", entry["figure"]["panels"]))
    alt = "The error of the draws against the band of the tolerance."
    blocks: list[Block] = [
        Figure(id=f"law-{number}", caption=caption, alt=alt, panels=panels)
        for number, (caption, panels) in enumerate(laws[:MAX_FIGURES], 1)
    ]
    blocks += [Text(spans=[line]) for line in _flakiness(run.outcomes)]
    return Results(
        title="Checks of a test suite",
        command=_command(list(map(str, run.config.invocation_params.args)), run.ledger.seed),
        seed=run.ledger.seed,
        checks=checks,
        failures=[
            Failure(id=f"tests/{test}".rstrip("/"), part="measurement", error=error)
            for test, error in sorted(run.errors.items())
        ],
        sections=[Section(id="tests", title="Tests", blocks=blocks)],
    )


def _command(arguments: list[str], seed: int) -> str:
    """The command line that replays a run, with ``seed`` in place of any that was given."""
    kept = [
        argument
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if before != "--bothways-seed" and not argument.startswith("--bothways-seed")
    ]
    return shlex.join(["pytest", *kept, f"--bothways-seed={seed}"])
