import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import gaussian_process, neighbors

import bothways as bw
from bothways import theory
from tests.theory.catalogue import N, X, Y, refitted_residuals


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_local_regression_solves_its_weighted_normal_equations(degree):
    x, at = [0, 1, 3, 4, 7, 8, 12, 20], sp.Rational(9, 2)
    edge = sorted(abs(each - at) for each in x)[5]
    w = sp.diag(*(max(1 - (abs(each - at) / edge) ** 3, 0) ** 3 for each in x))
    b = sp.Matrix([[(each - at) ** power for power in range(degree + 1)] for each in x])
    exact = np.array(((b.T * w * b).inv() * b.T * w)[0, :], float)
    found = theory.weights(bw.LocalRegression(0.75, degree=degree), x, 4.5)
    assert_allclose(found, exact, atol=1e-13)


def test_nearest_neighbours_are_scikit_learns_where_nothing_is_tied():
    x, at = np.split(np.random.default_rng(0).normal(size=(N + 9, 3)), [N])
    fitted = bw.fit(bw.NearestNeighbors(4), x, Y)
    np.testing.assert_allclose(
        fitted.predict(at), neighbors.KNeighborsRegressor(4).fit(x, Y).predict(at)
    )
    assert fitted.df == N / 4


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(1, N - 1))
def test_rows_tied_at_the_kth_distance_share_the_remaining_weight(seed, p, k):
    x, at = np.split(np.random.default_rng(seed).integers(0, 4, (N + 5, p)) / 2, [N])
    distance = np.sum((at[:, None] + 0.25 - x) ** 2, axis=2)
    radius = np.sort(distance)[:, [k - 1]]
    closer, tied = distance < radius, distance == radius
    expected = (closer + tied * ((k - closer.sum(axis=1)) / tied.sum(axis=1))[:, None]) / k
    model = bw.NearestNeighbors(k)
    np.testing.assert_allclose(theory.weights(model, x, at + 0.25), expected, atol=1e-15)
    np.testing.assert_allclose(
        theory.leave_one_out(model, x, Y), refitted_residuals(model, x, Y), atol=1e-13
    )
    assert theory.degrees_of_freedom(model, x) == pytest.approx(
        np.trace(theory.weights(model, x, x))
    )


@pytest.mark.parametrize(("kernel", "nu"), [("gaussian", np.inf), ("exponential", 0.5)])
def test_kernel_ridge_is_the_mean_of_a_gaussian_process(kernel, nu):
    x, y, at = X.reshape(10, 2), Y[:10], Y.reshape(10, 2)
    process = gaussian_process.GaussianProcessRegressor(
        gaussian_process.kernels.Matern(0.7, nu=nu), alpha=0.1, optimizer=None
    )
    fitted = bw.fit(bw.KernelRidge(0.1, length_scale=0.7, kernel=kernel), x, y)
    np.testing.assert_allclose(fitted.predict(at), process.fit(x, y).predict(at), atol=1e-12)


def test_kernel_ridge_is_refused_by_its_condition_number_and_not_by_its_penalty():
    with pytest.raises(bw.UndeterminedFit, match="raise lam above 2e-09"):
        theory.degrees_of_freedom(bw.KernelRidge(1e-9), X)
    far_apart = 100 * np.arange(5)
    assert theory.degrees_of_freedom(bw.KernelRidge(1e-30), far_apart) == pytest.approx(5)


@pytest.mark.parametrize("lam", [1e-3, 1e3, 1e15])
def test_kernel_ridges_leverages_keep_their_digits_under_any_penalty(lam):
    values, vectors = np.linalg.eigh(np.exp(-np.abs(X[:, None] - X)))
    found = theory.leverages(bw.KernelRidge(lam, kernel="exponential"), X)
    assert_allclose(found, vectors**2 @ (values / (values + lam)), rtol=1e-10)


def test_kernel_ridge_has_a_row_limit():
    with pytest.raises(ValueError, match="at most 5,000 rows"):
        theory.degrees_of_freedom(bw.KernelRidge(1), np.arange(5001))


def test_a_point_too_remote_to_have_a_nearest_row_is_refused():
    with pytest.raises(ValueError, match="rounding hides"):
        bw.fit(bw.NearestNeighbors(1), X, Y).predict(1e20)
