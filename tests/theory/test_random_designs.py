import json

import numpy as np
import pytest
from scipy import integrate, special, stats

import bothways as bw
from bothways import theory
from bothways.theory.random_designs import inverse_spread_moments

NOISE = bw.Normal(sd=0.5)


def gaussian(n, p, intercept=0, cov=None):
    design = bw.GaussianDesign(n=n, p=p, cov=cov)
    return bw.Problem(lambda x: intercept + x @ np.arange(1, p + 1), design, NOISE)


def test_the_line_and_the_cubic_on_uniform_inputs_match_the_reference(reference):
    exact = json.loads((reference / "exact.json").read_text())
    design, noise = bw.UniformDesign(-1, 1, n=200), bw.Normal(sd=0.1)
    line = theory.coefficient_moments(bw.Problem(lambda x: x, design, noise), bw.Polynomial(1))
    variances = [exact[f"least-squares/line/{name}-variance"] for name in ("intercept", "slope")]
    np.testing.assert_allclose(line.covariance, np.diag(variances), rtol=1e-7)
    np.testing.assert_allclose(line.mean, [0, 1], rtol=1e-14)
    cubic = bw.Problem(lambda x: x * (1 - x**2), design, noise)
    np.testing.assert_allclose(
        theory.coefficient_mean(cubic, bw.Polynomial(3)), [0, 1, 0, -1], rtol=1e-13
    )


@pytest.mark.slow
@pytest.mark.parametrize("n", [4, 5, 12, 200])
def test_the_inverse_spread_matches_its_double_integral_of_error_functions(n):
    def inner(log_t):
        t = np.exp(log_t)
        width = 1 / np.sqrt(t)
        edges = np.unique(np.clip(1 + width * np.arange(-8, 8.01, 0.125), 0, None))
        nodes, weights = np.polynomial.legendre.leggauss(20)
        half = np.diff(np.r_[0, edges])[:, None] / 2
        u = edges[:, None] - half * (nodes + 1)
        g = (
            np.sqrt(np.pi)
            * width
            / 4
            * (special.erf((1 - u) / width) + special.erf((1 + u) / width))
        )
        mass = 2 * t * np.sqrt(t * n / np.pi) * g**n * half * weights
        # By parts, x̄² becomes u² − 1/(2tn) under the integral.
        return np.array([mass.sum(), np.sum(mass * (u**2 - 1 / (2 * t * n)))])

    expected = integrate.trapezoid([inner(v) for v in np.arange(-22, 45, 0.25)], dx=0.25, axis=0)
    np.testing.assert_allclose(inverse_spread_moments(n), expected, rtol=1e-6)


def test_the_inverse_spread_has_its_expansion_for_many_rows():
    inverse, mean_square = inverse_spread_moments(10**6)
    assert inverse == pytest.approx(3e-6 * (1 + 1.8e-6), rel=1e-9)
    assert mean_square == pytest.approx(1e-12, rel=1e-5)


def test_a_line_on_any_interval_is_a_rescaling_of_one_on_the_unit_interval():
    unit, moved = (
        bw.Problem(lambda x: 1 - 2 * x, bw.UniformDesign(*ends, n=9), NOISE)
        for ends in [(-1, 1), (2, 8)]
    )
    model = bw.Polynomial(1)
    variance = theory.decompose(unit, model, at=2).variance
    moments = theory.coefficient_moments(moved, model)
    assert theory.decompose(moved, model, at=11).variance == pytest.approx(variance)
    assert [1, 11] @ moments.covariance @ [1, 11] == pytest.approx(variance)
    assert moments.mean == pytest.approx([1, -2])
    assert theory.training_error(moved, model) == pytest.approx(0.25 * 7 / 9)
    inverse, mean_square = inverse_spread_moments(9)
    averaged = theory.decompose(moved, model, moved.design)
    assert (averaged.bias2, averaged.variance) == (
        0,
        pytest.approx((1 / 9 + mean_square + inverse / 3) / 4),
    )


@pytest.mark.parametrize("rho", [0, 0.7, -0.7])
def test_the_mean_varies_with_the_truth_and_the_noise(rho):
    noise = bw.Normal(sd=lambda x: x, correlation=bw.AR1(rho))
    problem = bw.Problem(lambda x: x**2, bw.UniformDesign(0, 1, n=3), noise)
    variance = (4 / 45 + 1 / 3) / 3 + (4 * rho + 2 * rho**2) / 4 / 9
    result = theory.decompose(problem, bw.Polynomial(0), at=1)
    assert [result.pointwise.bias[0], result.variance] == pytest.approx(
        [-2 / 3, variance], rel=1e-10
    )
    assert theory.training_error(problem, bw.Polynomial(0)) == pytest.approx(
        4 / 45 + 1 / 3 - variance
    )


def test_least_squares_on_gaussian_rows_has_the_mean_of_an_inverse_wishart():
    cov = np.eye(3) + 0.4
    problem = gaussian(12, 3, cov=cov)
    through_origin = theory.coefficient_moments(problem, bw.LeastSquares(intercept=False))
    np.testing.assert_allclose(
        through_origin.covariance, 0.25 * stats.invwishart(12, np.linalg.inv(cov)).mean()
    )
    # Stein's prediction error for a fit with an intercept.
    stein = 0.25 * (1 + 1 / 12) * (12 - 2) / (12 - 3 - 2)
    assert theory.decompose(
        gaussian(12, 3, 5, cov), bw.LeastSquares(), problem.design
    ).error == pytest.approx(stein)
    assert theory.training_error(problem, bw.LeastSquares()) == pytest.approx(0.25 * 8 / 12)


