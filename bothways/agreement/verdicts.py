"""From a sample's totals to a ``Check``: the estimate, the interval, and the reason in words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bothways.agreement.claims import Interval, label
from bothways.agreement.rules import (
    FALSE_REFUTATION,
    FALSE_VERIFICATION,
    GUARD,
    Asymptotic,
    effective_draws,
)
from bothways.agreement.sampling import Sample
from bothways.agreement.slips import likely_slip
from bothways.results import Check, Estimate, Verdict
from bothways.results.display import rounded
from bothways.spec.inputs import Vector

LISTED = 5
"""How many failed quantities a joint reason spells out."""


def refuted(sample: Sample, indices: Iterable[int]) -> dict[int, Check]:
    """The checks of the quantities that this look refutes."""
    checks = {}
    if indices := list(indices):
        estimate = _estimate(sample)
        interval = sample.interval(FALSE_REFUTATION / sample.rule.claim.size)
    for index in indices:
        part = _part(sample, index, Verdict.REFUTED, estimate, interval)
        slip = likely_slip(part.expected, part.estimate.value, 4 * part.estimate.se)
        reason = f"{_finding(sample, index, part, 'but')} A fresh stream confirmed it. {slip}"
        checks[int(index)] = replace(part, reason=reason.strip())
    return checks


def final(sample: Sample, refuted: dict[int, Check]) -> Check:
    """The whole check, from the last look and the refutations on the way to it."""
    claim, estimate = sample.rule.claim, _estimate(sample)
    interval = sample.interval(FALSE_VERIFICATION)
    verified = claim.holds(interval)
    settling = None if verified.all() else _settling(sample)
    parts = []
    for index in range(claim.size):
        verdict = Verdict.VERIFIED if verified[index] else Verdict.INCONCLUSIVE
        part = _part(sample, index, verdict, estimate, interval)
        if settling is None or verified[index]:
            why = _proviso(sample)
        else:
            why = _obstacle(sample, index, part, settling[index])
        reason = f"{_finding(sample, index, part, 'and')} {why}"
        parts.append(refuted.get(index, replace(part, reason=reason)))
    whole = joined(parts, claim.shape, _proviso(sample))
    if sample.used_rng:
        return whole
    return replace(whole, reason=f"{whole.reason} The draws took nothing from rng.")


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


def budget(sample: Sample) -> Vector:
    """Draws that leave a right formula inconclusive about as rarely as it is refuted."""
    claim = sample.rule.claim
    return _draws_for(sample, claim.margin / claim.unit, FALSE_VERIFICATION, FALSE_REFUTATION)


def _draws_for(sample: Sample, distance: Vector, risk: float, miss: float) -> Vector:
    kurtosis = sample.count / np.maximum(effective_draws(sample.moments), 1)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        return sample.rule.draws_for(distance, sample.moments.variance, kurtosis, risk, miss)


def _settling(sample: Sample) -> Vector:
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


def _finding(sample: Sample, index: int, part: Check, link: str) -> str:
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
    needed = max(2 * sample.count, min(settling, 2.0**99))
    remedy = f"max_draws=2**{math.ceil(math.log2(needed))}"
    if isinstance(sample.rule, Asymptotic) and effective < GUARD:
        return (
            f"About {effective:.0f} draws carry the variance, and the interval needs {GUARD}. If "
            f"the draws have a fourth moment, {remedy} may settle it; if not, no budget is sure "
            "to, so declare bounds or max_variance."
        )
    if abs(part.estimate.value - part.expected) <= 3 * part.estimate.se:
        return (
            f"The draws are too noisy for this tolerance: {remedy} should settle it, as would a "
            "wider tolerance."
        )
    return (
        "The mean differs from the formula, and is too near the edge of the tolerance to tell on "
        f"which side: {remedy} may settle it. "
        f"{likely_slip(part.expected, part.estimate.value, 4 * part.estimate.se)}"
    ).strip()
