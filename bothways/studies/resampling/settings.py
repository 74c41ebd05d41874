"""What may be varied in resampling."""

from math import ceil
from typing import Annotated

import numpy as np
from pydantic import Field

from bothways.inputs import Vector
from bothways.studies.truths import NoiseSd, Number, OneInput, formula, require_spread


class Resampling(OneInput):
    truth: str = formula("x*(x+2)*(x-2)*(x+6)+20")
    noise_sd: NoiseSd = 10
    n: int = Field(50, ge=10, le=200, description="equally spaced inputs")
    low: Number = Field(-6, description="the lower end of x")
    high: Number = Field(3, description="the upper end of x")
    degree: int = Field(4, ge=0, le=10, description="of the polynomial whose error is estimated")
    held_out: float = Field(0.3, ge=0.1, le=0.7, description="the hold-out's share of the rows")
    folds: tuple[Annotated[int, Field(ge=2, le=50)], ...] = Field(
        (5, 10), min_length=1, max_length=4, description="each k; the largest also picks a degree"
    )
    max_degree: int = Field(8, ge=2, le=10, description="of the polynomials that it picks from")
    training_sets: int = Field(
        10_000, ge=1000, le=100_000, description="for the coverage and the winner's error"
    )

    def inputs(self) -> Vector:
        require_spread(self.low, self.high)
        if max(self.folds) >= self.n:
            raise ValueError("folds must be below n, as n folds are leave-one-out")
        for name, degree, left_out in (
            ("degree", self.degree, max(self.test_rows, ceil(self.n / min(self.folds)))),
            ("max_degree", self.max_degree, ceil(self.n / max(self.folds))),
        ):
            if degree >= (rows := self.n - left_out):
                raise ValueError(f"{name} must be below {rows}, the rows that are left to train on")
        return np.linspace(self.low, self.high, self.n)

    @property
    def test_rows(self) -> int:
        return round(self.held_out * self.n)

    @property
    def methods(self) -> dict[str, int]:
        """The number of folds that each method tests on."""
        folded = {f"{k}-fold": k for k in sorted(self.folds)}
        return {"hold-out": 1, **folded, "leave-one-out": self.n}

    @property
    def chooser(self) -> str:
        """The method that picks a degree."""
        return f"{max(self.folds)}-fold"

    @property
    def degrees(self) -> range:
        return range(1, self.max_degree + 1)
