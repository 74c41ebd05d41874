from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bothways as bw
from bothways import theory
from bothways.spec import UndeterminedFit
from tests.theory.catalogue import X, Y


@given(st.integers(1, 9), st.integers(0, 1000))
def test_the_ambiguity_is_what_averaging_gains(members, seed):
    predictions = np.random.default_rng(seed).normal(size=(members, len(Y)))
    gain = np.mean((predictions - Y) ** 2) - np.mean((predictions.mean(axis=0) - Y) ** 2)
    assert theory.ambiguity(predictions) == pytest.approx(gain, abs=1e-13)


@pytest.mark.parametrize("members", [1, 2, 4])
def test_the_expectations_are_the_averages_over_every_possible_ensemble(members):
    values, y = np.array([0.0, 1, 5]), 3
    ensembles = np.array(list(product(values, repeat=members)))
    a, b = (values.mean() - y) ** 2, values.var()
    assert theory.expected_ambiguity(b, members) == pytest.approx(
        theory.ambiguity(ensembles[..., None]).mean()
    )
    assert theory.expected_ensemble_error(a, b, members) == pytest.approx(
        np.mean((ensembles.mean(axis=1) - y) ** 2)
    )


def test_an_ensemble_predicts_the_mean_of_its_members():
    subsets, member = np.array([[0, 1, 2, 2, 5], [3, 4, 5, 9, 9]]), bw.Polynomial(2)
    expected = np.mean([bw.fit(member, X[rows], Y[rows]).predict(X) for rows in subsets], axis=0)
    np.testing.assert_allclose(bw.fit(bw.Ensemble(member, subsets), X, Y).predict(X), expected)


def test_an_undetermined_member_is_named():
    with pytest.raises(UndeterminedFit, match="subset 1"):
        bw.fit(bw.Ensemble(bw.Polynomial(1), [[0, 1], [2, 2]]), X, Y)
