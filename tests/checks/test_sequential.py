import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import norm, t

import bothways as bw
from bothways import Verdict
from bothways.checks.intervals import PRIOR_DRAWS
from bothways.results.document import CheckRecord


def normal(mean=1.0, sd=1.0):
    return lambda rng, n: rng.normal(mean, sd, (n, *np.shape(mean)))


class Counted:
    """``total`` leaves out the trial of one draw with which a check begins."""

    def __init__(self, draw):
        self.draw, self.total = draw, -1

    def __call__(self, rng, n):
        self.total += n
        return self.draw(rng, n)


def test_a_right_formula_is_verified_by_an_interval_inside_the_tolerance():
    result = bw.check(2.0, lambda rng, n: rng.chisquare(2, n), rtol=0.01, rng=0)
    assert result.verdict == "verified"
    assert 1.98 <= result.low < result.estimate.low < result.estimate.high < result.high <= 2.02
    assert result.estimate.se == pytest.approx(2 / np.sqrt(result.draws), rel=0.02)
    assert "1 in 100,000" in result.reason


def test_a_wrong_formula_is_refuted_by_an_interval_outside_the_tolerance():
    result = bw.check(0.9, normal(), rtol=0.01, rng=0)
    assert result.verdict == "refuted"
    assert not result
    assert 0.909 < result.low < 1 < result.high


def test_noise_never_passes_a_formula():
    result = bw.check(1, normal(sd=100), atol=0.01, max_draws=2**16, rng=0)
    assert (result.verdict, result.draws) == ("inconclusive", 2**16)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "budget", "risk"),
    [
        (1.0, 2**24, 1e-3),
        (1.0, 2**15, 1e-3),
        (2.0, 2**24, 1e-9 / 2),
        ([2.0] * 50, 2**24, 1e-9 / 100),
    ],
)
def test_the_risk_is_shared_only_for_refuting_and_then_among_sides_and_quantities(
    expected, budget, risk
):
    result = bw.check(expected, normal(np.ones_like(expected)), atol=0.1, max_draws=budget, rng=0)
    found, n = result.estimate, result.draws
    gap = np.ravel((found.value - expected) / found.se)[0]
    # The prior's mean likelihood of the estimate, over the best.
    spreads = np.sqrt(1 + n / PRIOR_DRAWS)
    wide = norm.pdf(np.r_[0, np.full(5, gap)], scale=spreads).mean()
    likelihood = (norm.pdf(gap) + wide) / 2 / norm.pdf(0)
    level = norm.sf(np.sqrt(-2 * np.log(risk * likelihood)))
    reach = np.minimum(result.high - found.value, found.value - result.low) / found.se
    assert np.ravel(reach)[0] == pytest.approx(t.isf(level, n - 1), rel=1e-3)


def test_a_refutation_that_a_fresh_stream_does_not_confirm_is_not_reported():
    calls = Counted(normal())

    def unlucky_at_first(rng, n):
        return calls(rng, n) + (calls.total <= 2**14)

    result = bw.check(1, unlucky_at_first, atol=0.1, min_draws=2**14, max_draws=2**14, rng=0)
    assert result.verdict == "inconclusive"
    assert calls.total == 2 * 2**14


@pytest.mark.slow
@pytest.mark.parametrize("atol", [1, 0.1, 0.03])
def test_no_more_is_drawn_than_the_looks_need(atol):
    draw = Counted(normal(np.ones(300)))
    result = bw.check(np.ones(300), draw, atol=atol, min_draws=1024, rng=0)
    assert result
    assert draw.total == result.draws <= max(1024, 80 / atol**2)


@given(st.integers(1024, 9000), st.integers(0, 30_000))
def test_the_last_look_is_at_max_draws(first, more):
    draw = Counted(normal())
    result = bw.check(1, draw, atol=1e-6, min_draws=first, max_draws=first + more, rng=0)
    assert draw.total == result.draws == first + more


