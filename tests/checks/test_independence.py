from contextlib import suppress

import numpy as np
import pytest

import bothways as bw
from bothways import sims
from bothways.checks import independence
from bothways.checks.independence import Guard, Trace
from bothways.testing import one_at_a_time
from evidence.verdicts.dependence import ar1, metropolis


def inspect(guard, calls):
    for index, call in enumerate(calls):
        trace = Trace(index, used_rng=True)
        trace.see(call)
        guard.add(trace)
    guard.inspect()


def self_seeded(rng, n):
    return np.random.default_rng(0).normal(size=n) + rng.normal(size=n)


DEPENDENT = {
    "a Metropolis chain": (metropolis, "the one before it"),
    "AR(1)": (ar1(0.5), "the one before it"),
    "weak AR(1)": (ar1(0.2), "the one before it"),
    "negative AR(1)": (ar1(-0.5), "the one before it"),
    "each value twice": (lambda r, n: r.normal(size=n).repeat(2)[:n], "the one before it"),
    "interleaved chains": (ar1(0.5, chains=500), "a fixed distance"),
    "a repeated batch": (lambda r, n: np.resize(r.normal(size=n // 2), n), "a fixed distance"),
    "a pool of each call": (lambda r, n: r.choice(r.normal(size=n), n), "repeated within a call"),
    "clustered sizes": (lambda r, n: ar1(0.9)(r, n) * r.choice([-1, 1], n), "not independent"),
    "a slow drift": (lambda r, n: 0.3 * ar1(0.995)(r, n) + r.normal(size=n), "not independent"),
    "one value a call": (lambda r, n: np.full(n, r.normal()), "between calls"),
    "a shared offset": (lambda r, n: r.normal(0, 0.3) + r.normal(size=n), "between calls"),
    "a helper that seeds itself": (self_seeded, "sets its own seed"),
    "events in pairs": (lambda r, n: (r.random(n) < 0.05).repeat(2)[:n], "the one before it"),
}


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_draws_are_an_error_that_names_the_cause(name):
    draw, cause = DEPENDENT[name]
    with pytest.raises(ValueError, match=cause):
        # Calls that are shorter than the number of interleaved chains are rightly independent.
        bw.check(0, draw, atol=1, min_draws=None if "interleaved" in name else 2**15, rng=0)


def test_dependence_at_a_distance_is_found_once_the_calls_are_long_enough_to_hold_it():
    with pytest.raises(ValueError, match="a fixed distance"):
        bw.check(0, ar1(0.5, chains=500), atol=0.01, max_variance=2, rng=0)


def normal(rng, n):
    return rng.normal(size=n)


TAKERS = {
    "mean": lambda draw: bw.check(0, draw, atol=1, rng=0),
    "declared": lambda draw: bw.check(0, draw, atol=0.05, max_variance=9, rng=0),
    "variance": lambda draw: bw.check_variance(1, draw, rtol=0.02, rng=0),
    "covariance": lambda draw: bw.check_covariance(
        np.eye(2), lambda r, n: np.c_[normal(r, n), draw(r, n)], atol=1, min_draws=2**14, rng=0
    ),
    "probability": lambda draw: bw.check_probability(
        0.5, lambda r, n: draw(r, n) > 0, atol=0.01, rng=0
    ),
    "squared bias": lambda draw: bw.check_squared_bias(0, draw, truth=0, atol=1, rng=0),
    "same mean": lambda draw: bw.check_same_mean(normal, draw, atol=1, rng=0),
    "plan": lambda draw: bw.plan_draws(0, draw, atol=1, rng=0),
    "estimate": lambda draw: sims.estimate(draw, draws=2000, rng=0),
}


@pytest.mark.parametrize("taker", TAKERS)
@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (ar1(0.7), "not independent.*assert_invariant"),
        (lambda rng, n: np.random.default_rng(5).normal(size=n), "same numbers on every call"),
    ],
)
def test_one_guard_serves_every_function_that_takes_a_draw(taker, draw, message):
    with pytest.raises(ValueError, match=message):
        TAKERS[taker](draw)


def test_a_suspicion_lapses_when_its_test_gets_no_more_draws():
    guard, rng = Guard(), np.random.default_rng(0)
    for index in range(4):
        trace = Trace(index, used_rng=True)
        trace.see(ar1(0.6)(rng, 64), 1)
        guard.add(trace)
    guard.inspect()
    assert guard.suspicious
    inspect(guard, rng.normal(size=(4, 8)))
    assert not guard.suspicious


def test_ties_that_first_show_late_are_no_trouble():
    guard, rng = Guard(), np.random.default_rng(0)
    inspect(guard, [rng.random(64) for _ in range(4)])
    inspect(guard, [rng.integers(9, size=64) for _ in range(4)])
    assert guard.varied


def test_a_slight_offset_for_each_call_shows_over_the_many_calls_of_the_search():
    with pytest.raises(ValueError, match="between calls"):
        bw.check(0, lambda r, n: r.normal(0, 0.025) + r.normal(size=n), atol=1, rng=0)


def test_the_default_estimate_refuses_a_chain():
    with pytest.raises(ValueError, match="not independent"):
        sims.estimate(metropolis, rng=0)


@pytest.mark.parametrize("column", [0, 13, 39])
def test_one_dependent_column_among_many_is_named(column):
    def draw(rng, n):
        draws = rng.normal(size=(n, 40))
        draws[:, column] = ar1(0.6)(rng, n)
        return draws

    with pytest.raises(ValueError, match=rf"for quantity \[{column}\] are not"):
        bw.check(np.zeros(40), draw, atol=1, min_draws=4096, rng=0)


HONEST = {
    "normal": normal,
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "short floats": lambda rng, n: rng.random(n).astype(np.float32) // 2**-19,
    "a coin": lambda rng, n: rng.random(n) < 0.5,
    "many values": lambda rng, n: rng.integers(0, n, n),
    "nearly constant": lambda rng, n: 1 + 1e-16 * rng.normal(size=n),
    "a rare event": lambda rng, n: rng.random(n) < 0.003,
    "equal columns": lambda rng, n: rng.normal(size=(n, 1)).repeat(3, axis=1),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HONEST)
def test_the_guards_bound_holds_at_a_level_where_alarms_can_be_counted(name, monkeypatch):
    monkeypatch.setattr(independence, "FALSE_ALARM", 0.2)
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        try:
            inspect(Guard(), [HONEST[name](rng, 512) for _ in range(8)])
        except ValueError:
            alarms += 1
    assert alarms <= 10


@pytest.mark.parametrize(
    "chance",
    [lambda rng: rng.beta(0.88, 0.12), lambda rng: 1.0 * (rng.random() < 0.89)],
    ids=["beta", "all or nothing"],
)
def test_a_chance_that_is_drawn_once_for_each_call_gets_no_wrong_verdict(chance):
    def coins(rng, n):
        return rng.random(n) < chance(rng)

    for seed in range(20):
        with pytest.raises(ValueError, match="not independent"):
            bw.check_probability(bw.AtLeast(0.9), coins, rng=seed)
        # So few draws are made singly, and are then independent after all.
        with suppress(ValueError):
            assert not bw.check_probability(bw.AtLeast(0.9), coins, rng=seed, max_draws=2048)


def sticky(rng, n):
    """Stationary, so that single draws are right. It seldom moves, so that long calls mislead."""
    return rng.normal(size=n)[np.cumsum(rng.random(n) < 0.02) % n]


def test_a_few_draws_of_a_sticky_chain_are_judged_rightly():
    options = {"atol": 0.15, "min_draws": 32}
    assert all(bw.check(0.5, lambda r, n: sticky(r, n) > 0, rng=k, **options) for k in range(10))


@pytest.mark.parametrize(("draws", "length"), [(2048, 1), (4096, 4), (2**14, 64), (2**18, 2**11)])
def test_draws_are_made_singly_until_the_guard_has_power(draws, length):
    lengths = []
    bw.check(0, lambda r, n: lengths.append(n) or normal(r, n), atol=1, min_draws=draws, rng=0)
    assert max(lengths) == length


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda rng, n: np.cumprod(np.full(n, 0.95)) * 3 + ar1(0.95)(rng, n), "one before it"),
        (lambda rng, n: (x := rng.normal(size=n)) - x.mean() + 3 * (n == 1), "different laws"),
        (lambda rng, n: rng.normal(size=n).cumsum().clip(-9, 9), "not independent"),
        (lambda rng, n: rng.normal(size=n) / n, "different laws"),
    ],
    ids=["a chain from a fixed start", "centred together", "a stray sum", "a stray division"],
)
def test_single_draws_of_another_law_are_an_error_and_no_verdict(draw, cause):
    with pytest.raises(ValueError, match=cause):
        bw.check(0, draw, atol=0.2, bounds=(-9, 9), rng=0)


