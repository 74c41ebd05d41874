"""Work on given data, beside scikit-learn, mlxtend and 0.2.0."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlxtend.evaluate import bias_variance_decomp
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeCV, lasso_path
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from sklearn.tree import DecisionTreeRegressor

import bothways as bw
from bothways.studies.basis_functions.settings import BasisFunctions

RNG = np.random.default_rng(0)
X = RNG.standard_normal((1000, 5))
Y = X.sum(axis=1) + RNG.standard_normal(1000)

ESTIMATORS = {"LinearRegression": LinearRegression(), "a full-grown tree": DecisionTreeRegressor()}
WORK = [
    ("decompose_data, built-in linear model", bw.LeastSquares(), LinearRegression(), 1, 40, 20),
    *(
        (f"decompose_data, {name}, {cores}", estimator, estimator, jobs, 8, target)
        for name, estimator in ESTIMATORS.items()
        for cores, jobs, target in [("one core", 1, 1), ("two cores", 2, 1.7)]
    ),
]


@pytest.mark.parametrize(("work", "ours", "theirs", "jobs", "rounds", "target"), WORK, ids=range(5))
class TestDecomposeData:
    def test_bothways(self, timed, work, ours, theirs, jobs, rounds, target):
        result = timed(
            lambda: bw.decompose_data(ours, X, Y, rounds=rounds, rng=0, jobs=jobs),
            work=work,
            units=105 * rounds,
        )
        assert result.fits == 105 * rounds
        assert 0.9 < result.error.value < 4

    def test_mlxtend(self, timed, work, ours, theirs, jobs, rounds, target):
        """It trains on as many rows as our fits do, and tests on as many."""
        split = X[:400], Y[:400], X[400:800], Y[400:800]
        error, _, _ = timed(
            lambda: bias_variance_decomp(theirs, *split, "mse", num_rounds=420, random_seed=0),
            work=work,
            by="mlxtend",
            units=420,
            target=target,
        )
        assert 0.8 < error < 5


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_estimator_alone(timed, name):
    """Its own fit and predict on sets like ours, whose rows, unlike mlxtend's, are distinct."""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(1000), (420, 1)), axis=1)
    sets = [(X[order[:400]], Y[order[:400]], X[order[400:800]]) for order in orders]
    model = ESTIMATORS[name]
    predicted = timed(
        lambda: [model.fit(x, y).predict(at) for x, y, at in sets],
        work=f"decompose_data, {name}, one core",
        by="its own fit and predict alone",
        units=len(sets),
    )
    assert 0.8 < np.mean((predicted - Y[orders[:, 400:800]]) ** 2) < 5


class TestCrossValidation:
    work = "10-fold cross-validation of ten degrees"
    x, y = BasisFunctions().data()
    folds, degrees = KFold(10, shuffle=True, random_state=0), range(1, 11)

    def test_bothways(self, timed):
        def validate():
            models = [bw.Polynomial(degree) for degree in self.degrees]
            return [each.mse for each in bw.cross_validate_all(models, self.x, self.y, self.folds)]

        assert timed(validate, work=self.work)[3] == pytest.approx(86.013, 1e-4)

    def test_grid_search(self, timed):
        search = GridSearchCV(
            make_pipeline(PolynomialFeatures(), LinearRegression()),
            {"polynomialfeatures__degree": self.degrees},
            scoring="neg_mean_squared_error",
            cv=self.folds,
            refit=False,
        )
        timed(
            lambda: search.fit(self.x[:, None], self.y),
            work=self.work,
            by="GridSearchCV",
            target=100,
        )
        assert -search.cv_results_["mean_test_score"][3] == pytest.approx(86.013, 1e-4)


@pytest.fixture
def rows(request):
    """The rows that a row of the table names, but few if nothing is being timed."""
    return (
        request.param if request.config.getoption("benchmark_enable") else min(request.param, 500)
    )


