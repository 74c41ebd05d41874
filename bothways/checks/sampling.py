"""The streams of a check: their draws, and the search that gives a mean its horizon.

A stream is drawn in chunks, and only a running summary is kept, so memory stays flat. Each chunk
has a generator named by its stream, its look and its place. A seed therefore gives one result,
whichever workers make the chunks.

Separate calls of a function are independent whatever it does within one. So a chunk is made in many
short calls, and in calls of a single draw while the draws are too few for the guard to judge.

No interval for a mean can allow for every event that was never drawn (Bahadur and Savage, 1956).
So once the deciding draws give a verdict, a further stream is searched for events that they
missed. Two things must stay true:

- The search can veto a verdict and never grant one, so it can only lower the error rates.
- Its length follows from the arguments alone. The clock may refuse a check or advise the user,
  and never changes a verdict, a reason or a horizon.

The search is a separate stream because the default interval distrusts a sample whose variance
rests on a few draws. On one long stream, a rare event that is far too small to matter would leave
a right formula inconclusive.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import islice
from operator import add
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from bothways import runner
from bothways.checks.independence import WATCHED_CALLS, Guard, Trace, position, tracing
from bothways.checks.quantity import COSTLY_DRAWS, HORIZON, HORIZON_RARITY, MIN_DRAWS, Quantity
from bothways.checks.sources import longest_call
from bothways.checks.targets import Interval
from bothways.inputs import Flags
from bothways.runner import Stream
from bothways.runner.workers import holding, job_count

CHUNK_DRAWS, CHUNK_NUMBERS = 2**14, 2**20
"""A call has at most these draws, and a chunk these numbers, to stay in the processor's cache. A
chunk that is joined from several calls may have twice the draws, which halves its fixed cost."""


@dataclass
class Sample:
    """The running summary of one stream. Stored draws also keep those of their two ``halves``."""

    quantity: Quantity[Any]
    stream: Stream
    guard: Guard
    jobs: int | None = None
    label: str | None = None
    count: int = 0
    summary: Any = None
    halves: list[Any] = field(default_factory=list)

    @property
    def inert(self) -> bool:
        """Whether the draws neither vary nor take anything from ``rng``, and so show nothing."""
        return self.guard.replaying and not self.guard.varied

    def extend(self, count: int, length: int | None = None) -> None:
        """Draw until there are ``count`` draws, in calls of this ``length``."""
        if count <= self.count:
            return
        quantity, stored = self.quantity, self.quantity.schedule.stored
        most = CHUNK_DRAWS * (1 if quantity.schedule.independent else 2) // quantity.batch
        sizes = _chunk_sizes(count - self.count, min(most, CHUNK_NUMBERS // quantity.target.size))
        work = partial(_chunk, quantity, self.stream, count, length or self.call_length(count))
        # Stored rows are handed out in turn, which only one process can do.
        jobs = 1 if stored or self._could_repeat(sizes[0] * quantity.batch) else self.jobs
        chunks = runner.run(work, list(enumerate(sizes)), jobs=jobs, label=self.label)
        summaries = self._watched(chunks)
        if stored:
            self.halves = [reduce(add, islice(summaries, len(sizes) // 2)), reduce(add, summaries)]
            summaries = iter(self.halves)
        self.summary = (
            reduce(add, summaries, self.summary) if self.count else reduce(add, summaries)
        )
        self.count = count
        self.guard.inspect()

    def call_length(self, look: int, aim: float = 0) -> int:
        """The draws in each call up to this ``look``, if a verdict is expected by ``aim``.

        Dependence that the guard misses inflates the variance by more, the longer the calls are
        and the fewer the draws. So calls are of one draw if the check is to end within 2,896 draws,
        of 4 if at 4,096, and of 64 if at 16,384; ``evidence.verdicts`` measures what that leaves.
        No call is more than a 128th of the draws so far, since something that is drawn once for a
        whole call shows only between calls.
        """
        schedule, draws = self.quantity.schedule, look * self.quantity.batch
        if schedule.independent:
            return CHUNK_DRAWS
        end = np.inf if schedule.stored else min(max(aim, look), schedule.last) * draws / look
        return 1 << int(max(min(draws / 128, end**2 / 2**22, CHUNK_DRAWS), 1)).bit_length() - 1

    def _could_repeat(self, chunk_draws: int) -> bool:
        """Whether workers might repeat each other's draws, in chunks too short to show it.

        They would if the function keeps a generator of its own, since each gets a copy.
        """
        if self.guard.used_rng or chunk_draws >= COSTLY_DRAWS or job_count(self.jobs) == 1:
            return False
        if self.count:
            return True
        before = position(rng := self.stream.child("trial").generator())
        self.quantity.draw(rng, 1)
        return position(rng) == before

    def _watched(self, chunks: Iterator[tuple[Any, Trace]]) -> Iterator[Any]:
        for summary, trace in chunks:
            self.guard.add(trace)
            yield summary

    def interval(self, risk: float) -> Interval:
        low, high = self.quantity.interval(self.summary, risk)
        if self.guard.replaying:
            return np.full_like(low, -np.inf), np.full_like(high, np.inf)
        return low, high


def _chunk_sizes(draws: int, most: int) -> list[int]:
    """Chunks of one size, which can be compared; the last takes what is left over."""
    fewest = WATCHED_CALLS + bool(draws % WATCHED_CALLS)
    size = max(min(most, draws // fewest), 1)
    return [size] * (draws // size - 1) + [size + draws % size]


def _chunk(
    quantity: Quantity[Any], stream: Stream, look: int, length: int, item: tuple[int, int]
) -> tuple[Any, Trace]:
    """The summary of one chunk's draws, and what the guard is to see of them."""
    index, n = item
    rng = stream.child(look, index).generator()
    with tracing(rng, index) as trace, holding(longest_call, length):
        draws = quantity.draw(rng, n * quantity.batch)
    trace.see(quantity.watched(draws), length)
    return quantity.summary(draws, look), trace


