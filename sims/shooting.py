"""The smoothing spline of one data set in linear time, by solving its differential equation.

Between two distinct x the spline is a cubic, so Taylor's formula carries (f, f′, f″, f‴) from one
to the next. There f‴ jumps by count·(mean of y − f)/λ, and beyond the ends f″ = f‴ = 0. That is
one system of five diagonals, which never divides by a gap, so nearly tied x do no harm.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from bothways.inputs import Array, Vector
from bothways.spec import UndeterminedFit

_STEP = 1e-20
_WIDEST_SEARCH = 200.0
"""In log λ, either way from the first guess."""


@dataclass(frozen=True, eq=False)
class Sites:
    """The distinct x in order, with the count and the mean of y at each."""

    x: Vector
    counts: Vector
    means: Vector

    @classmethod
    def of(cls, x: Vector, y: Vector) -> Self:
        distinct, places, counts = np.unique(x, return_inverse=True, return_counts=True)
        return cls(distinct, counts.astype(float), np.bincount(places, y) / counts)

    def predict(self, lam: float, at: Vector) -> Vector:
        bands, pull, unit = self._system(lam, self.counts)
        right = np.zeros(bands.shape[1])
        right[1::4] = pull * self.means
        state = linalg.solve_banded((2, 2), bands, right).reshape(-1, 4)
        # From the nearer site, since across a wide gap the terms of the cubic cancel.
        site = np.searchsorted(self.x[1:] / 2 + self.x[:-1] / 2, at)
        t, (value, slope, second, third) = (at - self.x[site]) / unit, state[site].T
        third = np.where(t < 0, np.r_[0, state[:-1, 3]][site], third)
        return value + t * (slope + t * (second / 2 + t * third / 6))

    def df(self, lam: float) -> float:
        """tr (W + λK)⁻¹W, which is the derivative of log det(tW + λK) at t = 1.

        A tiny imaginary part in t gives that derivative to every digit.
        """
        bands, _, _ = self._system(lam, self.counts * complex(1, _STEP))
        pivots = linalg.lapack.zgbtrf(np.pad(bands, ((2, 0), (0, 0))), 2, 2)[0][4]
        return float(np.sum(pivots.imag / pivots.real) / _STEP)

    def penalty(self, df: float) -> float:
        """The λ that gives ``df`` degrees of freedom."""
        guess = np.log(self.counts.sum()) + 3 * np.log(np.ptp(self.x)) - 4 * np.log(3 * df)
        excess = cache(lambda shift: self.df(np.exp(guess + shift)) - df)
        near, far = 0.0, 2.0 if excess(0.0) > 0 else -2.0
        while excess(near) * excess(far) > 0:
            if abs(far) > _WIDEST_SEARCH:
                raise UndeterminedFit(f"No penalty gives {df:g} degrees of freedom on these x.")
            near, far = far, far + np.copysign(4, far)
        return float(np.exp(guess + optimize.brentq(excess, near, far, xtol=1e-12)))

    def _system(self, lam: float, counts: NDArray[Any]) -> tuple[Array, Array, float]:
        """LAPACK's bands, each site's pull on f‴, and the unit of x that balances the two."""
        unit = (lam / self.counts.sum()) ** 0.25 * np.ptp(self.x) ** 0.25
        h, pull = np.diff(self.x) / unit, counts * (unit**3 / lam)
        # bands[2 + row − column, site, derivative]. The equation for derivative k at the next site
        # is row 4·site + 2 + k; the first two rows and the last two are the ends.
        bands = np.zeros((5, len(self.x), 4), dtype=pull.dtype)
        for power, term in enumerate([1, h, h**2 / 2, h**3 / 6]):
            bands[4 - power, :-1, power:] = -np.reshape(term, (-1, 1))
        bands[0, 1:] = bands[0, 0, 2:] = bands[2, -1, 2:] = 1
        bands[3, :, 0] = pull
        return bands.reshape(5, -1), pull, float(unit)
