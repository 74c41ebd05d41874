import re

import numpy as np
import pytest
from scipy import stats

import bothways as bw
from bothways.checks.intervals import binomial_sequence


def normal(rng, n):
    return rng.normal(size=n)


def drawing(law):
    return lambda rng, n: law.rvs(n, random_state=rng)


@pytest.mark.slow
@pytest.mark.parametrize("law", [stats.norm(), stats.cauchy(), stats.poisson(30), stats.expon(1e9)])
@pytest.mark.parametrize("q", [0.05, 0.5, 0.9])
@pytest.mark.parametrize(("off", "verdict"), [(0.5, "verified"), (-2, "refuted"), (2, "refuted")])
def test_the_verdict_and_the_interval_follow_the_true_quantile(law, q, off, verdict):
    result = bw.check_quantile(law.ppf(q) + 0.4 * off, drawing(law), q, atol=0.4, rng=0)
    assert result.verdict == verdict
    assert result.low <= law.ppf(q) <= result.high
    assert abs(result.estimate.value - law.ppf(q)) <= 4 * result.estimate.se


def test_the_intervals_are_those_of_the_order_statistics():
    draws, n = normal(np.random.default_rng(0), 2**14), 2**14 * 7 // 8
    result = bw.check_quantile(1.28, draws, 0.9, atol=0.1, rng=0)
    ordered, (least, most) = np.sort(draws[-n:]), binomial_sequence(np.arange(n + 1), n, 0.9, 1e-3)
    always = np.count_nonzero(most < 0.9), np.count_nonzero(least < 0.9)
    usual = stats.binom.ppf([0.025, 0.975], n, 0.9).astype(int)
    for found, (low, high) in ((result, always), (result.estimate, usual)):
        assert ordered[low - 25] <= found.low <= ordered[low - 1]
        assert ordered[high - 1] <= found.high <= ordered[high + 25]


def test_a_median_takes_few_draws_in_all():
    lengths = []
    for seed in range(20):
        assert bw.check_quantile(
            0, lambda r, n: lengths.append(n) or normal(r, n), 0.5, atol=0.2, rng=seed
        )
    assert sum(lengths) <= 20 * 1400


@pytest.mark.parametrize("claim", [bw.AtMost(1.66), bw.Between(1.6, 9), bw.AtLeast(1.7)])
def test_a_short_pilot_leaves_the_estimate_as_sharp_as_the_draws_allow(claim):
    result = bw.check_quantile(claim, normal, 0.95, rng=0)
    se = (0.95 * 0.05 / result.draws) ** 0.5 / stats.norm.pdf(1.645)
    assert result.estimate.se == pytest.approx(se, rel=0.4)
    assert result.estimate.value == pytest.approx(1.645, abs=4 * se)


def test_a_quantile_of_whole_numbers_is_one_though_the_pilot_missed_it():
    result = bw.check_quantile(bw.AtMost(49.5), drawing(stats.poisson(30)), 0.999, rng=0)
    assert result.estimate.value in (47, 48, 49)


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_crowd_near_zero_is_not_taken_for_roundings_of_a_tiny_claim(seed):
    def crowding(rng, n):
        return rng.random(n) ** 6.5

    assert bw.check_quantile(1e-20, crowding, 0.004, rtol=0.1, rng=seed).verdict == "refuted"


def test_each_column_is_allowed_the_rounding_of_its_own_dtype():
    def draw(rng, n):
        tenth = np.where(rng.random(n) < 0.7, 0.1, 0.9)
        return {"off": tenth + 1e-9, "single": tenth.astype(np.float32)}

    result = bw.check_quantile({"single": 0.1, "off": 0.1}, draw, 0.5, atol=1e-12, rng=0)
    assert [each.verdict for each in result.components] == ["verified", "refuted"]


def test_a_discrete_quantile_may_attain_its_bound():
    result = bw.check_quantile(bw.AtMost(3), drawing(stats.poisson(3)), 0.5, rng=0)
    assert (result.verdict, result.estimate.value, result.high) == ("verified", 3, 3)
    assert result.false_failure < 1e-8


@pytest.mark.parametrize("expected", [0, 1])
def test_where_the_cdf_is_flat_at_q_neither_end_is_refuted_and_the_advice_works(expected):
    coin = drawing(stats.bernoulli(0.5))
    result = bw.check_quantile(expected, coin, 0.5, atol=0.1, max_draws=2**15, rng=0)
    assert result.verdict == "inconclusive"
    assert "Expect Between(0, 1)" in result.reason
    assert bw.check_quantile(bw.Between(0, 1), coin, 0.5, rng=0)


def test_a_quantile_beyond_the_pilot_gets_the_budget_that_it_needs():
    claim = stats.norm.isf(5e-5), normal, 1 - 5e-5
    short = bw.check_quantile(*claim, rtol=0.1, max_draws=2**14, rng=0)
    assert "Too few draws lie beyond" in short.reason
    budget = 2 ** int(re.search(r"max_draws=2\*\*(\d+)", short.reason)[1])
    assert bw.check_quantile(*claim, rtol=0.1, max_draws=budget, rng=0)


def test_several_quantiles_share_one_sample_or_have_one_each():
    assert bw.check_quantile([-1.28, 1.28], normal, [0.1, 0.9], atol=0.1, rng=0)

    def named(rng, n):
        return {"wait": rng.exponential(size=n), "error": normal(rng, n)}

    result = bw.check_quantile({"error": 0, "wait": 1}, named, 0.5, atol=0.1, rng=0)
    assert [part.verdict for part in result.components] == ["verified", "refuted"]


@pytest.mark.parametrize(
    ("q", "draw", "cause"),
    [
        (95, normal, "strictly between 0 and 1"),
        (0, normal, "strictly between 0 and 1"),
        ([0.1, 0.9], normal, "shape of expected"),
        (0.5, lambda rng, n: rng.random((n, 3)), "must return shape"),
        (0.5, lambda rng, n: normal(rng, n) * np.nan, "not finite"),
    ],
)
def test_bad_input_is_named(q, draw, cause):
    with pytest.raises(ValueError, match=cause):
        bw.check_quantile(1, draw, q, atol=0.1)
