"""The covariance Σ of one training set's errors, and the shape of their law."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from bothways import spec
from bothways.inputs import Array, Matrix, Vector, as_matrix
from bothways.spec import AR1, Problem
from bothways.spec.kinds import ByKind
from bothways.theory.numerics import blocks, limit_rows


@dataclass(frozen=True)
class NoiseCovariance:
    """Σ = diag(sd)·correlation·diag(sd), (n, n), which is never formed.

    ``sd`` is (n,). AR(1) errors have the correlation ρ^|i − j|, and None means uncorrelated.
    """

    sd: Vector
    correlation: AR1 | Matrix | None

    def times(self, columns: Matrix) -> Matrix:
        """Σ·columns, in linear time unless the correlation is a matrix."""
        scaled = self.sd[:, None] * columns
        if isinstance(self.correlation, AR1):
            rho = self.correlation.rho
            # The lower triangle and the upper, less the diagonal that both hold.
            scaled = _decayed_sums(scaled, rho) + _decayed_sums(scaled[::-1], rho)[::-1] - scaled
        elif self.correlation is not None:
            scaled = self.correlation @ scaled
        return self.sd[:, None] * scaled

    def variance(self, weights: Matrix) -> Vector:
        """Variance of ``weights @ y``: wᵀΣw for each row w of ``weights`` (points, n)."""
        return np.einsum("ij,ji->i", weights, self.times(weights.T))

    def expected_square(self, linear: Callable[[Matrix], Matrix]) -> float:
        """E ‖Aε‖² = tr AΣAᵀ for the ``linear`` map A, in quadratic time."""
        return float(sum(np.sum(linear(root) ** 2) for root in self.root()))

    def root(self) -> Iterator[Matrix]:
        """The Cholesky factor of Σ, some columns at a time."""
        n, correlation = len(self.sd), self.correlation
        limit_rows(n, "This expectation needs time in n²", "use fewer rows, or simulate it")
        factor = np.linalg.cholesky(correlation) if isinstance(correlation, np.ndarray) else None
        for block in blocks(n, n):
            columns = np.arange(n)[block]
            root = np.eye(n, len(columns), -block.start) if factor is None else factor[:, block]
            if isinstance(correlation, AR1):
                innovation = np.where(columns == 0, 1, np.sqrt(1 - correlation.rho**2))
                root = _decayed_sums(root * innovation, correlation.rho)
            yield self.sd[:, None] * root


SHAPES: ByKind[Callable[[Any, Vector], tuple[Any, ...]]] = ByKind("theory has no moments for")
"""From a noise and the truth, the skewness and the excess kurtosis of the errors."""
SHAPES[spec.Normal] = lambda _, truth: (0, 0)
SHAPES[spec.Laplace] = lambda _, truth: (0, 3)
SHAPES[spec.Uniform] = lambda _, truth: (0, -6 / 5)
SHAPES[spec.Exponential] = lambda _, truth: (2, 6)
SHAPES[spec.StudentT] = lambda t, truth: (0, 6 / (t.df - 4) if t.df > 4 else np.inf)


def _label_shape(_: spec.Bernoulli, chance: Vector) -> tuple[Vector, Vector]:
    """Bernoulli(p) has skewness (1 − 2p)/σ and excess kurtosis 1/σ² − 6, with σ² = p(1 − p)."""
    # A certain label has no error, so any finite shape will do for it.
    variance = np.maximum(chance * (1 - chance), 1e-150)
    return (1 - 2 * chance) / np.sqrt(variance), 1 / variance - 6


def _custom_shape(noise: spec.CustomNoise, truth: Vector) -> tuple[float, float]:
    """The moments that a SciPy distribution reports, by its older or its newer interface."""
    law = noise.distribution
    # SciPy warns of a moment that diverges, and returns a value that is not finite.
    with warnings.catch_warnings(action="ignore"):
        if hasattr(law, "stats"):
            return law.stats(moments="sk")
        return law.skewness(), law.kurtosis() - 3


SHAPES[spec.Bernoulli] = _label_shape
SHAPES[spec.CustomNoise] = _custom_shape


def noise_sd(problem: Problem, x: Matrix) -> Vector:
    """σ at each row of x. A label that is 1 with chance p has the variance p(1 − p).

    ``sims`` takes that from ``Problem.sd``, so it is derived again here.
    """
    if isinstance(problem.noise, spec.Bernoulli):
        chance = problem.mean(x)
        return np.sqrt(chance * (1 - chance))
    return problem.sd(x)


def response_moments(problem: Problem, x: Array) -> tuple[Vector, NoiseCovariance]:
    """The mean f and the covariance Σ of the responses at training inputs (n,) or (n, p)."""
    x = as_matrix(x)
    return problem.mean(x), NoiseCovariance(noise_sd(problem, x), problem.noise.correlation)


def _decayed_sums(columns: Matrix, rho: float) -> Matrix:
    """Row i is the sum of rho ** (i − j) times row j, over j ≤ i."""
    bands = np.array([[1.0], [-rho]]).repeat(len(columns), axis=1)
    return linalg.solve_banded((1, 0), bands, columns, check_finite=False)