@pytest.mark.slow
def test_a_seed_gives_one_result_for_any_number_of_jobs():
    one, two = (bw.check([1, 2], normal([1, 2]), rtol=0.02, rng=5, jobs=j) for j in (1, 2))
    assert [CheckRecord.of("", part) for part in one.components] == [
        CheckRecord.of("", part) for part in two.components
    ]
    assert bw.check([1, 2], normal([1, 2]), rtol=0.02, rng=6).low[0] != one.low[0]


@pytest.mark.slow
def test_each_quantity_has_its_own_verdict_and_one_refuted_refutes():
    draw = normal([1, 1, 1], [1, 1, 1e4])
    result = bw.check([1, 2, 1], draw, atol=[0.02, 0.02, 0.02], rng=0)
    assert result.verdict == "refuted"
    assert [part.verdict for part in result.components] == list(Verdict)
    assert "another quantity was refuted" in result.components[2].reason
    assert "quantity [1]" in result.reason
    assert result.draws < 2**19


def test_all_quantities_must_be_verified():
    result = bw.check([1, 1], normal([1, 1], [1, 1e3]), rtol=0.1, max_draws=2**15, rng=0)
    assert [part.verdict for part in result.components] == ["verified", "inconclusive"]
    assert result.verdict == "inconclusive"


def coin(chance):
    return lambda rng, n: rng.random(n) < chance


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "draw", "options", "verdict", "target"),
    [
        (bw.AtLeast(0.9), coin(0.99), {}, "verified", 300),
        (0.5, coin(0.8), {"atol": 0.05}, "refuted", 600),
        (0, normal(0), {"atol": 0.5, "min_draws": 128}, "verified", 250),
    ],
)
def test_an_easy_claim_takes_a_few_hundred_draws(expected, draw, options, verdict, target):
    draw = Counted(draw)
    verdicts = {bw.check(expected, draw, rng=seed, **options).verdict for seed in range(20)}
    assert verdicts == {verdict}
    assert draw.total / 20 < target


def test_a_theorems_refutation_needs_no_second_stream():
    reason = bw.check(0.5, coin(0.8), atol=0.05, rng=0).reason
    assert reason.startswith("Refuted")
    assert "stream" not in reason


def test_a_matrix_keeps_its_shape():
    means = np.arange(1.0, 7).reshape(2, 3)
    result = bw.check(means, normal(means), atol=0.1, rng=0)
    assert result
    np.testing.assert_allclose(result.estimate.value, means, atol=0.05)
    assert result.components[5].expected == 6


def test_a_rare_event_that_shows_late_withdraws_a_verified_quantity():
    calls = Counted(normal([0, 0], [0.1, 1]))

    def draw(rng, n):
        draws = calls(rng, n)
        draws[0, 0] += 1e6 * (calls.total == 2**15)
        return draws

    result = bw.check([0, 0], draw, atol=0.02, min_draws=2**14, max_draws=2**17, rng=0)
    assert [part.verdict for part in result.components] == ["inconclusive", "verified"]


@pytest.mark.parametrize(
    ("bias", "expected", "verdict"),
    [(0, 0, "verified"), (-3, 9, "verified"), (0.2, 0, "refuted"), (0, 0.05, "refuted")],
)
def test_a_squared_claim_is_judged_on_the_square(bias, expected, verdict):
    result = bw.check(expected, normal(bias), atol=0.01, rtol=0.01, squared=True, rng=0)
    assert result.verdict == verdict
    assert 0 <= result.low <= bias**2 <= result.high
    assert result.estimate.low <= result.estimate.value <= result.estimate.high


def test_the_estimate_of_a_square_is_unbiased():
    options = {"atol": 10, "squared": [False, True] * 200, "min_draws": 2048, "rng": 0}
    values = bw.check(np.zeros(400), normal(np.zeros(400), 10), **options).estimate.value
    plug_in_bias = 100 / 2048
    assert abs(values[1::2].mean()) < plug_in_bias / 2
    assert values[::2].std() == pytest.approx(np.sqrt(plug_in_bias), rel=0.2)


