"""What a sweep shows of a model on its own training rows: its error there, and its df."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bothways import sims, theory
from bothways.analysis import fits
from bothways.analysis.held_out import Learner, predictions
from bothways.results import Estimate
from bothways.results.sweeps import Training
from bothways.runner import Stream
from bothways.sims.draws import Draw, in_batches
from bothways.sims.estimators import Refitter
from bothways.sims.simulation import Simulation
from bothways.spec import FixedDesign, Model, Problem, is_smoother
from bothways.spec.inputs import Indices, Vector

TRAINING_SETS = 16
"""A trace on random rows, or a training error on data, is the mean over this many sets."""

FREE_ROWS = 500
"""Up to this size the closed forms cost little beside a sweep, so it has them unasked."""


def of_problem(
    problem: Problem, model: Any, loss: str, asked: bool, *, rng: Stream, **options: Any
) -> Training:
    """The closed forms that exist and, if ``asked``, simulations. ``options`` go to those."""
    if problem.design.n > FREE_ROWS and not asked:
        return Training()
    known = isinstance(model, Model) or is_smoother(model)
    df = or_nan(lambda: _exact_df(problem, model, rng.child("designs"))) if known else math.nan
    if asked and math.isnan(df):
        df = or_nan(lambda: sims.degrees_of_freedom(problem, model, rng=rng, **options).value)
    exact = math.nan
    if known and loss == "squared":
        exact = or_nan(lambda: theory.training_error(problem, model))
    if not asked:
        return Training(df, exact)
    draw = (
        sims.draws.training_error(problem, model) if loss == "squared" else _slips(problem, model)
    )
    return Training(df, exact, sims.estimate(draw, rng=rng.child("training"), **options))


def _slips(problem: Problem, model: Any) -> Draw:
    """The share of its own training rows that a fit puts in the wrong class."""
    simulation = Simulation(problem, model, loss="zero-one")

    def batch(rng: np.random.Generator, sets: int) -> Vector:
        x, y = simulation.training_sets(rng, sets)
        return (simulation.predict(rng, x, y, x) != y).mean(axis=1).ravel()

    return in_batches(batch, simulation.batch_size())


def of_data(learner: Learner, units: int, asked: bool, stream: Stream) -> Training:
    """From training sets of ``units`` rows or groups. The error's interval is for this data set."""
    if not asked:
        return Training()
    data, rng = learner.data, stream.child("training").generator()
    sets = [
        np.flatnonzero(rng.permutation(data.units)[data.unit_of] < units)
        for _ in range(TRAINING_SETS)
    ]
    rng = stream.child("fits").generator()
    error = Estimate.mean_of(np.array([_own_loss(learner, rows, rng) for rows in sets]))
    if isinstance(learner.model, Refitter):
        return Training(error=error)
    traces = (theory.degrees_of_freedom(learner.model, data.x[rows]) for rows in sets)
    return Training(or_nan(lambda: sum(traces) / len(sets)), error=error)


def _exact_df(problem: Problem, model: Any, stream: Stream) -> float:
    """For a linear smoother the trace, and on a random design its mean over a few."""
    if not getattr(model, "linear", True):
        return theory.expected_df(problem, model)
    if isinstance(problem.design, FixedDesign):
        return theory.degrees_of_freedom(model, problem.design.x)
    designs = (sims.sample(problem, rng=stream.child(n))[0] for n in range(TRAINING_SETS))
    return sum(theory.degrees_of_freedom(model, x) for x in designs) / TRAINING_SETS


def _own_loss(learner: Learner, rows: Indices, rng: np.random.Generator) -> float:
    model, data = learner.model, learner.data
    y = data.y[rows]
    if isinstance(model, Refitter):
        x = data.features(rows, rows)
        with model.fitted(x, y, rng, finite=data.finite) as fitted:
            own = predictions(fitted, x, data.classes)
    else:
        own = fits.fit(model, data.x[rows], y).predict(data.x[rows])
    return float(np.mean((own - y) ** 2 if data.classes is None else own != y))


def or_nan(compute: Callable[[], float]) -> float:
    """The sweep has accepted the input, so a refusal is a formula's absence or its own limit."""
    try:
        return float(compute())
    except ValueError:
        return math.nan
