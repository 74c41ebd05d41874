"""How many replications each condition needs, for given Monte Carlo errors."""

import math
from collections.abc import Mapping
from typing import Any

from bothways.experiments import measures
from bothways.experiments.conditions import at
from bothways.experiments.running import Work
from bothways.experiments.scores import Score, scores
from bothways.spec import inputs

PILOT = 500
MARGIN = 1.05
STEP = 100
FEW_FITS = 30
"""Student's quantile is within 5% of the normal one from here on. With two fits it is 6.5 times as
large, and would ask for 42 times the replications that are needed."""


def targets_of(precision: Any) -> dict[str, float]:
    if not (isinstance(precision, Mapping) and precision):
        raise TypeError(
            'precision must give a standard error for a measure, as in {"coverage": 0.002}.'
        )
    return {
        name: inputs.real(f"The precision of {name}", v, above=0) for name, v in precision.items()
    }


def reach(work: Work, targets: Mapping[str, float], most: int, level: float) -> None:
    """Add replications until each error is within its target, or a condition has ``most``."""
    for name in targets:
        measures.having(name, work.prospects())
    counts, label = [min(PILOT, most)] * len(work.jobs), "Pilot"
    while counts != work.counts:
        work.extend(counts, label)
        cells = list(work.outputs())
        found = [score for name in targets for score in scores(cells, None, level, name)]
        needed = list(counts)
        for score in found:
            count = _needed(score, counts[score.condition], targets[score.measure], most)
            needed[score.condition] = max(needed[score.condition], count)
        counts, label = [min(count, most) for count in needed], "Fits"
    if short := [place for place, count in enumerate(needed) if count > most]:
        worst = max(short, key=needed.__getitem__)
        work.tell(
            f"{most:,} replications do not give the precision asked for in {len(short):,} "
            f"condition(s). It would take about {needed[worst]:,}"
            f"{at(work.jobs[worst].condition.labels)}."
        )
    if unknown := [score for score in found if math.isnan(score.estimate.se)]:
        first = unknown[0]
        why = "infinite" if math.isinf(first.estimate.value) else "not defined"
        work.tell(
            f"The precision asked for is not reached in {len(unknown):,} case(s) that have no "
            f"Monte Carlo error. The {first.measure} of {first.method!r}"
            f"{at(work.jobs[first.condition].condition.labels)} is "
            f"{why if first.used > 1 else f'known from {first.used} fit(s)'}."
        )


def _needed(score: Score, count: int, target: float, most: int) -> int:
    """The replications to make next for a score, given its error after ``count`` of them."""
    found = score.estimate
    # Until a rare event has come, the standard error is too small, but not the interval.
    error = max(found.se, (found.high - found.low) / (2 * measures.Z))
    if 0 < score.used < FEW_FITS and count < most and not error <= target:
        return 2 * count
    if not error > target:  # An error that is NaN cannot be brought down.
        return count
    return STEP * math.ceil(min(count * MARGIN * min(error / target, 1e9) ** 2, 1e18) / STEP)
