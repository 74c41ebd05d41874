"""When a formula and a simulation agree. This layer knows nothing of regression."""

from bothways.agreement.identities import check_identity
from bothways.agreement.planning import Plan, plan_draws
from bothways.agreement.quantities import (
    covariance_draws,
    difference_draws,
    one_at_a_time,
    variance_draws,
)
from bothways.agreement.rules import FALSE_REFUTATION, FALSE_VERIFICATION
from bothways.agreement.sampling import Draw
from bothways.agreement.sequential import check

__all__ = [
    "FALSE_REFUTATION",
    "FALSE_VERIFICATION",
    "Draw",
    "Plan",
    "check",
    "check_identity",
    "covariance_draws",
    "difference_draws",
    "one_at_a_time",
    "plan_draws",
    "variance_draws",
]
