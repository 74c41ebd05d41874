"""Expected squared error as bias² + variance + noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bothways.results.decompositions import Decomposition, Pointwise
from bothways.spec import (
    FixedDesign,
    GaussianDesign,
    Model,
    Problem,
    RandomDesign,
    inputs,
    require_problem,
)
from bothways.spec.inputs import Matrix, Vector
from bothways.spec.kinds import ByKind
from bothways.spec.problems import Loss
from bothways.theory.classification import bayes_error, chance_of_class_one
from bothways.theory.designs import average, covariance_root, linear_truth
from bothways.theory.models import NoClosedForm, smoother_of
from bothways.theory.noise import NoiseCovariance, noise_sd
from bothways.theory.numerics.extended import EPS
from bothways.theory.random_designs import random_line


@dataclass(frozen=True)
class Predictions:
    """The mean and the variance of the prediction, as functions of the points.

    ``truth`` holds typical values of the truth, which set the scale of rounding. A model that is
    not linear in y may also give Σ Cov(ŷᵢ, yᵢ), and as its ``df`` the same with each term over σᵢ².
    """

    mean: Callable[[Matrix], Vector]
    variance: Callable[[Matrix], Vector]
    truth: Vector
    breakpoints: Callable[[], Vector] = lambda: np.empty(0)
    infinite_variance: bool = False
    covariance_with_y: Callable[[], float] = lambda: _not_known()
    df: Callable[[], float] = lambda: _not_known()

    @property
    def rounding(self) -> float:
        return float(EPS * (4 * np.abs(self.truth).max() + 256 * np.ptp(self.truth)))


def _not_known() -> float:
    raise NoClosedForm("theory does not know how this fit varies with y; use sims.")


NON_LINEAR: ByKind[Callable[[Problem, Any], Predictions]] = ByKind(
    "Use sims.decompose, as theory has no closed form for", NoClosedForm
)
"""The models that are not linear in y and yet have a closed form. Each one's module adds it."""


def decompose(
    problem: Problem, model: Any, at: Any, *, loss: Loss = "squared"
) -> Decomposition[float]:
    """The exact bias², variance, noise and error of a model.

    On a fixed design a linear smoother predicts wᵀy, with bias wᵀf − f(x₀) and variance wᵀΣw. A
    few other cases have a closed form too, such as the lasso on orthogonal columns and least
    squares on Gaussian rows.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any smoother with ``weights(x, at)``.
        at: The test inputs, over which the result is averaged: a point, several, or a design.
        loss: "squared", or "zero-one" for the error rate on a problem with ``Bernoulli`` noise. A
            prediction above 1/2 is then class 1.

    Returns:
        A ``Decomposition`` of floats. At points, its ``pointwise`` has the terms at each.

    Raises:
        NoClosedForm: Where no exact answer is known. ``sims.decompose`` estimates it.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> exact = bw.theory.decompose(problem, bw.Polynomial(0), at=5)
        >>> round(exact.bias2, 4), round(exact.variance, 4), round(exact.error, 4)
        (9.0, 0.3333, 10.3333)
    """
    at = require_problem(problem).test_inputs(at)
    problem.require_loss(loss)
    if loss == "squared":
        return _decomposition(problem, model, _predictions(problem, model), at)
    result = _decomposition(problem, model, _classes(problem, model), at)
    return replace(result, loss=loss, bayes_error=bayes_error(problem, at))


def _decomposition(
    problem: Problem, model: Any, predictions: Predictions, at: Matrix | RandomDesign
) -> Decomposition[float]:
    if isinstance(at, RandomDesign):
        bias2, variance, noise = map(float, _averaged(problem, model, predictions, at))
        return Decomposition(bias2, variance, noise, bias2 + variance + noise)
    bias, variances, noises = _terms(problem, predictions, at)
    terms = bias**2, variances, noises, bias**2 + variances + noises
    bias2, variance, noise, error = (float(term.mean()) for term in terms)
    points = at.reshape(-1, *problem.design.shape[1:]).copy()
    return Decomposition(bias2, variance, noise, error, Pointwise(points, bias, *terms))


