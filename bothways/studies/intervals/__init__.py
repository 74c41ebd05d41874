"""How often four intervals for a proportion cover it, built as an ``Experiment``."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import betaincinv, ndtri

from bothways import theory
from bothways.checks import AtLeast, check_probability
from bothways.experiments.experiment import Experiment
from bothways.experiments.measures import performances
from bothways.sims.draws import independent
from bothways.studies import Calls, Claim, Measurement, wording
from bothways.studies.intervals import article
from bothways.studies.intervals.settings import METHODS, Intervals, name_of
from bothways.studies.tolerances import FIRST_LOOK, near

CURVE_POINTS = 499
"""The exact curves are drawn at p = 0.002, 0.004, …, 0.998."""


# The four intervals as a statistician would write them, each for a batch of counts k at once.
# ``theory`` derives their ends by itself.


def successes(rng: Generator, size: int, n: int, p: float) -> Any:
    return rng.binomial(n, p, size)


def wald(k: Any, n: float, level: float) -> dict[str, Any]:
    share = k / n
    return _around(share, ndtri((1 + level) / 2) * np.sqrt(share * (1 - share) / n))


def wilson(k: Any, n: int, level: float) -> dict[str, Any]:
    share, z = k / n, ndtri((1 + level) / 2)
    half = z * np.sqrt(share * (1 - share) / n + (z / (2 * n)) ** 2)
    return _around((share + z**2 / (2 * n)) / (1 + z**2 / n), half / (1 + z**2 / n))


def agresti_coull(k: Any, n: int, level: float) -> dict[str, Any]:
    added = ndtri((1 + level) / 2) ** 2
    return wald(k + added / 2, n + added, level)


def clopper_pearson(k: Any, n: int, level: float) -> dict[str, Any]:
    # A quantile is slow, and a batch has few different counts.
    counts = np.arange(k.min(), k.max() + 1)
    low = np.where(counts > 0, betaincinv(counts.clip(1), n - counts + 1, (1 - level) / 2), 0)
    high = np.where(counts < n, betaincinv(counts + 1, (n - counts).clip(1), (1 + level) / 2), 1)
    return {"low": low[k - counts[0]], "high": high[k - counts[0]]}


def _around(centre: Any, half: Any) -> dict[str, Any]:
    return {"low": np.maximum(centre - half, 0), "high": np.minimum(centre + half, 1)}


def claims(settings: Intervals, rng: Generator) -> Calls:
    level, rules = settings.level, (wald, wilson, agresti_coull, clopper_pearson)
    methods = {name: partial(rule, level=level) for name, rule in zip(METHODS, rules, strict=True)}
    grid = {"n": settings.n, "p": settings.p}
    experiment = Experiment(
        successes, methods=methods, conditions=grid, truth=lambda p: p, batched=True
    )
    yield Measurement("run", _scores, experiment, settings)
    yield Measurement("curves", _curves, settings)
    yield Measurement("example", _example, *settings.conditions[-1], level)
    chance = partial(Claim, check=check_probability, atol=0.005)
    for n, p in settings.conditions:
        for method in METHODS:
            # An experiment cannot vouch for the draws of a batch, but ``successes`` is our own.
            covers, widths = (
                independent(partial(experiment.draw(measure, method, n=n, p=p)))
                for measure in ("coverage", "width")
            )
            coverage = theory.interval_coverage(method, n, p, level)
            yield chance(name_of(method, n, p, "coverage"), coverage, covers)
            if method == "clopper-pearson":
                yield chance(name_of(method, n, p, "at-least"), AtLeast(level), covers)
            width = near(theory.interval_width(method, n, p, level), 0.01, floor=0.001)
            yield Claim(name_of(method, n, p, "width"), draw=widths, **width, min_draws=FIRST_LOOK)


def _scores(experiment: Experiment, settings: Intervals, rng: Any) -> dict[Any, Any]:
    """The experiment's estimates, by measure, method and the index of the condition."""
    cells = experiment.run(settings.replications, rng=rng).cells
    found = performances(cells, reference=None, level=settings.level)
    return {(score.measure, score.method, score.condition): score.estimate for score in found}


def _curves(settings: Intervals) -> dict[str, Any]:
    """Each method's exact coverage and width at every p, for the last n."""
    p = np.union1d(np.linspace(0, 1, CURVE_POINTS + 2)[1:-1], settings.p)
    given = settings.n[-1], p, settings.level
    return {
        "p": p,
        "coverage": {method: theory.interval_coverage(method, *given) for method in METHODS},
        "width": {method: theory.interval_width(method, *given) for method in METHODS},
    }


def _example(n: int, p: float, level: float) -> list[int]:
    """The counts whose Wald interval holds p."""
    ends = wald(np.arange(n + 1), n, level)
    return np.flatnonzero((ends["low"] <= p) & (p <= ends["high"])).tolist()


STUDY = wording.study("intervals", Intervals, claims, article)
