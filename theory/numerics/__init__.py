"""The numerical methods beneath the formulas. ``sims`` has its own, and shares none of these.

This module keeps time, memory and the size of floats within bounds. ``extended`` is double-double
arithmetic, ``svd`` factorises badly conditioned columns, and ``quadrature`` integrates over one
feature.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bothways.inputs import Array, Matrix
from bothways.spec import UndeterminedFit

EPS = float(np.finfo(np.float64).eps)
MAX_QUADRATIC_ROWS = 20_000
"""The most rows for work that takes time in n², which is then 4 × 10⁸ pairs of rows."""
_BLOCK_CELLS = 2**20
"""The numbers in one block of work: 8 MB of floats."""


def limit_rows(rows: int, reason: str, remedy: str, most: int = MAX_QUADRATIC_ROWS) -> None:
    """Refuse work that would take too long, before it starts."""
    if rows > most:
        raise ValueError(f"{reason}, so it takes at most {most:,} rows, not {rows:,}; {remedy}.")


def blocks(count: int, cells_each: int) -> list[slice]:
    """Slices of ``count`` items that each fit in a block, if an item needs ``cells_each``."""
    size = max(_BLOCK_CELLS // max(cells_each, 1), 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def blockwise(function: Callable[[Matrix], Array], at: Matrix, cells_each: int) -> Array:
    """``function(at)``, where it needs about ``cells_each`` numbers of work space per point."""
    return np.concatenate([function(at[block]) for block in blocks(len(at) or 1, cells_each)])


def exponent(values: Any) -> Any:
    """The least e with |value| < 2 ** e, or 0 for 0.

    ``np.ldexp(values, -e)`` then changes their unit without any rounding.
    """
    return np.frexp(values)[1]


def column_norms(matrix: Matrix) -> Array:
    """Euclidean norms that neither overflow nor underflow."""
    squares = np.einsum("i...,i...->...", matrix, matrix)
    if ((squares > 1e-280) & (squares < 1e280)).all():
        return np.sqrt(squares)
    power = exponent(np.abs(matrix).max(axis=0, initial=0))
    return np.ldexp(np.linalg.norm(np.ldexp(matrix, -power), axis=0), power)


@contextmanager
def refusing_overflow(what: str) -> Iterator[None]:
    """Turn a number too large for a float into an error that names ``what`` it was."""
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            yield
    except FloatingPointError:
        raise UndeterminedFit(
            f"{what} would leave the range of floats; centre and rescale x and y."
        ) from None
