"""The check beside the 3-SE assert and pytest-stochastic, on the mean of normal draws."""

from collections.abc import Callable
from functools import partial

import numpy as np
from pytest_stochastic import stochastic_test

from bothways import check
from bothways.checks.quantity import FALSE_REFUTATION
from bothways.runner import Stream
from evidence.verdicts.findings import JUST_OUTSIDE, Row, unless, verified_too_often
from evidence.verdicts.laws import NORMAL, afresh

Method = Callable[[float, Stream], tuple[bool, int]]
"""From a formula's value and a stream, to whether the test passed and its draws."""

ATOL, SUPPLY = 0.1, 10_000


def three_se(n: int, expected: float, stream: Stream) -> tuple[bool, int]:
    draws = NORMAL.draw(stream.generator(), n)
    return bool(abs(draws.mean() - expected) < 3 * draws.std(ddof=1) / np.sqrt(n)), n


def stochastic(expected: float, stream: Stream) -> tuple[bool, int]:
    """Its own decorator, with the declaration that saves it the most draws."""
    # It calls for one draw at a time; made ahead, they cost it less time and change nothing else.
    supply = NORMAL.draw(stream.generator(), SUPPLY).tolist()
    decorate = stochastic_test(
        expected=expected, atol=ATOL, sub_gaussian_param=1, failure_prob=FALSE_REFUTATION
    )
    test = decorate(lambda: supply.pop())
    try:
        test()
    except AssertionError:
        return False, SUPPLY - len(supply)
    return True, SUPPLY - len(supply)


def ours(expected: float, stream: Stream) -> tuple[bool, int]:
    options = {"atol": ATOL, "min_draws": 128, "max_draws": 2**14}
    result = check(expected, afresh(NORMAL.draw), rng=stream, jobs=1, **options)
    return bool(result), result.draws


METHODS: dict[str, Method] = {
    "3 SE, n = 1,000": partial(three_se, 1000),
    "3 SE, n = 10,000": partial(three_se, 10_000),
    "pytest-stochastic": stochastic,
    "bothways": ours,
}


def side_by_side(method: str, runs: int, stream: Stream) -> Row:
    def passes(tolerances: float) -> np.ndarray:
        streams = (stream.child(str(tolerances), run) for run in range(runs))
        return np.array([METHODS[method](-tolerances * ATOL, each) for each in streams]).T

    (right, draws), (wrong, _) = passes(0), passes(JUST_OUTSIDE)
    cells = {
        "test": method,
        "runs": runs,
        "false failures": int(runs - right.sum()),
        "false passes": int(wrong.sum()),
        "mean draws": round(draws.mean()),
    }
    promises = {
        "no false failure": right.all(),
        "few false passes": not verified_too_often(wrong.sum(), runs),
    }
    return Row("Side by side", cells, unless(promises) if METHODS[method] is ours else [])
