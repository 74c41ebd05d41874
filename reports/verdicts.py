"""What a report says about its checks, whatever the format."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from bothways.reports.cells import measured, number, typeset
from bothways.results.checks import Verdict
from bothways.results.display import rounded
from bothways.results.document import EXPECTED_FAILURES, CheckRecord, Failure, Unjudged
from bothways.results.sections import Table


class Expected(StrEnum):
    """What a check is marked with, in place of its verdict, if its test allows it to fail."""

    FAILURE = "failed as expected"


Status: TypeAlias = Verdict | Unjudged | Expected

SIGNS: dict[Status, str] = {
    Verdict.REFUTED: "✗",
    Unjudged.RAISED: "!",
    Verdict.INCONCLUSIVE: "?",
    Unjudged.NOT_CHECKED: "–",
    Verdict.VERIFIED: "✓",
    Expected.FAILURE: "○",
}
WORST_FIRST = tuple(SIGNS)

MEANINGS = {
    Verdict.VERIFIED: "The two ways agree, to within a small allowed difference: the tolerance.",
    Verdict.REFUTED: "They differ by more than chance or rounding can explain, so one is wrong.",
    Verdict.INCONCLUSIVE: "The evidence did not settle it either way. This is not a pass.",
}

PLUS_MINUS = "The number after it is a standard error: the usual size of a chance error."

METHOD = (
    "A simulation gives an estimate, and an interval that holds the true value with high "
    "confidence. A claim is verified if that interval lies wholly within the tolerance of it, and "
    "refuted if a much wider interval lies wholly outside. An identity compares two exact "
    "computations, so its tolerance is only for rounding."
)

COLUMNS = ("claim", "tolerance", "estimate ± se", "interval", "draws")


@dataclass(frozen=True)
class CheckList:
    """Some checks, and the measurements and articles that raised beside them."""

    records: list[CheckRecord]
    failures: list[Failure] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def ordered(self) -> list[CheckRecord]:
        return sorted(self.records, key=lambda check: WORST_FIRST.index(status(check)))

    @property
    def groups(self) -> dict[str | None, "CheckList"]:
        """The checks by group, worst first. Those that have none come first, under None."""
        groups: dict[str | None, list[CheckRecord]] = defaultdict(list, {None: []})
        for check in self.ordered:
            groups[check.group].append(check)
        return {name: CheckList(checks) for name, checks in groups.items() if checks}

    @property
    def errors(self) -> list[CheckRecord]:
        """The measurements and articles that raised. A claim that raised is a record already."""
        failures = (failure for failure in self.failures if failure.part != "claim")
        return [CheckRecord.unjudged(each.id, Unjudged.RAISED, each.error) for each in failures]

    @property
    def problems(self) -> list[CheckRecord]:
        """All that went wrong, worst first. The report shows it before all else."""
        return self.errors + [check for check in self.ordered if check.amiss]

    @property
    def counts(self) -> Counter[Status]:
        """How many have each verdict, worst first."""
        return Counter(map(status, self.ordered))

    @property
    def worst(self) -> Status:
        return min([*self.counts, *(p.verdict for p in self.problems)], key=WORST_FIRST.index)

    @property
    def tally(self) -> str:
        return ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())

    @property
    def headline(self) -> str:
        count = len(self.errors)
        parts = f"{count:,} parts" if count > 1 else "1 part"
        incomplete = f"The report is incomplete, as {parts} of the work raised an error"
        return ". ".join(([incomplete] if count else []) + ([self._of_checks()] if self else []))

    @property
    def account(self) -> str:
        """What was checked, in plain words, or nothing if no claim has a verdict."""
        checked = [check for check in self.records if check.checked]
        ways = Counter(
            "two separate exact computations"
            if check.kind == "identity"
            else "a claim with a simulation"
            if check.scale is None
            else "two simulations"
            for check in checked
        )
        if not ways:
            return ""
        *first, last = (
            f"{count:,} compare{'s' * (count == 1)} {way}" for way, count in ways.most_common()
        )
        only = f"all {last}" if len(self) == len(checked) > 1 else last
        listed = f"{', '.join(first)}, and {last}" if first else only
        return f"A check finds one number in two ways, and compares them. Here {listed}."

    def _of_checks(self) -> str:
        failed = len(self) - self.counts[Verdict.VERIFIED]
        if self.counts[Unjudged.NOT_CHECKED] == len(self):
            return "Nothing in this report was checked"
        if expected := self.counts[Expected.FAILURE]:
            rest = CheckList([check for check in self.records if status(check) != Expected.FAILURE])
            if not rest:
                return "Every check failed as expected"
            others = rest._of_checks().removeprefix("All ").replace("The one", "One")
            return f"{others}, and {expected:,} more failed as expected"
        if len(self) == 1:
            only = self.records[0]
            return f"The one check {f'is {only.verdict}' if only.checked else 'raised an error'}"
        if not failed:
            return f"All {len(self):,} checks are verified"
        return f"{failed:,} of {len(self):,} checks {'is' if failed == 1 else 'are'} not verified"


def status(check: CheckRecord) -> Status:
    return Expected.FAILURE if check.group == EXPECTED_FAILURES else check.verdict


def named(check: CheckRecord) -> str:
    """The check's id, with any parameters."""
    given = ", ".join(f"{name}={value}" for name, value in (check.parameters or {}).items())
    return f"{check.id} ({given})" if given else check.id


