"""How many draws a check will take, known before it runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways.checks.draws import Draw
from bothways.checks.independence import Guard
from bothways.checks.intervals import Asymptotic, DeclaredRange, DeclaredVariance
from bothways.checks.means import Mean, Statistic
from bothways.checks.quantity import FALSE_REFUTATION, FALSE_VERIFICATION, MAX_DRAWS
from bothways.checks.sampling import Sample
from bothways.checks.sequential import MIN_STEP, Setup
from bothways.checks.sources import as_draw
from bothways.inputs import Vector
from bothways.results.display import Tabular, frame
from bothways.runner import Seed, Stream

if TYPE_CHECKING:
    import pandas as pd

PILOT_EFFECTIVE = 25
"""Effective draws that give the variance to about a fifth."""

PILOT_GROWTH = 64


@dataclass(frozen=True, repr=False)
class Plan(Tabular):
    """The draws that a check takes.

    Attributes:
        typical: A right formula is verified by this many draws more often than not.
        max_draws: With this budget it is left inconclusive about as rarely as it is refuted, unless
            the tails are heavy: one huge draw can then always call for more.

    Example:
        >>> import bothways as bw
        >>> bw.plan_draws(0, atol=0.01, variance=1).typical
        262144
    """

    typical: int
    max_draws: int

    def to_frame(self) -> "pd.DataFrame":
        """One row."""
        return frame([vars(self)])

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        return ["typical", "max_draws"], [[f"{self.typical:,}", f"{self.max_draws:,}"]]


def plan_draws(
    expected: Any,
    draw: Draw | None = None,
    *,
    rtol: Any = 0,
    atol: Any = 0,
    variance: Any = None,
    kurtosis: Any = 3,
    rng: Seed = None,
    min_draws: int | None = None,
    squared: Any = False,
    bounds: tuple[Any, Any] | None = None,
    max_variance: Any = None,
) -> Plan:
    """Work out the draws that ``check`` needs, with the same arguments, to verify a right formula.

    Args:
        expected: As for ``check``.
        draw: A draw function, on which a pilot run measures the variance and the kurtosis.
        rtol: As for ``check``.
        atol: As for ``check``.
        variance: The draws' variance, in place of ``draw``. With neither, a declaration is
            planned for the worst draws that it allows.
        kurtosis: The draws' kurtosis, which is 3 for a normal law.
        rng: A seed or a NumPy ``Generator``, for the pilot run.
        min_draws: As for ``check``.
        squared: As for ``check``.
        bounds: As for ``check``.
        max_variance: As for ``check``.

    Returns:
        The typical count of draws, and a safe budget.

    Example:
        >>> import bothways as bw
        >>> bw.plan_draws(2, lambda rng, n: rng.exponential(2, n), rtol=0.01, rng=0).max_draws
        2097152
    """
    if draw is not None and variance is not None:
        raise ValueError("Give draw for a pilot run, or the variance, but not both.")
    last = max(min_draws or 0, MAX_DRAWS)
    # Without a pilot run, a generator is left as it was.
    source, seed = (_no_draw, 0) if draw is None else (as_draw(draw), rng)
    setup = Setup.of(
        expected, source, seed, rtol=rtol, atol=atol, min_draws=min_draws, max_draws=last
    )
    mean = Mean.of(setup, source, Statistic(), squared, bounds, max_variance)
    target, layout, rule, at = mean.target, mean.target.layout, mean.rule, mean.target.expected
    tails = layout.each("kurtosis", kurtosis)
    if draw is not None:
        pilot = _pilot(mean, setup.stream)
        effective, rule = pilot.summary.effective, mean.rule_for(pilot.summary)
        # The variance is raised by twice its own error, and the kurtosis by as much.
        raised, at = 1 + 2 / np.sqrt(effective), mean.estimate(pilot.summary).value
        spread, tails = pilot.summary.moments.variance * raised, pilot.count / effective * raised
    elif variance is not None:
        spread = layout.each("variance", variance) / rule.unit / rule.unit
        layout.refuse((spread <= 0) | (tails < 1), "Give variance > 0 and kurtosis ≥ 1{where}.")
    else:
        spread = _worst_variance(mean)
    margin = mean.margin(target.expected, target.room(at))
    layout.refuse(margin == 0, "The mean may equal its bound{where}, so a plan needs a tolerance.")
    offset, first = target.offset(target.room(at)), mean.schedule.first
    if isinstance(rule, Asymptotic):
        first = setup.asymptotic_floor()

    def draws(miss: float, tails: Vector) -> float:
        return float(rule.draws_for(margin, offset, spread, tails, FALSE_VERIFICATION, miss).max())

    # All the quantities must be verified at one look, which may come a step after the count needed.
    typical = draws(1 - 0.5 ** (1 / target.size), tails)
    # The heavier a pilot's tails, the more of them it has not seen, and an unused budget is free.
    worst = tails if draw is None else np.maximum(tails, tails**2 / 3)
    safe = max(draws(FALSE_REFUTATION / target.size, worst), first)
    # A plan is rough, so it is rounded up to a quarter of a power of two.
    quarter = 2 ** max(int(math.log2(max(MIN_STEP * typical, 1))) - 2, 0)
    count = first if typical <= first else math.ceil(MIN_STEP * typical / quarter) * quarter
    return Plan(count, 1 << math.ceil(math.log2(max(safe, count))))


def _no_draw(rng: np.random.Generator, n: int) -> None:
    """Stands in where a plan makes no pilot run."""


def _pilot(mean: Mean, stream: Stream) -> Sample:
    """A run that doubles until it shows the variance. Stored draws are used whole."""
    schedule = mean.schedule
    pilot = Sample(mean, stream.child("pilot"), Guard(mean.where, bool(schedule.stored)))
    pilot.extend(schedule.last if schedule.stored else schedule.floor)
    most = min(PILOT_GROWTH * pilot.count, schedule.last)
    while pilot.summary.effective.min() < PILOT_EFFECTIVE and pilot.count < most:
        pilot.extend(2 * pilot.count)
    mean.target.layout.refuse(
        pilot.summary.effective < PILOT_EFFECTIVE,
        f"In a pilot run of {pilot.count:,} draws, too few varied to plan by{{where}}. Give the "
        "variance and kurtosis in place of draw; a constant needs check_identity and no plan.",
    )
    return pilot


def _worst_variance(mean: Mean) -> Vector:
    rule = mean.rule
    if isinstance(rule, DeclaredVariance):
        return rule.variance
    if isinstance(rule, DeclaredRange):
        centre = np.where(
            mean.squared, (rule.low + rule.high) / 2, mean.target.expected / rule.unit
        )
        return np.maximum((centre - rule.low) * (rule.high - centre), 0)
    raise ValueError("A plan needs draw, variance, bounds or max_variance.")
