"""The one sequential rule: draw, look, and draw more until the claim is settled.

Two promises must hold for every kind of claim, however early the loop stops.

- A claim that is off by more than its tolerance is verified with a chance of at most
  ``FALSE_VERIFICATION``. Verifying needs an interval to lie inside the target. A wrong claim is off
  at some one end of some one quantity, and passes only if the bound there is wrong. So each bound
  has the whole risk.
- A right claim is refuted with a chance of at most ``FALSE_REFUTATION``. Refuting needs an interval
  to lie outside the target. Any one bound refutes, so they do share the risk. No simulation can
  confirm a tail so thin, so unless the interval is a theorem, a second stream must agree.

A quantity's interval holds at every count of draws at once. So a look costs no risk, the draws so
far may choose the next, and the loop stops at the first that settles the claim. All else here can
only withhold or postpone a verdict, and so cannot break either promise.
"""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bothways.checks import reasons, sampling
from bothways.checks.draws import Draw, as_array
from bothways.checks.independence import LONG_CALL, WATCHED_CALLS, Guard
from bothways.checks.quantity import MAX_DRAWS, MIN_ASYMPTOTIC_DRAWS, MIN_DRAWS, Quantity, Schedule
from bothways.checks.sampling import Sample, Search
from bothways.checks.targets import Interval, Target
from bothways.inputs import Flags, Matrix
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


MIN_STEP, MAX_STEP = 1.1, 8
"""The least and the most growth of the draws from look to look. Smaller steps would save few draws,
and each look takes a millisecond."""

MAX_PROBE = 4096
"""The most draws in long calls that are made only for the guard to see, while it is suspicious."""


def judge(
    quantity: Quantity[Any], rng: Seed, *, jobs: int | None = None, label: str | None = None
) -> Check:
    """The verdict on any quantity's claim. The arrays of flags have an entry for each component."""
    schedule = quantity.schedule.of_unused_rows(quantity.batch)
    quantity = replace(quantity, schedule=schedule)
    target, draw_limit = quantity.target, _draw_limit.get()
    stream, guard = Stream.of(rng), Guard(quantity.where, stored=bool(schedule.stored))
    # A stream's name fixes its random numbers, so these names must never change.
    sample, confirming, further, probe = (
        Sample(quantity, stream.child(name), guard, jobs, label)
        for name in ("draws", "confirmation", "scout", "probe")
    )
    search = Search(sample, confirming, further)
    refuted: dict[int, Check] = {}
    unrefuted = np.ones(target.size, dtype=bool)
    look, aim = schedule.first, 0.0
    while True:
        sample.extend(look, sample.call_length(look, aim))
        interval = sample.interval(quantity.risk_of_verifying)
        outside = _shown_outside(sample, confirming, interval, unrefuted)
        # A user who chose the first look wants no draw that a verdict can do without.
        if outside.any() or not (schedule.chosen and np.all(guard.varies)):
            _show_long_calls(probe, WATCHED_CALLS * LONG_CALL if outside.any() else LONG_CALL)
        exhausted = look >= min(schedule.last, MIN_DRAWS if sample.inert else schedule.last)
        last = exhausted or look >= (draw_limit or schedule.last)
        # Stored draws that look dependent cannot be drawn again, and so get no verdict.
        distrusted = np.full(target.size, guard.stored and guard.suspicious)

        # A refutation is final. Draws that look dependent get another look before one is given.
        vetoed = search.vetoes(outside, verifying=False) | distrusted
        indices = np.flatnonzero(outside & ~vetoed).tolist()
        if indices and (last or not guard.suspicious):
            refuted |= reasons.refuted(search, indices)
            unrefuted[indices] = False

        # A verification is judged anew at each look, so a late rare event can still withdraw it.
        verified = unrefuted & target.holds(interval)
        undecided = unrefuted & ~verified
        if refuted:
            undecided &= _worth_settling(sample)
        if (last or not undecided.any()) and not draw_limit:
            doubted = search.vetoes(verified, verifying=True)
            vetoed, undecided = vetoed | doubted, undecided | doubted & (not refuted)
        if last or not (undecided.any() or (guard.suspicious and not refuted)):
            break
        if vetoed.any() or guard.suspicious or outside.any():
            # The intervals alone would have settled it, so they cannot say how far to go.
            step, aim = 2.0, 0.0
        else:
            shortfall = quantity.shortfall(sample.summary, interval)
            step, aim = _step(shortfall[:, undecided], look)
        look = next_look(look, step, schedule.last)
    search.advise()
    # A vetoed interval is not to be believed, and is reported as the whole line.
    low, high = np.where(vetoed, -np.inf, interval[0]), np.where(vetoed, np.inf, interval[1])
    return reasons.final(search, (low, high), refuted)


