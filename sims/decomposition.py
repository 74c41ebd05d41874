"""Bias², variance, noise and error from simulated training sets, each with its error."""

from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

from bothways import inputs
from bothways.inputs import Array, Matrix, Vector
from bothways.moments import Moments
from bothways.results import Decomposition, Estimate
from bothways.results.decompositions import TERMS, Pointwise
from bothways.runner import Seed, Stream
from bothways.sims.draws import bayes_error, group_terms, of_tests
from bothways.sims.means import MAX_DRAWS, estimate, moments_by_block
from bothways.sims.simulation import Simulation
from bothways.sims.tail_index import require_measurable
from bothways.spec import Problem
from bothways.spec.problems import Loss

MIN_ERROR, MAX_ERROR = 1e-130, 1e70
"""A standard error of the error needs its square, and the moments need its fourth power."""

FITS_AT_ONCE = 2**13
"""The moments take nine values for each fit at a point, which outweigh a tiny training set. Beyond
this many fits, getting that memory from the system took half as long again as the work."""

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

    Notes:
        A fit that the data do not determine raises ``UndeterminedFit``. No training set is ever
        dropped, because that would bias the result. With listed knots, a random training set can
        always leave a bin empty, and a run that draws no such set estimates the risk over the sets
        on which the fit exists.

        **Heavy tails.** Least squares on a small random design is now and then nearly singular.
        Those rare, wild fits can rule the mean, and no number of draws then measures it. Below, r
        is the number of rows, less 1 if there is an intercept. These cases are errors, since the
        loss has no finite mean or no finite variance:

        - least squares, or a penalty of 0, on p random features with |r − p| ≤ 3;
        - ``BestSubset(k)`` on random features with r − k ≤ 3;
        - ``PrincipalComponents(k)`` on p random features with (r − k + 1)(p − k + 1) ≤ 4;
        - ``standardise=True`` on random features with r ≤ 4, whatever the penalty;
        - a polynomial of degree d on n ≤ 2d + 1 random inputs;
        - a cubic spline with listed knots, tested beyond an outer knot past which a training set
          has at most 3 rows with a chance above 10⁻⁶;
        - a cubic spline with knots by count and at most 6 rows in an end piece, tested where a
          training set fails to reach with a chance above 10⁻⁶.

        The estimates have an infinite ``se`` for such a polynomial with n ≤ 4d + 1, for such an end
        piece of at most 12 rows, and for a noise with no fourth moment. So do those of any model
        whose simulated variance rests on fewer than about 16 wild fits. The cure is more rows, a
        smaller model, a ``FixedDesign``, or a penalty without ``standardise``. Zero-one loss is
        bounded, so none of this applies to it. No run can show a tail that is too rare to be drawn.

        **Limits.** A random design may have 10⁷ values in one training set, and there may be 10¹⁰
        draws. The squared error must be 0, or lie from 10⁻¹³⁰ to 10⁷⁰. A model may have degree 50,
        1,000 knots or 10⁶ resamples. ``KernelRidge`` takes 4,000 rows, and
        ``NearestNeighbors`` and ``LocalRegression`` take 20,000.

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
    simulate = _at_points if isinstance(points, np.ndarray) else _over_design
    if loss == "zero-one":
        # This loss is bounded, so it has no heavy tail.
        result = simulate(simulation, points, draws, stream, jobs)
        labels, wrong = max(draws, BAYES_LABELS), bayes_error(problem, points)
        bayes = estimate(wrong, draws=labels, rng=stream.child("Bayes"), jobs=jobs)
        return replace(result, loss=loss, bayes_error=bayes)
    tail_index = require_measurable(problem, model, simulation.rows, points)
    result = simulate(simulation, points, draws, stream, jobs)
    if result.error.value and not MIN_ERROR < result.error.value < MAX_ERROR:
        raise ValueError(
            f"A squared error of {result.error.value:.1g} is beyond the range in which its "
            "standard error can be computed; change the units of y."
        )
    if tail_index > 4 and not _rests_on_few_fits(result, draws):
        return result
    return replace(_unbounded(result), pointwise=result.pointwise and _unbounded(result.pointwise))


