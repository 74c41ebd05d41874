"""Where a check's draws come from: a user's function, or rows that were stored.

``as_draw`` turns either into a function ``draw(rng, n)`` that works for every n from 1 up.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.checks.draws import Draw, as_array

LENGTHS_TRIED = (1, 2, 4, 8, 16, 32, 64, 128, 256)
"""The lengths of call that are tried, in search of the shortest that a function can make."""

MIN_STORED = 10
"""Fewer rows cannot verify anything: ten heads in a row happen 1 time in 1,024."""


def as_draw(given: Any, name: str = "draw") -> Draw:
    """A function or stored rows as a draw function. One of our own is left as it is."""
    if not callable(given) and hasattr(given, "__len__") and not isinstance(given, str | bytes):
        return Stored(given, name)
    inputs.require_function(name, given, "rng, n")
    ready = (
        isinstance(given, AnyLength) or hasattr(given, "stored") or hasattr(given, "independent")
    )
    return given if ready else AnyLength(given)


class AnyLength:
    """A user's function, asked only for lengths that it can make. Any surplus is thrown away.

    Many functions drop an axis or raise when n is 1, and some need an even n. That is found out by
    trial calls whose draws are not used, so no error that depends on the draws is ever hidden.
    """

    def __init__(self, draw: Draw) -> None:
        self.draw = draw
        if hasattr(draw, "horizon_draws"):
            self.horizon_draws = draw.horizon_draws

    def __call__(self, rng: Generator, n: int) -> Any:
        length = n if n % LENGTHS_TRIED[-1] == 0 else -(-n // self._shortest) * self._shortest
        result = self.draw(rng, length)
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
        if isinstance(rows, tuple) and not all(hasattr(each, "shape") for each in rows):
            rows = list(rows)
        if isinstance(rows, list) and rows and isinstance(rows[0], float | int | np.number):
            rows = np.array(rows)
        columns = list(rows.values()) if isinstance(rows, Mapping) else rows
        try:
            self.count = len(columns[0] if isinstance(rows, Mapping | tuple) and rows else rows)
            array = as_array(rows, self.count) if self.count else np.empty(0)
        except (TypeError, ValueError):
            raise TypeError(
                f"{name} must be a function {name}(rng, n), or stored draws with one row for each, "
                f"all of one shape. It is a {type(rows).__name__} that is neither."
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

    @property
    def stored(self) -> tuple["Stored", ...]:
        return (self,)

    def __call__(self, rng: Generator, n: int) -> Any:
        start, self.used = self.used, self.used + n
        if self.used > self.count:
            raise ValueError(f"This check needs more than the {self.count:,} stored draws.")
        return _rows(self.rows, start, self.used)


def _rows(result: Any, start: int, end: int) -> Any:
    """Some of the draws, in the form in which all of them came."""
    if isinstance(result, Mapping):
        return {name: _rows(column, start, end) for name, column in result.items()}
    if isinstance(result, tuple):
        return tuple(_rows(column, start, end) for column in result)
    return getattr(result, "iloc", result)[start:end]
