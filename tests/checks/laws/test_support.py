import math

import numpy as np
import pytest
from scipy import special, stats

import bothways as bw


def with_a_rare(value, draw, chance=2e-4):
    def spoiled(rng, n):
        draws = draw(rng, n)
        return np.where(rng.random(n) < chance, np.asarray(value, draws.dtype), draws)

    return spoiled


def normal(rng, n):
    return rng.normal(size=n)


def poisson(rng, n):
    return rng.poisson(3, n).astype(float)


def uniform(rng, n):
    return rng.random(n)


def two_pieces(rng, n):
    return rng.random(n) + 2 * rng.integers(2, size=n)


def checked(law, draw, **options):
    return bw.check_distribution(law, draw, atol=0.02, rng=0, **options)


IMPOSSIBLE = {
    "below the support": (stats.uniform(), uniform, -1e-9, "-1e-09, which the law cannot give"),
    "above the support": (
        lambda x: x.clip(0, 1),
        uniform,
        1.001,
        "1.001, which the law cannot give",
    ),
    "a fraction": (stats.poisson(3), poisson, 2.5, "2.5, which the law cannot give"),
    "a fraction in the tail": (stats.poisson(3), poisson, 16.5, "16.5, which the law cannot"),
    "a fraction, by the cdf alone": (stats.poisson(3).cdf, poisson, 2.5, "2.5, which the law"),
    "in a hole": (lambda x: (x.clip(0, 1) + x.clip(2, 3) - 2) / 2, two_pieces, 1.5, "1.5, which"),
    "far above": (stats.norm(), normal, 9, "so high a chance of only 1.1e-19"),
    "far below": (stats.norm(), normal, -9, "so low a chance of only 1.1e-19"),
    "infinite": (stats.norm(), normal, np.inf, "inf, which the law cannot give"),
    "NaN": (stats.norm(), normal, np.nan, "a draw is NaN"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_one_impossible_draw_refutes_at_once_and_is_shown(name):
    law, draw, value, words = IMPOSSIBLE[name]
    result = checked(law, with_a_rare(value, draw), min_draws=2**14)
    assert (result.verdict, result.draws) == ("refuted", 2**14)
    assert words in result.reason
    assert ("approximate=True" in result.reason) == (name != "NaN")


@pytest.mark.parametrize("name", [name for name in IMPOSSIBLE if name != "NaN"])
def test_an_approximate_law_forgives_it(name):
    law, draw, value, _ = IMPOSSIBLE[name]
    assert checked(law, with_a_rare(value, draw), approximate=True)


def test_not_even_an_approximate_law_drops_a_nan():
    with pytest.raises(ValueError, match="NaN"):
        checked(stats.norm(), with_a_rare(np.nan, normal), approximate=True)


@pytest.mark.parametrize("law", [{"a": 0.5, "b": 0.5}, {"a": 0.5, "z": 0, "b": 0.5}])
def test_a_label_with_no_chance_refutes_unless_the_law_is_approximate(law):
    draw = with_a_rare("z", lambda rng, n: rng.choice(["a", "b"], n))
    assert "a draw is 'z'" in checked(law, draw).reason
    assert checked(law, draw, approximate=True)


class Truncated:
    """A cdf that gives up in the tails, beside a density that does not."""

    def cdf(self, x):
        return np.round(special.ndtr(x), 6)

    pdf = staticmethod(stats.norm.pdf)


def short_mixture(x):
    return ((special.ndtr(x) + special.ndtr(x - 12)) / 2).astype(np.float32)


POSSIBLE = {
    "a short uniform's 0": (stats.uniform(), lambda r, n: r.random(n, np.float32), 0),
    "a short uniform's 0, in long floats": (stats.uniform(), uniform, 0),
    "the end of a shifted law": (stats.arcsine(-1), lambda r, n: r.beta(0.5, 0.5, n) - 1, 0),
    "where a short cdf is 1": (lambda x: special.ndtr(x.astype(np.float32)), normal, 5.5),
    "where a short cdf is flat": (
        short_mixture,
        lambda r, n: r.normal(12 * (r.random(n) < 0.5)),
        6,
    ),
    "where a noisy cdf passes 1": (lambda x: special.ndtr(x) * (1 + 1e-7), normal, 5.5),
    "where only the density knows": (Truncated(), normal, 5.5),
    "a whole number but for its last bit": (stats.poisson(3), poisson, math.nextafter(2, 3)),
    "unlikely, but not past belief": (stats.norm(), normal, 7),
}


@pytest.mark.parametrize("name", POSSIBLE)
def test_a_draw_that_a_right_sampler_can_give_refutes_nothing(name):
    law, draw, value = POSSIBLE[name]
    assert checked(law, with_a_rare(value, draw, 2e-3))


def test_a_discrete_cdf_that_sums_its_way_out_is_not_asked_about_a_likely_enough_draw():
    class Summing:
        pmf = staticmethod(stats.zipf(2).pmf)

        def cdf(self, x):
            assert np.max(x) < 1e9
            return 1 - special.zeta(2, np.floor(x).clip(0) + 1) / special.zeta(2)

    calls = []

    def draw(rng, n):
        calls.append(n)
        return with_a_rare(10**10 if len(calls) > 1 else 1, lambda r, n: r.zipf(2, n))(rng, n)

    assert checked(Summing(), draw)
