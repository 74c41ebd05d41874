import numpy as np
import pytest

import bothways as bw


def normal(mean=0.0, sd=1.0):
    return lambda rng, n: rng.normal(mean, sd, (n, *np.shape(mean)))


ONE_LOOK = {"min_draws": 2048, "max_draws": 2048, "rng": 0}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "arguments", "options", "noun"),
    [
        (bw.check, (2, normal()), {}, "mean"),
        (bw.check_variance, (2, normal()), {}, "variance"),
        (bw.check_covariance, (2 * np.eye(2), normal([0, 0])), {}, "covariance"),
        (bw.check_probability, (0.9, lambda r, n: r.random(n) < 0.5), {}, "probability"),
        (bw.check_squared_bias, (2, normal()), {"truth": 1}, "squared bias"),
        (bw.check_same_mean, (normal(), normal(1)), {}, "difference of the means"),
    ],
)
def test_a_failure_speaks_of_its_own_quantity(check, arguments, options, noun):
    result = check(*arguments, atol=0.1, min_draws=4096, rng=0, **options)
    assert (result.verdict, result.quantity) == ("refuted", noun)
    assert f"put the {noun} at" in result.reason


def test_two_simulations_are_never_broadcast():
    with pytest.raises(ValueError, match="one shape"):
        bw.check_same_mean(normal(), normal([0]), atol=1)


def test_one_simulation_paired_with_itself_has_its_own_mean():
    assert bw.check_same_mean(normal(), normal(), paired=True, atol=1e-9, rng=0).horizon == 100_000


def test_booleans_declare_their_own_range():
    chances = np.array([0.9, 0.1 - 1e-8, 1e-8, 0])

    def cells(rng, n):
        return rng.choice(4, n, p=chances)[:, None] == np.arange(4)

    result = bw.check(chances, cells, atol=0.01, rng=0)
    assert (result.verdict, result.horizon) == ("verified", None)
    assert bw.check([0.9, 0.08, 0.02, 0], cells, atol=0.01, rng=0).verdict == "refuted"


def dirichlet(rng, n):
    return np.pad(rng.dirichlet([0.05, 0.03], n), [(0, 0), (0, 2)])


def test_a_structural_zero_is_verified_once_it_has_matched_as_far_as_the_horizon():
    mean = np.array([0.625, 0.375, 0, 0])
    result = bw.check(mean, dirichlet, atol=0.01, rng=0)
    assert (result.verdict, result.horizon) == ("verified", 100_000)
    covariance = (np.diag(mean) - np.outer(mean, mean)) / 1.08
    result = bw.check_covariance(covariance, dirichlet, atol=0.01, rng=0)
    assert (result.verdict, result.horizon) == ("verified", 100_000)


def test_a_component_that_never_varied_refutes_nothing():
    result = bw.check([0.625, 0.375, 0, 0.1], dirichlet, atol=0.01, max_draws=2**16, rng=0)
    assert [part.verdict for part in result.components[2:]] == ["verified", "inconclusive"]


def test_a_tuple_of_arrays_holds_the_columns():
    assert bw.check([0, 5], lambda r, n: (normal()(r, n), normal(5)(r, n)), atol=1, **ONE_LOOK)


def never(rng, n):
    pytest.fail("bad options must be refused before any draw")


@pytest.mark.parametrize(
    ("expected", "options", "message"),
    [
        (1, {}, "is zero"),
        (0, {"rtol": 0.1}, "0 needs atol"),
        ([1, 0], {"rtol": 0.1}, r"zero for quantity \[1\]"),
        (1, {"rtol": -0.1, "atol": 1}, "negative"),
        (1, {"rtol": np.nan}, "rtol"),
        (1, {"atol": np.inf}, "atol must be finite.*AtMost"),
        (1e300, {"rtol": 1e300}, "overflows"),
        (np.nan, {"atol": 1}, "expected"),
        ([], {"atol": 1}, "quantities"),
        (1e9, {"atol": 1e-7}, "floating point"),
        ([1, 2], {"atol": [[1], [2]]}, "shape of expected"),
        (-1, {"atol": 1, "squared": True}, "cannot be negative"),
        (1, {"atol": 1, "min_draws": 4096, "max_draws": 2000}, "below min_draws"),
        (1, {"atol": 1, "max_draws": 10**30}, "at most"),
        (1, {"atol": 1, "bounds": (2, 0)}, "low < high"),
        (1, {"atol": 1, "bounds": (0, np.inf)}, "bounds"),
        (1, {"atol": 1, "max_variance": 0}, "above 0"),
        (1, {"atol": 1, "max_variance": 1, "squared": True}, "signed mean"),
        (1, {"atol": 1, "max_variance": 1, "bounds": (0, 2)}, "not both"),
    ],
)
def test_a_bad_claim_is_refused(expected, options, message):
    with pytest.raises(ValueError, match=message):
        bw.check(expected, never, **options)


@pytest.mark.parametrize("name", ["min_draws", "max_draws"])
def test_only_a_theorem_can_do_with_under_128_draws(name):
    assert bw.check(0.5, lambda rng, n: rng.random(n) < 0.5, atol=0.4, rng=0, **{name: 100})
    with pytest.raises(ValueError, match=f"{name} must be at least 128"):
        bw.check(0.5, lambda rng, n: rng.random(n), atol=0.4, **{name: 100})


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (0.5, {}),
        (never, {"max_draws": 1e6}),
        (never, {"bounds": 1}),
        (never, {"rng": "seed"}),
        (lambda rng, n: ["1"] * n, {}),
    ],
)
def test_a_wrong_type_is_refused(draw, options):
    with pytest.raises(TypeError, match="must be"):
        bw.check(0, draw, atol=1, **options)


def test_complex_draws_ask_for_a_complex_expected_value():
    with pytest.raises(ValueError, match="such as 0j"):
        bw.check(0, lambda rng, n: rng.normal(size=n) * 1j, atol=1)
