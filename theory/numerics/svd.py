"""An SVD whose small singular values are as accurate as its large ones.

A floating-point SVD gets a direction wrong by the rounding error of the columns that make it up.
Where that matters, the columns are rotated onto the singular vectors in extended precision and
factorised again. The rotated columns are nearly orthogonal, so rounding them to floats does less
harm: each such pass takes about 15 digits off the condition number. Every result carries a bound on
its error, so that a caller can refuse a fit that would be inaccurate.

Extended precision is slow, so for polynomials and splines the n rows are first condensed to a few,
and only those are computed in it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from bothways.inputs import Matrix, Vector
from bothways.theory.numerics import EPS, column_norms
from bothways.theory.numerics.extended import EXTENDED_EPS, Extended, extended


@dataclass(frozen=True)
class Condensed:
    """The n rows of x, reduced without loss to k of them, the ``nodes`` (k, p).

    For every function f in the basis, f(x) = q·r·f(nodes), where q (n, k) has orthonormal columns
    and r (k, k) is well conditioned. So the basis at x has the singular values and right singular
    vectors of r·f(nodes), and q carries the left singular vectors back to the n rows.
    """

    nodes: Matrix
    q: Any
    r: Any

    @cached_property
    def ones(self) -> Vector:
        """qᵀ times the constant 1."""
        return self.r @ np.ones(len(self.nodes))

    def mean(self, columns: Extended) -> Extended:
        """The mean over the rows of x, of columns given at the nodes."""
        shares = self.ones @ self.r / self.q.shape[0]
        # The second pass averages the deviations from the first, in which no digits are lost.
        rough = shares @ columns.hi
        return extended(rough) + shares @ columns.less(extended(rough))


@dataclass(frozen=True)
class _Identity:
    """An identity matrix, by which a product costs nothing."""

    shape: tuple[int, int]
    T = property(lambda self: self)
    __array_ufunc__ = None  # An array on the left then defers to ``__rmatmul__``.

    def __matmul__(self, other: Matrix) -> Matrix:
        return other

    __rmatmul__ = __matmul__


def uncondensed(x: Matrix) -> Condensed:
    """Every row as its own node, for features that follow no polynomial."""
    identity = _Identity((len(x), len(x)))
    return Condensed(x, identity, identity)


def condensed(x: Vector, knots: Vector, degree: int) -> Condensed:
    """The rows x (n,), for functions that are polynomials of this degree between the knots.

    Within a bin, such a function is fixed by its values at degree + 1 nodes: f(x) = L·f(nodes),
    where L holds the Lagrange polynomials. q and r are the QR factors of each bin's L, along the
    diagonal.
    """
    bin_of = np.searchsorted(knots, x, "right").astype(np.min_scalar_type(len(knots)))
    order = np.argsort(bin_of, kind="stable")  # Small integers get a radix sort.
    bins = [part for part in np.split(x[order], np.bincount(bin_of).cumsum()) if len(part)]
    nodes, lagrange = zip(*(leja_interpolation(part, degree) for part in bins), strict=True)
    r = list(map(triangle, lagrange))
    # L is well conditioned, so dividing it by r is as good as applying the reflections.
    q = [own @ np.linalg.inv(factor) for own, factor in zip(lagrange, r, strict=True)]
    if len(bins) == 1:
        return Condensed(nodes[0][:, None], q[0], r[0])
    # One sparse array among the blocks makes the result an array and not a matrix.
    whole_q, whole_r = (sparse.block_diag([sparse.coo_array(a), *b], "csr") for a, *b in (q, r))
    return Condensed(
        np.concatenate(nodes)[:, None], whole_q[np.argsort(order, kind="stable")], whole_r
    )


def leja_interpolation(x: Vector, degree: int) -> tuple[Vector, Matrix]:
    """Up to degree + 1 nodes among x, and their Lagrange polynomials (len(x), nodes).

    Each node is the x with the largest product of distances to the nodes before it, which is Leja's
    order (Reichel 1990, "Newton interpolation at Leja points"). That keeps the Lagrange polynomials
    small at every x, however the x cluster. There are fewer nodes only if there are fewer distinct
    x.
    """
    nodes, lagrange = [x.min()], np.ones((degree + 1, len(x)))
    newton = x - nodes[0]
    while len(nodes) <= degree and newton.any():
        farthest = np.abs(newton).argmax()
        earlier, offsets = lagrange[: len(nodes)], x - x[farthest]
        earlier *= offsets
        earlier /= np.subtract(nodes, x[farthest])[:, None]
        newton = np.divide(newton, newton[farthest], out=lagrange[len(nodes)]) * offsets
        nodes.append(x[farthest])
    return np.array(nodes), lagrange[: len(nodes)].T


MAX_FULL_COLUMNS = 1000
"""With more columns than this and than rows, there is one pass and no basis of the null space."""
_MAX_PASSES = 6
"""Two or three passes use up the digits of ``Extended``; this only ensures that the loop ends."""
_HARMLESS_CONDITION = 1e3
"""A singular value this much smaller than the columns that make it up still has 13 digits."""
_LEAST_EIGENVALUE = 0.02
"""Of a Gram matrix with unit diagonal. Its Cholesky factor then errs by at most 50 roundings."""
_BLOCK_ROWS = 512
"""A tall matrix is reduced in blocks of this many rows, which stay in the processor's cache."""


