"""The textbook's bases for one feature: powers, indicators of bins, and truncated powers.

The first half places the knots, and decides whether the data determine a fit. That is decided by
counting distinct x between knots, never from a numerical rank, so that the error can name the bin
or the knot at fault. The second half, ``Expansion``, evaluates the basis. Its definitions are those
of Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, section 5.2.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bothways import inputs
from bothways.inputs import Indices, Matrix, Vector
from bothways.spec import (
    Basis,
    CubicSpline,
    LinearModel,
    NaturalSpline,
    Step,
    UndeterminedFit,
    require_shape,
)
from bothways.theory.numerics import column_norms, exponent, refusing_overflow
from bothways.theory.numerics.extended import EXTENDED_EPS, Extended, extended, joined
from bothways.theory.numerics.svd import leja_interpolation

MAX_MOVING_KNOTS = 200
"""Leave-one-out factorises the basis once or twice for each knot that is placed by count."""


def place(basis: Basis, ordered: Vector) -> Vector:
    """The knots for the sorted training x. A natural spline's include its two ends."""
    if isinstance(basis.knots, int):
        below, share = _quantile_positions(basis.knots, len(ordered))
        knots = ordered[below] + share * (ordered[below + (share > 0)] - ordered[below])
    else:
        knots = np.array(basis.knots, dtype=float)
    return np.r_[ordered[0], knots, ordered[-1]] if isinstance(basis, NaturalSpline) else knots


def knots_without_each_row(basis: Basis, x: Vector) -> list[tuple[Vector, Indices]]:
    """Each set of knots that leaving out one row gives, with the rows that give it."""
    order = np.argsort(x)
    count = basis.knots if isinstance(basis.knots, int) else 0
    if count > MAX_MOVING_KNOTS:
        raise ValueError(
            f"Leave-one-out takes at most {MAX_MOVING_KNOTS} knots by count, as they move with "
            f"the row left out; list the {count} knots instead."
        )
    # Knots depend on these order statistics alone, so rows between two of them act alike.
    below, _ = _quantile_positions(count, len(x) - 1)
    used = np.unique(np.r_[0, below, below + 1, len(x) - 2])
    ordered, groups = x[order], defaultdict(list)
    for ranks in filter(len, np.split(np.arange(len(x)), used + 1)):
        groups[tuple(place(basis, np.delete(ordered, ranks[0])))].append(order[ranks])
    return [(np.array(knots), np.concatenate(rows)) for knots, rows in groups.items()]


def require_defined(basis: Basis, knots: Vector, x: Vector) -> None:
    """Refuse knots that give no basis at all, penalised or not."""
    if isinstance(basis, NaturalSpline) and knots[0] == knots[-1]:
        raise UndeterminedFit(f"{basis!r} needs 2 distinct x, but all are {knots[0]:.15g}.")
    if isinstance(basis.knots, int) and len(tied := knots[1:][np.diff(knots) == 0]):
        raise UndeterminedFit(
            f"{basis!r} puts two knots at {tied[0]:.15g}, because {np.sum(x == tied[0]):,} of "
            f"the {len(x):,} x are tied there; ask for fewer knots, or list them."
        )
    if isinstance(basis, NaturalSpline):
        _require_inside(basis, knots[1:-1], knots[0], knots[-1])


def undetermined(basis: Basis, knots: Vector, x: Vector, last: int) -> UndeterminedFit:
    """Why x leaves a least-squares coefficient free, where B-spline ``last`` is ``unmatched``."""
    if isinstance(basis, CubicSpline):
        _require_inside(basis, knots, x.min(), x.max())
    distinct = np.unique(x)
    low, high = _supports(basis, knots)
    if isinstance(basis, Step):
        start, end = low[last], high[last]
        ties = np.sum(x == end) if isinstance(basis.knots, int) else 0
        return UndeterminedFit(
            f"{basis!r} has no x in the bin {'[' if start > -np.inf else '('}{start:.15g}, "
            f"{end:.15g}){f', as {ties:,} x are tied at its end' if ties > 1 else ''}; "
            "move or remove a knot."
        )
    if len(distinct) < len(low):
        return UndeterminedFit(
            f"{basis!r} needs {len(low)} distinct x, but has only {len(distinct)}"
            f"{f' among {len(x):,} rows, the rest being ties' if len(x) > len(distinct) else ''}; "
            "choose a smaller model."
        )
    # Name the shortest run of B-splines, ending at the unmatched one, that has too few x.
    inside = np.searchsorted(distinct, high[last]) - np.searchsorted(distinct, low, "right")
    first = max(index for index in range(last + 1) if inside[index] <= last - index)
    return UndeterminedFit(
        f"{basis!r} needs {last - first + 1} distinct x between the knots {low[first]:.15g} and "
        f"{high[last]:.15g}, but has {inside[first]}; move or remove a knot."
    )


