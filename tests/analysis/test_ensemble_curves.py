from itertools import combinations

import numpy as np
import pytest

import bothways as bw
from bothways.runner import Stream

RNG = np.random.default_rng(0)
X, AT = np.linspace(0, 1, 8), np.array([0.1, 0.5, 1.2])
Y, TEST_Y = X + RNG.normal(size=8), AT + RNG.normal(size=3)
FITS = bw.sims.Subsampling(bw.Polynomial(1), X, Y, AT, size=5)


def lines(subsets):
    return np.array([np.polyval(np.polyfit(X[[*rows]], Y[[*rows]], 1), AT) for rows in subsets])


def test_each_size_is_its_own_fresh_members_whatever_the_largest():
    curve = bw.ensemble_curve(FITS, TEST_Y, members=6, rng=1)
    assert curve.to_frame()["members"].tolist() == [2, 3, 4, 5, 6]
    for m, member, together in curve.to_frame().itertuples(index=False):
        predictions = lines(FITS.subsets(Stream.of(1).child(m).generator(), m))
        assert member == pytest.approx(np.mean((predictions - TEST_Y) ** 2))
        assert together == pytest.approx(np.mean((predictions.mean(axis=0) - TEST_Y) ** 2))


def test_a_and_b_are_unbiased_for_those_of_all_the_subsets():
    every = lines(combinations(range(8), 5))
    exact = np.mean((every.mean(axis=0) - TEST_Y) ** 2), every.var(axis=0).mean()
    curves = [bw.ensemble_curve(FITS, TEST_Y, members=4, rng=seed) for seed in range(300)]
    found = bw.Estimate.mean_of([(curve.a, curve.b) for curve in curves])
    assert (np.abs(found.value - exact) < 4 * found.se).all()
    assert found.se[1] < 0.05 * exact[1]


def test_the_figure_has_both_errors_and_both_laws():
    curve = bw.ensemble_curve(FITS, TEST_Y, members=4, rng=0)
    drawn = {series.label: series.y for series in curve.panel().series}
    assert drawn == {
        "Mean of the members": curve.member_mse.tolist(),
        "Ensemble": curve.ensemble_mse.tolist(),
        "A + B": [curve.a + curve.b] * 3,
        "A + B/m": [curve.a + curve.b / m for m in (2, 3, 4)],
    }


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((bw.Ridge(0), TEST_Y), TypeError, "must be a sims.Subsampling"),
        ((FITS, Y), ValueError, "y at the test points"),
        ((FITS, TEST_Y, 1), ValueError, "members must be"),
        ((FITS, TEST_Y, 10**6), ValueError, "members must be"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        bw.ensemble_curve(*arguments)
