"""What a refutation says is worked out again here, from the words alone."""

import operator
import re

import numpy as np
import pytest
from scipy import stats

import bothways as bw

SIGNS = {"≤": operator.le, "<": operator.lt, ">": operator.gt, "≥": operator.ge, "=": operator.eq}
WORDS = {"none": 0, "all": 1}


def reason(law, draw, **options):
    result = bw.check_distribution(law, draw, rng=0, **options)
    assert result.verdict == "refuted"
    return result.reason


def assert_true_of(draws, sign, x, said):
    share = SIGNS[sign](draws, float(x)).mean()
    assert share == pytest.approx(float(WORDS.get(said, said)), rel=0.15, abs=3e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "draw"),
    [
        (stats.norm(), lambda r, n: r.standard_t(4, n)),
        (stats.norm(1e9), lambda r, n: 1e9 + r.standard_t(4, n)),
        (stats.norm(0, 1e-12), lambda r, n: 1e-12 * r.normal(size=n).clip(None, 1)),
        (stats.norm(), lambda r, n: r.normal(size=n).clip(0)),
        (stats.norm(), lambda r, n: r.normal(size=n).clip(None, 0)),
        (stats.poisson(3), lambda r, n: r.poisson(3.5, n)),
        (stats.poisson(3), lambda r, n: r.poisson(3, n) - 1),
        (stats.randint(0, 10**6), lambda r, n: r.integers(8 * 10**5, size=n)),
    ],
)
def test_the_event_has_the_chance_and_the_share_that_are_stated(law, draw):
    text = reason(law, draw, approximate=True, min_draws=2**16)
    sign, x, chance, share = re.search(
        r"P\(X (.) (\S+)\) should be (\S+), but (\S+) of", text
    ).groups()
    rng = np.random.default_rng(1)
    assert_true_of(law.rvs(200_000, random_state=rng), sign, x, chance)
    assert_true_of(draw(rng, 200_000), sign, x, share)


def test_a_projection_is_spelled_out_so_that_it_can_be_computed():
    def pair(correlation):
        cov = [[1, 100 * correlation], [100 * correlation, 1e4]]
        return lambda r, n: dict(
            zip("ab", r.multivariate_normal([1e6, -500], cov, n).T, strict=True)
        )

    result = bw.check_same_distribution(pair(0.7), pair(0), atol=0.02, min_draws=2**14, rng=0)
    text = next(part.reason for part in result.components if part.verdict == "refuted")
    sign, x, second, first, formula = re.search(
        r"S (.) (\S+) in (\S+) of the second.* in (\S+) of the first.*projection: (.*)\.$", text
    ).groups()
    for draw, share in ((pair(0.7), first), (pair(0), second)):
        values = eval(
            formula.replace("−", "-").replace("·", "*"), draw(np.random.default_rng(1), 10**5)
        )
        assert_true_of(values, sign, x, share)


@pytest.mark.parametrize(
    ("law", "draw", "change"),
    [
        (stats.norm(), lambda r, n: r.normal(0.2, 1, n), "shifted by +0.2"),
        (stats.poisson(3), lambda r, n: r.poisson(3, n) + 1, "shifted by +1"),
        (stats.expon(scale=0.5), lambda r, n: r.exponential(2, n), "scaled by 4"),
        (stats.norm(5), lambda r, n: r.normal(5, 1.3, n), "scaled by 1.3 about its median"),
        (stats.norm(), lambda r, n: r.normal(size=n).clip(None, 2), "with no tail above 2"),
    ],
)
def test_one_change_that_explains_everything_is_named(law, draw, change):
    assert f"The draws fit the law {change}." in reason(law, draw)


@pytest.mark.parametrize(
    ("law", "draw"),
    [
        (stats.norm(), lambda r, n: r.standard_t(8, n)),
        (stats.norm(), lambda r, n: r.normal(0.3, 1.3, n)),
        (stats.norm(), lambda r, n: r.normal(0.3, 1, n).round(2)),
        (stats.poisson(4e5, -4e5), lambda r, n: r.poisson(4e5, n) // 2 * 2 - 4e5 + 200),
        (stats.norm(), lambda r, n: np.where(r.random(n) < 2e-4, 50, r.normal(size=n))),
    ],
)
def test_no_change_is_named_that_explains_only_some_of_it(law, draw):
    assert "The draws fit" not in reason(law, draw)


def test_nor_is_one_on_the_few_draws_that_refute_a_gross_error():
    def both(rng, n):
        return rng.normal(0.3, 1.3, n)

    results = [bw.check_distribution(stats.norm(), both, rng=seed) for seed in range(10)]
    assert sum("The draws fit" in result.reason for result in results) <= 1


def test_a_label_is_named_with_its_own_chance():
    text = reason({"a": 0.25, "b": 0.75}, lambda r, n: r.choice(["a", "b"], n), min_draws=2**14)
    assert re.search(r"P\(X = 'a'\) should be 0.250, but 0.(49|50)\d of the draws", text)
