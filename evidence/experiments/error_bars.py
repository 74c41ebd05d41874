"""Repeated experiments whose every measure is known, to see how often the 95% intervals cover."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import bothways as bw
from evidence.verdicts.findings import Row, exceeds

LAWS = {
    "normal": stats.norm(),
    "exponential": stats.expon(-1),
    "t₅": stats.t(5, scale=math.sqrt(3 / 5)),
}
"""Of the estimates' errors. Each has mean 0 and variance 1."""

TRUTH, Z = 2.0, stats.norm.ppf(0.975)
SIZES = np.array([0.7, 0.9, 1.0, 1.5])
"""A method's standard error is its ``scale`` times one of these, at random."""

METHODS = {
    "a": {"bias": 0.2, "u": 1.0, "v": 0.0, "scale": 1.0, "fails": 0.05},
    "b": {"bias": -0.1, "u": 0.6, "v": 0.5, "scale": 0.6, "fails": 0.02},
}
"""An estimate is the truth, plus ``bias``, plus multiples of two independent errors u and v."""

SHARES = ("coverage", "bias_eliminated_coverage", "rejection", "failure")
FULL_RUNS = 1000

VARIED = np.array([0.5, 2.0, 6.0])
"""A truth that varies is one of these, at random. It then spreads further than any error does."""


def repeated(
    law: str, runs: int, replications: int, seed: int, varied: bool = False
) -> pd.DataFrame:
    """Each measure of each method and of their difference, in every run, beside its known value.

    The medians are left to ``beyond_means``.
    """

    def generate(rng: np.random.Generator, size: int, repeat: int) -> Any:
        u, v = LAWS[law].rvs((2, size), random_state=rng)
        sizes, luck = rng.choice(SIZES, size), rng.random(size)
        return u, v, sizes, luck, rng.choice(VARIED, size) if varied else TRUTH

    def method(given: dict[str, float]) -> Any:
        def fit(data: Any) -> dict[str, Any]:
            u, v, size, luck, truth = data
            estimate = truth + given["bias"] + given["u"] * u + given["v"] * v
            estimate[luck < given["fails"]] = np.nan
            return {"estimate": estimate, "se": given["scale"] * size}

        return fit

    methods = {name: method(given) for name, given in METHODS.items()}
    truth = (lambda data: data[-1]) if varied else TRUTH
    experiment = bw.Experiment(generate, methods, {"repeat": range(runs)}, truth, batched=True)
    run = experiment.run(replications, rng=seed)
    table = pd.concat([run.performance(reference="a"), run.compare("a", "b")])
    table = table[(table.method != "a") | (table.measure != "relative_precision")]
    table = table[~table.measure.str.startswith("median")]
    truths = VARIED if varied else np.array([TRUTH])
    known = {name: _known(LAWS[law], given, truths) for name, given in METHODS.items()}
    known["a - b"] = {name: known["a"][name] - known["b"][name] for name in known["a"]}
    pairs = zip(table.method, table.measure, strict=True)
    return table.assign(known=[known[method][measure] for method, measure in pairs])


def _known(law: Any, given: dict[str, float], truths: Any) -> dict[str, float]:
    bias, sd, ses = given["bias"], math.hypot(given["u"], given["v"]), given["scale"] * SIZES
    v = given["v"] * law.ppf((np.arange(20_000) + 0.5) / 20_000)[:, None]

    def within(offset: float) -> float:
        """The chance that the estimate is within Z standard errors of its mean plus ``offset``."""
        low, high = (law.cdf((offset + end * Z * ses - v) / given["u"]) for end in (-1, 1))
        return float((high - low).mean())

    model_se = math.sqrt((ses**2).mean())
    return {
        "bias": bias,
        "relative_bias": (bias / truths).mean(),
        "empirical_se": sd,
        "mse": bias**2 + sd**2,
        "rmse": math.hypot(bias, sd),
        "model_se": model_se,
        "se_error": model_se / sd - 1,
        "coverage": within(-bias),
        "bias_eliminated_coverage": within(0),
        "width": 2 * Z * ses.mean(),
        "rejection": 1 - np.mean([within(-bias - truth) for truth in truths]),
        "relative_precision": 1 / sd**2 - 1,
        "failure": given["fails"],
    }


def coverage(law: str, runs: int, replications: int, seed: int, varied: bool = False) -> Row:
    """The least and most coverage among the measures. Every one is held to 93% to 97%."""
    table = repeated(law, runs, replications, seed, varied)
    table["covers"] = (table.low <= table.known) & (table.known <= table.high)
    covered = table.groupby(["method", "measure"]).covers.mean()
    share = covered.index.get_level_values("measure").isin(SHARES)
    paired = covered.index.get_level_values("method") == "a - b"
    spread = table[(table.method == "a") & (table.measure == "empirical_se")]
    usual = (spread.value - spread.known).abs() <= Z * spread.value / np.sqrt(2 * (spread.used - 1))

    def span(chosen: Any) -> str:
        return f"{covered[chosen].min():.1%} to {covered[chosen].max():.1%}"

    def is_off(key: Any, rate: float) -> bool:
        if runs < FULL_RUNS:
            return exceeds(round((1 - rate) * runs), runs, 0.07)
        return rate < 0.93 or (rate > 0.97 and key[1] not in SHARES)

    return Row(
        f"How often the 95% intervals cover, in {runs:,} experiments"
        + " whose truth varies" * varied,
        {
            "estimates": law,
            "replications": replications,
            "proportions": span(share & ~paired),
            "other measures": span(~share & ~paired),
            "paired differences": span(paired),
            "empirical SE by the usual formula": f"{usual.mean():.1%}",
        },
        [
            f"{law}, {replications:,} replications: {' '.join(key)} has coverage {rate:.1%}"
            for key, rate in covered.items()
            if is_off(key, rate)
        ],
    )


def planned(runs: int, seed: int) -> Row:
    """A run that stops once it is precise enough could flatter its own error bars."""
    target, chance = 0.005, 0.95
    experiment = bw.Experiment(
        lambda rng, size, repeat: rng.normal(size=size),
        {"z": lambda x: {"low": x - Z, "high": x + Z}},
        {"repeat": range(runs)},
        truth=0,
        batched=True,
    )
    table = experiment.run(precision={"coverage": target}, rng=seed).performance(measure="coverage")
    misses = int(((table.low > chance) | (table.high < chance)).sum())
    return Row(
        f"Planning for a standard error of {target} in a coverage of {chance}",
        {
            "experiments": runs,
            "largest error": f"{table.se.max():.5f}",
            "replications needed": round(chance * (1 - chance) / target**2),
            "made, on average": round(table.used.mean()),
            "mean coverage": f"{table.value.mean():.4f}",
            "its interval covers": f"{1 - misses / runs:.1%}",
        },
        ["a planned run missed its precision"] * bool(table.se.max() > target)
        + ["a planned run's intervals cover too seldom"] * exceeds(misses, runs, 0.05),
    )
