import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import interpolate

import bothways as bw
from bothways import theory
from bothways.theory.smoothing_splines import SplineSmoother
from tests.theory.catalogue import AT, N, X, Y


def test_the_smoothing_spline_is_scipys():
    order = np.argsort(X)
    expected = interpolate.make_smoothing_spline(X[order], Y[order], lam=0.002)(AT)
    np.testing.assert_allclose(
        bw.fit(bw.SmoothingSpline(0.002), X, Y).predict(AT), expected, atol=1e-9
    )


@given(st.floats(2.0001, N - 0.0001), st.sampled_from([1e-6, 1, 1e6]))
def test_a_smoothing_spline_has_the_df_asked_for_in_any_units(df, unit):
    lam = bw.fit(bw.SmoothingSpline(df=df), unit * X, Y).lam
    assert np.trace(theory.weights(bw.SmoothingSpline(lam / unit**3), X, X)) == pytest.approx(
        df, rel=1e-9
    )


@pytest.mark.parametrize("model", [bw.NaturalSpline(3), bw.SmoothingSpline(df=6)], ids=repr)
@pytest.mark.parametrize("side", [-1, 1])
def test_natural_and_smoothing_splines_are_linear_however_far_beyond_the_data(model, side):
    at = side * np.array([2, 3, 1e15])
    slopes = np.diff(bw.fit(model, X, Y).predict(at)) / np.diff(at)
    assert slopes[1] == pytest.approx(slopes[0], rel=1e-10)


@pytest.mark.parametrize("lam", [1e-14, 1e-6, 1e-2, 1e9])
@pytest.mark.parametrize("x", [X, X.round(1), np.r_[X, X + 1e-12], np.r_[X, 9999999999]])
def test_a_smoothing_splines_variance_is_that_of_its_weights(x, lam):
    model, at = bw.SmoothingSpline(lam), np.r_[x, np.linspace(-1, 2, 31), 1e9]
    problem = bw.Problem(np.sin, bw.FixedDesign(x), bw.Normal(sd=lambda x: 2 * np.cos(3 * x) ** 2))
    expected = theory.weights(model, x, at) ** 2 @ problem.noise.sd(x) ** 2
    assert_allclose(theory.decompose(problem, model, at).pointwise.variance, expected, rtol=1e-9)


def test_a_smoothing_splines_risk_over_its_design_needs_no_weights(monkeypatch):
    monkeypatch.setattr(SplineSmoother, "weights", None)
    problem = bw.Problem(lambda x: x, bw.FixedDesign(np.arange(25_000)), bw.Normal(sd=1))
    model = bw.SmoothingSpline(1e20)  # So stiff that the fit is a line, with 2 df.
    assert_allclose(theory.decompose(problem, model, problem.design).variance, 2 / 25_000, 1e-4)
    assert_allclose(theory.training_error(problem, model), 1 - 2 / 25_000)
