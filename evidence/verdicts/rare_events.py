"""What the search for rare events prevents, what it costs, and what lies beyond it."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import Verdict
from bothways.checks import Draw
from bothways.runner import Stream
from evidence.verdicts.findings import Row, checks, count, unless
from evidence.verdicts.laws import Law

NO_SEARCH = {"min_draws": 2**14}
"""The default looks, with no search beyond them."""

BUDGET = 2**21
"""Enough for the whole search, and an eighth of the default budget's time."""


def with_events(base: Draw, chance: float, size: Callable[[Generator, int], Any]) -> Draw:
    """``base``, plus a draw of ``size`` wherever an event of this ``chance`` happens."""

    def draw(rng: Generator, n: int) -> np.ndarray:
        draws, events = base(rng, n), rng.binomial(n, chance)
        if events:
            draws[rng.choice(n, events, replace=False)] += size(rng, events)
        return draws

    return draw


def _normal(rng: Generator, n: int) -> np.ndarray:
    return rng.normal(100, 20, n)


def _uniform(rng: Generator, n: int) -> np.ndarray:
    return 200 * rng.random(n)


def _exponential(rng: Generator, n: int) -> np.ndarray:
    return rng.exponential(100, n)


MATTERING: dict[str, tuple[Draw, float]] = {
    "normal, a jump of 2·10⁶": (with_events(_normal, 1e-5, lambda r, n: 2e6), 120),
    "uniform, a fall of 3·10⁶": (with_events(_uniform, 1e-5, lambda r, n: -3e6), 70),
    "uniform, a jump of 10⁹": (with_events(_uniform, 1e-5, lambda r, n: 1e9), 10_100),
    "exponential, an exponential loss": (
        with_events(_exponential, 1e-5, lambda r, n: r.exponential(2e6, n)),
        120,
    ),
    "uniform, a Pareto(3) loss": (
        with_events(_uniform, 1e-5, lambda r, n: 1e6 * (1 + r.pareto(3, n))),
        115,
    ),
}
"""Draws with an event at 1 in 100,000, and their mean. Without the event each has mean 100."""


def that_matters(name: str, runs: int, stream: Stream) -> Row:
    draw, mean = MATTERING[name]

    def wrong_verdicts(**options: Any) -> tuple[int, int, list[Any]]:
        right = checks(runs, stream.child("right"), mean, draw, rtol=0.05, **options)
        wrong = checks(runs, stream.child("wrong"), 100, draw, rtol=0.05, **options)
        return count(right, Verdict.REFUTED), count(wrong, Verdict.VERIFIED), right + wrong

    refuted, verified, results = wrong_verdicts(max_draws=BUDGET)
    # A sample that has met the event gives no wrong verdict, so the first look tells it all.
    before = wrong_verdicts(max_draws=2**14, **NO_SEARCH)
    undecided = [result for result in results if result.verdict is Verdict.INCONCLUSIVE]
    # The reason goes on to a budget that would do, or says that none would.
    named = sum(
        bool(re.search("A rare event.*(max_draws=|no budget up)", r.reason)) for r in undecided
    )
    cells = {
        "draws": name,
        "runs of each": runs,
        "right refuted": refuted,
        "wrong verified": verified,
        "inconclusive": len(undecided),
        "naming the event": named,
        "without the search": f"{before[0]}, {before[1]}",
    }
    promises = {
        f"{name}: no wrong verdict": refuted + verified == 0,
        f"{name}: an inconclusive check names the event": named == len(undecided),
    }
    return Row("A rare event that matters", cells, unless(promises))


NEGLIGIBLE = [(1e-5, 0.02), (1e-5, 0.2), (1e-6, 0.1)]
"""An event's chance, and what it adds to the mean in tolerances."""


def too_small(chance: float, share: float, runs: int, stream: Stream) -> Row:
    """The formula leaves the event out, and is right all the same."""
    draw = with_events(_uniform, chance, lambda r, n: 5 * share / chance)
    searched, plain, one_stream = (
        count(checks(runs, stream, 100, draw, rtol=0.05, **options), Verdict.VERIFIED)
        for options in ({}, NO_SEARCH, {"min_draws": 2**20})
    )
    cells = {
        "chance": f"1 in {1 / chance:,.0f}",
        "effect, in tolerances": share,
        "runs": runs,
        "verified": searched,
        "without the search": plain,
        "on one stream of 2²⁰": one_stream,
    }
    promise = {f"an event of {share} tolerances costs no verdict": searched >= plain}
    return Row("A rare event that does not matter", cells, unless(promise))


def ordinary(law: Law, runs: int, stream: Stream) -> Row:
    def outcomes(**options: Any) -> list[Any]:
        results = checks(runs, stream, law.mean, law.draw, atol=law.sd / 10, **options)
        return [(result.verdict, result.estimate, result.draws) for result in results]

    changed = sum(a != b for a, b in zip(outcomes(), outcomes(**NO_SEARCH), strict=True))
    cells = {"draws": law.name, "runs": runs, "changed": changed}
    return Row("Ordinary laws", cells, unless({f"{law.name} keeps its results": changed == 0}))


JUMP, CHANCE = 3e6, 1e-7
MODES: dict[str, dict[str, Any]] = {
    "default": {},
    "bounds": {"bounds": (0, JUMP + 1), "max_draws": 2**20},
    "max_variance": {"max_variance": 1 / 12 + JUMP**2 * CHANCE, "max_draws": 2**20},
}


def beyond(mode: str, runs: int, stream: Stream) -> Row:
    """An event past the horizon adds 0.3 to the mean, and the formula forgets it."""
    draw = with_events(lambda rng, n: rng.random(n), CHANCE, lambda r, n: JUMP)
    results = checks(runs, stream, 0.5, draw, atol=0.05, **MODES[mode])
    counts = {verdict.value: count(results, verdict) for verdict in Verdict}
    promise = {f"{mode} is not fooled": mode == "default" or counts["verified"] == 0}
    return Row("Beyond the horizon", {"rule": mode, "runs": runs, **counts}, unless(promise))
