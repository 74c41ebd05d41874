"""A description holds no arithmetic, so a slip in what one side derives from it is refuted."""

import numpy as np
import pytest

import bothways as bw
from bothways import sims, theory
from tests.both_ways.kinds import assert_agrees, assert_terms_agree

# The rows are few and unevenly spaced, so one more neighbour moves the variance well past 4%.
DESIGN = bw.FixedDesign(np.sqrt(np.arange(12)))


@pytest.mark.parametrize("model", [bw.LocalRegression(0.4), bw.NearestNeighbors(3)], ids=repr)
def test_both_sides_count_the_same_neighbours(model):
    assert_terms_agree(bw.Problem(np.sin, DESIGN, bw.Normal(sd=1)), model, DESIGN)


def test_the_covariance_of_labels_with_their_fit_gives_its_trace():
    problem, line = bw.Problem(lambda x: 0.3 + x / 8, DESIGN, bw.Bernoulli()), bw.Polynomial(1)
    draw = sims.draws.degrees_of_freedom(problem, line)
    assert_agrees(theory.degrees_of_freedom(line, DESIGN.x), draw, rtol=0.04)
