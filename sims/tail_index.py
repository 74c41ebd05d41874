"""When the loss has tails too heavy for a simulation to measure.

A prediction has the *tail index* α if P(|prediction| > t) falls as t^−α, so that its moments of
order α and above are infinite. The squared error then has a mean only if α > 2, and a variance,
which a standard error needs, only if α > 4.

On a random design a heavy tail comes from rare training sets that are nearly singular. A simulation
may never draw one, and would then report a small error with confidence. So α is worked out from the
description: if a set within ε of singular has a chance of about ε^a, and its fit grows as ε^−b,
then α = a/b.
"""

from typing import Any

import numpy as np
from scipy.special import bdtr

from bothways import spec
from bothways.inputs import Matrix, Vector
from bothways.sims.models import FITS
from bothways.sims.sampling import custom_moments, random_rows
from bothways.spec import CubicSpline, Problem, RandomDesign

NEGLIGIBLE = 1e-6
"""Training sets that are rarer than this are left out of account."""


def require_measurable(problem: Problem, model: Any, rows: int, at: Any = None) -> float:
    """Refuse a fit so often near singular that those fits rule the risk; else give the tail index.

    The loss has a variance if the index is above 4.
    """
    index = np.inf
    if isinstance(problem.design, RandomDesign) and isinstance(model, spec.Model):
        index = FITS[type(model)].tail_index(model, problem.design, rows, at)
    if index <= 2 or (index <= 4 and model.affine):
        fault = "infinite risk" if index <= 2 else "a loss of infinite variance"
        raise ValueError(
            f"{model!r} on {rows} random rows has {fault}, so no simulation can measure it. "
            "Use more rows, a smaller model or a ridge penalty, or condition on the inputs with "
            "FixedDesign."
        )
    return min(index, _noise_index(problem.noise))


def _noise_index(noise: spec.Noise) -> float:
    """Of a user's law, all that is known is whether its fourth moment is finite."""
    if isinstance(noise, spec.CustomNoise):
        return np.inf if np.isfinite(custom_moments(noise)[2]) else 4
    return noise.df if isinstance(noise, spec.StudentT) else np.inf


def least_squares_index(model: Any, design: RandomDesign, rows: int, at: Any) -> float:
    """``Fits.tail_index`` of a linear model, which an unstandardised penalty makes infinite."""
    basis = model.basis
    shrunk = model.penalty and not model.standardise
    if shrunk or rows == 1 or not _may_be_singular(model, design):
        return np.inf
    if basis is None:
        columns = 0 if model.penalty else design.p
        return min(columns_index(model, design, rows, columns), scaling_index(model, design, rows))
    if isinstance(basis, CubicSpline) and basis.knots and rows > 4:
        return _end_rows(basis, design, rows, at) / 3
    if isinstance(basis, spec.Polynomial | CubicSpline) and 0 < basis.degree < rows:
        # All rows fall within ε of each other with chance ε^(n−1), and the fit then grows as ε^−d.
        return (rows - 1) / basis.degree
    return np.inf


def columns_index(model: Any, design: RandomDesign, rows: int, columns: int) -> float:
    """The tail index of least squares on this many of the features.

    The least singular value of an n × p matrix with a density is below ε with a chance of about
    ε^(|n − p| + 1), and the fit then grows as 1/ε. Centring takes one row away.
    """
    if columns == 0 or not _may_be_singular(model, design):
        return np.inf
    return abs(rows - model.intercept - columns) + 1


def scaling_index(model: Any, design: RandomDesign, rows: int) -> float:
    """The tail index that standardising brings, whatever the penalty.

    A slope then grows as 1/ε when its column's rows fall within ε of each other, which has a chance
    of about ε^(n−1). Without an intercept they must fall that near 0, with a chance of ε^n.
    """
    heavy = model.standardise and rows > 1 and _may_be_singular(model, design)
    return rows - model.intercept if heavy else np.inf


def _may_be_singular(model: Any, design: RandomDesign) -> bool:
    """Whether the features are known to come arbitrarily near 0, after any centring."""
    return model.intercept or isinstance(design, spec.GaussianDesign)


def _end_rows(spline: CubicSpline, design: RandomDesign, rows: int, at: Any) -> float:
    """The rows that hold an end piece which a test point can lie beyond.

    k of them fall within ε of the knot with chance about ε^k, and the piece then grows as ε^−3.
    """
    x = _values(design)
    points = np.array([-np.inf, np.inf]) if at is None else _values(at)
    low, high = points.min(), points.max()
    if isinstance(spline.knots, int):
        beyond_all = max(np.mean(x > low), np.mean(x < high)) ** rows
        return -(-(rows - 1) // (spline.knots + 1)) if beyond_all > NEGLIGIBLE else np.inf
    # With listed knots, an end piece holds 3 rows or fewer with a binomial chance.
    first, last = spline.knots[0], spline.knots[-1]
    shares = [np.mean(x < first)] * int(low < first) + [np.mean(x > last)] * int(high > last)
    return 3 if any(share and bdtr(3, rows, share) > NEGLIGIBLE for share in shares) else np.inf


def _values(inputs: Matrix | RandomDesign) -> Vector:
    """Points as they are, and always the same large sample of a design."""
    if isinstance(inputs, RandomDesign):
        inputs = random_rows(inputs, np.random.default_rng(0), 1, 2**16)
    return inputs.ravel()
