"""What the sequential loop needs to know of a quantity."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from bothways.checks.draws import Draw
from bothways.checks.schedules import Schedule
from bothways.checks.slips import SLIPS, Slips
from bothways.checks.targets import Interval, Target
from bothways.results import Check, Estimate
from bothways.results.display import rounded
from bothways.spec.inputs import Flags, Vector

Summary = TypeVar("Summary")


class Options(TypedDict, total=False):
    """The keywords that every check takes besides ``rng``, as ``check`` describes them."""

    rtol: Any
    atol: Any
    min_draws: int | None
    max_draws: int
    jobs: int | None
    label: str | None


@dataclass(frozen=True, kw_only=True)
class Quantity(ABC, Generic[Summary]):
    """Numbers that draws can pin down, with the ``target`` in which they are claimed to lie.

    ``draw`` returns validated draws. ``batch`` of its draws count as one.
    ``noun`` is the quantity's name in a sentence. Summaries are merged with ``+``. If
    ``exhaustive``, the draws go on for the other components once one is refuted.
    """

    target: Target
    schedule: Schedule
    draw: Draw
    noun: str
    batch: int = 1
    slips: Slips = SLIPS
    exhaustive: bool = True

    @abstractmethod
    def summary(self, draws: Any, look: int) -> Summary:
        """What is kept of one call's draws, which were made for ``look``."""

    @abstractmethod
    def interval(self, summary: Summary, risk: float) -> Interval:
        """Bounds that miss the quantity, at any of the looks, with a chance of at most ``risk``."""

    @abstractmethod
    def estimate(self, summary: Summary) -> Estimate:
        """The value of each quantity, with its standard error."""

    @abstractmethod
    def needed(self, summary: Summary, distance: Vector, risk: float, miss: float) -> Vector:
        """Draws that bring the interval within ``distance`` of the quantity, but for ``miss``."""

    def room(self, summary: Summary) -> Vector:
        """How far from the target's edge the quantity lies, if the claim is right."""
        return self.target.room(self.estimate(summary).value)

    def watched(self, draws: Any) -> NDArray[Any]:
        """One call's draws as an array of numbers, for the guard against dependence."""
        return np.asarray(draws)

    def tolerance_of(self, size: float) -> str:
        """The keywords that give a tolerance of this ``size``, or nothing if none can."""
        return f"atol={size:g}"

    def where(self, column: int) -> str:
        """How a message names a column of the draws."""
        return ""

    def proven(self, summary: Summary) -> bool:
        """Whether the interval is a theorem, and so allows for events that were never drawn."""
        return True

    def disputed(self, summary: Summary, further: Summary) -> tuple[Flags, Interval]:
        """Where further draws are far wilder than an unproven interval took, and their bounds."""
        raise NotImplementedError

    def certain(self, summary: Summary) -> Flags:
        """Where a refutation needs no second stream."""
        return np.zeros(self.target.size, dtype=bool)

    def obstacle(self, summary: Summary, index: int) -> tuple[str, str] | None:
        """Why there is no interval, if there is none, and the way out. ``{remedy}`` is a budget."""
        return None

    def compatible(self, summary: Summary, index: int, part: Check) -> bool:
        """Whether an undecided quantity may well be just what was expected."""
        value, reach = part.estimate.value, 3 * part.estimate.se
        low, high = (value - reach, value + reach) if reach else (part.low, part.high)
        return bool(low <= part.most and part.least <= high)

    def finding(self, summary: Summary, index: int, part: Check, link: str) -> str:
        """What was claimed of one quantity, ``link``, and what the draws showed."""
        value, low, high = (
            rounded(number, part.estimate.se)
            for number in (part.estimate.value, part.low, part.high)
        )
        counted = f"batches of {self.batch} draws" if self.batch > 1 else "draws"
        return (
            f"expected {part.claimed}, {link} {part.draws:,} {counted} put the {self.noun} at "
            f"{value} [{low}, {high}]."
        )

    def finished(self, summary: Summary, check: Check) -> Check:
        """The check as it is returned."""
        return check
