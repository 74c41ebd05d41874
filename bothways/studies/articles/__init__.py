"""What the report says about each built-in study. The prose follows the results."""

from bothways.studies.articles import (
    basis_functions,
    ensemble,
    least_squares,
    ridge,
    smoothers,
    three_points,
)

__all__ = ["basis_functions", "ensemble", "least_squares", "ridge", "smoothers", "three_points"]
