"""Print the tables of docs/mlxtend.md and docs/your-model.md; exit with 1 if a claim fails."""

import argparse
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
from mlxtend.evaluate import bias_variance_decomp
from scipy import stats
from tabulate import tabulate

import bothways as bw
from bothways import runner
from bothways.runner import Stream
from bothways.spec.inputs import Matrix, Vector
from evidence.decomposition.cases import CASES, TERMS, Case, seeded, true_terms

COVERAGE = 0.9
MAX_Z = 4


@dataclass(frozen=True)
class Budget:
    data_sets: int
    truth_pairs: int
    rounds: int | None = None
    bootstraps: int = 200


FULL = Budget(data_sets=200, truth_pairs=3000)
QUICK = Budget(data_sets=8, truth_pairs=60, rounds=1, bootstraps=10)


@dataclass(frozen=True)
class Finding:
    """One term of one case: the draws of its truth, and what each data set gave."""

    case: Case
    term: str
    truth: Vector
    ours: bw.Estimate
    peer: Vector

    @property
    def z(self) -> float:
        """The bias, in standard errors of the comparison."""
        return float(stats.ttest_ind(self.ours.value, self.truth, equal_var=False).statistic)

    @property
    def covered(self) -> int:
        truth = self.truth.mean()
        return int(np.sum((self.ours.low <= truth) & (truth <= self.ours.high)))


def one_data_set(case: Case, budget: Budget, stream: Stream) -> Matrix:
    """Per term: our value, se, low and high, and mlxtend's value."""
    rng = stream.generator()
    x, y = case.sample(rng, case.rows)
    result = bw.decompose_data(
        case.builtin or case.estimator,
        x,
        y,
        case.loss,
        groups=np.arange(case.rows) // case.group_size if case.group_size else None,
        rounds=budget.rounds or case.rounds,
        rng=rng,
    )
    peer = [np.nan] * len(TERMS)
    if case.compared:
        # Given as many training rows as our fits have, mlxtend aims at the same truth.
        k, model = case.train_size, seeded(case.estimator, rng)
        error, bias2, variance = bias_variance_decomp(
            model, x[:k], y[:k], x[k:], y[k:], "mse", budget.bootstraps, int(rng.integers(2**31))
        )
        peer = [bias2, variance, error]
    return np.column_stack([result.to_frame()[["value", "se", "low", "high"]][:3], peer])


def measure(case: Case, budget: Budget, stream: Stream, jobs: int) -> list[Finding]:
    pairs = [stream.child("truth", index).generator() for index in range(budget.truth_pairs)]
    truth = np.array(list(runner.run(partial(true_terms, case), pairs, jobs=jobs)))
    streams = [stream.child("data", index) for index in range(budget.data_sets)]
    runs = np.array(list(runner.run(partial(one_data_set, case, budget), streams, jobs=jobs)))
    return [
        Finding(case, term, truth[:, i], bw.Estimate(*runs[:, i, :4].T), runs[:, i, 4])
        for i, term in enumerate(TERMS)
    ]


def failures(finding: Finding, quick: bool) -> list[str]:
    """The claims that fail. A quick run is too small for 90%, so it must not rule that out."""
    runs = len(finding.peer)
    least = stats.binom.ppf(1e-3, runs, COVERAGE) if quick else COVERAGE * runs
    limit = stats.t.isf(stats.norm.sf(MAX_Z), runs - 1)
    claims = {"is biased": abs(finding.z) > limit, "is undercovered": finding.covered < least}
    return [f"{finding.case.name}: {finding.term} {what}" for what, bad in claims.items() if bad]


def mean(draws: Vector) -> str:
    return str(bw.Estimate.student(draws.mean(), stats.sem(draws), len(draws) - 1))


def tables(findings: list[Finding]) -> str:
    beside = [
        [f.case.name, f.term, mean(f.truth), mean(f.ours.value), mean(f.peer)]
        for f in findings
        if f.case.compared
    ]
    calibration = [
        [
            f.case.name,
            f.term,
            f"{f.z:+.1f}",
            f"{f.covered / len(f.peer):.1%}",
            f"{np.median(f.ours.se) / f.ours.value.std(ddof=1):.1f}",
        ]
        for f in findings
    ]
    table = partial(tabulate, tablefmt="github", disable_numparse=True)
    return "\n\n".join(
        [
            table(beside, ["model", "term", "truth", "bothways", "mlxtend"]),
            table(calibration, ["model", "term", "bias, z", "coverage", "se / true sd"]),
        ]
    )


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m evidence.decomposition", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few data sets, four models")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    budget = QUICK if options.quick else FULL
    findings = []
    for case in CASES:
        if case.compared or not options.quick:
            print(f"Measuring: {case.name}", file=sys.stderr)
            findings += measure(case, budget, Stream(options.seed, (case.name,)), options.jobs)
    print(tables(findings))
    failed = [message for finding in findings for message in failures(finding, options.quick)]
    print("", *failed or ["Every term is unbiased, and its intervals cover."], sep="\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
