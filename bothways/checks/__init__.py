"""Verdicts on claims about random draws. This layer knows nothing of regression.

A claim is a *quantity*, such as a mean, with a *target* in which it is said to lie. Each kind of
claim has a module that ends in a function ``check_…``, and one loop, in ``sequential``, judges them
all. It needs only NumPy and SciPy.
"""

from bothways.checks.draws import Draw as Draw
from bothways.checks.identities import check_identity as check_identity
from bothways.checks.means import check as check
from bothways.checks.means import check_probability as check_probability
from bothways.checks.means import check_same_mean as check_same_mean
from bothways.checks.means import check_squared_bias as check_squared_bias
from bothways.checks.targets import AtLeast as AtLeast
from bothways.checks.targets import AtMost as AtMost
from bothways.checks.variances import check_variance as check_variance
