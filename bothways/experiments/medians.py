"""Medians with their Monte Carlo errors, and the sign that a study needs them in place of means.

An estimator such as a ratio may have no mean. The average of its estimates then never settles, and
no error bar of that average can be trusted. A median's interval needs no moments at all.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from bothways.inputs import Vector
from bothways.results import Estimate

# Both values are chosen, not derived.
FEW = 5
WILD_IN_IQRS = 10
"""An estimate is wild if it is this many interquartile ranges from the median. That is 13 standard
deviations for a normal law, and yet 1 in 31 of Cauchy's draws."""


class _Median(NamedTuple):
    """A median, and the typical ``step`` between the distinct values that lie in its interval."""

    estimate: Estimate
    step: float


def median(values: Vector) -> Estimate:
    """The median, between two order statistics that hold it at least 95% of the time for any law.

    The standard error is that interval's length over the normal quantiles that it spans (McKean and
    Schrader 1984). Five values or fewer have no such interval.
    """
    return _median(values).estimate


def difference(first: Vector, second: Vector) -> Estimate:
    """The first median less the second, where each pair of values comes from one replication.

    A median moves with the share of values above it (Bahadur 1966). So two medians are correlated
    as the signs of the values about them are. One disagreement each way is added to those, as for
    paired shares. Medians of discrete values move in jumps, so the interval is a step wider.
    """
    (a, step), (b, other_step) = _median(first), _median(second)
    disagreements = np.count_nonzero((first > a.value) != (second > b.value))
    correlation = 1 - 2 * (disagreements + 2) / (len(first) + 2)
    # This is √(a² + b² − 2ρab), in a form that neither cancels nor overflows.
    se = math.hypot(a.se - correlation * b.se, math.sqrt(1 - correlation**2) * b.se)
    value, half = a.value - b.value, float(ndtri(0.975)) * se + max(step, other_step)
    return Estimate(value, se, value - half, value + half)


def _median(values: Vector) -> _Median:
    ordered, (rank, z) = np.sort(values), _rank(len(values))
    value = float(ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2)
    if not rank:
        return _Median(Estimate(value, math.nan, math.nan, math.nan), math.nan)
    within = np.unique(ordered[rank - 1 : len(values) - rank + 1])
    low, high = float(within[0]), float(within[-1])
    length = high - low if math.isfinite(high - low) else math.nan
    return _Median(Estimate(value, length / (2 * z), low, high), length / max(len(within) - 1, 1))


@cache
def _rank(count: int) -> tuple[int, float]:
    """The rank of the interval's ends from either side, or 0; and the normal quantile of its level.

    The value of rank r is above the median only if fewer than r values are not, and the chance of
    that is at most binomial. The search starts just above the normal approximation's answer.
    """
    rank = int(count / 2 - 0.97 * math.sqrt(count)) + 2
    while rank and not bdtr(rank - 1, count, 0.5) <= 0.025:
        rank -= 1
    return rank, -float(ndtri(bdtr(rank - 1, count, 0.5))) if rank else math.nan


@np.errstate(all="ignore")
def wild(values: Vector) -> tuple[int, float] | None:
    """The count and share of a few wild values, if they make up most squares about the median.

    The error of a mean is the root of those squares, so it then hangs on those few.
    """
    if infinite := int(np.isinf(values).sum()):
        return infinite, 1.0
    if len(values) <= FEW:
        return None
    lower, middle, upper = np.quantile(values, [0.25, 0.5, 0.75])
    distances = np.sort(np.abs(values - middle))
    count = int((distances[-FEW:] > WILD_IN_IQRS * (upper - lower)).sum())
    squares = (distances / distances[-1]) ** 2
    share = float(squares[len(values) - count :].sum() / squares.sum())
    return (count, share) if share > 0.5 else None
