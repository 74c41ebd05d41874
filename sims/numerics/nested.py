"""Ridge on the leading columns of one matrix, for many widths, from a few Cholesky factors.

Inputs are held by columns: ``x`` is (sets, designs, columns, rows), and the points ``at`` are
(sets, 1, columns, points). NumPy has no stacked triangular solve, so ``_factors`` and ``_solve``
hand LAPACK the matrices of a stack in turn. Everything keeps the precision of ``x``.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from bothways.inputs import Array, Indices, Matrix


class NestedFits:
    """The fits at increasing ``sizes``, each as an update of the one before.

    A set's designs share their first ``start`` columns, which are fitted through their kernel.
    Then, as in Gram and Schmidt's method, what is left of each later column by the fit to all
    those before it is a step, and a fit takes its multiple of each step off its errors. The caller
    answers for the conditioning, because these are normal equations.
    """

    def __init__(self, x: Array, at: Array, sizes: Indices, lam: float, start: int) -> None:
        self.lam, self.edges = lam, np.r_[0, sizes - start]
        first, rest = x[:, :1, :start], x[:, :, start : sizes[-1]]
        self.kernels = _factors(first.mT, lam) if start else []
        self.weights = self._left(at[:, :, :start].mT @ first) / lam if start else None
        white = _solve(self.kernels, rest.copy())
        factors = _factors(white, lam)
        missed = self._missed(rest, at[:, :, start : sizes[-1]])
        self.steps = _solve(factors, _solve(self.kernels, white, back=True), across=True)
        self.steps_at = _solve(factors, missed, across=True)

    def errors(self, truth: Array, noise: Array, truth_at: Array) -> tuple[Array, Array, Array]:
        """The errors of fitting each response ``truth + noise``, at each size.

        They are the fit's shortfall from ``truth_at``, its residual sum of squares, and the
        noise's product with its own fit. ``noise`` is (sets, 1, responses, rows), ``truth`` is
        (sets, designs, 1, rows), and the results start with (sets, designs, responses, sizes).
        """
        multiples, left = noise @ self.steps.mT / self.lam, self._left(noise)
        gains = np.add.reduceat(multiples**2, self.edges[:-1], axis=3).cumsum(axis=3)
        own = np.vecdot(noise, noise - left)[..., None] + self.lam * gains
        multiples += truth @ self.steps.mT / self.lam
        left = left + self._left(truth)
        short, rss = self._missed(truth + noise, truth_at), np.empty_like(own)
        missed = np.empty((*own.shape, short.shape[3]), short.dtype)
        for index, (low, high) in enumerate(pairwise(self.edges)):
            left -= multiples[..., low:high] @ self.steps[:, :, low:high]
            short -= multiples[..., low:high] @ self.steps_at[:, :, low:high]
            missed[:, :, :, index], rss[..., index] = short, np.vecdot(left, left)
        return missed, rss, own

    def _left(self, y: Array) -> Array:
        """The residuals of the fit to the first columns."""
        return _solve(self.kernels, _solve(self.kernels, y.copy()), back=True)

    def _missed(self, y: Array, y_at: Array) -> Array:
        """Its errors at the points."""
        if self.weights is None:
            return np.broadcast_to(y_at, (*y.shape[:3], y_at.shape[3])).copy()
        return y_at - y @ self.weights.mT


def _factors(vectors: Array, lam: float) -> list[Matrix]:
    """Of the vectors' Gram matrices over ``lam``, plus 1.

    Adding ``lam`` itself to a far larger diagonal would round it the same way in every draw.
    """
    syrk, potrf = get_blas_funcs("syrk", [vectors]), get_lapack_funcs("potrf", [vectors])
    factors = []
    for index in np.ndindex(vectors.shape[:2]):
        each = vectors[index]
        by_rows = each.flags.c_contiguous
        gram = syrk(1 / lam, each.T if by_rows else each, trans=by_rows, lower=1)
        gram.T.reshape(-1)[:: len(gram) + 1] += 1
        factor, failed = potrf(gram, lower=1, clean=0, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("The penalised Gram matrix is not positive definite.")
        factors.append(factor)
    return factors


def _solve(factors: list[Matrix], stack: Array, back: bool = False, across: bool = False) -> Array:
    """Divide each factor's share of ``stack`` by it, in place: along the last axis, or across."""
    trsm, stack = get_blas_funcs("trsm", [stack]), np.ascontiguousarray(stack)
    shares = stack.reshape(len(factors) or 1, -1, stack.shape[-1])
    for factor, each in zip(factors, shares, strict=False):
        trsm(1, factor, each.T, side=across, lower=1, trans_a=back != across, overwrite_b=1)
    return stack
