"""From a check's draws to its ``Check``: the verdict, the reason in words, and any advice.

Advice must work if it is followed. So each budget or tolerance that a reason names is computed from
the draws, by the same formulas that ``plan_draws`` uses.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from bothways.checks import hints
from bothways.checks.independence import STORED_ADVICE
from bothways.checks.quantity import DRAWS_LIMIT, FALSE_REFUTATION, FALSE_VERIFICATION, Quantity
from bothways.checks.sampling import Sample, Search
from bothways.checks.targets import Interval
from bothways.inputs import Flags, Vector
from bothways.results import Check, Estimate, Verdict

CHANCES = (*np.logspace(-12, -0.5, 24).tolist(), 1.0)
"""The chances of running out of draws among which ``false_failure`` chooses."""


def budget(quantity: Quantity[Any], summary: Any) -> Vector:
    """Draws that leave a right formula inconclusive about as rarely as it is refuted.

    An unused budget is free, but every stored row must be made. So those may fail 1 time in 100.
    """
    miss = 0.01 if quantity.schedule.stored else FALSE_REFUTATION
    return needed(quantity, summary, quantity.room(summary), quantity.risk_of_verifying, miss)


def to_settle(quantity: Quantity[Any], summary: Any) -> Vector:
    """Draws that would settle each quantity that differs, by how far it is from the edge."""
    target, estimate = quantity.target, quantity.estimate(summary)
    beyond = np.maximum(target.lower - estimate.value, estimate.value - target.upper)
    distance = np.maximum(np.abs(beyond), estimate.se / 2)
    to_verify = needed(quantity, summary, distance, quantity.risk_of_verifying, 0.01)
    to_refute = needed(quantity, summary, distance, quantity.risk_of_refuting, 0.01)
    return np.where(beyond > 0, to_refute, to_verify)


def affordable(quantity: Quantity[Any], summary: Any, index: int) -> float | None:
    """The least round tolerance that the budget would settle for a right formula, if any."""
    start = float(quantity.room(summary)[index] or quantity.estimate(summary).se[index])
    first = math.floor(math.log10(start)) if 0 < start < math.inf else -12
    for power in range(first, min(first + 16, 300)):
        for tolerance in (float(f"{digit}e{power}") for digit in (1, 2, 5)):
            distance = np.full(quantity.target.size, tolerance)
            draws = needed(quantity, summary, distance, FALSE_VERIFICATION, 1e-6)[index]
            if tolerance > start and draws <= quantity.schedule.last:
                return tolerance
    return None


def false_failure(sample: Sample) -> float:
    """The chance that a right formula with draws like these is refuted or left inconclusive."""
    quantity, summary = sample.quantity, sample.summary
    if sample.guard.stored:
        return FALSE_REFUTATION  # Another seed gives the same rows.
    room, chances = quantity.room(summary), np.ones(quantity.target.size)

    @cache
    def enough(chance: float) -> Flags:
        return needed(quantity, summary, room, FALSE_VERIFICATION, chance) <= quantity.schedule.last

    # A larger chance takes fewer draws, so the first that suits any quantity is found by bisection.
    first = 0 if enough(CHANCES[0]).any() else bisect_left(CHANCES, 1, key=lambda c: any(enough(c)))
    for chance in CHANCES[first:]:
        chances = np.where(enough(chance), np.minimum(chances, chance), chances)
        if chances.max() < 1:
            break
    return min(FALSE_REFUTATION + float(chances.sum()), 1.0)


def needed(
    quantity: Quantity[Any], summary: Any, distance: Vector, risk: float, miss: float
) -> Vector:
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        draws = quantity.needed(summary, distance, risk, miss)
    return np.where(np.isnan(draws), np.inf, draws)


ADVISED = 20
"""How many of a check's quantities are told a tolerance that would do, which takes a search."""