def given_design(problem: Problem, design: FixedDesign) -> tuple[Vector, NoiseCovariance]:
    """The mean and the covariance of the training responses."""
    x = inputs.as_matrix(design.x)
    return problem.mean(x), NoiseCovariance(noise_sd(problem, x), problem.noise.correlation)


def non_linear(problem: Problem, model: Any) -> Predictions | None:
    """The closed form of a built-in model that is not linear in y, and None for any other."""
    if isinstance(model, Model) and not model.linear:
        return NON_LINEAR[type(model)](require_problem(problem), model)
    return None


def _classes(problem: Problem, model: Any) -> Predictions:
    """The class that the fit says, as a prediction of 0 or 1."""
    if not isinstance(design := problem.design, FixedDesign):
        raise NoClosedForm("An error rate has a closed form only on a FixedDesign; use sims.")
    smoother = smoother_of(model, design.x)
    chance = partial(chance_of_class_one, smoother, problem.mean(smoother.x))
    ends = np.array([0.0, 1.0])
    return Predictions(chance, lambda at: (q := chance(at)) * (1 - q), ends, smoother.breakpoints)


def _predictions(problem: Problem, model: Any) -> Predictions:
    if predictions := non_linear(problem, model):
        return predictions
    if not isinstance(design := problem.design, FixedDesign):
        line = random_line(problem, design, model)
        typical = line.level + np.array([0, np.abs(line.slopes).sum() * line.reach])
        infinite = np.isinf(line.slope_scale)
        return Predictions(line.mean, line.variance, typical, infinite_variance=infinite)
    smoother = smoother_of(model, design.x)
    truth, noise = given_design(problem, design)
    predict = smoother.predictor(truth[:, None])
    return Predictions(
        lambda at: predict(at)[:, 0],
        lambda at: smoother.variance(at, noise),
        truth,
        smoother.breakpoints,
    )


def _terms(problem: Problem, predictions: Predictions, at: Matrix) -> tuple[Vector, Vector, Vector]:
    """Bias, variance and noise. A bias that is only rounding is 0, so an unbiased fit reads so."""
    truth, variance = problem.mean(at), predictions.variance(at)
    bias = predictions.mean(at) - truth
    rounding = np.minimum(predictions.rounding, 1e-10 * (np.abs(truth) + np.sqrt(np.abs(variance))))
    return np.where(np.abs(bias) <= rounding, 0.0, bias), variance, noise_sd(problem, at) ** 2


def _averaged(problem: Problem, model: Any, predictions: Predictions, at: RandomDesign) -> Vector:
    def terms(x: Matrix) -> Matrix:
        bias, variance, noise = _terms(problem, predictions, x)
        return np.c_[bias**2, variance, noise]

    if isinstance(at, GaussianDesign) and at.p > 1:
        affine = isinstance(model, Model) and model.affine
        if not affine or callable(problem.noise.sd) or linear_truth(problem, at) is None:
            raise NoClosedForm(
                "The average over a Gaussian design with several features has a closed form only "
                "for a fit that is a plane, a linear truth and a constant sd. Use sims.decompose, "
                "or give a sample of points as at."
            )
        # Each term is quadratic in x, and these 2p points have the design's mean and covariance.
        axes = np.sqrt(at.p) * covariance_root(at).T
        return terms(np.r_[axes, -axes]).mean(axis=0)
    infinite = np.array([False, predictions.infinite_variance, False])
    rounding = 64 * predictions.rounding
    result = average(
        at,
        lambda x: np.where(infinite, 0, terms(x)),
        breakpoints=predictions.breakpoints(),
        negligible=lambda size: rounding * (np.sqrt(size) + rounding) * [1, 0, 0],
    )
    return np.where(infinite, np.inf, result)
