"""When a formula and a simulation agree. This layer knows nothing of regression.

A claim is a quantity (``quantities/``) and a target for it (``targets``). One loop
(``sequential``) judges them all.
"""

from bothways.checks.biases import check_squared_bias as check_squared_bias
from bothways.checks.differences import check_same_mean as check_same_mean
from bothways.checks.draws import Draw as Draw
from bothways.checks.identities import check_identity as check_identity
from bothways.checks.means import check as check
from bothways.checks.planning import Plan as Plan
from bothways.checks.planning import plan_draws as plan_draws
from bothways.checks.probabilities import check_probability as check_probability
from bothways.checks.relations import AtLeast as AtLeast
from bothways.checks.relations import AtMost as AtMost
from bothways.checks.relations import Between as Between
from bothways.checks.variances import check_covariance as check_covariance
from bothways.checks.variances import check_variance as check_variance
