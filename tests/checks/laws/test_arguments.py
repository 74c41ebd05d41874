"""The forms in which people give a law, its draws and its tolerance, and those that are refused."""

import enum
import itertools
import math
import statistics
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bothways as bw
from bothways.checks.laws.arguments import MAX_GAP_IN_TOLERANCES, Band, Codes
from bothways.checks.laws.distributions import rows_as_labels
from bothways.testing import one_at_a_time

Colour = enum.Enum("Colour", "RED GREEN")


def checked(law, draw):
    return bw.check_distribution(law, draw, atol=0.06, min_draws=2**12, rng=0)


def normal(rng, n):
    return rng.normal(size=n)


def exponential(rng, n):
    return rng.exponential(size=n)


def one_of(*values):
    return lambda rng, n: [values[at] for at in rng.integers(len(values), size=n)]


def shifted(draw):
    return lambda rng, n: draw(rng, n) + (rng.random(n) < 0.5)


NUMBERS = {
    "frozen": (stats.expon(), exponential),
    "unfrozen": (stats.norm, normal),
    "a method that takes one number": (statistics.NormalDist(), normal),
    "a formula": (lambda x: 1 - np.exp(-x), exponential),
    "with if": (lambda x: 0 if x < 0 else 1 - math.exp(-x), exponential),
    "with a domain": (lambda x: min(math.sqrt(x), 1), lambda r, n: r.random(n) ** 2),
    "that turns complex": (lambda x: min(x, 1) ** 0.5, lambda r, n: r.random(n) ** 2),
    "mixed": (lambda x: stats.norm.cdf(x) * (x >= 0), lambda r, n: normal(r, n).clip(0)),
    "NaN between its values": (
        stats.hypergeom(30, 12, 6),
        lambda r, n: r.hypergeometric(12, 18, 6, n),
    ),
    "with halves": (
        stats.rv_discrete(values=([0, 0.5, 1], [1 / 3] * 3)),
        lambda r, n: r.integers(3, size=n) / 2,
    ),
    "fractions": ({0: Fraction(1, 2), 1: Fraction(1, 2)}, lambda r, n: r.integers(2, size=n)),
    "decimals": ({Decimal("0.1"): 0.5, Decimal("0"): 0.5}, lambda r, n: r.integers(2, size=n) / 10),
    "a vector of chances": ([0.5, 0, 0.5], lambda r, n: 2 * r.integers(2, size=n)),
    "rounded values": ({0.1: 0.5, 0.3: 0.5}, lambda r, n: 0.1 + 0.2 * r.integers(2, size=n)),
    "past the floats' digits": (
        {2**60: 0.5, 2**60 + 1: 0.5},
        lambda r, n: 2**60 + r.integers(2, size=n),
    ),
}
# Only newer releases of SciPy have these classes.
if hasattr(stats, "Normal"):
    NUMBERS["a law object"] = stats.Normal(), normal
    NUMBERS["a transformed law object"] = (
        stats.exp(stats.Normal()),
        lambda r, n: r.lognormal(size=n),
    )
if hasattr(stats, "Binomial"):
    binomial = stats.Binomial(n=5, p=0.3)
    NUMBERS["sloping between its values"] = binomial, lambda r, n: r.binomial(5, 0.3, n)


@pytest.mark.parametrize("name", NUMBERS)
def test_each_form_of_law_verifies_its_own_draws(name):
    assert checked(*NUMBERS[name])


@pytest.mark.parametrize("name", NUMBERS)
def test_each_form_of_law_refutes_other_draws(name):
    law, draw = NUMBERS[name]
    assert checked(law, shifted(draw)).verdict == "refuted"


def test_chance_between_two_whole_numbers_is_not_taken_for_the_next_ones():
    law, _ = NUMBERS["with halves"]
    assert checked(law, one_of(0, 1, 1)).verdict == "refuted"


