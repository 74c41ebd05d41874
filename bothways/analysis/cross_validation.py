"""Cross-validation. Whatever a model learns from data, it learns inside each training fold."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from bothways import theory
from bothways.analysis.fits import fit
from bothways.results.validations import CrossValidation
from bothways.runner import Seed, Stream, one_thread
from bothways.sims.estimators import Refitter
from bothways.sims.fitting import WORK_CELLS
from bothways.sims.folds import Folds, nested_errors, piecewise_predictions
from bothways.sims.subsets import Whitened, whiten
from bothways.spec import (
    CubicSpline,
    Ensemble,
    Model,
    NaturalSpline,
    Polynomial,
    Step,
    UndeterminedFit,
    inputs,
    is_smoother,
    require_shape,
)
from bothways.spec.inputs import Indices, Vector

FOLDS_AT_ONCE = 256


def cross_validate(
    model: Any, x: Any, y: Any, folds: Any = 10, *, groups: Any = None, rng: Seed = None
) -> CrossValidation:
    """The cross-validated squared error of a built-in model, a smoother or any regressor.

    ``folds`` is a count, "loo" or a scikit-learn splitter, which is given ``groups``. A count
    deals the rows at random, and one seed deals them alike for every model.
    """
    (result,) = cross_validate_all([model], x, y, folds, rng, groups=groups)
    if isinstance(result, UndeterminedFit):
        raise result
    return result


def cross_validate_all(
    models: Sequence[Any], x: Any, y: Any, folds: Any = 10, rng: Seed = None, *, groups: Any = None
) -> list[CrossValidation | UndeterminedFit]:
    """Cross-validate several models on the same folds, sharing work between them.

    A model that some training fold does not determine has that error in its place.
    """
    if groups is not None and not hasattr(folds, "get_n_splits"):
        raise ValueError("groups needs a splitter that uses them, such as folds=GroupKFold(5).")
    if folds != "loo" and any(isinstance(model, Ensemble) for model in models):
        raise TypeError("An Ensemble names fixed rows, which folds would renumber; use 'loo'.")
    stream = Stream.of(rng)
    data = _Data(models, x, y, stream)
    results: dict[int, CrossValidation | UndeterminedFit] = {}
    with one_thread():
        if leave_one_out := folds == "loo":
            results = {i: data.shortcut(m) for i, m in enumerate(models) if _is_linear(m)}
        errors: dict[int, list[Vector]] = {i: [] for i in range(len(models)) if i not in results}
        sizes: list[int] = []
        for batch in _splits(len(data.y) if leave_one_out else folds, data, groups, stream):
            if not errors:
                break
            sizes += map(len, batch.tests)
            for index, outcome in data.errors(list(errors), batch).items():
                if isinstance(outcome, UndeterminedFit):
                    results[index] = outcome
                    del errors[index]
                else:
                    errors[index].append(outcome)
    for index, parts in errors.items():
        results[index] = _pooled(models[index], np.concatenate(parts), np.array(sizes))
    return [results[index] for index in range(len(models))]


class _Data:
    """One data set, and what the fits to its folds can share."""

    def __init__(self, models: Sequence[Any], x: Any, y: Any, stream: Stream) -> None:
        self.models, self.stream = models, stream
        # A pipeline may pick a frame's columns by name, or encode its text.
        as_frame = hasattr(x, "columns") and not any(map(_is_linear, models))
        self.x = x if as_frame else inputs.features("x", x)
        self.y = inputs.response("y", y, len(self.x))
        if len(self.y) < 2:
            raise ValueError("Cross-validation needs at least 2 rows.")
        self.matrix = self.x if as_frame else inputs.as_matrix(self.x)
        for model in models:
            if isinstance(model, Model):
                with suppress(UndeterminedFit):
                    require_shape(model, *self.matrix.shape)
        self.shared = self._share()

    def _share(self) -> list[tuple[Whitened, dict[int, int | None]]]:
        """Each factorisation, and the rank that each model takes from it."""
        shared: list[tuple[Whitened, dict[int, int | None]]] = []
        degrees = {i: m.degree for i, m in enumerate(self.models) if isinstance(m, Polynomial)}
        for top in sorted(set(degrees.values()), reverse=True):
            with suppress(UndeterminedFit):
                whitened = whiten(Polynomial(top), self.matrix, self.y)
                if whitened and whitened.inverse.in_order:
                    shared.append((whitened, {i: d + 1 for i, d in degrees.items() if d <= top}))
                    break
        for index, model in enumerate(self.models):
            if isinstance(model, Model) and index not in degrees:
                with suppress(UndeterminedFit):
                    if whitened := whiten(model, self.matrix, self.y):
                        shared.append((whitened, {index: None}))
        return shared

    def shortcut(self, model: Any) -> CrossValidation | UndeterminedFit:
        try:
            residuals = theory.leave_one_out(model, self.x, self.y)
        except UndeterminedFit as error:
            return error
        return _pooled(model, residuals**2, np.ones(len(residuals)))

    def errors(self, indices: list[int], folds: Folds) -> dict[int, Vector | UndeterminedFit]:
        """Each model's sums of squared errors: from shared work, or else by refitting."""
        sums = {index: np.full(len(folds.tests), np.nan) for index in indices}
        for whitened, ranks in self.shared:
            shared = nested_errors(whitened, folds, list(ranks.values()))
            sums |= {index: row for index, row in zip(ranks, shared, strict=True) if index in sums}
        failed: dict[int, UndeterminedFit] = {}
        for fold in np.flatnonzero(np.isnan(list(sums.values())).any(axis=0)).tolist():
            train, test = folds.train(fold), folds.tests[fold]
            if isinstance(self.x, np.ndarray) and self.matrix.shape[1] == 1:
                ordered = train[np.argsort(self.matrix[train, 0])]
            else:
                ordered = train
            for index in indices:
                if index not in failed and np.isnan(sums[index][fold]):
                    try:
                        predicted = self._refit(self.models[index], train, ordered, test)
                    except UndeterminedFit as error:
                        failed[index] = UndeterminedFit(f"In a training fold: {error}")
                    else:
                        sums[index][fold] = np.sum((self.y[test] - predicted) ** 2)
        return {**sums, **failed}

    def _refit(self, model: Any, train: Indices, ordered: Indices, test: Indices) -> Vector:
        if isinstance(model, Step | CubicSpline | NaturalSpline):
            x = self.matrix[:, 0]
            predicted = piecewise_predictions(model, x[ordered], self.y[ordered], x[test])
            if predicted is not None:
                return predicted
        if _is_linear(model):
            return fit(model, self.x[train], self.y[train]).predict(self.x[test])
        rows = getattr(self.matrix, "iloc", self.matrix)
        rng = self.stream.child("fit", test[0], len(train)).generator()
        return Refitter(model).fit_predict(rows[train], self.y[train], rows[test], rng)


