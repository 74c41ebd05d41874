"""The held-out loss in each fold of a cross-validation.

Every result here must equal that of a real refit to each training fold. The shortcuts, which
spare a linear model most of its refits, give NaN wherever they do not hold or would lose digits,
and a real refit then fills the gap.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from bothways import theory
from bothways.analysis.observations import Learner
from bothways.runner import Stream
from bothways.sims.estimators import Refitter
from bothways.sims.folds import Splits, nested_errors, shared_factorisations, sorted_predictions
from bothways.sims.models import WORK_CELLS
from bothways.spec import (
    KernelRidge,
    LinearModel,
    Model,
    NearestNeighbors,
    Ridge,
    SmoothingSpline,
    UndeterminedFit,
)
from bothways.spec.folds import Split, held_out, require_renumberable
from bothways.spec.inputs import Indices, Matrix, Vector
from bothways.theory import knots as placement
from bothways.theory.models import is_linear, smoother_of

FOLDS_AT_ONCE = 256

_LEAST_SLACK = 1e-6
"""Dividing by a smaller 1 − leverage would lose over six digits, so that fold is refitted."""


def fold_losses(
    learners: Sequence[Learner], splits: Iterable[Split], stream: Stream
) -> tuple[list[Any], list[Indices]]:
    """For each learner, the sum of its losses in each fold; and each fold's test rows.

    A model that some training fold does not determine has that ``UndeterminedFit`` in its place.
    """
    for learner in learners:
        require_renumberable(learner.model)
    # Built-in models share their x, and so can share factorisations of it. Those give sums of
    # squares, and no predictions to classify.
    models = {i: each.model for i, each in enumerate(learners) if isinstance(each.model, Model)}
    data = learners[min(models, default=0)].data
    squared = models and data.loss == "squared"
    shared = shared_factorisations(models, data.x, data.y) if squared else []
    order = np.argsort(data.x[:, 0]) if models and data.x.shape[1] == 1 else None
    sums: list[Any] = [np.empty(0) for _ in learners]
    tests: list[Indices] = []
    for batch in _batches(splits, data.rows):
        tests += batch.tests
        found = np.full((len(learners), len(batch.tests)), np.nan)
        for whitened, ranks in shared:
            found[list(ranks)] = nested_errors(whitened, batch, list(ranks.values()))
        for fold in np.flatnonzero(np.isnan(found).any(axis=0)).tolist():
            train, test = batch.train(fold), batch.tests[fold]
            ordered = (
                None if order is None else order.repeat(np.bincount(train, None, data.rows)[order])
            )
            for index in np.flatnonzero(np.isnan(found[:, fold])).tolist():
                if not isinstance(sums[index], UndeterminedFit):
                    try:
                        found[index, fold] = _refit(learners[index], train, ordered, test, stream)
                    except UndeterminedFit as error:
                        sums[index] = UndeterminedFit(f"In a training fold: {error}")
        for index, own in enumerate(sums):
            sums[index] = own if isinstance(own, UndeterminedFit) else np.r_[own, found[index]]
    return sums, tests


def _batches(splits: Iterable[Split], rows: int) -> Iterator[Splits]:
    """The splits a batch at a time, so that many take no more memory than a few."""
    splits = iter(splits)
    for first in splits:
        # Training rows that are listed take a cell for each row.
        size = FOLDS_AT_ONCE if first[0] is None else min(FOLDS_AT_ONCE, WORK_CELLS // rows + 1)
        trains, tests = zip(first, *islice(splits, size - 1), strict=True)
        yield Splits(rows, tests, None if first[0] is None else trains)


def _refit(
    learner: Learner, train: Indices, ordered: Indices | None, test: Indices, stream: Stream
) -> float:
    """One fold's sum of losses. With one feature, ``ordered`` is ``train`` sorted by it."""
    data = learner.data
    if ordered is not None and isinstance(learner.model, Model):
        x, y = data.x[:, 0], data.response
        if (
            predicted := sorted_predictions(learner.model, x[ordered], y[ordered], x[test])
        ) is not None:
            return float(data.losses(data.decided(predicted), test).sum())
    # The fold names the stream, so a model's randomness does not depend on what else is fitted.
    rng = stream.child("fit", test[0], len(train)).generator()
    return float(data.losses(learner.predict(train, test, rng), test).sum())


def leave_one_out(learner: Learner, stream: Stream) -> Vector | UndeterminedFit:
    """The sum of the losses in each unit, from a fit to all the others."""
    try:
        sums = _by_formula(learner)
    except UndeterminedFit as error:
        return error
    if len(rest := np.flatnonzero(np.isnan(sums))):
        (refitted,), _ = fold_losses(
            [learner], held_out(rest[:, None], learner.data.unit_of), stream
        )
        if isinstance(refitted, UndeterminedFit):
            return refitted
        sums[rest] = refitted
    return sums


