"""From a sample's totals to a ``Check``: the estimate, the interval, and the reason in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bothways.agreement import budgets
from bothways.agreement.claims import Interval, label
from bothways.agreement.rules import (
    DRAWS_LIMIT,
    FALSE_REFUTATION,
    GUARD,
    Asymptotic,
    effective_draws,
)
from bothways.agreement.sampling import Sample
from bothways.agreement.slips import likely_slip
from bothways.results import Check, Estimate, Verdict
from bothways.results.display import rounded

LISTED = 5
"""How many failed quantities a joint reason spells out."""


@dataclass(frozen=True, repr=False, eq=False)
class StatisticalCheck(Check):
    """A check by simulation.

    ``false_failure`` estimates the chance that a right formula with such draws is not verified.
    """

    false_failure: float = FALSE_REFUTATION


def refuted(sample: Sample, indices: Sequence[int]) -> dict[int, Check]:
    """The checks of the quantities that this look refutes."""
    estimate = _estimate(sample)
    interval = sample.interval(FALSE_REFUTATION / sample.rule.claim.size)
    checks = {}
    for index in indices:
        part = _part(sample, index, Verdict.REFUTED, estimate, interval)
        reason = f"{_finding(sample, index, part)} A fresh stream confirmed it. {_slip(part)}"
        checks[index] = replace(part, reason=reason.strip())
    return checks


def final(sample: Sample, interval: Interval, refuted: dict[int, Check]) -> StatisticalCheck:
    """The whole check, from the last look's interval and the refutations on the way to it."""
    claim, estimate = sample.rule.claim, _estimate(sample)
    verified = claim.holds(interval)
    settling = None if verified.all() else budgets.settling(sample)
    parts = []
    for index in range(claim.size):
        verdict = Verdict.VERIFIED if verified[index] else Verdict.INCONCLUSIVE
        part = _part(sample, index, verdict, estimate, interval)
        if settling is None or verified[index]:
            why = _proviso(sample)
        else:
            why = _obstacle(sample, index, part, settling[index])
        reason = f"{_finding(sample, index, part)} {why}"
        parts.append(refuted.get(index, replace(part, reason=reason)))
    whole = joined(parts, claim.shape, _proviso(sample))
    if not sample.used_rng and sample.moments.sum2.any():
        whole = replace(whole, reason=f"{whole.reason} No seed replays this, as draw ignores rng.")
    return StatisticalCheck(**vars(whole), false_failure=budgets.false_failure(sample))


def joined(parts: Sequence[Check], shape: tuple[int, ...], proviso: str = "") -> Check:
    """One check of all the quantities: all must be verified, and one refuted refutes."""
    if not shape:
        return parts[0]
    order = (Verdict.REFUTED, Verdict.INCONCLUSIVE, Verdict.VERIFIED)
    verdict = min((part.verdict for part in parts), key=order.index)
    draws = max(part.draws for part in parts)
    if verdict is Verdict.VERIFIED:
        after = f" after {draws:,} draws" if draws else ""
        reason = f"Verified: all {len(parts):,} quantities are within tolerance{after}. {proviso}"
    else:
        failed = [index for index, part in enumerate(parts) if part.verdict is verdict]
        lines = [f"{verdict.capitalize()}: {len(failed):,} of {len(parts):,} quantities."]
        lines += [f"{label(index, shape)}. {parts[index].reason}" for index in failed[:LISTED]]
        if len(failed) > LISTED:
            lines.append(f"and {len(failed) - LISTED:,} more, in the check's components.")
        reason = "\n  ".join(lines)
    numbers = [(p.expected, p.tolerance, p.low, p.high, *vars(p.estimate).values()) for p in parts]
    expected, tolerance, low, high, *estimate = np.transpose(numbers).reshape(-1, *shape)
    return Check(
        verdict,
        reason.strip(),
        expected,
        tolerance,
        Estimate(*estimate),
        low,
        high,
        draws,
        parts[0].kind,
        tuple(parts),
    )


def _estimate(sample: Sample) -> Estimate:
    claim, moments = sample.rule.claim, sample.moments
    plain = Estimate.student(moments.mean, moments.se, sample.count - 1)
    low, high = claim.stated((plain.low, plain.high))
    value, se = plain.value * claim.unit, plain.se * claim.unit
    mean, error = value[claim.squared], se[claim.squared]
    value[claim.squared] = mean**2 - error**2
    se[claim.squared] = error * np.hypot(2 * mean, math.sqrt(2) * error)
    # The unbiased estimate of a square can be negative, and its interval must still hold it.
    return Estimate(value, se, np.minimum(low, value), high)


def _part(
    sample: Sample, index: int, verdict: Verdict, estimate: Estimate, interval: Interval
) -> Check:
    claim = sample.rule.claim
    expected, tolerance = float(claim.expected[index]), float(claim.tolerance[index])
    low, high = float(interval[0][index]), float(interval[1][index])
    return Check(verdict, "", expected, tolerance, estimate[index], low, high, sample.count)


def _finding(sample: Sample, index: int, part: Check) -> str:
    link = "but" if part.verdict is Verdict.REFUTED else "and"
    value, low, high = (
        rounded(number, part.estimate.se) for number in (part.estimate.value, part.low, part.high)
    )
    subject = "the squared mean" if sample.rule.claim.squared[index] else "the mean"
    digits = math.log10(max(abs(part.expected) / part.tolerance, 1e3)) + 3
    return (
        f"{part.verdict.capitalize()}: expected {part.expected:.{int(digits)}g} ± "
        f"{part.tolerance:.3g}, {link} {part.draws:,} draws put "
        f"{subject} at {value} [{low}, {high}]."
    )


def _slip(part: Check) -> str:
    return likely_slip(part.expected, part.estimate.value, 4 * part.estimate.se)


def _proviso(sample: Sample) -> str:
    if isinstance(sample.rule, Asymptotic):
        return f"An event rarer than 1 in {sample.count // 7:,} could have been missed."
    return "Given the declaration, this allows for events too rare to have been drawn."


def _obstacle(sample: Sample, index: int, part: Check, settling: float) -> str:
    """Why a quantity is undecided, and the way out."""
    effective = effective_draws(sample.moments)[index]
    if effective == 0 and math.isinf(part.high):
        return (
            "The draws never varied. If the quantity is constant, compare it with check_identity; "
            "if it hangs on a rare event, declare bounds or raise max_draws."
        )
    if sample.count < sample.rule.looks[-1]:
        return "The draws stopped early, because another quantity was refuted."
    power = math.ceil(math.log2(max(2 * sample.count, min(settling, 1e300))))
    remedy = f"max_draws=2**{power}" + (", which is past the limit," * (2**power > DRAWS_LIMIT))
    if isinstance(sample.rule, Asymptotic) and effective < GUARD:
        return (
            f"The variance rests on about {effective:.0f} of the draws, and the interval needs "
            f"{GUARD}. If they have a fourth moment, {remedy} may settle it; if not, no budget is "
            "sure to, so declare bounds or max_variance."
        )
    if abs(part.estimate.value - part.expected) <= 3 * part.estimate.se:
        return (
            f"The draws are too few for this tolerance: {remedy} should settle it, as would a "
            "wider tolerance."
        )
    return (
        "The mean differs from the formula, but these draws cannot tell whether by more than the "
        f"tolerance: {remedy} may settle it. {_slip(part)}"
    ).strip()
