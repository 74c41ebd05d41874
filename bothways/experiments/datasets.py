"""A replication's data, which may be anything: copied, compared, and cut from a batch."""

import copy
import hashlib
import random
from collections.abc import Callable, Iterator
from numbers import Number
from typing import Any

import numpy as np


def copied(data: Any) -> Any:
    """A copy that a method may edit. The usual kinds skip ``deepcopy``, which costs 2 µs each."""
    kind = type(data)
    if kind is np.ndarray and not data.dtype.hasobject:
        return data.copy("K")
    if kind is tuple:
        return tuple([copied(part) for part in data])
    if kind is dict:
        return {name: copied(part) for name, part in data.items()}
    if kind is float or kind is int:
        return data
    try:
        return copy.deepcopy(data)
    except TypeError as error:
        raise TypeError(
            f"Each method gets a copy of what generate returns, but that cannot be copied: {error}."
        ) from None


def copier(value: Any) -> Callable[[], Any] | None:
    """A function that makes copies of a condition's value, or None if there can be no need or way.

    Generators within it are shared. A copy of one would give every replication the same numbers,
    where the original gives different data from one seed, and so is refused. SciPy's laws are
    shared too, since they hold nothing to edit and take far longer to copy than to draw from.
    """
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return lambda: value.copy("K")
    memo: dict[int, Any] = {}
    try:
        if copy.deepcopy(value, memo) is value:
            return None
    except Exception:  # Such as a connection to a database.
        return None
    generators = np.random.Generator | np.random.RandomState | random.Random
    shared = {
        id(part): part
        for part in memo.get(id(memo), ())  # There deepcopy lists all that it has copied.
        if isinstance(part, generators) or type(part).__module__.startswith("scipy.stats.")
    }
    return None if id(value) in shared else lambda: copy.deepcopy(value, dict(shared))


def parts(data: Any) -> Iterator[Any]:
    """What the tuples, lists and dicts of ``data`` hold."""
    if isinstance(data, dict | tuple | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from parts(part)
    else:
        yield data


def digests(data: Any) -> list[bytes]:
    """Digests of a data set's numbers. Where they differ, two data sets surely do."""
    found = []
    for part in parts(data):
        if hasattr(part, "columns"):
            found += digests([part[name] for name in part.columns])
        elif isinstance(part, Number) or hasattr(part, "__array__"):
            array = np.asarray(part)
            found.append(b"" if array.dtype.hasobject else hashlib.sha256(array.tobytes()).digest())
    return found


def size_in_bytes(data: Any) -> int:
    return sum(np.asarray(part).nbytes for part in parts(data))


def rows_of(batch: Any, other: Any, rows: int | slice) -> Any:
    """Some replications of a batch.

    ``other`` is a batch of another size. What is as long in both, such as a fixed design, is common
    to all replications and stays whole.
    """

    def within(key: Any) -> Any:
        return rows_of(batch[key], other[key], rows)

    if isinstance(batch, dict):
        return {key: within(key) for key in batch}
    if isinstance(batch, tuple | list) and len(batch) == len(other):
        make: Callable[..., Any] = getattr(type(batch), "_make", type(batch))
        return make(map(within, range(len(batch))))
    if isinstance(batch, list) or np.shape(batch)[:1] != np.shape(other)[:1]:
        return getattr(batch, "iloc", batch)[rows]
    if hasattr(batch, "__dict__") and not callable(batch) and not hasattr(batch, "shape"):
        part = copy.copy(batch)
        vars(part).update(rows_of(vars(batch), vars(other), rows))
        return part
    return batch
