"""The cubic smoothing spline in linear time, by recurrences that never divide by a gap in x.

Across a gap h the value and slope z move to F·z + e, with F = [[1, h], [0, 1]], at a least cost
∫f″² of eᵀQ⁻¹e, with Q = [[h³/3, h²/2], [h²/2, h]]. Only Q appears below, and never its inverse,
so nearly tied x do no harm.
"""

from functools import cache, cached_property

import numpy as np
from scipy import linalg, optimize, sparse

from bothways.spec import SmoothingSpline, UndeterminedFit
from bothways.spec.inputs import Array, Matrix, Vector
from bothways.theory.blocks import blockwise
from bothways.theory.smoother import Predictor, Smoother, without_row

_BAND = 3
_LOG_PENALTY_LIMIT = 140.0
"""On |log λ|, with the range of x as the unit."""


class SplineSmoother(Smoother):
    def __init__(self, model: SmoothingSpline, x: Matrix) -> None:
        super().__init__(model, x)
        self._knots, self._knot_of, self._counts = np.unique(
            x[:, 0], return_inverse=True, return_counts=True
        )
        if len(self._knots) <= (model.df or 1):
            raise UndeterminedFit(
                f"{model!r} needs more than {model.df or 1:g} distinct x, but has "
                f"{len(self._knots)}{'; lower df' if model.df else ''}."
            )
        self._range = self._knots[-1] - self._knots[0]
        self._gaps = np.diff(self._knots) / self._range
        if model.lam is None:
            log_penalty = self._log_penalty_for(model.df or 0)
        else:
            log_penalty = np.log(model.lam) - 3 * np.log(self._range)
        if log_penalty < -_LOG_PENALTY_LIMIT:
            raise ValueError(f"lam is too small for the range of x in {model!r}; raise it.")
        # Beyond the limit the fit is the least-squares line to every digit.
        self._penalty = np.exp(min(log_penalty, _LOG_PENALTY_LIMIT))
        self.lam = model.lam or float(np.exp(log_penalty + 3 * np.log(self._range)))

    def weights(self, at: Matrix) -> Matrix:
        # The system is symmetric, so solving for a point's evaluation gives its weights.
        return self._solve(self._evaluation(at).T.toarray())[4 * self._knot_of].T

    def predictor(self, y: Matrix) -> Predictor:
        level = y.mean(axis=0)
        solution = self._fit(y - level)
        return lambda at: level + blockwise(lambda a: self._evaluation(a) @ solution, at, 16)

    def residuals(self, y: Matrix) -> Matrix:
        """A knot's total residual is the jump in λf‴, which stays accurate as λ falls to 0."""
        y = y - y.mean(axis=0)
        jumps = -np.diff(self._fit(y)[2::4], axis=0, prepend=0, append=0)
        counts = self._counts[self._knot_of, None]
        return y - self._sums(y)[self._knot_of] / counts + jumps[self._knot_of] / counts

    def leave_one_out(self, y: Matrix) -> Matrix:
        if not self._others.all():
            with without_row(int(self._others.argmin())):
                raise UndeterminedFit(f"{self.model!r} needs 2 distinct x.")
        return self.residuals(y) * (1 + 1 / self._others)[:, None]

    @cached_property
    def leverage(self) -> Vector:
        return 1 / (1 + self._others)

    @property
    def residual_df(self) -> float:
        return float(self._others @ self.leverage)

    def breakpoints(self) -> Vector:
        # The fit has two continuous derivatives, so an adaptive rule needs only some of the knots.
        return np.r_[self._knots[:: 1 + len(self._knots) // 256], self._knots[-1]]

    @cached_property
    def _others(self) -> Vector:
        """For each row, the precision with which the other rows fix the curve at its x."""
        precision = _precision(self._gaps, self._counts, self._penalty)
        return (self._counts - 1 + precision)[self._knot_of]

    def _log_penalty_for(self, df: float) -> float:
        @cache
        def excess(log_penalty: float) -> float:
            precision = _precision(self._gaps, self._counts, np.exp(log_penalty))
            above_line = np.sum(self._counts / (self._counts + precision)) - 2
            return float(np.log(max(above_line, 1e-300) / (df - 2)))

        low = high = np.log(self.n / 64) - 4 * np.log(df - 1)  # Right for many evenly spread x.
        while excess(low) < 0 and low > -_LOG_PENALTY_LIMIT:
            low, high = low - 3, low
        while excess(high) > 0 and high < _LOG_PENALTY_LIMIT:
            low, high = high, high + 3
        if excess(low) < 0 or excess(high) > 0:
            raise UndeterminedFit(f"No penalty gives {self.model!r} on these x; change df.")
        return float(optimize.brentq(excess, low, high, xtol=1e-12))

    @cached_property
    def _system(self) -> sparse.dia_array:
        """The conditions for a minimum. The unknowns are f and f′ at each knot, followed by the
        multipliers ν = λQ⁻¹e of the gap after it."""
        h, size = self._gaps, 4 * len(self._knots) - 2
        main, first, second, third = (np.zeros(size - offset) for offset in range(4))
        main[0::4] = self._counts
        main[2::4], main[3::4] = -(h**3) / (3 * self._penalty), -h / self._penalty
        first[1::4], first[2::4] = -h, -(h**2) / (2 * self._penalty)
        second[0::4], second[1::4], second[2::4], second[3::4] = -1, -1, 1, 1
        bands = [third, second, first, main, first, second, third]
        return sparse.diags_array(bands, offsets=range(_BAND, -_BAND - 1, -1))

    @cached_property
    def _factors(self) -> tuple[Matrix, Array]:
        padded = np.pad(self._system.data, ((_BAND, 0), (0, 0)))
        return linalg.lapack.dgbtrf(padded, _BAND, _BAND)[:2]

    def _solve(self, right: Matrix) -> Matrix:
        lu, pivots = self._factors
        solution = np.zeros_like(right)
        for _ in range(2):  # The second round makes up for the unknowns' unequal scales.
            left_over = right - self._system @ solution
            solution += linalg.lapack.dgbtrs(lu, _BAND, _BAND, left_over, pivots)[0]
        return solution

    def _sums(self, y: Matrix) -> Matrix:
        return sparse.csr_array((np.ones(self.n), (self._knot_of, np.arange(self.n)))) @ y

    def _fit(self, y: Matrix) -> Matrix:
        right = np.zeros((self._system.shape[0], y.shape[1]))
        right[0::4] = self._sums(y)
        return self._solve(right)

    def _evaluation(self, at: Matrix) -> sparse.csr_array:
        """Hermite's cubic between knots and a line beyond them, as rows acting on the unknowns."""
        knots, inside = self._knots, np.clip(at[:, 0], self._knots[0], self._knots[-1])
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
        columns = 4 * gap[:, None] + [0, 1, 4, 5]
        return sparse.csr_array(
            (values.ravel(), columns.ravel(), 4 * np.arange(len(at) + 1)),
            shape=(len(at), self._system.shape[0]),
        )


def _precision(gaps: Vector, counts: Array, penalty: float) -> Vector:
    """How precisely the data at the other knots fix f at each knot, in units of one observation.

    Every term is positive, so nothing cancels.
    """
    a1, b1, c1, det1 = _information(gaps, counts, penalty).T
    a2, b2, c2, det2 = _information(gaps[::-1], counts[::-1], penalty)[::-1].T
    return (det1 + det2 + a1 * c2 + a2 * c1 + 2 * b1 * b2) / (c1 + c2)


def _information(h: Vector, counts: Array, penalty: float) -> Matrix:
    """At each knot, the information [[a, b], [b, c]] on (f, −f′) from earlier knots, and its det.

    The information filter is a linear recurrence in the ratios 1 : a : b : c : det.
    """
    q, zero, one = h / penalty, np.zeros_like(h), np.ones_like(h)
    step = np.array(
        [
            [one, q * h**2 / 3, q * h, q, (q * h) ** 2 / 12],
            [zero, one, zero, zero, q],
            [zero, h, one, zero, q * h / 2],
            [zero, h**2, 2 * h, one, q * h**2 / 3],
            [zero, zero, zero, zero, one],
        ]
    )
    # Before each gap, the observations at its knot add count to a and count·c to det.
    step[:, 0] += counts[:-1] * step[:, 1]
    step[:, 3] += counts[:-1] * step[:, 4]
    states = _states(np.ascontiguousarray(step.transpose(2, 0, 1)))
    return states[:, 1:] / states[:, :1]


def _states(steps: Array) -> Matrix:
    """e₀, A₀e₀, A₁A₀e₀, …, each up to a factor. Pairing the steps halves the recurrence."""
    states = np.zeros((len(steps) + 1, 5))
    if len(steps) > 1:
        pairs = steps[1::2] @ steps[:-1:2]
        states[::2] = _states(pairs / pairs[:, :1, :1])
    states[0, 0] = 1
    following = np.einsum("nij,nj->ni", steps[::2], states[:-1:2])
    states[1::2] = following / following[:, :1]
    return states
