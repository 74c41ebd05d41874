"""Cross-validation. Whatever a model learns from data, it learns inside each training fold."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from bothways import theory
from bothways.analysis import resampling
from bothways.analysis.decompositions import (
    Difference,
    Models,
    name_among,
    named,
    place_of,
    printed,
)
from bothways.analysis.observations import Learner, Observations
from bothways.analysis.resampling import ResampledTerms
from bothways.analysis.units import Units, split_note
from bothways.folds import Split, held_out, is_splitter, parse_folds, require_renumberable
from bothways.inputs import Indices, Matrix, Vector
from bothways.results import Estimate
from bothways.results.display import DataFrame, TableText, Tabular, frame, rounded
from bothways.results.panels import LABELS
from bothways.results.sections import Panel, Series
from bothways.runner import Seed, Stream, one_thread
from bothways.sims.estimators import Refitter
from bothways.sims.models import WORK_CELLS
from bothways.sims.subsets import nested_errors, shared_factorisations
from bothways.spec import (
    KernelRidge,
    LinearModel,
    Model,
    NearestNeighbors,
    Ridge,
    SmoothingSpline,
    UndeterminedFit,
    require_shape,
)
from bothways.spec.problems import Loss
from bothways.theory import bases
from bothways.theory.smoother import is_linear, smoother_of


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Tabular):
    """What ``cross_validate`` returns.

    Attributes:
        model: The model, as it was given.
        mse: The mean loss over all folds; also called ``error``. Under zero-one loss it is the
            misclassification rate.
        se: The spread of the folds over the root of their number in one pass through the data.
            Folds share training rows, so it is a guide and not a confidence statement.
        fold_mse: Each fold's own mean loss.
        tests: Each fold's test rows, except with "loo".
        copies: How many rows repeat another, and stayed with it.
        loss: "squared" or "zero-one".
        blocks: For a time series, the blocks of time that the splits kept whole; otherwise 0.

    Example:
        >>> import bothways as bw
        >>> result = bw.cross_validate(bw.Polynomial(0), [1, 2, 3], [0, 3, 6], "loo")
        >>> result.fold_mse.round(2).tolist(), round(result.mse, 2)
        ([20.25, 0.0, 20.25], 13.5)
    """

    model: Any
    mse: float
    se: float
    fold_mse: Vector
    tests: tuple[Indices, ...] | None = None
    copies: int = 0
    loss: Loss = "squared"
    blocks: int = 0

    @property
    def error(self) -> float:
        return self.mse

    def to_frame(self) -> DataFrame:
        """One row per fold."""
        return frame({"fold": range(1, len(self.fold_mse) + 1), _column(self): self.fold_mse})

    def panel(self) -> Panel:
        """Each fold's error, and their pooled mean."""
        folds, y_label = np.arange(1, len(self.fold_mse) + 1), LABELS[self.loss].capitalize()
        each = Series(role="data", label="Each fold", x=folds, y=self.fold_mse)
        pooled = Series(role="fit", label="Pooled", x=folds[[0, -1]], y=[self.mse] * 2)
        return Panel(
            title=printed(self.model), x_label="Fold", y_label=y_label, series=[each, pooled]
        )

    def _table(self) -> TableText:
        return _table([self], [printed(self.model)])


def fold_se(means: Vector, sizes: Indices, passes: float) -> float:
    """The standard error of a pooled mean, from the spread of the folds' own ``means``.

    ``passes`` is how often a row is tested. Testing it again brings no new data, so only the folds
    of one pass count as independent.
    """
    spread = sizes @ (means - sizes @ means / sizes.sum()) ** 2 / sizes.sum()
    return float(np.sqrt(spread / (len(means) / passes - 1)))


