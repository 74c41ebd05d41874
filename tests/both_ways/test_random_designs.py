"""Closed forms that average over the training inputs, against fits to fresh ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

import bothways as bw
from bothways import sims, strategies, theory
from bothways.testing import assert_identity
from tests.both_ways.kinds import assert_agrees, assert_coefficients_agree, assert_terms_agree

draws = sims.draws
fewer = settings(max_examples=settings().max_examples // 2)
lams = st.sampled_from([0.3, 1.0, 5.0, 40.0])
sds = st.sampled_from([0.5, 1.0, 2.0])


@pytest.mark.slow
@fewer
@given(
    strategies.problems(strategies.uniform_designs((12, 30)), linear=True, white=True), st.data()
)
def test_a_line_on_uniform_inputs(problem, data):
    at = data.draw(strategies.points(problem.design) | st.just(problem.design))
    assert_terms_agree(problem, bw.Polynomial(1), at)
    assert_coefficients_agree(problem, bw.Polynomial(1))


@pytest.mark.slow
@fewer
@given(strategies.problems(strategies.uniform_designs((5, 20))))
def test_the_sample_mean_on_uniform_inputs(problem):
    assert_terms_agree(problem, bw.Polynomial(0), problem.design)


@pytest.mark.slow
@fewer
@given(
    strategies.problems(strategies.gaussian_designs(), linear=True, white=True),
    st.builds(bw.LeastSquares, intercept=st.booleans()),
)
def test_least_squares_on_gaussian_inputs(problem, model):
    assert_terms_agree(problem, model, problem.design)
    exact = theory.training_error(problem, model)
    assert_agrees(exact, draws.training_error(problem, model), rtol=0.02)


@pytest.mark.slow
@fewer
@given(st.integers(2, 9), st.integers(1, 9), lams, st.data())
def test_ridge_on_gaussian_inputs(n, p, lam, data):
    design = st.just(bw.GaussianDesign(n=n, p=p))
    problem = data.draw(strategies.problems(design, linear=True, white=True))
    assert_terms_agree(
        problem, bw.Ridge(lam, intercept=False), data.draw(strategies.points(problem.design))
    )


@pytest.mark.slow
@fewer
@given(
    strategies.problems(strategies.fixed_designs(columns=(2, 5)), linear=True, white=True),
    st.data(),
)
def test_a_fixed_design_tested_on_gaussian_rows(problem, data):
    p = problem.design.p
    at = bw.GaussianDesign(n=1, p=p, cov=data.draw(strategies.covariances(p)))
    assert_terms_agree(
        problem, data.draw(strategies.models(problem.design, strategies.LINEAR_KINDS)), at
    )


def sweep_at(p, **options):
    sweep = sims.ridge_sweep(sizes=[p], test_rows=8, **options)
    return draws.independent(lambda rng, count: sweep(rng, count)[..., 0])


@pytest.mark.slow
@given(strategies.matrices((3, 10), (1, 14), max_condition=30), lams, sds, st.data())
def test_ridge_given_the_design_for_p_below_at_and_above_n(x, lam, sd, data):
    x = 3 * x
    coef = data.draw(strategies.matrices(x.shape[1], 1))[:, 0] * 2
    exact = theory.ridge_given_design(x, coef, lam=lam, noise_sd=sd)
    draw = sweep_at(x.shape[1], n=len(x), lam=lam, coef=coef, noise_sd=sd, x=x)
    assert_agrees([exact.test_mse, exact.train_mse, exact.df], draw, rtol=0.04)
    assert_identity(theory.ridge_df(x, lam), draws.hat_trace(bw.Ridge(lam, intercept=False), x))


@pytest.mark.slow
@pytest.mark.parametrize("side", [-1, 0, 1], ids=["p<n", "p=n", "p>n"])
@fewer
@given(st.integers(5, 12), st.integers(1, 4), lams, sds, st.sampled_from([3.0, 1.0, 0.0]))
def test_ridge_risk_is_the_average_over_designs(side, n, gap, lam, sd, norm):
    p = n + side * gap
    exact = theory.ridge_risk(n=n, p=p, lam=lam, coef_norm=norm, noise_sd=sd)
    draw = sweep_at(p, n=n, lam=lam, coef=[norm], noise_sd=sd, responses=4, designs=1 + gap % 2)
    assert_agrees([exact.test_mse, exact.train_mse, exact.df], draw, rtol=0.04, min_draws=2**12)


@pytest.mark.slow
@fewer
@given(st.integers(2, 8), st.integers(12, 16), st.booleans(), sds)
def test_minimum_norm_least_squares_has_the_stated_risk(small, gap, wide, sd):
    n, p = (small, small + gap) if wide else (small + gap, small)
    exact = theory.ridge_risk(n=n, p=p, lam=0, coef_norm=2, noise_sd=sd)
    draw = sweep_at(p, n=n, lam=0, coef=[2], noise_sd=sd, responses=4)
    without_training = draws.independent(lambda rng, k: draw(rng, k)[:, ::2])
    assert_agrees([exact.test_mse, exact.df], without_training, rtol=0.03, min_draws=2**12)


@pytest.mark.slow
@fewer
@given(st.integers(3, 10), st.integers(2, 10), st.sampled_from([1.0, 2.0]))
def test_no_neighbouring_penalty_beats_the_best_one(n, p, norm):
    best = theory.best_ridge_penalty(n=n, p=p, coef_norm=norm, noise_sd=1)

    def errors(lam):
        sweep = sweep_at(p, n=n, lam=lam, coef=[norm], noise_sd=1)
        return sweep(np.random.default_rng(0), 4000)[:, 0]

    for other in (best / 4, best * 4):
        assert bw.Estimate.mean_of(errors(other) - errors(best)).low > 0


@pytest.mark.slow
@fewer
@given(st.sampled_from([0.25, 0.5, 2.0]), st.sampled_from([10.0, 40.0]))
def test_the_marchenko_pastur_limit_is_near_a_large_simulation(ratio, lam):
    n, p = 48, round(48 * ratio)
    limit = theory.ridge_risk_limit(n=n, p=p, lam=lam, coef_norm=2, noise_sd=1)
    draw = sweep_at(p, n=n, lam=lam, coef=[2], noise_sd=1, responses=4)
    assert_agrees([limit.test_mse, limit.train_mse, limit.df], draw, rtol=0.05, min_draws=2**11)


@pytest.mark.slow
@fewer
@given(strategies.problems(strategies.uniform_designs((8, 20)), white=True), st.integers(1, 8))
def test_nearest_neighbours_have_n_over_k_degrees_of_freedom(problem, k):
    draw = draws.degrees_of_freedom(problem, bw.NearestNeighbors(k))
    assert_agrees(problem.design.n / k, draw, rtol=0.05, min_draws=2**12)


@pytest.mark.slow
def test_the_lassos_df_is_its_expected_count_of_nonzero_coefficients():
    x = np.random.default_rng(0).standard_normal((20, 12))
    problem = bw.Problem(lambda x: x[:, :6].sum(axis=1), bw.FixedDesign(x), bw.Normal(sd=1))
    lasso = Lasso(alpha=0.15, fit_intercept=False)

    def nonzero(rng, n):
        y = problem.truth(x)[:, None] + rng.standard_normal((len(x), n))
        return np.count_nonzero(Lasso(**lasso.get_params()).fit(x, y).coef_, axis=1)

    count = sims.estimate(nonzero, draws=4000, rng=1)
    assert 6 < count.value < 11
    assert_agrees(count.value, draws.degrees_of_freedom(problem, lasso), rtol=0.1, min_draws=2**11)


@pytest.mark.slow
@pytest.mark.parametrize("members", [2, 5])
def test_an_ensembles_gain_and_error_follow_from_one_members_variance(members):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((30, 1)), rng.standard_normal(30)
    # The mean of 5 of 20 rows has the variance of sampling without replacement.
    fits = sims.Subsampling(bw.Polynomial(0), x[:20], y[:20], x[20:], size=5)
    b, a = y[:20].var(ddof=1) * (1 / 5 - 1 / 20), np.mean((y[20:] - y[:20].mean()) ** 2)

    def error(rng, n):
        return np.mean((fits.ensembles(rng, n, members).mean(axis=1) - y[20:]) ** 2, axis=1)

    assert_agrees(b, fits.variance(), rtol=0.03)
    assert_agrees(theory.expected_ambiguity(b, members), fits.gain(members, y[20:]), rtol=0.03)
    assert_agrees(theory.expected_ensemble_error(a, b, members), error, atol=0.05 * b)
