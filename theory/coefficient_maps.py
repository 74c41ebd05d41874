"""A regression's coefficients in the textbook's basis, intercept first, as a linear map of y."""

from functools import cached_property

import numpy as np

from bothways.spec.inputs import Matrix, Vector
from bothways.theory.blocks import blockwise
from bothways.theory.extended import EPS, extended, refusing_overflow
from bothways.theory.noise import NoiseCovariance
from bothways.theory.regression import Regression
from bothways.theory.smoother import Smoother


class CoefficientMap:
    """β̂ = M·Uᵀy, where M is ``loadings``; of smallest norm if columns are redundant."""

    def __init__(self, smoother: Smoother) -> None:
        if not isinstance(smoother, Regression):
            raise TypeError(
                f"{smoother.model!r} has no coefficients; least squares, ridge, polynomials, steps "
                "and regression splines have them. Use its predictions instead."
            )
        self._fit, self._directions = smoother, smoother.directions
        self._constants = int(smoother.directions.intercept)
        terms, svd = smoother.directions.terms, smoother.directions.svd
        with refusing_overflow(f"The coefficients of {smoother.model!r}"):
            self._change = change = terms.to_textbook() if terms else None
            if change is None:
                self.loadings = self._working_loadings
            else:
                coordinates = svd.coordinates(change[:, 1:], change[:, :1])
                self.loadings = smoother.from_coordinates(coordinates, change.hi[:, :1])

    def of(self, y: Vector) -> Vector:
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
        """With exactly 0 for a coefficient that the truth's own rounding could explain."""
        coef = self.of(truth)
        rounding = 16 * EPS * np.abs(truth).max() * np.abs(self.loadings).sum(axis=1)
        return np.where(np.abs(coef) <= rounding, 0.0, coef)

    def covariance(self, noise: NoiseCovariance) -> Matrix:
        with refusing_overflow("The covariance of the coefficients"):
            return self.loadings @ self._fit.score_covariance(noise) @ self.loadings.T

    def names(self) -> list[str]:
        terms, width = self._directions.terms, self._fit.x.shape[1]
        features = ["x"] if width == 1 else [f"x{column + 1}" for column in range(width)]
        return ["intercept"] * self._constants + (terms.names() if terms else features)

    @cached_property
    def _working_loadings(self) -> Matrix:
        """For the columns that were factorised. The intercept is the prediction at a row of 0s."""
        svd = self._directions.svd
        origin = svd.coordinates(extended(np.zeros((1, len(svd.v)))))[: self._constants]
        return np.r_[self._fit.from_coordinates(origin), self._fit.from_coordinates(svd.v, 0.0)]

    def _apply(self, loadings: Matrix, y: Matrix) -> Matrix:
        level, scores = self._fit.split(y)
        coef = loadings @ scores
        coef[: self._constants] += level
        return coef

    def _residuals(self, y: Vector, working: Matrix) -> Matrix:
        level, slopes = np.split(working, [self._constants])
        sizes = self._directions.svd.passes[0].sizes

        def exactly(rows: Matrix) -> Matrix:
            fitted = self._directions.columns(rows[:, 1:]).times(slopes, sizes) + level.sum()
            return (extended(rows[:, :1]) - fitted).hi

        return blockwise(exactly, np.c_[y, self._fit.x], 32 * len(working))
