"""Saying where a refuted law is wrong, by how much, and what change would explain it.

Nothing here affects a verdict.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc, expit

from bothways.checks.laws.arguments import LawFunction
from bothways.checks.laws.bounds import CdfErrors, EventErrors, OrderErrors, TotalVariation
from bothways.checks.laws.edges import stepped
from bothways.checks.laws.values import Values
from bothways.inputs import Indices, Vector
from bothways.results.display import rounded

MIN_P_VALUE = 1e-3
"""A change explains the counts if their χ² under it has at least this p-value. It was chosen."""


@dataclass(frozen=True)
class Naming:
    """How a message speaks of one coordinate.

    Its draws are counted as the codes, from 1, of any ``labels``, or with ``offset`` added.
    ``meaning`` is a sentence that says what the ``symbol`` stands for. If the labels are the bytes
    of whole draws, ``row`` has the naming of each of their coordinates.
    """

    symbol: str = "X"
    labels: Sequence[Hashable] | None = None
    offset: float = 0.0
    meaning: str = ""
    row: Sequence["Naming"] = ()

    def value(self, value: Any) -> str:
        """A draw, with all the digits that its dtype holds, and no sign on a zero."""
        if self.labels is None:
            return f"{value or 0}".removesuffix(".0")
        label: Any = self.labels[int(value) - 1]
        if self.row:
            return f"({', '.join(map(Naming.value, self.row, np.frombuffer(label)))})"
        return repr(label.item() if isinstance(label, np.generic) else label)


def discrepancy(
    errors: EventErrors, at: int, values: Values, naming: Naming, samplers: Sequence[str]
) -> str:
    """One event's chance under the reference, and its share of the draws.

    ``samplers`` names the draws under test, and then those of any reference sampler.
    """
    event, opposite = _event_in_words(errors, at, values, naming)
    found, wanted = (abs(opposite - share[at]) for share in (errors.found, errors.wanted))
    precision = max(abs(found - wanted) / 3, 1 / errors.draws)
    chance, share = (_share_in_words(value, precision) for value in (wanted, found))
    if errors.known:
        should = "at most " * (not errors.two_sided) + (chance if 0 < wanted < 1 else f"{wanted:g}")
        said = f"P({event}) should be {should}, but {share} of {samplers[0]} lie there"
    else:
        said = f"{event} in {chance} of {samplers[1]}, but in {share} of {samplers[0]}"
    if isinstance(errors, TotalVariation):
        said += ". Half of the draws chose that set, and the other half measured it"
    return said


def imbalance(
    errors: CdfErrors, at: int, values: Values, naming: Naming, up: int, down: int
) -> str:
    """How many states a kernel took ``up`` and ``down`` across the edge at position ``at``."""
    event, opposite = _event_in_words(errors, at, values, naming)
    entered, left = (up, down) if opposite else (down, up)
    return (
        f"of {errors.draws:,} states, {entered:,} moved into the region where {event} and "
        f"{left:,} moved out of it, but under the target's law both are equally likely"
    )


def _share_in_words(value: float, precision: float) -> str:
    if value in (0, 1):
        return "all" if value else "none"
    return rounded(value, min(precision, value / 10, 1 - value))


def _event_in_words(
    errors: EventErrors, at: int, values: Values, naming: Naming
) -> tuple[str, bool]:
    """The event at position ``at``, and whether the words speak of its less likely opposite."""
    if type(errors) is CdfErrors:
        return _tail_in_words(errors, at, naming)
    symbol, noun = naming.symbol, "value" if naming.labels is None else "label"

    def named(rank: int) -> str:
        return naming.value(values.points[values.order[rank - 1]]) if rank else f"another {noun}"

    if isinstance(errors, TotalVariation):
        # The examples are the chosen values with the largest excess, and the unlisted rest last.
        excess = np.where(errors.chosen, errors.each.found - errors.each.wanted, -1)
        excess[0], count = min(excess[0], -0.5), np.count_nonzero(errors.chosen)
        examples = ", ".join(map(named, np.argsort(-excess, kind="stable")[: min(count, 3)]))
        if count == 1:
            return f"{symbol} is {examples}", False
        return f"{symbol} is in a set of {count:,} {noun}s (such as {examples})", False
    rank = at
    if isinstance(errors, OrderErrors):
        rank = int(np.clip(np.floor(errors.grid.edges[at]), 0, len(values.points)))
    if not (rank and isinstance(errors, OrderErrors)):
        return f"{symbol} {'=' if rank else 'is'} {named(rank)}", False
    others, opposite = len(values.points) - rank, bool(errors.wanted[at] > 0.5)
    likeliest = f"among the {others:,} likeliest {noun}s" if others != 1 else named(rank + 1)
    return f"{symbol} is {'' if opposite else 'not '}{likeliest}", opposite


def _tail_in_words(errors: CdfErrors, at: int, naming: Naming) -> tuple[str, bool]:
    """The event X ≤ an edge, or its opposite, as an inequality."""
    grid, edge = errors.grid, errors.grid.edges[at]
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.diff(grid.edges[max(at - 1, 0) : at + 2].astype(float))
        slack = max(gaps.min() / 4, 2 * abs(float(stepped(edge, 1) - edge)))
    # As few digits as tell this edge from the next ones. Those round an atom print as the atom,
    # and so the inequality is strict for an edge just below it.
    value = float(edge) - naming.offset
    shorter = ["0", *(f"{value:.{digits}g}" for digits in range(3, 18))]
    shown = next((text for text in shorter if abs(float(text) - value) <= slack), f"{value}")
    strict = bool(grid.touching[at]) and float(shown) > value
    upper = bool(errors.wanted[at] > 0.5) and errors.two_sided
    return f"{naming.symbol} {'≤<>≥'[2 * upper + strict]} {shown}", upper


def single_change(errors: CdfErrors, least: float, most: float) -> str:
    """A sentence, if just one of a shift, a scale and a missing tail explains all the counts.

    ``least`` and ``most`` are the extremes of the draws.
    """
    fit = GoodnessOfFit(errors)
    law, edges, found, cdf = fit.law, fit.edges, fit.found, fit.cdf
    if np.count_nonzero(np.diff(found)) < 5:
        return ""
    # Up to 200 points of a Q–Q plot. Each suggests a size for the shift and for the scale.
    inner = np.flatnonzero((found > 0.01) & (found < 0.99))
    drawn = edges[inner[:: len(inner) // 200 + 1]]
    expected = np.interp(np.interp(drawn, edges, found), cdf, edges)
    median, named = float(np.interp(0.5, cdf, edges)), []

    def scaled(centre: float, scale: float, x: Vector) -> Vector:
        return law(centre + (x - centre) / scale)

    with np.errstate(all="ignore"):
        if shift := fit.best(drawn - expected, lambda shift, x: law(x - shift), unchanged=0):
            named.append(f"the law shifted by {shift:+g}")
        for centre, about in ((0.0, ""), (median, " about its median")):
            scales = (drawn - centre) / (expected - centre)
            if scale := fit.best(scales[scales > 0], partial(scaled, centre), unchanged=1):
                named.append(f"the law scaled by {scale:g}{about}")
                break
        # A tail is missing if over 20 draws were due in it. It may be truncated or clipped.
        low, high = law(np.array([stepped(np.float64(least), -1), most]))
        tails = {f"below {least:.4g}": low, f"above {most:.4g}": 1 - high}
        missing = " or ".join(side for side, tail in tails.items() if errors.draws * tail > 20)
        truncated = fit.holds(lambda x: np.clip((law(x) - low) / (high - low), 0, 1))
        clipped = fit.holds(lambda x: np.where(x < least, 0, np.where(x >= most, 1, law(x))))
    if missing and (truncated or clipped):
        named.append(f"the law with no tail {missing}")
    return f"The draws fit {named[0]}." if len(named) == 1 else ""


class GoodnessOfFit:
    """Pearson's χ² tests of the shares ``found`` up to the finite ``edges``, against other cdfs.

    The cells are either ``fine``, with one for each gap, or ``wide``, at even steps of the log
    odds. Wide cells show a smooth misfit best, and fine ones show such things as rounded draws.
    """

    def __init__(self, errors: CdfErrors) -> None:
        self.errors, self.edges = errors, errors.grid.edges[1:-1].astype(float)
        self.found, self.cdf = errors.found[1:-1], errors.wanted[1:-1]
        # Of the edges round an atom only the last will do, as a change rounds them differently.
        self.fine = np.union1d(np.flatnonzero(~errors.grid.touching[1:-1]), [len(self.edges) - 1])
        levels = expit(np.linspace(-9, 9, 49))
        at = [each[self.fine].searchsorted(levels) for each in (self.found, self.cdf)]
        self.wide = self.fine[np.unique(np.clip(at, 0, len(self.fine) - 1))]

    def law(self, x: Vector) -> Vector:
        """The expected cdf, interpolated between the edges."""
        return np.interp(x, self.edges, self.cdf, left=0, right=1)

    def holds(self, cdf: LawFunction) -> bool:
        """Whether the counts fit ``cdf`` in both kinds of cell."""
        return all(chdtrc(*self._chi2(cdf, cuts)) >= MIN_P_VALUE for cuts in (self.wide, self.fine))

    def best(
        self, sizes: Vector, changed: Callable[[float, Vector], Vector], unchanged: float
    ) -> float | None:
        """The roundest size of a change that fits, or None if that is no change or none fits.

        ``changed(size, x)`` is the changed cdf. A rounder size will do if its χ² is within 9 of the
        least among ``sizes``, which is three standard errors.
        """

        def misfit(size: float) -> float:
            return self._chi2(partial(changed, size), self.wide)[1]

        if not len(sizes := sizes[np.isfinite(sizes)]):
            return None
        best = min(sizes.tolist(), key=misfit)
        rounder = [unchanged, *(float(f"{best:.{digits}g}") for digits in range(1, 7))]
        size = next((size for size in rounder if misfit(size) <= misfit(best) + 9), best)
        fits = self.holds(partial(changed, size)) and self._centred(partial(changed, best))
        return size if size != unchanged and fits else None

    def _centred(self, cdf: LawFunction) -> bool:
        """Whether the draws' ranks in ``cdf`` have its mean and spread, to three standard errors.

        These are the first two of Neyman's smooth tests. On a few hundred draws, χ² alone would
        often pass a scale that has a shift on top.
        """
        upto = np.r_[0, cdf(self.edges[self.fine]), 1]
        chances, shares = np.diff(upto), np.diff(self.found[self.fine], prepend=0, append=1)
        ranks = (upto[1:] + upto[:-1] - 1) / 2
        scores = np.array([ranks, ranks**2 - ranks**2 @ chances])
        return bool((self.errors.draws * (scores @ shares) ** 2 <= 9 * scores**2 @ chances).all())

    def _chi2(self, cdf: LawFunction, cuts: Indices) -> tuple[float, float]:
        """The degrees of freedom, and the statistic, which is infinite if those are too few."""
        model = cdf(self.edges[cuts])
        # Far out the edges are too few to say what the law is between them.
        kept = np.minimum(model, 1 - model) >= self.errors.band.atol / 2
        counts, means = (
            np.diff(upto[kept], prepend=0, append=1).clip(0) * self.errors.draws
            for upto in (self.found[cuts], model)
        )
        # Adding 2 to each variance makes nearly empty cells count for little in both sums.
        freedom = (means / (means + 2)).sum()
        return freedom, ((counts - means) ** 2 / (means + 2)).sum() if freedom > 3 else np.inf
