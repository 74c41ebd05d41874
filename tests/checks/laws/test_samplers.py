import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bothways as bw


def same(first, second, atol=0.04, **options):
    return bw.check_same_distribution(first, second, atol=atol, rng=0, **options)


def normal(rng, n):
    return rng.normal(size=n)


def mixed_frame(rng, n):
    return pd.DataFrame({"x": normal(rng, n), "side": rng.choice(["l", "r"], n)})


ALIKE = {
    "heavy tails": (lambda r, n: r.standard_cauchy(n), lambda r, n: normal(r, n) / normal(r, n)),
    "atoms": (lambda r, n: r.poisson(3, n), lambda r, n: r.poisson(1.5, (n, 2)).sum(axis=1) / 1),
    "a last bit": (
        lambda r, n: r.integers(9, size=n) * 0.1,
        lambda r, n: r.integers(9, size=n) / 10,
    ),
    "short floats": (
        lambda r, n: r.normal(1e3, 1, n),
        lambda r, n: r.normal(1e3, 1, n).astype("f2"),
    ),
    "rows with a last bit": (
        lambda r, n: r.integers(1000, 1004, (n, 2)).astype("f4") * np.float32(0.1),
        lambda r, n: r.integers(1000, 1004, (n, 2)).astype("f4") / np.float32(10),
    ),
    "rows of neighbouring floats": (
        lambda r, n: r.normal(1e7, 2, (n, 2)).astype("f4"),
        lambda r, n: r.normal(1e7, 2, (n, 2)).astype("f4") + np.float32(1),
    ),
    "unlike scales": [lambda r, n: r.standard_cauchy((n, 2)) * [1e200, 1e-200]] * 2,
    "huge whole numbers": [lambda r, n: r.integers(2**62, size=n)] * 2,
    "numbers beside labels": [lambda r, n: (normal(r, n), r.choice(["l", "r"], n))] * 2,
    "a constant": [lambda r, n: (normal(r, n), np.ones(n))] * 2,
    "infinities": [lambda r, n: np.where(r.random((n, 2)) < 0.6, np.inf, r.random((n, 2)))] * 2,
    "columns in another order": (mixed_frame, lambda r, n: mixed_frame(r, n)[["side", "x"]]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ALIKE)
def test_two_samplers_of_one_law_are_verified(name):
    assert same(*ALIKE[name])


def test_the_default_tolerance_sees_a_difference_in_the_tails_alone():
    result = bw.check_same_distribution(lambda r, n: normal(r, n).clip(-3, 3), normal, rng=0)
    assert result.verdict == "refuted"
    assert "but in none of the first sampler's draws" in result.reason


@pytest.mark.parametrize(("off", "verdict"), [(0.7, "verified"), (1.3, "refuted")])
def test_the_tolerance_is_on_the_gap_between_the_cdfs(off, verdict):
    shift = 2 * stats.norm.ppf(0.5 + 0.04 * off / 2)
    result = same(lambda rng, n: normal(rng, n) + shift, normal)
    assert result.verdict == verdict
    assert result.low <= off <= result.high


@pytest.mark.slow
def test_two_samplers_take_few_draws_in_all():
    lengths = []
    for seed in range(20):
        assert bw.check_same_distribution(
            normal, lambda r, n: lengths.append(n) or normal(r, n), atol=0.05, rng=seed
        )
    assert sum(lengths) <= 20 * 11_000


def test_a_pilot_that_could_have_missed_a_likely_value_verifies_nothing():
    def rare(rng, n):
        return rng.random(n) < 0.001

    verdicts = [same(rare, rare(np.random.default_rng(0), n), 0.1).verdict for n in (1000, 1400)]
    assert verdicts == ["inconclusive", "verified"]


def test_labels_may_be_tuples_of_unlike_lengths():
    def path(rng, n):
        return [(0,) * length for length in rng.integers(1, 4, n)]

    assert same(path, path, 0.15)


def test_a_values_own_chance_is_compared_too():
    result = same(
        lambda r, n: np.where((x := r.integers(200, size=n)) == 100, 101, x),
        lambda r, n: r.integers(200, size=n),
        1e-3,
        rtol=0.5,
    )
    assert re.search(r"X = \d+ in 0.00\d+ of the second", result.reason)


def test_a_label_that_only_the_first_gives_counts_against_it():
    def first(rng, n):
        return rng.choice(list("abcdz"), n, p=[0.24, 0.24, 0.24, 0.24, 0.04])

    result = same(first, lambda rng, n: rng.choice(list("abcd"), n), 0.02)
    assert "X is another label in none of the second" in result.reason


def test_labels_that_never_repeat_are_refused_rather_than_verified():
    with pytest.raises(ValueError, match="too many labels"):
        same(lambda r, n: r.random(n).astype(str), lambda r, n: normal(r, n).astype(str))


def with_its_side(rng, n):
    return pd.DataFrame({"x": (x := normal(rng, n)), "side": np.where(x < 0, "l", "r")})


def pair(rng, n):
    return rng.normal(size=(n, 2))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda r, n: r.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n), pair),
        (lambda r, n: normal(r, n)[:, None] * r.choice([-1, 1], (n, 2)), pair),
        (lambda r, n: normal(r, n)[:, None] * [1e9, 1e-9], lambda r, n: pair(r, n) * [1e9, 1e-9]),
        (with_its_side, mixed_frame),
    ],
)
def test_right_margins_with_the_wrong_dependence_are_refuted_by_a_projection(first, second):
    refuted = [part.name for part in same(first, second).components if part.verdict == "refuted"]
    assert refuted
    assert all(name.startswith("projection") for name in refuted)


