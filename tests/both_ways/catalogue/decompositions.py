"""Bias², variance and error, on fixed and random designs and under both losses."""

import numpy as np
from hypothesis import strategies as st

import bothways as bw
from bothways import sims, strategies, theory
from bothways.sims import draws
from tests.both_ways.catalogue import cases
from tests.both_ways.catalogue.cases import UNEVEN, each_kind, labelled
from tests.both_ways.catalogue.entries import Equal, close, entry, mean

TERMS = {"fields": ("bias2", "variance", "error"), "simulated": "`draws.terms`"}
GRID = np.linspace(0, 1, 12)


def terms(decompose, problem, model, at, rtol=0.04, min_draws=2**11):
    """The claim that bias², variance and error are those of groups of real fits."""
    exact = decompose(problem, model, at)
    return mean(
        [exact.bias2, exact.variance, exact.error],
        draws.terms(problem, model, at),
        rtol=rtol,
        atol=[0.02 * exact.variance, 0, 0],
        min_draws=min_draws,
    )


@entry(
    theory.decompose,
    each_kind(),
    examples=4,
    fields=("pointwise.bias",),
    drawn="smoothers",
    simulated="`draws.bias`",
)
def the_bias_at_each_point_is_that_of_real_fits(decompose, *case):
    exact = decompose(*case).pointwise
    yield mean(exact.bias, draws.bias(*case), atol=0.04 * np.sqrt(exact.variance))


@entry(
    theory.decompose,
    each_kind(),
    kept={
        "neighbours_Local": (
            bw.Problem(np.sin, UNEVEN, bw.Normal(sd=1)),
            bw.LocalRegression(0.4),
            UNEVEN,
        ),
        "neighbours_Nearest": (
            bw.Problem(np.sin, UNEVEN, bw.Normal(sd=1)),
            bw.NearestNeighbors(3),
            UNEVEN,
        ),
        **cases.STANDARDISED,
        **cases.STANDARDISED_LASSO,
    },
    drawn="smoothers",
    **TERMS,
)
def bias2_variance_and_test_error_are_those_of_real_fits(decompose, *case):
    yield terms(decompose, *case, rtol=0.03)


@entry(theory.decompose, each_kind(), examples=2, drawn="smoothers", **TERMS)
def the_terms_follow_noise_whose_sd_is_uneven(decompose, problem, model, at):
    noise = bw.Normal(sd=lambda x: 1 + 3 * np.sin(50 * x.reshape(len(x), -1)[:, 0]) ** 2)
    yield terms(decompose, bw.Problem(problem.truth, problem.design, noise), model, at)


@entry(
    theory.decompose,
    each_kind(),
    examples=3,
    fields=("error",),
    drawn="smoothers",
    simulated="`draws.error`",
)
def the_error_of_one_fit_on_a_fresh_response_is_the_sum_of_the_terms(decompose, *case):
    yield mean(decompose(*case).error, draws.error(*case), rtol=0.03)


@entry(
    theory.decompose,
    strategies.cases(),
    examples=12,
    fields=("noise",),
    drawn="smoothers",
    simulated="`draws.noise`",
)
def the_noise_term_is_the_error_of_the_truth(decompose, problem, model, at):
    yield mean(decompose(problem, model, at).noise, draws.noise(problem, at), rtol=0.03)


@entry(
    theory.decompose,
    strategies.cases(),
    examples=12,
    fields=("pointwise.bias2", "pointwise.variance", "pointwise.noise", "pointwise.error"),
    drawn="smoothers",
    simulated="`draws.terms`",
)
def each_point_has_its_own_terms(decompose, problem, model, at):
    exact, last = decompose(problem, model, at).pointwise, at[-1:]
    yield mean(
        [exact.bias2[-1], exact.variance[-1], exact.error[-1]],
        draws.terms(problem, model, last),
        rtol=0.04,
        atol=[0.02 * exact.variance[-1], 0, 0],
        min_draws=2**11,
    )
    yield mean(exact.noise[-1], draws.noise(problem, last), rtol=0.04)


@st.composite
def _tested_on_an_interval(draw):
    problem = draw(strategies.problems(strategies.fixed_designs()))
    x = problem.design.x
    return problem, draw(strategies.models(problem.design)), bw.UniformDesign(min(x), max(x), n=1)


@entry(theory.decompose, _tested_on_an_interval(), examples=20, drawn="test designs", **TERMS)
def averages_over_a_uniform_test_design_agree(decompose, *case):
    yield terms(decompose, *case, rtol=0.05)


@st.composite
def _tested_on_gaussian_rows(draw):
    problem = draw(cases.plane_problems(strategies.fixed_designs(columns=(2, 5))))
    p = problem.design.p
    at = bw.GaussianDesign(n=1, p=p, cov=draw(strategies.covariances(p)))
    return problem, draw(strategies.models(problem.design, strategies.LINEAR_KINDS)), at


