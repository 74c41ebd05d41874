"""``results.json``, format 2: everything from which a report is rendered.

These classes are the format. A field with ``exclude_if`` is left out of the file while it has its
default. A change that an older file does not fit needs a new format number and a migration.
"""

import math
import platform
from enum import StrEnum
from importlib.metadata import version
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from bothways.results.checks import Check, Relation, Verdict
from bothways.results.sections import Section, Stored


def _versions() -> dict[str, str]:
    packages = ("bothways", "numpy", "scipy", "scikit-learn")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


def _is_none(value: Any) -> bool:
    return value is None


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


NumberOrUnknown: TypeAlias = Annotated[
    float,
    Field(allow_inf_nan=True),
    BeforeValidator(lambda value: math.nan if value is None else value),
    # Always the same NaN object, so that equal records compare equal.
    AfterValidator(lambda value: value if math.isfinite(value) else math.nan),
    PlainSerializer(_finite, return_type=float | None),
]
"""A number that may be unknown: NaN in Python, where an article can compute with it, or null."""


EXPECTED_FAILURES = "Expected to fail"
"""The ``group`` of checks that failed in tests which allow for that. They are not problems."""


class Unjudged(StrEnum):
    """What stands in place of a verdict where a claim has none."""

    RAISED = "raised"
    NOT_CHECKED = "not checked"


class CheckRecord(Stored):
    """One checked number, as a report stores it. ``CheckRecord.of`` makes one from a ``Check``.

    Attributes:
        id: Its name. One that starts with a section's id and "/" belongs to that section.
        kind: "statistical", or "identity" for two exact computations.
        quantity: What is claimed of the draws, such as "mean" or "variance".
        relation: "near", "at most", "at least" or "between".
        exact: The value that the quantity is near, its one bound, or the middle of its ``ends``.
        ends: For "between", the least and the most.
        estimate: What the other side found, or NaN.
        se: Its standard error.
        low: The bottom of the interval that decided the verdict, or None if it is unbounded.
        high: Its top, likewise.
        tolerance: How far from the claim the quantity may be.
        draws: How many draws were made.
        verdict: A ``Verdict``, or "raised" or "not checked" for a claim that has none.
        reason: Why, in words.
        scale: Where two simulations are compared, the size of the quantity.
        group: A name shared by the checks of one claim, which the report folds into one line.
        parameters: The values, as text, that tell this check from the rest of its group.

    Notes:
        ``quantity`` is "value" for an identity and for a check of format 1. ``low`` and ``high``
        are also None where one impossible draw refuted the claim. The group "Expected to fail"
        holds the checks that failed in tests which allow for that. A record that contradicts itself
        is refused as damaged. Examples are a negative tolerance, a verified check whose interval
        leaves the tolerance, and a refuted one whose interval lies within it.

    Example:
        >>> import bothways as bw
        >>> from bothways.results.document import CheckRecord
        >>> record = CheckRecord.of("sums/tenths", bw.check_identity(0.3, 0.1 + 0.2))
        >>> record.kind, str(record.verdict)
        ('identity', 'verified')
    """

    id: str
    kind: Literal["statistical", "identity"]
    quantity: str = "mean"
    relation: Relation = "near"
    exact: NumberOrUnknown
    ends: tuple[float, float] | None = Field(default=None, exclude_if=_is_none)
    estimate: NumberOrUnknown
    se: NumberOrUnknown
    low: float | None
    high: float | None
    tolerance: NumberOrUnknown
    draws: int = Field(ge=0)
    verdict: Verdict | Unjudged
    reason: str
    scale: float | None = Field(default=None, exclude_if=_is_none)
    group: str | None = Field(default=None, exclude_if=_is_none)
    parameters: dict[str, str] | None = Field(default=None, exclude_if=_is_none)

    @classmethod
    def of(cls, id: str, check: Check, scale: float | None = None, **more: Any) -> "CheckRecord":
        """Make the record of a check.

        Args:
            id: The record's name, such as "die/mean".
            check: A check of one quantity. For several, make a record of each of its components.
            scale: The size of the quantity, if the check compares two simulations.
            **more: The record's ``group`` and ``parameters``.

        Returns:
            The record.
        """
        return cls(
            id=id,
            kind=check.kind,
            quantity="value" if check.kind == "identity" else check.quantity,
            relation=check.relation,
            exact=check.expected,
            ends=(check.least, check.most) if check.relation == "between" else None,
            estimate=check.estimate.value,
            se=check.estimate.se,
            low=_finite(check.low),
            high=_finite(check.high),
            tolerance=check.tolerance,
            draws=check.draws,
            verdict=check.verdict,
            reason=check.reason,
            scale=check.scale if scale is None else scale,
            **more,
        )

    @classmethod
    def unjudged(
        cls, id: str, why: Unjudged, reason: str, exact: float = math.nan, *, identity: bool = False
    ) -> "CheckRecord":
        """The record of a claim that has no evidence."""
        blank: dict[str, Any] = dict.fromkeys(("estimate", "se", "low", "high", "tolerance"))
        blank |= {"quantity": "", "draws": 0}
        kind: Any = "identity" if identity else "statistical"
        return cls(id=id, kind=kind, exact=exact, verdict=why, reason=reason, **blank)

    @property
    def checked(self) -> bool:
        """Whether the claim has a verdict, and so an estimate."""
        return self.verdict in list(Verdict)

    @property
    def amiss(self) -> bool:
        """Whether the claim was tried, and is not verified though it was meant to be."""
        failed = self.verdict not in (Verdict.VERIFIED, Unjudged.NOT_CHECKED)
        return failed and self.group != EXPECTED_FAILURES

    @property
    def claimed(self) -> tuple[float, float]:
        """The least and the most that the claim allows, before its tolerance."""
        return self.ends or (
            -math.inf if self.relation == "at most" else self.exact,
            math.inf if self.relation == "at least" else self.exact,
        )

    @property
    def interval(self) -> tuple[float, float]:
        """``low`` and ``high``, infinite where they are unbounded."""
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    @model_validator(mode="after")
    def _consistent(self) -> "CheckRecord":
        if self.checked and (fault := self._contradiction()):
            raise ValueError(f"the check {self.id} {fault}")
        return self

    def _contradiction(self) -> str | None:
        """How the verdict disagrees with the record's own numbers, if it does.

        A file may have been edited, and a report must never show as verified what its numbers deny.
        """
        (least, most), (low, high) = self.claimed, self.interval
        if math.isnan(self.exact) or math.isnan(self.tolerance):
            return "has a verdict, but no exact value or no tolerance"
        if self.tolerance < 0 or self.se < 0:
            return "has a negative tolerance or standard error"
        if (self.relation == "between") != bool(self.ends):
            return "must have ends if its relation is between, and only then"
        # A rule's running interval may be empty, which is evidence against the claim.
        if least > most or (low > high and self.verdict is Verdict.VERIFIED):
            return "has its ends the wrong way round"
        # The verdict was reached in other units, which round differently.
        slack = 1e-9 * self.tolerance + 8 * math.ulp(max(map(abs, self.ends or [self.exact])))
        excess = max(_beyond(low, least), _beyond(-high, -most)) - self.tolerance
        if self.verdict is Verdict.VERIFIED and excess > slack:
            return "is verified, but its interval is not within the tolerance"
        if self.verdict is Verdict.REFUTED and excess < -slack and low <= high:
            return "is refuted, but its interval is within the tolerance"
        return None


