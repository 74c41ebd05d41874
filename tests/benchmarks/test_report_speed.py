"""Figures, sweeps and curves, beside the loops and plots that a user would write by hand."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.interpolate import PPoly
from sklearn import linear_model, model_selection

import bothways as bw

RNG = np.random.default_rng(0)
X = RNG.standard_normal((2000, 8))
Y = X.sum(axis=1) + RNG.standard_normal(2000)
GRID = np.linspace(0, 6, 40)
WAVE = bw.Problem(np.sin, bw.FixedDesign(GRID), bw.Normal(sd=0.5))


class TestSweep:
    WORK = "sweep, polynomials of 10 degrees on 40 rows"

    def test_bothways(self, timed):
        def sweep():
            return bw.sweep(WAVE, bw.Polynomial(0), "degree", range(10), at=GRID, rng=0)

        variance = timed(sweep, work=self.WORK, units=10_000).curve("variance").value
        assert variance == pytest.approx(np.arange(1, 11) / 160, rel=0.3)

    def test_loop(self, timed):
        def sweep():
            sets = np.sin(GRID) + np.random.default_rng(0).normal(0, 0.5, (100, 40))
            fits = [[np.polyval(np.polyfit(GRID, y, d), GRID) for y in sets] for d in range(10)]
            return np.var(fits, axis=1).mean(axis=1)

        variance = timed(sweep, work=self.WORK, by="a loop over np.polyfit", units=1000, target=2)
        assert variance == pytest.approx(np.arange(1, 11) / 160, rel=0.5)


class TestLearningCurve:
    WORK = "learning_curve, ridge on 2,000 × 8"

    def test_bothways(self, timed):
        def curve():
            return bw.learning_curve(bw.Ridge(1), X, Y, rounds=1, rng=0)

        result = timed(curve, work=self.WORK, units=450)
        assert (result.fits, result.error.value[-1]) == (450, pytest.approx(1, abs=0.2))

    def test_scikit_learn(self, timed):
        def curve():
            options = {"train_sizes": 0.5 ** np.arange(5), "scoring": "neg_mean_squared_error"}
            return model_selection.learning_curve(linear_model.Ridge(), X, Y, cv=10, **options)

        scores = timed(curve, work=self.WORK, by="scikit-learn", units=50, target=10)[2]
        assert -scores[-1].mean() == pytest.approx(1, abs=0.2)


class TestEnsembleCurve:
    WORK = "ensemble_curve, least squares on 1,500 of 1,800 × 8"

    def test_bothways(self, timed):
        def curve():
            fits = bw.sims.Subsampling(bw.LeastSquares(), X[200:], Y[200:], X[:200], 1500)
            return bw.ensemble_curve(fits, Y[:200], 50, rng=0)

        assert timed(curve, work=self.WORK, units=1274).a == pytest.approx(1, abs=0.4)

    def test_scikit_learn(self, timed):
        def members():
            subsets = (200 + RNG.permutation(1800)[:1500] for _ in range(50))
            return [
                linear_model.LinearRegression().fit(X[s], Y[s]).predict(X[:200]) for s in subsets
            ]

        each = timed(members, work=self.WORK, by="a loop over scikit-learn", units=50, target=10)
        assert np.mean((each - Y[:200]) ** 2) == pytest.approx(1, abs=0.4)


class TestPiecewise:
    WORK = "a Piecewise cubic at 100,000 points"
    AT = np.linspace(0, 8, 100_000)

    def test_bothways(self, timed):
        spline = bw.theory.spline_pieces([3, 1, -2, 3, -4], [4], 3)
        assert timed(lambda: spline(self.AT), work=self.WORK)[-1] == 1163

    def test_scipy(self, timed):
        spline = PPoly([[3, -1], [-2, 34], [1, 129], [3, 167]], [0, 4, 8])
        assert timed(lambda: spline(self.AT), work=self.WORK, by="SciPy", target=0.5)[-1] == 1163


class TestPlot:
    WORK = "plot, a sweep of four terms, drawn to pixels"

    @pytest.fixture
    def sweep(self):
        return bw.sweep(WAVE, bw.Polynomial(0), "degree", range(10), at=GRID, draws=8, rng=0)

    @staticmethod
    def legend_of(draw):
        canvas = FigureCanvasAgg(Figure(figsize=(5.6, 3.6), layout="constrained"))
        draw(axes := canvas.figure.add_subplot())
        canvas.draw()
        return axes.get_legend().get_texts()

    def test_bothways(self, timed, sweep):
        texts = timed(lambda: self.legend_of(lambda ax: bw.plot(sweep, ax)), work=self.WORK)
        assert len(texts) == 6

    def test_matplotlib(self, timed, sweep):
        def draw(axes):
            for term in sweep.terms:
                axes.plot(sweep.values, [getattr(each, term) for each in sweep.exact], label=term)
                axes.errorbar(sweep.values, sweep.curve(term).value, sweep.curve(term).se, fmt="o")
            axes.set(xlabel="Degree", ylabel="Mean squared error")
            axes.legend()

        texts = timed(lambda: self.legend_of(draw), work=self.WORK, by="matplotlib", target=0.8)
        assert len(texts) == 4
