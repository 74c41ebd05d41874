import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import linear_model, pipeline, preprocessing, tree

import bothways as bw
from bothways import sims, strategies
from bothways.sims import models, solvers
from bothways.sims.draws import fitted_coefficients
from bothways.sims.subsets import SubsetFits
from bothways.spec import UndeterminedFit
from tests.sims import twins

many = settings(max_examples=4 * settings().max_examples)


def stack_near(design, sets):
    """Training sets whose inputs differ a little, and two responses on each."""
    rng, x = np.random.default_rng(0), design.x.reshape(design.n, -1)
    return x + 1e-3 * x.std() * rng.normal(size=(sets, *x.shape)), rng.normal(
        size=(sets, len(x), 2)
    )


@pytest.mark.slow
@many
@given(strategies.cases(), st.sampled_from([1, 3]))
def test_a_stack_of_fits_equals_fitting_one_data_set_at_a_time(case, sets):
    problem, model, at = case
    x, y = stack_near(problem.design, sets)
    stacked = models.fit_each(model, x, y, at[None])
    for index, column in np.ndindex(sets, 2):
        slow = twins.predict(model, x[index], y[index, :, column], at)
        assert_allclose(stacked[index, :, column], slow, rtol=1e-6, atol=1e-6)


@pytest.mark.slow
@many
@given(st.data(), strategies.fixed_designs() | strategies.fixed_designs((3, 9), (2, 12)))
def test_stacked_coefficients_are_in_the_textbooks_basis(data, design):
    model = data.draw(strategies.models(design, strategies.LINEAR_KINDS))
    x, y = stack_near(design, 3)
    stacked = fitted_coefficients(model, x, y)
    for index in range(3):
        slow = twins.coefficients(model, x[index], y[index, :, 0])
        assert_allclose(stacked[index, :, 0], slow, rtol=1e-6, atol=1e-6 * np.abs(slow).max())


@given(strategies.matrices(12, 4, max_condition=1e7), strategies.matrices(12, 4, max_condition=2))
def test_the_normal_equations_give_way_to_qr_where_conditioning_is_poor(hard, easy):
    columns, coef = np.stack([easy.T, hard.T]), np.arange(1.0, 5)[:, None]
    inverse = solvers.invert(columns)
    y = np.stack([easy, hard]) @ coef
    assert_allclose(inverse.left @ (inverse.right @ y), [coef] * 2, rtol=1e-7)


@given(strategies.matrices((3, 9), (2, 9), rank_deficient=True))
def test_a_rank_deficient_matrix_gets_its_pseudo_inverse(matrix):
    inverse = solvers.invert(np.stack([matrix.T] * 2))
    assert_allclose(inverse.left[0] @ inverse.right[0], np.linalg.pinv(matrix, 1e-10), atol=1e-7)


def test_a_stack_too_large_for_one_pass_is_fitted_in_parts(monkeypatch):
    x, y = stack_near(bw.FixedDesign(range(9)), 7)
    whole = models.fit_each(bw.Polynomial(2), x, y, x)
    monkeypatch.setattr(models, "STACK_CELLS", 120)
    assert_allclose(models.fit_each(bw.Polynomial(2), x, y, x), whole)


@pytest.mark.parametrize("offset", [2010, 1e9])
@pytest.mark.parametrize("model", [bw.Polynomial(2), bw.CubicSpline(2)])
def test_x_far_from_zero_costs_no_accuracy(model, offset):
    u = np.arange(-10.0, 11)
    assert_allclose(sims.predict(model, offset + u, u**2, offset + 15), 225, rtol=1e-6)


def test_a_cubic_spline_continues_its_end_cubics():
    x = np.linspace(0, 1, 11)
    assert_allclose(sims.predict(bw.CubicSpline([0.5]), x, x**3, 1.5), 3.375)


def test_the_penalty_is_on_the_sum_of_squares_not_on_their_mean():
    assert_allclose(sims.predict(bw.Ridge(1), [-1, 0, 1], [-2, 0, 2], 1), 4 / 3)


def test_tied_neighbours_share_the_last_place():
    assert sims.predict(bw.NearestNeighbors(2), [0, -1, 1], [0, 4, 8], 0) == 3


def test_a_neighbourhood_that_lies_at_the_point_averages_all_the_rows_there():
    x, y = [0, 0, 0, 0, 0, 1, 2, 3], [1, 2, 4, 8, 16, 0, 0, 0]
    assert_allclose(sims.predict(bw.LocalRegression(0.4, degree=0), x, y, 0), 6.2)


def test_a_small_component_keeps_its_digits():
    rng, model = np.random.default_rng(0), bw.PrincipalComponents(2)
    x = rng.normal(size=(30, 3)) * [1, 1e-7, 5e-8] @ np.linalg.qr(rng.normal(size=(3, 3))).Q
    y = rng.normal(size=30)
    assert_allclose(sims.predict(model, x, y, x), twins.predict(model, x, y, x), atol=1e-7)


