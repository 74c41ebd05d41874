"""Pieces that the studies' articles share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bothways.results import Estimate, Verdict
from bothways.results.sections import Math, Series, Text, text
from bothways.studies.study import Checks

TERM_LABELS = {"bias2": "Bias²", "variance": "Variance", "test-error": "Test error"}


def polynomial(coef: Iterable[Any], variable: str = "x") -> str:
    """TeX for a polynomial with coefficients from the constant up."""
    values = list(coef)
    return combination(values, ["", variable, *(f"{variable}^{k}" for k in range(2, len(values)))])


def combination(coef: Iterable[Any], terms: Iterable[str]) -> str:
    """TeX for Σ coef·term, without its zeros and its factors of one."""
    parts = []
    for value, term in zip(map(float, coef), terms, strict=False):
        if value:
            factor = "" if abs(value) == 1 and term else number(abs(value))
            parts.append(f"{'-' if value < 0 else '+'} {factor}{term}")
    return " ".join(parts).removeprefix("+ ") or "0"


def number(value: float) -> str:
    """TeX for a number, to six digits."""
    digits, _, power = f"{value:.6g}".partition("e")
    return rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits


def math(tex: str) -> Math:
    return Math(tex=tex)


def signed(value: float) -> str:
    """A number for prose, with a true minus sign."""
    return f"{value:g}".replace("-", "−")


def listed(items: Iterable[Any]) -> str:
    """The items as in a sentence: 1, 2 and 3."""
    *first, last = (signed(item) if isinstance(item, float) else str(item) for item in items)
    return f"{', '.join(first)} and {last}" if first else last


def measured(checks: Checks, names: str | Sequence[str]) -> Estimate:
    """The simulated side of one check, or of several."""
    records = [checks[name] for name in ([names] if isinstance(names, str) else names)]
    value, se = np.array([(record.estimate, record.se) for record in records]).T
    estimates = Estimate.student(value, se, np.inf)
    return estimates[0] if isinstance(names, str) else estimates


def both_ways(
    checks: Checks, names: Sequence[str], x: Any, label: str = "", group: int = 0
) -> list[Series]:
    """The exact curve through some checks, and their simulated points."""
    found, prefix = measured(checks, names), f"{label}, " if label else ""
    exact = [checks[name].exact for name in names]
    return [
        Series(role="exact", label=f"{prefix}exact".capitalize(), x=x, y=exact, group=group),
        Series(
            role="simulated",
            label=f"{prefix}simulated".capitalize(),
            x=x,
            y=found.value,
            low=found.low,
            high=found.high,
            group=group,
        ),
    ]


def comparison(checks: Checks, name: str) -> list[Any]:
    """Table cells: the exact value, the simulated one and the verdict."""
    check = checks[name]
    # An identity's digits below its tolerance are rounding.
    digits = -int(np.log10(check.tolerance or 1e-300))
    found = round(check.estimate, digits) if check.kind == "identity" else measured(checks, name)
    return [check.exact, found, str(check.verdict)]


def outcome(checks: Checks, subject: str, containing: str = "") -> Text:
    """One sentence on how some checks came out."""
    chosen = [check for name, check in checks.items() if containing in name]
    failed = sum(check.verdict is not Verdict.VERIFIED for check in chosen)
    if failed:
        return text(
            "**{failed} of the {count} checks of {subject} did not verify**; see the verdicts.",
            failed=failed,
            count=len(chosen),
            subject=subject,
        )
    return text("All {count} checks of {subject} are verified.", count=len(chosen), subject=subject)
