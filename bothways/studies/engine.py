"""Running studies on a crew of workers, so that whatever finishes is kept."""

import json
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from bothways import runner
from bothways.results.document import CheckRecord, Failure, Results, Unjudged
from bothways.results.sections import Section
from bothways.runner import faults, provenance, serialization, workers
from bothways.runner.stores import Store
from bothways.studies.findings import Findings
from bothways.studies.running import StudyRun
from bothways.studies.study import Call, Claim

COMPARING_SECONDS = 2.0
"""The caller repeats the workers' whole measurements until that has taken this long in all."""


@dataclass(frozen=True)
class Outcome:
    """What came of some studies. ``findings`` is keyed by their names."""

    checks: list[CheckRecord]
    sections: list[Section]
    failures: list[Failure]
    findings: dict[str, Findings]

    def results(self, *, appendix: Sequence[Section] = (), **fields: Any) -> Results:
        """The document with these ``fields``, and the ``appendix`` after the articles."""
        sections = [*self.sections, *appendix]
        return Results(checks=self.checks, failures=self.failures, sections=sections, **fields)


@dataclass(frozen=True)
class Engine:
    """How studies are run.

    Finished work goes to the ``store``, and is taken from it on ``resume``. Without ``checking``,
    no claim is judged. ``on_section`` gets each article as soon as it is written.
    """

    jobs: int | None = None
    store: Store | None = None
    resume: bool = False
    checking: bool = True
    on_section: Callable[[Section], None] = lambda section: None

    def run(self, runs: Sequence[StudyRun]) -> Outcome:
        """All the checks and articles. Every claim is stated before any is simulated.

        An error in one part is a ``Failure`` beside the others, unless there is nothing to report.
        """
        with runner.crew(self.jobs) as crew:
            with provenance.reading():
                stated = [run.calls() for run in runs]
            tally = _Tally(sum(map(len, stated)) + len(runs))
            studies = [
                _Progress(self, crew, tally, *each) for each in zip(runs, stated, strict=True)
            ]
            if self.resume:
                reused = sum(len(study.values) for study in studies)
                print(f"Reusing {reused:,} finished claims and measurements.", file=sys.stderr)
            with crew.undisturbed:
                for study in studies:
                    study.advance()
            crew.finish()
        outcome = Outcome(
            [record for study in studies for record in study.records()],
            [study.section for study in studies],
            [failure for study in studies for failure in study.failures()],
            {study.name: study.findings() for study in studies},
        )
        shown = [r for r in outcome.checks if r.checked] or any(s.blocks for s in outcome.sections)
        if outcome.failures and not shown:
            first = max(outcome.failures, key=lambda failure: failure.internal)
            raise (RuntimeError if first.internal else ValueError)(first.error)
        return outcome


class _Done(NamedTuple):
    """A task's value as bytes, with the files that it may have read; or else its error.

    ``first`` holds the contents of its first chunk of work, if it was done in chunks.
    """

    content: bytes = b""
    sources: dict[str, str] = {}  # noqa: RUF012
    error: str = ""
    internal: bool = False
    first: list[Any] | None = None


def _attempt(where: str, work: Callable[[], Any]) -> _Done:
    try:
        with provenance.reading():
            value, first = workers.with_first_result(work)
    except Exception as error:
        if not faults.is_internal(error):
            return _Done(error=str(error))
        traceback.print_exc()
        what = f"In {where}: {faults.described(error)}. This is a fault in bothways."
        return _Done(error=what, internal=True)
    try:
        return _Done(serialization.encode(value), provenance.sources(), first=first)
    except TypeError as error:
        return _Done(error=f"In {where}: {error}")


@dataclass
class _Tally:
    total: int
    done: int = 0
    comparing_seconds: float = 0.0

    def add(self, count: int = 1) -> None:
        self.done += count
        runner.progress("Working", self.done, self.total)

    def agrees(self, work: Callable[[], Any], done: _Done) -> bool:
        """Whether the caller gets what a worker got. Work in chunks is compared by its first."""
        started = perf_counter()
        try:
            if done.first is not None:
                return workers.agrees(done.first, partial(workers.first_result, work))
            if done.error:
                # The error stands only if the caller meets one too.
                return bool(_attempt("", work).error)
            if self.comparing_seconds > COMPARING_SECONDS:
                return True
            same = workers.agrees(
                workers.contents(serialization.decode(done.content)), partial(_plain, work)
            )
        except Exception:
            return False
        self.comparing_seconds += perf_counter() - started
        return same


def _plain(work: Callable[[], Any]) -> Any:
    return serialization.decode(serialization.encode(work()))


