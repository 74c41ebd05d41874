import numpy as np
import pytest

import bothways as bw


def autoregression(start=0.0):
    """A chain with a standard normal limit, which forgets where it began at the rate 0.8."""
    lags = np.subtract.outer(*[np.arange(80)] * 2)
    weights = 0.6 * np.tril(0.8 ** np.abs(lags))

    def run(rng, length):
        return weights[:length, :length] @ rng.normal(size=length) + start * 0.8 ** np.arange(
            length
        )

    return run


def test_a_draw_is_the_mean_of_one_chain_after_its_burn_in():
    draws = bw.chains(lambda rng, length: rng.random((length, 2)), length=10, burn_in=3)
    expected = np.random.default_rng(0).random((5, 10, 2))[:, 3:].mean(axis=1)
    assert draws(np.random.default_rng(0), 5) == pytest.approx(expected)


def test_the_burn_in_is_half_the_chain_unless_given():
    assert bw.chains(lambda rng, length: np.arange(length), length=10)(None, 1) == [7]


@pytest.mark.slow
@pytest.mark.parametrize(("expected", "verdict"), [(0, "verified"), (0.25, "refuted")])
def test_a_settled_chain_gets_the_right_verdict_from_a_thousand_chains_on(expected, verdict):
    draw = bw.chains(autoregression(20), length=80)
    result = bw.check(expected, draw, atol=0.1, max_draws=2**13, rng=0)
    assert result.verdict == verdict
    assert result.draws < 2**13


@pytest.mark.parametrize("expected", [0, 0.46])
def test_an_unfinished_burn_in_gets_no_verdict(expected):
    with pytest.raises(ValueError, match="Raise burn_in"):
        bw.check(expected, bw.chains(autoregression(20), length=80, burn_in=5), atol=0.1, rng=0)


def test_named_functions_of_the_state_keep_their_names():
    def run(rng, length):
        x = rng.normal(size=length)
        return {"square": x * x, "x": x}

    draw = bw.chains(run, length=40)
    assert bw.check({"x": 0, "square": 1}, draw, atol=0.1, max_draws=2**11, rng=0)


@pytest.mark.parametrize(
    ("run", "options", "cause"),
    [
        (lambda rng, length: np.zeros(length + 1), {}, "must return 10 states"),
        (lambda rng, length: np.zeros(length), {"burn_in": 10}, "length includes it"),
        (None, {}, "run must be a function"),
    ],
)
def test_bad_input_is_named(run, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        bw.chains(run, length=10, **options)(np.random.default_rng(0), 2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_stationary_chain_that_is_not_reversible_raises_no_alarm(seed):
    def sawtooth(rng, length):
        """It climbs by one in every step, and wraps round once in 3,000."""
        return (rng.integers(3000) + np.arange(length)) % 3000

    draw = bw.chains(sawtooth, length=2, burn_in=0)
    assert bw.check(1499.5, draw, rtol=0.1, rng=seed)