def test_one_odd_call_among_many_is_an_error():
    guard, calls = Guard(), [np.ones(16, bool)] * 32
    for index, seen in enumerate([calls, [*calls[1:], np.zeros(16, bool)]]):
        trace = Trace(index, used_rng=True)
        trace.see(np.concatenate(seen), 16)
        guard.add(trace)
    with pytest.raises(ValueError, match="between calls"):
        guard.inspect()


@pytest.mark.slow
@pytest.mark.parametrize("ignoring_rng", [False, True])
def test_many_coins_in_few_draws_raise_no_alarm(ignoring_rng):
    own = np.random.default_rng(0)

    def coins(rng, n):
        return (own if ignoring_rng else rng).random((n, 50)) < 0.5

    options = {"atol": 0.4, "min_draws": 16, "max_draws": 16}
    results = [bw.check_probability([0.5] * 50, coins, rng=seed, **options) for seed in range(200)]
    assert not any(result.verdict == "refuted" for result in results)


def test_a_few_replayed_draws_are_never_a_verdict():
    def replayed(rng, n):
        return np.random.default_rng(3).random(n)

    options = {"atol": 1, "bounds": (0, 1), "min_draws": 16, "rng": 0}
    for budget in ({"max_draws": 16}, {}):
        with pytest.raises(ValueError, match="same numbers on every call"):
            bw.check(0.5, replayed, **options, **budget)


