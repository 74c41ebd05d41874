"""Laws on many values, and values that differ only by rounding."""

import itertools
import re

import numpy as np
import pytest
from scipy import stats

import bothways as bw
from bothways.checks.laws import edges, values
from bothways.checks.laws.arguments import Band, laws_of
from bothways.checks.laws.bounds import EventErrors, TotalVariation

WORDS = np.array([f"w{index}" for index in range(50_000)], dtype=object)


def uniform(size, step=1):
    return lambda rng, n: step * rng.integers(size // step, size=n)


def words(draw):
    return lambda rng, n: WORDS[draw(rng, n)]


def sampler(chances):
    upto = np.cumsum(chances)
    return lambda rng, n: upto.searchsorted(upto[-1] * rng.random(n), "right")


def zipf(size):
    chances = 1 / np.arange(1, size + 1) ** 1.1
    return np.random.default_rng(0).permutation(chances / chances.sum())


@pytest.mark.parametrize(
    "law",
    [stats.randint(0, 50_000), stats.randint(0, 50_000).cdf, np.full(50_000, 2e-5)],
    ids=["an object", "a bare cdf", "a vector"],
)
def test_a_sampler_that_never_gives_half_of_many_values_is_refuted(law):
    result = bw.check_distribution(law, uniform(50_000, 2), rng=0)
    assert result.verdict == "refuted"
    assert result.draws <= 2**15
    size, chance, share = re.search(
        r"set of (\S+) values .* should be (\S+), but (\S+) of", result.reason
    ).groups()
    assert float(chance) == pytest.approx(int(size.replace(",", "")) / 50_000, rel=0.02)
    assert float(share) == pytest.approx(2 * float(chance), rel=0.1)


@pytest.mark.slow
def test_so_it_is_as_text_and_against_another_sampler():
    half, whole = uniform(50_000, 2), uniform(50_000)
    results = [
        bw.check_distribution(dict.fromkeys(WORDS, 2e-5), words(half), rng=0),
        bw.check_same_distribution(half, whole, rng=0),
        bw.check_same_distribution(words(half), words(whole), rng=0),
    ]
    assert [result.verdict for result in results] == ["refuted"] * 3


def test_a_cut_tail_is_refuted_by_the_order_of_the_chances():
    """The distance is half of what is allowed, and no value's own chance is off by as much."""
    chances = zipf(50_257)
    cut = chances * (chances > np.sort(chances)[11_000])
    assert 0.01 < 1 - cut.sum() < 0.013
    result = bw.check_distribution(chances, sampler(cut), rng=0)
    assert re.search(r"not among the \S+ likeliest values\) should be .* but none", result.reason)


@pytest.mark.slow
def test_a_pilots_order_refutes_a_cut_tail_too():
    chances = zipf(5000)
    cut = chances * (chances > np.sort(chances)[800])
    result = bw.check_same_distribution(sampler(cut), sampler(chances), rng=0)
    assert "not among the" in result.reason


@pytest.mark.slow
def test_a_large_vocabulary_may_be_mostly_impossible():
    chances = np.zeros(128_256, np.float32)
    chances[::300] = zipf(428)
    for law in (chances, {f"w{at}": chance for at, chance in enumerate(chances)}):
        named = np.array(list(law)) if isinstance(law, dict) else np.arange(len(law))

        def draw(rng, n, named=named, off=0):
            return named[sampler(chances.astype(float))(rng, n) + (rng.random(n) < off)]

        assert bw.check_distribution(law, draw, atol=0.03, rng=0)
        result = bw.check_distribution(law, lambda r, n: draw(r, n, off=1e-3), atol=0.03, rng=0)
        assert "a draw is" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize("value", range(0, 9000, 1500))
def test_no_value_that_is_too_likely_is_lost_to_the_luck_of_a_pilot(value):
    def first(rng, n):
        return np.where(rng.random(n) < 0.005, value, rng.integers(9000, size=n))

    result = bw.check_same_distribution(first, uniform(9000), rng=0)
    assert f"X = {value} in" in result.reason.replace("≤ 0 ", "= 0 ")


def test_a_bare_cdf_is_seen_to_be_discrete():
    law = stats.poisson(1e6).cdf
    assert (
        bw.check_distribution(law, lambda r, n: r.normal(1e6, 1e3, n), rng=0).verdict == "refuted"
    )
    assert bw.check_distribution(law, lambda r, n: r.poisson(1e6, n), atol=0.05, rng=0)


@pytest.mark.parametrize("unit", [1.0, 0.1, 1 / 3, np.pi * 1e-9, 1e6 + 3])
@pytest.mark.slow
def test_the_steps_of_a_cdf_are_found_wherever_they_lie(unit):
    chances, points = zipf(3000), unit * np.arange(-1000, 2000)
    law = laws_of(lambda x: np.r_[0, chances.cumsum()][points.searchsorted(x, "right")])[0][0]
    pilot = np.sort(points[sampler(chances)(np.random.default_rng(0), 100)])
    _, found, _ = edges.from_law(law, pilot, Band())
    assert found.points == pytest.approx(points, rel=0, abs=1e-9 * unit)
    assert found.weights == pytest.approx(chances)


def test_the_steps_of_rounding_or_of_a_table_are_not_taken_for_values():
    def short(x):
        return stats.norm.cdf(x.astype(np.float32), 100).astype(np.float32).astype(float)

    def table(x):
        return stats.norm.cdf(np.round(x, 2), 100)

    def draw(rng, n):
        return rng.normal(100, 1, n)

    assert bw.check_distribution(short, draw, atol=0.02, rng=0)
    assert (
        "cdf alone" in bw.check_distribution(table, draw, approximate=True, atol=0.02, rng=0).reason
    )
    assert bw.check_distribution(table, draw, atol=0.02, rng=0).verdict == "refuted"


@pytest.mark.parametrize(("off", "verdict"), [(0.6, "verified"), (1.4, "refuted")])
@pytest.mark.parametrize("known", [True, False])
def test_the_total_variation_distance_is_held_to_the_tolerance(off, verdict, known):
    chances = np.full(100, 0.01)
    draw = sampler(chances * (1 + 2 * 0.05 * off * (-1) ** np.arange(100)))
    if known:
        result = bw.check_distribution(chances, draw, atol=0.05, rng=0)
    else:
        result = bw.check_same_distribution(draw, uniform(100), atol=0.05, rng=0)
    assert result.verdict == verdict
    assert result.low <= off <= result.high


def test_the_bound_on_the_distance_misses_it_no_more_often_than_its_risk():
    """Every outcome of 40 draws is weighed. One listed value and the rest are both too rare."""
    band, count, level = Band(0, 0.1), 40, 0.05
    listed = values.Values.among(np.arange(2.0), np.array([0.3, 0.6]), float, True)
    drawn, missed = np.array([0.05, 0.15, 0.8]), 0.0
    for first, second in itertools.combinations_with_replacement(range(count + 1), 2):
        counts = np.diff([0, first, second, count])
        own = EventErrors(band, count, counts[None], listed.chances)
        distance = TotalVariation(own, listed, np.array([[counts, counts]]), required=True)
        missed += (distance.upper_bound(level) < 2) * stats.multinomial.pmf(counts, count, drawn)
    assert missed <= level


def test_the_halves_of_a_tally_do_not_depend_on_how_the_draws_came():
    ranks = np.random.default_rng(0).integers(7, size=1000)
    tallies = [values.RankCounts(7, (part,)) for part in np.array_split(ranks, 301)]
    wanted = [np.bincount(ranks[start::2]) for start in (0, 1)]
    assert (sum(tallies[1:], tallies[0]).halves() == wanted).all()


def test_numbers_that_are_too_many_are_verified_on_their_cdf_and_the_reason_says_so():
    law = stats.randint(0, 20_000)
    assert "cdf alone" in bw.check_distribution(law, uniform(20_000), atol=0.005, rng=0).reason
    assert "cdf alone" not in bw.check_distribution(law, uniform(20_000), atol=0.2, rng=0).reason


def test_a_continuous_law_of_huge_floats_is_not_called_discrete():
    law = stats.expon(scale=1e300)
    result = bw.check_distribution(law, lambda r, n: r.exponential(1e300, n), atol=0.05, rng=0)
    assert result
    assert "cdf alone" not in result.reason


@pytest.mark.slow
def test_even_then_missing_values_are_refuted():
    result = bw.check_distribution(stats.randint(0, 2**18), uniform(2**18, 2), atol=0.02, rng=0)
    assert result.verdict == "refuted"


@pytest.mark.slow
def test_labels_that_are_too_many_are_inconclusive_and_told_a_tolerance_that_settles_it():
    law, options = dict.fromkeys(WORDS, 2e-5), {"max_draws": 2**18, "rng": 0}
    result = bw.check_distribution(law, words(uniform(50_000)), atol=0.01, **options)
    assert result.verdict == "inconclusive"
    wider = float(re.search(r"atol=(\S+) needs", result.reason)[1])
    assert bw.check_distribution(law, words(uniform(50_000)), atol=wider, **options)


@pytest.mark.slow
def test_two_samplers_of_rows_are_compared_row_by_row():
    def shuffled(rng, n):
        return rng.permuted(np.tile(np.arange(5), (n, 1)), axis=1)

    def even(rng, n):
        rows = shuffled(rng, n)
        odd = sum(rows[:, i] > rows[:, j] for i, j in itertools.combinations(range(5), 2)) % 2 == 1
        rows[odd, :2] = rows[odd, 1::-1]
        return rows

    result = bw.check_same_distribution(even, shuffled, atol=0.1, rng=0)
    assert [part.name for part in result.components if part.verdict == "refuted"] == ["whole draw"]
    assert bw.check_same_distribution(shuffled, shuffled, atol=0.1, rng=0)


def difference(rng, n, p=0.5):
    return rng.binomial(10, p, n) / 10 - rng.binomial(10, 0.5, n) / 10


def walk(rng, n, dtype=float):
    return rng.choice([-0.1, 0.1], (10, n)).astype(dtype).sum(axis=0)


TENTHS = {(k - 10) / 10: stats.binom.pmf(k, 20, 0.5) for k in range(21)}


def as_computed():
    """The law of the difference, with a key for each of the ways in which a value is rounded."""
    law = {}
    for a, b in itertools.product(range(11), repeat=2):
        key = a / 10 - b / 10
        law[key] = law.get(key, 0) + stats.binom.pmf([a, b], 10, 0.5).prod()
    return law


@pytest.mark.parametrize(
    "law",
    [
        TENTHS,
        as_computed(),
        lambda x: stats.binom.cdf(10 * x + 10, 20, 0.5),
        stats.rv_discrete(values=(list(TENTHS), list(TENTHS.values()))),
    ],
)
def test_values_that_differ_by_rounding_are_one_value(law):
    def checked(draw):
        return bw.check_distribution(law, draw, atol=0.02, rng=0).verdict

    assert checked(difference) == "verified"
    assert checked(lambda r, n: (r.binomial(20, 0.5, n) - 10) / 10) == "verified"
    assert checked(lambda r, n: difference(r, n, 0.52)) == "refuted"
    assert checked(lambda r, n: difference(r, n) + 1e-9) == "refuted"


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_so_they_are_in_a_sum_of_steps_for_a_law_two_samplers_and_a_quantile(dtype):
    def draw(rng, n):
        return walk(rng, n, dtype)

    def exact(rng, n):
        return (2 * rng.binomial(10, 0.5, n) - 10) / 10

    law = {(2 * k - 10) / 10: stats.binom.pmf(k, 10, 0.5) for k in range(11)}
    assert bw.check_distribution(law, draw, atol=0.02, rng=0)
    assert bw.check_same_distribution(draw, exact, atol=0.03, rng=0)
    assert bw.check_same_distribution(exact, draw, atol=0.03, rng=0)
    for q, value in ((0.39, 0), (0.61, 0), (0.82, 0.2), (0.94, 0.4), (0.06, -0.4)):
        options = {"q": q, "rng": 0}
        assert bw.check_quantile(bw.AtMost(value), draw, **options)
        assert bw.check_quantile(bw.AtLeast(value), draw, **options)
        assert bw.check_quantile(bw.AtMost(value - 1e-4), draw, **options).verdict == "refuted"


@pytest.mark.parametrize(("upward", "verdict"), [(0.5, "verified"), (0.52, "refuted")])
def test_and_for_a_kernel(upward, verdict):
    def step(rng, x):
        moved = x + np.where(rng.random(len(x)) < upward, 0.1, -0.1)
        return np.where(np.abs(moved) < 0.55, moved, x)

    result = bw.check_invariant(step, lambda r, n: r.integers(-5, 6, n) / 10, atol=0.03, rng=0)
    assert result.verdict == verdict


@pytest.mark.parametrize("seed", range(10))
def test_numbers_that_crowd_towards_zero_are_not_taken_for_its_roundings(seed):
    def draw(rng, n):
        return rng.gamma(0.001, size=n)

    result = bw.check_quantile(1e-100, draw, 0.6, rtol=0.1, min_draws=256, rng=seed)
    assert result.verdict == "refuted"


def test_large_whole_numbers_are_not_taken_for_roundings_of_each_other():
    law = {10**14: 0.5, 10**14 + 1: 0.5}
    result = bw.check_distribution(law, lambda r, n: 10**14 + (r.random(n) < 0.7), rng=0)
    assert result.verdict == "refuted"


def test_a_crowd_of_numbers_near_zero_is_not_listed_as_one_value():
    points = np.array([1e-300, 1e-200, 1e-100, 1.0, 2.0])
    assert values.Values.among(points, np.full(5, 0.2), np.dtype(float)).points.tolist() == [1, 2]
