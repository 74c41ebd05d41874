import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.signal import lfilter

import bothways as bw
from bothways import testing
from bothways.checks.laws import edges
from bothways.checks.laws.arguments import Band, laws_of
from bothways.checks.laws.law import Law


def normal(rng, n):
    return rng.normal(size=n)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "draw"),
    [
        (stats.norm(), normal),
        (stats.cauchy(), lambda rng, n: rng.standard_cauchy(n)),
        (stats.poisson(3), lambda rng, n: rng.poisson(3, n)),
    ],
)
def test_the_defaults_verify_a_right_sampler_within_four_million_draws(law, draw):
    result = testing.assert_distribution(law, draw)
    assert result.draws <= 2**22
    assert result.horizon is None
    assert result.false_failure < 2e-9


@pytest.mark.parametrize(("off", "verdict"), [(0.7, "verified"), (1.3, "refuted")])
@pytest.mark.parametrize("tail", [0.3, 0.01, 0.7, 0.99])
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_tolerance_is_a_share_of_the_nearer_tail(off, verdict, tail, sign):
    chance = tail + sign * off * (0.002 + 0.2 * min(tail, 1 - tail))
    result = bw.check_distribution(
        {0: tail, 1: 1 - tail}, lambda r, n: r.random(n) > chance, rtol=0.2, atol=0.002, rng=0
    )
    assert result.verdict == verdict
    assert result.low <= off <= result.high


@pytest.mark.parametrize("ends", [(0.01, 1), (0, 0.99)])
def test_a_continuous_laws_two_tails_are_held_alike(ends):
    def draw(rng, n):
        return rng.random(n).clip(*ends)

    assert (
        bw.check_distribution(lambda x: x, draw, rtol=0.2, atol=0.002, rng=0).verdict == "refuted"
    )


@pytest.mark.parametrize("law", [stats.randint(0, 200), stats.randint(0, 200).cdf])
def test_errors_that_cancel_in_the_cdf_are_caught_in_the_values_own_chances(law):
    def draw(rng, n):
        return np.where((x := rng.integers(200, size=n)) == 100, 101, x)

    result = bw.check_distribution(law, draw, rtol=0.5, rng=0)
    assert re.search(r"P\(X = 10[01]\) should be 0.00500", result.reason)


@pytest.mark.parametrize(
    ("law", "draw"),
    [
        (stats.rdist(0.048), lambda r, n: 2 * r.beta(0.024, 0.024, n) - 1),
        (stats.gamma(0.001), lambda r, n: r.gamma(0.001, size=n)),
        (stats.norm(1000), lambda r, n: r.normal(1000, size=n).astype(np.float16)),
        (stats.norm(1e7), lambda r, n: r.normal(1e7, size=n).astype(np.float32)),
        (stats.lomax(0.005), lambda r, n: r.pareto(0.005, n)),
    ],
)
def test_a_draw_is_allowed_one_step_of_its_own_dtype(law, draw):
    assert bw.check_distribution(law, draw, atol=0.01, rng=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "draw"),
    [
        (stats.gamma(0.001, scale=1000), lambda r, n: r.gamma(0.001, 1000, n)),
        (stats.gamma(0.001, scale=1000).cdf, lambda r, n: r.gamma(0.001, 1000, n)),
        (stats.beta(0.1, 0.1, -1), lambda r, n: r.beta(0.1, 0.1, n) - 1),
        (stats.beta(0.1, 0.05, -3, 4), lambda r, n: 4 * r.beta(0.1, 0.05, n) - 3),
    ],
)
def test_a_cdf_that_underflows_or_climbs_in_stairs_refutes_only_a_wrong_sampler(law, draw):
    def wrong(rng, n):
        return np.maximum(draw(rng, n), np.where(rng.random(n) < 0.05, draw(rng, n), -3))

    assert bw.check_distribution(law, draw, atol=0.005, rng=0)
    assert bw.check_distribution(law, wrong, atol=0.005, rng=0).verdict == "refuted"


@pytest.mark.parametrize("steps", [-2, 2])
def test_it_is_not_allowed_two(steps):
    def draw(rng, n):
        return (rng.normal(1e7, size=n) + steps).astype(np.float32)

    result = bw.check_distribution(stats.norm(1e7), draw, approximate=True, atol=0.01, rng=0)
    assert result.verdict == "refuted"


def test_a_tail_that_the_pilot_never_reaches_is_still_checked():
    def cdf(x):
        return 0.999 * stats.norm.cdf(x) + 0.001 * stats.norm.cdf(x - 1e6)

    assert bw.check_distribution(cdf, normal, rng=0).verdict == "refuted"


def test_the_central_limit_theorem_holds_only_approximately():
    def total(rng, n):
        return (rng.gamma(400, size=n) - 400) / 20

    assert bw.check_distribution(stats.norm(), total, approximate=True, atol=0.02, rng=0)
    assert not bw.check_distribution(stats.norm(), total, approximate=True, rng=0)


