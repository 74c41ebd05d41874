"""Closed forms, beside the NumPy and SciPy that a user would otherwise write."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, spatial, stats

import bothways as bw
from bothways import theory

RNG = np.random.default_rng(0)
FEW, MANY, AT = RNG.random(1000), RNG.random(50_000), np.linspace(0.1, 0.9, 20)
CHANCES = np.linspace(0.001, 0.999, 500)


def kernel(at):
    return np.exp(-((at[:, None] - FEW) ** 2) / 2)


def kernel_weights():
    return linalg.solve(kernel(FEW) + 0.1 * np.eye(len(FEW)), kernel(AT).T, assume_a="pos").T


def kernel_df():
    values = np.linalg.eigvalsh(kernel(FEW))
    return np.sum(values / (values + 0.1))


def neighbour_weights():
    weights = np.zeros((len(AT), len(MANY)))
    np.put_along_axis(weights, spatial.KDTree(MANY[:, None]).query(AT[:, None], 5)[1], 1 / 5, 1)
    return weights


def local_leverages():
    leverages = []
    for point in FEW:
        distances = np.abs(FEW - point)
        weights = np.clip(1 - (distances / np.partition(distances, 299)[299]) ** 3, 0, 1) ** 3
        basis = np.c_[np.ones(len(FEW)), FEW - point]
        leverages.append(np.linalg.inv(basis.T * weights @ basis)[0, 0])
    return leverages


def coverage(n, p):
    k, p = np.arange(n + 1), np.reshape(p, (-1, 1))
    low = np.r_[0, stats.beta.ppf(0.025, k[1:], n - k[1:] + 1)]
    high = np.r_[stats.beta.ppf(0.975, k[:-1] + 1, n - k[:-1]), 1]
    return np.sum(stats.binom.pmf(k, n, p) * ((low <= p) & (p <= high)), axis=1)


# The work, our call, the baseline's name and its call, and the target.
ROWS = {
    "kernel weights": (
        "kernel ridge's weights, 1,000 rows",
        lambda: theory.weights(bw.KernelRidge(0.1), FEW, AT),
        "SciPy's solve",
        kernel_weights,
        1,
    ),
    "kernel df": (
        "kernel ridge's df, 1,000 rows",
        lambda: theory.degrees_of_freedom(bw.KernelRidge(0.1), FEW),
        "NumPy's eigenvalues",
        kernel_df,
        1.5,
    ),
    "neighbours": (
        "nearest neighbours' weights, 50,000 rows",
        lambda: theory.weights(bw.NearestNeighbors(5), MANY, AT),
        "SciPy's k-d tree, blind to ties",
        neighbour_weights,
        1,
    ),
    "loess": (
        "local regression's leverages, 1,000 rows",
        lambda: theory.leverages(bw.LocalRegression(0.3), FEW),
        "a NumPy loop",
        local_leverages,
        1,
    ),
    "coverage curve": (
        "Clopper–Pearson coverage, n = 40 at 500 p",
        lambda: theory.interval_coverage("clopper-pearson", 40, CHANCES),
        "scipy.stats",
        lambda: coverage(40, CHANCES),
        5,
    ),
    "coverage": (
        "Clopper–Pearson coverage, n = 10,000",
        lambda: theory.interval_coverage("clopper-pearson", 10_000, 0.3),
        "scipy.stats",
        lambda: coverage(10_000, 0.3),
        1,
    ),
}


@pytest.mark.parametrize(("work", "ours", "by", "theirs", "target"), ROWS.values(), ids=list(ROWS))
class TestClosedForms:
    def test_bothways(self, timed, work, ours, by, theirs, target):
        assert_allclose(timed(ours, work=work), theirs(), atol=1e-10)

    def test_baseline(self, timed, work, ours, by, theirs, target):
        assert_allclose(timed(theirs, work=work, by=by, target=target), ours(), atol=1e-10)
