"""Stacks of least-squares problems, each solved by the fastest method that is accurate for it.

A simulation fits thousands of small training sets, so NumPy is handed them as one *stack*, whose
first axis counts the sets. A design matrix is held by columns, (sets, columns, rows), so that each
column is contiguous.

No solver may lose digits unnoticed. The normal equations square the condition number, so they serve
only where it is small. QR takes the other matrices, and pivoted QR those that may lack full rank.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, get_blas_funcs, qr

from bothways.inputs import Array, Flags, Matrix
from bothways.spec import UndeterminedFit

EPS = float(np.finfo(float).eps)

MAX_GRAM_CONDITION = 1e5
"""Normal equations lose this factor of accuracy at most, which leaves eleven digits."""

LONE_INFLATION = 4
"""A single matrix takes normal equations only up to this mean variance inflation factor."""

MIN_PIVOT = 1e-10
"""A column closer than this to the span of the others leaves too few digits in any solve."""


def mT(stack: Array) -> Array:
    """Each matrix of a stack, transposed. NumPy has an attribute of this name only from 2.0."""
    return stack.swapaxes(-1, -2)


def inner(a: Array, b: Array) -> Array:
    """Inner products along the last axis, with the other axes broadcast."""
    return np.einsum("...i,...i->...", a, b)


def slices(count: int, step: int) -> list[slice]:
    """``range(count)`` in runs of ``step``, or of 1 if that is 0, to bound the size of an array."""
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


@dataclass(frozen=True)
class Inverse:
    """Pseudo-inverses in two factors: the coefficients for ``y`` are ``left @ (right @ y)``.

    ``left`` is (sets, columns, columns) and ``right`` (sets, columns, rows). ``null`` projects
    on the directions that the data leave free, and is None if there are none. ``in_order`` says
    that no column was pivoted, so that leading factors belong to leading columns.
    """

    left: Array
    right: Array
    null: Array | None = None
    in_order: bool = False


def invert(columns: Array, resolution: Callable[[], float] = lambda: EPS) -> Inverse:
    """By the normal equations where they are well conditioned, and by QR elsewhere.

    ``resolution()`` is the relative error already in the columns; dependence within it is exact.
    Only QR asks for it, as finding it takes as long as the normal equations do.
    """
    # A fixed design serves every draw, so its rounding would not average out.
    limit = MAX_GRAM_CONDITION if len(columns) > 1 else LONE_INFLATION * columns.shape[1]
    left, poor = gram_inverse(columns @ mT(columns), limit)
    if not poor.any():
        return Inverse(left, columns)
    stable = orthogonalise(columns[poor], resolution())
    right, null = columns.copy(), None
    left[poor], right[poor] = stable.left, stable.right
    if stable.null is not None:
        null = np.zeros_like(left)
        null[poor] = stable.null
    return Inverse(left, right, null)


def gram_inverse(gram: Array, limit: float = MAX_GRAM_CONDITION) -> tuple[Array, Flags]:
    """Inverses of stacked Gram matrices, and which are too poorly conditioned to use."""
    try:
        inverse = np.linalg.inv(gram)
    except np.linalg.LinAlgError:
        return np.zeros_like(gram), np.ones(len(gram), dtype=bool)
    # The sum of the variance inflation factors is the condition number of the unit-scaled
    # matrix, to within a factor of its size.
    inflation = np.abs(np.einsum("sii,sii->si", gram, inverse)).sum(axis=1)
    return inverse, ~(inflation < limit)


def orthogonalise(columns: Array, resolution: float = EPS) -> Inverse:
    """By Householder QR, so that the rows of ``right`` are orthonormal or zero."""
    sets, width, rows = columns.shape
    lengths = np.linalg.norm(columns, axis=2, keepdims=True)
    lengths[lengths == 0] = 1
    unit = columns / lengths
    # With columns of length 1, a pivot is a column's distance from the span of those before it.
    # Below ``negligible`` it is rounding error, and above ``clear`` it is safely real.
    negligible = min(16 * max(resolution, EPS * np.sqrt(rows)), 1e-6)
    clear = 100 * max(negligible, MIN_PIVOT)

    if rows < width:
        left, right = np.zeros((sets, width, width)), np.zeros_like(unit)
        doubtful = np.ones(sets, dtype=bool)
    else:
        q, r = np.linalg.qr(mT(unit))
        doubtful = (np.abs(np.diagonal(r, axis1=1, axis2=2)) < clear).any(axis=1)
        r[doubtful] = np.eye(width)
        left, right = np.linalg.inv(r), mT(q)
        # Without pivoting, a near dependence may show only as a large entry of the inverse.
        doubtful |= np.abs(left).max(axis=(1, 2), initial=0) > 1 / clear
        left /= lengths
    if not doubtful.any():
        return Inverse(left, right, in_order=True)

    null = np.zeros_like(left)
    for index in np.flatnonzero(doubtful):  # LAPACK pivots one matrix at a time.
        left[index], right[index], null[index] = _pivoted(unit[index], lengths[index], negligible)
    return Inverse(left, right, null if null.any() else None)


def _pivoted(unit: Matrix, lengths: Matrix, negligible: float) -> tuple[Matrix, Matrix, Matrix]:
    """The factors and null projector of one matrix that may not have full rank."""
    width = len(unit)
    q, r, order = qr(unit.T, mode="economic", pivoting=True)
    pivots = np.abs(np.diag(r))
    rank = int((pivots > negligible).sum())
    if rank and pivots[rank - 1] < MIN_PIVOT:
        raise UndeterminedFit(
            "The features are so nearly collinear that a fit would keep no reliable digits; "
            "centre x, drop a column, or use a smaller model."
        )
    left, right = np.zeros((width, width)), np.zeros_like(unit)
    leading = np.linalg.inv(r[:rank, :rank])
    left[order[:rank], :rank], right[:rank] = leading, q.T[:rank]
    # A basis of the null space: each dependent column, less its fit by the leading ones.
    free = np.zeros((width, width - rank))
    free[order] = np.vstack([-leading @ r[:rank, rank:], np.eye(width - rank)])
    # Rounding left in a column that takes no part would be magnified by a small length.
    free[np.abs(free) < negligible] = 0
    free = np.linalg.qr(free / lengths).Q
    null = free @ free.T
    left /= lengths
    # Projecting the null space out gives the solution of smallest norm.
    return left - null @ left, right, null


def cholesky_factors(matrices: Iterable[Matrix], shift: float) -> list[Matrix]:
    """The lower factor of each matrix + shift·I. It takes the place of one in Fortran's order."""
    factors = []
    for each in matrices:
        np.einsum("ii->i", each)[:] += shift
        factors.append(cho_factor(each, lower=True, overwrite_a=True, check_finite=False)[0])
    return factors


def solve_triangular(
    factors: list[Matrix], stack: Array, back: bool = False, across: bool = False
) -> Array:
    """Divide each factor's share of ``stack`` by it, in place: along the last axis, or across.

    ``back`` divides by the transpose. NumPy has no stacked triangular solve, so BLAS gets each
    matrix in turn.
    """
    trsm, stack = get_blas_funcs("trsm", [stack]), np.ascontiguousarray(stack)
    shares = stack.reshape(len(factors) or 1, -1, stack.shape[-1])
    for factor, each in zip(factors, shares, strict=False):
        trsm(1, factor, each.T, side=across, lower=1, trans_a=back != across, overwrite_b=1)
    return stack
