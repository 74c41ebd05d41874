"""``results.json``, format 1: everything from which a report is rendered."""

import math
import platform
from importlib.metadata import version
from typing import Any, Literal

from pydantic import Field

from bothways.results.checks import Check, Verdict
from bothways.results.sections import Section, Stored


def _versions() -> dict[str, str]:
    packages = ("bothways", "numpy", "scipy", "scikit-learn")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


def _absent(value: Any) -> bool:
    return value is None


class CheckRecord(Stored):
    """One checked number. An unbounded ``low`` or ``high`` is null.

    ``scale`` is the size of the quantity compared, where two simulations are.
    """

    id: str
    kind: Literal["statistical", "identity"]
    exact: float
    estimate: float
    se: float
    low: float | None
    high: float | None
    tolerance: float
    draws: int
    verdict: Verdict
    reason: str
    scale: float | None = Field(default=None, exclude_if=_absent)

    @classmethod
    def of(cls, id: str, check: Check, scale: float | None = None) -> "CheckRecord":
        """The record of a check of one quantity."""
        return cls(
            id=id,
            kind=check.kind,
            exact=check.expected,
            estimate=check.estimate.value,
            se=check.estimate.se,
            low=check.low if math.isfinite(check.low) else None,
            high=check.high if math.isfinite(check.high) else None,
            tolerance=check.tolerance,
            draws=check.draws,
            verdict=check.verdict,
            reason=check.reason,
            scale=scale,
        )


class Candidate(Stored):
    """A model that ``select`` tried. Its errors are null if a training fold could not fit it."""

    model: str
    cv_mse: float | None
    cv_se: float | None


class Results(Stored):
    """A whole run. ``command`` reproduces it; ``rows`` is the count used from a user's file."""

    format: Literal[1] = 1
    title: str
    command: str
    seed: int
    settings: dict[str, Any] = {}
    versions: dict[str, str] = Field(default_factory=_versions)
    rows: int | None = Field(default=None, exclude_if=_absent)
    chosen: str | None = Field(default=None, exclude_if=_absent)
    candidates: list[Candidate] | None = Field(default=None, exclude_if=_absent)
    checks: list[CheckRecord] = []
    sections: list[Section] = []

    @property
    def all_verified(self) -> bool:
        return all(check.verdict is Verdict.VERIFIED for check in self.checks)
