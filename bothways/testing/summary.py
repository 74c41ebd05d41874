"""A pytest run's checks, as closing lines and as the results behind a report."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from bothways.testing.ledger import Entry

if TYPE_CHECKING:
    from bothways.results.document import Results

Outcomes: TypeAlias = Mapping[str, Sequence[Entry]]
"""Each test's entries, by its node id."""

FRAGILE = 1e-6
"""A check that fails a right formula more often than this is short of draws."""

NAMED = 5
MAX_FIGURES = 20
"""Each figure takes a few tenths of a second to draw, and one bug can fail hundreds of tests."""


def lines(outcomes: Outcomes, seed: int) -> list[str]:
    """The closing lines. They count each quantity as one check, as the report does."""
    entries = [entry for test in outcomes for entry in outcomes[test]]
    counts = Counter(dict.fromkeys(("verified", "refuted", "inconclusive"), 0))
    for entry in entries:
        for verdict, count in entry["counts"].items():
            expected = entry["expected"] and verdict != "verified"
            counts["failed as expected" if expected else verdict] += count
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    draws = sum(entry["draws"] for entry in entries)
    # One sentence serves all the examples of a test.
    slow = {test: words for test in outcomes for e in outcomes[test] for words in e["advice"]}
    advice = [f"{test}: {slow[test]}" for test in sorted(slow)]
    return [f"{verdicts}; {draws:,} draws; --bothways-seed={seed}", *_flakiness(outcomes), *advice]


def _flakiness(outcomes: Outcomes) -> Iterator[str]:
    """The chance that the suite fails right formulas, and the tests that passed by luck.

    A refuted formula is not right, so it has no part in that chance. A check that failed says in
    its own message what would settle it, which need not be more draws.
    """
    chances = [
        (entry["false_failure"], test, entry["verdict"])
        for test in outcomes
        for entry in outcomes[test]
        if entry["verdict"] in ("verified", "inconclusive") and not entry["expected"]
    ]
    if chances:
        total = min(math.fsum(chance for chance, _, _ in chances), 1)
        yield f"Chance of a false failure in the whole suite, on a new seed: about {total:.2g}"
    # In rising order, so that each test is left with its largest chance.
    lucky = {test: c for c, test, verdict in sorted(chances) if verdict == "verified"}
    for test in sorted(lucky, key=lambda test: (-lucky[test], test))[:NAMED]:
        if lucky[test] > FRAGILE:
            yield f"Short of draws ({lucky[test]:.1g}); raise max_draws in {test}"


def results(
    outcomes: Outcomes, errors: Mapping[str, str], seed: int, arguments: Sequence[str]
) -> "Results":
    """Every quantity checked, in an order that does not depend on the workers.

    ``errors`` has what else went wrong, by node id; that of the whole run is empty.
    """
    from bothways.results.document import EXPECTED_FAILURES, CheckRecord, Failure, Results
    from bothways.results.sections import Block, Figure, Section, Text

    checks, laws = [], []
    for test, entries in sorted(outcomes.items()):
        for index, entry in enumerate(entries, 1):
            name = test + f"#{index}" * (len(entries) > 1)
            # Several examples of one property fold into one line.
            group = f"tests/{test}" if entry["parameters"] and entries[1:] else None
            for position, record in entry["records"].items():
                expected = entry["expected"] and record["verdict"] != "verified"
                place = {
                    "id": f"tests/{name}{position}",
                    "group": EXPECTED_FAILURES if expected else group,
                    "parameters": entry["parameters"] or None,
                }
                checks.append(CheckRecord.model_validate(record | place))
            if entry["figure"] and not entry["expected"]:
                laws.append((f"{name}. {entry['figure']['caption']}", entry["figure"]["panels"]))
    alt = "The error of the draws' law against the band of its tolerance."
    blocks: list[Block] = [
        Figure(id=f"law-{number}", caption=caption, alt=alt, panels=panels)
        for number, (caption, panels) in enumerate(laws[:MAX_FIGURES], 1)
    ]
    blocks += [Text(spans=[line]) for line in _flakiness(outcomes)]
    return Results(
        title="Checks of a test suite",
        command=shlex.join(["pytest", *_without_seed(arguments), f"--bothways-seed={seed}"]),
        seed=seed,
        checks=checks,
        failures=[
            Failure(id=f"tests/{test}".rstrip("/"), part="measurement", error=error)
            for test, error in sorted(errors.items())
        ],
        sections=[Section(id="tests", title="Tests", blocks=blocks)],
    )


def _without_seed(arguments: Sequence[str]) -> list[str]:
    return [
        argument
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if before != "--bothways-seed" and not argument.startswith("--bothways-seed")
    ]
