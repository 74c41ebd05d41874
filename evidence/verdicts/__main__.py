"""The evidence for the verdicts on a mean."""

import sys
from collections.abc import Callable, Sequence
from functools import partial

from bothways.runner import Stream
from evidence import running
from evidence.verdicts import dependence, errors, hints, laws, peers, rare_events, tails
from evidence.verdicts.findings import Row


def experiments(divisor: int, seed: int) -> running.Parts:
    def scaled(work: Callable[..., Row], runs: int, *subject: object) -> Callable[[], Row]:
        names = [getattr(part, "name", part) for part in subject if not callable(part)]
        stream = Stream(seed).child(work.__name__, str(names))
        return partial(work, *subject, max(runs // divisor, 1), stream)

    declarations = [
        *((law, {"bounds": (0, 1)}) for law in (laws.UNIFORM, laws.COIN, laws.RARE)),
        *((law, {"max_variance": law.sd**2}) for law in (laws.NORMAL, laws.T3, laws.LOGNORMAL)),
    ]
    thresholds = [
        (laws.NORMAL, 2**11),
        (laws.EXPONENTIAL, 2**12),
        (laws.CHI2, 2**13),
        (laws.T5, 2**12),
        (laws.LOGNORMAL, 2**15),
    ]
    return {
        "errors": [
            *(scaled(errors.default_rule, 10_000, law) for law in laws.LAWS),
            *(scaled(errors.without_a_mean, 1000, *item) for item in laws.MEANLESS.items()),
            *(scaled(errors.declared_mode, 1000, *item) for item in declarations),
        ],
        "horizon": [
            *(scaled(rare_events.that_matters, 200, name) for name in rare_events.MATTERING),
            *(scaled(rare_events.too_small, 100, *item) for item in rare_events.NEGLIGIBLE),
            *(scaled(rare_events.ordinary, 50, law) for law in laws.LAWS),
            *(scaled(rare_events.beyond, 20, mode) for mode in rare_events.MODES),
        ],
        "dependence": [
            *(scaled(dependence.caught, 200, name) for name in dependence.DEPENDENT),
            *(scaled(dependence.on_a_small_budget, 2000, n) for n in dependence.SHARED_CHANCES),
            *(scaled(dependence.spared, 2000, name) for name in dependence.AWKWARD),
        ],
        "hints": [scaled(hints.arbitrary, 200, law) for law in hints.LAWS],
        "tails": [
            *(scaled(tails.simulated, 100_000, *item) for item in thresholds),
            *(
                partial(tails.summed, *item)
                for item in [(0.5, 2**10), (0.05, 2**13), (1e-3, 2**19)]
            ),
        ],
        "peers": [
            scaled(peers.side_by_side, 300 if name == "pytest-stochastic" else 10_000, law, name)
            for law in (laws.NORMAL, laws.CHI2)
            for name in peers.METHODS
        ],
    }


def main(arguments: Sequence[str]) -> int:
    return running.run("verdicts", experiments, arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
