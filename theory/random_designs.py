"""Random designs: averages over the inputs, and the fits whose moments are known on them.

When each training set has fresh inputs, only a few fits have a closed form: the sample mean, a line
on uniform inputs, and least squares and ridge on Gaussian rows. All but the first need a linear
truth. The truth is an arbitrary function, so that is tested at a thousand or more probe points, and
has to hold to rounding at every one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import laguerre, legendre
from scipy import linalg, special

from bothways.inputs import Matrix, Vector
from bothways.spec import (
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
from bothways.theory.noise import NoiseCovariance, noise_sd
from bothways.theory.numerics import EPS
from bothways.theory.numerics.quadrature import integral
from bothways.theory.regression import Regression, regression
from bothways.theory.ridge_averages import RealWishart, SpectralSums, unpenalised_sums
from bothways.theory.smoother import NoClosedForm, require_linear

Function: TypeAlias = Callable[[Matrix], Matrix]

MAX_GAUSSIAN_FEATURES = 3000
"""The average over a Gaussian design takes time in p³."""
_GAUSSIAN_REACH = 30
"""Standard deviations; the density there is 10⁻¹⁹⁶."""


def _known(design: RandomDesign) -> UniformDesign | GaussianDesign:
    """``design``, if it is one of the two kinds whose law ``theory`` knows."""
    if not isinstance(design, UniformDesign | GaussianDesign):
        raise NoClosedForm(f"theory cannot average over a {type(design).__name__}; use sims.")
    return design


def average(design: RandomDesign, function: Function, **options: Any) -> Vector:
    """E function(X), from points (m, 1) to values (m, c). ``options`` are those of ``integral``."""
    design = _known(design)
    if design.p > 1:
        raise NoClosedForm(
            f"theory cannot integrate over the {design.p} features of a {type(design).__name__}. "
            "Use sims, or give a sample of points as at."
        )
    if isinstance(design, UniformDesign):
        edges = np.linspace(design.low, design.high, 65)
        return integral(function, edges, design.high - design.low, **options)
    sd = covariance_root(design).item()

    def weighted(x: Matrix) -> Matrix:
        return function(x) * np.exp(-((x / sd) ** 2) / 2)

    edges = sd * np.r_[-_GAUSSIAN_REACH:-8:2, -8:8:0.25, 8 : _GAUSSIAN_REACH + 1 : 2]
    result = integral(weighted, edges, sd * np.sqrt(2 * np.pi), **options)
    if (np.abs(weighted(edges[[0, -1], None])) > 1e-10 * np.abs(result) + 1e-150).any():
        raise ValueError("The average over the Gaussian design diverges in its tails.")
    return result


def covariance_root(design: GaussianDesign) -> Matrix:
    """The Cholesky factor (p, p) of the design's covariance."""
    return np.eye(design.p) if design.cov is None else linalg.cholesky(design.cov, lower=True)


def linear_truth(problem: Problem, design: GaussianDesign) -> Vector | None:
    """(a, b₁, …, b_p) if the truth is a + bᵀx wherever the design reaches."""
    if design.p > MAX_GAUSSIAN_FEATURES:
        raise ValueError(
            f"An exact average over a Gaussian design takes at most {MAX_GAUSSIAN_FEATURES:,} "
            f"features, not {design.p:,}; theory.ridge_risk and ridge_given_design take more."
        )
    sd = np.ones(design.p) if design.cov is None else np.sqrt(design.cov.diagonal())
    intercept = problem.mean(np.zeros((1, design.p)))[0]
    slopes = (problem.mean(np.diag(sd)) - intercept) / sd
    points = probe_points(design)
    size = abs(intercept) * (1 + np.abs(points) @ (1 / sd)) + np.abs(points) @ np.abs(slopes)
    misfit = np.abs(problem.mean(points) - intercept - points @ slopes)
    return np.r_[intercept, slopes] if (misfit <= 64 * EPS * size).all() else None


def polynomial_truth(problem: Problem, design: RandomDesign, degree: int) -> Regression | None:
    """A polynomial fit that reproduces the truth wherever the design reaches, if there is one."""
    points = probe_points(design)
    values = problem.mean(points)
    smoother = regression(Polynomial(degree), points)
    # The truth rounds its own terms, which far from 0 are much larger than their sum.
    reach = np.abs(points).max() / np.ptp(points)
    rounding = 64 * EPS * np.abs(values).max() + min(256 * EPS * (1 + reach), 1e-6) * np.ptp(values)
    return smoother if np.abs(smoother.residuals(values[:, None])).max() <= rounding else None


def probe_points(design: RandomDesign) -> Matrix:
    """Points (m, p) at which to test the truth's form. A Gaussian's go far into its tails."""
    design, levels = _known(design), _weyl_sequence(design.p)
    if isinstance(design, UniformDesign):
        corners = [[0] * design.p, [1] * design.p]
        return design.low + (design.high - design.low) * np.r_[levels, corners]
    normal = special.ndtri(levels.clip(1e-9)) * np.resize([1, 1, 0.25, 3], (len(levels), 1))
    return normal if design.cov is None else normal @ covariance_root(design).T


