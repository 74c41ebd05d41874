"""The claim |true mean − expected| ≤ tolerance, validated once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bothways.spec import inputs
from bothways.spec.inputs import Flags, Vector

Interval: TypeAlias = tuple[Vector, Vector]

MAX_QUANTITIES = 2**14
RESOLUTION = 16 * np.finfo(float).eps
"""A relative tolerance below this would judge the rounding of the mean, and not the mean."""


@dataclass(frozen=True)
class Claim:
    """One or more quantities, flattened; ``shape`` is the user's.

    Where ``squared``, the claim is about the square of the draws' mean.
    """

    expected: Vector
    tolerance: Vector
    squared: Flags
    shape: tuple[int, ...]

    @classmethod
    def of(
        cls, expected: ArrayLike, rtol: ArrayLike, atol: ArrayLike, squared: ArrayLike = False
    ) -> "Claim":
        values = inputs.finite("expected", expected)
        shape = values.shape or np.shape(rtol) or np.shape(atol)
        if not 1 <= np.prod(shape) <= MAX_QUANTITIES:
            raise ValueError(
                f"expected must hold 1 to {MAX_QUANTITIES:,} quantities, but has shape {shape}."
            )
        values = each("expected", values, shape)
        relative, absolute = each("rtol", rtol, shape), each("atol", atol, shape)
        if min(relative.min(), absolute.min()) < 0:
            raise ValueError("rtol and atol must not be negative.")
        with np.errstate(over="ignore"):
            tolerance = absolute + relative * np.abs(values)
        claim = cls(values, tolerance, each("squared", squared, shape) != 0, shape)
        claim.refuse(
            tolerance == 0,
            "The tolerance, atol + rtol·|expected|, is zero{where}, and no simulation can show "
            "exact equality. Give rtol or atol; an expected value of 0 needs atol.",
        )
        claim.refuse(np.isinf(tolerance), "The tolerance overflows{where}; lower rtol.")
        claim.refuse(
            tolerance < np.maximum(RESOLUTION * np.abs(values), np.finfo(float).tiny),
            "The tolerance is below what floating point resolves at the expected value{where}. "
            "Widen it, or compare an exact relation with check_identity.",
        )
        claim.refuse(claim.squared & (values < 0), "A square cannot be negative{where}.")
        return claim

    @property
    def size(self) -> int:
        return len(self.expected)

    @cached_property
    def margin(self) -> Vector:
        """How far the draws' mean may stray: the tolerance, or its counterpart on a square root."""
        size = np.abs(self.expected)
        on_root = self.tolerance / (np.sqrt(size + self.tolerance) + np.sqrt(size))
        return np.where(self.squared, on_root, self.tolerance)

    @cached_property
    def unit(self) -> Vector:
        """The power of two in which draws are summed, so that fourth powers stay in range."""
        return np.ldexp(0.5, np.frexp(self.margin)[1])

    def stated(self, interval: Interval) -> Interval:
        """An interval on the mean, in ``unit``, as one on the quantity that is claimed."""
        low, high = interval[0] * self.unit, interval[1] * self.unit
        if not self.squared.any():
            return low, high
        nearest, farthest = np.clip(0, low, high), np.maximum(-low, high)
        with np.errstate(over="ignore"):
            return (
                np.where(self.squared, nearest**2, low),
                np.where(self.squared, farthest**2, high),
            )

    def holds(self, interval: Interval) -> Flags:
        """Where the interval lies inside expected ± tolerance."""
        low, high = interval
        return (self.expected - low <= self.tolerance) & (high - self.expected <= self.tolerance)

    def side(self, interval: Interval) -> NDArray[np.int_]:
        """+1 where the interval lies wholly above expected ± tolerance, −1 below, and else 0."""
        low, high = interval
        above, below = low - self.expected > self.tolerance, self.expected - high > self.tolerance
        return above.astype(int) - below

    def refuse(self, faulty: Flags, message: str) -> None:
        """Raise ``message`` for the first faulty quantity, which ``{where}`` names."""
        if faulty.any():
            where = f" for {label(int(faulty.argmax()), self.shape)}" if self.shape else ""
            raise ValueError(message.format(where=where))


def each(name: str, values: Any, shape: tuple[int, ...]) -> Vector:
    """One finite number for all the quantities, or one for each, flattened."""
    array = inputs.finite(name, values)
    if array.shape not in ((), shape):
        raise ValueError(
            f"{name} must be one value or have the shape of expected, {shape}, not {array.shape}."
        )
    return np.full(shape, array).reshape(-1)


def label(index: int, shape: tuple[int, ...]) -> str:
    """The name of a flattened quantity, by its position in the user's array."""
    return f"quantity {[int(axis) for axis in np.unravel_index(index, shape)]}"
