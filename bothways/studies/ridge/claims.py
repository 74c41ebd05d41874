"""What ridge claims and measures."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bothways import sims, theory
from bothways.spec import Ridge
from bothways.spec.inputs import Matrix, Vector
from bothways.studies.ridge.settings import QUANTITIES, RidgeSettings, check_names
from bothways.studies.study import Claim, Identity, Measurement


class Effort(NamedTuple):
    """For p up to n + ``reach``: what goes into a draw, and the draws of the first look."""

    reach: float
    responses: int
    test_rows: int
    draws: int
    designs: int = 1


# Near p = n a few small singular values carry the errors, which then have heavy tails, so those
# sizes are simulated apart. A design is costly, and serves several responses and test rows.
# The first looks are what the training error needs for the rule's guard, on nearly every seed.
FRESH = (Effort(-25, 6, 24, 1792), Effort(45, 16, 12, 3328, 4), Effort(np.inf, 10, 24, 2560))
GIVEN = (Effort(-25, 6, 48, 2560), Effort(45, 32, 24, 2560), Effort(np.inf, 4, 64, 3072))


def claims(settings: RidgeSettings, rng: Generator) -> Iterator[Claim | Measurement]:
    (x, y), test = _rows(settings, rng, settings.n), _rows(settings, rng, settings.test_rows)
    lam, sizes, sd = settings.lam, settings.sizes, settings.noise_sd
    averaged = {p: theory.ridge_risk(**_gaussian(settings, p), lam=lam) for p in sizes}
    given = {
        p: theory.ridge_given_design(x[:, :p], settings.coef(p), lam=lam, noise_sd=sd)
        for p in sizes
    }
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
    errors = np.array([risk.test_mse for risk in averaged.values()])
    yield Measurement("peak", _peak, settings, errors)


def _rows(settings: RidgeSettings, rng: Generator, count: int) -> tuple[Matrix, Vector]:
    x = rng.standard_normal((count, settings.p_max))
    return x, x @ settings.coef(settings.p_max) + settings.noise_sd * rng.standard_normal(count)


def _gaussian(settings: RidgeSettings, p: int) -> dict[str, Any]:
    return {"n": settings.n, "p": p, "coef_norm": settings.k**0.5, "noise_sd": settings.noise_sd}


def _claim(
    settings: RidgeSettings, risks: dict[int, theory.RidgeRisk], x: Matrix | None, effort: Effort
) -> Claim:
    """On the design ``x``, or else on a fresh one in each draw."""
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
        sims.draws.independent(lambda rng, count: sweep(rng, count).reshape(count, -1)),
        rtol=0.02 if given else 0.05,
        min_draws=effort.draws,
        # With fewer rows the tails are heavier, and a draw is cheaper.
        max_draws=64 * effort.draws * max(200 // settings.n, 1),
    )


def _traces(settings: RidgeSettings, x: Matrix) -> list[float]:
    model = Ridge(settings.lam, intercept=False)
    return [sims.draws.hat_trace(model, x[:, :p]) for p in settings.sizes]


def _one_run(
    settings: RidgeSettings, x: Matrix, y: Vector, test_x: Matrix, test_y: Vector
) -> dict[str, Any]:
    lam, model = settings.lam, Ridge(settings.lam, intercept=False)
    fits = [
        sims.draws.fitted_coefficients(model, x[None, :, :p], y[None, :, None]).ravel()
        for p in settings.sizes
    ]
    return {
        "coef": fits[0],
        "test-mse": [np.mean((test_y - test_x[:, : len(coef)] @ coef) ** 2) for coef in fits],
        "train-mse": [np.mean((y - x[:, : len(coef)] @ coef) ** 2) for coef in fits],
        "worded-df": [
            np.sum(lam / (lam + np.linalg.svdvals(x[:, :p]) ** 4)) if p <= settings.n else None
            for p in settings.sizes
        ],
    }


def _peak(settings: RidgeSettings, errors: Vector) -> dict[str, Any]:
    """The highest error that lies between lower ones, or failing that the highest of all."""
    inner = np.flatnonzero((errors[1:-1] > errors[:-2]) & (errors[1:-1] > errors[2:])) + 1
    index = int(inner[errors[inner].argmax()] if inner.size else errors.argmax())
    problem = _gaussian(settings, settings.sizes[index])
    lam = theory.best_ridge_penalty(**problem)
    error = theory.ridge_risk(**problem, lam=lam).test_mse
    return {"index": index, "inner": bool(inner.size), "best-lam": lam, "best-error": error}
