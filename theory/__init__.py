"""Closed forms. Nothing here draws a random number or shares numerics with ``sims``."""

from bothways.spec.kinds import fill_tables
from bothways.theory.bases import basis_matrix as basis_matrix
from bothways.theory.coefficients import CoefficientMoments as CoefficientMoments
from bothways.theory.coefficients import coefficient_mean as coefficient_mean
from bothways.theory.coefficients import coefficient_moments as coefficient_moments
from bothways.theory.decomposition import bayes_error as bayes_error
from bothways.theory.decomposition import decompose as decompose
from bothways.theory.ensembles import ambiguity as ambiguity
from bothways.theory.ensembles import chance_in_resample as chance_in_resample
from bothways.theory.ensembles import expected_ambiguity as expected_ambiguity
from bothways.theory.ensembles import expected_ensemble_error as expected_ensemble_error
from bothways.theory.ensembles import variance_of_average as variance_of_average
from bothways.theory.error_estimates import CrossValidationMoments as CrossValidationMoments
from bothways.theory.error_estimates import cp as cp
from bothways.theory.error_estimates import cross_validation as cross_validation
from bothways.theory.error_estimates import expected_cp as expected_cp
from bothways.theory.error_estimates import expected_df as expected_df
from bothways.theory.error_estimates import expected_gcv as expected_gcv
from bothways.theory.error_estimates import expected_leave_one_out as expected_leave_one_out
from bothways.theory.error_estimates import gcv as gcv
from bothways.theory.error_estimates import in_sample_error as in_sample_error
from bothways.theory.error_estimates import leave_one_out as leave_one_out
from bothways.theory.error_estimates import optimism as optimism
from bothways.theory.error_estimates import training_error as training_error
from bothways.theory.inference import interval_coverage as interval_coverage
from bothways.theory.inference import interval_width as interval_width
from bothways.theory.inference import t_test_power as t_test_power
from bothways.theory.piecewise import Discontinuity as Discontinuity
from bothways.theory.piecewise import Piecewise as Piecewise
from bothways.theory.piecewise import continuity_failures as continuity_failures
from bothways.theory.piecewise import spline_pieces as spline_pieces
from bothways.theory.piecewise import step_levels as step_levels
from bothways.theory.ridge import RidgePath as RidgePath
from bothways.theory.ridge import ridge_df as ridge_df
from bothways.theory.ridge import ridge_given_design as ridge_given_design
from bothways.theory.ridge import ridge_path as ridge_path
from bothways.theory.ridge_averages import RidgeRisk as RidgeRisk
from bothways.theory.ridge_averages import best_ridge_penalty as best_ridge_penalty
from bothways.theory.ridge_averages import ridge_risk as ridge_risk
from bothways.theory.ridge_averages import ridge_risk_limit as ridge_risk_limit
from bothways.theory.shrinkage import Thresholding as Thresholding
from bothways.theory.shrinkage import expected_nonzero as expected_nonzero
from bothways.theory.shrinkage import hard_threshold as hard_threshold
from bothways.theory.shrinkage import james_stein_risk as james_stein_risk
from bothways.theory.shrinkage import soft_threshold as soft_threshold
from bothways.theory.smoother import NoClosedForm as NoClosedForm
from bothways.theory.smoother import degrees_of_freedom as degrees_of_freedom
from bothways.theory.smoother import leverages as leverages
from bothways.theory.smoother import weights as weights

# The public names are those that are imported above from this package's own modules.
__all__ = sorted(n for n, each in vars().items() if __name__ in getattr(each, "__module__", ""))

fill_tables(__name__)
