import numpy as np
import pytest

import bothways as bw
from bothways.analysis import fold_losses
from bothways.analysis.units import copied_rows
from bothways.runner import one_thread

RNG = np.random.default_rng(0)
TIMES = RNG.choice([1, 2, 2, 5], 60)
X, Y = (RNG.normal(size=60).repeat(TIMES) for _ in "xy")


@pytest.mark.slow
@pytest.mark.parametrize("x", [X, X.round(1).clip(-1.2, 1.2)], ids=["distinct", "tied"])
@pytest.mark.parametrize(
    "model",
    [
        bw.Polynomial(3),
        bw.Step(3),
        bw.CubicSpline(2),
        bw.CubicSpline([0.05]),
        bw.NaturalSpline(3),
        bw.NaturalSpline([0.05]),
        bw.Ridge(2, basis=bw.NaturalSpline(2)),
        bw.SmoothingSpline(0.1),
        bw.KernelRidge(0.5),
        bw.NearestNeighbors(1),
        bw.NearestNeighbors(4),
    ],
    ids=repr,
)
def test_sets_of_copies_are_left_out_as_by_real_refits_but_with_few(model, x, monkeypatch):
    units = copied_rows(x, Y)
    assert units.max() == 59
    with one_thread():
        expected = [
            np.mean((Y[out] - bw.fit(model, x[~out], Y[~out]).predict(x[out])) ** 2)
            for out in units == np.c_[:60]
        ]
    refitted, real = [], fold_losses.held_out
    monkeypatch.setattr(
        fold_losses, "held_out", lambda sets, data: refitted.extend(sets) or real(sets, data)
    )
    np.testing.assert_allclose(bw.cross_validate(model, x, Y, "loo").fold_mse, expected, rtol=1e-6)
    assert len(refitted) <= 2