@pytest.mark.parametrize(("rows", "lam"), [(60, 2), (150, 4)])
def test_a_lasso_finds_columns_beyond_its_first_working_set(rows, lam):
    rng = np.random.default_rng(0)
    x, y, model = rng.normal(size=(rows, 100)), rng.normal(size=rows), bw.Lasso(lam)
    slow = twins.coefficients(model, x, y)
    assert np.count_nonzero(slow) > 33
    assert_allclose(fitted_coefficients(model, x[None], y[None, :, None]).ravel(), slow, atol=1e-9)


def test_a_smoothing_spline_averages_tied_inputs():
    x, y = np.r_[0:6, 0:6], np.r_[np.sin(np.arange(6)) + 1, np.sin(np.arange(6)) - 1]
    once = sims.predict(bw.SmoothingSpline(0.5), x[:6], y[:6] - 1, [2.5, 9])
    assert_allclose(sims.predict(bw.SmoothingSpline(1), x, y, [2.5, 9]), once)


@pytest.mark.parametrize(
    ("model", "x", "at", "message"),
    [
        (bw.Step([3, 7]), [0, 1, 8, 9], 1, r"bin \[3, 7\)"),
        (bw.CubicSpline([0, 5]), range(10), 1, "knot 0 "),
        (bw.CubicSpline(2), [0] * 8 + [1, 2], 1, "ties"),
        (bw.Polynomial(2), [1, 1, 2, 2], 1, "2 distinct x"),
        (bw.NaturalSpline(0), [1, 1, 1], 1, "constant x"),
        (bw.SmoothingSpline(df=4), [1, 2, 3, 3, 3], 1, "more distinct x"),
        (bw.SmoothingSpline(1e-60), range(9), 1, "interpolation"),
        (bw.LeastSquares(), [[0, 0], [1, 1], [2, 2]], [1, 2], "does not determine the prediction"),
        (bw.LeastSquares(), [[0, 0], [1, 1], [2, 2 + 1e-11]], [1, 1], "nearly collinear"),
        (bw.Ridge(1, basis=bw.Polynomial(4)), 1e9 + np.arange(9), 1e9, "rounding|collinear"),
    ],
)
def test_a_fit_that_the_data_do_not_determine_is_refused(model, x, at, message):
    with pytest.raises(UndeterminedFit, match=message):
        sims.predict(model, x, np.arange(len(x)), at)


def test_a_kernel_fit_past_its_row_limit_is_refused():
    with pytest.raises(ValueError, match="at most 4,000 rows"):
        sims.predict(bw.KernelRidge(1), np.arange(4001), np.arange(4001), 0)


@pytest.mark.parametrize("degree", range(7))
def test_a_large_stack_of_polynomials_equals_single_fits(degree):
    rng = np.random.default_rng(0)
    x, y = 2000 + rng.random((130, 40, 1)), 1e6 + rng.normal(size=(130, 40, 2))
    model, at = bw.Polynomial(degree), 2000 + rng.random((130, 3, 1))
    single = [twins.predict(model, x[s] - 2000, y[s, :, 1] - 1e6, at[s] - 2000) for s in range(130)]
    assert_allclose(models.fit_each(model, x, y, at)[..., 1] - 1e6, single, atol=1e-7)


SPARSE = bw.Problem(lambda x: 1 + 2 * x[:, 0], bw.GaussianDesign(n=30, p=3), bw.Normal(sd=0.1))


def coefficients(model):
    return sims.draws.coefficients(SPARSE, model)(np.random.default_rng(0), 4)


@pytest.mark.parametrize("intercept", [True, False])
def test_an_estimators_coefficients_are_laid_out_as_a_built_in_models(intercept):
    theirs = linear_model.Ridge(2, fit_intercept=intercept)
    ours = coefficients(bw.Ridge(2, intercept=intercept))
    assert_allclose(coefficients(theirs), ours)
    piped = pipeline.make_pipeline(preprocessing.FunctionTransformer(), theirs)
    assert_allclose(coefficients(piped), ours)


def test_the_lassos_coefficients_are_drawn_and_a_tree_has_none():
    assert (coefficients(linear_model.Lasso(0.5)) != 0).tolist() == [[1, 1, 0, 0]] * 4
    with pytest.raises(TypeError, match="DecisionTreeRegressor has no coefficients"):
        coefficients(tree.DecisionTreeRegressor())


def test_ridge_on_more_columns_than_rows_forms_no_matrix_of_columns_by_columns():
    x, y = np.random.default_rng(0).normal(size=(6, 400)), np.arange(6.0)
    fits = SubsetFits(bw.Ridge(2), x, y)
    assert fits.whitened is None
    slow = twins.predict(bw.Ridge(2), x[:4], y[:4], x)
    assert_allclose(fits.predict(np.arange(4)[None])[0], slow)


@pytest.mark.parametrize("apart", [1, 0.02])
def test_one_training_set_loses_no_digits_to_the_normal_equations(apart):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1)) + apart * rng.normal(size=(200, 6))
    found = sims.predict(bw.LeastSquares(), x, x @ np.arange(6), np.eye(6))
    assert_allclose(found, np.arange(6), rtol=0, atol=2e-14 / apart)
