"""The mean and the covariance of fitted coefficients, in the textbook's basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.results.display import Tabular
from bothways.spec import FixedDesign, Polynomial, Problem, RandomDesign, require_shape
from bothways.spec.inputs import Matrix, Vector
from bothways.theory.bases import has_intercept
from bothways.theory.coefficient_maps import CoefficientMap
from bothways.theory.decomposition import given_design, require_problem
from bothways.theory.models import smoother_of
from bothways.theory.random_designs import no_closed_form, random_line
from bothways.theory.truths import polynomial_truth


@dataclass(frozen=True, repr=False, eq=False)
class CoefficientMoments(Tabular):
    """In the order of ``fit(...).coef``, intercept first."""

    mean: Vector
    covariance: Matrix

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        pairs = enumerate(zip(self.mean, self.covariance.diagonal(), strict=True))
        rows = [[str(index), f"{mean:.6g}", f"{variance:.6g}"] for index, (mean, variance) in pairs]
        return ["coefficient", "mean", "variance"], rows


def coefficient_moments(problem: Problem, model: Any) -> CoefficientMoments:
    """Given the design, β̂ = Cy with C = (XᵀX + λI)⁻¹Xᵀ, so its moments are Cf and CΣCᵀ.

    On a random design they are averaged over it, for the models that ``decompose`` takes there.
    """
    if isinstance(design := require_problem(problem).design, FixedDesign):
        coef = CoefficientMap(smoother_of(model, design.x))
        truth, noise = given_design(problem, design)
        return CoefficientMoments(coef.of_truth(truth), coef.covariance(noise))
    line = random_line(problem, design, model)
    mean = np.r_[line.mean(np.zeros((1, design.p))), line.slopes]
    used = slice(0 if has_intercept(model) else 1, 1 if model == Polynomial(0) else None)
    return CoefficientMoments(mean[used], line.coefficient_covariance()[used, used])


def coefficient_mean(problem: Problem, model: Any) -> Vector:
    """E β̂. On a random design it also takes any polynomial whose span holds the truth.

    Such a fit is unbiased given every design, whatever the noise's sd and correlation.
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