def _step(shortfall: Matrix, look: int) -> tuple[float, float]:
    """The factor by which to go on, and the draws by which the claim is expected to be verified.

    An interval shrinks as 1/√n in the end, but as fast as 1/n at first and for a rare event. The
    step counts on the faster rate, so it falls short of the verdict and does not overshoot it. Past
    ``MIN_DRAWS`` the draws are likely to be cheaper than a look, and the least step is longer.
    """
    to_verify, to_refute = shortfall
    # With no interval to go by, the looks are at the powers of two and the quarters between them.
    quarter = 2 ** (look.bit_length() - 3)
    blind = (look // quarter + 1) * quarter / look
    verifying = np.where(np.isnan(to_verify), blind, to_verify).max()
    step, least = np.fmin.reduce(to_refute, initial=verifying), MIN_STEP
    if look >= MIN_DRAWS:
        least = 8 / 7  # No blind step is shorter, so none of those looks is passed.
    return float(min(max(step, least), MAX_STEP)), look * min(float(verifying), 1e6) ** 2


def next_look(look: int, step: float, last: int) -> int:
    """``step`` times the ``look``, to five binary digits, so that the chunks divide evenly."""
    unit = max(1 << int(look * step).bit_length() - 1 >> 4, 8)
    wanted = max(round(look * step / unit), look // unit + 1) * unit
    return last if wanted > last - 8 else wanted


def _shown_outside(sample: Sample, confirming: Sample, narrow: Interval, unrefuted: Flags) -> Flags:
    """Where the interval for refuting lies beyond the tolerance, and any second stream's does too.

    That interval holds the ``narrow`` one, and so is worked out only if that lies beyond. The
    confirming stream is drawn only when there is something to confirm. Stored draws have no second
    stream, so each of their halves must show it.
    """
    quantity = sample.quantity
    if (side := quantity.target.side(narrow) * unrefuted).any():
        side = quantity.target.side(sample.interval(quantity.risk_of_refuting)) * unrefuted
    if side.any() and not quantity.proven(sample.summary):
        if not sample.halves:
            confirming.extend(sample.count)
        for summary in sample.halves or [confirming.summary]:
            again = quantity.interval(summary, quantity.risk_of_refuting)
            side *= quantity.target.side(again) == side
    return (side != 0) | quantity.certain(sample.summary) & unrefuted


def _show_long_calls(probe: Sample, draws: int) -> None:
    """Let the guard see these ``draws`` in long calls, and more if it is then suspicious.

    Single draws from a chain that starts at a fixed state, or from a function that seeds itself,
    have the wrong law or never vary. Those from a stray cumulative sum have the right one. Each
    calls for an error which names the cause, and not for a verdict.
    """
    guard, schedule, batch = probe.guard, probe.quantity.schedule, probe.quantity.batch
    if guard.longest_call >= LONG_CALL or schedule.independent or schedule.stored:
        return
    while probe.count * batch < draws <= MAX_PROBE:
        probe.extend(draws // batch, min(draws // WATCHED_CALLS, LONG_CALL))
        draws *= 4 * guard.suspicious


def _worth_settling(sample: Sample) -> Flags:
    """Which components go on drawing once another has refuted the claim as a whole.

    Their verdicts then only help to find the fault. So each stops at the draws that would verify
    it if it were right, and at once if the budget could not pay for those.
    """
    quantity = sample.quantity
    needed = reasons.budget(quantity, sample.summary)
    return (sample.count < needed) & (needed <= quantity.schedule.last) & quantity.exhaustive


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
        batch: int = 1,
    ) -> "Setup":
        """``draw`` has been through ``as_draw``."""
        check_jobs(jobs)
        target = Target.of(expected, rtol, atol)
        schedule = Schedule.of(draw, min_draws, max_draws, batch)
        return cls(target, schedule, Stream.of(rng), jobs, label)

    def asymptotic(self, draw: Draw, batch: int = 1) -> "Setup":
        """The setup for an interval that is not a theorem, whose first look comes later.

        It refuses draws that are too slow for the search for rare events.
        """
        schedule, rng = self.schedule, self.stream.child("timing").generator()
        if schedule.stored:
            return self
        floor = self.asymptotic_floor(batch)
        length = schedule.search_length(batch, self.target.size)
        planned = sampling.DefaultDraws(lambda n: as_array(draw(rng, n), n), length, batch)
        if length and (defer := sampling.deferred_timing.get()):
            defer(planned)
        elif length > floor:
            sampling.require_affordable(planned, self.jobs)
        return replace(self, schedule=replace(schedule, first=floor))

    def asymptotic_floor(self, batch: int = 1) -> int:
        """The first look of an interval that is not a theorem, which the options must allow."""
        schedule = self.schedule
        most, unit = (schedule.first, 1) if schedule.chosen else (schedule.last, batch)
        if most < schedule.floor and not schedule.stored:
            raise ValueError(
                f"{'min' if schedule.chosen else 'max'}_draws must be at least "
                f"{MIN_ASYMPTOTIC_DRAWS // unit} for the default rule, not "
                f"{most * batch // unit:,}. A mean can start with fewer if you declare bounds "
                "or max_variance."
            )
        return schedule.floor

    def pilot(self, draw: Draw, wanted: int | None = None) -> Any:
        """Draws on a stream of their own, by which to fix things before the check starts."""
        count = self.schedule.pilot(wanted or min(self.schedule.first, MIN_DRAWS))
        return draw(self.stream.child("pilot").generator(), count)

    def judge(self, kind: type[Quantity[Any]], draw: Draw, **fields: Any) -> Check:
        """The verdict on a quantity of this ``kind``, which has these further ``fields``."""
        quantity = kind(target=self.target, schedule=self.schedule, draw=draw, **fields)
        return judge(quantity, self.stream, jobs=self.jobs, label=self.label)
