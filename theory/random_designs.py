"""The fits whose law is known when the training inputs are drawn afresh for each training set."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import linalg

from bothways.spec import (
    AR1,
    GaussianDesign,
    LinearModel,
    Model,
    Polynomial,
    Problem,
    RandomDesign,
    Ridge,
    UndeterminedFit,
    UniformDesign,
    require_shape,
)
from bothways.spec.inputs import Matrix, Vector
from bothways.theory import ridge_averages
from bothways.theory.designs import average, linear_truth, polynomial_truth, unknown_design
from bothways.theory.models import NoClosedForm, require_linear
from bothways.theory.noise import noise_sd
from bothways.theory.numerics.extended import EPS
from bothways.theory.uniform_line import inverse_spread_moments


@dataclass(frozen=True)
class RandomLine:
    """A fit level + slopesᵀ(x − origin), in which the level and the slopes are uncorrelated.

    The slopes' covariance is ``slope_scale`` times ``slope_shape``; only the scale can be infinite.
    """

    origin: Vector
    level: float
    slopes: Vector
    level_variance: float
    slope_scale: float
    slope_shape: Matrix
    training_error: float
    reach: float = 1.0
    """How far from the origin a feature typically lies."""

    def mean(self, at: Matrix) -> Vector:
        return self.level + (at - self.origin) @ self.slopes

    def variance(self, at: Matrix) -> Vector:
        offset = at - self.origin
        reach = np.einsum("ij,ij->i", offset @ self.slope_shape, offset)
        return self.level_variance + self._scaled(reach)

    def coefficient_covariance(self) -> Matrix:
        """Of the intercept and the slopes."""
        shift = np.r_[-self.origin[None], np.eye(len(self.origin))]
        covariance = self._scaled(shift @ self.slope_shape @ shift.T)
        covariance[0, 0] += self.level_variance
        return covariance

    def _scaled(self, values: Matrix) -> Matrix:
        return np.multiply(self.slope_scale, values, where=values != 0, out=np.zeros_like(values))


def no_closed_form(model: Any, reason: str) -> NoClosedForm:
    return NoClosedForm(
        f"There is no closed form for {model!r} on this random design: {reason}. Estimate it with "
        "sims.decompose, or condition on the design by giving one draw of x as a FixedDesign."
    )


def random_line(problem: Problem, design: Any, model: Any) -> RandomLine:
    """The law of the fit, over both the inputs and the noise."""
    require_linear(model)
    if isinstance(model, Model):
        require_shape(model, design.n, design.p)
    if model == Polynomial(0):
        return _sample_mean(problem, design)
    if not (isinstance(model, LinearModel) and (model.basis is None or model == Polynomial(1))):
        raise no_closed_form(model, "only the mean, lines, least squares and ridge have one")
    if callable(problem.noise.sd) or problem.noise.correlation is not None:
        raise no_closed_form(model, "the errors must be uncorrelated and of constant sd")
    if design.n < (size := design.p + model.intercept) and not isinstance(model, Ridge):
        raise UndeterminedFit(
            f"{model!r} has {size:,} coefficients, but there are {design.n:,} "
            "rows; Ridge(0) gives the solution of smallest norm."
        )
    return _line(design, problem, model, problem.noise.sd**2)


@singledispatch
def _line(design: RandomDesign, problem: Problem, model: LinearModel, noise: float) -> RandomLine:
    raise unknown_design(design)


@_line.register
def _(design: GaussianDesign, problem: Problem, model: LinearModel, noise: float) -> RandomLine:
    if (coef := linear_truth(problem, design)) is None:
        raise no_closed_form(model, "the truth must be linear")
    if not model.penalty and design.n >= design.p + model.intercept:
        return _gaussian_least_squares(design, coef, noise, model.intercept)
    if model.standardise:
        raise no_closed_form(model, "standardising makes the penalty differ between training sets")
    if model.intercept or not (design.cov is None or np.array_equal(design.cov, np.eye(design.p))):
        raise no_closed_form(model, "ridge needs intercept=False and the identity covariance")
    return _gaussian_ridge(design, coef, noise, model.penalty)


def _sample_mean(problem: Problem, design: RandomDesign) -> RandomLine:
    """Var ȳ = (Var f + E σ²)/n + (E σ)² Σ_{i≠j} ρ_ij / n²."""
    n, correlation = design.n, problem.noise.correlation
    (level,) = average(design, lambda x: problem.mean(x)[:, None])
    spread, noise, sd = average(
        design,
        lambda x: np.c_[(problem.mean(x) - level) ** 2, noise_sd(problem, x)[:, None] ** [2, 1]],
        negligible=lambda size: 16 * EPS * abs(level) * np.sqrt(size) * [1, 0, 0],
    )
    if abs(level) <= 16 * EPS * np.sqrt(spread):  # What is left of a symmetric truth's mean.
        level = 0.0
    if isinstance(correlation, AR1):
        lags = np.arange(1, min(n, int(50 / (1 - abs(correlation.rho)))))
        pairs = float(2 * (n - lags) @ correlation.rho**lags)
    else:
        pairs = 0 if correlation is None else correlation.sum() - n
    variance = (spread + noise) / n + sd**2 * pairs / n**2
    zero = np.zeros(1)
    return RandomLine(zero, level, zero, variance, 0, np.eye(1), spread + noise - variance)


@_line.register
def _(design: UniformDesign, problem: Problem, model: LinearModel, noise: float) -> RandomLine:
    """The slope's variance is σ²E[1/S], and the level's at the centre σ²(1/n + E[x̄²/S])."""
    if model.penalty or not model.intercept or design.n < 2 or design.p > 1:
        raise no_closed_form(model, "uniform inputs need one feature and a least-squares line")
    if polynomial_truth(problem, design, 1) is None:
        raise no_closed_form(model, "the truth must be linear")
    n, half = design.n, (design.high - design.low) / 2
    low, high = problem.mean(np.array([[design.low], [design.high]], dtype=float))
    inverse, mean_square = inverse_spread_moments(n) if noise else (0, 0)
    return RandomLine(
        origin=np.array([design.low + half]),
        level=(low + high) / 2,
        slopes=np.array([(high - low) / (2 * half)]),
        level_variance=noise * (1 / n + mean_square),
        slope_scale=noise * inverse / half**2,
        slope_shape=np.eye(1),
        training_error=noise * (n - 2) / n,
        reach=half,
    )


def _gaussian_least_squares(
    design: GaussianDesign, coef: Vector, noise: float, intercept: bool
) -> RandomLine:
    """Cov β̂ = σ²C⁻¹/(n − p − 1), the mean of an inverse Wishart; an intercept uses up one row."""
    n, p = design.n, design.p
    # The inputs' law is the same under any rotation of the rows, so a missing intercept is noise.
    noise += 0 if intercept else coef[0] ** 2
    spare = n - intercept - p - 1
    scale = noise and (noise / spare if spare > 0 else np.inf)
    return RandomLine(
        origin=np.zeros(p),
        level=coef[0] * intercept,
        slopes=coef[1:],
        level_variance=(noise + p * scale) / n if intercept else 0.0,
        slope_scale=scale,
        slope_shape=np.eye(p) if design.cov is None else linalg.inv(design.cov),
        training_error=noise * (n - p - intercept) / n,
    )


def _gaussian_ridge(design: GaussianDesign, coef: Vector, noise: float, lam: float) -> RandomLine:
    """Given X the mean of β̂ is Pβ, and the eigenvectors of P are uniformly oriented.

    So E β̂ = (df/p)·β, and Cov Pβ has one variance along β and another across it.
    """
    n, p, slopes, noise = design.n, design.p, coef[1:], noise + coef[0] ** 2
    if lam == 0:
        total, df_variance = ridge_averages.unpenalised_sums(n, p, abs(n - p) - 1), 0.0
    else:
        law = ridge_averages.wishart(n, p, lam)
        total = ridge_averages.sums(law.spectrum(), lam)
        # The shares kept and lost have one variance, and the smaller of them gives more digits.
        small = total.kept < min(n, p) / 2
        df_variance = law.variance_of_sum(lambda d2: (d2 if small else lam) / (d2 + lam))
    signal = float(slopes @ slopes)
    overall = max(total.kept_squared / p - (total.kept / p) ** 2, 0)
    along = min(max((df_variance / p + 2 * overall) / (p + 2), 0), overall)
    across = (overall - along) / max(p - 1, 1)
    from_noise = noise and noise * total.noise_gain / p
    if np.isinf(from_noise):
        scale, shape = np.inf, np.eye(p)
    else:
        shape = (from_noise + across * signal) * np.eye(p)
        scale, shape = 1.0, shape + (along - across) * np.outer(slopes, slopes)
    train = ridge_averages.risk(n, p, total, np.sqrt(signal), np.sqrt(noise)).train_mse
    return RandomLine(np.zeros(p), 0.0, total.kept / p * slopes, 0.0, scale, shape, train)
