"""Expected error as bias² + variance + noise, under squared or zero-one loss.

Every model with a closed form is first reduced to ``Predictions``: the mean and the variance of its
prediction at any point. The terms follow from those, and are then averaged over the test inputs.

Under zero-one loss, a fit that says 1 with chance q, where the label is 1 with chance p, errs with
chance (p − q)² + q(1 − q) + p(1 − p). That is the squared-error decomposition of the predicted
class, and the terms are those of Kohavi and Wolpert (1996).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any, NoReturn

import numpy as np

from bothways.inputs import Matrix, Vector
from bothways.results.decompositions import Decomposition, Pointwise
from bothways.spec import FixedDesign, GaussianDesign, Model, Problem, RandomDesign, require_problem
from bothways.spec.kinds import ByKind
from bothways.spec.problems import Loss
from bothways.theory.noise import NoiseCovariance, noise_sd, response_moments
from bothways.theory.numerics import EPS, blockwise
from bothways.theory.random_designs import (
    average,
    covariance_root,
    linear_truth,
    probe_points,
    random_design_fit,
)
from bothways.theory.smoother import NoClosedForm, Smoother, smoother_of

MAX_OUTCOMES = 2**16
"""The most values of wᵀy that are enumerated at one point."""
MAJORITY = 0.5 + 1e-9
"""A prediction above this is class 1. A tied vote is class 0, however it was rounded."""


def _not_known() -> NoReturn:
    raise NoClosedForm("theory does not know how this fit varies with y; use sims.")


@dataclass(frozen=True)
class Predictions:
    """The mean and the variance of the prediction, as functions from points (m, p) to (m,).

    ``truth`` holds typical values of the truth, which set the scale of rounding, and
    ``breakpoints`` gives the fit's jumps and kinks. On a fixed design a model may also give the sum
    of Cov(ŷᵢ, yᵢ) over the rows, and as its ``df`` the same with each term over σᵢ².
    """

    mean: Callable[[Matrix], Vector]
    variance: Callable[[Matrix], Vector]
    truth: Vector
    breakpoints: Callable[[], Vector] = lambda: np.empty(0)
    infinite_variance: bool = False
    covariance_with_y: Callable[[], float] = _not_known
    df: Callable[[], float] = _not_known

    @property
    def rounding(self) -> float:
        """An allowance for the mean's rounding. The truth's level costs less than its range."""
        return float(EPS * (4 * np.abs(self.truth).max() + 256 * np.ptp(self.truth)))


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

    Notes:
        Over a uniform or Gaussian design of one feature, the terms are averaged by adaptive
        quadrature, split where the fit has knots or jumps. The estimated relative error is 10⁻¹⁰,
        or 10⁻⁶ for a rough integrand or x far from 0, and anything worse is an error. A Gaussian
        design may have 3,000 features.

        The truth is known only as a function. It counts as linear, or polynomial, if it matches one
        to rounding at 1,024 or more fixed points spread over the design. Neither that test nor the
        quadrature can see a spike narrower than the gaps between its points. A bias that is only
        rounding error is returned as exactly 0.

        A variance that needs the weights at every point is limited to 4·10⁸ rows × points. Least
        squares, ridge and bases have no limit. A smoothing spline's variance at m points takes time
        in n + m if the errors are uncorrelated, except at points where it nearly interpolates or
        lies far beyond the data.

        For an error rate, the labels that share a weight add up to a count with a known law, and
        the chance of saying class 1 is a sum over at most 65,536 combinations of those counts.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> exact = bw.theory.decompose(problem, bw.Polynomial(0), at=5)
        >>> round(exact.bias2, 4), round(exact.variance, 4), round(exact.error, 4)
        (9.0, 0.3333, 10.3333)
    """
    at = require_problem(problem).test_inputs(at)
    problem.require_loss(loss)
    predictions = (_predictions if loss == "squared" else _class_predictions)(problem, model)
    if isinstance(at, RandomDesign):
        bias2, variance, noise = map(float, _averaged(problem, model, predictions, at))
        error, pointwise = bias2 + variance + noise, None
    else:
        bias, variances, noises = _terms(problem, predictions, at)
        terms = bias**2, variances, noises, bias**2 + variances + noises
        bias2, variance, noise, error = (float(term.mean()) for term in terms)
        pointwise = Pointwise(at.reshape(-1, *problem.design.shape[1:]).copy(), bias, *terms)
    least = None if loss == "squared" else bayes_error(problem, at)
    return Decomposition(bias2, variance, noise, error, pointwise, loss=loss, bayes_error=least)


def non_linear(problem: Problem, model: Any) -> Predictions | None:
    """The closed form of a built-in model that is not linear in y, and None for any other."""
    if isinstance(model, Model) and not model.linear:
        return NON_LINEAR[type(model)](require_problem(problem), model)
    return None


