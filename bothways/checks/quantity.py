"""The promised error rates, the looks that share them, and what the loop needs of a quantity."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bothways import inputs
from bothways.checks.draws import Draw
from bothways.checks.hints import MISTAKES, Mistakes
from bothways.checks.targets import Interval, Target
from bothways.inputs import Flags, Vector
from bothways.results import Check, Estimate
from bothways.results.display import rounded

FALSE_VERIFICATION = 1e-3
"""The most often that a claim off by more than its tolerance is verified."""

FALSE_REFUTATION = 1e-9
"""The most often that a right claim is refuted."""

MIN_DRAWS, MAX_DRAWS = 2**14, 2**24
"""The default first look and budget. They are chosen so that cheap draws take about a millisecond
for an easy claim, and under a second to give up on a hard one."""

DRAWS_LIMIT = 2**36
"""The largest budget, which takes the cheapest draws about half an hour."""

COSTLY_DRAWS = 2**10
"""The first look where each draw is a whole chain or a whole fit."""

HORIZON, HORIZON_RARITY = 2**20, 100_000
"""These draws miss an event of chance 1 in this many 3 times in 10⁵, and twice as many draws miss
it 8 times in 10¹⁰. That is within the rates for verifying and for refuting."""

SEARCH_NUMBERS = 2**26
"""The search for rare events stops at this many numbers, so over 64 quantities shorten it."""

CALLS_PER_LOOK = 64
"""Something that is drawn once for a whole call shows only between calls, and a few long ones are
often alike by chance. Many short ones keep its effect on the estimate small until it can be seen.
"""

_FEWEST_DRAWS = 16


@dataclass(frozen=True)
class Schedule:
    """The counts of draws at which a verdict is sought, and whether the user chose the first.

    ``horizon`` is the count of single draws to search for rare events. A user who chose the first
    look has thereby chosen a horizon, and there is no search. ``calls`` is the fewest calls of
    the draw function in each look.
    """

    looks: tuple[int, ...]
    chosen: bool = True
    horizon: int = 0
    calls: int = CALLS_PER_LOOK

    @classmethod
    def of(cls, min_draws: int | None, max_draws: int, horizon: int = HORIZON) -> "Schedule":
        last = inputs.whole("max_draws", max_draws, least=_FEWEST_DRAWS, most=DRAWS_LIMIT)
        if min_draws is None:
            return cls(doubling(min(horizon, MIN_DRAWS, last), last), False, horizon)
        first = inputs.whole("min_draws", min_draws, least=_FEWEST_DRAWS)
        if last < first:
            raise ValueError(
                f"max_draws ({last:,}) is below min_draws ({first:,}); raise one or lower the "
                "other."
            )
        return cls(doubling(first, last))

    def search_length(self, batch: int, quantities: int) -> int:
        """How many batches of draws must be seen before a mean is verified."""
        affordable = 1 << (SEARCH_NUMBERS // quantities).bit_length() - 1
        return min(self.horizon // batch, affordable, self.looks[-1])

    def level(self, risk: float) -> float:
        """The share of ``risk`` for one side of the interval at one look, by Bonferroni's rule.

        One look's share is left unspent, as a margin for intervals that are only asymptotic.
        """
        return risk / (2 * (len(self.looks) + 1))

    def reach(self, risk: float, miss: float) -> float:
        """The standard errors within which a normal interval ends, but for a chance ``miss``."""
        return float(-ndtri(self.level(risk)) - ndtri(miss / 2))


def with_horizon(draws: int, draw: Draw) -> Draw:
    """Mark a draw function of our own as one that needs only these ``draws`` before a verdict."""
    vars(draw)["horizon_draws"] = draws
    return draw


def horizon_of(draw: Draw) -> int:
    """The draws that a mean needs before a verdict. Our own draw functions each fix their own."""
    return int(getattr(draw, "horizon_draws", HORIZON))


def doubling(first: int, last: int) -> tuple[int, ...]:
    """``first``, twice that, and so on, ending at ``last`` with a step of at least a half."""
    looks = (first << step for step in range(last.bit_length()))
    return (*(look for look in looks if 1.5 * look <= last), last)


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
    ``noun`` is the quantity's name in a sentence. Summaries are merged with ``+``. ``mistakes``
    are the mistakes at which a refutation may hint. If ``exhaustive``, the draws go on for the
    other components once one is refuted.
    """

    target: Target
    schedule: Schedule
    draw: Draw
    noun: str
    batch: int = 1
    mistakes: Mistakes = MISTAKES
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
        """Where further draws vary far more than an unproven interval took, and their bounds."""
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
