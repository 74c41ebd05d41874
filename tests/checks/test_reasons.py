import numpy as np
import pytest

import bothways as bw


def never(rng, n):
    return rng.random(n) < 1e-10


def test_an_event_not_seen_is_no_sign_that_a_tiny_chance_is_wrong():
    result = bw.check_probability(1e-10, never, rtol=0.01, max_draws=2**18, rng=0)
    assert "differs" not in result.reason
    assert "no budget up to the limit" in result.reason
    assert "max_draws=" not in result.reason
    tolerance = float(result.reason.split("A tolerance of atol=")[1].split()[0])
    assert bw.check_probability(1e-10, never, atol=tolerance, max_draws=2**18, rng=0)


@pytest.mark.parametrize(
    ("check", "expected", "options"),
    [(bw.check, 0, {}), (bw.check_variance, 1, {}), (bw.check_squared_bias, 1, {"truth": 1})],
)
def test_both_the_budget_and_the_tolerance_that_are_named_work(check, expected, options):
    def run(**more):
        given = {"atol": 0.008, "min_draws": 2**13, "max_draws": 2**13} | options | more
        return check(expected, lambda rng, n: rng.normal(size=n), rng=0, **given)

    reason = run().reason
    assert run(max_draws=2 ** int(reason.split("max_draws=2**")[1].split()[0]))
    assert run(atol=float(reason.split("A tolerance of atol=")[1].split()[0]))


def test_a_draw_that_is_not_finite_is_not_met_with_advice_to_drop_it():
    with pytest.raises(ValueError, match="none is dropped") as caught:
        bw.sims.estimate(lambda rng, n: np.full(n, np.nan))
    assert "remove" not in str(caught.value)


def test_a_constant_that_misses_a_fine_tolerance_shows_the_digits_that_differ():
    result = bw.check(0.1, lambda rng, n: 0.1000000015 + 0 * rng.random(n), atol=1e-12, rng=0)
    assert "put the mean at 1.000000015000e-01" in result.reason
