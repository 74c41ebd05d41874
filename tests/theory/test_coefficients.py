import numpy as np
import pytest

import bothways as bw
from bothways import theory
from tests.theory.catalogue import NOISES, X, Y

WITH_BASIS = [
    bw.Polynomial(3),
    bw.Step(2),
    bw.CubicSpline([0.3, 0.7]),
    bw.NaturalSpline([0.2, 0.3, 0.4]),
    bw.NaturalSpline([0.6, 0.8]),
    bw.LeastSquares(intercept=False),
    bw.Ridge(0.1, basis=bw.CubicSpline(1)),
]


@pytest.mark.parametrize("model", WITH_BASIS, ids=repr)
def test_coefficient_moments_follow_from_the_normal_equations(model):
    basis = theory.basis_matrix(model, X)
    penalty = getattr(model, "lam", 0) * np.diag(np.arange(basis.shape[1]) > 0)
    solve = np.linalg.solve(basis.T @ basis + penalty, basis.T)
    for noise, sigma in NOISES.values():
        moments = theory.coefficient_moments(bw.Problem(np.exp, bw.FixedDesign(X), noise), model)
        np.testing.assert_allclose(moments.mean, solve @ np.exp(X), rtol=1e-7)
        np.testing.assert_allclose(moments.covariance, solve @ sigma @ solve.T, rtol=1e-7)


@pytest.mark.parametrize("model", WITH_BASIS, ids=repr)
def test_the_basis_times_the_coefficients_is_the_prediction(model):
    at, fitted = np.linspace(-1, 2, 13), bw.fit(model, X, Y)
    np.testing.assert_allclose(
        theory.basis_matrix(model, X, at) @ fitted.coef, fitted.predict(at), rtol=1e-9
    )
    assert len(fitted.coef_names) == len(fitted.coef)


def test_the_bases_are_the_textbooks():
    x = [0, 3, 7, 9]
    assert theory.basis_matrix(bw.Step([3, 7]), x).tolist() == [
        [1, 0, 0],
        [1, 1, 0],
        [1, 0, 1],
        [1, 0, 1],
    ]
    assert theory.basis_matrix(bw.CubicSpline([4]), x, at=6).tolist() == [[1, 6, 36, 216, 8]]
    assert theory.basis_matrix(bw.NaturalSpline([3]), x, at=6).tolist() == [
        [1, 6, 216 / 9 - 27 / 6]
    ]


def test_the_ridge_slope_has_the_sandwich_variance():
    problem = bw.Problem(lambda x: 2 * x, bw.FixedDesign([-1, 0, 1]), bw.Normal(sd=1))
    moments = theory.coefficient_moments(problem, bw.Ridge(1))
    assert moments.mean.tolist() == [0, pytest.approx(4 / 3)]
    assert moments.covariance.diagonal() == pytest.approx([1 / 3, 2 / 9])
    assert "0.222222" in repr(moments)


def test_a_coefficient_that_the_truth_lacks_has_mean_exactly_zero():
    problem = bw.Problem(lambda x: 1 + x + 1e-11 * x**3, bw.FixedDesign(X), bw.Normal(sd=1))
    mean = theory.coefficient_mean(problem, bw.Polynomial(3))
    np.testing.assert_allclose(mean, [1, 1, 0, 1e-11], rtol=1e-3)
