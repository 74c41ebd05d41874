"""Intervals for the mean of independent terms: the default one, and the exact one for events."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from bothways.checks.schedules import Schedule
from bothways.checks.targets import Interval
from bothways.moments import Moments
from bothways.results.estimates import clopper_pearson
from bothways.spec.inputs import Matrix, Vector

GUARD = 400
"""The fewest effective draws on which the default interval is trusted."""


@dataclass(frozen=True)
class Tally:
    """The running summary of terms: their moments, their extremes, and a rule's own ``sums``.

    ``boolean`` says that they were Booleans, and ``varied`` that the draws behind them varied.
    """

    moments: Moments
    least: Vector
    most: Vector
    sums: Matrix
    boolean: bool
    varied: bool

    def __add__(self, other: "Tally") -> "Tally":
        with np.errstate(over="ignore", invalid="ignore"):
            return Tally(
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
        trusted = effective_draws(moments) >= GUARD
        return np.where(trusted, low, -np.inf), np.where(trusted, high, np.inf)

    def draws_for(
        self, distance: Vector, variance: Vector, kurtosis: Vector, risk: float, miss: float
    ) -> Vector:
        # The sample kurtosis is itself noisy, so a sure pass of the guard takes a multiple.
        guard = GUARD * kurtosis * (1 + max(-ndtri(miss), 0) / 2)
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
