"""Checking a leave-one-out shortcut against real refits, on the few rows that time allows."""

from collections.abc import Callable

from bothways import agreement
from bothways.results.document import CheckRecord
from bothways.results.sections import Text, text
from bothways.runner import Stream
from bothways.spec.inputs import Vector

ROWS = 5
CONDITION = 1e6
"""The least allowed for, which asks seven digits: a fit is refused unless it can give eight."""


def against_refits(
    study: str,
    shortcut: Vector,
    refit: Callable[[int], float],
    *,
    extremity: Vector,
    scale: float,
    stream: Stream,
    condition: float = 1,
) -> list[CheckRecord]:
    """Compare residuals at the most extreme row, where a wrong shortcut shows, and random ones."""
    order = stream.generator().permutation(len(shortcut))[:ROWS].tolist()
    rows = list(dict.fromkeys([int(extremity.argmax()), *order]))[:ROWS]
    condition = max(condition, CONDITION)
    return [
        CheckRecord.of(
            f"{study}/leave-one-out/row={row + 1}",
            agreement.check_identity(shortcut[row], refit(row), condition=condition, scale=scale),
        )
        for row in sorted(rows)
    ]


def described(checks: list[CheckRecord], subject: str) -> list[Text]:
    """A paragraph on those checks, if there are any."""
    explanation = """As a check on {subject}, the leave-one-out errors at {count} of the rows are
    computed both ways: by the shortcut, and by really fitting without the row."""
    return [text(explanation, subject=subject, count=len(checks))] * bool(checks)
