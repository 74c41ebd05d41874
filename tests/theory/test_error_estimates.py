import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bothways as bw
from bothways import theory
from bothways.spec import UndeterminedFit
from tests.theory.catalogue import MODELS, NOISES, N, X, Y, refitted_residuals


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_leave_one_out_equals_real_refits(model):
    expected = refitted_residuals(model, X, Y)
    np.testing.assert_allclose(theory.leave_one_out(model, X, Y), expected, atol=1e-10)


@pytest.mark.slow
@given(
    st.lists(st.integers(0, 12), min_size=8, max_size=20),
    st.sampled_from(
        [bw.Step, bw.CubicSpline, bw.NaturalSpline, bw.NearestNeighbors, bw.SmoothingSpline]
    ),
    st.integers(1, 3),
)
def test_with_ties_leave_one_out_equals_real_refits_or_fails_as_they_do(x, family, size):
    x, y, model = np.array(x, dtype=float), Y[: len(x)], family(size)
    try:
        bw.fit(model, x, y)
        expected = refitted_residuals(model, x, y)
    except UndeterminedFit:
        with pytest.raises(UndeterminedFit):
            theory.leave_one_out(model, x, y)
    else:
        np.testing.assert_allclose(
            theory.leave_one_out(model, x, y), expected, rtol=1e-8, atol=1e-9
        )


def test_leave_one_out_is_accurate_at_a_leverage_that_rounds_to_one():
    x = np.r_[X[:-1], 1e6]
    expected = refitted_residuals(bw.Polynomial(3), x, Y)
    np.testing.assert_allclose(theory.leave_one_out(bw.Polynomial(3), x, Y), expected, rtol=1e-10)


def test_leave_one_out_matches_the_penalty_of_a_df_once():
    matched = bw.SmoothingSpline(bw.fit(bw.SmoothingSpline(df=5), X, Y).lam)
    residuals = theory.leave_one_out(bw.SmoothingSpline(df=5), X, Y)
    np.testing.assert_allclose(residuals, refitted_residuals(matched, X, Y), atol=1e-10)


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (bw.Step([3]), [0, 1, 2, 5], r"row 3 .* bin \[3, inf\)"),
        (bw.LeastSquares(), [0, 0, 1, 0], "row 2 .* do not determine"),
        (bw.SmoothingSpline(1), [0, 1, 0, 0], "row 1 .* 2 distinct x"),
        (bw.NearestNeighbors(4), [0, 1, 2, 3], "needs 4 rows"),
        (bw.Polynomial(0), [1], "at least 2 rows"),
    ],
)
def test_leave_one_out_names_the_row_that_a_fit_cannot_do_without(model, x, message):
    with pytest.raises(UndeterminedFit, match=message):
        theory.leave_one_out(model, x, Y[: len(x)])


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_expected_errors_are_the_quadratic_forms_of_the_smoother_matrix(model):
    s, f = theory.weights(model, X, X), np.sin(6 * X)
    left_out = np.transpose([theory.leave_one_out(model, X, y) for y in np.eye(N)])
    for noise, sigma in NOISES.values():
        problem = bw.Problem(lambda x: np.sin(6 * x), bw.FixedDesign(X), noise)
        second_moment = np.outer(f, f) + sigma
        train = np.trace((np.eye(N) - s) @ second_moment @ (np.eye(N) - s).T) / N
        fresh = (np.sum((s @ f - f) ** 2) + np.trace(s @ sigma @ s.T) + np.trace(sigma)) / N
        expected = {
            theory.training_error: train,
            theory.in_sample_error: fresh,
            theory.optimism: fresh - train,
            theory.expected_cp: train + 2 * s.diagonal() @ sigma.diagonal() / N,
            theory.expected_gcv: train / (1 - np.trace(s) / N) ** 2,
            theory.expected_leave_one_out: np.trace(left_out @ second_moment @ left_out.T) / N,
        }
        for function, value in expected.items():
            assert function(problem, model) == pytest.approx(value, rel=1e-10), function.__name__


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_cp_and_gcv_correct_the_training_error_by_the_trace(model):
    s = theory.weights(model, X, X)
    mse, df = np.mean((Y - s @ Y) ** 2), np.trace(s)
    assert theory.degrees_of_freedom(model, X) == pytest.approx(df, rel=1e-10)
    assert theory.cp(model, X, Y, 0.3) == pytest.approx(mse + 2 * 0.09 * df / N, rel=1e-10)
    assert theory.cp(model, X, Y, X) == pytest.approx(mse + 2 * s.diagonal() @ X**2 / N, rel=1e-10)
    assert theory.gcv(model, X, Y) == pytest.approx(mse / (1 - df / N) ** 2, rel=1e-10)


def test_cp_is_unbiased_only_for_uncorrelated_errors():
    def shortfall(name):
        problem = bw.Problem(np.sin, bw.FixedDesign(X), NOISES[name][0])
        model = bw.Polynomial(2)
        return theory.in_sample_error(problem, model) - theory.expected_cp(problem, model)

    assert shortfall("uneven") == pytest.approx(0, abs=1e-13)
    assert shortfall("matrix") > 1


@pytest.mark.parametrize("model", [bw.Polynomial(N - 1), bw.NearestNeighbors(1)], ids=repr)
def test_gcv_of_an_interpolating_fit_is_refused(model):
    with pytest.raises(UndeterminedFit, match="0/0"):
        theory.gcv(model, X, Y)


def test_an_expectation_that_takes_quadratic_time_has_a_row_limit():
    problem = bw.Problem(np.sin, bw.FixedDesign(np.arange(30_000)), bw.Normal(sd=1))
    with pytest.raises(ValueError, match="20,000 rows"):
        theory.expected_leave_one_out(problem, bw.Polynomial(1))
    assert theory.optimism(problem, bw.Polynomial(1)) == pytest.approx(4 / 30_000)


@pytest.mark.parametrize(
    ("noise", "third", "fourth"),
    [
        (bw.Normal, 0, 3),
        (bw.Exponential, 2, 9),
        (bw.Laplace, 0, 6),
        (bw.Uniform, 0, sp.Rational(9, 5)),
        (lambda **options: bw.StudentT(df=10, **options), 0, 4),
    ],
)
def test_the_moments_of_cross_validation_are_those_of_its_expanded_polynomial(noise, third, fourth):
    x, units, folds = [0, 1, 2, 4], sp.symbols("u:4"), [[0], [1, 3]]
    errors = [units[0]]
    for unit in units[1:]:
        errors.append((3 * errors[-1] + 4 * unit) / 5)
    y = [place**2 + (1 + place) * error for place, error in zip(x, errors, strict=True)]
    squares = []
    for test in folds:
        train = [row for row in range(4) if row not in test]
        columns = sp.Matrix([[1, x[row]] for row in train])
        line = (columns.T * columns).inv() * columns.T * sp.Matrix([y[row] for row in train])
        squares += [(y[row] - line[0] - line[1] * x[row]) ** 2 for row in test]
    error, moments = sp.Poly(sum(squares) / 3, *units), [1, 0, 1, third, fourth]
    mean, square = (
        sum(c * math.prod(moments[k] for k in powers) for powers, c in each.terms())
        for each in (error, error**2)
    )
    problem = bw.Problem(
        np.square, bw.FixedDesign(x), noise(sd=lambda x: 1 + x, correlation=bw.AR1(0.6))
    )
    found = theory.cross_validation(problem, bw.Polynomial(1), folds)
    assert_allclose([found.mean, found.variance], [float(mean), float(square - mean**2)], 1e-12)
