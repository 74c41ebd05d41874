"""Populations to draw data sets from. Each takes a generator and a number of rows."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bothways.inputs import Array

Sample = Callable[[Generator, int], tuple[Array, Array]]

NOISE_SD = 0.3


def wave(rng: Generator, rows: int) -> tuple[Array, Array]:
    x = rng.uniform(size=(rows, 1))
    return x, np.sin(2 * np.pi * x[:, 0]) + rng.normal(0, NOISE_SD, rows)


def heavy_wave(rng: Generator, rows: int) -> tuple[Array, Array]:
    x = rng.uniform(size=(rows, 1))
    return x, np.sin(2 * np.pi * x[:, 0]) + NOISE_SD * rng.standard_t(5, rows)


def wave_in_fives(rng: Generator, rows: int) -> tuple[Array, Array]:
    """Each five rows in turn are near copies of one subject."""
    x, y = (np.repeat(part, 5, axis=0) for part in wave(rng, rows // 5))
    return x + rng.normal(0, 0.002, x.shape), y + rng.normal(0, 0.1, rows)


def wave_sign(rng: Generator, rows: int) -> tuple[Array, Array]:
    x, y = wave(rng, rows)
    return x, (y > 0).astype(int)


def wave_classes(rng: Generator, rows: int) -> tuple[Array, Array]:
    """Three classes, of which one has 8% of the rows."""
    x, y = wave(rng, rows)
    return x, np.digitize(y, [0, 1.05])


def plane(*slopes: float) -> Sample:
    """Independent standard normal features, and noise of variance 1."""

    def sample(rng: Generator, rows: int) -> tuple[Array, Array]:
        x = rng.normal(size=(rows, len(slopes)))
        return x, x @ slopes + rng.normal(size=rows)

    return sample
