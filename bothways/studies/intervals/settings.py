"""What may be varied in intervals, and the names of its methods and checks."""

from itertools import product
from typing import Annotated, Any

from pydantic import Field, field_validator

from bothways.studies import Settings

METHODS = {
    "wald": "Wald",
    "wilson": "Wilson",
    "agresti-coull": "Agresti–Coull",
    "clopper-pearson": "Clopper–Pearson",
}


class Intervals(Settings):
    n: tuple[Annotated[int, Field(ge=2, le=2000)], ...] = Field(
        (10, 40), min_length=1, max_length=8, description="numbers of trials"
    )
    p: tuple[Annotated[float, Field(ge=0.005, le=0.995)], ...] = Field(
        (0.05, 0.2, 0.5), min_length=1, max_length=8, description="chances of a success"
    )
    level: float = Field(
        0.95, ge=0.5, le=0.999, description="the coverage that each interval claims"
    )
    replications: int = Field(
        2000, ge=100, le=100_000, description="of the experiment, in each condition"
    )

    @field_validator("n", "p")
    @classmethod
    def _distinct(cls, values: tuple[Any, ...]) -> tuple[Any, ...]:
        if len({f"{value:g}" for value in values}) < len(values):
            raise ValueError("Each value may come only once.")
        return values

    @property
    def conditions(self) -> list[tuple[int, float]]:
        return list(product(self.n, self.p))


def name_of(method: str, n: int, p: float, measure: str) -> str:
    return f"{method}/n={n}/p={p:g}/{measure}"
