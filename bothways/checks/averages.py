"""Quantities that are a mean of terms made from the draws, or a function of several such means."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bothways.checks.draws import Draw, drawn
from bothways.checks.intervals import (
    Asymptotic,
    Binomial,
    Rule,
    TermSummary,
    bernstein,
)
from bothways.checks.quantity import FALSE_VERIFICATION, HORIZON, MIN_DRAWS, Quantity
from bothways.checks.targets import RESOLUTION, Interval, Target
from bothways.inputs import Flags, Matrix, Vector
from bothways.moments import Moments

VARIANCE_RATIO = 2
"""Further draws dispute a verdict only if they show this many times the variance."""


@dataclass(frozen=True, kw_only=True)
class Average(Quantity[TermSummary]):
    """Each of d quantities follows from the means of k terms, which ``rule`` bounds.

    The terms lie in k blocks of d columns.
    """

    rule: Rule

    @abstractmethod
    def terms(self, draws: NDArray[Any]) -> NDArray[Any]:
        """The terms of one call's draws, as (columns, n)."""

    @abstractmethod
    def stated(self, low: Matrix, high: Matrix) -> Interval:
        """Bounds on the quantities, from bounds (k, d) on the terms' means."""

    def summary(self, draws: NDArray[Any], look: int) -> TermSummary:
        with np.errstate(over="ignore", invalid="ignore"):
            terms = self.terms(draws)
            scaled = np.divide(terms, self.rule.unit[:, None], order="C")
            least, most = scaled.min(axis=1), scaled.max(axis=1)
            varied = bool((least < most).any() or (draws != draws[:1]).any())
            sums = self.rule.sums(scaled, look)
            return TermSummary(Moments.of(scaled.T), least, most, sums, terms.dtype == bool, varied)

    def interval(self, summary: TermSummary, risk: float) -> Interval:
        moments = summary.moments
        self.target.layout.refuse(
            self._any(~np.isfinite(moments.sum4)),
            "The draws{where} spread over 10⁷⁰ tolerances or more, and their moments overflow. "
            "Check the simulation and the tolerance.",
        )
        low, high = self.rule_for(summary).interval(moments, summary.sums, risk / self._blocks)
        # Among draws that vary, a term that does not is taken to be constant. The search for rare
        # events holds it to the same horizon as the others.
        constant = self._constant(summary) & summary.varied
        low, high = np.where(constant, summary.least, low), np.where(constant, summary.most, high)
        rounding = 2 * np.spacing(np.abs(moments.mean))
        low, high = self.bounds(low - rounding, high + rounding)
        # Where a constant differs from the claim, a rare event may be just what the claim is about.
        # So whatever min_draws says, it refutes only once each stream has reached the full horizon.
        early = moments.count * self.batch < HORIZON
        open_ = early & ~self._any(~constant) & ~self.target.holds((low, high))
        return np.where(open_, -np.inf, low), np.where(open_, np.inf, high)

    def bounds(self, low: Vector, high: Vector) -> Interval:
        """Bounds on the quantities, from bounds on the terms' means in the rule's unit."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            ends = (np.reshape(end * self.rule.unit, (-1, self.target.size)) for end in (low, high))
            low, high = self.stated(*ends)
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)

    def needed(self, summary: TermSummary, distance: Vector, risk: float, miss: float) -> Vector:
        count = summary.moments.count
        constant = self._constant(summary) & summary.varied
        kurtosis = np.where(constant, 0, count / summary.effective).reshape(-1, self.target.size)
        offset = self.target.offset(distance)
        variance, distance = self.spread(summary, distance)
        given = distance, offset, variance, kurtosis.max(axis=0), risk / self._blocks, miss
        draws = (rule := self.rule_for(summary)).draws_for(*given)
        if isinstance(rule, Asymptotic) and self.schedule.horizon >= MIN_DRAWS:
            # A budget that reaches the default first look brings that look's stricter guard.
            later = replace(rule, floor=MIN_DRAWS).draws_for(*given)
            return np.where(np.maximum(draws, 2 * count) > MIN_DRAWS / 2, later, draws)
        return draws

    def spread(self, summary: TermSummary, distance: Vector) -> tuple[Vector, Vector]:
        """The variance for each draw of the estimates, and ``distance``, both as the rule wants."""
        return self.estimate(summary).se ** 2 * summary.moments.count, distance

    def proven(self, summary: TermSummary) -> bool:
        return not isinstance(self.rule_for(summary), Asymptotic)

    def disputed(self, summary: TermSummary, further: TermSummary) -> tuple[Flags, Interval]:
        more_variable = ~(further.moments.variance <= VARIANCE_RATIO * summary.moments.variance)
        with np.errstate(over="ignore", invalid="ignore"):
            padded = bernstein(further.moments, further.most - further.least, FALSE_VERIFICATION)
        return self._any(more_variable), self.bounds(*padded)

    def obstacle(self, summary: TermSummary, index: int) -> tuple[str, str] | None:
        if not isinstance(rule := self.rule_for(summary), Asymptotic):
            return None
        columns = np.arange(index, len(summary.least), self.target.size)
        if not len(columns := columns[~self._constant(summary)[columns]]):
            return (
                "The draws never varied.",
                "If the quantity is constant, compare it with check_identity; if it hangs on a "
                "rare event, declare bounds or raise max_draws."
                + f" A constant that differs is refuted at max_draws={HORIZON // self.batch}."
                * (summary.varied and summary.moments.count * self.batch < HORIZON),
            )
        column = columns[summary.effective[columns].argmin()]
        effective, declare = summary.effective[column], "declare bounds or max_variance"
        # A kurtosis of up to 9, which is an exponential law's, is no heavy tail.
        count = summary.moments.count
        if count < rule.floor or count / 9 < effective < rule.min_effective:
            return (
                "The draws are too few to show their own tails, and so for the default interval:",
                "{remedy}." + f" Or {declare}." * (self._blocks == 1),
            )
        if effective >= rule.min_effective:
            return None
        moments, least, most = summary.moments, summary.least[column], summary.most[column]
        mean = moments.mean[column]
        extreme = (most if most - mean > mean - least else least) * self.rule.unit[column]
        rarity = float(f"{moments.count * self.batch / max(effective, 1):.2g}")
        reach = f", which reach {extreme:.3g}" if self._blocks == 1 else ""
        counted = "batches" if self.batch > 1 else "draws"
        declare = f", so {declare}" if self._blocks == 1 else ""
        return (
            f"A rare event or a heavy tail, met about once in {rarity:,.0f} draws, carries the "
            f"variance. It rests on about {max(effective, 1):.0f} of the {counted}{reach}, and the "
            f"interval needs {rule.min_effective}.",
            f"With a fourth moment, {{remedy}}; without one no budget is sure to{declare}.",
        )

    @property
    def _blocks(self) -> int:
        return len(self.rule.unit) // self.target.size

    def _any(self, columns: Flags) -> Flags:
        return np.asarray(columns.reshape(-1, self.target.size).any(axis=0))

    def _constant(self, summary: TermSummary) -> Flags:
        """Where an unproven interval has seen nothing vary, but for rounding."""
        still = summary.most - summary.least <= RESOLUTION * np.abs(summary.most)
        return still & (not self.proven(summary))

    def rule_for(self, summary: TermSummary) -> Rule:
        """Booleans declare their own range."""
        if summary.boolean and isinstance(self.rule, Asymptotic):
            return Binomial(self.rule.unit, self.rule.centre)
        return self.rule


def pairs_of(draw: Draw, target: Target) -> Draw:
    """``draw``, held to the shape (n, 2), for a claim about one number."""
    if target.size != 1:
        raise ValueError(f"expected must be one number, but has shape {target.layout.shape}.")

    def pairs(rng: np.random.Generator, n: int) -> Matrix:
        if (draws := drawn(draw, rng, n)).shape != (n, 2):
            raise ValueError(
                f"draw(rng, {n}) must return pairs, shaped {(n, 2)}, but returned shape "
                f"{draws.shape}."
            )
        return draws.astype(float, copy=False)

    return pairs
