"""From a model's description to real fits of it.

Each kind of model has a subclass of ``Fits``, entered in ``FITS``. Every one fits a whole stack of
training sets at once, and is compared in ``tests/sims`` with a slow twin that fits one at a time.
"""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, Self

import numpy as np

from bothways import inputs
from bothways.inputs import Array, Matrix, Vector
from bothways.spec import Model, RandomDesign, require_shape
from bothways.spec.kinds import ByKind

WORK_CELLS = 2**22
"""About the most values that one stack of fits may hold in one array."""

STACK_CELLS = 2**19
"""Training sets are fitted together up to about this many values, which stay in the cache."""


class Fits(ABC):
    """A model made ready on a stack of training inputs, (sets, rows, p)."""

    def __init__(self, model: Any, x: Array) -> None:
        self.model, self.x = model, x

    @abstractmethod
    def predict(self, y: Array, at: Array) -> Array:
        """Fit ``y``, (sets, rows, responses), and predict at ``at``, (sets, points, p).

        Gives (sets, points, responses). A stack of length 1 is shared by all sets.
        """

    def coefficients(self, y: Array) -> Array:
        """(sets, coefficients, responses) in the textbook's basis, intercept first."""
        raise TypeError(f"{self.model!r} has no coefficients; a regression or the lasso has.")

    def seeded(self, seed: int) -> Self:
        """These fits with other random numbers, if they draw any."""
        return self

    @staticmethod
    def width(model: Any, rows: int, columns: int) -> int:
        """Roughly how many values a fit holds for each row."""
        return columns + 1

    @staticmethod
    def tail_index(model: Any, design: RandomDesign, rows: int, at: Matrix | None) -> float:
        """The order from which the moments of a prediction are known to be infinite.

        ``at`` is None for the coefficients. ``sims.tail_index`` says how this is used.
        """
        return np.inf


FITS: ByKind[type[Fits]] = ByKind("sims cannot fit the model")
"""The class that fits each kind of model. The module that defines a class enters it here."""


def prepare(model: Model, x: Array) -> Fits:
    """Do the work that depends on the inputs alone."""
    fits = FITS[type(model)]
    require_shape(model, *x.shape[1:])
    return fits(model, x)


def fit_each(model: Model, x: Array, y: Array, at: Array, seed: int = 0) -> Array:
    """``prepare(model, x).predict(y, at)``, a part of the stack at a time."""
    if len(x) == 1:
        return prepare(model, x).seeded(seed).predict(y, at)
    cells = (x.shape[1] + at.shape[1]) * FITS[type(model)].width(model, *x.shape[1:])
    # No part is a single set, which might be fitted by QR and take several times as long.
    parts = max(len(x) // max(STACK_CELLS // cells, 2), 1)
    predictions = [
        prepare(model, x[a:b]).seeded(seed + a).predict(y[a:b], at if len(at) == 1 else at[a:b])
        for a, b in pairwise(len(x) * part // parts for part in range(parts + 1))
    ]
    return np.concatenate(predictions)


def predict(model: Model, x: Any, y: Any, at: Any) -> Vector:
    """Fit a built-in model to one training set by the simulator's own solvers, and predict.

    It shares nothing with ``theory``, so it is an independent check of a closed form.

    Args:
        model: A built-in model.
        x: The training inputs, shaped (n,) or (n, p).
        y: One response for each row of x.
        at: One point, or several.

    Returns:
        One prediction for each point.

    Example:
        >>> import bothways as bw
        >>> bw.sims.predict(bw.Polynomial(2), [0, 1, 2], [0, 1, 4], at=3).round(6).tolist()
        [9.0]
    """
    rows = inputs.as_matrix(inputs.features("x", x))
    response = inputs.response("y", y, len(rows))
    points = inputs.points("at", at, rows.shape[1], inputs.labels(x))
    return prepare(model, rows[None]).predict(response[None, :, None], points[None])[0, :, 0]
