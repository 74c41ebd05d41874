"""What the article presents, and the claims check."""

from dataclasses import dataclass
from typing import Any

from bothways.results import Estimate
from bothways.results.trials import Trial
from bothways.spec.inputs import Vector

TABLE_POINTS = 101


@dataclass(frozen=True, eq=False)
class Found:
    """A ``Selection`` as plain data.

    The chosen curve has the ``values`` at the points ``at``: first TABLE_POINTS evenly spaced
    ones, then quantiles of x. It has a penalty ``lam`` or else ``terms``, each a name, a
    coefficient and its standard error. They are for x less the ``origin``, and need ``digits``
    significant digits. ``errors`` and ``fits`` are the fields of Panels. ``unit`` names what the
    folds are made of, and ``grouping`` says why, unless that is single rows.
    """

    x: str
    y: str
    rows: int
    grouping: str
    unit: str
    folds: int | str
    grid: int | None
    candidates: list[Trial]
    leaders: list[Trial]
    chosen: Trial
    at: Vector
    values: Vector
    knots: Vector
    lam: float | None
    origin: float
    digits: int
    terms: list[tuple[str, float, float]]
    errors: dict[str, Any]
    fits: list[dict[str, Any]]
    best_gain: Estimate | None
    """The chosen curve's error less the best's, paired, if they differ and it can be found."""
    gain: Estimate | None
    """The same, of the mean's less the chosen curve's."""

    @property
    def best(self) -> Trial:
        return self.leaders[0]

    @property
    def mean(self) -> Trial:
        return self.candidates[0]

    @property
    def shown(self) -> dict[Trial, str]:
        """The candidates whose errors the article shows, with the names of their checks."""
        families = {trial: trial.family.lower().replace(" ", "-") for trial in self.leaders}
        return families | {self.mean: "mean", self.chosen: "chosen"}
