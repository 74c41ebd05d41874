"""Plain refits of a curve or of ridge to one given data set, to set beside their closed forms.

``bothways select`` and ``bothways ridge`` take their answers from ``theory``, and check them by
these. A user's file may have a million rows, so nothing here compares every pair of them.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from bothways import spec
from bothways.inputs import Flags, Indices, Matrix, Vector
from bothways.sims.bases import place_knots, scales, well_conditioned
from bothways.sims.models import predict
from bothways.sims.regression import RidgeFits, require_full_rank
from bothways.sims.smoothing_splines import SmoothingSplineFits, traces
from bothways.sims.solvers import inner, orthogonalise
from bothways.spec import Basis, NaturalSpline, Polynomial, Ridge, SmoothingSpline

GRAM_CONDITION = 1e7
"""Up to this, normal equations leave a prediction nine digits."""


def smoothing(model: SmoothingSpline, x: Vector) -> tuple[float, float]:
    """The penalty of a smoothing spline on x, and its degrees of freedom."""
    fits = SmoothingSplineFits(model, x[None, :, None])
    return fits.unit.item() ** 3, traces(fits.gaps).item()


def left_out_at(model: Basis | SmoothingSpline, x: Vector, y: Vector, site: float) -> Vector:
    """For each row whose x is ``site``, its residual from a fit without it.

    Those fits have the same x, so the residual is linear in the row's y, and two settle them all.
    """
    rows = np.flatnonzero(x == site)
    ends = rows[np.unique(y[rows], return_index=True)[1]]
    ends = ends[[0, -1]] if ends[1:].size else ends
    fitted = [predict(model, np.delete(x, row), np.delete(y, row), x[[row]])[0] for row in ends]
    return np.interp(y[rows], y[ends], y[ends] - fitted)


def knots(model: spec.Knotted, x: Vector) -> Vector:
    """Where the knots fall. A natural spline's include the two ends."""
    interior = place_knots(model, x[None])[0]
    return np.r_[x.min(), interior, x.max()] if isinstance(model, NaturalSpline) else interior


@dataclass(frozen=True, eq=False)
class Refit:
    """A linear fit. ``reach`` is the sd of each coefficient under white noise of sd 1.

    ``condition`` is how far the features can magnify rounding.
    """

    coef: Vector
    reach: Vector
    df: float
    rss: float
    condition: float


def basis_fit(model: Basis, x: Vector, y: Vector) -> Refit:
    """The textbook's coefficients, read off the pieces of a fit in a well-conditioned basis."""
    features = well_conditioned(model, rows := x[None, :, None])
    require_full_rank(model, inverse := orthogonalise(columns := features(rows)), rows)
    left, right = inverse.left[0], inverse.right[0]

    def loadings(at: Vector) -> Matrix:
        """What turns the scores Qᵀy into the fit at these points."""
        return features(at[None, :, None])[0].T @ left

    def powers(low: float, high: float, degree: int) -> Matrix:
        """What turns them into the coefficients of 1, x, x², … on one piece, by interpolation."""
        nodes, middle, half = chebyshev.chebpts1(degree + 1), (low + high) / 2, (high - low) / 2
        local = np.linalg.solve(
            polynomial.polyvander(nodes, degree), loadings(middle + half * nodes)
        )
        shifted = np.zeros((degree + 1, degree + 1))
        for power in range(degree + 1):
            shifted[: power + 1, power] = polynomial.polypow([-middle / half, 1 / half], power)
        return shifted @ local

    low, high, narrowest = float(x.min()), float(x.max()), np.inf
    if isinstance(model, Polynomial):
        textbook = powers(low, high, model.degree)
    elif isinstance(model, spec.Step):
        levels = loadings(np.r_[low, knots(model, x)])
        textbook = np.r_[levels[:1], levels[1:] - levels[0]]
    else:
        edges = np.unique(np.r_[low, knots(model, x), high])
        cubics = np.array([powers(start, end, 3) for start, end in pairwise(edges)])
        # The coefficient of (x − knot)³₊ is the jump in that of x³ at the knot.
        textbook = np.r_[cubics[0], np.diff(cubics[:, 3], axis=0)]
        if isinstance(model, NaturalSpline):
            jumps = np.diff(cubics[:, 3], axis=0, prepend=0) * (high - edges[:-1, None])
            textbook = np.r_[powers(2 * low - high, low, 1), jumps[:-1]]
        narrowest = np.diff(edges).min()
    level, fitted = y.mean(), columns[0].T @ left
    scores = right @ (y - level)
    coef = textbook @ scores
    coef[0] += level
    rss = np.sum((y - level - fitted @ scores) ** 2)
    lengths = np.linalg.norm(columns[0], axis=1, keepdims=True)
    condition = max(np.linalg.cond(left * lengths), (high - low) / narrowest)
    return Refit(coef, np.linalg.norm(textbook, axis=1), np.vdot(fitted, right.T), rss, condition)


