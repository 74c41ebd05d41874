"""Which smoother a model is, and its weights and degrees of freedom."""

from typing import Any

from bothways.spec import (
    Ensemble,
    KernelRidge,
    Model,
    NearestNeighbors,
    SmoothingSpline,
    inputs,
    is_smoother,
    require_shape,
)
from bothways.spec.inputs import Array, Matrix, Vector
from bothways.theory.ensembles import EnsembleSmoother
from bothways.theory.kernels import KernelSmoother
from bothways.theory.neighbors import NeighborSmoother
from bothways.theory.regression import regression
from bothways.theory.smoother import Smoother, UserSmoother
from bothways.theory.smoothing_splines import SplineSmoother


def weights(model: Any, x: Any, at: Any) -> Matrix:
    """The (m, n) matrix that turns the responses at x into the predictions at the points."""
    smoother = smoother_of(model, inputs.features("x", x))
    return smoother.weights(inputs.points("at", at, smoother.x.shape[1]))


def degrees_of_freedom(model: Any, x: Any) -> float:
    """The trace of the smoother matrix, intercept included."""
    return smoother_of(model, inputs.features("x", x)).df


def leverages(model: Any, x: Any) -> Vector:
    """The diagonal of the smoother matrix: each response's weight in its own fitted value."""
    return smoother_of(model, inputs.features("x", x)).leverage


def require_linear(model: Any) -> None:
    """Refuse a model that is neither built in nor says what its weights are."""
    if isinstance(model, type):
        raise TypeError(f"model must be an instance, like {model.__name__}(...), not the class.")
    # A method counts even on a scikit-learn estimator, whose parameter of that name does not.
    has_method = callable(getattr(type(model), "weights", None))
    if not (isinstance(model, Model) or has_method or is_smoother(model)):
        raise TypeError(
            f"{model!r} has no method weights(x, at), so it has no closed form. Give it one if it "
            "is linear in y; sims.decompose and cross_validate take any estimator."
        )


def smoother_of(model: Any, x: Array) -> Smoother:
    """``model`` on validated inputs, shaped (n,) or (n, p)."""
    require_linear(model)
    rows = inputs.as_matrix(x)
    if not isinstance(model, Model):
        return UserSmoother(model, rows, x.shape[1:])
    require_shape(model, *rows.shape)
    match model:
        case SmoothingSpline():
            return SplineSmoother(model, rows)
        case NearestNeighbors():
            return NeighborSmoother(model, rows)
        case KernelRidge():
            return KernelSmoother(model, rows)
        case Ensemble():
            return EnsembleSmoother(model, rows, smoother_of)
    return regression(model, rows)
