"""An SVD whose small singular values are as accurate as its large ones.

A floating-point SVD gets a direction wrong by the rounding error of the columns that make it up.
Where that matters, the columns are rotated onto the singular vectors in extended precision and
factorised again. The rotated columns are nearly orthogonal, so rounding them to floats does less
harm: each such pass takes about 15 digits off the condition number. Every result carries a bound on
its error, so that a caller can refuse a fit that would be inaccurate.

Extended precision is slow, so for polynomials and splines the n rows are first condensed to a few,
and only those are computed in it.
"""

from dataclasses import dataclass
from functools import cached_property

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
    q: sparse.csr_array
    r: sparse.csr_array

    @cached_property
    def ones(self) -> Vector:
        """qᵀ times the constant 1."""
        return self.r @ np.ones(len(self.nodes))

    def mean(self, columns: Extended) -> Extended:
        """The mean over the rows of x, of columns given at the nodes."""
        shares = self.ones @ self.r / self.q.shape[0]
        # The second pass averages the deviations from the first, in which no digits are lost.
        rough = shares @ columns.hi
        return extended(rough) + shares @ ((columns.hi - rough) + columns.lo)


def uncondensed(x: Matrix) -> Condensed:
    """Every row as its own node, for features that follow no polynomial."""
    identity = sparse.eye_array(len(x), format="csr")
    return Condensed(x, identity, identity)


def condensed(x: Vector, knots: Vector, degree: int) -> Condensed:
    """The rows x (n,), for functions that are polynomials of this degree between the knots.

    Within a bin, such a function is fixed by its values at degree + 1 nodes: f(x) = L·f(nodes),
    where L holds the Lagrange polynomials. q and r are the QR factors of each bin's L, along the
    diagonal.
    """
    order = np.argsort(x)
    bins = [part for part in np.split(x[order], np.searchsorted(x[order], knots)) if len(part)]
    nodes, lagrange = zip(*(leja_interpolation(part, degree) for part in bins), strict=True)
    q, r = zip(*map(np.linalg.qr, lagrange), strict=True)
    # One sparse array among the blocks makes the result an array and not a matrix.
    whole_q, whole_r = (sparse.block_diag([sparse.coo_array(a), *b], "csr") for a, *b in (q, r))
    return Condensed(np.concatenate(nodes)[:, None], whole_q[np.argsort(order)], whole_r)


def leja_interpolation(x: Vector, degree: int) -> tuple[Vector, Matrix]:
    """Up to degree + 1 nodes among the sorted x, and their Lagrange polynomials (len(x), nodes).

    Each node is the x with the largest product of distances to the nodes before it, which is Leja's
    order (Reichel 1990, "Newton interpolation at Leja points"). That keeps the Lagrange polynomials
    small at every x, however the x cluster. There are fewer nodes only if there are fewer distinct
    x.
    """
    nodes, lagrange = [x[0]], np.ones((1, len(x)))
    newton = x - x[0]
    while len(nodes) <= degree and newton.any():
        farthest = np.abs(newton).argmax()
        newton, node = newton / newton[farthest], x[farthest]
        lagrange = np.vstack([lagrange * (x - node) / (np.c_[nodes] - node), newton])
        nodes.append(node)
        newton = newton * (x - node)
    return np.array(nodes), lagrange.T


MAX_FULL_COLUMNS = 1000
"""With more columns than this and than rows, there is one pass and no basis of the null space."""
_MAX_PASSES = 6
"""Two or three passes use up the digits of ``Extended``; this only ensures that the loop ends."""
_HARMLESS_CONDITION = 1e3
"""A singular value this much smaller than the columns that make it up still has 13 digits."""


@dataclass(frozen=True)
class _Pass:
    """One change of coordinates: subtract ``centre``, which leaves norms ``sizes``; times ``v``."""

    centre: Extended
    sizes: Vector
    v: Matrix


@dataclass(frozen=True)
class Svd:
    """The centred columns are u·diag(d)·vᵀ. Every array has one entry or column per direction.

    ``u`` has a row for each node. ``error`` bounds the error in ``d``. A direction is not ``kept``
    if ``d`` is below its ``floor``, the rounding in the columns that make it up. ``passes`` lets
    new rows be rotated as accurately as the training rows were.
    """

    u: Matrix
    d: Vector
    v: Matrix
    error: Vector
    floor: Vector
    kept: np.ndarray
    passes: list[_Pass]

    def coordinates(self, columns: Extended, constant: Extended | None = None) -> Matrix:
        """(columns − centre)·v, for any rows; ``constant`` is their intercept column, if not 1."""

        def centred(columns: Extended, step: _Pass) -> Extended:
            return columns - (step.centre if constant is None else step.centre * constant)

        *earlier, last = self.passes
        for step in earlier:
            columns = centred(columns, step).times(step.v, step.sizes)
        return centred(columns, last).hi @ last.v


def factorise(
    columns: Extended,
    rows: Condensed,
    *,
    centred: bool,
    error: Vector | float = 0.0,
    rounding: Vector | float = 0.0,
) -> Svd:
    """The SVD of ``rows.r @ columns``, where ``columns`` are given at the nodes of ``rows``.

    For each column, in norm: ``error`` is what computing it may have cost, beyond its storage, and
    ``rounding`` is how much of it is no information. Passes repeat until no direction that is kept
    comes from the cancellation of much larger columns.
    """
    height, width = columns.hi.shape
    stored_error = error + EXTENDED_EPS * column_norms(rows.r @ columns.hi)
    v: Matrix = np.empty(0)
    passes: list[_Pass] = []
    while True:
        centre = rows.mean(columns) if centred else extended(np.zeros(width))
        columns = columns - centre
        matrix = rows.r @ columns.hi
        sizes = column_norms(matrix)
        u, d, rotation, magnitude = _float_svd(matrix, sizes)
        v = v @ rotation if passes else rotation
        passes.append(_Pass(centre, sizes, rotation))
        floor = (rounding + stored_error) @ np.abs(v)
        # A direction stays while its error leaves it a chance of being above the floor. Centring
        # takes one from the rank.
        kept = (d + EPS * magnitude > floor) & (np.arange(len(d)) < height - centred)
        settled = (magnitude <= _HARMLESS_CONDITION * d)[kept].all()
        if settled or len(d) < width or len(passes) == _MAX_PASSES:
            return Svd(u, d, v, EPS * magnitude + stored_error @ np.abs(v), floor, kept, passes)
        columns = columns.times(rotation, sizes)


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


def _jacobi_svd(matrix: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """LAPACK's one-sided Jacobi SVD (Drmač and Veselić 2008), of a matrix that is not wide.

    It is slower than the usual SVD, but no scaling of the columns costs it accuracy.
    """
    d, u, v, scaling, _, failed = linalg.lapack.dgejsv(matrix, joba=0, jobr=0, jobp=0)
    if failed:
        raise np.linalg.LinAlgError("The SVD did not converge; rescale the columns of x.")
    return u, d * (scaling[0] / scaling[1]), v