def _quantile_positions(count: int, rows: int) -> tuple[Indices, Vector]:
    """For each knot, the rank (from 0) of the x below it, and its share of the way to the next."""
    # Whole numbers, so that a knot meant to fall on an x is not rounded past it.
    below, remainder = np.divmod(np.arange(1, count + 1) * (rows - 1), count + 1)
    return below, remainder / (count + 1)


def _require_inside(
    basis: CubicSpline | NaturalSpline, knots: Vector, low: float, high: float
) -> None:
    if len(outside := knots[(knots <= low) | (knots >= high)]):
        cause = ", because of ties there" if isinstance(basis.knots, int) else ""
        raise UndeterminedFit(
            f"The knot {outside[0]:.15g} of {basis!r} is not strictly inside the range of x, "
            f"{low:.15g} to {high:.15g}{cause}; move or remove it."
        )


def _supports(basis: Basis, knots: Vector) -> tuple[Vector, Vector]:
    """The interval on which each B-spline is positive. The B-splines span the same space."""
    order = basis.degree + 1
    beyond = np.full(2 if isinstance(basis, NaturalSpline) else order, np.inf)
    padded = np.r_[-beyond, knots, beyond]
    return padded[:-order], padded[order:]


def unmatched(basis: Basis, knots: Vector, x: Vector) -> list[int]:
    """The B-splines that are left over when each is given a distinct x within its support.

    By Schoenberg and Whitney's theorem (1953), the rank of the basis at x is the number that can be
    so matched. The supports are in order, so giving each the first free x matches as many as
    possible.
    """
    distinct = np.unique(x)
    low, high = _supports(basis, knots)
    starts = np.searchsorted(distinct, low, "left" if isinstance(basis, Step) else "right")
    left_over, free = [], 0
    for index, (start, end) in enumerate(zip(starts, np.searchsorted(distinct, high), strict=True)):
        if max(free, start) < end:
            free = max(free, start) + 1
        else:
            left_over.append(index)
    return left_over


