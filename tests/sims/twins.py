"""Slow, plainly right fits of one data set at a time, for the fast paths to be compared with."""

from itertools import combinations

import numpy as np
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.optimize import brentq
from sklearn import linear_model
from sklearn.preprocessing import PolynomialFeatures

import bothways as bw


def features(model, x, at):
    """The textbook basis learned from ``x``, without its constant."""
    if model is None or isinstance(model, bw.LeastSquares):
        return at
    x, at = x[:, 0], at[:, :1]
    if isinstance(model, bw.Polynomial):
        return at ** np.arange(1, model.degree + 1)
    knots = model.knots
    if isinstance(knots, int):
        knots = np.percentile(x, [100 * k / (knots + 1) for k in range(1, knots + 1)])
        # A quantile that is a data point must not be moved off it by rounding.
        knots = [next((v for v in x if abs(v - k) < 1e-12 * np.ptp(x)), k) for k in knots]
    if isinstance(model, bw.Step):
        return ((at >= knots) & (at < [*knots[1:], np.inf][: len(knots)])).astype(float)
    if isinstance(model, bw.CubicSpline):
        return np.hstack([at, at**2, at**3, np.maximum(at - knots, 0) ** 3])
    t = np.array([x.min(), *knots, x.max()])
    d = (np.maximum(at - t[:-1], 0) ** 3 - np.maximum(at - t[-1], 0) ** 3) / (t[-1] - t[:-1])
    return np.hstack([at, d[:, :-1] - d[:, -1:]])


def coefficients(model, x, y):
    if model.standardise:
        return _standardised(model, x, y)
    if isinstance(model, bw.Lasso):
        return _lasso(model, x, y)
    if isinstance(model, bw.BestSubset | bw.HardThreshold):
        return _every_subset(model, x, y)
    if isinstance(model, bw.PrincipalComponents):
        v = np.linalg.svd(x - model.intercept * x.mean(axis=0)).Vh[: model.k].T
        return _on_columns(model, x, y, v)
    ridge, intercept = isinstance(model, bw.Ridge), getattr(model, "intercept", True)
    columns = features(model.basis if ridge else model, x, x)
    middle, level = (columns.mean(axis=0), y.mean()) if intercept else (0 * columns[0], 0)
    penalty = np.sqrt(model.lam if ridge else 0) * np.eye(columns.shape[1])
    stacked = np.vstack([columns - middle, penalty]), np.r_[y - level, np.zeros(len(penalty))]
    slopes = np.linalg.lstsq(*stacked, rcond=1e-13)[0]
    return np.r_[level - middle @ slopes, slopes] if intercept else slopes


def predict(model, x, y, at):
    if isinstance(model, bw.Ensemble):
        return np.mean([predict(model.member, x[s], y[s], at) for s in model.subsets], axis=0)
    if isinstance(model, bw.NearestNeighbors):
        return np.array([_neighbours(model.k, np.sum((x - a) ** 2, axis=1), y) for a in at])
    if isinstance(model, bw.LocalRegression):
        return np.array([_local(model, x - a, y) for a in at])
    if isinstance(model, bw.KernelRidge):
        gram = _kernel(model, x, x) + model.lam * np.eye(len(x))
        return _kernel(model, at, x) @ np.linalg.solve(gram, y)
    if isinstance(model, bw.SmoothingSpline):
        return _smoothing_spline(model, x[:, 0], y, at[:, 0])
    columns = features(getattr(model, "basis", None), x, at)
    if getattr(model, "intercept", True):
        columns = np.c_[np.ones(len(at)), columns]
    return columns @ coefficients(model, x, y)


def _standardised(model, x, y):
    """The plain model on rescaled features, with its slopes put back in their units."""
    columns = features(getattr(model, "basis", None), x, x)
    sd = np.where(np.array(model.standardise) & (np.ptp(columns, 0) > 0), columns.std(0, ddof=1), 1)
    plain = type(model)(
        *[model.k] if hasattr(model, "k") else [model.lam], intercept=model.intercept
    )
    return coefficients(plain, columns / sd, y) / np.r_[[1] * model.intercept, sd]


def _lasso(model, x, y):
    options = {"fit_intercept": model.intercept, "tol": 1e-13, "max_iter": 10**6}
    fitted = linear_model.Lasso(model.lam / len(y), **options).fit(x, y)
    return np.r_[[fitted.intercept_] * model.intercept, fitted.coef_]


def _on_columns(model, x, y, v):
    """Least squares on x·v, as coefficients of x."""
    found = np.linalg.lstsq(np.c_[np.ones((len(x), int(model.intercept))), x @ v], y, rcond=None)[0]
    return np.r_[found[: model.intercept], v @ found[model.intercept :]]


def _every_subset(model, x, y):
    p, lam = x.shape[1], getattr(model, "lam", 0)
    sizes = [model.k] if isinstance(model, bw.BestSubset) else range(p + 1)
    subsets = [list(chosen) for size in sizes for chosen in combinations(range(p), size)]
    columns = np.c_[np.ones((len(x), int(model.intercept))), x]
    fits = [_on_columns(model, x, y, np.eye(p)[:, chosen]) for chosen in subsets]
    costs = np.sum((y - fits @ columns.T) ** 2, axis=1) + lam**2 * np.array([*map(len, subsets)])
    return fits[costs.argmin()]


def _local(model, offsets, y):
    distance = np.linalg.norm(offsets, axis=1)
    edge = sorted(distance)[int(model.span * len(y) + 1e-9) - 1]
    root = np.maximum(1 - (distance / edge) ** 3, 0) ** 1.5
    columns = PolynomialFeatures(model.degree).fit_transform(offsets)
    return np.linalg.lstsq(columns * root[:, None], y * root, rcond=None)[0][0]


def _neighbours(k, distance, y):
    radius = sorted(distance)[k - 1]
    closer = y[distance < radius]
    return (closer.sum() + (k - len(closer)) * y[distance == radius].mean()) / k


def _kernel(model, a, b):
    r = np.linalg.norm(a[:, None] - b, axis=2) / model.length_scale
    return np.exp(-(r**2) / 2 if model.kernel == "gaussian" else -r)


def _smoothing_spline(model, x, y, at):
    x, y = np.sort(x), y[np.argsort(x)]

    def excess(log_lam):
        fits = (make_smoothing_spline(x, unit, lam=np.exp(log_lam)) for unit in np.eye(len(x)))
        return sum(fit(site) for fit, site in zip(fits, x, strict=True)) - model.df

    scale = 3 * np.log(np.ptp(x))
    lam = model.lam or np.exp(brentq(excess, scale - 20, scale + 4, xtol=1e-11))
    curve = CubicSpline(x, make_smoothing_spline(x, y, lam=lam)(x), bc_type="natural")
    inside = np.clip(at, x[0], x[-1])
    return curve(inside) + curve(inside, 1) * (at - inside)
