"""A user's ``scipy.stats`` distribution, of the classic kind or of the newer one."""

import warnings
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways.inputs import Array


def is_distribution(law: Any) -> bool:
    return not isinstance(law, type) and (hasattr(law, "rvs") or hasattr(law, "icdf"))


def sample_of(law: Any, rng: Generator, shape: tuple[int, ...]) -> Array:
    classic = hasattr(law, "rvs")
    drawn = law.rvs(size=shape, random_state=rng) if classic else law.sample(shape, rng=rng)
    return np.asarray(drawn, dtype=float)


def moments_of(law: Any) -> tuple[float, ...]:
    """The mean, variance, skewness and excess kurtosis; not finite where they do not exist."""
    try:
        # SciPy warns of a moment that diverges, which the caller reports in its own words.
        with warnings.catch_warnings(action="ignore"):
            if hasattr(law, "rvs"):
                moments = law.stats(moments="mvsk")
            else:
                moments = law.mean(), law.variance(), law.skewness(), law.kurtosis() - 3
        return tuple(np.asarray(moment, dtype=float).item() for moment in moments)
    except (AttributeError, TypeError, ValueError) as error:
        raise TypeError(
            "distribution must be a scipy.stats law of one variable, with its parameters given, "
            f"like stats.gamma(2): {error}."
        ) from error
