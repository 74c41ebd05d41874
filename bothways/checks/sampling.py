"""One stream of draws, made chunk by chunk and kept only as a running summary."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from bothways import runner
from bothways.checks.independence import Guard
from bothways.checks.quantity import Quantity
from bothways.checks.targets import Interval
from bothways.checks.traces import WATCHED_CALLS, Trace, tracing
from bothways.runner import Stream

CHUNK_DRAWS = 2**14
CHUNK_NUMBERS = 2**20


@dataclass
class Sample:
    """The running summary of one stream."""

    quantity: Quantity[Any]
    stream: Stream
    guard: Guard
    jobs: int | None = None
    label: str | None = None
    count: int = 0
    summary: Any = None

    @property
    def inert(self) -> bool:
        """Whether the draws neither vary nor take anything from ``rng``, and so show nothing."""
        return self.guard.replaying and not self.guard.varied

    def extend(self, count: int) -> None:
        """Draw until there are ``count`` draws."""
        if count <= self.count:
            return
        sizes = _chunk_sizes(count - self.count, self.quantity.target.size)
        # The guard has least to go by at a small first look, which gets twice the calls.
        doubled = not self.count and count <= CHUNK_DRAWS
        calls = -(-self.quantity.schedule.calls * (1 + doubled) // len(sizes))
        work = partial(_chunk, self.quantity, self.stream, count, calls)
        chunks = runner.run(work, list(enumerate(sizes)), jobs=self.jobs, label=self.label)
        for summary, trace in chunks:
            self.summary = summary if self.summary is None else self.summary + summary
            self.guard.add(trace)
        self.count = count
        self.guard.inspect()

    def interval(self, risk: float) -> Interval:
        low, high = self.quantity.interval(self.summary, risk)
        if self.guard.replaying:
            return np.full_like(low, -np.inf), np.full_like(high, np.inf)
        return low, high


def _chunk_sizes(draws: int, quantities: int) -> list[int]:
    """Chunks of one size, which can be compared; the last takes what is left over."""
    fewest = WATCHED_CALLS + bool(draws % WATCHED_CALLS)
    size = max(min(CHUNK_DRAWS, CHUNK_NUMBERS // quantities, draws // fewest), 2)
    return [size] * (draws // size - 1) + [size + draws % size]


def _chunk(
    quantity: Quantity[Any], stream: Stream, look: int, calls: int, item: tuple[int, int]
) -> tuple[Any, Trace]:
    """The summary of one chunk's draws, and what the guard is to see of them."""
    index, n = item
    rng, parts = stream.child(look, index).generator(), []
    watched: list[Any] = []
    # No call is of a single draw, since a function may then drop an axis.
    most = max(-(-n // calls), 3)
    if quantity.batch > 1:
        most = min(most, CHUNK_DRAWS // quantity.batch)
    with tracing(rng, index) as trace:
        for count in runner.chunk_sizes(n, most):
            draws = quantity.draw(rng, count * quantity.batch)
            if len(watched) < calls:
                # A copy, as a function may hand back the same buffer each time.
                watched.append(quantity.watched(draws).copy())
            parts.append(quantity.summary(draws, look))
    trace.see(*watched)
    return reduce(add, parts), trace
