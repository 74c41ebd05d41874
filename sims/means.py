"""Plain Monte Carlo means with their errors, and how a simulation is shared among workers.

A seed must give one result for any number of workers. So the draws are cut into *chunks* by their
number alone, each chunk has a random stream named by its index, and the chunks' summaries are
merged in order. A worker makes a chunk in *batches*, which bound its memory.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.checks.draws import Draw, drawn
from bothways.checks.independence import Guard, Trace, tracing
from bothways.moments import Moments
from bothways.results import Estimate
from bothways.runner import Seed, Stream, chunk_sizes, run
from bothways.sims import draws as quantities
from bothways.spec import Problem

MAX_DRAWS = 10**10

BLOCKS = 32
"""Draws are dealt into this many blocks, and so make at least this many chunks for the workers."""

CHUNKS_PER_BLOCK = 32
"""Beyond this, chunks grow longer and not more numerous, so a cluster's overhead fades."""


def in_chunks(
    work: Callable[..., Any], draws: int, blocks: int, most: int, stream: Stream, jobs: int | None
) -> Iterator[Any]:
    """``work(index, rng, counts)`` for each chunk, whose batches have these counts of draws.

    A count is at most ``most``. Chunk i belongs to block ``i % blocks``, and the blocks are equal.
    """
    chunks = blocks * min(-(-draws // (blocks * most)), CHUNKS_PER_BLOCK)

    def chunk(index: int) -> Any:
        size = draws // chunks + (index < draws % chunks)
        return work(index, stream.child(index).generator(), chunk_sizes(size, most))

    return run(chunk, range(chunks), jobs=jobs, label="Simulating")


def moments_by_block(
    draw: Draw, draws: int, most: int, stream: Stream, jobs: int | None, least: int = 1
) -> list[Moments]:
    """The moments of each block of the draws, which are made ``least`` to ``most`` at a time."""
    blocks, most = min(BLOCKS, draws // least), max(most, 2 * least)

    def chunk(index: int, rng: Generator, counts: list[int]) -> Moments:
        return reduce(add, (Moments.of(draw(rng, count)) for count in counts))

    totals: dict[int, Moments] = {}
    for index, part in enumerate(in_chunks(chunk, draws, blocks, most, stream, jobs)):
        block = index % blocks
        totals[block] = totals[block] + part if block in totals else part
    return list(totals.values())


def estimate(
    draw: Draw, *, draws: int = 1000, rng: Seed = None, jobs: int | None = None
) -> Estimate:
    """Estimate the mean of any draw function, such as one from ``sims.draws``.

    Args:
        draw: ``draw(rng, n)`` returns n independent draws: numbers, or arrays of one shape.
        draws: How many draws to make.
        rng: A seed or a NumPy ``Generator``.
        jobs: The number of processes, or −1 for every core. The result does not depend on it.

    Returns:
        The mean of each entry, with Student's interval, or with an exact one where every draw is
        0 or 1.

    Example:
        >>> from bothways import sims
        >>> never = sims.estimate(lambda rng, n: rng.random(n) < 1e-9, rng=0)
        >>> never.value, round(never.high, 4)
        (0.0, 0.0037)
    """
    inputs.require_function("draw", draw, "rng, n")
    draws = inputs.whole("draws", draws, least=2, most=MAX_DRAWS)

    def chunk(index: int, rng: Generator, counts: list[int]) -> tuple[Moments, Any, Trace]:
        parts, binary = [], np.True_
        with tracing(rng, index) as trace:
            for count in counts:
                trace.see(values := drawn(draw, rng, count).astype(float))
                parts.append(Moments.of(values))
                binary = binary & ((values == 0) | (values == 1)).all(axis=0)
        return reduce(add, parts), binary, trace

    chunks = in_chunks(chunk, draws, min(BLOCKS, draws // 2), 2**14, Stream.of(rng), jobs)
    parts, binary, traces = zip(*chunks, strict=True)
    guard = Guard()
    for trace in traces:
        guard.add(trace)
    guard.inspect()
    total, events = reduce(add, parts), np.all(binary, axis=0)
    plain = Estimate.student(total.mean, total.se, draws - 1)
    exact = Estimate.proportion(np.rint(np.where(events, total.mean, 0) * draws), draws)
    mixed = np.where(events, list(vars(exact).values()), list(vars(plain).values()))
    return Estimate(*(mixed if mixed.ndim > 1 else mixed.tolist()))


def degrees_of_freedom(
    problem: Problem, model: Any, *, draws: int = 1000, rng: Seed = None, jobs: int | None = None
) -> Estimate:
    """Estimate Σ Cov(ŷᵢ, yᵢ)/σᵢ², the effective number of parameters of a fit.

    With uncorrelated noise this is the trace, for a linear smoother. On a random design it is
    the average over designs.

    Args:
        problem: The truth, design and noise from which training sets are drawn.
        model: A built-in model, or any regressor.
        draws: How many pairs of fits to make.
        rng: A seed or a NumPy ``Generator``.
        jobs: The number of processes, or −1 for every core. The result does not depend on it.

    Returns:
        The degrees of freedom, with their error.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x, bw.FixedDesign(range(10)), bw.Normal(sd=1))
        >>> round(bw.sims.degrees_of_freedom(problem, bw.Polynomial(2), rng=0).value)
        3
    """
    return estimate(quantities.degrees_of_freedom(problem, model), draws=draws, rng=rng, jobs=jobs)
