"""The ranges that ``bothways studies`` shows."""

from typing import Annotated, Literal

from pydantic import Field

from bothways.studies import Settings
from bothways.studies.catalogue import allowed_values


def test_a_range_is_that_of_the_type_and_its_constraints():
    class Many(Settings):
        count: int = Field(3, ge=1, le=10**6)
        share: float = Field(0.5, gt=0, lt=1)
        shift: float = 0
        cap: int | None = Field(None, ge=2)
        loud: bool = False
        kind: Literal["a", "b"] = "a"
        sizes: tuple[Annotated[int, Field(ge=2, le=9)], ...] = Field((2,), min_length=1)
        pair: tuple[float, float] = (0, 1)

    assert list(allowed_values(Many).values()) == [
        "1 to 1000000",
        "above 0 and below 1",
        "any number",
        "at least 2",
        "true or false",
        "a or b",
        "1 or more values: 2 to 9",
        "2 values: any number",
    ]


def test_the_command_shows_the_ranges(bothways_command):
    assert "intervals.level=0.95 0.5 to 0.999" in " ".join(
        bothways_command("studies", "intervals").stdout.split()
    )
