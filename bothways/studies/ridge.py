"""Ridge regression as the features grow past the rows: double descent."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

from bothways import sims, theory
from bothways.spec import Ridge
from bothways.spec.inputs import Matrix, Vector
from bothways.studies.study import Claim, Identity, Settings
from bothways.studies.tolerances import COSTLY

QUANTITIES = {"test-mse": "Test MSE", "train-mse": "Training MSE", "df": "Degrees of freedom"}
SIZES_AT_ONCE = 8


class RidgeSettings(Settings):
    n: int = Field(default=200, ge=5, le=500, description="training rows")
    k: int = Field(default=20, ge=1, description="features that matter, each with coefficient 1")
    lam: float = Field(default=0.05, ge=1e-6, le=1e6, description="the penalty")
    noise_sd: float = Field(
        default=1, ge=1e-6, le=1e6, description="the noise's standard deviation"
    )
    test_rows: int = Field(default=20, ge=1, le=10_000, description="in the exercise's single run")
    p_min: int = Field(default=40, ge=1, description="the fewest features")
    p_max: int = Field(default=400, le=1000, description="the most features")
    p_step: int = Field(default=10, ge=1, description="between one number of features and the next")

    @model_validator(mode="after")
    def _ordered(self) -> "RidgeSettings":
        if not self.k <= self.p_min <= self.p_max:
            raise ValueError("k must be at most p_min, and p_min at most p_max")
        if len(self.sizes) > 100:
            raise ValueError("p_min, p_max and p_step must give at most 100 sizes")
        return self

    @property
    def sizes(self) -> range:
        return range(self.p_min, self.p_max + 1, self.p_step)

    @property
    def model(self) -> Ridge:
        return Ridge(self.lam, intercept=False)

    def coef(self, p: int) -> Vector:
        return (np.arange(p) < self.k).astype(float)

    def rows(self, rng: Generator, count: int) -> tuple[Matrix, Vector]:
        x = rng.standard_normal((count, self.p_max))
        return x, x @ self.coef(self.p_max) + self.noise_sd * rng.standard_normal(count)

    def averaged(self, p: int, limit: bool = False) -> theory.RidgeRisk:
        formula = theory.ridge_risk_limit if limit else theory.ridge_risk
        return formula(n=self.n, p=p, lam=self.lam, coef_norm=self.k**0.5, noise_sd=self.noise_sd)


def claims(settings: RidgeSettings, rng: Generator) -> Iterator[Claim | Identity]:
    x, _ = settings.rows(rng, settings.n)
    lam, sizes = settings.lam, settings.sizes

    def claim(
        group: list[int], risks: list[theory.RidgeRisk], given: bool, responses: int
    ) -> Claim:
        sweep = sims.ridge_sweep(
            n=settings.n,
            sizes=group,
            lam=lam,
            coef=settings.coef(settings.k),
            noise_sd=settings.noise_sd,
            x=x if given else None,
            test_rows=12 if given else 20,
            responses=responses,
        )
        return Claim(
            [name for quantity in QUANTITIES for name in check_names(group, quantity, given)],
            np.transpose([(risk.test_mse, risk.train_mse, risk.df) for risk in risks]).ravel(),
            lambda rng, count: sweep(rng, count).reshape(count, -1),
            rtol=0.02 if given else 0.05,
            min_draws=COSTLY,
            max_draws=2**20 if given else 2**17,
        )

    # Near p = n one small singular value carries the errors. Those sizes need the most draws, and
    # many responses on each design to tame their tails, so they are simulated apart.
    for side, run in groupby(
        sizes, lambda p: int(p >= 0.88 * settings.n) + (p > 1.22 * settings.n)
    ):
        group = list(run)
        yield claim(group, [settings.averaged(p) for p in group], False, 8 if side == 1 else 1)
    for start in range(0, len(sizes), SIZES_AT_ONCE):
        group = list(sizes[start : start + SIZES_AT_ONCE])
        risks = [
            theory.ridge_given_design(
                x[:, :p], settings.coef(p), lam=lam, noise_sd=settings.noise_sd
            )
            for p in group
        ]
        yield claim(group, risks, True, 1)
    yield Identity(
        check_names(sizes, "df-trace", given=True),
        [theory.ridge_df(x[:, :p], lam) for p in sizes],
        [sims.draws.hat_trace(settings.model, x[:, :p]) for p in sizes],
        condition=np.sqrt(1 + np.linalg.norm(x, 2) ** 2 / lam),
    )


def check_names(sizes: range | list[int], quantity: str, given: bool = False) -> list[str]:
    return [f"p={p}/{'given-design/' if given else ''}{quantity}" for p in sizes]