def _weyl_sequence(p: int) -> Matrix:
    """Multiples of irrational numbers, modulo 1: points that fill the unit cube with no period.

    A periodic truth could pass for a line on a regular grid.
    """
    return np.outer(np.arange(1, 4097 if p <= 256 else 1025), np.sqrt(np.pi + np.arange(p))) % 1


@dataclass(frozen=True)
class AffineFit:
    """The moments of a fit level + slopesᵀ(x − origin), whose level and slopes are uncorrelated.

    ``level`` and ``slopes`` (p,) are their means. The slopes' covariance is ``slope_scale`` times
    ``slope_shape`` (p, p), of which only the scale can be infinite.
    """

    origin: Vector
    level: float
    slopes: Vector
    level_variance: float
    slope_scale: float
    slope_shape: Matrix
    training_error: float = np.nan
    """The expected training error, which only a fit on a random design states."""
    reach: float = 1.0
    """How far from the origin a feature typically lies."""

    def mean(self, at: Matrix) -> Vector:
        return self.level + (at - self.origin) @ self.slopes

    def variance(self, at: Matrix) -> Vector:
        offset = at - self.origin
        quadratic = np.einsum("ij,ij->i", offset @ self.slope_shape, offset)
        return self.level_variance + self._scaled(quadratic)

    def coefficient_moments(self) -> tuple[Vector, Matrix]:
        """The mean (p + 1,) and the covariance of the intercept and the slopes."""
        shift = np.r_[-self.origin[None], np.eye(len(self.origin))]
        covariance = self._scaled(shift @ self.slope_shape @ shift.T)
        covariance[0, 0] += self.level_variance
        return np.r_[self.level - self.origin @ self.slopes, self.slopes], covariance

    def _scaled(self, values: Matrix) -> Matrix:
        """``slope_scale`` times ``values``, where ∞·0 is 0."""
        return np.multiply(self.slope_scale, values, where=values != 0, out=np.zeros_like(values))


def no_closed_form(model: Any, reason: str) -> NoClosedForm:
    return NoClosedForm(
        f"There is no closed form for {model!r} on this random design: {reason}. Estimate it with "
        "sims.decompose, or condition on the design by giving one draw of x as a FixedDesign."
    )


def random_design_fit(problem: Problem, design: Any, model: Any) -> AffineFit:
    """The moments of the fit over both the inputs and the noise, or else ``NoClosedForm``."""
    require_linear(model)
    if isinstance(model, Model):
        require_shape(model, design.n, design.p)
    if model == Polynomial(0):
        return _sample_mean(problem, design)
    if not isinstance(model, LinearModel) or not (model.basis is None or model == Polynomial(1)):
        raise no_closed_form(model, "only the mean, lines, least squares and ridge have one")
    if callable(problem.noise.sd) or problem.noise.correlation is not None:
        raise no_closed_form(model, "the errors must be uncorrelated and of constant sd")
    if design.n < (size := design.p + model.intercept) and not isinstance(model, Ridge):
        raise UndeterminedFit(
            f"{model!r} has {size:,} coefficients, but there are {design.n:,} "
            "rows; Ridge(0) gives the solution of smallest norm."
        )
    design, noise = _known(design), problem.noise.sd**2
    if isinstance(design, UniformDesign):
        return _uniform_line(problem, design, model, noise)
    if (coef := linear_truth(problem, design)) is None:
        raise no_closed_form(model, "the truth must be linear")
    if not model.penalty and design.n >= design.p + model.intercept:
        return _gaussian_least_squares(design, coef, noise, model.intercept)
    if model.standardise:
        raise no_closed_form(model, "standardising makes the penalty differ between training sets")
    if model.intercept or not (design.cov is None or np.array_equal(design.cov, np.eye(design.p))):
        raise no_closed_form(model, "ridge needs intercept=False and the identity covariance")
    return _gaussian_ridge(design, coef, noise, model.penalty)


def _sample_mean(problem: Problem, design: RandomDesign) -> AffineFit:
    """Var ȳ = (Var f + E σ²)/n + (E σ)² Σ_{i≠j} ρ_ij / n²."""
    n, correlation = design.n, problem.noise.correlation
    (level,) = average(design, lambda x: problem.mean(x)[:, None])
    truth_variance, noise, sd = average(
        design,
        lambda x: np.c_[(problem.mean(x) - level) ** 2, noise_sd(problem, x)[:, None] ** [2, 1]],
        negligible=lambda size: 16 * EPS * abs(level) * np.sqrt(size) * [1, 0, 0],
    )
    # Rounding is all that is left of a symmetric truth's mean.
    if abs(level) <= 16 * EPS * np.sqrt(truth_variance):
        level = 0.0
    pairs = NoiseCovariance(np.ones(n), correlation).times(np.ones((n, 1))).sum() - n
    variance = (truth_variance + noise) / n + sd**2 * pairs / n**2
    zero = np.zeros(1)
    return AffineFit(zero, level, zero, variance, 0, np.eye(1), truth_variance + noise - variance)


