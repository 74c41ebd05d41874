"""How often the 95% intervals of medians and of a user's own measures cover their known values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

import bothways as bw
from bothways.experiments import summaries
from evidence.experiments.error_bars import FULL_RUNS, Z
from evidence.verdicts.findings import Row, exceeds

LAWS = {
    "normal": stats.norm(),
    "exponential": stats.expon(-1),
    "Cauchy": stats.cauchy(),
    "Poisson": stats.poisson(40, loc=-40),
}

METHODS = {"a": (0.2, 1.0, 0.0), "b": (-0.1, 1.0, 0.5), "twin": (0.2, 1.0, 0.02)}
"""The truth is 0, and an estimate is a bias plus these multiples of two independent errors. A twin
nearly always falls on the same side of its median as "a" does, which is the hard case of pairing.
"""

MEDIANS = ("median_bias", "median_absolute_error")


def critical(estimates: Any) -> Any:
    return np.quantile(estimates, 0.95, axis=-1)


def type_s(estimates: Any) -> Any:
    """The share of significant estimates that are negative, where the standard error is 0.5."""
    with np.errstate(invalid="ignore"):
        return (estimates < -Z / 2).sum(axis=-1) / (np.abs(estimates) > Z / 2).sum(axis=-1)


OWN = {"0.95-quantile": critical, "type S error": type_s}


def _run(law: str, methods: list[str], runs: int, replications: int, seed: int) -> Any:
    def generate(rng: np.random.Generator, size: int, repeat: int) -> Any:
        return tuple(LAWS[law].rvs((2, size), random_state=rng))

    def method(bias: float, u: float, v: float) -> Any:
        return lambda data: bias + u * data[0] + v * data[1]

    fits = {name: method(*METHODS[name]) for name in methods}
    experiment = bw.Experiment(generate, fits, {"repeat": range(runs)}, 0, batched=True)
    return experiment.run(replications, rng=seed)


def _known(law: Any, bias: float, u: float, v: float) -> dict[str, float]:
    offsets = bias + v * law.ppf((np.arange(20_000) + 0.5) / 20_000)

    def cdf(x: float) -> float:
        return float(law.cdf((x - offsets) / u).mean())

    def quantile(chance: Callable[[float], float], q: float) -> float:
        return optimize.brentq(lambda x: chance(x) - q, -50, 50)

    return {
        "median_bias": quantile(cdf, 0.5),
        "median_absolute_error": quantile(lambda x: cdf(x) - cdf(-x), 0.5),
        "0.95-quantile": quantile(cdf, 0.95),
        "type S error": cdf(-Z / 2) / (cdf(-Z / 2) + 1 - cdf(Z / 2)),
    }


def _covered(law: str, table: pd.DataFrame) -> pd.Series:
    """The share of intervals that cover, by method and measure. An absent one has missed."""
    known = {name: pd.Series(_known(LAWS[law], *given)) for name, given in METHODS.items()}
    known |= {f"a - {name}": known["a"] - known[name] for name in METHODS}
    values = pd.concat(known)[list(zip(table.method, table.measure, strict=True))].to_numpy()
    # The slack is for the root finder, where a discrete law's median is an end of the interval.
    covers = (table.low - 1e-9 <= values) & (values <= table.high + 1e-9)
    return covers.groupby([table.method, table.measure]).mean()


def _row(what: str, law: str, runs: int, replications: int, covered: pd.Series) -> Row:
    paired = covered.index.get_level_values("method").str.contains(" - ")

    def span(chosen: Any) -> str:
        return f"{covered[chosen].min():.1%} to {covered[chosen].max():.1%}"

    def is_short(rate: float) -> bool:
        return exceeds(round((1 - rate) * runs), runs, 0.07) if runs < FULL_RUNS else rate < 0.93

    return Row(
        f"How often the 95% intervals of {what} cover, in {runs:,} experiments",
        {
            "estimates": law,
            "replications": replications,
            "one method": span(~paired),
            "paired differences": span(paired),
        },
        [
            f"{law}, {replications:,} replications: {' '.join(key)} has coverage {rate:.1%}"
            for key, rate in covered.items()
            if is_short(rate)
        ],
    )


def medians(law: str, runs: int, replications: int, seed: int) -> Row:
    run = _run(law, list(METHODS), runs, replications, seed)
    tables = [run.performance(measure=name) for name in MEDIANS]
    tables += [run.compare("a", other).query("measure in @MEDIANS") for other in ("b", "twin")]
    table = pd.concat(tables, ignore_index=True)
    return _row("the medians", law, runs, replications, _covered(law, table))


def own_measures(law: str, runs: int, replications: int, seed: int) -> Row:
    """A data frame for each resample would take an hour, so all are measured at once as an array.

    The resamples and the intervals are bothways' own, and the first experiment is also put through
    ``performance`` and ``compare``, which must give the same numbers.
    """
    run = _run(law, ["a", "b"], runs, replications, seed)
    rows = np.array([np.arange(replications), *summaries.resamples(replications)])
    found = []
    for pair in zip(run.cells[::2], run.cells[1::2], strict=True):
        resampled = [cell.values["estimate"][rows] for cell in pair]
        for name, measure in OWN.items():
            a, b = map(measure, resampled)
            each = map(summaries.bootstrapped, (a, b, a - b))
            for method, estimate in zip(("a", "b", "a - b"), each, strict=True):
                found.append({"method": method, "measure": name, **vars(estimate)})
    table = pd.DataFrame(found)
    first = replace(run, cells=run.cells[:2])
    own = {name: lambda fits, f=f: f(fits["estimate"].to_numpy()) for name, f in OWN.items()}
    public = pd.concat([first.performance(measures=own), first.compare("a", "b", measures=own)])
    pd.testing.assert_frame_equal(
        table[:6], table[:6][["method", "measure"]].merge(public)[table.columns]
    )
    return _row("a user's measures", law, runs, replications, _covered(law, table))
