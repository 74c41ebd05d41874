"""Where a claim says that a quantity lies: near a value or within bounds, to some tolerance."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bothways import inputs
from bothways.checks import labels
from bothways.inputs import Array, Flags, Vector
from bothways.results.checks import Relation


@dataclass(frozen=True)
class AtMost:
    """The claim that a quantity is no more than ``high``, plus any tolerance.

    Args:
        high: The bound: a number, or one for each quantity.

    Notes:
        A bound can stand wherever an expected number does, and its tolerance may be left out. But
        if the quantity equals its bound, no number of draws can show that it lies on the right
        side. The result is then inconclusive, and its reason names an ``atol`` that would do. The
        same holds for ``AtLeast`` and ``Between``.

    Example:
        >>> import bothways as bw
        >>> print(bw.check(bw.AtMost(0.6), lambda rng, n: rng.random(n), rng=0).verdict)
        verified
    """

    high: Any

    def __post_init__(self) -> None:
        labels.numbers("AtMost's bound", self.high)


@dataclass(frozen=True)
class AtLeast:
    """The claim that a quantity is no less than ``low``, less any tolerance.

    Args:
        low: The bound: a number, or one for each quantity.

    Example:
        >>> import bothways as bw
        >>> print(bw.check(bw.AtLeast(0.6), lambda rng, n: rng.random(n), rng=0).verdict)
        refuted
    """

    low: Any

    def __post_init__(self) -> None:
        labels.numbers("AtLeast's bound", self.low)


@dataclass(frozen=True)
class Between:
    """The claim that a quantity lies from ``low`` to ``high``. A tolerance widens both ends.

    Args:
        low: The lower bound: a number, or one for each quantity.
        high: The upper bound.

    Example:
        >>> import bothways as bw
        >>> print(bw.check(bw.Between(0.4, 0.7), lambda rng, n: rng.random(n), rng=0).verdict)
        verified
    """

    low: Any
    high: Any

    def __post_init__(self) -> None:
        low, high = ends(self)
        if (low > high).any():
            raise ValueError(f"{self!r} is empty: its low end lies above its high one.")


Bound = AtMost | AtLeast | Between


def ends(expected: Any) -> tuple[Array, Array]:
    """The least and the most that ``expected`` allows. A list may mix numbers and bounds."""
    match expected:
        case AtMost(high):
            most = labels.numbers("expected", high)
            return np.full(most.shape, -np.inf), most
        case AtLeast(low):
            least = labels.numbers("expected", low)
            return least, np.full(least.shape, np.inf)
        case Between(low, high):
            names = axes(expected)
            pair = [labels.numbers("Between's bound", end, names) for end in (low, high)]
            if len({end.shape for end in pair} - {()}) > 1:
                raise ValueError(f"The two ends of {expected!r} must have one shape.")
            least, most = np.broadcast_arrays(*pair)
            return least, most
    parts = np.array(labels.values(expected), dtype=object)
    if not any(isinstance(part, Bound) for part in parts.flat):
        values = labels.numbers("expected", expected)
        return values, values
    pairs = inputs.as_matrix(np.array([ends(part) for part in parts.flat]))
    return pairs[:, 0].reshape(parts.shape), pairs[:, 1].reshape(parts.shape)


def axes(expected: Any) -> labels.Axes:
    """The names that ``expected`` gives its components."""
    given = vars(expected).values() if isinstance(expected, Bound) else [expected]
    return next(filter(None, map(labels.axes, given)), ())


def require_within(expected: Any, low: float, high: float, subject: str) -> None:
    """Refuse a stated value that the quantity, which ``subject`` names, cannot take."""
    stated = np.ravel(ends(expected))
    if len(outlier := stated[np.isfinite(stated) & ((stated < low) | (stated > high))]):
        raise ValueError(f"{subject} lies in [{low}, {high}], but expected has {outlier[0]:g}.")


Interval: TypeAlias = tuple[Vector, Vector]

MAX_QUANTITIES = 2**14
RESOLUTION = 16 * np.finfo(float).eps
"""A relative tolerance below this would judge the rounding of the mean, and not the mean."""


@dataclass(frozen=True)
class Layout:
    """The shape that the user gave several quantities, and any names along its axes."""

    shape: tuple[int, ...]
    axes: labels.Axes = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def each(self, name: str, values: Any) -> Vector:
        """One finite number for all the quantities, or one for each, flattened."""
        array = labels.numbers(name, values, self.axes)
        if array.size > 1 and not (self.axes or all(map(labels.are_places, labels.axes(values)))):
            raise ValueError(
                f"{name} is given by name, but expected has no names to match it to. Give both by "
                "name, or both as plain lists in the order of the draws."
            )
        if self.axes[-1:] == (labels.PARTS,) and array.shape == self.shape[:-1]:
            array = array[..., None].repeat(2, axis=-1)
        if array.shape not in ((), self.shape):
            raise ValueError(
                f"{name} must be one value or have the shape of expected, {self.shape}, not "
                f"{array.shape}."
            )
        return np.full(self.shape, array).reshape(-1)

    def sizes(self, flat: Array) -> Array:
        """The absolute values along the last axis. Both parts of a complex number have its own."""
        if self.axes[-1:] != (labels.PARTS,):
            return np.abs(flat)
        return np.hypot(flat[..., ::2], flat[..., 1::2]).repeat(2, axis=-1)

    def name(self, index: int) -> str:
        """A flattened quantity's labels, or else its position."""
        place = [int(axis) for axis in np.unravel_index(index, self.shape)] if self.shape else []
        if len(self.axes) == len(place):
            return ", ".join(str(axis[at]) for axis, at in zip(self.axes, place, strict=True))
        return str(place)

    def where(self, index: int) -> str:
        return f" for quantity {self.name(index)}" if self.shape else ""

    def refuse(self, faulty: Flags, message: str) -> None:
        """Raise ``message`` for the first faulty quantity, which ``{where}`` names."""
        if faulty.any():
            raise ValueError(message.replace("{where}", self.where(int(faulty.argmax()))))


