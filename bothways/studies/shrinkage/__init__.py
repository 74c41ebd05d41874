"""What ridge, the lasso and best subset each gain, and what choosing features costs."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import toeplitz

from bothways import checks, theory
from bothways.inputs import Matrix, Vector
from bothways.results import Estimate
from bothways.sims import draws
from bothways.spec import BestSubset, FixedDesign, HardThreshold, Lasso, Normal, Problem, Ridge
from bothways.studies import Calls, Claim, Measurement, wording
from bothways.studies.shrinkage import article
from bothways.studies.shrinkage.settings import LASSO_PENALTIES, MAX_PENALTY, Shrinkage
from bothways.studies.tolerances import FIRST_LOOK, near

MODELS: dict[str, Any] = {"ridge": Ridge, "lasso": Lasso, "best-subset": HardThreshold}
RTOL = 0.04
FLOOR = 0.005
"""The finest tolerance of one coefficient's risk and df, which are both 1 for least squares."""

SHOWN_DRAWS = 2**12
"""For the estimates that the article shows, which are drawn apart from the checks."""

claim = partial(Claim, min_draws=FIRST_LOOK, max_draws=2**23)


def claims(settings: Shrinkage, rng: Generator) -> Calls:
    yield from _one_coefficient(settings)
    yield from _orthogonal(settings, rng)
    yield from _correlated(settings, rng)


def _exact(method: str, mean: Any, lam: Any) -> dict[str, Any]:
    """The risk and the df of one coefficient. ``mean`` and ``lam`` broadcast."""
    if method == "ridge":
        return {"risk": (1 + (lam * mean) ** 2) / (1 + lam) ** 2, "df": 1 / (1 + lam) + 0 * mean}
    found = (theory.soft_threshold if method == "lasso" else theory.hard_threshold)(mean, lam)
    return {"risk": found.risk, "df": found.df}


def _problem(x: Matrix, coef: Vector) -> Problem:
    return Problem(lambda rows: rows @ coef, FixedDesign(x), Normal(sd=1))


def _one_coefficient(settings: Shrinkage) -> Calls:
    means, lam = np.array(settings.means), settings.lam
    grid = np.linspace(0, means.max(), 121)
    yield Measurement("one", {"mean": grid, **{m: _exact(m, grid, lam) for m in MODELS}})
    for method, kind in MODELS.items():
        names = [f"mean={mean:g}/{method}/{term}" for term in ("risk", "df") for mean in means]
        exact = np.concatenate([*_exact(method, means, lam).values()])
        draw = _risk_and_df(kind(lam, intercept=False), means)
        yield claim(names, draw=draw, **near(exact, RTOL, FLOOR))


def _risk_and_df(model: Any, means: Vector) -> draws.Draw:
    """Draws of the risk at each mean, and then of the df, from fits to two independent responses.

    For independent pairs (b, y) and (b′, y′), the mean of (b − b′)(y − y′)/2 is Cov(b, y).
    """

    def batch(rng: Generator, count: int) -> Matrix:
        y = means + rng.standard_normal((2, count, len(means)))
        fits = draws.fitted_coefficients(model, np.ones((1, 1, 1)), y.reshape(1, 1, -1))
        miss = fits.reshape(y.shape) - means
        return np.hstack([(miss**2).mean(axis=0), (miss[0] - miss[1]) * (y[0] - y[1]) / 2])

    return draws.in_batches(batch, 4096)


def _orthogonal(settings: Shrinkage, rng: Generator) -> Calls:
    """Each method's risk at its best penalty, for each truth."""
    # The columns point in no special direction, so a simulation has to solve each problem.
    x = np.linalg.qr(rng.standard_normal((settings.p + 2, settings.p)))[0]
    lams, tuned = np.arange(100 * MAX_PENALTY + 1) / 100, {}
    for truth, coef in settings.truths.items():
        for method, kind in MODELS.items():
            risks = _exact(method, coef[:, None], lams)["risk"].sum(axis=0)
            # Ridge's risk is least at p/‖μ‖², which for a weak signal is far beyond any threshold.
            lam = settings.p / (coef @ coef) if method == "ridge" else lams[int(risks.argmin())]
            tuned[truth, method] = lams, risks, lam
            risk = _exact(method, coef, lam)["risk"].sum()
            draw = draws.risk(_problem(x, coef), kind(lam, intercept=False))
            yield claim(f"{truth}/{method}/risk", risk, draw, rtol=RTOL)
        if settings.has_james_stein:
            exact, draw = theory.james_stein_risk(coef), draws.james_stein(coef)
            yield claim(f"{truth}/james-stein/risk", exact, draw, rtol=RTOL)
    yield Measurement("tuned", tuned)


def _correlated(settings: Shrinkage, rng: Generator) -> Calls:
    """The two facts on df that hold on any design. Only simulation gives the df themselves."""
    p = len(settings.coef)
    root = np.linalg.cholesky(toeplitz(settings.correlation ** np.arange(p)))
    # These columns have mean 0, length 1 and exactly the stated correlations.
    x = np.linalg.qr(np.c_[np.ones(p + 2), rng.standard_normal((p + 2, p))])[0][:, 1:] @ root.T
    problem = _problem(x, np.array(settings.coef, float))
    for lam in LASSO_PENALTIES:
        name, lasso = f"correlated/lasso/lam={lam:g}/df", Lasso(lam, intercept=False)
        df, count = draws.degrees_of_freedom(problem, lasso), draws.nonzero(problem, lasso)
        yield claim(name, df, count, check=checks.check_same_mean, rtol=0.05)
        yield Measurement(name, _means, df, count)
    for k in range(1, p):
        name = f"correlated/best-subset/k={k}/df"
        df = draws.degrees_of_freedom(problem, BestSubset(k, intercept=False))
        yield claim(name, checks.AtLeast(k), df, rtol=RTOL)
        yield Measurement(name, _means, df)


def _means(*simulations: draws.Draw, rng: Generator) -> list[Estimate]:
    return [Estimate.mean_of(draw(rng, SHOWN_DRAWS)) for draw in simulations]


STUDY = wording.study("shrinkage", Shrinkage, claims, article)
