"""Intervals for a proportion and Student's power, against SciPy's intervals and mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from bothways import theory


def test_walds_coverage_is_the_published_one():
    """Brown, Cai and DasGupta (2001)."""
    assert theory.interval_coverage("wald", 40, 0.5) == pytest.approx(0.919, abs=5e-4)


@pytest.mark.parametrize(("ours", "theirs"), [("wilson", "wilson"), ("clopper-pearson", "exact")])
@pytest.mark.parametrize(("n", "level"), [(1, 0.95), (23, 0.9)])
def test_the_sums_are_those_over_scipys_intervals(ours, theirs, n, level):
    k, p = np.arange(n + 1), np.array([[0], [0.013], [0.37], [0.5], [1]])
    low, high = np.array([stats.binomtest(at, n).proportion_ci(level, theirs) for at in k]).T
    chances = stats.binom.pmf(k, n, p)
    covered = (chances * ((low <= p) & (p <= high))).sum(axis=1)
    assert theory.interval_coverage(ours, n, p[:, 0], level) == pytest.approx(covered, rel=1e-12)
    assert theory.interval_width(ours, n, p[:, 0], level) == pytest.approx(chances @ (high - low))


@pytest.mark.parametrize("n", [1, 7, 300])
def test_clopper_and_pearsons_coverage_is_never_below_its_level(n):
    assert theory.interval_coverage("clopper-pearson", n, np.linspace(0, 1, 501)).min() >= 0.95


@pytest.mark.parametrize(("effect", "n", "m"), [(0.7, 5, None), (-0.3, 9, 30), (1e-9, 2, 1)])
def test_the_power_is_the_integral_over_the_sample_variance(effect, n, m):
    df, shift = (n + m - 2, effect * (n * m / (n + m)) ** 0.5) if m else (n - 1, effect * n**0.5)
    critical = stats.t.isf(0.005, df)

    def integrand(s):
        density = 2 * (df / 2) ** (df / 2) / mpmath.gamma(df / 2) * s ** (df - 1)
        tails = mpmath.ncdf(shift - critical * s) + mpmath.ncdf(-shift - critical * s)
        return density * mpmath.exp(-df * s**2 / 2) * tails

    expected = float(mpmath.quad(integrand, [0, 0.1, 1, 2, 12]))
    assert theory.t_test_power(effect, n, m, alpha=0.01) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("effect", "n", "power"),
    [
        (1e-100, 9, 0.05),
        (1e-160, 9, 0.05),
        (1e-150, 2, 0.05),
        (1e-15, 2, 0.05),
        (50, 10**6, 1),
        (1e9, 3, 1),
    ],
)
def test_the_power_holds_at_the_extremes(effect, n, power):
    assert theory.t_test_power(effect, n) == pytest.approx(power)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.interval_coverage("jeffreys", 5, 0.5), "one of wald"),
        (lambda: theory.interval_coverage("wald", 5, 1.5), "between 0 and 1"),
        (lambda: theory.interval_width("wald", 5, 0.5, 95), "below 1"),
        (lambda: theory.interval_width("wald", 10**6, 0.5), "at most 10,000"),
        (lambda: theory.t_test_power(1, 1, 1), "m must be at least 2"),
        (lambda: theory.t_test_power(1, 5, alpha=5), "below 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
