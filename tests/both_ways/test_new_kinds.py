"""A kind works everywhere once each side's table has it, and is refused by name until then."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings

import bothways as bw
from bothways import sims, spec, strategies, theory
from bothways.sims.models import FITS, Fits
from bothways.sims.sampling import LAWS
from bothways.theory.decomposition import NON_LINEAR, Predictions
from bothways.theory.smoother import SMOOTHERS
from tests.both_ways.catalogue.decompositions import terms

X = np.linspace(0, 1, 30)
FLAT = bw.Problem(lambda x: 0, bw.FixedDesign(X), bw.Uniform(sd=3**-0.5))


@dataclass(frozen=True, repr=False)
class Ranked(spec.Model):
    """Predicts the k-th smallest response, so it is not linear in y."""

    k: int

    @classmethod
    def typical(cls, rows, columns, reach):
        return {"k": range(1, rows + 1)}


class RankedFits(Fits):
    def predict(self, y, at):
        return np.sort(y, axis=1)[:, [self.model.k - 1]].repeat(at.shape[1], axis=1)


def ranked_uniform(problem, model):
    """The k-th smallest of n uniform values on [−1, 1] is a stretched Beta(k, n + 1 − k)."""
    share = model.k / (problem.design.n + 1)
    variance = 4 * share * (1 - share) / (problem.design.n + 2)
    return Predictions(
        lambda at: np.full(len(at), 2 * share - 1), lambda at: np.full(len(at), variance), X
    )


@pytest.fixture
def simulated(monkeypatch):
    monkeypatch.setitem(FITS, Ranked, RankedFits)


def test_every_built_in_model_is_in_the_tables_that_it_claims():
    assert set(FITS) == {getattr(bw, kind.__name__) for kind in strategies.KINDS}
    assert set(SMOOTHERS) == {*strategies.EXACT_KINDS, bw.Bagged}


def test_a_model_in_no_table_is_refused_by_name():
    with pytest.raises(TypeError, match="cannot fit the model Ranked"):
        sims.decompose(FLAT, Ranked(2), 0.5)
    with pytest.raises(theory.NoClosedForm, match="Ranked"):
        theory.decompose(FLAT, Ranked(2), 0.5)
    with pytest.raises(theory.NoClosedForm, match="not linear in y"):
        theory.degrees_of_freedom(bw.Ensemble(Ranked(2), [[0, 1]]), X)


def test_a_model_without_a_closed_form_is_simulated_alone_and_in_an_ensemble(simulated):
    assert sims.predict(Ranked(1), X, X + 2, 0.5) == 2
    assert sims.predict(bw.Ensemble(Ranked(1), [[0, 5], [29, 29]]), X, X, 0) == 0.5


@settings(max_examples=5)
@given(strategies.cases([Ranked]))
def test_strategies_draw_a_new_model_from_its_description(case):
    assert 1 <= case[1].k <= case[0].design.n


def test_a_model_that_is_not_linear_may_still_have_a_closed_form(simulated, monkeypatch):
    monkeypatch.setitem(NON_LINEAR, Ranked, ranked_uniform)
    terms(theory.decompose, FLAT, Ranked(10), bw.UniformDesign(0, 1, n=1)).verify()


def test_a_noise_of_ones_own_has_its_own_law_or_none(monkeypatch):
    class Coin(spec.Noise):
        pass

    problem = bw.Problem(FLAT.truth, FLAT.design, Coin(sd=2))
    with pytest.raises(TypeError, match="cannot draw Coin"):
        sims.sample(problem)
    monkeypatch.setitem(LAWS, Coin, lambda _, rng, shape: rng.choice([-1.0, 1.0], shape))
    assert set(sims.sample(problem, rng=0)[1]) == {-2, 2}


def test_a_design_of_ones_own_is_refused_by_name_on_both_sides():
    class Circle(spec.RandomDesign):
        n, p = 20, 1

    problem = bw.Problem(np.sin, Circle(), bw.Normal(sd=1))
    for side in (theory, sims):
        for model in (bw.Polynomial(0), bw.Polynomial(1)):
            with pytest.raises((TypeError, theory.NoClosedForm), match="Circle"):
                side.decompose(problem, model, 0)


@pytest.mark.parametrize("parent", [*strategies.KINDS, bw.Normal, bw.StudentT, bw.UniformDesign])
def test_a_subclass_of_a_built_in_kind_is_never_taken_for_its_parent(parent):
    with pytest.raises(TypeError, match=f"Mine derives from {parent.__name__}"):
        type("Mine", (parent,), {})()
