"""Ridge on the first p of many Gaussian features, for several p on the same draws.

Inputs are held by columns: ``x`` is (sets, designs, columns, rows), and the points ``at`` are
(sets, 1, columns, points). Responses are in units of the noise's sd.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import get_blas_funcs

from bothways import inputs
from bothways.inputs import Array, Indices, Matrix
from bothways.sims.draws import Draw, in_batches
from bothways.sims.regression import RidgeFits
from bothways.sims.solvers import cholesky_factors, inner, mT, solve_triangular
from bothways.spec import Ridge
from bothways.spec.designs import MAX_CELLS

BATCH_CELLS = 2**19
RESPONSES_AT_ONCE = 128

MAX_CONDITION = 1e9
"""Up to this condition number, the normal equations leave a draw six digits."""

MAX_SINGLE_CONDITION = 3e4
MAX_SINGLE_SIGNAL = 10
"""The limits of single precision, on the condition number and on the signal over the noise."""

MIN_SINGLE_ROWS = 100
"""Smaller fits are cheap enough to be checked so finely that its rounding might show."""


def ridge_sweep(
    *,
    n: int,
    sizes: Sequence[int],
    lam: float,
    coef: Any,
    noise_sd: float,
    x: Any = None,
    test_rows: int = 20,
    responses: int = 1,
    designs: int = 1,
) -> Draw:
    """Simulate ridge on the first p features, for several p on the same draws.

    The response is y = x·coef + noise, and there is no intercept. Well-conditioned fits on fresh
    inputs are made in single precision, which moves a mean by less than 1 part in 10,000.

    Args:
        n: The number of training rows.
        sizes: The numbers of features to fit.
        lam: The penalty.
        coef: The true coefficients, which are padded with zeros.
        noise_sd: The standard deviation of the normal noise.
        x: Fixed training inputs. Without it, each draw has fresh standard Gaussian ones.
        test_rows: The fresh standard Gaussian test rows of each draw.
        responses: How many training responses a draw averages over.
        designs: Without ``x``, how many designs a draw averages over. They share its training
            noise and the columns before the smallest size. Near p = n that tames the errors'
            tails, at a fraction of a design's cost.

    Returns:
        A ``draw(rng, count)`` of test MSE, training MSE and df at each size: (count, 3, sizes).

    Example:
        >>> import numpy as np
        >>> from bothways import sims
        >>> draw = sims.ridge_sweep(n=20, sizes=[5, 20, 80], lam=0.05, coef=[1, 1], noise_sd=1)
        >>> test_mse, train_mse, df = draw(np.random.default_rng(0), 2000).mean(axis=0)
        >>> df.round().tolist()
        [5.0, 19.0, 20.0]
    """
    n = inputs.whole("n", n, least=1)
    sizes = [inputs.whole("each size", size, least=1) for size in sizes]
    signal = inputs.response("coef", coef, np.size(coef), remedy="")
    width = max(*sizes, len(signal))
    inputs.whole("max(n, p) × p", max(n, width) * width, least=1, most=MAX_CELLS)
    if x is not None:
        x = inputs.as_matrix(inputs.features("x", x))[:, :width]
        if x.shape != (n, width):
            raise ValueError(f"x must have {n} rows and at least {width} columns.")
    lam, noise_sd = Ridge(lam).lam, inputs.real("noise_sd", noise_sd, above=0)
    test_rows = inputs.whole("test_rows", test_rows, least=1)
    responses = inputs.whole("responses", responses, least=1)
    designs = inputs.whole("designs", designs, least=1, most=1000 if x is None else 1)

    # The largest eigenvalue of XᵀX, which for Gaussian rows is near (√n + √p)².
    largest = float(np.sqrt(n) + np.sqrt(width) if x is None else np.linalg.norm(x, 2)) ** 2
    moderate = lam < largest < MAX_SINGLE_CONDITION * lam
    noisy = np.linalg.norm(signal) < MAX_SINGLE_SIGNAL * noise_sd
    # On a given design the factors' rounding would be the same in each draw, and so a bias.
    single = x is None and n >= MIN_SINGLE_ROWS and moderate and noisy
    precision: Any = np.float32 if single else np.float64
    truth: Array = (np.pad(signal, (0, width - len(signal))) / noise_sd).astype(precision)[None]
    distinct, places = np.unique(sizes, return_inverse=True)
    fit = _nested_fits if largest < MAX_CONDITION * lam else _separate_fits
    if x is not None:
        # At the unit vectors a fit's errors are those of its coefficients, which serve every test.
        given = x.T.copy()[None, None], np.eye(width)[None, None]
        given_fits = list(fit(*given, distinct, lam))

    def batch(rng: Generator, count: int) -> Array:
        def normals(*shape: int) -> Array:
            return rng.standard_normal(shape).astype(precision, copy=False)

        test_x, fits = normals(count, 1, width, test_rows), designs * responses
        if x is None:
            shared = normals(count, 1, distinct[0] - 1, n).repeat(designs, axis=1)
            rest = normals(count, designs, width - distinct[0] + 1, n)
            train, at = np.concatenate([shared, rest], axis=2), test_x
            parts = fit(train, at, distinct, lam)
        else:
            (train, at), parts = given, given_fits
        noise = normals(len(train), 1, count * responses // len(train), n)
        y, y_at = truth @ train, truth @ at
        found = zip(*(part.errors(y, noise, y_at) for part in parts), strict=True)
        missed, rss, own = (np.concatenate(each, axis=3) if each[1:] else each[0] for each in found)
        if x is not None:
            missed = missed.reshape(count, 1, -1, width) @ test_x
        missed = missed.reshape(count, fits, -1, test_rows)
        missed += normals(count, fits, 1, test_rows)
        # Σ ŷᵢεᵢ leaves out the fit of the truth, which adds to its spread and not to its mean.
        values = inner(missed, missed) / test_rows, rss / n, own
        draws = np.stack([v.reshape(count, fits, -1).mean(1, dtype=float) for v in values], axis=1)
        return draws[..., places] * [[noise_sd**2], [noise_sd**2], [1]]

    cells = designs * n * (width + responses)
    return in_batches(batch, BATCH_CELLS // cells if x is None else RESPONSES_AT_ONCE // responses)


def _nested_fits(x: Array, at: Array, sizes: Indices, lam: float) -> Iterable[Any]:
    """Fits that between them cover the sizes, in increasing order."""
    if x.shape[1] > 1:
        return [_NestedFits(x, at, sizes, lam, sizes[0] - 1)]
    # A kernel is a second factorisation, so it pays only well past the rows.
    wide = (sizes > x.shape[3]) & (sizes[-1] > 1.5 * x.shape[3])
    parts = [(sizes[~wide], 0), (sizes[wide], sizes[wide.argmax()] - 1)]
    return [_NestedFits(x, at, some, lam, start) for some, start in parts if some.size]


def _separate_fits(x: Array, at: Array, sizes: Indices, lam: float) -> Iterable[Any]:
    """The same by a stable factorisation for each size. Only one at a time need take memory."""
    return (_StableFit(x[:, :, :size], at[:, :, :size], lam) for size in sizes)


class _StableFit:
    """Ridge at one size, with ``errors`` as for ``_NestedFits``."""

    def __init__(self, x: Array, at: Array, lam: float) -> None:
        self.x, self.at = x, at
        self.fits = RidgeFits(Ridge(lam, intercept=False), mT(x.reshape(-1, *x.shape[2:])))

    def errors(self, truth: Array, noise: Array, truth_at: Array) -> tuple[Array, Array, Array]:
        # The last response is the truth alone, and a fit less that one is the fit of the noise.
        y = np.concatenate([truth + noise, truth], axis=2)
        coef = mT(self.fits.slopes(mT(y.reshape(-1, *y.shape[2:])))).reshape(*y.shape[:3], -1)
        fitted = (coef @ self.x)[:, :, :, None]
        left, own = y[:, :, :-1, None] - fitted[:, :, :-1], fitted[:, :, :-1] - fitted[:, :, -1:]
        missed = truth_at - coef[:, :, :-1] @ self.at
        return missed[:, :, :, None], inner(left, left), inner(own, noise[:, :, :, None])


class _NestedFits:
    """The fits at increasing ``sizes``, each as an update of the one before.

    A set's designs share their first ``start`` columns, which are fitted through their kernel.
    Then, as in Gram and Schmidt's method, what is left of each later column by the fit to all
    those before it is a step, and a fit takes its multiple of each step off its errors. The caller
    answers for the conditioning, because these are normal equations. Everything keeps the
    precision of ``x``.
    """

    def __init__(self, x: Array, at: Array, sizes: Indices, lam: float, start: int) -> None:
        self.lam, self.edges = lam, np.r_[0, sizes - start]
        first, rest = x[:, :1, :start], x[:, :, start : sizes[-1]]
        self.kernels = _factors(mT(first), lam) if start else []
        self.weights = self._left(mT(at[:, :, :start]) @ first) / lam if start else None
        white = solve_triangular(self.kernels, rest.copy())
        factors = _factors(white, lam)
        missed = self._missed(rest, at[:, :, start : sizes[-1]])
        left = solve_triangular(self.kernels, white, back=True)
        self.steps = solve_triangular(factors, left, across=True)
        self.steps_at = solve_triangular(factors, missed, across=True)

    def errors(self, truth: Array, noise: Array, truth_at: Array) -> tuple[Array, Array, Array]:
        """The errors of fitting each response ``truth + noise``, at each size.

        They are the fit's shortfall from ``truth_at``, its residual sum of squares, and the
        noise's product with its own fit. ``noise`` is (sets, 1, responses, rows), ``truth`` is
        (sets, designs, 1, rows), and the results start with (sets, designs, responses, sizes).
        """
        multiples, left = noise @ mT(self.steps) / self.lam, self._left(noise)
        gains = np.add.reduceat(multiples**2, self.edges[:-1], axis=3).cumsum(axis=3)
        own = inner(noise, noise - left)[..., None] + self.lam * gains
        multiples += truth @ mT(self.steps) / self.lam
        left = left + self._left(truth)
        short, rss = self._missed(truth + noise, truth_at), np.empty_like(own)
        missed = np.empty((*own.shape, short.shape[3]), short.dtype)
        for index, (low, high) in enumerate(pairwise(self.edges)):
            left -= multiples[..., low:high] @ self.steps[:, :, low:high]
            short -= multiples[..., low:high] @ self.steps_at[:, :, low:high]
            missed[:, :, :, index], rss[..., index] = short, inner(left, left)
        return missed, rss, own

    def _left(self, y: Array) -> Array:
        """The residuals of the fit to the first columns."""
        return solve_triangular(self.kernels, solve_triangular(self.kernels, y.copy()), back=True)

    def _missed(self, y: Array, y_at: Array) -> Array:
        """Its errors at the points."""
        if self.weights is None:
            return np.broadcast_to(y_at, (*y.shape[:3], y_at.shape[3])).copy()
        return y_at - y @ mT(self.weights)


def _factors(vectors: Array, lam: float) -> list[Matrix]:
    """The Cholesky factor of I + VVᵀ/lam, for each matrix V of the stack.

    Adding ``lam`` itself to a far larger diagonal would round it the same way in every draw.
    """
    syrk, by_rows = get_blas_funcs("syrk", [vectors]), vectors[0, 0].flags.c_contiguous
    matrices = (each.T if by_rows else each for designs in vectors for each in designs)
    return cholesky_factors((syrk(1 / lam, each, trans=by_rows, lower=1) for each in matrices), 1)
