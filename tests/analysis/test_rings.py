import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bothways as bw
from bothways.analysis.observations import Observations
from bothways.analysis.rings import Rings, largest_training_set
from bothways.runner import Stream


@st.composite
def layouts(draw):
    units, seed = draw(st.integers(5, 40)), draw(st.integers(0, 1000))
    rng = np.random.default_rng(seed)
    grouped = draw(st.booleans())
    unit_of = np.arange(units)
    if grouped:
        unit_of = rng.permutation(unit_of.repeat(rng.integers(1, 6, units)))
    zeros = np.zeros(len(unit_of))
    data = Observations.of(zeros, zeros, unit_of if grouped else None, "squared", bw.Ridge(1))
    train = draw(st.integers(1, largest_training_set(units)))
    return data, unit_of, train, [Stream(seed, (index,)) for index in range(2)]


@given(layouts())
def test_each_row_is_predicted_by_two_fits_that_share_no_unit_with_it_or_each_other(layout):
    data, unit_of, train, streams = layout
    rings = Rings.shuffled(data, train, streams)
    for which, order in enumerate(rings.order):
        assert sorted(order) == list(range(len(unit_of)))
        for place, row in enumerate(order):
            a, b = (rings.training_set(which, fit) for fit in rings.predictors[:, which, place])
            assert len({*unit_of[a], *unit_of[b], unit_of[row]}) == 2 * train + 1


@given(layouts())
def test_a_training_set_holds_whole_units_and_lies_within_the_largest(layout):
    data, unit_of, train, streams = layout
    rings = Rings.shuffled(data, train, streams)
    largest = Rings.shuffled(data, largest_training_set(data.units), streams)
    for which, fit in np.ndindex(2, 5):
        rows = rings.training_set(which, fit)
        assert sorted(rows) == list(np.flatnonzero(np.isin(unit_of, unit_of[rows])))
        assert set(rows) <= set(largest.training_set(which, fit))
        assert list(rings.training_sets(np.array([which]), np.array([fit]))[0]) == list(rows)
