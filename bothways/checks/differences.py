"""Whether two simulations have one mean."""

import copy
import math
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways.checks import labels
from bothways.checks.draws import Draw, as_numbers, called, require_draw
from bothways.checks.means import (
    MeanOptions,
    Statistic,
    check_statistic,
)
from bothways.checks.schedules import MIN_DRAWS, first_look, starting_at
from bothways.checks.setups import Setup
from bothways.checks.targets import Layout, tolerances
from bothways.results import Check
from bothways.runner import Seed, Stream
from bothways.spec.inputs import Array

_BUDGET = ("min_draws", "max_draws", "jobs")
_DIFFERENCE = Statistic(
    "difference of the means", lambda pairs, layout: pairs[:, 0] - pairs[:, 1], by_column=False
)


def check_same_mean(
    first: Draw,
    second: Draw,
    *,
    paired: bool = False,
    rng: Seed = None,
    **options: Unpack[MeanOptions],
) -> Check:
    """Judge whether two simulations have the same mean.

    Args:
        first: ``first(rng, n)`` returns n independent draws.
        second: The same for the other simulation. ``rtol`` is a share of its mean, which a pilot
            run on a stream of its own fixes beforehand.
        paired: Whether both get the same random numbers, so that most of the noise can cancel.
            They must then give each draw the same share of those numbers.
        rng: A seed or a NumPy ``Generator``.
        **options: Those of ``check``. Declarations are on the difference.

    Returns:
        The verdict on the difference of the means. Its ``scale`` is the size of the second.

    Example:
        >>> import bothways as bw
        >>> def inverted(rng, n):
        ...     return rng.random(n) ** 0.5
        >>> def larger(rng, n):
        ...     return rng.random((n, 2)).max(axis=1)
        >>> result = bw.check_same_mean(inverted, larger, rtol=0.02, rng=0)
        >>> print(result.verdict)
        verified
    """
    require_draw(first, "first")
    require_draw(second, "second")
    stream, start = Stream.of(rng), min(first_look(first), first_look(second))
    reference = starting_at(start, partial(second))
    budget: dict[str, Any] = {name: value for name, value in options.items() if name in _BUDGET}
    # Slow draws are refused before the pilot run, when the tolerance is not yet known.
    setup = Setup.of(0, reference, stream, atol=1, **budget)
    if options.get("bounds") is None and options.get("max_variance") is None:
        setup.require_affordable(reference)
    # Without rtol the pilot run gives only the shape, and a rough scale for the record.
    relative = np.any(labels.values(options.get("rtol", 0)))
    count = min(setup.schedule.looks[0], MIN_DRAWS if relative else 256)
    pilot = called(second, stream.child("pilot").generator(), count)
    scale = _size_of_mean(as_numbers(pilot, count).astype(float))
    layout = Layout(scale.shape, labels.columns(pilot))
    rtol, atol = tolerances(layout, options.pop("rtol", 0), options.get("atol", 0))

    def pairs(rng: Generator, n: int) -> NDArray[Any]:
        twin = copy.deepcopy(rng) if paired else rng
        # A copy, as the two may write into one buffer.
        one = labels.drawn(first, layout.axes, rng, n).astype(float)
        other = labels.drawn(second, layout.axes, twin, n)
        if one.shape != other.shape:
            raise ValueError(
                f"The two simulations must return one shape, not {one.shape} and {other.shape}."
            )
        return np.stack([one, other], axis=1)

    vars(pairs)["independent"] = all(hasattr(each, "independent") for each in (first, second))
    zero = dict.fromkeys(layout.axes[0], 0) if layout.axes else np.zeros(layout.shape)
    options["atol"] = (atol + rtol * scale.ravel()).reshape(layout.shape)
    check = check_statistic(_DIFFERENCE, zero, starting_at(start, pairs), stream, **options)
    parts = (
        replace(part, scale=float(s)) for part, s in zip(check.components, scale.flat, strict=False)
    )
    return replace(check, scale=scale if scale.ndim else float(scale), components=tuple(parts))


def _size_of_mean(values: Array) -> Array:
    """From below, so that noise cannot widen a tolerance."""
    size = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    se = (values / size).std(axis=0, ddof=1) * size / math.sqrt(len(values))
    return np.asarray(np.maximum(np.abs(values.mean(axis=0)) - 4 * se, 0))
