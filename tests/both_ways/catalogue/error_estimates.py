"""Training error, Cp, GCV and cross-validation: on one data set, and over training sets."""

import numpy as np
from hypothesis import strategies as st
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

import bothways as bw
from bothways import sims, strategies, theory
from bothways.sims import draws
from bothways.strategies import LINEAR_KINDS
from tests.both_ways.catalogue import cases
from tests.both_ways.catalogue.cases import SINE, each_kind, tenths
from tests.both_ways.catalogue.entries import close, entry, mean, variance


@st.composite
def _smoothing_cases(draw, kind, **options):
    """As ``strategies.cases``, with two neighbours in place of one, which would interpolate."""
    problem, model, at = draw(strategies.cases([kind], **options))
    return problem, bw.NearestNeighbors(2) if model == bw.NearestNeighbors(1) else model, at


EACH_SMOOTHING_KIND = {kind.__name__: _smoothing_cases(kind) for kind in strategies.EXACT_KINDS}


@entry(
    theory.training_error,
    EACH_SMOOTHING_KIND,
    examples=4,
    drawn="smoothers",
    simulated="`draws.training_error`",
)
def training_error_agrees(training_error, problem, model, _):
    yield mean(training_error(problem, model), draws.training_error(problem, model), rtol=0.02)


@entry(
    theory.training_error,
    {
        "least_squares_on_gaussian_inputs": cases.GAUSSIAN_LEAST_SQUARES,
        "a_line_on_uniform_inputs": cases.UNIFORM_LINES,
        "the_sample_mean": cases.UNIFORM_MEANS,
        "ridge_on_gaussian_inputs": cases.GAUSSIAN_RIDGES,
    },
    examples=3,
    drawn="random designs",
    simulated="`draws.training_error`",
)
def training_error_is_averaged_over_the_design(training_error, problem, model, _):
    # On as few as two rows, ridge's residuals vary too much to be checked as finely.
    rtol = 0.05 if isinstance(model, bw.Ridge) else 0.02
    yield mean(training_error(problem, model), draws.training_error(problem, model), rtol=rtol)


@entry(
    theory.training_error,
    cases.EACH_THRESHOLD,
    drawn="thresholds",
    simulated="`draws.training_error`",
)
def a_threshold_rule_has_the_training_error_of_real_fits(training_error, problem, model, _):
    yield mean(training_error(problem, model), draws.training_error(problem, model), rtol=0.03)


@entry(
    theory.training_error, st.tuples(strategies.problems()), drawn="smoothers", computed="refits"
)
def one_neighbour_has_no_training_error(training_error, problem):
    model = bw.NearestNeighbors(1)
    residuals = draws.training_error(problem, model)(np.random.default_rng(0), 9)
    yield close(np.full(9, training_error(problem, model)), residuals, scale=1)


@entry(
    theory.optimism,
    each_kind() | cases.EACH_THRESHOLD,
    examples=3,
    drawn="smoothers, thresholds",
    simulated="`draws.optimism`",
)
def optimism_is_what_training_error_misses(optimism, problem, model, _):
    noise = np.mean(problem.sd(problem.test_inputs(problem.design)) ** 2)
    yield mean(
        optimism(problem, model), draws.optimism(problem, model), rtol=0.03, atol=0.002 * noise
    )


@entry(
    theory.in_sample_error,
    each_kind() | cases.EACH_THRESHOLD,
    examples=3,
    drawn="smoothers, thresholds",
    simulated="`draws.in_sample_error`",
)
def in_sample_error_is_the_error_on_fresh_responses(in_sample_error, problem, model, _):
    yield mean(in_sample_error(problem, model), draws.in_sample_error(problem, model), rtol=0.02)


@entry(
    theory.cp,
    st.tuples(strategies.cases(), tenths(0.1, 3)),
    examples=25,
    drawn="smoothers",
    computed="refits",
)
def cp_of_a_data_set_follows_from_its_real_fit(cp, case, sd):
    problem, model, _ = case
    x, y = sims.sample(problem, rng=0)
    training, df = np.mean((y - sims.predict(model, x, y, x)) ** 2), draws.hat_trace(model, x)
    yield close(cp(model, x, y, sd), training + 2 * sd**2 * df / len(y), 1e-7)


@entry(
    theory.expected_cp,
    each_kind(white=True),
    examples=3,
    drawn="smoothers",
    simulated="`draws.in_sample_error`",
)
def cp_is_unbiased_for_the_error_on_fresh_responses(expected_cp, problem, model, _):
    yield mean(expected_cp(problem, model), draws.in_sample_error(problem, model), rtol=0.02)


@entry(theory.gcv, EACH_SMOOTHING_KIND, examples=2, drawn="smoothers", computed="refits")
def gcv_of_a_data_set_follows_from_its_real_fit(gcv, problem, model, _):
    x, y = sims.sample(problem, rng=0)
    training, df = np.mean((y - sims.predict(model, x, y, x)) ** 2), draws.hat_trace(model, x)
    yield close(gcv(model, x, y), training / (1 - df / len(y)) ** 2, 1e-7)


@entry(
    theory.expected_gcv,
    EACH_SMOOTHING_KIND,
    examples=2,
    drawn="smoothers",
    simulated="`draws.training_error`",
)
def gcv_is_the_training_error_inflated_by_the_trace_of_real_fits(expected_gcv, problem, model, _):
    inflation = (1 - draws.hat_trace(model, problem.design.x) / problem.design.n) ** -2
    training = draws.training_error(problem, model)
    inflated = draws.independent(lambda rng, n: inflation * training(rng, n))
    yield mean(expected_gcv(problem, model), inflated, rtol=0.02)


