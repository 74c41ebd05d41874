from functools import reduce
from operator import add

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bothways.moments import Moments


@given(st.sets(st.integers(1, 199), max_size=6), st.sampled_from([0, 2**30]))
def test_merged_chunks_have_the_moments_of_the_whole_at_any_offset(cuts, offset):
    # Multiples of 2⁻²⁰ survive the offset exactly.
    draws = np.round(np.random.default_rng(0).exponential(size=(200, 2)) * 2**20) / 2**20
    merged = reduce(add, map(Moments.of, np.split(draws + offset, sorted(cuts))))
    centred = draws - draws.mean(axis=0)
    assert_allclose(merged.mean, draws.mean(axis=0) + offset, rtol=1e-14)
    for power, found in enumerate((merged.sum2, merged.sum3, merged.sum4), 2):
        assert_allclose(found, np.sum(centred**power, axis=0), rtol=1e-12)
    assert_allclose(merged.se, draws.std(axis=0, ddof=1) / np.sqrt(200))


def test_constant_draws_have_no_spread_at_all():
    merged = Moments.of(np.full(7, 0.1)) + Moments.of(np.full(3, 0.1))
    assert (merged.mean, merged.sum2, merged.sum4) == (0.1, 0, 0)