def test_suspicion_short_of_an_alarm_sends_a_check_on_until_it_is_sure(monkeypatch):
    def check():
        return bw.check(0, ar1(0.06), atol=1, min_draws=2**14, rng=0)

    with pytest.raises(ValueError, match="the one before it"):
        check()
    monkeypatch.setattr(independence, "FALSE_SUSPICION", 1e-300)
    assert check()


MODES = [{}, {"bounds": (-9, 9)}, {"max_variance": 2}]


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


@pytest.mark.slow
def test_few_draws_from_a_generator_of_its_own_are_not_left_to_workers_that_copy_it():
    own, twin = np.random.default_rng(0), np.random.default_rng(0)
    result = bw.check(bw.AtLeast(0.3), lambda rng, n: own.random(n) < 0.5, min_draws=32, jobs=2)
    # Three trials come first: of a call's length, of the draws' type and of their generator.
    assert result.estimate.value == pytest.approx(np.mean(twin.random(3 + result.draws)[3:] < 0.5))


def test_a_spawned_generator_counts_as_using_rng():
    result = bw.check(0, lambda rng, n: rng.spawn(1)[0].normal(size=n), atol=0.1, rng=0)
    assert "No seed" not in result.reason


def test_a_seed_set_inside_a_single_draw_buys_no_verdict():
    draw = one_at_a_time(lambda rng: np.random.default_rng(0).random())
    assert bw.check(0.6, draw, atol=0.5, bounds=(0, 1), min_draws=256).verdict == "inconclusive"
