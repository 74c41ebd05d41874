"""Ridge on the first p of many Gaussian features, for several p on the same draws."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.runner import chunk_sizes
from bothways.sims.draws import independent
from bothways.sims.numerics.nested import NestedFits
from bothways.sims.regression import RidgeFits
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
) -> "RidgeSweep":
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
    sweep = RidgeSweep(
        n,
        sizes,
        Ridge(lam, intercept=False),
        np.pad(signal, (0, width - len(signal))),
        inputs.real("noise_sd", noise_sd, above=0),
        x,
        inputs.whole("test_rows", test_rows, least=1),
        inputs.whole("responses", responses, least=1),
        inputs.whole("designs", designs, least=1, most=1 if x is not None else 1000),
    )
    independent(sweep)
    return sweep


@dataclass
class RidgeSweep:
    """Responses are in units of the noise's sd, and designs are (sets, designs, columns, rows)."""

    n: int
    sizes: Sequence[int]
    model: Ridge
    coef: Vector
    noise_sd: float
    x: Matrix | None
    test_rows: int
    responses: int
    designs: int

    def __call__(self, rng: Generator, count: int) -> Array:
        cells = self.designs * self.n * (len(self.coef) + self.responses)
        most = BATCH_CELLS // cells if self.x is None else RESPONSES_AT_ONCE // self.responses
        draws = np.concatenate([self._batch(rng, part) for part in chunk_sizes(count, most)])
        draws[:, :2] *= self.noise_sd**2
        return draws[..., np.unique(self.sizes, return_inverse=True)[1]]

    def _batch(self, rng: Generator, count: int) -> Array:
        def normals(*shape: int) -> Array:
            return rng.standard_normal(shape).astype(self._precision, copy=False)

        width, fits = len(self.coef), self.designs * self.responses
        test_x = normals(count, 1, width, self.test_rows)
        if self.x is None:
            x, at = self._fresh(rng, count), test_x
            parts = self._fits(x, at)
        else:
            x, at, parts = self._given
        noise = normals(len(x), 1, count * self.responses // len(x), self.n)
        coef: Array = (self.coef / self.noise_sd).astype(self._precision)[None]
        found = zip(*(part.errors(coef @ x, noise, coef @ at) for part in parts), strict=True)
        missed, rss, own = (np.concatenate(each, axis=3) if each[1:] else each[0] for each in found)
        if self.x is not None:
            missed = missed.reshape(count, 1, -1, width) @ test_x
        missed = missed.reshape(count, fits, -1, self.test_rows)
        missed += normals(count, fits, 1, self.test_rows)
        # Σ ŷᵢεᵢ leaves out the fit of the truth, which adds to its spread and not to its mean.
        values = np.vecdot(missed, missed) / self.test_rows, rss / self.n, own
        return np.stack([v.reshape(count, fits, -1).mean(1, dtype=float) for v in values], axis=1)

    def _fresh(self, rng: Generator, count: int) -> Array:
        shared = min(self.sizes) - 1
        x: Array = np.empty((count, self.designs, len(self.coef), self.n), self._precision)
        for part in (x[:, :1, :shared], x[:, :, shared:]):
            part[:] = rng.standard_normal(part.shape)
        x[:, 1:, :shared] = x[:, :1, :shared]
        return x

    @cached_property
    def _given(self) -> tuple[Array, Array, list["NestedFits | _SeparateFits"]]:
        """The points are the unit vectors, so the errors there are those of the coefficients."""
        x, at = np.asarray(self.x).T.copy()[None, None], np.eye(len(self.coef))[None, None]
        return x, at, self._fits(x, at)

    def _fits(self, x: Array, at: Array) -> list["NestedFits | _SeparateFits"]:
        """Fits that between them cover the sizes, in increasing order."""
        sizes, lam = np.unique(self.sizes), self.model.lam
        if self._largest >= MAX_CONDITION * lam:
            fits = (RidgeFits(self.model, x.reshape(-1, *x.shape[2:])[:, :p].mT) for p in sizes)
            # Those of a fresh design serve once, so only one at a time need take memory.
            return [_SeparateFits(x, at, sizes, fits if self.x is None else list(fits))]
        if self.designs > 1:
            return [NestedFits(x, at, sizes, lam, sizes[0] - 1)]
        # A kernel is a second factorisation, so it pays only well past the rows.
        wide = (sizes > self.n) & (sizes[-1] > 1.5 * self.n)
        parts = [(sizes[~wide], 0), (sizes[wide], sizes[wide.argmax()] - 1)]
        return [NestedFits(x, at, some, lam, start) for some, start in parts if some.size]

    @cached_property
    def _largest(self) -> float:
        """The largest eigenvalue of XᵀX, which for Gaussian rows hardly varies."""
        if self.x is None:
            return float(np.sqrt(self.n) + np.sqrt(len(self.coef))) ** 2
        return float(np.linalg.norm(self.x, 2)) ** 2

    @cached_property
    def _precision(self) -> type:
        """On a given design the factors' rounding would be the same in each draw, and so a bias."""
        moderate = self.model.lam < self._largest < MAX_SINGLE_CONDITION * self.model.lam
        noisy = np.linalg.norm(self.coef) < MAX_SINGLE_SIGNAL * self.noise_sd
        costly = self.x is None and self.n >= MIN_SINGLE_ROWS
        return np.float32 if costly and moderate and noisy else np.float64


@dataclass(frozen=True)
class _SeparateFits:
    """As ``NestedFits``, by a stable factorisation of its own for each design and size."""

    x: Array
    at: Array
    sizes: Indices
    fits: Iterable[RidgeFits]

    def errors(self, truth: Array, noise: Array, truth_at: Array) -> tuple[Array, Array, Array]:
        y, found = np.concatenate([truth + noise, truth], axis=2), []
        for size, fits in zip(self.sizes, self.fits, strict=True):
            coef = fits.coefficients(y.reshape(-1, *y.shape[2:]).mT).mT.reshape(*y.shape[:3], size)
            fitted = coef @ self.x[:, :, :size]
            left, own = (y - fitted)[:, :, :-1], fitted[:, :, :-1] - fitted[:, :, -1:]
            missed = truth_at - coef[:, :, :-1] @ self.at[:, :, :size]
            found.append((missed, np.vecdot(left, left), np.vecdot(own, noise)))
        missed, rss, own = (np.stack(each, axis=3) for each in zip(*found, strict=True))
        return missed, rss, own
