"""Splines and steps piece by piece, in exact arithmetic for whole and rational numbers."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, zip_longest
from math import comb, fabs, inf, perm
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from bothways import inputs
from bothways.results.display import DataFrame, TableText, Tabular, frame
from bothways.theory.numerics import EPS

if TYPE_CHECKING:
    from bothways.results.sections import Panel

Number: TypeAlias = int | Fraction | float


@dataclass(frozen=True, repr=False, init=False)
class Piecewise(Tabular):
    """A function that is one polynomial on each bin [a, b) between its knots. Call it at an x.

    Args:
        knots: The knots, in increasing order.
        pieces: One more polynomial than there are knots, each as its coefficients of 1, x, x², …

    Example:
        >>> import bothways as bw
        >>> bw.theory.Piecewise(knots=[1], pieces=[[0, 0, 1], [0, 1]])(3)
        3
    """

    knots: tuple[Number, ...]
    pieces: tuple[tuple[Number, ...], ...]

    def __init__(self, knots: Iterable[Any], pieces: Iterable[Iterable[Any]]) -> None:
        object.__setattr__(self, "knots", _numbers("knots", knots))
        object.__setattr__(self, "pieces", tuple(_numbers("a piece", piece) for piece in pieces))
        if any(left >= right for left, right in pairwise(self.knots)):
            raise ValueError("knots must be distinct and in increasing order.")
        if len(self.pieces) != len(self.knots) + 1 or not all(self.pieces):
            raise ValueError(
                f"{len(self.knots)} knot(s) need {len(self.knots) + 1} pieces, each with at least "
                "one coefficient."
            )

    @property
    def degree(self) -> int:
        """The highest power that any piece lists."""
        return max(map(len, self.pieces)) - 1

    def __call__(self, x: Any) -> Any:
        """The value at a number, or an array of floats for an array."""
        if np.ndim(x):
            # A row of coefficients for each power, and a column for each piece.
            coef = np.array([*zip_longest(*self.pieces, fillvalue=0)], dtype=float)
            bins = np.searchsorted(np.array(self.knots, float), x := inputs.finite("x", x), "right")
            return np.polynomial.polynomial.polyval(x, coef.take(bins, axis=1), tensor=False)
        point = _number("x", np.asarray(x).item())
        return sum(_derivative_terms(self.pieces[bisect_right(self.knots, point)], point, 0))

    def derivative_at(self, knot_index: int, order: int, side: Literal["left", "right"]) -> Number:
        """The limit from one side, at ``knots[knot_index]``. Order 0 is the value."""
        index = inputs.whole("knot_index", knot_index, least=0, most=len(self.knots) - 1)
        if side not in ("left", "right"):
            raise ValueError(f"side must be 'left' or 'right', not {side!r}.")
        piece, order = self.pieces[index + (side == "right")], inputs.whole("order", order, least=0)
        return sum(_derivative_terms(piece, self.knots[index], order))

    def to_frame(self) -> DataFrame:
        """One row per piece and power, with the ends of its bin."""
        ends = [-inf, *self.knots, inf]
        rows = [
            {"low": ends[place], "high": ends[place + 1], "power": power, "coef": coef}
            for place, piece in enumerate(self.pieces)
            for power, coef in enumerate(piece)
        ]
        return frame(rows)

    def panel(self, between: tuple[float, float] | None = None) -> "Panel":
        """The function ``between`` two x, or around its knots. A jump has open and closed ends."""
        from bothways.results.sections import Panel, Series

        knots = np.array(self.knots or [0], dtype=float)
        reach = np.diff(knots).mean() if knots[1:].size else abs(knots[0]) or 1
        low, high = (knots[0] - reach, knots[-1] + reach) if between is None else between
        inputs.real("The end of between", high, above=inputs.real("The start of between", low))
        knots = np.array([knot for knot in self.knots if low < knot < high], dtype=float)
        # A bin is open on the right, so its curve stops just short of the knot. NaN lifts the pen.
        x = np.linspace([low, *knots], np.nextafter([*knots, high], -inf), 100, axis=1)
        y = np.c_[self(x), np.full(len(x), np.nan)]
        series = [Series(role="exact", x=np.c_[x, x[:, -1]].ravel(), y=y.ravel())]
        jumps = np.isin(knots, [float(jump.knot) for jump in continuity_failures(self, 0)])
        series += [
            Series(role="mark", x=knots, label="Knot" * bool(knots.size)),
            Series(role="open", x=knots[jumps], y=y[:-1, -2][jumps]),
            Series(role="closed", x=knots[jumps], y=y[1:, 0][jumps]),
        ]
        return Panel(x_label="x", y_label="f(x)", series=series)

    def _table(self) -> TableText:
        bins = pairwise(["−∞", *map(str, self.knots), "∞"])
        return ["from", "to", *(f"x^{power}" for power in range(self.degree + 1))], [
            [*ends, *map(str, piece), *["0"] * (self.degree + 1 - len(piece))]
            for ends, piece in zip(bins, self.pieces, strict=True)
        ]


@dataclass(frozen=True)
class Discontinuity:
    """A jump in a piecewise polynomial, or in one of its derivatives. It prints as a sentence.

    Attributes:
        knot: Where it jumps.
        order: The derivative that jumps, or 0 for the function itself.
        left: The limit from below.
        right: The limit from above.

    Example:
        >>> import bothways as bw
        >>> print(bw.theory.Discontinuity(knot=1, order=1, left=2, right=1))
        at the knot 1, derivative 1 jumps from 2 to 1
    """

    knot: Number
    order: int
    left: Number
    right: Number

    def to_frame(self) -> DataFrame:
        """One row."""
        return frame([vars(self)])

    def panel(self) -> "Panel":
        """The two limits side by side."""
        from bothways.results.panels import values_panel

        limits = {"From the left": float(self.left), "From the right": float(self.right)}
        return values_panel(limits, f"Derivative {self.order} at {self.knot}")

    def __str__(self) -> str:
        what = f"derivative {self.order}" if self.order else "the value"
        return f"at the knot {self.knot}, {what} jumps from {self.left} to {self.right}"


def spline_pieces(coef: Iterable[Any], knots: Iterable[Any], degree: int) -> Piecewise:
    """The pieces of Σ coef_j·x^j + Σ coef_k·(x − knot_k)₊^degree, by the binomial theorem.

    Args:
        coef: The degree + 1 coefficients of the polynomial, and then one for each knot.
        knots: The knots, in increasing order.
        degree: The degree of the pieces.

    Returns:
        A ``Piecewise``, which is exact for ``int`` and ``Fraction`` input.

    Example:
        >>> import bothways as bw
        >>> bw.theory.spline_pieces([3, 1, -2, 3, -4], knots=[4], degree=3).pieces[1]
        (259, -191, 46, -1)
    """
    coef, knots = _numbers("coef", coef), _numbers("knots", knots)
    degree = inputs.whole("degree", degree, least=0)
    if len(coef) != degree + 1 + len(knots):
        raise ValueError(
            f"Degree {degree} with {len(knots)} knot(s) needs {degree + 1 + len(knots)} "
            f"coefficients, not {len(coef)}."
        )
    pieces = [coef[: degree + 1]]
    for weight, knot in zip(coef[degree + 1 :], knots, strict=True):
        added = (weight * comb(degree, j) * (-knot) ** (degree - j) for j in range(degree + 1))
        pieces.append(tuple(old + new for old, new in zip(pieces[-1], added, strict=True)))
    return Piecewise(knots, pieces)


def continuity_failures(piecewise: Piecewise, order: int | None = None) -> list[Discontinuity]:
    """Every jump in a piecewise polynomial's value or derivatives.

    Rational pieces are compared exactly, and floats to the rounding of their terms.

    Args:
        piecewise: A ``Piecewise``.
        order: The highest derivative to compare. By default it is the degree less 1, so that the
            function is a spline exactly if nothing is found.

    Returns:
        A ``Discontinuity`` for each knot and derivative with a jump.

    Example:
        >>> import bothways as bw
        >>> kinked = bw.theory.Piecewise(knots=[1], pieces=[[0, 0, 1], [0, 1]])
        >>> [(jump.knot, jump.order) for jump in bw.theory.continuity_failures(kinked)]
        [(1, 1)]
    """
    if not isinstance(piecewise, Piecewise):
        raise TypeError(f"piecewise must be a Piecewise(knots, pieces), not {piecewise!r}.")
    highest = piecewise.degree - 1 if order is None else inputs.whole("order", order, least=0)
    failures = []
    for knot, sides in zip(piecewise.knots, pairwise(piecewise.pieces), strict=True):
        for derivative in range(min(highest, piecewise.degree) + 1):
            left, right = (_derivative_terms(piece, knot, derivative) for piece in sides)
            jump, rounding = sum(right) - sum(left), 0.0
            if isinstance(jump, float):
                rounding = 4 * (piecewise.degree + 1) * EPS * sum(map(fabs, left + right))
            if not -rounding <= jump <= rounding:
                failures.append(Discontinuity(knot, derivative, sum(left), sum(right)))
    return failures


def step_levels(coef: Iterable[Any]) -> list[Number]:
    """The level of a step function in each of its bins.

    Args:
        coef: The intercept, and then the coefficient of each bin after the first.

    Returns:
        The intercept, and then the intercept plus each coefficient.

    Example:
        >>> import bothways as bw
        >>> bw.theory.step_levels([2, 3, -1])
        [2, 5, 1]
    """
    if not (coef := _numbers("coef", coef)):
        raise ValueError("coef must start with the intercept, but is empty.")
    return [coef[0], *(coef[0] + step for step in coef[1:])]


def _derivative_terms(piece: Sequence[Number], x: Number, order: int) -> list[Number]:
    """The terms j!/(j − order)!·c_j·x^(j − order), whose sum is the derivative at x."""
    return [perm(j, order) * piece[j] * x ** (j - order) for j in range(order, len(piece))]


def _number(name: str, value: Any) -> Number:
    """A validated number, which stays exact if it is whole or a ``Fraction``."""
    if isinstance(value, Integral):
        return int(value)
    return value if isinstance(value, Fraction) else inputs.real(name, value)


def _numbers(name: str, values: Iterable[Any]) -> tuple[Number, ...]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of numbers, not {values!r}.")
    return tuple(_number(name, value) for value in values)
