"""The usual mistakes in a formula, recognised from the number that it should have given."""

import math
from collections.abc import Callable
from typing import TypeAlias

Slips: TypeAlias = tuple[tuple[str, Callable[[float], float]], ...]
"""Each slip's name, and the right value as a function of the mistaken one."""

FACTORS: Slips = (
    ("a missing factor of 2", lambda value: 2 * value),
    ("a factor of 2 too many", lambda value: value / 2),
)
SLIPS: Slips = (
    ("a wrong sign", lambda value: -value),
    *FACTORS,
    (
        "a standard deviation where the variance belongs",
        lambda value: value * value if value > 0 else math.nan,
    ),
    (
        "a variance where the standard deviation belongs",
        lambda value: math.sqrt(value) if value > 0 else math.nan,
    ),
    ("a ratio upside down", lambda value: 1 / value),
)

MAX_ERROR = 0.012
"""A number known only to a larger share of itself would too often fit some slip by chance."""

MIN_RELATIVE_GAP = 0.05
"""Values closer than this share are near every slip that leaves 1 as it is."""


def fitting(slips: Slips, expected: float, found: float, error: float) -> list[str]:
    """The slips that would turn ``found``, give or take ``error``, into ``expected``."""
    if expected == 0 or abs(found - expected) <= MIN_RELATIVE_GAP * abs(expected):
        return []
    return [name for name, right in slips if abs(right(expected) - found) <= error]


def hint(slips: Slips, expected: float, found: float, error: float) -> str:
    """The slips that the numbers single out, as a sentence, or else nothing."""
    names = fitting(slips, expected, found, error) if error <= MAX_ERROR * abs(found) else []
    return f"That fits {', or '.join(names)}." if names else ""


def ratio(expected: float, found: float, error: float) -> str:
    """The ratio of ``found`` to ``expected``, as a sentence, where it says something."""
    if expected == 0 or abs(found) <= error or abs(found / expected - 1) < 0.005:
        return ""
    return f"The ratio is {found / expected:.4g}."
