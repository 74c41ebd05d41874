"""One model of every kind, and data on which each is determined."""

import numpy as np

import bothways as bw


class KernelAverage:
    """A user's smoother: Nadaraya and Watson's."""

    def weights(self, x, at):
        kernel = np.exp(-20 * (at[:, None] - x) ** 2)
        return kernel / kernel.sum(axis=1, keepdims=True)

    def __repr__(self):
        return "KernelAverage()"


N = 20
_rng = np.random.default_rng(3)
X = _rng.permutation((np.arange(N) + _rng.uniform(size=N)) / N)
Y = np.sin(6 * X) + _rng.normal(0, 0.3, N)
AT = np.linspace(X.min(), X.max(), 9)
MODELS = [
    bw.Polynomial(0),
    bw.Polynomial(4),
    bw.LeastSquares(),
    bw.LeastSquares(intercept=False),
    bw.Step([0.3, 0.6]),
    bw.Step(3),
    bw.CubicSpline([0.4, 0.7]),
    bw.CubicSpline(3),
    bw.NaturalSpline([0.3, 0.5]),
    bw.NaturalSpline(3),
    bw.Ridge(0.3),
    bw.Ridge(0.01, basis=bw.NaturalSpline(2)),
    bw.Ridge(0, basis=bw.Step([0.5, 0.52, 0.55])),
    bw.SmoothingSpline(1e-3),
    bw.NearestNeighbors(3),
    bw.KernelRidge(0.1, length_scale=0.2),
    bw.KernelRidge(0.1, kernel="exponential"),
    bw.Ensemble(bw.Polynomial(2), [_rng.permutation(N)[:12] for _ in range(3)]),
    bw.Ensemble(bw.NearestNeighbors(2), _rng.integers(N, size=(3, N))),
    KernelAverage(),
]
LAGS = np.abs(np.arange(N) - np.arange(N)[:, None])
NOISES = {
    "white": (bw.Normal(sd=0.5), 0.25 * np.eye(N)),
    "uneven": (bw.Laplace(sd=lambda x: 1 + x), np.diag((1 + X) ** 2)),
    "ar1": (
        bw.Normal(sd=lambda x: 1 + x, correlation=bw.AR1(-0.6)),
        np.outer(1 + X, 1 + X) * (-0.6) ** LAGS,
    ),
    "matrix": (bw.Uniform(sd=2, correlation=1 / (1 + LAGS)), 4 / (1 + LAGS)),
}


def refitted_residuals(model, x, y):
    """Leave-one-out by n real fits."""

    def without(row):
        if not isinstance(model, bw.Ensemble):
            return [(model, np.delete(np.arange(len(x)), row))]
        return [(model.member, rows[rows != row]) for rows in model.subsets]

    return y - [
        np.mean([bw.fit(each, x[rows], y[rows]).predict(x[row]) for each, rows in without(row)])
        for row in range(len(x))
    ]
