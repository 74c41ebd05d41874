"""What intervals claims and measures."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import theory
from bothways.checks import AtLeast, check_probability
from bothways.studies.intervals.methods import experiment_of, wald
from bothways.studies.intervals.settings import METHODS, Intervals, name_of
from bothways.studies.study import Claim, Measurement
from bothways.studies.tolerances import FIRST_LOOK, near

CURVE_POINTS = 499


def claims(settings: Intervals, rng: Generator) -> Iterator[Claim | Measurement]:
    experiment, level = experiment_of(settings), settings.level
    yield Measurement("run", experiment.run, settings.replications)
    yield Measurement("curves", _curves, settings)
    yield Measurement("example", _example, *settings.conditions[-1], level)
    chance = partial(Claim, check=check_probability, atol=0.005, min_draws=8 * FIRST_LOOK)
    for n, p in settings.conditions:
        for method in METHODS:
            covers = experiment.draw("coverage", method, n=n, p=p)
            coverage = theory.interval_coverage(method, n, p, level)
            yield chance(name_of(method, n, p, "coverage"), coverage, covers)
            if method == "clopper-pearson":
                yield chance(name_of(method, n, p, "at-least"), AtLeast(level), covers)
            yield Claim(
                name_of(method, n, p, "width"),
                draw=experiment.draw("width", method, n=n, p=p),
                **near(theory.interval_width(method, n, p, level), 0.01, floor=0.001),
                min_draws=2 * FIRST_LOOK,
            )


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
