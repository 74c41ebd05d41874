"""Ridge regression as the features grow past the rows: double descent."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import svdvals

from bothways import sims, theory
from bothways.inputs import Matrix, Vector
from bothways.sims.draws import fitted_coefficients, hat_trace, independent
from bothways.spec import Ridge
from bothways.studies import Calls, Claim, Identity, Measurement, wording
from bothways.studies.ridge import article
from bothways.studies.ridge.settings import QUANTITIES, RidgeSettings, check_names
from bothways.studies.tolerances import FIRST_LOOK


class Effort(NamedTuple):
    """How the sizes up to p = n + ``reach`` are simulated.

    A draw averages so many ``designs``, each with so many ``responses`` and ``test_rows``: a design
    is costly, so it serves several.
    """

    reach: float
    responses: int
    test_rows: int
    designs: int = 1


# Near p = n a few small singular values carry the errors, which then have heavy tails, so those
# sizes are simulated apart. FRESH is for the average over designs, and GIVEN for the exercise's.
FRESH = (Effort(-25, 6, 24), Effort(45, 16, 12, 4), Effort(np.inf, 10, 24))
GIVEN = (Effort(-25, 6, 48), Effort(45, 32, 24), Effort(np.inf, 4, 64))


def claims(settings: RidgeSettings, rng: Generator) -> Calls:
    (x, y), test = _rows(settings, rng, settings.n), _rows(settings, rng, settings.test_rows)
    lam, sizes, sd = settings.lam, settings.sizes, settings.noise_sd
    averaged = {p: theory.ridge_risk(**_gaussian(settings, p), lam=lam) for p in sizes}
    coef = settings.coef(settings.p_max)
    given = {p: theory.ridge_given_design(x[:, :p], coef[:p], lam=lam, noise_sd=sd) for p in sizes}
    for risks, design, efforts in ((averaged, None, FRESH), (given, x, GIVEN)):
        for below, effort in zip([-np.inf, *(e.reach for e in efforts)], efforts, strict=False):
            if group := {p: risks[p] for p in sizes if below < p - settings.n <= effort.reach}:
                yield _claim(settings, group, design, effort)
    yield Identity(
        check_names(sizes, "df-trace", given=True),
        [risk.df for risk in given.values()],
        Measurement("traces", _traces, settings, x),
        condition=np.sqrt(1 + np.linalg.norm(x, 2) ** 2 / lam),
    )
    yield Measurement("one-run", _one_run, settings, x, y, *test)
    limit = [theory.ridge_risk_limit(**_gaussian(settings, p), lam=lam).test_mse for p in sizes]
    yield Measurement("limit", np.array(limit))
    yield Measurement("peak", _peak, settings, np.array([r.test_mse for r in averaged.values()]))


def _rows(settings: RidgeSettings, rng: Generator, count: int) -> tuple[Matrix, Vector]:
    x = rng.standard_normal((count, settings.p_max))
    return x, x @ settings.coef(settings.p_max) + settings.noise_sd * rng.standard_normal(count)


def _gaussian(settings: RidgeSettings, p: int) -> dict[str, Any]:
    """The problem with p Gaussian features, as the keywords of ``theory``'s ridge risks."""
    return {"n": settings.n, "p": p, "coef_norm": settings.k**0.5, "noise_sd": settings.noise_sd}


def _claim(
    settings: RidgeSettings, risks: dict[int, theory.RidgeRisk], x: Matrix | None, effort: Effort
) -> Claim:
    """The errors and df at these sizes: on the design ``x``, or else on fresh designs."""
    given = x is not None
    sweep = sims.ridge_sweep(
        n=settings.n,
        sizes=list(risks),
        lam=settings.lam,
        coef=settings.coef(settings.k),
        noise_sd=settings.noise_sd,
        x=x,
        test_rows=effort.test_rows,
        responses=effort.responses,
        designs=effort.designs,
    )
    return Claim(
        [name for quantity in QUANTITIES for name in check_names(risks, quantity, given)],
        np.transpose([(risk.test_mse, risk.train_mse, risk.df) for risk in risks.values()]).ravel(),
        independent(lambda rng, count: sweep(rng, count).reshape(count, -1)),
        rtol=0.02 if given else 0.05,
        min_draws=FIRST_LOOK,
        # With fewer rows the tails are heavier, and a draw is cheaper.
        max_draws=2**18 * max(200 // settings.n, 1),
    )


def _traces(settings: RidgeSettings, x: Matrix) -> list[float]:
    model = Ridge(settings.lam, intercept=False)
    return [hat_trace(model, x[:, :p]) for p in settings.sizes]


def _one_run(
    settings: RidgeSettings, x: Matrix, y: Vector, test_x: Matrix, test_y: Vector
) -> dict[str, Any]:
    """The exercise's single run: a fit to the first p features, for each size p."""
    lam, model, stack = settings.lam, Ridge(settings.lam, intercept=False), y[None, :, None]
    fits = [fitted_coefficients(model, x[None, :, :p], stack).ravel() for p in settings.sizes]
    return {
        "coef": fits[0],
        "test-mse": [np.mean((test_y - test_x[:, : len(coef)] @ coef) ** 2) for coef in fits],
        "train-mse": [np.mean((y - x[:, : len(coef)] @ coef) ** 2) for coef in fits],
        # The usual wording's mistaken df, which the article shows beside the right one.
        "worded-df": [
            np.sum(lam / (lam + svdvals(x[:, :p]) ** 4)) if p <= settings.n else None
            for p in settings.sizes
        ],
    }


def _peak(settings: RidgeSettings, errors: Vector) -> dict[str, Any]:
    """Where the test error peaks, and the best penalty at that size.

    The peak is the highest error between lower ones ("inner"), or failing that the highest of all.
    """
    inner = np.flatnonzero((errors[1:-1] > errors[:-2]) & (errors[1:-1] > errors[2:])) + 1
    index = int(inner[errors[inner].argmax()] if inner.size else errors.argmax())
    problem = _gaussian(settings, settings.sizes[index])
    lam = theory.best_ridge_penalty(**problem)
    error = theory.ridge_risk(**problem, lam=lam).test_mse
    return {"index": index, "inner": bool(inner.size), "best-lam": lam, "best-error": error}


STUDY = wording.study("ridge", RidgeSettings, claims, article)
