"""Ridge on a given design, averaged over Gaussian designs, and along its path."""

import numpy as np
from hypothesis import strategies as st

import bothways as bw
from bothways import sims, strategies, theory
from bothways.sims import draws
from tests.both_ways.catalogue.cases import penalties, sds, tenths
from tests.both_ways.catalogue.entries import close, entry, mean

RISKS = {"fields": ("excess", "test_mse", "train_mse", "df"), "simulated": "`ridge_sweep`"}


def sweep_at(p, **options):
    """Draws of the test error, the training error and the df, with p features."""
    sweep = sims.ridge_sweep(sizes=[p], test_rows=8, **options)
    return draws.independent(lambda rng, count: sweep(rng, count)[..., 0])


def risks(exact, draw, sd, **options):
    yield close(exact.excess + sd**2, exact.test_mse)
    yield mean([exact.test_mse, exact.train_mse, exact.df], draw, **options)


@entry(
    theory.ridge_df,
    st.tuples(strategies.matrices((3, 10), (1, 14), max_condition=30), penalties),
    examples=25,
    drawn="matrices",
    computed="unit fits",
)
def ridge_df_is_the_trace_of_real_fits(ridge_df, x, lam):
    yield close(ridge_df(3 * x, lam), draws.hat_trace(bw.Ridge(lam, intercept=False), 3 * x))


@st.composite
def _designs_and_coefficients(draw):
    x = draw(strategies.matrices((3, 10), (1, 14), max_condition=30))
    return 3 * x, 2 * draw(strategies.matrices(x.shape[1], 1))[:, 0], draw(penalties), draw(sds)


@entry(
    theory.ridge_given_design, _designs_and_coefficients(), examples=20, drawn="matrices", **RISKS
)
def ridge_given_the_design_for_p_below_at_and_above_n(ridge_given_design, x, coef, lam, sd):
    draw = sweep_at(x.shape[1], n=len(x), lam=lam, coef=coef, noise_sd=sd, x=x)
    yield from risks(ridge_given_design(x, coef, lam=lam, noise_sd=sd), draw, sd, rtol=0.04)


@entry(
    theory.ridge_risk,
    {
        name: st.tuples(
            st.integers(5, 12),
            gaps,
            penalties,
            sds,
            st.sampled_from([3.0, 1.0, 0.0]),
            st.integers(1, 2),
        )
        for name, gaps in {
            "narrow": st.integers(-4, -1),
            "square": st.just(0),
            "wide": st.integers(1, 4),
        }.items()
    },
    examples=4,
    drawn="sizes",
    **RISKS,
)
def ridge_risk_is_the_average_over_designs(ridge_risk, n, gap, lam, sd, norm, designs):
    exact = ridge_risk(n=n, p=n + gap, lam=lam, coef_norm=norm, noise_sd=sd)
    draw = sweep_at(n + gap, n=n, lam=lam, coef=[norm], noise_sd=sd, responses=4, designs=designs)
    yield from risks(exact, draw, sd, rtol=0.04)


@entry(
    theory.ridge_risk,
    st.tuples(st.integers(2, 8), st.integers(12, 16), st.booleans(), sds),
    examples=8,
    fields=("test_mse", "df"),
    drawn="sizes",
    simulated="`ridge_sweep`",
)
def minimum_norm_least_squares_has_the_stated_risk(ridge_risk, small, gap, wide, sd):
    n, p = (small, small + gap) if wide else (small + gap, small)
    exact = ridge_risk(n=n, p=p, lam=0, coef_norm=2, noise_sd=sd)
    draw = sweep_at(p, n=n, lam=0, coef=[2], noise_sd=sd, responses=4)
    without_training = draws.independent(lambda rng, count: draw(rng, count)[:, ::2])
    yield mean([exact.test_mse, exact.df], without_training, rtol=0.03)


@entry(
    theory.ridge_risk_limit,
    st.tuples(st.integers(12, 96), st.integers(10, 40)),
    drawn="sizes",
    **RISKS,
)
def the_marchenko_pastur_limit_is_near_a_large_simulation(ridge_risk_limit, p, lam):
    limit = ridge_risk_limit(n=48, p=p, lam=lam, coef_norm=2, noise_sd=1)
    draw = sweep_at(p, n=48, lam=lam, coef=[2], noise_sd=1, responses=4)
    yield from risks(limit, draw, 1, rtol=0.05, min_draws=2**9)


@entry(
    theory.best_ridge_penalty,
    st.tuples(st.integers(3, 10), st.integers(2, 10), tenths(1, 2)),
    examples=3,
    drawn="sizes",
    simulated="`ridge_sweep`",
)
def no_neighbouring_penalty_beats_the_best_one(best_ridge_penalty, n, p, norm):
    best = best_ridge_penalty(n=n, p=p, coef_norm=norm, noise_sd=1)

    def rise(low, high):
        """The test error at ``high`` times the best penalty less that at ``low``, on like data."""
        problem = {"n": n, "coef": [norm], "noise_sd": 1, "responses": 4}
        sweeps = [sweep_at(p, lam=best * factor, **problem) for factor in (high, low)]

        def draw(rng, count):
            seed = rng.integers(2**63)
            return np.subtract(*(s(np.random.default_rng(seed), count)[:, 0] for s in sweeps))

        return draws.independent(draw)

    # The error falls up to a little below the best penalty, and rises from a little above it.
    yield mean(bw.AtMost(0), rise(0.84, 0.85))
    yield mean(bw.AtLeast(0), rise(1.18, 1.19))
    for factor in (1 / 4, 4):
        yield mean(bw.AtLeast(0), rise(1, factor))


@entry(
    theory.ridge_path,
    st.tuples(strategies.matrices((4, 12), (1, 14)), st.booleans()),
    examples=20,
    fields=("coef", "df", "loo_mse", "loo_se", "gcv"),
    drawn="matrices",
    computed="refits",
)
def the_ridge_path_is_a_real_fit_at_each_penalty(ridge_path, x, intercept):
    y, lams = np.cos(np.arange(len(x))), [0.01, 1.0]
    path = ridge_path(x, y, lams, intercept=intercept)
    for index, lam in enumerate(lams):
        model, stack = bw.Ridge(lam, intercept=intercept), (x[None], y[None, :, None])
        coef, df = draws.fitted_coefficients(model, *stack).ravel(), draws.hat_trace(model, x)
        losses = draws.leave_one_out_residuals(model, *stack).ravel() ** 2
        training = np.mean((y - sims.predict(model, x, y, x)) ** 2)
        yield close(path.coef[index, -len(coef) :], coef, 1e-9, scale=1)
        yield close(
            [path.df[index], path.loo_mse[index], path.loo_se[index], path.gcv[index]],
            [
                df,
                losses.mean(),
                losses.std(ddof=1) / len(y) ** 0.5,
                training / (1 - df / len(y)) ** 2,
            ],
            1e-9,
        )
