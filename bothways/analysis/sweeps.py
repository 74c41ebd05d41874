"""Decompositions along a hyperparameter, the training size or the number of features.

Every value sees the same draws or splits, so a curve's shape is not hidden by their noise.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from difflib import get_close_matches
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from bothways import inputs, sims, theory
from bothways.analysis import decompositions
from bothways.analysis.decompositions import DataDecomposition, Difference, place_of
from bothways.analysis.observations import Learner, Observations, last_step
from bothways.analysis.resampling import ResamplingTask
from bothways.analysis.units import split_note
from bothways.inputs import Array, Vector
from bothways.results import Decomposition, Estimate, panels
from bothways.results.decompositions import TERMS, term_record
from bothways.results.display import DataFrame, TableText, Tabular, frame
from bothways.results.panels import TermCurve, Terms, parameter_label
from bothways.results.sections import Panel, scale_for
from bothways.runner import Seed, Stream
from bothways.sims.draws import Draw, of_training_sets
from bothways.sims.simulation import FirstFeatures, Simulation
from bothways.sims.tail_index import require_measurable
from bothways.spec import Ensemble, FixedDesign, GaussianDesign, Model, Normal, Problem, is_smoother
from bothways.spec.problems import Loss
from bothways.theory.random_designs import MAX_GAUSSIAN_FEATURES, linear_truth
from bothways.theory.smoother import is_linear

MAX_VALUES = 1000
TRAIN_SIZE, N_FEATURES = "train_size", "n_features"
TRAINING, BAYES = "training_error", "bayes_error"
_NO_DF = "They need a built-in model that is linear in y, or else a known truth with noise."

TRAINING_SETS = 16
"""A trace on random rows, or a training error on data, is the mean over this many sets."""

FREE_ROWS = 500
"""Up to this size the closed forms cost little beside a sweep, so it has them unasked."""


@dataclass(frozen=True)
class Training:
    """A model on its own training rows: its ``df``, and its ``exact`` and simulated ``error``."""

    df: float = math.nan
    exact: float = math.nan
    error: Estimate | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Tabular):
    """What ``sweep`` and ``sweep_data`` return: a decomposition at each value of a parameter.

    Attributes:
        parameter: The name of what was varied.
        values: Its values.
        results: The decomposition at each value.
        exact: The closed form at each value, or None where there is none, as on real data.
        training: At each value, the ``df`` and the ``exact`` and simulated training ``error``.
        label: The parameter in words, for a figure's axis.
        model: The name of the model's class, for a legend.
        bayes_error: With a known truth and zero-one loss, the least error rate of any classifier,
            or NaN where it has no closed form. Otherwise None.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x, bw.FixedDesign(range(5)), bw.Normal(sd=1))
        >>> result = bw.sweep(problem, bw.Polynomial(0), "degree", [0, 1], at=2, rng=0)
        >>> [round(exact.variance, 6) for exact in result.exact], result.curve("error").value.shape
        ([0.2, 0.2], (2,))
    """

    parameter: str
    values: tuple[Any, ...]
    results: tuple[Decomposition[Estimate] | DataDecomposition, ...]
    exact: tuple[Decomposition[float] | None, ...]
    training: tuple[Training, ...] = ()
    label: str = ""
    model: str = ""
    bayes_error: float | None = None

    @property
    def terms(self) -> list[str]:
        """The names of the terms that every value has."""
        measured = [result for result in self.results if isinstance(result, DataDecomposition)]
        terms = measured[0].terms if measured else TERMS
        common = [name for name in terms if all(name in result.terms for result in measured)]
        return common + [TRAINING] * any(each.error is not None for each in self.training)

    @property
    def df(self) -> Vector:
        """The degrees of freedom at each value, or NaN where they are not known."""
        return np.array([each.df for each in self.training] or [math.nan] * len(self.values))

    @property
    def best(self) -> Any:
        """The value with the lowest estimated error. Being the lowest, that estimate flatters."""
        return self.values[int(np.argmin(self.curve("error").value))]

    def curve(self, term: str) -> Estimate:
        """One term along the sweep, as an Estimate of arrays."""
        if term not in self.terms:
            raise ValueError(f"There is no term {term!r}; choose from {', '.join(self.terms)}.")
        return self._along(term)

    def _along(self, term: str) -> Estimate:
        return panels.stacked([self._found(place, term) for place in range(len(self.values))])

    def difference(self, first: Any, second: Any) -> Difference:
        """The terms at one of the ``values`` less those at another, paired."""
        places = [place_of(value, self.values, self.parameter) for value in (first, second)]
        one, other = (self.results[place] for place in places)
        names = [f"{self.parameter} = {_shown(self.values[place])}" for place in places]
        if isinstance(one, DataDecomposition) and isinstance(other, DataDecomposition):
            return decompositions.difference(one, other, *names)
        return Difference(names[0], names[1], **_simulated_gaps(one, other))

    def to_frame(self) -> DataFrame:
        """One row per value and term, with a column ``exact`` if any value has a closed form."""
        # A parameter that shared a column's name would overwrite it.
        taken = self.parameter in ("term", "value", "se", "low", "high", "exact")
        column = f"parameter_{self.parameter}" if taken else self.parameter
        records = [
            {column: value, **term_record(name, self._found(place, name))}
            | ({"exact": self._exact(place, name)} if any(self.exact) else {})
            for place, value in enumerate(self.values)
            for name in self.terms
        ]
        return frame(records)

    def panel(
        self,
        *,
        terms: Terms = None,
        x: str | None = None,
        training: bool = False,
        minimum: bool = False,
        simulated: bool = True,
    ) -> Panel:
        """The terms against the parameter. ``bw.plot`` describes the options."""
        extras = [TRAINING] if self.bayes_error is None else [TRAINING, BAYES]
        names = panels.chosen_terms(terms, self.terms, *extras)
        names += [TRAINING] * (training and TRAINING not in names)
        curves = [self._drawn(name, simulated) for name in names]
        along, label, ticks = self._axis(x)
        loss = self.results[0].loss
        series = panels.term_series(along, curves, loss, joined=not ticks)
        if minimum:
            _, exact, found = self._drawn("error", simulated)
            error = exact if found is None or not np.isnan(exact).any() else found.value
            series += panels.minimum_series(along, error, dot="error" in names)
        y_label, scale = panels.LABELS[loss].capitalize(), scale_for(along)
        return Panel(x_label=label, y_label=y_label, series=series, x_scale=scale, x_ticks=ticks)

    def _axis(self, x: str | None) -> tuple[Vector, str, list[str]]:
        """The positions of the values, the name of the axis, and names for what are not numbers."""
        if x not in (None, "df", self.parameter):
            raise ValueError(f"x must be 'df', or be left out for {self.parameter}, not {x!r}.")
        if x == "df" != self.parameter:
            if np.isnan(self.df).any():
                raise ValueError(
                    "This sweep does not have the degrees of freedom at every value. "
                    + (_NO_DF if TRAINING in self.terms else "Run it with training=True.")
                )
            return self.df, panels.DEGREES_OF_FREEDOM, []
        label = self.label or parameter_label(self.parameter)
        numbers = [v for v in self.values if isinstance(v, Real) and not isinstance(v, bool)]
        if len(numbers) == len(self.values) and all(map(math.isfinite, numbers)):
            return np.array(self.values, dtype=float), label, []
        return np.arange(len(self.values), dtype=float), label, list(map(_shown, self.values))

    def _drawn(self, term: str, simulated: bool) -> TermCurve:
        """What there is to draw of one term: its exact values, its estimates, or both."""
        if term == BAYES:
            if not math.isnan(level := self.bayes_error or 0.0):
                return TermCurve(term, np.full(len(self.values), level), None)
            return TermCurve(term, None, self._along(term))
        exact = np.array([self._exact(place, term) for place in range(len(self.values))])
        if simulated and term in self.terms:
            return TermCurve(term, exact, self.curve(term))
        if not np.isnan(exact).all():
            return TermCurve(term, exact, None)
        if term in self.terms:
            raise ValueError(f"This sweep has no exact {term} to draw; leave out simulated=False.")
        raise ValueError("This sweep does not have the training error. Run it with training=True.")

    def _found(self, place: int, term: str) -> Any:
        if term == TRAINING:
            return self.training[place].error
        return getattr(self.results[place], term)

    def _exact(self, place: int, term: str) -> float:
        if term == TRAINING:
            return self.training[place].exact if self.training else math.nan
        return getattr(self.exact[place], term, math.nan)

    def _table(self) -> TableText:
        rows = []
        for place, value in enumerate(self.values):
            rows.append([_shown(value), *(str(self._found(place, name)) for name in self.terms)])
            if self.exact[place]:
                exact = (self._exact(place, name) for name in self.terms)
                rows.append(["exact", *("" if math.isnan(e) else f"{e:.4g}" for e in exact)])
        rows += split_note(self.results[0])
        return [self.parameter, *self.terms], rows


def _simulated_gaps(one: Any, other: Any) -> dict[str, Any]:
    """The difference of each term between two simulations, paired by their blocks of draws.

    Both saw the same blocks, and the blocks are independent.
    """
    gaps, by_block = {}, one.by_block - other.by_block
    for name in ("bias2", "variance", "error"):
        ours, theirs = getattr(one, name), getattr(other, name)
        se = Estimate.mean_of(by_block[:, TERMS.index(name)]).se
        # Two ways to make one fit differ by rounding, and a wild fit leaves a term unbounded.
        se = max(se, 1e-10 * one.error.value) if math.isfinite(ours.se + theirs.se) else math.inf
        gaps[name] = Estimate.student(ours.value - theirs.value, se, len(by_block) - 1)
    return gaps


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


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
            ``set_params`` takes ("ridge__alpha"), "train_size", which fits the first rows of
            each training set, or "n_features", which fits its first columns.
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

    Notes:
        A training size is at most the design's ``n``, and a number of features at most its ``p``.
        The truth always has all the features, so those that a fit leaves out add to its bias. That
        is exact for a linear smoother on a fixed design. On independent Gaussian features it is
        exact for least squares and ridge, given a linear truth, ``Normal`` noise and such test rows
        as ``at``. A model's own parameter "n_features" comes first.

        With up to 500 rows, a sweep has the exact training error and degrees of freedom wherever
        they exist, even without ``training``.

        - For a model that is linear in y, the degrees of freedom are the trace of its smoother
          matrix, which on a random design is averaged over 16 designs. The training error is exact
          where ``theory.training_error`` has it.
        - For the lasso or the hard threshold on orthogonal columns, both are exact.
        - For any other model both are simulated, the degrees of freedom as Σ Cov(ŷᵢ, yᵢ)/σ². Under
          zero-one loss the training error is always simulated.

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
    elif parameter == N_FEATURES and not hasattr(model, N_FEATURES):
        settings = [(_first_features(problem, model, value), None) for value in values]
    else:
        settings = [(varied(model, parameter, value, N_FEATURES), None) for value in values]
    options: dict[str, Any] = {"rng": Stream.of(rng), "jobs": jobs}
    if draws is not None:
        options["draws"] = draws
    found, exact, own = [], [], []
    for each, size in settings:
        found.append(sims.decompose(problem, each, at, train_size=size, loss=loss, **options))
        part = problem if size is None else _first_rows(problem, size)
        part, each, points, unseen = _without_unseen_features(part, each, at)
        if terms := _closed_form(None, theory.decompose, part, each, points, loss=loss):
            terms = replace(terms, bias2=terms.bias2 + unseen, noise=terms.noise - unseen)
        exact.append(terms)
        own.append(_training_on_problem(part, each, loss, training, **options))
    try:
        bayes = None if loss == "squared" else theory.bayes_error(problem, at)
    except ValueError:
        bayes = math.nan
    names = _names(model, parameter)
    return Sweep(parameter, values, tuple(found), tuple(exact), tuple(own), *names, bayes)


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
    halvings: int = decompositions.MIN_HALVINGS,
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

    Notes:
        The training error and the degrees of freedom are means over 16 training sets. Their
        interval allows only for the choice of those sets, and not for having drawn this data set.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-1, 1, 100)
        >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
        >>> result = bw.sweep_data(bw.Polynomial(0), x, y, "degree", [1, 2], rounds=1, rng=0)
        >>> result.difference(1, 2).better
        'degree = 2'
    """
    values, stream = _listed(values), Stream.of(rng)
    if parameter == TRAIN_SIZE and train_size is not None:
        raise ValueError("train_size is being swept, so it cannot also be set.")
    # x is converted once, for the model as it was given, and all the values share it.
    given, tasks = Learner.of(estimator, Observations.of(X, y, groups, loss, estimator)), []
    for value in values:
        if parameter == TRAIN_SIZE:
            learner, size = given, value
        else:
            learner, size = given.with_model(varied(estimator, parameter, value), X), train_size
        tasks.append(decompositions.disjoint_task(learner, size, f"At {parameter} = {value}: "))
    repeats = decompositions.repeats_for([estimator], rounds, halvings)
    found = decompositions.decomposed(tasks, repeats, stream, jobs)
    own = tuple(_training_on_data(task, stream) if training else Training() for task in tasks)
    exact = (None,) * len(values)
    return Sweep(parameter, values, tuple(found), exact, own, *_names(estimator, parameter))


