"""The ratio of two means, by Fieller's method."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from bothways.checks.averages import Average, pairs_of
from bothways.checks.draws import Draw
from bothways.checks.quantity import Options
from bothways.checks.rules import Asymptotic, Tally, unit_for
from bothways.checks.schedules import FALSE_VERIFICATION
from bothways.checks.setups import Setup
from bothways.checks.targets import Interval
from bothways.results import Check, Estimate
from bothways.runner import Seed
from bothways.spec.inputs import Matrix


def check_ratio(
    expected: Any, draw: Draw, *, rng: Seed = None, **options: Unpack[Options]
) -> Check:
    """Judge E[A] / E[B], for draws of the pair (A, B).

    With B an event and A a value times B, this is the value's mean given the event.

    Args:
        expected: The ratio, or a bound on it.
        draw: ``draw(rng, n)`` returns n independent pairs, shaped (n, 2).
        rng: A seed or a NumPy ``Generator``.
        **options: The tolerances, budget and workers, as for ``check``.

    Returns:
        The verdict, with its reason and its estimate.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> def beyond_two(rng, n):
        ...     x = rng.exponential(size=n)
        ...     return np.column_stack([x * (x > 2), x > 2])
        >>> result = bw.check_ratio(3, beyond_two, rtol=0.02, rng=0)
        >>> print(result.verdict)
        verified
    """
    setup = Setup.of(expected, draw, rng, **options)
    target = setup.target
    ends = np.array([target.lower, target.upper])
    # The open end of a bound gives way to another value, which the standard error needs.
    spare = target.expected + np.sign(ends) * np.where(target.expected, np.abs(target.expected), 1)
    ends = np.where(np.isinf(ends), spare, ends)
    pairs = pairs_of(draw, target)
    setup.require_affordable(pairs)
    # Weights can be of any size, and their fourth powers must stay in range.
    top, bottom = np.abs(setup.pilot(pairs)).max(axis=0)
    sizes = np.array([*[max(top, np.abs(ends).max() * bottom)] * 2, bottom])
    rule = Asymptotic(setup.schedule, unit_for(sizes))
    return setup.judge(Ratio, pairs, noun="ratio", rule=rule, ends=ends)


@dataclass(frozen=True, kw_only=True)
class Ratio(Average):
    """The terms are A − r·B at each of the two ``ends`` r, and B."""

    ends: Matrix

    def terms(self, draws: Matrix) -> Matrix:
        top, bottom = draws.T
        return np.vstack([top - self.ends * bottom, bottom])

    def stated(self, low: Matrix, high: Matrix) -> Interval:
        """The ratio is r + E[A − r·B] / E[B], so the sign of the first mean says on which side."""
        corners = [self.ends + top[:2] / bottom[2] for top in (low, high) for bottom in (low, high)]
        signed = (low[2] > 0) | (high[2] < 0)
        least, most = np.min(corners, axis=0), np.max(corners, axis=0)
        return np.where(signed, np.fmax(*least), -np.inf), np.where(signed, np.fmin(*most), np.inf)

    def estimate(self, summary: Tally) -> Estimate:
        unit, moments = self.rule.unit[0] / self.rule.unit[2], summary.moments
        first, second = self.ends / unit
        with np.errstate(divide="ignore", invalid="ignore"):
            value = first + moments.mean[0] / moments.mean[2]
            # The variance of A − r·B is the quadratic in r that these three determine.
            at_first, at_second, curvature = moments.variance
            share = (value - first) / (second - first)
            variance = at_first + share * (at_second - at_first)
            variance += curvature * (value - first) * (value - second)
            se = np.sqrt(variance.clip(0) / moments.count) / abs(moments.mean[2])
        return Estimate.student(value * unit, se * unit, moments.count - 1)

    def obstacle(self, summary: Tally, index: int) -> tuple[str, str] | None:
        mean, se = (
            each[2] * self.rule.unit[2] for each in (summary.moments.mean, summary.moments.se)
        )
        if abs(mean) <= self.schedule.reach(FALSE_VERIFICATION / 3, 1) * se:
            return (
                f"The denominator's mean, {Estimate.student(mean, se, 1)}, may be 0.",
                "If it is, there is no ratio; if not, raise max_draws.",
            )
        return super().obstacle(summary, index)
