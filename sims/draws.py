"""Quantities of a fit as means: each function gives a ``draw(rng, n)`` for ``check``.

Every draw is independent and unbiased, and comes from training sets that were really fitted.
Terms are averaged over ``at``: a point, several, or a design.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.checks.draws import marked
from bothways.folds import given_folds
from bothways.inputs import Array, Matrix, Vector
from bothways.runner import chunk_sizes
from bothways.sims import sampling
from bothways.sims.models import fit_each, prepare
from bothways.sims.simulation import BATCH_CELLS, FoldFits, Simulation, by_fit, mean_square
from bothways.sims.solvers import inner, slices
from bothways.sims.tail_index import require_measurable
from bothways.spec import Design, Model, Problem, require_problem
from bothways.spec.models import MAX_RESAMPLES
from bothways.spec.problems import Loss

__all__ = [
    "bayes_error",
    "bias",
    "bias2",
    "coefficients",
    "cross_validation",
    "degrees_of_freedom",
    "error",
    "hat_trace",
    "in_resample",
    "in_sample_error",
    "james_stein",
    "leave_one_out",
    "members",
    "noise",
    "nonzero",
    "optimism",
    "risk",
    "terms",
    "training_error",
    "variance",
]

Draw: TypeAlias = Callable[[Generator, int], Array]

HORIZON_DRAWS = 2**14
"""The draws that a check makes of these functions before a verdict. Each holds a whole training
set, so these already meet a rare value of the noise as often as many more single draws would."""

GROUP = 16
"""Fits in one draw of a variance or a squared bias."""


def bias(problem: Problem, model: Any, at: Any) -> Draw:
    """The prediction less the truth, at one point or at each of several.

    To check a squared bias, pass this to ``check`` with ``squared=True``.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.
        at: One point, or several.

    Returns:
        A draw function, with a column for each point if there are several.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.bias(problem, bw.Polynomial(0), at=5)
        >>> round(bw.sims.estimate(draw, rng=0).value)
        -3
    """
    if not isinstance(problem.test_inputs(at), np.ndarray):
        raise ValueError("A signed bias belongs to a point; to average over a design use bias2.")
    return _tested(problem, model, at, 1, lambda miss, _: miss.T if len(miss) > 1 else miss[0])


def bias2(problem: Problem, model: Any, at: Any) -> Draw:
    """The squared bias, as (mean − truth)² − s²/16 of a group of 16 fits.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.
        at: The test inputs, over which the result is averaged: a point, several, or a design.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.bias2(problem, bw.Polynomial(0), at=5)
        >>> round(bw.sims.estimate(draw, rng=0).value)
        9
    """
    return _tested(problem, model, at, GROUP, partial(group_terms, GROUP, 0))


def variance(problem: Problem, model: Any, at: Any) -> Draw:
    """The variance of the prediction, as the sample variance s² of a group of 16 fits.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.
        at: The test inputs, over which the result is averaged: a point, several, or a design.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.variance(problem, bw.Polynomial(2), at=2)
        >>> round(bw.sims.estimate(draw, rng=0).value)
        1
    """
    return _tested(problem, model, at, GROUP, partial(group_terms, GROUP, 1))


def terms(
    problem: Problem, model: Any, at: Any, group: int = GROUP, *, loss: Loss = "squared"
) -> Draw:
    """bias², variance and error together, from the same group of fits.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.
        at: The test inputs, over which the result is averaged: a point, several, or a design.
        group: The number of fits in one draw.
        loss: "squared", or "zero-one" for the error rate on a problem with ``Bernoulli`` noise. A
            prediction above 1/2 is then class 1.

    Returns:
        A draw function with those three columns.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.terms(problem, bw.Polynomial(2), at=2)
        >>> abs(bw.sims.estimate(draw, rng=0).value).round().tolist()
        [0.0, 1.0, 2.0]
    """
    group = inputs.whole("group", group, least=2, most=1024)
    return _tested(problem, model, at, group, partial(group_terms, group, [0, 1, 3]), loss)


def noise(problem: Problem, at: Any) -> Draw:
    """The squared error of the truth itself, on fresh responses.

    Args:
        problem: The truth, the design and the noise.
        at: The test inputs, over which the result is averaged: a point, several, or a design.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.noise(problem, at=5)
        >>> round(bw.sims.estimate(draw, rng=0).value)
        1
    """
    points = require_problem(problem).test_inputs(at)

    def batch(rng: Generator, n: int) -> Vector:
        x = sampling.random_rows(points, rng, n, 1) if isinstance(points, Design) else points[None]
        return (sampling.fresh_errors(problem, x, rng, (n, x.shape[1], 1)) ** 2).mean(axis=(1, 2))

    return in_batches(batch, 1024)


def bayes_error(problem: Problem, at: Any) -> Draw:
    """Whether the likelier class is the wrong one, for one fresh label at a random test input.

    Args:
        problem: A problem with ``Bernoulli`` noise.
        at: The test inputs, over which the result is averaged: a point, several, or a design.

    Returns:
        A draw function of zeros and ones.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 0.8, bw.FixedDesign([0]), bw.Bernoulli())
        >>> round(bw.sims.estimate(bw.sims.draws.bayes_error(problem, at=0), rng=0).value, 1)
        0.2
    """
    require_problem(problem).require_loss("zero-one")
    points = problem.test_inputs(at)

    def batch(rng: Generator, n: int) -> Vector:
        if isinstance(points, Design):
            x = sampling.random_rows(points, rng, n, 1)
        else:
            x = points[rng.integers(len(points), size=(n, 1))]
        labels = sampling.responses(problem, x, rng, 1)
        return 1.0 * (labels.ravel() != (problem.mean(x).ravel() > 0.5))

    return in_batches(batch, 1024)


def error(problem: Problem, model: Any, at: Any, *, loss: Loss = "squared") -> Draw:
    """The loss of one fit on fresh test responses.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.
        at: The test inputs, over which the result is averaged: a point, several, or a design.
        loss: "squared", or "zero-one" for the error rate on a problem with ``Bernoulli`` noise. A
            prediction above 1/2 is then class 1.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.error(problem, bw.Polynomial(2), at=2)
        >>> round(bw.sims.estimate(draw, rng=0).value)
        2
    """
    return _tested(problem, model, at, 1, lambda miss, noise: ((noise - miss) ** 2).mean(0), loss)


def training_error(problem: Problem, model: Any) -> Draw:
    """The mean squared residual of one fit.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.training_error(problem, bw.Polynomial(0))
        >>> round(bw.sims.estimate(draw, rng=0).value)
        1
    """
    return _in_sample(problem, model, 1, lambda rng, x, y, fitted: mean_square(y - fitted))


def in_sample_error(problem: Problem, model: Any) -> Draw:
    """The error of one fit on fresh responses at its own inputs: what Cp estimates.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.in_sample_error(problem, bw.Polynomial(2))
        >>> round(bw.sims.estimate(draw, rng=0).value)
        2
    """

    def fresh_error(rng: Generator, x: Array, y: Array, fitted: Array) -> Vector:
        return mean_square(sampling.responses(problem, x, rng, y.shape[2]) - fitted)

    return _in_sample(problem, model, 1, fresh_error)


def risk(problem: Problem, model: Any) -> Draw:
    """Σ (ŷᵢ − f(xᵢ))², the total squared distance of one fit from the truth at its own inputs.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.risk(problem, bw.Polynomial(1))
        >>> round(bw.sims.estimate(draw, rng=0).value)
        2
    """

    def distance(rng: Generator, x: Array, y: Array, fitted: Array) -> Vector:
        return mean_square(fitted - problem.mean(x)[..., None]) * x.shape[1]

    return _in_sample(problem, model, 1, distance)


def james_stein(mean: Any, noise_sd: float = 1) -> Draw:
    """The total squared error of James and Stein's estimate from one y ~ N(mean, noise_sd²·I).

    With 3 or 4 means that error has no finite variance, so a check may be inconclusive.

    Args:
        mean: The true means, three or more.
        noise_sd: The standard deviation of each observation.

    Returns:
        A draw function, whose mean is ``theory.james_stein_risk``.

    Example:
        >>> import bothways as bw
        >>> round(bw.sims.estimate(bw.sims.draws.james_stein([0] * 10), rng=0).value)
        2
    """
    mean, sd = inputs.several_means(mean), inputs.real("noise_sd", noise_sd, above=0)

    def batch(rng: Generator, n: int) -> Vector:
        y = rng.normal(mean, sd, (n, len(mean)))
        missed = (1 - (len(mean) - 2) * sd**2 / inner(y, y))[:, None] * y - mean
        return inner(missed, missed)

    return in_batches(batch, BATCH_CELLS // len(mean))


def optimism(problem: Problem, model: Any) -> Draw:
    """The in-sample error less the training error, with two responses testing each other's fit.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.optimism(problem, bw.Polynomial(2))
        >>> round(bw.sims.estimate(draw, rng=0).value)
        2
    """

    def gap(rng: Generator, x: Array, y: Array, fitted: Array) -> Vector:
        others = y.reshape(*y.shape[:2], -1, 2)[..., ::-1].reshape(y.shape)
        return (mean_square(others - fitted) - mean_square(y - fitted)).reshape(-1, 2).mean(1)

    return _in_sample(problem, model, 2, gap)


def degrees_of_freedom(problem: Problem, model: Any) -> Draw:
    """Σ Cov(ŷᵢ, yᵢ)/σᵢ², from two responses at the same inputs.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.degrees_of_freedom(problem, bw.Polynomial(1))
        >>> round(bw.sims.estimate(draw, rng=0).value)
        2
    """

    def covariance(rng: Generator, x: Array, y: Array, fitted: Array) -> Vector:
        if not (variances := sampling.noise_variance(problem, x)[..., None]).all():
            raise ValueError("Degrees of freedom by covariance need noise at every row; sd is 0.")
        # For two independent responses, E (y − y′)(ŷ − ŷ′) = 2·Cov(y, ŷ).
        products = (y[..., ::2] - y[..., 1::2]) * (fitted[..., ::2] - fitted[..., 1::2])
        return by_fit(products / (2 * variances)).sum(axis=0)

    return _in_sample(problem, model, 2, covariance)


def leave_one_out(problem: Problem, model: Model) -> Draw:
    """The leave-one-out error of one training set, by n real refits.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model. ``cross_validation`` with "loo" takes any regressor.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.leave_one_out(problem, bw.Polynomial(0))
        >>> round(bw.sims.estimate(draw, rng=0).value)
        3
    """
    simulation = Simulation(problem, model)
    return of_training_sets(
        simulation,
        lambda _, x, y: mean_square(leave_one_out_residuals(model, x, y)),
        16 * simulation.batch_size(),
    )


def coefficients(problem: Problem, model: Any) -> Draw:
    """The coefficients of one fit in the textbook's basis, intercept first.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model that has coefficients, or a scikit-learn estimator, which gives its
            ``intercept_``, if it fits one, and its ``coef_``.

    Returns:
        A draw function with a column for each coefficient.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.coefficients(problem, bw.Polynomial(1))
        >>> bw.sims.estimate(draw, rng=0).value.round().tolist()
        [1.0, 1.0]
    """
    simulation = Simulation(problem, model)
    require_measurable(problem, model, simulation.rows)
    return of_training_sets(simulation, lambda *drawn: by_fit(simulation.coefficients(*drawn)).T)


def nonzero(problem: Problem, model: Any) -> Draw:
    """How many coefficients of one fit are not 0, without the intercept.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model that has coefficients, or a scikit-learn estimator with ``coef_``.

    Returns:
        A draw function.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.nonzero(problem, bw.BestSubset(1))
        >>> round(bw.sims.estimate(draw, rng=0).value)
        1
    """
    simulation = Simulation(problem, model)

    def count(rng: Generator, x: Array, y: Array) -> Vector:
        coef = by_fit(simulation.coefficients(rng, x, y, intercept=False))
        return 1.0 * np.count_nonzero(coef, axis=0)

    return of_training_sets(simulation, count)


def cross_validation(
    problem: Problem, model: Any, folds: Any = 10, *, groups: Any = None, seed: int = 0
) -> Draw:
    """The cross-validated error of one training set, by a real refit for each fold.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.
        folds: As in ``theory.cross_validation``. They are the same for every training set.
        groups: A label for each row. A count and "loo" keep each group in one fold.
        seed: The seed of the folds, as in ``theory.cross_validation``.

    Returns:
        A draw function. ``sims.cross_validation`` keeps each fold's error as well.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.cross_validation(problem, bw.Polynomial(0), "loo")
        >>> round(bw.sims.estimate(draw, rng=0).value)
        3
    """
    design = require_problem(problem).design
    fits = FoldFits(problem, [model], given_folds(design, folds, groups, seed))
    fewest = min(len(fold.train) for fold in fits.folds)
    require_measurable(problem, model, fewest, problem.test_inputs(design))
    return of_training_sets(fits.wholes[0], lambda *drawn: fits.pooled(fits.errors(*drawn))[:, 0])


def in_resample(n: int, size: int | None = None) -> Draw:
    """The share of the rows that are in one bootstrap resample.

    Args:
        n: The number of rows.
        size: How many are drawn, with replacement; by default n.

    Returns:
        A draw function, whose mean is ``theory.chance_in_resample``.

    Example:
        >>> import bothways as bw
        >>> round(bw.sims.estimate(bw.sims.draws.in_resample(1000), rng=0).value, 2)
        0.63
    """
    n = inputs.whole("n", n, least=1, most=MAX_RESAMPLES)
    size = inputs.whole("size", n if size is None else size, least=1, most=MAX_RESAMPLES)
    x = np.arange(n, dtype=float)[None, :, None]

    def batch(rng: Generator, count: int) -> Vector:
        rows = np.sort(sampling.resampled(rng, x, x, np.zeros(count, int), size)[0][..., 0])
        return (1 + np.count_nonzero(np.diff(rows), axis=1)) / n

    return in_batches(batch, BATCH_CELLS // size)


def members(problem: Problem, model: Any, at: Any, members: int, size: int | None = None) -> Draw:
    """The predictions of fits to several bootstrap resamples of one training set.

    Their average is a bagged fit, and the covariance of two is the variance that bagging leaves.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any regressor with ``fit`` and ``predict``.
        at: One point, or several.
        members: The number of resamples of each training set.
        size: The rows in each resample, by default as many as there are.

    Returns:
        A function ``(rng, n)`` that gives an array shaped (n, members, points).

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> draw = bw.sims.draws.members(problem, bw.NearestNeighbors(1), at=[1, 2], members=5)
        >>> draw(np.random.default_rng(0), 10).shape
        (10, 5, 2)
    """
    simulation, design = Simulation(problem, model).on_rows(None), problem.design
    points = inputs.points("at", at, design.p, design.labels)[None]
    members = inputs.whole("members", members, least=1, most=MAX_RESAMPLES)
    size = inputs.whole("size", design.n if size is None else size, least=1, most=MAX_RESAMPLES)

    def batch(rng: Generator, sets: int) -> Array:
        x, y = simulation.training_sets(rng, sets)
        resamples = sampling.resampled(rng, x, y, np.arange(sets).repeat(members), size)
        return simulation.predict(rng, *resamples, points).reshape(sets, members, -1)

    return in_batches(batch, BATCH_CELLS // (members * size * design.p))


def fitted_coefficients(model: Model, x: Array, y: Array) -> Array:
    """(sets, coefficients, responses) for stacks of inputs and responses."""
    return prepare(model, x).coefficients(y)


def leave_one_out_residuals(model: Model, x: Array, y: Array) -> Array:
    """Each response less its prediction by a fit to the other rows; shaped as ``y``."""
    residuals = y.copy()
    for row in range(x.shape[1]):
        other_x, other_y = np.delete(x, row, axis=1), np.delete(y, row, axis=1)
        residuals[:, [row]] -= fit_each(model, other_x, other_y, x[:, [row]])
    return residuals


def hat_trace(model: Model, x: Any) -> float:
    """The trace of the smoother matrix, found by fitting a unit response at each row in turn.

    Args:
        model: A built-in model that is linear in y.
        x: The training inputs, shaped (n,) or (n, p).

    Returns:
        The trace, which is a number and not a draw function.

    Example:
        >>> import bothways as bw
        >>> round(bw.sims.draws.hat_trace(bw.Polynomial(2), range(10)), 6)
        3.0
    """
    if isinstance(model, Model) and not model.linear:
        raise TypeError(
            f"{model!r} is not linear in y, so it has no trace; use degrees_of_freedom."
        )
    rows = inputs.as_matrix(inputs.features("x", x))[None]
    fits, n = prepare(model, rows), rows.shape[1]
    total = 0.0
    for part in slices(n, 256):
        units = np.eye(n, len(range(n)[part]), -part.start)[None]
        total += np.trace(fits.predict(units, rows[:, part])[0])
    return float(total)


def group_terms(size: int, which: int | list[int], miss: Matrix, noise: Matrix) -> Array:
    """For each group of ``size`` fits, some of bias², variance, noise and error, by position.

    They are averaged over the points. The square of a group's mean overstates bias² by the variance
    of that mean, so an unbiased estimate of that is taken off.
    """
    miss, noise = (part.reshape(len(part), -1, size) for part in (miss, noise))
    mean = miss.mean(axis=2)
    spread = ((miss - mean[..., None]) ** 2).sum(axis=2) / (size - 1)
    losses = [(part**2).mean(axis=2) for part in (noise, noise - miss)]
    return np.mean([mean**2 - spread / size, spread, *losses], axis=1)[which].T


def in_batches(batch: Draw, most: int) -> Draw:
    """The same draws, made at most ``most`` at a time so that memory stays flat.

    This is the loop of every simulation here. ``means.in_chunks`` shares it out among workers.
    """

    def draw(rng: Generator, n: int) -> Array:
        batches = [batch(rng, count) for count in chunk_sizes(n, most)]
        return batches[0] if len(batches) == 1 else np.concatenate(batches)

    return independent(draw)


def independent(draw: Draw) -> Draw:
    """Mark a function as ours: it makes every draw afresh, and has a horizon of its own."""
    return marked(draw, horizon=HORIZON_DRAWS, independent=True)


def of_training_sets(
    simulation: Simulation, measure: Callable[..., Array], most: int | None = None, each: int = 1
) -> Draw:
    """Draws of ``measure(rng, x, y)``, from training sets that have ``each`` responses."""
    return in_batches(
        lambda rng, sets: measure(rng, *simulation.training_sets(rng, sets, each)),
        simulation.batch_size() if most is None else most,
    )


def of_tests(
    simulation: Simulation, at: Any, size: int, measure: Callable[[Matrix, Matrix], Array]
) -> Draw:
    """Draws of ``measure(miss, noise)``, from the tests of groups of ``size`` fits."""
    return in_batches(
        lambda rng, groups: measure(*simulation.test(rng, groups, size, at)),
        simulation.batch_size(at) // size,
    )


def _tested(
    problem: Problem, model: Any, at: Any, size: int, measure: Any, loss: Loss = "squared"
) -> Draw:
    simulation, points = Simulation(problem, model, loss=loss), problem.test_inputs(at)
    if loss == "squared":
        require_measurable(problem, model, simulation.rows, points)
    return of_tests(simulation, points, size, measure)


def _in_sample(problem: Problem, model: Any, each: int, measure: Callable[..., Vector]) -> Draw:
    """Draws of ``measure(rng, x, y, fitted)``, with the fitted values at the training inputs."""
    simulation = Simulation(problem, model)

    def with_fit(rng: Generator, x: Array, y: Array) -> Vector:
        return measure(rng, x, y, simulation.predict(rng, x, y, x))

    return of_training_sets(simulation, with_fit, each=each)
