"""Saying where a law is wrong, and by how much."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.checks.laws.edges import stepped
from bothways.checks.laws.errors import Distance, Errors, OrderErrors, OwnErrors
from bothways.checks.laws.values import Values
from bothways.results.display import rounded


@dataclass(frozen=True)
class Naming:
    """How a message speaks of one coordinate.

    Its values are counted as the codes, from 1, of any ``labels``, or with ``offset`` added.
    ``meaning`` is a sentence that says what the ``symbol`` stands for. If the labels are the bytes
    of whole draws, ``row`` has the naming of each of their coordinates.
    """

    symbol: str = "X"
    labels: Sequence[Hashable] | None = None
    offset: float = 0.0
    meaning: str = ""
    row: Sequence["Naming"] = ()

    def value(self, value: Any) -> str:
        """A draw, with all the digits that its dtype holds."""
        if self.labels is None:
            return f"{value + 0}".removesuffix(".0")
        label: Any = self.labels[int(value) - 1]
        if self.row:
            return f"({', '.join(map(Naming.value, self.row, np.frombuffer(label)))})"
        return repr(label.item() if isinstance(label, np.generic) else label)


def discrepancy(
    errors: Errors, at: int, values: Values, naming: Naming, sides: tuple[str, str]
) -> str:
    """One event's chance under the reference, and its share of the draws.

    ``sides`` names the draws under test, and those of any reference sampler.
    """
    event, opposite = event_of(errors, at, values, naming)
    found, wanted = (abs(opposite - share[at]) for share in (errors.found, errors.wanted))
    error = max(abs(found - wanted) / 3, 1 / errors.count)
    chance, share = (_share(value, error) for value in (wanted, found))
    if errors.reference is not None:
        return f"{event} in {chance} of {sides[1]}, but in {share} of {sides[0]}"
    bound = "" if errors.two_sided else "at most "
    should = f"{bound}{chance if 0 < wanted < 1 else f'{wanted:g}'}"
    return f"P({event}) should be {should}, but {share} of {sides[0]} lie there"


def _share(value: float, error: float) -> str:
    if value in (0, 1):
        return "all" if value else "none"
    return rounded(value, min(error, value / 10, 1 - value))


def event_of(errors: Errors, at: int, values: Values, naming: Naming) -> tuple[str, bool]:
    """An event in words, and whether they speak of its opposite, which is less likely."""
    if not isinstance(errors, OwnErrors | OrderErrors):
        return _tail(errors, at, naming)
    symbol, noun = naming.symbol, "value" if naming.labels is None else "label"

    def named(rank: int) -> str:
        return naming.value(values.points[values.order[rank - 1]]) if rank else f"another {noun}"

    if isinstance(errors, Distance):
        excess = np.where(errors.chosen, errors.own.found - errors.own.wanted, -1)
        excess[0], count = min(excess[0], -0.5), np.count_nonzero(errors.chosen)
        examples = ", ".join(map(named, np.argsort(-excess, kind="stable")[: min(count, 3)]))
        if count == 1:
            return f"{symbol} is {examples}", False
        return f"{symbol} is in a set of {count:,} {noun}s (such as {examples})", False
    rank = int(np.clip(np.floor(errors.grid.edges[at]), 0, len(values.points)))
    if isinstance(errors, OwnErrors) or not rank:
        return f"{symbol} {'=' if rank else 'is'} {named(rank)}", False
    others, opposite = len(values.points) - rank, bool(errors.wanted[at] > 0.5)
    likeliest = f"among the {others:,} likeliest {noun}s" if others != 1 else named(rank + 1)
    return f"{symbol} is {'' if opposite else 'not '}{likeliest}", opposite


def _tail(errors: Errors, at: int, naming: Naming) -> tuple[str, bool]:
    grid, symbol, edge = errors.grid, naming.symbol, errors.grid.edges[at]
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.diff(grid.edges[max(at - 1, 0) : at + 2].astype(float))
        slack = max(gaps.min() / 4, 2 * abs(float(stepped(edge, 1) - edge)))
    # As few digits as tell this edge from the next ones. Those round an atom print as the atom.
    value = float(edge) - naming.offset
    shorter = ["0", *(f"{value:.{digits}g}" for digits in range(3, 18))]
    shown = next((text for text in shorter if abs(float(text) - value) <= slack), f"{value}")
    strict = bool(grid.touching[at]) and float(shown) > value
    upper = bool(errors.wanted[at] > 0.5) and errors.two_sided
    return f"{symbol} {'≤<>≥'[2 * upper + strict]} {shown}", upper
