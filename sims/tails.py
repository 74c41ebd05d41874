"""Settings in which the loss has tails too heavy for a simulation to measure."""

from typing import Any

import numpy as np
from scipy.special import bdtr

from bothways.inputs import Matrix, Vector
from bothways.sims.models import FITS
from bothways.sims.sampling import random_rows
from bothways.spec import (
    CubicSpline,
    GaussianDesign,
    LinearModel,
    Model,
    Polynomial,
    Problem,
    RandomDesign,
)

NEGLIGIBLE = 1e-6
"""Training sets that are rarer than this are left out of account."""


def require_measurable(problem: Problem, model: Any, rows: int, at: Any = None) -> float:
    """Refuse a fit so often near singular that those fits rule the risk; else give the tail index.

    The loss has a variance if the index is above 4.
    """
    if not (isinstance(problem.design, RandomDesign) and isinstance(model, Model)):
        return problem.noise.tail_index
    index = FITS[type(model)].tail_index(model, problem.design, rows, at)
    if index <= 2 or (index <= 4 and model.affine):
        fault = "infinite risk" if index <= 2 else "a loss of infinite variance"
        raise ValueError(
            f"{model!r} on {rows} random rows has {fault}, so no simulation can measure it. "
            "Use more rows, a smaller model or a ridge penalty, or condition on the inputs with "
            "FixedDesign."
        )
    return min(index, problem.noise.tail_index)


def least_squares_index(model: LinearModel, design: RandomDesign, rows: int, at: Any) -> float:
    """``Fits.tail_index`` of a linear model, which an unstandardised penalty makes infinite."""
    basis = model.basis
    if model.penalty and not model.standardise:
        return np.inf
    if rows == 1 or not (model.intercept or isinstance(design, GaussianDesign)):
        return np.inf
    if basis is None:
        singular = np.inf if model.penalty else abs(rows - model.intercept - design.p) + 1
        return min(singular, standardising_index(model, design, rows))
    if isinstance(basis, CubicSpline) and basis.knots and rows > 4:
        return _end_rows(basis, design, rows, at) / 3
    if isinstance(basis, Polynomial | CubicSpline) and 0 < basis.degree < rows:
        # All rows fall within ε of each other with chance ε^(n−1), and the fit then grows as ε^−d.
        return (rows - 1) / basis.degree
    return np.inf


def plane_index(model: Any, design: RandomDesign, rows: int, at: Any) -> float:
    """``Fits.tail_index`` of least squares on k of the features, or on all if lam is 0."""
    columns = model.k if hasattr(model, "k") else design.p * (model.lam == 0)
    if columns == 0 or not (model.intercept or isinstance(design, GaussianDesign)):
        return np.inf
    return abs(rows - model.intercept - columns) + 1


def standardising_index(model: Any, design: RandomDesign, rows: int) -> float:
    """The tail index that standardising brings, whatever the penalty.

    A slope then grows as 1/ε when its column's rows fall within ε of each other, which has a chance
    of about ε^(n−1). Without an intercept they must fall that near 0, with a chance of ε^n.
    """
    reaches_zero = model.intercept or isinstance(design, GaussianDesign)
    return rows - model.intercept if model.standardise and rows > 1 and reaches_zero else np.inf


def _end_rows(spline: CubicSpline, design: RandomDesign, rows: int, at: Any) -> float:
    """The rows that hold an end piece which a test point can lie beyond.

    k of them fall within ε of the knot with chance about ε^k, and the piece then grows as ε^−3.
    """
    x = _spread(design)
    points = np.array([-np.inf, np.inf]) if at is None else _spread(at)
    low, high = points.min(), points.max()
    if isinstance(spline.knots, int):
        beyond_all = max(np.mean(x > low), np.mean(x < high)) ** rows
        return -(-(rows - 1) // (spline.knots + 1)) if beyond_all > NEGLIGIBLE else np.inf
    first, last = spline.knots[0], spline.knots[-1]
    shares = [np.mean(x < first)] * int(low < first) + [np.mean(x > last)] * int(high > last)
    return 3 if any(share and bdtr(3, rows, share) > NEGLIGIBLE for share in shares) else np.inf


def _spread(inputs: Matrix | RandomDesign) -> Vector:
    """Points as they are, and always the same large sample of a design."""
    if isinstance(inputs, RandomDesign):
        inputs = random_rows(inputs, np.random.default_rng(0), 1, 2**16)
    return inputs.ravel()
