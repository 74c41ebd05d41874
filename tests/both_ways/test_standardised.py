"""Models that standardise their features, on both sides and beside plain refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bothways as bw
from bothways import sims, theory
from bothways.sims import models
from tests.sims import twins

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(14, 4)) + RNG.normal(size=(14, 1)) + 1) * [1, 30, 0.05, 4]
Y = X @ [1, 0.05, -20, 0] + RNG.normal(size=14)
WIDE = RNG.normal(size=(14, 20)) * np.geomspace(0.01, 100, 20)
CONSTANT = np.c_[X, np.full(14, 0.1)]
LINE = 3 * X[:, :1]
SOME = [True, False, True, True]

SMOOTHERS = [
    (bw.Ridge(4, standardise=True), X),
    (bw.Ridge(4, standardise=SOME), X),
    (bw.Ridge(4, standardise=True), CONSTANT),
    (bw.Ridge(4, standardise=True), WIDE),
    (bw.Ridge(0, standardise=True), WIDE),
    (bw.Ridge(4, standardise=True, intercept=False), X),
    (bw.Ridge(4, standardise=True, basis=bw.Polynomial(3)), LINE),
    (bw.Ridge(0, standardise=True, basis=bw.Polynomial(3)), LINE),
    (bw.Ridge(1, standardise=True, basis=bw.Step([1, 4, 99])), LINE),
    (bw.Ridge(1, standardise=True, basis=bw.NaturalSpline(2)), LINE),
    (bw.PrincipalComponents(2, standardise=True), CONSTANT),
    (bw.PrincipalComponents(2, standardise=SOME, intercept=False), X),
]
LASSOS = [
    (bw.Lasso(2, standardise=True), CONSTANT),
    (bw.Lasso(2, standardise=SOME, intercept=False), X),
    (bw.Lasso(2, standardise=True), WIDE),
]


def each(cases):
    return pytest.mark.parametrize(("model", "x"), cases, ids=[repr(case[0]) for case in cases])


@each(SMOOTHERS + LASSOS)
def test_standardising_is_the_plain_fit_to_columns_over_their_sd(model, x):
    fitted, at = bw.fit(model, x, Y), 1.1 * x[:3]
    assert_allclose(fitted.coef, twins.coefficients(model, x, Y), rtol=1e-7, atol=1e-9)
    assert_allclose(fitted.predict(at), twins.predict(model, x, Y, at), rtol=1e-7)


@each(SMOOTHERS + LASSOS)
def test_each_training_set_of_a_stack_is_standardised_by_its_own_rows(model, x):
    rows = np.array([np.delete(np.arange(14), row) for row in range(6)])
    stacked = models.prepare(model, x[rows]).coefficients(Y[rows, None])[..., 0]
    slow = [twins.coefficients(model, x[own], Y[own]) for own in rows]
    assert_allclose(stacked, slow, rtol=1e-6, atol=1e-8)


@each(SMOOTHERS)
def test_no_row_helps_to_standardise_the_fit_that_predicts_it(model, x):
    rests = [np.delete(np.arange(14), row) for row in range(14)]
    slow = Y - [twins.predict(model, x[r], Y[r], x[[i]])[0] for i, r in enumerate(rests)]
    assert_allclose(theory.leave_one_out(model, x, Y), slow, rtol=1e-7)
    for folds in ("loo", 14):
        assert bw.cross_validate(model, x, Y, folds).mse == pytest.approx(np.mean(slow**2))


@pytest.mark.parametrize("kind", [bw.Ridge, bw.Lasso, bw.PrincipalComponents])
def test_a_standardised_fit_is_the_same_in_any_units(kind):
    model, moved = kind(2, standardise=True), np.add(X, [0, 1e6, 0, 0]) * [1e-60, 1, 1e60, -3]
    same = bw.fit(model, X, Y).predict(X)
    assert_allclose(bw.fit(model, moved, Y).predict(moved), same, rtol=1e-8)
    assert_allclose(sims.predict(model, moved, Y, moved), same, rtol=1e-8)


def test_on_a_random_design_standardising_has_a_closed_form_only_where_it_changes_nothing():
    design = bw.GaussianDesign(n=20, p=3)
    problem = bw.Problem(lambda x: x[:, 0], design, bw.Normal(sd=1))
    with pytest.raises(theory.NoClosedForm, match="standardising makes the penalty differ"):
        theory.decompose(problem, bw.Ridge(1, intercept=False, standardise=True), design)
    unpenalised = bw.Ridge(0, standardise=True), bw.LeastSquares()
    assert len({theory.decompose(problem, model, design).error for model in unpenalised}) == 1


@pytest.mark.parametrize("kind", [bw.Ridge, bw.Lasso, bw.PrincipalComponents])
def test_a_penalty_does_not_bound_the_risk_of_dividing_by_the_sd_of_three_rows(kind):
    problem = bw.Problem(lambda x: x[:, 0], bw.GaussianDesign(n=3, p=6), bw.Normal(sd=1))
    sims.draws.error(problem, kind(1), np.ones(6))
    with pytest.raises(ValueError, match="infinite risk"):
        sims.draws.error(problem, kind(1, standardise=True), np.ones(6))


def test_standardise_is_one_flag_or_one_for_each_column():
    with pytest.raises(TypeError, match="standardise must be True or False"):
        bw.Lasso(1, standardise=[0, 2])
    with pytest.raises(ValueError, match="standardise has 4 values, but x has 5"):
        bw.fit(bw.Ridge(1, standardise=SOME), CONSTANT, Y)
    bagged = bw.Bagged(bw.Ridge(1, standardise=True), 3).for_features(np.array(SOME))
    assert bagged.member == bw.Ridge(1, standardise=SOME)
