"""Exact properties of classical procedures: intervals for a proportion, and Student's t-test.

A count has n + 1 values, so an interval's coverage and mean width are finite sums. The intervals
are defined as in Brown, Cai and DasGupta (2001), "Interval estimation for a binomial proportion".
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtri, gammaln, xlog1py, xlogy

from bothways import inputs
from bothways.inputs import Array, Matrix, Vector
from bothways.theory.numerics import EPS, blockwise

MAX_TRIALS = 10_000


def _wald(k: Vector, n: float, z: float, tail: float) -> Vector:
    """p̂ − z·√(p̂(1 − p̂)/n), where p̂ = k/n."""
    return (k - z * np.sqrt(k * (n - k) / n)) / n


def _wilson(k: Vector, n: int, z: float, tail: float) -> Vector:
    """The smaller root in p of (k − np)² = z²np(1 − p), in the form that does not cancel."""
    b = 2 * k + z**2
    return 2 * k**2 / n / (b + np.sqrt(b**2 - 4 * (n + z**2) * k**2 / n))


def _agresti_coull(k: Vector, n: int, z: float, tail: float) -> Vector:
    """Wald's interval after adding z²/2 successes and as many failures."""
    return _wald(k + z**2 / 2, n + z**2, z, tail)


def _clopper_pearson(k: Vector, n: int, z: float, tail: float) -> Vector:
    """The p at which k or more successes have the chance ``tail``, and 0 for k = 0.

    That is the definition itself. The simulated interval that it checks uses a beta quantile.
    """
    return np.r_[0, bdtri(k[1:] - 1, n, 1 - tail)]


_LOWER_ENDS: dict[str, Callable[[Vector, int, float, float], Vector]] = {
    "wald": _wald,
    "wilson": _wilson,
    "agresti-coull": _agresti_coull,
    "clopper-pearson": _clopper_pearson,
}
"""Each takes the counts k, the trials n, the normal quantile z and the chance in one tail."""


def interval_coverage(method: str, n: int, p: ArrayLike, level: float = 0.95) -> Any:
    """The chance that an interval for a proportion holds it: Σ P(k)·1{low(k) ≤ p ≤ high(k)}.

    Args:
        method: "wald", "wilson", "agresti-coull" or "clopper-pearson".
        n: The number of trials, up to 10,000.
        p: The chance of a success, or an array of them.
        level: The coverage that the interval claims.

    Returns:
        A number, or an array shaped like ``p``.

    Example:
        >>> from bothways import theory
        >>> round(theory.interval_coverage("wald", 40, 0.5), 3)
        0.919
    """
    low, high = _ends(method, n, level)
    return _binomial_mean(lambda chance: (low <= chance) & (chance <= high), n, p)


def interval_width(method: str, n: int, p: ArrayLike, level: float = 0.95) -> Any:
    """The mean length of an interval for a proportion, once it is cut to lie within 0 and 1.

    Args:
        method: "wald", "wilson", "agresti-coull" or "clopper-pearson".
        n: The number of trials, up to 10,000.
        p: The chance of a success, or an array of them.
        level: The coverage that the interval claims.

    Returns:
        A number, or an array shaped like ``p``.

    Example:
        >>> from bothways import theory
        >>> round(theory.interval_width("wilson", 40, 0.5), 3)
        0.293
    """
    low, high = _ends(method, n, level)
    return _binomial_mean(lambda chance: high - low, n, p)


def _ends(method: str, n: int, level: float) -> tuple[Vector, Vector]:
    """The lower and upper ends for k = 0, …, n. Each treats failures as it treats successes."""
    if method not in _LOWER_ENDS:
        raise ValueError(f"method must be one of {', '.join(_LOWER_ENDS)}, not {method!r}.")
    inputs.whole("n", n, least=1, most=MAX_TRIALS)
    if (tail := (1 - inputs.real("level", level, above=0)) / 2) <= 0:
        raise ValueError(f"level must be below 1, as in 0.95, not {level:g}.")
    low = _LOWER_ENDS[method](np.arange(n + 1.0), n, -NormalDist().inv_cdf(tail), tail).clip(0, 1)
    return low, 1 - low[::-1]


def _binomial_mean(of_count: Callable[[Any], Any], n: int, p: ArrayLike) -> Array | float:
    """E of_count(p)[K] for K ~ Binomial(n, p), at each p. The values lie from 0 to 1."""
    chances, k = inputs.finite("p", p), np.arange(n + 1.0)
    if ((chances < 0) | (chances > 1)).any():
        raise ValueError("p must be between 0 and 1.")
    ways = math.lgamma(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    def means(p: Matrix) -> Vector:
        # A finite stand-in for log 0 gives 0 · log 0 = 0.
        success, failure = np.maximum([xlogy(1, p), xlog1py(1, -p)], -1e300)
        return np.sum(np.exp(ways + k * success + (n - k) * failure) * of_count(p), axis=1)

    result = np.minimum(blockwise(means, chances.reshape(-1, 1), 16 * n), 1)
    return result.reshape(chances.shape) if chances.ndim else float(result[0])


def t_test_power(effect: float, n: int, m: int | None = None, *, alpha: float = 0.05) -> float:
    """The chance that Student's two-sided test rejects. With no effect, that is its level.

    The statistic is (Z + δ) / √(χ²/df), with δ = effect·√n for one sample and
    effect / √(1/n + 1/m) for two samples of equal variance.

    Args:
        effect: The mean, or the difference of the two means, in standard deviations.
        n: The size of the sample, or of the first.
        m: The size of the second sample, if there is one.
        alpha: The test rejects where its p-value is at most this.

    Returns:
        P(|T| > c), where c is the critical value of Student's law.

    Example:
        >>> from bothways import theory
        >>> round(theory.t_test_power(1, 17, 17), 3)
        0.807
    """
    from scipy import stats

    effect = inputs.real("effect", effect)
    sizes = [inputs.whole("n", n, least=2 if m is None else 1)]
    sizes += [] if m is None else [inputs.whole("m", m, least=1 + (n == 1))]
    if inputs.real("alpha", alpha, above=0) >= 1:
        raise ValueError(f"alpha must be below 1, as in 0.05, not {alpha:g}.")
    df = sum(sizes) - len(sizes)
    shift = effect / math.sqrt(sum(1 / size for size in sizes))
    critical = stats.t.isf(alpha / 2, df)
    # Such a shift changes no digit, and SciPy's non-central law fails at a much smaller one.
    if abs(shift) < EPS:
        return float(2 * stats.t.sf(critical, df))
    # T² has the non-central F law, which holds both tails at once. At df = 1, SciPy 1.13 warns of
    # a division by zero that does not affect the result.
    with np.errstate(divide="ignore"):
        return float(stats.ncf.sf(critical**2, 1, df, shift**2))
