"""What a sample says of the draws that a verdict takes."""

import math
from typing import Any

import numpy as np

from bothways.checks.quantity import Quantity
from bothways.checks.sampling import Sample
from bothways.checks.schedules import FALSE_REFUTATION, FALSE_VERIFICATION
from bothways.spec.inputs import Vector

CHANCES = (*np.logspace(-12, -0.5, 24).tolist(), 1.0)
"""The chances of running out of draws among which ``false_failure`` chooses."""


def budget(quantity: Quantity[Any], summary: Any) -> Vector:
    """Draws that leave a right formula inconclusive about as rarely as it is refuted."""
    return needed(quantity, summary, quantity.room(summary), FALSE_VERIFICATION, FALSE_REFUTATION)


def to_settle(quantity: Quantity[Any], summary: Any) -> Vector:
    """Draws that would settle each quantity that differs, by how far it is from the edge."""
    target, estimate = quantity.target, quantity.estimate(summary)
    beyond = np.maximum(target.lower - estimate.value, estimate.value - target.upper)
    distance = np.maximum(np.abs(beyond), estimate.se / 2)
    to_verify = needed(quantity, summary, distance, FALSE_VERIFICATION, 0.01)
    to_refute = needed(quantity, summary, distance, FALSE_REFUTATION / target.size, 0.01)
    return np.where(beyond > 0, to_refute, to_verify)


def affordable(quantity: Quantity[Any], summary: Any, index: int) -> float | None:
    """The least round tolerance that the budget would settle for a right formula, if any."""
    start = float(quantity.room(summary)[index] or quantity.estimate(summary).se[index])
    first = math.floor(math.log10(start)) if 0 < start < math.inf else -12
    for power in range(first, min(first + 16, 300)):
        for tolerance in (float(f"{digit}e{power}") for digit in (1, 2, 5)):
            distance = np.full(quantity.target.size, tolerance)
            draws = needed(quantity, summary, distance, FALSE_VERIFICATION, 1e-6)[index]
            if tolerance > start and draws <= quantity.schedule.looks[-1]:
                return tolerance
    return None


def false_failure(sample: Sample) -> float:
    """The chance that a right formula with draws like these is refuted or left inconclusive."""
    quantity, summary = sample.quantity, sample.summary
    room, chances = quantity.room(summary), np.ones(quantity.target.size)
    for chance in CHANCES:
        draws = needed(quantity, summary, room, FALSE_VERIFICATION, chance)
        chances = np.where(
            draws <= quantity.schedule.looks[-1], np.minimum(chances, chance), chances
        )
        if chances.max() < 1:
            break
    return min(FALSE_REFUTATION + float(chances.sum()), 1.0)


def needed(
    quantity: Quantity[Any], summary: Any, distance: Vector, risk: float, miss: float
) -> Vector:
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        draws = quantity.needed(summary, distance, risk, miss)
    return np.where(np.isnan(draws), np.inf, draws)
