import pytest

import bothways as bw


def normal(rng, n):
    return rng.normal(size=n)


def test_draws_whose_moments_overflow_get_no_verdict():
    with pytest.raises(ValueError, match="overflow"):
        bw.check(0, lambda rng, n: 1e200 * normal(rng, n), atol=1)


def test_draws_whose_fourth_powers_underflow_do_not_pass_the_guard():
    def tiny_cauchy(rng, n):
        return 1e-100 * rng.standard_cauchy(n)

    assert bw.check(0, tiny_cauchy, atol=1, max_draws=2**15, rng=0).verdict == "inconclusive"
