"""From a sample's summary to a ``Check``: the estimate, the interval, and the reason in words."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from bothways.checks import advice, budgets, slips
from bothways.checks.horizons import Search
from bothways.checks.sampling import Sample
from bothways.checks.schedules import FALSE_REFUTATION
from bothways.checks.targets import Interval
from bothways.results import Check, Estimate, Verdict

LISTED = 5
"""How many failed quantities a joint reason spells out."""


def refuted(search: Search, indices: Sequence[int]) -> dict[int, Check]:
    """The checks of the quantities that this look refutes."""
    sample, horizon = search.deciding, search.horizon(verifying=False)
    quantity, summary = sample.quantity, sample.summary
    estimate = quantity.estimate(summary)
    interval = quantity.interval(summary, FALSE_REFUTATION / quantity.target.size)
    certain, checks = quantity.certain(summary), {}
    if quantity.slips:
        # No draw is made for a hint, but all that were made sharpen it.
        drawn = [each.summary for each in search.streams(verifying=False) if each.count]
        pooled = quantity.estimate(reduce(add, drawn))
    for index in indices:
        part = _part(sample, index, Verdict.REFUTED, estimate, interval)
        sentences = [part.reason, "" if certain[index] else "A fresh stream confirmed it."]
        if horizon:
            sentences.append(_proviso(horizon))
        if part.relation == "near" and quantity.slips:
            sentences += [
                slips.ratio(part.expected, part.estimate.value, 4 * part.estimate.se),
                slips.hint(
                    quantity.slips, part.expected, pooled[index].value, 4 * pooled[index].se
                ),
            ]
        checks[index] = replace(part, reason=" ".join(filter(None, sentences)), horizon=horizon)
    return checks


def final(search: Search, interval: Interval, refuted: dict[int, Check]) -> Check:
    """The whole check, from the last look's interval and the refutations on the way to it."""
    sample, horizon = search.deciding, search.horizon(verifying=True)
    quantity, summary, proviso = sample.quantity, sample.summary, _proviso(horizon)
    estimate, verified = quantity.estimate(summary), quantity.target.holds(interval)
    parts, adviser = [], advice.Adviser(sample, [search.confirming, search.further], bool(refuted))
    for index in range(quantity.target.size):
        if index in refuted:
            parts.append(refuted[index])
            continue
        verdict = Verdict.VERIFIED if verified[index] else Verdict.INCONCLUSIVE
        part = _part(sample, index, verdict, estimate, interval)
        why = proviso if verified[index] else adviser.why(index, part)
        parts.append(replace(part, reason=f"{part.reason} {why}".strip(), horizon=horizon))
    whole = joined(parts, quantity.target.layout.shape, proviso)
    if sample.guard.varied and not sample.guard.used_rng:
        whole = replace(whole, reason=f"{whole.reason} No seed replays this, as draw ignores rng.")
    horizon = next(iter(refuted.values())).horizon if refuted else horizon
    whole = replace(whole, false_failure=budgets.false_failure(sample), horizon=horizon)
    return quantity.finished(summary, whole)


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
        failed = [part for part in parts if part.verdict is verdict]
        lines = [f"{verdict.capitalize()}: {len(failed):,} of {len(parts):,} quantities."]
        lines += [f"quantity {part.name}. {part.reason}" for part in failed[:LISTED]]
        if len(failed) > LISTED:
            lines.append(f"and {len(failed) - LISTED:,} more, in the check's components.")
        reason = "\n  ".join(lines)
    numbers = [
        (p.expected, p.tolerance, p.low, p.high, p.least, p.most, *vars(p.estimate).values())
        for p in parts
    ]
    expected, tolerance, low, high, least, most, *estimate = np.transpose(numbers).reshape(
        -1, *shape
    )
    relations = {part.relation for part in parts}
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
        parts[0].quantity,
        relations.pop() if len(relations) == 1 else "between",
        (least, most) if any(part.ends for part in parts) else None,
    )


def _part(
    sample: Sample, index: int, verdict: Verdict, estimate: Estimate, interval: Interval
) -> Check:
    quantity = sample.quantity
    part = Check(
        verdict,
        "",
        estimate=estimate[index],
        low=float(interval[0][index]),
        high=float(interval[1][index]),
        draws=sample.count,
        quantity=quantity.noun,
        **quantity.target.fields(index),
    )
    link = "but" if verdict is Verdict.REFUTED else "and"
    finding = quantity.finding(sample.summary, index, part, link)
    return replace(part, reason=f"{verdict.capitalize()}: {finding}")


def _proviso(horizon: int | None) -> str:
    if horizon is None:
        return "This allows for events too rare to have been drawn."
    return f"An event rarer than 1 in {horizon:,} could have been missed."
