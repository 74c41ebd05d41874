"""Designs and noises of the user's own, and problems with two classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.neighbors import KNeighborsClassifier

import bothways as bw
from bothways import sims, theory
from tests.both_ways.catalogue.decompositions import terms
from tests.both_ways.catalogue.entries import mean

draws = sims.draws
X = np.linspace(0, 1, 12)


def test_a_uniform_design_has_independent_features():
    design = bw.UniformDesign(1, 3, n=5, p=3)
    problem = bw.Problem(lambda x: x.sum(axis=1), design, bw.Normal(sd=0))
    assert sims.sample(problem, rng=0)[0].shape == (5, 3)
    mean([6, 0.2], lambda rng, n: _mean_and_spread(problem, rng, n), rtol=0.05).verify()
    with pytest.raises(theory.NoClosedForm, match="one feature"):
        theory.decompose(problem, bw.LeastSquares(), [2, 2, 2])
    given_x = bw.Problem(problem.truth, bw.FixedDesign(np.eye(3)), problem.noise)
    with pytest.raises(theory.NoClosedForm, match="3 features"):
        theory.decompose(given_x, bw.Ridge(1), design)


def _mean_and_spread(problem, rng, n):
    miss = draws.bias(problem, bw.BestSubset(0), [2, 2, 2])(rng, n)
    return np.c_[6 + miss, miss**2]


@pytest.mark.slow
def test_a_design_of_ones_own_may_sort_its_rows():
    own = bw.CustomDesign(lambda rng, n: np.sort(rng.uniform(0, 2, n)), n=20)
    mine, known = (
        bw.Problem(lambda x: x, design, bw.Normal(sd=1))
        for design in (own, bw.UniformDesign(0, 2, n=20))
    )
    exact = theory.decompose(known, bw.Polynomial(1), 3).error
    mean(exact, draws.error(mine, bw.Polynomial(1), 3), rtol=0.06).verify()
    with pytest.raises(theory.NoClosedForm, match="CustomDesign"):
        theory.decompose(mine, bw.Polynomial(1), 3)


def test_test_points_of_ones_own_design_are_spread_as_its_training_rows_are():
    grid = bw.CustomDesign(lambda rng, n: np.arange(n) + rng.random(n), n=4)
    problem = bw.Problem(lambda x: 0, grid, bw.Normal(sd=np.sqrt))
    mean(2, draws.noise(problem, grid), rtol=0.08).verify()


# SciPy has had these classes since 1.15.
NEWER = [stats.Normal(), stats.Uniform(a=1, b=4)] if hasattr(stats, "Normal") else []


@pytest.mark.parametrize(
    ("law", "shape"),
    [(stats.beta(2, 5), ()), (stats.multivariate_normal([0, 0]), (2,))]
    + [(law, ()) for law in NEWER],
)
def test_a_scipy_law_is_a_design(law, shape):
    problem = bw.Problem(lambda x: 0, bw.CustomDesign(law, n=9), bw.Normal(sd=1))
    assert sims.sample(problem, rng=0)[0].shape == (9, *shape)
    assert draws.noise(problem, problem.design)(np.random.default_rng(0), 3).shape == (3,)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda rng, n: np.random.default_rng().random(n), "for the same seed"),
        (lambda rng, n: np.arange(n), "FixedDesign"),
        (lambda rng, n: rng.random(n + 1), r"must have shape \(5,\)"),
        (lambda rng, n: np.full(n, np.nan), "missing"),
    ],
)
def test_a_faulty_design_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        bw.CustomDesign(draw, n=5)


@pytest.mark.parametrize("law", [stats.gamma(4, loc=7), stats.poisson(3), *NEWER[1:]])
def test_a_noise_of_ones_own_is_centred_and_keeps_its_variance(law):
    terms(
        theory.decompose, bw.Problem(np.sin, bw.FixedDesign(X), law), bw.Polynomial(1), 2
    ).verify()


def test_a_noise_of_ones_own_is_drawn_from_its_own_law_at_any_sd():
    noise = bw.CustomNoise(stats.bernoulli(0.2), sd=2)
    y = sims.sample(bw.Problem(lambda x: 0, bw.FixedDesign(range(50)), noise), rng=0)[1]
    assert_allclose(np.unique(y), [-1, 4])


@pytest.mark.parametrize("law", [stats.cauchy(), stats.t(2), stats.pareto(1.5), stats.norm(0, -1)])
def test_a_noise_with_no_finite_variance_is_an_error(law):
    with pytest.raises(ValueError, match="needs a finite variance"):
        bw.CustomNoise(law)


def test_a_noise_with_no_fourth_moment_gives_no_finite_error_bar():
    problem = bw.Problem(np.sin, bw.FixedDesign(X), stats.t(3))
    assert sims.decompose(problem, bw.Polynomial(1), 0, rng=0).error.se == np.inf
    assert theory.cross_validation(problem, bw.Polynomial(1)).variance == np.inf


@pytest.mark.parametrize("x", [X, [0, 1, 1], 1e6 + X**3])
def test_a_smoothing_spline_with_two_degrees_of_freedom_is_the_line(x):
    spline, y, at = bw.SmoothingSpline(df=2), np.cos(np.arange(len(x))), np.min(x) + np.r_[-1, 0.5]
    line = bw.fit(bw.Polynomial(1), x, y).predict(at)
    assert_allclose([bw.fit(spline, x, y).predict(at), sims.predict(spline, x, y, at)], [line] * 2)
    problem = bw.Problem(np.sin, bw.FixedDesign(x), bw.Normal(sd=1))
    errors = [theory.decompose(problem, model, at).error for model in (spline, bw.Polynomial(1))]
    assert_allclose(*errors)


@pytest.mark.parametrize("model", [bw.NearestNeighbors(4), bw.Polynomial(1)], ids=repr)
@pytest.mark.parametrize("truth", [lambda x: x, lambda x: x > 0.7], ids=["noisy", "noise-free"])
def test_an_error_rate_agrees_at_points_and_for_noise_free_labels(model, truth):
    problem, at = bw.Problem(truth, bw.FixedDesign(X[::2]), bw.Bernoulli()), X[1::2] - 0.01
    exact = theory.decompose(problem, model, at, loss="zero-one")
    simulated = sims.decompose(problem, model, at, draws=20_000, loss="zero-one", rng=0)
    for term in ("bias2", "variance", "noise", "error", "bayes_error"):
        found = getattr(simulated, term)
        assert found.value == pytest.approx(getattr(exact, term), abs=5 * found.se + 1e-12)
    assert list(simulated.to_frame().term) == list(exact.to_frame().term)


def test_a_classifier_and_a_thresholded_regression_err_alike_where_the_bayes_error_is_zero():
    design = bw.UniformDesign(0, 1, n=30, p=4)
    problem = bw.Problem(lambda x: x[:, 0] > 0.5, design, bw.Bernoulli())
    ours, theirs = (
        sims.decompose(problem, model, design, draws=8, loss="zero-one", rng=0)
        for model in (bw.NearestNeighbors(4), KNeighborsClassifier(4))
    )
    assert ours.error.value == theirs.error.value > 0
    assert ours.bayes_error.value == theory.bayes_error(problem, design) == 0


def test_zero_one_loss_needs_chances():
    with pytest.raises(ValueError, match=r"from 0 to 1, but it reaches 1\.09"):
        sims.sample(bw.Problem(lambda x: 2 * x, bw.FixedDesign(X), bw.Bernoulli()))
    problem = bw.Problem(np.sin, bw.FixedDesign(X), bw.Normal(sd=1))
    for side in (theory, sims):
        with pytest.raises(ValueError, match="needs two classes"):
            side.decompose(problem, bw.Polynomial(1), 0, loss="zero-one")
        with pytest.raises(ValueError, match="'squared' or 'zero-one'"):
            side.decompose(problem, bw.Polynomial(1), 0, loss="0-1")