def _by_formula(learner: Learner) -> Vector:
    """A linear model's losses on lone rows and on sets of copies, and NaN for any other unit."""
    model, data = learner.model, learner.data
    _, rows, sizes = np.unique(data.unit_of, return_index=True, return_counts=True)
    residuals, lone = np.full(len(sizes), np.nan), sizes == 1
    if isinstance(model, Refitter) or not is_linear(model):
        return residuals
    y = data.response
    if lone.any():
        residuals[lone] = theory.leave_one_out(model, data.x, y)[rows[lone]]
    if not (lone.all() or data.grouped or data.blocks):
        # It may fail where knots tie, say. A real refit then names the cause.
        with suppress(ValueError):
            residuals[~lone] = _without_copies(model, data.x, y, rows[~lone], sizes[~lone])
    wrong = data.losses(data.decided(y[rows] - residuals), rows)
    with np.errstate(over="ignore"):
        losses = residuals**2 if data.classes is None else wrong
    return np.where(np.isnan(residuals), np.nan, sizes * losses)


def _without_copies(model: Any, x: Matrix, y: Vector, rows: Indices, counts: Indices) -> Vector:
    """The residual of each of ``rows``, from a fit that lacks all ``counts`` of its copies."""
    if isinstance(model, KernelRidge | SmoothingSpline):
        return _penalised(model, x, y, rows, counts)
    if isinstance(model, NearestNeighbors):
        return _neighbours(model, x, y, rows, counts)
    residuals = np.full(len(rows), np.nan)
    # Standardised, the scales and with them the penalty move with the rows that are left out.
    if not isinstance(model, LinearModel) or model.standardise:
        return residuals
    if model.basis is not None and isinstance(model.basis.knots, int):
        for basis, alike in _moved_knots(model.basis, x[:, 0], rows, counts):
            moved = replace(model, basis=basis) if isinstance(model, Ridge) else basis
            residuals[alike] = _penalised(moved, x, y, rows[alike], counts[alike])
    else:
        residuals = _penalised(model, x, y, rows, counts)
    if model.basis is not None:
        # A natural spline's end moves with a set that alone holds it.
        for end in (x.min(), x.max()):
            residuals[(x[rows, 0] == end) & (counts == np.count_nonzero(x == end))] = np.nan
    return residuals


def _penalised(model: Any, x: Matrix, y: Vector, rows: Indices, counts: Indices) -> Vector:
    """Under least squares with any fixed penalty, c copies act as one row of c times the weight.

    So the usual residual / (1 − leverage) holds, with c times the leverage.
    """
    smoother = smoother_of(model, x)
    slack = 1 - counts * smoother.leverage[rows]
    return smoother.residuals(y[:, None])[rows, 0] / np.where(slack > _LEAST_SLACK, slack, np.nan)


def _moved_knots(
    basis: Any, x: Vector, rows: Indices, counts: Indices
) -> Iterator[tuple[Any, Indices]]:
    """Each basis that results from leaving out a set of copies, and the sets that give it.

    Knots at quantiles of x move when rows are left out, but only to a few places.
    """
    ordered = np.sort(x)
    firsts = np.searchsorted(ordered, x[rows])
    for count in np.unique(counts).tolist():
        # The knots depend on these order statistics alone, so sets between two of them act alike.
        below = np.arange(1, basis.knots + 1) * (len(x) - count - 1) // (basis.knots + 1)
        sets = np.flatnonzero(counts == count)
        gaps = np.searchsorted(np.union1d(below, below + 1), firsts[sets])
        for alike in (sets[gaps == gap] for gap in np.unique(gaps)):
            knots = placement.place(basis, np.delete(ordered, firsts[alike[0]] + np.arange(count)))
            inner = knots[1:-1] if len(knots) > basis.knots else knots
            yield replace(basis, knots=inner), alike


def _neighbours(model: Any, x: Matrix, y: Vector, rows: Indices, counts: Indices) -> Vector:
    """A row's c copies are its nearest neighbours, so the k nearest others are within its k + c."""
    _, site_of, at_site = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    residuals = np.full(len(rows), np.nan)
    for count in np.unique(counts[counts + model.k <= len(y)]).tolist():
        alike = rows[counts == count]
        wider = smoother_of(replace(model, k=model.k + count), x)
        averaged = np.maximum(model.k + count, at_site[site_of[alike]])
        # The copies add nothing to the residual of the wider mean, but count in its divisor.
        miss = y[alike] - wider.predictor(y[:, None])(x[alike])[:, 0]
        residuals[counts == count] = miss * averaged / (averaged - count)
    return residuals
