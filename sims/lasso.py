"""The lasso, solved on any design. A solution counts only if it meets the optimality conditions.

With columns and responses scaled to length 1, column j has a penalty of its own, tⱼ. Then b is
optimal exactly if the residual's product with column j is tⱼ·sign(bⱼ), or within ±tⱼ where bⱼ = 0.
These are the Karush–Kuhn–Tucker conditions, and every solution is checked against them.

So the fast method only has to guess well. It guesses the signs of b for many problems at once, and
the signs give b by one linear solve. A problem whose guesses all fail goes to an exact solver.
Throughout, ``xty`` holds the columns' products with each response, and ``gram`` with each other.
"""

import copy
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
from scipy.optimize import nnls

from bothways.inputs import Array, Flags, Matrix, Vector
from bothways.sims.models import FITS, WORK_CELLS
from bothways.sims.regression import NormalisedFits
from bothways.sims.solvers import mT, slices
from bothways.sims.tail_index import columns_index, scaling_index
from bothways.spec import Lasso, RandomDesign, UndeterminedFit

TOLERANCE = 1e-12
"""On the optimality conditions, for the guesses. The exact solver is allowed 100 times as much."""

FEW = 4
"""Up to this many problems are quicker to solve one at a time, if they fit the working set."""

WORKING_SET = 32
"""The columns with which the exact solver starts."""

MAX_CONDITION = 1e6
"""With a Gram matrix worse than this, a guess would seldom meet the tolerance."""

STEPS = (14, 0, 0, 32, 0, 0, 128, 0, 0)
"""The gradient steps before each guess; with none, the last guess is corrected."""


