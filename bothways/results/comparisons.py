"""Several models decomposed on common splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bothways.results.data_decompositions import DataDecomposition, difference, split_note
from bothways.results.decompositions import term_record
from bothways.results.differences import LABELS, Difference, bars, interval, place_of
from bothways.results.display import Tabular, frame
from bothways.results.sections import Panel, Series
from bothways.spec.problems import Loss

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Tabular):
    """What ``compare`` returns. It prints each model's terms, and how far it is behind the best.

    Attributes:
        results: Each model's ``DataDecomposition``, by name. Indexing gives the same.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-1, 1, 100)
        >>> y = x + np.random.default_rng(0).normal(0, 0.3, 100)
        >>> result = bw.compare({"mean": bw.Polynomial(0), "line": bw.Polynomial(1)}, x, y, rng=0)
        >>> result.best, result.train_size, result["line"].error.high < 0.2
        ('line', 40, True)
    """

    results: dict[str, DataDecomposition]

    def __getitem__(self, name: str) -> DataDecomposition:
        place_of(name, list(self.results), "model")
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    @property
    def best(self) -> str:
        """The model with the lowest estimated error. ``difference`` says how sure that is."""
        return min(self.results, key=lambda name: self[name].error.value)

    @property
    def train_size(self) -> int:
        """The rows in each training set. Trained on more, the models may rank otherwise."""
        return self[self.best].train_size

    @property
    def loss(self) -> Loss:
        return self[self.best].loss

    def difference(self, first: str, second: str) -> Difference:
        """The terms of the model named ``first`` less those of ``second``, paired."""
        return difference(self[first], self[second], first, second)

    def to_frame(self) -> "pd.DataFrame":
        """One row per model and term."""
        return frame(
            [
                {"model": name, **term_record(term, estimate), "train_size": result.train_size}
                for name, result in self.results.items()
                for term, estimate in result.terms.items()
            ]
        )

    def panel(self) -> Panel:
        """Each other model's terms less the best's, with paired 95% intervals."""
        best = self.best
        others = [self.difference(name, best) for name in self.results if name != best]
        series = [Series(role="limit", x=[-0.5, len(others) - 0.5], y=[0, 0], group=3)]
        for group, term in enumerate(others[0].terms):
            x = [place + 0.2 * (group - 1) for place in range(len(others))]
            series.append(bars(x, [o.terms[term] for o in others], LABELS.get(term, term), group))
        return Panel(
            x_label=f"Model, {self[best].size}",
            y_label=f"Excess over {best}",
            x_ticks=[other.first for other in others],
            series=series,
        )

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        best, terms, rows = self.best, ("bias2_plus_noise", "variance", "error"), []
        for name, result in self.results.items():
            gap = self.difference(name, best).error
            behind = [] if name == best else [str(gap), interval(gap)]
            rows.append([name, *(str(result.terms[term]) for term in terms), *behind])
        columns = [self[best].size, *terms, f"error less {best}'s", "95% interval"]
        return columns, [*rows, *split_note(self[best])]
