"""Why some of the libraries' samplers are not verified. Each case runs without bothways."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from evidence.verdicts.findings import Row


@dataclass(frozen=True)
class Fault:
    """``case`` is an expression that gives a number, and ``right`` one for what it should be.

    Both may use ``rng``, which is ``default_rng(0)``.
    """

    cause: str
    case: str
    right: str

    def values(self) -> tuple[Any, float]:
        return _value(self.case), _value(self.right)

    def shows(self) -> bool:
        found, right = self.values()
        return isinstance(found, str) or not np.isclose(found, right, rtol=0.2, atol=0)


def _value(expression: str) -> Any:
    names = {"np": np, "special": special, "stats": stats, "rng": np.random.default_rng(0)}
    with warnings.catch_warnings(action="ignore"):
        try:
            return float(eval(expression, names))
        except ValueError as error:
            return type(error).__name__


CONSTANT = {"hypergeom(1, 1, 1)"}
"""These draws never vary and take nothing from ``rng``, which is always inconclusive."""

FAULTS = {
    "betanbinom(1, 0.279, 1)": Fault(
        "the sampler raises on a rare, huge draw",
        "len(stats.betanbinom(1, 0.279, 1).rvs(10**6, rng))",
        "10**6",
    ),
    "gausshyper(0.413, 0.0936, 0.0754, 0.155)": Fault(
        "near its pole the cdf passes 1",
        "stats.gausshyper(0.413, 0.0936, 0.0754, 0.155).sf(1 - 1e-8)",
        "stats.gausshyper(0.413, 0.0936, 0.0754, 0.155).pdf(1 - 1e-8) * 1e-8 / 0.0936",
    ),
    "gausshyper(413, 93.6, 75.4, 155)": Fault(
        "the sampler raises, as its cdf is NaN",
        "len(stats.gausshyper(413, 93.6, 75.4, 155).rvs(10, rng))",
        "10",
    ),
    "genlogistic(0.0124)": Fault(
        "the lower tail overflows to +∞",
        "stats.genlogistic(0.0124).ppf(1e-4)",
        "np.log(1e-4) / 0.0124",
    ),
    "truncweibull_min(75, 7.5, 52.5)": Fault(
        "every draw is ∞", "stats.truncweibull_min(75, 7.5, 52.5).rvs(None, rng)", "7.5"
    ),
    "tukeylambda(94)": Fault(
        "the middle third of the draws cancels to 0",
        "stats.tukeylambda(94).ppf(0.6)",
        "(0.6**94 - 0.4**94) / 94",
    ),
    "yulesimon(0.33)": Fault(
        "a draw past 2⁶³ turns negative", "stats.yulesimon(0.33).rvs(10**7, rng).min()", "1"
    ),
    "rng.binomial(4611686018427387904, 1e-17)": Fault(
        "the tails are too heavy",
        "np.mean(rng.binomial(2**62, 1e-17, 10**6) <= 25)",
        "stats.poisson.cdf(25, 2**62 * 1e-17)",
    ),
    "rng.dirichlet([0.05, 0.02])": Fault(
        "a small last share cancels to 0",
        "np.mean(rng.dirichlet([0.05, 0.02], 10**5)[:, 1] < 1e-100)",
        "special.betainc(0.02, 0.05, 1e-100)",
    ),
    "rng.poisson(1e+15)": Fault(
        "the tails are too heavy",
        "np.mean(rng.poisson(1e15, 10**6) > 1e15 + 3 * 1e15**0.5)",
        "special.ndtr(-3)",
    ),
    "rng.poisson(1e+18)": Fault(
        "the variance is too large", "np.var(rng.poisson(1e18, 10**5) - 10**18)", "1e18"
    ),
    "rng.zipf(1.05)": Fault(
        "draws past 2⁶³ are drawn again",
        "np.mean(rng.zipf(1.05, 10**5) > 1e18)",
        "special.zeta(1.05, 1e18) / special.zeta(1.05)",
    ),
}


def demonstrated(name: str) -> Row:
    fault = FAULTS[name]
    found, right = (each if isinstance(each, str) else f"{each:.3g}" for each in fault.values())
    cells = {"sampler": name, "cause": fault.cause, "case": f"`{fault.case}`"}
    return Row(
        "Faults in the libraries", cells | {"gives": f"`{found}`", "should be": f"`{right}`"}
    )
