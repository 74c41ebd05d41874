import numpy as np
import pytest

import bothways as bw
from bothways.checks import quantity, sampling


def with_event(size, chance):
    return lambda rng, n: rng.normal(100, 20, n) + size * (rng.random(n) < chance)


def seeds_with_no_early_event(draw, expected):
    """Seeds on which the deciding draws alone give a verdict at the first look."""
    options = {"rtol": 0.05, "min_draws": 2**14, "max_draws": 2**14}
    found = [seed for seed in range(6) if bw.check(expected, draw, rng=seed, **options).high < 101]
    assert len(found) >= 2
    return found[:2]


@pytest.mark.slow
@pytest.mark.parametrize("expected", [100, 120])
def test_a_rare_event_that_matters_gets_no_wrong_verdict_and_is_named(expected):
    draw = with_event(1e6, 2e-5)
    for seed in seeds_with_no_early_event(draw, expected):
        result = bw.check(expected, draw, rtol=0.05, max_draws=2**20, rng=seed)
        assert result.verdict == "inconclusive"
        assert "A rare event" in result.reason
        assert "reach 1e+06" in result.reason
        rarity = float(result.reason.split("once in ")[1].split()[0].replace(",", ""))
        # Some 21 events are expected, and from 6 to 45 come in all but 1 run in 10,000.
        assert 2**20 / 45 < rarity < 2**20 / 6


@pytest.mark.slow
def test_the_budget_that_a_rare_event_asks_for_settles_it():
    draw = with_event(1e5, 2e-4)
    reason = bw.check(120, draw, rtol=0.05, max_draws=2**18, rng=0).reason
    budget = 2 ** int(reason.split("max_draws=2**")[1].split()[0])
    assert bw.check(120, draw, rtol=0.05, max_draws=budget, rng=0)
    assert bw.check(100, draw, rtol=0.05, max_draws=budget, rng=0).verdict == "refuted"


def test_a_formula_far_from_a_rare_events_mean_is_told_a_budget_that_refutes_it():
    draw = with_event(1e9, 3e-4)
    reason = bw.check(100, draw, rtol=0.05, max_draws=2**18, rng=0).reason
    budget = 2 ** int(reason.split("max_draws=2**")[1].split()[0])
    assert bw.check(100, draw, rtol=0.05, max_draws=budget, rng=0).verdict == "refuted"


@pytest.mark.parametrize("expected", [100, 120])
def test_a_veto_stands_when_the_deciding_draws_never_meet_the_event(expected, monkeypatch):
    # The clock is read just before the search and just after it.
    readings = []
    monkeypatch.setattr(sampling, "require_affordable", lambda *arguments: None)
    monkeypatch.setattr(sampling, "perf_counter", lambda: readings.append(0) or 0)

    def draw(rng, n):
        searching = len(readings) % 2
        return rng.normal(100, 20, n) + 2e4 * (rng.random(n) < 0.001) * searching

    result = bw.check(expected, draw, rtol=0.05, max_draws=2**16, rng=0)
    assert (result.verdict, result.high) == ("inconclusive", np.inf)
    assert result.estimate.se < 1
    assert "A rare event" in result.reason


@pytest.mark.parametrize(("size", "chance"), [(2e4, 2e-5), (3e5, 2e-6)])
def test_an_event_too_small_to_matter_changes_nothing(size, chance):
    draw = with_event(size, chance)
    for seed in seeds_with_no_early_event(draw, 100):
        result = bw.check(100, draw, rtol=0.05, rng=seed)
        assert (result.verdict, result.draws) == ("verified", 2**14)


def test_a_rare_event_in_a_variance_is_found():
    def draw(rng, n):
        return rng.normal(size=n) + 1000 * (rng.random(n) < 4e-6)

    def passes(**options):
        return [bw.check_variance(1, draw, rtol=0.05, rng=seed, **options) for seed in range(4)]

    assert any(passes(min_draws=2**14, max_draws=2**14))
    assert not any(passes(max_draws=2**16))


def test_the_search_changes_only_the_horizon():
    draw = with_event(0, 0)
    searched, plain = (bw.check(100, draw, rtol=0.05, rng=0, min_draws=n) for n in (None, 2**14))
    assert (searched.estimate, searched.low) == (plain.estimate, plain.low)
    assert searched.draws == plain.draws
    assert (searched.horizon, plain.horizon) == (100_000, 1562)


