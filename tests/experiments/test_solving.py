"""Solving for the value of a factor, against roots that are known."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

import bothways as bw
from bothways.experiments.solving import Point, Search
from tests.experiments.normal_means import both_modes


def means(rng, *size, n, effect):
    return {"mean": rng.normal(effect, n**-0.5, size), "n": n}


def z_test(data):
    return {
        "estimate": data["mean"],
        "se": data["n"] ** -0.5 + 0 * data["mean"],
        "p": ndtr(-data["mean"] * data["n"] ** 0.5),
    }


def experiment(batched=True, generate=means, method=z_test, **options):
    conditions = {"n": [10, 40], "effect": [0.2, 0.5]}
    truth = options.pop("truth", lambda effect: effect)
    return bw.Experiment(generate, {"z": method}, conditions, truth, batched=batched, **options)


SHIFT = ndtri(0.95) + ndtri(0.8)
"""The one-sided z-test has 80% power where effect·√n is this."""


def assert_near(found, root, precision):
    assert 0.5 * precision < found.se <= precision
    assert abs(found.value - root) < 4 * found.se
    assert found.high - found.low == pytest.approx(4 * found.se, rel=0.05)


@both_modes
def test_the_sample_size_for_a_power_is_tried_only_at_integers(batched):
    tried = set()

    def generate(rng, *size, n, effect):
        tried.add(n)
        return means(rng, *size, n=n, effect=effect)

    found = experiment(batched, generate).solve(
        "rejection", "z", 0.8, n=(2, 500), effect=0.5, precision=0.6, rng=0
    )
    assert_near(found, (SHIFT / 0.5) ** 2, 0.6)
    assert {type(n) for n in tried} == {int}
    assert (min(tried), max(tried)) == (2, 500)


@pytest.mark.parametrize(
    ("measure", "target", "condition", "root"),
    [
        ("rejection", 0.8, {"n": 25, "effect": (0, 3.0)}, SHIFT / 5),
        ("rejection", 0.8, {"n": 25, "effect": (0, 1)}, SHIFT / 5),
        ("rmse", 0.1, {"n": (1, 10**6), "effect": 0.2}, 100),
        ("relative_bias", 1, {"n": 10, "effect": (-4.0, 9)}, 2),
    ],
)
def test_by_default_the_error_is_a_hundredth_of_the_answer(measure, target, condition, root):
    options = {"truth": 1} if measure == "relative_bias" else {}
    found = experiment(common=["effect"], **options).solve(measure, "z", target, rng=0, **condition)
    assert_near(found, root, found.value / 100)


def test_a_measure_with_no_noise_is_solved_exactly():
    found = experiment().solve("width", "z", 0.5, n=(2.0, 500), effect=0.5, rng=0)
    assert found.value == pytest.approx((2 * ndtri(0.975) / 0.5) ** 2)


def test_a_measure_that_leaps_between_integers_is_placed_only_between_them(capsys):
    counted = bw.Experiment(means, {"z": z_test}, {"n": 25, "effect": [0, 1]}, 0, batched=True)
    found = counted.solve("rejection", "z", 0.8, effect=(0, 3), rng=0)
    assert (found.low, found.high) == (0, 1)
    assert abs(found.value - SHIFT / 5) < 2 * found.se
    assert "between effect=0 and 1, and only integers were tried" in capsys.readouterr().err


def test_a_seed_gives_one_answer():
    def solved(rng):
        return experiment().solve(
            "rejection", "z", 0.8, n=(2, 99), effect=0.5, precision=2, rng=rng
        )

    assert solved(1) == solved(1) != solved(2)


@pytest.mark.slow
def test_a_worker_gives_the_same_answer():
    options = {"n": (2, 99), "effect": 0.5, "precision": 2, "rng": 0}
    here = experiment().solve("rejection", "z", 0.8, **options)
    assert experiment().solve("rejection", "z", 0.8, timeout=600, **options) == here


def test_the_limit_on_replications_and_failed_fits_are_told(capsys):
    def fragile(data):
        return z_test(data) | {"se": np.where(data["mean"] % 0.01 < 0.001, np.nan, 1)}

    found = experiment(method=fragile).solve(
        "rejection", "z", 0.8, n=(2, 500), effect=0.5, replications=3000, rng=0
    )
    told = capsys.readouterr().err
    assert found.se > found.value / 100
    assert "do not give the precision asked for" in told
    assert " fits failed, and are left out" in told
    assert 2900 < int(told.split()[0].replace(",", "")) <= 3000


def test_a_factor_may_have_an_options_name_or_a_pair_as_its_value():
    def generate(rng, size, precision, sizes):
        return rng.normal(0, (precision * sum(sizes)) ** -0.5, size)

    conditions = {"precision": 1, "sizes": [(1, 3), (2, 2.5)]}
    experiment = bw.Experiment(generate, {"it": lambda x: x}, conditions, 0, batched=True)
    found = experiment.solve("rmse", "it", 0.1, precision=(1.0, 999), sizes=(1, 3), rng=0)
    assert_near(found, 25, found.value / 100)


def shares_on(curve, rng, counts):
    shares = {x: bw.Estimate.proportion(rng.binomial(n, curve(x)), n) for x, n in counts.items()}
    return [Point(x, shares[x].value, shares[x].se, n) for x, n in counts.items()]


@pytest.mark.parametrize(
    ("curve", "target", "low", "high", "root"),
    [
        (lambda n: ndtr(0.3 * n**0.5 - 2), ndtr(1), 10, 1000, 100),
        (lambda n: ndtr(0.3 * n**0.5 - 2), ndtr(2.2), 10, 5000, 196),
        # These leap between integers: across the root, just before it, and about one that meets it.
        (lambda k: ndtr(6 * k - 2), ndtr(1), 0, 3, 0.5),
        (lambda k: ndtr(2.8 * k - 2), ndtr(1.36), 0, 5, 1.2),
        (lambda k: 0.5 + 0.45 * (k - 1) ** 5, 0.5 + 0.45 * 0.3**5, 0, 2, 1.3),
    ],
)
def test_the_interval_covers_where_the_curve_bends(curve, target, low, high, root):
    measure = partial(shares_on, curve, np.random.default_rng(0))
    found = [Search(measure, target, low, high, "It", "n").solve() for _ in range(100)]
    # A coverage of 95% gives fewer than 87 with a chance of 1 in 2,000.
    assert sum(each.low <= root <= each.high for each in found) >= 87


def test_the_interval_allows_for_teeth_and_the_answer_is_for_the_trend(capsys):
    def curve(n):
        return ndtr(0.3 * n**0.5 - 2) + 0.01 * (n % 7 - 3) * (50 < n < 150)

    measure = partial(shares_on, curve, np.random.default_rng(0))
    found = [Search(measure, ndtr(1), 10, 1000, "It", "n").solve() for _ in range(40)]
    # The trend rises by 0.0036 for each n, so teeth of sd 0.02 move its root by about 5.5.
    assert np.median([each.se for each in found]) == pytest.approx(5.5, rel=0.25)
    assert np.std([each.value for each in found]) < 3
    assert sum(each.low <= 100 <= each.high for each in found) >= 34
    assert "It seems jagged in n" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("null", "chance", "target", "high"),
    [
        pytest.param(0.05, 0.2, 0.7, 500, id="two centres point to each other"),
        pytest.param(0.2, 0.5, 0.9, 1000, id="a tooth passes for a bend"),
    ],
)
def test_the_search_ends_on_the_power_of_an_exact_binomial_test(null, chance, target, high):
    def power(n):
        return stats.binom.sf(stats.binom.isf(0.05, n, null), n, chance)

    def measure(counts):
        """Each point has its standard error but no noise, so the search has only one path."""
        shares = {x: bw.Estimate.proportion(power(x) * n, n) for x, n in counts.items()}
        return [Point(x, shares[x].value, shares[x].se, n) for x, n in counts.items()]

    found = Search(measure, target, 10, high, "It", "n", most=100_000).solve()
    within = power(np.arange(np.floor(found.low), np.ceil(found.high) + 1))
    assert within.min() < target < within.max()


def test_only_a_mean_is_spread_over_the_integers_near_its_root():
    def tried(measure, target):
        seen = set()

        def generate(rng, size, n, effect):
            seen.add(n)
            return means(rng, size, n=n, effect=effect)

        options = {"n": (10, 10**6), "effect": 0.5, "precision": 100, "rng": 0}
        experiment(generate=generate).solve(measure, "z", target, **options)
        return len(seen)

    # Both have the root 10,000. Each further point would add to the bias of a root mean square.
    assert tried("mse", 1e-4) > 1.25 * tried("rmse", 1e-2)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("rejection", "z", 0.8), {"n": (2, 15)}, r"not hold the target 0.8.* at n=2 and .* n=15"),
        (("rejection", "z", 0.8), {"n": (200, 900)}, "does not hold the target"),
        (("rejection", "z", 0.8), {"n": (27, 900)}, "does not hold the target"),
        (("rejection", "z", 80), {}, "does not hold the target 80"),
        (("coverage", "z", 0.95), {"replications": 5000}, "show no steady change"),
        (("rejection", "z", 0.8), {"effect": (0, 1.0)}, "n and effect are ranges"),
        (("rejection", "z", 0.8), {"n": 10}, "Give one condition as a range"),
        (("rejection", "z", 0.8), {"n": (50, 5)}, "a low end and a higher one"),
        (("rejection", "z", 0.8), {"n": (5, np.inf)}, "end of the range of n must be finite"),
        (("rejection", "z", 0.8), {"m": 3}, "no condition named 'm'"),
        (("rejection", "z", 0.8), {"precision": 0}, "precision must be above 0"),
        (("rejection", "z", 0.8), {"estimand": "slope"}, "has one estimand"),
        (("rejection", "t", 0.8), {}, "no method 't'"),
        (("power", "z", 0.8), {}, "no measure 'power'"),
    ],
)
def test_what_cannot_be_solved_is_named(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        experiment().solve(*arguments, **{"n": (2, 500), "effect": 0.5, "rng": 0} | options)


def test_the_other_factors_must_pick_one_condition():
    with pytest.raises(ValueError, match="Give a value for effect too"):
        experiment().solve("rejection", "z", 0.8, n=(2, 500))
