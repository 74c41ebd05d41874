"""Print the tables of docs/intervals.md on time series; exit with 1 if a claim fails."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from sklearn.tree import DecisionTreeRegressor
from tabulate import tabulate

import bothways as bw
from bothways.analysis.units import Units
from bothways.inputs import Vector
from bothways.runner import Stream

Sample = tuple[pd.DataFrame, Vector]

ROWS = (60, 200, 1000, 5000)
KNOWN, LATER = 2000, 500
MOST_FALSE_ALARMS = 0.02


def autoregression(rng: Generator, rows: int, rho: float) -> Vector:
    """Stationary, with variance 1."""
    shocks = rng.normal(size=rows)
    shocks[1:] *= np.sqrt(1 - rho**2)
    return np.asarray(lfilter([1], [1, -rho], shocks))


def series(rng: Generator, rows: int, rho: float = 0, slope: float = 0, *, dated: bool) -> Sample:
    """y = x + trend + noise, with the day as a date or as a number."""
    x, day = rng.normal(size=rows), np.arange(rows)
    days = pd.date_range("2000-01-01", periods=rows) if dated else day
    y = x + slope * day / rows + autoregression(rng, rows, rho)
    return pd.DataFrame({"day": days, "x": x}), y


def by_predictor(rng: Generator, rows: int, truth: Callable[[Vector], Vector], sd: float) -> Sample:
    x = np.sort(rng.uniform(size=rows))
    return pd.DataFrame({"x": x}), truth(x) + sd * rng.standard_t(5, rows)


def by_response(rng: Generator, rows: int, sd: float) -> Sample:
    x = rng.normal(size=rows)
    y = x + rng.normal(0, sd, rows)
    return pd.DataFrame({"x": x[np.argsort(y)]}), np.sort(y)


def by_both(rng: Generator, rows: int) -> Sample:
    age = rng.integers(18, 81, rows)
    y = age / 30 + rng.normal(size=rows)
    order = np.lexsort((y, age))
    return pd.DataFrame({"age": age[order]}), y[order]


def wave(cycles: int, x: Vector) -> Vector:
    return np.sin(2 * np.pi * cycles * x)


INDEPENDENT: dict[str, Callable[[Generator, int], Sample]] = {
    "sorted by date": partial(series, dated=True),
    "sorted by date, with a trend": partial(series, slope=5, dated=True),
    "sorted by x, sin 2πx": partial(by_predictor, truth=partial(wave, 1), sd=0.3),
    "the same, without noise": partial(by_predictor, truth=partial(wave, 1), sd=0),
    "sorted by x, four steps": partial(by_predictor, truth=lambda x: np.floor(4 * x), sd=0.05),
    "sorted by y": partial(by_response, sd=1),
    "sorted by y, which x nearly gives": partial(by_response, sd=0.05),
    "sorted by x and then by y": by_both,
}
DOUBTFUL = {"sorted by x, sin 6πx": partial(by_predictor, truth=partial(wave, 3), sd=0.1)}
DEPENDENT = {
    f"ρ = {rho}, {'dates' if dated else 'numbered days'}": partial(series, rho=rho, dated=dated)
    for rho in (0.5, 0.9)
    for dated in (True, False)
}


def share_in_blocks(
    sample: Callable[[Generator, int], Sample], rows: int, data_sets: int, rng: Generator
) -> float:
    return float(np.mean([Units.found(*sample(rng, rows)).blocks > 0 for _ in range(data_sets)]))


def models() -> dict[str, Any]:
    tree = DecisionTreeRegressor(min_samples_leaf=3, random_state=0)
    return {"tree": tree, "line": bw.as_estimator(bw.LeastSquares())}


def on_splits(X: pd.DataFrame, y: Vector, rng: Generator, *, single: bool) -> tuple[float, bool]:
    """On the known days: a tree's error less least squares', and whether it is called better."""
    named, groups = models() | {"line": bw.LeastSquares()}, range(KNOWN) if single else None
    result = bw.compare(named, X.to_numpy()[:KNOWN], y[:KNOWN], groups=groups, rounds=1, rng=rng)
    gap = result.difference("tree", "line")
    return gap.error.value, gap.better == "tree"


def on_later_days(X: pd.DataFrame, y: Vector) -> tuple[float, bool]:
    """The same difference on the days that follow, and whether the tree is better there."""
    fits = (model.fit(X[:KNOWN], y[:KNOWN]) for model in models().values())
    of_tree, of_line = (np.mean((y[KNOWN:] - fit.predict(X[KNOWN:])) ** 2) for fit in fits)
    return of_tree - of_line, of_tree < of_line


def three_ways(rng: Generator, rho: float) -> list[float]:
    data = series(rng, KNOWN + LATER, rho, dated=False)
    single, blocks = (on_splits(*data, rng, single=each) for each in (True, False))
    return [*single, *blocks, *on_later_days(*data)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    stream, failed = Stream(parser.parse_args().seed), []
    table = partial(tabulate, tablefmt="github", disable_numparse=True)
    rates = []
    for name, sample in (INDEPENDENT | DOUBTFUL | DEPENDENT).items():
        shares = [share_in_blocks(sample, n, 400, stream.child(name, n).generator()) for n in ROWS]
        rates.append([name, *(f"{share:.1%}" for share in shares)])
        if name in INDEPENDENT and max(shares) > MOST_FALSE_ALARMS:
            failed.append(f"Independent rows {name} are too often split in blocks.")
    print(table(rates, ["rows", *(f"{n:,}" for n in ROWS)]), end="\n\n")
    gaps = []
    for rho in (0.9, 0.98, 0.995):
        rng = stream.child("later", str(rho)).generator()
        runs = np.array([three_ways(rng, rho) for _ in range(40)]).T
        ways = zip(runs[::2], runs[1::2], strict=True)
        gaps.append([rho, *(f"{bw.Estimate.mean_of(gap)} ({won.mean():.0%})" for gap, won in ways)])
        if runs[3].mean() > runs[5].mean() + 0.05:
            failed.append(f"At ρ = {rho}, the tree is called better more often than it is.")
    print(table(gaps, ["ρ", "single rows", "blocks of time", "later days"]), end="\n\n")
    print(*failed or ["Independent rows stay single, and blocks agree with later days."], sep="\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
