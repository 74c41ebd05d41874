"""An experiment's work on disk: kept as it comes, and reused only while it is still right.

The chunks of one method that were made by one state of the code are a *version*. For each method,
an *index* says which version belongs to each fingerprint of the code. Nothing is deleted, so
experiments can share a store, and going back to earlier code finds its work again.

A chunk is reused only if it passes two tests. The fingerprints of the code, of the condition's
values and of the files that it read must be unchanged, which catches an edit that shows in few
replications. And a recomputed sample must agree, which catches a change that no fingerprint sees.

Each part of a run has a file of its own, of the same kind. A whole run copies from those files what
passes both tests. Each part is tested by itself, since it may have run on a machine of its own.

A store may stand for days of computing, so it is not tied to the version of bothways. The words and
digests that name its records are those of 0.2.0, and must stay as they are.
"""

import copy
import hashlib
import json
import math
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bothways import runner
from bothways.experiments.dry_run import with_each_value
from bothways.experiments.outputs import Chunk, changed_outputs, combined
from bothways.experiments.replications import Replicator, fingerprints_of_values, without_faults
from bothways.runner import Seed, Stream, fingerprints, serialization
from bothways.runner.stores import Store

FILE = "bothways-experiment.sqlite"
PART_FILE = "bothways-experiment-part-{}-of-{}.sqlite"
FORMAT = "1"
INDEX_FORMAT, INDEX_FORMAT_OF_0_2 = "2", "1"
"""The formats of an entry in the index. The older one has fingerprints of another kind."""

Piece = Chunk
"""The name under which 0.2.0 stored a chunk, and by which it is looked up when it is read."""

CHECKED, CHECKING_SECONDS = 16, 0.01
"""Of each cell, up to this many first replications are recomputed, if they take no longer. Both are
chosen so that resuming costs little."""

MIGRATION_SAMPLE = 300
"""The fits of each method that are recomputed where there is no fingerprint to go by. They miss a
change to one fit in twenty, such as that from a test at 5% to one at 10%, with a chance of 2·10⁻⁷.
"""

CellKey: TypeAlias = tuple[int, str]
"""The index of a condition, and the name of a method."""

Chunks: TypeAlias = dict[CellKey, list[Chunk]]


def store_in(folder: str | os.PathLike[str], part: tuple[int, int] | None = None) -> Store:
    if Path(folder).exists() and not Path(folder).is_dir():
        raise NotADirectoryError(f"store must be a folder, but {folder} is a file.")
    return Store(Path(folder, PART_FILE.format(*part) if part else FILE))


def seed_for(rng: Seed, store: Store | None) -> Stream:
    """With no ``rng``, a store keeps the seed of its first such run, so that the next goes on."""
    if rng is not None or store is None:
        return Stream.of(rng)
    if not (kept := store.get("experiments", "seed", FORMAT)):
        store.put("experiments", "seed", FORMAT, b"%d" % (fresh := Stream.of(None)).seed, {})
        return fresh
    return Stream(int(kept[0]))


def worker_died(error: ChildProcessError, where: str) -> Exception:
    return ChildProcessError(
        f"{error} That happened again{where}, and could not be traced to a fit. Look at generate, "
        "or on a cluster at the methods too."
    )


