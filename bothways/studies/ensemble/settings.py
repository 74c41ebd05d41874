"""What may be varied in ensemble."""

from typing import Annotated

from pydantic import Field

from bothways.studies import Settings

RTOL = 0.05
"""The tolerance of an ensemble's gain, as a share of the variance of one member."""

FIXED_ROWS, FIXED_POINTS = 5000, 100
"""The most training and test rows for the known truth, whose every draw refits them all."""


class EnsembleSettings(Settings):
    test_share: float = Field(default=0.15, gt=0, lt=1, description="of the rows, held out")
    subset: int = Field(default=3000, ge=2, le=10**7, description="training rows for each member")
    members: int = Field(default=100, ge=2, le=500, description="in the largest ensemble")
    checked: tuple[Annotated[int, Field(ge=2, le=100)], ...] = Field(
        default=(2, 5, 10),
        min_length=1,
        max_length=10,
        description="sizes whose mean gain is checked",
    )
    fixed_members: int = Field(
        default=5, ge=1, le=100, description="where the subsets are held fixed"
    )

    @property
    def sizes(self) -> list[int]:
        return list(dict.fromkeys(self.checked))


class OnAbalone(EnsembleSettings):
    """With the ranges that its 4,177 rows and 11 coefficients allow."""

    test_share: float = Field(default=0.15, ge=0.001, le=0.99, description="of the rows, held out")
    subset: int = Field(
        default=3000, ge=12, le=4172, description="rows for each member, below the training rows"
    )
