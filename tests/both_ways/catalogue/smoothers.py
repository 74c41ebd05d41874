"""Linear smoothers on given inputs: their weights, bases and degrees of freedom."""

import math

import numpy as np
from hypothesis import strategies as st

import bothways as bw
from bothways import sims, strategies, theory
from bothways.sims import draws
from tests.both_ways.catalogue.cases import (
    EACH_THRESHOLD,
    TIED_BAGS,
    UNEVEN,
    each_kind,
    unit_fits,
)
from tests.both_ways.catalogue.entries import close, entry, mean

UNTIED = st.integers(-2, 9).map(lambda count: count / 2 + 0.2)
"""Points from which no two whole numbers are equally far."""


@entry(theory.weights, each_kind(), examples=12, drawn="smoothers", computed="unit fits")
def weights_and_real_fits_predict_alike(weights, problem, model, at):
    x, y = sims.sample(problem, rng=0)
    if x.ndim == 1:
        at = np.r_[at[:, 0], x.min() - np.ptp(x) / 4, x.max() + np.ptp(x) / 4]
    yield close(weights(model, x, at), unit_fits(model, x, at), 1e-7, scale=1)
    # ``fit`` has the same closed form, and predicts without forming the weights.
    fitted = bw.fit(model, x, y)
    yield close(fitted.predict(at), sims.predict(model, x, y, at), 1e-7, scale=1)
    yield close(fitted.df, draws.hat_trace(model, x), 1e-8)


@entry(
    theory.weights,
    st.tuples(strategies.matrices((6, 12), (2, 5), rank_deficient=True), st.booleans()),
    examples=25,
    drawn="redundant columns",
    computed="unit fits",
)
def redundant_columns_change_no_prediction_either_way(weights, x, intercept):
    y, model = np.cos(np.arange(len(x))), bw.LeastSquares(intercept=intercept)
    refitted = sims.predict(model, x, y, x)
    yield close(weights(model, x, x) @ y, refitted, 1e-8, scale=1)
    yield close(bw.fit(model, x, y).predict(x), refitted, 1e-8, scale=1)


@entry(
    theory.weights,
    st.tuples(st.permutations(range(5)), UNTIED, st.integers(2, 5)),
    examples=3,
    kept={"five_rows": (range(5), 0.8, 5)},
    drawn="bags",
    simulated="`draws.members`",
)
def the_weight_of_a_row_is_how_often_it_is_a_resamples_nearest(weights, x, at, size):
    problem = bw.Problem(lambda x: x, bw.FixedDesign(x), bw.Normal(sd=0))
    exact = weights(bw.Bagged(bw.NearestNeighbors(1), math.inf, size=size), x, at)[0]
    nearest = draws.members(problem, bw.NearestNeighbors(1), at, 1, size)
    is_nearest = draws.independent(lambda rng, n: nearest(rng, n)[:, 0] == np.array(x))
    yield mean(exact, is_nearest, atol=0.008)


@st.composite
def _lattices(draw, p):
    """Rows with copies and many equal distances, a count of neighbours, and a step between rows."""
    n = draw(st.integers(12, 30))
    x = np.random.default_rng(draw(st.integers(0, 999))).integers(4, size=(n, p))
    return x, draw(st.integers(1, 11)), draw(st.sampled_from([1, 0.1]))


@entry(
    theory.weights,
    {f"{p}_features": _lattices(p) for p in (1, 2, 3)},
    drawn="ties",
    computed="unit fits",
)
def neighbours_on_a_lattice_share_their_weights_alike(weights, x, k, step):
    model, at = bw.NearestNeighbors(k), np.r_[x, x + 0.5]
    yield close(weights(model, step * x, step * at), unit_fits(model, 1.0 * x, at), scale=1)
    y = np.cos(np.arange(len(x)))
    refitted = draws.leave_one_out_residuals(model, 1.0 * x[None], y[None, :, None])
    yield close(theory.leave_one_out(model, step * x, y), refitted.ravel(), scale=1)


@entry(theory.leverages, each_kind(), examples=3, drawn="smoothers", computed="unit fits")
def a_leverage_is_the_fit_at_a_row_to_its_own_unit_response(leverages, problem, model, _):
    x = problem.design.x
    yield close(leverages(model, x), unit_fits(model, x, x).diagonal(), 1e-8, scale=1)


@entry(
    theory.basis_matrix,
    each_kind(strategies.LINEAR_KINDS),
    drawn="regressions",
    computed="fitted coefficients",
)
def the_basis_turns_real_coefficients_into_real_predictions(basis_matrix, problem, model, at):
    x = problem.design.x
    stack = x.reshape(1, len(x), -1), np.eye(len(x))[None]
    coef = draws.fitted_coefficients(model, *stack)[0]
    for points, basis in ((at, basis_matrix(model, x, at)), (x, basis_matrix(model, x))):
        summed = np.max(np.abs(basis) @ np.abs(coef))
        yield close(basis @ coef, unit_fits(model, x, points), 1e-10, scale=summed)


@entry(
    theory.degrees_of_freedom,
    each_kind(white=True),
    examples=3,
    kept={
        "labels": (
            bw.Problem(lambda x: 0.3 + x / 8, UNEVEN, bw.Bernoulli()),
            bw.Polynomial(1),
            None,
        )
    },
    drawn="smoothers",
    simulated="`draws.degrees_of_freedom`",
)
def df_is_the_covariance_of_fit_and_response(degrees_of_freedom, problem, model, _):
    df = degrees_of_freedom(model, problem.design.x)
    yield close(df, draws.hat_trace(model, problem.design.x), 1e-8)
    yield mean(df, draws.degrees_of_freedom(problem, model), rtol=0.04)


@entry(
    theory.degrees_of_freedom,
    st.tuples(
        strategies.problems(strategies.uniform_designs((8, 20)), white=True), st.integers(1, 8)
    ),
    examples=8,
    drawn="smoothers",
    simulated="`draws.degrees_of_freedom`",
)
def nearest_neighbours_have_n_over_k_degrees_of_freedom(degrees_of_freedom, problem, k):
    model = bw.NearestNeighbors(k)
    df = degrees_of_freedom(model, sims.sample(problem, rng=0)[0])
    yield close(df, problem.design.n / k)
    yield mean(df, draws.degrees_of_freedom(problem, model), rtol=0.05)


@entry(
    theory.expected_df,
    {"smoothers": strategies.cases()},
    examples=12,
    kept=TIED_BAGS,
    drawn="smoothers",
    simulated="`draws.degrees_of_freedom`",
)
def expected_df_allows_for_correlated_noise(expected_df, problem, model, _):
    exact = expected_df(problem, model)
    # Negative correlation can bring it near 0, where a relative tolerance alone is no tolerance.
    floor = 0.04 * max(1 - abs(exact), 0)
    yield mean(exact, draws.degrees_of_freedom(problem, model), rtol=0.04, atol=floor)


@entry(
    theory.expected_df, EACH_THRESHOLD, drawn="thresholds", simulated="`draws.degrees_of_freedom`"
)
def df_of_a_threshold_rule_is_the_count_and_its_jumps(expected_df, problem, model, _):
    yield mean(expected_df(problem, model), draws.degrees_of_freedom(problem, model), rtol=0.05)
