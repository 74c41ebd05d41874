"""Decompositions along a hyperparameter or the training size.

Every value sees the same draws or splits, so a curve's shape is not hidden by their noise.
"""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from difflib import get_close_matches
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone

from bothways import sims, theory
from bothways.analysis.decompositions import MIN_HALVINGS, decomposed
from bothways.analysis.held_out import Learner, prepared
from bothways.analysis.observations import Observations
from bothways.analysis.resampling import Task, rounds_for, training_units
from bothways.analysis.rings import Layout
from bothways.analysis.training import of_data, of_problem, or_nan
from bothways.results import Decomposition
from bothways.results.data_decompositions import Loss
from bothways.results.labels import parameter_label
from bothways.results.sweeps import Sweep
from bothways.runner import Seed, Stream
from bothways.spec import Ensemble, FixedDesign, Model, Problem, inputs, is_smoother

MAX_VALUES = 1000
TRAIN_SIZE = "train_size"


def sweep(
    problem: Problem,
    model: Any,
    parameter: str,
    values: Iterable[Any],
    *,
    at: Any,
    loss: Loss = "squared",
    training: bool = False,
    draws: int | None = None,
    rng: Seed = None,
    jobs: int | None = None,
) -> Sweep:
    """Run ``sims.decompose`` at each value of a parameter, and ``theory.decompose`` where it can.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model, or any object with ``fit`` and ``predict``.
        parameter: A field of a built-in model ("degree", "basis__knots"), a name that
            ``set_params`` takes ("ridge__alpha"), or "train_size", which fits the first rows of
            each training set.
        values: The values to try.
        at: The test inputs: a point, several, or a design.
        loss: "squared", or "zero-one" for the error rate on a problem with ``Bernoulli`` noise.
        training: Whether to simulate the training error too, and the degrees of freedom where
            they have no closed form. That takes up to three more fits for each draw.
        draws: The number of training sets, by default as in ``sims.decompose``.
        rng: A seed or a ``Generator``. Every value sees the same draws.
        jobs: The number of worker processes, or −1 for every core.

    Returns:
        A ``Sweep``.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x**2, bw.FixedDesign(range(-3, 4)), bw.Normal(sd=1))
        >>> bw.sweep(problem, bw.Polynomial(0), "degree", [0, 2, 5], at=[0, 3], rng=0).best
        2
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, not {problem!r}; for data, use sweep_data.")
    values, at = _listed(values), problem.test_inputs(at)
    settings: list[tuple[Any, int | None]]
    if parameter == TRAIN_SIZE:
        name = "train_size (at most the design's n)"
        settings = [(model, inputs.whole(name, v, least=1, most=problem.design.n)) for v in values]
    else:
        settings = [(varied(model, parameter, value), None) for value in values]
    options: dict[str, Any] = {"rng": Stream.of(rng), "jobs": jobs}
    if draws is not None:
        options["draws"] = draws
    found = [
        sims.decompose(problem, m, at, train_size=n, loss=loss, **options) for m, n in settings
    ]
    sized = [(_first_rows(problem, size), each) for each, size in settings]
    return Sweep(
        parameter,
        values,
        tuple(found),
        tuple(_exact(part, each, at, loss) for part, each in sized),
        tuple(of_problem(part, each, loss, training, **options) for part, each in sized),
        *_names(model, parameter),
        bayes_error=or_nan(lambda: theory.bayes_error(problem, at)) if loss != "squared" else None,
    )


def sweep_data(
    estimator: Any,
    X: Any,
    y: Any,
    parameter: str,
    values: Iterable[Any],
    loss: Loss = "squared",
    *,
    groups: Any = None,
    train_size: int | float | None = None,
    training: bool = False,
    rounds: int | None = None,
    halvings: int = MIN_HALVINGS,
    rng: Seed = None,
    jobs: int | None = None,
) -> Sweep:
    """Run ``decompose_data`` at each value of a parameter, on common splits.

    Args:
        estimator: A built-in model, or any object with ``fit`` and ``predict``.
        X: The features. Rows match by position.
        y: Numbers, or labels for a classifier.
        parameter: A field of a built-in model, a name that ``set_params`` takes, or "train_size".
        values: The values to try.
        loss: "squared", or "zero-one" for a classifier.
        groups: A label for each row. Rows with one label stay together, as copied rows do.
        train_size: A count or a share of the distinct rows or the groups, up to 0.4.
        training: Whether to measure the training error too, from 16 more fits at each value, and
            the degrees of freedom of a built-in model that is linear in y.
        rounds: Rounds of 105 fits at each value.
        halvings: Lengthens a round, as in ``decompose_data``.
        rng: A seed or a ``Generator``, for the splits and for the model's own randomness.
        jobs: The number of worker processes, or −1 for every core.

    Returns:
        A ``Sweep``, whose ``difference(first, second)`` is paired.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-1, 1, 100)
        >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
        >>> result = bw.sweep_data(bw.Polynomial(0), x, y, "degree", [1, 2], rounds=1, rng=0)
        >>> result.difference(1, 2).better
        'degree = 2'
    """
    values, model = _listed(values), prepared(estimator, X, loss)
    data = Observations.of(X, y, groups, loss, estimator)

    if parameter != TRAIN_SIZE:
        settings = [
            (prepared(varied(estimator, parameter, v), X, loss), train_size) for v in values
        ]
    elif train_size is None:
        settings = [(model, value) for value in values]
    else:
        raise ValueError("train_size is being swept, so it cannot also be set.")
    sized = [(Learner(m, data), training_units(size, data, paired=True)) for m, size in settings]
    tasks = [
        Task(learner, Layout.pairs(units), f"At {parameter} = {value}")
        for (learner, units), value in zip(sized, values, strict=True)
    ]
    stream = Stream.of(rng)
    results = tuple(decomposed(tasks, rounds_for(rounds, estimator), halvings, stream, jobs))
    own = tuple(of_data(learner, units, training, stream) for learner, units in sized)
    return Sweep(
        parameter, values, results, (None,) * len(values), own, *_names(estimator, parameter)
    )


def _names(model: Any, parameter: str) -> tuple[str, str]:
    last = model[-1] if hasattr(model, "steps") else model
    return parameter_label(parameter, model), type(last).__name__


def varied(model: Any, parameter: str, value: Any) -> Any:
    """A copy of ``model`` with one parameter changed."""
    if not isinstance(parameter, str):
        raise TypeError(f"parameter must be a name, like 'degree', not {parameter!r}.")
    names = parameter_names(model)
    if parameter not in names:
        nested = [name for name in names if name.endswith(f"__{parameter}")]
        nearest = nested or get_close_matches(parameter, [*names, TRAIN_SIZE], n=1)
        remedy = (
            f"did you mean {nearest[0]!r}?"
            if nearest
            else f"choose from {', '.join([*names, TRAIN_SIZE])}."
        )
        raise ValueError(f"{type(model).__name__} has no parameter {parameter!r}; {remedy}")
    if hasattr(model, "set_params"):
        return clone(model).set_params(**{parameter: value})
    field, _, inner = parameter.partition("__")
    changed = varied(getattr(model, field), inner, value) if inner else value
    if isinstance(model, Model):
        return model.replace(field, changed)
    return replace(model, **{field: changed})


def parameter_names(model: Any) -> list[str]:
    """What ``varied`` can change."""
    if isinstance(model, type):
        raise TypeError(f"Pass an instance, {model.__name__}(...), and not the class.")
    if hasattr(model, "set_params"):
        return list(model.get_params())
    if not is_dataclass(model) or isinstance(model, Ensemble):
        raise TypeError(
            f"{type(model).__name__} has no parameters to sweep. That needs a dataclass, or "
            "scikit-learn's get_params and set_params."
        )
    names = [field.name for field in fields(model) if field.init]
    parts = [name for name in names if isinstance(getattr(model, name), Model)]
    return names + [f"{n}__{inner}" for n in parts for inner in parameter_names(getattr(model, n))]


def _listed(values: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"values must be a list, like [1, 2, 4], not {values!r}.")
    listed = list(islice(values, MAX_VALUES + 1))
    if not 1 <= len(listed) <= MAX_VALUES:
        raise ValueError(f"A sweep takes between 1 and {MAX_VALUES:,} values.")
    return tuple(value.item() if isinstance(value, np.generic) else value for value in listed)


def _first_rows(problem: Problem, rows: int | None) -> Problem:
    """The problem whose training sets are the first ``rows`` of this one's."""
    if rows is None:
        return problem
    design: Any = problem.design
    noise = problem.noise
    if isinstance(noise.correlation, np.ndarray):
        noise = replace(noise, correlation=noise.correlation[:rows, :rows])
    if isinstance(design, FixedDesign):
        return Problem(problem.truth, FixedDesign(design.x[:rows]), noise)
    return Problem(problem.truth, replace(design, n=rows), noise)


def _exact(problem: Problem, model: Any, at: Any, loss: Loss) -> Decomposition[float] | None:
    if not (isinstance(model, Model) or is_smoother(model)):
        return None
    try:
        return theory.decompose(problem, model, at, loss=loss)
    except ValueError:
        # The simulation accepted the input, so this is a formula's absence or its own limit.
        return None
