"""The promised error rates, and the looks among which they are shared."""

from dataclasses import dataclass

from scipy.special import ndtri

from bothways.checks.draws import Draw
from bothways.spec import inputs

FALSE_VERIFICATION = 1e-3
"""The most often that a claim off by more than its tolerance is verified."""

FALSE_REFUTATION = 1e-9
"""The most often that a right claim is refuted."""

MIN_DRAWS = 2**14
MAX_DRAWS = 2**24
DRAWS_LIMIT = 2**36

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
        """The share of ``risk`` for one side of the interval at one look."""
        return risk / (2 * (len(self.looks) + 1))

    def reach(self, risk: float, miss: float) -> float:
        """The standard errors within which a normal interval ends, but for a chance ``miss``."""
        return float(-ndtri(self.level(risk)) - ndtri(miss / 2))


def starting_at(draws: int, draw: Draw) -> Draw:
    """Mark a draw function of our own as one that needs only these ``draws`` before a verdict."""
    vars(draw)["horizon_draws"] = draws
    return draw


def first_look(draw: Draw) -> int:
    """The draws that a mean needs before a verdict. Our own draw functions each fix their own."""
    return int(getattr(draw, "horizon_draws", HORIZON))


def doubling(first: int, last: int) -> tuple[int, ...]:
    """``first``, twice that, and so on, ending at ``last`` with a step of at least a half."""
    looks = (first << step for step in range(last.bit_length()))
    return (*(look for look in looks if 1.5 * look <= last), last)