def _is_linear(model: Any) -> bool:
    return isinstance(model, Model) or is_smoother(model)


def _splits(folds: Any, data: _Data, groups: Any, stream: Stream) -> Iterator[Folds]:
    """The splits, a batch at a time so that many folds take no more memory than a few."""
    rows = len(data.y)
    if isinstance(folds, Integral):
        count = inputs.whole(f"folds (for {rows:,} rows)", folds, least=2, most=rows)
        tests = np.array_split(stream.child("folds").generator().permutation(rows), count)
        for start in range(0, count, FOLDS_AT_ONCE):
            yield Folds(rows, tests[start : start + FOLDS_AT_ONCE])
        return
    if not hasattr(folds, "get_n_splits"):
        raise ValueError(f"folds must be a count, 'loo' or a scikit-learn splitter, not {folds!r}.")
    trains: list[Indices] = []
    tests = []
    for train, test in folds.split(data.matrix, data.y, groups):
        if len(tests) == FOLDS_AT_ONCE or len(tests) * rows > WORK_CELLS:
            yield Folds(rows, tests, trains)
            tests, trains = [], []
        tests.append(test)
        trains.append(train)
    yield Folds(rows, tests, trains)


def _pooled(model: Any, sums: Vector, sizes: Vector) -> CrossValidation:
    if len(sums) < 2:
        raise ValueError("The splitter must make at least 2 splits, for a standard error.")
    mse, fold_mse = sums.sum() / sizes.sum(), sums / sizes
    spread = sizes @ (fold_mse - mse) ** 2 / sizes.sum()
    return CrossValidation(model, float(mse), float(np.sqrt(spread / (len(sums) - 1))), fold_mse)