@entry(theory.decompose, _tested_on_gaussian_rows(), examples=8, drawn="test designs", **TERMS)
def a_fixed_design_tested_on_gaussian_rows(decompose, *case):
    yield terms(decompose, *case)


@entry(theory.decompose, cases.UNIFORM_LINES, examples=8, drawn="random designs", **TERMS)
def a_line_on_uniform_inputs(decompose, *case):
    yield terms(decompose, *case)


@entry(theory.decompose, cases.UNIFORM_MEANS, examples=8, drawn="random designs", **TERMS)
def the_sample_mean_on_uniform_inputs(decompose, *case):
    yield terms(decompose, *case)


@entry(theory.decompose, cases.GAUSSIAN_LEAST_SQUARES, examples=6, drawn="random designs", **TERMS)
def least_squares_on_gaussian_inputs(decompose, *case):
    yield terms(decompose, *case)


@entry(theory.decompose, cases.GAUSSIAN_RIDGES, examples=8, drawn="random designs", **TERMS)
def ridge_on_gaussian_inputs(decompose, *case):
    yield terms(decompose, *case)


@entry(theory.decompose, cases.EACH_THRESHOLD, drawn="thresholds", **TERMS)
def on_an_orthogonal_design_the_terms_are_those_of_thresholding(decompose, *case):
    yield terms(decompose, *case, rtol=0.06)


@entry(
    theory.decompose,
    strategies.cases([bw.Bagged]),
    kept={name: (*case, 0.02) for name, case in cases.TIED_BAGS.items()},
    drawn="bags",
    **TERMS,
)
def the_bagged_neighbour_has_the_terms_of_real_resamples(decompose, problem, model, at, rtol=0.06):
    yield terms(decompose, problem, model, at, rtol)


@entry(
    theory.decompose,
    {loss: st.tuples(st.just(loss), labelled()) for loss in ("zero-one", "squared")},
    drawn="labels",
    **TERMS,
)
def the_terms_of_two_classes_are_those_of_real_fits(decompose, loss, case):
    exact = decompose(*case, loss=loss)
    yield mean(
        [exact.bias2, exact.variance, exact.error], draws.terms(*case, loss=loss), atol=0.008
    )


@st.composite
def _labels_on_an_interval(draw):
    problem, model, _ = draw(labelled(columns=(1, 1)))
    return problem, model, bw.UniformDesign(min(problem.design.x), max(problem.design.x), n=1)


@entry(
    theory.decompose,
    _labels_on_an_interval(),
    examples=3,
    kept={
        name: (
            bw.Problem(truth, bw.FixedDesign(GRID), bw.Bernoulli()),
            model,
            bw.UniformDesign(0, 1, n=1),
        )
        for name, truth, model in [
            ("noisy", lambda x: x, bw.NearestNeighbors(3)),
            ("noise_free", lambda x: np.sin(9 * x) > 0.2, bw.Polynomial(3)),
        ]
    },
    fields=("error",),
    drawn="labels",
    simulated="`draws.error`",
)
def an_error_rate_agrees_over_a_test_design(decompose, *case):
    exact = decompose(*case, loss="zero-one").error
    yield mean(exact, draws.error(*case, loss="zero-one"), rtol=0.02)


@entry(
    theory.decompose,
    labelled(),
    fields=("bayes_error",),
    drawn="labels",
    simulated="`draws.bayes_error`",
)
def no_fit_beats_the_likelier_class(decompose, problem, model, at):
    exact = decompose(problem, model, at, loss="zero-one")
    yield mean(exact.bayes_error, draws.bayes_error(problem, at), atol=0.01)
    yield close(bw.AtLeast(exact.bayes_error), exact.error, 1e-12)


@entry(
    theory.bayes_error,
    {"points": labelled(), "interval": _labels_on_an_interval()},
    examples=3,
    drawn="labels",
    simulated="`draws.bayes_error`",
)
def the_bayes_error_is_that_of_the_likelier_class(bayes_error, problem, _, at):
    yield mean(bayes_error(problem, at), draws.bayes_error(problem, at), atol=0.01)


@entry(
    theory.NoClosedForm,
    {
        "selection": strategies.cases([bw.BestSubset]),
        "random_design": cases.with_points(
            strategies.problems(strategies.uniform_designs()),
            st.builds(bw.NearestNeighbors, st.integers(1, 5)),
        ),
    },
    drawn="other fits",
    computed="a finite estimate",
)
def what_theory_refuses_can_be_simulated(refusal, *case):
    try:
        answer = theory.decompose(*case)
    except ValueError as error:
        answer = error
    yield Equal(refusal, type(answer))
    yield Equal(True, 0 < sims.decompose(*case, draws=64, rng=0).error.value < np.inf)
