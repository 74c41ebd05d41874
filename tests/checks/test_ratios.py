"""The ratio of two means, and the correlation, which is one too."""

import numpy as np
import pytest

import bothways as bw

ONE_LOOK = {"min_draws": 2**16, "max_draws": 2**16, "rng": 0}


def beyond_two(rng, n):
    x = rng.exponential(size=n)
    return np.column_stack([x * (x > 2), x > 2])


def walk(rng, n):
    return rng.exponential(size=(n, 2)).cumsum(axis=1)


def scaled(draw, by):
    return lambda rng, n: draw(rng, n) * by


def recorded(check, expected, draw):
    """The check, and the draws that decided it, which follow those of the pilot."""
    calls = []

    def recording(rng, n):
        calls.append(draw(rng, n))
        return calls[-1]

    return check(expected, recording, rtol=0.2, **ONE_LOOK), np.concatenate(calls[1:]).T


@pytest.mark.parametrize("by", [[1, 1], [1, -1], [-1, -1], [1e-200, 1e-200], [1e90, 1e-90]])
@pytest.mark.parametrize(("off", "verdict"), [(0.5, "verified"), (-2, "refuted"), (2, "refuted")])
def test_a_conditional_mean_is_a_ratio_of_any_sign_and_size(by, off, verdict):
    truth = 3 * by[0] / by[1]
    options = {"atol": 0.05 * abs(truth), "min_draws": 2**14, "rng": 0}
    result = bw.check_ratio(truth * (1 + 0.05 * off), scaled(beyond_two, by), **options)
    assert result.verdict == verdict
    assert result.low < truth < result.high


def test_the_ratios_estimate_is_that_of_the_means_with_the_delta_methods_error():
    result, (top, bottom) = recorded(bw.check_ratio, 0.45, walk)
    ratio = top.mean() / bottom.mean()
    assert result.estimate.value == pytest.approx(ratio, rel=1e-12)
    error = (top - ratio * bottom).std(ddof=1) / 2**8 / bottom.mean()
    assert result.estimate.se == pytest.approx(error, rel=1e-9)


def test_the_ratios_interval_holds_fiellers():
    result, (top, bottom) = recorded(bw.check_ratio, 0.45, walk)
    z = [
        (top - r * bottom).mean() / (top - r * bottom).std() * 2**8
        for r in (result.low, result.high)
    ]
    assert 3.7 < z[0] < 6
    assert -6 < z[1] < -3.7


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (bw.AtMost(3.5), "verified"),
        (bw.AtLeast(0), "verified"),
        (bw.AtLeast(3.5), "refuted"),
        (bw.Between(1, 2), "refuted"),
    ],
)
def test_a_ratio_takes_bounds(claim, verdict):
    assert bw.check_ratio(claim, beyond_two, **ONE_LOOK).verdict == verdict


@pytest.mark.parametrize("top", [0, 1])
def test_a_denominator_that_may_be_zero_gives_no_verdict(top):
    result = bw.check_ratio(1, lambda r, n: r.normal([top, 0], size=(n, 2)), atol=1e6, **ONE_LOOK)
    assert result.verdict == "inconclusive"
    assert "may be 0" in result.reason


@pytest.mark.parametrize("by", [[1, 1], [1, -1], [1e-200, 1e200]])
@pytest.mark.parametrize(("off", "verdict"), [(0.5, "verified"), (-2, "refuted"), (2, "refuted")])
def test_a_correlation_of_skewed_draws_gets_the_right_verdict(by, off, verdict):
    truth = 0.5**0.5 * np.sign(by[1])
    options = {"atol": 0.03, "min_draws": 2**17, "rng": 0}
    result = bw.check_correlation(truth + 0.03 * off, scaled(walk, by), **options)
    assert result.verdict == verdict
    assert result.low < truth < result.high


def shared_scale(rng, n):
    """Normal theory gives this correlation about 60% of its error."""
    return (rng.normal(size=(n, 2)) + rng.normal(size=(n, 1))) * (rng.random((n, 1)) < 0.3)


def test_the_correlations_estimate_is_pearsons_with_its_influence_functions_error():
    result, pairs = recorded(bw.check_correlation, 0.5, shared_scale)
    u, v = (pairs - pairs.mean(axis=1, keepdims=True)) / pairs.std(axis=1, keepdims=True)
    r = (u * v).mean()
    assert result.estimate.value == pytest.approx(r, rel=1e-10)
    assert result.estimate.se == pytest.approx((u * v - r * (u * u + v * v) / 2).std() / 2**8, 0.05)
    assert 3.8 < (result.high - r) / result.estimate.se < 5
    assert 3.8 < (r - result.low) / result.estimate.se < 5


def test_a_pilot_that_misleads_widens_the_interval_and_moves_nothing():
    calls = []

    def draw(rng, n):
        calls.append(n)
        pairs = rng.normal(size=(n, 2)).cumsum(axis=1)
        return pairs * [4, -1] + [1, 2] if len(calls) == 1 else pairs

    result = bw.check_correlation(0.5**0.5, draw, atol=0.3, **ONE_LOOK)
    assert result.estimate.value == pytest.approx(0.5**0.5, abs=0.01)
    assert result.low < 0.5**0.5 < result.high


def test_a_correlation_near_one_is_resolved_far_from_the_origin():
    def close(rng, n):
        return rng.multivariate_normal([1e6, 0], [[1, 0.9999], [0.9999, 1]], n)

    assert bw.check_correlation(0.9999, close, atol=1e-5, **ONE_LOOK)
    assert bw.check_correlation(0.99993, close, atol=1e-5, **ONE_LOOK).verdict == "refuted"


def test_a_correlation_without_moments_gives_no_verdict():
    result = bw.check_correlation(0, lambda r, n: r.standard_t(3, (n, 2)), atol=0.9, **ONE_LOOK)
    assert result.verdict == "inconclusive"
    assert "eighth moment" in result.reason


@pytest.mark.parametrize(
    ("check", "expected", "draw", "cause"),
    [
        (bw.check_ratio, 1, lambda r, n: r.random(n), "must return pairs"),
        (bw.check_ratio, [1, 2], walk, "one number"),
        (bw.check_correlation, 1.2, walk, r"lies in \[-1, 1\]"),
        (bw.check_correlation, 0.5, scaled(walk, [1, 0]), "never varied"),
        (bw.check_correlation, 0.5, lambda r, n: r.random((n, 1)) * [1, -2], "on a line"),
    ],
)
def test_bad_input_is_named(check, expected, draw, cause):
    with pytest.raises(ValueError, match=cause):
        check(expected, draw, atol=0.1)
