"""Choosing among polynomials, steps and splines by cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator
from sklearn.model_selection import KFold

from bothways import sims, theory
from bothways.analysis.cross_validation import cross_validate, cross_validate_all
from bothways.results.validations import CrossValidation
from bothways.spec import CubicSpline, FixedDesign, Normal, Polynomial, Problem, Step
from bothways.spec.inputs import Vector
from bothways.studies import pieces
from bothways.studies.study import Claim, Identity
from bothways.studies.tolerances import condition, decomposition_claim


class BasisFunctions(pieces.Pieces):
    n: int = Field(100, ge=20, le=2000, description="rows of data")
    low: float = Field(-6, description="the lower end of x")
    high: float = Field(3, description="the upper end of x")
    roots: tuple[float, ...] = Field(
        (0, -2, 2, -6), min_length=1, max_length=10, description="of the true curve less its offset"
    )
    offset: float = Field(20, description="added to the true curve")
    noise_sd: float = Field(10, ge=1e-6, le=1e6, description="the noise's standard deviation")
    data_seed: int = Field(42, ge=0, lt=2**32, description="of the RandomState that makes the data")
    folds: int = Field(10, ge=2, description="of the cross-validation")
    fold_seed: int = Field(0, ge=0, lt=2**32, description="of the shuffle into folds")
    max_degree: int = Field(10, ge=1, le=20, description="of the polynomials tried")
    max_step_knots: int = Field(20, ge=1, le=100, description="of the step functions tried")
    max_spline_knots: int = Field(10, ge=1, le=50, description="of the cubic splines tried")

    @model_validator(mode="after")
    def _possible(self) -> "BasisFunctions":
        if self.low >= self.high or self.folds > self.n:
            raise ValueError("low must be below high, and folds at most n")
        return self

    def truth(self, x: Vector) -> Vector:
        return np.prod([x - root for root in self.roots], axis=0) + self.offset

    def data(self) -> tuple[Vector, Vector]:
        # The exercise's data are defined by this generator.
        state = np.random.RandomState(self.data_seed)
        x = state.uniform(self.low, self.high, self.n)
        return x, self.truth(x) + state.normal(0, self.noise_sd, self.n)


@dataclass(frozen=True)
class Family:
    """Models of sizes 1, 2, …, and their errors; None where a fold does not determine one."""

    key: str
    name: str
    hyperparameter: str
    errors: list[CrossValidation | None]

    @property
    def best(self) -> CrossValidation:
        usable = [error for error in self.errors if error]
        if not usable:
            raise ValueError(f"The folds determine no {self.name.lower()}; raise n.")
        return min(usable, key=lambda error: error.mse)

    @property
    def size(self) -> int:
        return self.errors.index(self.best) + 1


def families(settings: BasisFunctions) -> list[Family]:
    x, y = settings.data()
    folds = KFold(settings.folds, shuffle=True, random_state=settings.fold_seed)

    def validated(models: list) -> list[CrossValidation | None]:
        results = cross_validate_all(models, x, y, folds)
        return [result if isinstance(result, CrossValidation) else None for result in results]

    def spaced(most: int) -> list[list[float]]:
        return [np.linspace(x.min(), x.max(), k + 2)[1:-1].tolist() for k in range(1, most + 1)]

    polynomials = [Polynomial(degree) for degree in range(1, settings.max_degree + 1)]
    steps = [Step(knots) for knots in spaced(settings.max_step_knots)]
    splines = [CubicSpline(knots) for knots in spaced(settings.max_spline_knots)]
    return [
        Family("polynomial", "Polynomial", "Degree", validated(polynomials)),
        Family("steps", "Step function", "Knots", validated(steps)),
        Family("cubic-spline", "Cubic spline", "Knots", validated(splines)),
    ]


def claims(settings: BasisFunctions, rng: Generator) -> Iterator[Claim | Identity]:
    x, y = settings.data()
    problem = Problem(settings.truth, FixedDesign(x), Normal(sd=settings.noise_sd))
    for family in families(settings):
        model = family.best.model
        yield decomposition_claim(f"best-{family.key}", problem, model, x)
        refitted = sims.draws.leave_one_out_residuals(model, x[None, :, None], y[None, :, None])
        yield Identity(
            f"best-{family.key}/leave-one-out",
            cross_validate(model, x, y, folds="loo").mse,
            np.mean(refitted**2),
            condition=condition(theory.basis_matrix(model, x)[:, 1:]),
            scale=np.std(y) * settings.noise_sd,
        )
    yield from pieces.claims(settings)
