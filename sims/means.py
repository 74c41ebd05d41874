"""Plain Monte Carlo means, with their errors."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

from numpy.random import Generator

from bothways.moments import Moments
from bothways.results import Estimate
from bothways.runner import Seed, Stream, chunk_sizes, run
from bothways.sims import draws as quantities
from bothways.sims.draws import Draw
from bothways.spec import Problem, inputs

MAX_DRAWS = 10**10

BLOCKS = 32
"""Draws are dealt into this many blocks, and so make at least this many chunks for the workers."""

CHUNKS_PER_BLOCK = 32
"""Beyond this, chunks grow longer and not more numerous, so a cluster's overhead fades."""


def moments_by_block(
    batch: Callable[[Generator, int], Moments],
    draws: int,
    most: int,
    stream: Stream,
    jobs: int | None,
    least: int = 1,
) -> list[Moments]:
    """Run ``batch(rng, count)`` on counts from ``least`` to ``most``, for ``draws`` in all."""
    blocks = min(BLOCKS, draws // least)
    most = max(most, 2 * least)
    chunks = blocks * min(-(-draws // (blocks * most)), CHUNKS_PER_BLOCK)

    def chunk(index: int) -> Moments:
        rng, size = stream.child(index).generator(), draws // chunks + (index < draws % chunks)
        return reduce(add, (batch(rng, count) for count in chunk_sizes(size, most)))

    totals: dict[int, Moments] = {}
    for index, part in enumerate(run(chunk, range(chunks), jobs=jobs, label="Simulating")):
        block = index % blocks
        totals[block] = totals[block] + part if block in totals else part
    return list(totals.values())


def estimate(
    draw: Draw, *, draws: int = 1000, rng: Seed = None, jobs: int | None = None
) -> Estimate:
    """The mean of ``draws`` values of ``draw(rng, n)``, such as one from ``sims.draws``."""
    draws = inputs.whole("draws", draws, least=2, most=MAX_DRAWS)

    def batch(rng: Generator, count: int) -> Moments:
        values = inputs.features("draw(rng, n)", draw(rng, count))
        if len(values) != count:
            raise ValueError(f"draw(rng, {count}) must return {count} draws, not {len(values)}.")
        return Moments.of(values)

    total = reduce(add, moments_by_block(batch, draws, 2**14, Stream.of(rng), jobs, least=2))
    return Estimate.student(total.mean, total.se, draws - 1)


def degrees_of_freedom(
    problem: Problem, model: Any, *, draws: int = 1000, rng: Seed = None, jobs: int | None = None
) -> Estimate:
    """Σ Cov(ŷᵢ, yᵢ)/σᵢ² of a built-in model or any regressor, from ``draws`` pairs of fits.

    With uncorrelated noise this is the trace, for a linear smoother. On a random design it is
    the average over designs.
    """
    return estimate(quantities.degrees_of_freedom(problem, model), draws=draws, rng=rng, jobs=jobs)
