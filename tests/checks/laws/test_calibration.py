import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import bothways as bw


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
