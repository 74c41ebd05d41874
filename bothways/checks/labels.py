"""Matching labelled numbers by name, so that their order cannot decide a verdict."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways import inputs
from bothways.checks.draws import Draw, as_numbers, by_name, called
from bothways.inputs import Array

Axes: TypeAlias = tuple[tuple[Hashable, ...], ...]
"""The labels along each axis, or nothing for a plain array."""

PARTS = ("the real part", "the imaginary part")
"""The labels of the last axis that complex numbers are given."""


def axes(given: Any) -> Axes:
    """The keys of a mapping, or the axes of a pandas object."""
    if isinstance(given, Mapping):
        return (tuple(given),)
    return tuple(map(tuple, given.axes)) if hasattr(given, "iloc") else ()


def columns(result: Any) -> Axes:
    """The labels of the columns that a draw function returned."""
    named = by_name(result)
    names = named if isinstance(named, Mapping) else getattr(named, "columns", ())
    return (tuple(names),) if len(names) else ()


def values(given: Any) -> Any:
    """The values of a mapping as a list, and any tensors as NumPy's arrays."""
    if isinstance(given, Mapping | list | tuple):
        parts = given.values() if isinstance(given, Mapping) else given
        return [part if isinstance(part, Mapping) else values(part) for part in parts]
    return inputs.as_numpy(given) if inputs.is_tensor(given) else given


def array(given: Any) -> NDArray[Any]:
    """The ``values`` as an array in their own dtype."""
    return inputs.as_numpy(values(given))


def with_parts(own: Axes, shape: tuple[int, ...]) -> Axes:
    """The axes of complex numbers, whose parts have this ``shape``."""
    return (*(own or (tuple(range(length)) for length in shape[:-1])), PARTS)


def numbers(name: str, given: Any, wanted: Axes = ()) -> Array:
    """``given`` as finite floats, in the order of the ``wanted`` labels."""
    array, own = inputs.finite(name, values(given), parts=True), axes(given)
    for axis in range(len(own) if len(own) == len(wanted) - (PARTS in wanted[1:]) else 0):
        array = array.take(order(name, own[axis], wanted[axis]), axis=axis)
    return array


def arranged(result: Any, draws: NDArray[Any], wanted: Axes) -> NDArray[Any]:
    """The ``draws`` made of a call's ``result``, with its columns in the ``wanted`` order."""
    if not (wanted and (own := columns(result))):
        return draws
    return draws[:, order("The draws", own[0], wanted[-2 if PARTS in wanted[1:] else -1])]


def drawn(draw: Draw, wanted: Axes, rng: Generator, n: int) -> NDArray[Any]:
    """``draw(rng, n)`` as numbers, with its columns in the ``wanted`` order."""
    result = called(draw, rng, n)
    return arranged(result, as_numbers(result, n), wanted)


def are_places(names: Sequence[Hashable]) -> bool:
    """Whether the labels are 0, 1, 2, …, and so mere positions."""
    return tuple(names) == tuple(range(len(names)))


def order(name: str, own: Sequence[Hashable], wanted: Sequence[Hashable]) -> list[int]:
    """Where each wanted label stands among one's own."""
    places = {label: place for place, label in enumerate(own)}
    if len(places) == len(own) == len(wanted) and places.keys() == set(wanted):
        return [places[label] for label in wanted]
    if own == wanted or are_places(own) or are_places(wanted):
        return list(range(len(own)))
    raise ValueError(
        f"{name}: the labels {_listed(own)} do not match {_listed(wanted)} one to one. Give both "
        "the same labels, or give plain arrays to match by position."
    )


def _listed(names: Sequence[Hashable]) -> str:
    shown = [str(np.asarray(name)) for name in names[:10]]
    return f"[{', '.join(shown)}{', …' * (len(names) > 10)}]"
