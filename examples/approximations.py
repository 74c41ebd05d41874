"""Three classic approximations, and where each stops being good. It saves a figure of each."""

import numpy as np
from scipy import signal, stats

import bothways as bw


def errors(rng, size, n, rho):
    """The error of the least-squares slope of a stationary AR(1) series on its own past."""
    noise = rng.normal(size=(size, n + 1))
    noise[:, 0] /= np.sqrt(1 - rho**2)
    series = signal.lfilter([1], [1, -rho], noise)
    past = series[:, :-1] - series[:, :-1].mean(axis=1, keepdims=True)
    return (past * series[:, 1:]).sum(axis=1) / (past**2).sum(axis=1) - rho


def ratios(rng, size, n, shape):
    """The ratio of the means of two samples of n gamma variables."""
    return rng.gamma(n * shape, size=size) / rng.gamma(n * shape, size=size)


def t_statistics(rng, size, n):
    sample = rng.normal(size=(size, n))
    return np.sqrt(n) * sample.mean(axis=1) / sample.std(axis=1, ddof=1)


found = {
    # Kendall (1954): the slope's bias is about −(1 + 3ρ)/n. These draws hide no rare event, so
    # min_draws can turn off the search for one.
    "kendall": bw.check_over(
        lambda n, rho: -(1 + 3 * rho) / n,
        errors,
        {"n": [10, 20, 50, 200], "rho": [-0.8, -0.5, 0, 0.5, 0.9]},
        atol=0.005,
        min_draws=2**14,
        rng=0,
    ),
    # The delta method: the ratio's variance is about the sum of the means' squared relative errors.
    "delta": bw.check_over(
        lambda n, shape: 2 / (n * shape),
        ratios,
        {"n": [10, 20, 50, 200], "shape": [1, 3, 10]},
        check=bw.check_variance,
        rtol=0.05,
        rng=0,
    ),
    # The t statistic is about normal.
    "normal": bw.check_over(
        stats.norm(), t_statistics, {"n": [3, 5, 10, 30, 100]}, atol=0.01, approximate=True, rng=0
    ),
}
labels = {
    "kendall": "Bias",
    "delta": "Variance",
    "normal": "Largest error of the cdf, in tolerances",
}
for name, result in found.items():
    print(result, end="\n\n")
    bw.plot(result, y_label=labels[name]).figure.savefig(f"{name}.png", dpi=110)
