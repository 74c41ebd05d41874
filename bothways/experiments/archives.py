"""An experiment's work in a store: kept as it comes, and reused only while it is still right.

The pieces of one method, made by one version of the code, are an *edition*. The store lists, for
each fingerprint of the code, the edition that belongs to it. Nothing is deleted, so experiments can
share a store, and going back to earlier code finds its work again.

Work is reused only if its fingerprint and its files are unchanged, and a recomputed sample agrees.
"""

import hashlib
import json
import math
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from bothways import runner
from bothways.experiments.conditions import at
from bothways.experiments.pieces import Piece, Tray, differences, joined
from bothways.experiments.replications import Job, fingerprints_of_values
from bothways.runner import Seed, Stream, plain, provenance
from bothways.runner.stores import Store

FILE = "bothways-experiment.sqlite"
CODE_FILES = (".py", ".so", ".pyd")
FORMAT = "1"
LISTED, LISTED_BY_0_2 = "2", "1"
"""The formats of an entry in the list of editions. The older has fingerprints of another kind."""

CHECKED, CHECKING_SECONDS = 16, 0.01
"""Of each cell, up to this many first replications are recomputed, if they take no longer."""

MIGRATION_SAMPLE = 300
"""The fits of each method that are recomputed where there is no fingerprint to go by. They miss a
change to one fit in twenty, such as that from a test at 5% to one at 10%, with a chance of 2·10⁻⁷.
"""

Cell = tuple[int, str]
"""The place of a condition, and the name of a method."""


def store_in(folder: str | os.PathLike[str]) -> Store:
    if Path(folder).exists() and not Path(folder).is_dir():
        raise NotADirectoryError(f"store must be a folder, but {folder} is a file.")
    return Store(Path(folder, FILE))


def seed_for(rng: Seed, store: Store | None) -> Stream:
    """With no ``rng``, a store keeps the seed of its first such run, so that the next goes on."""
    if rng is not None or store is None:
        return Stream.of(rng)
    if not (kept := store.get("experiments", "seed", FORMAT)):
        store.put("experiments", "seed", FORMAT, b"%d" % (fresh := Stream.of(None)).seed, {})
        return fresh
    return Stream(int(kept[0]))


def died(error: ChildProcessError, job: Job, method: str) -> ChildProcessError:
    return ChildProcessError(
        f"{error} It was running generate and the method {method!r}{at(job.condition.labels)}."
    )


