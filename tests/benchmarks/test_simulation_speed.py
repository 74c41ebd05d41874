"""Simulations beside a loop of scikit-learn fits, and beside NumPy vectorised by hand.

Every side draws its own data, and must land near the same answer.

Three targets are 0.6 of the ratio in 0.2.0, whose own normal sampler was faster than NumPy's but
cut the tails: the cubic against the loop without a pipeline, the ridge sweep, and the lasso on
fresh x.
"""

from itertools import combinations

import numpy as np
import pytest
from scipy import interpolate, linalg, spatial
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

import bothways as bw
from bothways import sims
from bothways.studies.ensemble import abalone

LOOP, BARE = "scikit-learn loop", "scikit-learn loop, powers made by hand"
BY_HAND = "NumPy by hand"


def cubic(x):
    return x * (1 - x * x)


def three_points(rng):
    x = np.array([1.0, 2, 3])
    return x, 1 + x + rng.standard_normal(3)


def fresh_cubic(rng):
    x = rng.uniform(-1, 1, 200)
    return x, cubic(x) + 0.1 * rng.standard_normal(200)


def pipeline_fit(x, y, degree, at):
    model = make_pipeline(PolynomialFeatures(degree, include_bias=False), LinearRegression())
    return model.fit(x[:, None], y).predict([[at]])[0]


def bare_fit(x, y, degree, at):
    powers = np.vander(np.r_[x, at], degree + 1)[:, :-1]
    return LinearRegression().fit(powers[:-1], y).predict(powers[-1:])[0]


def summary(prediction, truth, sd, rng):
    """The four terms and their standard errors, as ``sims.decompose`` gives them."""
    miss, noise = prediction - truth, sd * rng.standard_normal(len(prediction))
    parts = ((miss - miss.mean()) ** 2, miss, noise**2, (noise - miss) ** 2)
    return [(part.mean(), part.std() / np.sqrt(len(part))) for part in parts]


def loop(draw, fit, degree, at, sets):
    rng = np.random.default_rng(0)
    return np.var([fit(*draw(rng), degree, at) for _ in range(sets)])


