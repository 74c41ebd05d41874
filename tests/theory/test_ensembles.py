import math
from itertools import product

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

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


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("x", [[0, 1, 3, 7], [1, 1, 3, 7]])
def test_the_bagged_neighbour_is_the_average_over_every_resample(x, size):
    members = []
    for rows in product(range(4), repeat=size):
        least = min(abs(x[row] - 2) for row in rows)
        nearest = [row for row in rows if abs(x[row] - 2) == least]
        members.append([sp.Rational(nearest.count(row), len(nearest)) for row in range(4)])
    w, truth = sp.Matrix(members), sp.Matrix(x)
    sigma = sp.Matrix(4, 4, lambda i, j: sp.Rational(1, 2) ** abs(i - j))
    mean = sp.ones(1, w.rows) * w / w.rows
    among = ((w.T * w / w.rows - mean.T * mean) * (sigma + truth * truth.T)).trace()
    problem = bw.Problem(lambda x: x, bw.FixedDesign(x), bw.Normal(sd=1, correlation=bw.AR1(0.5)))
    three, all_ = (bw.Bagged(bw.NearestNeighbors(1), count, size=size) for count in (3, math.inf))
    assert_allclose(theory.weights(all_, x, 2), np.array(mean, float), rtol=1e-12)
    variance = float((mean * sigma * mean.T)[0] + among / 3)
    assert theory.decompose(problem, three, 2).variance == pytest.approx(variance, rel=1e-12)


@pytest.mark.parametrize(("n", "size"), [(1, 1), (4, 2), (10**12, 10**12), (10**12, 3)])
def test_the_chance_of_a_row_in_a_resample_keeps_its_digits(n, size):
    with mp.workdps(40):
        exact = float(1 - (1 - mp.mpf(1) / n) ** size)
    assert theory.chance_in_resample(n, size) == pytest.approx(exact, rel=1e-14, abs=0)


def test_the_variance_of_an_average_is_the_mean_of_the_covariances():
    covariance = sp.Matrix(5, 5, lambda i, j: 3 * (1 if i == j else sp.Rational(1, 4)))
    assert theory.variance_of_average(3, 0.25, 5) == pytest.approx(float(sum(covariance) / 25))
    with pytest.raises(ValueError, match=r"from -0\.25 to 1"):
        theory.variance_of_average(3, -0.5, 5)
