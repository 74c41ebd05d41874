"""The check of a whole law, which can draw its error against the tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways.results.checks import Check
from bothways.results.display import rounded
from bothways.spec.inputs import Matrix

if TYPE_CHECKING:
    from bothways.results.sections import Panel

_TICKS = {
    "0.001%": 1e-5,
    "0.1%": 1e-3,
    "10%": 0.1,
    "50%": 0.5,
    "90%": 0.9,
    "99.9%": 1 - 1e-3,
    "99.999%": 1 - 1e-5,
}

_FEW = 60
"""Up to this many values of the cdf are drawn as points, and more as a line."""

_DEPTH = -5
"""How far down a figure goes where too few draws are no error."""


@dataclass(frozen=True, repr=False, eq=False)
class LawCheck(Check):
    """A ``Check`` of a whole law. Its estimate is the largest error, in tolerances.

    Attributes:
        curve: Four rows, with a column for each x at which draws were counted: x, the expected cdf,
            the error of the draws' cdf in tolerances, and that error's standard error.
        atoms: The same rows for each likely value, with the cdf halfway up its step and the error
            of its own chance.
        by_chance: The same rows for a law on many numbers, with its values in the order of their
            chances. Each x is then a count of the least likely values.
        distance: For a law with values, an estimate of the total variation distance in tolerances,
            which errs on the low side.
        shows: The coordinate to which these belong, which is the worst one.
        two_sided: Whether too few draws up to an x are an error, as too many are.

    Example:
        >>> import bothways as bw
        >>> result = bw.check_distribution(lambda x: x, lambda rng, n: rng.random(n), atol=0.02)
        >>> x, cdf, error, se = result.curve
        >>> print(abs(error).max() < 1)
        True
    """

    curve: Matrix = field(default_factory=lambda: np.empty((4, 0)))
    atoms: Matrix = field(default_factory=lambda: np.empty((4, 0)))
    by_chance: Matrix = field(default_factory=lambda: np.empty((4, 0)))
    distance: float = 0.0
    shows: str = ""
    two_sided: bool = True

    def panel(self) -> "Panel":
        """The error against the tolerance, on an axis that stretches both tails."""
        from bothways.results.sections import Panel, Series

        _, cdf, error, se = self.curve
        # Beyond the law's ends there is nothing to show, unless draws lie there.
        cdf, error, se = (row[((cdf > 0) & (cdf < 1)) | (error != 0)] for row in (cdf, error, se))
        x, low, high = _stretched(cdf), error - 2 * se, error + 2 * se
        floor, ends = -1 if self.two_sided else _DEPTH, [0, len(_TICKS) - 1]
        role: Any = "exact" if len(set(cdf)) > _FEW else "simulated"
        series = [
            Series(role="band", x=ends, low=[floor] * 2, high=[1, 1], label="Tolerance", group=2),
            Series(role=role, x=x, y=error, low=low, high=high, label="Share up to x, ± 2 se"),
        ]
        if self.atoms.size:
            _, middle, own, _ = self.atoms
            label = "A value's own share"
            series.append(Series(role="data", x=_stretched(middle), y=own, label=label, group=1))
        if self.by_chance.size:
            _, rarer, error, _ = self.by_chance
            label = "Share of the rarest values"
            series.append(Series(role="trace", x=_stretched(rarer), y=error, label=label, group=3))
        if self.distance > 1:
            label = "Total variation distance (low estimate)"
            series.append(Series(role="limit", x=ends, y=[self.distance] * 2, label=label, group=4))
        title = self.verdict.capitalize() + " whatever the tolerance" * (
            np.inf in np.ravel(self.low)
        )
        return Panel(
            title=f"{title}{f': quantity {self.shows}' * bool(self.shows)}",
            x_label="Expected share of the draws up to x",
            y_label="Error, in tolerances",
            x_ticks=list(_TICKS),
            y_limits=None if self.two_sided else (_DEPTH, 1.2 * high.max(initial=1)),
            series=series,
        )

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        named = bool(self.components)
        return ["quantity"] * named + ["verdict", "largest error, in tolerances", "draws"], [
            [part.name] * named + [part.verdict, _largest(part), f"{part.draws:,}"]
            for part in self.components or (self,)
        ]


def _largest(part: Check) -> str:
    if part.low == np.inf:
        return "ruled out"
    if part.high == np.inf:
        return f"{rounded(part.low, 0.1)} or more"
    return " to ".join(rounded(end, 0.1) for end in (part.low, part.high))


def _stretched(cdf: Matrix) -> Matrix:
    """Places among the ticks, by the log odds. What lies beyond the last ticks is put at them."""
    ticks = np.array([*_TICKS.values()])
    odds, known = (np.log(p / (1 - p)) for p in (cdf.clip(ticks[0], ticks[-1]), ticks))
    return np.interp(odds, known, range(len(ticks)))
