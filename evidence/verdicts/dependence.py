"""How often the guard refuses dependent draws, and that it spares independent ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import signal

from bothways import AtLeast, check
from bothways.checks import Draw
from bothways.runner import Stream
from evidence.verdicts.findings import JUST_OUTSIDE, Row, unless, verified_too_often


def metropolis(rng: Generator, n: int) -> list[float]:
    """A right random-walk chain on the standard normal law."""
    state, states = rng.normal(), []
    for step, log in zip(
        rng.normal(0, 2.4, n).tolist(), np.log(rng.random(n)).tolist(), strict=True
    ):
        if 2 * log < state**2 - (state + step) ** 2:
            state += step
        states.append(state)
    return states


def ar1(rho: float, chains: int = 1) -> Draw:
    """Stationary chains with a standard normal law, interleaved if there are several."""

    def draw(rng: Generator, n: int) -> np.ndarray:
        z = rng.normal(0, np.sqrt(1 - rho**2), (-(-n // chains), chains))
        z[0] = rng.normal(size=chains)
        return signal.lfilter([1], [1, -rho], z, axis=0).ravel()[:n]

    return draw


def offset(sd: float) -> Draw:
    return lambda rng, n: rng.normal(0, sd) + rng.normal(size=n)


DEPENDENT: dict[str, Draw] = {
    "a Metropolis chain": metropolis,
    "AR(1), ρ = 0.5": ar1(0.5),
    "AR(1), ρ = 0.2": ar1(0.2),
    "AR(1), ρ = 0.05": ar1(0.05),
    "500 interleaved chains": ar1(0.5, chains=500),
    "each value twice": lambda rng, n: rng.normal(size=n).repeat(2)[:n],
    "a pool for each call": lambda rng, n: rng.choice(rng.normal(size=n), n),
    "an offset for each call, 0.2 sd": offset(0.2),
    "an offset for each call, 0.02 sd": offset(0.02),
    "an offset for each call, 0.01 sd": offset(0.01),
    "an offset for each call, 0.005 sd": offset(0.005),
    "a helper that seeds itself": lambda rng, n: (
        np.random.default_rng(0).normal(size=n) + rng.normal(size=n)
    ),
}
"""Each has mean 0, but for the helper's own sample."""

AWKWARD: dict[str, Draw] = {
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "a die": lambda rng, n: rng.integers(1, 7, n),
    "4,096 values": lambda rng, n: rng.integers(4096, size=n),
    "1, but for rounding": lambda rng, n: 1 + 1e-16 * rng.normal(size=n),
    "1, but once in 5,000": lambda rng, n: 1.0 + (rng.random(n) < 2e-4),
}


def coins_of_one_chance(chance: Callable[[Generator], float]) -> Draw:
    return lambda rng, n: rng.random(n) < chance(rng)


SHARED_CHANCES: dict[str, Draw] = {
    "Beta(0.88, 0.12)": coins_of_one_chance(lambda rng: rng.beta(0.88, 0.12)),
    "Beta(8.9, 1.1)": coins_of_one_chance(lambda rng: rng.beta(8.9, 1.1)),
    "Beta(89, 11)": coins_of_one_chance(lambda rng: rng.beta(89, 11)),
    "1, or 0 in 11% of calls": coins_of_one_chance(lambda rng: rng.random() < 0.89),
}
"""Each call draws one chance for all its coins. On average it is below 0.9."""


def _outcome(draw: Draw, stream: Stream, expected: Any, **options: Any) -> str:
    try:
        return check(expected, draw, rng=stream, jobs=1, **options).verdict
    except ValueError as error:
        if "not independent" not in str(error) and "same numbers" not in str(error):
            raise
        return "refused"


def caught(name: str, runs: int, stream: Stream) -> Row:
    """The formula is just outside a tolerance that the first look can settle."""
    options = {"atol": 0.05, "max_draws": 2**20}
    wrong = JUST_OUTSIDE * 0.05
    outcomes = [
        _outcome(DEPENDENT[name], stream.child(run), wrong, **options) for run in range(runs)
    ]
    return _tallied("Dependent draws", name, outcomes)


def on_a_small_budget(name: str, runs: int, stream: Stream) -> Row:
    """The claim is a chance of at least 0.9, and there is one look, at 2,048 draws."""
    draw, claim = SHARED_CHANCES[name], AtLeast(0.9)
    outcomes = [_outcome(draw, stream.child(run), claim, max_draws=2048) for run in range(runs)]
    return _tallied("One chance for each call", name, outcomes)


def _tallied(title: str, name: str, outcomes: list[str]) -> Row:
    runs, refused, verified = len(outcomes), outcomes.count("refused"), outcomes.count("verified")
    cells = {"draws": name, "runs": runs, "refused": refused, "wrongly verified": verified}
    promise = {f"{name}: few false passes": not verified_too_often(verified, runs)}
    return Row(title, cells, unless(promise))


def spared(name: str, runs: int, stream: Stream) -> Row:
    options = {"atol": 1, "min_draws": 2**14, "max_draws": 2**14}
    outcomes = [_outcome(AWKWARD[name], stream.child(run), 1, **options) for run in range(runs)]
    cells = {"draws": name, "runs": runs, "refused": outcomes.count("refused")}
    return Row("Independent draws", cells, unless({f"{name}: no alarm": "refused" not in outcomes}))