@pytest.mark.slow
@given(st.integers(-290, 290), st.sampled_from([1.0, 1.5]))
@example(power=-163, expected=1.5)
def test_the_verdict_does_not_depend_on_the_unit(power, expected):
    def skewed(unit):
        return bw.check(expected * unit, lambda r, n: r.exponential(unit, n), rtol=0.1, rng=0)

    plain, scaled = skewed(1.0), skewed(10.0**power)
    assert (scaled.verdict, scaled.draws) == (plain.verdict, plain.draws)
    assert scaled.high / 10.0**power == pytest.approx(plain.high, rel=1e-12)


def test_a_large_offset_costs_no_accuracy():
    near, far = (bw.check(mean, normal(mean), atol=0.05, rng=0) for mean in (0.0, 1e9))
    assert far.high - 1e9 == pytest.approx(near.high, abs=1e-6)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, object])
def test_any_real_type_counts_as_its_value(dtype):
    def coin(dtype):
        options = {"rtol": 0.1, "min_draws": 2**14, "rng": 0}
        return bw.check(0.3, lambda r, n: (r.random(n) < 0.3).astype(dtype), **options)

    assert coin(dtype).estimate.value == coin(float).estimate.value > 0.27


def test_draws_with_no_mean_are_never_verified():
    result = bw.check(0, lambda rng, n: rng.standard_cauchy(n), atol=1e9, max_draws=2**18, rng=0)
    assert (result.verdict, result.low, result.high) == ("inconclusive", -np.inf, np.inf)
    assert "fourth moment" in result.reason


@pytest.mark.parametrize("value", [0.1, 5.0])
@pytest.mark.parametrize("declared", [{}, {"bounds": (0, 9)}, {"max_variance": 1}])
def test_constant_draws_point_to_the_identity_check(value, declared):
    result = bw.check(0.1, lambda rng, n: np.full(n, value), atol=1, rng=0, **declared)
    assert (result.verdict, result.draws) == ("inconclusive", 2**14)
    assert "check_identity" in result.reason


def test_an_event_not_yet_seen_is_waited_for():
    result = bw.check(
        0, lambda rng, n: 1.0 * (rng.random(n) < 1e-12), atol=1, max_draws=2**16, rng=0
    )
    assert (result.verdict, result.draws) == ("inconclusive", 2**16)


@pytest.mark.parametrize(
    ("expected", "draw", "atol", "verdict"),
    [
        (1, normal(), 0.008, "verified"),
        (1.06, normal(), 0.04, "refuted"),
        (0.004, lambda rng, n: 1.0 * (rng.random(n) < 0.004), 0.002, "verified"),
    ],
)
def test_the_budget_that_inconclusive_names_settles_it(expected, draw, atol, verdict):
    short = bw.check(expected, draw, atol=atol, max_draws=2**14, rng=0)
    assert short.verdict == "inconclusive"
    budget = 2 ** int(short.reason.split("max_draws=2**")[1].split()[0])
    settled = bw.check(expected, draw, atol=atol, max_draws=budget, rng=0)
    assert settled.verdict == verdict
    assert settled.draws >= budget / 32


@pytest.mark.parametrize("seed", range(4))
def test_advice_from_a_small_budget_allows_for_the_guard_of_a_large_one(seed):
    def check(budget):
        return bw.check(
            1.6487, lambda r, n: r.lognormal(size=n), rtol=0.2, max_draws=budget, rng=seed
        )

    assert check(2 ** int(check(512).reason.split("max_draws=2**")[1].split()[0]))


@pytest.mark.slow
def test_the_chance_of_a_false_failure_bounds_what_a_short_budget_costs():
    options = {"atol": 0.1, "min_draws": 2048, "max_draws": 2048}
    results = [bw.check(1, normal(), rng=seed, **options) for seed in range(300)]
    failed = np.mean([not result for result in results])
    assert 0.1 < failed <= np.mean([result.false_failure for result in results])
    assert bw.check(1, normal(), atol=0.1, rng=0).false_failure < 1.01e-9


@pytest.mark.slow
def test_memory_is_flat_in_the_draws():
    def peak(draws):
        tracemalloc.start()
        bw.check(0.5, lambda r, n: r.random(n), atol=1e-9, min_draws=10**4, max_draws=draws, rng=0)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2 * 10**7) < peak(2 * 10**5) + 2**19
