"""Running an experiment: what is left to do, in tasks of half a second, until it is all done.

The sizes of the tasks follow the clock, and their results come in any order. Neither may change a
number. So each result is only filed under its cell, and the fits are judged once a cell is whole.
"""

import heapq
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import compress, pairwise
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from bothways import runner
from bothways.experiments import measures
from bothways.experiments.dry_run import dry_run, with_each_value
from bothways.experiments.outputs import Chunk, KeySet, Outputs, combined, require_same_keys
from bothways.experiments.replications import TRUTH_OF_DATA, Replicator, faults_in, with_truths
from bothways.experiments.store import CellKey, ChunkStore, worker_died
from bothways.runner import fingerprints, workers

# These values are chosen, not derived, except for FEW_FITS.
MAX_ROWS, MAX_NUMBERS = 50_000_000, 250_000_000
"""The limits on a run's estimates. That many numbers take 2 GB."""

TASK_SECONDS = 0.5
"""About the most work that a kill can lose, for each worker."""

COMPARED, COMPARING_SECONDS = 20, 0.02
"""Up to this many first replications of a condition are compared with a worker's, in this time."""

PILOT, MARGIN, ROUNDED_TO = 500, 1.05, 100
"""With ``precision``, a pilot predicts the replications that are needed. The prediction is raised
by a margin and rounded up, so that another round is seldom needed."""

FEW_FITS = 30
"""Student's quantile is within 5% of the normal one from here on. With two fits it is 6.5 times as
large, and would ask for 42 times the replications that are needed."""


class _WorkItem(NamedTuple):
    """Replications that some methods lack. Items sort so that the conditions advance together."""

    share_done: float
    condition: int
    start: int
    stop: int
    methods: tuple[str, ...]

    @property
    def fits(self) -> int:
        return (self.stop - self.start) * len(_fitted(self.methods))


def _fitted(methods: Sequence[str]) -> list[str]:
    """The user's own methods."""
    return [name for name in methods if name != TRUTH_OF_DATA]


@contextmanager
def workforce(jobs: int | None, timeout: float) -> Iterator[int | None]:
    """The workers and the progress bars for an experiment. It gives the ``jobs`` to go on with.

    Within a study, both are the study's, whose bar counts whole measurements. A timeout there still
    takes one worker, which can be ended.
    """
    with ExitStack() as stack:
        if within := workers.at_work():
            stack.enter_context(runner.watching(lambda *news: None))
        elif not workers.watched():
            stack.enter_context(workers.progress_bars(passing=True))
        if timeout < math.inf or not within:
            jobs = 1 if within else jobs
            stack.enter_context(runner.shared_pool(jobs, preload=[__name__], timeout=timeout))
        yield jobs


