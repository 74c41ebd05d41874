"""Setting the numbers that a report presents beside those of the other side.

``select`` and ``ridge`` take their answer from one side, and the other side refits it. Both are
deterministic, so the two may differ only by rounding. That is about the machine's precision, times
the condition number of the fit, times the size of the numbers. This module states those sizes.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bothways.checks.identities import ROUNDING, check_identity
from bothways.inputs import Indices, Vector
from bothways.results import Check

MIN_CONDITION = 1e6
"""The least condition number that is allowed for. It asks for seven digits of agreement, and a
fit is refused unless it can give eight."""

SIX_DIGIT_CONDITION = 1.7e7
"""The largest condition number that leaves six digits. A larger one makes a check inconclusive."""


class Pair(NamedTuple):
    """Numbers that differ only by rounding, which is relative to them or else to ``scale``.

    ``condition`` is the condition number of the computation, which multiplies the rounding.
    """

    presented: Any
    refitted: Any
    scale: Any = 0.0
    condition: float = 1


def compared(pairs: Mapping[str, Pair]) -> Check:
    """A check with a named component for each pair, which its least agreeing entry decides."""
    worst = []
    for pair in pairs.values():
        *sides, scale = (np.ravel(part) for part in np.broadcast_arrays(*pair[:3]))
        size = np.maximum(np.abs(sides[0]), scale).clip(min=np.finfo(float).tiny)
        gaps = np.abs(sides[0] - sides[1]) / size
        # Sides that do agree to six digits are verified, however ill-conditioned the fit is.
        entry, close = gaps.argmax(), gaps.max() <= SIX_DIGIT_CONDITION * ROUNDING
        condition = min(pair.condition, SIX_DIGIT_CONDITION) if close else pair.condition
        worst.append([sides[0][entry], sides[1][entry], size[entry], condition])
    presented, refitted, scale, allowed = np.transpose(worst)
    allowed = allowed.clip(MIN_CONDITION)
    check = check_identity(presented, refitted, scale=scale, condition=allowed)
    named = zip(pairs, check.components or [check], strict=True)
    return replace(check, components=tuple(replace(part, name=name) for name, part in named))


def size_of(y: Vector) -> float:
    """What a prediction's rounding is relative to: the spread of y, unless its level swamps it."""
    return float(y.std() + np.abs(y).max() / MIN_CONDITION)


def squared_errors(presented: Any, refitted: Any, y: Vector, condition: float = 1) -> Pair:
    """A pair of squared errors. Rounding a prediction by δ moves its squared error e² by 2eδ."""
    size = size_of(y)
    return Pair(presented, refitted, size * (np.sqrt(np.abs(presented)) + 1e-7 * size), condition)


def mean_and_se(errors: Vector, sizes: Indices) -> tuple[float, float]:
    """The pooled error and its standard error, from each fold's mean squared error and size.

    This is on purpose not the code with which ``analysis`` computes them.
    """
    spread = np.cov(errors, fweights=sizes, ddof=0)
    return float(np.average(errors, weights=sizes)), float(np.sqrt(spread / (len(errors) - 1)))
