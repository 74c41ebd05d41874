"""Nearest neighbours, fitted to stacks of training sets."""

import numpy as np

from bothways.inputs import Array
from bothways.sims.models import FITS, Fits
from bothways.sims.numerics import pairs
from bothways.spec import NearestNeighbors

MAX_NEIGHBOR_ROWS = 20_000
"""Every test point is compared with every row."""


class NeighborFits(Fits):
    """Averages the responses of the nearest rows, found by measuring every distance."""

    def __init__(self, model: NearestNeighbors, x: Array) -> None:
        super().__init__(model, x)
        pairs.require_rows(model, x, MAX_NEIGHBOR_ROWS)
        self.k, self.size = model.k, np.linalg.norm(np.abs(x).max(axis=1), axis=1)[:, None, None]

    def predict(self, y: Array, at: Array) -> Array:
        return pairs.in_blocks(lambda block: self._average(y, block), self.x, at)

    def _average(self, y: Array, at: Array) -> Array:
        distance = pairs.squared_distances(at, self.x)
        radius = np.partition(distance, self.k - 1, axis=2)[..., self.k - 1 : self.k]
        # On a decimal grid, equal distances differ by the rounding of the coordinates.
        blur = (2.0**-49 * np.maximum(self.size * np.sqrt(radius), radius)).clip(max=radius / 1e6)
        inside = distance < radius - blur
        tied = (distance <= radius + blur) ^ inside
        places = self.k - inside.sum(axis=2, keepdims=True)
        return (inside + tied * (places / tied.sum(axis=2, keepdims=True))) @ y / self.k


FITS[NearestNeighbors] = NeighborFits