def _beyond(value: float, floor: float) -> float:
    """How far ``value`` is below ``floor``. Nothing is below the open end of a one-sided claim."""
    return floor - value if math.isfinite(floor) else -math.inf


class Failure(Stored):
    """A claim, measurement or article that raised. An ``internal`` error is bothways's fault."""

    id: str
    part: Literal["claim", "measurement", "article"]
    error: str
    internal: bool = False


class Candidate(Stored):
    """A model that ``select`` tried. Its errors are null if a training fold could not fit it."""

    model: str
    cv_mse: float | None
    cv_se: float | None


class Results(Stored):
    """A whole run: what ``reports.write`` takes, and ``reports.read`` returns.

    Attributes:
        title: The report's heading.
        command: What to run to get these results again.
        seed: The seed of the run.
        settings: Its settings, by name.
        versions: Those of Python and the libraries; by default, the ones in use.
        rows: From a command that reads a file, the number of rows used.
        chosen: From ``select``, the chosen model.
        candidates: From ``select``, each model that was tried, with its error.
        checks: A record for each checked number.
        failures: The parts of the work that raised an error.
        sections: The articles.

    Example:
        >>> import bothways as bw
        >>> from bothways.results.document import CheckRecord, Results
        >>> checks = [CheckRecord.of("sums/tenths", bw.check_identity(0.3, 0.1 + 0.2))]
        >>> Results(title="Sums", command="python sums.py", seed=0, checks=checks).all_verified
        True
    """

    format: Literal[2] = 2
    title: str
    command: str
    seed: int
    settings: dict[str, Any] = {}
    versions: dict[str, str] = Field(default_factory=_versions)
    rows: int | None = Field(default=None, exclude_if=_is_none)
    chosen: str | None = Field(default=None, exclude_if=_is_none)
    candidates: list[Candidate] | None = Field(default=None, exclude_if=_is_none)
    checks: list[CheckRecord] = []
    failures: list[Failure] = []
    sections: list[Section] = []

    @property
    def all_verified(self) -> bool:
        """Whether nothing raised an error, and every check is verified."""
        return not self.failures and all(check.verdict is Verdict.VERIFIED for check in self.checks)
