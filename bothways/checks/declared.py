"""Intervals that hold at every sample size, given what the user declares of the draws."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import rel_entr

from bothways.checks.rules import Rule, bernstein
from bothways.checks.schedules import FALSE_REFUTATION, FALSE_VERIFICATION, Schedule
from bothways.checks.targets import Interval, Layout, Target
from bothways.moments import Moments
from bothways.spec.inputs import Matrix, Vector


@dataclass(frozen=True)
class DeclaredRange(Rule):
    """For draws within [low, high]: two bounds at half the risk each, and the tighter counts.

    Maurer and Pontil's empirical Bernstein bound suits draws that fill little of their range.
    Hoeffding's relative-entropy bound suits draws at its ends, such as a rare event's.
    """

    layout: Layout
    low: Vector
    high: Vector

    @classmethod
    def of(cls, schedule: Schedule, unit: Vector, layout: Layout, bounds: Any) -> "DeclaredRange":
        try:
            first, second = bounds
        except (TypeError, ValueError):
            raise TypeError(f"bounds must be a pair (low, high), not {bounds!r}.") from None
        low, high = layout.each("bounds", first), layout.each("bounds", second)
        layout.refuse(low >= high, "bounds must be (low, high) with low < high{where}.")
        return cls(schedule, unit, layout, low / unit, high / unit)

    def sums(self, terms: Matrix, look: int) -> Matrix:
        least, most = terms.min(axis=1), terms.max(axis=1)
        outside = (least < self.low) | (most > self.high)
        if outside.any():
            at = outside.argmax()
            stray = least[at] if least[at] < self.low[at] else most[at]
            value, low, high = np.array([stray, self.low[at], self.high[at]]) * self.unit[at]
            self.layout.refuse(
                outside,
                f"A draw of {value}{{where}} contradicts the declared bounds [{low}, {high}]. "
                "Correct the bounds, or the simulation.",
            )
        return super().sums(terms, look)

    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        n, mean, width = moments.count, moments.mean, self.high - self.low
        level = self.schedule.level(risk) / 2
        low, high = bernstein(moments, width, level)
        from_ends = np.clip(np.array([mean - self.low, self.high - mean]) / width, 0, 1)
        above_low, below_high = _least_share(from_ends, -math.log(level) / n) * width
        return np.maximum(low, self.low + above_low), np.minimum(high, self.high - below_high)

    def draws_for(
        self, distance: Vector, variance: Vector, kurtosis: Vector, risk: float, miss: float
    ) -> Vector:
        log, stray = math.log(4 / self.schedule.level(risk)), -math.log(miss)
        # Solve distance = a / √n + b / n: the bound's half-width plus the mean's own straying.
        a = np.sqrt(2 * variance * log) + np.sqrt(2 * variance * stray)
        b = (self.high - self.low) * (7 * log + stray) / 3
        return ((a + np.sqrt(a * a + 4 * b * distance)) / (2 * distance)) ** 2


def _least_share(share: Matrix, divergence: float) -> Matrix:
    """The least p with KL(Bernoulli(share) ‖ Bernoulli(p)) ≤ ``divergence``, from below."""
    low, high = np.zeros_like(share), share
    for _ in range(50):
        middle = (low + high) / 2
        too_far = rel_entr(share, middle) + rel_entr(1 - share, 1 - middle) > divergence
        low, high = np.where(too_far, middle, low), np.where(too_far, high, middle)
    return low


@dataclass(frozen=True)
class DeclaredVariance(Rule):
    """For draws of variance at most v: Catoni's influence function, as a confidence sequence.

    With ψ(u) = sign(u)·log(1 + |u| + u²/2) and δ = mean − expected, the exponential of
    Σ ±ψ(λ(x − expected)) ∓ λδ − λ²(v + δ²)/2 is a supermartingale. Ville's inequality bounds it
    at all the looks at once, which leaves a quadratic in δ. As ψ rises, a mean beyond that
    quadratic's vertex is no likelier than one at it, so only the near root counts.
    """

    layout: Layout
    variance: Vector
    centre: Vector
    margin: Vector

    @classmethod
    def of(
        cls, schedule: Schedule, unit: Vector, target: Target, max_variance: Any
    ) -> "DeclaredVariance":
        variance = target.layout.each("max_variance", max_variance)
        target.layout.refuse(variance <= 0, "max_variance must be above 0{where}.")
        half = target.upper / 2 - target.lower / 2
        # A quantity with one bound may lie at any distance from it.
        margin = np.where(np.isinf(half), np.sqrt(variance), half)
        return cls(
            schedule,
            unit,
            target.layout,
            variance / unit / unit,
            target.expected / unit,
            margin / unit,
        )

    def sums(self, terms: Matrix, look: int) -> Matrix:
        """Σψ, Σλ, Σλ², and the log wealth of a bet that the variance exceeds its bound."""
        n = terms.shape[1]
        weight = np.minimum(
            self._first_weight,
            np.sqrt(2 * math.log(2 / FALSE_VERIFICATION) / (look * self.variance)),
        )
        u = weight[:, None] * (terms - self.centre[:, None])
        influence = np.copysign(np.log1p(np.abs(u) + u * u / 2), u).sum(axis=1)
        # Half a pair's squared difference has mean at most v, whatever the tails.
        spread = (terms[:, 0 : n - 1 : 2] - terms[:, 1::2]) ** 2 / (2 * self.variance[:, None])
        stake = min(0.5, math.sqrt(self._contradiction / look))
        wealth = np.log1p(stake * (spread - 1)).sum(axis=1)
        return np.array([influence, n * weight, n * weight**2, wealth])

    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        influence, weights, squares, wealth = sums
        contradicted = wealth > self._contradiction
        if contradicted.any():
            at = contradicted.argmax()
            seen, bound = np.array([moments.variance, self.variance]) * self.unit**2
            self.layout.refuse(
                contradicted,
                f"The draws' variance is {seen[at]:.4g}{{where}}, which contradicts the declared "
                f"max_variance of {bound[at]:.4g}. Correct the bound, or the simulation.",
            )

        def least(influence: Vector) -> Vector:
            """The near root of δ·Σλ + δ²·Σλ²/2 = Σψ − v·Σλ²/2 − log(2 / risk)."""
            excess = influence - self.variance * squares / 2 - math.log(2 / risk)
            discriminant = weights**2 + 2 * squares * excess
            root = 2 * excess / (weights + np.sqrt(np.abs(discriminant)))
            return np.where(discriminant > 0, root, -np.inf)

        return self.centre + least(influence), self.centre - least(-influence)

    def draws_for(
        self, distance: Vector, variance: Vector, kurtosis: Vector, risk: float, miss: float
    ) -> Vector:
        reach = math.sqrt(2 * math.log(2 / risk)) + math.sqrt(2 * math.log(2 / miss))
        # Draws made for earlier looks carry larger weights than is best for a later one.
        early = 1 + np.log2(np.maximum(self.margin / distance, 1))
        return early * reach**2 * (self.variance / distance**2 + 1)

    @property
    def _first_weight(self) -> Vector:
        """λ for as long as the draws are too few to decide: near the best for the tolerance."""
        return self.margin / (2 * (self.variance + self.margin**2))

    @property
    def _contradiction(self) -> float:
        """The log wealth that a true declaration reaches less often than a false refutation."""
        return math.log(2 * self.layout.size / FALSE_REFUTATION)