def ridge_fit(x: Matrix, y: Vector, scaled: Flags, lam: float) -> Refit:
    """Ridge with the ``scaled`` columns standardised, and coefficients in the units of x."""
    z = _centred(x, x) / (scale := column_scales(x, scaled))
    fits, level = RidgeFits(Ridge(lam), z[None]), y.mean()
    weights = fits.left[0] @ fits.right[0]
    weights = weights.T if fits.dual else weights
    weights = weights - weights.mean(axis=1, keepdims=True)
    rss = np.sum((y - level - z @ (weights @ (y - level))) ** 2)
    slopes = weights / scale[:, None]
    own = np.vstack([1 / len(y) - x.mean(axis=0) @ slopes, slopes])
    coef = own @ (y - level)
    coef[0] += level
    gram = z.T @ z + lam * np.eye(x.shape[1])
    lengths = np.sqrt(gram.diagonal())
    spectrum = np.linalg.eigvalsh(gram / lengths / lengths[:, None])
    condition = np.sqrt(spectrum[-1] / max(spectrum[0], 1e-16))
    return Refit(coef, np.linalg.norm(own, axis=1), 1 + np.vdot(z, weights.T), rss, condition)


def ridge_left_out(
    x: Matrix, y: Vector, scaled: Flags, lam: float, rows: Indices, *, from_sums: bool
) -> Vector:
    """The residual at each of ``rows`` of a fit that standardises, and is made, without it.

    ``from_sums`` builds each fit's normal equations from the totals, in a time that does not
    depend on the number of rows.
    """
    (n, p), y = x.shape, y - y.mean()
    z = _centred(x, x)
    gram, products, grown = z.T @ z, z.T @ y, n / (n - 1)
    residuals = np.full(len(rows), np.nan)
    # A row that holds most of a column's spread would leave only rounding in its sum of squares.
    mild = np.flatnonzero(from_sums & (grown * z[rows] ** 2 <= 0.9 * gram.diagonal()).all(axis=1))
    for part in np.array_split(mild, 1 + len(mild) * p * p // 2**20):
        own, response = z[rows[part]], y[rows[part]]
        # Leaving out a centred row z takes zzᵀ·n/(n − 1) off the centred sums of products.
        rest = gram - grown * own[:, :, None] * own[:, None]
        variance = np.einsum("ijj->ij", rest) / (n - 2)
        rest[:, range(p), range(p)] += lam * np.where(scaled & (variance > 0), variance, 1)
        slopes = np.linalg.solve(rest, (products - grown * own * response[:, None])[..., None])
        residuals[part] = grown * (response - inner(own, slopes[..., 0]))
    for place in np.flatnonzero(np.isnan(residuals)):
        residuals[place] = ridge_without(x, y, scaled, lam, np.arange(n) == rows[place]).item()
    return residuals


def ridge_without(x: Matrix, y: Vector, scaled: Flags, lam: float, out: Flags) -> Vector:
    """The residuals at the rows ``out`` of a fit that standardises, and is made, without them."""
    z, y = _centred(x, x[~out]), y - y.mean()
    fits = RidgeFits(Ridge(lam, standardise=scaled.tolist()), z[None, ~out])
    return y[out] - fits.predict(y[None, ~out, None], z[None, out])[0, :, 0]


def column_scales(x: Matrix, scaled: Flags) -> Vector:
    """The sample sd of each ``scaled`` column that varies, and 1 for the others."""
    return scales(x.T[None], scaled)[0, :, 0]


def _centred(x: Matrix, train: Matrix) -> Matrix:
    """x less the means of ``train``. Taking a row off first keeps the digits of a large offset."""
    return x - train[0] - (train - train[0]).sum(axis=0) / len(train)
