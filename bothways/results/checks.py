"""The outcome of comparing a formula with a simulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

from bothways.results.display import Tabular, rounded
from bothways.results.estimates import Estimate


class Verdict(StrEnum):
    VERIFIED = "verified"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, repr=False, eq=False)
class Check(Tabular):
    """A verdict on the claim |true mean − expected| ≤ tolerance, and the evidence for it.

    ``low`` and ``high`` bound the interval that decided it, and may be infinite. For several
    quantities the numbers are arrays, and ``components`` has a check for each.
    """

    verdict: Verdict
    reason: str
    expected: Any
    tolerance: Any
    estimate: Estimate
    low: Any
    high: Any
    draws: int
    kind: Literal["statistical", "identity"] = "statistical"
    components: tuple["Check", ...] = ()

    def __bool__(self) -> bool:
        """True only if verified, so that ``assert check(...)`` cannot pass by accident."""
        return self.verdict is Verdict.VERIFIED

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.reason}"

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        columns = ["verdict", "expected", "tolerance", "estimate", "interval", "draws"]
        return columns, [
            [
                part.verdict,
                f"{part.expected:.10g}",
                f"{part.tolerance:.3g}",
                str(part.estimate),
                f"[{rounded(part.low, part.estimate.se)}, {rounded(part.high, part.estimate.se)}]",
                f"{part.draws:,}",
            ]
            for part in self.components or (self,)
        ]