class LassoFits(NormalisedFits):
    @staticmethod
    def tail_index(model: Any, design: RandomDesign, rows: int, at: Matrix | None) -> float:
        columns = 0 if model.lam else design.p
        return min(columns_index(model, design, rows, columns), scaling_index(model, design, rows))

    def __init__(self, model: Lasso, x: Array) -> None:
        super().__init__(model, x)
        # Where a solution need not be unique, the exact solver always picks among them.
        wide = x.shape[2] + model.intercept > x.shape[1]
        self._uncentred, self._lams = False, np.array([[model.lam]])
        self._gram = None if wide or not model.lam else self._unit_gram()
        if self._gram is not None and len(x) == 1 and np.linalg.cond(self._gram) > MAX_CONDITION:
            self._gram = None

    @np.errstate(over="ignore", invalid="ignore")
    def _unit_gram(self) -> Array:
        """The Gram matrix of the centred columns, scaled to length 1.

        Where the columns lie near 0, XᵀX − n·x̄x̄ᵀ loses at most a digit, and x need never be
        centred: a centred response has the same products with either.
        """
        x, rows = self.x, self.x.shape[1]
        gram, means = mT(x) @ x, mT(np.full((1, rows), self.model.intercept / rows) @ x)
        squares = np.einsum("sii->si", gram)[..., None]
        if ((rows * means**2 < 0.9 * squares) & (squares > 1e-200) & (squares < 1e200)).all():
            self._uncentred, self.middle = True, means
            self.lengths = np.sqrt(squares - rows * means**2)
            gram -= np.einsum("si,sj->sij", rows * means[..., 0], means[..., 0])
        else:
            gram = self.centred @ mT(self.centred)
        gram *= np.einsum("si,sj->sij", *[1 / self.lengths[..., 0]] * 2)
        return gram

    def path(self, y: Vector, lams: Vector) -> Matrix:
        """The coefficients for one data set, with a row for each of these penalties above 0.

        The penalties are solved side by side as responses are, and share one pass over the rows.
        """
        fits = copy.copy(self)
        fits._lams, fits._last = lams[:, None], None
        return fits.coefficients(y[None, :, None])[0].T

    def solve(self, y: Array, y_lengths: Array) -> Array:
        columns = self.x if self._uncentred else mT(self.centred)
        # No product of two vectors of length 1 is above 1, so any greater penalty acts alike.
        with np.errstate(over="ignore"):
            penalties = self._lams / y_lengths / mT(self.lengths / self.scales)
        sets, responses, p = penalties.shape
        xty = np.broadcast_to(y @ columns / mT(self.lengths), penalties.shape).reshape(-1, p)
        penalties = np.minimum(penalties, 2).reshape(-1, p)
        slopes, unsolved = np.zeros_like(xty), np.ones(len(xty), dtype=bool)
        if len(xty) > FEW * (p <= WORKING_SET) and (gram := self._gram) is not None:
            gram = gram if 1 in (sets, responses) else gram.repeat(responses, axis=0)
            step = len(xty) if sets > 1 else max(WORK_CELLS // (8 * p * p), FEW + 1)
            for part in slices(len(xty), step):
                slopes[part], unsolved[part] = _guessed(gram, xty[part], penalties[part])
        for stack, indices in groupby(np.flatnonzero(unsolved).tolist(), lambda i: i // responses):
            if sets == 1 and self._gram is not None:
                root = np.linalg.cholesky(self._gram[0]).T
            else:
                unit = (self.x[stack] - self.middle[stack].T) / self.lengths[stack].T
                root = np.asarray(np.linalg.qr(unit, mode="r")) if len(unit) > 2 * p else unit
            for index in indices:
                slopes[index] = _exact(self.model, root, xty[index], penalties[index])
        # A column that lies exactly at its threshold is left with a slope that is only rounding.
        return slopes * (np.abs(slopes) > TOLERANCE)


def _guessed(gram: Array, xty: Matrix, penalties: Matrix) -> tuple[Matrix, Flags]:
    """Gradient steps guess the signs, and the signs give a linear system.

    A wrong guess shows which signs to change, and one that stays wrong takes more steps. ``gram``
    is one matrix for all the problems, or one for each. Also says which are unsolved.
    """
    slopes, unsolved = np.zeros_like(xty), np.ones(len(xty), dtype=bool)
    places, b, signs = np.arange(len(xty)), slopes.copy(), slopes
    for steps in STEPS:
        if steps:
            signs = np.sign(b := _descended(gram, xty, penalties, b, steps))
        found = _given_signs(gram, xty, penalties, signs)
        products = xty - _times(gram, found)
        wrong = ~_optimal(products, found, penalties, TOLERANCE)
        slopes[places], unsolved[places] = found, wrong
        if wrong.sum() <= FEW * (xty.shape[1] <= WORKING_SET):
            break
        entering = np.sign(products) * (np.abs(products) > penalties)
        signs = np.where(signs == 0, entering, signs * (signs * found > 0))
        b, signs, xty, penalties = (each[wrong] for each in (b, signs, xty, penalties))
        places = places[wrong]
        gram = gram if len(gram) == 1 else gram[wrong]
    return slopes, unsolved


def _descended(gram: Array, xty: Matrix, penalties: Matrix, b: Matrix, steps: int) -> Matrix:
    """Proximal gradient steps from b, with Nesterov's momentum, as in FISTA."""
    # No eigenvalue is above the largest absolute row sum, and steps are stable up to 4/3 over it.
    rate = 1.3 / np.maximum((np.abs(gram) @ np.ones(gram.shape[1])).max(axis=1, keepdims=True), 1)
    ahead, high, low = b, rate * penalties, -rate * penalties
    for step in range(steps):
        moved = ahead + rate * (xty - _times(gram, ahead))
        moved -= np.minimum(np.maximum(moved, low), high)  # The soft threshold.
        ahead, b = moved + step / (step + 3) * (moved - b), moved
    return b


def _times(gram: Array, b: Matrix) -> Matrix:
    return b @ gram[0] if len(gram) == 1 else (b[:, None] @ gram)[:, 0]


def _given_signs(gram: Array, xty: Matrix, penalties: Matrix, signs: Matrix) -> Matrix:
    """The stationary point with the zeros of ``signs``, were the others' signs right."""
    (count, p), width = signs.shape, max(int(np.count_nonzero(signs, axis=1).max()), 1)
    places, each = (signs == 0).argsort(axis=1, kind="stable")[:, :width], np.arange(count)[:, None]
    used = signs[each, places] != 0
    # Each problem's active rows and columns of its Gram matrix, padded with the identity's.
    starts = (each % len(gram) * p + places) * p
    system = gram.take(starts[..., None] + places[:, None]) * (used[..., None] & used[:, None])
    # The shift, far below the tolerance, keeps one singular system from failing the stack.
    np.einsum("sii->si", system)[:] = 1 + 1e-15
    found, right = np.zeros_like(signs), (xty - signs * penalties)[each, places] * used
    with suppress(np.linalg.LinAlgError):
        found[each, places] = np.linalg.solve(system, right[..., None])[..., 0]
    return found


def _optimal(products: Array, b: Array, penalties: Array, tolerance: float) -> Flags:
    excess = np.abs(products - np.sign(b) * penalties) - (b == 0) * penalties
    return (excess <= tolerance).all(axis=-1)


def _exact(model: Lasso, root: Matrix, xty: Vector, penalties: Vector) -> Vector:
    """By the dual: the fit is the shortest u with |xty − rootᵀu| ≤ penalties.

    Lawson and Hanson turn such a problem into non-negative least squares, whose solution holds the
    multipliers. That ends after finitely many steps, whatever the rank. ``root`` is any matrix
    whose Gram matrix is the columns'.

    Most columns of a wide design never enter. So it solves on a working set, which the columns that
    most violate the conditions join, until none does.
    """
    b, products, working = np.zeros_like(xty), xty, np.zeros(len(xty), dtype=bool)
    while (excess := np.where(working, -np.inf, np.abs(products) - penalties)).max() > 0:
        working[np.argsort(-excess, kind="stable")[: max(WORKING_SET, working.sum())]] = True
        part, bounds = root[:, working], np.stack([xty - penalties, -xty - penalties])[:, working]
        system = np.vstack([np.hstack([part, -part]), bounds.ravel()])
        weights, misfit = nnls(system, np.arange(len(system)) == len(root), maxiter=100 * len(b))
        b[working] = np.subtract(*weights.reshape(2, -1)) / max(misfit**2, 1e-3)
        products = xty - (root @ b) @ root
    if not _optimal(products, b, penalties, 100 * TOLERANCE):
        raise UndeterminedFit(
            f"{model!r} did not converge: the features are nearly collinear, and the penalty is "
            "too small to settle the fit. Raise lam, or drop a column."
        )
    return b


FITS[Lasso] = LassoFits