@dataclass(frozen=True)
class Target:
    """Each quantity lies from ``least − below`` to ``most + above``. All four are flattened."""

    least: Vector
    most: Vector
    below: Vector
    above: Vector
    layout: Layout

    @classmethod
    def of(cls, expected: Any, rtol: Any, atol: Any) -> "Target":
        stated = ends(expected)
        shape = stated[0].shape or labels.array(rtol).shape or labels.array(atol).shape
        # One expected number serves all the quantities, which the tolerances may then name.
        names = axes(expected) if stated[0].shape else labels.axes(rtol) or labels.axes(atol)
        if labels.array(expected).dtype.kind == "c":
            names = labels.with_parts(names, shape)
        layout = Layout(shape, names)
        if not 1 <= layout.size <= MAX_QUANTITIES:
            raise ValueError(
                f"expected must hold 1 to {MAX_QUANTITIES:,} quantities, but has shape {shape}."
            )
        least, most = (np.full(shape, end).reshape(-1) for end in stated)
        relative, absolute = tolerances(layout, rtol, atol)
        sizes = layout.sizes(np.nan_to_num([least, most], posinf=0, neginf=0))
        with np.errstate(over="ignore"):
            below, above = absolute + relative * sizes
        layout.refuse(np.isinf(below) | np.isinf(above), "The tolerance overflows{where}.")
        layout.refuse(
            (least == most) & (above == 0),
            "The tolerance, atol + rtol·|expected|, is zero{where}, and no simulation can show "
            "exact equality. Give rtol or atol; an expected value of 0 needs atol.",
        )
        layout.refuse(
            (least == most) & (above < np.maximum(RESOLUTION * sizes[1], np.finfo(float).tiny)),
            "The tolerance is below what floating point resolves at the expected value{where}. "
            "Widen it, or compare an exact relation with check_identity.",
        )
        return cls(least, most, below, above, layout)

    @property
    def size(self) -> int:
        return len(self.least)

    @cached_property
    def lower(self) -> Vector:
        return self.least - self.below

    @cached_property
    def upper(self) -> Vector:
        return self.most + self.above

    @cached_property
    def expected(self) -> Vector:
        return middle(self.least, self.most)

    def room(self, at: Vector) -> Vector:
        """How far from the edge a right claim's quantity lies, at its nearest to ``at``."""
        at = np.clip(np.where(np.isfinite(at), at, self.expected), self.least, self.most)
        return np.minimum(at - self.least + self.below, self.most - at + self.above)

    def offset(self, distance: Vector) -> Vector:
        """How far from the expected value a quantity lies, in units of its distance to the edge."""
        return np.abs(self.room(self.expected) / distance - 1)

    def holds(self, interval: Interval) -> Flags:
        """Where the interval lies inside."""
        return (self.lower <= interval[0]) & (interval[1] <= self.upper)

    def side(self, interval: Interval) -> NDArray[np.int_]:
        """+1 where the interval lies wholly above, −1 where wholly below, and else 0."""
        return (interval[0] > self.upper).astype(int) - (interval[1] < self.lower)

    def fields(self, index: int) -> dict[str, Any]:
        """One quantity's claim, as a ``Check`` holds it."""
        least, most, below, above = (
            float(part[index]) for part in (self.least, self.most, self.below, self.above)
        )
        tolerance = below if math.isinf(most) else above
        if relation(least, most) == "between" and below != above:
            least, most, tolerance = least - below, most + above, 0.0
        fields = claim_fields(least, most, float(self.expected[index]), tolerance)
        return fields | {"name": self.layout.name(index)}


def tolerances(layout: Layout, rtol: Any, atol: Any) -> tuple[Vector, Vector]:
    """``rtol`` and ``atol``, for each quantity."""
    for name, given in (("rtol", rtol), ("atol", atol)):
        array = labels.array(given)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(
                f"{name} must be finite, not {array}. To leave one side open, expect "
                "AtMost(bound) or AtLeast(bound)."
            )
    relative, absolute = layout.each("rtol", rtol), layout.each("atol", atol)
    if min(relative.min(), absolute.min()) < 0:
        raise ValueError("rtol and atol must not be negative.")
    return relative, absolute


def middle(least: Any, most: Any) -> Any:
    """The value, the one bound, or the middle of the two."""
    low, high = np.where(np.isinf(least), most, least), np.where(np.isinf(most), least, most)
    return np.where(low == high, low, low / 2 + high / 2)


def relation(least: float, most: float) -> Relation:
    if least == most:
        return "near"
    return "at most" if math.isinf(least) else "at least" if math.isinf(most) else "between"


def claim_fields(least: float, most: float, expected: float, tolerance: float) -> dict[str, Any]:
    """The fields of a ``Check`` that say what was claimed."""
    return {
        "expected": expected,
        "tolerance": tolerance,
        "relation": relation(least, most),
        "ends": None if least == most else (least, most),
    }
