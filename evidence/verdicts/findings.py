"""What an experiment returns, and when a count of errors breaks a promise."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from scipy.stats import beta, binom

from bothways import Check, Verdict, check
from bothways.checks import Draw
from bothways.checks.quantity import FALSE_VERIFICATION
from bothways.runner import Stream

JUST_OUTSIDE = 1.001
"""A wrong formula's distance from the truth, in tolerances."""

TELLING_RUNS = 10_000


@dataclass(frozen=True)
class Row:
    """A row of the table with this ``title``, and the promises that it shows to be ``broken``."""

    title: str
    cells: dict[str, Any]
    broken: list[str] = field(default_factory=list)


def checks(runs: int, stream: Stream, expected: float, draw: Draw, **options: Any) -> list[Check]:
    """Independent runs of the public ``check``."""
    return [check(expected, draw, rng=stream.child(run), jobs=1, **options) for run in range(runs)]


def count(results: Sequence[Check], verdict: Verdict) -> int:
    return sum(result.verdict is verdict for result in results)


def mean_draws(results: Sequence[Check]) -> int:
    return round(sum(result.draws for result in results) / len(results))


def exceeds(errors: int, runs: int, rate: float) -> bool:
    """Whether so many errors are beyond what chance allows at ``rate``."""
    return bool(binom.sf(errors - 1, runs, rate) < 1e-4)


def upper_bound(errors: int, runs: int) -> float:
    """Clopper and Pearson's one-sided 95% bound on the errors in 1,000 runs."""
    return 1000 * float(beta.ppf(0.95, errors + 1, runs - errors)) if errors < runs else 1000.0


def verified_too_often(verified: int, runs: int) -> bool:
    """A long experiment is held to the promised rate itself; a short one cannot resolve it."""
    if runs >= TELLING_RUNS:
        return verified > runs * FALSE_VERIFICATION
    return exceeds(verified, runs, FALSE_VERIFICATION)


def unless(promises: dict[str, bool]) -> list[str]:
    """The promises that were not kept."""
    return [promise for promise, kept in promises.items() if not kept]
