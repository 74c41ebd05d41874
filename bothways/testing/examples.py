"""The examples of a Hypothesis test, steered so that a bug ends as one clear refutation.

Shrinking walks towards the least wrong example, which lies at the tolerance's edge, where no number
of draws decides. So once the test is sure to fail, later examples get only as many draws as the
failure took, and an undecided example is held back in case a refuted one turns up.
"""

import reprlib
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from itertools import chain
from typing import Any

from bothways.testing.ledger import Entry, Ledger

__tracebackhide__ = True

SEARCH_SHARE = 16
"""After an undecided example, the others get its draws divided by this."""

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 200


@dataclass
class Examples:
    """One run of one property.

    ``failed`` has the entries of the last example that failed in each way. Hypothesis tells the
    ways apart by the error's type and line, and ends by replaying the simplest example of each.
    """

    ledger: Ledger
    passed: list[Entry] = field(default_factory=list)
    failed: dict[object, list[Entry]] = field(default_factory=dict)
    undecided: tuple[BaseException, list[Entry]] | None = None

    def watching(self, test: Callable[..., Any], fixtures: set[str]) -> Callable[..., Any]:
        @wraps(test)
        def example(*arguments: Any, **named: Any) -> Any:
            before = len(self.ledger.entries)
            try:
                result = test(*arguments, **named)
            except Exception as error:
                entries = self._taken(before, named, fixtures)
                if self._held_back(error, entries):
                    return None
                raise
            self.passed += self._taken(before, named, fixtures)
            return result

        return example

    def close(self, passing: bool) -> None:
        """Enter the examples that tell the outcome, and raise for one that was left undecided."""
        self.ledger.patience = None
        if self.failed and not passing:
            self.ledger.entries += chain.from_iterable(self.failed.values())
        elif self.undecided and passing:
            failure, entries = self.undecided
            self.ledger.entries += entries
            shown = ", ".join(
                f"{name}={value}" for name, value in entries[-1]["parameters"].items()
            )
            failure.add_note(f"Undecided example: {shown}")
            raise failure
        else:
            self.ledger.entries += self.passed

    def _taken(self, before: int, named: dict[str, Any], fixtures: set[str]) -> list[Entry]:
        entries = self.ledger.entries[before:]
        del self.ledger.entries[before:]
        for entry in entries:
            entry["parameters"] = {
                name: _SHORT.repr(value) for name, value in named.items() if name not in fixtures
            }
        return entries

    def _held_back(self, error: Exception, entries: list[Entry]) -> bool:
        if type(error).__module__.startswith("hypothesis"):
            # A rejected example is no failure.
            self.passed += entries
            return False
        draws, patience = (
            max((entry["draws"] for entry in entries), default=0),
            self.ledger.patience,
        )
        raising = sys.modules.get("bothways.testing.raising")
        if raising and entries and isinstance(error, raising.Inconclusive):
            self.undecided = self.undecided or (error, entries)
            self.ledger.patience = patience or max(draws // SEARCH_SHARE, 1)
            return True
        # The patience never falls, so every failing example fails again when it is replayed.
        self.ledger.patience = max(patience or 1, draws)
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        self.failed[type(error), frame.f_code.co_filename, line] = entries
        return False