@pytest.mark.parametrize("band", [{"atol": 0.02}, {"atol": 0.001, "rtol": 0.5}])
def test_a_short_budget_is_told_one_that_works(band):
    short = same(normal, normal, max_draws=16, **band)
    budget = 2 ** int(re.search(r"max_draws=2\*\*(\d+)", short.reason)[1])
    assert same(normal, normal, max_draws=budget, **band)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (normal, stats.norm(), "second is a law"),
        (normal, pair, r"shape \(2,\), not \(\)"),
        (lambda r, n: normal(r, n) * np.nan, normal, "NaN"),
        (normal, lambda r, n: normal(np.random.default_rng(0), n), "same numbers.*second sampler"),
        (lambda r, n: r.choice(["a", "b"], n), normal, "real numbers"),
    ],
)
def test_bad_samplers_are_named(first, second, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        same(first, second)


def test_too_many_coordinates_for_the_tolerance_are_refused_before_the_pilot():
    with pytest.raises(ValueError, match="too much memory"):
        bw.check_same_distribution(*[lambda r, n: r.random((n, 100))] * 2)


def metropolis(hastings):
    def step(rng, x):
        y = x * np.exp(normal(rng, len(x)))
        return np.where(np.log(rng.random(len(x))) < x - y + hastings * np.log(y / x), y, x)

    return step


@pytest.mark.parametrize(("hastings", "verdict"), [(1, "verified"), (0, "refuted")])
def test_a_kernel_is_invariant_only_with_its_hastings_factor(hastings, verdict):
    result = bw.check_invariant(metropolis(hastings), lambda r, n: r.exponential(size=n), rng=0)
    assert result.verdict == verdict


def test_more_steps_show_a_smaller_error():
    def drifting(rng, x):
        return x + 0.02

    options = {"approximate": True, "atol": 0.04, "rng": 0}
    verdicts = [bw.check_invariant(drifting, normal, k, **options).verdict for k in (1, 20)]
    assert verdicts == ["verified", "refuted"]


def autoregression(variance):
    return lambda rng, x: 0.95 * x + (variance * (1 - 0.95**2)) ** 0.5 * normal(rng, len(x))


@pytest.mark.slow
def test_a_slow_leak_is_refuted_by_its_crossings_unless_the_kernel_is_approximate():
    result = bw.check_invariant(autoregression(0.9), normal, rng=0)
    assert result.verdict == "refuted"
    states, into, sign, x, out = re.search(
        r"of (\S+) states, (\S+) moved into the region where X (.) (\S+) and (\S+) moved",
        result.reason.replace(",", "").replace("states", "states,"),
    ).groups()
    after = stats.norm(0, (0.9 + 0.1 * 0.95**10) ** 0.5)
    gained = (after.cdf(float(x)) - stats.norm.cdf(float(x))) * (1 if sign == "≤" else -1)
    into, out = int(into), int(out)
    assert into - out == pytest.approx(gained * int(states), abs=4 * (into + out) ** 0.5)
    assert bw.check_invariant(autoregression(0.9), normal, approximate=True, rng=0)
    assert bw.check_invariant(autoregression(1), normal, rng=0)


@pytest.mark.parametrize("seed", range(3))
def test_a_kernel_gets_more_draws_while_its_crossings_are_suspect(seed):
    """The tolerance is met at the first look, where the leak is six standard errors."""

    def leaking(rng, x):
        return (rng.random(len(x)) < 0.5) & (rng.random(len(x)) > 0.065)

    def coin(rng, n):
        return rng.random(n) < 0.5

    result = bw.check_invariant(leaking, coin, 1, atol=0.1, min_draws=2**14, rng=seed)
    assert result.verdict == "refuted"


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_kernel_need_not_be_reversible_nor_free_of_rounding(dtype):
    def turn(rng, x):
        return np.column_stack([(x[:, 0] + 0.01) % 1, np.nextafter(x[:, 1], 9, dtype=dtype)])

    def start(rng, n):
        dense = 1 + 300 * float(np.finfo(dtype).eps) * rng.random(n)
        return np.column_stack([rng.random(n), dense]).astype(dtype)

    assert bw.check_invariant(turn, start, 1, atol=0.04, rng=0)


@pytest.mark.parametrize("share", [0, 0.005])
@pytest.mark.parametrize("start", [normal, pair])
def test_a_kernel_that_hardly_moves_does_not_pass(share, start):
    def step(rng, x):
        x[rng.random(len(x)) < share] *= -1
        return x

    result = bw.check_invariant(step, start, atol=0.08, rng=0)
    assert {part.verdict for part in (result, *result.components)} == {"inconclusive"}
    assert "could not have changed" in result.reason


def refusing_one(rng, x):
    if len(x) == 1:
        raise ValueError("There is only one state.")
    return -x


@pytest.mark.parametrize("step", [lambda rng, x: np.squeeze(-x), refusing_one])
@pytest.mark.parametrize("start", [normal, pair])
def test_a_step_need_not_work_on_a_single_state(step, start):
    assert bw.check_invariant(step, start, 1, atol=0.2, rng=0)


def test_few_states_go_to_counting_the_moves_of_a_kernel_that_plainly_moves():
    lengths = []
    result = bw.check_invariant(
        lambda r, x: lengths.append(len(x)) or -x, normal, 1, atol=0.2, rng=0
    )
    assert "100.0% of 64 states moved in 1 step." in result.reason
    assert sum(lengths) - result.draws < 150


def test_rounding_is_no_move():
    result = bw.check_invariant(
        lambda r, x: np.exp(np.log(x)), lambda r, n: 100 * r.exponential(size=n), atol=0.05, rng=0
    )
    assert result.verdict == "inconclusive"


def test_a_kernel_may_work_in_place_and_is_told_what_it_never_moved():
    def step(rng, states):
        states["a"] *= -1
        return states

    def start(rng, n):
        return {"a": normal(rng, n), "b": normal(rng, n)}

    result = bw.check_invariant(step, start, atol=0.05, rng=0)
    assert result
    assert "100.0% of 4,096 states moved in 5 steps, but none of them in b." in result.reason


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda rng, x: None, "not None"),
        (lambda rng, x: 0.6 * x + 0.8 * rng.normal(), "moved states.* not independent"),
        (0.5, "step must be a function"),
    ],
)
def test_a_bad_kernel_is_named(step, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        bw.check_invariant(step, normal, rng=0)
