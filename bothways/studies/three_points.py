"""Bias and variance of polynomials fitted to three points, and then extrapolated."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

from bothways import sims, theory
from bothways.agreement import variance_draws
from bothways.spec import FixedDesign, Normal, Polynomial, Problem
from bothways.studies.study import Claim, Identity, Settings
from bothways.studies.tolerances import near

RTOL = 0.01
MAX_DRAWS = 2**29
"""The quadratic's slope has variance 24.5σ², so 1% of it takes up to 2.5σ² × 10⁷ draws."""


class ThreePoints(Settings):
    x: tuple[float, ...] = Field(
        default=(1, 2, 3), min_length=2, max_length=50, description="the inputs"
    )
    intercept: float = Field(default=1, description="of the true line")
    slope: float = Field(default=1, description="of the true line")
    noise_sd: float = Field(
        default=1, ge=1e-6, le=1e6, description="the noise's standard deviation"
    )
    at: float = Field(default=5, description="the test point")
    max_degree: int = Field(default=2, ge=1, le=6, description="of the largest model")
    training_sets: int = Field(default=1000, ge=10, le=100_000, description="in the exercise")
    test_responses: int = Field(default=1000, ge=1, le=10_000, description="for each training set")

    @model_validator(mode="after")
    def _determined(self) -> "ThreePoints":
        if len(set(self.x)) <= self.max_degree:
            raise ValueError(f"max_degree={self.max_degree} needs more distinct values in x")
        return self

    @property
    def problem(self) -> Problem:
        return Problem(self.truth, FixedDesign(self.x), Normal(sd=self.noise_sd))

    @property
    def models(self) -> dict[str, Polynomial]:
        return {f"M{degree}": Polynomial(degree) for degree in range(self.max_degree + 1)}

    def truth(self, x: np.ndarray | float) -> np.ndarray | float:
        return self.intercept + self.slope * x


def claims(settings: ThreePoints, rng: Generator) -> Iterator[Claim | Identity]:
    problem, at, draws = settings.problem, settings.at, sims.draws
    for name, model in settings.models.items():
        exact = theory.decompose(problem, model, at)
        yield Claim(
            f"{name}/bias2",
            draw=draws.bias(problem, model, at),
            squared=True,
            **near(exact.bias2, RTOL, exact.error),
            max_draws=MAX_DRAWS,
        )
        yield Claim(
            f"{name}/variance", exact.variance, draws.variance(problem, model, at), rtol=RTOL
        )
        yield Claim(f"{name}/test-error", exact.error, draws.error(problem, model, at), rtol=RTOL)
        yield _training_claim(f"{name}/train-error", problem, model, rng)

        moments, coef = (
            theory.coefficient_moments(problem, model),
            draws.coefficients(problem, model),
        )
        names = [f"{name}/coef{power}" for power in range(model.degree + 1)]
        yield Claim(
            [f"{coefficient}-mean" for coefficient in names],
            draw=coef,
            **near(moments.mean, RTOL, max(*np.abs(moments.mean), settings.noise_sd)),
            max_draws=MAX_DRAWS,
        )
        yield Claim(
            [f"{coefficient}-variance" for coefficient in names],
            np.diag(moments.covariance),
            variance_draws(coef),
            rtol=RTOL,
        )
    yield Claim("noise", exact.noise, draws.noise(problem, at), rtol=RTOL)


def _training_claim(
    name: str, problem: Problem, model: Polynomial, rng: Generator
) -> Claim | Identity:
    exact, draw = theory.training_error(problem, model), sims.draws.training_error(problem, model)
    if model.degree + 1 < problem.design.n:
        return Claim(name, exact, draw, rtol=RTOL)
    # An interpolant's training error is zero in every draw, not only on average.
    size = theory.training_error(problem, Polynomial(0))
    return Identity(name, 0.0 if exact < 1e-20 * size else exact, draw(rng, 1000).max(), scale=size)