class Timed:
    """Draws that are counted, and that advance a clock by ``cost(n, calls so far)`` seconds."""

    def __init__(self, monkeypatch, draw=None, cost=lambda n, calls: 0):
        self.draw, self.cost, self.now, self.counts = draw or with_event(0, 0), cost, 0.0, []
        monkeypatch.setattr(sampling, "perf_counter", lambda: self.now)

    def __call__(self, rng, n):
        self.now += self.cost(n, self.counts)
        self.counts.append(n)
        return self.draw(rng, n)


@pytest.mark.parametrize(
    ("expected", "options", "draws", "horizon"),
    [
        (100, {}, 2**20, 100_000),
        (200, {}, 2**21, 100_000),
        (100, {"max_draws": 2**15}, 2**15, 3125),
        (200, {"max_draws": 2**15}, 2**16, 3125),
        (100, {"min_draws": 2048}, 2048, 195),
        (200, {"min_draws": 2048}, 4096, 195),
    ],
)
def test_both_verdicts_state_a_horizon_and_make_just_the_draws_for_it(
    monkeypatch, expected, options, draws, horizon
):
    draw = Timed(monkeypatch)
    result = bw.check(expected, draw, rtol=0.05, rng=0, **options)
    assert result.verdict == ("verified" if expected == 100 else "refuted")
    # A trial of one draw comes first, and by default three more to learn their type and their time.
    # After single draws, the guard sees four long calls before a refutation.
    long_calls = 256 * (options == {"min_draws": 2048} and expected == 200)
    assert sum(draw.counts) == draws + (1 if "min_draws" in options else 4) + long_calls
    assert result.horizon == horizon
    assert f"rarer than 1 in {horizon:,} could" in result.reason


def test_a_declaration_is_refuted_with_no_draw_for_a_hint(monkeypatch):
    draw = Timed(monkeypatch)
    result = bw.check(200, draw, rtol=0.05, max_variance=400, rng=0)
    assert (result.verdict, result.horizon) == ("refuted", None)
    assert sum(draw.counts) == 1 + result.draws + 256 < 400


def test_very_many_quantities_shorten_the_horizon(monkeypatch):
    monkeypatch.setattr(quantity, "SEARCH_NUMBERS", 2**20)
    result = bw.check([0.5] * 20, lambda rng, n: rng.random((n, 20)), atol=0.1, rng=0)
    assert result.horizon == sampling.rarity(2**15)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("expected", [100, 150])
def test_slow_draws_get_the_verdict_of_quick_ones(monkeypatch, expected, seed):
    def found(seconds):
        draw = Timed(monkeypatch, with_event(1e6, 1 / 20_000), lambda n, calls: n * seconds)
        result = bw.check(expected, draw, rtol=0.05, max_draws=2**20, rng=seed)
        return result.verdict, result.reason, result.horizon

    assert found(0) == found(1e-4)
    assert found(1e-4)[0] != ("verified" if expected == 100 else "refuted")


def pairs(rng, n):
    return rng.random((n, 2)).cumsum(axis=1)


SEARCHING = {
    "mean": (None, lambda draw: bw.check(100, draw, rtol=0.05, rng=0)),
    "variance": (None, lambda draw: bw.check_variance(400, draw, rtol=0.05, rng=0)),
    "same mean": (None, lambda draw: bw.check_same_mean(draw, draw, rtol=0.05, rng=0)),
    "ratio": (pairs, lambda draw: bw.check_ratio(0.5, draw, rtol=0.05, rng=0)),
    "correlation": (pairs, lambda draw: bw.check_correlation(0.7, draw, rtol=0.05, rng=0)),
}


@pytest.mark.parametrize("seconds", [2e-4, 0.1])
@pytest.mark.parametrize("claim", SEARCHING)
def test_a_default_that_would_take_minutes_is_refused_within_seconds(monkeypatch, claim, seconds):
    plain, check = SEARCHING[claim]
    draw = Timed(monkeypatch, plain, lambda n, calls: n * seconds)
    with pytest.raises(ValueError, match="min_draws=1024 sees 1 in"):
        check(draw)
    assert draw.now < 6


def test_the_refusal_gives_the_horizon_and_the_time_of_each_choice(monkeypatch):
    draw = Timed(monkeypatch, cost=lambda n, calls: 0.1 + n / 1000)
    with pytest.raises(ValueError, match="Each draw takes 1 ms") as caught:
        bw.check(100, draw, rtol=0.05, rng=0)
    assert "min_draws=16384 sees 1 in 1,562 and takes about 16 s" in str(caught.value)
    assert "min_draws=1048576 sees 1 in 100,000 and takes about 17 minutes" in str(caught.value)
    assert bw.check(100, draw, rtol=0.05, min_draws=16384, rng=0).horizon == 1562


