"""The replications of one condition: making each data set, and giving it to every method.

Two things must stay true, since stores, workers and paired comparisons all rely on them.

- A replication's random numbers depend only on the seed, the condition's values and its own number.
  Every method that takes ``rng`` gets the same stream, so its name and position do not matter.
- No fit can affect another. Each gets its own copy of the data and of the condition's values.

One loop serves both kinds of experiment: one that is not batched has batches of one replication.
"""

import copy
import hashlib
import inspect
import math
import random
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Number
from time import perf_counter
from typing import Any, NoReturn

import numpy as np
from numpy.random import Generator

from bothways.experiments.conditions import Condition, at
from bothways.experiments.outputs import NO_TRUTH, Chunk, Recorder, Truth, combined, named_numbers
from bothways.runner import Stream
from bothways.runner.fingerprints import fingerprint
from bothways.runner.streams import Substreams
from bothways.runner.warnings import recorded_warnings

# A batch has the greatest of these sizes whose data fit in BATCH_BYTES, as judged from a batch of
# TRIAL_SIZE. The values are chosen, not derived. They decide which random numbers a replication
# gets, so they must not change.
BATCH_SIZES = (1000, 500, 200, 100, 50, 20, 10, 5, 2)
BATCH_BYTES = 2**25
TRIAL_SIZE = 3

LONGEST_MESSAGE = 300


