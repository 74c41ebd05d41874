"""Bias², variance, noise and error from simulated training sets, each with its error."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

from bothways import inputs
from bothways.inputs import Array, Matrix, Vector
from bothways.moments import Moments
from bothways.results import Decomposition, Estimate
from bothways.results.decompositions import Pointwise
from bothways.runner import Seed, Stream
from bothways.sims import tails
from bothways.sims.draws import bayes_error, group_terms
from bothways.sims.means import MAX_DRAWS, estimate, moments_by_block
from bothways.sims.simulation import Simulation
from bothways.spec import Problem, RandomDesign
from bothways.spec.problems import Loss

MIN_ERROR, MAX_ERROR = 1e-130, 1e70
BAYES_LABELS = 2**12
"""The least number of fresh labels behind a Bayes error, which needs no fit."""


def decompose(
    problem: Problem,
    model: Any,
    at: Any,
    *,
    draws: int = 1000,
    rng: Seed = None,
    jobs: int | None = None,
    train_size: int | None = None,
    loss: Loss = "squared",
) -> Decomposition[Estimate]:
    """Fit a model to many fresh training sets, and split its error into bias², variance and noise.

    Every term is unbiased, so a bias² near zero may come out below zero. The error is measured on
    fresh responses, and is not summed from the other terms.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.
        at: The test inputs, over which the result is averaged: a point, several, or a design.
        draws: The number of training sets.
        rng: A seed or a NumPy ``Generator``. A seed gives the same training sets for every model.
        jobs: The number of processes, or −1 for every core. The result does not depend on it.
        train_size: Fit only this many leading rows of each training set.
        loss: "squared", or "zero-one" for the error rate on a problem with ``Bernoulli`` noise. A
            prediction above 1/2 is then class 1.

    Returns:
        A ``Decomposition`` of Estimates. At points, its ``pointwise`` has the terms at each.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> result = bw.sims.decompose(problem, bw.Polynomial(0), at=5, draws=10_000, rng=0)
        >>> round(result.bias2.value)
        9
    """
    simulation = Simulation(problem, model, train_size, loss)
    points = problem.test_inputs(at)
    draws = inputs.whole("draws", draws, least=8, most=MAX_DRAWS)
    stream = Stream.of(rng)
    if loss == "zero-one":
        # This loss is bounded, so no fit is wild enough to rule it.
        result, labels = (
            _simulated(simulation, points, draws, stream, jobs),
            max(draws, BAYES_LABELS),
        )
        wrong = estimate(
            bayes_error(problem, points), draws=labels, rng=stream.child("Bayes"), jobs=jobs
        )
        return replace(result, loss=loss, bayes_error=wrong)
    tail_index = tails.require_measurable(problem, model, simulation.rows, points)
    result = _simulated(simulation, points, draws, stream, jobs)
    if result.error.value and not MIN_ERROR < result.error.value < MAX_ERROR:
        raise ValueError(
            f"A squared error of {result.error.value:.1g} is beyond the range in which its "
            "standard error can be computed; change the units of y."
        )
    if tail_index > 4 and not _ruled_by_a_few(result, draws):
        return result
    return _without_error_bars(result)


def _simulated(
    simulation: Simulation, at: Matrix | RandomDesign, draws: int, stream: Stream, jobs: int | None
) -> Decomposition[Estimate]:
    if isinstance(at, np.ndarray):
        return _at_points(simulation, at, draws, stream, jobs)
    return _over_design(simulation, at, draws, stream, jobs)


def _at_points(
    simulation: Simulation, at: Matrix, draws: int, stream: Stream, jobs: int | None
) -> Decomposition[Estimate]:
    m = len(at)

    def batch(rng: Generator, size: int) -> Moments:
        trials = simulation.trials(rng, size, 1, at)
        rows = np.empty((3 * m + 3 * (m > 1), size))
        miss, noise, error, averages = np.split(rows, [m, 2 * m, 3 * m])
        miss[:] = trials.miss
        np.square(trials.noise, out=noise)
        np.square(np.subtract(trials.noise, miss, out=error), out=error)
        if m > 1:
            # Only for the variance's se. Centring costs a batch one degree of freedom in the size
            # of these squares, and again in their number.
            spread = (miss - miss.mean(axis=1, keepdims=True)) ** 2 * (size / (size - 1)) ** 1.5
            averages[:] = spread.mean(axis=0), noise.mean(axis=0), error.mean(axis=0)
        return Moments.of(rows.T)

    most = max(simulation.batch_size(at), 1024 // m)
    blocks = moments_by_block(batch, draws, most, stream, jobs, least=4)
    total = reduce(add, blocks)

    mean, se, s2 = total.mean, total.se, total.variance[:m]
    s2_se = np.sqrt(
        np.maximum(total.sum4[:m] / draws - s2**2 * (draws - 3) / (draws - 1), 0) / draws
    )
    blur = s2 / draws
    each = Pointwise(
        at=at.reshape(m, *simulation.problem.design.shape[1:]),
        bias=Estimate.student(mean[:m], se[:m], draws - 1),
        bias2=_squared_bias(mean[:m] ** 2 - blur, blur, 2 * blur**2, draws - 1),
        variance=_positive(s2, s2_se, draws - 1),
        noise=_positive(mean[m : 2 * m], se[m : 2 * m], draws - 1),
        error=_positive(mean[2 * m : 3 * m], se[2 * m : 3 * m], draws - 1),
    )
    by_block = np.array([_block_terms(block, m) for block in blocks])
    if m == 1:
        return Decomposition(
            each.bias2[0], each.variance[0], each.noise[0], each.error[0], each, by_block
        )
    block_means = np.array([block.mean[:m] for block in blocks])
    averaged = _positive(np.array([s2.mean(), *mean[-2:]]), se[-3:], draws - 1)
    bias2 = _average_squared_bias(each.bias2.value.mean(), mean[:m], block_means)
    return Decomposition(bias2, averaged[0], averaged[1], averaged[2], each, by_block)


def _block_terms(block: Moments, m: int) -> Vector:
    (bias, noise, error), s2 = block.mean[: 3 * m].reshape(3, m), block.variance[:m]
    return np.mean([bias**2 - s2 / block.count, s2, noise, error], axis=1)


def _over_design(
    simulation: Simulation, at: RandomDesign, draws: int, stream: Stream, jobs: int | None
) -> Decomposition[Estimate]:
    """Each group of fits gets test inputs of its own, so the errors count their sampling too."""
    size = min(max(draws // 128, 2), 16)
    groups = -(-draws // size)
    most = simulation.batch_size(at) // size

    def batch(rng: Generator, count: int) -> Moments:
        return Moments.of(group_terms(simulation.trials(rng, count, size, at), size).T)

    blocks = moments_by_block(batch, groups, most, stream, jobs)
    total, by_block = reduce(add, blocks), np.array([block.mean for block in blocks])
    others = _positive(total.mean[1:], total.se[1:], groups - 1)
    bias2 = Estimate.student(total.mean[0], total.se[0], groups - 1)
    return Decomposition(bias2, others[0], others[1], others[2], None, by_block)


def _positive(value: Vector, se: Vector, df: int) -> Estimate:
    """Student's interval for the logarithm, which follows the skew of a mean of squares."""
    factor = np.exp(stdtrit(df, 0.975) * np.divide(se, value, np.zeros_like(se), where=value > 0))
    return Estimate(value, se, value / factor, value * factor)


