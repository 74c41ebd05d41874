"""An event too rare to be drawn defeats the default rule, and a declaration catches it."""

from typing import Any

import numpy as np

from bothways import Verdict
from bothways.runner import Stream
from evidence.verdicts.findings import Row, checks, count, unless, verified_too_often

JUMP, CHANCE = 3000, 3e-5
TOLERANCE = 0.03

DECLARED: dict[str, dict[str, Any]] = {
    "bounds=(-1, 3001)": {"bounds": (-1, JUMP + 1)},
    "max_variance=271": {"max_variance": 271},
}


def jumping(rng: np.random.Generator, n: int) -> np.ndarray:
    """Mean 0.09, all of it from the jump; variance 270.3."""
    return rng.uniform(-1, 1, n) + JUMP * (rng.random(n) < CHANCE)


def overlooked_jump(mode: str, runs: int, stream: Stream) -> Row:
    """The formula forgets the jump, and so claims a mean of 0."""
    # A run that has drawn a jump cannot fool the default rule, so it needs no larger budget.
    options = DECLARED.get(mode, {"max_draws": 2**17})
    results = checks(runs, stream, 0, jumping, atol=TOLERANCE, **options)
    counts = {verdict.value: count(results, verdict) for verdict in Verdict}
    fooled = verified_too_often(counts["verified"], runs)
    if mode in DECLARED:
        promises = {f"{mode} catches the rare event": counts["refuted"] == runs}
    else:
        promises = {"the published rare event defeats the default rule": fooled}
    return Row("A rare event", {"rule": mode, "runs": runs, **counts}, unless(promises))
