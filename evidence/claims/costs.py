"""How many draws a check of a law takes: by tolerance, by the number of values, and for chains."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats

import bothways as bw
from bothways.inputs import Vector
from evidence.verdicts.findings import Row, mean_draws, unless

TOLERANCES = {"the default": {}, "`atol=0.01`": {"atol": 0.01}, "`atol=0.1`": {"atol": 0.1}}
VALUES = (1000, 50_000, 128_256)
ZIPF_EXPONENT = 1.1


def by_tolerance(name: str, runs: int, seed: int) -> Row:
    """NumPy's normal sampler against its law and against itself, over consecutive seeds."""
    checks = {
        "`bw.check_distribution`": partial(bw.check_distribution, stats.norm(), _normal),
        "`bw.check_same_distribution`": partial(bw.check_same_distribution, _normal, _normal),
    }
    results = {
        column: [check(rng=seed + run, **TOLERANCES[name]) for run in range(runs)]
        for column, check in checks.items()
    }
    cells = {column: mean_draws(found) for column, found in results.items()}
    kept = {f"{column} at {name}: verified": all(found) for column, found in results.items()}
    return Row("Draws by tolerance", {"tolerance": name, **cells}, unless(kept))


def by_values(count: int, seed: int) -> Row:
    """Laws on ``count`` values. Only the sampler that misses half of them is wrong."""
    uniform, zipf = np.full(count, 1 / count), np.arange(1, count + 1) ** -ZIPF_EXPONENT
    zipf /= zipf.sum()
    upto, check = zipf.cumsum()[:-1], partial(bw.check_distribution, rng=seed)
    right = {
        "a right uniform law": check(uniform, lambda rng, n: rng.integers(count, size=n)),
        "`atol=0.05`": check(uniform, lambda rng, n: rng.integers(count, size=n), atol=0.05),
        "a right Zipf law": check(zipf, lambda rng, n: upto.searchsorted(rng.random(n))),
    }
    wrong = check(uniform, lambda rng, n: 2 * rng.integers(count // 2, size=n))
    cells = {column: found.draws for column, found in (right | {"half missing": wrong}).items()}
    kept = {f"{count:,} values, {column}: verified": bool(found) for column, found in right.items()}
    kept[f"{count:,} values, half missing: refuted"] = wrong.verdict == "refuted"
    return Row("Draws by the number of values", {"values": count, **cells}, unless(kept))


def of_kernel(seed: int) -> Row:
    """The kernel in docs/markov-chains.md."""

    def metropolis(rng: Generator, x: Vector) -> Vector:
        proposal = x * np.exp(rng.normal(size=len(x)))
        return np.where(rng.random(len(x)) < np.exp(x - proposal) * proposal / x, proposal, x)

    found = bw.check_invariant(metropolis, lambda rng, n: rng.exponential(size=n), rng=seed)
    return _chain_row("a Metropolis kernel", found)


def of_posterior(seed: int, **tolerance: Any) -> Row:
    """The posterior in docs/markov-chains.md."""
    found = bw.check_calibrated(
        prior=lambda rng: rng.normal(),
        simulate=lambda rng, theta: rng.normal(theta),
        posterior=lambda rng, y: rng.normal(y / 2, np.sqrt(0.5), 15),
        log_likelihood=lambda theta, y: -((y - theta) ** 2) / 2,
        rng=seed,
        **tolerance,
    )
    return _chain_row(f"a conjugate posterior {tolerance or ''}".strip(), found)


def _chain_row(name: str, found: bw.Check) -> Row:
    kept = {f"{name}: verified": bool(found)}
    return Row("Draws for a chain", {"claim": name, "draws": found.draws}, unless(kept))


def _normal(rng: Generator, n: int) -> Vector:
    return rng.standard_normal(n)