class Archive:
    """It is made before any of the user's code has run, and ``recall`` is called after some has."""

    def __init__(self, store: Store, jobs: Sequence[Job], tell: Callable[[str], None]) -> None:
        self.store, self.jobs, self.tell = store, jobs, tell
        # The script and the modules that it has imported are covered by the fingerprints.
        self._imported = {path for path in provenance.sources() if path.endswith(CODE_FILES)}
        with provenance.reading():
            self._code = self._fingerprints()
            self._inputs = [_digest(values) for values in fingerprints_of_values(jobs)]
        self._editions: dict[str, str] = {}
        self._file_digest = cache(provenance.file_digest)
        self._places = {self._condition(place): place for place in range(len(jobs))}

    def recall(self, workers: int | None, most: int, files: list[str]) -> dict[Cell, list[Piece]]:
        """The stored pieces that start below replication ``most``, and still hold."""
        found: dict[Cell, list[Piece]] = {}
        for name, later in self._fingerprints().items():
            # A module that a function imports itself can be seen only once the function has run.
            self._code[name] = later | self._code[name]
            modules = (sys.modules.get(key.removeprefix("the module ")) for key in later)
            self._imported.update(getattr(module, "__file__", "") for module in modules)
            self._editions[name] = self._edition_of(name)
            found |= self._pieces(name, most)
        # One cell that fails condemns the method's others, where a change may be harder to see.
        excerpts = {cell: _excerpts(pieces) for cell, pieces in found.items()}
        holds = self._each(partial(_holds, CHECKING_SECONDS), excerpts, workers)
        for name in sorted({name for (_, name), held in holds.items() if not held}):
            self.tell(
                f"The method {name!r} no longer gives its stored numbers, so something that it or "
                "generate uses has changed. It is run again."
            )
            self._editions[name] = _digest(self._code[name], self._editions[name])
            self._list(name, self._code[name], self._editions[name])
            found = {cell: pieces for cell, pieces in found.items() if cell[1] != name}
        for name in self._editions:
            found |= self._migrated(name, workers, files)
        return found

    def keep(self, place: int, method: str, piece: Piece, files: Iterable[str]) -> None:
        """``files`` are those that the work may have read."""
        others = (path for path in files if path not in self._imported)
        sources = {path: digest for path in others if (digest := self._file_digest(path))}
        name = f"{self._condition(place)} {self._inputs[place]} {piece.start} {piece.stop}"
        owner = self._owner(method, self._editions[method])
        self.store.put(owner, name, FORMAT, plain.encode(piece), sources)

    def close(self) -> None:
        """List the code as the run has left it under the same editions.

        Running changes the code's own caches and counters, and the estimators that it refits. That
        is no edit, and the next run in this process starts from there.
        """
        for name, code in self._fingerprints().items():
            if code != self._code[name] and code.keys() <= self._code[name].keys():
                self._list(name, code, self._editions[name])

    def _fingerprints(self) -> dict[str, dict[str, str]]:
        job = self.jobs[0]
        common = provenance.fingerprint("generate", job.generate) | {"NumPy": np.__version__}
        own = {m.name: provenance.fingerprint(f"method {m.name}", m.function) for m in job.methods}
        # One name may stand for different things in the two, if they come from different scripts.
        return {
            name: common | {key: common.get(key, "") + digest for key, digest in code.items()}
            for name, code in own.items()
        }

    def _listing(self, method: str) -> str:
        job = self.jobs[0]
        return f"editions {_digest(method, job.seed.seed, job.seed.path, job.batched)}"

    def _listed(self, method: str, format: str) -> dict[str, Any]:
        """The entries of one format by name, the latest last."""
        listing = self._listing(method)
        kept = {name: self.store.get(listing, name, format) for name in self.store.names(listing)}
        return {name: json.loads(each[0]) for name, each in kept.items() if each}

    def _list(self, method: str, code: dict[str, str], edition: str) -> None:
        content = json.dumps([code, edition]).encode()
        self.store.put(self._listing(method), _digest(code), LISTED, content, {})

    def _owner(self, method: str, edition: str) -> str:
        return f"pieces {_digest(self._listing(method), edition)}"

    def _condition(self, place: int) -> str:
        """The truth is no part of the work, but the names of its estimands say how that is read."""
        job = self.jobs[place]
        return _digest(job.condition.key, sorted(filter(None, job.truth.values)), job.truth.listed)

    def _edition_of(self, method: str) -> str:
        code, listed = self._code[method], self._listed(method, LISTED)
        if (name := _digest(code)) in listed:
            return listed[name][1]
        if listed:
            changes = (
                [key for key in code | old if code.get(key) != old.get(key)]
                for old, _ in listed.values()
            )
            changed = min(changes, key=len)
            self.tell(
                f"The code has changed since the method {method!r} was stored "
                f"({', '.join(changed[:3])}{', …' * (len(changed) > 3)}), so it is run again."
            )
        self._list(method, code, name)
        return name

    def _stored(self, owner: str) -> Iterator[tuple[int, str, int, str]]:
        """The place, inputs, start and name of each piece of this run's conditions."""
        for name in self.store.names(owner):
            condition, inputs, start, _ = name.split()
            if condition in self._places:
                yield self._places[condition], inputs, int(start), name

    def _pieces(self, method: str, most: int) -> dict[Cell, list[Piece]]:
        found: dict[Cell, list[Piece]] = defaultdict(list)
        owner, stale = self._owner(method, self._editions[method]), set()
        for place, inputs, start, name in self._stored(owner):
            if start >= most:
                continue
            if inputs == self._inputs[place] and (kept := self.store.get(owner, name, FORMAT)):
                found[place, method].append(plain.decode(kept[0]))
            else:
                stale.add(place)
        if count := sum((place, method) not in found for place in stale):
            self.tell(
                f"The method {method!r} is run again in {count:,} condition(s), where a value or "
                "a file that it reads has changed, or its stored work is damaged."
            )
        return found

    def _migrated(
        self, method: str, workers: int | None, files: list[str]
    ) -> dict[Cell, list[Piece]]:
        """The pieces that 0.2.0 stored, moved into the present edition if a large sample agrees.

        Its latest edition that agrees is taken. From then on its work belongs to the present
        edition alone, so that a later edit is judged by the fingerprints and not by a sample.
        """
        edition, listing, refuted = self._editions[method], self._listing(method), False
        claimed = self.store.get(listing, "migrated", "migrated")
        if claimed and claimed[0].decode() != edition:
            return {}
        for old in reversed(self._listed(method, LISTED_BY_0_2)):
            cells, sources = self._pieces_of_0_2(method, old)
            size = max(CHECKED, MIGRATION_SAMPLE // max(len(cells), 1))
            samples = {cell: _sample(self.jobs[cell[0]], cells[cell], size) for cell in cells}
            if not all(self._each(partial(_holds, math.inf), samples, workers).values()):
                refuted = True
            elif cells:
                self.store.put(listing, "migrated", "migrated", edition.encode(), {})
                each = {(*cell, index): p for cell in cells for index, p in enumerate(cells[cell])}
                for (place, _, index), piece in self._each(
                    _with_failures_rerun, each, workers
                ).items():
                    cells[place, method][index] = piece
                    self.keep(place, method, piece, {*files, *sources})
                return cells
        if refuted:
            self.tell(
                f"The method {method!r} no longer gives its stored numbers, so it is run again."
            )
        return {}

    def _pieces_of_0_2(self, method: str, edition: str) -> tuple[dict[Cell, list[Piece]], set[str]]:
        """Those that are still wanted, for the latest values of each condition, and their files."""
        owner = self._owner(method, edition)
        stored = list(self._stored(owner))
        latest = {place: inputs for place, inputs, _, _ in stored}
        for place, *_ in self._stored(self._owner(method, self._editions[method])):
            latest.pop(place, None)
        cells: dict[Cell, list[Piece]] = defaultdict(list)
        sources: set[str] = set()
        for place, inputs, _, name in stored:
            if inputs == latest.get(place) and (kept := self.store.get(owner, name, FORMAT)):
                cells[place, method].append(plain.decode(kept[0]))
                sources.update(kept[1])
        return cells, sources

    def _each(
        self, work: Callable[[Job, Any], Any], tasks: Mapping[Any, Any], workers: int | None
    ) -> dict[Any, Any]:
        """``work(job, task)`` for each task, whose key starts with its cell."""
        results: dict[Any, Any] = {}

        def note(result: tuple[Any, Any]) -> None:
            results.update([result])
            runner.progress("Confirming stored work", len(results), len(tasks))

        def lost(item: Any, error: ChildProcessError) -> None:
            raise died(error, self.jobs[item[0][0]], item[0][1])

        if tasks:
            supply = partial(next, iter(tasks.items()), None)
            runner.feed(partial(_in_cell, work, self.jobs), supply, note, jobs=workers, lost=lost)
        return results


def _in_cell(work: Callable[[Job, Any], Any], jobs: Sequence[Job], item: Any) -> tuple[Any, Any]:
    key, task = item
    return key, work(jobs[key[0]].only([key[1]]), task)


def _excerpts(pieces: list[Piece]) -> list[Piece]:
    """The first replications, the first that raised, and the last."""
    ordered = sorted(pieces, key=lambda piece: piece.start)
    first, last = ordered[0], ordered[-1]
    raised = [(piece, int(rows[0])) for piece in ordered for rows in piece.errors.values()]
    singles = {row: piece for piece, row in [*raised[:1], (last, last.stop - 1)]}
    return [
        first.part(first.start, min(first.start + CHECKED, first.stop)),
        *(piece.part(row, row + 1) for row, piece in singles.items() if row != first.start),
    ]


def _holds(seconds: float, job: Job, excerpts: list[Piece]) -> bool:
    """An output that differs between two fresh runs, such as a time, cannot show a change."""

    @cache
    def fresh(start: int, stop: int, attempt: int) -> Piece:
        (piece,) = job.run(start, stop, seconds).values()
        return piece

    # A batch is made whole, so it is made once for all its excerpts.
    size = job.batch
    spans = [(p.start // size * size, -(-p.stop // size) * size) for p in excerpts]
    pairs = zip(excerpts, spans, strict=True)
    changed = {name for stored, span in pairs for name in differences(stored, fresh(*span, 0))}
    if changed:
        changed -= {
            name for span in spans for name in differences(fresh(*span, 0), fresh(*span, 1))
        }
    return not changed


def _failed_in_0_2(job: Job, piece: Piece) -> Any:
    """Which fits 0.2.0 recorded as failed. For it, any number that was not finite was a failure."""
    failed = np.full(piece.stop - piece.start, not piece.layouts)
    for layout in piece.layouts[:1]:
        for outputs in piece.outputs(layout, job.truth):
            failed |= ~outputs.worked
        for key in layout:
            failed |= ~np.isfinite(piece.column(key)) & (key[1] != "df")
    return failed


def _sample(job: Job, pieces: list[Piece], size: int) -> list[Piece]:
    """Fits that worked. They are spread evenly, unless each would cost a whole batch."""
    rows = [np.flatnonzero(~_failed_in_0_2(job, piece)) + piece.start for piece in pieces]
    owners, replications = np.repeat(range(len(pieces)), list(map(len, rows))), np.concatenate(rows)
    step = 1 if job.batched else max(len(owners) // size, 1)
    chosen = zip(owners[::step][:size].tolist(), replications[::step].tolist(), strict=False)
    return [pieces[owner].part(row, row + 1) for owner, row in chosen]


def _with_failures_rerun(job: Job, piece: Piece) -> Piece:
    failed = _failed_in_0_2(job, piece)
    if job.batched:
        batches = np.arange(piece.start, piece.stop) // job.batch
        failed = np.isin(batches, batches[failed])
    # ``joined`` counts from replication 0, so an empty piece stands for those before this one.
    parts, start = [Tray().piece(0, piece.start)], piece.start
    for again, rows in groupby(failed):
        stop = start + len(list(rows))
        kept = replace(piece.part(start, stop), layouts=piece.layouts, warnings=piece.warnings)
        parts += job.run(start, stop).values() if again else [kept]
        start = stop
    whole = joined(parts, piece.stop)
    return replace(whole, start=piece.start, values=whole.values[:, piece.start :].copy())


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
