"""Every entry of the catalogue, on its kept cases and on cases that Hypothesis draws."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption

from tests.both_ways.catalogue import CATALOGUE


def examples_of_each_strategy(entry):
    """A seeded run is quick. A random search gives every entry its profile's count in all."""
    if settings().derandomize:
        return entry.examples
    return max(entry.examples, math.ceil(settings().max_examples / len(entry.strategies)))


def as_test(entry):
    slow = pytest.mark.slow
    drawn = [pytest.param(cases, id=name, marks=slow) for name, cases in entry.strategies.items()]
    # A strategy with a single case is tried once.
    kept = [pytest.param(st.just(case), id=name) for name, case in entry.kept.items()]

    @pytest.mark.parametrize("cases", drawn + kept)
    @settings(max_examples=examples_of_each_strategy(entry))
    @given(data=st.data())
    def test(cases, data):
        case = data.draw(cases)
        try:
            entry.verify(case)
        except UnsatisfiedAssumption:
            pytest.fail("An entry may not discard a case. Let its strategy draw only valid ones.")

    return test


# Hypothesis takes its count of examples from the function, so each entry needs one of its own.
globals().update({f"test_{entry.name}": as_test(entry) for entry in CATALOGUE})
