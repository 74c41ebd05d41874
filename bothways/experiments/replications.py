"""The replications of one condition: making each data set, and giving it to every method.

Two things must stay true, since stores, workers and paired comparisons all rely on them.

- A replication's random numbers depend only on the seed, the condition's values and its own number.
  The values of the ``common`` factors are left out, so those conditions have the same numbers.
  Every method that takes ``rng`` gets the same stream, so its name and position do not matter.
- No fit can affect another. Each gets its own copy of the data and of the condition's values.

One loop, ``Replicator.run``, serves both kinds of experiment: one that is not batched has batches
of one replication. It may go round a million times for a method that takes microseconds, so all
that can be is settled before it, by ``fitter``, or put off until after it, by ``Recorder``.
"""

import copy
import hashlib
import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import pairwise, product, starmap
from numbers import Number
from time import perf_counter
from typing import Any, NoReturn

import numpy as np
from numpy.random import Generator

from bothways.experiments.conditions import Condition, at, copier
from bothways.experiments.measures import grouped
from bothways.experiments.outputs import (
    NO_TRUTH,
    TRUTH,
    Chunk,
    Key,
    KeySet,
    Truth,
    named_numbers,
    tidied,
)
from bothways.inputs import Indices, Vector
from bothways.runner import Stream, steps
from bothways.runner.fingerprints import fingerprint
from bothways.runner.steps import TimedOut, WorkerDied
from bothways.runner.streams import Substreams
from bothways.runner.warnings import recorded_warnings

# A batch has the greatest of these sizes whose data fit in BATCH_BYTES, as judged from a batch of
# TRIAL_SIZE. The values are chosen, not derived. They decide which random numbers a replication
# gets, so they must not change.
BATCH_SIZES = (1000, 500, 200, 100, 50, 20, 10, 5, 2)
BATCH_BYTES = 2**25
TRIAL_SIZE = 3

LONGEST_MESSAGE = 300

_PLAIN = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.bool_})

TRUTH_OF_DATA = "truth(data)"
"""A truth that takes the data is run and stored as one more method, which has this name. So a
change to it runs no fit again, and a new method finds the true values ready."""


@dataclass(frozen=True)
class Method:
    """A method, with the ``factors`` of the condition that it requires besides the data.

    If one call of the ``function`` gives several methods, ``group`` has all their names.
    """

    name: str
    function: Callable[..., Any]
    takes_rng: bool = False
    factors: tuple[str, ...] = ()
    group: tuple[str, ...] = ()

    @classmethod
    def all_of(cls, given: Mapping[Any, Any], factors: Collection[str]) -> list["Method"]:
        """Read ``methods=``, in which a key is a name or a tuple of names."""
        found: dict[str, Method] = {}
        for key, function in given.items():
            group = key if isinstance(key, tuple) else ()
            for name in group or [key]:
                if name in found or name == TRUTH_OF_DATA:
                    raise ValueError(f"The name {name!r} is taken. Give each method its own.")
                found[name] = replace(cls.of(name, function, factors), group=group)
        return list(found.values())

    @classmethod
    def of(cls, name: str, function: Any, factors: Collection[str]) -> "Method":
        """Read from a function's signature what it must be given."""
        if not (isinstance(name, str) and name):
            raise TypeError(f"A method's name must be text, not {name!r}.")
        if not callable(function):
            kind = type(function).__name__
            raise TypeError(f"The method {name!r} must be a function of the data, not a {kind}.")
        try:
            signature = inspect.signature(function)
        except ValueError:  # Some compiled functions have none.
            return cls(name, function)
        further = list(signature.parameters.values())[1:]
        takes_rng = any(each.name == "rng" for each in further)
        required = tuple(p.name for p in further if p.name in factors and p.default is p.empty)
        for each in further:
            factor, default = each.name, each.default
            defaulted = default is not each.empty and each.kind is not each.POSITIONAL_ONLY
            if factor in factors and defaulted and factor not in _bound_keywords(function):
                raise TypeError(
                    f"The method {name!r} has a default for {factor}, which is also a condition, "
                    "so it could mean either value. For the condition's, remove the default, or "
                    f"write lambda data, {factor}: method(data, {factor}={factor}). For the "
                    f"default, write functools.partial(method, {factor}={default!r})."
                )
        try:
            signature.bind(None, **dict.fromkeys([*required, *["rng"] * takes_rng]))
        except TypeError as error:
            raise TypeError(
                f"The method {name!r} cannot be called: {error}. It gets the data as one argument, "
                "and rng or a condition's value if it has a parameter of that name."
            ) from None
        return cls(name, function, takes_rng, required)

    def share_of(self, result: Any) -> Any:
        """This method's part of what its group's function returned. A failure is everyone's."""
        if result is None or (isinstance(result, float) and math.isnan(result)):
            return result
        named = result._asdict() if hasattr(result, "_asdict") else result
        has_keys = hasattr(named, "keys")
        if not (has_keys and self.name in named):
            what = f"the keys {list(named.keys())}" if has_keys else f"a {type(result).__name__}"
            raise ValueError(f"returned {what}, not a mapping with the keys {list(self.group)}.")
        return named[self.name]


