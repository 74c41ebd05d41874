import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from bothways.checks.rules import Asymptotic, skew_corrected
from bothways.checks.schedules import Schedule, doubling
from bothways.moments import Moments


@pytest.mark.slow
@given(st.floats(0.05, 20), st.sampled_from([-1, 1]), st.sampled_from([1e-2, 1e-5, 1e-11]))
def test_the_interval_joins_students_with_the_inverse_of_halls_cubic(shape, sign, level):
    draws = sign * np.random.default_rng(0).gamma(shape, size=2000)
    g, q = stats.skew(draws) / np.sqrt(2000), stats.t.isf(level, 1999)

    def inverse(q):
        return optimize.brentq(lambda t: t + g * t**2 / 3 + g**2 * t**3 / 27 + g / 6 - q, -1e4, 1e4)

    low = draws.mean() - stats.sem(draws) * max(q, inverse(q))
    high = draws.mean() - stats.sem(draws) * min(-q, inverse(-q))
    assert skew_corrected(Moments.of(draws), level) == pytest.approx((low, high), rel=1e-7)


@pytest.mark.parametrize(("events", "trusted"), [(0, False), (398, False), (402, True)])
def test_the_interval_is_infinite_until_400_draws_carry_the_variance(events, trusted):
    draws = np.zeros((10_000, 1))
    draws[:events:2], draws[1:events:2] = 1, -1
    rule = Asymptotic(Schedule((10_000,)), np.ones(1))
    assert np.isfinite(rule.interval(Moments.of(draws), np.empty(0), 1e-3)).all() == trusted


def test_the_looks_double():
    assert doubling(2**14, 2**24) == tuple(2**power for power in range(14, 25))
    assert doubling(1024, 7000) == (1024, 2048, 4096, 7000)
    assert doubling(1024, 1025) == (1025,)
