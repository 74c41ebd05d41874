"""Stored draws in the checks of laws, two samples, p-values and quantiles."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bothways as bw
from bothways.checks.sources import Stored

WORDS = np.array([f"w{index:03}" for index in range(800)])


def uniform(n, seed=0):
    return np.random.default_rng(seed).random(n)


def words(u, size):
    return WORDS[(size * u).astype(int)]


def frame(u):
    return pd.DataFrame({"x": u, "side": words(1000 * u % 1, 2)})


CHECKS = {
    "a law": lambda u, **o: bw.check_distribution(stats.expon(), -np.log(u), **o),
    "a formula": lambda u, **o: bw.check_distribution(np.square, pd.Series(u**0.5), **o),
    "whole numbers": lambda u, **o: bw.check_distribution([0.05] * 20, list(u // 0.05), **o),
    "a frame": lambda u, **o: bw.check_distribution(
        {"side": {"w000": 0.5, "w001": 0.5}, "x": stats.uniform()}, frame(u), **o
    ),
    "p-values": bw.check_p_values,
    "two samples": lambda u, **o: bw.check_same_distribution(u, uniform(len(u), 9), **o),
    "two of labels": lambda u, **o: bw.check_same_distribution(
        words(u, 10), words(uniform(len(u), 9), 10), **o
    ),
    "rows and a sampler": lambda u, **o: bw.check_same_distribution(
        u, lambda r, n: r.random(n), **o
    ),
    "a sampler and rows": lambda u, **o: bw.check_same_distribution(
        lambda r, n: r.random(n), u, **o
    ),
    "a median": lambda u, atol=1e-3, **o: bw.check_quantile(0.5, u, 0.5, atol=atol, **o),
}
"""Each claim is right if u is uniform."""


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("rows", [300, 3000])
def test_too_few_rows_are_told_a_tolerance_that_they_do_verify(name, rows):
    check = partial(CHECKS[name], uniform(rows, rows), rng=0)
    short = check()
    assert short.verdict == "inconclusive"
    (atol,) = map(float, re.findall(r"do verify it with atol=(0\.\d+)", short.reason))
    assert check(atol=atol)
    assert not check(atol=atol / 2)


@pytest.mark.parametrize("name", CHECKS)
def test_wrong_rows_are_refuted(name):
    assert CHECKS[name](uniform(3000) ** 3, atol=0.05, rng=0).verdict == "refuted"


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("spoil", [np.sort, lambda u: u.repeat(3)], ids=["sorted", "repeated"])
def test_sorted_or_dependent_rows_are_an_error(name, spoil):
    with pytest.raises(ValueError, match="sorted, or are not independent"):
        CHECKS[name](spoil(uniform(2000)), atol=0.2, rng=0)


def test_so_are_sorted_labels_of_which_the_pilot_meets_none_again():
    with pytest.raises(ValueError, match="sorted, or are not independent"):
        bw.check_same_distribution(words(uniform(8000), 800), WORDS.repeat(10), atol=0.2, rng=0)


@pytest.mark.parametrize("name", CHECKS)
def test_every_row_is_used_once_and_only_the_pilots_do_not_count(name, monkeypatch):
    taken, take = {}, Stored.__call__

    def noted(self, rng, n):
        taken.setdefault(self, []).extend(range(self.used, self.used + n))
        return take(self, rng, n)

    monkeypatch.setattr(Stored, "__call__", noted)
    result = CHECKS[name](uniform(803), atol=0.3, rng=0)
    assert max(taken.values(), key=len) == list(range(803))
    assert 803 * 7 // 8 <= result.draws < 803


def test_an_impossible_row_refutes_even_among_those_of_the_pilot():
    rows = np.r_[1.5, uniform(999)]
    assert "1.5, which the law" in bw.check_distribution(stats.uniform(), rows, atol=0.2).reason
    assert "1.5, which lies outside" in bw.check_p_values(rows, atol=0.2).reason


def test_two_stored_samples_may_depend_on_each_other_row_by_row():
    u = uniform(4000)
    stored = bw.check_same_distribution(u < 0.5, u > 0.5, atol=0.12, rng=0)
    assert stored
    assert bw.check_same_distribution(u, u, atol=0.2, rng=0).estimate.value == 0
    # With both samples' noise going one way, the margin must be twice one sample's.
    assert (
        0.12 * (stored.high - stored.estimate.value) > 2 * (np.log(1000) / 2 / stored.draws) ** 0.5
    )


def test_a_kernel_may_start_from_stored_draws():
    assert bw.check_invariant(lambda rng, x: 1 - x, uniform(2003), 1, atol=0.2, rng=0)
