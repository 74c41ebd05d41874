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
from bothways.spec.inputs import Matrix

WATCHED_CALLS = 4
WATCHED_DRAWS = 2**12


@dataclass
class Trace:
    """What a chunk first drew: its ``level``, and early in a run of chunks the ``draws`` too.

    The level is the count, mean and sum of squares of each column. ``lengths`` are those of the
    calls that made the draws. ``drifts`` has the sums of squares and the sums of what
    ``report_halves`` compares.
    """

    index: int
    draws: NDArray[Any] | None = None
    lengths: tuple[int, ...] = ()
    level: Matrix | None = None
    drifts: list[Matrix] = field(default_factory=list)
    used_rng: bool = False

    def see(self, *calls: NDArray[Any]) -> None:
        """Note the draws of one call, or of several in a row. Only the first notice counts."""
        if self.level is not None:
            return
        draws, self.lengths = np.concatenate(calls), tuple(map(len, calls))
        if self.index < WATCHED_CALLS or self.index * len(draws) < WATCHED_DRAWS:
            self.draws = draws
        with np.errstate(all="ignore"):
            columns = draws.reshape(len(draws), -1).T
            centred = np.subtract(columns, columns[:, :1], dtype=float, order="C")
            shift = centred.mean(axis=1)
            squares = np.einsum("ij,ij->i", centred, centred) - len(draws) * shift**2
            self.level = np.array([np.full_like(shift, len(draws)), columns[:, 0] + shift, squares])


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