def _at_points(
    simulation: Simulation, at: Any, draws: int, stream: Stream, jobs: int | None
) -> Decomposition[Estimate]:
    """From the moments of each fit's miss, squared noise and squared error at each point."""
    m = len(at)
    tests = of_tests(simulation, at, 1, _losses)

    def with_averages(rng: Generator, size: int) -> Matrix:
        """Three more columns, from which the averages over the points get their errors."""
        miss, noise, error = np.split(columns := tests(rng, size).T, 3)
        # Only for the variance's se. Centring costs a batch one degree of freedom in the size of
        # these squares, and again in their number.
        spread = (miss - miss.mean(axis=1, keepdims=True)) ** 2 * (size / (size - 1)) ** 1.5
        return np.vstack([columns, spread.mean(axis=0), noise.mean(axis=0), error.mean(axis=0)]).T

    most = min(max(simulation.batch_size(at), 1024 // m), FITS_AT_ONCE)
    blocks = moments_by_block(with_averages if m > 1 else tests, draws, most, stream, jobs, least=4)
    total = reduce(add, blocks)

    mean, se, s2 = total.mean, total.se, total.variance[:m]
    # Var s² = (μ₄ − σ⁴·(n − 3)/(n − 1))/n, for any law.
    s2_variance = (total.sum4[:m] / draws - s2**2 * (draws - 3) / (draws - 1)) / draws
    # The squared mean overstates bias² by the variance of the mean.
    excess = s2 / draws
    each = Pointwise(
        at=at.reshape(m, *simulation.problem.design.shape[1:]),
        bias=Estimate.student(mean[:m], se[:m], draws - 1),
        bias2=squared_bias(mean[:m] ** 2 - excess, excess, 2 * excess**2, draws - 1),
        variance=_positive(s2, np.sqrt(np.maximum(s2_variance, 0)), draws - 1),
        noise=_positive(mean[m : 2 * m], se[m : 2 * m], draws - 1),
        error=_positive(mean[2 * m : 3 * m], se[2 * m : 3 * m], draws - 1),
    )
    by_block = np.array([_block_terms(block, m) for block in blocks])
    if m == 1:
        bias2, variance, noise, error = (getattr(each, term)[0] for term in TERMS)
        return Decomposition(bias2, variance, noise, error, each, by_block)
    block_means = np.array([block.mean[:m] for block in blocks])
    averaged = _positive(np.array([s2.mean(), *mean[-2:]]), se[-3:], draws - 1)
    bias2 = _average_squared_bias(each.bias2.value.mean(), mean[:m], block_means)
    return Decomposition(bias2, averaged[0], averaged[1], averaged[2], each, by_block)


def _losses(miss: Matrix, noise: Matrix) -> Matrix:
    """For each fit: its miss at every point, then the squared noise, then the squared error."""
    rows = np.vstack([miss, noise, noise])
    rows[-len(miss) :] -= miss
    rows[len(miss) :] **= 2
    return rows.T


def _block_terms(block: Moments, m: int) -> Vector:
    (bias, noise, error), s2 = block.mean[: 3 * m].reshape(3, m), block.variance[:m]
    return np.mean([bias**2 - s2 / block.count, s2, noise, error], axis=1)


def _over_design(
    simulation: Simulation, at: Any, draws: int, stream: Stream, jobs: int | None
) -> Decomposition[Estimate]:
    """Each group of fits gets test inputs of its own, so the errors count their sampling too."""
    # At least 128 groups if the draws allow, so that the spread among them is well measured.
    size = min(max(draws // 128, 2), 16)
    groups = -(-draws // size)
    draw = of_tests(simulation, at, size, partial(group_terms, size, [0, 1, 2, 3]))
    blocks = moments_by_block(draw, groups, simulation.batch_size(at) // size, stream, jobs)
    total, by_block = reduce(add, blocks), np.array([block.mean for block in blocks])
    others = _positive(total.mean[1:], total.se[1:], groups - 1)
    bias2 = Estimate.student(total.mean[0], total.se[0], groups - 1)
    return Decomposition(bias2, others[0], others[1], others[2], None, by_block)


def _positive(value: Vector, se: Vector, df: int) -> Estimate:
    """Student's interval for the logarithm, which follows the skew of a mean of squares."""
    factor = np.exp(stdtrit(df, 0.975) * np.divide(se, value, np.zeros_like(se), where=value > 0))
    return Estimate(value, se, value / factor, value * factor)


def squared_bias(value: Array, along: Array, second_order: Array, df: int) -> Estimate:
    """The estimate of a true bias² θ has variance 4·along·θ + second_order.

    ``along`` is the variance of the mean prediction in the direction of the bias.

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
    # rootᵀ·root estimates the covariance of the mean predictions, over the number of points.
    root = (block_means - bias) / np.sqrt(blocks * (blocks - 1) * points)
    along = np.sum((root @ bias) ** 2) / (bias @ bias) if bias.any() else 0.0
    second_order = 2 * np.sum((root @ root.T) ** 2)
    return squared_bias(np.array([value]), np.array([along]), second_order, blocks - 1)[0]


def _rests_on_few_fits(result: Decomposition[Estimate], draws: int) -> bool:
    """Whether a variance that matters to the error rests on a handful of wild fits.

    (value / se)² is about the number of fits that carry it: half of them all, if they are Gaussian.
    """
    value, se = result.variance.value, result.variance.se
    return se > 0.01 * result.error.value and (value / se) ** 2 < min(16, draws / 30)


def _unbounded(terms: Any) -> Any:
    """The same variance, noise and error, with infinite standard errors."""
    values = {name: getattr(terms, name).value for name in ("variance", "noise", "error")}
    unbounded = {name: Estimate(v, v + np.inf, 0 * v, v + np.inf) for name, v in values.items()}
    return replace(terms, **unbounded)
