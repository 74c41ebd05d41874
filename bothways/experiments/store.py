"""An experiment's work on disk: kept as it comes, and reused only while it is still right.

The chunks of one method that were made by one state of the code are a *version*. For each method,
an *index* says which version belongs to each fingerprint of the code. Nothing is deleted, so
experiments can share a store, and going back to earlier code finds its work again.

A chunk is reused only if it passes two tests. The fingerprints of the code, of the condition's
values and of the files that it read must be unchanged, which catches an edit that shows in few
replications. And a recomputed sample must agree, which catches a change that no fingerprint sees.

Work comes from three places: the run's own file, the files of its parts, and what 0.2.0 stored.
Each is read by ``_stored`` and put to the second test by ``_refuted``. What passes from the last
two is copied into the run's own version. Each part is tested by itself, since it may have run on a
machine of its own.

A store may stand for days of computing, so it is not tied to the version of bothways. The words and
digests that name its records are those of 0.2.0, and must stay as they are.
"""

import hashlib
import json
import math
import os
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bothways.experiments.dry_run import with_each_value
from bothways.experiments.outputs import Chunk, changed_outputs, joined
from bothways.experiments.replications import Replicator, fingerprints_of_values, without_faults
from bothways.experiments.running import CellKey, RunInProgress
from bothways.inputs import Flags
from bothways.runner import Seed, Stream, fingerprints, serialization
from bothways.runner.stores import Store

FILE = "bothways-experiment.sqlite"
PART_FILE = "bothways-experiment-part-{}-of-{}.sqlite"
FORMAT, FORMAT_OF_0_2 = "2", "1"
"""The formats of a record. In the older one, fingerprints are of another kind, and a chunk is a
``Piece`` whose replications run from a start to a stop. The seed's record has not changed."""

CHECKED, CHECKING_SECONDS = 16, 0.01
"""Of each cell, up to this many first replications are recomputed, if they take no longer. Both are
chosen so that resuming costs little."""

MIGRATION_SAMPLE = 300
"""The fits of each method that are recomputed where there is no fingerprint to go by. They miss a
change to one fit in twenty, such as that from a test at 5% to one at 10%, with a chance of 2·10⁻⁷.
"""

RECORD_NUMBERS = 10**7
"""The most numbers in one record. SQLite takes none of over a gigabyte."""

Cells: TypeAlias = dict[CellKey, Chunk]


def store_in(folder: str | os.PathLike[str], part: tuple[int, int] | None = None) -> Store:
    if Path(folder).exists() and not Path(folder).is_dir():
        raise NotADirectoryError(f"store must be a folder, but {folder} is a file.")
    return Store(Path(folder, PART_FILE.format(*part) if part else FILE))


def seed_for(rng: Seed, store: Store | None) -> Stream:
    """With no ``rng``, a store keeps the seed of its first such run, so that the next goes on."""
    if rng is not None or store is None:
        return Stream.of(rng)
    if not (kept := store.get("experiments", "seed", FORMAT_OF_0_2)):
        kept = b"%d" % Stream.of(None).seed, {}
        store.put("experiments", "seed", FORMAT_OF_0_2, *kept)
    return Stream(int(kept[0]))


