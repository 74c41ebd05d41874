"""Assertions that a formula and a simulation agree, for any test suite.

Pytest loads ``plugin`` in every suite, so it must not import NumPy. The ``assertions`` also run
under unittest, so they must not import pytest. This module therefore loads the assertions on first
use, and holds the ``Ledger`` through which the two communicate.
"""

import importlib
import os
import secrets
import threading
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from bothways.testing.assertions import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if not name.startswith(("assert_", "one_at", "Refuted", "Inconclusive", "__all__")):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        assertions = importlib.import_module("bothways.testing.assertions")
        public = [each for each in vars(assertions) if each.startswith("assert_")]
        public += ["Inconclusive", "Refuted", "one_at_a_time"]
        return public if name == "__all__" else getattr(assertions, name)

    def __dir__() -> list[str]:
        return __getattr__("__all__")


class Entry(TypedDict):
    """One assertion's outcome, as plain data that can travel from an xdist worker.

    Attributes:
        verdict: That of the whole assertion, or "raised" if an error left it without one.
        counts: How many of its quantities have each verdict. Each is one check of the report.
        expected: Whether it failed in a test that allows for that, by ``pytest.raises`` or xfail.
        records: For a report, each quantity's ``CheckRecord``.
        figure: For a report, the ``Figure`` of a law or a range that is not verified.
        advice: How to shorten a slow search for rare events. It depends on the clock, so it is
            for the terminal alone.
        parameters: Those of its Hypothesis example.
    """

    verdict: str
    counts: dict[str, int]
    draws: int
    false_failure: float
    expected: bool
    records: dict[str, dict[str, Any]]
    figure: dict[str, Any] | None
    advice: list[str]
    parameters: dict[str, str]


@dataclass(eq=False)
class Ledger:
    """A pytest run's seed, the test that is running, and its outcomes not yet collected.

    Entries hold a record of each quantity only if the run is ``reporting``. Once a Hypothesis test
    is sure to fail, its other examples stop at ``draw_limit``. The tests run in ``thread``.
    """

    seed: int
    reporting: bool
    test: str = ""
    entries: list[Entry] = field(default_factory=list)
    draw_limit: int | None = None
    thread: int = field(default_factory=threading.get_ident)


ledgers: list[Ledger] = []
"""One for each pytest run in this process, innermost last. A test's threads must see it too."""


def run_seed(option: str | None = None) -> int:
    """The seed that ``--bothways-seed`` gives, or else ``BOTHWAYS_SEED``, or else 0."""
    text = (os.environ.get("BOTHWAYS_SEED") or "0") if option is None else option
    if text == "random":
        return _random_seed()
    if not text.isdecimal():
        source = "BOTHWAYS_SEED" if option is None else "--bothways-seed"
        raise ValueError(f"{source}: give a whole number from 0 up, or random, not {text!r}.")
    return int(text)


@cache
def _random_seed() -> int:
    """One seed serves the whole process, so that one number replays all of its checks."""
    return secrets.randbelow(10**9)
