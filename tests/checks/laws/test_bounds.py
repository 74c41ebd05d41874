import numpy as np
import pytest
from scipy import stats

from bothways.checks.laws.bounds import binomial_bounds, binomial_margin


@pytest.mark.parametrize("count", [16, 1000, 2**21, 2**36])
@pytest.mark.parametrize("level", [0.025, 4e-5, 1e-16])
def test_the_bounds_hold_clopper_and_pearsons_and_lie_within_an_event_of_them(count, level):
    some = np.unique(np.geomspace(1, count - 3, 60).astype(int))
    events = np.unique(np.r_[0, some, count - 3 - some])
    low, high = (
        binomial_bounds(count - events, count, level)[0],
        binomial_bounds(events, count, level)[1],
    )
    assert (stats.binom.cdf(events, count, high) <= level * (1 + 1e-4)).all()
    assert low == pytest.approx(1 - high, abs=1e-15)
    one_more = stats.beta.isf(level, events + 2, count - events - 1)
    assert (high - events / count <= 1.001 * (one_more - events / count) + 1e-15).all()


def test_no_chance_is_ruled_out_beyond_the_ends():
    low, high = binomial_bounds(np.array([0, 100]), 100, 1e-3)
    assert (low[0], high[1]) == (0, 1)


@pytest.mark.parametrize("count", [20, 1000])
def test_the_margin_covers_the_binomial_bounds_of_every_smaller_share(count):
    shares = np.arange(count + 1) / count
    low, high = binomial_bounds(np.arange(count + 1), count, 1e-4)
    widest = np.maximum.accumulate(np.maximum(high - shares, shares - low))
    margins = np.array([binomial_margin(share, count, 1e-4) for share in shares])
    assert (widest <= margins + 1e-6).all()
    assert margins[-1] < 1.3 * widest[-1]
