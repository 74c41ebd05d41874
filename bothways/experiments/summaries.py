"""How the terms of a measure, one for each replication, give its value and its Monte Carlo error.

There are four ways, each of which also gives the paired difference of two methods.

- A *mean* of the terms, or a smooth function of one, whose error follows by the delta method.
- A *share*, which has an exact interval.
- A *median*. An estimator such as a ratio may have no mean. The average of its estimates then never
  settles, and no error bar of that average can be trusted. A median's interval needs no moments.
- The *bootstrap*, for any function of the fits. The resamples depend only on the number of fits. So
  the same fits always get the same error, whether they come from a run or from a file, and two
  methods on the same replications are resampled alike.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri, stdtrit

from bothways.checks.intervals import effective_draws, skew_corrected, unit_for
from bothways.inputs import Flags, Indices, Matrix, Vector
from bothways.moments import Moments
from bothways.results import Estimate
from bothways.runner import Stream

Z = float(ndtri(0.975))

RESAMPLES = 1000
"""With this many, the standard error is itself known to about 2%."""

# Both values are chosen, not derived.
FEW = 5
WILD_IN_IQRS = 10
"""An estimate is wild if it is this many interquartile ranges from the median. That is 13 standard
deviations for a normal law, and yet 1 in 31 of Cauchy's draws."""


class Summary(NamedTuple):
    """How terms give a measure, and how two methods' terms give its difference.

    Both functions take matrices with a row of terms for each case. They give the cases' values,
    standard errors, lower ends and upper ends, as the four rows of a matrix.
    """

    of: Callable[[Matrix], Any]
    difference: Callable[[Matrix, Matrix], Any]

    @classmethod
    def of_mean(cls, transform: Callable[[Any], Any], slope: Callable[[Any], Any]) -> "Summary":
        """That of a ``transform`` of the terms' mean, whose derivative is ``slope``."""

        def of(terms: Matrix) -> Any:
            mean, se, low, high = _mean(terms)
            return transform(mean), se * slope(mean), transform(low), transform(high)

        def linearised(terms: Matrix) -> Matrix:
            mean = terms.mean(axis=1, keepdims=True)
            return transform(mean) + np.where(np.isfinite(mean), slope(mean) * (terms - mean), 0)

        return cls(of, lambda first, second: _mean(linearised(first) - linearised(second)))

    @classmethod
    def case_by_case(cls, *functions: Callable[..., Estimate]) -> "Summary":
        def each(function: Callable[..., Estimate], *sides: Matrix) -> Any:
            return np.transpose([list(vars(found).values()) for found in map(function, *sides)])

        return cls(*(partial(each, function) for function in functions))


# Means and shares


def _mean(terms: Matrix) -> Any:
    """The union of Student's interval and Hall's (1992), as Student's is too short for squares.

    Heavy tails make the standard error itself rough, so the degrees of freedom are Satterthwaite's:
    2n / (kurtosis − 1), where the kurtosis is n over the effective number of draws.
    """
    count, unit = terms.shape[1], unit_for(np.maximum(terms.max(axis=1), -terms.min(axis=1)))
    moments = Moments.of(terms.T / unit)
    low, high = skew_corrected(moments, 0.025)
    effective = effective_draws(moments)
    df = np.clip(2 * effective / (1 - effective / count), 1, count - 1)
    half = stdtrit(df, 0.975) * moments.se
    low, high = np.fmin(low, moments.mean - half), np.fmax(high, moments.mean + half)
    found = np.array([moments.mean, moments.se, low, high]) * unit
    # One infinite term shows for certain that the mean is not finite. It has no standard error.
    for case in np.flatnonzero(np.isnan(moments.se)):
        end = value if math.isinf(value := terms[case].mean()) else math.nan
        found[:, case] = value, math.nan, end, end
    return found


def _share(terms: Matrix) -> Any:
    """Clopper and Pearson's interval, from as many trials as would give the terms' variance.

    That is their count, except in bias-eliminated coverage, whose terms are not all 0 or 1.
    """
    count = terms.shape[1]
    share = np.round(terms.sum(axis=1)) / count
    binomial = share * (1 - share)
    trials = np.where(_binary(terms) | (binomial == 0), count, count * binomial / terms.var(axis=1))
    found = Estimate.proportion(share * trials, trials)
    parts = share, found.se if count > 1 else found.se * math.nan, found.low, found.high
    return np.where(np.isfinite(share), parts, math.nan)


def _difference_of_shares(first: Matrix, second: Matrix) -> Any:
    """Bonett and Price's (2012) interval for paired shares, whose terms differ by −1, 0 or 1.

    It is Wald's after adding one disagreement each way, and so is never a single point. Likewise,
    the standard error is at least that of one disagreement.
    """
    count, terms = first.shape[1], first - second
    total, squares = np.round(terms.sum(axis=1)), np.einsum("ij,ij->i", terms, terms)
    value, centre = total / count, total / (count + 2)
    half = Z * np.sqrt(((squares + 2) / (count + 2) - centre**2) / (count + 2))
    se = np.sqrt(np.maximum(squares - total * value, 1 - 1 / count) / count / (count - 1 or np.nan))
    return value, se, np.maximum(centre - half, -1), np.minimum(centre + half, 1)


def _binary(terms: Matrix) -> Flags:
    return ((terms == 0) | (terms == 1)).all(axis=1)


def _positive(mean: Any) -> Any:
    return np.maximum(mean, 0)


# Medians


