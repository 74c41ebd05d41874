"""Closed forms. Nothing here draws a random number or shares numerics with ``sims``."""

from bothways.spec.kinds import fill_tables
from bothways.theory.bases import basis_matrix
from bothways.theory.coefficients import CoefficientMoments, coefficient_mean, coefficient_moments
from bothways.theory.decomposition import bayes_error, decompose
from bothways.theory.ensembles import (
    ambiguity,
    chance_in_resample,
    expected_ambiguity,
    expected_ensemble_error,
    variance_of_average,
)
from bothways.theory.error_estimates import (
    CrossValidationMoments,
    cp,
    cross_validation,
    expected_cp,
    expected_df,
    expected_gcv,
    expected_leave_one_out,
    gcv,
    in_sample_error,
    leave_one_out,
    optimism,
    training_error,
)
from bothways.theory.inference import interval_coverage, interval_width, t_test_power
from bothways.theory.piecewise import (
    Discontinuity,
    Piecewise,
    continuity_failures,
    spline_pieces,
    step_levels,
)
from bothways.theory.ridge import RidgePath, ridge_df, ridge_given_design, ridge_path
from bothways.theory.ridge_averages import (
    RidgeRisk,
    best_ridge_penalty,
    ridge_risk,
    ridge_risk_limit,
)
from bothways.theory.shrinkage import (
    Thresholding,
    expected_nonzero,
    hard_threshold,
    james_stein_risk,
    soft_threshold,
)
from bothways.theory.smoother import NoClosedForm, degrees_of_freedom, leverages, weights

__all__ = [
    "CoefficientMoments",
    "CrossValidationMoments",
    "Discontinuity",
    "NoClosedForm",
    "Piecewise",
    "RidgePath",
    "RidgeRisk",
    "Thresholding",
    "ambiguity",
    "basis_matrix",
    "bayes_error",
    "best_ridge_penalty",
    "chance_in_resample",
    "coefficient_mean",
    "coefficient_moments",
    "continuity_failures",
    "cp",
    "cross_validation",
    "decompose",
    "degrees_of_freedom",
    "expected_ambiguity",
    "expected_cp",
    "expected_df",
    "expected_ensemble_error",
    "expected_gcv",
    "expected_leave_one_out",
    "expected_nonzero",
    "gcv",
    "hard_threshold",
    "in_sample_error",
    "interval_coverage",
    "interval_width",
    "james_stein_risk",
    "leave_one_out",
    "leverages",
    "optimism",
    "ridge_df",
    "ridge_given_design",
    "ridge_path",
    "ridge_risk",
    "ridge_risk_limit",
    "soft_threshold",
    "spline_pieces",
    "step_levels",
    "t_test_power",
    "training_error",
    "variance_of_average",
    "weights",
]

fill_tables(__name__)
