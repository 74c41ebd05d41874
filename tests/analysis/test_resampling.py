import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bothways as bw
from bothways.analysis.observations import Observations
from bothways.analysis.resampling import Blocks, FoldScheme, Repeats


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
