"""Print the tables of docs/intervals.md and docs/mlxtend.md; exit with 1 if a claim fails."""

import argparse
import sys
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
from scipy import stats
from tabulate import tabulate

import bothways as bw
from bothways import runner
from bothways.inputs import Matrix, Vector
from bothways.runner import Stream
from evidence.decomposition import peers
from evidence.decomposition.cases import CURVES, DECOMPOSITIONS, PAIRS, Case, Pair

COVERAGE = 0.92
MEDIAN_RATIO = 1.25
MAX_Z = 4
PARTS = {"terms": DECOMPOSITIONS, "differences": PAIRS, "curves": CURVES}


@dataclass(frozen=True)
class Budget:
    data_sets: int
    """Twice as many for the terms of a built-in model, unless mlxtend is to be run too."""
    truths: int
    rounds: int | None = None
    bootstraps: int = 200


FULL = Budget(data_sets=200, truths=1000)
QUICK = Budget(data_sets=4, truths=60, rounds=1, bootstraps=10)


@dataclass(frozen=True)
class Finding:
    """One quantity of one case: the draws of its truth, and what each data set gave."""

    case: Case
    quantity: str
    truth: Vector
    ours: bw.Estimate

    @property
    def z(self) -> float:
        """The bias, in standard errors of the comparison."""
        return float(stats.ttest_ind(self.ours.value, self.truth, equal_var=False).statistic)

    @property
    def coverage(self) -> float:
        truth = self.truth.mean()
        return float(np.mean((self.ours.low <= truth) & (truth <= self.ours.high)))

    @property
    def ratio(self) -> float:
        """The median standard error over the real spread."""
        return float(np.median(self.ours.se) / self.ours.value.std(ddof=1))

    @property
    def rejections(self) -> float:
        return float(np.mean((self.ours.low > 0) | (self.ours.high < 0)))


@dataclass(frozen=True)
class Measured:
    case: Case
    findings: list[Finding]
    peer: Matrix
    """For each data set, mlxtend's terms or the other tests' rejections, if the case has any."""


def one_data_set(case: Case, budget: Budget, stream: Stream) -> tuple[Matrix, list[float]]:
    rng = stream.generator()
    x, y = case.sample(rng, case.rows)
    ours = np.array(list(map(astuple, case.estimates(x, y, budget.rounds or case.rounds, rng))))
    if isinstance(case, Pair):
        return ours, list(map(float, peers.rejections(case, x, y, rng)))
    return ours, [] if case.twin is None else peers.mlxtend_terms(
        case, x, y, budget.bootstraps, rng
    )


def measure(case: Case, budget: Budget, seed: int, jobs: int) -> Measured:
    stream = Stream(seed, (case.name,))
    draws = [stream.child("truth", index).generator() for index in range(budget.truths)]
    truth = np.array(list(runner.run(case.truth, draws, jobs=jobs)))
    count = budget.data_sets * (1 + (type(case) is Case and case.built_in and case.twin is None))
    streams = [stream.child("data", index) for index in range(count)]
    runs = list(runner.run(partial(one_data_set, case, budget), streams, jobs=jobs))
    ours, peer = map(np.array, zip(*runs, strict=True))
    findings = [
        Finding(case, name, truth[:, i], bw.Estimate(*ours[:, i].T))
        for i, name in enumerate(case.quantities)
    ]
    return Measured(case, findings, peer)


def failures(finding: Finding, quick: bool) -> list[str]:
    """The claims that fail. A quick run is too small for 92%, so it must not rule that out."""
    runs = len(finding.ours.value)
    least = stats.binom.ppf(1e-3, runs, COVERAGE) / runs if quick else COVERAGE
    limit = stats.t.isf(stats.norm.sf(MAX_Z), runs - 1)
    claims = {"is biased": abs(finding.z) > limit, "is undercovered": finding.coverage < least}
    return [f"{finding.case.name}: {finding.quantity} {w}" for w, bad in claims.items() if bad]


def mean(draws: Vector) -> str:
    return str(bw.Estimate.mean_of(draws))


def tables(part: list[Measured]) -> list[str]:
    """Coverage, with se / true sd in brackets; and then whatever the peers gave."""
    table = partial(tabulate, tablefmt="github", disable_numparse=True)
    calibration = [
        [m.case.name, *(f"{f.coverage:.1%} ({f.ratio:.2f})" for f in m.findings)] for m in part
    ]
    shown = [table(calibration, ["case", *part[0].case.quantities])]
    beside = [
        [m.case.name, f.quantity, mean(f.truth), mean(f.ours.value), mean(theirs)]
        for m in part
        if m.case.twin is not None
        for f, theirs in zip(m.findings, m.peer.T, strict=True)
    ]
    power = [
        [m.case.name, *(f"{share:.1%}" for share in (*ours, *m.peer.mean(axis=0)))]
        for m in part
        if isinstance(m.case, Pair)
        for ours in [[f.rejections for f in m.findings if f.quantity.endswith("error")]]
    ]
    shown += [table(beside, ["model", "term", "truth", "bothways", "mlxtend"])] if beside else []
    return shown + ([table(power, ["case", "compare", "10-fold", *peers.TESTS])] if power else [])


def report(name: str, part: list[Measured], quick: bool) -> list[str]:
    """Print a part's tables, and return the claims that fail."""
    findings = [finding for measured in part for finding in measured.findings]
    ratio = np.median([finding.ratio for finding in findings])
    summary = (
        f"Of the {name}, the least coverage is {min(f.coverage for f in findings):.1%}, the median "
        f"se / true sd {ratio:.2f}, and the largest bias {max(abs(f.z) for f in findings):.1f} se."
    )
    print(*tables(part), summary, sep="\n\n", end="\n\n")
    wasteful = name == "terms" and not quick and ratio > MEDIAN_RATIO
    failed = [message for finding in findings for message in failures(finding, quick)]
    return failed + ["The terms' standard errors are too large"] * bool(wasteful)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m evidence.decomposition", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="all of them if left out")
    parser.add_argument("--quick", action="store_true", help="few data sets, one case of each part")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    budget, failed = QUICK if options.quick else FULL, []
    for name in [options.part] if options.part else PARTS:
        part = []
        for case in PARTS[name][: 1 if options.quick else None]:
            print(f"Measuring: {case.name}", file=sys.stderr)
            part.append(measure(case, budget, options.seed, options.jobs))
        failed += report(name, part, options.quick)
    print(*failed or ["Every estimate is unbiased, and its intervals cover."], sep="\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
