"""A default check of a whole law, beside its draws alone. It may take five times as long."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import bothways as bw
from bothways.checks.sampling import CHUNK_DRAWS
from bothways.runner import chunk_sizes

WORDS, EVEN = np.array([f"word {k}" for k in range(100)]), np.full(100, 0.01)

SAMPLERS = {
    "normal": (stats.norm(), lambda rng, n: rng.normal(size=n)),
    "gamma": (stats.gamma(2.5), lambda rng, n: rng.gamma(2.5, size=n)),
    "Poisson": (stats.poisson(3), lambda rng, n: rng.poisson(3, n)),
    "bare uniform": (stats.uniform(), lambda rng, n: rng.random(n)),
    "orders of 6": (
        dict.fromkeys(permutations(range(6)), 1 / 720),
        lambda rng, n: rng.permuted(np.tile(np.arange(6), (n, 1)), axis=1),
    ),
    "100 words": (dict.fromkeys(WORDS.tolist(), 0.01), lambda rng, n: rng.choice(WORDS, n, p=EVEN)),
}


def checked(name):
    return bw.check_distribution(*SAMPLERS[name], rng=0, jobs=1)


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_law_check(timed, name):
    assert timed(lambda: checked(name), work=f"check_distribution, {name}")


@pytest.mark.parametrize("name", SAMPLERS)
def test_its_draws_alone(timed, name):
    (_, draw), count, rng = SAMPLERS[name], checked(name).draws, np.random.default_rng(0)

    def drawn():
        return sum(len(draw(rng, size)) for size in chunk_sizes(count, CHUNK_DRAWS))

    assert (
        timed(drawn, work=f"check_distribution, {name}", by="its draws alone", target=0.2) == count
    )
