"""The pytest plugin: seeds, the closing summary and the report.

Pytest loads it in every suite, so it imports nothing heavy and says nothing until a check runs.
"""

import inspect
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any, TypeAlias

import pytest

from bothways.testing import ledger, summary
from bothways.testing.examples import Examples
from bothways.testing.ledger import Entry, Ledger

__tracebackhide__ = True

Report: TypeAlias = pytest.TestReport | pytest.CollectReport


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
    """Pytest seeks its configuration before it knows this plugin's options.

    So it takes a folder after ``--bothways-report`` and a space for a test path, and starts its
    search above both.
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
    """One pytest run. Outcomes ride on pytest's reports, which is how they leave an xdist worker.

    The report of a run in which anything failed, or was left undone, must not look like a pass.
    Nobody can tell which checks a broken test would have made. So each of pytest's failures is
    either explained by one of its ``outcomes``, or else kept among the ``errors``.
    """

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.worker = getattr(config, "workerinput", None)
        option = config.getoption("bothways_seed")
        try:
            seed = self.worker["bothways_seed"] if self.worker else ledger.run_seed(option)
        except ValueError as error:
            raise pytest.UsageError(str(error)) from None
        folder = config.getoption("bothways_report")
        self.out: Path | None = folder and config.invocation_params.dir / folder
        self.ledger = Ledger(seed, self.out is not None)
        self.outcomes: dict[str, list[Entry]] = {}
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
        ledger.runs.append(self.ledger)
        config.add_cleanup(lambda: ledger.runs.remove(self.ledger))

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

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, Report, Report]:
        return (yield from self.pytest_runtest_makereport())

    def pytest_runtest_logreport(self, report: Report) -> None:
        self.finished += report.when == "teardown"
        for entry in getattr(report, "bothways", ()):
            self.outcomes.setdefault(report.nodeid, []).append(entry)
        entries = self.outcomes.get(report.nodeid, ())
        if report.failed and all(e["verdict"] == "verified" or e["expected"] for e in entries):
            crash = getattr(report.longrepr, "reprcrash", None)
            error = crash.message if crash else report.longreprtext.strip().rpartition("\n")[2]
            self.errors.setdefault(report.nodeid, error.removeprefix("E ").strip())

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.worker:
            return
        seed, ran = self.ledger.seed, bool(self.outcomes or self.errors)
        if self.outcomes:
            self.closing = summary.lines(self.outcomes, seed)
        if self.out is None:
            return
        if not ran:
            self.closing.append("No report was written, as no check ran.")
            return
        from bothways import reports

        if self.finished < (total := session.testscollected):
            self.errors[""] = f"The run stopped after {self.finished:,} of its {total:,} tests."
        arguments = [str(argument) for argument in self.config.invocation_params.args]
        try:
            reports.write(summary.results(self.outcomes, self.errors, seed, arguments), self.out)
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
        outer, self.ledger.test = self.ledger.test, test
        try:
            return (yield)
        finally:
            self.ledger.test = outer
