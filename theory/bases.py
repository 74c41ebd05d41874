"""The textbook's bases: powers, indicators and truncated powers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.spec import (
    Basis,
    CubicSpline,
    LeastSquares,
    NaturalSpline,
    Polynomial,
    Ridge,
    Step,
    inputs,
    require_shape,
)
from bothways.spec.inputs import Matrix, Vector
from bothways.theory.extended import (
    EXTENDED_EPS,
    Extended,
    column_norms,
    extended,
    joined,
    refusing_overflow,
)
from bothways.theory.knots import degree_of, place, require_defined


@dataclass(frozen=True)
class Terms:
    """A basis less its constant, in the variable (x − centre) / 2 ** unit."""

    basis: Basis
    knots: Vector
    centre: float = 0.0
    unit: int = 0

    @property
    def powers(self) -> int:
        return 1 if isinstance(self.basis, NaturalSpline) else degree_of(self.basis)

    def names(self) -> list[str]:
        powers = ["x" if power == 1 else f"x^{power}" for power in range(1, self.powers + 1)]
        if isinstance(self.basis, NaturalSpline):
            last = len(self.knots) - 1
            return powers + [f"d{index} − d{last}" for index in range(1, last)]
        if isinstance(self.basis, Step):
            ends = np.r_[self.knots, np.inf]
            return [f"x in [{ends[i]:.10g}, {ends[i + 1]:.10g})" for i in range(len(self.knots))]
        return powers + [f"(x {'+−'[int(k >= 0)]} {abs(k):.10g})³₊" for k in self.knots]

    def columns(self, x: Matrix) -> Extended:
        """(m, 1) gives (m, terms)."""
        if isinstance(self.basis, Step):
            return extended((self.knots <= x) & (x < np.r_[self.knots, np.inf][1:]))
        with refusing_overflow(f"The basis of {self.basis!r}"):
            variable, powers = self._gap(x, self.centre), [extended(np.ones_like(x))]
            for _ in range(self.powers):
                powers.append(powers[-1] * variable)
            if isinstance(self.basis, CubicSpline):
                powers.append(self._truncated_cubes(x, self.knots))
            if isinstance(self.basis, NaturalSpline):
                d = self._divided_cubes(x)
                powers.append(d[:, :-1] - d[:, -1:])
            return joined(powers, axis=1)[:, 1:]

    def rounding(self, x: Matrix, rows: int) -> Vector:
        """What cancellation within each column can cost, as a norm over ``rows`` rows like x."""
        if not isinstance(self.basis, NaturalSpline):
            return np.zeros(self.powers + len(self.knots))
        sizes = column_norms(self._divided_cubes(x).hi[:, :-1])
        return EXTENDED_EPS * np.sqrt(rows / len(x)) * np.r_[0, sizes]

    def in_x(self, coef: Extended) -> Matrix:
        """Coefficients (1 + terms, c) in the shifted variable, as coefficients in x itself."""
        knot_power = 2 if isinstance(self.basis, NaturalSpline) else degree_of(self.basis)
        orders = np.r_[: self.powers + 1, np.full(len(coef.hi) - self.powers - 1, knot_power)]
        with refusing_overflow(f"The coefficients of {self.basis!r}"), np.errstate(under="raise"):
            np.ldexp(1.0, -self.unit * orders)
        with refusing_overflow(f"The coefficients of {self.basis!r}"):
            coef = coef.doubled(-self.unit * orders[:, None])
            rows = [coef[index] for index in range(len(orders))]
            for lowest in range(self.powers):  # Horner's shift of the origin.
                for power in reversed(range(lowest, self.powers)):
                    rows[power] = rows[power] - rows[power + 1] * self.centre
        return np.array([row.hi for row in rows])

    def _gap(self, x: Any, origin: Any) -> Extended:
        return (extended(x) - origin).doubled(-self.unit)

    def _truncated_cubes(self, x: Matrix, knots: Vector) -> Extended:
        beyond = self._gap(x, knots).positive_part()
        return beyond * beyond * beyond

    def _divided_cubes(self, x: Matrix) -> Extended:
        """The natural spline's d_k, less the 3(x − end)²₊ that cancels from their differences."""
        knots, end = self.knots[:-1], self.knots[-1]
        width = self._gap(end, knots)
        within = self._truncated_cubes(np.minimum(x, end), knots) * width.reciprocal()
        return within + self._gap(x, end).positive_part() * width * 3.0


def basis_matrix(model: Any, x: Any, at: Any = None) -> Matrix:
    """The model's textbook basis at the points ``at`` (default x), with knots placed by x.

    The columns are in the order of ``fit(...).coef``, the constant first.
    """
    if not isinstance(model, Basis | LeastSquares | Ridge):
        raise TypeError(f"{model!r} has no basis; least squares, ridge and basis models have one.")
    x = inputs.as_matrix(inputs.features("x", x))
    require_shape(model, *x.shape)
    columns = x if at is None else inputs.points("at", at, x.shape[1])
    if (basis := basis_of(model)) is not None:
        knots = place(basis, np.sort(x[:, 0]))
        require_defined(basis, knots, x[:, 0])
        columns = Terms(basis, knots).columns(columns).hi
    return np.c_[np.ones((len(columns), int(has_intercept(model)))), columns]


def basis_of(model: Basis | LeastSquares | Ridge) -> Basis | None:
    if isinstance(model, LeastSquares):
        return None
    return model.basis if isinstance(model, Ridge) else model


def has_intercept(model: Basis | LeastSquares | Ridge) -> bool:
    return model.intercept if isinstance(model, LeastSquares | Ridge) else True


def is_affine(model: Any) -> bool:
    """Whether the model's predictions are a + bᵀx, whatever the data."""
    if not isinstance(model, Basis | LeastSquares | Ridge):
        return False
    basis = basis_of(model)
    return basis is None or (isinstance(basis, Polynomial) and basis.degree <= 1)
