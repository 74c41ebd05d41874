import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import bothways as bw
from bothways.checks.intervals import Asymptotic, DeclaredRange, DeclaredVariance, skew_corrected
from bothways.checks.quantity import Schedule, doubling
from bothways.checks.targets import Layout, Target
from bothways.moments import Moments


def normal(rng, n):
    return rng.normal(size=n)


@pytest.mark.parametrize("declared", [{"bounds": (0, 1)}, {"max_variance": 1 / 12}])
@pytest.mark.parametrize(
    ("expected", "verdict"), [(0.5, "verified"), (0.55, "refuted"), (-1e6, "refuted")]
)
def test_a_declared_mode_verifies_and_refutes(declared, expected, verdict):
    result = bw.check(expected, lambda r, n: r.random(n), atol=0.01, rng=0, **declared)
    assert result.verdict == verdict
    assert result.low < 0.5 < result.high


@pytest.mark.slow
@pytest.mark.parametrize("n", [16, 100, 3000])
@pytest.mark.parametrize("risk", [0.3, 1e-3, 1e-9])
def test_the_range_interval_covers_every_bernoulli_law_exactly(n, risk):
    ones = np.arange(n + 1)
    moments = Moments.of((np.arange(n)[:, None] < ones).astype(float))
    rule = DeclaredRange.of(Schedule((n,)), np.ones(1), Layout(()), (0, 1))
    low, high = rule.interval(moments, np.empty(0), risk)
    for p in [1e-6, 1e-3, 0.02, 0.3, 0.5, 0.99]:
        chances = stats.binom.pmf(ones, n, p)
        assert max(chances[high < p].sum(), chances[low > p].sum()) <= rule.schedule.level(risk)


def test_the_range_interval_is_bernsteins_where_draws_fill_little_of_the_range():
    options = {"atol": 1, "bounds": (-20, 20), "max_draws": 2**14, "rng": 0}
    result = bw.check(0, normal, **options)
    log = np.log(2 / (1e-3 / 8))
    half = result.estimate.se * np.sqrt(2 * log) + 7 * 40 * log / (3 * (2**14 - 1))
    assert result.high - result.estimate.value == pytest.approx(half)


@pytest.mark.parametrize("offset", [0, 0.5, -3, 50])
@pytest.mark.parametrize("p", [0.5, 0.02, 1e-3])
def test_the_variance_interval_covers_two_point_laws_exactly(p, offset):
    n, ones = 400, np.arange(401)
    draws = ((np.arange(n) < ones[:, None]) - p) / np.sqrt(p * (1 - p)) + offset
    rule = DeclaredVariance.of(Schedule((n,)), np.ones(1), Target.of(np.zeros(n + 1), 0, 1), 1)
    sums = rule.sums(draws, n)
    sums[-1] = 0
    low, high = rule.interval(Moments.of(draws.T), sums, 0.01)
    chances = stats.binom.pmf(ones, n, p)
    assert max(chances[high < offset].sum(), chances[low > offset].sum()) <= 0.005


def test_the_variance_interval_is_as_wide_as_the_sub_gaussian_one():
    result = bw.check(0, normal, atol=1, max_variance=1, rng=0)
    half = np.sqrt(2 * np.log(2 / 1e-3) / 2**14)
    assert (result.high - result.low) / 2 == pytest.approx(half, rel=0.01)


def test_a_declared_variance_verifies_draws_with_no_fourth_moment():
    def draw(rng, n):
        return rng.standard_t(2.2, n)

    options = {"atol": 0.3, "max_draws": 2**16, "rng": 0}
    assert bw.check(0, draw, **options).verdict == "inconclusive"
    assert bw.check(0, draw, max_variance=11, **options)


def test_a_declared_range_verifies_that_an_event_is_rare_without_seeing_it():
    result = bw.check(0, lambda rng, n: rng.random(n) < 1e-12, atol=1e-4, bounds=(0, 1), rng=0)
    assert (result.verdict, result.draws) == ("verified", 2**17)


def test_a_declared_range_judges_a_square():
    draw = lambda rng, n: rng.uniform(-1, 0, n)  # noqa: E731
    assert bw.check(0.25, draw, rtol=0.05, bounds=(-1, 0), squared=True, rng=0)


def test_a_draw_outside_the_declared_range_is_an_error():
    with pytest.raises(ValueError, match=r"quantity \[1\] contradicts .* \[0.0, 0.9\]"):
        bw.check([0.5, 0.5], lambda r, n: r.random((n, 2)), atol=0.1, bounds=(0, [1, 0.9]))


@pytest.mark.parametrize("draw", [lambda r, n: 1.2 * normal(r, n), lambda r, n: r.standard_t(1, n)])
def test_a_variance_above_the_declared_bound_is_an_error(draw):
    with pytest.raises(ValueError, match="contradicts the declared max_variance of 1"):
        bw.check(0, draw, atol=0.5, max_variance=1, rng=0)


def test_a_sample_variance_above_a_true_bound_is_no_contradiction():
    def draw(rng, n):
        return rng.random(n) < 1e-4

    results = [bw.check(1e-4, draw, atol=0.01, max_variance=1e-4, rng=seed) for seed in range(50)]
    assert max(result.estimate.se**2 * result.draws for result in results) > 2e-4
    assert all(results)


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
