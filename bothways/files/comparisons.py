"""Setting the numbers that a report presents beside those of the other side."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bothways.checks.identities import ROUNDING, check_identity
from bothways.results import Check
from bothways.spec.inputs import Indices, Vector

CONDITION = 1e6
"""The least allowed for, which asks seven digits: a fit is refused unless it can give eight."""

TRUSTED = 1.7e7
"""The most that leaves six digits. Numbers that agree so closely need no further allowance."""

SAMPLED = 10
"""The folds that are refitted where refitting all of them would take too long."""


class Pair(NamedTuple):
    """Numbers that differ only by rounding, which is relative to them or else to ``scale``."""

    presented: Any
    refitted: Any
    scale: Any = 0.0
    condition: float = 1


def compared(pairs: Mapping[str, Pair]) -> Check:
    """A named component for each pair, decided by its entry that agrees least."""
    worst = []
    for pair in pairs.values():
        *sides, scale = (np.ravel(part) for part in np.broadcast_arrays(*pair[:3]))
        size = np.maximum(np.abs(sides[0]), scale).clip(min=np.finfo(float).tiny)
        gaps = np.abs(sides[0] - sides[1]) / size
        entry, close = gaps.argmax(), gaps.max() <= TRUSTED * ROUNDING
        condition = min(pair.condition, TRUSTED) if close else pair.condition
        worst.append([sides[0][entry], sides[1][entry], size[entry], condition])
    presented, refitted, scale, allowed = np.transpose(worst)
    check = check_identity(presented, refitted, scale=scale, condition=allowed.clip(CONDITION))
    named = zip(pairs, check.components or [check], strict=True)
    return replace(check, components=tuple(replace(part, name=name) for name, part in named))


def size_of(y: Vector) -> float:
    """What a prediction's rounding is relative to: the spread of y, unless its level swamps it."""
    return float(y.std() + np.abs(y).max() / CONDITION)


def squared_errors(presented: Any, refitted: Any, y: Vector, condition: float = 1) -> Pair:
    """Their rounding is that of a prediction, times the error of that prediction."""
    size = size_of(y)
    return Pair(presented, refitted, size * (np.sqrt(np.abs(presented)) + 1e-7 * size), condition)


def mean_and_se(errors: Vector, sizes: Indices) -> tuple[float, float]:
    """Of folds with these mean squared ``errors`` and numbers of rows."""
    spread = np.cov(errors, fweights=sizes, ddof=0)
    return float(np.average(errors, weights=sizes)), float(np.sqrt(spread / (len(errors) - 1)))
