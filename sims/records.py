"""Records of each simulated training set, for those who want the draws and not only a summary."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.folds import given_folds
from bothways.inputs import Array, Matrix, Vector
from bothways.results import Estimate
from bothways.results.display import DataFrame, NumberTable, TableText, Tabular, frame
from bothways.runner import Seed, Stream
from bothways.sims import sampling
from bothways.sims.draws import fitted_coefficients, of_training_sets
from bothways.sims.models import WORK_CELLS
from bothways.sims.simulation import FoldFits, Simulation, by_fit, mean_square
from bothways.spec import Model, Problem, require_problem

if TYPE_CHECKING:
    from bothways.results.panels import Terms
    from bothways.results.sections import Panel

MAX_SETS = 10**6
MAX_KEPT = 10**8
"""The most fold errors that one record keeps."""

_MEASURES = ("mse", "se", "test_error")


@dataclass(frozen=True, repr=False, eq=False)
class Replicates(NumberTable):
    """What ``replicate`` returns, with one row for each training set. It prints their means.

    Attributes:
        coef: Each fit's coefficients, intercept first.
        train_mse: Each fit's mean squared residual.
        prediction: Each fit's prediction at the test point.
        test_error: Each fit's own squared error there, averaged over fresh responses.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> list(bw.sims.replicate(problem, bw.Polynomial(1), at=5, sets=4, rng=0).to_frame())
        ['coef0', 'coef1', 'train_mse', 'prediction', 'test_error']
    """

    coef: Matrix
    train_mse: Vector
    prediction: Vector
    test_error: Vector

    def panel(self, terms: "Terms" = None) -> "Panel":
        """A histogram of the predictions, or of the columns ``terms``, such as "coef1"."""
        from bothways.results.panels import chosen_terms, density_panel

        columns, outlines = self._columns(), {}
        for name in chosen_terms(terms, ["prediction"], *columns):
            heights, edges = np.histogram(columns[name], "rice", density=True)
            x, y = edges.repeat(2), np.pad(heights.repeat(2), 1)
            outlines[name] = {"role": "trace", "x": x, "y": y, "low": 0 * y, "high": y}
        return density_panel("Simulated", outlines)

    def _columns(self) -> dict[str, Vector]:
        coef = {f"coef{place}": values for place, values in enumerate(self.coef.T)}
        return coef | {name: values for name, values in vars(self).items() if name != "coef"}

    def _table(self) -> TableText:
        return [f"over {len(self.coef):,} sets", "mean", "sd"], [
            [name, f"{values.mean():.4g}", f"{values.std(ddof=1):.4g}" if values[1:].size else ""]
            for name, values in self._columns().items()
        ]


def replicate(
    problem: Problem,
    model: Model,
    at: Any,
    *,
    sets: int = 1000,
    test_responses: int = 1000,
    rng: Seed = None,
) -> Replicates:
    """Fit a model to each of many training sets, and keep what every fit did.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model that has coefficients.
        at: The one point at which each fit is tested.
        sets: The number of training sets.
        test_responses: The fresh responses behind each fit's test error.
        rng: A seed or a NumPy ``Generator``. A seed gives the same data for every model.

    Returns:
        ``Replicates``, with each set's ``coef``, ``train_mse``, ``prediction`` and ``test_error``.

    Notes:
        At most 10⁶ sets are kept.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> bw.sims.replicate(problem, bw.Polynomial(1), at=5, sets=100, rng=0).coef.shape
        (100, 2)
    """
    simulation, generator = Simulation(problem, model), Stream.of(rng).generator()
    point = inputs.points("at", at, problem.design.p, problem.design.labels)[None]
    if point.shape[1] != 1:
        raise ValueError("at must be one point; sims.decompose takes several.")
    sets = inputs.whole("sets", sets, least=1, most=MAX_SETS)
    fresh = inputs.whole("test_responses", test_responses, least=1, most=MAX_SETS)

    def measure(rng: Generator, x: Array, y: Array) -> Matrix:
        fitted = simulation.predict(rng, x, y, np.hstack([x, point.repeat(len(x), axis=0)]))
        train_mse, prediction = mean_square(y - fitted[:, :-1]), fitted[:, -1].ravel()
        noise = sampling.fresh_errors(problem, point, rng, (1, fresh, len(prediction)))
        test_error = mean_square(problem.mean(point) + noise - prediction)
        return np.c_[by_fit(fitted_coefficients(model, x, y)).T, train_mse, prediction, test_error]

    most = min(simulation.batch_size(), MAX_SETS // fresh)
    table = of_training_sets(simulation, measure, most)(generator, sets)
    return Replicates(table[:, :-3], *table[:, -3:].T)


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidationRecord(Tabular):
    """What ``sims.cross_validation`` returns: a row for each training set, a column for each model.

    It prints the means over the training sets.

    Attributes:
        models: The models.
        mse: The cross-validated error, pooled over the held-out rows.
        se: Its customary standard error, as in ``cross_validate``; NaN with one fold.
        test_error: The error of that training set's own fit to all its rows, on fresh responses.
        fold_mse: Each fold's error, shaped (sets, models, folds).

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> problem = bw.Problem(np.sin, bw.UniformDesign(0, 3, n=20), bw.Normal(sd=1))
        >>> bw.sims.cross_validation(problem, [bw.Ridge(1)], 5, sets=8, rng=0).fold_mse.shape
        (8, 1, 5)
    """

    models: tuple[Any, ...]
    mse: Matrix
    se: Matrix
    test_error: Matrix
    fold_mse: Array

    def to_frame(self) -> DataFrame:
        """One row per training set and model."""
        names = [repr(model) for model in self.models]
        labels = [{"set": index, "model": name} for index in range(len(self.mse)) for name in names]
        return frame(labels).assign(**{name: getattr(self, name).ravel() for name in _MEASURES})

    def panel(self) -> "Panel":
        """Each training set's cross-validated error against the test error that it estimates."""
        from bothways.results.sections import Panel, Series

        ends = [self.test_error.min(), self.test_error.max()]
        series = [Series(role="limit", x=ends, y=ends, label="Equal", group=6)]
        for place, model in enumerate(self.models):
            x, y = self.test_error[:, place], self.mse[:, place]
            series.append(Series(role="data", x=x, y=y, label=repr(model), group=place + 1))
        return Panel(x_label="Test error", y_label="Cross-validated error", series=series)

    def _table(self) -> TableText:
        columns = [getattr(self, name) for name in _MEASURES]
        means = [Estimate.mean_of(each) if len(each) > 1 else each[0] for each in columns]
        return ["model", *(f"mean {name}" for name in _MEASURES)], [
            [repr(model), *("" if np.isnan(float(m[index])) else f"{m[index]}" for m in means)]
            for index, model in enumerate(self.models)
        ]


