import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline

import bothways as bw
from bothways.sims import refits

RNG = np.random.default_rng(0)
X, Y = np.sort(RNG.uniform(0, 5, 25)), RNG.normal(size=25)


def test_the_smoothing_spline_is_scipys_and_its_df_is_its_trace():
    model = bw.SmoothingSpline(0.3)
    at = np.linspace(X[0], X[-1], 40)
    assert bw.sims.predict(model, X, Y, at) == pytest.approx(
        make_smoothing_spline(X, Y, lam=0.3)(at)
    )
    trace = sum(bw.sims.predict(model, X, unit, X) @ unit for unit in np.eye(25))
    assert refits.smoothing(model, X) == pytest.approx((0.3, trace), rel=1e-12)
    assert refits.smoothing(bw.SmoothingSpline(df=trace), X)[0] == pytest.approx(0.3, rel=1e-9)


@pytest.mark.parametrize("x", [X.round(), np.r_[X[:13], X[:12] + 1e-13], np.r_[X[1:], 1e10]])
def test_ties_near_ties_and_a_far_x_leave_the_two_smoothing_splines_equal(x):
    model, at = bw.SmoothingSpline(df=4), np.r_[-1, x, x.max() + 1]
    expected = bw.fit(model, x, Y).predict(at)
    assert bw.sims.predict(model, x, Y, at) == pytest.approx(expected, abs=1e-9)


def test_two_refits_give_every_residual_at_a_tied_x():
    x, model = X.round(), bw.NaturalSpline(1)
    rows = np.flatnonzero(x == 4)
    slow = [Y[i] - bw.sims.predict(model, np.delete(x, i), np.delete(Y, i), 4)[0] for i in rows]
    assert len(rows) > 2
    assert refits.left_out_at(model, x, Y, 4) == pytest.approx(slow)


def test_ridge_from_sums_equals_refitting_each_row():
    x, scaled = np.c_[X, X > 2, np.eye(25)[0], np.ones(25)], np.array([True, False, True, True])
    quick, slow = (
        refits.ridge_left_out(x, Y, scaled, 2, np.arange(25), from_sums=way)
        for way in (True, False)
    )
    assert quick == pytest.approx(slow, rel=1e-10)
