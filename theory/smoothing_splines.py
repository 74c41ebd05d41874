"""The cubic smoothing spline in linear time, by a Kalman filter from each side.

The spline minimises RSS + λ∫f″², and is fixed by z = (f, f′) at the distinct x, its knots. Across a
gap h, z moves to F·z + e, at a least cost ∫f″² of eᵀQ⁻¹e, where

    F = [[1, h], [0, 1]]   and   Q = [[h³/3, h²/2], [h²/2, h]].

That is the state-space model of an integrated Wiener process, whose posterior mean is the spline
(Wahba 1978; Wecker and Ansley 1983). So all the data on one side of a knot cost zᵀJz − 2ηᵀz, where
J and η follow Kalman's information filter. Adding the costs of both sides and of the knot's own
rows gives z there. Leaving out a row's own cost gives its leverage and its leave-one-out residual.

Nearly tied x must do no harm, though they ruin the usual banded equations, which divide by the
gaps. The filter never divides by a gap, and it carries det J and adj(J)·η along, so that it never
subtracts to find them. adj(J) is the adjugate, det(J)·J⁻¹.
"""

from functools import cache, cached_property

import numpy as np
from scipy import linalg, optimize, sparse

from bothways.inputs import Array, Matrix, Vector
from bothways.spec import SmoothingSpline, UndeterminedFit
from bothways.theory.noise import NoiseCovariance
from bothways.theory.numerics import blockwise
from bothways.theory.smoother import SMOOTHERS, Predictor, Smoother, without_row

_LOG_PENALTY_LIMIT = 140.0
"""On |log λ|, with the range of x as the unit. The filter forms λ⁻⁴, and exp(560) is a float."""


class _InformationFilter:
    """What the data before each knot say about the spline there.

    J = [[a, b], [b, c]] acts on the value, and on the slope towards the earlier knots. It depends
    only on the ``gaps`` (knots − 1,) and the ``counts`` of rows (knots,), while η is linear in y.
    """

    def __init__(self, gaps: Vector, counts: Array, penalty: float) -> None:
        self._h, self._q, self._counts = gaps, gaps / penalty, counts[:-1]
        h, q = self._h, self._q
        zero, one = np.zeros_like(h, np.result_type(h, counts)), np.ones_like(h)
        # The recurrence is linear in the ratios 1 : a : b : c : det, and every term is positive.
        step = np.array(
            [
                [one, q * h**2 / 3, q * h, q, (q * h) ** 2 / 12],
                [zero, one, zero, zero, q],
                [zero, h, one, zero, q * h / 2],
                [zero, h**2, 2 * h, one, q * h**2 / 3],
                [zero, zero, zero, zero, one],
            ]
        )
        # Before each gap, the rows at its knot add their count to a, and count·c to det.
        step[:, 0] += self._counts * step[:, 1]
        step[:, 3] += self._counts * step[:, 4]
        states = _states(step.transpose(2, 0, 1)).T
        self.information = states[1:]
        """a, b, c and det J, shaped (4, knots)."""
        self._divisor = np.sum(step[0] * states[:, :-1], axis=0)

    def carry(self, sums: Matrix) -> Array:
        """(η, adj(J)·η) at each knot, (knots, 4, c), from the sums of y there, (knots, c)."""
        bands, from_sum = self._recurrence
        right = np.zeros((len(sums), 4, sums.shape[1]))
        right[1:] = from_sum * sums[:-1, None]
        return _triangular_solve(bands, right, "N")

    def carry_transposed(self, functionals: Array) -> Matrix:
        """The transpose of ``carry``."""
        bands, from_sum = self._recurrence
        back = np.sum(from_sum * _triangular_solve(bands, functionals, "T")[1:], axis=1)
        return np.pad(back, ((0, 1), (0, 0)))

    @cached_property
    def _recurrence(self) -> tuple[Matrix, Array]:
        """next = step·current + from_sum·sum, for the vector (η, adj(J)·η).

        The steps form one unit lower-triangular banded matrix, so that LAPACK runs the recurrence.
        """
        h, q = self._h, self._q
        zero, one = np.zeros_like(h), np.ones_like(h)
        step = np.array(
            [
                [one, zero, q, -q * h / 2],
                [h, one, q * h / 2, -q * h**2 / 6],
                [zero, zero, one, -h],
                [zero, zero, zero, one],
            ]
        )
        step /= self._divisor
        _, b, c, _ = self.information
        from_sum = step[:, 0] + c[:-1] * step[:, 2] - b[:-1] * step[:, 3]
        step[:, 1] += self._counts * step[:, 3]
        bands = np.zeros((8, 4 * len(b)), order="F")
        for row, column in np.ndindex(4, 4):
            bands[4 + row - column, column:-4:4] = -step[row, column]
        return bands, from_sum.T[:, :, None]


