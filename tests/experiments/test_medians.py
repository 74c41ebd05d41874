"""The medians and their errors, and the remark on wild estimates."""

import numpy as np
import pytest
from scipy import stats

import bothways as bw
from bothways.experiments import summaries
from tests.experiments.reported import blocks_of


def test_the_interval_is_the_shortest_pair_of_order_statistics_that_is_sure_to_cover():
    for count in [*range(6, 300), 1000, 9999, 100_000]:
        found = summaries.median(np.arange(count, 0.0, -1))
        rank = found.low
        assert (found.value, found.high) == ((count + 1) / 2, count + 1 - rank)
        assert stats.binom.cdf(rank - 1, count, 0.5) <= 0.025 < stats.binom.cdf(rank, count, 0.5)


def test_five_estimates_have_a_median_and_no_interval():
    values = np.array([1.0, 5, 2, 9, 3])
    for found, value in (
        (summaries.median(values), 3),
        (summaries.difference_of_medians(values, -values), 6),
    ):
        assert found.value == value
        assert np.isnan([found.se, found.low, found.high]).all()


def test_the_error_of_a_cauchy_median_is_pi_over_twice_the_root_of_the_count():
    values = stats.cauchy.ppf((np.arange(10_000) + 0.5) / 10_000)
    assert summaries.median(values).se == pytest.approx(np.pi / 200, rel=0.01)
    values[:100], values[-900:] = -np.inf, np.inf
    assert summaries.median(values).se == pytest.approx(np.pi / 200, rel=0.01)


@pytest.mark.parametrize("noise", [0.1, 1, 10])
def test_the_error_of_a_difference_is_its_spread_however_close_the_methods_are(noise):
    u, v = np.random.default_rng(0).standard_cauchy((2, 600, 1000))
    found = [summaries.difference_of_medians(a, b) for a, b in zip(u, u + noise * v, strict=True)]
    values, errors = np.transpose([(each.value, each.se) for each in found])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(values.std(), rel=0.1)


def test_medians_that_jump_between_whole_numbers_are_not_told_apart_by_a_jump():
    rng = np.random.default_rng(0)
    u, v = rng.normal(size=(2, 400, 500))
    # Both medians are 0, but each sample's is nearly as often 1.
    pairs = zip(np.ceil(u - 0.02), np.ceil(0.98 * u + 0.2 * v - 0.02), strict=True)
    found = [summaries.difference_of_medians(a, b) for a, b in pairs]
    assert np.mean([each.value != 0 for each in found]) > 0.04
    assert all(each.low <= 0 <= each.high for each in found)


@pytest.mark.parametrize(
    ("law", "least", "most"),
    [
        (stats.cauchy(), 0.97, 1),
        (stats.t(5), 0, 0.01),
        (stats.expon(), 0, 0),
        (stats.bernoulli(0.1), 0, 0),
        (stats.bernoulli(0), 0, 0),
    ],
)
def test_estimates_are_called_wild_if_they_have_no_mean_and_not_for_being_skewed(law, least, most):
    samples = law.rvs((300, 1000), random_state=0).astype(float)
    assert least <= np.mean([summaries.wild(each) is not None for each in samples]) <= most


def ratios():
    methods = {"ratio": lambda x: x[:, 0] / x[:, 1], "plain": lambda x: x[:, 0] / 3}
    return bw.Experiment(
        lambda rng, size, mu: rng.normal([0, mu], size=(size, 2)),
        methods,
        {"mu": [0, 50]},
        truth=0,
        batched=True,
    )


def test_the_print_out_the_table_and_the_report_point_from_wild_means_to_the_medians():
    run = ratios().run(1000, rng=0)
    prose, blocks = blocks_of(run)
    for said in (repr(run), run._repr_html_(), run.summary(), repr(run.table("bias")), prose):
        assert "A few wild estimates carry the mean of ratio at mu=0. " in said
        assert "Look at median_bias and median_absolute_error." in said
    assert "wild" not in repr(run.table("median_bias"))
    wild = run.estimates.query("method == 'ratio' and mu == 0").estimate
    squares = (wild - wild.median()) ** 2
    share = int(100 * squares.nlargest(5).sum() / squares.sum())
    assert f"5 of the 1,000 estimates make up {share}% of the squares" in prose
    assert "ratio has the least median absolute error in 1 of 2 conditions" in prose
    assert ("figure", "median-bias-lollipop") in blocks


def test_a_median_can_be_planned_for_and_its_draws_are_left_to_a_check_of_quantiles():
    run = ratios().run(precision={"median_absolute_error": 0.03}, rng=0)
    found = run.performance(measure="median_absolute_error").iloc[0]
    assert found.low < 1 < found.high
    assert 0.02 < found.se <= 0.03
    with pytest.raises(ValueError, match="check_quantile"):
        ratios().draw("median_bias", "ratio", mu=0)
    draw = ratios().draw("bias", "ratio", mu=0)
    assert bw.check_quantile(0, draw, 0.5, atol=0.1, rng=0).verdict == "verified"
