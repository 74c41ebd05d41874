import numpy as np
import pytest

from bothways.agreement import covariance_draws, difference_draws, one_at_a_time, variance_draws


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(), (3,)])
def test_variance_draws_are_the_unbiased_variances_of_batches_of_16(shape):
    def draw(rng, n):
        return rng.normal(1e9, 1, (n, *shape))

    batches = (draw(rng(), 3000 * 16) - 1e9).reshape(3000, 16, *shape)
    np.testing.assert_allclose(variance_draws(draw)(rng(), 3000), batches.var(1, ddof=1), 1e-12)


def test_covariance_draws_are_the_sample_covariances_of_batches_of_16():
    def draw(rng, n):
        return rng.exponential(size=(n, 3))

    slow = [np.cov(batch.T) for batch in draw(rng(), 80).reshape(5, 16, 3)]
    np.testing.assert_allclose(covariance_draws(draw)(rng(), 5), slow, atol=1e-14)


def test_a_covariance_needs_vectors():
    with pytest.raises(ValueError, match=r"shape \(n, d\)"):
        covariance_draws(lambda rng, n: rng.random(n))(rng(), 5)


def test_two_simulations_share_random_numbers_only_if_paired():
    def draw(rng, n):
        return rng.normal(size=n)

    assert not difference_draws(draw, draw, paired=True)(rng(), 1000).any()
    assert difference_draws(draw, draw)(rng(), 1000).var() == pytest.approx(2, rel=0.2)


def test_two_simulations_are_never_broadcast():
    draw = difference_draws(lambda rng, n: rng.random(n), lambda rng, n: rng.random((n, 1)))
    with pytest.raises(ValueError, match="one shape"):
        draw(rng(), 5)


def test_single_draws_are_stacked_even_from_one_buffer():
    buffer = np.empty(2)
    draws = one_at_a_time(lambda rng: rng.random(out=buffer))(rng(), 5)
    np.testing.assert_array_equal(draws, rng().random((5, 2)))
