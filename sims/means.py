"""Plain Monte Carlo means, with their errors."""

from functools import reduce
from operator import add
from typing import Any

from bothways.moments import Moments
from bothways.results import Estimate
from bothways.runner import Seed, Stream, chunk_sizes, run
from bothways.sims import draws as quantities
from bothways.sims.draws import Draw
from bothways.spec import Problem, inputs

MAX_DRAWS = 10**10
CHUNK = 2**14


def estimate(
    draw: Draw, *, draws: int = 1000, rng: Seed = None, jobs: int | None = None
) -> Estimate:
    """The mean of ``draws`` values of ``draw(rng, n)``, such as one from ``sims.draws``."""
    draws = inputs.whole("draws", draws, least=2, most=MAX_DRAWS)
    stream, sizes = Stream.of(rng), chunk_sizes(draws, min(CHUNK, max(draws // 16, 16)))

    def chunk(item: tuple[int, int]) -> Moments:
        index, size = item
        values = inputs.features("draw(rng, n)", draw(stream.child(index).generator(), size))
        if len(values) != size:
            raise ValueError(f"draw(rng, {size}) must return {size} draws, not {len(values)}.")
        return Moments.of(values)

    total = reduce(add, run(chunk, list(enumerate(sizes)), jobs=jobs, label="Simulating"))
    return Estimate.student(total.mean, total.se, draws - 1)


def degrees_of_freedom(
    problem: Problem, model: Any, *, draws: int = 1000, rng: Seed = None, jobs: int | None = None
) -> Estimate:
    """Σ Cov(ŷᵢ, yᵢ)/σᵢ² of a built-in model or any regressor, from ``draws`` pairs of fits.

    With uncorrelated noise this is the trace, for a linear smoother. On a random design it is
    the average over designs.
    """
    return estimate(quantities.degrees_of_freedom(problem, model), draws=draws, rng=rng, jobs=jobs)
