"""Theory against simulation, on whole problems drawn by Hypothesis."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bothways as bw
from bothways import sims, strategies, theory
from bothways.testing import assert_identity
from tests.both_ways.kinds import (
    assert_agrees,
    assert_coefficients_agree,
    assert_terms_agree,
    for_each_kind,
)

draws = sims.draws


@pytest.mark.slow
@for_each_kind()
def test_the_bias_at_each_point_is_that_of_real_fits(case):
    exact = theory.decompose(*case).pointwise
    assert_agrees(exact.bias, draws.bias(*case), atol=0.04 * np.sqrt(exact.variance))


@pytest.mark.slow
@for_each_kind()
def test_bias2_variance_and_test_error_are_those_of_real_fits(case):
    assert_terms_agree(*case, rtol=0.03, min_draws=2**12)


@pytest.mark.slow
@for_each_kind(examples=2)
def test_the_terms_follow_noise_whose_sd_is_uneven(case):
    problem, model, at = case
    noise = bw.Normal(sd=lambda x: 1 + 3 * np.sin(50 * x.reshape(len(x), -1)[:, 0]) ** 2)
    assert_terms_agree(bw.Problem(problem.truth, problem.design, noise), model, at)


@pytest.mark.slow
@for_each_kind()
def test_the_error_of_one_fit_on_a_fresh_response_is_the_sum_of_the_terms(case):
    assert_agrees(theory.decompose(*case).error, draws.error(*case), rtol=0.03)


@pytest.mark.slow
@given(strategies.problems(), st.data())
def test_the_noise_term_is_the_error_of_the_truth(problem, data):
    at = data.draw(strategies.points(problem.design))
    exact = theory.decompose(problem, bw.Ridge(1), at).noise
    assert_agrees(exact, draws.noise(problem, at), rtol=0.03)


@pytest.mark.slow
@given(strategies.problems(strategies.fixed_designs()), st.data())
def test_averages_over_a_uniform_test_design_agree(problem, data):
    x = problem.design.x
    model, at = data.draw(strategies.models(problem.design)), bw.UniformDesign(min(x), max(x), n=1)
    assert_terms_agree(problem, model, at, rtol=0.05)


@pytest.mark.slow
@for_each_kind()
def test_training_error_agrees(case):
    problem, model, _ = case
    exact = theory.training_error(problem, model)
    if model == bw.NearestNeighbors(1):
        residual = draws.training_error(problem, model)(np.random.default_rng(0), 9)
        assert_identity(np.full(9, exact), residual, scale=1)
    else:
        assert_agrees(exact, draws.training_error(problem, model), rtol=0.02)


@pytest.mark.slow
@for_each_kind()
def test_optimism_is_what_training_error_misses(case):
    problem, model, _ = case
    noise = np.mean(problem.sd(problem.test_inputs(problem.design)) ** 2)
    exact = theory.optimism(problem, model)
    assert_agrees(exact, draws.optimism(problem, model), rtol=0.03, atol=0.002 * noise)


@pytest.mark.slow
@for_each_kind()
def test_in_sample_error_is_the_error_on_fresh_responses(case):
    problem, model, _ = case
    assert_agrees(
        theory.in_sample_error(problem, model), draws.in_sample_error(problem, model), rtol=0.02
    )


@pytest.mark.slow
@for_each_kind(white=True)
def test_cp_is_unbiased_for_the_error_on_fresh_responses(case):
    problem, model, _ = case
    assert_agrees(
        theory.expected_cp(problem, model), draws.in_sample_error(problem, model), rtol=0.02
    )


@pytest.mark.slow
@for_each_kind(strategies.LINEAR_KINDS)
def test_gcv_is_the_training_error_inflated_by_the_trace_of_real_fits(case):
    problem, model, _ = case
    inflation = (1 - draws.hat_trace(model, problem.design.x) / problem.design.n) ** -2
    training = draws.training_error(problem, model)
    assert_agrees(
        theory.expected_gcv(problem, model), lambda rng, n: inflation * training(rng, n), rtol=0.02
    )


@pytest.mark.slow
@for_each_kind(strategies.LINEAR_KINDS)
def test_expected_leave_one_out_is_the_mean_of_real_refits(case):
    assert_agrees(
        theory.expected_leave_one_out(*case[:2]), draws.leave_one_out(*case[:2]), rtol=0.05
    )


@pytest.mark.slow
@given(strategies.problems(white=True), st.data())
def test_leave_one_out_estimates_the_error_of_a_fit_that_never_saw_the_row(problem, data):
    model, x = (
        data.draw(strategies.models(problem.design, strategies.LINEAR_KINDS)),
        problem.design.x,
    )
    unseen = [
        draws.error(
            bw.Problem(problem.truth, bw.FixedDesign(np.delete(x, row, 0)), problem.noise),
            model,
            x[row],
        )
        for row in range(len(x))
    ]
    assert_agrees(
        theory.expected_leave_one_out(problem, model),
        draws.independent(lambda rng, n: np.mean([draw(rng, n) for draw in unseen], axis=0)),
        rtol=0.06,
    )


@pytest.mark.slow
@for_each_kind(white=True)
def test_df_is_the_covariance_of_fit_and_response(case):
    problem, model, _ = case
    df = theory.degrees_of_freedom(model, problem.design.x)
    assert_agrees(df, draws.degrees_of_freedom(problem, model), rtol=0.04)


@pytest.mark.slow
@for_each_kind(strategies.LINEAR_KINDS)
def test_coefficients_have_the_stated_mean_and_covariance(case):
    assert_coefficients_agree(*case[:2])
