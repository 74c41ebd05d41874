"""What a draw function returned, as one array of floats for each coordinate."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways.checks import labels
from bothways.checks.draws import Draw, as_array, called, is_value
from bothways.checks.targets import Layout
from bothways.spec.inputs import Vector

MAX_COORDINATES = 256

SHORT = (np.float16, np.float32)

WHOLE = 2**50
"""Up to here, whole numbers lie so many floats apart that a step of rounding confuses none."""


@dataclass(frozen=True)
class Columns:
    """The draws under test, those of any reference sampler, and a label that has no code."""

    own: list[Vector]
    reference: list[Vector] = field(default_factory=list)
    strays: dict[int, str] = field(default_factory=dict)


def split(result: Any, n: int, wanted: labels.Axes = ()) -> tuple[list[NDArray[Any]], Layout]:
    """Each coordinate's draws in their own dtype, in the order of any ``wanted`` labels."""
    if parts := _named(result, n):
        own = tuple(parts)
        order = labels.order("The draws", own, wanted[0]) if wanted else range(len(own))
        columns, layout = [parts[own[at]] for at in order], Layout((len(own),), wanted or (own,))
    else:
        draws = _array(result, n)
        columns, layout = list(draws.reshape(n, -1).T), Layout(draws.shape[1:], wanted)
    if not 1 <= layout.size <= MAX_COORDINATES:
        raise ValueError(
            f"A law is checked on 1 to {MAX_COORDINATES} coordinates, but each draw has shape "
            f"{layout.shape}."
        )
    return columns, layout


def drawn(draw: Draw, layout: Layout, rng: Generator, n: int) -> list[NDArray[Any]]:
    """The coordinates of one call, which must be laid out as those of the first."""
    columns, own = split(called(draw, rng, n), n, layout.axes)
    if own.size != layout.size:
        raise ValueError(f"Each draw must have shape {layout.shape}, not {own.shape}.")
    return columns


def first_label(column: NDArray[Any]) -> list[Any]:
    """The first value that is no number, if there is one."""
    values = column.tolist() if column.dtype.kind == "O" else column[:1].tolist()
    kinds = {kind for kind in set(map(type, values)) if _is_label(kind)}
    return [next(value for value in values if type(value) in kinds)] if kinds else []


def floats(column: NDArray[Any]) -> Vector:
    """Real numbers as floats. Short floats keep their dtype, which says how they were rounded."""
    if odd := list(column[:1]) if column.dtype.kind in "cmM" else first_label(column):
        raise TypeError(
            f"The draws must be real numbers, as the law's values are, but one is {odd[0]!r}. A "
            "law of labels is a dict of each label's chance."
        )
    if column.dtype in SHORT:
        return column
    numbers = column.astype(float, copy=False)
    size = abs(numbers[0]) if column.dtype.kind in "iu" else 0
    if size > WHOLE and np.ptp(numbers) < size / 2**30:
        raise ValueError(
            f"Whole numbers as large as {column[0]} lose their last digits as floats, and these "
            "draws differ in little else. Subtract a constant from them."
        )
    return numbers


def coded(column: NDArray[Any], codes: Mapping[Hashable, int]) -> Vector:
    """Each label's code, or 0 where it has none."""
    return np.fromiter(map(codes.get, column.tolist(), repeat(0)), float, len(column))


def _is_label(kind: type) -> bool:
    return issubclass(kind, str | bytes) or not hasattr(kind, "__float__")


def _named(result: Any, n: int) -> dict[Hashable, NDArray[Any]]:
    """The coordinates of a dict, a data frame, a record array or a tuple of arrays, by name."""
    if isinstance(result, tuple) and len(result) != n:
        result = dict(enumerate(result)) if all(map(np.ndim, result)) else result
    (names,) = labels.columns(result) or [getattr(getattr(result, "dtype", None), "names", ())]
    parts: dict[Hashable, NDArray[Any]] = {}
    for name in names or ():
        draws = _array(result[name], n)
        layout = Layout(draws.shape[1:])
        for index, column in enumerate(draws.reshape(n, -1).T):
            parts[f"{name}{layout.name(index)}" if layout.shape else name] = column
    return parts


def _array(result: Any, n: int) -> NDArray[Any]:
    try:
        draws = as_array(result, n)
    except ValueError:
        # Tuples of unlike shapes have no coordinates, so each is one label.
        if isinstance(result, list) and len(result) == n and all(map(is_value, result)):
            return np.fromiter(result, object)
        raise
    # NumPy would turn the numbers in a list of mixed labels into text.
    mixed = isinstance(result, list) and draws.dtype.kind in "SU"
    return np.array(result, dtype=object) if mixed else draws