def _bound_keywords(function: Any) -> set[str]:
    """The keywords that ``partial`` has fixed, under any decorators."""
    function = inspect.unwrap(function, stop=lambda each: isinstance(each, partial))
    if not isinstance(function, partial):
        return set()
    return {*function.keywords, *_bound_keywords(function.func)}


@dataclass(frozen=True, eq=False)
class Replicator:
    """All that is needed to run any replication of one condition. It can be sent to a worker.

    The condition's values that are named in ``copied`` are copied for each call. A batch holds at
    most ``max_batch`` replications, which a run leaves at its default. That many are known to fit
    in memory if the replicator is ``measured``. ``generate`` does not get the ``withheld`` factors,
    and the random numbers do not depend on the ``common`` ones.
    """

    generate: Callable[..., Any]
    methods: Sequence[Method]
    condition: Condition
    batched: bool
    seed: Stream
    copied: Collection[str]
    truth: Truth = NO_TRUTH
    max_batch: int = BATCH_SIZES[0]
    measured: bool = False
    withheld: Collection[str] = ()
    common: Collection[str] = ()

    def only(self, *methods: str) -> "Replicator":
        """With all its methods it is itself, and so need not measure its batches again."""
        kept = [each for each in self.methods if each.name in methods]
        return self if len(kept) == len(self.methods) else replace(self, methods=kept)

    def with_estimands(self) -> "Replicator":
        """This one, with its first data's truth if that varies. The truth names the estimands."""
        if self.methods[-1].name != TRUTH_OF_DATA:
            return self
        with recorded_warnings():
            truth = self._truth_of(self.methods[-1], self.data(0, TRIAL_SIZE), TRIAL_SIZE)
        return replace(self, truth=truth)

    @cached_property
    def where(self) -> str:
        return at(self.condition.labels)

    def run(self, wanted: Indices, seconds: float = math.inf) -> dict[str, Chunk]:
        """Each method's fits in the ``wanted`` replications, which ascend, until the time is up.

        With a limit on the time, it also ends after a fit that has cost a worker. The next such fit
        would have all this work done again, and none of it would be stored meanwhile.
        """
        size, deadline = self.batch_size, perf_counter() + seconds
        watch, data_rng = steps.current() if seconds < math.inf else None, self.generators("data")
        recorders = {method.name: Recorder(method, self) for method in self.methods}
        # Each function is called once, though it may give several methods.
        groups = grouped(self.methods, lambda method: method.group or method.name).values()
        calls = [(g[0], self.fitter(g[0]), [recorders[m.name] for m in g]) for g in groups]
        in_generate = f"In generate{', for its batch' * self.batched}: "
        in_fit, small = "For its batch: " * self.batched, cache(partial(self.data, 0))
        # A batch is made whole even if only a part of it is wanted, and is cut at the end.
        batches = wanted[np.diff(wanted // size, prepend=-1) > 0] // size
        with recorded_warnings() as warned:
            for index in batches.tolist():
                rows = range(index * size, (index + 1) * size)
                data = self.generated(data_rng(index), size, index)
                from_generate = _drained(warned, in_generate) if warned else []
                for method, fit, group in calls:
                    if method.name == TRUTH_OF_DATA:
                        truths = self._truth_of(method, data, size).values.items()
                        shape = (size,) * self.batched
                        group[0].add(rows, {(name, TRUTH): np.full(shape, v) for name, v in truths})
                    elif size == 1:
                        result = fit(data, rows)
                        for recorder in group:
                            recorder.read(rows, result)
                    else:
                        parts = self._fits(method, fit, data, rows, wanted, small)
                        for part, each in product(parts, group):
                            each.read(*part)
                    if from_generate or warned:
                        for each, said in product(group, from_generate + _drained(warned, in_fit)):
                            each.warnings[said] += rows
                if perf_counter() > deadline or (watch and watch.met):
                    batches = batches[batches <= index]
                    break
        made = np.add.outer(batches * size, np.arange(size)).ravel()
        kept = np.isin(made, wanted, assume_unique=True)
        return {name: recorder.chunk(made).only(kept) for name, recorder in recorders.items()}

    def generators(self, use: str) -> Callable[[int], Generator]:
        """A function that gives the generator of a numbered batch, for "data" or a "method"."""
        stream = self.seed.child(self._stream_name, use)
        if self.batched:
            return lambda index: stream.child(index).generator()
        return Substreams(stream).at

    @cached_property
    def _stream_name(self) -> str:
        return self.condition.key_without(self.common)

    @cached_property
    def _for_generate(self) -> dict[str, Any]:
        return {n: value for n, value in self.condition.values.items() if n not in self.withheld}

    def generated(self, rng: Generator, size: int, replication: int | None = None) -> Any:
        """Call ``generate``, which gets ``size`` only if it is batched."""
        values = self.values(self._for_generate) if self.copied else self._for_generate
        try:
            return self.generate(rng, *[size] * self.batched, **values)
        except (Exception, SystemExit) as error:
            which = "" if self.batched or replication is None else f" in replication {replication}"
            blame(error, "generate", which + self.where)

    def data(self, index: int, size: int) -> Any:
        """The data of batch ``index``, if batches had this ``size``."""
        return self.generated(self.generators("data")(index), size)

    @cached_property
    def batch_size(self) -> int:
        """The replications that are made at once. It does not depend on how many are asked for."""
        if not self.batched:
            return 1
        size = self.max_batch
        if not self.measured:
            with recorded_warnings():
                used = sum(np.asarray(part).nbytes for part in _leaves(self.data(0, TRIAL_SIZE)))
            room = BATCH_BYTES * TRIAL_SIZE / max(used, 1)
            size = min(size, max(size for size in BATCH_SIZES if size <= max(room, 2)))
        # ``rows_of`` tells a batch's own axis by setting it beside a batch of another size.
        return size + (size == TRIAL_SIZE)

    def values(self, names: Collection[str]) -> dict[str, Any]:
        """Some of the condition's values, copied if the user's code could edit them."""
        values, copiers = self.condition.values, self._copiers
        return {name: copiers[name]() if copiers.get(name) else values[name] for name in names}

    @cached_property
    def _copiers(self) -> dict[str, Any]:
        return {name: copier(self.condition.values[name]) for name in self.copied}

    def _truth_of(self, truth: Method, data: Any, size: int) -> Truth:
        """The true values of a batch. No fit is to blame if they cannot be found."""
        try:
            given = truth.function(_copy(data), **self.values(truth.factors))
        except (Exception, SystemExit) as error:
            blame(error, "truth", self.where)
        found = Truth.of(given, self.where, (size,) if self.batched else ())
        if not found.values or (
            self.truth.values and found.values.keys() != self.truth.values.keys()
        ):
            raise ValueError(f"truth{self.where} must give the same estimands for all data sets.")
        for name, value in found.values.items() if self.batched and self.truth.values else ():
            if not (np.ndim(value) or np.array_equal(value, self.truth[name])):
                raise ValueError(
                    f"truth{self.where} gave one number for a whole batch, and another for the "
                    "next. Look for a missing axis, as in x.mean() for x.mean(axis=1)."
                )
        return found

    def fitter(self, method: Method) -> Callable[[Any, range], Any]:
        """``fit(data, rows)`` gives what the method returns, or raises, for a copy of the data."""
        watch, rng_at = steps.current(), self.generators("method") if method.takes_rng else None
        function, factors = method.function, method.factors

        def fit(data: Any, rows: range) -> Any:
            own, keywords = _copy(data), self.values(factors) if factors else {}
            if rng_at:
                keywords["rng"] = rng_at(rows.start // self.batch_size)
            try:
                if watch:
                    step = (self.condition.key, method.name, self.batch_size, rows)
                    return watch.attempt(step, partial(function, own, **keywords))
                return function(own, **keywords) if keywords else function(own)
            except MemoryError:  # It says nothing about the method, so it is no failed fit.
                raise
            except (Exception, SystemExit) as error:
                return error

        return fit

    def _fits(
        self, method: Method, fit: Any, data: Any, rows: range, wanted: Indices, small: Any
    ) -> list[tuple[range, Any]]:
        """The (rows, result) for parts of a batch, which cover its ``rows`` that are ``wanted``.

        A part on which the method raises is halved, until the replications at fault stand alone.
        One that hangs or crashes is cut into single ones at once, as each such try costs a worker.
        ``small(size)`` gives a batch of another size, which shows how the data are cut.
        """
        result = fit(data, rows)
        if len(rows) == 1 or not isinstance(result, BaseException):
            return [(rows, result)]
        why = "It takes rng, so another try would be another draw. Return NaN for those that fail"
        if (fatal := isinstance(result, WorkerDied)) and method.takes_rng:
            why = "It takes rng, so another try would be another draw. Leave out batched=True"
        if not method.takes_rng:
            why = "Neither half of the batch does, so check its axes"
            found, other = [], small(3 if len(rows) == 2 else 2)
            edges = range(len(rows) + 1) if fatal else (0, len(rows) // 2, len(rows))
            for cut in starmap(slice, pairwise(edges)):
                if np.ptp(np.searchsorted(wanted, [rows[cut].start, rows[cut].stop])):
                    own = rows_of(data, other, cut)
                    found += self._fits(method, fit, own, rows[cut], wanted, small)
            worked = [part for part, each in found if not isinstance(each, BaseException)]
            # A batch may be too slow or too large, though none of its replications is.
            if fatal or sum(map(len, worked)) < len(rows):
                return found
        raise ValueError(
            f"The method {method.name!r} raised on a batch of {len(rows):,} replications"
            f"{self.where}: {_described(result)}. {why}."
        ) from result


class Recorder:
    """Notes what one method returns, call by call, and at the end makes a ``Chunk`` of it."""

    def __init__(self, method: Method, replicator: Replicator) -> None:
        self._method, self._replicator = method, replicator
        self.errors: dict[str, list[int]] = defaultdict(list)
        self.warnings: dict[str, list[int]] = defaultdict(list)
        # For each set of keys, the replications and then the numbers of each call that gave it.
        self._calls: dict[KeySet, list[tuple[Any, ...]]] = defaultdict(list)
        self._calls_by_names: dict[Any, list[tuple[Any, ...]]] = {}

    def read(self, rows: range, result: Any) -> None:
        """Note what the method's function returned, or raised, for these ``rows``.

        Reading costs more than a quick method does. But the keys of plain numbers follow from their
        names alone, so of one such number, or of a dict of them, only the first is read.
        """
        if type(result) in _PLAIN and (calls := self._calls_by_names.get(None)):
            return calls.append((rows.start, result))
        flat = type(result) is dict and _PLAIN.issuperset(map(type, result.values()))
        if flat and (calls := self._calls_by_names.get(tuple(result))):
            return calls.append((rows.start, *result.values()))
        if isinstance(result, BaseException):
            return self.errors[_described(result)].extend(rows)
        method, replicator = self._method, self._replicator
        try:
            own = method.share_of(result) if method.group else result
            numbers = named_numbers(own, replicator.truth, (len(rows),) * replicator.batched)
        except (TypeError, ValueError) as error:
            raise type(error)(f"The method {method.name!r}{replicator.where} {error}") from None
        self.add(rows, numbers)
        plain = len(numbers) == len(result) if flat else type(result) in _PLAIN
        if plain and not (method.group or replicator.batched):
            self._calls_by_names[tuple(result) if flat else None] = self._calls[tuple(numbers)]

    def add(self, rows: range, numbers: Mapping[Key, Any]) -> None:
        which = np.arange(rows.start, rows.stop) if self._replicator.batched else rows.start
        self._calls[tuple(numbers)].append((which, *numbers.values()))

    def chunk(self, rows: Indices) -> Chunk:
        """The chunk of these ``rows``, which include all that were noted."""
        columns: dict[Key, Vector] = defaultdict(lambda: np.full(len(rows), np.nan))
        stacked: Any = np.concatenate if self._replicator.batched else np.array
        key_sets = []
        for keys, calls in self._calls.items():
            own, *numbers = map(stacked, zip(*calls, strict=True))
            places = np.searchsorted(rows, own) if len(own) < len(rows) else slice(None)
            for key, column in zip(keys, numbers, strict=True):
                columns[key][places] = column
            alike = Chunk(own, {key: columns[key][places] for key in keys}, [], {}, {})
            judged = alike.outputs(keys, NO_TRUTH, (0, ""))
            if self._method.name != TRUTH_OF_DATA and any(each.worked.any() for each in judged):
                key_sets.append(keys)
        return Chunk(rows, dict(columns), key_sets, tidied(self.errors), tidied(self.warnings))


def blame(error: BaseException, function: str, where: str) -> NoReturn:
    """Raise the error of a user's function, saying where it came from. No ``sys.exit`` passes."""
    if isinstance(error, SystemExit):
        raise ValueError(f"{function} called sys.exit{where}.") from error
    error.add_note(f"Raised by {function}{where}.")
    raise error


def _described(error: BaseException) -> str:
    return _one_line(f"{type(error).__name__}: {error}".removesuffix(": "))


def faults_in(chunk: Chunk, timeout: float | None = None) -> list[str]:
    """The messages of the chunk's fits that hung or crashed.

    Given a ``timeout``, only those of the fits that were stopped at another.
    """
    kinds, same = (
        ([TimedOut], TimedOut.after(timeout)) if timeout else ([TimedOut, WorkerDied], None)
    )
    openings = tuple(f"{kind.__name__}: " for kind in kinds)
    return [m for m in chunk.errors if m.startswith(openings) and m != f"{openings[0]}{same}"]


def without_faults(chunk: Chunk, timeout: float | None = None) -> Chunk:
    """The chunk without the fits that have the messages of ``faults_in``."""
    faulty = [chunk.errors[message] for message in faults_in(chunk, timeout)]
    return chunk.only(~np.isin(chunk.rows, np.concatenate(faulty))) if faulty else chunk


def with_truths(chunks: Mapping[str, Chunk], method: str) -> Chunk:
    """A method's chunk, with the true values of the same replications if they have their own."""
    own = chunks[method]
    return replace(own, columns=own.columns | chunks.get(TRUTH_OF_DATA, own).columns)


def _drained(warned: list[str], prefix: str) -> list[str]:
    """Empty a list of warnings, and give each distinct one after a ``prefix``."""
    messages = [prefix + line for line in dict.fromkeys(map(_one_line, warned))]
    warned.clear()
    return messages


def _one_line(message: str) -> str:
    line = " ".join(message.split())
    return line if len(line) <= LONGEST_MESSAGE else f"{line[:LONGEST_MESSAGE]}…"


class Replay:
    """Makes a finished run's data again, and refuses if they might now be other data.

    Fingerprints see a change to the user's code or values, even one that shows in few replications.
    The first data set sees a change outside them, such as to a file.
    """

    def __init__(self, replicators: Sequence[Replicator]) -> None:
        self._replicators = replicators
        self._data = self._first_data()
        self._code = fingerprint("generate", replicators[0].generate)
        self._values = fingerprints_of_values(replicators)

    def _first_data(self) -> list[bytes]:
        with recorded_warnings():
            return digests(self._replicators[0].data(0, TRIAL_SIZE))

    def data(self, condition: int, replication: int) -> Any:
        replicator = self._replicators[condition]
        code = fingerprint("generate", replicator.generate)
        changed = [name for name in self._code if code.get(name) != self._code[name]]
        if [self._values[condition]] != fingerprints_of_values([replicator]):
            changed.append("a condition's value")
        try:
            if changed or self._first_data() != self._data:
                what = ", ".join(changed) or "a file, or a library's settings"
                raise ValueError(
                    f"What generate uses has changed since the run ({what}), so a replay could "
                    "give other data. Undo the change, or run the experiment again."
                )
            index, row = divmod(replication, replicator.batch_size)
            data = replicator.data(index, replicator.batch_size)
            if replicator.batched:
                return rows_of(data, replicator.data(0, TRIAL_SIZE), row)
            return data
        finally:
            # Running ``generate`` may change its own caches and counters, which is no edit.
            if not changed:
                self._code = fingerprint("generate", replicator.generate)


def fingerprints_of_values(replicators: Sequence[Replicator]) -> list[dict[str, Any]]:
    """Each condition's values by name, with a fingerprint in place of all but numbers."""
    conditions = [each.condition.values for each in replicators]
    distinct = {id(value): value for values in conditions for value in values.values()}
    known = {
        key: repr(value) if isinstance(value, int | float) else fingerprint("value", value)
        for key, value in distinct.items()
    }
    return [{name: known[id(value)] for name, value in values.items()} for values in conditions]


def _copy(data: Any) -> Any:
    """A copy of a data set. The usual kinds avoid ``deepcopy``, which costs as much as a fit."""
    if type(data) is np.ndarray and not data.dtype.hasobject:
        return data.copy("K")
    if type(data) is tuple:
        return tuple(map(_copy, data))
    if type(data) is dict:
        return {name: _copy(part) for name, part in data.items()}
    try:
        return copy.deepcopy(data)
    except TypeError as error:
        raise TypeError(
            f"Each method gets a copy of what generate returns, but that cannot be copied: {error}."
        ) from None


def _leaves(data: Any) -> Iterator[Any]:
    """What the tuples, lists and dicts of ``data`` hold, at any depth."""
    if isinstance(data, dict | tuple | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _leaves(part)
    else:
        yield data


def digests(data: Any) -> list[bytes]:
    """Digests of a data set's numbers. If they differ, two data sets surely do."""
    found = []
    for part in _leaves(data):
        if hasattr(part, "columns"):
            found += digests([part[name] for name in part.columns])
        elif isinstance(part, Number) or hasattr(part, "__array__"):
            array = np.asarray(part)
            found.append(b"" if array.dtype.hasobject else hashlib.sha256(array.tobytes()).digest())
    return found


def rows_of(batch: Any, other: Any, rows: int | slice) -> Any:
    """Some replications of a batch of any structure.

    ``other`` is a batch of another size. What is as long in both, such as a fixed design, is common
    to all replications and stays whole.
    """
    if isinstance(batch, dict):
        return {key: rows_of(batch[key], other[key], rows) for key in batch}
    if isinstance(batch, tuple | list) and len(batch) == len(other):
        make: Callable[..., Any] = getattr(type(batch), "_make", type(batch))
        return make(rows_of(*parts, rows) for parts in zip(batch, other, strict=True))
    if isinstance(batch, list) or np.shape(batch)[:1] != np.shape(other)[:1]:
        return getattr(batch, "iloc", batch)[rows]
    if hasattr(batch, "__dict__") and not callable(batch) and not hasattr(batch, "shape"):
        part = copy.copy(batch)
        vars(part).update(rows_of(vars(batch), vars(other), rows))
        return part
    return batch
