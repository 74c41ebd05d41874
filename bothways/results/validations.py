from bothways.analysis.cross_validation import CrossValidation as CrossValidation  # MOVED
from bothways.analysis.cross_validation import CrossValidations as CrossValidations  # MOVED
