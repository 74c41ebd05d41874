import numpy as np
import pytest

import bothways as bw
from bothways.testing import one_at_a_time

MODES = [{}, {"bounds": (-9, 9)}, {"max_variance": 2}]


def normal(rng, n):
    return rng.normal(size=n)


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
        (1, {"atol": 1, "min_draws": 100}, "at least 1,024"),
        (1, {"atol": 1, "min_draws": 4096, "max_draws": 2000}, "below min_draws"),
        (1, {"atol": 1, "max_draws": 100}, "max_draws must be at least 1,024"),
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


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (np.zeros(10), {}),
        (never, {"max_draws": 1e6}),
        (never, {"bounds": 1}),
        (never, {"rng": "seed"}),
        (lambda rng, n: normal(rng, n) * 1j, {}),
        (lambda rng, n: ["1"] * n, {}),
    ],
)
def test_a_wrong_type_is_refused(draw, options):
    with pytest.raises(TypeError, match="must be"):
        bw.check(0, draw, atol=1, **options)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_draw_that_is_not_finite_is_never_dropped(bad, mode):
    with pytest.raises(ValueError, match="none is dropped"):
        bw.check(0, lambda rng, n: np.append(normal(rng, n - 1), bad), atol=1, **mode)


def test_a_masked_draw_is_never_dropped():
    with pytest.raises(ValueError, match="masked"):
        bw.check(0, lambda rng, n: np.ma.masked_less(normal(rng, n), 0), atol=1)


@pytest.mark.parametrize(
    ("expected", "shape"),
    [
        (0, lambda n: ()),
        (0, lambda n: n - 1),
        (0, lambda n: (n, 3)),
        ([0, 0], lambda n: n),
        ([0, 0], lambda n: (n, 1)),
        ([0, 0], lambda n: (2, n)),
        ([[0], [0]], lambda n: (n, 2)),
    ],
)
def test_a_wrong_shape_or_count_is_never_broadcast(expected, shape):
    with pytest.raises(ValueError, match="returned shape"):
        bw.check(expected, lambda rng, n: rng.normal(size=shape(n)), atol=1)


def test_a_column_counts_as_one_quantity():
    column = bw.check(0, lambda rng, n: rng.normal(size=(n, 1)), atol=1, rng=0)
    assert column.low == bw.check(0, normal, atol=1, rng=0).low


def test_an_exception_in_draw_keeps_its_type_and_says_where_it_arose():
    with pytest.raises(ZeroDivisionError, match="no verdict"):
        bw.check(0, lambda rng, n: 1 / 0, atol=1)


def test_draws_whose_moments_overflow_get_no_verdict():
    with pytest.raises(ValueError, match="overflow"):
        bw.check(0, lambda rng, n: 1e200 * normal(rng, n), atol=1)


def test_draws_whose_fourth_powers_underflow_do_not_pass_the_guard():
    def tiny_cauchy(rng, n):
        return 1e-100 * rng.standard_cauchy(n)

    assert bw.check(0, tiny_cauchy, atol=1, max_draws=2**15, rng=0).verdict == "inconclusive"


def replayed(rng, n):
    return np.random.default_rng(0).normal(size=n)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("min_draws", [1024, 1027, 10_001])
@pytest.mark.parametrize(
    "draw",
    [
        replayed,
        lambda rng, n: replayed(rng, n) + 0 * rng.random(),
        lambda rng, n: np.linspace(-1, 1, n),
        lambda rng, n: np.arange(n) == 7,
    ],
)
def test_replayed_draws_buy_no_verdict(draw, min_draws, mode):
    with pytest.raises(ValueError, match="same numbers on every call"):
        bw.check(0, draw, atol=2, min_draws=min_draws, **mode)


def test_one_replayed_quantity_is_named():
    with pytest.raises(ValueError, match=r"every call for quantity \[1\]"):
        bw.check([0, 0], lambda rng, n: np.c_[normal(rng, n), replayed(rng, n)], atol=1)


@pytest.mark.slow
def test_a_generator_of_its_own_is_accepted_until_workers_copy_it():
    own = np.random.default_rng(0)
    result = bw.check(0, lambda rng, n: own.normal(size=n), atol=0.1)
    assert result
    assert "No seed replays this" in result.reason
    with pytest.raises(ValueError, match="same numbers on every call"):
        bw.check(0, lambda rng, n: own.normal(size=n), atol=0.1, jobs=2)


def test_a_spawned_generator_counts_as_using_rng():
    result = bw.check(0, lambda rng, n: rng.spawn(1)[0].normal(size=n), atol=0.1, rng=0)
    assert "No seed" not in result.reason


def test_a_seed_set_inside_a_single_draw_buys_no_verdict():
    draw = one_at_a_time(lambda rng: np.random.default_rng(0).random())
    assert bw.check(0.6, draw, atol=0.5, bounds=(0, 1), min_draws=256).verdict == "inconclusive"
