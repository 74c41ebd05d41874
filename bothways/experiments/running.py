"""Running an experiment: what is left to do, in tasks of half a second, until it is all done."""

import heapq
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import Any, NamedTuple

from bothways import runner
from bothways.experiments.archives import Archive, Cell, died
from bothways.experiments.conditions import at
from bothways.experiments.measures import measures_of
from bothways.experiments.outputs import Key, Outputs
from bothways.experiments.pieces import Piece, Tray, joined
from bothways.experiments.rehearsals import first_layout, rehearse, with_each_value
from bothways.experiments.replications import Job
from bothways.runner import provenance
from bothways.runner.stores import Store
from bothways.runner.workers import agrees, contents

MAX_ROWS = 50_000_000
MAX_NUMBERS = 250_000_000
TASK_SECONDS = 0.5
"""About the most work that a kill can lose, for each worker."""

COMPARED, COMPARING_SECONDS = 20, 0.02
"""Up to this many first replications of a condition are compared with a worker's, in this time."""


class _Span(NamedTuple):
    """Replications that some methods lack. The condition that is least far on goes first.

    A ``retried`` span has one method, and was under way when a worker died.
    """

    share_done: float
    place: int
    start: int
    stop: int
    methods: tuple[str, ...]
    retried: bool = False


class _Done(NamedTuple):
    span: _Span
    pieces: dict[str, Piece]
    seconds: float
    files: list[str]


