"""How many draws a check will take, known before it runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bothways.agreement.claims import Claim, each
from bothways.agreement.declared import DeclaredRange, DeclaredVariance
from bothways.agreement.rules import (
    FALSE_REFUTATION,
    FALSE_VERIFICATION,
    Rule,
    effective_draws,
)
from bothways.agreement.sampling import Draw, Sample, drawn
from bothways.agreement.sequential import MAX_DRAWS, MIN_DRAWS, rule_for
from bothways.results.display import Tabular
from bothways.runner import Seed, Stream
from bothways.spec.inputs import Array, Vector

PILOT_GUARD = 25
"""Effective draws that give the variance to about a fifth."""

PILOT_GROWTH = 64


@dataclass(frozen=True, repr=False)
class Plan(Tabular):
    """A right formula is verified by ``typical`` draws more often than not.

    With a budget of ``max_draws``, it is left inconclusive about as rarely as it is refuted.
    """

    typical: int
    max_draws: int

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        return ["typical", "max_draws"], [[f"{self.typical:,}", f"{self.max_draws:,}"]]


def plan_draws(
    expected: ArrayLike,
    draw: Draw | None = None,
    *,
    rtol: ArrayLike = 0,
    atol: ArrayLike = 0,
    variance: ArrayLike | None = None,
    kurtosis: ArrayLike = 3,
    rng: Seed = None,
    min_draws: int = MIN_DRAWS,
    squared: ArrayLike = False,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    max_variance: ArrayLike | None = None,
) -> Plan:
    """The draws that ``check`` needs, with the same arguments, to verify a right formula.

    The draws' ``variance`` and ``kurtosis`` (3 for a normal) are given, or else measured by a pilot
    run of ``draw``. With neither, a declared mode is planned for the worst draws that it allows.
    """
    if draw is not None and variance is not None:
        raise ValueError("Give draw for a pilot run, or the variance, but not both.")
    claim = Claim.of(expected, rtol, atol, squared)
    rule = rule_for(claim, min_draws, max(min_draws, MAX_DRAWS), bounds, max_variance)
    tails = each("kurtosis", kurtosis, claim.shape)
    if draw is not None:
        spread, tails = _measured(rule, draw, Stream.of(rng))
    elif variance is not None:
        spread = each("variance", variance, claim.shape) / claim.unit / claim.unit
        claim.refuse((spread <= 0) | (tails < 1), "Give variance > 0 and kurtosis ≥ 1{where}.")
    else:
        spread = _worst_variance(rule)

    def look(miss: float) -> int:
        margin = claim.margin / claim.unit
        draws = rule.draws_for(margin, spread, tails, FALSE_VERIFICATION, miss).max()
        return min_draws << math.ceil(math.log2(max(draws / min_draws, 1)))

    return Plan(look(0.5), look(FALSE_REFUTATION / claim.size))


def pilot_scale(draw: Draw, rng: np.random.Generator, draws: int) -> Array:
    """The size of the mean of ``draw``, from below, so that noise cannot widen a tolerance."""
    values = drawn(draw, rng, draws)
    size = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    se = (values / size).std(axis=0, ddof=1) * size / math.sqrt(draws)
    return np.maximum(np.abs(values.mean(axis=0)) - 4 * se, 0)


def _measured(rule: Rule, draw: Draw, stream: Stream) -> tuple[Vector, Vector]:
    """The variance, raised by twice its own error, and the kurtosis."""
    pilot = Sample(rule, draw, stream.child("pilot"), jobs=None)
    for look in rule.looks:
        pilot.extend(look)
        effective = effective_draws(pilot.moments)
        if effective.min() >= PILOT_GUARD or look >= PILOT_GROWTH * rule.looks[0]:
            break
    rule.claim.refuse(
        effective < PILOT_GUARD,
        f"In a pilot run of {pilot.count:,} draws, too few varied to plan by{{where}}. Give the "
        "variance and kurtosis in place of draw; a constant needs check_identity and no plan.",
    )
    return pilot.moments.variance * (1 + 2 / np.sqrt(effective)), pilot.count / effective


def _worst_variance(rule: Rule) -> Vector:
    if isinstance(rule, DeclaredVariance):
        return rule.variance
    if isinstance(rule, DeclaredRange):
        middle = (rule.low + rule.high) / 2
        mean = np.where(rule.claim.squared, middle, rule.claim.expected / rule.claim.unit)
        return np.maximum((mean - rule.low) * (rule.high - mean), 0)
    raise ValueError("A plan needs draw, variance, bounds or max_variance.")
