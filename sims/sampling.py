"""Drawing training sets, test inputs and subsets of rows, all from NumPy's ``Generator``."""

import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import spec
from bothways.inputs import Array, Indices, Vector, as_matrix
from bothways.runner import Seed, Stream
from bothways.spec import AR1, Design, FixedDesign, Problem, require_problem
from bothways.spec.kinds import ByKind
from bothways.spec.noise import sample_of

LAWS: ByKind[Callable[[Any, Generator, tuple[int, ...]], Array]] = ByKind("sims cannot draw")
"""For each kind of noise, independent errors of a given shape, with mean 0 and variance 1."""
LAWS[spec.Normal] = lambda _, rng, shape: rng.standard_normal(shape)
LAWS[spec.Laplace] = lambda _, rng, shape: rng.laplace(scale=np.sqrt(0.5), size=shape)
LAWS[spec.Uniform] = lambda _, rng, shape: rng.uniform(-np.sqrt(3), np.sqrt(3), shape)
LAWS[spec.Exponential] = lambda _, rng, shape: rng.standard_exponential(shape) - 1
LAWS[spec.StudentT] = lambda t, rng, shape: rng.standard_t(t.df, shape) * np.sqrt(1 - 2 / t.df)


@lru_cache(maxsize=16)
def custom_moments(noise: spec.CustomNoise) -> tuple[float, ...]:
    """The mean, variance and kurtosis of a user's law. They are kept, as SciPy may integrate."""
    law = noise.distribution
    # SciPy warns of a moment that diverges, and returns a value that is not finite.
    with warnings.catch_warnings(action="ignore"):
        if hasattr(law, "rvs"):
            return law.stats(moments="mvk")
        return law.mean(), law.variance(), law.kurtosis()


def _custom_errors(noise: spec.CustomNoise, rng: Generator, shape: tuple[int, ...]) -> Array:
    mean, variance, _ = custom_moments(noise)
    return (sample_of(noise.distribution, rng, shape) - mean) / np.sqrt(variance)


LAWS[spec.CustomNoise] = _custom_errors


def sample(problem: Problem, *, rng: Seed = None) -> tuple[Array, Vector]:
    """Draw one training set.

    Args:
        problem: The truth, the design and the noise.
        rng: A seed or a NumPy ``Generator``.

    Returns:
        ``(x, y)``, with x shaped as the design is.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> x, y = bw.sims.sample(problem, rng=0)
        >>> x.tolist(), y.shape
        ([1.0, 2.0, 3.0], (3,))
    """
    require_problem(problem)
    generator = Stream.of(rng).generator()
    x = training_inputs(problem.design, generator, 1)
    y = responses(problem, x, generator, 1)
    return x[0].reshape(problem.design.shape).copy(), y[0, :, 0]


@lru_cache(maxsize=2)
def _root(description: Any, matrix: str) -> Array:
    """The Cholesky factor of a design's or a noise's ``matrix``, which every batch needs."""
    return np.linalg.cholesky(getattr(description, matrix))


def training_inputs(design: Design, rng: Generator, sets: int) -> Array:
    """(sets, n, p), or (1, n, p) for a fixed design."""
    if isinstance(design, FixedDesign):
        return as_matrix(design.x)[None]
    return random_rows(design, rng, sets, design.n)


def random_rows(design: Design, rng: Generator, sets: int, rows: int) -> Array:
    """Independent rows from the design's law, (sets, rows, p)."""
    match design:
        case spec.UniformDesign():
            return rng.uniform(design.low, design.high, (sets, rows, design.p))
        case spec.GaussianDesign():
            x = rng.standard_normal((sets, rows, design.p))
            return x if design.cov is None else np.tensordot(x, _root(design, "cov").T, 1)
        case spec.CustomDesign() if rows == design.n:
            return np.stack([design.rows(rng) for _ in range(sets)])
        case spec.CustomDesign():
            # Always from whole training sets, since the function may sort its rows or lay a grid.
            wholes = range(-(-rows // design.n))
            pools = (np.concatenate([design.rows(rng) for _ in wholes]) for _ in range(sets))
            return np.stack([pool[rng.permutation(len(pool))[:rows]] for pool in pools])
    raise TypeError(f"sims cannot draw the rows of a {type(design).__name__}.")


def responses(problem: Problem, x: Array, rng: Generator, count: int) -> Array:
    """``count`` independent training responses at each stack of inputs: (sets, n, count)."""
    if isinstance(problem.noise, spec.Bernoulli):
        return 1.0 * (rng.random((*x.shape[:2], count)) < problem.mean(x)[..., None])
    y = LAWS[type(problem.noise)](problem.noise, rng, (*x.shape[:2], count))
    correlation = problem.noise.correlation
    if isinstance(correlation, AR1):
        from scipy.signal import lfilter  # Slow to import, and most problems never need it.

        # εᵢ = ρ·εᵢ₋₁ + √(1 − ρ²)·zᵢ keeps the variance at 1 from the first row on.
        y[:, 1:] *= np.sqrt(1 - correlation.rho**2)
        y = lfilter([1], [1, -correlation.rho], y, axis=1)
    elif correlation is not None:
        y = _root(problem.noise, "correlation") @ y
    y *= problem.sd(x)[..., None]
    y += problem.mean(x)[..., None]
    return y


def fresh_errors(problem: Problem, x: Array, rng: Generator, shape: tuple[int, ...]) -> Array:
    """Independent test responses less the truth, (sets, points, count), at a stack of points."""
    if isinstance(problem.noise, spec.Bernoulli):
        chance = problem.mean(x)[..., None]
        return (rng.random(shape) < chance) - chance
    errors = LAWS[type(problem.noise)](problem.noise, rng, shape)
    errors *= problem.sd(x)[..., None]
    return errors


def noise_variance(problem: Problem, x: Array) -> Array:
    """The variance of a response at each of a stack of inputs: (sets, n)."""
    if isinstance(problem.noise, spec.Bernoulli):
        return (chance := problem.mean(x)) * (1 - chance)
    return problem.sd(x) ** 2


def resampled(rng: Generator, x: Array, y: Array, fits: Indices, size: int) -> tuple[Array, Array]:
    """A bootstrap resample of ``size`` rows for each of ``fits``, as stacks of x and y.

    Fit number i is to response ``i % responses`` of set ``i // responses``.
    """
    stack, column = np.divmod(fits[:, None], y.shape[2])
    rows = rng.integers(y.shape[1], size=(len(fits), size))
    return x[stack % len(x), rows], y[stack, rows, column, None]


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
