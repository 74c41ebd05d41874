"""Kernel ridge, fitted to stacks of training sets."""

import numpy as np

from bothways.inputs import Array
from bothways.sims.models import FITS, Fits
from bothways.sims.numerics import pairs
from bothways.spec import KernelRidge


class KernelFits(Fits):
    """Solves (K + lam·I)c = y."""

    def __init__(self, model: KernelRidge, x: Array) -> None:
        super().__init__(model, x)
        pairs.require_rows(model, x, pairs.MAX_KERNEL_ROWS)
        self.inverse = pairs.penalised_inverse(model, self._kernel(x), np.full(1, model.lam))

    def predict(self, y: Array, at: Array) -> Array:
        dual = self.inverse @ y
        return pairs.in_blocks(lambda block: self._kernel(block) @ dual, self.x, at)

    @staticmethod
    def width(model: KernelRidge, rows: int, columns: int) -> int:
        return 4 * rows

    def _kernel(self, at: Array) -> Array:
        r2 = pairs.squared_distances(at, self.x) / self.model.length_scale**2
        return np.exp(-r2 / 2 if self.model.kernel == "gaussian" else -np.sqrt(r2))


FITS[KernelRidge] = KernelFits
