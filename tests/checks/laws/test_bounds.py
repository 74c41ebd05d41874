"""The bounds against exact binomial sums, for one who looks after every single draw."""

import numpy as np
import pytest
from scipy.signal import convolve

from bothways.checks.laws import bounds
from bothways.checks.laws.arguments import Band
from bothways.checks.laws.bounds import EventErrors, at_one_count, margin, unbalanced


def ever(step, wrong, draws):
    """The chance that ``wrong(n, *counts)`` holds at some n, if each draw adds ``step``'s law."""
    alive, step = np.ones([1] * np.ndim(step)), np.array(step)
    for n in range(1, draws + 1):
        alive = convolve(alive, step, method="direct")
        alive[wrong(n, *np.indices(alive.shape))] = 0
    return 1 - alive.sum()


@pytest.mark.parametrize("chance", [0.5, 0.05, 0.97])
@pytest.mark.parametrize("stake", [0.003, 0.3])
def test_a_share_ever_passes_its_margin_no_more_often_than_the_risk(chance, stake):
    def wrong(n, count):
        return count / n - chance > margin(chance * (1 - chance), n, 0.05, stake)

    assert 0 < ever([1 - chance, chance], wrong, 1500) <= 0.05


def test_the_margin_wastes_little_more_than_the_half_that_other_stakes_have():
    assert ever([0.5, 0.5], lambda n, k: k / n - 0.5 > margin(0.25, n, 0.05, 0.3), 1500) > 0.02


PAIRS = {
    "independent": (np.outer([0.35, 0.65], [0.55, 0.45]), False, Band(0, 0.4)),
    "independent and rare": (np.outer([0.8, 0.2], [0.95, 0.05]), False, Band(0.4, 0.05)),
    "opposed": (np.array([[0, 0.4], [0.6, 0]]), True, Band(0, 0.4)),
}
"""The joint law of two samplers' indicators, whether they are taken as paired, and a band."""


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("sign", [-1, 1])
def test_two_samplers_error_is_ever_missed_no_more_often_than_the_risk(name, sign):
    (step, paired, band), risk = PAIRS[name], 0.01
    own, other = step[1].sum(), step[:, 1].sum()
    error = (own - other) / band.allowed(other)

    def wrong(n, *counts):
        errors = EventErrors(band, n, np.reshape(counts, (2, -1)), None, paired)
        every = np.arange((n + 1) ** 2)
        (bound,) = errors._bounds(risk, [(sign, every, every)], sides=1)
        return (sign * (bound - error) < 0).reshape(n + 1, n + 1)

    assert 0 < ever(step, wrong, 80) <= risk


def test_independent_samplers_add_their_variances_and_not_their_widths():
    counts = np.full((2, 1), 2500)
    apart, paired = (
        EventErrors(Band(0, 0.05), 5000, counts, None, paired).upper_bound(1e-3)
        for paired in (False, True)
    )
    assert 3.09 * (0.5 / 5000) ** 0.5 < 0.05 * apart < 4.1 * (0.5 / 5000) ** 0.5
    assert paired > 1.4 * apart


@pytest.mark.parametrize("chance", [0.5, 0.02])
def test_a_known_chance_is_ever_ruled_out_no_more_often_than_the_risk(chance):
    def wrong(n, count):
        errors = EventErrors(Band(0, 0.01), n, count[None], np.full(n + 1, chance))
        # Each possible count stands here as an event, and the events share the risk.
        return errors.lower_bounds(0.05 * (n + 1)) > 0

    assert 0 < ever([1 - chance, chance], wrong, 400) <= 0.05


def test_fair_crossings_ever_seem_unbalanced_no_more_often_than_the_risk():
    @np.vectorize
    def wrong(n, up):
        return abs(2 * up - n) > 2 * n**0.5 and unbalanced(max(up, n - up), min(up, n - up), 0.5)

    assert 0 < ever([0.5, 0.5], wrong, 60) <= 0.5
    assert unbalanced(60, 0, 1e-12)


def test_rounding_only_weakens_the_evidence_of_an_imbalance():
    more, fewer, p_values = bounds.sign_tests(np.array([[30, 10], [10, 30], [1, 2], [3, 4]]))
    assert (more.tolist(), fewer.tolist()) == ([27, 28], [13, 12])
    assert p_values == pytest.approx([0.0385, 0.0166], abs=1e-4)


def test_the_shares_of_all_the_counts_add_up_to_less_than_the_risk():
    # The harmonic series grows by log 2 with each doubling.
    early = sum(at_one_count(1, n) for n in range(1, 2**12))
    assert 0.9 < early + 24 * np.log(2) * at_one_count(1, 1) < 1
