"""Running studies on a pool of workers, so that whatever finishes is kept.

A study is done in parts: its claims, its measurements and then its article. ``StudyRun`` does one
part. ``Engine`` starts each part as soon as the measurements that it needs are there.

What must stay true:

- Each claim and measurement draws from a stream that is named after it. So no number depends on the
  order of the work, the number of workers, or what else the study holds.
- A resumed run gives the results of an unbroken one. So every value is serialized as soon as it is
  made, and all who use it decode their own copy, whether it was stored or not.
- An error in one part leaves all those that do not need it.
"""

import json
import math
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from bothways import runner
from bothways.results import Check
from bothways.results.document import CheckRecord, Failure, Results, Unjudged
from bothways.results.sections import Section
from bothways.runner import Stream, faults, fingerprints, workers
from bothways.runner.serialization import decode, encode
from bothways.runner.stores import Store
from bothways.studies import Call, Claim, Findings, Identity, Settings, Study

COMPARING_SECONDS = 2.0
"""The caller repeats the workers' whole measurements until that has taken this long in all.

It was chosen, not derived: long enough to repeat several, and short beside a run worth sharing.
"""

# This stands for a study's article among its parts. It is never called.
_ARTICLE = Call("its article", lambda: None, (), {})


@dataclass
class StudyRun:
    """A study with its settings and seed."""

    study: Study
    settings: Settings
    seed: int

    def calls(self) -> list[Call]:
        """The claims and measurements, each after the measurements that it needs."""
        calls: dict[Call, None] = {}

        def add(call: Call) -> None:
            if not isinstance(call, Call):
                raise TypeError(
                    "claims must yield a Claim, Identity or Measurement, and only those."
                )
            for needed in call.needs:
                add(needed)
            calls.setdefault(call)

        self._claims_rng = self._stream().generator()
        with runner.one_thread():
            for call in self.study.claims(self.settings, self._claims_rng):
                add(call)
        if not calls:
            raise TypeError("claims must yield at least one Claim, Identity or Measurement.")
        names = Counter((_kind(call), name) for call in calls for name in call.names)
        (kind, name), count = names.most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} {kind}s are named {name}; each needs its own name.")
        return list(calls)

    def measure(self, call: Call, measured: Mapping[str, Any] = {}) -> Any:
        """The value of a measurement from ``calls``, given the values of those that it needs."""
        before = self._claims_rng.bit_generator.state
        value = call(self._stream("measured", call.names[0]).generator(), measured)
        if self._claims_rng.bit_generator.state != before:
            raise ValueError(
                "A measurement drew from the rng of claims, so its value would depend on the "
                "order of the work. Give its function a parameter named rng, and use that."
            )
        return value

    def judge(self, claim: Claim, measured: Mapping[str, Any] = {}) -> list[CheckRecord]:
        """One record for each of the claim's numbers."""
        check = claim(self._stream(claim.names[0]), measured)
        if not isinstance(check, Check):
            raise TypeError(f"check must return a Check, not a {type(check).__name__}.")
        parts, names = check.components or [check], claim.names
        # A range's ids name its conditions even if it has only one, unless they were listed.
        ranged = hasattr(check, "conditions") and isinstance(claim.name, str)
        if len(names) == 1 and (len(parts) > 1 or ranged):
            names = [f"{names[0]}/{part.name or index}" for index, part in enumerate(parts)]
        if len(parts) != len(names):
            raise ValueError(f"{len(names)} names are given for {len(parts)} quantities.")
        return [
            CheckRecord.of(f"{self.study.name}/{name}", part, claim.scale)
            for name, part in zip(names, parts, strict=True)
        ]

    def unjudged(self, claim: Claim, why: Unjudged, reason: str) -> list[CheckRecord]:
        """The records of a claim that has no verdict, with its exact values if it states them."""
        stated = claim.states_numbers and np.size(claim.exact) == len(claim.names)
        values = np.ravel(claim.exact) if stated else [math.nan] * len(claim.names)
        record = partial(CheckRecord.unjudged, identity=isinstance(claim, Identity))
        return [
            record(f"{self.study.name}/{name}", why, reason, float(exact))
            for name, exact in zip(claim.names, values, strict=True)
        ]

    def section(self, findings: Findings) -> Section:
        """The article, told how the checks and measurements came out."""
        article, rng = self.study.article, self._stream().generator()
        blocks = list(article(self.settings, rng, findings)) if article else []
        return Section(id=self.study.name, title=self.study.title, blocks=blocks)

    def _stream(self, *path: str) -> Stream:
        return Stream(self.seed, (self.study.name, *path))


