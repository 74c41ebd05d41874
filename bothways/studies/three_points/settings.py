"""What may be varied in three-points."""

import numpy as np
from pydantic import Field

from bothways.inputs import Vector
from bothways.spec import Polynomial
from bothways.studies.truths import BuiltInTruth, Number, OneInput, formula, require_spread


class ThreePoints(OneInput):
    replaced = ("intercept", "slope")
    truth: str = formula(meaning="in place of the true line")
    x: tuple[Number, ...] = Field((1, 2, 3), min_length=2, max_length=50, description="the inputs")
    intercept: Number = Field(1, description="of the true line")
    slope: Number = Field(1, description="of the true line")
    at: Number = Field(5, description="the test point")
    max_degree: int = Field(2, ge=1, le=6, description="of the largest model")
    training_sets: int = Field(1000, ge=10, le=100_000, description="in the exercise")
    test_responses: int = Field(1000, ge=1, le=10_000, description="for each training set")

    def inputs(self) -> Vector:
        if len(set(self.x)) <= self.max_degree:
            raise ValueError(f"max_degree={self.max_degree} needs more distinct values in x")
        require_spread(min(self.x), max(self.x), "the ends of x", self.max_degree)
        if abs(self.at - np.mean(self.x)) > 1e6 * np.ptp(self.x):
            raise ValueError("at must lie within a million times the range of x from the inputs")
        return np.array([*self.x, self.at], float)

    def usual(self) -> BuiltInTruth:
        return BuiltInTruth.of_powers([self.intercept, self.slope])

    @property
    def models(self) -> dict[str, Polynomial]:
        return {f"M{degree}": Polynomial(degree) for degree in range(self.max_degree + 1)}

    @property
    def shapes(self) -> dict[str, str]:
        """Each model in a word."""
        words = "constant", "line", "quadratic", "cubic", "quartic", "quintic", "sextic"
        return dict(zip(self.models, words, strict=False))