class TestThreePoints:
    work, sets = "three points", 2**21

    def test_bothways(self, timed):
        problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        result = timed(
            lambda: sims.decompose(problem, bw.Polynomial(2), 5, draws=self.sets, rng=0),
            work=self.work,
            units=self.sets,
        )
        assert result.variance.value == pytest.approx(109, 0.01)

    @pytest.mark.parametrize(
        ("by", "fit", "target"), [(LOOP, pipeline_fit, 5000), (BARE, bare_fit, None)]
    )
    def test_loop(self, timed, by, fit, target):
        found = timed(
            lambda: loop(three_points, fit, 2, 5, 300),
            work=self.work,
            by=by,
            units=300,
            target=target,
        )
        assert found == pytest.approx(109, 0.4)

    def test_only_drawing(self, timed):
        def draw():
            rng = np.random.default_rng(0)
            for _ in range(self.sets // 2**14):
                noise = rng.standard_normal((2**14, 3))
            return noise

        noise = timed(
            draw, work=self.work, by="only drawing the noise", units=self.sets, target=0.25
        )
        assert noise.var() == pytest.approx(1, 0.05)

    def test_by_hand(self, timed):
        def simulate():
            rng, x = np.random.default_rng(0), np.array([1.0, 2, 3])
            y = 1 + x[:, None] + rng.standard_normal((3, self.sets))
            return summary([25, 5, 1] @ (np.linalg.pinv(np.vander(x)) @ y), 6, 1, rng)

        terms = timed(simulate, work=self.work, by=BY_HAND, units=self.sets, target=1)
        assert terms[0][0] == pytest.approx(109, 0.01)


class TestCubic:
    work, sets, variance = "a cubic on 200 fresh x", 2**15, 1.5e-4

    def test_bothways(self, timed):
        problem = bw.Problem(cubic, bw.UniformDesign(-1, 1, n=200), bw.Normal(sd=0.1))
        result = timed(
            lambda: sims.decompose(problem, bw.Polynomial(3), 0.5, draws=self.sets, rng=0),
            work=self.work,
            units=self.sets,
        )
        assert result.variance.value == pytest.approx(self.variance, 0.1)

    @pytest.mark.parametrize(
        ("by", "fit", "target"), [(LOOP, pipeline_fit, 150), (BARE, bare_fit, 90)]
    )
    def test_loop(self, timed, by, fit, target):
        found = timed(
            lambda: loop(fresh_cubic, fit, 3, 0.5, 300),
            work=self.work,
            by=by,
            units=300,
            target=target,
        )
        assert found == pytest.approx(self.variance, 0.4)

    def test_by_hand(self, timed):
        def simulate():
            rng = np.random.default_rng(0)
            x = rng.uniform(-1, 1, (self.sets, 200))
            y = cubic(x) + 0.1 * rng.standard_normal(x.shape)
            powers = np.stack([np.ones_like(x), x, x * x, x * x * x], axis=1)
            coef = np.linalg.solve(powers @ powers.swapaxes(1, 2), powers @ y[..., None])[..., 0]
            return summary(coef @ 0.5 ** np.arange(4), cubic(0.5), 0.1, rng)

        terms = timed(simulate, work=self.work, by=BY_HAND, units=self.sets, target=1)
        assert terms[0][0] == pytest.approx(self.variance, 0.1)


class TestRidgeSweep:
    """Each side gives the training and the test error at every size."""

    work, sizes = "the ridge sweep, 37 values of p", range(40, 401, 10)

    def test_bothways(self, timed):
        sweep = sims.ridge_sweep(n=200, sizes=self.sizes, lam=0.05, coef=np.ones(20), noise_sd=1)
        errors = timed(lambda: sweep(np.random.default_rng(0), 100), work=self.work, units=100)
        assert errors[:, 1, 0].mean() == pytest.approx(0.8, 0.1)

    def sweep(self, coefficients, sets):
        rng, errors = np.random.default_rng(0), []
        for _ in range(sets):
            x = rng.standard_normal((220, 400))
            y = x[:, :20].sum(axis=1) + rng.standard_normal(220)
            squares = (y - np.array(list(coefficients(x, y[:200])))) ** 2
            errors.append([squares[:, 200:].mean(axis=1), squares[:, :200].mean(axis=1)])
        return np.array(errors)

    def test_loop(self, timed):
        def fitted(x, y):
            for p in self.sizes:
                yield Ridge(0.05, fit_intercept=False).fit(x[:200, :p], y).predict(x[:, :p])

        errors = timed(lambda: self.sweep(fitted, 5), work=self.work, by=LOOP, units=5, target=13)
        assert errors[:, 1, 0].mean() == pytest.approx(0.8, 0.25)

    def test_by_hand(self, timed):
        def fitted(x, y):
            train = x[:200]
            gram, kernel = (
                train[:, :200].T @ train[:, :200] + 0.05 * np.eye(200),
                0.05 * np.eye(200),
            )
            for start, p in zip([0, *self.sizes], self.sizes, strict=False):
                kernel += train[:, start:p] @ train[:, start:p].T
                if p <= 200:
                    yield x[:, :p] @ np.linalg.solve(gram[:p, :p], y @ train[:, :p])
                else:
                    yield x[:, :p] @ (np.linalg.solve(kernel, y) @ train[:, :p])

        errors = timed(
            lambda: self.sweep(fitted, 20), work=self.work, by=BY_HAND, units=20, target=1
        )
        assert errors[:, 1, 0].mean() == pytest.approx(0.8, 0.15)


class TestAbalone:
    work = "Abalone ensemble members"

    @pytest.fixture
    def split(self):
        data = abalone()
        order = np.random.default_rng(0).permutation(len(data.y))
        return data.x[order[627:]], data.y[order[627:]], data.x[order[:627]], data.y[order[:627]]

    def assert_predicts(self, predictions, y):
        assert 4 < np.mean((np.array(predictions) - y) ** 2) < 6.5

    def test_bothways(self, timed, split):
        x, y, test_x, test_y = split

        def members():
            fits = sims.Subsampling(bw.LeastSquares(), x, y, test_x, size=3000)
            return fits.predictions(np.random.default_rng(0), 5049)

        self.assert_predicts(timed(members, work=self.work, units=5049), test_y)

    def test_loop(self, timed, split):
        x, y, test_x, test_y = split

        def members():
            rng = np.random.default_rng(0)
            subsets = (rng.choice(3550, 3000, replace=False) for _ in range(200))
            return [LinearRegression().fit(x[rows], y[rows]).predict(test_x) for rows in subsets]

        self.assert_predicts(timed(members, work=self.work, by=LOOP, units=200, target=25), test_y)

    def test_by_hand(self, timed, split):
        x, y, test_x, test_y = split

        def members():
            rng, table = np.random.default_rng(0), np.c_[x, y]
            left_out = table[rng.random((5049, 3550)).argpartition(550, axis=1)[:, :550]]
            gram = table.T @ table - left_out.swapaxes(1, 2) @ left_out
            return np.linalg.solve(gram[:, :-1, :-1], gram[:, :-1, -1:])[..., 0] @ test_x.T

        self.assert_predicts(
            timed(members, work=self.work, by=BY_HAND, units=5049, target=1), test_y
        )


@pytest.mark.parametrize("design", ["fixed", "fresh"])
class TestLasso:
    """Five of 20 Gaussian features matter, and a fit keeps about ten."""

    coef, at = np.r_[3, -2, 1.5, 1, 0.5, np.zeros(15)], np.ones((1, 20))
    x = np.random.default_rng(0).standard_normal((100, 20))

    def work(self, design):
        return f"the lasso on 100 × 20 {design} x"

    def test_bothways(self, timed, design):
        rows = bw.FixedDesign(self.x) if design == "fixed" else bw.GaussianDesign(n=100, p=20)
        problem = bw.Problem(lambda x: x @ self.coef, rows, bw.Normal(sd=1))
        result = timed(
            lambda: sims.decompose(problem, bw.Lasso(10), self.at, draws=4096, rng=0),
            work=self.work(design),
            units=4096,
        )
        assert result.variance.value == pytest.approx(0.09, 0.4)

    def test_loop(self, timed, design):
        def predictions():
            rng, found = np.random.default_rng(0), []
            for _ in range(200):
                x = self.x if design == "fixed" else rng.standard_normal((100, 20))
                y = x @ self.coef + rng.standard_normal(100)
                found.append(Lasso(10 / 100).fit(x, y).predict(self.at))
            return found

        target = 20 if design == "fixed" else 14.5
        found = timed(predictions, work=self.work(design), by=LOOP, units=200, target=target)
        assert np.var(found) == pytest.approx(0.09, 0.5)


def smoothing_spline(x, y, at):
    order = x[:, 0].argsort()
    return interpolate.make_smoothing_spline(x[order, 0], y[order], lam=0.1)(at[:, 0])


def regression_spline(x, y, at):
    order = x[:, 0].argsort()
    knots = np.quantile(x, np.r_[0, 0, 0, np.linspace(0, 1, 10), 1, 1, 1])
    return interpolate.make_lsq_spline(x[order, 0], y[order], knots)(at[:, 0])


def bin_means(x, y, at):
    knots = np.quantile(x, np.arange(1, 20) / 20)
    bins = knots.searchsorted(x[:, 0], "right")
    return (np.bincount(bins, y) / np.bincount(bins))[knots.searchsorted(at[:, 0], "right")]


def neighbours(x, y, at):
    return y[spatial.KDTree(x).query(at, 9)[1]].mean(axis=1)


def loess(x, y, at):
    for point in at:
        distance = np.linalg.norm(x - point, axis=1)
        near = distance.argpartition(len(x) // 4 - 1)[: len(x) // 4]
        rows = np.c_[np.ones(len(near)), x[near] - point]
        weighted = rows.T * (1 - (distance[near] / distance[near[-1]]) ** 3) ** 3
        yield np.linalg.solve(weighted @ rows, weighted @ y[near])[0]


def kernel_ridge(x, y, at):
    kernel, test = (np.exp(-spatial.distance.cdist(a, x, "sqeuclidean") / 2) for a in (x, at))
    return test @ linalg.cho_solve(linalg.cho_factor(kernel + np.eye(len(x))), y)


def least_squares(x, y, at):
    coef = np.linalg.lstsq(np.c_[np.ones(len(x)), x], y, rcond=None)[0]
    return coef[0] + at @ coef[1:]


def components(x, y, at):
    directions = np.linalg.svd(x - x.mean(axis=0), full_matrices=False).Vh[:5].T
    return least_squares(x @ directions, y, at @ directions)


def best_three(x, y, at):
    z, subsets = x - x.mean(axis=0), np.array(list(combinations(range(x.shape[1]), 3)))
    grams, products = (z.T @ z)[subsets[..., None], subsets[:, None]], (y @ z)[subsets, None]
    best = subsets[np.sum(products * np.linalg.solve(grams, products), axis=(1, 2)).argmax()]
    return least_squares(x[:, best], y, at[:, best])


def by_estimator(estimator):
    return lambda x, y, at: estimator.fit(x, y).predict(at)


TREE = DecisionTreeRegressor(max_depth=3)
SCIPY, NUMPY = "SciPy loop", "NumPy loop"

# The model, its rows and features, our training sets, and the loop with its fit and its target.
KINDS = {
    "a smoothing spline": (bw.SmoothingSpline(0.1), 300, 1, 1000, SCIPY, smoothing_spline, 5),
    # The loop is told a penalty that gives about this df, which ours finds for each training set.
    "a spline of 8 df": (bw.SmoothingSpline(df=8), 300, 1, 256, SCIPY, smoothing_spline, 5),
    "a cubic spline": (bw.CubicSpline(8), 500, 1, 1000, SCIPY, regression_spline, 1),
    "20 steps": (bw.Step(19), 1000, 1, 1000, NUMPY, bin_means, 1),
    "9 neighbours": (bw.NearestNeighbors(9), 1000, 4, 512, SCIPY, neighbours, 1),
    "local regression": (bw.LocalRegression(0.25), 400, 2, 512, NUMPY, loess, 1),
    "kernel ridge": (bw.KernelRidge(1), 200, 3, 256, SCIPY, kernel_ridge, 1),
    "least squares": (bw.LeastSquares(), 1000, 30, 256, NUMPY, least_squares, 1),
    "5 components": (bw.PrincipalComponents(5), 500, 30, 256, NUMPY, components, 1),
    "the best 3 columns": (bw.BestSubset(3), 100, 15, 1000, NUMPY, best_three, 1),
    "a wide lasso": (bw.Lasso(15), 60, 200, 128, LOOP, by_estimator(Lasso(15 / 60)), 1),
    "a scikit-learn tree": (TREE, 200, 3, 128, LOOP, by_estimator(TREE), 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("design", ["fixed", "fresh"])
@pytest.mark.parametrize("kind", KINDS)
class TestEachKind:
    """Every kind of model at 20 points. The two sides must find about the same risk."""

    @pytest.fixture(autouse=True)
    def case(self, kind, design):
        self.model, n, p, self.sets, self.by, self.fit, self.target = KINDS[kind]
        rng = np.random.default_rng(0)
        self.x, self.at = rng.uniform(-2, 2, (n, p)), rng.uniform(-1.5, 1.5, (20, p))
        self.work = f"{kind} on {n:,}{f' × {p}' if p > 1 else ''} {design} x"

    def truth(self, x):
        return np.sin(x.reshape(len(x), -1)[:, 0])

    def simulated(self, design, sets):
        n, p = self.x.shape
        rows = bw.FixedDesign(self.x) if design == "fixed" else bw.UniformDesign(-2, 2, n=n, p=p)
        problem = bw.Problem(self.truth, rows, bw.Normal(sd=1))
        result = sims.decompose(problem, self.model, self.at, draws=sets, rng=0)
        return result.bias2.value + result.variance.value

    def looped(self, design, sets):
        rng, found = np.random.default_rng(0), []
        for _ in range(sets):
            x = self.x if design == "fixed" else rng.uniform(-2, 2, self.x.shape)
            found.append(list(self.fit(x, self.truth(x) + rng.standard_normal(len(x)), self.at)))
        return np.mean((found - self.truth(self.at)) ** 2)

    def test_bothways(self, timed, design):
        risk = timed(lambda: self.simulated(design, self.sets), work=self.work, units=self.sets)
        assert risk == pytest.approx(self.looped(design, 40), 0.4)

    def test_loop(self, timed, design):
        labels = {"work": self.work, "by": self.by, "units": 40, "target": self.target}
        risk = timed(lambda: self.looped(design, 40), **labels)
        assert risk == pytest.approx(self.simulated(design, 64), 0.4)
