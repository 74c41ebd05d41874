"""The one sequential rule: draw, look, and draw as many again until the claim is settled.

Two promises must hold for every kind of claim, however early the loop stops.

- A claim that is off by more than its tolerance is verified with a chance of at most
  ``FALSE_VERIFICATION``. Verifying needs an interval at that risk to lie inside the target. A
  quantity's interval holds at all the looks at once, so stopping at the first that fits costs
  nothing. With several quantities all must fit, and so they need not share the risk.
- A right claim is refuted with a chance of at most ``FALSE_REFUTATION``. Refuting needs an interval
  at that risk to lie outside the target. Any one quantity refutes, so they do share the risk. No
  simulation can confirm a tail so thin, so a second, independent stream must agree.

All else here can only withhold or postpone a verdict, and so cannot break either promise.
"""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bothways.checks import reasons, sampling
from bothways.checks.draws import Draw, as_array, require_draw
from bothways.checks.independence import Guard
from bothways.checks.quantity import (
    FALSE_REFUTATION,
    FALSE_VERIFICATION,
    MAX_DRAWS,
    MIN_DRAWS,
    Quantity,
    Schedule,
    horizon_of,
)
from bothways.checks.sampling import Sample, Search
from bothways.checks.targets import Target
from bothways.inputs import Flags
from bothways.results import Check
from bothways.runner import Seed, Stream
from bothways.runner.workers import check_jobs, holding

_draw_limit: ContextVar[int | None] = ContextVar("draw limit", default=None)


def limited_to(draws: int | None) -> AbstractContextManager[Any]:
    """Within the block, checks stop at ``draws`` and seek only refutations.

    This is for a test that is already known to fail. The looks stay as they are, so a refutation
    is the very one that an unlimited check gives.
    """
    return holding(_draw_limit, draws)


def judge(
    quantity: Quantity[Any], rng: Seed, *, jobs: int | None = None, label: str | None = None
) -> Check:
    """The verdict on any quantity's claim. The arrays of flags have an entry for each component."""
    target, looks, draw_limit = quantity.target, quantity.schedule.looks, _draw_limit.get()
    stream, guard = Stream.of(rng), Guard(quantity.where)
    # A stream's name fixes its random numbers, so these names must never change.
    sample, confirming, further = (
        Sample(quantity, stream.child(name), guard, jobs, label)
        for name in ("draws", "confirmation", "scout")
    )
    search = Search(sample, confirming, further)
    refuted: dict[int, Check] = {}
    unrefuted = np.ones(target.size, dtype=bool)
    for look in looks:
        sample.extend(look)
        last = look == looks[-1] or sample.inert or look >= (draw_limit or looks[-1])

        # A refutation is final. Draws that look dependent get another look before one is given.
        outside = _shown_outside(sample, confirming, unrefuted)
        vetoed = search.vetoes(outside, verifying=False)
        indices = np.flatnonzero(outside & ~vetoed).tolist()
        if indices and (last or not guard.suspicious):
            refuted |= reasons.refuted(search, indices)
            unrefuted[indices] = False

        # A verification is judged anew at each look, so a late rare event can still withdraw it.
        interval = sample.interval(FALSE_VERIFICATION)
        verified = unrefuted & target.holds(interval)
        undecided = unrefuted & ~verified
        if refuted:
            undecided &= _worth_settling(sample)
        if (last or not undecided.any()) and not draw_limit:
            doubted = search.vetoes(verified, verifying=True)
            vetoed, undecided = vetoed | doubted, undecided | doubted & (not refuted)
        if last or not (undecided.any() or (guard.suspicious and not refuted)):
            break
    search.advise()
    # A vetoed interval is not to be believed, and is reported as the whole line.
    low, high = np.where(vetoed, -np.inf, interval[0]), np.where(vetoed, np.inf, interval[1])
    return reasons.final(search, (low, high), refuted)


def _shown_outside(sample: Sample, confirming: Sample, unrefuted: Flags) -> Flags:
    """Where both streams put the quantity beyond the same end of the tolerance.

    The confirming stream is drawn only when there is something to confirm.
    """
    quantity = sample.quantity
    risk = FALSE_REFUTATION / quantity.target.size
    side = quantity.target.side(sample.interval(risk)) * unrefuted
    certain = quantity.certain(sample.summary) & unrefuted
    if not side[~certain].any():
        return certain
    # It passes through the same looks, since its interval is valid only at those.
    for look in quantity.schedule.looks:
        confirming.extend(min(look, sample.count))
    return certain | (side * quantity.target.side(confirming.interval(risk)) > 0)


def _worth_settling(sample: Sample) -> Flags:
    """Which components go on drawing once another has refuted the claim as a whole.

    Their verdicts then only help to find the fault. So each stops at the draws that would verify
    it if it were right, and at once if the budget could not pay for those.
    """
    quantity = sample.quantity
    needed = reasons.budget(quantity, sample.summary)
    return (sample.count < needed) & (needed <= quantity.schedule.looks[-1]) & quantity.exhaustive


@dataclass(frozen=True)
class Setup:
    """What a check is given besides its quantity."""

    target: Target
    schedule: Schedule
    stream: Stream
    jobs: int | None
    label: str | None

    @classmethod
    def of(
        cls,
        expected: Any,
        draw: Draw,
        rng: Seed,
        *,
        rtol: Any = 0,
        atol: Any = 0,
        min_draws: int | None = None,
        max_draws: int = MAX_DRAWS,
        jobs: int | None = None,
        label: str | None = None,
    ) -> "Setup":
        require_draw(draw)
        check_jobs(jobs)
        target = Target.of(expected, rtol, atol)
        schedule = Schedule.of(min_draws, max_draws, horizon_of(draw))
        if getattr(draw, "independent", False):
            # The functions of ``sims`` draw everything afresh, and each of their calls is costly.
            schedule = replace(schedule, calls=1)
        return cls(target, schedule, Stream.of(rng), jobs, label)

    def require_affordable(self, draw: Draw, batch: int = 1, booleans_exact: bool = False) -> None:
        """Refuse draws too slow for the search for rare events, which exact Booleans never need."""
        rng = self.stream.child("timing").generator()

        def call(n: int) -> bool:
            return as_array(draw(rng, n), n).dtype != bool or not booleans_exact

        length = self.schedule.search_length(batch, self.target.size)
        if length > self.schedule.looks[0]:
            sampling.require_affordable(call, length, batch, self.jobs)

    def pilot(self, draw: Draw) -> Any:
        """Draws on a stream of their own, by which to fix things before the check starts."""
        return draw(self.stream.child("pilot").generator(), min(self.schedule.looks[0], MIN_DRAWS))

    def judge(self, kind: type[Quantity[Any]], draw: Draw, **fields: Any) -> Check:
        """The verdict on a quantity of this ``kind``, which has these further ``fields``."""
        quantity = kind(target=self.target, schedule=self.schedule, draw=draw, **fields)
        return judge(quantity, self.stream, jobs=self.jobs, label=self.label)
