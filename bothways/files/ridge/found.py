"""What the article presents, and the claims check."""

from dataclasses import dataclass
from typing import Any

from bothways.results import Estimate
from bothways.spec.inputs import Flags, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Found:
    """A ``RidgeTuning`` as plain data, with an entry or a row for each penalty.

    ``places`` has each rule's position along the path, and ``coef`` its coefficients in the file's
    units. ``slopes`` are for the features as they were penalised. ``errors`` has a Panel's fields.
    """

    y: str
    rows: int
    grouping: str
    blocks: int
    names: list[str]
    scaled: Flags
    has_labels: bool
    searched: bool
    lams: Vector
    df: Vector
    loo_mse: Vector
    loo_se: Vector
    gcv: Vector
    slopes: Matrix
    places: dict[str, int]
    coef: dict[str, Vector]
    mean_mse: float
    errors: dict[str, Any]
    gain: Estimate | None
    """The mean's error less the best penalty's, paired, where that can be found."""
    shrinking_gain: Estimate | None
    """The same for the smallest penalty, if the whole path was searched."""
