"""Problems, designs, noise and models: validated descriptions, with no numerics."""

# ruff: noqa: F401
from bothways.spec.designs import (
    CustomDesign,
    Design,
    FixedDesign,
    GaussianDesign,
    RandomDesign,
    UniformDesign,
)
from bothways.spec.models import (
    Bagged,
    Basis,
    BestSubset,
    CubicSpline,
    Ensemble,
    HardThreshold,
    KernelRidge,
    Knotted,
    Lasso,
    LeastSquares,
    LinearModel,
    LocalRegression,
    Model,
    NaturalSpline,
    NearestNeighbors,
    Polynomial,
    PrincipalComponents,
    Ridge,
    SmoothingSpline,
    Step,
    UndeterminedFit,
    is_smoother,
    require_shape,
)
from bothways.spec.noise import (
    AR1,
    Bernoulli,
    CustomNoise,
    Exponential,
    Laplace,
    Noise,
    Normal,
    StudentT,
    Uniform,
)
from bothways.spec.problems import Problem, require_problem
