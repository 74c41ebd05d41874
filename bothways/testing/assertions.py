"""Each check as an assertion."""

import bothways as bw
from bothways.checks.draws import one_at_a_time as one_at_a_time
from bothways.testing.raising import Inconclusive as Inconclusive
from bothways.testing.raising import Refuted as Refuted
from bothways.testing.raising import raising

assert_agrees = raising(bw.check)
assert_covariance = raising(bw.check_covariance)
assert_identity = raising(bw.check_identity)
assert_probability = raising(bw.check_probability)
assert_same_mean = raising(bw.check_same_mean)
assert_squared_bias = raising(bw.check_squared_bias)
assert_variance = raising(bw.check_variance)
assert_distribution = raising(bw.check_distribution)
assert_p_values = raising(bw.check_p_values)
assert_same_distribution = raising(bw.check_same_distribution)
assert_invariant = raising(bw.check_invariant)
assert_calibrated = raising(bw.check_calibrated)
assert_quantile = raising(bw.check_quantile)
assert_ratio = raising(bw.check_ratio)
assert_correlation = raising(bw.check_correlation)
