"""What may be varied in shrinkage. Every size is in standard deviations of the noise."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from bothways.inputs import Vector
from bothways.studies import Settings

METHODS = {"ridge": "ridge", "lasso": "the lasso", "best-subset": "best subset"}

MAX_PENALTY = 3
"""A threshold beyond this is crossed too rarely to simulate."""

LASSO_PENALTIES = (0.25, 0.75, 1.5)
"""The penalties that are tried on the correlated design."""


class Shrinkage(Settings):
    p: int = Field(10, ge=2, le=30, description="orthogonal features")
    nonzero: tuple[Annotated[int, Field(ge=1, le=30)], ...] = Field(
        (10, 2, 2), min_length=1, max_length=6, description="features that matter, in each truth"
    )
    size: tuple[Annotated[float, Field(ge=0.1, le=100)], ...] = Field(
        (1, 2.5, 6), min_length=1, max_length=6, description="their coefficient, in each truth"
    )
    mean: float = Field(1, ge=0, le=10, description="the coefficient in the worked example")
    lam: float = Field(1.5, ge=0.01, le=MAX_PENALTY, description="its penalty")
    correlation: float = Field(
        0.7, ge=-0.95, le=0.95, description="of neighbouring features, in the last part"
    )
    coef: tuple[Annotated[float, Field(ge=-100, le=100)], ...] = Field(
        (3, 0, 0, 2, 0, 0), min_length=2, max_length=8, description="the true coefficients there"
    )

    @model_validator(mode="after")
    def _matched(self) -> Self:
        if len(self.nonzero) != len(self.size):
            raise ValueError("nonzero and size need one value each for every truth")
        if max(self.nonzero) > self.p:
            raise ValueError(f"nonzero has {max(self.nonzero)}, but there are p={self.p} features")
        return self

    @property
    def has_james_stein(self) -> bool:
        """With fewer coefficients its squared error has no fourth moment, which a check needs."""
        return self.p >= 9

    @property
    def truths(self) -> dict[str, Vector]:
        """The coefficients of each truth, by its name in the checks."""
        return {
            f"{count}-of-size-{size:g}": size * (np.arange(self.p) < count)
            for count, size in zip(self.nonzero, self.size, strict=True)
        }

    @property
    def means(self) -> list[float]:
        """The values of one coefficient at which its risk and df are checked."""
        return list({f"{m:g}": m for m in sorted([1.0, 2, 3, 4, 6, self.mean])}.values())