class ChunkStore:
    """One run's use of a store, within ``fingerprints.reading``, which gives the ``files_read``.

    It must be made before any of the user's code has run, since running may change that code's
    caches and so its fingerprints. ``in_use`` must be entered after the dry run.
    """

    def __init__(self, store: Store, run: RunInProgress, timeout: float, files_read: Any) -> None:
        self.store, self.run, self.timeout, self._files_read = store, run, timeout, files_read
        # The script and the modules that it has imported are covered by the fingerprints.
        self._imported = {p for p in fingerprints.sources() if p.endswith((".py", ".so", ".pyd"))}
        self._code = self._fingerprints()
        self._values = [_digest(values) for values in fingerprints_of_values(run.replicators)]
        self._versions: dict[str, str] = {}
        self._sources: set[str] = set()  # The files on which the work that was found depends.
        self._file_digest = cache(fingerprints.file_digest)

    @contextmanager
    def in_use(self, most: int) -> Iterator[None]:
        """Give the run what passes both tests below replication ``most``, and keep what it adds."""
        self._conditions = list(map(_name_of, self.run.replicators))
        self._recall(most)
        self.run.keep = self._keep
        for method in self._versions:
            self._migrate(method)
        if self.store.path.name == FILE:
            self._gather(most)
        try:
            yield
        finally:
            # Running changes the code's own caches and counters, and the estimators that it refits.
            # That is no edit, and the next run in this process starts from there.
            for method, code in self._fingerprints().items():
                if code != self._code[method] and code.keys() <= self._code[method].keys():
                    self._enter(method, code)

    def _recall(self, most: int) -> None:
        """Settle each method's version, and take its chunks from the run's own file."""
        found: Cells = {}
        for method, later in self._fingerprints().items():
            # A module that a function imports itself can be seen only once the function has run.
            self._code[method] = later | self._code[method]
            modules = (sys.modules.get(key.removeprefix("the module ")) for key in later)
            self._imported.update(getattr(module, "__file__", "") for module in modules)
            self._find_version(method)
            found |= self._stored(self.store, method, self._versions[method], most)
        for method in (refuted := self._refuted(self._excerpts(found))):
            self.run.tell(
                f"The method {method!r} no longer gives its stored numbers, so something that it "
                "or generate uses has changed. It is run again."
            )
            self._versions[method] = _digest(self._code[method], self._versions[method])
            self._enter(method, self._code[method])
        self._adopt(found, refuted)

    def _gather(self, most: int) -> None:
        """Take what the run lacks and the parts in its folder have."""
        foreign = []
        for path in sorted(self.store.path.parent.glob(PART_FILE.format("*", "*"))):
            part, new = Store(path), {}
            for method, code in self._code.items():
                if not (entry := self._entries(part, method).get(_digest(code))):
                    foreign.append((path.name, method))
                    continue
                for cell, chunk in self._stored(part, method, entry[1], most).items():
                    if len(lacking := self.run.lacking(cell, chunk.rows)):
                        new[cell] = chunk.only(np.isin(chunk.rows, lacking))
            # To recompute every cell of every part could cost as much as the whole run did.
            indices = sorted({index for index, _ in new})
            replicators = [self.run.replicators[index] for index in indices]
            tried = {indices[at] for at in with_each_value(replicators)}
            refuted = self._refuted(self._excerpts({c: new[c] for c in new if c[0] in tried}))
            foreign += [(path.name, method) for method in refuted]
            self._adopt(new, refuted)
        if foreign:
            self.run.tell(
                f"{len(dict(foreign)):,} part(s) lack work that was made with this seed, code and "
                f"settings, and no other is used. The first is {foreign[0][0]}, for the method "
                f"{foreign[0][1]!r}."
            )

    def _migrate(self, method: str) -> None:
        """Take the fits that worked in 0.2.0, if a large sample agrees. The run does the others.

        Its latest version that agrees is taken. From then on its work belongs to the present
        version alone, so that a later edit is judged by the fingerprints and not by a sample.
        """
        version, index, refuted = self._versions[method], self._index(method), []
        claimed = self.store.get(index, "migrated", "migrated")
        olds = self._entries(self.store, method, FORMAT_OF_0_2)
        if not olds or (claimed and claimed[0].decode() != version):
            return
        present = {name.split()[0] for name in self.store.names(self._owner(method, version))}
        for old in reversed(olds):
            cells, samples = {}, []
            found = self._stored(self.store, method, old, math.inf, FORMAT_OF_0_2)
            for cell, chunk in found.items():
                worked = _worked_in_0_2(replicator := self.run.replicators[cell[0]], chunk)
                if worked.any() and self._conditions[cell[0]] not in present:
                    cells[cell] = chunk = chunk.only(worked)
                    # The sample is spread evenly, unless each fit would cost a whole batch.
                    size = max(CHECKED, MIGRATION_SAMPLE // len(found))
                    step = 1 if replicator.batched else max(len(chunk.rows) // size, 1)
                    samples.append(
                        (cell, chunk.only(np.isin(chunk.rows, chunk.rows[::step][:size])))
                    )
            if cells and not (refuted := self._refuted(samples, math.inf)):
                self.store.put(index, "migrated", "migrated", version.encode(), {})
                return self._adopt(cells, [])
        if refuted:
            self.run.tell(
                f"The method {method!r} no longer gives its stored numbers, so it is run again."
            )

    def _adopt(self, cells: Cells, refuted: list[str]) -> None:
        for cell, chunk in cells.items():
            if cell[1] not in refuted and len(chunk.rows):
                self.run.add(cell, chunk)

    def _excerpts(self, cells: Cells) -> list[tuple[CellKey, Chunk]]:
        """What is recomputed of each cell: its first fits, the first that raised, and its last.

        A batch is made whole, so all that the first holds are compared.
        """
        found = []
        for cell, whole in cells.items():
            if len(rows := (chunk := without_faults(whole)).rows):
                size = self.run.replicators[cell[0]].batch_size
                batches = rows // size - rows[0] // size
                opening = batches < -(-CHECKED // size)
                raised = [rows == each[0] for each in chunk.errors.values()]
                singles = {int(batches[kept][0]): kept for kept in (*raised[:1], rows == rows[-1])}
                found += [(cell, chunk.only(kept)) for kept in (singles | {0: opening}).values()]
        return found

    def _refuted(self, samples: list[Any], seconds: float = CHECKING_SECONDS) -> list[str]:
        """The methods that do not give these (cell, chunk) now, each in as many as have the time.

        One cell that differs condemns the method's others, where a change may be harder to see. An
        output that differs between two fresh runs, such as a time, cannot show a change. Nor can a
        fit that hangs or crashes now, as one near the timeout may.
        """
        fresh = self.run.recomputed([(cell, chunk.rows) for cell, chunk in samples], seconds)
        suspects = [
            (cell, new, changed)
            for (cell, old), new in zip(samples, fresh, strict=True)
            if (changed := changed_outputs(old, without_faults(new)))
        ]
        again = self.run.recomputed([(cell, new.rows) for cell, new, _ in suspects], math.inf)
        pairs = zip(suspects, again, strict=True)
        return sorted({c[1] for (c, a, changed), b in pairs if changed - changed_outputs(a, b)})

    def _keep(self, cell: CellKey, chunk: Chunk) -> None:
        """Store a chunk, with the digests of all the files that it may have read.

        A function may read a file once and keep its content, so those of earlier work count too.
        """
        (index, method), files = cell, {*self._files_read, *self._sources} - self._imported
        sources = {path: digest for path in files if (digest := self._file_digest(path))}
        owner = self._owner(method, self._versions[method])
        records = np.arange(len(chunk.rows)) * len(chunk.columns) // RECORD_NUMBERS
        for record in range(records[-1] + 1):
            rows, columns, *rest = vars(chunk.only(records == record)).values()
            name = f"{self._conditions[index]} {self._values[index]} {rows[0]} {zlib.crc32(rows)}"
            content = (rows, list(columns), np.array(list(columns.values())), *rest)
            self.store.put(owner, name, FORMAT, serialization.encode(content), sources)

    def _stored(
        self, store: Store, method: str, version: str, most: float, format: str = FORMAT
    ) -> Cells:
        """A version's fits in the cells whose condition's values and files are as they were.

        A fit that was stopped at another timeout is left out, since it may end in time now.
        """
        indices = {digest: index for index, digest in enumerate(self._conditions)}
        records = [
            (indices[condition], values, kept)
            for name, kept in store.get_all(self._owner(method, version), format).items()
            for condition, values, start, _ in [name.split()]
            if condition in indices and int(start) < most
        ]
        # The digests of values in 0.2.0 are of another kind, so its latest are taken to be right.
        latest = {index: values for index, values, _ in records}
        found: dict[CellKey, list[Chunk]] = defaultdict(list)
        for index, values, kept in records:
            if kept and values == (self._values if format == FORMAT else latest)[index]:
                found[index, method].append(without_faults(_decoded(kept[0]), self.timeout))
                self._sources.update(kept[1])
        if format == FORMAT and (lost := len(latest) - len(found)):
            self.run.tell(
                f"The method {method!r} is run again in {lost:,} condition(s), where a value or "
                "a file that it reads has changed, or its stored work is damaged."
            )
        return {cell: joined(chunks) for cell, chunks in found.items()}

    def _fingerprints(self) -> dict[str, dict[str, str]]:
        """For each method, a digest of each named thing that it or ``generate`` can reach."""
        first, fingerprint = self.run.replicators[0], fingerprints.fingerprint
        common = fingerprint("generate", first.generate) | {"NumPy": np.__version__}
        own = {m.name: fingerprint(f"method {m.name}", m.function) for m in first.methods}
        # One name may stand for different things in the two, if they come from different scripts.
        return {
            name: common | {key: common.get(key, "") + digest for key, digest in code.items()}
            for name, code in own.items()
        }

    def _index(self, method: str) -> str:
        """The name of a method's index. Each seed has one of its own."""
        first = self.run.replicators[0]
        return f"editions {_digest(method, first.seed.seed, first.seed.path, first.batched)}"

    def _entries(self, store: Store, method: str, format: str = FORMAT) -> dict[str, Any]:
        """The [fingerprints, version] of an index, by the fingerprints' digest, the latest last."""
        kept = store.get_all(self._index(method), format)
        return {name: json.loads(each[0]) for name, each in kept.items() if each}

    def _enter(self, method: str, code: dict[str, str]) -> None:
        """Enter this code in the method's index, under its present version."""
        content = json.dumps([code, self._versions[method]]).encode()
        self.store.put(self._index(method), _digest(code), FORMAT, content, {})

    def _owner(self, method: str, version: str) -> str:
        """The name under which the chunks of a version are kept."""
        return f"pieces {_digest(self._index(method), version)}"

    def _find_version(self, method: str) -> None:
        """Find the version that belongs to the present code. It is a new one if the code is new."""
        code, entries = self._code[method], self._entries(self.store, method)
        if (name := _digest(code)) in entries:
            self._versions[method] = entries[name][1]
            return
        edits = [
            [k for k in code | old if code.get(k) != old.get(k)] for old, _ in entries.values()
        ]
        if changed := min(edits, key=len, default=None):
            self.run.tell(
                f"The code has changed since the method {method!r} was stored "
                f"({', '.join(changed[:3])}{', …' * (len(changed) > 3)}), so it is run again."
            )
        self._versions[method] = name
        self._enter(method, code)


def _name_of(replicator: Replicator) -> str:
    """The name of a condition's work.

    A fixed truth is no part of the work, but the names of its estimands say how that is read. Only
    a condition that shares its random numbers says so, which leaves the others their old names.
    """
    truth, key = replicator.truth, replicator.condition.key
    shared = {replicator.condition.key_without(replicator.common)} - {key}
    return _digest(key, sorted(filter(None, truth.values)), truth.listed, *shared)


def _decoded(content: bytes) -> Chunk:
    rows, keys, values, *rest = serialization.decode(
        content, Piece=lambda start, stop, *rest: (np.arange(start, stop), *rest)
    )
    return Chunk(rows, dict(zip(keys, values, strict=True)), *rest)


def _worked_in_0_2(replicator: Replicator, chunk: Chunk) -> Flags:
    """Which fits had worked for 0.2.0, to which any number that is not finite was a failure."""
    if not chunk.key_sets:
        return np.zeros(len(chunk.rows), dtype=bool)
    keys = chunk.key_sets[0]
    judged = [outputs.worked for outputs in chunk.outputs(keys, replicator.truth, (0, ""))]
    return np.all(judged + [np.isfinite(chunk.column(key)) for key in keys if key[1] != "df"], 0)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
