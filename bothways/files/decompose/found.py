"""What the article presents."""

from dataclasses import dataclass

from bothways.results.comparisons import Comparison
from bothways.results.data_decompositions import DataDecomposition
from bothways.results.learning_curves import LearningCurve
from bothways.results.sweeps import Sweep


@dataclass(frozen=True, eq=False)
class Found:
    """``baseline`` predicts the mean or the commonest label, on the splits of the best model.

    ``models`` has, by the name on the command line, each one's own name and its preprocessing.
    In a sweep, it is the name at the best value. ``grouping`` says which rows stayed together.
    """

    result: DataDecomposition | Comparison | Sweep | LearningCurve
    baseline: DataDecomposition | None
    models: dict[str, tuple[str, str]]
    y: str
    rows: int
    group: str | None
    grouping: str

    @property
    def name(self) -> str:
        """Of the model with the lowest error."""
        return self.result.best if isinstance(self.result, Comparison) else next(iter(self.models))

    @property
    def place(self) -> int:
        """Of the lowest error along a sweep."""
        swept = self.result
        return int(swept.curve("error").value.argmin()) if isinstance(swept, Sweep) else 0
