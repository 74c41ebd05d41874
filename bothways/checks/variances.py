"""Variances and covariances, as the means of their unbiased estimates in small batches."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from bothways.checks import labels
from bothways.checks.draws import Draw
from bothways.checks.means import MeanOptions, Statistic, check_statistic
from bothways.checks.targets import Layout
from bothways.inputs import Array
from bothways.results import Check
from bothways.runner import Seed

BATCH = 16
"""s² of this many draws is unbiased, and loses only 1/16 of the information in normal ones."""


def check_variance(
    expected: Any, draw: Draw, *, rng: Seed = None, **options: Unpack[MeanOptions]
) -> Check:
    """Judge the variance of the draws, or of each of their columns.

    Args:
        expected: The variance, or a bound on it.
        draw: ``draw(rng, n)`` returns n independent draws.
        rng: A seed or a NumPy ``Generator``.
        **options: Those of ``check``. The variance is the mean of s² over batches of 16 draws,
            so declarations, ``max_draws`` and the result's ``draws`` refer to those batches.
            ``min_draws`` counts the function's own draws, since it sets the horizon.

    Returns:
        The verdict, with its reason and its estimate.

    Example:
        >>> import bothways as bw
        >>> result = bw.check_variance(4, lambda rng, n: rng.normal(0, 2, n), rtol=0.02, rng=0)
        >>> print(result.verdict)
        verified
    """
    return check_statistic(Statistic("variance", _variances, BATCH), expected, draw, rng, **options)


def check_covariance(
    expected: Any, draw: Draw, *, rng: Seed = None, **options: Unpack[MeanOptions]
) -> Check:
    """Judge the covariance matrix of draws that have d columns.

    Args:
        expected: The (d, d) matrix. An entry of 0 needs ``atol``.
        draw: ``draw(rng, n)`` returns n independent draws, shaped (n, d).
        rng: A seed or a NumPy ``Generator``.
        **options: Those of ``check_variance``.

    Returns:
        The verdict, with a component for each entry.

    Example:
        >>> import bothways as bw
        >>> def walk(rng, n):
        ...     return rng.normal(size=(n, 2)).cumsum(axis=1)
        >>> result = bw.check_covariance([[1, 1], [1, 2]], walk, rtol=0.02, rng=0)
        >>> print(result.verdict)
        verified
    """
    statistic = Statistic("covariance", _covariances, BATCH, by_column=False)
    return check_statistic(statistic, expected, draw, rng, **options)


def _variances(draws: NDArray[Any], layout: Layout) -> Array:
    return np.square(_centred(draws)).sum(axis=1) / (BATCH - 1)


def _covariances(draws: NDArray[Any], layout: Layout) -> Array:
    if draws.ndim != 2:
        raise ValueError(
            f"A covariance needs draws of shape (n, d), but each has shape {draws.shape[1:]}."
        )
    centred = _centred(draws)
    matrices = centred.swapaxes(1, 2) @ centred / (BATCH - 1)
    if len(layout.axes) != 2 or matrices.shape[1:] != layout.shape:
        return matrices
    return matrices[:, labels.order("expected's columns", layout.axes[1], layout.axes[0])]


def _centred(draws: NDArray[Any]) -> Array:
    batches = draws.astype(float, copy=False).reshape(-1, BATCH, *draws.shape[1:])
    shifted = batches - batches[:, :1]
    return shifted - shifted.mean(axis=1, keepdims=True)
