"""Bounds, which stand wherever an expected number does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.checks import labels
from bothways.spec import inputs
from bothways.spec.inputs import Array


@dataclass(frozen=True)
class AtMost:
    """The claim that a quantity is no more than ``high``, plus any tolerance.

    Args:
        high: The bound: a number, or one for each quantity.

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
        values = inputs.finite("expected", labels.values(expected))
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
    if len(stray := stated[np.isfinite(stated) & ((stated < low) | (stated > high))]):
        raise ValueError(f"{subject} lies in [{low}, {high}], but expected has {stray[0]:g}.")
