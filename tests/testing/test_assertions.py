import pickle
import subprocess
import sys

import numpy as np
import pytest

import bothways as bw
from bothways import testing
from bothways.testing import (
    Inconclusive,
    Refuted,
    assert_agrees,
    assert_covariance,
    assert_identity,
    assert_probability,
    assert_same_mean,
    assert_squared_bias,
    assert_variance,
    one_at_a_time,
)

COV = np.array([[4, 1.2], [1.2, 1]])


def normal(mean=0.0, sd=1.0):
    return lambda rng, n: rng.normal(mean, sd, (n, *np.shape(mean)))


def correlated(rng, n):
    return rng.multivariate_normal([5, 5], COV, n)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("assertion", "right", "wrong", "draw", "options"),
    [
        (assert_agrees, 3, 3.3, normal(3), {}),
        (assert_agrees, [3, 4], [4, 3], normal([3, 4]), {}),
        (assert_agrees, 0.5, 0.6, one_at_a_time(lambda rng: rng.random()), {}),
        (assert_variance, 4, 4 * 15 / 16, normal(3, 2), {}),
        (assert_covariance, COV, COV * [[1, -1], [-1, 1]], correlated, {}),
        (assert_squared_bias, 4, 5, normal(3), {"truth": 5}),
        (assert_squared_bias, [0, 4], [4, 0], normal([3, 3]), {"truth": [3, 1], "atol": 0.01}),
        (assert_probability, 1 / 6, 1 / 5, lambda rng, n: rng.integers(6, size=n) == 0, {}),
        (assert_same_mean, normal(3, 2), normal(3.3), lambda r, n: r.poisson(3, n), {}),
    ],
)
def test_each_assertion_passes_the_truth_and_refutes_a_slip(assertion, right, wrong, draw, options):
    assert assertion(right, draw, rtol=0.02, **options).verdict == "verified"
    with pytest.raises(Refuted):
        assertion(wrong, draw, rtol=0.02, **options)


def test_a_failure_gives_the_interval_the_draws_the_slip_and_the_replay():
    with pytest.raises(AssertionError) as caught:
        assert_variance(3, normal(sd=3), rtol=0.01, rng=8113)
    failure = pickle.loads(pickle.dumps(caught.value))
    check = failure.check
    assert isinstance(failure, Refuted)
    assert f"of 16 draws put the variance at {check.estimate.value:.3f} [{check.low:.3f}," in str(
        failure
    )
    assert "a standard deviation where the variance belongs" in str(failure)
    assert str(failure).endswith("Replay with rng=8113.")


def test_inconclusive_is_a_failure():
    with pytest.raises(AssertionError, match=r"max_draws=2\*\*") as caught:
        assert_agrees(0, normal(), atol=1e-3, max_draws=2**14)
    assert caught.type is Inconclusive


def test_an_identity_is_asserted_to_rounding():
    assert_identity(0.3, 0.1 + 0.2)
    with pytest.raises(Refuted, match="sign"):
        assert_identity(0.3, -0.3)
    with pytest.raises(Inconclusive):
        assert_identity(1, 1, condition=1e12)


def test_a_probability_is_sound_for_an_event_never_seen():
    with pytest.raises(Refuted):
        assert_probability(1e-3, lambda rng, n: rng.random(n) < 1e-12, rtol=0.1)


@pytest.mark.parametrize(("expected", "message"), [(0.5, "booleans"), (50, r"\[0, 1\]")])
def test_a_probability_takes_booleans_and_a_share(expected, message):
    with pytest.raises(ValueError, match=message):
        assert_probability(expected, lambda rng, n: rng.random(n), atol=0.1)


def test_pairing_two_simulations_saves_draws():
    first, second = normal(1, 1), normal(1, 1.01)
    paired = assert_same_mean(first, second, rtol=0.01, paired=True)
    assert 8 * paired.draws <= assert_same_mean(first, second, rtol=0.01).draws


def test_the_tolerance_between_simulations_is_a_share_of_their_mean():
    check = assert_same_mean(normal([-50, 5]), normal([-50, 5]), rtol=0.02)
    assert (check.tolerance <= [1, 0.1]).all()
    np.testing.assert_allclose(check.tolerance, [1, 0.1], rtol=0.02)


def test_noise_round_a_zero_mean_is_no_tolerance():
    with pytest.raises(ValueError, match="needs atol"):
        assert_same_mean(normal(), normal(), rtol=0.5, rng=0)


def test_stored_draws_are_asserted_on_all_their_rows_whatever_the_seed():
    rows = np.random.default_rng(0).normal(3, 2, 16_000)
    for key in "ab":
        assert assert_agrees(3, rows, atol=0.2, key=key).estimate.value == pytest.approx(
            rows.mean()
        )
    with pytest.raises(Refuted, match="Each half of the rows"):
        assert_variance(2, rows, rtol=0.05)
    with pytest.raises(Inconclusive, match="rows do verify it with atol="):
        assert_agrees(3, rows, atol=0.01)


def test_of_stored_draws_only_the_first_rows_go_into_the_seed():
    rows = np.random.default_rng(0).normal(size=4000)

    def simulated(rows):
        seen = []
        assert_same_mean(rows, lambda rng, n: seen.append(rng.normal(size=n)) or seen[-1], atol=0.3)
        return seen[-1].tolist()

    assert simulated(rows) == simulated(np.r_[rows[:-1], 0]) != simulated(np.r_[0, rows[1:]])


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="max_draw"):
        assert_agrees(0, normal(), atol=1, max_draw=10)


def estimate(expected=1.0, mean=1.0, **options):
    return assert_agrees(expected, normal(mean), atol=0.5, **options).estimate.value


def test_the_seed_follows_expected_and_key_and_not_the_count_of_calls():
    assert estimate() == estimate()
    assert len({estimate(), estimate(1.01), estimate(key=1), estimate(key="1")}) == 4


def test_the_seed_ignores_rounding_in_expected():
    assert estimate(1 - 1e-15) == estimate(1) == estimate(np.float64(1 + 1e-15))
    assert estimate(1e-17, 0) == estimate(-3e-16, 0) == estimate(0, 0)


@pytest.mark.slow
def test_outside_pytest_the_draws_are_the_same_in_every_process(monkeypatch):
    script = """if True:
        import sys
        sys.modules["pytest"] = None  # As if it were not installed.
        import numpy as np, bothways as bw
        from bothways.testing import assert_agrees
        key = ({"a", "b", "c", "d"}, {"x": np.arange(3.0)}, lambda: 0, object(), bw.Ridge(0.1))
        print(assert_agrees(0.5, lambda r, n: r.random(n), atol=0.1, key=key).estimate.value)
    """
    printed = set()
    for hash_seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        printed.add(float(subprocess.check_output([sys.executable, "-c", script])))
    assert len(printed) == 1


def test_every_check_has_an_assertion():
    checks = {name.replace("check", "assert") for name in bw.__all__ if name.startswith("check_")}
    assert checks | {"assert_agrees"} == {n for n in testing.__all__ if n.startswith("assert_")}