def _class_predictions(problem: Problem, model: Any) -> Predictions:
    """The class that the fit says, as a prediction of 0 or 1."""
    if not isinstance(design := problem.design, FixedDesign):
        raise NoClosedForm("An error rate has a closed form only on a FixedDesign; use sims.")
    smoother = smoother_of(model, design.x)
    chance = partial(_chance_of_class_one, smoother, problem.mean(smoother.x))
    ends = np.array([0.0, 1.0])
    return Predictions(chance, lambda at: (q := chance(at)) * (1 - q), ends, smoother.breakpoints)


def _predictions(problem: Problem, model: Any) -> Predictions:
    if predictions := non_linear(problem, model):
        return predictions
    if not isinstance(design := problem.design, FixedDesign):
        fit = random_design_fit(problem, design, model)
        typical = fit.level + np.array([0, np.abs(fit.slopes).sum() * fit.reach])
        infinite = np.isinf(fit.slope_scale)
        return Predictions(fit.mean, fit.variance, typical, infinite_variance=infinite)
    return smoother_predictions(smoother_of(model, design.x), *response_moments(problem, design.x))


def smoother_predictions(smoother: Smoother, truth: Vector, noise: NoiseCovariance) -> Predictions:
    """The mean wᵀf and the variance wᵀΣw of a linear smoother's prediction."""
    predict = smoother.predictor(truth[:, None])
    return Predictions(
        lambda at: predict(at)[:, 0],
        lambda at: smoother.variance(at, noise),
        truth,
        smoother.breakpoints,
        covariance_with_y=lambda: float(smoother.covariances_with_y(noise).sum()),
        df=lambda: smoother.covariance_df(noise),
    )


def _terms(problem: Problem, predictions: Predictions, at: Matrix) -> tuple[Vector, Vector, Vector]:
    """Bias, variance and noise. A bias that is only rounding is 0, so an unbiased fit reads so."""
    truth, variance = problem.mean(at), predictions.variance(at)
    bias = predictions.mean(at) - truth
    rounding = np.minimum(predictions.rounding, 1e-10 * (np.abs(truth) + np.sqrt(np.abs(variance))))
    return np.where(np.abs(bias) <= rounding, 0.0, bias), variance, noise_sd(problem, at) ** 2


def _averaged(problem: Problem, model: Any, predictions: Predictions, at: RandomDesign) -> Vector:
    """The mean bias², variance and noise over a random design of test inputs."""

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
    # An error e in the bias b moves b² by about e(|b| + e), which no quadrature can remove.
    rounding = 64 * predictions.rounding
    result = average(
        at,
        lambda x: np.where(infinite, 0, terms(x)),
        breakpoints=predictions.breakpoints(),
        negligible=lambda size: rounding * (np.sqrt(size) + rounding) * [1, 0, 0],
    )
    return np.where(infinite, np.inf, result)


def bayes_error(problem: Problem, at: Any) -> float:
    """The least error rate that any classifier can have: the mean of min(p, 1 − p).

    Args:
        problem: A problem with ``Bernoulli`` noise, whose truth p is the chance of class 1.
        at: Points, or a design to average over. With several features a random design has a
            closed form only where the labels have no noise, so that the result is 0. The truth
            must then be 0 or 1 at each of the 1,024 or more points that are tried.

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
    if points.p > 1 and not least(probe_points(points)).any():
        return 0.0
    return float(average(points, least, negligible=lambda _: 1e-15)[0])


def _chance_of_class_one(smoother: Smoother, chances: Vector, at: Matrix) -> Vector:
    """P(wᵀy > 1/2) for independent labels y that are 1 with these ``chances``.

    The labels of one weight add up to a Poisson binomial count, and the counts are enumerated.
    """
    certain = (chances == 0) | (chances == 1)
    if certain.all():
        return 1.0 * (smoother.predictor(chances[:, None])(at)[:, 0] > MAJORITY)
    laws = np.c_[1 - chances, chances]

    def at_point(weights: Vector) -> float:
        sums, law = np.array([weights[certain] @ chances[certain]]), np.ones(1)
        counted = np.flatnonzero(~certain & (np.abs(weights) > 1e-14))
        # Weights that differ only by rounding count as one weight.
        sizes = weights[counted].round(13)
        for size in sorted(set(sizes)):
            counts = reduce(np.convolve, laws[counted[sizes == size]])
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
        # Neighbouring points often have the very same weights.
        once = cache(lambda key: at_point(np.frombuffer(key)))
        return np.array([once(weights.tobytes()) for weights in smoother.weights(part)])

    return blockwise(of_block, at, smoother.n)
