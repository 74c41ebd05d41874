"""The promised error rates, and the default interval that keeps them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri, stdtrit

from bothways.agreement.claims import Claim, Interval
from bothways.moments import Moments
from bothways.spec.inputs import Matrix, Vector

FALSE_VERIFICATION = 1e-3
"""The most often that a formula off by more than its tolerance is verified."""

FALSE_REFUTATION = 1e-9
"""The most often that a right formula is refuted."""

DRAWS_LIMIT = 2**36

GUARD = 400
"""The fewest effective draws on which the default interval is trusted."""


@dataclass(frozen=True)
class Rule(ABC):
    """A way to bound the mean of draws that are measured in ``claim.unit``.

    ``looks`` holds the counts of draws at which a verdict is sought.
    """

    claim: Claim
    looks: tuple[int, ...]

    least_draws: ClassVar[int]

    def level(self, risk: float) -> float:
        """The share of ``risk`` for one side of the interval at one look."""
        return risk / (2 * (len(self.looks) + 1))

    def sums(self, draws: Matrix, look: int) -> Matrix:
        """What the rule adds up besides moments, from draws (quantities, n) made for ``look``."""
        return np.empty((0, len(draws)))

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

    least_draws = 2**10

    def interval(self, moments: Moments, sums: Matrix, risk: float) -> Interval:
        low, high = skew_corrected(moments, self.level(risk))
        trusted = effective_draws(moments) >= GUARD
        return np.where(trusted, low, -np.inf), np.where(trusted, high, np.inf)

    def draws_for(
        self, distance: Vector, variance: Vector, kurtosis: Vector, risk: float, miss: float
    ) -> Vector:
        reach = -ndtri(self.level(risk)) - ndtri(miss / 2)
        # The sample kurtosis is itself noisy, so a sure pass of the guard takes a multiple.
        guard = GUARD * kurtosis * (1 + max(-ndtri(miss), 0) / 2)
        return np.maximum(reach**2 * variance / distance**2, guard)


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


def doubling(first: int, last: int) -> tuple[int, ...]:
    """``first``, twice that, and so on, ending at ``last`` with a step of at least a half."""
    looks = (first << step for step in range(last.bit_length()))
    return (*(look for look in looks if 1.5 * look <= last), last)
