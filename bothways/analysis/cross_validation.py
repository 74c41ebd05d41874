"""Cross-validation. Whatever a model learns from data, it learns inside each training fold."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, cast

import numpy as np

from bothways import theory
from bothways.analysis.copied_folds import without_copies
from bothways.analysis.encoding import for_table, numeric
from bothways.analysis.fits import fit
from bothways.analysis.fold_differences import FoldDifferences, fold_se
from bothways.analysis.held_out import Learner, predictions, require_loss
from bothways.analysis.observations import Observations, require_renumberable
from bothways.analysis.splits import held_out, is_splitter, splits
from bothways.results.validations import CrossValidation, CrossValidations
from bothways.runner import Seed, Stream, one_thread
from bothways.sims.estimators import Refitter
from bothways.sims.folds import Splits, nested_errors, shared_factorisations, sorted_predictions
from bothways.spec import Model, UndeterminedFit, inputs, is_smoother, require_shape
from bothways.spec.inputs import Indices, Vector
from bothways.spec.problems import Loss
from bothways.theory.models import is_linear


def cross_validate(
    model: Any,
    x: Any,
    y: Any,
    folds: Any = 10,
    *,
    loss: Loss = "squared",
    groups: Any = None,
    rng: Seed = None,
) -> CrossValidation:
    """Estimate a model's error by holding out each fold of rows in turn.

    Args:
        model: A built-in model, a smoother, or any object with ``fit`` and ``predict``.
        x: The features, in any form that the model takes. Rows match by position.
        y: Numbers, or labels for a classifier.
        folds: A count, "loo" or a scikit-learn splitter. A count deals the rows, or the groups,
            at random, and one seed deals them alike for every model.
        loss: "squared", or "zero-one" for a classifier.
        groups: A label for each row. Rows with one label stay together, as copied rows do.
            Without groups or a splitter, a time series is dealt in blocks of time.
        rng: A seed or a ``Generator``, for the folds and for the model's own randomness.

    Returns:
        A ``CrossValidation``, with the pooled error as ``mse``.

    Example:
        >>> import bothways as bw
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> x, y = [1, 2, 3, 7, 8, 9], ["low"] * 3 + ["high"] * 3
        >>> bw.cross_validate(DecisionTreeClassifier(), x, y, "loo", loss="zero-one").error
        0.0
    """
    (result,) = cross_validate_all([model], x, y, folds, rng, loss=loss, groups=groups)
    if isinstance(result, UndeterminedFit):
        raise result
    return result


def cross_validate_all(
    models: Sequence[Any],
    x: Any,
    y: Any,
    folds: Any = 10,
    rng: Seed = None,
    *,
    loss: Loss = "squared",
    groups: Any = None,
) -> CrossValidations:
    """Cross-validate several models on the same folds, sharing work between them.

    Args:
        models: A list of models, each as in ``cross_validate``.
        x: The features. Rows match by position.
        y: Numbers, or labels for classifiers.
        folds: A count, "loo" or a scikit-learn splitter.
        rng: A seed or a ``Generator``, for the folds and for the models' own randomness.
        loss: "squared", or "zero-one" for classifiers.
        groups: A label for each row. Rows with one label stay together, as copied rows do.

    Returns:
        A ``CrossValidations``: a list of the results, whose ``difference`` is paired. A model
        that some training fold does not determine has that error in its place.

    Example:
        >>> import bothways as bw
        >>> models = [bw.Polynomial(1), bw.Polynomial(5)]
        >>> line, quintic = bw.cross_validate_all(models, range(5), [1, 3, 5, 7, 9], "loo")
        >>> round(line.mse, 9), type(quintic).__name__
        (0.0, 'UndeterminedFit')
    """
    if isinstance(models, Mapping):
        raise TypeError("models must be a list; compare takes them by name.")
    models = list(models)
    for model in models:
        require_loss(model, loss)
    stream = Stream.of(rng)
    candidates = _Candidates(models, x, y, loss, groups, stream, in_blocks=not is_splitter(folds))
    data, tests = candidates.data, None
    with one_thread():
        if folds == "loo":
            sums, sizes = candidates.leave_one_out()
            passes = 1.0
        else:
            everyone = range(len(models))
            sums, tests = candidates.errors(everyone, splits(folds, data, groups, stream))
            if all(np.array_equal(test, tests[0]) for test in tests[1:]):
                raise ValueError("The splitter must make 2 different splits, for a standard error.")
            sizes = np.array([len(test) for test in tests])
            passes = sizes.sum() / np.count_nonzero(np.bincount(np.concatenate(tests)))
    outcomes = [
        outcome
        if isinstance(outcome := sums[index], UndeterminedFit)
        else _pooled(model, outcome, sizes, passes, tests and tuple(tests), data)
        for index, model in enumerate(models)
    ]
    learners = {
        outcome: Learner(
            candidates.refitters.get(index, candidates.models[index]),
            form,
        )
        for index, (outcome, form) in enumerate(zip(outcomes, candidates.forms, strict=True))
        if isinstance(outcome, CrossValidation)
    }
    return CrossValidations(outcomes, models, FoldDifferences(learners, sizes, passes, stream))


_Sums = dict[int, Vector | UndeterminedFit]
"""By each model's position, the sum of the losses in each fold."""


