"""Distributions with known moments, from the mildest to ones that strain the rule."""

from dataclasses import dataclass
from math import exp, expm1, sqrt

import numpy as np

from bothways.checks.draws import Draw, marked


@dataclass(frozen=True)
class Law:
    name: str
    mean: float
    sd: float
    draw: Draw


def afresh(draw: Draw) -> Draw:
    """``draw``, marked as our own functions are, so that a check need not call it for single draws.

    That saves time where the draws are independent, and the interval is what is being measured.
    """
    return marked(lambda rng, n: draw(rng, n), independent=True)


def coin(p: float) -> Law:
    return Law(f"Booleans, {p}", p, sqrt(p * (1 - p)), lambda rng, n: rng.random(n) < p)


def bernoulli(p: float) -> Law:
    """As floats, since Booleans would get an exact interval and not the default one."""
    return Law(f"Bernoulli({p})", p, coin(p).sd, lambda rng, n: 1.0 * (rng.random(n) < p))


def lognormal(sigma: float) -> Law:
    mean = exp(sigma**2 / 2)
    return Law(
        f"lognormal({sigma})",
        mean,
        mean * sqrt(expm1(sigma**2)),
        lambda rng, n: np.exp(sigma * rng.standard_normal(n)),
    )


def pareto(a: float) -> Law:
    return Law(
        f"Pareto({a})",
        a / (a - 1),
        sqrt(a / (a - 2)) / (a - 1),
        lambda rng, n: np.exp(rng.standard_exponential(n) / a),
    )


NORMAL = Law("normal", 0, 1, lambda rng, n: rng.standard_normal(n))
UNIFORM = Law("uniform", 0.5, sqrt(1 / 12), lambda rng, n: rng.random(n))
EXPONENTIAL = Law("exponential", 1, 1, lambda rng, n: rng.standard_exponential(n))
CHI2 = Law("χ²₁", 1, sqrt(2), lambda rng, n: rng.standard_normal(n) ** 2)
T3 = Law("t₃", 0, sqrt(3), lambda rng, n: rng.standard_t(3, n))
LOGNORMAL = lognormal(1)

LAWS = (NORMAL, EXPONENTIAL, CHI2, T3, LOGNORMAL, bernoulli(0.1))
HEAVY = (lognormal(1.5), pareto(3), pareto(2.5))

JUMPING = Law(
    "uniform, plus 3 once in 100",
    0.53,
    sqrt(1 / 12 + 9 * 0.01 * 0.99),
    lambda rng, n: rng.random(n) + 3 * (rng.random(n) < 0.01),
)
"""Its jump lies beyond the horizon of a few hundred draws."""

MEANLESS: dict[str, Draw] = {
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "Pareto(1)": lambda rng, n: 1 / (1 - rng.random(n)),
}
