"""From a model's description to real fits of it."""

from typing import Any, Protocol

import numpy as np

from bothways.sims.linear import LeastSquaresFits, RidgeFits
from bothways.sims.smoothers import KernelFits, NeighborFits, SmoothingSplineFits
from bothways.spec import (
    Ensemble,
    KernelRidge,
    Knotted,
    Model,
    NearestNeighbors,
    Polynomial,
    Ridge,
    SmoothingSpline,
    inputs,
    require_shape,
)
from bothways.spec.inputs import Array, Vector

WORK_CELLS = 2**22
"""About the most values that one stack of fits may hold in one array."""


class Fits(Protocol):
    """A model made ready on a stack of training inputs, (sets, rows, p)."""

    def predict(self, y: Array, at: Array) -> Array:
        """Fit ``y``, (sets, rows, responses), and predict at ``at``, (sets, points, p).

        Gives (sets, points, responses). A stack of length 1 is shared by all sets.
        """
        ...


class EnsembleFits:
    """Fits each member to its own rows and averages their predictions."""

    def __init__(self, model: Ensemble, x: Array) -> None:
        self.members = [(rows, prepare(model.member, x[:, rows])) for rows in model.subsets]

    def predict(self, y: Array, at: Array) -> Array:
        total = sum(member.predict(y.take(rows, axis=1), at) for rows, member in self.members)
        return np.divide(total, len(self.members))


def prepare(model: Model, x: Array) -> Fits:
    """Do the work that depends on the inputs alone."""
    require_shape(model, *x.shape[1:])
    match model:
        case Ridge():
            return RidgeFits(model, x)
        case SmoothingSpline():
            return SmoothingSplineFits(model, x)
        case KernelRidge():
            return KernelFits(model, x)
        case NearestNeighbors():
            return NeighborFits(model, x)
        case Ensemble():
            return EnsembleFits(model, x)
    return LeastSquaresFits(model, x)


def fit_each(model: Model, x: Array, y: Array, at: Array) -> Array:
    """``prepare(model, x).predict(y, at)``, a part of the stack at a time."""
    step = max(WORK_CELLS // ((x.shape[1] + at.shape[1]) * width(model, *x.shape[1:])), 1)
    parts = [slice(start, start + step) for start in range(0, len(x), step)]
    return np.concatenate(
        [prepare(model, x[p]).predict(y[p], at if len(at) == 1 else at[p]) for p in parts]
    )


def width(model: Model, rows: int, columns: int) -> int:
    """Roughly how many values a fit holds for each row."""
    match model:
        case Polynomial():
            return model.degree + 1
        case Knotted():
            return 12 + (model.knots if isinstance(model.knots, int) else len(model.knots))
        case Ridge(basis=basis) if basis:
            return width(basis, rows, columns)
        case SmoothingSpline() | KernelRidge():
            return 4 * rows
        case Ensemble():
            return len(model.subsets) * width(model.member, rows, columns)
    return columns + 1


def predict(model: Model, x: Any, y: Any, at: Any) -> Vector:
    """Fit a built-in model to one training set, without ``theory``, and predict at ``at``."""
    if not isinstance(model, Model):
        raise TypeError(f"model must be one of the built-in models, not {model!r}.")
    rows = inputs.as_matrix(inputs.features("x", x))
    response = inputs.response("y", y, len(rows))
    points = inputs.points("at", at, rows.shape[1])
    return prepare(model, rows[None]).predict(response[None, :, None], points[None])[0, :, 0]
