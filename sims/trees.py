"""Regression trees on one input, grown side by side on many resamples of the same rows."""

import numpy as np
from numpy.random import Generator

from bothways.inputs import Indices, Matrix, Vector


def resample_counts(rng: Generator, rows: int, resamples: int) -> Indices:
    """How often each row is drawn in each bootstrap resample: (resamples, rows)."""
    drawn = rng.integers(rows, size=(resamples, rows)) + rows * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)


def predict(x: Vector, y: Matrix, counts: Indices, depth: int, at: Vector) -> Matrix:
    """Each tree's predictions, (trees, points). ``x`` and ``at`` must both increase.

    Tree j has ``counts[j, i]`` copies of the row (x[i], y[j, i]). At each of ``depth`` levels it
    cuts every leaf where that lowers the squared error most, midway between two of its inputs.
    """
    # The trees' rows stand end to end, so a leaf is a run of them, known by where it starts.
    tree, row = np.nonzero(counts)
    weights, values = counts[tree, row].astype(float), y[tree, row]
    roots = opens = np.diff(tree, prepend=-1) > 0
    for _ in range(depth):
        opens = opens | _best_cuts(np.flatnonzero(opens), weights, values)
    starts = np.flatnonzero(opens)
    means = np.add.reduceat(weights * values, starts) / np.add.reduceat(weights, starts)
    edges = np.where(roots[starts], -np.inf, (x[row[starts - 1]] + x[row[starts]]) / 2)
    first = np.searchsorted(at, edges, side="right") + len(at) * tree[starts]
    return means.repeat(np.diff(first, append=len(y) * len(at))).reshape(len(y), len(at))


def _best_cuts(starts: Indices, weights: Vector, values: Vector) -> np.ndarray:
    """True at the row before which each leaf is best cut; a leaf of one row names its own start."""
    leaf = np.arange(len(starts)).repeat(np.diff(starts, append=len(values)))

    def before(terms: Vector) -> Vector:
        running = np.cumsum(terms) - terms
        return running - running[starts][leaf]

    total = np.add.reduceat(weights, starts)
    mean = np.add.reduceat(weights * values, starts) / total
    left = before(weights)
    gain = before(weights * (values - mean[leaf])) ** 2 / np.maximum(left * (total[leaf] - left), 1)
    best = np.flatnonzero(gain == np.maximum.reduceat(gain, starts)[leaf])
    cuts = np.zeros(len(values), bool)
    cuts[best[np.diff(leaf[best], prepend=-1) > 0]] = True
    return cuts
