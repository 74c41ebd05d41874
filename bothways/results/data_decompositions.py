"""Expected loss on real data, split as far as it can be without knowing the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bothways.results.decompositions import term_record, term_table
from bothways.results.differences import LABELS, Difference, Pairable, bars
from bothways.results.display import Tabular, frame
from bothways.results.estimates import Estimate
from bothways.results.sections import Panel
from bothways.spec.problems import Loss

if TYPE_CHECKING:
    import pandas as pd

TERMS = ("bias2_plus_noise", "variance", "error", "member_error", "diversity")


def split_note(result: object) -> list[list[str]]:
    """The row of a table that says which rows a result's splits kept together, if any."""
    if blocks := getattr(result, "blocks", 0):
        return [[f"a time series, split in {blocks} blocks of time"]]
    copies = getattr(result, "copies", 0)
    return [[f"tied or copied rows kept together: {copies:,}"]] if copies else []


@dataclass(frozen=True, repr=False, kw_only=True)
class DataDecomposition(Tabular):
    """What ``decompose_data`` returns: error = bias2_plus_noise + variance.

    Attributes:
        bias2_plus_noise: The error that the average of many fits would still make.
        variance: The error that comes from the luck of the training set.
        error: The expected loss on a new row.
        member_error: For an ensemble, the error of one member; otherwise None.
        diversity: For an ensemble, ``member_error`` less ``error``; otherwise None.
        loss: "squared" or "zero-one".
        train_size: The rows in a training set. The terms hold at that size.
        train_groups: With groups, the groups in each; ``train_size`` is then their mean rows.
        fits: How many fits were made.
        copies: How many rows repeat another, and stayed with it in every split.
        blocks: For a time series, the blocks of time that the splits kept whole; otherwise 0.

    Example:
        >>> import bothways as bw
        >>> result = bw.decompose_data(bw.Polynomial(0), range(50), range(50), rounds=1, rng=0)
        >>> result.to_frame()["term"].tolist(), result.fits
        (['bias2_plus_noise', 'variance', 'error'], 105)
    """

    bias2_plus_noise: Estimate
    variance: Estimate
    error: Estimate
    member_error: Estimate | None = None
    diversity: Estimate | None = None
    loss: Loss
    train_size: int
    train_groups: int | None
    fits: int
    copies: int = 0
    blocks: int = 0
    _pairable: Pairable = field(compare=False)

    @property
    def terms(self) -> dict[str, Estimate]:
        """The terms that this model has, by name."""
        return {name: term for name in TERMS if (term := getattr(self, name)) is not None}

    def to_frame(self) -> "pd.DataFrame":
        """One row per term."""
        return frame(
            [
                {**term_record(name, term), "train_size": self.train_size}
                for name, term in self.terms.items()
            ]
        )

    def panel(self) -> Panel:
        """Each term with its 95% interval."""
        return Panel(
            x_label=f"Term, {self.size}",
            y_label=LABELS[self.loss].capitalize(),
            x_ticks=[LABELS.get(name, name) for name in self.terms],
            series=[bars(range(len(self.terms)), list(self.terms.values()))],
        )

    @property
    def size(self) -> str:
        """The training size, in words."""
        if self.train_groups is None:
            return f"trained on {self.train_size:,} rows"
        return f"trained on {self.train_groups:,} groups"

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        columns, rows = term_table(self.terms)
        return [f"{self.loss} loss, {self.size}", *columns[1:]], [*rows, *split_note(self)]


def difference(
    one: DataDecomposition, other: DataDecomposition, first: str, second: str
) -> Difference:
    """Of two decompositions on the same splits."""
    return one._pairable.less(other._pairable, first, second)
