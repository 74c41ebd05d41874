import math
from fractions import Fraction
from itertools import product

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from sklearn.neighbors import KNeighborsRegressor

import bothways as bw
from bothways import theory
from tests.theory.catalogue import MODELS, NOISES, X

THREE_POINTS = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))


def terms(result):
    return [result.bias2, result.variance, result.noise, result.error]


@pytest.mark.parametrize(
    ("degree", "bias2", "variance", "train"),
    [(0, 9, 1 / 3, 4 / 3), (1, 0, 29 / 6, 1 / 3), (2, 0, 109, 0)],
)
def test_three_points_have_the_textbook_terms_with_exact_zeros(degree, bias2, variance, train):
    model = bw.Polynomial(degree)
    found = [
        *terms(theory.decompose(THREE_POINTS, model, at=5)),
        theory.training_error(THREE_POINTS, model),
    ]
    np.testing.assert_allclose(found, [bias2, variance, 1, bias2 + variance + 1, train], rtol=1e-13)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_bias_and_variance_are_the_moments_of_the_weighted_sum(model):
    at = np.array([0, 0.31, 0.5, 1.2])
    w = theory.weights(model, X, at)
    for noise, sigma in NOISES.values():
        result = theory.decompose(bw.Problem(np.exp, bw.FixedDesign(X), noise), model, at)
        bias, variance = w @ np.exp(X) - np.exp(at), np.diag(w @ sigma @ w.T)
        error = bias**2 + variance + (noise.sd(at) if callable(noise.sd) else noise.sd) ** 2
        np.testing.assert_allclose(result.pointwise.bias, bias, atol=1e-11)
        np.testing.assert_allclose(result.pointwise.variance, variance, rtol=1e-10)
        np.testing.assert_allclose(result.pointwise.error, error, rtol=1e-10)
        assert result.error == pytest.approx(error.mean(), rel=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_average_over_an_interval_is_the_limit_of_averages_over_points(model):
    problem = bw.Problem(np.exp, bw.FixedDesign(X), NOISES["ar1"][0])
    averaged = theory.decompose(problem, model, bw.UniformDesign(-0.1, 1, n=1))
    midpoints = -0.1 + 1.1 * (np.arange(20_000) + 0.5) / 20_000
    assert averaged.pointwise is None
    assert terms(averaged) == pytest.approx(
        terms(theory.decompose(problem, model, midpoints)), rel=5e-4
    )


def test_the_average_over_an_interval_matches_sympy_across_a_knot_and_a_jump_in_the_truth():
    t, xs, jump = sp.Symbol("t"), range(7), sp.Rational(37, 9)

    def row(x, beyond):
        return sp.Matrix([[1, x, x**2, x**3, (x - sp.Rational(5, 2)) ** 3 * beyond]])

    design = sp.Matrix([row(sp.Integer(x), int(x > 2.5)) for x in xs])
    solve = (design.T * design).inv() * design.T
    truth = sp.Matrix([x**4 + 50 * int(x > 37 / 9) for x in xs])
    bias2 = variance = 0
    for low, high, beyond, step in [
        (-1, sp.Rational(5, 2), 0, 0),
        (sp.Rational(5, 2), jump, 1, 0),
        (jump, 7, 1, 50),
    ]:
        w = row(t, beyond) * solve
        bias2 += sp.Poly(((w * truth)[0] - t**4 - step) ** 2, t).integrate().eval(high)
        bias2 -= sp.Poly(((w * truth)[0] - t**4 - step) ** 2, t).integrate().eval(low)
        antiderivative = sp.Poly((w * w.T)[0], t).integrate()
        variance += antiderivative.eval(high) - antiderivative.eval(low)
    problem = bw.Problem(
        lambda x: x**4 + 50 * (x > 37 / 9), bw.FixedDesign(list(xs)), bw.Normal(sd=1)
    )
    result = theory.decompose(problem, bw.CubicSpline([2.5]), bw.UniformDesign(-1, 7, n=1))
    assert [result.bias2, result.variance] == pytest.approx(
        [float(bias2 / 8), float(variance / 8)], rel=1e-9
    )


def test_a_bin_far_narrower_than_any_panel_still_counts():
    problem = bw.Problem(
        lambda x: 0, bw.FixedDesign([0.1, 0.2, 0.30000005, 0.7, 0.9]), bw.Normal(sd=1)
    )
    result = theory.decompose(problem, bw.Step([0.3, 0.3000001]), bw.UniformDesign(0, 1, n=1))
    assert result.variance == pytest.approx(0.5 + 0.5e-7, rel=1e-12)


def test_the_average_over_a_gaussian_matches_mpmath():
    problem = bw.Problem(np.abs, bw.FixedDesign([[-1], [1], [2]]), bw.Normal(sd=np.cosh))
    result = theory.decompose(problem, bw.Step([0.3]), bw.GaussianDesign(n=1, p=1, cov=[[2]]))

    def mean(function):
        return float(
            mp.quad(lambda x: function(x) * mp.npdf(x, 0, 2**0.5), [-40, -8, 0, 0.3, 8, 40])
        )

    assert result.bias2 == pytest.approx(
        mean(lambda x: ((1 if x < 0.3 else 1.5) - abs(x)) ** 2), rel=1e-9
    )
    assert result.noise == pytest.approx((1 + np.exp(4)) / 2, rel=1e-9)


def test_the_average_is_the_same_far_from_zero():
    def error(origin):
        design = bw.FixedDesign(origin + np.arange(9))
        problem = bw.Problem(lambda x: np.sin(x - origin), design, bw.Normal(sd=1))
        return theory.decompose(
            problem, bw.Polynomial(3), bw.UniformDesign(origin, origin + 8, n=1)
        ).error

    assert error(1e9) == pytest.approx(error(0), rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "truth", [lambda x: 1 / x, lambda x: np.sin(1e9 * x)], ids=["pole", "rough"]
)
def test_an_average_that_does_not_converge_is_refused(truth):
    problem = bw.Problem(truth, bw.FixedDesign([0.5, 1]), bw.Normal(sd=1))
    with pytest.raises(ValueError, match="did not converge"):
        theory.decompose(problem, bw.Polynomial(0), bw.UniformDesign(0, 1, n=1))


@pytest.mark.parametrize(
    "model", [bw.LeastSquares(), bw.Ridge(2), bw.Ridge(2, intercept=False)], ids=repr
)
def test_the_average_over_gaussian_rows_follows_from_the_coefficients(model):
    x, cov = np.random.default_rng(0).normal(1, 1, (9, 3)), np.eye(3) + 0.5
    problem = bw.Problem(lambda x: 2 + x @ [1, -2, 0], bw.FixedDesign(x), bw.Normal(sd=2))
    moments, used = theory.coefficient_moments(problem, model), slice(not model.intercept, None)
    second = np.block([[1, np.zeros((1, 3))], [np.zeros((3, 1)), cov]])
    miss = np.r_[[0] * (not model.intercept), moments.mean] - [2, 1, -2, 0]
    result = theory.decompose(problem, model, bw.GaussianDesign(n=1, p=3, cov=cov))
    assert result.bias2 == pytest.approx(miss @ second @ miss, rel=1e-10)
    assert result.variance == pytest.approx(
        np.trace(second[used, used] @ moments.covariance), rel=1e-10
    )


@pytest.mark.parametrize(
    "truth",
    [
        lambda x: x[:, 0] * x[:, 1],
        lambda x: x[:, 0] + 1e-9 * x[:, 1] ** 3,
        lambda x: np.minimum(x[:, 0], 6),
        lambda x: x[:, 0] + np.sin(2 * np.pi * x[:, 1]),
    ],
    ids=["product", "faint cubic", "clipped far out", "periodic"],
)
def test_a_truth_that_is_linear_only_where_it_was_probed_is_not_taken_for_linear(truth):
    problem = bw.Problem(truth, bw.FixedDesign(X.reshape(10, 2)), bw.Normal(sd=1))
    with pytest.raises(theory.NoClosedForm, match=r"sims\.decompose"):
        theory.decompose(problem, bw.LeastSquares(), bw.GaussianDesign(n=1, p=2))


@pytest.mark.parametrize(
    "model", [KNeighborsRegressor(1), KNeighborsRegressor(1, weights=np.exp), "line"]
)
def test_a_model_without_weights_is_sent_to_sims(model):
    with pytest.raises(TypeError, match=r"weights\(x, at\).*sims\.decompose"):
        theory.decompose(THREE_POINTS, model, at=5)


def test_a_small_bias_survives_a_truth_that_is_huge_elsewhere():
    problem = bw.Problem(np.exp, bw.FixedDesign([0, 1, 60]), bw.Normal(sd=1))
    result = theory.decompose(problem, bw.NearestNeighbors(1), at=0.1)
    assert result.pointwise.bias[0] == pytest.approx(1 - np.exp(0.1))


def test_a_truth_in_single_precision_is_averaged_to_its_own_rounding():
    def bias2(dtype):
        problem = bw.Problem(
            lambda x: np.sin(6 * x.astype(dtype)), bw.FixedDesign(X), bw.Normal(sd=1)
        )
        return theory.decompose(problem, bw.Polynomial(1), bw.UniformDesign(0, 1, n=1)).bias2

    assert bias2(np.float32) == pytest.approx(bias2(float), rel=1e-6)


def test_an_error_rate_is_the_sum_over_every_set_of_labels():
    chances = [sp.Rational(place, 6) for place in range(1, 6)]
    says_one = sum(
        math.prod(p if label else 1 - p for p, label in zip(chances, labels, strict=True))
        for labels in product([0, 1], repeat=5)
        if Fraction(sum(labels[1:]), 4) > Fraction(1, 2)
    )
    problem = bw.Problem(lambda x: x / 6, bw.FixedDesign(range(1, 6)), bw.Bernoulli())
    found = theory.decompose(problem, bw.NearestNeighbors(4), 4, loss="zero-one")
    assert found.error == pytest.approx(float(says_one / 3 + (1 - says_one) * 2 / 3), rel=1e-12)


def test_the_bayes_error_is_the_integral_of_the_lesser_chance():
    design = bw.GaussianDesign(n=1, p=1)
    problem = bw.Problem(lambda x: 1 / (1 + np.exp(1 - 2 * x)), design, bw.Bernoulli())
    exact = mp.quad(lambda x: mp.npdf(x) / (1 + mp.exp(abs(1 - 2 * x))), [-20, 0.5, 20])
    assert theory.bayes_error(problem, design) == pytest.approx(float(exact), rel=1e-9)