@dataclass(frozen=True)
class Method:
    """A method, with the ``factors`` of the condition that it requires besides the data."""

    name: str
    function: Callable[..., Any]
    takes_rng: bool = False
    factors: tuple[str, ...] = ()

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
    most ``max_batch`` replications, which a run leaves at its default.
    """

    generate: Callable[..., Any]
    methods: Sequence[Method]
    condition: Condition
    batched: bool
    seed: Stream
    copied: Collection[str]
    truth: Truth = NO_TRUTH
    max_batch: int = BATCH_SIZES[0]

    def only(self, *methods: str) -> "Replicator":
        return replace(self, methods=[each for each in self.methods if each.name in methods])

    @property
    def where(self) -> str:
        return at(self.condition.labels)

    def run(self, start: int, stop: int, seconds: float = math.inf) -> dict[str, Chunk]:
        """Each method's replications from ``start``, up to ``stop`` or until the time is up."""
        size, deadline = self.batch_size, perf_counter() + seconds
        # A batch is made whole even if only a part of it is wanted, and is cut at the end.
        wanted, whole = range(start, stop), range(start - start % size, stop + -stop % size)
        recorders = [(method, Recorder(whole.start, whole.stop)) for method in self.methods]
        data_rng, method_rng = self.generators("data"), self.generators("method")
        prefixes = ("In generate: ", "")
        if self.batched:
            prefixes = ("In generate, for its batch: ", "For its batch: ")
        with recorded_warnings() as warned:
            for first in whole[::size]:
                rows = range(first, first + size)
                data = self.generated(data_rng(first // size), size, first)
                from_generate = _drained(warned, prefixes[0])
                for method, recorder in recorders:
                    rng = method_rng(first // size) if method.takes_rng else None
                    for part, result in self._fits(method, data, rng, rows, wanted):
                        self._record(recorder, method, part, result)
                    if from_generate or warned:
                        for message in from_generate + _drained(warned, prefixes[1]):
                            recorder.warnings[message] += rows
                if perf_counter() > deadline:
                    stop = min(stop, rows.stop)
                    break
        return {method.name: combined([each.chunk()], start, stop) for method, each in recorders}

    def generators(self, use: str) -> Callable[[int], Generator]:
        """A function that gives the generator of a numbered batch, for "data" or a "method"."""
        stream = self.seed.child(self.condition.key, use)
        if self.batched:
            return lambda index: stream.child(index).generator()
        return Substreams(stream).at

    def generated(self, rng: Generator, size: int, replication: int | None = None) -> Any:
        """Call ``generate``, which gets ``size`` only if it is batched."""
        try:
            return self.generate(rng, *[size] * self.batched, **self.values(self.condition.values))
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
        with recorded_warnings():
            used = sum(np.asarray(part).nbytes for part in _leaves(self.data(0, TRIAL_SIZE)))
        room = BATCH_BYTES * TRIAL_SIZE / max(used, 1)
        size = min(self.max_batch, max(size for size in BATCH_SIZES if size <= max(room, 2)))
        # ``rows_of`` tells a batch's own axis by setting it beside a batch of another size.
        return size + (size == TRIAL_SIZE)

    def values(self, names: Collection[str]) -> dict[str, Any]:
        """Some of the condition's values, copied if the user's code could edit them."""
        values, copiers = self.condition.values, self._copiers
        return {name: copiers[name]() if copiers.get(name) else values[name] for name in names}

    @cached_property
    def _copiers(self) -> dict[str, Any]:
        return {name: _copier(self.condition.values[name]) for name in self.copied}

    def fit(self, method: Method, data: Any, rng: Generator | None) -> Any:
        """What the method returns for a copy of ``data``, or else the exception that it raises."""
        own, keywords = _copy(data), self.values(method.factors) if method.factors else {}
        if method.takes_rng:
            keywords["rng"] = rng
        try:
            return method.function(own, **keywords)
        except MemoryError:  # It says nothing about the method, so it is no failed fit.
            raise
        except (Exception, SystemExit) as error:
            return error

    def _fits(
        self, method: Method, data: Any, rng: Generator | None, rows: range, wanted: range
    ) -> list[tuple[range, Any]]:
        """The results for parts of a batch that cover those of its ``rows`` that are ``wanted``.

        A part on which the method raises is halved, until the replications at fault stand alone.
        """
        result = self.fit(method, data, rng)
        if len(rows) == 1 or not isinstance(result, BaseException):
            return [(rows, result)]
        why = "It takes rng, so another try would be another draw. Return NaN for those that fail"
        if not method.takes_rng:
            why = "Neither half of the batch does, so check its axes"
            found, other = [], self._small_batches[3 if len(rows) == 2 else 2]
            for half in (slice(len(rows) // 2), slice(len(rows) // 2, None)):
                if rows[half].start < wanted.stop and wanted.start < rows[half].stop:
                    part = rows_of(data, other, half)
                    found += self._fits(method, part, None, rows[half], wanted)
            worked = [part for part, each in found if not isinstance(each, BaseException)]
            if sum(map(len, worked)) < len(rows):
                return found
        raise ValueError(
            f"The method {method.name!r} raised on a batch of {len(rows):,} replications"
            f"{self.where}: {_described(result)}. {why}."
        ) from result

    @cached_property
    def _small_batches(self) -> dict[int, Any]:
        return {size: self.data(0, size) for size in (2, 3)}

    def _record(self, recorder: Recorder, method: Method, rows: range, result: Any) -> None:
        if isinstance(result, BaseException):
            recorder.errors[_described(result)] += rows
            return
        try:
            numbers = named_numbers(result, self.truth, (len(rows),) if self.batched else ())
        except (TypeError, ValueError) as error:
            raise type(error)(f"The method {method.name!r}{self.where} {error}") from None
        recorder.add(rows, numbers)


def blame(error: BaseException, function: str, where: str) -> NoReturn:
    """Raise the error of a user's function, saying where it came from. No ``sys.exit`` passes."""
    if isinstance(error, SystemExit):
        raise ValueError(f"{function} called sys.exit{where}.") from error
    error.add_note(f"Raised by {function}{where}.")
    raise error


def _described(error: BaseException) -> str:
    return _one_line(f"{type(error).__name__}: {error}".removesuffix(": "))


def _drained(warned: list[str], prefix: str) -> list[str]:
    """Empty a list of warnings, and give each distinct one after a ``prefix``."""
    messages = [prefix + line for line in dict.fromkeys(map(_one_line, warned))] if warned else []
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


def _copier(value: Any) -> Callable[[], Any] | None:
    """A function that makes copies of a condition's value, or None if it needs or allows none.

    Generators within it are shared. A copy of one would give every replication the same numbers,
    where the original gives different data from one seed, and so is refused. SciPy's laws are
    shared too, since they hold nothing to edit and take far longer to copy than to draw from.
    """
    memo: dict[int, Any] = {}
    try:
        if copy.deepcopy(value, memo) is value:
            return None
    except Exception:  # Such as a connection to a database.
        return None
    generators = Generator | np.random.RandomState | random.Random
    shared = {
        id(part): part
        for part in memo.get(id(memo), ())  # There deepcopy lists all that it has copied.
        if isinstance(part, generators) or type(part).__module__.startswith("scipy.stats.")
    }
    return lambda: copy.deepcopy(value, dict(shared))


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
