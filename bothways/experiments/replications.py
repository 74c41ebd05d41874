"""Doing the replications of one condition: making each data set, and giving it to every method."""

import inspect
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways.experiments.conditions import Condition, at
from bothways.experiments.datasets import copied, copier, digests, rows_of, size_in_bytes
from bothways.experiments.outputs import Truth, named_numbers
from bothways.experiments.pieces import Piece, Tray
from bothways.runner import Stream
from bothways.runner.hearing import warnings_heard
from bothways.runner.provenance import fingerprint
from bothways.runner.substreams import Substreams

BATCHES = (1000, 500, 200, 100, 50, 20, 10, 5, 2)
BATCH_BYTES = 2**25
SAMPLE_BATCH = 3
LONGEST_MESSAGE = 300

_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.bool_})


@dataclass(frozen=True)
class Method:
    """A method, with the ``factors`` of the condition that it requires besides the data."""

    name: str
    function: Callable[..., Any]
    takes_rng: bool
    factors: tuple[str, ...]

    @classmethod
    def of(cls, name: str, function: Any, factors: Collection[str]) -> "Method":
        if not (isinstance(name, str) and name):
            raise TypeError(f"A method's name must be text, not {name!r}.")
        if not callable(function):
            raise TypeError(
                f"The method {name!r} must be a function of the data, not a "
                f"{type(function).__name__}."
            )
        try:
            signature = inspect.signature(function)
        except ValueError:  # Some compiled functions have none.
            return cls(name, function, False, ())
        further = list(signature.parameters.values())[1:]
        takes_rng = any(each.name == "rng" for each in further)
        required = tuple(p.name for p in further if p.name in factors and p.default is p.empty)
        for each in further:
            defaulted = each.default is not each.empty and each.kind is not each.POSITIONAL_ONLY
            if each.name in factors and defaulted and each.name not in _bound_keywords(function):
                raise TypeError(
                    f"The method {name!r} has a default for {each.name}, which is also a "
                    "condition, so it could mean either value. For the condition's, remove the "
                    f"default, or write lambda data, {each.name}: method(data, {each.name}="
                    f"{each.name}). For the default, write functools.partial(method, {each.name}="
                    f"{each.default!r})."
                )
        try:
            signature.bind(None, **dict.fromkeys([*required, *["rng"] * takes_rng]))
        except TypeError as error:
            raise TypeError(
                f"The method {name!r} cannot be called: {error}. It gets the data as one argument, "
                "and rng or a condition's value if it has a parameter of that name."
            ) from None
        return cls(name, function, takes_rng, required)


def _bound_keywords(function: Any) -> set[str]:
    """Those that ``partial`` has fixed, under any decorators."""
    function = inspect.unwrap(function, stop=lambda each: isinstance(each, partial))
    if not isinstance(function, partial):
        return set()
    return {*function.keywords, *_bound_keywords(function.func)}


