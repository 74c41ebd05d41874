"""Running an experiment: what is left to do, in tasks of half a second, until it is all done.

The sizes of the tasks follow the clock, and their results come in any order. Neither may change a
number. So each result is only filed under its cell, and the fits are judged once a cell is whole.

A task is any set of one condition's replications. So one rule serves a fresh run, a longer one, a
part, and the gaps that a store has left: do the replications that are wanted and not yet held.
"""

import heapq
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bothways import runner
from bothways.experiments import measures, summaries
from bothways.experiments.dry_run import dry_run, with_each_value
from bothways.experiments.measures import grouped
from bothways.experiments.outputs import NO_FITS, Chunk, KeySet, Outputs, joined, require_same_keys
from bothways.experiments.replications import TRUTH_OF_DATA, Replicator, faults_in, with_truths
from bothways.inputs import Indices
from bothways.runner import workers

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


CellKey: TypeAlias = tuple[int, str]
"""The index of a condition, and the name of a method."""


class _Task(NamedTuple):
    """Some methods in some replications. Tasks sort so that the conditions advance together."""

    share_done: float
    condition: int
    methods: tuple[str, ...]
    rows: Indices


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

    ``spans`` are the replications that each condition is to have. ``keep`` is told of each chunk
    that is added, which is how a store gets them.
    """

    def __init__(self, replicators: Sequence[Replicator], jobs: int | None) -> None:
        self.replicators, self.jobs = list(replicators), jobs
        self.methods = [method.name for method in replicators[0].methods]
        self.spans = [range(0)] * len(replicators)
        self.keep: Callable[[CellKey, Chunk], None] = lambda cell, chunk: None
        self.notes: list[str] = []
        self.method_keys: dict[str, KeySet] = {}
        self._chunks: dict[CellKey, list[Chunk]] = defaultdict(list)
        self._cell_keys: dict[CellKey, KeySet] = {}
        self._faulty: set[str] = set()
        # With no pace to go by, a task takes all that is left, and stops when its time is up.
        self._paces = [1e-9] * len(replicators)

    def try_out(self, first: int) -> None:
        """Try the experiment. Each condition will have at least ``first`` replications.

        The dry run goes to a worker if there is one, since a fit may hang or crash there too.
        """

        def receive(result: Any) -> None:
            self.method_keys, pace, notes = result
            self._paces = [pace] * len(self.replicators)
            for note in notes:
                self.tell(note)

        _require_room(first * len(self.replicators), [()] * len(_fitted(self.methods)))
        with workers.alone():
            self.replicators = [each.with_estimands() for each in self.replicators]
        self._compare_workers()
        self._feed(partial(dry_run, self.replicators), iter([first]), receive)
        _require_room(first * len(self.replicators), self.method_keys.values())
        for outputs in self.expected_outputs():
            measures.measures_of(outputs)  # It refuses an output that has a measure's name.

    def tell(self, note: str) -> None:
        self.notes.append(note)
        print(note, file=sys.stderr)

    def expected_outputs(self) -> Iterator[Outputs]:
        """Outputs with no rows, which show the measures of the methods that have worked."""
        for method, keys in self.method_keys.items():
            yield from NO_FITS.outputs(keys, self.replicators[0].truth, (0, method))

    def _compare_workers(self) -> None:
        """Have the pool give up its workers, unless they get this process's first numbers.

        Each value of each factor is tried, as it may have a branch of its own. The workers go
        first, so that a method which crashes at once does not take this process with it.
        """
        if workers.at_work():
            return
        tried = with_each_value(self.replicators)
        small = {index: replace(self.replicators[index], max_batch=COMPARED) for index in tried}
        tasks = (_Task(0, index, tuple(self.methods), np.arange(COMPARED)) for index in small)

        def agrees(result: tuple[_Task, Any]) -> bool:
            theirs = workers.contents(result[1])
            return workers.agrees(theirs, lambda: _first_numbers(small, math.inf, result[0])[1])

        with runner.shared_pool(self.jobs) as pool:
            if pool.has_workers:
                work = partial(_first_numbers, small, COMPARING_SECONDS)
                self._feed(work, tasks, lambda result: None, agrees)

    def _feed(self, work: Any, supply: Any, then: Any, agrees: Any = None) -> None:
        """``runner.feed``, whose ``supply`` may also be an iterator."""

        def lost(task: Any, error: ChildProcessError) -> None:
            placed = isinstance(task, _Task)
            where = (
                self.replicators[task.condition].where if placed else " in the first replications"
            )
            raise ChildProcessError(
                f"{error} That happened again{where}, and could not be traced to a fit. Look at "
                "generate, or on a cluster at the methods too."
            )

        supply = supply if callable(supply) else partial(next, supply, None)
        runner.feed(work, supply, then, jobs=self.jobs, lost=lost, agrees=agrees)

    def recomputed(self, wanted: list[tuple[CellKey, Indices]], seconds: float) -> list[Chunk]:
        """Fresh fits in some rows of some cells, each for at most ``seconds``. None is filed."""
        found = {}

        def receive(result: tuple[_Task, dict[str, Chunk], float]) -> None:
            task, chunks, _ = result
            found.update({((task.condition, m), task.rows.tobytes()): chunks[m] for m in chunks})
            runner.progress("Confirming stored work", len(found), len(wanted))

        self._feed(partial(_perform, self.replicators, seconds), _tasks(wanted), receive)
        return [found[cell, rows.tobytes()] for cell, rows in wanted]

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
        spans, dealt = [], 0
        for size in sizes:
            batches = -(-count // size)
            hands = [len(range((each - dealt) % parts, batches, parts)) for each in range(part)]
            spans.append(range(count)[size * sum(hands[:-1]) : size * sum(hands)])
            dealt += batches
        self.extend(spans, "Fits")
        self.tell(
            f"This is part {part:,} of {parts:,}, and its table has only that share of the "
            "replications. The same run without a part gathers them all."
        )

    def extend(self, spans: Sequence[range], label: str | None = None) -> None:
        """Give each condition its span of replications, under a progress bar's ``label``."""
        _require_room(count := sum(map(len, spans)), self.method_keys.values())
        rows = {span: np.arange(span.start, span.stop, span.step) for span in set(spans)}
        cells = ((index, method) for index in range(len(spans)) for method in self.methods)
        waiting = sorted(_tasks((c, self.lacking(c, rows[spans[c[0]]])) for c in cells))
        total = count * len(_fitted(self.methods))
        done = total - sum(len(task.rows) * len(_fitted(task.methods)) for task in waiting)
        if done and not any(self.spans):
            self.tell(f"{done:,} of the {total:,} fits were found in the store.")

        def put_back(task: _Task, taken: int) -> None:
            if len(left := task.rows[taken:]):
                share = int(left[0]) / spans[task.condition].stop
                heapq.heappush(waiting, task._replace(share_done=share, rows=left))

        def supply() -> _Task | None:
            """About ``TASK_SECONDS`` of the condition that is furthest behind, in whole batches."""
            if not waiting:
                return None
            task = heapq.heappop(waiting)
            size = self.replicators[task.condition].batch_size
            last = task.rows[: int(TASK_SECONDS / self._paces[task.condition]) + 1][-1]
            put_back(task, taken := int(np.searchsorted(task.rows, (last // size + 1) * size)))
            return task._replace(rows=task.rows[:taken])

        def receive(result: tuple[_Task, dict[str, Chunk], float]) -> None:
            nonlocal done
            task, chunks, seconds = result
            for method, chunk in chunks.items():
                self.add((task.condition, method), chunk)
                if label:
                    self._tell_of_faults(method, task.condition, faults_in(chunk))
            done += len(chunk.rows) * len(_fitted(task.methods))
            self._paces[task.condition] = seconds / len(chunk.rows) + 1e-9
            put_back(task, len(chunk.rows))  # A task that runs out of time stops early.
            runner.progress(label, done, total)

        if waiting:
            runner.progress(label, done, total)
            self._feed(partial(_perform, self.replicators, 2 * TASK_SECONDS), supply, receive)
        self.spans = list(spans)

    def _tell_of_faults(self, method: str, condition: int, faults: list[str]) -> None:
        """Speak of a method's first, since a run with many is slow, and may be better stopped."""
        if faults and method not in self._faulty:
            self._faulty.add(method)
            self.tell(
                f"The method {method!r}{self.replicators[condition].where} cost a worker "
                f"({faults[0].rstrip('.')}). Each such fit counts as failed, and the run goes on."
            )

    def lacking(self, cell: CellKey, rows: Indices) -> Indices:
        """Those of the ``rows`` that the cell does not hold yet."""
        held = [chunk.rows for chunk in self._chunks[cell]]
        return rows[~np.isin(rows, np.concatenate(held))] if held else rows

    def add(self, cell: CellKey, chunk: Chunk) -> None:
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
        self.keep(cell, chunk)

    def outputs(self) -> Iterator[Outputs]:
        """The judged fits of every cell, in the present spans."""
        # Where a method never worked, it still has a row for each of its measures. Its keys are
        # then those of the first condition in which it did work, whatever the order of the tasks.
        usual = {cell[1]: self._cell_keys[cell] for cell in sorted(self._cell_keys, reverse=True)}
        usual = self.method_keys | usual
        for condition, span in enumerate(self.spans):
            truth, chunks = self.replicators[condition].truth, self.whole_chunks(condition)
            for method in _fitted(self.methods) if span else ():
                borrowed = usual.get(method) or list(chunks[method].columns) or [("", "estimate")]
                with_truth = [key for key in borrowed if not key[0] or key[0] in truth]
                keys = self._cell_keys.get(cell := (condition, method)) or with_truth or borrowed
                yield from with_truths(chunks, method).outputs(keys, truth, cell)

    def whole_chunks(self, condition: int) -> dict[str, Chunk]:
        """For each method, one chunk with the condition's span of replications."""
        found, span = {}, self.spans[condition]
        for method in self.methods:
            whole = joined(sorted(self._chunks[condition, method], key=lambda c: c.rows[0]))
            # The small chunks are let go, so that the numbers are held only once.
            self._chunks[condition, method] = [whole] if len(whole.rows) else []
            found[method] = whole.only((whole.rows >= span.start) & (whole.rows < span.stop))
        return found

    def reach(self, targets: Mapping[str, float], most: int, level: float) -> None:
        """Add replications until each error is within its target, or a condition has ``most``."""
        # A mistaken name is refused before the pilot, unless some method has yet to show its keys.
        for name in targets if len(self.method_keys) == len(_fitted(self.methods)) else ():
            measures.require_measure(name, list(self.expected_outputs()))
        counts, label = [min(PILOT, most)] * len(self.spans), "Pilot"
        while (spans := list(map(range, counts))) != self.spans:
            self.extend(spans, label)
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
    error = max(found.estimate.se, (found.estimate.high - found.estimate.low) / (2 * summaries.Z))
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


def _tasks(wanted: Iterable[tuple[CellKey, Indices]]) -> Iterator[_Task]:
    """The tasks for some rows of some cells. Methods that want the same rows share their data."""
    for condition, own in grouped(wanted, lambda each: each[0][0]).items():
        for alike in grouped(own, lambda each: each[1].tobytes()).values():
            if len(rows := alike[0][1]):
                yield _Task(0, condition, tuple(method for (_, method), _ in alike), rows)


def _perform(replicators: Any, seconds: float, task: _Task) -> tuple[_Task, Any, float]:
    """A worker's task. It gives back the task, its chunks and the seconds that they took."""
    started = perf_counter()
    chunks = replicators[task.condition].only(*task.methods).run(task.rows, seconds)
    return task, chunks, perf_counter() - started


def _first_numbers(replicators: Mapping[int, Replicator], seconds: float, task: _Task) -> Any:
    """The part of the task that had time, and its numbers. The dry run reports any error."""
    with suppress(Exception):
        chunks = list(_perform(replicators, seconds, task)[1].values())
        return task._replace(rows=chunks[0].rows), [list(c.columns.values()) for c in chunks]
    return task, None
