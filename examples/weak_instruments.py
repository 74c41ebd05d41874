"""Two-stage least squares against Anderson and Rubin's set, as one instrument grows weak.

The estimator has no mean, so the table has medians. The set may be two rays, or the whole line.
The instrument's strength is the concentration parameter, about the first stage's mean F less 1.
"""

from pathlib import Path

import numpy as np
from scipy import stats

import bothways as bw

N, EFFECT, ENDOGENEITY = 200, 1.0, 0.95


def generate(rng, size, strength):
    z, u, noise = rng.normal(size=(3, size, N))
    x = np.sqrt(strength / N) * z + ENDOGENEITY * u + np.sqrt(1 - ENDOGENEITY**2) * noise
    return z / np.linalg.norm(z, axis=1, keepdims=True), x, EFFECT * x + u


def two_stage(data):
    z, x, y = data
    estimate = (z * y).sum(axis=1) / (zx := (z * x).sum(axis=1))
    variance = ((y - estimate[:, None] * x) ** 2).sum(axis=1) / (N - 1)
    return {"estimate": estimate, "se": np.sqrt(variance) / np.abs(zx)}


def anderson_rubin(data):
    """The effects t that an F test of y − tx on z accepts: those with at² − 2bt + c ≤ 0."""
    (z, x, y), k = data, stats.f.ppf(0.95, 1, N - 1) / (N - 1)
    a, b, c = (
        (1 + k) * (z * v).sum(axis=1) * (z * w).sum(axis=1) - k * (v * w).sum(axis=1)
        for v, w in ((x, x), (x, y), (y, y))
    )
    real = b**2 > a * c  # With no real roots, every effect is accepted.
    half = np.where(real, np.sqrt(np.abs(b**2 - a * c)) / np.abs(a), np.inf)
    return {"low": b / a - half, "high": b / a + half, "outside": real & (a < 0)}


methods = {"2SLS": two_stage, "AR": anderson_rubin}
experiment = bw.Experiment(generate, methods, {"strength": [1, 4, 64]}, EFFECT, batched=True)

if __name__ == "__main__":
    names = ["median_bias", "median_absolute_error", "coverage", "unbounded"]
    table = experiment.run(10_000, rng=0).table(names, digits=3, percent=names[2:])
    print(table)
    Path("weak_instruments.tex").write_text(table.to_latex(), encoding="utf-8")
