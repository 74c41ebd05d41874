"""How often the guard refuses dependent draws, and that it spares independent ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import signal

from bothways import AtLeast, Verdict, check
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


def sticky(stay: float) -> Draw:
    """A chain with a standard normal law, which keeps its state with the chance ``stay``."""

    def draw(rng: Generator, n: int) -> np.ndarray:
        fresh = rng.standard_normal(n)
        if n == 1:
            return fresh
        return fresh[np.maximum.accumulate(np.arange(n) * (rng.random(n) >= stay))]

    return draw


def from_a_fixed_start(rng: Generator, n: int) -> np.ndarray:
    """An AR(1) chain that starts at 3, and settles to the standard normal law."""
    return signal.lfilter([1], [1, -0.8], rng.normal(0, 0.6, n), zi=[0.8 * 3])[0]


def _off(atol: float, max_draws: int, min_draws: int = 128) -> dict[str, Any]:
    """A claim just outside the tolerance, for draws with mean 0."""
    return {
        "expected": JUST_OUTSIDE * atol,
        "atol": atol,
        "min_draws": min_draws,
        "max_draws": max_draws,
    }


_LOOSE: dict[str, Any] = {"atol": 0.5, "min_draws": 128}
_PASS_RATE = {"expected": AtLeast(0.9), "max_draws": 2**10}

FEW_DRAWS: dict[str, tuple[Draw, dict[str, Any]]] = {
    "a chain that stays put 90% of the time": (sticky(0.9), _off(0.25, 2**10)),
    "60% of the time": (sticky(0.6), _off(0.25, 2**9)),
    "30% of the time": (sticky(0.3), _off(0.15, 2**11)),
    "15% of the time": (sticky(0.15), _off(0.06, 2**13, 2**12)),
    "an offset for each call, 1 sd": (offset(1), _off(0.35, 2**9)),
    "0.08 sd": (offset(0.08), _off(0.03, 2**15, 2**14)),
    "a chance for each call, Beta(8.99, 1.01)": (
        coins_of_one_chance(lambda rng: rng.beta(8.99, 1.01)),
        _PASS_RATE,
    ),
    "1, or 0 in 10.1% of calls": (
        coins_of_one_chance(lambda rng: rng.random() < 0.899),
        _PASS_RATE,
    ),
}
"""Draws, and a wrong claim. Each tolerance is one that so few draws could just verify."""


def seeding_itself(rng: Generator, n: int) -> np.ndarray:
    """The helper's first number is 2.04, so that is the mean of single draws."""
    return np.random.default_rng(3).normal(size=n) + rng.normal(size=n)


ODD_SINGLES: dict[str, tuple[Draw, str]] = {
    "an axis dropped at n = 1": (lambda rng, n: rng.normal(size=(n, 1)).squeeze(), "verified"),
    "a chain from a fixed start": (from_a_fixed_start, "refused"),
    "a helper that seeds itself": (seeding_itself, "refused"),
}
"""Functions whose single draws mislead, and what should become of the claim that the mean is 0."""


def _outcome(draw: Any, stream: Stream, expected: Any, **options: Any) -> str:
    try:
        return check(expected, draw, rng=stream, jobs=1, **options).verdict
    except ValueError as error:
        if "not independent" not in str(error) and "same numbers" not in str(error):
            raise
        return "refused"


def caught(name: str, runs: int, stream: Stream) -> Row:
    """The formula is just outside a tolerance that the first look can settle."""
    options = {"atol": 0.05, "max_draws": 2**18}
    wrong = JUST_OUTSIDE * 0.05
    outcomes = [
        _outcome(DEPENDENT[name], stream.child(run), wrong, **options) for run in range(runs)
    ]
    return _tallied("Dependent draws", name, outcomes)


def on_few_draws(name: str, runs: int, stream: Stream) -> Row:
    draw, options = FEW_DRAWS[name]
    outcomes = [_outcome(draw, stream.child(run), **options) for run in range(runs)]
    return _tallied("Dependence at few draws", name, outcomes)


def stored(rho: float, runs: int, stream: Stream) -> Row:
    """Stored draws cannot be made singly, so their own correlation must widen the interval."""
    chains = (ar1(rho)(stream.child(run).generator(), 256) for run in range(runs))
    outcomes = [_outcome(rows, stream, JUST_OUTSIDE * 0.3, atol=0.3) for rows in chains]
    return _tallied("Dependence at few draws", f"256 stored states of AR(1), ρ = {rho}", outcomes)


def odd_singles(name: str, runs: int, stream: Stream) -> Row:
    draw, wanted = ODD_SINGLES[name]
    outcomes = [_outcome(draw, stream.child(run), 0, **_LOOSE) for run in range(runs)]
    counts = {each: outcomes.count(each) for each in (*(v.value for v in Verdict), "refused")}
    promise = {f"{name}: always {wanted}": counts[wanted] == len(outcomes)}
    return Row("Functions that mislead", {"draws": name, **counts}, unless(promise))


def own_generator(runs: int, stream: Stream) -> Row:
    """Workers would each get a copy of the generator, and so repeat each other's draws."""

    def made_here(seed: Stream) -> bool:
        """A worker would fill its own copy of the list."""
        own, lengths = seed.generator(), []

        def draw(rng: Generator, n: int) -> np.ndarray:
            lengths.append(n)
            return own.normal(size=n)

        result = check(0, draw, rng=seed, jobs=2, **_LOOSE)
        return bool(result) and sum(lengths) >= result.draws

    fresh = sum(made_here(stream.child(run)) for run in range(runs))
    cells = {"runs": runs, "verified on draws that one process made": fresh}
    promise = {"a generator of the function's own is never copied": fresh == runs}
    return Row("A generator of its own, with two workers", cells, unless(promise))


def _tallied(title: str, name: str, outcomes: list[str]) -> Row:
    runs, refused, verified = len(outcomes), outcomes.count("refused"), outcomes.count("verified")
    cells = {"draws": name, "runs": runs, "refused": refused, "wrongly verified": verified}
    promise = {f"{name}: few false passes": not verified_too_often(verified, runs)}
    return Row(title, cells, unless(promise))


def spared(name: str, runs: int, stream: Stream) -> Row:
    """Half the runs start on single draws, and half on long calls."""
    draw, options = AWKWARD[name], {"atol": 1e-3, "max_draws": 2**14}
    outcomes = [
        _outcome(draw, stream.child(run), 1, min_draws=2**14 if run % 2 else 128, **options)
        for run in range(runs)
    ]
    cells = {"draws": name, "runs": runs, "refused": outcomes.count("refused")}
    return Row("Independent draws", cells, unless({f"{name}: no alarm": "refused" not in outcomes}))
