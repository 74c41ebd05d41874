import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import bothways as bw
from bothways import theory
from bothways.spec import UndeterminedFit
from bothways.theory.numerics import svd
from tests.theory.catalogue import MODELS, X, Y


def test_a_parabola_far_from_zero_is_fitted_to_rounding():
    x = np.arange(2000, 2021)
    fitted = bw.fit(bw.Polynomial(2), x, (x - 2010) ** 2)
    assert fitted.train_mse < 1e-25
    assert fitted.predict(2025) == pytest.approx([225], rel=1e-13)
    assert fitted.coef == pytest.approx([2010**2, -4020, 1], rel=1e-14)


def test_the_ridge_penalty_is_on_the_rss_not_the_mse():
    assert bw.fit(bw.Ridge(1), [-1, 0, 1], [-2, 0, 2]).coef == pytest.approx([0, 4 / 3])


def test_a_cubic_spline_continues_beyond_the_data_and_counts_its_intercept():
    x = np.linspace(0, 1, 11)
    fitted = bw.fit(bw.CubicSpline([0.5]), x, x**3)
    assert fitted.predict(1.5) == pytest.approx([3.375], rel=1e-12)
    assert fitted.df == 5


def test_ridge_gives_an_empty_bin_the_level_of_the_first():
    fitted = bw.fit(bw.Ridge(0.1, basis=bw.Step([3, 7])), [0, 1, 8, 9], [4, 6, 9, 9])
    assert fitted.predict(5) == pytest.approx(fitted.predict(0))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_column_of_counts_is_the_same_as_a_vector_of_floats(model):
    counts = np.rint(3 * Y).astype(int)
    expected = bw.fit(model, X, counts.astype(float)).predict(X)
    np.testing.assert_array_equal(bw.fit(model, X.tolist(), counts[:, None]).predict(X), expected)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_fit_prints_draws_and_survives_pickling(model):
    fitted = bw.fit(model, X, Y)
    assert f"{fitted.train_mse:.6g}" in repr(fitted)
    data, curve = fitted.panel().series
    assert data.x == sorted(X)
    assert curve.y[0] == pytest.approx(fitted.predict(X.min())[0])
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


def test_a_fit_does_not_change_with_the_callers_arrays():
    x, y = X.copy(), Y.copy()
    fitted = bw.fit(bw.LeastSquares(), x, y)
    x[:], y[:] = 0, 0
    np.testing.assert_array_equal(fitted.coef, bw.fit(bw.LeastSquares(), X, Y).coef)


def test_data_frames_match_rows_by_position_and_keep_their_names_as_text():
    x = pd.DataFrame({"<script>": X, "b": X**2}, index=np.arange(len(X))[::-1])
    fitted = bw.fit(bw.LeastSquares(), x, pd.Series(Y))
    np.testing.assert_allclose(fitted.coef, bw.fit(bw.Polynomial(2), X, Y).coef)
    assert list(fitted.to_frame().term) == ["intercept", "<script>", "b"]
    assert "<script>" not in fitted._repr_html_()


def test_named_columns_and_keys_are_matched_by_name_or_refused():
    x = pd.DataFrame({"a": X, "b": np.cos(9 * X)})
    fitted = bw.fit(bw.LeastSquares(), x, x.a + 10 * x.b)
    assert fitted.predict(pd.Series({"b": 2, "a": 1})) == pytest.approx([21])
    assert fitted.predict(pd.DataFrame({"b": [2, 0], "a": [1, 3]})) == pytest.approx([21, 3])
    with pytest.raises(ValueError, match=r"needs \['a', 'b'\]"):
        fitted.predict(pd.Series({"b": 2, "c": 1}))


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(
    "extra",
    [
        lambda x: x[:, 0],
        lambda x: x[:, 0] / 3 + 0.7 * x[:, 1],
        lambda x: 0 * x[:, 0],
        lambda x: 0.1 + 0 * x[:, 0],
    ],
    ids=["copy", "rounded sum", "zero", "constant"],
)
def test_a_redundant_column_changes_no_prediction_and_allows_none_that_it_would(extra, offset):
    x, at = offset + np.c_[X, np.cos(9 * X)], offset + np.array([[0.5, 2], [40, -7]])
    plain, padded = (bw.fit(bw.LeastSquares(), rows, Y) for rows in (x, np.c_[x, extra(x)]))
    assert padded.df == plain.df == 3
    # The extra column is rounded, which near 10⁹ is in the seventh decimal.
    np.testing.assert_allclose(
        padded.predict(np.c_[at, extra(at)]), plain.predict(at), rtol=1e-11 + 1e-14 * offset
    )
    assert "not unique" in repr(padded)
    with pytest.raises(UndeterminedFit, match="do not determine the prediction"):
        padded.predict(np.c_[at, extra(at) + 0.01])


def test_what_a_model_lacks_is_a_clear_error():
    with pytest.raises(TypeError, match="no coefficients"):
        _ = bw.fit(bw.NearestNeighbors(2), X, Y).coef
    saturated = bw.fit(bw.Polynomial(2), [1, 2, 3], [1, 0, 4])
    with pytest.raises(UndeterminedFit, match="degrees of freedom"):
        _ = saturated.coef_se
    assert saturated.train_mse == 0
    assert "undetermined" in repr(saturated)
    with pytest.raises(ValueError, match="one feature"):
        bw.fit(bw.LeastSquares(), np.c_[X, Y], Y).panel()


