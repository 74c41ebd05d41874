import numpy as np
import pytest

import bothways as bw


def normal(mean=0.0, sd=1.0):
    return lambda rng, n: rng.normal(mean, sd, (n, *np.shape(mean)))


def recorded(draw, seen):
    def recording(rng, n):
        seen.append(draw(rng, n))
        return seen[-1]

    return recording


ONE_LOOK = {"min_draws": 16 * 2048, "max_draws": 2048, "rng": 0}


def test_a_variance_is_the_mean_of_the_unbiased_variances_of_batches_of_16():
    seen = []
    result = bw.check_variance([1, 1], recorded(normal([1e9, 0]), seen), atol=1, **ONE_LOOK)
    batches = (np.concatenate(seen) - [1e9, 0]).reshape(2048, 16, 2)
    np.testing.assert_allclose(result.estimate.value, batches.var(1, ddof=1).mean(0), 1e-12)


def test_a_covariance_is_the_mean_of_the_sample_covariances_of_batches_of_16():
    seen = []
    result = bw.check_covariance(np.eye(3), recorded(normal([0] * 3), seen), atol=1, **ONE_LOOK)
    slow = np.mean([np.cov(batch.T) for batch in np.concatenate(seen).reshape(-1, 16, 3)], axis=0)
    np.testing.assert_allclose(result.estimate.value, slow, atol=1e-13)


def test_a_covariance_needs_vectors():
    with pytest.raises(ValueError, match=r"shape \(n, d\)"):
        bw.check_covariance(1, normal(), atol=1)


def test_min_draws_counts_the_functions_own_draws():
    result = bw.check_variance(1, normal(), rtol=0.5, min_draws=2**13, rng=0)
    assert (result.verdict, result.draws, result.horizon) == ("verified", 2**9, 781)