@entry(theory.leave_one_out, each_kind(), examples=12, drawn="smoothers", computed="refits")
def the_leave_one_out_shortcut_equals_real_refits(leave_one_out, problem, model, _):
    x, y = sims.sample(problem, rng=0)
    if isinstance(model, bw.Ensemble):
        model = model.member
    elif isinstance(model, bw.SmoothingSpline):
        model = bw.SmoothingSpline(bw.fit(model, x, y).lam)
    refitted = draws.leave_one_out_residuals(model, x.reshape(1, len(y), -1), y[None, :, None])
    yield close(leave_one_out(model, x, y), refitted.ravel(), 9e-7, scale=1)


@entry(
    theory.expected_leave_one_out,
    each_kind(LINEAR_KINDS),
    examples=4,
    kept={name: (*case, 0.02) for name, case in cases.STANDARDISED.items()},
    drawn="regressions",
    simulated="`draws.leave_one_out`",
)
def expected_leave_one_out_is_the_mean_of_real_refits(expected, problem, model, _, rtol=0.05):
    yield mean(expected(problem, model), draws.leave_one_out(problem, model), rtol=rtol)


@entry(
    theory.expected_leave_one_out,
    strategies.cases(LINEAR_KINDS, white=True),
    examples=10,
    drawn="regressions",
    simulated="`draws.error`",
)
def leave_one_out_estimates_the_error_of_a_fit_that_never_saw_the_row(expected, problem, model, _):
    x = problem.design.x
    others = (bw.FixedDesign(np.delete(x, row, 0)) for row in range(len(x)))
    unseen = [
        draws.error(bw.Problem(problem.truth, design, problem.noise), model, point)
        for design, point in zip(others, x, strict=True)
    ]
    pooled = draws.independent(lambda rng, n: np.mean([draw(rng, n) for draw in unseen], axis=0))
    yield mean(expected(problem, model), pooled, rtol=0.06)


@st.composite
def _penalised(draw, **options):
    """A problem, and a model that is determined on however few rows a fold leaves."""
    problem, model, _ = draw(strategies.cases([bw.Ridge, bw.KernelRidge], **options))
    return problem, bw.Ridge(model.lam) if getattr(model, "basis", None) else model


FOLDS = {
    "count": 5,
    "loo": "loo",
    "hold_out": [range(3)],
    "shuffled": ShuffleSplit(3, test_size=3),
    "in_time": TimeSeriesSplit(2, test_size=2),
}


@entry(
    theory.cross_validation,
    {name: st.tuples(_penalised(), st.just(folds)) for name, folds in FOLDS.items()},
    examples=3,
    kept={
        f"law_of_the_noise_{type(noise).__name__}": (
            (
                bw.Problem(lambda x: np.exp(-x), bw.FixedDesign(SINE.design.x[:6] * 2), noise),
                bw.Polynomial(0),
            ),
            3,
            0.04,
        )
        for noise in (bw.Normal(sd=1), bw.Uniform(sd=1), bw.Exponential(sd=1), bw.Bernoulli())
    },
    fields=("mean", "variance", "sd"),
    drawn="folds",
    simulated="`draws.cross_validation`",
)
def the_cross_validated_error_has_the_stated_mean_and_variance(moments, case, folds, rtol=0.12):
    exact, draw = moments(*case, folds), draws.cross_validation(*case, folds)
    yield close(exact.sd**2, exact.variance)
    yield mean(exact.mean, draw, rtol=0.04)
    yield variance(exact.variance, draw, rtol=rtol, min_draws=2**11)


@entry(
    theory.cross_validation,
    st.tuples(_penalised(), st.integers(2, 4)),
    fields=("fold_means", "in_sample_error"),
    drawn="folds",
    simulated="`sims.cross_validation`",
)
def each_folds_error_and_the_whole_fits_are_those_of_a_record(moments, case, folds):
    exact = moments(*case, folds)

    def draw(rng, n):
        record = sims.cross_validation(*case, folds, sets=n, test_rows=20, rng=rng)
        return np.c_[record.fold_mse[:, 0], record.test_error]

    yield mean(np.r_[exact.fold_means, exact.in_sample_error], draws.independent(draw), rtol=0.06)


@st.composite
def _series(draw):
    """A problem whose first rows, by themselves, have the same AR(1) noise."""
    problem, model = draw(_penalised(white=True))
    noise = bw.Normal(sd=problem.noise.sd, correlation=bw.AR1(draw(tenths(-0.8, 0.8))))
    return bw.Problem(problem.truth, problem.design, noise), model


@entry(
    theory.cross_validation,
    _series(),
    kept={
        "a_line": (
            bw.Problem(np.sin, SINE.design, bw.Normal(sd=1, correlation=bw.AR1(0.7))),
            bw.Polynomial(1),
        )
    },
    fields=("held_out_error",),
    drawn="folds",
    simulated="`draws.error`",
)
def with_correlated_noise_the_held_out_error_is_that_on_fresh_responses(moments, problem, model):
    x = problem.design.x
    exact = moments(problem, model, [range(len(x) - 4, len(x))])
    earlier = bw.Problem(problem.truth, bw.FixedDesign(x[:-4]), problem.noise)
    yield mean(exact.held_out_error, draws.error(earlier, model, x[-4:]), rtol=0.02)