def test_the_budget_that_is_advised_settles_it():
    short = bw.check_distribution(stats.norm(), normal, atol=0.01, max_draws=2**14, rng=0)
    assert short.verdict == "inconclusive"
    budget = 2 ** int(re.search(r"max_draws=2\*\*(\d+)", short.reason)[1])
    wider = float(re.search(r"atol=(\S+) needs", short.reason)[1])
    assert bw.check_distribution(stats.norm(), normal, atol=0.01, max_draws=budget, rng=0)
    assert bw.check_distribution(stats.norm(), normal, atol=wider, max_draws=2**14, rng=0)


class Counted:
    """Normal draws about ``mean``, which keep count of how many they were asked for."""

    def __init__(self, mean=0):
        self.mean, self.draws = mean, 0

    def __call__(self, rng, n):
        self.draws += n
        return rng.normal(self.mean, size=n)


@pytest.mark.parametrize(
    ("mean", "atol", "verdict", "most"),
    [
        (0, 0.1, "verified", 1500),
        pytest.param(0, 0.01, "verified", 110_000, marks=pytest.mark.slow),
        (1, None, "refuted", 1000),
    ],
)
def test_a_law_takes_few_draws_in_all(mean, atol, verdict, most):
    draw = Counted(mean)
    results = [bw.check_distribution(special.ndtr, draw, atol=atol, rng=seed) for seed in range(10)]
    assert {result.verdict for result in results} == {verdict}
    assert draw.draws <= 10 * most


def test_a_default_check_takes_few_looks(monkeypatch):
    looks, summary = set(), Law.summary
    monkeypatch.setattr(Law, "summary", lambda *given: looks.add(given[2]) or summary(*given))
    assert bw.check_distribution(special.ndtr, normal, rng=0, jobs=1)
    assert len(looks) <= 10


def test_only_a_cdf_that_leaves_its_support_gets_a_long_pilot():
    def extra(cdf):
        draw = Counted()
        result = bw.check_distribution(cdf, lambda r, n: special.ndtr(draw(r, n)), atol=0.05, rng=0)
        return draw.draws - result.draws

    assert extra(stats.uniform()) < 100 < 600 < extra(lambda x: x)


def test_a_formula_that_rises_again_past_its_support_is_cut_off_there_whatever_the_pilot():
    (law,), _ = laws_of(np.square)
    for seed in range(20):
        pilot = np.sort(np.random.default_rng(seed).random(16)) ** 0.5
        *_, grid = edges.from_law(law, pilot, Band())
        assert grid.cdf == pytest.approx(grid.edges.clip(0, 1) ** 2, abs=2e-4)


def test_a_few_zeros_do_not_make_a_mixed_law_discrete():
    def draw(rng, n):
        return rng.random(n) * (rng.random(n) < 0.01)

    law = lambda x: (x >= 0) * (0.99 + 0.01 * np.clip(x, 0, 1))  # noqa: E731
    for seed in range(3):
        assert "cdf alone" not in bw.check_distribution(law, draw, atol=0.005, rng=seed).reason


def test_one_huge_whole_number_is_not_taken_for_many_that_hardly_differ():
    law = stats.uniform(0, 2.0**62)
    assert bw.check_distribution(law, lambda r, n: r.integers(2**62, size=n), atol=0.2, rng=0)


def test_a_markov_chain_is_no_sample():
    with pytest.raises(ValueError, match="not independent"):
        bw.check_distribution(stats.norm(), lambda r, n: normal(r, n).repeat(2)[:n], rng=0)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_draws():
    def peak(draws):
        tracemalloc.start()
        bw.check_distribution(lambda x: x, lambda r, n: r.random(n), min_draws=draws, atol=0.02)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(2**22) < 1.2 * peak(2**18)


@pytest.mark.slow
def test_workers_give_the_same_check():
    one, two = (
        bw.check_distribution(
            {0: 0.5, 1: 0.5}, lambda r, n: r.integers(2, size=n), rng=0, jobs=jobs
        )
        for jobs in (1, 2)
    )
    assert one.reason == two.reason
    assert (one.curve == two.curve).all()


def discrete_p_values(rng, n):
    return np.ceil(20 * rng.random(n)) / 20


def test_conservative_p_values_are_valid_but_not_exact():
    assert bw.check_p_values(discrete_p_values, rng=0)
    assert bw.check_p_values(discrete_p_values, exact=True, rng=0).verdict == "refuted"


def test_p_values_that_are_too_small_are_refuted_at_a_level_that_they_break():
    result = bw.check_p_values(lambda r, n: discrete_p_values(r, n) - 0.02, min_draws=2**14, rng=0)
    assert re.search(r"P\(p ≤ 0.03\) should be at most 0.0300, but 0.0[45]", result.reason)


@pytest.mark.parametrize(
    ("value", "verdict"),
    [(1.5, "refuted"), (-0.01, "refuted"), (np.nan, "refuted"), (1 + 1e-7, "verified")],
)
def test_a_p_value_lies_in_the_unit_interval_but_for_rounding(value, verdict):
    def draw(rng, n):
        return np.where(rng.random(n) < 1e-3, value, rng.random(n)).astype(np.float32)

    assert bw.check_p_values(draw, atol=0.02, rng=0).verdict == verdict


