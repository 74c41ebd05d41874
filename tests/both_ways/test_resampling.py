"""Cross-validation and bagging, against real refits and real resamples."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import bothways as bw
from bothways import sims, strategies, theory
from bothways.folds import given_folds
from bothways.sims.simulation import FoldFits
from bothways.testing import assert_variance
from tests.both_ways.kinds import assert_agrees, assert_terms_agree, few

draws = sims.draws
X = np.linspace(0, 3, 14)
SINE = bw.Problem(np.sin, bw.FixedDesign(X), bw.Normal(sd=0.5))
FOLDS = [5, "loo", [range(3)], ShuffleSplit(3, test_size=3), TimeSeriesSplit(2, test_size=2)]


@pytest.mark.slow
@pytest.mark.parametrize("folds", FOLDS, ids=["count", "loo", "hold-out", "shuffled", "in time"])
@settings(max_examples=settings().max_examples // 8)
@given(strategies.cases([bw.Ridge, bw.KernelRidge]))
def test_the_cross_validated_error_has_the_stated_mean_and_variance(folds, case):
    problem, model, _ = case
    if getattr(model, "basis", None):
        model = bw.Ridge(model.lam)
    exact = theory.cross_validation(problem, model, folds)
    draw = draws.cross_validation(problem, model, folds)
    assert_agrees(exact.mean, draw, rtol=0.04)
    assert_variance(exact.variance, draw, rtol=0.12, min_draws=2**11)


@pytest.mark.parametrize(
    "noise", [bw.Normal(sd=1), bw.Uniform(sd=1), bw.Exponential(sd=1), bw.Bernoulli()], ids=repr
)
def test_the_variance_of_cross_validation_follows_the_law_of_the_noise(noise):
    problem = bw.Problem(lambda x: np.exp(-x), bw.FixedDesign(X[:6] * 2), noise)
    case = problem, bw.Polynomial(0), 3
    exact = theory.cross_validation(*case).variance
    assert_variance(exact, draws.cross_validation(*case), rtol=0.04, min_draws=2**11)


def test_with_correlated_noise_cross_validation_misses_the_error_of_its_own_fits():
    noise, model = bw.Normal(sd=1, correlation=bw.AR1(0.7)), bw.Polynomial(1)
    exact = theory.cross_validation(bw.Problem(np.sin, SINE.design, noise), model, [range(10, 14)])
    held_out = draws.error(bw.Problem(np.sin, bw.FixedDesign(X[:10]), noise), model, X[10:])
    assert_agrees(exact.held_out_error, held_out, rtol=0.02)
    assert exact.mean < 0.97 * exact.held_out_error


@pytest.mark.parametrize("at", [None, bw.UniformDesign(0, 3, n=1)], ids=str)
def test_a_record_has_each_folds_error_and_the_test_error_of_each_model(at):
    models = [bw.Polynomial(0), bw.Polynomial(2)]
    exact = [theory.cross_validation(SINE, model, 3) for model in models]
    errors = [theory.decompose(SINE, model, at or SINE.design).error for model in models]

    def draw(rng, n):
        record = sims.cross_validation(SINE, models, 3, at=at, sets=n, test_rows=20, rng=rng)
        return np.c_[record.fold_mse.reshape(n, -1), record.mse, record.test_error]

    folds, means = ([getattr(e, name) for e in exact] for name in ("fold_means", "mean"))
    assert_agrees(np.r_[np.ravel(folds), means, errors], draw, rtol=0.04)


@pytest.mark.parametrize(
    ("folds", "groups"),
    [
        (4, None),
        ("loo", None),
        (3, list("eeddccbbaaaffg")),
        (KFold(3, shuffle=True), None),
        (RepeatedKFold(n_splits=2, n_repeats=2, random_state=1), None),
    ],
    ids=str,
)
def test_the_folds_errors_and_se_are_those_of_cross_validate(folds, groups):
    (x, y), models = sims.sample(SINE, rng=0), [bw.Ridge(1), Ridge(1)]
    theirs = bw.cross_validate(models[0], x, y, folds, groups=groups, rng=7)
    fits = FoldFits(SINE, models, given_folds(SINE.design, folds, groups, 7))
    errors = fits.errors(np.random.default_rng(0), x[None, :, None], y[None, :, None])
    assert_allclose(errors[0], [theirs.fold_mse] * 2)
    assert_allclose(
        [fits.pooled(errors), fits.standard_errors(errors)], [[[theirs.mse] * 2], [[theirs.se] * 2]]
    )


def test_on_a_random_design_k_folds_estimate_the_error_of_a_smaller_training_set():
    whole, part = (
        bw.Problem(lambda x: x, bw.UniformDesign(0, 1, n=n), bw.Normal(sd=1)) for n in (24, 12)
    )
    exact = theory.decompose(part, bw.Polynomial(1), part.design).error
    assert_agrees(exact, draws.cross_validation(whole, bw.Polynomial(1), 2), rtol=0.02)
    with pytest.raises(theory.NoClosedForm, match="FixedDesign"):
        theory.cross_validation(whole, bw.Polynomial(1))


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (15, "at most 14"),
        (0.3, "a count, 'loo'"),
        ([0, 1, 2], "one fold is 0"),
        ([[3, 14]], "outside 0 to 13"),
        ([range(14)], "train on some rows"),
        ([([0, 1], [1, 2])], "test only on others"),
        ([], "between 1 and"),
    ],
)
def test_bad_folds_are_named_on_both_sides(folds, message):
    for side in (theory, sims, draws):
        with pytest.raises(ValueError, match=message):
            side.cross_validation(SINE, bw.Polynomial(0), folds)


@pytest.mark.slow
@few
@given(strategies.cases([bw.Bagged]))
def test_the_bagged_neighbour_has_the_terms_of_real_resamples(case):
    assert_terms_agree(*case, rtol=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [None, bw.AR1(0.6)], ids=str)
def test_tied_rows_share_their_place_in_a_bag(correlation):
    design = bw.FixedDesign([0.1, 0.1, 0.3, 0.3, 0.3, 0.7])
    problem = bw.Problem(lambda x: 9 * x, design, bw.Normal(sd=1, correlation=correlation))
    model = bw.Bagged(bw.NearestNeighbors(1), 2, size=4)
    assert_terms_agree(problem, model, [0.2, 0.5], rtol=0.02)
    assert_agrees(
        theory.expected_df(problem, model), draws.degrees_of_freedom(problem, model), rtol=0.04
    )


def test_the_weight_of_a_row_is_how_often_it_is_a_resamples_nearest():
    problem = bw.Problem(lambda x: x, bw.FixedDesign(range(5)), bw.Normal(sd=0))
    weights = theory.weights(bw.Bagged(bw.NearestNeighbors(1), math.inf), range(5), 0.8)[0]
    nearest = draws.members(problem, bw.NearestNeighbors(1), 0.8, 1)
    assert_agrees(weights[:4], lambda rng, n: nearest(rng, n)[:, 0] == np.arange(4), atol=0.008)


@few
@given(st.integers(2, 50), st.none() | st.integers(2, 60))
def test_a_resample_holds_the_stated_share_of_the_rows(n, size):
    exact, draw = theory.chance_in_resample(n, size), draws.in_resample(n, size)
    if (1 - exact) * n > 0.01:
        assert_agrees(exact, draw, rtol=0.01)
    else:
        assert draw(np.random.default_rng(0), 1000).mean() > 0.99


@pytest.mark.slow
@few
@given(st.integers(2, 6))
def test_an_average_of_members_has_the_variance_that_their_correlation_gives(members):
    one, all_ = (
        theory.decompose(SINE, bw.Bagged(bw.NearestNeighbors(1), count), 1).variance
        for count in (1, math.inf)
    )
    each = draws.members(SINE, bw.NearestNeighbors(1), 1, members)
    exact = theory.variance_of_average(one, all_ / one, members)
    assert_variance(
        exact, lambda rng, n: each(rng, n).mean(axis=(1, 2)), rtol=0.05, min_draws=2**10
    )


def test_a_bagged_fit_predicts_alike_at_every_call_and_an_infinite_bag_is_not_simulated():
    fitted = bw.fit(bw.Bagged(bw.Polynomial(1), 5), X, np.cos(X))
    assert_allclose(fitted.predict(X)[3], fitted.predict(X[3]))
    with pytest.raises(ValueError, match="give a finite number"):
        sims.decompose(SINE, bw.Bagged(bw.NearestNeighbors(1), math.inf), 1)
    with pytest.raises(theory.NoClosedForm, match=r"only with the member NearestNeighbors\(1\)"):
        theory.decompose(SINE, fitted.model, 1)


@pytest.mark.parametrize("missing", [np.nan, None])
@pytest.mark.parametrize("side", [theory.cross_validation, sims.cross_validation])
def test_a_row_with_no_group_is_refused_as_it_is_on_data(side, missing):
    groups = [row // 2 for row in range(SINE.design.n)]
    groups[3] = missing
    with pytest.raises(ValueError, match=r"1 missing label\(s\), the first at position 3"):
        side(SINE, bw.Polynomial(1), 3, groups=groups)