@dataclass(frozen=True, eq=False)
class FoldErrors:
    """One model's cross-validation, with what a paired difference from another's needs.

    The folds' spread shows how a difference depends on the rows that were tested. It cannot show
    how it depends on those that were trained on, since the folds share most of them. That part
    comes from further fits to random sets of 45% of the rows, which are made only when needed.
    """

    result: CrossValidation
    learner: Learner
    sizes: Indices
    """The number of test rows in each fold."""
    passes: float
    stream: Stream

    def less(self, other: Self) -> Estimate:
        """This error less the other's on the same folds, with its 95% interval."""
        gap = self._resampled.terms["error"] - other._resampled.terms["error"]
        # What training adds to the standard error: the larger of two ways to separate it.
        parts = gap, gap.borrowing(gap, 0), replace(gap, tested=0 * gap.tested)
        whole, tested, trained = (part.estimate().se for part in parts)
        added = max(whole**2 - tested**2, trained**2) ** 0.5
        # The two parts have different degrees of freedom, so each gets its own quantile.
        value, spread, reach = self._over_folds(other)
        half = float(np.hypot(reach, stdtrit(gap.tested.shape[1] - 1, 0.975) * added))
        half = max(half, self._resampled.least_gap(other._resampled))
        return Estimate(value, float(np.hypot(spread, added)), value - half, value + half)

    def less_if_possible(self, other: Self) -> Estimate | None:
        """The same, or None where the rows are too few for the further fits."""
        with suppress(UndeterminedFit):
            return self.less(other) if self.learner.data.units >= resampling.MIN_UNITS else None
        return None

    def is_worse_than(self, other: Self) -> bool:
        """Whether the interval of this error less the other's lies above zero."""
        # The further fits only widen the folds' own interval, so they are often not needed.
        value, _, reach = self._over_folds(other)
        return value > reach and (gap := self.less_if_possible(other)) is not None and gap.low > 0

    def _over_folds(self, other: Self) -> tuple[float, float, float]:
        """The difference, and from the folds' spread alone its standard error and half-width."""
        spread = fold_se(self.result.fold_mse - other.result.fold_mse, self.sizes, self.passes)
        t = stdtrit(max(len(self.sizes) / self.passes - 1, 1), 0.975)
        return self.result.mse - other.result.mse, spread, float(spread * t)

    @cached_property
    def _resampled(self) -> ResampledTerms:
        units, stream = self.learner.data.units, self.stream.child("difference")
        scheme = resampling.FoldScheme.overlapping(9 * units // 20, units)
        task = resampling.ResamplingTask(self.learner, scheme)
        return resampling.resample([task], resampling.OVERLAPPING_REPEATS, stream, None)[0]


class CrossValidations(Tabular, list[CrossValidation | UndeterminedFit]):
    """What ``cross_validate_all`` returns: a list with a ``CrossValidation`` for each model.

    A model's name indexes it too. A model that some training fold does not determine has an
    ``UndeterminedFit`` in its place.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-1, 1, 100)
        >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
        >>> results = bw.cross_validate_all([bw.Polynomial(1), bw.Polynomial(2)], x, y, rng=0)
        >>> len(results), results.difference(0, 1).better
        (2, 'Polynomial(2)')
    """

    def __init__(self, errors: Sequence[Any], models: dict[str, Any]) -> None:
        super().__init__(each.result if isinstance(each, FoldErrors) else each for each in errors)
        # By outcome and not by place, since a list can be sorted.
        self._name_of = dict(zip(self, models, strict=True))
        self._models, self._errors = models, dict(zip(models, errors, strict=True))

    def __getitem__(self, which: Any) -> Any:
        return super().__getitem__(
            place_of(which, self._names, "model") if isinstance(which, str) else which
        )

    def difference(self, first: Any, second: Any) -> Difference:
        """One model's error less another's. Each is a name, a place, or the model itself.

        The interval allows for the folds' sharing their training rows. That takes 90 more fits
        of each model, on 45% of the rows.
        """
        names = []
        for which in (first, second):
            if not isinstance(which, str | Integral):
                which = place_of(which, [self._models[name] for name in self._names], "model")
            names.append(name_among(which, self._names))
            if isinstance(outcome := self[which], UndeterminedFit):
                raise outcome
        return Difference(names[0], names[1], self._errors[names[0]].less(self._errors[names[1]]))

    def to_frame(self) -> DataFrame:
        """One row per model, with the reason in ``failure`` where it has no error."""
        columns = {
            "model": self._names,
            _column(*self): [getattr(each, "mse", np.nan) for each in self],
            "se": [getattr(each, "se", np.nan) for each in self],
            "failure": [str(each) if isinstance(each, UndeterminedFit) else "" for each in self],
        }
        return frame(columns)

    @property
    def _names(self) -> list[str]:
        return [self._name_of[each] for each in self]

    def _table(self) -> TableText:
        return _table(self, self._names)


def _column(*results: Any) -> str:
    """What a table calls the mean loss."""
    return "error" if any(getattr(each, "loss", "") == "zero-one" for each in results) else "mse"


def _table(results: Sequence[Any], names: Sequence[str]) -> TableText:
    rows = [[name] for name in names]
    for row, each in zip(rows, results, strict=True):
        if isinstance(each, UndeterminedFit):
            row += ["", "undetermined", ""]
        else:
            errors = rounded(each.mse, each.se), rounded(each.se, each.se)
            row += [f"{len(each.fold_mse):,}", *errors]
    note = max(map(split_note, results), default=[])
    return ["model", "folds", _column(*results), "se"], [*rows, *note]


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

    Notes:
        With ``groups``, "loo" leaves out one group at a time, and a row with its copies counts as
        one. Least squares, ridge, splines, kernel ridge and nearest neighbours then still need only
        a few fits. A splitter with no seed gets one from ``rng``. A count of folds does not balance
        the classes, and ``StratifiedKFold`` does. Repeating the folds steadies ``se`` but does not
        shrink it, since a repeat brings no new rows. ``decompose_data`` says how text columns,
        copied rows, time series and a model's own randomness are treated.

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
    models: Models,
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
        models: Models, each as in ``cross_validate``: a dict by name, or a list, in which each is
            named as it prints.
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
    by_name = named(models)
    models = list(by_name.values())
    # The caller may change the rows before asking for a difference.
    x, y = deepcopy((x, y)) if models[1:] else (x, y)
    data = Observations.of(x, y, groups, loss, *models, in_blocks=not is_splitter(folds))
    errors = fold_errors(models, data, folds, groups, Stream.of(rng)) if models else []
    return CrossValidations(errors, by_name)


def fold_errors(
    models: Sequence[Any], data: Observations, folds: Any, groups: Any, stream: Stream, **how: Any
) -> list[FoldErrors | UndeterminedFit]:
    """Cross-validate each model on common folds. ``groups`` are as the user gave them.

    ``how`` sets fields of each model's ``Learner``.
    """
    if data.units < 2:
        raise ValueError(f"Cross-validation needs at least 2 {data.unit_name}.")
    learners = [replace(learner, **how) for learner in _learners(models, data)]
    with one_thread():
        if folds == "loo":
            sums = [_leave_one_out(learner, stream) for learner in learners]
            tests, sizes, passes = None, np.bincount(data.unit_of), 1.0
        else:
            splits = _splits(folds, learners[0].data, groups, stream)
            sums, listed = _fold_losses(learners, splits, stream)
            if all(np.array_equal(test, listed[0]) for test in listed[1:]):
                raise ValueError("The splitter must make 2 different splits, for a standard error.")
            tests, sizes = tuple(listed), np.array([len(test) for test in listed])
            passes = sizes.sum() / np.count_nonzero(np.bincount(np.concatenate(tests)))

    @np.errstate(over="ignore", invalid="ignore")
    def pooled(model: Any, learner: Learner, sums: Any) -> FoldErrors | UndeterminedFit:
        if isinstance(sums, UndeterminedFit):
            return sums
        mse, fold_mse = float(sums.sum() / sizes.sum()), sums / sizes
        if not np.isfinite(se := fold_se(fold_mse, sizes, passes)):
            return UndeterminedFit(
                f"The errors of {model!r} overflow: it predicts far beyond its training rows, "
                "or y needs rescaling."
            )
        result = CrossValidation(
            model, mse, se, fold_mse, tests, data.copies, data.loss, data.blocks
        )
        return FoldErrors(result, learner, sizes, passes, stream)

    return list(map(pooled, models, learners, sums))


def _learners(models: Sequence[Any], data: Observations) -> list[Learner]:
    """A learner for each model. Built-in models all take one form of x, so they share it."""
    learners, shared = [], None
    for model in models:
        if isinstance(model, Model):
            shared = shared or Learner.of(model, data)
            learners.append(shared.with_model(model, data.x))
            # The wrong number of features is an error, but too few rows is one model's outcome.
            with suppress(UndeterminedFit):
                require_shape(model, *shared.data.x.shape)
        else:
            learners.append(Learner.of(model, data, by_weights=True))
    return learners


def _splits(folds: Any, data: Observations, groups: Any, stream: Stream) -> Iterator[Split]:
    """The splits for a count or a splitter, with every set of copies on one side of each."""
    if (data.grouped and data.copies) or isinstance(groups, Units):
        groups = data.groups if data.grouped else None
    splits = parse_folds(folds, data.unit_of, stream, data.x, data.y, groups)
    if is_splitter(folds) and data.originals is not None:
        # A splitter knows nothing of copies, so they all go where it sends one of them. That one is
        # random, as the first would put a stacked table in one fold. Its seed is fixed, as a seeded
        # splitter must give one result without ``rng``.
        order = np.random.default_rng(0).permutation(data.rows)
        leaders = order[np.unique(data.originals[order], return_index=True)[1]][data.originals]

        def with_copies(side: Any) -> Indices:
            return np.arange(data.rows).repeat(np.bincount(side, None, data.rows)[leaders])

        splits = ((with_copies(train), with_copies(test)) for train, test in splits)
    return ((train, test) for train, test in splits if len(test) and (train is None or len(train)))


# The held-out loss in each fold
#
# Every result must equal that of a real refit to each training fold. The shortcuts, which spare a
# linear model most of its refits, give NaN wherever they do not hold or would lose digits, and a
# real refit then fills the gap.

FOLDS_AT_ONCE = 256
"""Limits the memory of a batch of folds. No result depends on it."""

_LEAST_SLACK = 1e-6
"""Dividing by a smaller 1 − leverage would lose over six digits, so that fold is refitted."""


def _fold_losses(
    learners: Sequence[Learner], splits: Iterator[Split], stream: Stream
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
    curves = {index for index, model in models.items() if model.one_feature}
    sums, failures = [np.empty((len(learners), 0))], dict[int, UndeterminedFit]()
    tests: list[Indices] = []
    # A batch of splits at a time, so that many take no more memory than a few. Training rows that
    # are listed take a cell for each row.
    for first in splits:
        more = min(FOLDS_AT_ONCE, WORK_CELLS // (1 if first[0] is None else data.rows))
        trains, batch = zip(first, *islice(splits, more), strict=True)
        tests += batch
        found = np.full((len(learners), len(batch)), np.nan)
        for whitened, ranks in shared:
            found[list(ranks)] = nested_errors(whitened, trains, batch, list(ranks.values()))
        for fold in np.flatnonzero(np.isnan(found).any(axis=0)).tolist():
            train, test = trains[fold], batch[fold]
            train = np.delete(np.arange(data.rows), test) if train is None else train
            ordered = data.in_order(train) if curves else train
            for index in np.flatnonzero(np.isnan(found[:, fold])).tolist():
                if index not in failures:
                    # The fold names the stream, so a model's randomness does not depend on what
                    # else is fitted.
                    rng = stream.child("fit", test[0], len(train)).generator()
                    try:
                        rows = ordered if index in curves else train
                        predicted = learners[index].predict(rows, test, rng)
                        found[index, fold] = data.losses(predicted, test).sum()
                    except UndeterminedFit as error:
                        failures[index] = UndeterminedFit(f"In a training fold: {error}")
        sums.append(found)
    return [failures.get(index, own) for index, own in enumerate(np.hstack(sums))], tests


def _leave_one_out(learner: Learner, stream: Stream) -> Vector | UndeterminedFit:
    """The sum of the losses in each unit, from a fit to all the others."""
    try:
        sums = _by_formula(learner)
    except UndeterminedFit as error:
        return error
    if len(rest := np.flatnonzero(np.isnan(sums))):
        splits = held_out(rest[:, None], learner.data.unit_of)
        (refitted,), _ = _fold_losses([learner], splits, stream)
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
            knots = bases.place(basis, np.delete(ordered, firsts[alike[0]] + np.arange(count)))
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