def _triangular_solve(bands: Matrix, right: Array, transposed: str) -> Array:
    """Solve with that banded matrix ("N") or its transpose ("T"), for (knots, 4, c)."""
    flat = right.reshape(bands.shape[1], -1)
    solution, _ = linalg.lapack.dtbtrs(bands, flat, uplo="L", trans=transposed, diag="U")
    return solution.reshape(right.shape)


def _states(steps: Array) -> Matrix:
    """e₀, A₀e₀, A₁A₀e₀, … for the matrices ``steps`` A (k, 5, 5), each scaled to start with 1.

    Multiplying the steps in pairs gives a recurrence of half the length for the even states, and
    one more step gives the odd ones. So there are log₂ k array operations, and no loop over the
    knots.
    """
    states = np.zeros((len(steps) + 1, 5), steps.dtype)
    if len(steps) > 1:
        pairs = steps[1::2] @ steps[:-1:2]
        pairs /= pairs[:, :1, :1].copy()
        states[::2] = _states(pairs)
    states[0, 0] = 1
    following = np.einsum("nij,nj->ni", steps[::2], states[:-1:2])
    states[1::2] = following / following[:, :1]
    return states


class _SplineAtKnots:
    """The spline at the distinct x, as a linear function of the sums of y there.

    The two filters measure the slope in opposite directions, so their b have opposite signs in the
    sum of the two J. The precision of f is the determinant of that sum over its c.
    """

    def __init__(self, gaps: Vector, counts: np.ndarray, penalty: float) -> None:
        self._counts = counts
        self._left = _InformationFilter(gaps, counts, penalty)
        self._right = _InformationFilter(gaps[::-1], counts[::-1], penalty)
        self._information = self._left.information, self._right.information[:, ::-1]
        (a1, b1, c1, det1), (a2, b2, c2, det2) = self._information
        self._c = c1 + c2
        self.precision = (det1 + det2 + a1 * c2 + a2 * c1 + 2 * b1 * b2) / self._c
        """How precisely the other knots' data fix f at each knot, in units of one observation."""
        self._total = (self.precision + counts)[:, None, None]
        # What a knot's own sum of y adds to (precision + count)·(f, f′).
        self._from_own_sum = np.c_[np.ones_like(b1), (b1 - b2) / self._c][:, :, None]

    def values(self, sums: Matrix) -> Array:
        """f and f′, shaped (knots, 2, c)."""
        return (self.from_others(sums) + self._from_own_sum * sums[:, None]) / self._total

    def values_transposed(self, functionals: Array) -> Matrix:
        """The transpose of ``values``."""
        functionals = functionals / self._total
        left, right = (side.transpose(0, 2, 1) @ functionals for side in self._from_filters)
        others = self._left.carry_transposed(left) + self._right.carry_transposed(right[::-1])[::-1]
        return others + np.sum(self._from_own_sum * functionals, axis=1)

    def from_others(self, sums: Matrix) -> Array:
        """The other knots' part in (precision + count)·(f, f′)."""
        left, right = self._from_filters
        return left @ self._left.carry(sums) + right @ self._right.carry(sums[::-1])[::-1]

    @cached_property
    def _from_filters(self) -> tuple[Array, Array]:
        """Cramer's rule for (J_left + J_right + count)·z = η_left + η_right, as (knots, 2, 4)."""

        def side(opposite: Matrix, sign: int) -> Array:
            a, b, c, _ = opposite
            zero, one = np.zeros_like(a), np.ones_like(a)
            rows = np.array([[c, b, one, zero], sign * np.array([b, a + self._counts, zero, one])])
            return (rows / self._c).transpose(2, 0, 1)

        left, right = self._information
        return side(right, -1), side(left, 1)