@pytest.mark.parametrize(
    "values",
    [("a", "b"), (1, "a"), (None, 0), (Colour.RED, Colour.GREEN), (1, math.inf), ((0, 1), "no")],
)
def test_labels_are_whatever_a_dict_can_hold(values):
    law = dict.fromkeys(values, 0.5)
    assert checked(law, one_of(*values))
    assert checked(law, one_of(*values, values[0])).verdict == "refuted"


@pytest.mark.parametrize(
    "values",
    [tuple(Colour), (frozenset(), frozenset("a")), (None, 0), (((0, 1), 2), ((0,), (1, 2)))],
)
def test_labels_may_be_drawn_one_at_a_time(values):
    fair, biased = (
        one_at_a_time(lambda rng, p=p: values[int(rng.random() < p)]) for p in (0.5, 0.8)
    )
    for draw, verdict in ((fair, "verified"), (biased, "refuted")):
        assert checked(dict.fromkeys(values, 0.5), draw).verdict == verdict
        both = bw.check_same_distribution(draw, fair, atol=0.1, min_draws=2**12, rng=0)
        assert both.verdict == verdict


def test_a_row_is_one_label_where_the_labels_are_tuples():
    orders = dict.fromkeys(itertools.permutations(range(3)), 1 / 6)
    assert checked(orders, lambda rng, n: rng.permuted(np.tile([0, 1, 2], (n, 1)), axis=1))


def test_a_series_of_chances_is_a_law():
    assert checked(pd.Series(list("abab")).value_counts(normalize=True), one_of("b", "a"))


class Tensor:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize(
    "form",
    [list, tuple, pd.Series, pd.Categorical, pd.array, Tensor, np.ma.array]
    + [lambda x, kind=kind: x.astype(kind) for kind in ("?", "i1", "u8", "f2", "f4", "g", "O")],
)
def test_draws_are_anything_that_numpy_converts(form):
    result = checked({0: 0.5, 1: 0.5}, lambda rng, n: form(rng.integers(2, size=n)))
    plain = checked({0: 0.5, 1: 0.5}, lambda rng, n: rng.integers(2, size=n))
    assert result
    assert result.high == plain.high


@pytest.mark.parametrize(
    "form", [dict, pd.DataFrame, lambda columns: pd.DataFrame(columns).to_records(index=False)]
)
def test_coordinates_are_matched_to_their_laws_by_name(form):
    def draw(rng, n):
        return form({"wait": exponential(rng, n), "side": one_of("l", "r")(rng, n)})

    result = checked({"side": {"l": 0.5, "r": 0.5}, "wait": stats.norm()}, draw)
    verdicts = {part.name: part.verdict for part in result.components}
    assert verdicts == {"side": "verified", "wait": "refuted"}


@pytest.mark.parametrize(
    ("law", "draw", "names"),
    [
        ([stats.norm(), stats.expon()], lambda r, n: (normal(r, n), exponential(r, n)), ["0", "1"]),
        (
            stats.norm([[0], [5]]),
            lambda r, n: r.normal([[0], [5]], size=(n, 2, 1)),
            ["[0, 0]", "[1, 0]"],
        ),
        (stats.norm(), lambda r, n: {"m": r.normal(size=(n, 2))}, ["m[0]", "m[1]"]),
    ],
)
def test_several_coordinates_each_get_a_verdict(law, draw, names):
    result = checked(law, draw)
    assert result
    assert [part.name for part in result.components] == names


