"""Every family of linear smoother on one problem, compared by degrees of freedom."""

from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import sims, theory
from bothways.sims import draws
from bothways.spec import CubicSpline, Model, Problem
from bothways.studies import Calls, Claim, Measurement, wording
from bothways.studies.smoothers import article
from bothways.studies.smoothers.settings import Smoothers
from bothways.studies.tolerances import FIRST_LOOK, decomposition_claim


def claims(settings: Smoothers, rng: Generator) -> Calls:
    x, errors = settings.inputs(), {}
    problem = settings.problem(x)
    for name, model in settings.models.items():
        yield (terms := decomposition_claim(name, problem, model, x))
        errors[name] = terms.exact[-1]
        df, draw = theory.degrees_of_freedom(model, x), draws.degrees_of_freedom(problem, model)
        yield Claim(f"{name}/df", df, draw, rtol=0.05, min_draws=FIRST_LOOK)
    best = settings.models[min(errors, key=lambda name: errors[name])]
    yield Measurement("one-set", _one_set, problem, best)

    # The estimates of the test error from one data set are checked on a spline with 8 knots.
    model = CubicSpline(np.linspace(0, 1, 10)[1:-1].tolist())
    training = draws.training_error(problem, model)
    unused = 1 - draws.hat_trace(model, x) / len(x)
    gcv = draws.independent(lambda rng, n: training(rng, n) / unused**2)
    for name, formula, draw in (
        ("train-error", theory.training_error, training),
        ("optimism", theory.optimism, draws.optimism(problem, model)),
        ("cp", theory.expected_cp, draws.in_sample_error(problem, model)),
        ("gcv", theory.expected_gcv, gcv),
        ("leave-one-out", theory.expected_leave_one_out, draws.leave_one_out(problem, model)),
    ):
        exact = formula(problem, model)
        yield Claim(f"estimates/{name}", exact, draw, rtol=0.02, min_draws=FIRST_LOOK)


def _one_set(problem: Problem, model: Model, rng: Generator) -> dict[str, Any]:
    (x, y), grid = sims.sample(problem, rng=rng), np.linspace(0, 1, 400)
    curve = sims.predict(model, x, y, grid)
    return {"x": x, "y": y, "grid": grid, "curve": curve, "model": repr(model)}


STUDY = wording.study("smoothers", Smoothers, claims, article)
