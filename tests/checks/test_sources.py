import re
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import bothways as bw
from bothways.checks.draws import as_array
from bothways.checks.quantity import HORIZON, made_of
from bothways.checks.sources import as_draw, longest_call
from bothways.runner.workers import holding
from evidence.verdicts.dependence import ar1

FEW = {"atol": 0.3, "min_draws": 128, "rng": 0}


def box_muller(rng, n):
    radius, angle = np.sqrt(rng.chisquare(2, n // 2)), rng.uniform(0, 2 * np.pi, n // 2)
    return np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])


def raising(rng, n):
    if n == 1:
        raise ValueError("at least two")
    return rng.normal(size=n)


AWKWARD = {
    "drops its axis": (0, lambda rng, n: rng.normal(size=n).squeeze()),
    "drops its first axis": ([0, 1], lambda r, n: stats.multivariate_normal([0, 1]).rvs(n, r)),
    "raises": (0, raising),
    "makes them in pairs": (0, box_muller),
    "columns in a tuple": ([0, 5], lambda r, n: (r.normal(size=n), r.normal(5, 1, n))),
    "squeezed columns": ([0, 5], lambda r, n: tuple(r.normal([[0], [5]], 1, (2, n)).squeeze())),
    "rows in a tuple": ([0, 5], lambda r, n: tuple(r.normal([0, 5], 1, (n, 2)))),
    "squeezed names": ({"a": 0}, lambda r, n: {"a": r.normal(size=n).squeeze()}),
    "a frame": ({"a": 0}, lambda r, n: pd.DataFrame({"a": raising(r, n)})),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("min_draws", [128, 3000], ids=["singly", "in twos"])
def test_a_function_need_not_work_for_one_draw(name, min_draws):
    expected, draw = AWKWARD[name]
    assert bw.check(expected, draw, **FEW | {"min_draws": min_draws})


def test_a_function_that_needs_two_draws_is_still_drawn_singly():
    def twins(rng, n):
        return raising(rng, n)[:1].repeat(n)

    assert bw.check(0, twins, **FEW)


def test_an_error_that_depends_on_the_draws_is_not_retried():
    def draw(rng, n):
        if ((x := rng.normal(size=n)) > 2).any():
            raise OverflowError
        return x

    with pytest.raises(OverflowError):
        bw.check(0, draw, **FEW)


RNG = np.random.default_rng(0)
Z, WALK = RNG.normal(size=20_000), RNG.exponential(size=(40_000, 2)).cumsum(axis=1)
STORED = {
    "mean": lambda shift: bw.check(shift, Z, atol=0.05),
    "declared": lambda shift: bw.check(shift, Z[:5000], atol=0.1, max_variance=1.1),
    "series": lambda shift: bw.check(shift, pd.Series(Z, index=range(20_000, 0, -1)), atol=0.05),
    "list": lambda shift: bw.check(shift, Z.tolist(), atol=0.05),
    "frame": lambda shift: bw.check(
        {"b": 2 + shift, "a": 1}, pd.DataFrame(WALK, columns=["a", "b"]), atol=0.05
    ),
    "names": lambda shift: bw.check({"a": shift}, {"a": Z}, atol=0.05),
    "variance": lambda shift: bw.check_variance(1 + shift, Z, rtol=0.1),
    "chance": lambda shift: bw.check_probability(0.5 + shift, Z > 0, atol=0.05),
    "ratio": lambda shift: bw.check_ratio(0.5 + shift, tuple(WALK.T), atol=0.02),
    "correlation": lambda shift: bw.check_correlation(
        0.5**0.5 - shift, np.c_[Z[:10_000], Z[:10_000] + Z[10_000:]], atol=0.05
    ),
    "same mean": lambda shift: bw.check_same_mean(
        Z + shift, lambda r, n: r.normal(size=n), atol=0.1
    ),
    "paired": lambda shift: bw.check_same_mean(
        Z + shift + Z[::-1] / 100, Z, paired=True, atol=0.001
    ),
}


@pytest.mark.parametrize("name", STORED)
def test_stored_draws_stand_for_a_function(name):
    assert (STORED[name](0).verdict, STORED[name](0.4).verdict) == ("verified", "refuted")


@pytest.mark.parametrize("jobs", [None, 2])
@pytest.mark.parametrize("rows", [131, 20_000])
def test_every_stored_row_is_used_once(rows, jobs):
    result = bw.check(0, Z[:rows], atol=1, jobs=jobs)
    assert result.draws == rows
    assert result.estimate.value == pytest.approx(Z[:rows].mean(), abs=1e-14)
    assert "No seed" not in result.reason


def test_an_outlier_in_the_last_row_counts():
    assert not bw.check(0, np.r_[Z, 1e5], atol=0.05)


def test_a_refutation_must_show_in_each_half_of_the_rows():
    assert "Each half of the rows" in bw.check(1, Z, atol=0.05).reason
    assert bw.check(0.085, Z, atol=0.01).verdict == "inconclusive"


def test_rows_that_all_pass_verify_a_pass_rate():
    assert bw.check_probability(bw.AtLeast(0.9), np.ones(150, bool))


@pytest.mark.parametrize(
    ("check", "expected", "rows"),
    [
        (bw.check, 0, Z[:500]),
        (bw.check, bw.AtMost(0), Z[:500]),
        (bw.check_probability, 0.5, Z[:12] > 0),
        (bw.check_variance, 1, Z[:8000]),
        (bw.check_ratio, 0.5, WALK[:2000]),
    ],
)
def test_too_few_rows_are_told_a_tolerance_that_they_do_verify(check, expected, rows):
    result = check(expected, rows, atol=0.001)
    assert result.verdict == "inconclusive"
    assert "max_draws" not in result.reason
    atol = float(re.search(r"verify it with atol=(\S+)\.", result.reason)[1])
    assert check(expected, rows, atol=atol)
    assert not check(expected, rows, atol=atol / 2)


@pytest.mark.parametrize("rows", [10, 11, 37, 100])
def test_rows_too_few_for_the_default_interval_are_inconclusive(rows):
    result = bw.check(0, Z[:rows], atol=5)
    assert result.verdict == "inconclusive"
    assert "declare bounds" in result.reason


@pytest.mark.parametrize(
    "rows",
    [np.sort(Z), np.sort(Z[:300])[::-1], np.sort(Z > 0), ar1(0.5)(RNG, 5000), np.tile(Z[:2000], 2)],
    ids=["sorted", "few, falling", "sorted events", "a chain", "saved twice"],
)
def test_sorted_or_dependent_rows_are_an_error(rows):
    with pytest.raises(ValueError, match="stored draws are sorted, or are not independent"):
        bw.check(0, rows, atol=1)


def test_a_few_sorted_rows_get_no_verdict():
    result = bw.check(0, np.sort(Z[:28]), atol=4, bounds=(-4, 4))
    assert result.verdict == "inconclusive"
    assert "seem to be sorted" in result.reason


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.empty(0), "is empty"),
        ([], "is empty"),
        (Z[:3], "only 3 stored"),
        (np.r_[Z[:50], np.nan], r"1 missing value\(s\) \(NaN\), the first in row 50"),
        (pd.Series([True] * 20 + [None], dtype="boolean"), "the first in row 20"),
        (np.r_[Z[:50], np.inf], "not finite"),
        (WALK, "shape"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(ValueError, match=message):
        bw.check(0, rows, atol=1)


def test_stored_rows_that_go_together_count_for_fewer():
    def widths(rho):
        chains = (
            lfilter([1], [1, -rho], z) for z in np.random.default_rng(0).normal(size=(40, 256))
        )
        results = [(bw.check(0, rows, atol=1e-3), rows) for rows in chains]
        return [(r.high - r.low) / rows.std() for r, rows in results if np.isfinite(r.high)]

    # The mean of an autoregression has (1 + ρ)/(1 − ρ) times the variance.
    assert np.median(widths(0.3)) / np.median(widths(0)) == pytest.approx(1.86**0.5, rel=0.1)


def test_the_rows_that_are_advised_are_enough_and_not_far_more():
    rng = np.random.default_rng(0)
    reason = bw.check(0, rng.normal(size=500), atol=0.05).reason
    rows = int(re.search(r"([\d,]+) rows should", reason)[1].replace(",", ""))
    assert bw.check(0, rng.normal(size=rows), atol=0.05)
    assert not bw.check(0, rng.normal(size=rows // 4), atol=0.05)


def test_what_is_neither_a_function_nor_rows_is_told_of_both():
    for given in (3, None, "waits.npy"):
        with pytest.raises(TypeError, match=r"function draw\(rng, n\), or stored draws"):
            bw.check(0, given, atol=1)


FORMS = {
    "an array": lambda x: x,
    "rows in a list": lambda x: list(x),
    "lists in a list": lambda x: [[row[:1], row[1:]] for row in x],
    "columns in a tuple": lambda x: tuple(x.T),
    "tuples in a tuple": lambda x: tuple(zip(*x.tolist(), strict=True)),
    "a dict": lambda x: {"a": x[:, 0], "b": x[:, 1].tolist()},
    "a frame": lambda x: pd.DataFrame(x, columns=["a", "b"], copy=False),
}


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("form", FORMS)
def test_short_calls_are_joined_into_what_one_long_call_gives(form, length):
    buffer, asked = np.empty((8, 2)), []

    def draw(rng, n):
        asked.append(n)
        return FORMS[form](rng.random(out=buffer[:n]))

    source = as_draw(draw)
    whole = as_array(source(np.random.default_rng(0), 8), 8).copy()
    asked.clear()
    with holding(longest_call, length):
        joined = source(np.random.default_rng(0), 8)
    assert max(asked) == length
    assert np.array_equal(as_array(joined, 8), whole)


def test_short_calls_keep_mixed_labels_and_must_have_one_shape():
    with holding(longest_call, 1):
        assert as_draw(lambda rng, n: [["a", 1]] * n)(None, 2) == [["a", 1]] * 2
        with pytest.raises(ValueError, match="one shape"):
            as_draw(lambda rng, n: np.ones((n, rng.integers(1, 4))))(np.random.default_rng(0), 9)


@pytest.mark.parametrize("name", ["independent", "stored", "traits"])
def test_the_attributes_of_a_users_sampler_change_nothing_in_its_check(name):
    class Sampler:
        def __call__(self, rng, n):
            return ar1(0.9)(rng, n)

    plain, named = Sampler(), Sampler()
    setattr(named, name, [1] if name == "stored" else True)
    assert bw.check(0, named, **FEW).reason == bw.check(0, plain, **FEW).reason
    with pytest.raises(ValueError, match="not independent"):
        bw.check(0, named, atol=0.05, rng=0)


Pair = namedtuple("Pair", "a b")


def pairs(rng, n):
    return Pair(rng.normal(1, 1, n), rng.normal(2, 1, n))


@pytest.mark.parametrize(
    "draw",
    [
        pairs,
        lambda rng, n: list(map(Pair, *pairs(rng, n))),
        lambda rng, n: [Pair(*row)._asdict() for row in zip(*pairs(rng, n), strict=True)],
        bw.testing.one_at_a_time(lambda rng: Pair(rng.normal(1), rng.normal(2))),
        pairs(np.random.default_rng(0), 1000),
        [
            row
            for _, row in pd.DataFrame(pairs(np.random.default_rng(0), 1000)._asdict()).iterrows()
        ],
    ],
)
def test_the_names_of_tuples_and_of_rows_are_matched(draw):
    assert bw.check({"b": 2, "a": 1}, draw, **FEW)
    assert bw.check({"b": 1, "a": 2}, draw, **FEW).verdict == "refuted"
    laws = {"b": stats.norm(2), "a": stats.norm(1)}
    assert bw.check_distribution(laws, draw, atol=0.15, rng=0)


def test_an_option_by_name_needs_expected_by_name():
    with pytest.raises(ValueError, match="atol is given by name, but expected has no names"):
        bw.check([2, 1], pairs, atol={"b": 0.3, "a": 0.4}, rng=0)
    with pytest.raises(ValueError, match="truth is given by name"):
        bw.check_squared_bias([0, 0], pairs, truth={"b": 1, "a": 2}, **FEW)
    assert bw.check([1, 2], pairs, atol=pd.Series([0.3, 0.4]), min_draws=128, rng=0)


@pytest.mark.parametrize("form", [pd.DataFrame.convert_dtypes, lambda rows: rows.astype(object)])
def test_stored_numbers_of_mixed_types_are_widened_for_dependence_as_floats_are(form):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": ar1(0.45)(rng, 300), "flag": rng.random(300) < 0.5})
    assert as_draw(form(rows)).inflation == as_draw(rows.astype(float)).inflation > 2


def test_a_stored_list_of_labels_may_open_with_a_number():
    rows = [1, *([1, "a"][at] for at in np.random.default_rng(0).integers(2, size=2000))]
    assert bw.check_distribution({1: 0.5, "a": 0.5}, rows, atol=0.1)


def test_a_step_in_place_leaves_stored_states_as_they_were():
    def step(rng, x):
        x *= 0.6
        x += 0.8 * rng.normal(size=len(x))
        return x

    before = (states := np.random.default_rng(0).normal(size=20_000)).copy()
    assert bw.check_invariant(step, states, atol=0.1, rng=0)
    assert np.array_equal(states, before)


def test_beside_a_chain_a_users_sampler_keeps_its_own_horizon():
    chain = bw.chains(lambda rng, length: rng.normal(size=length), length=4)
    assert made_of(lambda rng, n: None, as_draw(pairs), chain).traits.horizon == HORIZON
    assert made_of(lambda rng, n: None, chain, chain).traits.horizon == chain.traits.horizon


DAYS = np.array(["2024-01-01", "2024-01-02"], "datetime64[D]")
TOSSES = {(side, k): chance / 2 for side in "HT" for k, chance in enumerate([0.8, 0.2])}


def tosses(rng, n):
    return {"side": rng.choice(["H", "T"], n), "k": rng.binomial(1, 0.2, n)}


@pytest.mark.parametrize(
    ("law", "draw"),
    [
        (TOSSES, tosses),
        (pd.Series(TOSSES).rename_axis(["side", "k"]).swaplevel(), tosses),
        (dict.fromkeys(DAYS, 0.5), lambda rng, n: rng.choice(DAYS, n)),
        ([[0.5, 0.5], [0.8, 0.2]], lambda rng, n: rng.binomial(1, [0.5, 0.2], (n, 2))),
    ],
)
def test_right_draws_of_mixed_kinds_follow_their_law(law, draw):
    assert bw.check_distribution(law, draw, atol=0.1, rng=0)


def test_stored_columns_by_name_are_a_sampler_and_no_law():
    first, second = (pairs(np.random.default_rng(seed), 3000)._asdict() for seed in (0, 1))
    assert bw.check_same_distribution(first, second, atol=0.2, rng=0)


@pytest.mark.parametrize("form", [np.array, list, pd.Series, pd.Categorical])
def test_stored_labels_are_widened_for_dependence_as_their_codes_are(form):
    codes = (ar1(0.6)(np.random.default_rng(0), 300) > 0).astype(int)
    words = np.array(["heads", "tails"])[codes].tolist()
    assert as_draw(form(words)).inflation == as_draw(codes).inflation > 2
