"""How closely the built-in studies check their numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bothways import sims, theory
from bothways.spec import Problem
from bothways.studies.study import Claim

ZERO = 0.01
"""The widest tolerance round an exact value of zero."""

COSTLY = 2**10
"""The first look for draws that take many fits and are known to have light tails."""


def near(exact: ArrayLike, rtol: float, size: float) -> dict[str, Any]:
    """``exact``, ``rtol`` and ``atol`` for a claim on numbers that may be zero, such as a bias².

    No simulation could show a number within a share of itself as it nears zero. One that is
    negligible beside ``size`` is checked to that level, and mere rounding is stated as 0.
    """
    values, negligible = np.asarray(exact, dtype=float), min(ZERO, rtol * size)
    small = np.abs(values) <= negligible
    return {
        "exact": np.where(np.abs(values) < 1e-12 * size, 0.0, values),
        "rtol": np.where(small, 0, rtol),
        "atol": np.where(small, negligible, 0),
    }


def decomposition_claim(name: str, problem: Problem, model: Any, at: Any) -> Claim:
    """bias², variance and test error, averaged over ``at``, each within 5%."""
    exact = theory.decompose(problem, model, at)
    return Claim(
        [f"{name}/{term}" for term in ("bias2", "variance", "test-error")],
        draw=sims.draws.terms(problem, model, at),
        **near([exact.bias2, exact.variance, exact.error], 0.05, exact.variance / 4),
        min_draws=COSTLY,
        max_draws=2**20,
    )


def condition(features: np.ndarray) -> float:
    """The condition number of centred and scaled columns, leaving out any that are redundant."""
    centred = features - features.mean(axis=0)
    values = np.linalg.svdvals(centred / np.linalg.norm(centred, axis=0))
    return float(values[0] / values[values > 1e-13 * values[0]][-1])