@dataclass(frozen=True, eq=False)
class Job:
    """The work of one condition, which can be sent to a worker.

    A batch holds at most ``most`` replications. A ``strict`` job lets a method's exception through.
    The condition's values that are named in ``uncopied`` are handed out themselves.
    ``replay_guard`` is what ``data`` must find unchanged, once the job has been run.
    """

    generate: Callable[..., Any]
    methods: tuple[Method, ...]
    condition: Condition
    truth: Truth
    batched: bool
    seed: Stream
    most: int = BATCHES[0]
    strict: bool = field(default=False, kw_only=True)
    uncopied: Collection[str] = field(default=(), kw_only=True)
    replay_guard: "ReplayGuard | None" = field(default=None, kw_only=True)

    def only(self, methods: Collection[str]) -> "Job":
        return replace(self, methods=tuple(each for each in self.methods if each.name in methods))

    def run(self, start: int, stop: int, seconds: float = math.inf) -> dict[str, Piece]:
        """Each method's replications from ``start``, up to ``stop`` or until the time is up."""
        trays = [Tray() for _ in self.methods]
        work = self._in_batches if self.batched else self._one_by_one
        with warnings_heard() as heard:
            stop = work(trays, heard, start, stop, perf_counter() + seconds)
        return {m.name: t.piece(start, stop) for m, t in zip(self.methods, trays, strict=True)}

    def data(self, replication: int) -> Any:
        """The data that the methods had in a replication, or an error if they would now differ."""
        with self.replay_guard.unchanged(self) if self.replay_guard else nullcontext():
            return self._data(replication)

    def _data(self, replication: int) -> Any:
        if not self.batched:
            return self.generated(self.generator(replication))
        index, row = divmod(replication, self.batch)
        return rows_of(self._batch(index), self._sample, row)

    def generator(self, index: int) -> Generator:
        """That of the data of a replication or, if there are batches, of a batch."""
        if self.batched:
            return self._stream("data").child(index).generator()
        return Substreams(self._stream("data")).at(index)

    def generated(self, rng: Generator, *size: int) -> Any:
        with self.blaming("generate"):
            return self.generate(rng, *size, **self.values(self.condition.values))

    @cached_property
    def batch(self) -> int:
        """The replications that are made at once. More replications never change it."""
        if not self.batched:
            return 1
        room = BATCH_BYTES * SAMPLE_BATCH / max(size_in_bytes(self._sample), 1)
        size = min(self.most, next((size for size in BATCHES if size <= room), BATCHES[-1]))
        return size + (size == SAMPLE_BATCH)

    @property
    def _sample(self) -> Any:
        return self.generated(self.generator(0), SAMPLE_BATCH)

    def _batch(self, index: int) -> Any:
        return self.generated(self.generator(index), self.batch)

    def _stream(self, use: str) -> Stream:
        return self.seed.child(self.condition.key, use)

    @cached_property
    def _copiers(self) -> dict[str, Callable[[], Any]]:
        values = self.condition.values
        copiers = {name: copier(values[name]) for name in values if name not in self.uncopied}
        return {name: copy for name, copy in copiers.items() if copy}

    def values(self, names: Collection[str]) -> dict[str, Any]:
        """The condition's values. An edit to one must reach no other method or replication."""
        values, copiers = self.condition.values, self._copiers
        return {name: copiers[name]() if name in copiers else values[name] for name in names}

    def _bound(self, method: Method) -> Callable[..., Any]:
        def call(data: Any, **rng: Generator) -> Any:
            return method.function(data, **rng, **self.values(method.factors))

        return call if method.factors else method.function

    def _one_by_one(
        self, trays: list[Tray], heard: list[str], start: int, stop: int, deadline: float
    ) -> int:
        # Every method has the same random numbers, so that neither its name nor its place matters.
        for_data, for_method = (Substreams(self._stream(use)).at for use in ("data", "method"))
        steps = [
            (self._bound(method), method.takes_rng, self._recorder(method, tray), tray)
            for method, tray in zip(self.methods, trays, strict=True)
        ]
        generate, values, editable = self.generate, self.condition.values, self._copiers
        for replication in range(start, stop):
            try:
                data = generate(
                    for_data(replication), **(self.values(values) if editable else values)
                )
            except (Exception, SystemExit):
                with self.blaming("generate", f" in replication {replication}"):
                    raise
            if heard:
                _note(heard, trays, [replication], "In generate: ")
            for function, takes_rng, record, tray in steps:
                own = copied(data)
                try:
                    if takes_rng:
                        result = function(own, rng=for_method(replication))
                    else:
                        result = function(own)
                except (Exception, SystemExit) as error:
                    tray.errors[self._message(error)].append(replication)
                else:
                    record(replication, result)
                if heard:
                    _note(heard, [tray], [replication])
            if perf_counter() > deadline:
                return replication + 1
        return stop

    def _recorder(self, method: Method, tray: Tray) -> Callable[[int, Any], None]:
        """Plain numbers, and dicts of them with names that were met before, take a short way."""
        bare = tray.singles.setdefault((("", "estimate"),), [])
        known: dict[tuple[Any, ...], list[tuple[Any, ...]]] = {}

        def record(replication: int, result: Any) -> None:
            if type(result) in _NUMBERS:
                return bare.append((replication, result))
            flat = type(result) is dict and _NUMBERS.issuperset(map(type, result.values()))
            if flat and (rows := known.get(tuple(result))):
                return rows.append((replication, *result.values()))
            numbers = self._read(method, result, ())
            rows = tray.singles.setdefault(tuple(numbers), [])
            rows.append((replication, *numbers.values()))
            if flat and len(numbers) == len(result):
                known[tuple(result)] = rows

        return record

    def _in_batches(
        self, trays: list[Tray], heard: list[str], start: int, stop: int, deadline: float
    ) -> int:
        size, sample = self.batch, cache(lambda size: self.generated(self.generator(0), size))
        heard.clear()
        for index in range(start // size, -(-stop // size)):
            whole = range(index * size, (index + 1) * size)
            wanted = range(max(start, whole.start), min(stop, whole.stop))
            data = self._batch(index)
            _note(heard, trays, wanted, "In generate, for its batch: ")
            for method, tray in zip(self.methods, trays, strict=True):
                function = self._bound(method)
                if method.takes_rng:
                    rng = self._stream("method").child(index).generator()
                    function = partial(function, rng=rng)
                for rows, result in self._attempts(method, function, data, whole, wanted, sample):
                    kept = range(max(rows.start, start), min(rows.stop, stop))
                    if isinstance(result, BaseException):
                        tray.errors[self._message(result)] += kept
                    else:
                        numbers = self._read(method, result, (len(rows),))
                        table = np.empty((len(numbers), len(rows)))
                        for row, column in zip(table, numbers.values(), strict=True):
                            row[:] = column
                        table = table[:, kept.start - rows.start : kept.stop - rows.start]
                        where = slice(kept.start - start, kept.stop - start)
                        tray.batches.append((tuple(numbers), where, table))
                _note(heard, [tray], wanted, "For its batch: ")
            if perf_counter() > deadline:
                return wanted.stop
        return stop

    def _attempts(
        self,
        method: Method,
        function: Callable[..., Any],
        data: Any,
        rows: range,
        wanted: range,
        sample: Callable[[int], Any],
    ) -> list[tuple[range, Any]]:
        """Results for parts of a batch. One that raises is halved, until the culprits are alone."""
        own = copied(data)
        try:
            return [(rows, function(own))]
        except (Exception, SystemExit) as error:
            message, raised = self._message(error), error
        if len(rows) == 1:
            return [(rows, raised)]
        if not method.takes_rng:
            middle, found, whole = len(rows) // 2, [], True
            other = sample(2 + (len(rows) == 2))
            for half in (slice(middle), slice(middle, None)):
                if rows[half].start < wanted.stop and wanted.start < rows[half].stop:
                    part = rows_of(data, other, half)
                    found += self._attempts(method, function, part, rows[half], wanted, sample)
                else:
                    whole = False
            if not whole or any(isinstance(result, BaseException) for _, result in found):
                return found
        why = (
            "It takes rng, so another try would be another draw. Return NaN for those that fail"
            if method.takes_rng
            else "Neither half of the batch does, so check its axes"
        )
        raise ValueError(
            f"The method {method.name!r} raised on a batch of {len(rows):,} replications"
            f"{at(self.condition.labels)}: {message}. {why}."
        ) from raised

    def _read(self, method: Method, result: Any, shape: tuple[int, ...]) -> dict[Any, Any]:
        try:
            return named_numbers(result, self.truth, shape)
        except (TypeError, ValueError) as error:
            where = f"The method {method.name!r}{at(self.condition.labels)}"
            raise type(error)(f"{where} {error}") from None

    def _message(self, error: BaseException) -> str:
        # A lack of memory says nothing about the method.
        if self.strict or isinstance(error, MemoryError):
            raise error
        return _short(f"{type(error).__name__}: {error}".removesuffix(": "))

    @contextmanager
    def blaming(self, function: str, replication: str = "") -> Iterator[None]:
        """An exception in the block says where it came from, and ``sys.exit`` ends no program."""
        place = f"{replication}{at(self.condition.labels)}"
        try:
            yield
        except SystemExit as error:
            raise ValueError(f"{function} called sys.exit{place}.") from error
        except Exception as error:
            error.add_note(f"Raised by {function}{place}.")
            raise


class ReplayGuard:
    """What made a run's data, so that a replay never shows other data as theirs.

    The fingerprints see a change that shows in few replications, and the first data set sees one
    that is outside the user's code. Running ``generate`` may change its own caches and counters, so
    its fingerprint is taken again after each replay.
    """

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._first = jobs[0]
        self._data = self._first_data()
        self._generate = fingerprint("generate", jobs[0].generate)
        keys = (job.condition.key for job in jobs)
        self._values = dict(zip(keys, fingerprints_of_values(jobs), strict=True))

    def _first_data(self) -> list[bytes]:
        job = self._first
        with warnings_heard():
            return digests(job.generated(job.generator(0), *[SAMPLE_BATCH] * job.batched))

    @contextmanager
    def unchanged(self, job: Job) -> Iterator[None]:
        now = fingerprint("generate", job.generate)
        changed = [name for name in self._generate if now.get(name) != self._generate[name]]
        if [self._values[job.condition.key]] != fingerprints_of_values([job]):
            changed.append("a condition's value")
        try:
            if changed or self._first_data() != self._data:
                what = ", ".join(changed) or "a file, or a library's settings"
                raise ValueError(
                    f"What generate uses has changed since the run ({what}), so a replay could "
                    "give other data. Undo the change, or run the experiment again."
                )
            yield
        finally:
            if not changed:
                self._generate = fingerprint("generate", job.generate)


def fingerprints_of_values(jobs: Sequence[Job]) -> list[dict[str, Any]]:
    """Each condition's values by name, with a fingerprint in place of all but numbers."""
    values = {id(value): value for job in jobs for value in job.condition.values.values()}
    known = {
        key: repr(value) if isinstance(value, int | float) else fingerprint("value", value)
        for key, value in values.items()
    }
    return [{name: known[id(v)] for name, v in job.condition.values.items()} for job in jobs]


def _note(heard: list[str], trays: list[Tray], rows: Collection[int], prefix: str = "") -> None:
    for message in dict.fromkeys(heard):
        for tray in trays:
            tray.warnings[prefix + _short(message)] += rows
    heard.clear()


def _short(message: str) -> str:
    line = " ".join(message.split())
    return line if len(line) <= LONGEST_MESSAGE else f"{line[:LONGEST_MESSAGE]}…"
