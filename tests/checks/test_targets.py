import numpy as np
import pytest

import bothways as bw
from bothways import AtLeast, AtMost, Between


def normal(rng, n):
    return rng.normal(1, 1, n)


@pytest.mark.parametrize("declared", [{}, {"bounds": (-9, 11)}, {"max_variance": 1}])
@pytest.mark.parametrize(
    ("expected", "verdict"),
    [
        (AtMost(1.2), "verified"),
        (AtMost(1e6), "verified"),
        (AtMost(0.8), "refuted"),
        (AtLeast(0), "verified"),
        (AtLeast(1.2), "refuted"),
        (Between(0.5, 3), "verified"),
        (Between(1.2, 3), "refuted"),
        (Between(-3, 0.8), "refuted"),
    ],
)
def test_a_bound_needs_no_tolerance(expected, verdict, declared):
    assert bw.check(expected, normal, min_draws=2**14, rng=0, **declared).verdict == verdict


def test_an_attained_bound_names_the_tolerance_that_does_settle_it():
    def rejects(rng, n):
        return rng.random(n) < 0.05

    result = bw.check_probability(AtMost(0.05), rejects, max_draws=2**18, rng=0)
    assert result.verdict == "inconclusive"
    atol = float(result.reason.split("atol=")[1].split()[0])
    assert atol <= 0.005
    assert bw.check_probability(AtMost(0.05), rejects, atol=atol, max_draws=2**18, rng=0)


def test_the_tolerance_widens_each_end_by_its_own_size():
    result = bw.check(Between(-1, 10), normal, rtol=0.1, min_draws=2048, rng=0)
    assert (result.least - result.tolerance, result.most + result.tolerance) == (-1.1, 11)
    assert (
        "expected at most 2 to within 0.2," in bw.check(AtMost(2), normal, rtol=0.1, rng=0).reason
    )


def test_numbers_and_bounds_mix_in_one_claim():
    def draw(rng, n):
        return rng.normal(size=(n, 3))

    result = bw.check([0, AtMost(1), AtLeast(1)], draw, atol=0.1, min_draws=4096, rng=0)
    found = [(part.relation, part.verdict) for part in result.components]
    assert found == [("near", "verified"), ("at most", "verified"), ("at least", "refuted")]
    assert bw.check(AtMost([1, 2, 3]), draw, min_draws=4096, rng=0)


def test_every_quantity_takes_a_bound():
    options = {"min_draws": 4096, "rng": 0}
    assert bw.check_variance(AtMost(1.1), normal, **options)
    assert not bw.check_variance(AtMost(0.9), normal, **options)
    assert bw.check_squared_bias(AtMost(0.01), normal, truth=1, **options)
    assert not bw.check_squared_bias(AtMost(0.01), normal, truth=0.5, **options)
    assert bw.check_identity(AtMost(0.3), 0.1 + 0.2)
    assert bw.check_identity(AtLeast(0.3), 0.2).verdict == "refuted"
    assert bw.plan_draws(AtMost(1), atol=0.01, variance=1) == bw.plan_draws(
        1, atol=0.01, variance=1
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Between(2, 1), "is empty"),
        (lambda: Between([1, 2], [3, 4, 5]), "one shape"),
        (lambda: AtMost(np.inf), "AtMost's bound"),
        (lambda: AtLeast(np.nan), "AtLeast's bound"),
        (lambda: bw.check_probability(AtMost(5), normal), r"lies in \[0, 1\]"),
        (lambda: bw.plan_draws(AtMost(1), variance=1), "needs a tolerance"),
    ],
)
def test_a_bad_bound_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
