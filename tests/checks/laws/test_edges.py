"""The edges, and the bounds on a law's error that rest on them.

There are so few half-precision floats that the error can be worked out at every one of them.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from bothways.checks.laws import edges
from bothways.checks.laws.arguments import MAX_GAP_IN_TOLERANCES, Band, laws_of
from bothways.checks.laws.bounds import CdfErrors

FLOATS = np.arange(2**16, dtype=np.uint16).view(np.float16)
FLOATS = np.unique(FLOATS[~np.isnan(FLOATS)])


COUNT = 2**40


def mixture(centre, spread, atom, weight):
    def cdf(x):
        x = np.asarray(x, dtype=float)
        return (1 - weight) * ndtr((x - centre) / spread) + weight * (x >= atom)

    return cdf


def largest_error(own, law, band):
    """Each float's cdf may be that of the float before it or after it."""
    found, wanted = own(FLOATS), law(FLOATS)
    before, after = np.r_[0, wanted[:-1]], np.r_[wanted[1:], 1]
    return max(
        ((found - after) / band.allowed(after)).max(),
        ((before - found) / band.allowed(before)).max(),
    )


def pilot_of(cdf, count):
    return np.sort(FLOATS[cdf(FLOATS).searchsorted(np.random.default_rng(0).random(count))])


def exact_errors(grid, band, *cdfs):
    counts = np.rint([COUNT * cdf(grid.edges) for cdf in cdfs]).astype(int)
    return CdfErrors(band, COUNT, counts, grid)


mixtures = st.builds(
    mixture,
    st.floats(-0.05, 0.05),
    st.floats(0.95, 1.05),
    st.sampled_from([-3, 0, 0.5, 0.5005, 0.502, 4]),
    st.sampled_from([0, 1e-4, 0.003, 0.3]),
)


bands = st.sampled_from([Band(0.05, 1e-4), Band(0, 0.02), Band(0.3, 1e-3)])


@pytest.mark.slow
@given(mixtures, mixtures, bands)
def test_the_edges_bound_the_error_at_every_x_from_both_sides(own, law, band):
    *_, grid = edges.from_law(laws_of(law)[0][0], pilot_of(own, 500), band)
    errors = exact_errors(grid, band, own)
    # The step to the next float moves the law's cdf by up to a gap, and its tolerance with it.
    gaps = 2 * MAX_GAP_IN_TOLERANCES
    most = (largest_error(own, law, band) + gaps) * (1 + band.rtol * gaps)
    assert errors.lower_bounds(0.01).max() <= most
    assert largest_error(own, law, band) <= errors.upper_bound(0.01)


@given(mixtures, mixtures, bands, st.sampled_from([20, 5000]))
def test_between_two_samplers_the_bound_holds_however_poor_the_pilot(own, law, band, pilot):
    grid = edges.from_pilot(pilot_of(law, pilot), band)
    errors = exact_errors(grid, band, own, law)
    assert largest_error(own, law, band) <= errors.upper_bound(0.01)


@given(mixtures, mixtures, bands)
def test_the_gaps_leave_a_right_sampler_most_of_the_tolerance_whatever_the_pilot(other, law, band):
    moved, _, grid = edges.from_law(laws_of(law)[0][0], pilot_of(other, 50), band)
    errors = exact_errors(grid, band, moved.cdf)
    assert errors.upper_bound(0.01) <= 1.1 * MAX_GAP_IN_TOLERANCES
    assert not errors.lower_bounds(0.01).any()


@pytest.mark.parametrize("side", [-1, 1])
def test_an_error_that_lies_wholly_between_two_edges_is_bounded(side):
    """On top of a shift, all the chance of a gap sits at one end, which no count shows."""
    band, law = Band(0, 0.2), mixture(0, 1, 0, 0)
    *_, grid = edges.from_law(laws_of(law)[0][0], pilot_of(law, 500), band)

    def own(x):
        at = grid.edges.searchsorted(x) if side > 0 else grid.edges.searchsorted(x, "right") - 1
        return law(grid.edges[at] + 0.2 * side)

    errors = exact_errors(grid, band, own)
    seen = errors.size(errors.observed()).max()
    assert seen + 0.015 < largest_error(own, law, band) <= errors.upper_bound(0.01)


def test_the_default_tolerance_calls_the_cdf_on_a_few_thousand_points():
    points = []

    def cdf(x):
        points.append(len(x))
        return ndtr(x)

    pilot = np.sort(np.random.default_rng(0).normal(size=2**14))
    *_, grid = edges.from_law(laws_of(cdf)[0][0], pilot, Band())
    assert 1800 < len(grid.edges) <= sum(points) < 4000
