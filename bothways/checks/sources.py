"""Where a check's draws come from: a user's function, or rows that were stored.

``as_draw`` turns either into a function ``draw(rng, n)`` that works for every n from 1 up.
"""

import sys
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.checks import labels
from bothways.checks.draws import Draw, Traits, as_array, by_name, called, kept, traits_of
from bothways.runner.workers import holding

LENGTHS_TRIED = (1, 2, 4, 8, 16, 32, 64, 128, 256)
"""The lengths of call that are tried, in search of the shortest that a function can make."""

MIN_STORED = 10
"""Fewer rows cannot verify anything: ten heads in a row happen 1 time in 1,024."""

CORRELATED_ROWS = 2**16
"""These many stored rows show a correlation to within 0.004."""

longest_call: ContextVar[int] = ContextVar("longest call", default=2**62)
"""While this is set, a user's function is asked for no more draws than these in one call."""


def as_draw(given: Any, name: str = "draw") -> Draw:
    """A function or stored rows as a draw function. One of our own is left as it is."""
    if not callable(given):
        return Stored(given, name)
    traits = traits_of(given)
    return given if traits.independent or traits.splits_calls else AnyLength(given)


class AnyLength:
    """A user's function, asked only for lengths that it can make. Any surplus is thrown away.

    Many functions drop an axis or raise when n is 1, and some need an even n. That is found out by
    trial calls whose draws are not used, so no error that depends on the draws is ever hidden.

    Draws past the ``longest_call`` are made in several calls, and joined in the form in which they
    came. So all that is done with draws afterwards is done once, however short the calls.
    """

    def __init__(self, draw: Draw) -> None:
        self.draw, self.traits = draw, traits_of(draw)._replace(splits_calls=True)

    def __call__(self, rng: Generator, n: int) -> Any:
        if n <= (length := longest_call.get()):
            return self._call(rng, n)
        lengths = [length] * (n // length) + [n % length] * bool(n % length)
        with holding(longest_call, 2**62):
            return _joined([_copied(self._call(rng, each), each) for each in lengths])

    def _call(self, rng: Generator, n: int) -> Any:
        length = n if n % LENGTHS_TRIED[-1] == 0 else -(-n // self._shortest) * self._shortest
        result = called(self.draw, rng, length)
        if isinstance(result, tuple):
            result = result if self._columns_in_a_tuple else list(result)
        if length == n:
            return result
        as_array(result, length)
        return _rows(result, 0, n)

    @cached_property
    def _shortest(self) -> int:
        """If no length works, the fault is another, and the first real call will show it."""
        for length in LENGTHS_TRIED:
            try:
                with np.errstate(divide="raise", invalid="raise"):
                    as_array(self.draw(np.random.default_rng(0), length), length)
            except Exception:
                continue
            return length
        return 1

    @cached_property
    def _columns_in_a_tuple(self) -> bool:
        """A tuple of k columns looks like one of k draws when n is k, but keeps its length."""
        short, long = (self.draw(np.random.default_rng(0), k * self._shortest) for k in (1, 2))
        return len(short) == len(long)


class Stored:
    """Draws that were made already: an array, a list, a pandas object, or columns by name.

    Each call hands out the next rows, so that none is used twice.
    """

    def __init__(self, rows: Any, name: str) -> None:
        if type(rows) is tuple and not all(hasattr(each, "shape") for each in rows):
            rows = list(rows)
        if isinstance(rows, list) and rows and isinstance(rows[0], float | int | np.number):
            # A list of labels that opens with a number would become text.
            rows = numbers if (numbers := np.array(rows)).dtype.kind in "biufc" else rows
        columns = list(rows.values()) if isinstance(rows, Mapping) else rows
        try:
            self.count = len(columns[0] if isinstance(rows, Mapping | tuple) and rows else rows)
            array = as_array(rows, self.count) if self.count else np.empty(0)
        except (TypeError, ValueError):
            raise TypeError(
                f"{name} must be a function {name}(rng, n), or stored draws with one row for each, "
                f"all of one shape. It is of type {type(rows).__name__}, and is neither."
            ) from None
        if self.count < MIN_STORED:
            held = f"only {self.count} stored draw(s)" if self.count else "no draws: it is empty"
            raise ValueError(f"{name} holds {held}. A check needs at least {MIN_STORED}.")
        # pandas' own missing value is not NaN, and does not compare.
        missing = np.asarray(rows.isna()) if hasattr(rows, "isna") else array != array
        if missing.any():
            raise ValueError(
                f"{name} has {missing.sum():,} missing value(s) (NaN), the first in row "
                f"{np.argwhere(missing)[0, 0]}. None is dropped, as that would change the answer."
            )
        self.rows, self.used = rows, 0
        with suppress(TypeError, ValueError):  # Numbers of several types come as objects.
            array = array.astype(float) if array.dtype.hasobject else array
        self.inflation = _inflation(array[:CORRELATED_ROWS])

    @property
    def traits(self) -> Traits:
        return Traits(splits_calls=True, stored=(self,))

    def __call__(self, rng: Generator, n: int) -> Any:
        start, self.used = self.used, self.used + n
        if self.used > self.count:
            raise ValueError(f"This check needs more than the {self.count:,} stored draws.")
        return _rows(self.rows, start, self.used)


@np.errstate(all="ignore")
def _inflation(rows: Any) -> float:
    """(1 + ρ)/(1 − ρ), for the largest correlation ρ ≥ 0 of any column with its next row.

    That is the variance of an autoregression's mean over that of independent draws. A few hundred
    rows can have ρ = 0.5 and not alarm the guard. Independent ones get about 1 + 1/√n. A label
    counts as its place in alphabetical order.
    """
    if rows.dtype.kind not in "biufc":
        words = list(map(str, rows.ravel().tolist()))
        places = {word: place for place, word in enumerate(sorted(set(words)))}
        rows = np.reshape([places[word] for word in words], rows.shape)
    rows = inputs.real_parts(rows)
    columns = rows.reshape(len(rows), -1).astype(float)
    columns = np.nan_to_num(columns / np.abs(columns).max(axis=0))
    columns -= columns.mean(axis=0)
    each = np.nan_to_num((columns[1:] * columns[:-1]).sum(axis=0) / (columns**2).sum(axis=0))
    # The largest of d correlations is raised about this far by chance alone.
    rho = np.clip(each.max(initial=0) - np.sqrt(2 * np.log(each.size or 1) / len(rows)), 0, 0.8)
    return float((1 + rho) / (1 - rho))


def _copied(result: Any, n: int, column: bool = False) -> Any:
    """A copy of a call's n draws, as a function may hand back the same buffer each time."""
    has_rows = (type(result) is np.ndarray and result.ndim) or hasattr(result, "iloc")
    if has_rows and len(result) == n:
        return result.copy()
    if isinstance(result, list | tuple if column else list) and len(result) == n:
        return kept(list(result))
    if isinstance(result := by_name(result), tuple) and not column:
        return tuple(_copied(each, n, True) for each in result)
    if names := labels.columns(result):
        return {name: _copied(result[name], n, True) for name in names[0]}
    return as_array(result, n).copy()


def _joined(calls: list[Any]) -> Any:
    """The ``_copied`` draws of several calls as one call's."""
    if all(isinstance(call, list) for call in calls):
        return [draw for call in calls for draw in call]
    if hasattr(first := calls[0], "iloc"):
        return sys.modules["pandas"].concat(calls, ignore_index=True)
    if isinstance(first, tuple):
        return tuple(_joined(list(parts)) for parts in zip(*calls, strict=True))
    if isinstance(first, dict) and all(call.keys() == first.keys() for call in calls):
        return {name: _joined([call[name] for call in calls]) for name in first}
    try:
        whole = np.concatenate(calls)
    except ValueError:
        raise ValueError(
            "Every call of draw must give draws of one shape, and the same names."
        ) from None
    return whole.view(inputs.BFLOAT16) if inputs.is_bfloat16(np.asarray(first).dtype) else whole


def _rows(result: Any, start: int, end: int) -> Any:
    """Some of the draws, in the form in which all of them came."""
    if isinstance(result, Mapping):
        return {name: _rows(column, start, end) for name, column in result.items()}
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(_rows(column, start, end) for column in result)
    return getattr(result, "iloc", result)[start:end]
