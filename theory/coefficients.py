"""The mean and the covariance of fitted coefficients, in the textbook's basis."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways.inputs import Matrix, Vector
from bothways.results.display import DataFrame, NumberTable
from bothways.spec import (
    FixedDesign,
    Polynomial,
    Problem,
    RandomDesign,
    require_problem,
    require_shape,
)
from bothways.theory.noise import NoiseCovariance, response_moments
from bothways.theory.numerics import EPS, blockwise, column_norms, refusing_overflow
from bothways.theory.numerics.extended import extended
from bothways.theory.random_designs import no_closed_form, polynomial_truth, random_design_fit
from bothways.theory.regression import Regression
from bothways.theory.shrinkage import THRESHOLD_MODELS, orthogonal_fit
from bothways.theory.smoother import Smoother, smoother_of

if TYPE_CHECKING:
    from bothways.results.panels import Terms
    from bothways.results.sections import Panel


@dataclass(frozen=True, repr=False, eq=False)
class CoefficientMoments(NumberTable):
    """The law of a fit's coefficients, in the order of ``fit(...).coef``, intercept first.

    Attributes:
        mean: The mean of each coefficient.
        covariance: Their covariance matrix.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> bw.theory.coefficient_moments(problem, bw.Polynomial(1)).mean.round(6).tolist()
        [1.0, 1.0]
    """

    mean: Vector
    covariance: Matrix

    def to_frame(self) -> DataFrame:
        """One row per coefficient, with its mean and its variance."""
        return super().to_frame().drop(columns="coefficient")

    def panel(self, terms: "Terms" = None) -> "Panel":
        """The normal curve with these moments for each coefficient, or for ``terms`` like "coef1".

        It is the coefficient's own law only for a linear fit on a fixed design with normal noise.
        """
        from bothways.results.panels import chosen_terms, density_panel

        z, curves = np.linspace(-4, 4, 161), {}
        for name in chosen_terms(terms, names := [f"coef{j}" for j in range(len(self.mean))]):
            sd = np.sqrt(self.covariance[(j := names.index(name)), j])
            if not 0 < sd < np.inf:
                raise ValueError(f"The variance of {name} is {sd:g}, so it has no normal curve.")
            height = np.exp(-(z**2) / 2) / (sd * np.sqrt(2 * np.pi))
            curves[name] = {"role": "exact", "x": self.mean[j] + sd * z, "y": height}
        return density_panel("Normal, exact moments", curves)

    def _columns(self) -> dict[str, Any]:
        variance = self.covariance.diagonal()
        return {"coefficient": range(len(variance)), "mean": self.mean, "variance": variance}


def coefficient_moments(problem: Problem, model: Any) -> CoefficientMoments:
    """The mean and the covariance of a fit's coefficients over training sets.

    Given the design, least squares and ridge have β̂ = Cy with C = (XᵀX + λI)⁻¹Xᵀ, so the moments
    are Cf and CΣCᵀ. On a random design they are averaged over it.

    Args:
        problem: The truth, the design and the noise.
        model: A model with coefficients, for which ``decompose`` has a closed form there.

    Returns:
        A ``CoefficientMoments``, with ``mean`` and ``covariance``. A mean that is only rounding
        error is exactly 0.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> bw.theory.coefficient_moments(problem, bw.Polynomial(1)).covariance.round(3).tolist()
        [[2.333, -1.0], [-1.0, 0.5]]
    """
    design = require_problem(problem).design
    if isinstance(model, THRESHOLD_MODELS):
        fit, _ = orthogonal_fit(problem, model)
    elif isinstance(design, FixedDesign):
        coef = CoefficientMap(smoother_of(model, design.x))
        truth, noise = response_moments(problem, design.x)
        return CoefficientMoments(coef.of_truth(truth), coef.covariance(noise))
    else:
        fit = random_design_fit(problem, design, model)
    mean, covariance = fit.coefficient_moments()
    used = slice(0 if model.intercept else 1, 1 if model == Polynomial(0) else None)
    return CoefficientMoments(mean[used], covariance[used, used])


def coefficient_mean(problem: Problem, model: Any) -> Vector:
    """The mean of a fit's coefficients over training sets.

    Args:
        problem: The truth, the design and the noise.
        model: As in ``coefficient_moments``. On a random design it may also be any polynomial whose
            span holds the truth, which is unbiased whatever the noise's sd and correlation.

    Returns:
        The mean of each coefficient, intercept first. One that is only rounding error is exactly 0.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x**2, bw.UniformDesign(0, 1, n=20), bw.Normal(sd=1))
        >>> bw.theory.coefficient_mean(problem, bw.Polynomial(2)).round(6).tolist()
        [1.0, 0.0, 1.0]
    """
    design = require_problem(problem).design
    if not (isinstance(design, RandomDesign) and isinstance(model, Polynomial) and model.degree):
        return coefficient_moments(problem, model).mean
    require_shape(model, design.n, design.p)
    if design.n <= model.degree + 1:
        raise no_closed_form(model, f"the mean exists only with {model.degree + 2} rows or more")
    if (smoother := polynomial_truth(problem, design, model.degree)) is None:
        raise no_closed_form(model, f"the truth is not a polynomial of degree {model.degree}")
    return CoefficientMap(smoother).of_truth(problem.mean(smoother.x))


class CoefficientMap:
    """The linear map from y to the coefficients in the textbook's basis: β̂ = M·Uᵀy.

    M is ``loadings``, shaped (coefficients, directions). If columns are redundant, β̂ is the
    solution of smallest norm. The working coefficients are those of the columns that were
    factorised, which may be conditioned. Converting them can cancel many digits, so it is
    done in extended precision.
    """

    def __init__(self, smoother: Smoother) -> None:
        if not isinstance(smoother, Regression):
            raise TypeError(
                f"{smoother.model!r} has no coefficients; least squares, ridge, polynomials, steps "
                "and regression splines have them. Use its predictions instead."
            )
        self._fit, self._directions = smoother, smoother.directions
        self._constants = int(smoother.directions.intercept)
        expansion, svd = smoother.directions.expansion, smoother.directions.svd
        with refusing_overflow(f"The coefficients of {smoother.model!r}"):
            self._change = change = expansion.to_textbook() if expansion else None
            if change is None:
                self.loadings = self._working_loadings
            else:
                coordinates = svd.coordinates(change[:, 1:], change[:, :1])
                self.loadings = smoother.from_coordinates(coordinates, change.hi[:, :1])

    def of(self, y: Vector) -> Vector:
        """The coefficients for one response (n,)."""
        working = self._apply(self._working_loadings, y[:, None])
        if self._fit.lam:
            return working[:, 0]
        # One step of refinement recovers coefficients that are tiny beside the largest y.
        with refusing_overflow(f"The coefficients of {self._fit.model!r}"):
            correction = self._apply(self.loadings, self._residuals(y, working))
            if self._change is None:
                return (working + correction)[:, 0]
            sizes = np.r_[np.sqrt(len(y)), self._directions.svd.passes[0].sizes]
            return (self._change.times(working, sizes) + correction).hi[:, 0]

    def of_truth(self, truth: Vector) -> Vector:
        """Their mean, with exactly 0 for one that the truth's own rounding could explain."""
        coef = self.of(truth)
        rounding = 16 * EPS * np.abs(truth).max() * np.abs(self.loadings).sum(axis=1)
        return np.where(np.abs(coef) <= rounding, 0.0, coef)

    def covariance(self, noise: NoiseCovariance) -> Matrix:
        """M·Cov(Uᵀy)·Mᵀ."""
        with refusing_overflow("The covariance of the coefficients"):
            return self.loadings @ self._fit.score_covariance(noise) @ self.loadings.T

    def names(self) -> list[str]:
        expansion, width = self._directions.expansion, self._fit.x.shape[1]
        features = ["x"] if width == 1 else [f"x{column + 1}" for column in range(width)]
        return ["intercept"] * self._constants + (expansion.names() if expansion else features)

    @cached_property
    def _working_loadings(self) -> Matrix:
        """For the columns that were factorised. The intercept is the prediction at a row of 0s."""
        svd = self._directions.svd
        origin = svd.coordinates(extended(np.zeros((1, len(svd.v)))))[: self._constants]
        return np.r_[self._fit.from_coordinates(origin), self._fit.from_coordinates(svd.v, 0.0)]

    def _apply(self, loadings: Matrix, y: Matrix) -> Matrix:
        level, scores = self._fit.level_and_scores(y)
        coef = loadings @ scores
        coef[: self._constants] += level
        return coef

    def _residuals(self, y: Vector, working: Matrix) -> Matrix:
        """y less the fit with these working coefficients, in extended precision if need be."""
        level, slopes = np.split(working, [self._constants])
        first, condensed = self._directions.svd.passes[0], self._directions.rows
        # Floats will do where the residuals are not small beside a typical row's terms. Their
        # rounding then moves a coefficient by under 10·n·eps of its standard error.
        at_nodes = self._directions.columns(condensed.nodes).hi @ slopes
        plain = y[:, None] - level.sum() - condensed.q @ (condensed.r @ at_nodes)
        terms = (np.abs(first.centre.hi) + first.sizes / np.sqrt(len(y))) @ np.abs(slopes)
        if terms < 10 * column_norms(plain):
            return plain

        def exactly(rows: Matrix) -> Matrix:
            fitted = self._directions.columns(rows[:, 1:]).times(slopes, first.sizes) + level.sum()
            return (extended(rows[:, :1]) - fitted).hi

        return blockwise(exactly, np.c_[y, self._fit.x], 32 * len(working))
