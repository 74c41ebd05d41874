"""What a report says about its checks, whatever the format."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from bothways.reports.cells import measured, number, typeset
from bothways.results.checks import Verdict
from bothways.results.display import rounded
from bothways.results.document import CheckRecord
from bothways.results.sections import Table

WORST_FIRST = (Verdict.REFUTED, Verdict.INCONCLUSIVE, Verdict.VERIFIED)
SIGNS = {Verdict.REFUTED: "✗", Verdict.INCONCLUSIVE: "?", Verdict.VERIFIED: "✓"}

MEANING = (
    "Each check compares an exact value with a simulation of it. It is verified if the "
    "simulation's confidence interval lies wholly within the tolerance, refuted if a much wider "
    "interval lies wholly outside, and otherwise inconclusive, which is not a pass. An identity "
    "compares two exact computations, to within rounding error."
)


class Evidence(NamedTuple):
    """The numbers behind a verdict, as text. The field names head their columns."""

    exact: str
    estimate: str
    interval: str
    tolerance: str
    draws: str


@dataclass(frozen=True)
class CheckList:
    records: list[CheckRecord]

    def __len__(self) -> int:
        return len(self.records)

    @property
    def ordered(self) -> list[CheckRecord]:
        return sorted(self.records, key=lambda check: WORST_FIRST.index(check.verdict))

    @property
    def unverified(self) -> list[CheckRecord]:
        return [check for check in self.ordered if check.verdict is not Verdict.VERIFIED]

    @property
    def counts(self) -> Counter[Verdict]:
        """How many have each verdict, worst first."""
        return Counter(check.verdict for check in self.ordered)

    @property
    def worst(self) -> Verdict:
        return next(iter(self.counts))

    @property
    def tally(self) -> str:
        return ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())

    @property
    def headline(self) -> str:
        failed = len(self.unverified)
        if len(self) == 1:
            return f"The one check is {self.worst}"
        if not failed:
            return f"All {len(self):,} checks are verified"
        return f"{failed:,} of {len(self):,} checks {'is' if failed == 1 else 'are'} not verified"


@dataclass(frozen=True)
class Overview:
    """The figure of every interval against its tolerance."""

    checks: list[CheckRecord]
    caption: str
    alt: str


def overview_of(checks: list[CheckRecord]) -> Overview:
    return Overview(
        checks,
        caption="Every check's interval, measured from the exact value in units of its own "
        "tolerance. A verified interval lies inside the shaded band.",
        alt=f"Each interval against the band of its tolerance: {CheckList(checks).tally}.",
    )


def evidence(check: CheckRecord) -> Evidence:
    tolerance = number(check.tolerance, 2)
    if check.kind == "identity":
        agree = check.verdict is Verdict.VERIFIED
        error = max(check.tolerance, abs(check.exact) * 1e-6 if agree else 0)
        exact, computed = (_trimmed(value, error) for value in (check.exact, check.estimate))
        return Evidence(exact, computed, "identity", tolerance, "–")
    error = check.se or check.tolerance
    low = "−∞" if check.low is None else typeset(rounded(check.low, error))
    high = "∞" if check.high is None else typeset(rounded(check.high, error))
    estimate = measured(check.estimate, check.se)
    exact = _trimmed(check.exact, min(error, check.tolerance))
    return Evidence(exact, estimate, f"[{low}, {high}]", tolerance, f"{check.draws:,}")


def _trimmed(value: float, error: float) -> str:
    """``value`` to the digits that matter beside ``error``, without trailing zeros."""
    return number(float(rounded(value, error)) if error else value, 15)


def check_table(checks: list[CheckRecord]) -> Table:
    """Every field of every check, for a CSV file."""
    columns = list(CheckRecord.model_fields)
    rows = [[getattr(check, name) for name in columns] for check in checks]
    return Table(id="checks", caption="Every check.", columns=columns, rows=rows, shown=False)