class _Candidates:
    """Some models on one data set, and what their fits to its folds can share."""

    def __init__(
        self,
        models: Sequence[Any],
        x: Any,
        y: Any,
        loss: Loss,
        groups: Any,
        stream: Stream,
        in_blocks: bool,
    ) -> None:
        self.models = models = [for_table(model, x) for model in models]
        self.stream = stream
        self.refitters = {
            index: Refitter(model)
            for index, model in enumerate(models)
            if not (isinstance(model, Model) or is_smoother(model))
        }
        any_built_in = len(self.refitters) < len(models)
        self.x = inputs.features("x", numeric(x)) if any_built_in else np.empty((1, 0))
        self.matrix = inputs.as_matrix(self.x)
        # The caller may change the rows before asking for a difference.
        x, y = deepcopy((x, y)) if models[1:] else (x, y)
        self.data = Observations.of(x, y, groups, loss, *models[:1], in_blocks=in_blocks)
        # Built-in models all take one form of x, so they share it.
        kinds = [Model if isinstance(model, Model) else index for index, model in enumerate(models)]
        forms = dict.fromkeys(kinds[:1], self.data)
        for kind, model in zip(kinds, models, strict=True):
            forms[kind] = forms.get(kind) or self.data.with_features(x, model)
        self.forms = [forms[kind] for kind in kinds]
        if self.data.units < 2:
            raise ValueError(f"Cross-validation needs at least 2 {self.data.unit_name}.")
        built_in = {index: model for index, model in enumerate(models) if isinstance(model, Model)}
        for model in built_in.values():
            with suppress(UndeterminedFit):
                require_shape(model, *self.matrix.shape)
        self.y = self.data.response if any_built_in else np.empty(0)
        # The shared work gives sums of squares, and no predictions.
        shared = built_in if loss == "squared" else {}
        self.shared = shared_factorisations(shared, self.matrix, self.y)

    def leave_one_out(self) -> tuple[_Sums, Indices]:
        """A fold for each unit, and their sizes. A linear model seldom needs a refit."""
        data = self.data
        unit_of = data.unit_of
        sizes = np.bincount(unit_of)
        linear = [i for i, m in enumerate(self.models) if is_linear(m) and i not in self.refitters]
        others = [index for index in range(len(self.models)) if index not in linear]
        sums = self.errors(others, held_out(list(np.c_[: data.units]), data))[0] if others else {}
        for index in linear:
            try:
                sums[index] = self._shortcuts(self.models[index], unit_of, sizes)
            except UndeterminedFit as error:
                sums[index] = error
                continue
            by_unit = cast(Vector, sums[index])
            rest = np.flatnonzero(np.isnan(by_unit))
            refitted = self.errors([index], held_out(list(rest[:, None]), data))[0][index]
            if isinstance(refitted, UndeterminedFit):
                sums[index] = refitted
            else:
                by_unit[rest] = refitted
        return sums, sizes

    def _shortcuts(self, model: Any, unit_of: Indices, sizes: Indices) -> Vector:
        """The errors of lone rows and of sets of copies, and NaN for units that need a refit."""
        y, by_unit = self.y, np.full(len(sizes), np.nan)
        if sizes.min() == 1:
            residuals = theory.leave_one_out(model, self.x, y)
            by_unit[sizes == 1] = np.bincount(unit_of, self._of(residuals, slice(None)))[sizes == 1]
        if sizes.max() > 1 and self.data.only_copies:
            rows, counts = np.unique(unit_of, return_index=True)[1][sizes > 1], sizes[sizes > 1]
            # Knots that tie, say. A real refit then names the cause.
            with suppress(ValueError):
                residuals = without_copies(model, self.matrix, y, rows, counts)
                by_unit[sizes > 1] = counts * self._of(residuals, rows)
        return by_unit

    def _of(self, residuals: Vector, rows: Indices | slice) -> Vector:
        """The losses at these rows, and NaN where a residual is."""
        if self.data.classes is None:
            return _squared(residuals)
        wrong = self.data.decided(self.y[rows] - residuals) != self.data.y[rows]
        return np.where(np.isnan(residuals), np.nan, wrong)

    def errors(
        self, indices: Iterable[int], batches: Iterable[Splits]
    ) -> tuple[_Sums, list[Indices]]:
        """The errors of these models over all the folds, and each fold's test rows."""
        parts: dict[int, list[Vector]] = {index: [np.empty(0)] for index in indices}
        failed: _Sums = {}
        tests: list[Indices] = []
        for batch in batches:
            tests += batch.tests
            for index, outcome in self._batch_errors(list(parts), batch).items():
                if isinstance(outcome, UndeterminedFit):
                    failed[index] = outcome
                    del parts[index]
                else:
                    parts[index].append(outcome)
        return failed | {index: np.concatenate(part) for index, part in parts.items()}, tests

    def _batch_errors(self, indices: list[int], batch: Splits) -> _Sums:
        """From shared work, or else by refitting."""
        if not indices:
            return {}
        for index in indices:
            require_renumberable(self.models[index])
        sums = {index: np.full(len(batch.tests), np.nan) for index in indices}
        for whitened, ranks in self.shared:
            shared = nested_errors(whitened, batch, list(ranks.values()))
            sums |= {index: row for index, row in zip(ranks, shared, strict=True) if index in sums}
        failed: _Sums = {}
        for fold in np.flatnonzero(np.isnan(list(sums.values())).any(axis=0)).tolist():
            train, test = batch.train(fold), batch.tests[fold]
            ordered = (
                train[np.argsort(self.matrix[train, 0])] if self.matrix.shape[1] == 1 else None
            )
            for index in indices:
                if index not in failed and np.isnan(sums[index][fold]):
                    try:
                        predicted = self._refit(index, train, ordered, test)
                    except UndeterminedFit as error:
                        failed[index] = UndeterminedFit(f"In a training fold: {error}")
                    else:
                        sums[index][fold] = self._loss(self.data.y[test], predicted)
        return {**sums, **failed}

    def _loss(self, y: Any, predicted: Any) -> float:
        losses = _squared(y - predicted) if self.data.classes is None else y != predicted
        return float(losses.sum())

    def _refit(self, index: int, train: Indices, ordered: Indices | None, test: Indices) -> Any:
        model, data = self.models[index], self.forms[index]
        if refitter := self.refitters.get(index):
            rng = self.stream.child("fit", test[0], len(train)).generator()
            x, at = data.features(train, train), data.features(test, train)
            with refitter.fitted(x, data.y[train], rng) as fitted:
                return predictions(fitted, at, data.classes)
        if ordered is not None:
            x = self.matrix[:, 0]
            predicted = sorted_predictions(model, x[ordered], self.y[ordered], x[test])
            if predicted is not None:
                return data.decided(predicted)
        return data.decided(fit(model, self.x[train], self.y[train]).predict(self.x[test]))


@np.errstate(over="ignore")
def _squared(residuals: Vector) -> Vector:
    return residuals**2


@np.errstate(over="ignore", invalid="ignore")
def _pooled(
    model: Any, sums: Vector, sizes: Indices, passes: float, tests: Any, data: Observations
) -> CrossValidation | UndeterminedFit:
    """``passes`` is how often a row is tested. Testing it again brings no new data."""
    mse, fold_mse = sums.sum() / sizes.sum(), sums / sizes
    se = fold_se(fold_mse, sizes, passes)
    if not np.isfinite(se):
        return UndeterminedFit(
            f"The errors of {model!r} overflow: it predicts far beyond its training rows, "
            "or y needs rescaling."
        )
    return CrossValidation(
        model, float(mse), se, fold_mse, tests, data.copies, data.loss, data.blocks
    )
