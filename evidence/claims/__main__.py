"""The evidence for the claims beyond a mean."""

import sys
from collections.abc import Sequence
from functools import partial

from bothways.runner import Stream
from evidence import running
from evidence.claims import calibration, classical, costs, faults, libraries, survey, zoo

HANDFUL = {
    "rdist(0.048)",
    "hypergeom(30, 12, 6)",
    "genlogistic(0.0124)",
    "rng.chisquare(0.01)",
    "rng.poisson(1e+18)",
    "rng.random(float32)",
}
"""The settings that the quick part checks."""


def experiments(divisor: int, seed: int) -> running.Parts:
    """The quick part has ten runs of each claim, every fifth bug, and a handful of samplers."""
    stream, quick = Stream(seed), divisor > 1
    groups = {name: list(settings()) for name, settings in libraries.GROUPS.items()}
    if quick:
        groups = {"A handful": [s for group in groups.values() for s in group if s.name in HANDFUL]}
    return {
        "calibration": [
            partial(
                calibration.wrong_verdicts, case, 10 if quick else 4000, stream.child(case.name)
            )
            for case in calibration.CASES
        ],
        "draws": [
            *(partial(costs.by_tolerance, n, 1 if quick else 10, seed) for n in costs.TOLERANCES),
            *(partial(costs.by_values, n, seed) for n in costs.VALUES[: 1 if quick else None]),
            partial(costs.of_kernel, seed),
            *[partial(costs.of_posterior, seed)] * (not quick),
            partial(costs.of_posterior, seed, atol=0.06),
        ],
        "zoo": [
            partial(classical.compared, each, 500 // divisor, stream.child(each.slip))
            for each in (zoo.ZOO[3::5] if quick else zoo.ZOO)
        ],
        "libraries": [
            *(partial(survey.surveyed, *group, stream) for group in groups.items()),
            *(partial(faults.demonstrated, name) for name in faults.FAULTS if not quick),
        ],
    }


def main(arguments: Sequence[str]) -> int:
    return running.run("claims", experiments, arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
