"""Recognising a linear or polynomial truth, which is known only as a function."""

import numpy as np
from scipy import linalg, special

from bothways.spec import GaussianDesign, Polynomial, Problem, RandomDesign, UniformDesign
from bothways.spec.inputs import Matrix, Vector
from bothways.theory.extended import EPS
from bothways.theory.regression import Regression, regression

MAX_GAUSSIAN_FEATURES = 3000


class NoClosedForm(ValueError):
    """``theory`` knows no exact answer to this problem; ``sims`` can estimate it."""


def covariance_root(design: GaussianDesign) -> Matrix:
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
    probes = _probes(design)
    size = abs(intercept) * (1 + np.abs(probes) @ (1 / sd)) + np.abs(probes) @ np.abs(slopes)
    misfit = np.abs(problem.mean(probes) - intercept - probes @ slopes)
    return np.r_[intercept, slopes] if (misfit <= 64 * EPS * size).all() else None


def polynomial_truth(problem: Problem, design: RandomDesign, degree: int) -> Regression | None:
    """A polynomial fit that reproduces the truth wherever the design reaches, if there is one."""
    probes = _probes(design)
    values = problem.mean(probes)
    smoother = regression(Polynomial(degree), probes)
    # The truth rounds its own terms, which far from 0 are much larger than their sum.
    reach = np.abs(probes).max() / np.ptp(probes)
    rounding = 64 * EPS * np.abs(values).max() + min(256 * EPS * (1 + reach), 1e-6) * np.ptp(values)
    return smoother if np.abs(smoother.residuals(values[:, None])).max() <= rounding else None


def _probes(design: RandomDesign) -> Matrix:
    """Evenly spread points with no period; a Gaussian's also go far into its tails."""
    count = 4096 if design.p <= 256 else 1024
    levels = np.outer(np.arange(1, count + 1), np.sqrt(np.pi + np.arange(design.p))) % 1
    if isinstance(design, UniformDesign):
        return design.low + (design.high - design.low) * np.r_[levels, [[0], [1]]]
    normal = special.ndtri(levels.clip(1e-9)) * np.resize([1, 1, 0.25, 3], (count, 1))
    return normal if design.cov is None else normal @ covariance_root(design).T