@dataclass(frozen=True)
class _Pass:
    """One change of coordinates: subtract ``centre``, which leaves norms ``sizes``; times ``v``."""

    centre: Extended
    sizes: Vector
    v: Matrix


@dataclass(frozen=True)
class Svd:
    """The centred columns times v are u·diag(d). Every array has an entry or column per direction.

    v is orthogonal, but for any factors by which the columns were scaled, which are in its rows.
    u has a row for each node. It is kept as the product ``span @ mix``, since a fit to many rows
    never needs it whole. ``error`` bounds the error in ``d``. A direction is not ``kept``
    if ``d`` is below its ``floor``, the rounding in the columns that make it up. ``passes`` lets
    new rows be rotated as accurately as the training rows were.
    """

    span: Matrix
    mix: Matrix
    d: Vector
    v: Matrix
    error: Vector
    floor: Vector
    kept: np.ndarray
    passes: list[_Pass]

    @property
    def u(self) -> Matrix:
        """For the directions that are kept."""
        return self.span @ self.mix[:, self.kept]

    def coordinates(self, columns: Extended, constant: Extended | None = None) -> Matrix:
        """(columns − centre)·v, for any rows; ``constant`` is their intercept column, if not 1."""

        return self.centred(columns, constant) @ self.passes[-1].v

    def centred(self, columns: Extended, constant: Extended | None = None) -> Matrix:
        """The same before the last pass's rotation, which is accurate in floats."""

        def centre(step: _Pass) -> Extended:
            return step.centre if constant is None else step.centre * constant

        for step in self.passes[:-1]:
            columns = (columns - centre(step)).times(step.v, step.sizes)
        return columns.less(centre(self.passes[-1]))


def factorise(
    columns: Extended,
    rows: Condensed,
    *,
    centred: bool,
    factors: Vector | None = None,
    error: Vector | float = 0.0,
    rounding: Callable[[Vector, Vector], Vector] | None = None,
) -> Svd:
    """The SVD of ``rows.r @ columns``, where ``columns`` are given at the nodes of ``rows``.

    Any ``factors`` scale the columns first. For each column as given, in norm: ``error`` is what
    computing it may have cost, beyond its storage, and ``rounding(norm, centred norm)`` is how much
    of it is no information. Passes repeat until no direction that is kept comes from the
    cancellation of much larger columns.
    """
    height, width = columns.hi.shape
    norms = column_norms(rows.r @ columns.hi)
    stored_error = error + EXTENDED_EPS * norms
    v: Matrix = np.empty(0)
    passes: list[_Pass] = []
    while True:
        centre = rows.mean(columns) if centred else extended(np.zeros(width))
        matrix = rows.r @ columns.less(centre)
        sizes = column_norms(matrix)
        if factors is None or passes:
            span, mix, d, rotation, magnitude = _tall_svd(matrix, sizes)
        else:
            span, mix, d, rotation, magnitude = _tall_svd(matrix * factors, sizes * factors)
            rotation = factors[:, None] * rotation
        v = v @ rotation if passes else rotation
        passes.append(_Pass(centre, sizes, rotation))
        floor = ((rounding(norms, passes[0].sizes) if rounding else 0) + stored_error) @ np.abs(v)
        # A direction stays while its error leaves it a chance of being above the floor. Centring
        # takes one from the rank.
        kept = (d + EPS * magnitude > floor) & (np.arange(len(d)) < height - centred)
        settled = (magnitude <= _HARMLESS_CONDITION * d)[kept].all()
        if settled or len(d) < width or len(passes) == _MAX_PASSES:
            bound = EPS * magnitude + stored_error @ np.abs(v)
            return Svd(span, mix, d, v, bound, floor, kept, passes)
        columns = (columns - centre).times(rotation, sizes)