def _names(model: Any, parameter: str) -> tuple[str, str]:
    """What a figure calls the parameter and the model."""
    return parameter_label(parameter, model), type(last_step(model)).__name__


def varied(model: Any, parameter: str, value: Any, *others: str) -> Any:
    """A copy of ``model`` with one parameter changed. An error also suggests the ``others``."""
    if not isinstance(parameter, str):
        raise TypeError(f"parameter must be a name, like 'degree', not {parameter!r}.")
    names = parameter_names(model)
    if parameter not in names:
        nested = [name for name in names if name.endswith(f"__{parameter}")]
        nearest = nested or get_close_matches(parameter, [*names, TRAIN_SIZE, *others], n=1)
        remedy = (
            f"did you mean {nearest[0]!r}?"
            if nearest
            else f"choose from {', '.join([*names, TRAIN_SIZE, *others])}."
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
    """The names of the parameters that ``varied`` can change."""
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


def _first_rows(problem: Problem, rows: int) -> Problem:
    """The problem whose training sets are the first ``rows`` of this one's."""
    design: Any = problem.design
    noise = problem.noise
    if isinstance(noise.correlation, np.ndarray):
        noise = replace(noise, correlation=noise.correlation[:rows, :rows])
    if isinstance(design, FixedDesign):
        return Problem(problem.truth, FixedDesign(design.x[:rows]), noise)
    return Problem(problem.truth, replace(design, n=rows), noise)


class _SmootherOfFirstFeatures(FirstFeatures):
    """The weights that give ``theory`` such a model on any fixed design."""

    def weights(self, x: Array, at: Array) -> Array:
        x, at = (inputs.as_matrix(rows)[:, : self.count] for rows in (x, at))
        return theory.weights(self.model, x, at)


def _first_features(problem: Problem, model: Any, count: Any) -> FirstFeatures:
    design = problem.design
    count = inputs.whole("n_features (at most the design's p)", count, least=1, most=design.p)
    if not isinstance(design, FixedDesign):
        # Any features that have a density are about as often near singular as Gaussian ones.
        narrow = replace(problem, design=GaussianDesign(n=design.n, p=count))
        try:
            require_measurable(narrow, model, design.n)
        except ValueError as error:
            raise ValueError(f"At n_features = {count}: {error}") from None
    return (_SmootherOfFirstFeatures if is_linear(model) else FirstFeatures)(model, count)


def _without_unseen_features(
    problem: Problem, model: Any, at: Any
) -> tuple[Problem, Any, Any, float]:
    """A narrower problem, model and test design with the same fits, where there is one.

    Under a linear truth, independent Gaussian features that a fit does not see act on it exactly as
    Gaussian noise does. The fourth result is the variance of that noise, which is really bias².
    """
    design: Any = problem.design
    noise: Any = problem.noise
    standard = all(isinstance(each, GaussianDesign) and each.cov is None for each in (design, at))
    plain = isinstance(noise, Normal) and not callable(noise.sd) and noise.correlation is None
    known = isinstance(model, FirstFeatures) and standard and plain
    coef = linear_truth(problem, design) if known and design.p <= MAX_GAUSSIAN_FEATURES else None
    if coef is None:
        return problem, model, at, 0.0
    level, seen, rest = np.split(coef, [1, 1 + model.count])
    design, noise = replace(design, p=model.count), Normal(sd=math.hypot(noise.sd, *rest))
    return (
        Problem(lambda x: level + x @ seen, design, noise),
        model.model,
        design,
        float(rest @ rest),
    )


def _closed_form(
    default: Any, formula: Any, problem: Problem, model: Any, *args: Any, **options: Any
) -> Any:
    """What a function of ``theory`` gives, or the ``default`` where it has no answer.

    The simulation has accepted the input, so a refusal is a formula's absence or its own limit.
    """
    if isinstance(model, Model) or is_smoother(model):
        with suppress(ValueError):
            return formula(problem, model, *args, **options)
    return default


# A model on its own training rows: its error there, and its degrees of freedom.


def _training_on_problem(
    problem: Problem, model: Any, loss: Loss, asked: bool, *, rng: Stream, **options: Any
) -> Training:
    """The closed forms that exist and, if ``asked``, simulations, which take the ``options``."""
    if problem.design.n > FREE_ROWS and not asked:
        return Training()
    df = _closed_form(math.nan, _exact_df, problem, model, rng.child("designs"))
    squared = loss == "squared"
    exact = _closed_form(math.nan, theory.training_error, problem, model) if squared else math.nan
    if not asked:
        return Training(df, exact)
    if math.isnan(df):
        with suppress(ValueError):
            df = sims.degrees_of_freedom(problem, model, rng=rng, **options).value
    draw = (sims.draws.training_error if squared else _training_error_rate)(problem, model)
    return Training(df, exact, sims.estimate(draw, rng=rng.child("training"), **options))


def _training_error_rate(problem: Problem, model: Any) -> Draw:
    """Draws of the share of its own training rows that a fit puts in the wrong class."""
    simulation = Simulation(problem, model, loss="zero-one")

    def share_wrong(rng: np.random.Generator, x: Array, y: Array) -> Vector:
        return (simulation.predict(rng, x, y, x) != y).mean(axis=1).ravel()

    return of_training_sets(simulation, share_wrong)


def _exact_df(problem: Problem, model: Any, stream: Stream) -> float:
    """For a linear smoother the trace, and on a random design its mean over a few."""
    if not getattr(model, "linear", True):
        return theory.expected_df(problem, model)
    if isinstance(problem.design, FixedDesign):
        return theory.degrees_of_freedom(model, problem.design.x)
    designs = (sims.sample(problem, rng=stream.child(n))[0] for n in range(TRAINING_SETS))
    return sum(theory.degrees_of_freedom(model, x) for x in designs) / TRAINING_SETS


def _training_on_data(task: ResamplingTask, stream: Stream) -> Training:
    """From random training sets of the task's size. The error's interval is for this data set."""
    learner, data, rng = task.learner, task.learner.data, stream.child("training").generator()
    orders = (rng.permutation(data.units)[data.unit_of] for _ in range(TRAINING_SETS))
    sets = [np.flatnonzero(order < task.scheme.train) for order in orders]
    rng = stream.child("fits").generator()
    errors = [data.losses(learner.predict(rows, rows, rng), rows).mean() for rows in sets]
    df = math.nan
    if isinstance(model := learner.model, Model):
        with suppress(ValueError):
            df = sum(theory.degrees_of_freedom(model, data.x[rows]) for rows in sets) / len(sets)
    return Training(df, error=Estimate.mean_of(errors))
