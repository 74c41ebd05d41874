import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import bothways as bw
from bothways.checks.intervals import (
    STAKES,
    Asymptotic,
    DeclaredRange,
    DeclaredVariance,
    binomial_sequence,
    skew_corrected,
)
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


CHANCES = np.array([1e-6, 1e-3, 0.02, 0.3, 0.5, 0.55, 0.99])


def ever_wrong(bounds, most=600):
    """For each of CHANCES, the exact chances that ``bounds(n)`` is ever too high, and too low.

    The chance of every count of events is carried forward, less that of the paths already wrong.
    """
    p, alive, wrong = CHANCES[:, None], np.ones((2, len(CHANCES), 1)), 0
    for n in range(1, most + 1):
        alive = np.pad(alive * (1 - p), [(0, 0), (0, 0), (0, 1)]) + np.pad(
            alive * p, [(0, 0), (0, 0), (1, 0)]
        )
        low, high = bounds(n)
        missed = np.array([low > p, high < p])
        wrong, alive = wrong + (alive * missed).sum(axis=2), alive * ~missed
    return wrong


@pytest.mark.slow
@pytest.mark.parametrize("claimed", [0, 0.02, 0.5])
@pytest.mark.parametrize("risk", [0.3, 1e-3, 1e-9])
def test_the_binomial_sequence_covers_at_every_count_at_once_by_exact_sums(claimed, risk):
    wrong = ever_wrong(lambda n: binomial_sequence(np.arange(n + 1), n, claimed, risk))
    assert risk / 50 < wrong.max() <= risk


@given(st.integers(1, 10**9), st.floats(0, 1), st.floats(0, 1), st.sampled_from([1e-3, 1e-14]))
def test_the_binomial_sequence_ends_where_the_wealth_reaches_its_goal(n, share, claimed, risk):
    k, weights = round(n * share), np.array([0, 63, 1023, 16383, 2**18 - 1, 2**22 - 1])
    spread = stats.betabinom.logpmf(k, n, weights * claimed + 0.5, weights * (1 - claimed) + 0.5)
    prior = special.logsumexp([*spread - np.log(6), stats.binom.logpmf(k, n, claimed)]) - np.log(2)
    low, high = binomial_sequence(k, n, claimed, risk)
    assert low <= k / n <= high
    for end in (low, high):
        if 1e-300 < end < 1 - 1e-9:
            assert prior - stats.binom.logpmf(k, n, end) == pytest.approx(-np.log(risk), abs=1e-3)


def moments_of_coins(n):
    share = np.arange(n + 1) / n
    return Moments(n, share, 0 * share, n * share * (1 - share), 0 * share, 0 * share)


@pytest.mark.slow
@pytest.mark.parametrize("risk", [0.3, 1e-3, 1e-9])
def test_the_range_sequence_covers_every_bernoulli_law_at_every_count_by_exact_sums(risk):
    rule = DeclaredRange.of(np.ones(1), np.ones(1), Layout(()), (0, 1))
    wrong = ever_wrong(lambda n: rule.interval(moments_of_coins(n), np.empty(0), risk))
    assert 0 < wrong.max() <= risk


@pytest.mark.parametrize("shape", [(0.05, 5), (1, 1), (300, 300), (8, 0.3)])
def test_the_true_wealth_has_reached_its_goal_at_the_ends_of_the_range_sequence(shape):
    draws = np.random.default_rng(0).beta(*shape, size=500)
    rule = DeclaredRange.of(np.ones(1), np.ones(1), Layout(()), (0, 1))
    (low,), (high,) = rule.interval(Moments.of(draws[:, None]), np.empty(0), 1e-3)
    for payoffs in (draws / low - 1, (1 - draws) / (1 - high) - 1):
        wealth = np.log1p(np.outer(STAKES, payoffs)).sum(axis=1).max()
        goals = wealth / np.log(len(STAKES) / 1e-3)
        # The bound on the wealth gives away little, unless a few draws pay very much.
        assert 1 <= goals < (1.5 if shape[0] == shape[1] else np.inf)


