"""How closely the built-in studies check their numbers, and from how many draws."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from bothways import sims, theory
from bothways.inputs import Array, Indices, Matrix
from bothways.sims.solvers import MAX_GRAM_CONDITION
from bothways.spec import Problem
from bothways.studies import Claim

FIRST_LOOK = 2**9
"""The fewest draws before a verdict on a mean. The studies' laws hide no rare events, and a check
goes on by itself where the tails are heavy or the tolerance is tight."""

ROUNDING = 1e-11
"""A result this small, as a share of the numbers that made it, is stated as zero."""

BIAS_FLOOR = 0.0015
"""A bias² averaged over points is checked no more finely than this share of the variance."""


def near(exact: ArrayLike, rtol: float, floor: ArrayLike) -> dict[str, Any]:
    """``exact`` and ``atol`` for a claim on numbers that may be zero, such as a bias².

    No simulation could show a number within a share of itself as it nears zero, so the tolerance
    stops shrinking at ``floor``. That must be in the number's own units, so that a change of
    units changes neither the verdict nor the draws that it takes.
    """
    return {"exact": exact, "atol": np.maximum(rtol * np.abs(exact), floor)}


def without_rounding(values: ArrayLike, unit: ArrayLike = 1.0) -> Array:
    """Zero for each value that is only rounding beside the others. Each may have its own unit."""
    sizes = np.abs(np.divide(values, unit))
    return np.where(sizes < ROUNDING * sizes.max(), 0.0, values)


def square_without_rounding(square: float, terms: ArrayLike) -> float:
    """Zero for a squared error that is only the rounding of these ``terms``."""
    return square if square > (ROUNDING * np.abs(terms).max()) ** 2 else 0.0


def decomposition_claim(name: str, problem: Problem, model: Any, at: Any) -> Claim:
    """bias², variance and test error, averaged over the points ``at``, each within 5%."""
    exact = theory.decompose(problem, model, at)
    bias2 = square_without_rounding(exact.bias2, problem.truth(at))
    floor = BIAS_FLOOR * exact.variance
    # The smaller the bias, the more fits a draw must average to see it through the variance.
    group = int(np.clip(2 * exact.variance / max(bias2, floor), 4, 32))
    return Claim(
        [f"{name}/{term}" for term in ("bias2", "variance", "test-error")],
        draw=sims.draws.terms(problem, model, at, group=group),
        **near([bias2, exact.variance, exact.error], 0.05, floor),
        min_draws=FIRST_LOOK,
        max_draws=2**20,
    )


# Condition numbers, which say how much rounding an ``Identity`` between two fits must allow


def condition(features: Matrix) -> float:
    """The condition number of the centred and scaled columns, less any that are redundant."""
    columns = _standardised(features)
    return _singular_value_ratio(columns, 1e-13) if columns.size else 1.0


def subsets_condition(features: Matrix, subsets: Iterable[Indices]) -> float:
    """The same for the fits of ``sims`` to some subsets of the rows.

    They make the columns orthonormal over all the rows, and solve each subset's normal equations in
    that basis, which squares its condition number. Where that would lose too much, they use a
    stable method, which does not. A direction that a subset lacks is left out of its fit.
    """
    basis = linalg.orth(np.c_[np.ones(len(features)), _standardised(features)], 1e-13)
    worst = max(_singular_value_ratio(basis[rows], 1e-9) for rows in subsets)
    whole = condition(features)
    return min(whole * worst**2, max(whole * worst, MAX_GRAM_CONDITION))


def _standardised(features: Matrix) -> Matrix:
    centred = (features - features.mean(axis=0))[:, np.ptp(features, axis=0) > 0]
    return centred / centred.std(axis=0)


def _singular_value_ratio(matrix: Matrix, cutoff: float) -> float:
    """The largest singular value over the least one that is above ``cutoff`` times the largest."""
    values = linalg.svdvals(matrix)
    return float(values[0] / values[values > cutoff * values[0]][-1])
