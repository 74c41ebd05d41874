"""What a sample says of the draws that a verdict takes."""

import numpy as np

from bothways.agreement.rules import FALSE_REFUTATION, FALSE_VERIFICATION, effective_draws
from bothways.agreement.sampling import Sample
from bothways.spec.inputs import Vector

CHANCES = (*np.logspace(-12, -0.5, 24).tolist(), 1.0)
"""The chances of running out of draws among which ``false_failure`` chooses."""


def budget(sample: Sample, miss: float = FALSE_REFUTATION) -> Vector:
    """Draws that leave a right formula inconclusive with a chance of about ``miss``."""
    claim = sample.rule.claim
    return _draws_for(sample, claim.margin / claim.unit, FALSE_VERIFICATION, miss)


def settling(sample: Sample) -> Vector:
    """Draws that would settle each quantity, by how far it is from the tolerance's edge.

    While the draws are compatible with the formula, this is the budget of a right formula.
    """
    claim, mean, se = sample.rule.claim, sample.moments.mean, sample.moments.se
    centre = np.where(claim.squared, np.sqrt(np.abs(claim.expected)), claim.expected) / claim.unit
    gap = np.abs(np.where(claim.squared, np.abs(mean), mean) - centre)
    beyond = gap - claim.margin / claim.unit
    distance = np.maximum(np.abs(beyond), se / 2)
    to_verify = _draws_for(sample, distance, FALSE_VERIFICATION, 0.01)
    to_refute = _draws_for(sample, distance, FALSE_REFUTATION / claim.size, 0.01)
    return np.where(gap <= 3 * se, budget(sample), np.where(beyond > 0, to_refute, to_verify))


def false_failure(sample: Sample) -> float:
    """The chance that a right formula with draws like these is refuted or left inconclusive."""
    wanting = np.ones(sample.rule.claim.size, dtype=bool)
    chances = np.ones(len(wanting))
    for chance in CHANCES:
        enough = wanting & (budget(sample, chance) <= sample.rule.looks[-1])
        chances[enough] = chance
        wanting &= ~enough
        if not wanting.any():
            break
    return min(FALSE_REFUTATION + float(chances.sum()), 1.0)


def _draws_for(sample: Sample, distance: Vector, risk: float, miss: float) -> Vector:
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        kurtosis = sample.count / effective_draws(sample.moments)
        return sample.rule.draws_for(distance, sample.moments.variance, kurtosis, risk, miss)