@dataclass(frozen=True)
class Expansion:
    """A basis less its constant, with its knots placed. By default it is the textbook's own.

    ``conditioned`` gives a basis with the same span and far less cancellation. In it, x is in units
    of 2 ** ``unit``; x^j becomes Newton's (x − c₁)…(x − c_j) for the ``centres`` c; and a knot
    below ``middle`` has the mirrored cube (knot − x)³₊, which faces the nearer end of the data.
    ``to_textbook`` converts coefficients back.
    """

    basis: Basis
    knots: Vector
    centres: Vector | None = None
    unit: int = 0
    middle: float = -np.inf

    def conditioned(self, x: Vector) -> "Expansion":
        """The same span, well conditioned at these x, which are sorted and determine the fit."""
        centres, _ = leja_interpolation(x, self.powers)
        unit, middle = int(exponent(x[-1] - x[0])), x[0] / 2 + x[-1] / 2
        return replace(self, centres=centres[: self.powers], unit=unit, middle=middle)

    @property
    def natural(self) -> bool:
        return isinstance(self.basis, NaturalSpline)

    @property
    def steps(self) -> bool:
        return isinstance(self.basis, Step)

    @property
    def powers(self) -> int:
        """The number of terms that are plain powers of x. The knots' terms follow them."""
        return 1 if self.natural else self.basis.degree

    def names(self) -> list[str]:
        powers = ["x" if power == 1 else f"x^{power}" for power in range(1, self.powers + 1)]
        if self.natural:
            last = len(self.knots) - 1
            return powers + [f"d{index} − d{last}" for index in range(1, last)]
        if self.steps:
            ends = np.r_[self.knots, np.inf]
            return [f"x in [{ends[i]:.10g}, {ends[i + 1]:.10g})" for i in range(len(self.knots))]
        return powers + [f"(x {'+−'[int(k >= 0)]} {abs(k):.10g})³₊" for k in self.knots]

    def columns(self, x: Matrix) -> Extended:
        """The terms at points (m, 1), shaped (m, terms)."""
        if self.steps:
            return extended((self.knots <= x) & (x < np.r_[self.knots, np.inf][1:]))
        with refusing_overflow(f"The basis of {self.basis!r}"):
            powers = [extended(np.ones_like(x))]
            for centre in np.zeros(self.powers) if self.centres is None else self.centres:
                powers.append(powers[-1] * self._difference(x, centre))
            if isinstance(self.basis, CubicSpline):
                facing = np.where(self._mirrored, -1.0, 1.0)
                powers.append(self._truncated_cubes(x * facing, self.knots * facing))
            if self.natural:
                d = self._divided_cubes(x)
                powers.append(d[:, :-1] - d[:, -1:])
            return joined(powers, axis=1)[:, 1:]

    def error(self, x: Matrix, rows: int) -> Vector:
        """What cancellation within each column can cost, as a norm over ``rows`` rows like x."""
        if not self.natural:
            return np.zeros(self.powers + len(self.knots))
        sizes = column_norms(self._divided_cubes(x).hi[:, :-1])
        return EXTENDED_EPS * np.sqrt(rows / len(x)) * np.r_[0, sizes]

    def to_textbook(self) -> Extended | None:
        """The square matrix that turns coefficients of 1 and these terms into the textbook's.

        Column j holds term j, written in the textbook's basis. It is None if this is that basis.
        """
        if self.centres is None:
            return None
        knot_power = 2 if self.natural else self.basis.degree
        orders = np.r_[: self.powers + 1, np.full(self._knot_terms, knot_power)]
        newton = extended(np.eye(len(orders), self.powers + 1))
        rows = [newton[power : power + 1] for power in range(self.powers + 1)]
        for lowest in reversed(range(self.powers)):  # Horner's rule.
            for power in range(lowest, self.powers):
                rows[power] -= rows[power + 1] * self.centres[lowest]
        polynomial = joined([*rows, newton[self.powers + 1 :]], axis=0)
        change = joined([polynomial, self._knot_terms_in_textbook()], axis=1)
        return change * (1 / np.ldexp(1.0, self.unit * orders))

    def _knot_terms_in_textbook(self) -> Extended:
        """The knots' terms in the textbook's basis, by (k − x)³₊ = (x − k)³₊ − (x − k)³."""
        same = extended(np.eye(self.powers + 1 + self._knot_terms)[:, self.powers + 1 :])
        if not self._mirrored.any():
            return same
        t = extended(self.knots)
        if isinstance(self.basis, CubicSpline):
            k = t[None]
            cubic = joined([k * k * k, k * k * -3.0, k * 3.0, k * 0.0 - 1.0], axis=0)
            return joined([cubic * self._mirrored, same[4:]], axis=0)
        # The mirrored term of a knot k has cubes at k and at the first two knots.
        k = t[None, :1:-1]
        far, near, apart = k - t[0], t[1] - t[0], k - t[1]
        at_k, at_second = far.reciprocal(), k * 0.0 - near.reciprocal()
        own = at_k * np.eye(self._knot_terms)[::-1]
        cubes = joined([(at_k + at_second) * -1.0, at_second, own], axis=0)
        line = [apart * (far + near + t[0] * 3.0), apart * -3.0]
        return joined([*line, (cubes * (t[-1] - t[:, None]))[:-2]], axis=0)

    @property
    def _knot_terms(self) -> int:
        return len(self.knots) - 2 * self.natural

    @property
    def _mirrored(self) -> np.ndarray:
        """For each knot, whether its cube faces left. A natural spline's all turn together."""
        below = (self.knots < self.middle) & (not self.steps)
        return np.full_like(below, below.mean() > 0.5) if self.natural else below

    def _difference(self, x: Any, origin: Any) -> Extended:
        return (extended(x) - origin).ldexp(-self.unit)

    def _truncated_cubes(self, x: Matrix, knots: Vector) -> Extended:
        """(x − knot)³₊, shaped (m, knots)."""
        beyond = self._difference(x, knots).positive_part()
        return beyond * beyond * beyond

    def _divided_cubes(self, x: Matrix) -> Extended:
        """The natural spline's d_k, less the 3(x − end)²₊ that cancels from their differences."""
        x, knots = (-x, -self.knots[::-1]) if self._mirrored.any() else (x, self.knots)
        knots, end = knots[:-1], knots[-1]
        width = self._difference(end, knots)
        within = self._truncated_cubes(np.minimum(x, end), knots) * width.reciprocal()
        return within + self._difference(x, end).positive_part() * width * 3.0


def basis_matrix(model: Any, x: Any, at: Any = None) -> Matrix:
    """The columns of a model's textbook basis, to which its coefficients refer.

    Args:
        model: Least squares, ridge, a polynomial, a step function or a regression spline.
        x: The training inputs, which place any knots that are given as a count.
        at: The points at which to evaluate the basis, by default x.

    Returns:
        A row for each point. The columns are in the order of ``fit(...).coef``, the constant first.

    Example:
        >>> import bothways as bw
        >>> bw.theory.basis_matrix(bw.Polynomial(2), [1, 2, 3], at=5).tolist()
        [[1.0, 5.0, 25.0]]
    """
    if not isinstance(model, LinearModel):
        raise TypeError(f"{model!r} has no basis; least squares, ridge and basis models have one.")
    x, labels = inputs.as_matrix(inputs.features("x", x)), inputs.labels(x)
    require_shape(model, *x.shape)
    columns = x if at is None else inputs.points("at", at, x.shape[1], labels)
    if (basis := model.basis) is not None:
        knots = place(basis, np.sort(x[:, 0]))
        require_defined(basis, knots, x[:, 0])
        columns = Expansion(basis, knots).columns(columns).hi
    return np.c_[np.ones((len(columns), int(model.intercept))), columns]