class ChunkStore:
    """One run's use of a store.

    It must be made before any of the user's code has run, since running may change that code's
    caches and so its fingerprints. ``recall`` must be called after the dry run.
    """

    def __init__(
        self, store: Store, replicators: Sequence[Replicator], jobs: int | None, timeout: float
    ) -> None:
        self.store, self.replicators, self.jobs, self.timeout = store, replicators, jobs, timeout
        # The script and the modules that it has imported are covered by the fingerprints.
        self._imported = {p for p in fingerprints.sources() if p.endswith((".py", ".so", ".pyd"))}
        with fingerprints.reading():
            self._code = self._fingerprints()
            self._values = [_digest(values) for values in fingerprints_of_values(replicators)]
        self._conditions: list[str] = []
        self._versions: dict[str, str] = {}
        self._sources: set[str] = set()
        self._file_digest = cache(fingerprints.file_digest)

    def recall(
        self, replicators: Sequence[Replicator], most: int, files: list[str], tell: Any
    ) -> Chunks:
        """The stored chunks that start below replication ``most``, and pass both tests.

        The ``replicators`` now know their estimands. ``tell`` is told why any work is done again.
        """
        self.replicators, self.tell = replicators, tell
        self._conditions = list(map(_name_of, replicators))
        found: Chunks = {}
        for method, later in self._fingerprints().items():
            # A module that a function imports itself can be seen only once the function has run.
            self._code[method] = later | self._code[method]
            modules = (sys.modules.get(key.removeprefix("the module ")) for key in later)
            self._imported.update(getattr(module, "__file__", "") for module in modules)
            self._versions[method] = self._version_of(method)
            found |= self._unchanged(method, most, self._versions[method])
        for method in self._refuted(found):
            self.tell(
                f"The method {method!r} no longer gives its stored numbers, so something that it "
                "or generate uses has changed. It is run again."
            )
            self._versions[method] = _digest(self._code[method], self._versions[method])
            self._enter(method, self._code[method], self._versions[method])
            found = {cell: chunks for cell, chunks in found.items() if cell[1] != method}
        for method in self._versions:
            found |= self._migrated(method, files)
        if self.store.path.name == FILE:
            self._gather(found, most)
        return found

    def _refuted(self, found: Chunks) -> list[str]:
        """The methods that do not give these numbers now.

        One cell that differs condemns the method's others, where a change may be harder to see.
        """
        sound = {cell: [p for c in found[cell] for p in without_faults(c)] for cell in found}
        samples = [(cell, _excerpts(chunks)) for cell, chunks in sound.items() if chunks]
        agreed = self._map(partial(_reproduces, CHECKING_SECONDS), samples)
        return sorted({cell[1] for (cell, _), ok in zip(samples, agreed, strict=True) if not ok})

    def _gather(self, found: Chunks, most: int) -> None:
        """Add to ``found``, and to the store, what it lacks and the parts in its folder have."""
        foreign = []
        for path in sorted(self.store.path.parent.glob(PART_FILE.format("*", "*"))):
            offered: Chunks = {}
            part = copy.copy(self)
            part.store, part._sources = Store(path), set()
            for method, code in self._code.items():
                if entry := part._entries(method, INDEX_FORMAT).get(_digest(code)):
                    offered |= part._unchanged(method, most, entry[1])
                else:
                    foreign.append((path.name, method))
            new = {cell: _beyond(found.get(cell, []), offered[cell]) for cell in offered}
            new = {cell: chunks for cell, chunks in new.items() if chunks}
            # To recompute every cell of every part could cost as much as the whole run did.
            indices = sorted({index for index, _ in new})
            tried = {indices[at] for at in with_each_value([self.replicators[i] for i in indices])}
            refuted = self._refuted({cell: new[cell] for cell in new if cell[0] in tried})
            foreign += [(path.name, method) for method in refuted]
            for cell in (cell for cell in new if cell[1] not in refuted):
                found.setdefault(cell, []).extend(new[cell])
                for chunk in new[cell]:
                    self.keep(cell, chunk, part._sources)
        if foreign:
            self.tell(
                f"{len(dict(foreign)):,} part(s) lack work that was made with this seed, code and "
                f"settings, and no other is used. The first is {foreign[0][0]}, for the method "
                f"{foreign[0][1]!r}."
            )

    def keep(self, cell: CellKey, chunk: Chunk, files: Iterable[str]) -> None:
        """Store a chunk, with the digests of the ``files`` that it may have read."""
        index, method = cell
        others = (path for path in files if path not in self._imported)
        sources = {path: digest for path in others if (digest := self._file_digest(path))}
        name = f"{self._conditions[index]} {self._values[index]} {chunk.start} {chunk.stop}"
        owner = self._owner(method, self._versions[method])
        self.store.put(owner, name, FORMAT, serialization.encode(chunk), sources)

    def close(self) -> None:
        """Enter the code, as the run has left it, in the index under the same versions.

        Running changes the code's own caches and counters, and the estimators that it refits. That
        is no edit, and the next run in this process starts from there.
        """
        for method, code in self._fingerprints().items():
            if code != self._code[method] and code.keys() <= self._code[method].keys():
                self._enter(method, code, self._versions[method])

    def _fingerprints(self) -> dict[str, dict[str, str]]:
        """For each method, a digest of each named thing that it or ``generate`` can reach."""
        first, fingerprint = self.replicators[0], fingerprints.fingerprint
        common = fingerprint("generate", first.generate) | {"NumPy": np.__version__}
        own = {m.name: fingerprint(f"method {m.name}", m.function) for m in first.methods}
        # One name may stand for different things in the two, if they come from different scripts.
        return {
            name: common | {key: common.get(key, "") + digest for key, digest in code.items()}
            for name, code in own.items()
        }

    def _index(self, method: str) -> str:
        """The name of a method's index. Each seed has one of its own."""
        first = self.replicators[0]
        return f"editions {_digest(method, first.seed.seed, first.seed.path, first.batched)}"

    def _entries(self, method: str, format: str) -> dict[str, Any]:
        """The [fingerprints, version] of an index, by the fingerprints' digest, the latest last."""
        index = self._index(method)
        kept = {name: self.store.get(index, name, format) for name in self.store.names(index)}
        return {name: json.loads(each[0]) for name, each in kept.items() if each}

    def _enter(self, method: str, code: dict[str, str], version: str) -> None:
        content = json.dumps([code, version]).encode()
        self.store.put(self._index(method), _digest(code), INDEX_FORMAT, content, {})

    def _owner(self, method: str, version: str) -> str:
        """The name under which the chunks of a version are kept."""
        return f"pieces {_digest(self._index(method), version)}"

    def _version_of(self, method: str) -> str:
        """The version that belongs to the present code. It is a new one if the code is new."""
        code, entries = self._code[method], self._entries(method, INDEX_FORMAT)
        if (name := _digest(code)) in entries:
            return entries[name][1]
        edits = [
            [k for k in code | old if code.get(k) != old.get(k)] for old, _ in entries.values()
        ]
        if changed := min(edits, key=len, default=None):
            self.tell(
                f"The code has changed since the method {method!r} was stored "
                f"({', '.join(changed[:3])}{', …' * (len(changed) > 3)}), so it is run again."
            )
        self._enter(method, code, name)
        return name

    def _records(self, method: str, version: str) -> Iterator[tuple[int, str, int, Any]]:
        """For each chunk of this run's conditions: its condition, values, start and a loader."""
        owner = self._owner(method, version)
        indices = {digest: index for index, digest in enumerate(self._conditions)}
        for name in self.store.names(owner):
            condition, values, start, _ = name.split()
            if condition in indices:
                load = partial(self.store.get, owner, name, FORMAT)
                yield indices[condition], values, int(start), load

    def _unchanged(self, method: str, most: int, version: str) -> Chunks:
        """A version's chunks whose condition's values and files are as they were.

        A fit that was stopped at another timeout is left out, since it may end in time now.
        """
        found: Chunks = defaultdict(list)
        stored = [each for each in self._records(method, version) if each[2] < most]
        for index, values, _, load in stored:
            if values == self._values[index] and (kept := load()):
                found[index, method] += without_faults(serialization.decode(kept[0]), self.timeout)
                self._sources.update(kept[1])
        if lost := len({index for index, *_ in stored}) - len(found):
            self.tell(
                f"The method {method!r} is run again in {lost:,} condition(s), where a value or "
                "a file that it reads has changed, or its stored work is damaged."
            )
        return found

    def _migrated(self, method: str, files: list[str]) -> Chunks:
        """The chunks that 0.2.0 stored, copied into the present version if a large sample agrees.

        Its latest version that agrees is taken. From then on its work belongs to the present
        version alone, so that a later edit is judged by the fingerprints and not by a sample.
        """
        version, index, refuted = self._versions[method], self._index(method), False
        claimed = self.store.get(index, "migrated", "migrated")
        if claimed and claimed[0].decode() != version:
            return {}
        for old in reversed(self._entries(method, INDEX_FORMAT_OF_0_2)):
            cells, sources = self._chunks_of_0_2(method, old)
            size = max(CHECKED, MIGRATION_SAMPLE // max(len(cells), 1))
            samples = [(key, _sample(self.replicators[key[0]], cells[key], size)) for key in cells]
            if not all(self._map(partial(_reproduces, math.inf), samples)):
                refuted = True
            elif cells:
                self.store.put(index, "migrated", "migrated", version.encode(), {})
                tasks = [(cell, chunk) for cell, chunks in cells.items() for chunk in chunks]
                cells = defaultdict(list)
                for (cell, _), chunk in zip(tasks, self._map(_mended, tasks), strict=True):
                    cells[cell].append(chunk)
                    self.keep(cell, chunk, {*files, *sources})
                return cells
        if refuted:
            self.tell(
                f"The method {method!r} no longer gives its stored numbers, so it is run again."
            )
        return {}

    def _chunks_of_0_2(self, method: str, version: str) -> tuple[Chunks, set[str]]:
        """The chunks for the latest values of each condition that has none yet, and their files."""
        stored = list(self._records(method, version))
        present = {index for index, *_ in self._records(method, self._versions[method])}
        latest = {index: values for index, values, *_ in stored if index not in present}
        cells: Chunks = defaultdict(list)
        sources: set[str] = set()
        for index, values, _, load in stored:
            if values == latest.get(index) and (kept := load()):
                cells[index, method].append(serialization.decode(kept[0]))
                sources.update(kept[1])
        return cells, sources

    def _map(self, work: Callable[..., Any], tasks: Sequence[tuple[CellKey, Any]]) -> list[Any]:
        """``work(replicator, argument)`` for each cell and argument, on the run's workers."""
        results: dict[int, Any] = {}

        def receive(result: tuple[int, Any]) -> None:
            results.update([result])
            runner.progress("Confirming stored work", len(results), len(tasks))

        def lost(item: Any, error: ChildProcessError) -> None:
            raise worker_died(error, self.replicators[tasks[item[0]][0][0]].where)

        if tasks:
            task = partial(_in_cell, work, self.replicators)
            supply = partial(next, enumerate(tasks), None)
            runner.feed(task, supply, receive, jobs=self.jobs, lost=lost)
        return [results[number] for number in range(len(tasks))]


def _name_of(replicator: Replicator) -> str:
    """The name of a condition's work.

    A fixed truth is no part of the work, but the names of its estimands say how that is read. Only
    a condition that shares its random numbers says so, which leaves the others their old names.
    """
    truth, key = replicator.truth, replicator.condition.key
    shared = {replicator.condition.key_without(replicator.common)} - {key}
    return _digest(key, sorted(filter(None, truth.values)), truth.listed, *shared)


def _beyond(known: list[Chunk], offered: list[Chunk]) -> list[Chunk]:
    """Those of the ``offered`` chunks that have a replication which the ``known`` ones lack."""
    lacks = np.ones(max((chunk.stop for chunk in offered), default=0), dtype=bool)
    for chunk in known:
        lacks[chunk.start : chunk.stop] = False
    return [chunk for chunk in offered if lacks[chunk.start : chunk.stop].any()]


def _in_cell(work: Callable[..., Any], replicators: Sequence[Replicator], item: Any) -> Any:
    number, ((index, method), argument) = item
    return number, work(replicators[index].only(method), argument)


def _excerpts(chunks: list[Chunk]) -> list[Chunk]:
    """What is recomputed of a cell: its first replications, the first that raised, and its last."""
    ordered = sorted(chunks, key=lambda chunk: chunk.start)
    first, last = ordered[0], ordered[-1]
    raised = [(int(rows[0]), chunk) for chunk in ordered for rows in chunk.errors.values()]
    singles = dict([*raised[:1], (last.stop - 1, last)])
    opening = combined([first], first.start, min(first.start + CHECKED, first.stop))
    return [opening, *(combined([singles[r]], r, r + 1) for r in singles if r != first.start)]


def _reproduces(seconds: float, replicator: Replicator, excerpts: list[Chunk]) -> bool:
    """Whether the present code gives the stored numbers, in as many as it has the time for.

    An output that differs between two fresh runs, such as a time, cannot show a change. Nor can a
    fit that hangs or crashes now, as one near the timeout may.
    """

    @cache
    def fresh(start: int, stop: int, attempt: int) -> Chunk:
        (chunk,) = replicator.run(start, stop, seconds).values()
        return chunk

    # A batch is made whole, so it is made once for all its excerpts.
    size = replicator.batch_size
    spans = {e: (e.start - e.start % size, e.stop + -e.stop % size) for e in excerpts}
    changed = set()
    for e in excerpts:
        for piece in without_faults(fresh(*spans[e], 0)):
            changed |= (
                changed_outputs(e, piece)
                if piece.start < e.stop and e.start < piece.stop
                else set()
            )
    for span in spans.values() if changed else ():
        changed -= changed_outputs(fresh(*span, 0), fresh(*span, 1))
    return not changed


def _failed_in_0_2(replicator: Replicator, chunk: Chunk) -> Any:
    """Which fits 0.2.0 recorded as failed. For it, any number that was not finite was a failure."""
    if not chunk.key_sets:
        return np.ones(chunk.stop - chunk.start, dtype=bool)
    keys = chunk.key_sets[0]
    judged = [~outputs.worked for outputs in chunk.outputs(keys, replicator.truth, (0, ""))]
    not_finite = [~np.isfinite(chunk.column(key)) for key in keys if key[1] != "df"]
    return np.any(judged + not_finite, axis=0)


def _sample(replicator: Replicator, chunks: list[Chunk], size: int) -> list[Chunk]:
    """Some fits that worked in 0.2.0, spread evenly unless each would cost a whole batch."""
    rows = [np.flatnonzero(~_failed_in_0_2(replicator, chunk)) + chunk.start for chunk in chunks]
    owners, replications = np.repeat(range(len(chunks)), list(map(len, rows))), np.concatenate(rows)
    step = 1 if replicator.batched else max(len(owners) // size, 1)
    chosen = zip(owners[::step][:size].tolist(), replications[::step].tolist(), strict=False)
    return [combined([chunks[owner]], row, row + 1) for owner, row in chosen]


def _mended(replicator: Replicator, chunk: Chunk) -> Chunk:
    """A chunk of 0.2.0 in which each failed fit, with the rest of its batch, has been run again."""
    batches = np.arange(chunk.start, chunk.stop) // replicator.batch_size
    again = np.isin(batches, batches[_failed_in_0_2(replicator, chunk)])
    # The flags change at the start and at the end of each stretch that is run again.
    edges = np.flatnonzero(np.diff(again, prepend=False, append=False)) + chunk.start
    fresh = [c for span in edges.reshape(-1, 2).tolist() for c in replicator.run(*span).values()]
    return combined([*fresh, chunk], chunk.start, chunk.stop)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
