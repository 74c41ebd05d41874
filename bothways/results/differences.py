"""One model's terms less another's, on the same data and splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from bothways.results.decompositions import term_record, term_table
from bothways.results.display import Tabular, frame, rounded
from bothways.results.estimates import Estimate
from bothways.results.influences import Influence
from bothways.results.sections import Panel, Series

if TYPE_CHECKING:
    import pandas as pd

LABELS = {
    "bias2": "bias²",
    "bias2_plus_noise": "bias² + noise",
    "member_error": "members' error",
    "squared": "mean squared error",
    "zero-one": "misclassification rate",
}


@dataclass(frozen=True, repr=False)
class Difference(Tabular):
    """The terms of ``first`` less those of ``second``, so a negative error favours ``first``.

    Both saw the same rows, so a difference is far better known than either term by itself.
    A term that was not measured is None.

    Attributes:
        first: The name of one model or setting.
        second: The name of the other.
        error: The difference in expected loss on new rows.
        variance: The part of it that is a difference in variance.
        bias2_plus_noise: The rest, on data. The noise is common, so it is a difference in bias².
        bias2: The rest, with a known truth.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-1, 1, 100)
        >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
        >>> models = {"line": bw.Polynomial(1), "parabola": bw.Polynomial(2)}
        >>> gap = bw.compare(models, x, y, rounds=1, rng=0).difference("line", "parabola")
        >>> gap.better, gap.bias2_plus_noise.low > 0
        ('parabola', True)
    """

    first: str
    second: str
    error: Estimate
    variance: Estimate | None = None
    bias2_plus_noise: Estimate | None = None
    bias2: Estimate | None = None
    _note: Sequence[Sequence[str]] = field(default=(), compare=False)

    @property
    def better(self) -> str | None:
        """The one with the lower error, or None if the 95% interval holds zero."""
        return self.first if self.error.high < 0 else self.second if self.error.low > 0 else None

    @property
    def terms(self) -> dict[str, Estimate]:
        """The terms that were measured, by name."""
        names = ("bias2", "bias2_plus_noise", "variance", "error")
        return {name: term for name in names if (term := getattr(self, name)) is not None}

    def to_frame(self) -> "pd.DataFrame":
        """One row per term."""
        names = {"first": self.first, "second": self.second}
        return frame([names | term_record(name, term) for name, term in self.terms.items()])

    def panel(self) -> Panel:
        """Each term's difference with its 95% interval, against zero."""
        zero = Series(role="limit", x=[-0.5, len(self.terms) - 0.5], y=[0, 0], group=1)
        return Panel(
            x_label="Term",
            y_label=f"{self.first} less {self.second}",
            x_ticks=[LABELS.get(name, name) for name in self.terms],
            series=[zero, bars(range(len(self.terms)), list(self.terms.values()))],
        )

    def __repr__(self) -> str:
        if self.better is None:
            return f"{super().__repr__()}\nThe interval does not show which has the lower error."
        return f"{super().__repr__()}\nThe error is lower for {self.better}."

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        columns, rows = term_table(self.terms)
        return [f"{self.first} less {self.second}", *columns[1:]], [*rows, *self._note]


@dataclass(frozen=True, eq=False)
class Pairable:
    """One model's terms on some splits, in the form in which another's can be taken from them."""

    terms: dict[str, Influence]
    rounding: float
    """How much of the error may be rounding."""
    unseen: float
    """Under zero-one loss, the chance that something may have though no unit shows it; else 0."""

    def estimate(self, name: str) -> Estimate:
        """One term, with its interval kept to the values that the term can take."""
        term = self.terms[name].estimate()
        signed = term.value < 0 or (name == "diversity" and self.unseen)
        low, high = term.low if signed else max(term.low, 0.0), term.high
        if term.value > 0 and not signed:
            # The spread grows with the term, so the upper end is also found on the log scale.
            reach = min(term.high - term.value, term.value - term.low)
            high = max(high, term.value + reach * min(1 + reach / term.value / 2, 2))
        if self.unseen:
            high = min(max(high, term.value + self.unseen), 1.0)
        return replace(term, low=low, high=high)

    def least_gap(self, other: "Pairable") -> float:
        """A smaller difference cannot be told from none."""
        return max(self.unseen, self.rounding + other.rounding)

    def less(self, other: "Pairable", first: str, second: str, least_se: float = 0) -> Difference:
        """The other must have had the same splits."""
        least, terms = self.least_gap(other), {}
        for name in {"error", "variance", "bias2_plus_noise"} & self.terms.keys():
            term = (self.terms[name] - other.terms[name]).estimate(least_se)
            low, high = min(term.low, term.value - least), max(term.high, term.value + least)
            terms[name] = replace(term, low=low, high=high)
        return Difference(first, second, **terms, _note=())


def bars(x: Sequence[float], terms: Sequence[Estimate], label: str = "", group: int = 0) -> Series:
    """Estimates as points with their 95% intervals."""
    y, low, high = zip(*((term.value, term.low, term.high) for term in terms), strict=True)
    return Series(role="simulated", x=x, y=y, low=low, high=high, label=label, group=group)


def interval(term: Estimate) -> str:
    return f"[{rounded(term.low, term.se)}, {rounded(term.high, term.se)}]"


def place_of(wanted: object, among: Sequence[object], kind: str) -> int:
    """Where a name or a value stands in a result."""
    for place, each in enumerate(among):
        if each is wanted or (isinstance(same := each == wanted, bool | np.bool_) and same):
            return place
    raise ValueError(f"There is no {kind} {wanted!r}; choose from {', '.join(map(repr, among))}.")
