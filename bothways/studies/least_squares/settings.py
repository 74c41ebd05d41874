"""What may be varied in least-squares."""

from typing import Any

import numpy as np
from pydantic import Field

from bothways.inputs import Vector
from bothways.spec import Normal, Problem, UniformDesign
from bothways.studies.truths import BuiltInTruth, NoiseSd, Number, OneInput, formula, require_spread

RTOL = 0.02


class Coefficients(OneInput):
    replaced = ("cubic",)
    truth: str = formula(meaning="in place of the true cubic")
    n: int = Field(200, ge=15, le=5000, description="rows in a training set")
    low: Number = Field(-1, description="the lower end of x")
    high: Number = Field(1, description="the upper end of x")
    noise_sd: NoiseSd = 0.1
    cubic: tuple[Number, ...] = Field(
        (0, 1, 0, -1), min_length=4, max_length=4, description="the true cubic, constant first"
    )
    line: tuple[Number, ...] = Field(
        (0, 1), min_length=2, max_length=2, description="the true intercept and slope"
    )
    training_sets: int = Field(100, ge=10, le=100_000, description="for the line, in the exercise")

    def inputs(self) -> Vector:
        require_spread(self.low, self.high, degree=3)
        x = np.linspace(self.low, self.high, 1001)
        self.require_moderate(BuiltInTruth.of_powers(self.line), x)
        return x

    def usual(self) -> BuiltInTruth:
        return BuiltInTruth.of_powers(self.cubic)

    def with_fresh_inputs(self, truth: Any) -> Problem:
        """The problem in which every training set draws inputs of its own."""
        design = UniformDesign(self.low, self.high, n=self.n)
        return Problem(truth, design, Normal(sd=self.noise_sd))