@dataclass
class Adviser:
    """Reads the deciding ``sample``, and the ``others`` that may have stood in its way."""

    sample: Sample
    others: Sequence[Sample]
    any_refuted: bool
    _advised: int = 0

    def why(self, index: int, part: Check) -> str:
        sample = self.sample
        if sample.inert:
            return (
                "The draws never varied, and took nothing from rng. If the quantity is constant, "
                "compare it with check_identity."
            )
        if sample.guard.replaying:
            return "Every call returned the same numbers. Take all randomness from rng."
        if sample.guard.stored and sample.guard.suspicious:
            return f"The stored draws seem to be sorted, or to be dependent. {STORED_ADVICE}"
        why = self._why(index, part)
        if sample.guard.stored and (shown := self._shown(part)):
            why += f" These rows do verify it with {shown}."
        if (inflation := sample.quantity.schedule.inflation) > 1.5:
            why += f" Neighbouring rows seem to go together, so {inflation:.2g} count as one."
        return why

    def _shown(self, part: Check) -> str:
        """A tolerance that holds the interval, and a fifth more, as some bounds depend on it."""
        size = 1.2 * np.nanmax([part.least - part.low, part.high - part.most, 0])
        if not 0 < size < math.inf:
            return ""
        return self.sample.quantity.tolerance_of(float(f"{1.05 * size:.2g}"))

    def _why(self, index: int, part: Check) -> str:
        sample, quantity = self.sample, self.sample.quantity
        if sample.count < quantity.schedule.last:
            cause = "another quantity was refuted" if self.any_refuted else "the test had failed"
            return f"The draws stopped early, because {cause}."
        if obstacle := quantity.obstacle(self._pooled, index):
            # A quantity far outside takes fewer draws to refute than a right one would to verify.
            draws = self._settling if self._far[index] else self._budget
            return " ".join(obstacle).replace("{remedy}", self._remedy(index, draws, "may"))
        if part.high < part.least - part.tolerance or part.low > part.most + part.tolerance:
            streams = "" if quantity.proven(sample.summary) else ", on two streams"
            return (
                f"The {quantity.noun} seems to lie outside the tolerance, but a refutation takes a "
                f"wider interval{streams}: {self._remedy(index, self._settling, 'may')}."
            )
        if not quantity.compatible(sample.summary, index, part):
            return (
                f"The {quantity.noun} differs from what was expected, but these draws cannot tell "
                f"whether by more than the tolerance: {self._remedy(index, self._settling, 'may')}."
            )
        wider = self._wider(index)
        if part.relation != "near" and part.tolerance == 0:
            way = f" If it does, {wider} would do." if wider else ""
            return (
                f"The {quantity.noun} may equal the bound, and then no number of draws can verify "
                f"it without a tolerance.{way}"
            )
        way = f" A tolerance of {wider} needs no more draws." if wider else ""
        remedy = self._remedy(index, self._budget, "should")
        return f"The draws are too few for this tolerance: {remedy}.{way}"

    def _remedy(self, index: int, draws: Vector, verb: str) -> str:
        if (needed := max(2 * self.sample.count, draws[index])) > DRAWS_LIMIT:
            return f"no budget up to the limit of 2**{DRAWS_LIMIT.bit_length() - 1} would settle it"
        if self.sample.guard.stored:
            # A pilot takes an eighth of the rows, and a refutation may rest on each half of them.
            quantity, summary = self.sample.quantity, self.sample.summary
            halves = 2 if draws is self._settling and not quantity.proven(summary) else 1
            rows = float(f"{1.05 * needed * quantity.batch * halves * 8 / 7:.2g}")
            return f"{rows:,.0f} rows {verb} settle it"
        return f"max_draws=2**{math.ceil(math.log2(needed))} {verb} settle it"

    def _wider(self, index: int) -> str:
        if self.sample.guard.stored:
            return ""
        self._advised += 1
        quantity = self.sample.quantity
        size = self._advised <= ADVISED and affordable(quantity, self._pooled, index)
        return quantity.tolerance_of(size) if size else ""

    @cached_property
    def _pooled(self) -> Any:
        """The deciding summary, or that of all the streams if another met what it did not."""
        quantity, summary = self.sample.quantity, self.sample.summary
        for other in self.others:
            doubting = other.count and not quantity.proven(summary)
            if doubting and quantity.disputed(self.sample.summary, other.summary)[0].any():
                summary = summary + other.summary
        return summary

    @cached_property
    def _far(self) -> Flags:
        target, found = self.sample.quantity.target, self.sample.quantity.estimate(self._pooled)
        with np.errstate(invalid="ignore"):
            return target.side((found.value - 4 * found.se, found.value + 4 * found.se)) != 0

    @cached_property
    def _budget(self) -> Vector:
        return budget(self.sample.quantity, self._pooled)

    @cached_property
    def _settling(self) -> Vector:
        return to_settle(self.sample.quantity, self._pooled)


LISTED = 5
"""How many failed quantities a joint reason spells out."""


def refuted(search: Search, indices: Sequence[int]) -> dict[int, Check]:
    """The checks of the quantities that this look refutes."""
    sample, horizon = search.deciding, search.horizon(verifying=False)
    quantity, summary = sample.quantity, sample.summary
    estimate = quantity.estimate(summary)
    interval = quantity.interval(summary, quantity.risk_of_refuting)
    second = "Each half of the rows shows it." if sample.halves else "A fresh stream confirmed it."
    checks = {}
    if quantity.mistakes:
        # No draw is made for a hint, but all that were made sharpen it.
        drawn = [each.summary for each in search.streams(verifying=False) if each.count]
        pooled = quantity.estimate(reduce(add, drawn))
    for index in indices:
        part = _part(sample, index, Verdict.REFUTED, estimate, interval)
        sentences = [part.reason, "" if quantity.proven(summary) else second]
        if horizon:
            sentences.append(_proviso(horizon))
        if part.relation == "near" and quantity.mistakes:
            sentences += [
                hints.ratio(part.expected, part.estimate.value, 4 * part.estimate.se),
                hints.hint(
                    quantity.mistakes, part.expected, pooled[index].value, 4 * pooled[index].se
                ),
            ]
        checks[index] = replace(part, reason=" ".join(filter(None, sentences)), horizon=horizon)
    return checks


def final(search: Search, interval: Interval, refuted: dict[int, Check]) -> Check:
    """The whole check, from the last look's interval and the refutations on the way to it."""
    sample, horizon = search.deciding, search.horizon(verifying=True)
    quantity, summary, proviso = sample.quantity, sample.summary, _proviso(horizon)
    estimate, verified = quantity.estimate(summary), quantity.target.holds(interval)
    parts, adviser = [], Adviser(sample, [search.confirming, search.further], bool(refuted))
    for index in range(quantity.target.size):
        if index in refuted:
            parts.append(refuted[index])
            continue
        verdict = Verdict.VERIFIED if verified[index] else Verdict.INCONCLUSIVE
        part = _part(sample, index, verdict, estimate, interval)
        why = proviso if verified[index] else adviser.why(index, part)
        parts.append(replace(part, reason=f"{part.reason} {why}".strip(), horizon=horizon))
    whole = joined(parts, quantity.target.layout.shape, proviso)
    if sample.guard.varied and not (sample.guard.used_rng or sample.guard.stored):
        whole = replace(whole, reason=f"{whole.reason} No seed replays this, as draw ignores rng.")
    horizon = next(iter(refuted.values())).horizon if refuted else horizon
    whole = replace(whole, false_failure=false_failure(sample), horizon=horizon)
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