def median(values: Vector) -> Estimate:
    """The median, between two order statistics that hold it at least 95% of the time for any law.

    The standard error is that interval's length over the normal quantiles that it spans (McKean and
    Schrader 1984). Five values or fewer have no such interval.
    """
    ordered, (rank, z) = np.sort(values), _rank(len(values))
    value = float(ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2)
    low, high = (float(ordered[at]) if rank else math.nan for at in (rank - 1, -rank))
    return Estimate(value, (high - low) / (2 * z) if high - low < math.inf else math.nan, low, high)


def difference_of_medians(first: Vector, second: Vector) -> Estimate:
    """The first median less the second, where each pair of values comes from one replication.

    A median moves with the share of values above it (Bahadur 1966). So two medians are correlated
    as the signs of the values about them are. One disagreement each way is added to those, as for
    paired shares. Medians of discrete values move in jumps, so the interval is wider by a step: the
    typical distance between the distinct values that lie in a median's own interval.
    """

    def step(values: Vector, found: Estimate) -> float:
        within = np.unique(values[(found.low <= values) & (values <= found.high)])
        return (found.high - found.low) / max(len(within) - 1, 1)

    a, b = median(first), median(second)
    disagreements = np.count_nonzero((first > a.value) != (second > b.value))
    correlation = 1 - 2 * (disagreements + 2) / (len(first) + 2)
    # This is √(a² + b² − 2ρab), in a form that neither cancels nor overflows.
    se = math.hypot(a.se - correlation * b.se, math.sqrt(1 - correlation**2) * b.se)
    value, half = a.value - b.value, Z * se + max(step(first, a), step(second, b))
    return Estimate(value, se, value - half, value + half)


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
    ranks = np.arange(len(values))
    lower, middle, upper = np.interp(ranks[-1] * np.arange(1, 4) / 4, ranks, np.sort(values))
    distances = np.sort(np.abs(values - middle))
    count = int((distances[-FEW:] > WILD_IN_IQRS * (upper - lower)).sum())
    squares = (distances / distances[-1]) ** 2
    share = float(squares[len(values) - count :].sum() / squares.sum())
    return (count, share) if share > 0.5 else None


# The bootstrap


def resamples(count: int) -> Iterator[Indices]:
    """The rows of each resample of ``count`` fits."""
    rng = Stream(0).child("bootstrap", count).generator()
    return (rng.integers(count, size=count) for _ in range(RESAMPLES))


def replicates(function: Callable[[Any], Any], columns: Mapping[str, Any], who: str) -> Vector:
    """``function`` of a frame of the ``columns``, and then of each resample of its rows.

    Each call gets a frame of its own, which it may edit. ``who`` is the subject of an error.
    """
    import pandas as pd

    def value(rows: Indices, of: str) -> float:
        fits = pd.DataFrame({name: column[rows] for name, column in columns.items()}, copy=False)
        try:
            found = function(fits)
        except Exception as error:
            raise ValueError(
                f"{who} raised {type(error).__name__} on {of}: {str(error).rstrip('.')}. The fits "
                f"have the columns {', '.join(columns)}. Return NaN where a measure is undefined."
            ) from error
        if isinstance(found, np.ndarray | np.generic) and not found.ndim:
            found = found.item()
        if not (isinstance(found, Real) or found is pd.NA):
            shape = f" of shape {found.shape}" if hasattr(found, "shape") else ""
            raise TypeError(
                f"{who} must return one number, not {type(found).__name__}{shape}. Reduce the "
                "fits to one, as with .mean(), or give each number a measure of its own."
            )
        return math.nan if found is pd.NA else float(found)

    count = len(next(iter(columns.values())))
    if not math.isfinite(whole := value(np.arange(count), "its fits")):
        return np.full(1 + RESAMPLES, whole)
    return np.array([whole, *(value(rows, "a resample of its fits") for rows in resamples(count))])


def bootstrapped(values: Vector) -> Estimate:
    """From ``replicates``: the union of the percentile interval and the value ± 1.96 errors.

    The first follows a skewed law, but alone is too short for a far quantile. There is no error if
    some resample has no finite value, or if all agree, as they do on the rate of an unseen event.
    """
    value, others = float(values[0]), values[1:]
    if not np.isfinite(values).all() or not (unit := float(np.ptp(others))):
        return Estimate(value, math.nan, math.nan, math.nan)
    se = unit * float(np.std((others - value) / unit, ddof=1))
    low, high = np.quantile(others, [0.025, 0.975], method="weibull").tolist()
    half = float(stdtrit(len(others) - 1, 0.975)) * se
    return Estimate(value, se, min(low, value - half), max(high, value + half))


MEAN = Summary.of_mean(np.positive, np.ones_like)
POSITIVE = Summary.of_mean(_positive, np.ones_like)
ROOT = Summary.of_mean(lambda m: np.sqrt(_positive(m)), lambda m: np.where(m, 0.5 / np.sqrt(m), 0))
FROM_LOG = Summary.of_mean(np.expm1, np.exp)
SHARE = Summary(_share, _difference_of_shares)
MEDIAN = Summary.case_by_case(median, difference_of_medians)
BOOTSTRAP = Summary.case_by_case(bootstrapped, lambda first, second: bootstrapped(first - second))
MEAN_OR_SHARE = Summary(
    lambda terms: np.where(_binary(terms), _share(terms), _mean(terms)),
    lambda a, b: np.where(_binary(a) & _binary(b), SHARE.difference(a, b), MEAN.difference(a, b)),
)
"""That of an extra output, which is a share if it is only ever 0 or 1."""
