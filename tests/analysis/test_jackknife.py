"""The jackknife, against deleting each block from a statistic whose mean over splits is known."""

import numpy as np
import pytest

import bothways as bw
from bothways.analysis.jackknife import Influence

RNG = np.random.default_rng(0)
Y = RNG.exponential(size=30)


@pytest.mark.slow
@pytest.mark.parametrize("train", [3, 12])
def test_the_effects_are_those_of_deleting_each_row(train):
    """Over all splits, the mean of k values has variance s²/k and error s²(1 + 1/k)."""
    result = bw.decompose_data(bw.Polynomial(0), range(30), Y, train_size=train, rounds=150, rng=0)
    deleted = np.array([np.delete(Y, row).var(ddof=1) for row in range(30)])
    expected = np.sort(deleted.mean() - deleted) * 29 / 30
    for name, factor in {"variance": 1 / train, "error": 1 + 1 / train}.items():
        effects = result._resampled.terms[name].effects.mean(axis=0)
        found = np.sort(effects - effects.mean())
        assert np.linalg.norm(found / factor - expected) < 0.12 * np.linalg.norm(expected)


def influence(effects, crossed=0.0, by_repeat=(1.0, 1.0)):
    effects = np.broadcast_to(effects, (4, 20))
    return Influence(np.array(by_repeat), effects, 0 * effects, 4 * crossed * np.ones((20, 20)))


SIGNS = np.resize([1.0, -1.0], 20)


def test_effects_alone_give_students_interval_for_a_mean():
    values = 1 + SIGNS
    found, expected = influence(SIGNS / 20).estimate(), bw.Estimate.mean_of(values)
    np.testing.assert_allclose(found.to_frame(), expected.to_frame(), rtol=1e-12)


def test_the_noise_of_the_splits_counts_once():
    noisy = SIGNS / 20 + np.outer([1, -1, 1, -1], np.repeat([0.03, -0.03], 10))
    between_batches = 20 * 0.03**2 / 3 * 20 / 19
    found = influence(noisy, by_repeat=(0.9, 1.1)).estimate()
    assert found.se**2 == pytest.approx(1 / 19 - between_batches + 0.1**2)


def test_one_strong_interaction_counts_though_no_block_has_an_effect():
    found = influence(1e-9 * SIGNS, crossed=np.outer(SIGNS, SIGNS) / 20).estimate()
    assert found.se**2 == pytest.approx(2 * (1 - 4 / 20))


def test_an_estimate_that_bends_upwards_has_its_interval_moved_up():
    found = influence(SIGNS / 20, crossed=np.outer(SIGNS, SIGNS) / 2000).estimate()
    assert (found.low + found.high) / 2 - found.value == pytest.approx(2.8 * 0.01)


def test_one_outlying_block_lengthens_the_interval_on_its_side():
    found = influence(np.eye(20)[0]).estimate()
    assert found.high - found.value > found.value - found.low > 3 * found.se