class SplineSmoother(Smoother):
    """The smoothing spline. It works with the range of x as its unit.

    A site is a distinct x, and ``_sums`` (sites, n) adds up the rows at each.
    """

    def __init__(self, model: SmoothingSpline, x: Matrix) -> None:
        super().__init__(model, x)
        self._sites, self._site_of = np.unique(x[:, 0], return_inverse=True)
        self._counts = np.bincount(self._site_of)
        too_few = model.df if model.df and model.df > 2 else 1
        if len(self._sites) <= too_few:
            raise UndeterminedFit(
                f"{model!r} needs more than {too_few:g} distinct x, but has "
                f"{len(self._sites)}{'; lower df' if too_few > 1 else ''}."
            )
        self._range = self._sites[-1] - self._sites[0]
        self._gaps = np.diff(self._sites) / self._range
        self._sums = sparse.csr_array((np.ones(self.n), (self._site_of, np.arange(self.n))))
        if model.lam is None:
            self._log_penalty = self._log_penalty_for(model.df or 0)
        else:
            # ∫f″² scales as the unit of x to the power −3.
            self._log_penalty = np.log(model.lam) - 3 * np.log(self._range)
        if self._log_penalty < -_LOG_PENALTY_LIMIT:
            raise UndeterminedFit(f"lam is too small for the range of x in {model!r}; raise it.")
        # Beyond the limit the fit is the least-squares line to every digit.
        self._penalty = np.exp(min(self._log_penalty, _LOG_PENALTY_LIMIT))
        self._knots = _SplineAtKnots(self._gaps, self._counts, self._penalty)
        # How precisely all the other rows fix f at each row. Its own response has precision 1.
        self._rest_precision = (self._counts - 1 + self._knots.precision)[self._site_of]

    @property
    def lam(self) -> float:
        """The penalty in the units of x, whether it was given or matched to a df."""
        return self.model.lam or float(np.exp(self._log_penalty) * self._range**3)

    def weights(self, at: Matrix) -> Matrix:
        def of_block(part: Matrix) -> Matrix:
            functionals = self._evaluation(part).T.toarray().reshape(-1, 2, len(part))
            return self._knots.values_transposed(functionals)[self._site_of].T

        return blockwise(of_block, at, 8 * len(self._sites))

    def predictor(self, y: Matrix) -> Predictor:
        level = y.mean(axis=0)
        values = self._knots.values(self._sums @ (y - level)).reshape(-1, y.shape[1])
        return lambda at: level + blockwise(lambda part: self._evaluation(part) @ values, at, 16)

    def variance(self, at: Matrix, noise: NoiseCovariance) -> Vector:
        """For uncorrelated noise, the variance at all the points in one pass of the filters.

        The points join the knots with a count of 0. With the counts W, the roughness matrix K and
        the noise variances Σ added up at each knot, the fit has the covariance PΣP, where
        P = (W + λK)⁻¹. That is −d/dt (W + tΣ + λK)⁻¹ at t = 0, and the filters give the diagonal of
        this inverse. A tiny imaginary t gives the derivative with no subtraction (Squire and Trapp
        1998).
        """
        if noise.correlation is not None or not noise.sd.any():
            return super().variance(at, noise)
        sites, site_of = np.unique(np.r_[self.x[:, 0], at[:, 0]], return_inverse=True)
        rows, points, step = site_of[: self.n], site_of[self.n :], 1e-20
        counts = np.zeros(len(sites), complex)
        np.add.at(counts, rows, 1 + 1j * step * (noise.sd / noise.sd.max()) ** 2)
        with np.errstate(all="ignore"):
            knots = _SplineAtKnots(np.diff(sites) / self._range, counts, self._penalty)
            inverse = 1 / (knots.precision + counts)[points]
            variance = -inverse.imag / step
            # Far beyond the data or near interpolation, P dwarfs its derivative and costs digits.
            poor = ~((inverse.real > 0) & (inverse.real < 1e4 * variance))
        variance *= noise.sd.max() ** 2
        if poor.any():
            variance[poor] = super().variance(at[poor], noise)
        return variance

    def residuals(self, y: Matrix) -> Matrix:
        return self._weighted_left_out(y) * self.leverage[:, None]

    def leave_one_out(self, y: Matrix) -> Matrix:
        if not self._rest_precision.all():
            with without_row(int(self._rest_precision.argmin())):
                raise UndeterminedFit(f"{self.model!r} needs 2 distinct x.")
        return self._weighted_left_out(y) / self._rest_precision[:, None]

    @cached_property
    def leverage(self) -> Vector:
        return 1 / (1 + self._rest_precision)

    @property
    def residual_df(self) -> float:
        return float(self._rest_precision @ self.leverage)

    def breakpoints(self) -> Vector:
        # The fit has two continuous derivatives, so an adaptive rule needs only some of the knots.
        return np.r_[self._sites[:: 1 + len(self._sites) // 256], self._sites[-1]]

    def _weighted_left_out(self, y: Matrix) -> Matrix:
        """y less the other rows' prediction of it, times the precision of that prediction."""
        y = y - y.mean(axis=0)
        sums = self._sums @ y
        elsewhere = self._knots.from_others(sums)[self._site_of, 0]
        return self._rest_precision[:, None] * y - elsewhere - (sums[self._site_of] - y)

    def _log_penalty_for(self, df: float) -> float:
        """The log λ at which tr S = df. In it, log(tr S − 2) is nearly linear."""
        if df == 2:
            return np.inf

        # Brent's method keeps its function in a reference cycle, which must not hold ``self``.
        gaps, counts = self._gaps, self._counts

        @cache
        def excess(log_penalty: float) -> float:
            precision = _SplineAtKnots(gaps, counts, np.exp(log_penalty)).precision
            above_line = np.sum(counts / (counts + precision)) - 2
            return float(np.log(max(above_line, 1e-300) / (df - 2)))

        # For many evenly spread x, df − 1 is about (n/64λ)^¼. The bracket widens from there.
        low = high = np.log(self.n / 64) - 4 * np.log(df - 1)
        while excess(low) < 0 and low > -_LOG_PENALTY_LIMIT:
            low, high = low - 3, low
        while excess(high) > 0 and high < _LOG_PENALTY_LIMIT:
            low, high = high, high + 3
        if excess(low) < 0 or excess(high) > 0:
            raise UndeterminedFit(f"No penalty gives {self.model!r} on these x; change df.")
        return float(optimize.brentq(excess, low, high, xtol=1e-12))

    def _evaluation(self, at: Matrix) -> sparse.csr_array:
        """Hermite's cubic between knots and a line beyond them, as rows acting on f and f′."""
        knots, inside = self._sites, np.clip(at[:, 0], self._sites[0], self._sites[-1])
        gap = np.minimum(np.searchsorted(knots, inside, "right"), len(knots) - 1) - 1
        width, h = knots[gap + 1] - knots[gap], self._gaps[gap]
        t, s = (inside - knots[gap]) / width, (knots[gap + 1] - inside) / width
        beyond = (at[:, 0] - inside) / self._range
        values = np.c_[
            s**2 * (1 + 2 * t),
            h * t * s**2 + np.minimum(beyond, 0),
            t**2 * (1 + 2 * s),
            -h * s * t**2 + np.maximum(beyond, 0),
        ]
        columns = 2 * gap[:, None] + np.arange(4)
        entries = values.ravel(), columns.ravel(), 4 * np.arange(len(at) + 1)
        return sparse.csr_array(entries, shape=(len(at), 2 * len(knots)))


SMOOTHERS[SmoothingSpline] = SplineSmoother