def _uniform_line(problem: Problem, design: UniformDesign, model: Any, noise: float) -> AffineFit:
    """The least-squares line, for uncorrelated errors of the constant variance ``noise``, σ².

    With S = Σ(x − x̄)² and x measured from the centre, the slope's variance is σ²E[1/S], and the
    level's is σ²(1/n + E[x̄²/S]).
    """
    if model.penalty or not model.intercept or design.n < 2 or design.p > 1:
        raise no_closed_form(model, "uniform inputs need one feature and a least-squares line")
    if polynomial_truth(problem, design, 1) is None:
        raise no_closed_form(model, "the truth must be linear")
    n, half = design.n, (design.high - design.low) / 2
    low, high = problem.mean(np.array([[design.low], [design.high]], dtype=float))
    inverse, mean_square = inverse_spread_moments(n) if noise else (0, 0)
    return AffineFit(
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
) -> AffineFit:
    """Cov β̂ = σ²C⁻¹/(n − p − 1), the mean of an inverse Wishart; an intercept uses up one row."""
    n, p = design.n, design.p
    # The inputs' law is the same under any rotation of the rows, so a missing intercept is noise.
    noise += 0 if intercept else coef[0] ** 2
    divisor = n - intercept - p - 1
    scale = noise and (noise / divisor if divisor > 0 else np.inf)
    return AffineFit(
        origin=np.zeros(p),
        level=coef[0] * intercept,
        slopes=coef[1:],
        level_variance=(noise + p * scale) / n if intercept else 0.0,
        slope_scale=scale,
        slope_shape=np.eye(p) if design.cov is None else linalg.inv(design.cov),
        training_error=noise * (n - p - intercept) / n,
    )


def _gaussian_ridge(design: GaussianDesign, coef: Vector, noise: float, lam: float) -> AffineFit:
    """Ridge without an intercept on standard Gaussian rows. ``coef`` is the truth's (a, β).

    Given X the mean of β̂ is Pβ, where P = (XᵀX + λI)⁻¹XᵀX has uniformly oriented eigenvectors. So
    E β̂ = (df/p)·β, and Cov Pβ has one variance along β and another across it. For a unit β,
    ``overall`` is its trace, E tr P²/p − (df/p)², and ``along`` is Var βᵀPβ, which follows from the
    fourth moments of a uniform unit vector. The noise adds the same variance in every direction.
    """
    n, p, slopes, noise = design.n, design.p, coef[1:], noise + coef[0] ** 2
    if lam == 0:
        total, df_variance = unpenalised_sums(n, p, abs(n - p) - 1), 0.0
    else:
        law = RealWishart(n, p, lam)
        total = SpectralSums.over(*law.spectrum(), lam)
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
    train = total.risk(n, p, np.sqrt(signal), np.sqrt(noise)).train_mse
    return AffineFit(np.zeros(p), 0.0, total.kept / p * slopes, 0.0, scale, shape, train)


@cache
def inverse_spread_moments(n: int) -> tuple[float, float]:
    """E[1/S] and E[x̄²/S], for S = Σ(x − x̄)² and n ≥ 2 inputs uniform on [−1, 1].

    Write x = c + r·z, where z has its extremes at ±1 and n − 2 uniform values between. The half
    range r is Beta(n − 1, 2), c is uniform on ±(1 − r), and z is independent of both. All that is
    singular is then in r, whose moments are known.
    """
    if n <= 3:
        return np.inf, np.inf
    inverse, mean_square = _pinned_moments(n)
    scale = inverse / ((n - 2) * (n - 3))
    return n * (n - 1) * scale, 2 * scale + mean_square


def _pinned_moments(n: int) -> tuple[float, float]:
    """E[1/S] and E[z̄²/S] for z, which holds −1, 1 and n − 2 uniform values.

    1/S = ∫exp(−tS) dt, and exp(−tS) = √(tn/π) ∫exp(−tΣ(z − u)²) du. Within both integrals the z are
    independent, so the mean over all n is a power of the mean over one. The rules are
    Gauss–Laguerre in t, scaled by a typical S; the trapezoid in u; and Gauss–Legendre in z.
    """
    typical = 2 + (n - 2) / 3
    scaled_t, t_weights = laguerre.laggauss(40)
    z, z_weights = legendre.leggauss(80)
    t, step = scaled_t[:, None] / typical, 0.25
    u = np.arange(-16, 16 + step, step) / np.sqrt(t * n)
    tilted = np.exp(-t[..., None] * (z - u[..., None]) ** 2) * (z_weights / z_weights.sum())
    g = tilted.sum(axis=-1)
    mean, square = tilted @ z / g, tilted @ z**2 / g
    mass = np.exp((n - 2) * np.log(g) - 2 * t * (1 + u**2) + scaled_t[:, None])
    mass *= t_weights[:, None] / typical * step / np.sqrt(np.pi)
    sum_squared = (n - 2) * square + (n - 2) * (n - 3) * mean**2
    return float(mass.sum()), float(np.sum(mass * sum_squared) / n**2)