@dataclass(frozen=True)
class StudyOutcome:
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

    def run(self, runs: Sequence[StudyRun]) -> StudyOutcome:
        """All the checks and articles. Every claim is stated before any is simulated.

        An error in one part is a ``Failure`` beside the others, unless there is nothing to report.
        """
        with runner.shared_pool(self.jobs) as pool:
            with fingerprints.reading():
                studies = [_StudyState(self, run) for run in runs]
            for study in studies:
                with fingerprints.reading():
                    study.recall()
            if self.resume:
                reused = sum(len(study.values) for study in studies)
                print(f"Reusing {reused:,} finished claims and measurements.", file=sys.stderr)
            _Scheduler(pool, studies).run()
        checks = [record for study in studies for record in study.records()]
        sections = [study.section for study in studies]
        failures = [failure for study in studies for failure in study.failures()]
        if failures and not (any(c.checked for c in checks) or any(s.blocks for s in sections)):
            first = max(failures, key=lambda failure: failure.internal)
            raise (RuntimeError if first.internal else ValueError)(first.error)
        return StudyOutcome(checks, sections, failures, {s.name: s.findings() for s in studies})


@dataclass(frozen=True)
class _Attempt:
    """A part's value as bytes, with the files that it may have read; or else its error.

    ``first_chunk`` holds the contents of its first chunk of work, if it was done in chunks.
    """

    content: bytes = b""
    sources: dict[str, str] = field(default_factory=dict)
    first_chunk: list[Any] | None = None
    error: str = ""
    internal: bool = False


def _attempt(where: str, work: Callable[[], Any]) -> _Attempt:
    """Do one part, on a worker or here. Its error is returned as words, which can always travel."""
    try:
        with fingerprints.reading():
            value, first_chunk = workers.with_first_result(work)
        return _Attempt(encode(value), fingerprints.sources(), first_chunk)
    except (Exception, SystemExit) as error:
        if not faults.is_internal(error):
            return _Attempt(error=_blame(where, error))
        traceback.print_exc()
        what = f"In {where}: {faults.described(error)}. This is a fault in bothways."
        return _Attempt(error=what, internal=True)


def _blame(where: str, error: BaseException) -> str:
    return f"In {where}{faults.place(error)}: {faults.described(error)}"


def _kind(part: Call) -> Any:
    return "article" if part is _ARTICLE else "claim" if isinstance(part, Claim) else "measurement"


