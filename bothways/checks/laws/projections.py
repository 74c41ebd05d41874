"""Random sums of the coordinates, whose laws show how the coordinates depend on each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bothways.checks.laws.wording import Naming
from bothways.results.display import rounded
from bothways.spec.inputs import Matrix, Vector

MAX_DIRECTIONS = 16
SPELLED = 6
"""A message spells out a projection of up to this many coordinates."""


def directions_for(coordinates: int) -> int:
    return min(2 * coordinates + 2, MAX_DIRECTIONS) if coordinates > 1 else 0


@dataclass(frozen=True)
class Projections:
    """``weights`` is (directions, coordinates), and applies to the draws less ``centre``.

    A projection is a short float, moved from zero by its ``offset``. That makes a step of its
    rounding as large as what the last bits of the coordinates can move it by.
    """

    centre: Vector
    weights: Matrix
    offset: Vector

    @classmethod
    def of(cls, pilot: Sequence[Vector], rng: Generator) -> "Projections":
        """Directions in which each coordinate counts by its own spread. The numbers are round."""
        centre, scale, blur = np.transpose([_place(column) for column in pilot])
        weights = rng.normal(size=(directions_for(len(pilot)), len(pilot))) / scale
        weights = np.vectorize(lambda weight: float(f"{weight:.2g}"))(weights)
        power = np.ceil(np.log2(np.maximum(np.abs(weights) @ blur * 2**24, 8)))
        return cls(centre, weights, 1.5 * 2**power)

    def __call__(self, columns: Sequence[Vector]) -> list[Vector]:
        reach = 1e30 / np.maximum(np.abs(self.weights).max(axis=0), 1e-270)[:, None]
        moved = np.clip(np.array(columns, dtype=float) - self.centre[:, None], -reach, reach)
        return list((self.weights @ moved + self.offset[:, None]).astype(np.float32))

    def namings(self, coordinates: Sequence[str]) -> list[Naming]:
        """How messages speak of each projection, of coordinates with these names."""
        terms = [
            f"({name} {'−' if centre > 0 else '+'} {abs(centre):.15g})" if centre else name
            for name, centre in zip(coordinates, self.centre, strict=True)
        ]
        namings = []
        for weights, offset in zip(self.weights, self.offset, strict=True):
            spelled = " ".join(
                f"{'+' if weight > 0 else '−'} {abs(weight):g}·{term}"
                for weight, term in zip(weights, terms, strict=True)
            )
            spelled = spelled[0].strip("+") + spelled[2:]
            if len(terms) > SPELLED:
                spelled = f"a random sum of all {len(terms)} coordinates"
            namings.append(Naming("S", offset=offset, meaning=f"S is a projection: {spelled}."))
        return namings


def _place(column: Vector) -> tuple[float, float, float]:
    """A centre and a scale that heavy tails and atoms leave usable, and a step of rounding."""
    values, eps = np.clip(column.astype(float), -1e300, 1e300), float(np.finfo(column.dtype).eps)
    centre = float(np.median(values))
    away = np.abs(values - centre)
    away = away[away > max(4 * eps * abs(centre), 1e-270)]
    scale = float(np.median(away)) if len(away) else max(abs(centre), 1.0)
    return float(rounded(centre, 10 * scale)), scale, eps * (abs(centre) + 8 * scale)