def _tall_svd(matrix: Matrix, sizes: Vector) -> tuple[Matrix, Matrix, Vector, Matrix, Vector]:
    """``_float_svd``, with u as two factors. For many rows they are the matrix itself and v/d.

    The triangle of its QR has the same d and v. The error of that u is the rounding over d, as from
    any SVD, and it spares the reflections, which would take most of the time.
    """
    if len(matrix) <= 4 * max(_BLOCK_ROWS, len(sizes)):
        u, d, v, magnitude = _float_svd(matrix, sizes)
        return u, np.eye(len(d)), d, v, magnitude
    _, d, v, magnitude = _float_svd(triangle(matrix), sizes)
    lengths = np.maximum(d, EPS * magnitude)
    return matrix, v / np.where(lengths > 0, lengths, 1), d, v, magnitude


def _float_svd(matrix: Matrix, sizes: Vector) -> tuple[Matrix, Vector, Matrix, Vector]:
    """u, d, v and, for each direction, the size to which its rounding error is proportional."""
    height, width = matrix.shape
    if width > max(height, MAX_FULL_COLUMNS):
        u, d, vt = np.linalg.svd(matrix, full_matrices=False)
        return u, d, vt.T, np.full_like(d, d[0])
    # The usual SVD errs in proportion to the largest column, which here costs at most 2 digits.
    if sizes.max(initial=0) <= 100 * sizes.min(initial=np.inf):
        u, d, vt = np.linalg.svd(matrix, full_matrices=width > height)
        v = vt.T
        if width > height:
            u, d = np.pad(u, ((0, 0), (0, width - height))), np.pad(d, (0, width - height))
    else:
        u, d, v = _jacobi_svd(np.pad(matrix, ((0, max(width - height, 0)), (0, 0))))
    return u[:height], d, v, column_norms(sizes[:, None] * v)


def triangle(matrix: Matrix) -> Matrix:
    """R of a tall matrix's QR.

    Where the columns are far from collinear, that is the Cholesky factor of their Gram matrix.
    Elsewhere it comes from the triangles of blocks of rows (Demmel and others 2012, TSQR).
    """
    with np.errstate(all="raise"), suppress(FloatingPointError, np.linalg.LinAlgError):
        gram = matrix.T @ matrix
        np.linalg.cholesky(gram - np.diag(_LEAST_EIGENVALUE * gram.diagonal() + 1e-280))
        return np.linalg.cholesky(gram).T
    parts = np.array_split(matrix, 1 + len(matrix) // max(_BLOCK_ROWS, 16 * matrix.shape[1]))
    return np.asarray(np.linalg.qr(np.vstack([np.linalg.qr(part, "r") for part in parts]), "r"))


def _jacobi_svd(matrix: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """LAPACK's one-sided Jacobi SVD (Drmač and Veselić 2008), of a matrix that is not wide.

    It is slower than the usual SVD, but no scaling of the columns costs it accuracy.
    """
    d, u, v, scaling, _, failed = linalg.lapack.dgejsv(matrix, joba=0, jobr=0, jobp=0)
    if failed:
        raise np.linalg.LinAlgError("The SVD did not converge; rescale the columns of x.")
    return u, d * (scaling[0] / scaling[1]), v