@pytest.mark.parametrize("offset", [0, 0.5, -3, 50])
@pytest.mark.parametrize("p", [0.5, 0.02, 1e-3])
def test_the_variance_interval_covers_two_point_laws_exactly(p, offset):
    n, ones = 400, np.arange(401)
    draws = ((np.arange(n) < ones[:, None]) - p) / np.sqrt(p * (1 - p)) + offset
    rule = DeclaredVariance.of(np.ones(1), Target.of(np.zeros(n + 1), 0, 1), 1)
    sums = rule.sums(draws, n)
    sums[-1] = 0
    low, high = rule.interval(Moments.of(draws.T), sums, 0.01)
    chances = stats.binom.pmf(ones, n, p)
    assert max(chances[high < offset].sum(), chances[low > offset].sum()) <= 0.01


def test_the_variance_interval_is_as_wide_as_the_sub_gaussian_one():
    result = bw.check(0, normal, atol=1, max_variance=1, min_draws=2**14, rng=0)
    half = np.sqrt(2 * np.log(1 / 1e-3) / 2**14)
    assert (result.high - result.low) / 2 == pytest.approx(half, rel=0.01)


def test_a_declared_variance_verifies_draws_with_no_fourth_moment():
    def draw(rng, n):
        return rng.standard_t(2.2, n)

    options = {"atol": 0.3, "max_draws": 2**16}
    assert not all(bw.check(0, draw, rng=seed, **options) for seed in range(5))
    assert all(bw.check(0, draw, max_variance=11, rng=seed, **options) for seed in range(5))


def test_a_declared_range_verifies_that_an_event_is_rare_without_seeing_it():
    result = bw.check(0, lambda rng, n: rng.random(n) < 1e-12, atol=1e-4, bounds=(0, 1), rng=0)
    assert result
    assert np.log(1000) / 1e-4 < result.draws < 2**17


def test_a_declared_range_judges_a_square():
    draw = lambda rng, n: rng.uniform(-1, 0, n)  # noqa: E731
    assert bw.check(0.25, draw, rtol=0.05, bounds=(-1, 0), squared=True, rng=0)


def test_a_draw_outside_the_declared_range_is_an_error():
    with pytest.raises(ValueError, match=r"quantity \[1\] contradicts .* \[0.0, 0.9\]"):
        bw.check([0.5, 0.5], lambda r, n: r.random((n, 2)), atol=0.1, bounds=(0, [1, 0.9]))


@pytest.mark.parametrize("draw", [lambda r, n: 1.2 * normal(r, n), lambda r, n: r.standard_t(1, n)])
def test_a_variance_above_the_declared_bound_is_an_error(draw):
    with pytest.raises(ValueError, match="contradicts the declared max_variance of 1"):
        bw.check(0, draw, atol=0.5, max_variance=1, min_draws=2**14, rng=0)


def test_a_sample_variance_above_a_true_bound_is_no_contradiction():
    def draw(rng, n):
        return rng.random(n) < 1e-4

    options = {"max_variance": 1e-4, "min_draws": 2**14}
    results = [bw.check(1e-4, draw, atol=0.01, **options, rng=seed) for seed in range(50)]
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


@pytest.mark.parametrize(
    ("floor", "events", "trusted"),
    [(2**14, 0, False), (2**14, 398, False), (2**14, 402, True), (128, 70, False), (128, 74, True)],
)
def test_the_interval_is_infinite_until_enough_draws_carry_the_variance(floor, events, trusted):
    draws = np.zeros((20_000, 1))
    draws[:events:2], draws[1:events:2] = 1, -1
    rule = Asymptotic(np.ones(1), np.zeros(1), floor)
    assert np.isfinite(rule.interval(Moments.of(draws), np.empty(0), 1e-3)).all() == trusted
