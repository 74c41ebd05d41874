"""Drawing training sets, test inputs and subsets of rows."""

import numpy as np
from numpy.random import Generator

from bothways.runner import Seed, Stream
from bothways.spec import (
    AR1,
    Design,
    Exponential,
    FixedDesign,
    Laplace,
    Noise,
    Problem,
    RandomDesign,
    StudentT,
    Uniform,
    UniformDesign,
)
from bothways.spec.inputs import Array, Indices, Vector, as_matrix


def sample(problem: Problem, *, rng: Seed = None) -> tuple[Array, Vector]:
    """One training set ``(x, y)``, with ``x`` shaped as the design is."""
    require_problem(problem)
    generator = Stream.of(rng).generator()
    x = training_inputs(problem.design, generator, 1)
    y = responses(problem, x, generator, 1)
    return x[0].reshape(problem.design.shape).copy(), y[0, :, 0]


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem(truth, design, noise), not {problem!r}.")


def training_inputs(design: Design, rng: Generator, sets: int) -> Array:
    """(sets, n, p), or (1, n, p) for a fixed design."""
    if isinstance(design, FixedDesign):
        return as_matrix(design.x)[None]
    return random_rows(design, rng, sets, design.n)


def random_rows(design: RandomDesign, rng: Generator, sets: int, rows: int) -> Array:
    """Independent rows from the design's law, (sets, rows, p)."""
    if isinstance(design, UniformDesign):
        x = rng.random((sets, rows, 1))
        x *= design.high - design.low
        x += design.low
        return x
    x = rng.standard_normal((sets, rows, design.p))
    return x if design.cov is None else x @ np.linalg.cholesky(design.cov).T


def responses(problem: Problem, x: Array, rng: Generator, count: int) -> Array:
    """``count`` independent training responses at each stack of inputs: (sets, n, count)."""
    y = unit_errors(problem.noise, rng, (*x.shape[:2], count))
    correlation = problem.noise.correlation
    if isinstance(correlation, AR1):
        y[:, 1:] *= np.sqrt(1 - correlation.rho**2)
        y = _autoregression(y, correlation.rho)
    elif correlation is not None:
        y = np.linalg.cholesky(correlation) @ y
    y *= problem.sd(x)[..., None]
    y += problem.mean(x)[..., None]
    return y


def unit_errors(noise: Noise, rng: Generator, shape: tuple[int, ...]) -> Array:
    """Independent errors from the noise's law, with mean 0 and variance 1."""
    match noise:
        case Laplace():
            return rng.laplace(scale=np.sqrt(0.5), size=shape)
        case Uniform():
            return rng.uniform(-np.sqrt(3), np.sqrt(3), shape)
        case Exponential():
            return rng.standard_exponential(shape) - 1
        case StudentT():
            return rng.standard_t(noise.df, shape) * np.sqrt(1 - 2 / noise.df)
    return rng.standard_normal(shape)


def random_subsets(rng: Generator, rows: int, size: int, count: int) -> Indices:
    """``count`` uniformly random sets of ``size`` distinct rows.

    A few take the rows with the smallest random keys. Many take Floyd's algorithm, which draws
    only ``size`` numbers for each; its loop is over a subset's places, and serves every subset.
    """
    if count < 256:
        return rng.random((count, rows)).argpartition(size - 1, axis=1)[:, :size]
    taken = np.zeros(count * rows, dtype=bool)
    starts = np.arange(count) * rows
    chosen = np.empty((size, count), dtype=np.intp)
    for place, last in zip(chosen, range(rows - size, rows), strict=True):
        place[:] = rng.integers(last + 1, size=count)
        place[taken[starts + place]] = last
        taken[starts + place] = True
    return np.ascontiguousarray(chosen.T)


def _autoregression(innovations: Array, rho: float) -> Array:
    from scipy.signal import lfilter  # Slow to import, and most problems never need it.

    return lfilter([1], [1, -rho], innovations, axis=1)
