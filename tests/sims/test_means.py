import numpy as np
import pytest
from scipy import stats

from bothways import Estimate, sims


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_a_proportion_with_no_event_is_not_declared_zero(dtype):
    never = sims.estimate(lambda rng, n: (rng.random(n) < 1e-9).astype(dtype), rng=0)
    assert (never.value, never.low) == (0, 0)
    assert never.high == pytest.approx(1 - 0.025 ** (1 / 1000))
    assert never.se > 0


def test_each_column_gets_the_interval_that_suits_it():
    found = sims.estimate(lambda rng, n: np.c_[rng.random(n) < 0.998, rng.normal(size=n)], rng=0)
    exact = stats.binomtest(round(1000 * found.value[0]), 1000).proportion_ci()
    assert (found.low[0], found.high[0]) == pytest.approx(tuple(exact))
    assert found.high[1] - found.value[1] == pytest.approx(1.962 * found.se[1], rel=1e-3)


def test_an_estimate_takes_a_format():
    estimate = Estimate(1234.567, 12.34, 1210, 1259)
    shown = [format(estimate, style) for style in ("", ".1f", "+,.0f", ">12", "<16.1f")]
    assert shown == [
        "1235 ± 12",
        "1234.6 ± 12.3",
        "+1,235 ± 12",
        "   1235 ± 12",
        "1234.6 ± 12.3   ",
    ]


@pytest.mark.parametrize("shape", [(3, 3), (2, 5), (1, 4), (2, 3, 2)])
def test_draws_that_are_arrays_give_the_mean_of_each_entry(shape):
    means = 10.0 ** np.arange(np.prod(shape)).reshape(shape)

    def draw(rng, n):
        return means * (1 + 0.01 * rng.normal(size=(n, *shape)))

    found = sims.estimate(draw, rng=0)
    np.testing.assert_allclose(found.value, means, rtol=0.002)
    np.testing.assert_allclose(found.se, 0.01 * means / 1000**0.5, rtol=0.15)
