"""The check: draw, look, and draw as many again until the claim is shown or disproved."""

import numpy as np
from numpy.typing import ArrayLike

from bothways.agreement import budgets, verdicts
from bothways.agreement.claims import Claim
from bothways.agreement.declared import DeclaredRange, DeclaredVariance
from bothways.agreement.rules import (
    DRAWS_LIMIT,
    FALSE_REFUTATION,
    FALSE_VERIFICATION,
    Asymptotic,
    Rule,
    doubling,
)
from bothways.agreement.sampling import Draw, Sample
from bothways.results import Check
from bothways.runner import Seed, Stream
from bothways.spec import inputs
from bothways.spec.inputs import Flags

MIN_DRAWS = 2**14
MAX_DRAWS = 2**24


def check(
    expected: ArrayLike,
    draw: Draw,
    *,
    rtol: ArrayLike = 0,
    atol: ArrayLike = 0,
    rng: Seed = None,
    min_draws: int = MIN_DRAWS,
    max_draws: int = MAX_DRAWS,
    squared: ArrayLike = False,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    max_variance: ArrayLike | None = None,
    jobs: int | None = None,
    label: str | None = None,
) -> verdicts.StatisticalCheck:
    """Judge whether the mean of ``draw(rng, n)`` is within atol + rtol·|expected| of ``expected``.

    ``draw`` returns n independent draws, shaped (n,) or, for several quantities, (n, d).
    A formula off by more than the tolerance is verified at most 1 time in 1,000, and a right one
    is refuted at most 1 time in 10⁹. Inconclusive means that ``max_draws`` did not suffice.

    The default rule is asymptotic, and cannot see an event rarer than about 7 / draws. Declaring
    ``bounds=(low, high)`` on the draws, or their ``max_variance``, makes both promises theorems.

    With ``squared``, the draws' mean is a signed bias, and the claim is about its square.
    The tolerances, ``squared`` and the declarations take one value, or one for each quantity.
    A seed gives one result for any number of ``jobs``. A ``label`` names it in a progress bar.
    """
    if not callable(draw):
        raise TypeError(f"draw must be a function draw(rng, n), not {type(draw).__name__}.")
    claim = Claim.of(expected, rtol, atol, squared)
    rule = rule_for(claim, min_draws, max_draws, bounds, max_variance)
    stream = Stream.of(rng)
    sample = Sample(rule, draw, stream.child("draws"), jobs, label)
    fresh = Sample(rule, draw, stream.child("confirmation"), jobs, label)
    refuted: dict[int, Check] = {}
    undecided = np.ones(claim.size, dtype=bool)
    for look in rule.looks:
        sample.extend(look)
        if refuting := np.flatnonzero(_refutes(sample, fresh, undecided)).tolist():
            refuted |= verdicts.refuted(sample, refuting)
            undecided[refuting] = False
        # Verified is judged anew at each look, so a late rare event can still withdraw it.
        interval = sample.interval(FALSE_VERIFICATION)
        wanting = undecided & ~claim.holds(interval)
        if refuted:
            # The verdict is known; the others get only the draws that right formulas would need.
            needed = budgets.budget(sample)
            wanting &= (look < needed) & (needed <= max_draws)
        if not wanting.any() or not (sample.used_rng or sample.moments.sum2.any()):
            break
    return verdicts.final(sample, interval, refuted)


def rule_for(
    claim: Claim,
    min_draws: int,
    max_draws: int,
    bounds: tuple[ArrayLike, ArrayLike] | None,
    max_variance: ArrayLike | None,
) -> Rule:
    """The rule that the user's declarations allow."""
    if bounds is not None and max_variance is not None:
        raise ValueError("Declare bounds or max_variance, not both.")
    first = inputs.whole("min_draws", min_draws, least=DeclaredRange.least_draws)
    last = inputs.whole("max_draws", max_draws, least=1, most=DRAWS_LIMIT)
    if last < first:
        raise ValueError(
            f"max_draws ({last:,}) is below min_draws ({first:,}); raise one or lower the other."
        )
    looks = doubling(first, last)
    if bounds is not None:
        return DeclaredRange.of(claim, looks, bounds)
    if max_variance is not None:
        return DeclaredVariance.of(claim, looks, max_variance)
    if first < Asymptotic.least_draws:
        raise ValueError(
            f"min_draws must be at least {Asymptotic.least_draws:,} for the default rule, not "
            f"{first:,}. Declare bounds or max_variance to start with fewer."
        )
    return Asymptotic(claim, looks)


def _refutes(sample: Sample, fresh: Sample, undecided: Flags) -> Flags:
    """Where both streams put the mean beyond the same end of the tolerance."""
    claim = sample.rule.claim
    risk = FALSE_REFUTATION / claim.size
    side = claim.side(sample.interval(risk)) * undecided
    if not side.any():
        return side != 0
    fresh.extend(sample.count)
    return side * claim.side(fresh.interval(risk)) > 0
