"""The evidence for the verdicts on a mean."""

import sys
from collections.abc import Callable, Sequence
from functools import partial

from bothways.runner import Stream
from evidence import running
from evidence.verdicts import (
    advice,
    costs,
    dependence,
    errors,
    hints,
    laws,
    peers,
    rare_events,
    tails,
)
from evidence.verdicts.findings import Row


def experiments(divisor: int, seed: int) -> running.Parts:
    def scaled(work: Callable[..., Row], runs: int, *subject: object) -> Callable[[], Row]:
        names = [getattr(part, "name", part) for part in subject if not callable(part)]
        stream = Stream(seed).child(work.__name__, str(names))
        return partial(work, *subject, max(runs // divisor, 1), stream)

    coins = [(True, 0.5, 0.55), (True, 0.99, 0.9), (True, 0.05, 0.08)]
    floats = [(False, 0.5, 0.6), (False, 0.07, 0.1)]
    return {
        "draws": [scaled(costs.measured, 100, claim) for claim in costs.CLAIMS],
        "errors": [
            *(scaled(errors.by_law, 120, law) for law in laws.LAWS),
            *(scaled(errors.by_setting, 100, each) for each in errors.THEOREMS),
            *(scaled(errors.by_setting, 250, each) for each in errors.VARIANCES),
            *(scaled(errors.by_setting, 1000, each) for each in errors.STORED),
            *(scaled(errors.without_a_mean, 100, *item) for item in laws.MEANLESS.items()),
        ],
        "tails": [
            *(scaled(tails.simulated, 100_000, law, 2**12) for law in laws.LAWS),
            *(scaled(tails.simulated, 100_000, law, 2**14) for law in laws.HEAVY),
            scaled(tails.simulated, 100_000, laws.JUMPING, 2**10),
            *(partial(tails.summed, *item, max(2**12 // divisor, 256)) for item in coins + floats),
        ],
        "horizon": [
            *(scaled(rare_events.that_matters, 15, name) for name in rare_events.MATTERING),
            *(scaled(rare_events.too_small, 10, *item) for item in rare_events.NEGLIGIBLE),
            *(scaled(rare_events.ordinary, 10, law) for law in laws.LAWS),
            *(scaled(rare_events.beyond, 10, mode) for mode in rare_events.MODES),
        ],
        "dependence": [
            *(scaled(dependence.caught, 50, name) for name in dependence.DEPENDENT),
            *(scaled(dependence.on_few_draws, 1500, name) for name in dependence.FEW_DRAWS),
            *(scaled(dependence.stored, 1500, rho) for rho in (0.2, 0.5)),
            *(scaled(dependence.odd_singles, 200, name) for name in dependence.ODD_SINGLES),
            scaled(dependence.own_generator, 20),
            *(scaled(dependence.spared, 200, name) for name in dependence.AWKWARD),
        ],
        "advice": [
            *(scaled(advice.planned, 60, case) for case in advice.PLANNED),
            *(scaled(advice.followed, 40, case) for case in advice.ADVISED),
        ],
        "hints": [scaled(hints.arbitrary, 50, law) for law in hints.LAWS],
        "peers": [scaled(peers.side_by_side, 3000, name) for name in peers.METHODS],
    }


def main(arguments: Sequence[str]) -> int:
    return running.run("verdicts", experiments, arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