class _Progress:
    """One study on its way: each call starts once it has what it needs, and the article last."""

    def __init__(
        self, engine: Engine, crew: runner.Crew, tally: _Tally, run: StudyRun, calls: list[Call]
    ) -> None:
        self.engine, self.crew, self.tally, self.run, self.calls = engine, crew, tally, run, calls
        self.name = run.study.name
        self.section = Section(id=self.name, title=run.study.title, blocks=[])
        # As bytes, so that no use of a value can change it for another.
        self.values: dict[Call, bytes] = {}
        self.errors: dict[Call | None, _Done] = {}
        self._sources: dict[str, str] = {}
        self._fingerprints: dict[Call, str] = {}
        self._open = [call for call in calls if engine.checking or not isinstance(call, Claim)]
        self._started: set[Call | None] = set()
        if engine.store:
            with provenance.reading():
                for call in self._open:
                    self._recall(call, engine.store)
            self._sources = provenance.sources() | self._sources
        self._open = [call for call in self._open if call not in self.values]
        tally.add(len(calls) - len(self._open))

    def _recall(self, call: Call, store: Store) -> None:
        inputs = (self.run.seed, self.run.settings.model_dump(), call, provenance.installation())
        fingerprint = self._fingerprints[call] = json.dumps(provenance.fingerprint("call", inputs))
        # Work is as stale as any measurement that it was given.
        usable = self.engine.resume and all(needed in self.values for needed in call.needs)
        if usable and (kept := store.get(self.name, _label(call), fingerprint)):
            self.values[call] = kept[0]
            self._sources |= kept[1]

    def advance(self) -> None:
        for call in [call for call in self._open if call not in self._started]:
            if failed := next((needed for needed in call.needs if needed in self.errors), None):
                error = f"{call.names[0]} needs {failed.names[0]}, which raised an error."
                self._record(call, _Done(error=f"In {self.name}: {error}"))
            elif all(needed in self.values for needed in call.needs):
                given = {
                    needed.names[0]: serialization.decode(self.values[needed])
                    for needed in call.needs
                }
                method: Any = self.run.judge if isinstance(call, Claim) else self.run.measure
                self._start(call, partial(method, call, given))
        if self._open or None in self._started:
            return
        if all(isinstance(call, Claim) for call in self.errors):
            self._start(None, partial(self.run.section, self.findings()))
        else:
            self.tally.add()

    def _start(self, call: Call | None, work: Callable[[], Any]) -> None:
        """The article is the call None."""
        where = f"{self.name}, {call.names[0] if call else 'its article'}"

        def finished(future: Future[_Done]) -> None:
            error = future.exception()
            self._record(call, _Done(error=f"In {where}: {error}") if error else future.result())
            self.advance()

        self._started.add(call)
        self.crew.submit(
            partial(_attempt, where, work), finished, agrees=partial(self.tally.agrees, work)
        )

    def _record(self, call: Call | None, done: _Done) -> None:
        self.tally.add()
        if call:
            self._open.remove(call)
        if done.error:
            self.errors[call] = done
        elif call is None:
            self.section = serialization.decode(done.content)
            self.engine.on_section(self.section)
        else:
            self.values[call] = done.content
            self._sources = done.sources | self._sources
            if self.engine.store:
                fingerprint = self._fingerprints[call]
                self.engine.store.put(
                    self.name, _label(call), fingerprint, done.content, self._sources
                )

    def records(self) -> list[CheckRecord]:
        records = []
        for claim in (call for call in self.calls if isinstance(call, Claim)):
            if claim in self.values:
                records += serialization.decode(self.values[claim])
            elif claim in self.errors:
                records += self.run.unjudged(claim, Unjudged.RAISED, self.errors[claim].error)
            else:
                records += self.run.unjudged(claim, Unjudged.NOT_CHECKED, "Checks were left out.")
        return records

    def findings(self) -> Findings:
        measured = [
            call for call in self.calls if call in self.values and not isinstance(call, Claim)
        ]
        return Findings(
            {record.id.removeprefix(f"{self.name}/"): record for record in self.records()},
            {call.names[0]: serialization.decode(self.values[call]) for call in measured},
        )

    def failures(self) -> list[Failure]:
        return [
            Failure(
                id=f"{self.name}/{call.names[0]}" if call else self.name,
                part=_part(call),
                error=done.error,
                internal=done.internal,
            )
            for call in (*self.calls, None)
            if (done := self.errors.get(call))
        ]


def _part(call: Call | None) -> Any:
    return "article" if call is None else "claim" if isinstance(call, Claim) else "measurement"


def _label(call: Call) -> str:
    return f"{_part(call)} {call.names[0]}"