class Work:
    """The pieces of a run so far. ``extend`` adds to them, and ``outputs`` joins them."""

    def __init__(
        self, jobs: Sequence[Job], first: int, most: int, workers: int | None, store: Store | None
    ) -> None:
        """Each condition will have at least ``first`` replications, and at most ``most``."""
        self.jobs, self.workers = jobs, workers
        self.methods = [method.name for method in jobs[0].methods]
        self.counts = [0] * len(jobs)
        self.notes: list[str] = []
        _require_room(first * len(jobs), [()] * len(self.methods))
        self._archive = Archive(store, jobs, self.tell) if store else None
        with _noting(bool(store)) as files:
            self._compare_workers()
            with runner.workers.alone():
                rehearsal = rehearse(jobs, first)
        # A function may read a file once and keep its content, which then reaches the workers.
        self._files = list(files)
        self._first, self._paces = rehearsal.layouts, [rehearsal.pace] * len(jobs)
        self._layouts: dict[Cell, tuple[Key, ...]] = {}
        self._met_later: dict[str, tuple[Key, ...]] = {}
        self._pieces: dict[Cell, list[Piece]] = defaultdict(list)
        _require_room(first * len(jobs), list(self._first.values()))
        for outputs in self._prospects(self._first):
            measures_of(outputs)  # It refuses an output that has a measure's name.
        for note in rehearsal.notes:
            self.tell(note)
        if self._archive:
            for cell, pieces in self._archive.recall(workers, most, self._files).items():
                for piece in pieces:
                    self._add(cell, piece)

    def prospects(self) -> list[Outputs]:
        """Outputs with no rows, which show the measures that the first condition will have."""
        with runner.workers.alone():
            return self._prospects(
                {
                    m: self._first.get(m) or first_layout(self.jobs[0].only([m]))
                    for m in self.methods
                }
            )

    def _prospects(self, layouts: Mapping[str, Sequence[Key]]) -> list[Outputs]:
        empty, truth = Tray().piece(0, 0), self.jobs[0].truth
        return [c for name, keys in layouts.items() for c in empty.outputs(keys, truth, 0, name)]

    def close(self) -> None:
        if self._archive:
            self._archive.close()

    def _compare_workers(self) -> None:
        """Have the crew give up its workers, unless they get the caller's first numbers.

        Each value of each factor is tried, as it may have a branch of its own. The workers go
        first, so that a method which crashes at once does not take the caller with it.
        """
        if runner.workers.at_work():
            return
        small = {p: replace(self.jobs[p], most=COMPARED) for p in with_each_value(self.jobs)}
        spans = (_Span(0, place, 0, COMPARED, tuple(self.methods)) for place in small)

        def same(result: tuple[_Span, Any]) -> bool:
            span, numbers = result
            return agrees(contents(numbers), lambda: _first_numbers(small, math.inf, span)[1])

        with runner.crew(self.workers) as crew:
            if crew.has_workers:
                work = partial(_first_numbers, small, COMPARING_SECONDS)
                self._feed(work, partial(next, spans, None), lambda result: None, same)

    def _feed(
        self,
        work: Callable[[_Span], Any],
        supply: Callable[[], _Span | None],
        then: Callable[[Any], None],
        same: Callable[[Any], bool] | None = None,
    ) -> None:
        """When a worker dies, each of its methods is tried alone, to find the one at fault."""
        retries: list[_Span] = []

        def lost(span: _Span, error: ChildProcessError) -> None:
            if span.retried:
                raise died(error, self.jobs[span.place], *span.methods)
            retries.extend(span._replace(methods=(m,), retried=True) for m in span.methods)

        def next_span() -> _Span | None:
            return retries.pop(0) if retries else supply()

        runner.feed(work, next_span, then, jobs=self.workers, lost=lost, agrees=same)

    def tell(self, note: str) -> None:
        self.notes.append(note)
        print(note, file=sys.stderr)

    def extend(self, counts: Sequence[int], label: str) -> None:
        """Bring each condition to its count of replications."""
        _require_room(sum(counts), list(self._first.values()))
        # In a study, the bar counts whole measurements.
        label = "" if runner.workers.at_work() else label
        waiting = sorted(span for each in enumerate(counts) for span in self._lacking(*each))
        total = sum(counts) * len(self.methods)
        done = total - sum((span.stop - span.start) * len(span.methods) for span in waiting)
        if done and not any(self.counts):
            self.tell(f"{done:,} of the {total:,} fits were found in the store.")

        def put_back(span: _Span, start: int) -> None:
            if start < span.stop:
                share = start / counts[span.place]
                heapq.heappush(waiting, span._replace(share_done=share, start=start))

        def supply() -> _Span | None:
            if not waiting:
                return None
            span = heapq.heappop(waiting)
            job = self.jobs[span.place]
            reach = span.start + int(TASK_SECONDS / self._paces[span.place])
            stop = min((reach // job.batch + 1) * job.batch, span.stop)
            put_back(span, stop)
            return span._replace(stop=stop)

        def receive(result: _Done) -> None:
            nonlocal done
            span = result.span
            for method, piece in result.pieces.items():
                self._add((span.place, method), piece)
                if self._archive:
                    self._archive.keep(span.place, method, piece, {*self._files, *result.files})
                done += piece.stop - piece.start
            self._paces[span.place] = result.seconds / (piece.stop - piece.start) + 1e-9
            put_back(span, piece.stop)
            runner.progress(label, done, total)

        if waiting:
            runner.progress(label, done, total)
            self._feed(partial(_do, self.jobs, bool(self._archive)), supply, receive)
        self.counts = list(counts)

    def outputs(self) -> Iterator[Outputs]:
        # A method that seldom works takes its layout from the first condition in which it did.
        firsts = {cell[1]: self._layouts[cell] for cell in sorted(self._layouts, reverse=True)}
        firsts |= self._first
        for place, (job, count) in enumerate(zip(self.jobs, self.counts, strict=True)):
            for method in self.methods:
                pieces = self._pieces[place, method]
                whole = joined(pieces, count)
                pieces[:] = [whole, *(piece for piece in pieces if piece.stop > count)]
                # Where a method never worked, it still has a row for each of its measures.
                first = firsts.get(method) or tuple(whole.keys) or (("", "estimate"),)
                usual = [k for k in first if not k[0] or _known(job.truth[k[0]])]
                layout = self._layouts.get((place, method)) or usual or first
                yield from whole.outputs(layout, job.truth, place, method)

    def _lacking(self, place: int, count: int) -> Iterator[_Span]:
        steps: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for method in self.methods:
            for piece in self._pieces[place, method]:
                steps[min(piece.start, count)][method] += 1
                steps[min(piece.stop, count)][method] -= 1
        held = dict.fromkeys(self.methods, 0)
        for start, stop in pairwise(sorted({0, count, *steps})):
            held = {method: pieces + steps[start][method] for method, pieces in held.items()}
            if lacking := tuple(method for method, pieces in held.items() if not pieces):
                yield _Span(start / count, place, start, stop, lacking)

    def _add(self, cell: Cell, piece: Piece) -> None:
        method, job = cell[1], self.jobs[cell[0]]
        where = f"The method {method!r}{at(job.condition.labels)}"
        for layout in piece.layouts:
            require_same_keys(where, self._layouts.setdefault(cell, layout), layout)
            # The estimands may differ between conditions, as when one has more coefficients.
            first = self._first.get(method) or self._met_later.setdefault(method, layout)
            outputs = ([("", key[1]) for key in keys] for keys in (first, layout))
            require_same_keys(where, *outputs)
            for estimand, output in layout:
                if output in ("estimate", "low", "high") and not _known(job.truth[estimand]):
                    raise ValueError(_no_truth(where, estimand, job.truth.values))
        self._pieces[cell].append(piece)


def _known(truth: float) -> bool:
    return not math.isnan(truth)


def _no_truth(where: str, estimand: str, truths: Mapping[str, float]) -> str:
    if truths:
        return (
            f"{where} estimates {estimand or 'something unnamed'}, but truth has values only for "
            f"{', '.join(truths)}. Use the same names in both."
        )
    return (
        f"{where} returns an estimate or an interval, whose bias and coverage need the true value. "
        "Give the experiment a truth: a number, or a function of the condition."
    )


def require_same_keys(where: str, first: Sequence[Key], second: Sequence[Key]) -> None:
    if set(first) != set(second):
        one, other = (
            ", ".join(dict.fromkeys(" ".join(filter(None, key)) for key in keys))
            for keys in (first, second)
        )
        raise ValueError(
            f"{where} changed its keys from ({one}) to ({other}). Return the same ones each time, "
            "with NaN for one that is undefined; for a failed fit, raise an exception or return "
            "None."
        )


def _require_room(replications: int, layouts: Sequence[Sequence[Key]]) -> None:
    rows = replications * sum(len({key[0] for key in layout} - {""}) or 1 for layout in layouts)
    numbers = replications * sum(map(len, layouts))
    for count, most, what in ((rows, MAX_ROWS, "rows"), (numbers, MAX_NUMBERS, "numbers")):
        if count > most:
            raise ValueError(
                f"The run would have {count:,} {what} of estimates, over the limit of {most:,}. "
                "Ask for fewer replications or less precision, or split the conditions among runs."
            )


def _noting(files: bool) -> Any:
    return provenance.reading() if files else nullcontext(())


def _do(jobs: Sequence[Job], stored: bool, span: _Span) -> _Done:
    started = perf_counter()
    with _noting(stored) as files:
        pieces = jobs[span.place].only(span.methods).run(span.start, span.stop, 2 * TASK_SECONDS)
    return _Done(span, pieces, perf_counter() - started, list(files))


def _first_numbers(jobs: Mapping[int, Job], seconds: float, span: _Span) -> tuple[_Span, Any]:
    """The part of the span that had time, and its outputs. The rehearsal reports any error."""
    with suppress(Exception):
        pieces = jobs[span.place].only(span.methods).run(span.start, span.stop, seconds).values()
        numbers = [[piece.column(key) for key in piece.keys] for piece in pieces]
        return span._replace(stop=next(iter(pieces)).stop), numbers
    return span, None
