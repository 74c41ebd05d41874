import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bothways as bw
from bothways import sims, strategies


@given(strategies.matrices(max_condition=50))
def test_a_matrix_has_full_rank_and_the_spectrum_asked_for(matrix):
    values = np.linalg.svd(matrix, compute_uv=False)
    assert np.isclose(values[0], 1)
    assert values[-1] > 0.999 / 50


@given(strategies.matrices(rank_deficient=True))
def test_a_rank_deficient_matrix_comes_only_on_request(matrix):
    assert np.linalg.matrix_rank(matrix, tol=1e-12) < min(matrix.shape)


@given(strategies.fixed_designs((8, 30)), st.data())
def test_drawn_knots_determine_a_spline_with_any_row_left_out(design, data):
    model = bw.CubicSpline(data.draw(strategies.knots(design, most=6)))
    assert bw.cross_validate(model, design.x, design.x, "loo").mse < 1e-12


@given(strategies.problems(strategies.designs(), linear=True), st.data())
def test_a_linear_truth_is_fitted_exactly_and_points_suit_the_design(problem, data):
    (x, _), at = sims.sample(problem, rng=0), data.draw(strategies.points(problem.design))
    assert np.allclose(sims.predict(bw.LeastSquares(), x, problem.truth(x), at), problem.truth(at))
