"""Claims about pairs: the ratio of two means, and a correlation."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from bothways.checks import targets
from bothways.checks.averages import Average, pairs_of
from bothways.checks.draws import Draw
from bothways.checks.hints import MISTAKES
from bothways.checks.intervals import Asymptotic, TermSummary, reach, unit_for
from bothways.checks.quantity import FALSE_VERIFICATION, Options
from bothways.checks.sequential import Setup
from bothways.checks.sources import as_draw
from bothways.checks.targets import Interval
from bothways.inputs import Matrix, Vector
from bothways.results import Check, Estimate
from bothways.runner import Seed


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

    Notes:
        The method is Fieller's. It judges the means of A − r·B at both ends r of the tolerance, and
        that of B, which must be shown not to be 0. Without a fourth moment the check may stay
        inconclusive. Do not average ratios of small batches instead, since their bias makes the
        true value fail.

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
    setup = Setup.of(expected, draw := as_draw(draw), rng, **options)
    target = setup.target
    ends = np.array([target.lower, target.upper])
    # The open end of a bound gives way to another value, which the standard error needs.
    spare = target.expected + np.sign(ends) * np.where(target.expected, np.abs(target.expected), 1)
    ends = np.where(np.isinf(ends), spare, ends)
    pairs = pairs_of(draw, target)
    setup = setup.asymptotic(pairs)
    pilot = setup.pilot(pairs)
    # Weights can be of any size, and their fourth powers must stay in range.
    top, bottom = np.abs(pilot).max(axis=0)
    unit = unit_for(np.array([*[max(top, np.abs(ends).max() * bottom)] * 2, bottom]))
    centre = (
        np.append(target.expected - ends, 1) * (pilot[:, 1] / unit[2]).mean() * (unit[2] / unit)
    )
    rule = Asymptotic(unit, centre, setup.schedule.floor)
    return setup.judge(Ratio, pairs, noun="ratio", rule=rule, ends=ends)


@dataclass(frozen=True, kw_only=True)
class Ratio(Average):
    """Fieller's (1954) method. The terms are A − r·B at each of the two ``ends`` r, and B.

    A claim is about the signs of the first two means, so no ratio of estimates needs to be normal.
    """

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

    def estimate(self, summary: TermSummary) -> Estimate:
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

    def obstacle(self, summary: TermSummary, index: int) -> tuple[str, str] | None:
        mean, se = (
            each[2] * self.rule.unit[2] for each in (summary.moments.mean, summary.moments.se)
        )
        if abs(mean) <= reach(FALSE_VERIFICATION / 3, 1, 1) * se:
            return (
                f"The denominator's mean, {Estimate.student(mean, se, 1)}, may be 0.",
                "If it is, there is no ratio; if not, raise max_draws.",
            )
        return super().obstacle(summary, index)


_MISTAKES = (
    *MISTAKES[:3],
    ("its square where the correlation belongs", lambda r2: max(r2, 0) ** 0.5),
)


def check_correlation(
    expected: Any, draw: Draw, *, rng: Seed = None, **options: Unpack[Options]
) -> Check:
    """Judge Pearson's correlation of a pair, whatever its law.

    Args:
        expected: The correlation, or a bound on it. An expected 0 needs ``atol``.
        draw: ``draw(rng, n)`` returns n independent pairs, shaped (n, 2).
        rng: A seed or a NumPy ``Generator``.
        **options: The tolerances, budget and workers, as for ``check``.

    Returns:
        The verdict, with its reason and its estimate.

    Notes:
        The check judges the means of five terms, of which one is the correlation's influence
        function, so nothing is assumed to be normal. Without an eighth moment it may stay
        inconclusive.

    Example:
        >>> import bothways as bw
        >>> def walk(rng, n):
        ...     return rng.exponential(size=(n, 2)).cumsum(axis=1)
        >>> result = bw.check_correlation(0.5**0.5, walk, rtol=0.02, rng=0)
        >>> print(result.verdict)
        verified
    """
    targets.require_within(expected, -1, 1, "A correlation")
    setup = Setup.of(expected, draw := as_draw(draw), rng, **options)
    pairs = pairs_of(draw, setup.target)
    setup = setup.asymptotic(pairs)
    pilot = setup.pilot(pairs)
    if (pilot == pilot[0]).all(axis=0).any():
        raise ValueError(
            f"One of the pair never varied in a pilot run of {len(pilot):,} draws, so it has no "
            "correlation to go by. If it varies only rarely, check the covariance."
        )
    centre = pilot.mean(axis=0)
    size = np.abs(pilot - centre).max(axis=0)
    turn = np.array([[1, 1], [1, -1]]) / (size * ((pilot - centre) / size).std(axis=0))
    spreads = (turn @ (pilot - centre).T).std(axis=1)
    if spreads.min() < 1e-7:
        raise ValueError(
            f"The pair lay on a line in all {len(pilot):,} draws of a pilot run, so it has a "
            "correlation of ±1 but for rare events. Compare the two by check_identity."
        )
    balance, claimed = (spreads[1] / spreads[0]) ** 2, max(setup.target.expected[0], -0.999999)
    terms = np.array([1 - (1 - claimed) / (1 + claimed) / balance, 1, 0, 0, 0])
    return setup.judge(
        Correlation,
        pairs,
        noun="correlation",
        mistakes=_MISTAKES,
        rule=Asymptotic(np.ones(5), terms, setup.schedule.floor),
        centre=centre,
        turn=turn / spreads[:, None],
        balance=balance,
    )


@dataclass(frozen=True, kw_only=True)
class Correlation(Average):
    """A pilot run standardises the pair's sum s and difference t, by ``centre`` and ``turn``.

    With R = ``balance``·Var t / Var s and κ their correlation, the pair's correlation is exactly
    (1 − R) / √((1 + R)² − 4κ²R). Its influence function is a multiple of the term s² − t². The
    other terms, s², s, t and s·t, matter only to second order, and are bounded too.
    """

    centre: Vector
    turn: Matrix
    balance: float

    def terms(self, draws: Matrix) -> Matrix:
        s, t = self.turn @ (draws - self.centre).T
        return np.array([s * s - t * t, s * s, s, t, s * t])

    def stated(self, low: Matrix, high: Matrix) -> Interval:
        # Each name holds a lower and an upper bound; [::-1] swaps them, to subtract or divide.
        gap, square, s, t, product = np.stack([low, high], axis=1)
        s2, t2 = (_squared(mean) for mean in (s, t))
        spread = square - s2[::-1]
        lead = gap - s2[::-1] + t2
        share = (1 - _range(lead[:, None] / spread)[::-1]).clip(0)
        covariance = product - _range(s[:, None] * t)[::-1]
        kappa2 = np.fmin(_squared(covariance) / (spread**2 * share)[::-1], 1)
        ratio = self.balance * share[:, None]
        least, most = _range((1 - ratio) / np.sqrt((1 + ratio) ** 2 - 4 * kappa2 * ratio))
        known = (spread[0] > 0) & np.isfinite(low).all(axis=0)
        return np.where(known, least, -np.inf), np.where(known, most, np.inf)

    def estimate(self, summary: TermSummary) -> Estimate:
        moments = summary.moments
        value, _ = self.bounds(moments.mean, moments.mean)
        se = (1 - value**2) / 2 * moments.se[0] / moments.mean[1]
        return Estimate.student(value, se, moments.count - 1)

    def obstacle(self, summary: TermSummary, index: int) -> tuple[str, str] | None:
        """The terms are products, so their fourth moment is the pair's eighth."""
        found = super().obstacle(summary, index)
        return found and (found[0], found[1].replace("a fourth", "an eighth"))


def _range(corners: Matrix) -> Matrix:
    return np.array([corners.min(axis=(0, 1)), corners.max(axis=(0, 1))])


def _squared(ends: Matrix) -> Matrix:
    return np.array([np.clip(0, *ends) ** 2, np.max(ends**2, axis=0)])
