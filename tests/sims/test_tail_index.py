import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

import bothways as bw
from bothways import sims

INTERVAL = bw.UniformDesign(0, 1, n=1)


def uniform(n):
    return bw.Problem(np.sin, bw.UniformDesign(0, 1, n=n), bw.Normal(sd=1))


@pytest.mark.parametrize(
    ("n", "model"),
    [
        (60, bw.CubicSpline([0.2, 0.5])),
        (30, bw.CubicSpline(4)),
        (7, bw.Ridge(0, basis=bw.Polynomial(3))),
        (40, bw.Ensemble(bw.Polynomial(3), np.arange(14).reshape(2, 7))),
    ],
)
def test_a_risk_that_rare_training_sets_make_infinite_is_refused_whatever_is_drawn(n, model):
    with pytest.raises(ValueError, match="infinite risk"):
        sims.decompose(uniform(n), model, INTERVAL)
    with pytest.raises(ValueError, match="infinite risk"):
        sims.draws.error(uniform(n), model, 0.001)


@pytest.mark.parametrize(
    ("n", "model", "at"),
    [
        (60, bw.CubicSpline([0.2, 0.5]), 0.4),
        (30, bw.CubicSpline(4), 0.5),
        (200, bw.CubicSpline([0.2, 0.5]), INTERVAL),
        (60, bw.NaturalSpline([0.2, 0.5]), INTERVAL),
        (60, bw.Step([0.2, 0.5]), INTERVAL),
    ],
)
def test_a_piece_that_is_well_filled_or_never_extended_keeps_its_error_bar(n, model, at):
    variance = sims.decompose(uniform(n), model, at, rng=0).variance
    assert variance.se < 0.1 * variance.value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "wild"),
    [(LinearRegression(), True), (Ridge(), False), (DecisionTreeRegressor(), False)],
)
def test_an_estimator_whose_few_wild_fits_rule_the_risk_gets_no_error_bar(model, wild):
    problem = bw.Problem(lambda x: x[:, 0], bw.GaussianDesign(n=6, p=5), bw.Normal(sd=1))
    assert np.isinf(sims.decompose(problem, model, np.ones(5), rng=0).error.se) == wild
