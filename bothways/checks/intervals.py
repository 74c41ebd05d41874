"""Intervals for the mean of independent terms.

Each must cover the mean at all of a schedule's looks at once. ``Asymptotic`` is the default, whose
coverage is measured and not proved. The other three are theorems, given what is known of the terms:
that they are 0 or 1, that they lie in a range, or that their variance is bounded.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, rel_entr, stdtrit

from bothways.checks.quantity import FALSE_REFUTATION, FALSE_VERIFICATION, Schedule
from bothways.checks.targets import Interval, Layout, Target
from bothways.inputs import Matrix, Vector
from bothways.moments import Moments
from bothways.results.estimates import clopper_pearson

MIN_EFFECTIVE_DRAWS = 400
"""The fewest effective draws on which the default interval is trusted.

A sample that has missed its law's tail has too low a mean and too small a variance at once. With
this many, the simulations of ``evidence.verdicts`` keep the promise on skewed and heavy tails.
"""


@dataclass(frozen=True)
class TermSummary:
    """The running summary of terms: their moments, their extremes, and a rule's own ``sums``.

    ``boolean`` says that they were Booleans, and ``varied`` that the draws behind them varied.
    """

    moments: Moments
    least: Vector
    most: Vector
    sums: Matrix
    boolean: bool
    varied: bool

    def __add__(self, other: "TermSummary") -> "TermSummary":
        with np.errstate(over="ignore", invalid="ignore"):
            return TermSummary(
                self.moments + other.moments,
                np.minimum(self.least, other.least),
                np.maximum(self.most, other.most),
                self.sums + other.sums,
                self.boolean and other.boolean,
                self.varied or other.varied,
            )

    @cached_property
    def effective(self) -> Vector:
        return effective_draws(self.moments)


@dataclass(frozen=True)
class Rule(ABC):
    """A way to bound the mean of terms. They are summed in ``unit``, and so are its bounds."""

    schedule: Schedule
    unit: Vector

    def sums(self, terms: Matrix, look: int) -> Matrix:
        """What the rule adds up besides moments, from terms (columns, n) made for ``look``."""
        return np.empty((0, len(terms)))

    @abstractmethod
    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        """Bounds that miss the mean, at any of the looks, with a chance of at most ``risk``."""

    @abstractmethod
    def draws_for(
        self, distance: Vector, variance: Vector, kurtosis: Vector, risk: float, miss: float
    ) -> Vector:
        """Draws that bring the interval within ``distance`` of the mean, but for ``miss``."""


class Asymptotic(Rule):
    """Student's interval joined with Hall's, once enough draws share the variance."""

    def __init__(self, schedule: Schedule, unit: Vector) -> None:
        if schedule.looks[0] < 2**10:
            name = "min_draws" if schedule.chosen else "max_draws"
            raise ValueError(
                f"{name} must be at least 1,024 for the default rule, not {schedule.looks[0]:,}. "
                "A mean can start with fewer if you declare bounds or max_variance."
            )
        super().__init__(schedule, unit)

    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        low, high = skew_corrected(moments, self.schedule.level(risk))
        trusted = effective_draws(moments) >= MIN_EFFECTIVE_DRAWS
        return np.where(trusted, low, -np.inf), np.where(trusted, high, np.inf)

    def draws_for(
        self, distance: Vector, variance: Vector, kurtosis: Vector, risk: float, miss: float
    ) -> Vector:
        # The sample kurtosis is itself noisy, so a sure pass of the guard takes a multiple.
        guard = MIN_EFFECTIVE_DRAWS * kurtosis * (1 + max(-ndtri(miss), 0) / 2)
        return np.maximum(self.schedule.reach(risk, miss) ** 2 * variance / distance**2, guard)


class Binomial(Rule):
    """Clopper and Pearson's interval, which is exact for terms that are 0 or 1."""

    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        events = np.rint(moments.mean * self.unit * moments.count)
        low, high = clopper_pearson(events, moments.count, self.schedule.level(risk))
        return low / self.unit, high / self.unit

    def draws_for(
        self, distance: Vector, variance: Vector, kurtosis: Vector, risk: float, miss: float
    ) -> Vector:
        return counts_for(self.schedule, distance * self.unit, variance * self.unit**2, risk, miss)


def counts_for(schedule: Schedule, distance: Any, variance: Any, risk: float, miss: float) -> Any:
    """Draws that bring a binomial interval within ``distance``, even if no event is drawn."""
    return schedule.reach(risk, miss) ** 2 * (variance / distance**2 + 0.5 / distance)


def unit_for(size: NDArray[Any]) -> Vector:
    """A power of two near ``size``. Terms are summed in it, so that fourth powers stay in range."""
    return np.ldexp(0.5, np.frexp(size)[1])


def effective_draws(moments: Moments) -> Vector:
    """(Σe²)² / Σe⁴: how many draws carry the variance. It is 0 where none has varied."""
    resolved = moments.sum4 > np.finfo(float).tiny / np.finfo(float).eps
    return np.where(resolved, moments.sum2 / np.where(resolved, moments.sum4, 1) * moments.sum2, 0)


def skew_corrected(moments: Moments, level: float) -> Interval:
    """The union of Student's interval and Hall's (1992), each side at ``level``."""
    q = -stdtrit(moments.count - 1, level)
    g = moments.sum3 / np.maximum(moments.sum2**1.5, np.finfo(float).tiny)  # skewness / √n

    def hall(q: float) -> Vector:
        # Hall's cubic T + gT²/3 + g²T³/27 + g/6 takes the skewness out of the t statistic T. This
        # is its inverse, 3(∛(1 + gy) − 1)/g, in a form that does not cancel as g tends to 0.
        y = q - g / 6
        c = np.cbrt(1 + g * y)
        return 3 * y / (c * c + c + 1)

    mean, se = moments.mean, moments.se
    return mean - se * np.maximum(q, hall(q)), mean + se * np.maximum(q, -hall(-q))


def bernstein(moments: Moments, width: Vector, level: float) -> Interval:
    """Maurer and Pontil's empirical Bernstein interval, for terms within a range of ``width``."""
    n, log = moments.count, math.log(2 / level)
    half = np.sqrt(2 * moments.variance * log / n) + 7 * width * log / (3 * (n - 1))
    return moments.mean - half, moments.mean + half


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
            outlier = least[at] if least[at] < self.low[at] else most[at]
            value, low, high = np.array([outlier, self.low[at], self.high[at]]) * self.unit[at]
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
        log, outlier = math.log(4 / self.schedule.level(risk)), -math.log(miss)
        # Solve distance = a / √n + b / n: the bound's half-width plus the mean's own straying.
        a = np.sqrt(2 * variance * log) + np.sqrt(2 * variance * outlier)
        b = (self.high - self.low) * (7 * log + outlier) / 3
        return ((a + np.sqrt(a * a + 4 * b * distance)) / (2 * distance)) ** 2


def _least_share(share: Matrix, divergence: float) -> Matrix:
    """The least p with KL(Bernoulli(share) ‖ Bernoulli(p)) ≤ ``divergence``.

    Bisection returns the end that is too low, so rounding can only widen an interval.
    """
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
