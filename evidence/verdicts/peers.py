"""The check beside the 3-SE assert and pytest-stochastic, at a tolerance of 0.1 sd."""

from collections.abc import Callable
from functools import partial

import numpy as np
from pytest_stochastic import stochastic_test

from bothways import check
from bothways.runner import Stream
from evidence.verdicts.findings import JUST_OUTSIDE, Row, unless, verified_too_often
from evidence.verdicts.laws import NORMAL, Law

Method = Callable[[Law, float, Stream], tuple[bool, int]]
"""From a law, a formula's value and a stream, to whether the test passed and its draws."""

PEER_DRAWS = 30_600


def three_se(n: int, law: Law, expected: float, stream: Stream) -> tuple[bool, int]:
    draws = np.asarray(law.draw(stream.generator(), n))
    return bool(abs(draws.mean() - expected) < 3 * draws.std(ddof=1) / np.sqrt(n)), n


def stochastic(law: Law, expected: float, stream: Stream) -> tuple[bool, int]:
    """Its own decorator, told the true variance, with its default failure probability of 10⁻⁸."""
    # It calls for one draw at a time; made ahead, they cost it less time and change nothing else.
    supply = np.asarray(law.draw(stream.generator(), 2 * PEER_DRAWS)).tolist()
    decorate = stochastic_test(expected=expected, atol=law.sd / 10, variance=law.sd**2)
    test = decorate(lambda: supply.pop())
    try:
        test()
    except AssertionError:
        return False, 2 * PEER_DRAWS - len(supply)
    return True, 2 * PEER_DRAWS - len(supply)


def ours(law: Law, expected: float, stream: Stream) -> tuple[bool, int]:
    options = {"atol": law.sd / 10, "min_draws": 2**10, "max_draws": 2**15}
    result = check(expected, law.draw, rng=stream, jobs=1, **options)
    return bool(result), result.draws


METHODS: dict[str, Method] = {
    "3 SE, n = 1,000": partial(three_se, 1000),
    "3 SE, n = 30,600": partial(three_se, PEER_DRAWS),
    "pytest-stochastic": stochastic,
    "bothways": ours,
}


def side_by_side(law: Law, method: str, runs: int, stream: Stream) -> Row:
    def passes(tolerances: float) -> np.ndarray:
        expected = law.mean - tolerances * law.sd / 10
        streams = (stream.child(str(tolerances), run) for run in range(runs))
        return np.array([METHODS[method](law, expected, each) for each in streams]).T

    (right, draws), (wrong, _) = passes(0), passes(JUST_OUTSIDE)
    cells = {
        "draws": law.name,
        "test": method,
        "runs": runs,
        "false failures": int(runs - right.sum()),
        "false passes": int(wrong.sum()),
        "mean draws": round(draws.mean()),
    }
    promises = {}
    if METHODS[method] is ours:
        promises[f"{law.name}: no false failure"] = right.all()
        promises[f"{law.name}: few false passes"] = not verified_too_often(wrong.sum(), runs)
        if law is NORMAL:
            promises["under a quarter of the peer's draws"] = draws.mean() < PEER_DRAWS / 4
    return Row("Side by side", cells, unless(promises))
