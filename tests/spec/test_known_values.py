"""A slip in a description misleads both sides alike, so these values are worked by hand."""

import numpy as np
import pytest
from scipy import stats

import bothways as bw
from bothways import sims, theory


def test_the_mean_of_three_responses_has_a_third_of_their_variance():
    problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=3))
    exact = theory.decompose(problem, bw.Polynomial(0), [5, 3])
    assert exact.pointwise.bias == pytest.approx([-3, -1])
    assert (exact.variance, exact.noise) == pytest.approx((3, 9))


def test_sd_of_x_is_a_standard_deviation():
    problem = bw.Problem(abs, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=lambda x: x))
    exact = theory.decompose(problem, bw.Polynomial(0), 5)
    assert (exact.variance, exact.noise) == pytest.approx((14 / 9, 25))


def test_a_law_of_ones_own_keeps_its_variance():
    problem = bw.Problem(abs, bw.FixedDesign([1, 2, 3]), stats.gamma(4))
    assert theory.decompose(problem, bw.Polynomial(0), 5).noise == pytest.approx(4)


def test_a_design_keeps_its_rows_in_order_and_to_the_last_digit():
    problem = bw.Problem(lambda x: 2 * x, bw.FixedDesign([0.3, 0.1, 0.2]), bw.Normal(sd=0))
    assert np.array_equal(sims.sample(problem), [[0.3, 0.1, 0.2], [0.6, 0.2, 0.4]])


def test_ridge_penalises_the_sum_of_squares():
    assert sims.predict(bw.Ridge(1), [-1, 0, 1], [-2, 0, 2], 1) == pytest.approx(4 / 3)


def test_a_step_changes_at_its_knot():
    assert sims.predict(bw.Step([1.4]), [0, 3], [5, 7], [1.39, 1.4]) == pytest.approx([5, 7])
