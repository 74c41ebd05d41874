"""Averages of fits, to random subsets and to bootstrap resamples."""

import math

import numpy as np
from hypothesis import strategies as st

import bothways as bw
from bothways import sims, strategies, theory
from bothways.sims import draws
from bothways.sims.ensembles import errors
from tests.both_ways.catalogue.cases import SINE
from tests.both_ways.catalogue.entries import close, entry, mean, variance


@entry(
    theory.ambiguity,
    st.tuples(strategies.matrices((2, 6), (1, 9))),
    examples=25,
    drawn="predictions",
    computed="the members' errors",
)
def the_ambiguity_is_what_the_ensemble_gains(ambiguity, predictions):
    member, ensemble = errors(predictions, np.arange(predictions.shape[1]))
    yield close(ambiguity(predictions), member - ensemble, 1e-13, scale=1)


class SubsetMeans:
    """Members that each average ``size`` of some rows, and are tested on ten more.

    Their variance ``b`` is that of sampling without replacement. Infinitely many predict the mean
    of all the rows, whose error is ``a``.
    """

    def __init__(self, seed, rows, size):
        y, self.test = np.split(np.random.default_rng(seed).standard_normal(rows + 10), [rows])
        self.fits = sims.Subsampling(bw.Polynomial(0), range(rows), y, range(10), size=size)
        self.a = np.mean((self.test - y.mean()) ** 2)
        self.b = y.var(ddof=1) * (1 / size - 1 / rows)


SUBSETS = {
    "cases": st.tuples(
        st.integers(0, 999), st.integers(10, 20), st.integers(1, 5), st.integers(2, 6)
    ),
    "kept": {f"{members}_members": (0, 20, 5, members) for members in (2, 5)},
    "examples": 3,
    "drawn": "subsets",
    "simulated": "`Subsampling`",
}


@entry(theory.expected_ambiguity, **SUBSETS)
def an_ensembles_gain_follows_from_one_members_variance(expected, seed, rows, size, members):
    means = SubsetMeans(seed, rows, size)
    yield mean(means.b, means.fits.variance(), rtol=0.03)
    yield mean(expected(means.b, members), means.fits.gain(members, means.test), rtol=0.03)


@entry(theory.expected_ensemble_error, **SUBSETS)
def an_ensembles_gain_leaves_the_stated_error(expected, seed, rows, size, members):
    means = SubsetMeans(seed, rows, size)
    draw = draws.independent(
        lambda rng, n: errors(means.fits.ensembles(rng, n, members), means.test)[1]
    )
    yield mean(expected(means.a, means.b, members), draw, atol=0.05 * means.b)


@entry(
    theory.chance_in_resample,
    st.tuples(st.integers(2, 50), st.none() | st.integers(2, 60)),
    drawn="sizes",
    simulated="`draws.in_resample`",
)
def a_resample_holds_the_stated_share_of_the_rows(chance_in_resample, n, size):
    # A large resample misses a row only rarely. With bounds, a check need not wait to see that.
    yield mean(chance_in_resample(n, size), draws.in_resample(n, size), rtol=0.01, bounds=(0, 1))


@st.composite
def _bags(draw):
    problem = draw(strategies.problems(strategies.fixed_designs((4, 8))))
    return problem, draw(strategies.points(problem.design, most=1)), draw(st.integers(2, 6))


@entry(
    theory.variance_of_average,
    _bags(),
    examples=4,
    kept={"sine": (SINE, 1, 3)},
    drawn="bags",
    simulated="`draws.members`",
)
def members_average_to_the_variance_that_their_correlation_gives(formula, problem, at, members):
    one, all_ = (
        theory.decompose(problem, bw.Bagged(bw.NearestNeighbors(1), count), at).variance
        for count in (1, math.inf)
    )
    each = draws.members(problem, bw.NearestNeighbors(1), at, members)
    average = draws.independent(lambda rng, n: each(rng, n).mean(axis=(1, 2)))
    yield variance(formula(one, all_ / one, members), average, rtol=0.05)