class _StudyState:
    """How far one study has come: its parts that are waiting, under way, done and failed."""

    def __init__(self, engine: Engine, run: StudyRun) -> None:
        self.engine, self.run, self.name = engine, run, run.study.name
        with faults.as_bad_input(partial(_blame, f"{self.name}, its claims")):
            self.calls = run.calls()
        # A part is unfinished until it has a value or an error. It is waiting until it starts.
        self.unfinished = [c for c in self.calls if engine.checking or not isinstance(c, Claim)]
        self.unfinished.append(_ARTICLE)
        self.values: dict[Call, bytes] = {}
        self.errors: dict[Call, _Attempt] = {}
        self.section = Section(id=self.name, title=run.study.title, blocks=[])
        self._started: set[Call] = set()
        self._keys: dict[Call, tuple[str, str, str]] = {}
        self._sources: dict[str, str] = {}

    def recall(self) -> None:
        """Find each call's place in the store, and on resuming take the work that is there."""
        if not (store := self.engine.store):
            return
        for call in self.unfinished[:-1]:
            inputs = (self.run.seed, self.run.settings.model_dump(), call)
            digests = fingerprints.fingerprint("call", (*inputs, fingerprints.installation()))
            self._keys[call] = self.name, f"{_kind(call)} {call.names[0]}", json.dumps(digests)
            # Work is as stale as any measurement that it was given.
            usable = self.engine.resume and all(needed in self.values for needed in call.needs)
            if usable and (kept := store.get(*self._keys[call])):
                self.values[call] = kept[0]
                self._sources |= kept[1]
                self.unfinished.remove(call)
        self._sources = fingerprints.sources() | self._sources

    def start_ready_parts(self) -> dict[Call, Callable[[], Any]]:
        """The work of each part that now has all that it needs. Any that never can is failed."""
        ready: dict[Call, Callable[[], Any]] = {}
        for part in [part for part in self.unfinished if part not in self._started]:
            if part is _ARTICLE and self.unfinished == [_ARTICLE]:
                # An article can word a claim that raised, but not a missing measurement.
                if all(isinstance(failed, Claim) for failed in self.errors):
                    ready[part] = partial(self.run.section, self.findings())
                else:
                    self.unfinished.remove(part)
            elif failed := next((needed for needed in part.needs if needed in self.errors), None):
                error = f"{part.names[0]} needs {failed.names[0]}, which raised an error."
                self.record(part, _Attempt(error=f"In {self.name}: {error}"))
            elif part is not _ARTICLE and all(needed in self.values for needed in part.needs):
                method: Any = self.run.judge if isinstance(part, Claim) else self.run.measure
                ready[part] = partial(method, part, self._measured(part.needs))
        self._started |= ready.keys()
        return ready

    def record(self, part: Call, attempt: _Attempt) -> None:
        """Mark the part as finished, and keep its value or its error."""
        self.unfinished.remove(part)
        if attempt.error:
            self.errors[part] = attempt
        elif part is _ARTICLE:
            self.section = decode(attempt.content)
            self.engine.on_section(self.section)
        else:
            self.values[part] = attempt.content
            # A part may rest on a file that was read for an earlier one, so the files add up.
            self._sources = attempt.sources | self._sources
            if self.engine.store:
                self.engine.store.put(*self._keys[part], attempt.content, self._sources)

    def records(self) -> list[CheckRecord]:
        """Those of all the claims, judged or not, in the order in which they were stated."""
        records = []
        for claim in (call for call in self.calls if isinstance(call, Claim)):
            if claim in self.values:
                records += decode(self.values[claim])
            elif claim in self.errors:
                records += self.run.unjudged(claim, Unjudged.RAISED, self.errors[claim].error)
            else:
                records += self.run.unjudged(claim, Unjudged.NOT_CHECKED, "Checks were left out.")
        return records

    def findings(self) -> Findings:
        checks = {record.id.removeprefix(f"{self.name}/"): record for record in self.records()}
        taken = [call for call in self.calls if call in self.values and not isinstance(call, Claim)]
        return Findings(checks, self._measured(taken))

    def failures(self) -> list[Failure]:
        ids = {call: f"{self.name}/{call.names[0]}" for call in self.calls} | {_ARTICLE: self.name}
        return [
            Failure(id=id, part=_kind(part), error=failed.error, internal=failed.internal)
            for part, id in ids.items()
            if (failed := self.errors.get(part))
        ]

    def _measured(self, measurements: Sequence[Call]) -> dict[str, Any]:
        return {each.names[0]: decode(self.values[each]) for each in measurements}


@dataclass
class _Scheduler:
    """Gives the ready parts of all the studies to one pool, until none is left."""

    pool: runner.Pool
    studies: list[_StudyState]
    comparing_seconds: float = 0.0

    def run(self) -> None:
        for study in self.studies:
            self._advance(study)
        self.pool.finish()

    def _advance(self, study: _StudyState) -> None:
        """Submit the study's ready parts. Each calls this again when it has finished."""
        for part, work in study.start_ready_parts().items():
            where = f"{study.name}, {part.names[0]}"
            then = partial(self._receive, study, part, where)
            self.pool.submit(partial(_attempt, where, work), then, agrees=partial(self._same, work))
        total = sum(len(each.calls) + 1 for each in self.studies)
        left = sum(len(each.unfinished) for each in self.studies)
        runner.progress("Working", total - left, total)

    def _receive(self, study: _StudyState, part: Call, where: str, future: Future[Any]) -> None:
        # ``_attempt`` returns every error of the work, so an exception is a worker's death.
        death = future.exception()
        study.record(part, _Attempt(error=f"In {where}: {death}") if death else future.result())
        self._advance(study)

    def _same(self, work: Callable[[], Any], theirs: _Attempt) -> bool:
        """Whether the caller gets what a worker got. Work in chunks is compared by its first."""
        started = perf_counter()
        try:
            if theirs.first_chunk is not None:
                return workers.agrees(theirs.first_chunk, partial(workers.first_result, work))
            if theirs.error:
                # The error stands only if the caller meets one too.
                return bool(_attempt("", work).error)
            if self.comparing_seconds > COMPARING_SECONDS:
                return True
            value = decode(theirs.content)
            same = workers.agrees(workers.contents(value), lambda: decode(encode(work())))
        except (Exception, SystemExit):
            return False
        self.comparing_seconds += perf_counter() - started
        return same
