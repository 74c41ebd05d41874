"""Smoothing splines in linear time, from their differential equation.

Between two neighbouring x the spline is a cubic, so Taylor's formula carries its *state*
(f, f′, f″, f‴) from one row to the next. At each row f‴ jumps by (y − f)/λ, and beyond the ends
f″ = f‴ = 0. That is a boundary-value problem of five diagonals, solved by Gaussian elimination with
pivoting. The systems of a stack lie end to end in one banded matrix, so LAPACK is called once.

Nothing divides by a gap between two x, as the usual equations in B-splines or in second derivatives
do, so tied and close x do no harm. Lengths are in units of λ^(1/3), which takes λ out of the
equations. Pivoting then keeps twelve digits or so from interpolation to the straight line; with the
range of x as the unit it can keep none. ``theory`` minimises the cost instead, by Kalman filters.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import dia_array

from bothways.inputs import Array, Matrix, Vector
from bothways.sims.bases import bins
from bothways.sims.models import FITS, Fits
from bothways.spec import SmoothingSpline, UndeterminedFit

LOG_PENALTIES = -140.0, 60.0
"""The limits of log(λ/range³). At the upper one, a fit is the straight line to every digit."""

MAX_UNREFINED_GAP = 1e3
"""Near interpolation, elimination can magnify rounding by the widest gap in units of λ^(1/3). Past
this, one step of iterative refinement wins those digits back."""

COMPLEX_STEP = 1e-20
"""So small that its square is lost in rounding, which makes a complex-step derivative exact."""


class SmoothingSplineFits(Fits):
    """``sites`` holds each set's x in order, and ``unit`` its λ^(1/3), shaped (sets, 1)."""

    def __init__(self, model: SmoothingSpline, x: Array) -> None:
        super().__init__(model, x)
        self.order = x.argsort(axis=1)
        self.sites = np.take_along_axis(x, self.order, axis=1)[..., 0]
        distinct = np.count_nonzero(np.diff(self.sites), axis=1).min() + 1
        if distinct < 2 or (model.df != 2 and (model.df or 0) >= distinct):
            raise UndeterminedFit(
                f"{model!r} needs more distinct x than the {distinct} of a training set."
            )
        span = np.ptp(self.sites, axis=1, keepdims=True)
        if model.df and model.df > 2:
            log_penalty = _log_penalty_for(model.df, np.diff(self.sites) / span)
        else:
            log_penalty = np.log(model.lam or np.inf) - 3 * np.log(span)
        # A search for more df than any penalty gives ends just above the limit.
        if log_penalty.min() < LOG_PENALTIES[0] + 0.01:
            raise UndeterminedFit(
                f"{model!r} is too close to interpolation to be simulated accurately; "
                "smooth more, or look for an x far from the others."
            )
        self.unit = span * np.exp(log_penalty.clip(max=LOG_PENALTIES[1]) / 3)
        self.gaps = np.diff(self.sites) / self.unit
        self.factors, self.pivots, _ = lapack.dgbtrf(_bands(self.gaps), 2, 2, overwrite_ab=True)

    @staticmethod
    def width(model: SmoothingSpline, rows: int, columns: int) -> int:
        return 32

    def predict(self, y: Array, at: Array) -> Array:
        sets, rows = self.sites.shape
        if y.size > sets * rows * rows:
            # The fits of a unit response at each row are fewer, and give all the others.
            return self.predict(np.tile(np.eye(rows), (sets, 1, 1)), at) @ y
        level, right = y.mean(axis=1, keepdims=True), np.zeros((y.shape[2], len(y), rows, 4))
        right[..., 1] = np.moveaxis(np.take_along_axis(y - level, self.order, axis=1), 2, 0)
        states = self._solved(right.reshape(-1, 4 * sets * rows).T).T.reshape(right.shape)
        # From the nearest site, since across a wide gap the terms of the cubic cancel.
        site = bins(self.sites[:, 1:] / 2 + self.sites[:, :-1] / 2, at[..., 0])
        t = (at[..., 0] - np.take_along_axis(self.sites, site, axis=1)) / self.unit
        each = np.arange(len(y))[:, None]
        value, slope, second, third = np.moveaxis(states[:, each, site], 3, 0)
        # A state holds f‴ to the right of its site.
        third = np.where(t < 0, states[:, each, site - 1, 3] * (site > 0), third)
        return level + np.moveaxis(value + t * (slope + t * (second / 2 + t * third / 6)), 0, 2)

    def _solved(self, right: Matrix) -> Matrix:
        states = lapack.dgbtrs(self.factors, 2, 2, right, self.pivots)[0]
        if self.gaps.max() > MAX_UNREFINED_GAP:
            system = dia_array((_bands(self.gaps)[2:], [2, 1, 0, -1, -2]), shape=(len(right),) * 2)
            states += lapack.dgbtrs(self.factors, 2, 2, right - system @ states, self.pivots)[0]
        return states


