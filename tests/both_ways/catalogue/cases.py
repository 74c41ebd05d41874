"""The strategies, kept cases and independent computations that several subjects share."""

import numpy as np
from hypothesis import strategies as st
from scipy.special import expit

import bothways as bw
from bothways import strategies
from bothways.sims.models import fit_each

sds = st.sampled_from([2, 0.5, 1])
halves = st.integers(-6, 6).map(lambda count: count / 2)


def tenths(low, high):
    return st.integers(round(10 * low), round(10 * high)).map(lambda count: count / 10)


def each_kind(kinds=strategies.EXACT_KINDS, **options):
    """For each kind of model, a strategy of ``(problem, model, at)`` on a fixed design."""
    return {kind.__name__: strategies.cases([kind], **options) for kind in kinds}


@st.composite
def with_points(draw, problems, models):
    """``(problem, model, at)``, where ``at`` is some points or the problem's own design."""
    problem = draw(problems)
    return problem, draw(models), draw(strategies.points(problem.design) | st.just(problem.design))


def plane_problems(designs):
    return strategies.problems(designs, linear=True, white=True)


UNIFORM_LINES = with_points(
    plane_problems(strategies.uniform_designs((12, 30))), st.just(bw.Polynomial(1))
)
UNIFORM_MEANS = with_points(
    strategies.problems(strategies.uniform_designs((5, 20))), st.just(bw.Polynomial(0))
)
GAUSSIAN_LEAST_SQUARES = with_points(
    plane_problems(strategies.gaussian_designs()),
    st.builds(bw.LeastSquares, intercept=st.booleans()),
)
penalties = st.sampled_from([0.3, 1.0, 5.0, 40.0])
GAUSSIAN_RIDGES = with_points(
    plane_problems(st.builds(bw.GaussianDesign, n=st.integers(2, 9), p=st.integers(1, 9))),
    st.builds(bw.Ridge, penalties, intercept=st.just(False)),
)


@st.composite
def _orthogonal_cases(draw, kind):
    """With an intercept the columns need only be orthogonal once they are centred."""
    intercept, sd = draw(st.booleans()), draw(sds)
    design = bw.FixedDesign(draw(strategies.orthogonal_designs()).x + intercept * draw(halves))
    problem = bw.Problem(draw(strategies.truths(design)), design, bw.Normal(sd=sd))
    model = kind(sd * draw(st.sampled_from([1, 0.5, 1.5])), intercept=intercept)
    return problem, model, draw(strategies.points(design))


EACH_THRESHOLD = {kind.__name__: _orthogonal_cases(kind) for kind in (bw.Lasso, bw.HardThreshold)}


@st.composite
def labelled(draw, columns=(1, 3)):
    """Two classes, of which neither is ever rare, and a vote of the nearest neighbours."""
    design = draw(strategies.fixed_designs(columns=columns))
    curve = draw(strategies.truths(design))
    problem = bw.Problem(lambda x: 0.15 + 0.7 * expit(curve(x)), design, bw.Bernoulli())
    return problem, bw.NearestNeighbors(draw(st.integers(1, 6))), draw(strategies.points(design))


def unit_fits(model, x, at):
    """The weights (points, rows), from real fits to a unit response at each row in turn."""
    x = np.reshape(x, (1, len(x), -1))
    return fit_each(model, x, np.eye(x.shape[1])[None], np.reshape(at, (1, -1, x.shape[2])))[0]


# The rows are few and unevenly spaced, so one more neighbour moves the variance well past 4%.
UNEVEN = bw.FixedDesign(np.sqrt(np.arange(12)))

SINE = bw.Problem(np.sin, bw.FixedDesign(np.linspace(0, 3, 14)), bw.Normal(sd=0.5))

TIED_BAGS = {
    f"tied_rows_{name}": (
        bw.Problem(lambda x: 9 * x, bw.FixedDesign([0.1, 0.1, 0.3, 0.3, 0.3, 0.7]), noise),
        bw.Bagged(bw.NearestNeighbors(1), 2, size=4),
        [0.2, 0.5],
    )
    for name, noise in {
        "uncorrelated": bw.Normal(sd=1),
        "correlated": bw.Normal(sd=1, correlation=bw.AR1(0.6)),
    }.items()
}

_rng = np.random.default_rng(0)
UNLIKE_UNITS = (_rng.normal(size=(14, 4)) + _rng.normal(size=(14, 1)) + 1) * [1, 30, 0.05, 4]


def _on(x, model, truth=lambda x: np.sin(x[:, 0]) + x[:, 0]):
    return bw.Problem(truth, bw.FixedDesign(x), bw.Normal(sd=1)), model, x[:2]


STANDARDISED = {
    "standardised_ridge_has_the_stated_terms": _on(UNLIKE_UNITS, bw.Ridge(4, standardise=True)),
    "standardised_basis": _on(
        3 * UNLIKE_UNITS[:, :1], bw.Ridge(4, standardise=True, basis=bw.Polynomial(3))
    ),
    "standardised_components": _on(
        UNLIKE_UNITS,
        bw.PrincipalComponents(2, standardise=[True, False, True, True], intercept=False),
    ),
}
STANDARDISED_LASSO = {
    "standardised_lasso": _on(
        np.linalg.qr(UNLIKE_UNITS - UNLIKE_UNITS.mean(axis=0)).Q * [1, 30, 0.05, 4] + 2,
        bw.Lasso(3, standardise=True),
        lambda x: x @ [1, 0.05, -20, 0],
    )
}
