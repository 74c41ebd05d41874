"""Problems, designs, noise and models: validated descriptions, with no numerics."""

from bothways.spec.designs import Design, FixedDesign, GaussianDesign, RandomDesign, UniformDesign
from bothways.spec.models import (
    Basis,
    CubicSpline,
    Ensemble,
    KernelRidge,
    Knotted,
    LeastSquares,
    Model,
    NaturalSpline,
    NearestNeighbors,
    Polynomial,
    Ridge,
    SmoothingSpline,
    Step,
    UndeterminedFit,
    require_shape,
)
from bothways.spec.noise import AR1, Exponential, Laplace, Noise, Normal, StudentT, Uniform
from bothways.spec.problems import Problem

__all__ = [
    "AR1",
    "Basis",
    "CubicSpline",
    "Design",
    "Ensemble",
    "Exponential",
    "FixedDesign",
    "GaussianDesign",
    "KernelRidge",
    "Knotted",
    "Laplace",
    "LeastSquares",
    "Model",
    "NaturalSpline",
    "NearestNeighbors",
    "Noise",
    "Normal",
    "Polynomial",
    "Problem",
    "RandomDesign",
    "Ridge",
    "SmoothingSpline",
    "Step",
    "StudentT",
    "UndeterminedFit",
    "Uniform",
    "UniformDesign",
    "require_shape",
]
