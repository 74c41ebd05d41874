"""The sampling distribution of least-squares coefficients, given the inputs and over them."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import polynomial as power_series
from numpy.random import Generator
from pydantic import Field, model_validator

from bothways import sims, theory
from bothways.agreement import variance_draws
from bothways.spec import FixedDesign, Normal, Polynomial, Problem, UniformDesign
from bothways.studies.study import Claim, Settings
from bothways.studies.tolerances import near

RTOL = 0.02
CUBIC, LINE = Polynomial(3), Polynomial(1)
PARTS = ("intercept", "slope")


class LeastSquaresSettings(Settings):
    n: int = Field(default=200, ge=15, le=5000, description="rows in a training set")
    low: float = Field(default=-1, description="the lower end of x")
    high: float = Field(default=1, description="the upper end of x")
    noise_sd: float = Field(
        default=0.1, ge=1e-6, le=1e6, description="the noise's standard deviation"
    )
    cubic: tuple[float, ...] = Field(
        default=(0, 1, 0, -1),
        min_length=4,
        max_length=4,
        description="the true cubic, constant first",
    )
    line: tuple[float, ...] = Field(
        default=(0, 1), min_length=2, max_length=2, description="the true intercept and slope"
    )
    training_sets: int = Field(
        default=100, ge=10, le=100_000, description="for the line, in the exercise"
    )

    @model_validator(mode="after")
    def _ordered(self) -> "LeastSquaresSettings":
        if self.low >= self.high:
            raise ValueError("low must be below high")
        return self

    def problem(self, coef: tuple[float, ...], x: np.ndarray | None = None) -> Problem:
        """With that polynomial as the truth, on the inputs ``x`` or else on fresh ones."""
        design = UniformDesign(self.low, self.high, n=self.n) if x is None else FixedDesign(x)
        return Problem(lambda x: power_series.polyval(x, coef), design, Normal(sd=self.noise_sd))


def claims(settings: LeastSquaresSettings, rng: Generator) -> Iterator[Claim]:
    cubic, line = settings.problem(settings.cubic), settings.problem(settings.line)
    for problem, model, names in (
        (cubic, CUBIC, [f"cubic/coef{power}-mean" for power in range(4)]),
        (line, LINE, [f"line/{part}-mean" for part in PARTS]),
    ):
        mean = theory.coefficient_mean(problem, model)
        yield Claim(
            names,
            draw=sims.draws.coefficients(problem, model),
            **near(mean, RTOL, max(*np.abs(mean), settings.noise_sd)),
        )

    given = settings.problem(settings.cubic, sims.sample(cubic, rng=rng)[0])
    yield Claim(
        [f"cubic/given-design/coef{power}-variance" for power in range(4)],
        np.diag(theory.coefficient_moments(given, CUBIC).covariance),
        variance_draws(sims.draws.coefficients(given, CUBIC)),
        rtol=RTOL,
    )

    variances = np.diag(theory.coefficient_moments(line, LINE).covariance)
    each = variance_draws(sims.draws.coefficients(line, LINE))
    yield Claim(
        [f"line/{part}-variance" for part in (*PARTS, "total")],
        [*variances, variances.sum()],
        lambda rng, n: with_total(np.asarray(each(rng, n))),
        rtol=RTOL,
    )


def with_total(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([columns, columns.sum(axis=1)])