@pytest.mark.parametrize(
    "cost",
    [
        pytest.param(lambda n, calls: 30 * (not calls), id="compiling once"),
        pytest.param(lambda n, calls: 1e-3 + n / 10 * (n not in calls), id="for each length"),
        pytest.param(lambda n, calls: 1.5, id="a cost for each call"),
        pytest.param(lambda n, calls: 0.3 + 2 * (len(calls) > 2), id="the machine turns busy"),
        pytest.param(lambda n, calls: 0.3 + 2 * (len(calls) == 3), id="a busy moment"),
        pytest.param(lambda n, calls: n * 1e-4, id="just under two minutes"),
    ],
)
def test_only_the_least_cost_of_a_further_draw_can_refuse(monkeypatch, cost):
    try:
        result = bw.check(100, Timed(monkeypatch, cost=cost), rtol=0.05, rng=0)
    except ValueError as error:
        pytest.fail(f"refused: {error}")
    assert result.horizon == 100_000


def test_slow_events_need_no_search_and_are_not_refused(monkeypatch):
    draw = Timed(monkeypatch, lambda rng, n: rng.random(n) < 0.5, lambda n, calls: n)
    assert bw.check(0.5, draw, atol=0.1, rng=0).horizon is None


def test_a_function_that_cannot_make_a_few_draws_is_still_checked():
    def draw(rng, n):
        if n < 100:
            raise ValueError("too few")
        return rng.normal(size=n)

    assert bw.check(0, draw, atol=0.1, rng=0)


@pytest.mark.parametrize(("seconds", "advised"), [(1e-6, 0), (1e-5, 1)])
def test_a_search_of_over_two_seconds_earns_advice(monkeypatch, seconds, advised):
    with sampling.slow_searches() as advice:
        bw.check(100, Timed(monkeypatch, cost=lambda n, calls: n * seconds), rtol=0.05, rng=0)
    assert len(advice) == advised
    assert all("min_draws=16384 sees 1 in 1,562 and takes about 160 ms" in line for line in advice)


def test_our_own_draw_functions_fix_their_own_horizons():
    problem = bw.Problem(lambda x: x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
    assert bw.check(1, bw.sims.draws.noise(problem, at=2), rtol=0.1, rng=0).horizon == 1562
    chains = bw.chains(lambda rng, length: rng.normal(size=length), length=4)
    assert bw.check(0, chains, atol=0.2, rng=0).horizon == sampling.rarity(1024)


def beside_a_zero(rng, n):
    return np.c_[rng.normal(size=n), np.zeros(n)]


def test_a_constant_column_costs_no_draws(monkeypatch):
    options = {"atol": 0.2, "min_draws": 1024, "rng": 0}
    draw = Timed(monkeypatch, beside_a_zero)
    assert bw.check([0, 0], draw, **options)
    alone = bw.check(0, lambda r, n: r.normal(size=n), **options).draws
    # The guard sees 64 more, since single draws never vary if the function seeds itself.
    assert sum(draw.counts) == 1 + alone + 64 <= 2048


@pytest.mark.parametrize("min_draws", [None, 1024])
def test_a_constant_that_differs_is_refuted_at_the_full_horizon(monkeypatch, min_draws):
    draw = Timed(monkeypatch, beside_a_zero)
    result = bw.check([0, 5], draw, atol=0.2, min_draws=min_draws, rng=0)
    assert [part.verdict for part in result.components] == ["verified", "refuted"]
    assert 0 < sum(draw.counts) - 2**21 <= 65


def test_a_constant_that_differs_is_told_the_budget_that_refutes_it():
    result = bw.check([0, 5], beside_a_zero, atol=0.2, max_draws=2**19, rng=0)
    assert result.verdict == "inconclusive"
    assert "refuted at max_draws=1048576" in result.reason


def test_a_column_that_only_seems_constant_is_not_verified():
    def draw(rng, n):
        return np.c_[rng.normal(size=n), 1e6 * (rng.random(n) < 1e-5)]

    assert not any(bw.check([0, 0], draw, atol=0.2, max_draws=2**20, rng=seed) for seed in range(3))