def cross_validation(
    problem: Problem,
    models: Any,
    folds: Any = 10,
    *,
    at: Any = None,
    sets: int = 1000,
    test_rows: int = 1024,
    groups: Any = None,
    seed: int = 0,
    rng: Seed = None,
) -> CrossValidationRecord:
    """Cross-validate models on each of many training sets, and test each set's own fits.

    The record shows how often ± 2 se covers the test error, and how far the lowest of several
    cross-validated errors flatters its model.

    Args:
        problem: The problem that the training sets come from.
        models: A list of built-in models or regressors, or one. They share the sets and folds.
        folds: As in ``theory.cross_validation``. They are the same for every training set.
        at: Where the fits are tested: points or a design, by default the problem's own.
        sets: The number of training sets.
        test_rows: The least number of fresh responses in each test error.
        groups: A label for each row. A count and "loo" keep each group in one fold.
        seed: The seed of the folds, as in ``theory.cross_validation``.
        rng: A seed or a NumPy ``Generator`` for the data.

    Returns:
        A ``CrossValidationRecord``, with ``mse``, ``se``, ``test_error`` and ``fold_mse``.

    Notes:
        One fold, such as ``[range(10)]``, is a hold-out. The record keeps at most 10⁸ fold errors.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x, bw.UniformDesign(0, 1, n=30), bw.Normal(sd=1))
        >>> models = [bw.Polynomial(0), bw.Polynomial(1)]
        >>> record = bw.sims.cross_validation(problem, models, 5, rng=0)
        >>> bool(record.mse.min(axis=1).mean() < record.mse.mean(axis=0).min())
        True
    """
    design, generator = require_problem(problem).design, Stream.of(rng).generator()
    models = tuple(models) if isinstance(models, list | tuple) else (models,)
    inputs.whole("the number of models", len(models), least=1)
    points = problem.test_inputs(design if at is None else at)
    fits = FoldFits(problem, models, given_folds(design, folds, groups, seed))
    sets = inputs.whole("sets", sets, least=1, most=MAX_KEPT // (len(models) * len(fits.folds)))
    test_rows = inputs.whole("test_rows", test_rows, least=1, most=10**6)

    def measure(rng: Generator, x: Array, y: Array) -> Array:
        fold_mse = fits.errors(rng, x, y)
        return np.dstack([fold_mse, _test_errors(fits.wholes, rng, x, y, points, test_rows)])

    most = min(fits.wholes[0].batch_size(points), WORK_CELLS // (test_rows * design.p))
    table = of_training_sets(fits.wholes[0], measure, most)(generator, sets)
    each, test = table[..., :-1], table[..., -1]
    return CrossValidationRecord(models, fits.pooled(each), fits.standard_errors(each), test, each)


def _test_errors(
    wholes: list[Simulation], rng: Generator, x: Array, y: Array, at: Any, test_rows: int
) -> Matrix:
    """(training sets, models), on test responses that the models share."""
    problem = wholes[0].problem
    if isinstance(at, np.ndarray):
        points = at[None]
    else:
        y = by_fit(y).T[..., None]
        points = sampling.random_rows(at, rng, len(y), test_rows)
    sets, m, responses = len(y), points.shape[1], y.shape[2]
    repeats = -(-test_rows // m)
    noise = sampling.fresh_errors(problem, points, rng, (sets, m, repeats * responses))
    noise = noise.reshape(sets, m, repeats, responses)
    # A mean squared error is the responses' own scatter, plus the squared miss of their mean.
    middle = noise.mean(axis=2)
    scatter = np.einsum("smkr,smkr->smr", noise, noise) / repeats - middle**2
    middle += problem.mean(points)[..., None]
    losses = (scatter + (middle - whole.predict(rng, x, y, points)) ** 2 for whole in wholes)
    return np.column_stack([loss.mean(axis=1).ravel() for loss in losses])
