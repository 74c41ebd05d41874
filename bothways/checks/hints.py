"""The usual mistakes in a formula, recognised from the number that it should have given."""

import math
from collections.abc import Callable
from typing import TypeAlias

Mistakes: TypeAlias = tuple[tuple[str, Callable[[float], float]], ...]
"""Each mistake's name, and the right value as a function of the mistaken one."""

FACTORS: Mistakes = (
    ("a missing factor of 2", lambda value: 2 * value),
    ("a factor of 2 too many", lambda value: value / 2),
)
MISTAKES: Mistakes = (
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
"""A number known only to a larger share of itself would too often fit some mistake by chance."""

MIN_RELATIVE_GAP = 0.05
"""Values closer than this share are near every mistake that leaves 1 as it is."""


def fitting(mistakes: Mistakes, expected: float, found: float, error: float) -> list[str]:
    """The mistakes that would turn ``found``, give or take ``error``, into ``expected``."""
    if expected == 0 or abs(found - expected) <= MIN_RELATIVE_GAP * abs(expected):
        return []
    return [name for name, right in mistakes if abs(right(expected) - found) <= error]


def hint(mistakes: Mistakes, expected: float, found: float, error: float) -> str:
    """The mistakes that the numbers single out, as a sentence, or else nothing."""
    names = fitting(mistakes, expected, found, error) if error <= MAX_ERROR * abs(found) else []
    return f"That fits {', or '.join(names)}." if names else ""


def ratio(expected: float, found: float, error: float) -> str:
    """The ratio of ``found`` to ``expected``, as a sentence, where it says something."""
    if expected == 0 or abs(found) <= error or abs(found / expected - 1) < 0.005:
        return ""
    return f"The ratio is {found / expected:.4g}."
