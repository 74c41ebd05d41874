"""What may be varied in bagging."""

import numpy as np
from pydantic import Field

from bothways.inputs import Vector
from bothways.studies.truths import NoiseSd, Number, OneInput, formula, require_spread

RANKS = ("nearest", "second nearest", "third nearest")
"""The rows whose weights are checked."""

SHIFTS = (-2, -1, 0, 1, 2)
"""Where the indicator is checked, in standard errors from its threshold."""

TEST_POINTS = 10


class Bagging(OneInput):
    truth: str = formula("sin(2*pi*x)")
    noise_sd: NoiseSd = 0.5
    n: int = Field(40, ge=TEST_POINTS + 1, le=100, description="equally spaced inputs")
    low: Number = Field(0, description="the lower end of x")
    high: Number = Field(1, description="the upper end of x")
    members: int = Field(10, ge=2, le=64, description="in the largest bag")
    depth: int = Field(3, ge=1, le=8, description="the levels of cuts in a tree")

    def inputs(self) -> Vector:
        require_spread(self.low, self.high)
        return np.r_[self.x, self.at]

    @property
    def x(self) -> Vector:
        return np.linspace(self.low, self.high, self.n)

    @property
    def at(self) -> Vector:
        """The test points: a quarter of a step past some inputs, so no two rows tie as nearest."""
        rows = ((np.arange(TEST_POINTS) + 0.5) * (self.n - 1) / TEST_POINTS).astype(int)
        return self.x[rows] + (self.high - self.low) / (self.n - 1) / 4

    @property
    def sizes(self) -> list[int]:
        """The numbers of members that are checked."""
        return sorted({1, 2, min(5, self.members), self.members})
