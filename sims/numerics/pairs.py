"""What the fits that compare every pair of rows have in common."""

from collections.abc import Callable

import numpy as np

from bothways.inputs import Array
from bothways.spec import Model, UndeterminedFit

MAX_KERNEL_ROWS = 4000
"""A kernel fit solves a rows × rows system."""

MAX_KERNEL_CONDITION = 1e11
BLOCK_CELLS = 2**20


def penalised_inverse(model: Model, kernel: Array, lam: Array, made_of: Array | float = 0) -> Array:
    """``made_of`` is the size of any values that cancelled in ``kernel``."""
    if (np.trace(kernel, axis1=1, axis2=2) + made_of > MAX_KERNEL_CONDITION * lam).any():
        raise UndeterminedFit(
            f"{model!r} is too close to interpolation to be simulated accurately; "
            "smooth more, or look for an x far from the others."
        )
    return np.linalg.inv(kernel + lam[:, None, None] * np.eye(kernel.shape[1]))


def squared_distances(at: Array, x: Array) -> Array:
    total = (at[..., :1] - x.mT[:, :1]) ** 2
    for j in range(1, x.shape[2]):
        total += (at[..., [j]] - x.mT[:, [j]]) ** 2
    return total


def in_blocks(predict: Callable[[Array], Array], x: Array, at: Array) -> Array:
    """Predict a few points at a time, so that no points × rows matrix grows large."""
    step = max(BLOCK_CELLS // (max(len(x), len(at)) * x.shape[1]), 1)
    return np.concatenate(
        [predict(at[:, start : start + step]) for start in range(0, at.shape[1], step)], axis=1
    )


def require_rows(model: object, x: Array, most: int) -> None:
    if x.shape[1] > most:
        raise ValueError(
            f"sims fits {model!r} to at most {most:,} rows, not {x.shape[1]:,}; "
            "use fewer rows or a regression spline."
        )
    if np.abs(x).max() > 1e150:
        raise UndeterminedFit("Squared distances among these x would overflow; rescale x.")
