import numpy as np
import pytest

import bothways as bw


def normal(rng, n):
    return rng.normal(size=n)


@pytest.mark.parametrize(
    ("declared", "factor"), [({"variance": 1}, 121), ({"max_variance": 1}, 106)]
)
def test_the_budget_is_a_fixed_multiple_of_variance_over_tolerance_squared(declared, factor):
    def budget(share):
        return bw.plan_draws(0, atol=np.sqrt(factor * share / 2**20), **declared).max_draws

    assert (budget(1.05), budget(0.95)) == (2**20, 2**21)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "draw", "options"),
    [
        (0, normal, {"atol": 0.05}),
        (0, normal, {"atol": 0.05, "max_variance": 1}),
        (0, normal, {"atol": 0.05, "bounds": (-10, 10)}),
        (0, normal, {"atol": 0.0025, "squared": True}),
        (0.02, lambda rng, n: rng.random(n) < 0.02, {"rtol": 1}),
        ([0, 0], lambda rng, n: rng.normal(size=(n, 2)), {"atol": [1, 0.05]}),
    ],
)
def test_checks_stop_near_the_typical_count_and_within_the_budget(expected, draw, options):
    plan = bw.plan_draws(expected, draw, min_draws=1024, rng=0, **options)
    results = [
        bw.check(expected, draw, min_draws=1024, max_draws=plan.max_draws, rng=seed, **options)
        for seed in range(15)
    ]
    assert all(results)
    assert plan.typical / 2 <= np.median([result.draws for result in results]) <= plan.typical


def test_a_declared_range_alone_is_planned_for_draws_at_its_ends():
    options = {"atol": 0.003, "bounds": (0, 1)}
    assert bw.plan_draws(0.1, **options) == bw.plan_draws(0.1, variance=0.09, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs draw, variance"),
        ({"draw": normal, "variance": 1}, "not both"),
        ({"variance": -1}, "variance > 0"),
        ({"draw": lambda rng, n: rng.standard_cauchy(n), "min_draws": 1024}, "too few varied"),
    ],
)
def test_no_plan_is_made_up(options, message):
    with pytest.raises(ValueError, match=message):
        bw.plan_draws(0, atol=1, rng=0, **options)