@cache
def sample(rows):
    """30 features, the same as a frame with a column of text too, and y with noise of sd 1."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal((rows, 30))
    frame = pd.DataFrame(x).add_prefix("x").assign(town=rng.choice(list("abcde"), rows))
    return x, frame, x @ np.linspace(1, -1, 30) + rng.standard_normal(rows)


def dummies(frame):
    return pd.get_dummies(frame, dtype=float)


MSE = "neg_mean_squared_error"
PENALTIES = np.geomspace(1e-3, 1e3, 50)
CALLS = {
    # The work, our call, the peer's name and its call. Each gives a number that should be near 1.
    "fit least squares": (
        lambda x, _, y: bw.fit(bw.LeastSquares(), x, y).coef[1],
        "LinearRegression",
        lambda x, _, y: LinearRegression().fit(x, y).coef_[0],
    ),
    "fit least squares, with text": (
        lambda _, frame, y: bw.fit(bw.LeastSquares(), frame, y).coef[1],
        "get_dummies and LinearRegression",
        lambda _, frame, y: LinearRegression().fit(dummies(frame), y).coef_[0],
    ),
    "fit ridge": (
        lambda x, _, y: bw.fit(bw.Ridge(1), x, y).coef[1],
        "Ridge",
        lambda x, _, y: Ridge(1).fit(x, y).coef_[0],
    ),
    "fit the lasso": (
        lambda x, _, y: bw.fit(bw.Lasso(0.05 * len(y)), x, y).coef[1],
        "Lasso",
        lambda x, _, y: Lasso(0.05).fit(x, y).coef_[0],
    ),
    "one sims.predict of least squares": (
        lambda x, _, y: np.diff(bw.sims.predict(bw.LeastSquares(), x, y, np.eye(2, 30, -1)))[0],
        "LinearRegression",
        lambda x, _, y: np.diff(LinearRegression().fit(x, y).predict(np.eye(2, 30, -1)))[0],
    ),
    "tune_ridge": (
        lambda x, _, y: bw.tune_ridge(x, y).coef[1],
        "RidgeCV",
        lambda x, _, y: RidgeCV(PENALTIES).fit(x, y).coef_[0],
    ),
    "cross_validate ridge": (
        lambda x, _, y: bw.cross_validate(bw.Ridge(1), x, y, rng=0).mse,
        "cross_val_score",
        lambda x, _, y: -cross_val_score(Ridge(), x, y, cv=10, scoring=MSE).mean(),
    ),
    "cross_validate scikit-learn's ridge, with text": (
        lambda _, frame, y: bw.cross_validate(Ridge(), frame, y, rng=0).mse,
        "get_dummies and cross_val_score",
        lambda _, frame, y: -cross_val_score(Ridge(), dummies(frame), y, cv=10, scoring=MSE).mean(),
    ),
    "the lasso's path": (
        lambda x, _, y: bw.coefficient_path(bw.Lasso(1), x, y).coef[0, 0],
        "lasso_path",
        lambda x, _, y: lasso_path(x, y)[1][0, -1],
    ),
}


@pytest.mark.parametrize("by_us", [True, False])
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("size", "rows"), [(200, 200), (100_000, 100_000)], indirect=["rows"])
def test_a_call_beside_scikit_learn(timed, name, size, rows, by_us):
    (ours, peer, theirs), data = CALLS[name], sample(rows)
    call, labels = (ours, {}) if by_us else (theirs, {"by": peer, "target": 1})
    assert 0.7 < timed(lambda: call(*data), work=f"{name}, {size:,} × 30", **labels) < 1.5


@pytest.mark.parametrize("by_us", [True, False])
@pytest.mark.parametrize(("size", "rows"), [(200, 200), (300_000, 300_000)], indirect=["rows"])
def test_a_polynomial_beside_polyfit(timed, size, rows, by_us):
    x, noise = np.random.default_rng(1).standard_normal((2, rows))
    y, work = x**5 + noise, f"fit a polynomial of degree 5, {size:,} rows"
    if by_us:
        leading = timed(lambda: bw.fit(bw.Polynomial(5), x, y).coef[-1], work=work)
    else:
        leading = timed(lambda: np.polyfit(x, y, 5)[0], work=work, by="np.polyfit", target=1)
    assert leading == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("by_us", [True, False])
@pytest.mark.parametrize("rows", [20_000], indirect=True)
def test_the_paired_refits_of_a_spline(timed, rows, by_us):
    """An interval for the difference of two curves takes 90 fits of each, to 45% of the rows."""
    x, _, _ = sample(rows)
    x, y, work = x[:, :1], np.sin(3 * x[:, 0]) + x[:, 1], "paired refits of splines, 20,000 rows"

    def ours():
        models = [bw.NaturalSpline(1), bw.NaturalSpline(8)]
        return bw.cross_validate_all(models, x, y, rng=0).difference(0, 1).error.value

    def theirs():
        splits = ShuffleSplit(2, train_size=0.45, test_size=0.4, random_state=0)
        bases = (SplineTransformer(k, knots="quantile", extrapolation="linear") for k in (2, 10))
        models = (make_pipeline(basis, LinearRegression()) for basis in bases)
        scores = [cross_val_score(m, x, y, cv=splits, scoring=MSE).mean() for m in models]
        return scores[1] - scores[0]

    labels = {"units": 90} if by_us else {"units": 2, "by": "cross_val_score", "target": 1}
    assert 0.1 < timed(ours if by_us else theirs, work=work, **labels) < 0.8


PROGRAM = """
import sys, types
# 0.2.0 imports these to read files, which this program does not, and they may not be installed.
sys.modules.update({{name: types.ModuleType(name) for name in ("chardet", "clevercsv")}})
import numpy as np
import bothways as bw

rng = np.random.default_rng(1)
X = rng.standard_normal(({rows}, 30))
y = X.sum(axis=1) + rng.standard_normal({rows})
print(bw.__file__, bw.{call}.error.value, sep="\\n")
"""


@pytest.mark.slow
@pytest.mark.parametrize("by", ["bothways", "0.2.0"])
@pytest.mark.parametrize("rows", [100_000], indirect=True)
@pytest.mark.parametrize(
    ("call", "error"),
    [("compare_ensemble(X, y)", 0), ("decompose_data(bw.LeastSquares(), X, y, rng=0)", 1.1)],
)
def test_a_large_call_beside_the_last_release(timed, request, call, error, rows, by):
    """Each side is a whole program, with its imports."""
    tree = Path(__file__).parents[2] if by == "bothways" else request.getfixturevalue("release")
    command = [sys.executable, "-c", PROGRAM.format(rows=rows, call=call)]
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1"}
    source, found = timed(
        lambda: subprocess.check_output(command, cwd=tree, env=environment, text=True),
        work=f"{call.partition('(')[0]} of least squares, 100,000 × 30",
        by=by,
        target=None if by == "bothways" else 3,
        rounds=1,
    ).splitlines()
    assert Path(source).is_relative_to(tree)
    assert float(found) == pytest.approx(error, abs=0.25)
