"""Cross-validation of simulated training sets, by a real refit for every fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.inputs import Array, Matrix
from bothways.results import Estimate
from bothways.results.display import Tabular, frame
from bothways.runner import Seed, Stream, chunk_sizes
from bothways.sims import sampling
from bothways.sims.models import WORK_CELLS
from bothways.sims.simulation import Simulation, by_fit
from bothways.spec import Problem, RandomDesign, UndeterminedFit, require_problem
from bothways.spec.folds import Fold, given_folds, require_renumberable

if TYPE_CHECKING:
    import pandas as pd

MAX_KEPT = 10**8
"""On the fold errors that one record keeps."""

_MEASURES = ("mse", "se", "test_error")


class FoldFits:
    """Models on the training rows of each fold. A fixed design's factorisations are kept."""

    def __init__(self, problem: Problem, models: Sequence[Any], folds: list[Fold]) -> None:
        self.folds, self.sizes = folds, np.array([len(fold.test) for fold in folds])
        for model in models:
            require_renumberable(model)
        self.wholes = [Simulation(problem, model) for model in models]
        try:
            self.parts = [[w.on_rows(f.train, len(folds)) for w in self.wholes] for f in folds]
        except UndeterminedFit as error:
            raise UndeterminedFit(f"In a training fold: {error}") from None

    def errors(self, rng: Generator, x: Array, y: Array) -> Array:
        """Each fold's mean squared error: (training sets, models, folds)."""
        errors = np.empty((len(self.folds), len(self.wholes), len(y) * y.shape[2]))
        for (train, test), parts, found in zip(self.folds, self.parts, errors, strict=True):
            seen, at = (x.take(train, axis=1), y.take(train, axis=1)), x.take(test, axis=1)
            for index, part in enumerate(parts):
                missed = part.predict(rng, *seen, at) - y.take(test, axis=1)
                found[index] = np.einsum("snr,snr->sr", missed, missed).ravel() / len(test)
        return errors.T

    def pooled(self, errors: Array) -> Array:
        return errors @ self.sizes / self.sizes.sum()

    def standard_errors(self, errors: Array) -> Array:
        """The customary one. Testing a row again brings no new data, so it counts once."""
        tested = len(np.unique(np.concatenate([fold.test for fold in self.folds])))
        spare = len(self.folds) * tested / self.sizes.sum() - 1
        spread = self.pooled((errors - self.pooled(errors)[..., None]) ** 2)
        return np.sqrt(spread / spare) if spare > 0 else spread * np.nan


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

    def to_frame(self) -> "pd.DataFrame":
        """One row per training set and model."""
        names = [repr(model) for model in self.models]
        return frame(
            [
                {"set": index, "model": names[column]}
                | {name: getattr(self, name)[index, column] for name in _MEASURES}
                for index, column in np.ndindex(self.mse.shape)
            ]
        )

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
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
    errors, tested = [], []
    most = min(fits.wholes[0].batch_size(points), WORK_CELLS // (test_rows * design.p))
    for count in chunk_sizes(sets, most):
        x, y = fits.wholes[0].training_sets(generator, count)
        errors.append(fits.errors(generator, x, y))
        tested.append(_test_errors(fits.wholes, generator, x, y, points, test_rows))
    each = np.concatenate(errors)
    return CrossValidationRecord(
        models, fits.pooled(each), fits.standard_errors(each), np.concatenate(tested), each
    )


def _test_errors(
    wholes: list[Simulation],
    rng: Generator,
    x: Array,
    y: Array,
    at: Matrix | RandomDesign,
    test_rows: int,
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
    middle = noise.mean(axis=2)
    scatter = np.einsum("smkr,smkr->smr", noise, noise) / repeats - middle**2
    middle += problem.mean(points)[..., None]
    losses = (scatter + (middle - whole.predict(rng, x, y, points)) ** 2 for whole in wholes)
    return np.column_stack([loss.mean(axis=1).ravel() for loss in losses])