@dataclass(frozen=True)
class Overview:
    """The figure of every interval against its tolerance."""

    checks: list[CheckRecord]
    caption: str
    alt: str


def overview_of(checks: list[CheckRecord]) -> Overview | None:
    """None where there is no interval to show: every identity that holds is a dot at zero."""
    checks = [check for check in checks if isinstance(status(check), Verdict)]
    if all(check.kind == "identity" for check in checks):
        return None
    caption = (
        "Every check's interval, measured from the claimed value in units of its own tolerance. "
        "A verified interval lies inside the shaded band."
    )
    if any(check.relation != "near" for check in checks):
        caption += " For a bound, it shows how far the interval goes past the bound, if at all."
    alt = f"Each interval against the band of its tolerance: {CheckList(checks).tally}."
    return Overview(checks, caption, alt)


def evidence(check: CheckRecord) -> tuple[str, ...]:
    """The numbers behind a verdict, as text under the ``COLUMNS``."""
    if not check.checked:
        return "–" if math.isnan(check.exact) else number(check.exact), *"––––"
    tolerance = number(check.tolerance, 2)
    if check.kind == "identity":
        agree = check.verdict is Verdict.VERIFIED
        error = max(check.tolerance, abs(check.exact) * 1e-6 if agree else 0)
        computed = _trimmed(check.estimate, error)
        return _claim(check, error), tolerance, computed, "identity", "–"
    error = check.se if check.se > 0 else check.tolerance
    low, high = (typeset(rounded(end, error)) for end in check.interval)
    claim = _claim(check, min(error, check.tolerance))
    if math.isnan(check.estimate):
        return claim, tolerance, "not finite", "–", f"{check.draws:,}"
    estimate = measured(check.estimate, check.se)
    interval = "–" if check.low is None and check.high is None else f"[{low}, {high}]"
    return claim, tolerance, estimate, interval, f"{check.draws:,}"


def _claim(check: CheckRecord, error: float) -> str:
    """The claim, with its quantity named unless that is a plain mean or value."""
    forms = {"at most": "≤ {}", "at least": "≥ {}", "between": "{} to {}"}
    ends = (_trimmed(end, error) for end in check.ends or [check.exact])
    quantity = "" if check.quantity in ("mean", "value") else check.quantity
    forms["near"] = "= {}" if quantity else "{}"
    return f"{quantity} {forms[check.relation].format(*ends)}".lstrip()


def _trimmed(value: float, error: float) -> str:
    """``value`` to the digits that matter beside ``error``, without trailing zeros."""
    return number(float(rounded(value, error)) if error else value, 15)


def check_table(checks: list[CheckRecord]) -> Table:
    """Every field of every check, for a CSV file."""
    columns = list(CheckRecord.model_fields)
    rows = [
        [json.dumps(cell) if isinstance(cell, tuple | dict) else cell for _, cell in check]
        for check in checks
    ]
    return Table(id="checks", caption="Every check.", columns=columns, rows=rows, shown=False)
