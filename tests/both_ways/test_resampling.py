"""What the two sides make of folds and bags, beyond the closed forms of the catalogue."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, RepeatedKFold

import bothways as bw
from bothways import sims, theory
from bothways.folds import given_folds
from bothways.sims.simulation import FoldFits
from tests.both_ways.catalogue.cases import SINE
from tests.both_ways.catalogue.entries import mean

draws = sims.draws
X = SINE.design.x


def test_with_correlated_noise_cross_validation_misses_the_error_of_its_own_fits():
    noise, model = bw.Normal(sd=1, correlation=bw.AR1(0.7)), bw.Polynomial(1)
    exact = theory.cross_validation(bw.Problem(np.sin, SINE.design, noise), model, [range(10, 14)])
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
    mean(np.r_[np.ravel(folds), means, errors], draws.independent(draw), rtol=0.04).verify()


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
    mean(exact, draws.cross_validation(whole, bw.Polynomial(1), 2), rtol=0.02).verify()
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
