"""What may be varied in basis-functions, and the record of how each family of models did."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from bothways.inputs import Matrix, Vector
from bothways.studies.truths import BuiltInTruth, NoiseSd, Number, OneInput, formula, require_spread
from bothways.studies.wording import combination, number


class BasisFunctions(OneInput):
    replaced = ("roots", "offset")
    truth: str = formula(meaning="in place of the curve of roots and offset")
    noise_sd: NoiseSd = 10
    step_knots: tuple[Number, ...] = Field(
        (3, 7), min_length=1, max_length=5, description="of the given step function"
    )
    step_coef: tuple[Number, ...] = Field(
        (2, 3, -1), min_length=2, max_length=6, description="its intercept, then its steps"
    )
    spline_knot: Number = Field(4, description="of the given spline")
    spline_coef: tuple[Number, ...] = Field(
        (3, 1, -2, 3, -4),
        min_length=5,
        max_length=5,
        description="its cubic, constant first, then the factor of (x − knot)³₊",
    )
    n: int = Field(100, ge=20, le=2000, description="rows of data")
    low: Number = Field(-6, description="the lower end of x")
    high: Number = Field(3, description="the upper end of x")
    roots: tuple[Number, ...] = Field(
        (0, -2, 2, -6), min_length=1, max_length=10, description="of the true curve less its offset"
    )
    offset: Number = Field(20, description="added to the true curve")
    data_seed: int = Field(42, ge=0, lt=2**32, description="of the RandomState that makes the data")
    folds: int = Field(10, ge=2, le=2000, description="of the cross-validation")
    fold_seed: int = Field(0, ge=0, lt=2**32, description="of the shuffle into folds")
    max_degree: int = Field(10, ge=1, le=20, description="of the polynomials tried")
    max_step_knots: int = Field(20, ge=1, le=100, description="of the step functions tried")
    max_spline_knots: int = Field(10, ge=1, le=50, description="of the cubic splines tried")

    @model_validator(mode="after")
    def _steps_match(self) -> Self:
        if any(left >= right for left, right in pairwise(self.step_knots)):
            raise ValueError("step_knots must increase")
        if len(self.step_coef) != len(self.step_knots) + 1:
            raise ValueError("step_coef needs one more value than step_knots")
        return self

    def inputs(self) -> Vector:
        require_spread(self.low, self.high)
        if self.folds > self.n:
            raise ValueError("folds must be at most n")
        return self.data()[0]

    def usual(self) -> BuiltInTruth:
        roots, offset = self.roots, self.offset
        factors = (f"(x {'-' if r > 0 else '+'} {number(abs(r))})" if r else "x" for r in roots)
        tex = combination([1, offset], ["".join(factors), ""])
        return BuiltInTruth(lambda x: np.prod([x - root for root in roots], axis=0) + offset, tex)

    def data(self) -> tuple[Vector, Vector]:
        """The exercise's x and y, which are defined by NumPy's legacy generator."""
        state = np.random.RandomState(self.data_seed)
        x = state.uniform(self.low, self.high, self.n)
        return x, self.f(x) + state.normal(0, self.noise_sd, self.n)

    @property
    def step_edges(self) -> Vector:
        """The step function's knots, with an outer end on each side to draw to."""
        margin = max(np.ptp(self.step_knots) * 0.75, 1)
        return np.r_[self.step_knots[0] - margin, self.step_knots, self.step_knots[-1] + margin]


@dataclass(frozen=True)
class Family:
    """How one family's models of sizes 1, 2, … did. A size is a degree or a number of knots.

    ``mse`` and ``se`` are cross-validated, and ``errors`` are the exact test errors. Each has an
    entry for every size, which is NaN where a training fold does not determine the model.

    The rest describes the best model, whose ``size`` has the least ``mse``. ``curve`` holds the
    x and y of its fit to all the rows.
    """

    key: str
    name: str
    mse: Vector
    se: Vector
    errors: Vector
    size: int
    fold_mse: Vector
    coefficients: int
    curve: Matrix

    @property
    def best_mse(self) -> float:
        return self.mse[self.size - 1]