class RunInProgress:
    """The chunks of a run so far. ``extend`` adds to them, and ``outputs`` puts them together.

    A condition's replications run from its entry in ``starts``, which is 0 except in a part of a
    run, up to that in ``counts``.
    """

    def __init__(
        self, replicators: Sequence[Replicator], jobs: int | None, store: ChunkStore | None = None
    ) -> None:
        self.replicators, self.jobs, self.store = list(replicators), jobs, store
        self.methods = [method.name for method in replicators[0].methods]
        self.starts, self.counts = [0] * len(replicators), [0] * len(replicators)
        self.notes: list[str] = []
        self.method_keys: dict[str, KeySet] = {}
        self._chunks: dict[CellKey, list[Chunk]] = defaultdict(list)
        self._cell_keys: dict[CellKey, KeySet] = {}
        self._files: list[str] = []
        self._faulty: set[str] = set()
        # With no pace to go by, a task takes all that is left, and stops when its time is up.
        self._paces = [1e-9] * len(replicators)

    def try_out(self, first: int) -> None:
        """Try the experiment. Each condition will have at least ``first`` replications.

        The dry run goes to a worker if there is one, since a fit may hang or crash there too.
        """

        def receive(result: Any) -> None:
            (self.method_keys, pace, notes), read = result
            fingerprints.adopt_files_read(read)
            self._paces = [pace] * len(self.replicators)
            for note in notes:
                self.tell(note)

        def lost(item: int, error: ChildProcessError) -> None:
            raise worker_died(error, " in the first replications")

        _require_room(first * len(self.replicators), [()] * len(_fitted(self.methods)))
        with fingerprints.reading() if self.store else nullcontext(()) as files:
            with workers.alone():
                self.replicators = [each.with_estimands() for each in self.replicators]
            self._compare_workers()
            trial = partial(dry_run, self.replicators)
            work = partial(fingerprints.with_files_read, trial, bool(self.store))
            supply = partial(next, iter([first]), None)
            runner.feed(work, supply, receive, jobs=self.jobs, lost=lost)
        # A function may read a file once and keep its content, which then reaches the workers.
        self._files = list(files)
        _require_room(first * len(self.replicators), self.method_keys.values())
        for outputs in self.expected_outputs():
            measures.measures_of(outputs)  # It refuses an output that has a measure's name.

    def tell(self, note: str) -> None:
        self.notes.append(note)
        print(note, file=sys.stderr)

    def expected_outputs(self) -> Iterator[Outputs]:
        """Outputs with no rows, which show the measures of the methods that have worked."""
        for method, keys in self.method_keys.items():
            yield from combined([], 0, 0).outputs(keys, self.replicators[0].truth, (0, method))

    def _compare_workers(self) -> None:
        """Have the pool give up its workers, unless they get this process's first numbers.

        Each value of each factor is tried, as it may have a branch of its own. The workers go
        first, so that a method which crashes at once does not take this process with it.
        """
        if workers.at_work():
            return
        tried = with_each_value(self.replicators)
        small = {index: replace(self.replicators[index], max_batch=COMPARED) for index in tried}
        items = (_WorkItem(0, index, 0, COMPARED, tuple(self.methods)) for index in small)

        def agrees(result: tuple[_WorkItem, Any]) -> bool:
            theirs = workers.contents(result[1])
            return workers.agrees(theirs, lambda: _first_numbers(small, math.inf, result[0])[1])

        with runner.shared_pool(self.jobs) as pool:
            if pool.has_workers:
                work = partial(_first_numbers, small, COMPARING_SECONDS)
                self._feed(work, partial(next, items, None), lambda result: None, agrees)

    def _feed(self, work: Any, supply: Callable[[], Any], then: Any, agrees: Any = None) -> None:
        def lost(item: _WorkItem, error: ChildProcessError) -> None:
            raise worker_died(error, self.replicators[item.condition].where)

        runner.feed(work, supply, then, jobs=self.jobs, lost=lost, agrees=agrees)

    def recall(self, store: ChunkStore, most: int) -> None:
        """Take from the store what it has of the first ``most`` replications."""
        for cell, chunks in store.recall(self.replicators, most, self._files, self.tell).items():
            for chunk in chunks:
                self._add(cell, chunk)

    def extend_part(self, count: int, part: int, parts: int) -> None:
        """Do one of the ``parts`` into which a run of ``count`` replications is cut.

        The batches are dealt out in turn, condition after condition, so the parts differ by at most
        one. A part's batches of a condition then stand together. A batch that was cut would be made
        by both of its owners, so that is done only if there are too few to go round.
        """
        with workers.alone():
            sizes = [each.batch_size for each in self.replicators]
        if sum(-(-count // size) for size in sizes) < parts:
            sizes = [1] * len(sizes)
        stops, dealt = [], 0
        for index, size in enumerate(sizes):
            batches = -(-count // size)
            hands = [len(range((each - dealt) % parts, batches, parts)) for each in range(part)]
            self.starts[index] = min(size * sum(hands[:-1]), count)
            stops.append(min(size * sum(hands), count))
            dealt += batches
        self.extend(stops, "Fits")
        self.tell(
            f"This is part {part:,} of {parts:,}, and its table has only that share of the "
            "replications. The same run without a part gathers them all."
        )

    def extend(self, counts: Sequence[int], label: str | None = None) -> None:
        """Bring each condition to its count of replications, under a progress bar's ``label``."""
        _require_room(wanted := sum(counts) - sum(self.starts), self.method_keys.values())
        waiting = sorted(item for each in enumerate(counts) for item in self._lacking(*each))
        total = wanted * len(_fitted(self.methods))
        done = total - sum(item.fits for item in waiting)
        if done and not any(self.counts):
            self.tell(f"{done:,} of the {total:,} fits were found in the store.")

        def put_back(item: _WorkItem, start: int) -> None:
            if start < item.stop:
                share = start / counts[item.condition]
                heapq.heappush(waiting, item._replace(share_done=share, start=start))

        def supply() -> _WorkItem | None:
            """About ``TASK_SECONDS`` of the condition that is furthest behind, in whole batches."""
            if not waiting:
                return None
            item = heapq.heappop(waiting)
            size = self.replicators[item.condition].batch_size
            reach = item.start + int(TASK_SECONDS / self._paces[item.condition])
            stop = min((reach // size + 1) * size, item.stop)
            put_back(item, stop)
            return item._replace(stop=stop)

        def receive(result: tuple[_WorkItem, dict[str, Chunk], float, list[str]]) -> None:
            nonlocal done
            item, chunks, seconds, files = result
            for method, chunk in chunks.items():
                self._add((item.condition, method), chunk)
                if label:
                    self._tell_of_faults(method, item.condition, faults_in(chunk))
                if self.store:
                    self.store.keep((item.condition, method), chunk, {*self._files, *files})
            done += item._replace(stop=chunk.stop).fits
            self._paces[item.condition] = seconds / (chunk.stop - chunk.start) + 1e-9
            put_back(item, chunk.stop)  # A task that runs out of time stops early.
            runner.progress(label, done, total)

        if waiting:
            runner.progress(label, done, total)
            self._feed(partial(_perform, self.replicators, bool(self.store)), supply, receive)
        self.counts = list(counts)

    def _tell_of_faults(self, method: str, condition: int, faults: list[str]) -> None:
        """Speak of a method's first, since a run with many is slow, and may be better stopped."""
        if faults and method not in self._faulty:
            self._faulty.add(method)
            self.tell(
                f"The method {method!r}{self.replicators[condition].where} cost a worker "
                f"({faults[0].rstrip('.')}). Each such fit counts as failed, and the run goes on."
            )

    def _lacking(self, condition: int, count: int) -> Iterator[_WorkItem]:
        """The first ``count`` replications, cut wherever the methods that lack them change."""
        lacks = np.ones((len(self.methods), count), dtype=bool)
        lacks[:, : self.starts[condition]] = False
        for row, method in zip(lacks, self.methods, strict=True):
            for chunk in self._chunks[condition, method]:
                row[chunk.start : chunk.stop] = False
        changes = np.flatnonzero(np.diff(lacks).any(axis=0)) + 1
        for start, stop in pairwise([0, *changes.tolist(), count]) if count else ():
            if methods := tuple(compress(self.methods, lacks[:, start])):
                yield _WorkItem(start / count, condition, start, stop, methods)

    def _add(self, cell: CellKey, chunk: Chunk) -> None:
        """File a chunk, if its keys agree with the earlier ones and the truth covers them."""
        method, replicator = cell[1], self.replicators[cell[0]]
        who = f"The method {method!r}{replicator.where}"
        for keys in chunk.key_sets:
            require_same_keys(who, self._cell_keys.setdefault(cell, keys), keys)
            # The estimands may differ between conditions, as when one has more coefficients.
            first = self.method_keys.setdefault(method, keys)
            require_same_keys(who, *([("", output) for _, output in k] for k in (first, keys)))
            replicator.truth.require_for(keys, who)
        self._chunks[cell].append(chunk)

    def outputs(self) -> Iterator[Outputs]:
        """The judged fits of every cell, up to the present counts."""
        # Where a method never worked, it still has a row for each of its measures. Its keys are
        # then those of the first condition in which it did work, whatever the order of the tasks.
        usual = {cell[1]: self._cell_keys[cell] for cell in sorted(self._cell_keys, reverse=True)}
        usual = self.method_keys | usual
        for condition, (start, stop) in enumerate(zip(self.starts, self.counts, strict=True)):
            truth, chunks = self.replicators[condition].truth, self.whole_chunks(condition)
            for method in _fitted(self.methods) if start < stop else ():
                borrowed = usual.get(method) or chunks[method].keys or [("", "estimate")]
                with_truth = [key for key in borrowed if not key[0] or key[0] in truth]
                keys = self._cell_keys.get(cell := (condition, method)) or with_truth or borrowed
                for each in with_truths(chunks, method).outputs(keys, truth, cell):
                    yield replace(each, replications=np.arange(start, stop)) if start else each

    def whole_chunks(self, condition: int) -> dict[str, Chunk]:
        """For each method, one chunk with all the condition's replications so far."""
        found, count = {}, self.counts[condition]
        for method in self.methods:
            chunks = sorted(self._chunks[condition, method], key=lambda chunk: chunk.start)
            found[method] = whole = combined(chunks, self.starts[condition], count)
            # The small chunks are let go, so that the numbers are held only once.
            self._chunks[condition, method] = [whole, *(c for c in chunks if c.stop > count)]
        return found

    def reach(self, targets: Mapping[str, float], most: int, level: float) -> None:
        """Add replications until each error is within its target, or a condition has ``most``."""
        # A mistaken name is refused before the pilot, unless some method has yet to show its keys.
        for name in targets if len(self.method_keys) == len(_fitted(self.methods)) else ():
            measures.require_measure(name, list(self.expected_outputs()))
        counts, label = [min(PILOT, most)] * len(self.counts), "Pilot"
        while counts != self.counts:
            self.extend(counts, label)
            cells, needed = list(self.outputs()), list(counts)
            found = [p for name in targets for p in measures.performances(cells, None, level, name)]
            for each in found:
                count = _needed(each, counts[each.condition], targets[each.measure], most)
                needed[each.condition] = max(needed[each.condition], count)
            counts, label = [min(count, most) for count in needed], "Fits"
        if short := sum(count > most for count in needed):
            self.tell(
                f"{most:,} replications do not give the precision asked for in {short:,} "
                f"condition(s). It would take about {max(needed):,}"
                f"{self.replicators[needed.index(max(needed))].where}."
            )
        if unknown := [each for each in found if math.isnan(each.estimate.se)]:
            first = unknown[0]
            why = "infinite" if math.isinf(first.estimate.value) else "not defined"
            self.tell(
                f"The precision asked for is not reached in {len(unknown):,} case(s) that have no "
                f"Monte Carlo error. The {first.measure} of {first.method!r}"
                f"{self.replicators[first.condition].where} is "
                f"{why if first.used > 1 else f'known from {first.used} fit(s)'}."
            )


def _needed(found: measures.Performance, count: int, target: float, most: int) -> int:
    """The replications that would bring a measure's error, after ``count``, down to ``target``."""
    # Until a rare event has come, the standard error is too small, but not the interval.
    error = max(found.estimate.se, (found.estimate.high - found.estimate.low) / (2 * measures.Z))
    if 0 < found.used < FEW_FITS and count < most and not error <= target:
        return 2 * count
    if not error > target:  # An error that is NaN cannot be brought down.
        return count
    # The error falls as 1/√count. The caps only keep the arithmetic finite.
    needed = min(count * MARGIN * min(error / target, 1e9) ** 2, 1e18)
    return ROUNDED_TO * math.ceil(needed / ROUNDED_TO)


def _require_room(replications: int, key_sets: Collection[KeySet]) -> None:
    """Refuse a run that memory would not hold. ``key_sets`` has each method's keys."""
    rows = replications * sum(len({key[0] for key in keys} - {""}) or 1 for keys in key_sets)
    numbers = replications * sum(map(len, key_sets))
    for count, most, what in ((rows, MAX_ROWS, "rows"), (numbers, MAX_NUMBERS, "numbers")):
        if count > most:
            raise ValueError(
                f"The run would have {count:,} {what} of estimates, over the limit of {most:,}. "
                "Ask for fewer replications or less precision, or split the conditions among runs."
            )


def _perform(replicators: Sequence[Replicator], stored: bool, item: _WorkItem) -> Any:
    """A worker's task. It gives back the item, its chunks, its seconds and the files it read."""
    replicator, started = replicators[item.condition].only(*item.methods), perf_counter()
    with fingerprints.reading() if stored else nullcontext(()) as files:
        chunks = replicator.run(item.start, item.stop, 2 * TASK_SECONDS)
    return item, chunks, perf_counter() - started, list(files)


def _first_numbers(replicators: Mapping[int, Replicator], seconds: float, item: _WorkItem) -> Any:
    """The part of the item that had time, and its numbers. The dry run reports any error."""
    with suppress(Exception):
        chunks = replicators[item.condition].only(*item.methods).run(0, item.stop, seconds)
        numbers = [list(chunk.values) for chunk in chunks.values()]
        return item._replace(stop=chunks[item.methods[0]].stop), numbers
    return item, None
