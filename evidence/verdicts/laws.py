"""Distributions with known moments, from the mildest to ones that strain the rule."""

from dataclasses import dataclass
from math import e, sqrt

import numpy as np

from bothways.checks import Draw


@dataclass(frozen=True)
class Law:
    """``looks`` holds the powers of two between which a wrong formula gets its chances.

    They straddle the count at which the guard first lets an interval through, where that
    interval is least accurate.
    """

    name: str
    mean: float
    sd: float
    draw: Draw
    looks: tuple[int, int]


def bernoulli(p: float, looks: tuple[int, int]) -> Law:
    """As floats, since Booleans would get an exact interval and not the default one."""
    sd = sqrt(p * (1 - p))
    return Law(f"Bernoulli({p})", p, sd, lambda rng, n: 1.0 * (rng.random(n) < p), looks)


def _contaminated(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.normal(size=n) * np.where(rng.random(n) < 0.01, 10, 1)


NORMAL = Law("normal", 0, 1, lambda rng, n: rng.normal(size=n), (10, 12))
UNIFORM = Law("uniform", 0.5, sqrt(1 / 12), lambda rng, n: rng.random(n), (10, 12))
EXPONENTIAL = Law("exponential", 1, 1, lambda rng, n: rng.exponential(size=n), (11, 13))
CHI2 = Law("χ²₁", 1, sqrt(2), lambda rng, n: rng.normal(size=n) ** 2, (12, 14))
LOGNORMAL = Law(
    "lognormal", sqrt(e), sqrt(e * e - e), lambda rng, n: np.exp(rng.normal(size=n)), (14, 16)
)
T5 = Law("t₅", 0, sqrt(5 / 3), lambda rng, n: rng.standard_t(5, n), (11, 13))
T3 = Law("t₃", 0, sqrt(3), lambda rng, n: rng.standard_t(3, n), (14, 16))
COIN = bernoulli(0.5, (10, 12))
RARE = bernoulli(0.001, (19, 19))

LAWS = (
    NORMAL,
    Law("normal, mean 10⁹", 1e9, 1, lambda rng, n: rng.normal(1e9, 1, n), (10, 12)),
    UNIFORM,
    COIN,
    Law("Poisson(1)", 1, 1, lambda rng, n: rng.poisson(1, n), (10, 12)),
    Law("Laplace", 0, sqrt(2), lambda rng, n: rng.laplace(size=n), (11, 13)),
    EXPONENTIAL,
    CHI2,
    T5,
    T3,
    LOGNORMAL,
    Law("normal, 1% with sd 10", 0, sqrt(1.99), _contaminated, (14, 16)),
    RARE,
)

MEANLESS: dict[str, Draw] = {
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "Pareto(1)": lambda rng, n: 1 / (1 - rng.random(n)),
}