FITS[SmoothingSpline] = SmoothingSplineFits


def _bands(gaps: Matrix, weight: complex = 1.0) -> Matrix:
    """The system as LAPACK stores it, for these gaps in units of λ^(1/3), (sets, rows − 1).

    ``weight`` multiplies every row's squared residual.
    """
    # bands[set, site, derivative, 4 + equation − unknown]; the first two are room for pivoting.
    # Equation 4·site + 2 + k gives derivative k at the next site, and two more stand at each end.
    bands = np.zeros((len(gaps), gaps.shape[1] + 1, 4, 7), type(weight))
    for power, term in enumerate([np.ones(1), gaps, gaps * gaps / 2, gaps * gaps * gaps / 6]):
        bands[:, :-1, power:, 6 - power] = -term[..., None]
    bands[:, 1:, :, 2] = bands[:, 0, 2:, 2] = bands[:, -1, 2:, 4] = 1
    bands[:, :, 0, 5] = weight
    return bands.reshape(-1, 7).T


def traces(gaps: Matrix) -> Vector:
    """Each set's degrees of freedom, for its gaps in units of λ^(1/3).

    With the roughness matrix K, tr (I + λK)⁻¹ is the derivative of log det(wI + λK) at w = 1. A
    tiny imaginary part in w gives that to every digit, as the sum of the pivots' angles.
    """
    factors = lapack.zgbtrf(_bands(gaps, complex(1, COMPLEX_STEP)), 2, 2, overwrite_ab=True)[0]
    pivots = factors[4].reshape(len(gaps), -1)
    return np.sum(pivots.imag / pivots.real, axis=1) / COMPLEX_STEP


@np.errstate(divide="ignore", invalid="ignore")
def _log_penalty_for(df: float, gaps: Matrix) -> Matrix:
    """The log λ that gives each set ``df``, (sets, 1), for gaps that add up to 1.

    On evenly spread x, df − 1 is about (n/λ)^(1/4)/√8. That gives the first guess and slope for the
    secant method on log(df − 1). A step that would leave the bracket halves it instead. Where
    x come in clusters, a wide range of λ may give ``df`` to 13 digits, and any of them is taken.
    """
    (low, high), searching = np.multiply.outer(LOG_PENALTIES, np.ones(len(gaps))), True
    t = np.full(len(gaps), np.log(gaps.shape[1] / 64) - 4 * np.log(df - 1))
    step, last = np.zeros_like(t), None
    while np.any(searching):
        excess = np.log((traces(gaps / np.exp(t / 3)[:, None]) - 1) / (df - 1))
        low, high = np.where(excess > 0, t, low), np.where(excess > 0, high, t)
        step = 4 * excess if last is None else step * excess / (last - excess)
        step = np.where((low <= t + step) & (t + step <= high), step, (low + high) / 2 - t)
        step *= searching & (np.abs(excess) > 1e-13)
        # The error after a secant step is about the product of the last two steps.
        t, last, searching = t + step, excess, np.abs(step) > 1e-6
    return t[:, None]
