"""The promised error rates, where a check may look, and what the loop needs of a quantity."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Generic, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from bothways import inputs
from bothways.checks.draws import Draw, marked, traits_of
from bothways.checks.hints import MISTAKES, Mistakes
from bothways.checks.sources import Stored
from bothways.checks.targets import Interval, Target
from bothways.inputs import Flags, Matrix, Vector
from bothways.results import Check, Estimate
from bothways.results.display import rounded

FALSE_VERIFICATION = 1e-3
"""The most often that a claim off by more than its tolerance is verified."""

FALSE_REFUTATION = 1e-9
"""The most often that a right claim is refuted."""

MIN_DRAWS, MAX_DRAWS = 2**14, 2**24
"""The default first look of an interval that is not a theorem, and the default budget. Cheap draws
take about a millisecond for the first, and under a second for the second."""

FIRST_LOOK = 32
"""The default first look of a theorem, which allows for any rare event however early it looks."""

MIN_ASYMPTOTIC_DRAWS = 128
"""The fewest draws on which an interval that is not a theorem has been calibrated."""

DRAWS_LIMIT = 2**36
"""The largest budget, which takes the cheapest draws about half an hour."""

COSTLY_DRAWS = 2**10
"""The first look where each draw is a whole chain or a whole fit."""

HORIZON, HORIZON_RARITY = 2**20, 100_000
"""These draws miss an event of chance 1 in this many 3 times in 10⁵, and twice as many draws miss
it 8 times in 10¹⁰. That is within the rates for verifying and for refuting."""

SEARCH_NUMBERS = 2**26
"""The search for rare events stops at this many numbers, so over 64 quantities shorten it."""

WIDER_TO_REFUTE = 1.7
"""About how many times as far as the interval for verifying that for refuting reaches."""

_FEWEST_DRAWS = 16


@dataclass(frozen=True)
class Schedule:
    """The ``first`` and the ``last`` count of draws at which a verdict is sought.

    ``floor`` is the first at which an interval that is not a theorem may be believed. ``horizon``
    is the count of single draws to search for rare events. A user who has ``chosen`` the first look
    has thereby chosen a horizon, and there is no search. ``independent`` says that the draws of one
    call are known to be. ``stored`` has any rows that stand in for a draw function.
    """

    first: int
    last: int
    floor: int
    chosen: bool = True
    horizon: int = 0
    independent: bool = False
    stored: tuple[Stored, ...] = ()

    @classmethod
    def of(cls, draw: Draw, min_draws: int | None, max_draws: int, batch: int = 1) -> "Schedule":
        """``min_draws`` counts the function's own draws. Every other count is of batches."""
        last = inputs.whole("max_draws", max_draws, least=_FEWEST_DRAWS, most=DRAWS_LIMIT)
        first = min(FIRST_LOOK, last)
        if min_draws is not None:
            first = -(-inputs.whole("min_draws", min_draws, least=_FEWEST_DRAWS) // batch)
        if last < first:
            unit = f" batches of {batch} draws" * (batch > 1)
            raise ValueError(
                f"max_draws ({last:,}{unit}) is below min_draws ({min_draws:,}); raise one or "
                "lower the other."
            )
        least, traits = MIN_ASYMPTOTIC_DRAWS // batch, traits_of(draw)
        if traits.stored:
            return cls(last, last, least, stored=traits.stored).of_unused_rows(batch)
        if min_draws is not None:
            return cls(max(first, 4), last, max(first, least), independent=traits.independent)
        horizon = traits.horizon or HORIZON
        floor = max(min(horizon, MIN_DRAWS, last), least)
        return cls(first, last, floor, False, horizon, traits.independent)

    @property
    def inflation(self) -> float:
        """By what factor dependence among stored rows seems to raise the variance of a mean.

        An interval reaches about √(2·log(1/risk)) standard errors, so a risk is raised to this
        power. That can only widen the interval, and so leaves a theorem one.
        """
        return max((each.inflation for each in self.stored), default=1)

    def of_unused_rows(self, batch: int) -> "Schedule":
        """Stored draws cost nothing, so they get one look, at all that no pilot has taken."""
        if not self.stored:
            return self
        rows = min(self.last, *((each.count - each.used) // batch for each in self.stored))
        if rows < 2:
            raise ValueError(f"This check needs more than {self.stored[0].count:,} stored draws.")
        return replace(self, first=rows, last=rows)

    def pilot(self, wanted: int) -> int:
        """How many of the ``wanted`` draws a pilot run may take: an eighth of any stored ones."""
        return min(wanted, max(self.last // 8, 2) if self.stored else self.last)

    def search_length(self, batch: int, quantities: int) -> int:
        """How many batches of draws must be seen before a mean is verified."""
        affordable = 1 << (SEARCH_NUMBERS // quantities).bit_length() - 1
        return min(self.horizon // batch, affordable, self.last)


def made_of(draw: Draw, *sources: Draw) -> Draw:
    """Give ``draw``, which calls each of the ``sources``, what is known of them.

    It has the furthest of their horizons, since a rare event in any one of them counts.
    """
    horizons, independent, _, stored = zip(*map(traits_of, sources), strict=True)
    most, rows = max(each or HORIZON for each in horizons), sum(stored, ())
    return marked(draw, horizon=most, independent=all(independent), splits_calls=True, stored=rows)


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

    @property
    def risk_of_verifying(self) -> float:
        """The risk for one bound. Each has the whole of ``FALSE_VERIFICATION``."""
        return float(FALSE_VERIFICATION**self.schedule.inflation)

    @property
    def risk_of_refuting(self) -> float:
        """The share of ``FALSE_REFUTATION`` for one bound of one quantity."""
        return float((FALSE_REFUTATION / (2 * self.target.size)) ** self.schedule.inflation)

    @abstractmethod
    def summary(self, draws: Any, look: int) -> Summary:
        """What is kept of one chunk's draws, which were made for ``look``."""

    @abstractmethod
    def interval(self, summary: Summary, risk: float) -> Interval:
        """Bounds, each of which is wrong at any count of draws with a chance of at most ``risk``.

        They must hold at all the counts at once, since the draws so far choose the next look.
        """

    @abstractmethod
    def estimate(self, summary: Summary) -> Estimate:
        """The value of each quantity, with its standard error."""

    @abstractmethod
    def needed(self, summary: Summary, distance: Vector, risk: float, miss: float) -> Vector:
        """Draws that bring the interval within ``distance`` of the quantity, but for ``miss``."""

    def shortfall(self, summary: Summary, interval: Interval) -> Matrix:
        """By what factor the ``interval`` must shrink to verify, and the wider one to refute.

        These only choose the next look. They suppose that the estimate will move a little in the
        verdict's favour, by an eighth of the interval's reach, so that no likely stop is passed.
        They are NaN where there is no interval yet. A large factor may come of an unlucky estimate,
        so past 2 it is held to the growth that would verify after a move of half the reach.
        """
        target, value = self.target, self.value(summary)
        with np.errstate(all="ignore"):
            reach = np.abs(np.array(interval) - value)
            inside = np.array([value - target.lower, target.upper - value])
            half = target.upper / 2 - target.lower / 2
            likely, lucky = (reach / (inside + reach / k).clip(0, half) for k in (8, 2))
            factors = np.where(np.isinf(reach), np.nan, np.minimum(likely, (lucky**2).clip(2)))
            to_verify = np.where(np.isinf(inside), 0, factors).max(axis=0)
            wide = WIDER_TO_REFUTE * reach[::-1]
            to_refute = (wide / (wide / 8 - inside).clip(0)).min(axis=0)
        return np.array([to_verify, to_refute])

    def value(self, summary: Summary) -> Vector:
        """The estimate alone, or something close to it, which every look needs."""
        return self.estimate(summary).value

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
        """Where a single draw has refuted the claim, whatever the intervals say."""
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
        # With no error, six digits are shown, unless the tolerance is too fine for them.
        fine = part.tolerance < 1e-5 * abs(part.estimate.value)
        error = part.estimate.se or part.tolerance * fine
        value, low, high = (rounded(x, error) for x in (part.estimate.value, part.low, part.high))
        counted = f"batches of {self.batch} draws" if self.batch > 1 else "draws"
        return (
            f"expected {part.claimed}, {link} {part.draws:,} {counted} put the {self.noun} at "
            f"{value} [{low}, {high}]."
        )

    def finished(self, summary: Summary, check: Check) -> Check:
        """The check as it is returned."""
        return check
