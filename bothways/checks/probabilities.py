"""The chance of an event, by an exact binomial interval."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from bothways.checks import relations
from bothways.checks.draws import Draw
from bothways.checks.means import MeanOptions, Statistic, check_statistic
from bothways.checks.slips import FACTORS
from bothways.checks.targets import Layout
from bothways.results import Check
from bothways.runner import Seed
from bothways.spec.inputs import Flags

_SLIPS = (*FACTORS, ("the chance of the opposite event", lambda chance: 1 - chance))


def check_probability(
    expected: Any, event: Draw, *, rng: Seed = None, **options: Unpack[MeanOptions]
) -> Check:
    """Judge the chance of an event. Both promises are theorems, however rare it is.

    Args:
        expected: The chance, or a bound on it such as ``AtMost(0.05)``.
        event: ``event(rng, n)`` returns n independent Booleans, or rows of them.
        rng: A seed or a NumPy ``Generator``.
        **options: Those of ``check``.

    Returns:
        The verdict, with its reason and its estimate.

    Example:
        >>> import bothways as bw
        >>> def six(rng, n):
        ...     return rng.integers(1, 7, n) == 6
        >>> result = bw.check_probability(1 / 6, six, rtol=0.05, rng=0)
        >>> print(result.verdict)
        verified
    """
    relations.require_within(expected, 0, 1, "A probability")
    statistic = Statistic("probability", _outcomes, slips=_SLIPS, events=True)
    return check_statistic(statistic, expected, event, rng, **options)


def _outcomes(draws: NDArray[Any], layout: Layout) -> Flags:
    outcomes = draws.astype(bool, copy=False)
    if outcomes is not draws and not np.array_equal(outcomes, draws):
        raise ValueError("event must return booleans; for other draws use assert_agrees.")
    return outcomes