def test_an_intercept_that_the_model_lacks_is_bias_and_acts_as_noise():
    problem = gaussian(12, 3, intercept=2)
    result = theory.decompose(problem, bw.LeastSquares(intercept=False), problem.design)
    assert [result.bias2, result.variance] == pytest.approx([4, 4.25 * 3 / 8])


@pytest.mark.parametrize(
    ("problem", "model"),
    [
        (gaussian(4, 3), bw.LeastSquares(intercept=False)),
        (gaussian(5, 3), bw.LeastSquares()),
        (gaussian(3, 1), bw.Polynomial(1)),
        (gaussian(2, 3), bw.Ridge(0, intercept=False)),
        (bw.Problem(lambda x: x, bw.UniformDesign(0, 1, n=3), NOISE), bw.Polynomial(1)),
    ],
)
def test_the_variance_is_infinite_with_too_few_spare_rows(problem, model):
    for at in (problem.design, np.ones(problem.design.p)):
        result = theory.decompose(problem, model, at)
        assert result.variance == result.error == np.inf
        assert np.isfinite(result.bias2)


@pytest.mark.parametrize(
    ("n", "p", "lam"), [(9, 4, 2), (5, 5, 0.1), (3, 8, 1), (3, 8, 0), (6, 1, 1)]
)
def test_ridge_bias_and_variance_add_up_to_the_ridge_risk(n, p, lam):
    problem, model = gaussian(n, p), bw.Ridge(lam, intercept=False)
    norm = np.linalg.norm(np.arange(1, p + 1))
    risk = theory.ridge_risk(n=n, p=p, lam=lam, coef_norm=norm, noise_sd=0.5)
    result = theory.decompose(problem, model, problem.design)
    assert result.bias2 == pytest.approx((norm * (1 - risk.df / p)) ** 2, rel=1e-10)
    assert result.error == pytest.approx(risk.test_mse, rel=1e-10)
    assert theory.training_error(problem, model) == pytest.approx(risk.train_mse, rel=1e-10)


def test_with_one_row_ridge_varies_along_the_truth_as_a_chi_square_times_a_beta():
    p, lam = 4, 1.5
    design = bw.GaussianDesign(n=1, p=p)
    problem = bw.Problem(lambda x: x[:, 0], design, bw.Normal(sd=0))
    share = [stats.chi2(p).expect(lambda x, k=k: (x / (x + lam)) ** k) for k in (1, 2)]
    beta = stats.beta(1 / 2, (p - 1) / 2)
    expected = share[1] * beta.moment(2) - (share[0] * beta.mean()) ** 2
    covariance = theory.coefficient_moments(problem, bw.Ridge(lam, intercept=False)).covariance
    assert covariance[0, 0] == pytest.approx(expected, rel=1e-8)


UNIFORM = bw.UniformDesign(0, 1, n=20)


@pytest.mark.parametrize(
    ("problem", "model"),
    [
        (bw.Problem(lambda x: x, UNIFORM, NOISE), bw.Step([0.5])),
        (bw.Problem(lambda x: x, UNIFORM, NOISE), bw.Polynomial(2)),
        (bw.Problem(lambda x: x, UNIFORM, NOISE), bw.Ridge(1)),
        (bw.Problem(lambda x: x + (x > 0.999), UNIFORM, NOISE), bw.Polynomial(1)),
        (bw.Problem(lambda x: x, UNIFORM, bw.Normal(sd=np.exp)), bw.Polynomial(1)),
        (gaussian(9, 2), bw.Ridge(1)),
        (gaussian(9, 2, cov=2 * np.eye(2)), bw.Ridge(1, intercept=False)),
    ],
)
def test_a_random_design_without_a_closed_form_points_to_both_ways_out(problem, model):
    with pytest.raises(theory.NoClosedForm, match=r"sims\.decompose.*FixedDesign"):
        theory.decompose(problem, model, problem.design)


def test_the_mean_of_a_polynomial_needs_a_truth_in_its_span():
    with pytest.raises(theory.NoClosedForm, match="not a polynomial of degree 3"):
        theory.coefficient_mean(bw.Problem(np.sin, UNIFORM, NOISE), bw.Polynomial(3))
    years = bw.Problem(lambda x: (x - 2010) ** 2, bw.UniformDesign(2000, 2020, n=9), NOISE)
    np.testing.assert_allclose(
        theory.coefficient_mean(years, bw.Polynomial(3)), [2010**2, -4020, 1, 0], rtol=1e-10
    )


def test_ridge_also_takes_a_missing_intercept_for_noise():
    problem = gaussian(1, 1, intercept=2)
    # With one row, β̂ = x·(2 + x + ε) / (x² + λ).
    mean = stats.chi2(1).expect(lambda s: s / (s + 3))
    square = stats.chi2(1).expect(lambda s: s * (4 + s + 0.25) / (s + 3) ** 2)
    moments = theory.coefficient_moments(problem, bw.Ridge(3, intercept=False))
    assert moments.covariance[0, 0] == pytest.approx(square - mean**2, rel=1e-7)
