"""``Experiment.solve`` on problems with known roots: its error, its interval and its cost."""

import io
from contextlib import redirect_stderr
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, stats
from scipy.special import ndtr, ndtri, stdtr

import bothways as bw
from bothways.runner import Stream
from evidence.verdicts.findings import Row, exceeds, unless

MOST_RMSE, MOST_REPLICATIONS = 0.6, 20_000
"""The aims for the t-test. No method can do much better than 0.53 with 14,600 replications."""


def two_samples(rng: Any, *size: int, n: int) -> Any:
    return rng.normal(0.5, 1, (*size, n)), rng.normal(0, 1, (*size, n))


def t_test(data: Any) -> Any:
    """Student's test of two samples of one size, singly or in a batch."""
    (x, y), n = data, data[0].shape[-1]
    se = np.sqrt((x.var(axis=-1, ddof=1) + y.var(axis=-1, ddof=1)) / n)
    return {"p": 2 * stdtr(2 * n - 2, -np.abs(x.mean(axis=-1) - y.mean(axis=-1)) / se)}


def t_power(n: float) -> float:
    df, shift = 2 * n - 2, 0.5 * np.sqrt(n / 2)
    return stats.nct.sf(stats.t.isf(0.025, df), df, [shift, -shift]).sum()


def z_scores(rng: Any, size: int, n: float) -> Any:
    return rng.normal(0.3 * np.sqrt(n), size=size)


def z_test(z: Any) -> Any:
    return {"p": ndtr(-z)}


def exponential_means(rng: Any, size: int, n: float) -> Any:
    return rng.gamma(n, 1 / n, size)


def binomial_p_values(rng: Any, size: int, n: int) -> Any:
    """Those of the exact test of a chance of 0.05, where it is 0.15."""
    return stats.binom.sf(np.arange(-1, n), n, 0.05)[rng.binomial(n, 0.15, size)]


def binomial_roots() -> Any:
    """Where that test's power, joined up between the integers, passes 80%."""
    n = np.arange(10, 501)
    gap = stats.binom.sf(stats.binom.isf(0.05, n, 0.05), n, 0.15) - 0.8
    at = np.flatnonzero(gap[:-1] * gap[1:] < 0)
    return n[at] - gap[at] / np.diff(gap)[at]


class Problem(NamedTuple):
    """The arguments of ``Experiment`` and of ``solve``, and the exact ``root``, or all of them."""

    generate: Any
    method: Any
    measure: str
    target: float
    options: dict[str, Any]
    root: Any


T_TEST = Problem(
    two_samples,
    t_test,
    "rejection",
    0.8,
    {"n": (10, 500)},
    optimize.brentq(lambda n: t_power(n) - 0.8, 10, 100),
)
LIMITED = "t-test, within 20,000"
PROBLEMS = {
    "t-test, 80% power": T_TEST,
    # The limit is on the search, and the dry run takes some hundreds more.
    LIMITED: T_TEST._replace(options={"n": (10, 500), "precision": 0.5, "replications": 19_000}),
    "z-test, 99% power": Problem(
        z_scores,
        z_test,
        "rejection",
        0.99,
        {"n": (10, 5000)},
        ((ndtri(0.95) + ndtri(0.99)) / 0.3) ** 2,
    ),
    "exponential mean, RMSE of 0.3": Problem(
        exponential_means, np.asarray, "rmse", 0.3, {"n": (1, 1000), "precision": 0.5}, 1 / 0.3**2
    ),
    "exact binomial test, 80% power": Problem(
        binomial_p_values, lambda p: {"p": p}, "rejection", 0.8, {"n": (10, 500)}, binomial_roots()
    ),
}


def solved(name: str, runs: int, seed: int) -> Row:
    """Every data set that is made counts as a replication, also those of the dry run."""
    problem, made, found = PROBLEMS[name], [], []

    def generate(rng: Any, size: int, n: float) -> Any:
        made[-1] += size
        return problem.generate(rng, size, n=n)

    experiment = bw.Experiment(generate, {"it": problem.method}, {"n": 10}, 1, batched=True)
    for run in range(runs):
        made.append(0)
        with redirect_stderr(io.StringIO()):
            rng = Stream(seed).child(name, run)
            found.append(
                experiment.solve(problem.measure, "it", problem.target, rng=rng, **problem.options)
            )
    roots = np.atleast_1d(problem.root)
    rmse = np.sqrt(np.mean([((each.value - roots) ** 2).min() for each in found]))
    missed = sum(not any(each.low <= root <= each.high for root in roots) for each in found)
    cells = {
        "problem": name,
        "root": ", ".join(f"{root:.2f}" for root in roots),
        "runs": runs,
        "RMSE": rmse,
        "covered": f"{1 - missed / runs:.1%}",
        "replications, mean": round(np.mean(made)),
        "most": max(made),
    }
    telling = runs >= 200
    promises = {
        f"{name}: the interval covers 93% of the time": missed <= 0.07 * runs
        if runs >= 1000
        else not exceeds(missed, runs, 0.07),
        f"{name}: the error is at most {MOST_RMSE}": name != LIMITED
        or not telling
        or rmse <= MOST_RMSE,
        f"{name}: the replications are within the limit": name != LIMITED
        or max(made) <= MOST_REPLICATIONS,
    }
    return Row("Solving", cells, unless(promises))
