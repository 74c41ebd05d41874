"""The Monte Carlo error of any function of a method's fits, by resampling the replications.

The resamples depend only on the number of fits. So the same fits always get the same error, whether
they come from a run or from a file, and two methods on the same replications are resampled alike.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import stdtrit

from bothways.inputs import Indices, Vector
from bothways.results import Estimate
from bothways.runner import Stream

RESAMPLES = 1000
"""With this many, the standard error is itself known to about 2%."""


def resamples(count: int) -> Iterator[Indices]:
    """The rows of each resample of ``count`` fits."""
    rng = Stream(0).child("bootstrap", count).generator()
    return (rng.integers(count, size=count) for _ in range(RESAMPLES))


def replicates(function: Callable[[Any], Any], columns: Mapping[str, Any], who: str) -> Vector:
    """``function`` of a frame of the ``columns``, and then of each resample of its rows.

    Each call gets a frame of its own, which it may edit. ``who`` is the subject of an error.
    """
    import pandas as pd

    def value(rows: Indices, of: str) -> float:
        fits = pd.DataFrame({name: column[rows] for name, column in columns.items()}, copy=False)
        try:
            found = function(fits)
        except Exception as error:
            raise ValueError(
                f"{who} raised {type(error).__name__} on {of}: {str(error).rstrip('.')}. The fits "
                f"have the columns {', '.join(columns)}. Return NaN where a measure is undefined."
            ) from error
        if isinstance(found, np.ndarray | np.generic) and not found.ndim:
            found = found.item()
        if not (isinstance(found, Real) or found is pd.NA):
            shape = f" of shape {found.shape}" if hasattr(found, "shape") else ""
            raise TypeError(
                f"{who} must return one number, not {type(found).__name__}{shape}. Reduce the "
                "fits to one, as with .mean(), or give each number a measure of its own."
            )
        return math.nan if found is pd.NA else float(found)

    count = len(next(iter(columns.values())))
    if not math.isfinite(whole := value(np.arange(count), "its fits")):
        return np.full(1 + RESAMPLES, whole)
    return np.array([whole, *(value(rows, "a resample of its fits") for rows in resamples(count))])


def estimate(values: Vector) -> Estimate:
    """From ``replicates``: the union of the percentile interval and the value ± 1.96 errors.

    The first follows a skewed law, but alone is too short for a far quantile. There is no error if
    some resample has no finite value, or if all agree, as they do on the rate of an unseen event.
    """
    value, others = float(values[0]), values[1:]
    if not np.isfinite(values).all() or not (unit := float(np.ptp(others))):
        return Estimate(value, math.nan, math.nan, math.nan)
    se = unit * float(np.std((others - value) / unit, ddof=1))
    low, high = np.quantile(others, [0.025, 0.975], method="weibull").tolist()
    half = float(stdtrit(len(others) - 1, 0.975)) * se
    return Estimate(value, se, min(low, value - half), max(high, value + half))


def difference(first: Vector, second: Vector) -> Estimate:
    """The first less the second, which have been resampled alike."""
    return estimate(first - second)
