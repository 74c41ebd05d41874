"""What the guard against dependence is shown of a chunk of draws, which may be made elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways.runner.contexts import holding
from bothways.spec.inputs import Array, Matrix

WATCHED_CALLS = 4
WATCHED_DRAWS = 2**12
LONGEST_WATCHED = 2**14


@dataclass
class Trace:
    """A chunk's first calls: their ``moments``, and early in a run of chunks their ``draws`` too.

    ``moments`` is (3, calls, columns), and holds the counts, the means and the sums of squares
    about them. ``drifts`` has the sums of squares and the sums that ``report_halves`` makes.
    """

    index: int
    draws: NDArray[Any] | None = None
    moments: Array | None = None
    drifts: list[Matrix] = field(default_factory=list)
    used_rng: bool = False

    def see(self, *calls: NDArray[Any]) -> None:
        """Note the draws of one call, or of several in a row. Only the first notice counts."""
        if self.moments is not None:
            return
        draws, counts = np.concatenate(calls), np.array([len(call) for call in calls])
        if self.index < WATCHED_CALLS or self.index * len(draws) < WATCHED_DRAWS:
            self.draws = draws[:LONGEST_WATCHED]
        with np.errstate(all="ignore"):
            columns, starts = draws.reshape(len(draws), -1).T, counts.cumsum() - counts
            centred = np.subtract(columns, columns[:, :1], dtype=float, order="C")
            shift = np.add.reduceat(centred, starts, axis=1) / counts
            squares = np.add.reduceat(np.square(centred, out=centred), starts, axis=1)
            parts = counts, columns[:, :1] + shift, (squares - counts * shift**2).clip(0)
            self.moments = np.array(np.broadcast_arrays(*parts)).swapaxes(1, 2)


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def tracing(rng: Generator, index: int) -> Iterator[Trace]:
    """Trace the draws that this block makes from ``rng``, as chunk ``index`` of a run."""
    trace, before = Trace(index), position(rng)
    with holding(_current, trace):
        yield trace
    trace.used_rng = position(rng) != before


def report_halves(first: Matrix, second: Matrix) -> None:
    """Tell the guard the means of each chain's two halves, as (chains, columns).

    The guard needs differences that are symmetric about 0 for any stationary chain. A chain's own
    halves give one only if it is reversible. The first half of one chain and the second of another
    are independent and have one law, so they always do. Each pair of chains gives two such
    differences, which depend on each other and so are tested apart.
    """
    if trace := _current.get():
        even, odd = slice(0, len(first) - 1, 2), slice(1, None, 2)
        drifts = np.hstack([first[even] - second[odd], first[odd] - second[even]])
        trace.drifts.append(np.array([(drifts**2).sum(axis=0), drifts.sum(axis=0)]))


def position(rng: Generator) -> str:
    """Something that changes when ``rng`` is drawn from or spawned from."""
    bits = rng.bit_generator
    return repr((bits.state, getattr(bits.seed_seq, "n_children_spawned", 0)))
