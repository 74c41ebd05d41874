"""Principal components regression, fitted to stacks of training sets."""

from typing import Any

import numpy as np

from bothways.inputs import Array, Matrix
from bothways.sims.models import FITS
from bothways.sims.numerics.solvers import EPS
from bothways.sims.planes import PlaneFits
from bothways.sims.tails import plane_index, standardising_index
from bothways.spec import PrincipalComponents, RandomDesign, UndeterminedFit


class ComponentFits(PlaneFits):
    """Projects the rows on the leading directions, and regresses y on those scores."""

    def __init__(self, model: PrincipalComponents, x: Array) -> None:
        super().__init__(model, x)
        _, spreads, directions = np.linalg.svd(self.centred / self.scales, full_matrices=False)
        k, size = model.k, np.linalg.norm(x / self.scales, axis=(1, 2))[:, None]
        real = spreads > 16 * EPS * size
        if 0 < k < spreads.shape[1]:
            tied = spreads[:, k] > (1 - 1e-8) * spreads[:, k - 1]
            if (tied & real[:, k - 1]).any():
                raise UndeterminedFit(
                    f"Components {k} and {k + 1} of a training set vary equally, so {model!r} "
                    "could keep either; change k."
                )
        if (real & (spreads < 1e-10 * spreads[:, :1]))[:, :k].any():
            raise UndeterminedFit(
                f"A component of {model!r} is too small to keep reliable digits; lower k, or "
                "rescale the columns of x."
            )
        self.directions = directions[:, :k] * real[:, :k, None] / self.scales
        scores = self.centred @ self.directions.mT
        # Rounding leaves a small component slightly correlated with the large ones.
        self.inverse = np.linalg.solve(
            scores.mT @ scores + np.eye(k) * ~real[:, :k, None], scores.mT
        )

    @staticmethod
    def tail_index(model: Any, design: RandomDesign, rows: int, at: Matrix | None) -> float:
        """The k-th component is small only if the rows lie near a space of k − 1 dimensions."""
        spare = plane_index(model, design, rows, at)
        narrow = standardising_index(model, design, rows) if model.k else np.inf
        return min(spare * (design.p - model.k + 1), narrow)

    def solve(self, y: Array, sizes: Array) -> Array:
        return y @ self.inverse.mT @ self.directions * self.lengths


FITS[PrincipalComponents] = ComponentFits
