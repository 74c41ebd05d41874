"""Confidence sequences for the mean of independent terms: intervals that hold at every count.

Each rests on Ville's inequality. A gambler starts with 1 and makes fair bets against the mean being
m. If it is m, the chance that the wealth ever reaches 1/α is at most α. So the values of m against
which the wealth is still below that are an interval for the mean, at all the counts at once.

``Asymptotic`` is the default, whose coverage is measured and not proved. The other three are
theorems, given what is known of the terms: that they are 0 or 1, that they lie in a range, or that
their variance is bounded.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, gammaln, logit, ndtr, ndtri, stdtrit, xlogy

from bothways.checks.quantity import FALSE_REFUTATION, FALSE_VERIFICATION, MIN_DRAWS
from bothways.checks.targets import Interval, Layout, Target
from bothways.inputs import Matrix, Vector
from bothways.moments import Moments

PRIOR_DRAWS = np.array([1.0, 2**6, 2**10, 2**14, 2**18, 2**22])
"""The gambler's prior on the true mean. Half of it is on the claimed value, so a right claim is
verified about as soon as it could be. The rest is shared among laws centred there, each as narrow
as one of these counts of draws would make it, so that a mean at any distance is found cheaply."""

STAKES = expit(np.arange(-26, 6) * math.log(2))
"""The shares of the wealth that are bet on a draw within bounds. Their odds double, so one of them
gains at least 8/9 of what the best share would."""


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
    """A way to bound the mean of terms. They are summed in ``unit``, and so are its bounds.

    ``centre`` is what each term's mean is if the claim is right, in that unit.
    """

    unit: Vector
    centre: Vector

    def sums(self, terms: Matrix, look: int) -> Matrix:
        """What the rule adds up besides moments, from terms (columns, n) made for ``look``."""
        return np.empty((0, len(terms)))

    @abstractmethod
    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        """Bounds, each of which is ever wrong with a chance of at most ``risk``."""

    @abstractmethod
    def draws_for(
        self, distance: Vector, offset: Any, variance: Any, kurtosis: Any, risk: float, miss: float
    ) -> Vector:
        """Draws that bring the interval within ``distance`` of the mean, but for ``miss``.

        The mean lies ``offset`` times that distance from the ``centre``.
        """


@dataclass(frozen=True)
class Asymptotic(Rule):
    """The likelihood ratio of normal draws, made good for an unknown variance and for skewness.

    For normal draws of known variance, the wealth against m is the prior's mean likelihood over
    that of m (Robbins, 1970). It is below 1/α just where m is within √(2·log(1/α) + 2·regret)
    standard errors of the estimate. The *regret* is the log of the best likelihood over the prior's
    mean one. That normal quantile is then exchanged for Student's and Hall's at the same level.

    No interval is given before the ``floor``. Where a claim is ``squared``, −centre is as right.
    """

    floor: int
    squared: Any = False

    @property
    def min_effective(self) -> int:
        """The fewest effective draws on which the interval is trusted.

        A sample that has missed its law's tail has too low a mean and too small a variance at once.
        With 72, the simulations of ``evidence.verdicts`` keep the promise on skewed and heavy
        tails; with 50, Pareto's break it. Where the first look is as late as the default one, more
        cost nothing.
        """
        return 400 if self.floor >= MIN_DRAWS else 72

    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        centres = np.array([self.centre, np.where(self.squared, -self.centre, self.centre)])
        spreads = 1 + moments.count / PRIOR_DRAWS[:, None, None]
        with np.errstate(all="ignore"):
            gaps = np.fmax(((moments.mean - centres) / moments.se) ** 2, 0)
            near = np.exp(-gaps / 2 / spreads)
        # The widest law is centred on m itself, so that it serves however far off the claim is.
        near[0] = 1
        likelihood = np.exp(-gaps / 2) + (near / np.sqrt(spreads)).mean(axis=0)
        quantile = np.sqrt(-2 * np.log(risk * likelihood.mean(axis=0) / 2))
        low, high = skew_corrected(moments, ndtr(-quantile))
        trusted = (effective_draws(moments) >= self.min_effective) & (moments.count >= self.floor)
        return np.where(trusted, low, -np.inf), np.where(trusted, high, np.inf)

    def draws_for(
        self, distance: Vector, offset: Any, variance: Any, kurtosis: Any, risk: float, miss: float
    ) -> Vector:
        # The sample kurtosis is itself noisy, so a sure pass of the guard takes a multiple.
        guard = self.min_effective * kurtosis * (1 + max(-ndtri(miss), 0) / 2)
        errors = reach(risk / (1 + np.asarray(self.squared)), miss, offset)
        # Student's and Hall's quantiles lie further out, by about as much as these draws make good.
        draws = errors**2 * (variance / distance**2 + np.sqrt(kurtosis * variance) / distance / 2)
        return np.maximum(np.maximum(draws, guard), self.floor)


class Binomial(Rule):
    """The likelihood ratio of terms that are 0 or 1, which is exact."""

    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        events = np.rint(moments.mean * self.unit * moments.count)
        low, high = binomial_sequence(events, moments.count, self.centre * self.unit, risk)
        return low / self.unit, high / self.unit

    def draws_for(
        self, distance: Vector, offset: Any, variance: Any, kurtosis: Any, risk: float, miss: float
    ) -> Vector:
        return counts_for(distance * self.unit, variance * self.unit**2, risk, miss, offset)


def binomial_sequence(events: Any, count: int, claimed: Any, risk: float) -> Interval:
    """Bounds on the chances of events that happened so often in ``count`` draws.

    They hold at every count at once, on both sides together, but for a chance ``risk``. With L(q)
    the likelihood of the draws, the prior's mean of L(q) / L(p) is a martingale of mean 1 if the
    chance is p (Robbins, 1970). By Ville's inequality it stays below 1/risk, which says that
    count·KL(share ‖ p) < log(1/risk) + regret. ``claimed`` must not depend on the draws.
    """
    events, claimed = np.broadcast_arrays(np.asarray(events, float), np.clip(claimed, 0, 1))
    others = count - events
    # Beta laws about the claim. The widest is Jeffreys's.
    weights = (PRIOR_DRAWS - 1).reshape(-1, *[1] * events.ndim)
    a, b = weights * claimed + 0.5, weights * (1 - claimed) + 0.5
    best = xlogy(events, events / count) + xlogy(others, others / count)
    ways = gammaln(events + a) - gammaln(a) + (gammaln(others + b) - gammaln(b))
    spread = np.exp(ways - (gammaln(count + weights + 1) - gammaln(weights + 1)) - best).mean(
        axis=0
    )
    exact = np.exp(xlogy(events, claimed) + xlogy(others, 1 - claimed) - best)
    divergence = -np.log(risk * (exact + spread) / 2) / count
    # A lower bound on a chance is 1 less an upper bound on its complement's.
    complement, upper = _largest_log_odds(np.array([others, events]) / count, divergence)
    return expit(-complement), expit(upper)


def _largest_log_odds(share: Any, divergence: Any) -> Any:
    """The log odds of the largest p with KL(Bernoulli(share) ‖ Bernoulli(p)) ≤ ``divergence``.

    Newton's method starts above the root, and the function is convex in the log odds. So its steps
    never leave the safe side.
    """
    entropy = xlogy(share, share) + xlogy(1 - share, 1 - share) - divergence
    # KL is at least each of (p − s)²/2p, (p − s)²/2(1 − s) and −H(s) − (1 − s)·log(1 − p).
    gap = np.minimum(
        np.sqrt(2 * share * divergence) + 2 * divergence, np.sqrt(2 * (1 - share) * divergence)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        odds = np.fmin(logit(share + gap), -entropy / (1 - share))
        for _ in range(5):
            against = np.exp(-odds)
            excess = entropy + (1 - share) * odds + np.log1p(against)
            odds = odds - excess / (1 / (1 + against) - share)
    return np.where(share < 1, odds, np.inf)


def reach(risk: Any, miss: Any, offset: Any = 0) -> Any:
    """The standard errors from the mean within which an interval ends, but for a chance ``miss``.

    The mean lies ``offset`` times as far from the claimed value. This serves only advice, so the
    regret is a simple formula that is seldom too low: the claimed value's, or the best law's.
    """
    stray = -ndtri(miss / 2)
    gap = np.maximum(stray + 5 * np.minimum(offset, 1e3), 0)
    regret = np.minimum(math.log(2) + gap**2 / 2, 3 + np.log(np.maximum(gap, 1)))
    return np.sqrt(2 * (regret - np.log(risk))) + stray


def counts_for(distance: Any, variance: Any, risk: float, miss: Any, offset: Any = 0) -> Any:
    """Draws that bring a binomial interval within ``distance``, even if no event is drawn."""
    return reach(risk, miss, offset) ** 2 * (variance / distance**2 + 0.5 / distance)


def unit_for(size: NDArray[Any]) -> Vector:
    """A power of two near ``size``. Terms are summed in it, so that fourth powers stay in range."""
    return np.ldexp(0.5, np.frexp(size)[1])


def effective_draws(moments: Moments) -> Vector:
    """(Σe²)² / Σe⁴: how many draws carry the variance. It is 0 where none has varied."""
    resolved = moments.sum4 > np.finfo(float).tiny / np.finfo(float).eps
    return np.where(resolved, moments.sum2 / np.where(resolved, moments.sum4, 1) * moments.sum2, 0)


def skew_corrected(moments: Moments, level: Any) -> Interval:
    """The union of Student's interval and Hall's (1992), each side at ``level``."""
    q = -stdtrit(moments.count - 1, level)
    g = moments.sum3 / np.maximum(moments.sum2**1.5, np.finfo(float).tiny)  # skewness / √n

    def hall(q: Any) -> Vector:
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
    """For draws within [low, high]: bets whose wealth is bounded from the mean and the variance.

    Against a mean as small as m, a draw x pays y = (x − m)/(m − low), which is at least −1. Staking
    the share λ multiplies the wealth by 1 + λy, so the wealth only grows as m falls. By Fan, Grama
    and Liu (2015), log(1 + λy) ≥ λy − ψy² with ψ = −log(1 − λ) − λ. The log wealth is therefore at
    least λΣy − ψΣy², a quadratic in 1/(m − low). Each of the ``STAKES`` has an equal share of the
    risk, and the best counts. The upper bound is the mirror image.
    """

    layout: Layout
    low: Vector
    high: Vector

    @classmethod
    def of(cls, unit: Vector, centre: Vector, layout: Layout, bounds: Any) -> "DeclaredRange":
        try:
            first, second = bounds
        except (TypeError, ValueError):
            raise TypeError(f"bounds must be a pair (low, high), not {bounds!r}.") from None
        low, high = layout.each("bounds", first), layout.each("bounds", second)
        layout.refuse(low >= high, "bounds must be (low, high) with low < high{where}.")
        return cls(unit, centre, layout, low / unit, high / unit)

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
        n, mean = moments.count, moments.mean
        # The means' distances from the two ends, as (2, d). The stakes lie along a first axis.
        gap = np.maximum([mean - self.low, self.high - mean], np.finfo(float).tiny)
        stake = STAKES[:, None, None]
        psi, goal = -np.log1p(-stake) - stake, math.log(len(STAKES) / risk) / n
        with np.errstate(all="ignore"):
            # With t the mean payoff, that of y² is t² + (1 + t)²·relative. Solve for the least t.
            relative = moments.sum2 / n / gap / gap
            a, b, c = psi * (1 + relative), stake - 2 * psi * relative, goal + psi * relative
            t = 2 * c / (b + np.sqrt(b * b - 4 * a * c))
            below, above = gap / (1 + 1 / np.where(t > 0, t, np.inf).min(axis=0))
        return mean - below, mean + above

    def draws_for(
        self, distance: Vector, offset: Any, variance: Any, kurtosis: Any, risk: float, miss: float
    ) -> Vector:
        log, outlier = 9 / 8 * math.log(len(STAKES) / risk), -math.log(miss)
        # Solve distance = a / √n + b / n: the bound's half-width plus the mean's own straying.
        a = np.sqrt(2 * variance * log) + np.sqrt(2 * variance * outlier)
        width = np.maximum(self.high - self.centre, self.centre - self.low) + distance * offset
        b = (np.minimum(width, self.high - self.low) + distance) * (log + outlier / 3)
        return ((a + np.sqrt(a * a + 4 * b * distance)) / (2 * distance)) ** 2


@dataclass(frozen=True)
class DeclaredVariance(Rule):
    """For draws of variance at most v: Catoni's influence function, as a confidence sequence.

    With ψ(u) = sign(u)·log(1 + |u| + u²/2) and δ = mean − expected, the exponential of
    Σ ±ψ(λ(x − expected)) ∓ λδ − λ²(v + δ²)/2 is a supermartingale. Ville's inequality bounds it
    at all the counts at once, which leaves a quadratic in δ. As ψ rises, a mean beyond that
    quadratic's vertex is no likelier than one at it, so only the near root counts.
    """

    layout: Layout
    variance: Vector
    margin: Vector

    @classmethod
    def of(cls, unit: Vector, target: Target, max_variance: Any) -> "DeclaredVariance":
        variance = target.layout.each("max_variance", max_variance)
        target.layout.refuse(variance <= 0, "max_variance must be above 0{where}.")
        half = target.upper / 2 - target.lower / 2
        # A quantity with one bound may lie at any distance from it.
        margin = np.where(np.isinf(half), np.sqrt(variance), half)
        return cls(
            unit, target.expected / unit, target.layout, variance / unit / unit, margin / unit
        )

    def sums(self, terms: Matrix, look: int) -> Matrix:
        """Σψ, Σλ, Σλ², and the log wealth of a bet that the variance exceeds its bound."""
        n = terms.shape[1]
        weight = np.minimum(
            self._first_weight,
            np.sqrt(2 * math.log(1 / FALSE_VERIFICATION) / (look * self.variance)),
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
            """The near root of δ·Σλ + δ²·Σλ²/2 = Σψ − v·Σλ²/2 − log(1 / risk)."""
            excess = influence - self.variance * squares / 2 + math.log(risk)
            discriminant = weights**2 + 2 * squares * excess
            root = 2 * excess / (weights + np.sqrt(np.abs(discriminant)))
            return np.where(discriminant > 0, root, -np.inf)

        return self.centre + least(influence), self.centre - least(-influence)

    def draws_for(
        self, distance: Vector, offset: Any, variance: Any, kurtosis: Any, risk: float, miss: float
    ) -> Vector:
        errors = math.sqrt(2 * math.log(1 / risk)) + math.sqrt(2 * math.log(2 / miss))
        # Draws made for earlier looks carry larger weights than is best for a later one.
        early = 1 + np.log2(np.maximum(self.margin / distance, 1))
        return early * errors**2 * (self.variance / distance**2 + 1)

    @property
    def _first_weight(self) -> Vector:
        """λ for as long as the draws are too few to decide: near the best for the tolerance."""
        return 0.8 * self.margin / (self.variance + self.margin**2)

    @property
    def _contradiction(self) -> float:
        """The log wealth that a true declaration reaches less often than a false refutation."""
        return math.log(2 * self.layout.size / FALSE_REFUTATION)
