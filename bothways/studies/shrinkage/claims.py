"""What shrinkage claims and measures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import toeplitz

from bothways import checks, sims, theory
from bothways.results import Estimate
from bothways.spec import BestSubset, FixedDesign, HardThreshold, Lasso, Normal, Problem, Ridge
from bothways.spec.inputs import Matrix, Vector
from bothways.studies.shrinkage.settings import (
    FEWEST_FOR_STEIN,
    LASSO_PENALTIES,
    MOST_PENALTY,
    Shrinkage,
)
from bothways.studies.study import Claim, Measurement
from bothways.studies.tolerances import FIRST_LOOK, near

MODELS: dict[str, Any] = {"ridge": Ridge, "lasso": Lasso, "best-subset": HardThreshold}
RTOL, FINEST = 0.04, 0.005
"""One coefficient's risk and df are checked no more finely than this share of least squares'."""

BUDGET: dict[str, Any] = {"min_draws": 3 * FIRST_LOOK, "max_draws": 2**23}
SHOWN_DRAWS = 2**12


def claims(settings: Shrinkage, rng: Generator) -> Iterator[Claim | Measurement]:
    yield from _one_coefficient(settings)
    yield from _orthogonal(settings, rng)
    yield from _correlated(settings, rng)


def _exact(method: str, mean: Any, lam: Any) -> dict[str, Any]:
    """The risk and the df of one coefficient. ``mean`` and ``lam`` broadcast."""
    if method == "ridge":
        return {"risk": (1 + (lam * mean) ** 2) / (1 + lam) ** 2, "df": 1 / (1 + lam) + 0 * mean}
    found = {"lasso": theory.soft_threshold, "best-subset": theory.hard_threshold}[method](
        mean, lam
    )
    return {"risk": found.risk, "df": found.df}


def _problem(x: Matrix, coef: Vector) -> Problem:
    return Problem(lambda rows: rows @ coef, FixedDesign(x), Normal(sd=1))


def _one_coefficient(settings: Shrinkage) -> Iterator[Claim | Measurement]:
    means, lam = np.array(settings.means), settings.lam
    grid = np.linspace(0, means.max(), 121)
    yield Measurement("one", {"mean": grid, **{m: _exact(m, grid, lam) for m in MODELS}})
    for method, kind in MODELS.items():
        yield Claim(
            [f"mean={mean:g}/{method}/{term}" for term in ("risk", "df") for mean in means],
            draw=_misses(kind(lam, intercept=False), means),
            **near(np.concatenate([*_exact(method, means, lam).values()]), RTOL, FINEST),
            **BUDGET,
        )


def _misses(model: Any, means: Vector) -> sims.draws.Draw:
    """At each mean the squared error, and then the covariance of fit and response, from pairs."""

    def batch(rng: Generator, count: int) -> Matrix:
        y = means + rng.standard_normal((2, count, len(means)))
        fits = sims.draws.fitted_coefficients(model, np.ones((1, 1, 1)), y.reshape(1, 1, -1))
        miss = fits.reshape(y.shape) - means
        return np.hstack([(miss**2).mean(axis=0), (miss[0] - miss[1]) * (y[0] - y[1]) / 2])

    return sims.draws.in_batches(batch, 4096)


def _orthogonal(settings: Shrinkage, rng: Generator) -> Iterator[Claim | Measurement]:
    # The columns point in no special direction, so a simulation has to solve each problem.
    x = np.linalg.qr(rng.standard_normal((settings.p + 2, settings.p))).Q
    lams, tuned = np.arange(100 * MOST_PENALTY + 1) / 100, {}
    for truth, coef in settings.truths.items():
        for method, kind in MODELS.items():
            risks = _exact(method, coef[:, None], lams)["risk"].sum(axis=0)
            # Ridge's risk is least at p/‖μ‖², which for a weak signal is far beyond any threshold.
            lam = settings.p / (coef @ coef) if method == "ridge" else lams[int(risks.argmin())]
            tuned[f"{truth}/{method}"] = {"lams": lams, "risks": risks, "lam": lam}
            risk = _exact(method, coef, lam)["risk"].sum()
            draw = sims.draws.risk(_problem(x, coef), kind(lam, intercept=False))
            yield Claim(f"{truth}/{method}/risk", risk, draw, rtol=RTOL, **BUDGET)
        if settings.p >= FEWEST_FOR_STEIN:
            exact, draw = theory.james_stein_risk(coef), sims.draws.james_stein(coef)
            yield Claim(f"{truth}/james-stein/risk", exact, draw, rtol=RTOL, **BUDGET)
    yield Measurement("tuned", tuned)


def _correlated(settings: Shrinkage, rng: Generator) -> Iterator[Claim | Measurement]:
    p, draws = len(settings.coef), sims.draws
    root = np.linalg.cholesky(toeplitz(settings.correlation ** np.arange(p)))
    # These columns have mean 0, length 1 and exactly the stated correlations.
    x = np.linalg.qr(np.c_[np.ones(p + 2), rng.standard_normal((p + 2, p))]).Q[:, 1:] @ root.T
    problem = _problem(x, np.array(settings.coef, float))
    for lam in LASSO_PENALTIES:
        name, lasso = f"correlated/lasso/lam={lam:g}/df", Lasso(lam, intercept=False)
        df, count = draws.degrees_of_freedom(problem, lasso), draws.nonzero(problem, lasso)
        yield Claim(name, df, count, check=checks.check_same_mean, rtol=0.05, **BUDGET)
        yield Measurement(name, _means, df, count)
    for k in range(1, p):
        name = f"correlated/best-subset/k={k}/df"
        df = draws.degrees_of_freedom(problem, BestSubset(k, intercept=False))
        yield Claim(name, checks.AtLeast(k), df, rtol=RTOL, **BUDGET)
        yield Measurement(name, _means, df)


def _means(*draws: sims.draws.Draw, rng: Generator) -> list[Estimate]:
    return [Estimate.mean_of(draw(rng, SHOWN_DRAWS)) for draw in draws]