@pytest.mark.parametrize(
    ("law", "draw", "cause"),
    [
        (stats.norm.pdf, normal, "never falls"),
        (stats.norm.sf, normal, "never falls"),
        (lambda x: 2 * stats.norm.cdf(x), normal, r"must lie in \[0, 1\]"),
        (stats.gamma(-1), exponential, "parameters valid"),
        (stats.gamma, exponential, "its parameters first"),
        (lambda x: [0.1, 0.2], normal, "one chance for each x"),
        (normal, normal, "check_same_distribution"),
        (["a", "b"], normal, "dict of values with their chances"),
        ([0.5, 0.6], normal, "sum to 1.1"),
        (np.full(2**20 + 1, 1 / 2**20), normal, "up to 1,048,576 values"),
        (stats.multivariate_normal([0, 0]), normal, "joint law"),
        ({0: 0.5, 1: 0.4}, normal, "sum to 0.9"),
        ({0: 1.5, 1: -0.5}, normal, "1 has -0.5"),
        ({math.nan: 1}, normal, "NaN cannot be"),
        ([stats.norm()] * 3, lambda r, n: r.normal(size=(n, 2)), "3 law"),
        ({"a": stats.norm()}, lambda r, n: r.normal(size=(n, 2)), "1 law"),
        (stats.norm(), stats.norm(), "draw must be a function"),
        (stats.norm(), lambda r, n: np.zeros(n, "M8[s]"), "real numbers"),
        (stats.norm(), lambda r, n: [*normal(r, n - 1), None], "one is None"),
        (stats.norm(), one_of("1", "2"), "one is '[12]'"),
        (stats.norm(), lambda r, n: r.normal(size=(n, 300)), "256 coordinates"),
        (stats.poisson(3, 2**60), lambda r, n: 2**60 + r.poisson(3, n), "Subtract a constant"),
    ],
)
def test_bad_input_is_named(law, draw, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        checked(law, draw)


@pytest.mark.parametrize("band", [Band(0.05, 1e-4), Band(0, 0.01), Band(0.5, 1e-6)])
def test_a_step_of_the_scale_is_the_same_share_of_the_tolerance_everywhere(band):
    chances = np.array([1e-7, 1e-4, 0.02, 0.4, 0.7, 0.999])
    step = 1e-4 * band.allowed(chances)
    assert (
        band.scale(chances + step) - band.scale(chances)
    ) * MAX_GAP_IN_TOLERANCES == pytest.approx(1e-4, 1e-3)


@pytest.mark.parametrize(
    ("rtol", "atol", "band"),
    [(None, None, (0.05, 1e-4)), (0.1, None, (0.1, 1e-4)), (None, 0.01, (0, 0.01))],
)
def test_rtol_alone_keeps_the_default_atol_and_atol_alone_has_no_rtol(rtol, atol, band):
    assert Band().overridden(rtol, atol) == Band(*band)


@pytest.mark.parametrize(
    ("rtol", "atol", "cause"),
    [(0.1, 0, "atol above 0"), (5, None, "pass anything"), (0, 1e-9, "edges"), (-1, None, "rtol")],
)
def test_a_tolerance_that_cannot_work_is_refused(rtol, atol, cause):
    with pytest.raises(ValueError, match=cause):
        Band().overridden(rtol, atol)


@pytest.mark.parametrize("kind", ["whole rows", "rows of floats", "words"])
def test_the_hash_table_gives_each_draw_the_code_that_a_dict_does(kind):
    rng = np.random.default_rng(0)
    rows = rng.integers(-9, 9, (6000, 3)) * (0.5 if kind == "rows of floats" else 1)
    column = rows_as_labels(lambda rng, n: rows, rng, len(rows))
    if kind == "words":
        column = np.array([" ".join(map(str, row)) for row in rows])
    # Some labels share a slot, and about half of the draws are no label.
    codes = Codes({label: 1 + at for at, label in enumerate(set(column[:3000].tolist()))})
    assert codes.of(column).tolist() == [codes.get(label, 0) for label in column.tolist()]


def test_a_row_is_not_matched_to_a_label_that_its_dtype_would_round():
    column = rows_as_labels(lambda rng, n: np.array([[0, 1], [1, 1]]), None, 2)
    assert Codes({(0.5, 1): 1, (1.0, 1): 2}).of(column).tolist() == [0, 2]
