from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bothways as bw
from bothways import sims
from bothways.sims.models import fit_each
from tests.sims import twins

U, Y = np.random.default_rng(0).random(10), np.random.default_rng(1).normal(size=10)
INPUTS = {
    "even": U,
    "tied": (5 * U).round() / 5,
    "two sites": (U > 0.5) * 1.0,
    "close pairs": np.r_[U[:5], U[:5] + 1e-13],
    "every scale": 10 ** (-12 * U),
    "two clusters": np.r_[U[:5], U[5:] + 1e5],
    "far from zero": 1e9 + U,
}


def in_fractions(lam, x, y, at):
    """A line plus Σ cᵢ|x − xᵢ|³/12, where (K + λI)c + line = y and c is orthogonal to lines."""
    x, y, at = (np.array([*map(Fraction, values)]) for values in (x, y, at))

    def basis(points):
        return np.c_[abs(points[:, None] - x) ** 3 / 12, points**0, points]

    n = len(x)
    system = np.full((n + 2, n + 3), Fraction(0))
    system[:n], system[n:, :n] = np.c_[basis(x), y], [x**0, x]
    system[range(n), range(n)] += Fraction(lam)
    for j in range(n + 2):
        system[j] /= system[j, j]
        system -= np.outer(system[:, j] * (np.arange(n + 2) != j), system[j])
    return (basis(at) @ system[:, -1]).astype(float)


@pytest.mark.parametrize("lam", [1e-40, 1e-15, 1e-3, 1e12, 1e300])
@pytest.mark.parametrize("name", INPUTS)
def test_close_x_and_extreme_penalties_give_what_exact_arithmetic_gives(name, lam):
    x = INPUTS[name]
    at = np.r_[x, x.min() + np.array([-0.2, 0.33, 0.71]), x.max() + 0.3]
    exact = in_fractions(lam, x, Y, at)
    found = sims.predict(bw.SmoothingSpline(lam), x, Y, at)
    assert_allclose(found, exact, rtol=0, atol=1e-11 * np.abs(exact).max())


@pytest.mark.parametrize("df", [2, 2.001, 3.5, 5.9])
def test_each_set_of_a_stack_has_its_own_penalty_for_the_df(df):
    x = np.array([values for name, values in INPUTS.items() if name != "two sites"])
    x = np.c_[x, x.max(axis=1) + 1][..., None]
    hats = fit_each(bw.SmoothingSpline(df=df), x, np.tile(np.eye(11), (len(x), 1, 1)), x)
    assert_allclose(np.trace(hats, axis1=1, axis2=2), df, rtol=1e-9)


@pytest.mark.parametrize(("sets", "groups", "responses"), [(3, 3, 2), (1, 3, 2), (1, 2, 9)])
def test_stacks_of_inputs_and_of_responses_equal_scipys_single_fits(sets, groups, responses):
    rng, model = np.random.default_rng(0), bw.SmoothingSpline(0.01)
    x, at = rng.random((sets, 8, 1)), rng.uniform(-1, 2, (groups, 5, 1))
    y = rng.normal(size=(groups, 8, responses))
    found = fit_each(model, x, y, at)
    for s, r in np.ndindex(groups, responses):
        assert_allclose(found[s, :, r], twins.predict(model, x[s % sets], y[s, :, r], at[s]))


def test_a_spline_takes_more_rows_than_could_be_compared_in_pairs():
    x = np.random.default_rng(0).random(30_000)
    found = sims.predict(bw.SmoothingSpline(1e-6), x, np.sin(9 * x), [0.3, 0.6])
    assert_allclose(found, np.sin([2.7, 5.4]), atol=1e-6)


def test_more_df_than_any_penalty_in_range_gives_are_refused():
    with pytest.raises(bw.UndeterminedFit, match="x far from the others"):
        sims.predict(bw.SmoothingSpline(df=5), np.r_[U[1:], 1e100], Y, 0.5)
