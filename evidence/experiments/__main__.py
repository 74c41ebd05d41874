"""python -m evidence.experiments [PART ...] [--quick]

The parts are the keys of what ``experiments`` returns.
"""

import sys
from functools import partial

from evidence import running
from evidence.experiments import beyond_means, error_bars, faults, scale, solve


def experiments(divisor: int, seed: int) -> running.Parts:
    runs = 4000 // divisor
    return {
        "error-bars": [
            partial(error_bars.coverage, law, runs, replications, seed)
            for replications in (1000, 200)
            for law in error_bars.LAWS
        ],
        "varied-truth": [
            partial(error_bars.coverage, law, runs, replications, seed, varied=True)
            for replications in (1000, 200)
            for law in ("normal", "exponential")
        ],
        "medians": [
            partial(beyond_means.medians, law, runs // 2, replications, seed)
            for replications in (1000, 200)
            for law in beyond_means.LAWS
        ],
        "own-measures": [
            partial(beyond_means.own_measures, law, runs // 4, replications, seed)
            for replications in (1000, 200)
            for law in ("normal", "Cauchy")
        ],
        "planning": [partial(error_bars.planned, runs, seed)],
        "faults": [
            partial(faults.kills, max(20 // divisor, 2), seed),
            faults.full_disk,
            faults.two_at_once,
        ],
        "bad-fits": [partial(faults.bad_fits, max(1500 // divisor, 100), seed)],
        "parts": [partial(faults.parts, max(20 // divisor, 3), seed)],
        "solve": [
            partial(solve.solved, name, runs // (20 if name == solve.LIMITED else 4), seed)
            for name in solve.PROBLEMS
        ],
        "scale": [partial(scale.large, 1000 // divisor)],
    }


if __name__ == "__main__":
    sys.exit(running.run("experiments", experiments, sys.argv[1:]))
