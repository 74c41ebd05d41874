"""The outcome of comparing a formula with a simulation."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, TypeAlias

from bothways.results.display import DataFrame, TableText, Tabular, frame, interval_text
from bothways.results.estimates import Estimate

Relation: TypeAlias = Literal["near", "at most", "at least", "between"]


class Verdict(StrEnum):
    """What a check showed: ``"verified"``, ``"refuted"`` or ``"inconclusive"``.

    Inconclusive means that the draws ran out first, and is not a pass.

    Example:
        >>> import bothways as bw
        >>> bw.check_identity(1, 2).verdict == bw.Verdict.REFUTED == "refuted"
        True
    """

    VERIFIED = "verified"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, repr=False, eq=False)
class Check(Tabular):
    """A verdict on a claim, and the evidence for it. It is true only if verified.

    The claim is that the quantity lies from ``least − tolerance`` to ``most + tolerance``. For
    several quantities the numbers are arrays.

    Attributes:
        verdict: Verified, refuted or inconclusive.
        reason: What was found, in sentences, and what to do next.
        expected: The value that the quantity is near, its one bound, or the middle of its two.
        tolerance: How far beyond that it may lie.
        estimate: What the draws gave, with a 95% interval.
        low: The lower end of the wider interval that decided the verdict. It may be infinite.
        high: The upper end.
        draws: How many draws decided it.
        kind: ``"statistical"`` or ``"identity"``.
        components: For several quantities, a check of each.
        quantity: What the claim is about, such as ``"mean"`` or ``"variance"``.
        relation: ``"near"``, ``"at most"``, ``"at least"`` or ``"between"``.
        ends: ``(least, most)``, unless the relation is near.
        name: A component's label or position.
        scale: Where two simulations are compared, the size of what they estimate.
        false_failure: About the chance that a right claim with such draws is not verified.
        horizon: An event rarer than 1 in this many draws could have been missed. It is None
            where the verdict allows for any event.

    Example:
        >>> import bothways as bw
        >>> result = bw.check(0.5, lambda rng, n: rng.random(n), atol=0.01, rng=0)
        >>> bool(result), result.quantity, result.draws
        (True, 'mean', 16384)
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
    quantity: str = "mean"
    relation: Relation = "near"
    ends: tuple[Any, Any] | None = None
    name: str = ""
    scale: Any = None
    false_failure: float = 0.0
    horizon: int | None = None

    @property
    def least(self) -> Any:
        """The least that was claimed, before the tolerance."""
        return self.ends[0] if self.ends else self.expected

    @property
    def most(self) -> Any:
        """The most that was claimed, before the tolerance."""
        return self.ends[1] if self.ends else self.expected

    @property
    def claimed(self) -> str:
        """One quantity's claim in words, such as ``2 to within 0.04`` or ``at most 0.05``."""
        tolerance = self.tolerance
        # Enough digits to show the claim to a small fraction of its tolerance.
        digits = math.log10(max(abs(self.expected) / tolerance, 1e3)) + 3 if tolerance else 10
        return self._stated(min(int(digits), 17)) + f" to within {tolerance:.3g}" * (tolerance > 0)

    def to_frame(self) -> DataFrame:
        """One row per quantity. ``low`` and ``high`` bound the interval that decided it."""
        return frame([part._record() for part in self.components or (self,)])

    def __bool__(self) -> bool:
        """True only if verified, so that ``assert check(...)`` cannot pass by accident."""
        return self.verdict is Verdict.VERIFIED

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.reason}"

    def _stated(self, digits: int) -> str:
        if self.relation == "between":
            return f"between {self.least:.{digits}g} and {self.most:.{digits}g}"
        return f"{self.relation} {self.expected:.{digits}g}".removeprefix("near ")

    def _record(self) -> dict[str, Any]:
        claim = ("name", "quantity", "relation", "expected", "tolerance")
        record = {field: getattr(self, field) for field in claim}
        record.update(value=self.estimate.value, se=self.estimate.se, low=self.low, high=self.high)
        return {**record, "draws": self.draws, "verdict": self.verdict.value}

    def _cells(self) -> list[str]:
        claim = [self._stated(10), f"{self.tolerance:.3g}"]
        interval = interval_text(self.low, self.high, self.estimate.se)
        return [self.verdict, *claim, str(self.estimate), interval, f"{self.draws:,}"]

    def _table(self) -> TableText:
        columns = ["verdict", "expected", "tolerance", "estimate", "interval", "draws"]
        if not self.components:
            return columns, [self._cells()]
        return ["quantity", *columns], [[part.name, *part._cells()] for part in self.components]