def _squared_bias(value: Array, along: Array, second_order: Array, df: int) -> Estimate:
    """The estimate of a true bias² θ has variance 4·along·θ + second_order.

    The interval holds every θ within t of its own standard errors of the estimate. Putting the
    estimate in for θ would make it too short wherever the bias came out small by chance.
    """
    t, size = stdtrit(df, 0.975), np.maximum(value, 0)
    variance = 4 * along * size + second_order
    middle, half = size + 2 * t * t * along, t * np.sqrt(variance + 4 * (t * along) ** 2)
    low = np.minimum(np.maximum(middle - half, 0), value)
    return Estimate(value, np.sqrt(variance), low, middle + half)


def _average_squared_bias(value: float, bias: Vector, block_means: Matrix) -> Estimate:
    """The means of blocks of draws show how the points vary together."""
    blocks, points = block_means.shape
    # wobbleᵀ·wobble estimates the covariance of the mean predictions, over the number of points.
    wobble = (block_means - bias) / np.sqrt(blocks * (blocks - 1) * points)
    along = np.sum((wobble @ bias) ** 2) / (bias @ bias) if bias.any() else 0.0
    second_order = 2 * np.sum((wobble @ wobble.T) ** 2)
    return _squared_bias(np.array([value]), np.array([along]), second_order, blocks - 1)[0]


def _ruled_by_a_few(result: Decomposition[Estimate], draws: int) -> bool:
    """Whether a variance that matters to the error rests on a handful of wild fits.

    (value / se)² is about the number of fits that carry it: half of them all, if they are Gaussian.
    """
    value, se = result.variance.value, result.variance.se
    return se > 0.01 * result.error.value and (value / se) ** 2 < min(16, draws / 30)


def _without_error_bars(result: Decomposition[Estimate]) -> Decomposition[Estimate]:
    def unbounded(terms: Any) -> Any:
        values = {name: getattr(terms, name).value for name in ("variance", "noise", "error")}
        return replace(
            terms,
            **{name: Estimate(v, v + np.inf, 0 * v, v + np.inf) for name, v in values.items()},
        )

    return replace(unbounded(result), pointwise=result.pointwise and unbounded(result.pointwise))
