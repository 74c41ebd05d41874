"""Two classes under zero-one loss: the Bayes error, and the chance that a smoother says 1.

If a fit says 1 with chance q where the label is 1 with chance p, it errs with chance
(p − q)² + q(1 − q) + p(1 − p). Those are Kohavi and Wolpert's bias², variance and noise.
"""

from typing import Any

import numpy as np

from bothways.spec import Problem, RandomDesign, require_problem
from bothways.spec.inputs import Matrix, Vector
from bothways.theory.designs import average, probes
from bothways.theory.models import NoClosedForm
from bothways.theory.numerics.blocks import blockwise
from bothways.theory.smoother import Smoother

MAX_OUTCOMES = 2**16
MAJORITY = 0.5 + 1e-9
"""A prediction above this is class 1. A tied vote is class 0, however it was rounded."""


def bayes_error(problem: Problem, at: Any) -> float:
    """The least error rate that any classifier can have: the mean of min(p, 1 − p).

    Args:
        problem: A problem with ``Bernoulli`` noise, whose truth p is the chance of class 1.
        at: Points, or a design to average over. With several features a random design has a
            closed form only where the labels have no noise, so that the result is 0.

    Returns:
        The error rate of always saying the likelier class.

    Example:
        >>> import bothways as bw
        >>> design = bw.UniformDesign(0, 1, n=50)
        >>> round(bw.theory.bayes_error(bw.Problem(lambda x: x, design, bw.Bernoulli()), design), 6)
        0.25
    """
    require_problem(problem).require_loss("zero-one")

    def least(x: Matrix) -> Matrix:
        return np.minimum(chance := problem.mean(x), 1 - chance)[:, None]

    if not isinstance(points := problem.test_inputs(at), RandomDesign):
        return float(least(points).mean())
    if points.p > 1 and not least(probes(points)).any():
        return 0.0
    return float(average(points, least, negligible=lambda _: 1e-15)[0])


def chance_of_class_one(smoother: Smoother, chances: Vector, at: Matrix) -> Vector:
    """P(wᵀy > 1/2) for independent labels y that are 1 with these ``chances``.

    The labels of one weight add up to a Poisson binomial count, and the counts are enumerated.
    """
    certain = (chances == 0) | (chances == 1)
    if certain.all():
        return 1.0 * (smoother.predictor(chances[:, None])(at)[:, 0] > MAJORITY)

    def at_point(weights: Vector) -> float:
        sums, law = np.array([weights[certain] @ chances[certain]]), np.ones(1)
        counted = ~certain & (np.abs(weights) > 1e-14)
        sizes = weights[counted].round(13)
        for size in np.unique(sizes):
            counts = _poisson_binomial(chances[counted][sizes == size])
            if len(law) * len(counts) > MAX_OUTCOMES:
                raise NoClosedForm(
                    f"The error rate of {smoother.model!r} needs a sum over too many sets of "
                    "labels. Nearest neighbours have a closed form, and so do labels without "
                    "noise; use sims.decompose."
                )
            sums = np.add.outer(sums, size * np.arange(len(counts))).ravel()
            law = np.outer(law, counts).ravel()
        return min(float(law @ (sums > MAJORITY)), 1.0)

    def of_block(part: Matrix) -> Vector:
        distinct, which = np.unique(smoother.weights(part), axis=0, return_inverse=True)
        return np.array([at_point(weights) for weights in distinct])[which.ravel()]

    return blockwise(of_block, at, smoother.n)


def _poisson_binomial(chances: Vector) -> Vector:
    law = np.ones(1)
    for chance in chances:
        law = np.convolve(law, [1 - chance, chance])
    return law
