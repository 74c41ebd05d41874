from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bothways as bw
from bothways import sims, strategies
from bothways.sims.sampling import random_subsets
from bothways.sims.subsets import SubsetFits, sorted_predictions
from bothways.spec import UndeterminedFit
from bothways.testing import assert_probability
from tests.sims import twins


@pytest.mark.slow
@settings(max_examples=4 * settings().max_examples)
@given(strategies.problems(), st.data())
def test_updating_the_gram_matrix_equals_refitting_each_subset(problem, data):
    model = data.draw(strategies.models(problem.design, strategies.LINEAR_KINDS))
    at = data.draw(strategies.points(problem.design))
    x, y = sims.sample(problem, rng=0)
    x, left_out = x.reshape(len(y), -1), np.arange(4)[:, None]
    kept = np.array([np.delete(np.arange(len(y)), row) for row in left_out])
    slow = np.array([twins.predict(model, x[rows], y[rows], np.r_[at, x]) for rows in kept])
    fits, close = SubsetFits(model, x, y), {"rtol": 1e-6, "atol": 1e-6}
    assert_allclose(fits.predict(kept, at), slow[:, : len(at)], **close)
    assert_allclose(fits.predict(left_out, without=True), slow[:, len(at) :], **close)


def test_a_subset_that_lacks_a_category_is_refitted_as_if_encoded_alone():
    rng = np.random.default_rng(0)
    x, y = np.c_[rng.normal(size=9), np.eye(3)[[0, 0, 0, 0, 1, 1, 1, 1, 2]]], rng.normal(size=9)
    slow = twins.predict(bw.Ridge(0), x[:8, :3], y[:8], x[:, :3])
    assert_allclose(
        SubsetFits(bw.Ridge(0), x, y).predict(np.array([[8], [0]]), without=True)[0], slow
    )
    with pytest.raises(UndeterminedFit):
        SubsetFits(bw.LeastSquares(), x, y).predict(np.array([[8], [0]]), without=True)


def test_leaving_out_a_row_of_extreme_leverage_costs_no_accuracy():
    x = np.r_[np.arange(9.0), 1e9][:, None]
    fits = SubsetFits(bw.LeastSquares(), x, np.r_[2 * x[:9, 0], 0])
    assert_allclose(fits.predict(np.array([[9], [0]]), np.array([[4.0]]), without=True)[0], 8)


@pytest.mark.parametrize("kind", [bw.Step, bw.CubicSpline, bw.NaturalSpline])
def test_sums_of_powers_between_the_knots_give_the_fit_in_the_textbooks_basis(kind):
    rng = np.random.default_rng(0)
    x, y, at = np.sort(rng.uniform(0, 5, 60)), rng.normal(size=60), np.linspace(-1, 6, 15)
    slow = twins.predict(kind(3), x[:, None], y, at[:, None])
    assert_allclose(sorted_predictions(kind(3), x[:, None], y, at[:, None]), slow, atol=1e-8)


@given(st.integers(1, 30), st.sampled_from([20, 300]), st.data())
def test_a_random_subset_has_distinct_rows(rows, count, data):
    size = data.draw(st.integers(0, rows))
    for subset in random_subsets(np.random.default_rng(0), rows, size, count):
        assert len(subset) == size
        assert not Counter(subset) - Counter(range(rows))


@pytest.mark.parametrize("at_once", [100, 10_000])
def test_every_subset_is_equally_likely(at_once):
    pairs = [2**i + 2**j for i in range(5) for j in range(i)]

    def which(rng, n):
        return (2 ** random_subsets(rng, 5, 2, n)).sum(axis=1)[:, None] == pairs

    assert_probability(np.full(10, 0.1), sims.draws.in_batches(which, at_once), rtol=0.05)


@pytest.mark.parametrize("size", [3, 8])
def test_the_subsets_are_those_that_the_members_fit(size):
    y = 2.0 ** np.arange(10)
    members = sims.Subsampling(bw.Polynomial(0), y, y, 0, size)
    subsets = members.subsets(np.random.default_rng(0), 5)
    assert_allclose(members.predictions(np.random.default_rng(0), 5)[:, 0], y[subsets].mean(axis=1))
