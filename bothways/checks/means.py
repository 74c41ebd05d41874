"""The mean of the draws, or of a statistic of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bothways.checks import labels
from bothways.checks.averages import Average
from bothways.checks.declared import DeclaredRange, DeclaredVariance
from bothways.checks.draws import Draw
from bothways.checks.quantity import Options
from bothways.checks.rules import Asymptotic, Binomial, Rule, Tally, unit_for
from bothways.checks.schedules import MAX_DRAWS
from bothways.checks.sequential import judge
from bothways.checks.setups import Setup
from bothways.checks.slips import SLIPS, Slips
from bothways.checks.targets import Interval, Layout
from bothways.results import Check, Estimate
from bothways.runner import Seed
from bothways.spec.inputs import Flags, Matrix, Vector


class MeanOptions(Options, total=False):
    """The keywords of a check of a mean, as ``check`` describes them."""

    squared: Any
    bounds: tuple[Any, Any] | None
    max_variance: Any


@dataclass(frozen=True)
class Statistic:
    """A quantity as the mean of ``values(draws, layout)``, one for each ``batch`` of draws.

    ``events`` says that the values are sure to be Booleans, and ``by_column`` that each column of
    the draws gives one quantity.
    """

    noun: str = "mean"
    values: Callable[[NDArray[Any], Layout], NDArray[Any]] = lambda draws, layout: draws
    batch: int = 1
    slips: Slips = SLIPS
    events: bool = False
    by_column: bool = True


MEAN = Statistic()


def check(
    expected: Any,
    draw: Draw,
    *,
    rtol: Any = 0,
    atol: Any = 0,
    rng: Seed = None,
    min_draws: int | None = None,
    max_draws: int = MAX_DRAWS,
    squared: Any = False,
    bounds: tuple[Any, Any] | None = None,
    max_variance: Any = None,
    jobs: int | None = None,
    label: str | None = None,
) -> Check:
    """Judge whether the mean of the draws is within atol + rtol·abs(expected) of ``expected``.

    A formula that is off by more than the tolerance is verified at most 1 time in 1,000, and a
    right one is refuted at most 1 time in 10⁹. Inconclusive means that the draws ran out first.

    Args:
        expected: A number, an array, numbers by name, or a bound such as ``AtMost(0.05)``.
        draw: ``draw(rng, n)`` returns n independent draws, each of the shape of ``expected``.
            Named columns are matched to named values.
        rtol: The tolerance as a share of ``expected``: one value, or one for each quantity.
        atol: The absolute tolerance, which an expected 0 needs.
        rng: A seed or a NumPy ``Generator``.
        min_draws: The draws before the first verdict. By default there are 16,384, and 2²⁰ in
            all are then searched for events as rare as 1 in 100,000. Giving it turns that search
            off, and is required where the search would take over two minutes.
        max_draws: The budget. Memory does not grow with it.
        squared: Whether the claim is about the square of the mean.
        bounds: The range ``(low, high)`` of the draws, which makes both promises theorems.
        max_variance: A bound on the draws' variance, which does the same.
        jobs: The number of processes, or −1 for every core. The result does not depend on it.
        label: The check's name in a progress bar.

    Returns:
        The verdict, with its reason and its estimate. It is true only if verified.

    Example:
        >>> import bothways as bw
        >>> result = bw.check(3.5, lambda rng, n: rng.integers(1, 7, n), rtol=0.01, rng=0)
        >>> print(result.verdict)
        verified
    """
    return check_statistic(
        MEAN,
        expected,
        draw,
        rng,
        rtol=rtol,
        atol=atol,
        min_draws=min_draws,
        max_draws=max_draws,
        squared=squared,
        bounds=bounds,
        max_variance=max_variance,
        jobs=jobs,
        label=label,
    )


def check_statistic(
    statistic: Statistic,
    expected: Any,
    draw: Draw,
    rng: Seed,
    *,
    squared: Any = False,
    bounds: tuple[Any, Any] | None = None,
    max_variance: Any = None,
    **options: Any,
) -> Check:
    """``check``, for a quantity that is the mean of a statistic."""
    setup = Setup.of(expected, draw, rng, **options)
    mean = Mean.of(setup, draw, statistic, squared, bounds, max_variance)
    if isinstance(mean.rule, Asymptotic):
        setup.require_affordable(draw, statistic.batch, booleans_exact=statistic is MEAN)
    return judge(mean, setup.stream, jobs=setup.jobs, label=setup.label)


@dataclass(frozen=True, kw_only=True)
class Mean(Average):
    """The mean of a statistic, or where ``squared`` its square."""

    statistic: Statistic
    squared: Flags

    @classmethod
    def of(
        cls,
        setup: Setup,
        draw: Draw,
        statistic: Statistic,
        squared: Any,
        bounds: tuple[Any, Any] | None,
        max_variance: Any,
    ) -> "Mean":
        target, layout, schedule = setup.target, setup.target.layout, setup.schedule
        squares = layout.each("squared", squared) != 0
        layout.refuse(squares & (target.most < 0), "A square cannot be negative{where}.")
        margin = _on_root(squares, target.expected, target.room(target.expected))
        unit = unit_for(np.where(margin > 0, margin, target.expected))
        rule: Rule
        if bounds is not None and max_variance is not None:
            raise ValueError("Declare bounds or max_variance, not both.")
        if bounds is not None:
            rule = DeclaredRange.of(schedule, unit, layout, bounds)
        elif max_variance is not None:
            layout.refuse(
                squares, "max_variance cannot judge a square{where}; check the signed mean."
            )
            rule = DeclaredVariance.of(schedule, unit, target, max_variance)
        else:
            rule = (Binomial if statistic.events else Asymptotic)(schedule, unit)
        return cls(
            target=target,
            schedule=schedule,
            draw=partial(labels.drawn, draw, layout.axes),
            noun=f"squared {statistic.noun}" if squares.all() else statistic.noun,
            batch=statistic.batch,
            slips=statistic.slips,
            rule=rule,
            statistic=statistic,
            squared=squares,
        )

    def terms(self, draws: NDArray[Any]) -> NDArray[Any]:
        """Nothing is broadcast, since that would hide a wrong shape."""
        values, wanted = self.statistic.values(draws, self.target.layout), self.target.layout.shape
        if (shape := values.shape[1:]) != wanted and not {shape, wanted} <= {(), (1,)}:
            raise ValueError(
                f"expected has shape {wanted}, but the draws give a {self.statistic.noun} of shape "
                f"{shape}: draw(rng, {len(draws)}) returned shape {draws.shape}. Give one expected "
                "value for each quantity."
            )
        return values.reshape(len(values), -1).T

    def stated(self, low: Matrix, high: Matrix) -> Interval:
        nearest, farthest = np.clip(0, low[0], high[0]), np.maximum(-low[0], high[0])
        return np.where(self.squared, nearest**2, low[0]), np.where(
            self.squared, farthest**2, high[0]
        )

    def estimate(self, summary: Tally) -> Estimate:
        moments, unit = summary.moments, self.rule.unit
        plain = Estimate.student(moments.mean, moments.se, moments.count - 1)
        if summary.boolean:
            events = np.rint(moments.mean * unit * moments.count)
            exact = Estimate.proportion(events, moments.count)
            plain = Estimate(plain.value, exact.se / unit, exact.low / unit, exact.high / unit)
        low, high = self.bounds(plain.low, plain.high)
        value, se = plain.value * unit, plain.se * unit
        mean, error = value[self.squared], se[self.squared]
        value[self.squared] = mean**2 - error**2
        se[self.squared] = error * np.hypot(2 * mean, math.sqrt(2) * error)
        # The unbiased estimate of a square can be negative, and its interval must still hold it.
        return Estimate(value, se, np.minimum(low, value), high)

    def spread(self, summary: Tally, distance: Vector) -> tuple[Vector, Vector]:
        square = (summary.moments.mean * self.rule.unit * self.squared) ** 2
        return summary.moments.variance, self.margin(square, distance)

    def margin(self, at: Vector, distance: Vector) -> Vector:
        """The step of the mean, in the rule's unit, that moves its quantity by ``distance``."""
        return _on_root(self.squared, at, distance) / self.rule.unit

    def where(self, column: int) -> str:
        return self.target.layout.where(column) if self.statistic.by_column else ""


def _on_root(squared: Flags, at: Vector, distance: Vector) -> Vector:
    """Where ``squared``, the step of a root that moves its square by ``distance`` from ``at``."""
    size = np.abs(at)
    total = np.sqrt(size + distance) + np.sqrt(size)
    return np.where(squared, distance / np.where(total > 0, total, 1), distance)