MAX_SECONDS = 120
"""A default search that would take longer is refused."""

ADVICE_SECONDS = 2
"""A search that took longer earns advice, so that no suite drifts towards ``MAX_SECONDS``."""

MEASURABLE_SECONDS = 0.2
"""A smaller difference between the times of two calls may be the scheduler's doing."""

_advice: ContextVar[list[str] | None] = ContextVar("advice on slow searches", default=None)

deferred_timing: ContextVar[Callable[[Any], None] | None] = ContextVar("timing", default=None)
"""While this is set, it is given a check's ``DefaultDraws``, and the check does not time them. A
range of conditions has one limit for all of its checks, and so judges their cost itself."""


@contextmanager
def slow_searches() -> Iterator[list[str]]:
    """Yield a list, to which each check in the block adds advice if its search was slow."""
    advice: list[str] = []
    with holding(_advice, advice):
        yield advice


def rarity(draws: int) -> int:
    """The horizon of one stream: it is all but sure to meet an event of chance 1 in this many."""
    return max(draws * HORIZON_RARITY // HORIZON, 1)


@dataclass
class Search:
    """The ``further`` stream, which makes up what the deciding and confirming ones lack."""

    deciding: Sample
    confirming: Sample
    further: Sample
    seconds: float = 0.0

    def streams(self, verifying: bool) -> list[Sample]:
        """The streams whose draws count towards the horizon of a verdict."""
        return [self.deciding, self.further, *([] if verifying else [self.confirming])]

    def horizon(self, verifying: bool) -> int | None:
        """The rarest event that a verdict allows for, or None if it allows for any."""
        quantity = self.deciding.quantity
        if quantity.proven(self.deciding.summary):
            return None
        draws = sum(stream.count for stream in self.streams(verifying)) * quantity.batch
        # A refutation may be wrong far more seldom, which takes twice the draws.
        return rarity(draws if verifying else draws // 2)

    def vetoes(self, claimed: Flags, verifying: bool) -> Flags:
        """Where further draws vary far more, and do not bear out the verdict that is claimed."""
        quantity, further = self.deciding.quantity, self.further
        vetoed = np.zeros_like(claimed)
        if not claimed.any() or quantity.proven(self.deciding.summary):
            return vetoed
        wanted = quantity.schedule.search_length(quantity.batch, quantity.target.size)
        made = sum(stream.count for stream in self.streams(verifying))
        self._extend(further.count + wanted * (1 if verifying else 2) - made)
        while further.count:
            more_variable, interval = quantity.disputed(self.deciding.summary, further.summary)
            inside, outside = quantity.target.holds(interval), quantity.target.side(interval) != 0
            vetoed = claimed & more_variable & ~(inside if verifying else outside)
            # A veto sends the check on to many more draws, so it is worth as many to be sure that
            # the event matters.
            last = quantity.schedule.last
            if not (vetoed & ~inside & ~outside).any() or further.count >= last:
                break
            self._extend(2 * further.count if 3 * further.count <= last else last)
        return vetoed

    def advise(self) -> None:
        """Tell ``slow_searches`` how to save the time of this search, if it was long."""
        if self.seconds > ADVICE_SECONDS and (advice := _advice.get()) is not None:
            each = self.seconds / (self.further.count * self.further.quantity.batch)
            choices = _choices([COSTLY_DRAWS, MIN_DRAWS], each)
            advice.append(
                f"The search for rare events took {_duration(self.seconds)}. If the draws hide "
                f"none, choose a nearer horizon: {choices}."
            )

    def _extend(self, count: int) -> None:
        started = perf_counter()
        self.further.extend(count)
        self.seconds += perf_counter() - started


class DefaultDraws(NamedTuple):
    """A check will take ``length`` batches of draws, whatever they show. ``call(n)`` makes n."""

    call: Callable[[int], Any]
    length: int
    batch: int


def require_affordable(planned: DefaultDraws, jobs: int | None, share: float = 1) -> None:
    """Raise ``ValueError`` if the draws would take over ``MAX_SECONDS``.

    The call may do only a ``share`` of the work that each draw stands for.
    """
    cores, draws = os.cpu_count() or 1, planned.length * planned.batch
    workers = cores if jobs == -1 else min(jobs or 1, cores)
    if seconds := (_cost_above(planned.call, MAX_SECONDS * workers * share / draws) or 0) / share:
        each = seconds / workers
        raise ValueError(
            f"Each draw takes {_duration(seconds)}, so the default search for events as rare as 1 "
            f"in {rarity(draws):,} would take {_duration(draws * each)}. Choose a "
            f"horizon yourself: {_choices([COSTLY_DRAWS, MIN_DRAWS, draws], each)}. A "
            "tight tolerance takes more draws than these."
        )


def _cost_above(call: Callable[[int], Any], limit: float) -> float | None:
    """The least time that one further draw takes, if that is plainly more than ``limit``.

    Calls double in length until one is cheap enough, or its time grows with its length. That
    growth must show three times running, so compiling, a cost for each call and a busy moment are
    not mistaken for it.
    """

    def timed(n: int) -> float:
        started = perf_counter()
        try:
            call(n)
        except Exception:
            # It may be only that this call is so short. Any other fault comes again in the check.
            return np.nan
        return perf_counter() - started

    def growing(short: float, long: float, n: int) -> bool:
        return long - short > max(MEASURABLE_SECONDS, short / 2, n * limit)

    n, short = 2, timed(2)
    while n < CHUNK_DRAWS and not short <= n * limit:
        rounds = [(short, timed(2 * n))]
        while growing(*rounds[-1], n):
            if len(rounds) == 3:
                return min(long - short for short, long in rounds) / n
            rounds.append((timed(n), timed(2 * n)))
        n, short = 2 * n, rounds[-1][1]
    return None


def _choices(counts: list[int], seconds_each: float) -> str:
    return "; ".join(
        f"min_draws={count} sees 1 in {rarity(count):,} and takes about "
        f"{_duration(count * seconds_each)}"
        for count in sorted(set(counts))
    )


def _duration(seconds: float) -> str:
    units = {"days": 86_400, "hours": 3600, "minutes": 60, "s": 1, "ms": 1e-3}
    unit = next((unit for unit, size in units.items() if seconds >= 1.5 * size), "ms")
    return f"{float(f'{seconds / units[unit]:.2g}'):g} {unit}"