# Simulation-based calibration


def fit(theta, y):
    return -((y - theta) ** 2) / 2


def calibrated(posterior, prior=lambda rng: rng.normal(), log_likelihood=fit, atol=0.1):
    def simulate(rng, theta):
        return rng.normal(theta["mean"] if isinstance(theta, dict) else theta)

    return bw.check_calibrated(prior, simulate, posterior, log_likelihood, atol=atol, rng=0)


def refuted(result):
    return [part.name for part in result.components if part.verdict == "refuted"]


@pytest.mark.slow
@pytest.mark.parametrize("draws", [1, 4, 200])
def test_the_exact_posterior_is_calibrated_however_few_its_draws(draws):
    assert calibrated(lambda rng, y: rng.normal(y / 2, 0.5**0.5, draws))


@pytest.mark.slow
def test_a_shifted_posterior_is_refuted_by_the_rank_of_theta():
    assert "θ" in refuted(calibrated(lambda rng, y: rng.normal(y / 2 + 0.6, 0.5**0.5, 15)))


def test_a_posterior_that_ignores_the_data_is_refuted_by_the_likelihood_alone():
    assert refuted(calibrated(lambda rng, y: rng.normal(size=15))) == ["log-likelihood"]


def chain(length, rho):
    def posterior(rng, y):
        noise = rng.normal(size=length) * np.r_[1, np.full(length - 1, (1 - rho**2) ** 0.5)]
        return y / 2 + 0.5**0.5 * lfilter([1], [1, -rho], noise)

    return posterior


def test_a_right_chain_that_mixes_slowly_is_an_error_that_names_a_length_that_does():
    with pytest.raises(ValueError, match=r"not independent.* correlation of about 0\.[678]") as e:
        calibrated(chain(200, 0.98), atol=0.03)
    length = int(re.search(r"about (\S+) draws would do", str(e.value))[1].replace(",", ""))
    assert 0.03 < 0.98 ** (length / 14) < 0.19
    assert calibrated(chain(length, 0.98))


def test_a_chain_that_never_moves_is_given_no_length():
    with pytest.raises(ValueError, match="hardly move"):
        calibrated(chain(50, 1))


def test_few_fits_go_to_showing_that_independent_draws_are():
    fits = []
    result = calibrated(lambda rng, y: fits.append(y) or rng.normal(y / 2, 0.5**0.5, 15))
    assert result
    assert result.draws < 2000
    assert len(fits) - result.draws < 100


def test_dependence_too_slight_to_matter_is_no_error():
    assert calibrated(chain(15, 0.25))


def test_a_long_chain_is_thinned_evenly():
    assert calibrated(lambda rng, y: rng.normal(y / 2, 0.5**0.5, 15).repeat(40))


@pytest.mark.slow
@pytest.mark.parametrize(("slope", "verdict"), [(1, "verified"), (-1, "refuted")])
def test_ties_are_broken_at_random(slope, verdict):
    def posterior(rng, y):
        return rng.random(15) < 1 / (1 + np.exp(-slope * (y - 0.5)))

    assert calibrated(posterior, lambda rng: rng.integers(2), atol=0.08).verdict == verdict


@pytest.mark.parametrize(
    "form",
    [
        dict,
        pytest.param(pd.DataFrame, marks=pytest.mark.slow),
        lambda draws: [{"mean": each} for each in draws["mean"]],
    ],
)
def test_parameters_may_have_names_and_the_posterior_may_have_more(form):
    result = calibrated(
        lambda rng, y: form({"energy": np.zeros(2), "mean": rng.normal(y / 2, 0.5**0.5, 2)}),
        lambda rng: {"mean": rng.normal()},
        lambda theta, y: fit(theta["mean"], y),
        atol=0.15,
    )
    assert result
    assert [part.name for part in result.components] == ["mean", "log-likelihood"]


def test_the_wrong_coordinate_of_a_vector_is_named():
    result = calibrated(
        lambda rng, y: rng.normal(y / 2 + [0, 0.7], 0.5**0.5, (4, 2)),
        lambda rng: rng.normal(size=2),
        lambda theta, y: fit(theta[0], y[0]),
    )
    assert refuted(result) == ["θ[1]"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"posterior": lambda rng, y: y / 2}, "along its first axis"),
        ({"posterior": lambda rng, y: np.zeros((4, 100))}, r"shape \(4, 100\)"),
        ({"posterior": lambda rng, y: [np.nan]}, "NaN"),
        ({"posterior": lambda rng, y: ["a"]}, "real numbers"),
        ({"log_likelihood": lambda theta, y: np.zeros(3)}, "one number"),
        ({"log_likelihood": None}, "log_likelihood must be a function"),
        ({"prior": lambda rng: {"mean": 0.0}}, r"names \['mean'\]"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        calibrated(**{"posterior": lambda rng, y: rng.normal(size=3)} | arguments)
