import numpy as np
import pytest
from scipy import stats

from bothways.checks.laws.bands import SHARE, Band, chances_behind


@pytest.mark.parametrize("count", [16, 1000, 2**21, 2**36])
@pytest.mark.parametrize("level", [0.025, 4e-5, 1e-16])
def test_the_bounds_hold_clopper_and_pearsons_and_lie_within_an_event_of_them(count, level):
    some = np.unique(np.geomspace(1, count - 3, 60).astype(int))
    events = np.unique(np.r_[0, some, count - 3 - some])
    low, high = (
        chances_behind(count - events, count, level)[0],
        chances_behind(events, count, level)[1],
    )
    assert (stats.binom.cdf(events, count, high) <= level * (1 + 1e-4)).all()
    assert low == pytest.approx(1 - high, abs=1e-15)
    one_more = stats.beta.isf(level, events + 2, count - events - 1)
    assert (high - events / count <= 1.001 * (one_more - events / count) + 1e-15).all()


def test_no_chance_is_ruled_out_beyond_the_ends():
    low, high = chances_behind(np.array([0, 100]), 100, 1e-3)
    assert (low[0], high[1]) == (0, 1)


@pytest.mark.parametrize("band", [Band(0.05, 1e-4), Band(0, 0.01), Band(0.5, 1e-6)])
def test_a_step_of_the_scale_is_the_same_share_of_the_tolerance_everywhere(band):
    chances = np.array([1e-7, 1e-4, 0.02, 0.4, 0.7, 0.999])
    step = 1e-4 * band.allowed(chances)
    assert (band.scale(chances + step) - band.scale(chances)) * SHARE == pytest.approx(1e-4, 1e-3)


@pytest.mark.parametrize(
    ("rtol", "atol", "band"),
    [(None, None, (0.05, 1e-4)), (0.1, None, (0.1, 1e-4)), (None, 0.01, (0, 0.01))],
)
def test_rtol_alone_keeps_the_default_atol_and_atol_alone_has_no_rtol(rtol, atol, band):
    assert Band.of(rtol, atol) == Band(*band)


@pytest.mark.parametrize(
    ("rtol", "atol", "cause"),
    [(0.1, 0, "atol above 0"), (5, None, "pass anything"), (0, 1e-9, "edges"), (-1, None, "rtol")],
)
def test_a_tolerance_that_cannot_work_is_refused(rtol, atol, cause):
    with pytest.raises(ValueError, match=cause):
        Band.of(rtol, atol)
