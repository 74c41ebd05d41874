"""The solvers of the models that select columns, beside slow and plainly right ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoLars, lars_path
from sklearn.model_selection import GridSearchCV

import bothways as bw
from bothways import sims, strategies
from bothways.sims import best_subsets, lasso, models
from tests.sims import twins

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 6)) + RNG.normal(size=(40, 1))
Y = X[:, 0] - 2 * X[:, 3] + RNG.normal(size=40)
MODELS = [
    bw.Lasso(3),
    bw.HardThreshold(2),
    bw.BestSubset(2),
    bw.PrincipalComponents(3),
    bw.LocalRegression(0.8),
]


@pytest.mark.slow
@settings(max_examples=2 * settings().max_examples)
@given(strategies.matrices((5, 12), (1, 7), max_condition=30), st.booleans(), st.data())
def test_the_search_finds_the_best_of_all_subsets(x, intercept, data):
    n, p = x.shape
    k, lam = data.draw(st.integers(0, min(p, n - 2))), data.draw(st.sampled_from([0.2, 0.6, 2]))
    if data.draw(st.booleans()):
        x = np.c_[x, x[:, 0] - x[:, -1]]
    y = np.random.default_rng(0).normal(size=(1, n, 3))
    for model in bw.BestSubset(k, intercept=intercept), bw.HardThreshold(lam, intercept=intercept):
        fitted = models.prepare(model, x[None]).predict(y, x[None])[0]
        slow = [twins.predict(model, x, each, x) for each in y[0].T]
        assert_allclose(fitted.T, slow, atol=1e-8)


@given(strategies.matrices((3, 12), (1, 14), max_condition=30), st.booleans(), st.data())
def test_the_lasso_is_scikit_learns_once_the_penalty_is_converted(x, intercept, data):
    model = bw.Lasso(data.draw(st.sampled_from([0.003, 0.03, 0.3])), intercept=intercept)
    rng = np.random.default_rng(0)
    sets = data.draw(st.sampled_from([1, 4]))
    x, y = x + 0.01 * rng.normal(size=(sets, *x.shape)), rng.normal(size=(sets, len(x), 10))
    stacked = models.prepare(model, x).coefficients(y)
    for index, column in [(0, 0), (-1, 3), (-1, 9)]:
        # Coordinate descent can need millions of sweeps here; least angle regression is exact.
        lars = LassoLars(model.lam / x.shape[1], fit_intercept=intercept)
        lars.fit(x[index], y[index, :, column])
        theirs = np.r_[[lars.intercept_] * intercept, lars.coef_]
        assert_allclose(stacked[index, :, column], theirs, atol=1e-6)
        assert np.array_equal(stacked[index, :, column] == 0, np.abs(theirs) < 1e-12)


@given(strategies.matrices((4, 12), (2, 9), rank_deficient=True))
def test_collinear_columns_leave_the_lassos_fitted_values_unique(x):
    x, y = np.c_[x, x[:, 0], np.full(len(x), 0.1)], np.cos(np.arange(len(x)))
    theirs = twins.predict(bw.Lasso(0.05), x, y, x)
    assert_allclose(sims.predict(bw.Lasso(0.05), x, y, x), theirs, atol=1e-7)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-100), (0, 1e100)])
def test_the_lasso_is_the_same_at_any_origin_and_in_any_unit(offset, unit):
    x, y = np.random.default_rng(0).integers(9, size=(12, 3)), np.cos(np.arange(12))
    moved = bw.fit(bw.Lasso(unit), offset + unit * x, y).coef[1:] * unit
    assert_allclose(moved, bw.fit(bw.Lasso(1), x, y).coef[1:], atol=1e-9)


@pytest.mark.parametrize("frontier", [best_subsets.FRONTIER_CELLS, 500])
def test_the_search_beats_forward_selection_where_that_is_wrong(frontier, monkeypatch):
    monkeypatch.setattr(best_subsets, "FRONTIER_CELLS", frontier)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6, 12, 8)) + 3 * rng.normal(size=(6, 12, 1))
    y = rng.normal(size=(6, 12, 2))
    for model in bw.BestSubset(4), bw.HardThreshold(0.7):
        found = models.prepare(model, x).coefficients(y)
        for index in range(6):
            slow = twins.coefficients(model, x[index], y[index, :, 1])
            assert_allclose(found[index, :, 1], slow, atol=1e-9)


@pytest.mark.parametrize("model", [bw.BestSubset(5), bw.HardThreshold(1)])
def test_splitting_an_orthogonal_design_gives_what_the_search_gives(model, monkeypatch):
    x = np.linalg.qr(np.c_[np.ones(30), RNG.normal(size=(30, 17))])[0][None, :, 1:] * np.r_[1:18]
    y = RNG.normal(size=(1, 30, 5))
    split = models.prepare(model, x).coefficients(y)
    monkeypatch.setattr(best_subsets, "ALWAYS_SEARCHED", 17)
    assert_allclose(models.prepare(model, x).coefficients(y), split, atol=1e-10)


@pytest.mark.parametrize("model", [bw.BestSubset(3), bw.HardThreshold(1e-3), bw.Lasso(0)], ids=repr)
def test_a_sum_of_two_columns_far_from_zero_adds_nothing(model):
    x = 1e8 + X[:, :2]
    x, plain = np.c_[x, x.sum(axis=1)], bw.fit(bw.LeastSquares(), X[:, :2], Y)
    fitted = bw.fit(model, x, Y)
    assert_allclose(fitted.residuals, plain.residuals, atol=1e-5)
    assert np.abs(fitted.coef[1:]).max() < 10


def test_a_search_that_would_not_end_is_refused(monkeypatch):
    monkeypatch.setattr(best_subsets, "MAX_CELLS", 10**5)
    with pytest.raises(ValueError, match="too many subsets of 60 columns"):
        bw.fit(bw.BestSubset(9), RNG.normal(size=(30, 60)), Y[:30]).predict(np.ones(60))


def test_a_lasso_that_misses_the_optimality_conditions_is_never_returned(monkeypatch):
    monkeypatch.setattr(lasso, "nnls", lambda system, *_, **__: (np.ones(system.shape[1]), 1))
    with pytest.raises(bw.UndeterminedFit, match="did not converge"):
        sims.predict(bw.Lasso(1), X, Y, X)


@pytest.mark.parametrize("kind", [bw.Lasso, bw.HardThreshold])
def test_no_penalty_is_least_squares_and_a_huge_one_is_the_mean(kind):
    assert_allclose(bw.fit(kind(0), X, Y).coef, bw.fit(bw.LeastSquares(), X, Y).coef)
    assert_allclose(bw.fit(kind(1e300), X, Y).coef, np.r_[Y.mean(), np.zeros(6)])


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (bw.BestSubset(7), X, "needs 7 features, but x has 6"),
        (bw.BestSubset(3), X[:4], "none are the best"),
        (bw.PrincipalComponents(1), [[1, 0], [-1, 0], [0, 1], [0, -1]], "vary equally"),
        (bw.LocalRegression(0.05), X, "raise span"),
        (bw.LocalRegression(0.5), [0] * 3 + [5] * 3 + [9] * 2, "too few distinct x"),
    ],
)
def test_a_fit_that_is_not_determined_is_refused_on_both_sides(model, x, message):
    y, at = Y[: len(x)], np.ones(np.shape(x)[1:] or 1)
    with pytest.raises(ValueError, match=message):
        sims.predict(model, x, y, at)
    with pytest.raises(ValueError, match=message):
        bw.fit(model, x, y).predict(at)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_model_works_wherever_models_do(model):
    assert_allclose(bw.fit(model, X, Y).predict(X[:5]), twins.predict(model, X, Y, X[:5]))
    result = bw.cross_validate(model, X, Y, 4, rng=0)
    for test, mse in zip(result.tests, result.fold_mse, strict=True):
        rest = np.delete(np.arange(40), test)
        assert_allclose(
            mse, np.mean((Y[test] - twins.predict(model, X[rest], Y[rest], X[test])) ** 2)
        )
    assert_allclose(bw.as_estimator(model).fit(X, Y).predict(X), bw.fit(model, X, Y).predict(X))


@pytest.mark.slow
@pytest.mark.parametrize("model", [*MODELS, bw.Bagged(bw.Ridge(1), 3)], ids=repr)
def test_a_model_can_be_swept_searched_and_decomposed_on_data(model):
    name = next(each for each in ("lam", "k", "span", "members") if hasattr(model, each))
    values = [getattr(model, name), 1]
    problem = bw.Problem(lambda x: x[:, 0], bw.FixedDesign(X), bw.Normal(sd=1))
    swept = bw.sweep(problem, model, name, values, at=X[:2], draws=16, rng=0)
    assert [exact is not None for exact in swept.exact] == [model.linear] * 2
    assert GridSearchCV(bw.as_estimator(model), {name: values}, cv=2).fit(X, Y).best_score_ < 1
    x = np.random.default_rng(1).normal(size=(100, 3))
    assert (
        0.5
        < bw.decompose_data(model, x, x[:, 0] + np.resize(Y / Y.std(), 100), rng=0).error.value
        < 4
    )


@given(strategies.cases(strategies.KINDS))
def test_every_drawn_model_can_be_simulated(case):
    assert np.isfinite(sims.draws.error(*case)(np.random.default_rng(0), 12)).all()


def test_the_lassos_path_passes_through_the_corners_of_least_angle_regression():
    alphas, _, corners = lars_path(X - X.mean(axis=0), Y - Y.mean(), method="lasso")
    assert_allclose(bw.coefficient_path(bw.Lasso(1), X, Y, 40 * alphas).coef, corners.T, atol=1e-9)


@pytest.mark.parametrize("model", [bw.Ridge(1), *MODELS[:4]], ids=repr)
def test_a_whole_path_runs_from_least_squares_to_nothing(model):
    path, plain = bw.coefficient_path(model, X, Y), bw.fit(bw.LeastSquares(), X, Y).coef[1:]
    assert_allclose(path.coef[path.df.argmax()], plain, atol=0.05)
    assert_allclose(path.coef[path.df.argmin()], 0, atol=0.05)
    assert len(path.panel("df").series) == 6
    assert len(path.to_frame()) == 7 * len(path.values)
