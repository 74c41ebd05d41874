"""What may be varied in ridge, and the names of its checks."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from bothways.inputs import Vector
from bothways.studies import Settings
from bothways.studies.truths import NoiseSd

QUANTITIES = {"test-mse": "Test MSE", "train-mse": "Training MSE", "df": "Degrees of freedom"}


class RidgeSettings(Settings):
    n: int = Field(200, ge=5, le=500, description="training rows")
    k: int = Field(20, ge=1, le=1000, description="features that matter, each with coefficient 1")
    lam: float = Field(0.05, ge=1e-6, le=1e6, description="the penalty")
    noise_sd: NoiseSd = 1
    test_rows: int = Field(20, ge=1, le=10_000, description="in the exercise's single run")
    p_min: int = Field(40, ge=1, le=1000, description="the fewest features")
    p_max: int = Field(400, ge=1, le=1000, description="the most features")
    p_step: int = Field(
        10, ge=1, le=1000, description="between one number of features and the next"
    )
    remarks: bool = Field(True, description="on the slips in the usual wording")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.k <= self.p_min <= self.p_max:
            raise ValueError("k must be at most p_min, and p_min at most p_max")
        if len(self.sizes) > 100:
            raise ValueError("p_min, p_max and p_step must give at most 100 sizes")
        return self

    @property
    def sizes(self) -> range:
        return range(self.p_min, self.p_max + 1, self.p_step)

    def coef(self, p: int) -> Vector:
        """The true coefficients of the first p features."""
        return (np.arange(p) < self.k).astype(float)


def check_names(sizes: Iterable[int], quantity: str, given: bool = False) -> list[str]:
    """A check for each size: ``given`` the exercise's design, or else averaged over designs."""
    return [f"p={p}/{'given-design/' if given else ''}{quantity}" for p in sizes]
