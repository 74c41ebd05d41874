import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bothways as bw
from bothways.analysis import resampling
from bothways.analysis.observations import Observations
from bothways.analysis.resampling import Blocks, FoldScheme, Influence, Repeats


@st.composite
def dealt(draw, paired=(True, False)):
    """The unit of each row, the repeats at some size, and the repeats at the largest."""
    units, seed = draw(st.integers(20, 90)), draw(st.integers(0, 1000))
    rng, grouped, unit_of = np.random.default_rng(seed), draw(st.booleans()), np.arange(units)
    if grouped:
        unit_of = rng.permutation(unit_of.repeat(rng.integers(1, 6, units)))
    zeros = np.zeros(len(unit_of))
    data = Observations.of(zeros, zeros, unit_of if grouped else None, "squared", bw.Ridge(1))
    blocks, pairs = Blocks.dealt(data, 20, rng), draw(st.sampled_from(paired))
    most = (4 if pairs else 9) * units // 10
    sizes = draw(st.integers(1, most)), most
    schemes = [
        FoldScheme.disjoint(size) if pairs else FoldScheme.overlapping(size, units)
        for size in sizes
    ]
    repeats = [Repeats.drawn(blocks, scheme, 2, np.random.default_rng(seed)) for scheme in schemes]
    return unit_of, *repeats


@given(dealt(paired=[True]))
def test_each_row_is_predicted_by_two_fits_that_share_no_unit_with_it_or_each_other(case):
    unit_of, repeats, _ = case
    for pairs in repeats.predictors.repeat(repeats.blocks.sizes, axis=1).reshape(2, 2, -1):
        for row, pair in zip(repeats.blocks.rows, pairs.T, strict=True):
            a, b = (unit_of[repeats.training[fit]] for fit in pair)
            assert len({*a, *b, unit_of[row]}) == 2 * repeats.scheme.train + 1


@given(dealt())
def test_no_fit_predicts_a_block_that_it_was_trained_on(case):
    unit_of, repeats, _ = case
    sizes = repeats.blocks.sizes
    block_of = np.arange(len(sizes)).repeat(sizes)[np.argsort(repeats.blocks.rows)]
    for fit, rows in enumerate(repeats.training):
        _, predicted = np.nonzero(repeats.predictors == fit)
        assert len(predicted)
        assert not set(predicted) & set(block_of[rows])
        firsts = rows[np.unique(unit_of[rows], return_index=True)[1]]
        taken = np.bincount(block_of[firsts], minlength=len(sizes))
        np.testing.assert_allclose(repeats.shares[fit], taken / np.diff(repeats.blocks.edges))


@given(dealt())
def test_a_training_set_holds_whole_units_and_lies_within_the_largest(case):
    unit_of, repeats, largest = case
    assert sorted(repeats.blocks.rows) == list(range(len(unit_of)))
    for rows, most in zip(repeats.training, largest.training, strict=True):
        assert sorted(rows) == list(np.flatnonzero(np.isin(unit_of, unit_of[rows])))
        assert len(set(unit_of[rows])) == repeats.scheme.train
        assert set(rows) <= set(most)


def test_at_no_size_does_a_training_set_reach_its_test_rows():
    rng, zeros = np.random.default_rng(0), np.zeros(47)
    blocks = Blocks.dealt(Observations.of(zeros, zeros, None, "squared", bw.Ridge(1)), 20, rng)
    for size in range(1, 43):
        repeats = Repeats.drawn(blocks, FoldScheme.overlapping(size, 47), 1, rng)
        assert not repeats.shares[repeats.predictors, np.arange(20)].any()


# The jackknife, against deleting each block from a statistic whose mean over splits is known.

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


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("train_size", [None, 0.13, 0.04])
def test_blocks_condensed_to_their_triangles_give_the_terms_of_their_own_rows(
    grouped, train_size, monkeypatch
):
    rng = np.random.default_rng(0)
    x, groups = rng.normal(size=(413, 2)), rng.integers(150, size=413) if grouped else None
    y = 50 + x[:, 0] ** 2 + rng.normal(size=413)

    def terms():
        options = {"groups": groups, "train_size": train_size, "rounds": 1, "rng": 0}
        return bw.decompose_data(bw.Ridge(2), x, y, **options).to_frame().set_index("term")

    with monkeypatch.context() as patch:
        patch.delattr(resampling._Fits, "_row_by_row")
        condensed = terms()
    monkeypatch.setattr(resampling._Fits, "_condensed", lambda *_: None)
    np.testing.assert_allclose(condensed, terms(), rtol=1e-9)


@given(dealt())
def test_the_training_rows_are_counted_without_listing_them(case):
    _, repeats, _ = case
    assert repeats.training_rows == sum(map(len, repeats.training))


@pytest.mark.parametrize("model", [bw.NaturalSpline(4), bw.Step(5), bw.SmoothingSpline(0.1)])
def test_curves_fitted_one_at_a_time_on_sorted_x_give_the_terms_of_a_batch(model, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, 200).round(2)
    y = np.sin(x) + rng.normal(size=200)
    batched = bw.decompose_data(model, x, y, rounds=1, rng=0)
    monkeypatch.setattr(resampling, "BATCHED_CURVE_ROWS", 0)
    for name, term in bw.decompose_data(model, x, y, rounds=1, rng=0).terms.items():
        assert vars(term) == pytest.approx(vars(batched.terms[name]), rel=1e-7)