@pytest.mark.parametrize(
    ("model", "x", "y", "error", "message"),
    [
        (bw.Polynomial(1), [1, 2, np.nan], [1, 2, 3], ValueError, "missing or infinite"),
        (bw.Polynomial(1), [1, 2, 3], [1, 2], ValueError, "one value for each"),
        (bw.Polynomial(1), [[1, 2], [3, 4]], [1, 2], ValueError, "takes one feature"),
        (bw.Polynomial, [1, 2, 3], [1, 2, 3], TypeError, "not the class"),
    ],
)
def test_bad_input_names_its_cause(model, x, y, error, message):
    with pytest.raises(error, match=message):
        bw.fit(model, x, y)


@pytest.mark.slow
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        bw.Polynomial(10),
        bw.NaturalSpline(10),
        bw.Ridge(1),
        bw.SmoothingSpline(df=8),
        bw.NearestNeighbors(5),
    ],
    ids=repr,
)
def test_memory_is_linear_in_the_rows(model, tied):
    x, y = np.random.default_rng(0).uniform(size=(2, 20_000))
    x = np.floor(60 * x) if tied else x
    tracemalloc.start()
    try:
        loo_mse = np.mean(theory.leave_one_out(model, x, y) ** 2)
        bw.fit(model, x, y).predict(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * len(x)
    assert 1 / 12 * 0.95 < loo_mse < 1 / 12 * 1.25


@pytest.mark.parametrize("degree", [4, 10])
def test_the_printed_coefficients_give_a_curve_in_years(degree):
    year = np.arange(1950, 2021)
    fitted = bw.fit(bw.Polynomial(degree), year, 80 + np.sin(year / 9))
    lines = [line.split() for line in repr(fitted).splitlines()[2:]]
    coef, origin = [float(line[1]) for line in lines[: degree + 1]], float(lines[degree + 1][-1])
    printed = np.polynomial.polynomial.polyval(year - origin, coef)
    assert printed == pytest.approx(fitted.predict(year), abs=0.01)


def test_a_fit_without_standard_errors_or_coefficients_still_has_a_frame():
    exact = bw.fit(bw.Polynomial(2), [0, 1, 2], [1, 4, 9]).to_frame()
    assert exact.coef.tolist() == pytest.approx([1, 2, 1])
    assert exact.se.isna().all()
    near = bw.fit(bw.NearestNeighbors(2), [0, 1, 5], [2, 4, 9]).to_frame()
    assert near.fitted.tolist() == pytest.approx([3, 3, 6.5])


def tall(kind):
    """3,000 rows, which are factorised by blocks, with columns that are awkward in some way."""
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(3000, 3)), np.eye(3)[rng.integers(3, size=3000)]
    x = {
        "plain": x,
        "graded": x * [1e-9, 1, 1e9] + [0, 1e6, 0],
        "collinear": np.c_[x, x[:, 0] + 1e-11 * rng.normal(size=3000)],
        "redundant": np.c_[x, labels, np.zeros(3000)],
    }[kind]
    return x, x[:, 1] + labels[:, 0] + rng.normal(size=3000)


@pytest.mark.parametrize("kind", ["plain", "graded", "collinear", "redundant"])
@pytest.mark.parametrize(
    "model", [bw.LeastSquares(), bw.Ridge(1e-18), bw.Ridge(5), bw.Ridge(5, standardise=True)]
)
def test_many_rows_give_the_fit_of_the_method_for_few(kind, model, monkeypatch):
    def results():
        fitted = bw.fit(model, *tall(kind))
        return fitted.coef, fitted.coef_se, fitted.df, fitted.predict(fitted.x), fitted.residuals

    ours = results()
    monkeypatch.setattr(svd, "_BLOCK_ROWS", 10**6)
    for own, twin in zip(ours, results(), strict=True):
        np.testing.assert_allclose(own, twin, rtol=1e-9, atol=1e-9 * (np.size(own) > 10) + 1e-13)


@pytest.mark.parametrize("lam", [1e-18, 5])
def test_ridge_drops_a_direction_only_where_its_penalty_makes_that_harmless(lam):
    # The columns are orthogonal to 1, and their difference is 2⁻⁴⁸ of them: less than rounding.
    a, b = np.tile([1.0, -1, 1, -1], 750), np.tile([1.0, 1, -1, -1], 750)
    x, small = np.c_[a + 2.0**-48 * b, a - 2.0**-48 * b], 2 * 3000 * 2.0**-96
    fitted = bw.fit(bw.Ridge(lam), x, a + b)
    along, across = 3000 / (6000 + lam), 3000 * 2.0**-48 / (small + lam)
    assert fitted.coef[1:] == pytest.approx([along + across, along - across], rel=1e-9)
    assert len(fitted._smoother.directions.svd.passes) == 1 or lam < 1
    assert fitted._smoother.penalised(1e-18).df == pytest.approx(2 + small / 1e-18, abs=1e-12)


def test_a_tiny_coefficient_of_an_exact_fit_to_many_rows_keeps_its_digits():
    x = np.random.default_rng(0).integers(-9, 9, size=(3000, 2))
    coef = bw.fit(bw.LeastSquares(), x, x @ [2.0**22, 2.0**-22]).coef
    assert coef[1:] == pytest.approx([2.0**22, 2.0**-22], rel=1e-12, abs=0)


@pytest.mark.parametrize("unit", [1, 2.0**-530, 2.0**530])
@pytest.mark.parametrize("common", [0, 3, 200])
def test_a_fit_to_many_rows_keeps_its_digits_on_either_side_of_the_gram_matrix(common, unit):
    """Whole numbers and powers of 2 make y exact. The last columns are too collinear for a Gram."""
    whole = np.random.default_rng(0).integers(-99, 100, (3000, 5))
    x, slopes = common * whole[:, :1] + whole[:, 1:], [1, -2, 3, -2]
    fitted = bw.fit(bw.Ridge(0), x * unit, x @ slopes)
    np.testing.assert_allclose(fitted.predict(np.eye(4) * unit), slopes, rtol=0, atol=1e-12)
