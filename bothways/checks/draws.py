"""Calling a user's ``draw(rng, n)``, and refusing what it must not return."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways import inputs

Draw: TypeAlias = Callable[[Generator, int], Any]
"""``draw(rng, n)`` returns n independent draws, along the first axis."""


class Traits(NamedTuple):
    """What is known of a draw function of our own. Of a user's, nothing is.

    Attributes:
        horizon: The draws that a mean needs before a verdict, if fewer than the default will do.
        independent: Whether the draws of one call are independent by construction.
        splits_calls: Whether it works for any n, and itself keeps the user's functions to the
            short calls that a check asks for.
        stored: The sources of any stored rows that it hands out.
    """

    horizon: int | None = None
    independent: bool = False
    splits_calls: bool = False
    stored: tuple[Any, ...] = ()


def marked(draw: Draw, **traits: Any) -> Draw:
    """Give a draw function of our own its ``Traits``."""
    vars(draw)["traits"] = Traits(**traits)
    return draw


def traits_of(draw: Draw) -> Traits:
    """A user's object may have an attribute of any name, so only a ``Traits`` is believed."""
    return found if isinstance(found := getattr(draw, "traits", None), Traits) else Traits()


def called(draw: Draw, rng: Generator, n: int) -> Any:
    """What ``draw(rng, n)`` returns."""
    try:
        return draw(rng, n)
    except Exception as error:
        # Our own draw functions call the user's, whose call is the one to name.
        if "Raised by draw" not in str(getattr(error, "__notes__", "")):
            error.add_note(f"Raised by draw(rng, {n}), so there is no verdict.")
        raise


def by_name(result: Any) -> Any:
    """A named tuple of columns, or a list of rows that have names, as a dict of columns.

    Anything else is returned as it is. Names that were ignored would be matched by position.
    """
    if hasattr(result, "_asdict"):
        return result._asdict()
    first: Any = result[0] if isinstance(result, list) and result else None
    # Named tuples of several kinds are labels, and have no columns.
    if hasattr(first, "_asdict") and len(set(map(type, result))) == 1:
        return dict(zip(first._fields, map(list, zip(*result, strict=True)), strict=True))
    if not hasattr(first, "keys"):
        return result
    names = list(result[0].keys())
    if any(set(row.keys()) != set(names) for row in result):
        raise ValueError(f"Every draw must have the names of the first, {names}.")
    return {name: [row[name] for row in result] for name in names}


def as_array(result: Any, n: int) -> NDArray[Any]:
    """The result of a call as an array of n draws. A mapping or a tuple holds columns."""
    if np.ma.is_masked(result):
        raise ValueError(
            f"draw(rng, {n}) returned masked values. None is dropped, as that would change the "
            "answer. Correct the simulation."
        )
    result = by_name(result)
    try:
        if isinstance(result, tuple) and all(inputs.as_numpy(x).shape[:1] == (n,) for x in result):
            result = dict(enumerate(result))
        if isinstance(result, Mapping):
            columns = [np.expand_dims(inputs.as_numpy(each), 1) for each in result.values()]
            result = inputs.joined(columns, axis=1)
        draws = inputs.as_numpy(result)
    except ValueError as error:
        raise ValueError(f"The draws of draw(rng, {n}) must have one shape: {error}") from None
    if draws.shape[:1] != (n,):
        raise ValueError(
            f"draw(rng, {n}) must return {n} draw{'s' * (n != 1)} along its first axis, but "
            f"returned shape {draws.shape}. Wrap a function that makes a single draw in "
            "one_at_a_time."
        )
    return draws


def as_numbers(result: Any, n: int) -> NDArray[Any]:
    """The result of a call as n finite floats, or n arrays of them. Booleans stay Booleans."""
    draws = inputs.real_parts(as_array(result, n))
    if draws.dtype == bool:
        return draws
    try:
        return inputs.finite(f"The result of draw(rng, {n})", draws)
    except ValueError:
        bad = draws.astype(float)[~np.isfinite(draws.astype(float))]
        raise ValueError(
            f"draw(rng, {n}) returned {len(bad):,} value(s) that are not finite, such as {bad[0]}. "
            "Every draw must be finite (not NaN), and none is dropped, as that would change the "
            "answer. Correct the simulation."
        ) from None


def drawn(draw: Draw, rng: Generator, n: int) -> NDArray[Any]:
    """``draw(rng, n)`` as numbers."""
    return as_numbers(called(draw, rng, n), n)


def is_value(draw: Any) -> bool:
    """Whether one draw cannot change later, as a number or a label cannot and an array can."""
    try:
        hash(draw)
    except TypeError:
        return False
    # Tensors have hashes too, which go by their identity.
    return isinstance(draw, np.generic) or not hasattr(draw, "__array__")


def kept(value: Any) -> Any:
    """One draw, or a copy if it could change, as a function may hand back one buffer each time."""
    if hasattr(value, "keys"):
        return dict(value)
    if isinstance(value, list):
        plain = all(issubclass(kind, float | int | str) for kind in set(map(type, value)))
        return value.copy() if plain else list(map(kept, value))
    return value if is_value(value) else inputs.as_numpy(value).copy()


def one_at_a_time(single: Callable[[Generator], Any]) -> Draw:
    """Make a draw function from a function that makes a single draw.

    Args:
        single: ``single(rng)`` returns a number, a label, an array, or numbers by name.

    Returns:
        A function ``draw(rng, n)`` that calls it n times.

    Example:
        >>> import numpy as np
        >>> from bothways.testing import one_at_a_time
        >>> len(one_at_a_time(lambda rng: rng.random())(np.random.default_rng(0), 3))
        3
    """

    def draw(rng: Generator, n: int) -> Any:
        values = [kept(single(rng)) for _ in range(n)]
        return by_name(values) if isinstance(values[0], dict) else values

    return draw
