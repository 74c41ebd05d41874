"""Work on given data, beside mlxtend and scikit-learn's grid search."""

import numpy as np
import pytest
from mlxtend.evaluate import bias_variance_decomp
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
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
