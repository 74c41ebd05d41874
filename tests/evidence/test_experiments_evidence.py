"""A quick part of the evidence on experiments."""

import pytest

from evidence.experiments import beyond_means, error_bars, faults, scale, solve

pytestmark = pytest.mark.slow


def test_the_error_bars_of_skewed_estimates_match_their_spread_about_the_known_values():
    table = error_bars.repeated("exponential", 250, 1000, seed=0)
    scores = ((table.value - table.known) / table.se).groupby([table.method, table.measure])
    assert len(scores) == 37
    assert scores.std().between(0.82, 1.2).all()
    assert scores.mean().abs().max() < 0.5


@pytest.mark.parametrize(
    "experiment",
    [
        lambda: error_bars.coverage("t₅", 40, 1000, seed=0),
        lambda: error_bars.coverage("normal", 40, 200, seed=0, varied=True),
        lambda: beyond_means.medians("Cauchy", 60, 200, seed=0),
        lambda: beyond_means.own_measures("Cauchy", 60, 200, seed=0),
        lambda: error_bars.planned(40, seed=0),
        lambda: faults.kills(3, seed=0),
        faults.full_disk,
        faults.two_at_once,
        lambda: faults.parts(3, seed=0),
        lambda: solve.solved(solve.LIMITED, 10, seed=0),
        lambda: scale.large(2),
    ],
    ids=[
        "coverage",
        "varied-truth",
        "medians",
        "own-measures",
        "planning",
        "kills",
        "full-disk",
        "two-at-once",
        "parts",
        "solve",
        "scale",
    ],
)
def test_every_promise_is_kept(experiment):
    assert experiment().broken == []
