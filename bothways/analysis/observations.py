"""A user's data, validated once, and a model that can be fitted to any part of its rows."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bothways import inputs
from bothways.analysis.encoding import encoded, for_table, has_text, numeric
from bothways.analysis.fits import fit
from bothways.analysis.units import Units, as_table, dates_of
from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.sims.estimators import Refitter, failure_of, predict_numbers, predict_values
from bothways.sims.subsets import sorted_predictions
from bothways.spec import Model, is_smoother
from bothways.spec.problems import MAJORITY, Loss

TRIAL_ROWS = 200
"""A fit to this many rows shows whether an estimator takes text. Chosen to be quick."""


@dataclass(frozen=True, eq=False)
class Observations(Units):
    """Rows of ``x`` and ``y``, matched by position, with their units.

    ``classes`` lists the labels of a classification, and is None under squared loss.
    """

    x: Any
    y: NDArray[Any]
    classes: NDArray[Any] | None

    @classmethod
    def of(
        cls, x: Any, y: Any, groups: Any, loss: Loss, *models: Any, in_blocks: bool = True
    ) -> Self:
        """Validate the data, and that the ``models`` suit the loss. x stays as the user gave it.

        ``in_blocks`` allows the units to be blocks of time.
        """
        if loss not in get_args(Loss):
            raise ValueError(f"loss must be 'squared' or 'zero-one', not {loss!r}.")
        for model in models:
            _require_loss(model, loss)
        rows, dates = as_table(x).shape[0], dates_of(y) if in_blocks else None
        y, classes = (_numbers(y, rows), None) if loss == "squared" else _labels(y, rows)
        return cls(**vars(Units.found(x, y, groups, dates)), x=x, y=y, classes=classes)

    @property
    def loss(self) -> Loss:
        return "squared" if self.classes is None else "zero-one"

    @cached_property
    def response(self) -> Vector:
        """y as a built-in model takes it. Two classes are 0 and 1."""
        if self.classes is None:
            return self.y
        if len(self.classes) > 2:
            raise ValueError(
                f"A built-in model tells two classes apart, but y has {len(self.classes):,}; "
                "zero-one loss then needs a classifier."
            )
        return (self.y == self.classes[1]).astype(float)

    def in_order(self, rows: Indices) -> Indices:
        """These rows by increasing x, which is one feature. That spares a curve its searches."""
        return self._order.repeat(np.bincount(rows, minlength=self.rows)[self._order])

    @cached_property
    def _order(self) -> Indices:
        return np.argsort(self.x[:, 0])

    def decided(self, predicted: Array) -> NDArray[Any]:
        """Predictions of ``response`` as predictions of y. A tie goes to the first class."""
        return predicted if self.classes is None else self.classes[1 * (predicted > MAJORITY)]

    @np.errstate(over="ignore")
    def losses(self, predicted: NDArray[Any], rows: Indices) -> Array:
        """The loss of each prediction of y at these rows, which lie along the last axis."""
        y = self.y[rows]
        return np.square(predicted - y) if self.classes is None else 1.0 * (predicted != y)


@dataclass(frozen=True, eq=False)
class Learner:
    """A model, with the data in the form that it takes.

    Attributes:
        model: A built-in model, a user's smoother, or a ``Refitter`` around any other estimator.
        data: The observations, with x converted for this model.
        pairwise: Whether x has a column for each row, as a precomputed kernel does.
        moved: What is done to a built-in curve's training x before each fit, if anything.
    """

    model: Any
    data: Observations
    pairwise: bool = False
    moved: Callable[[Array], Array] | None = None

    @classmethod
    def of(cls, model: Any, data: Observations, *, by_weights: bool = False) -> Self:
        """From data whose x is as the user gave it.

        ``by_weights`` lets a user's smoother be fitted by its ``weights``, and need no ``fit``.
        """
        x = data.x
        if isinstance(model, Model):
            # A frame's numbers come column by column, and the fits gather rows.
            rows = np.ascontiguousarray(inputs.features("X", numeric(x)))
            data = replace(data, x=inputs.as_matrix(rows))
            _ = data.response  # Too many classes are an error now, and not inside a fit.
            return cls(for_table(model, x), data)
        if is_smoother(model):
            # It gets numbers in the shape that the user gave, as it does from ``theory``.
            data = replace(data, x=inputs.features("X", numeric(x)))
            return cls(model if by_weights else Refitter(model), data)
        floats = data.classes is None and type(x) is np.ndarray and x.dtype.kind == "f"
        sizes = (np.abs(each).max(initial=0) for each in (x, data.y))
        refitter = Refitter(model, finite=floats and all(float(size) < 1e30 for size in sizes))
        encodes = has_text(x) and _needs_numbers(model, x, data.y)
        x = encoded(x, gaps=True) if encodes else as_table(x)
        if (pairwise := _is_pairwise(model)) and x.shape != (data.rows, data.rows):
            raise ValueError(f"A precomputed kernel or distance must be square, not {x.shape}.")
        return cls(refitter, replace(data, x=x), pairwise)

    def with_model(self, model: Any, given: Any) -> Self:
        """Another model that takes x in this form. ``given`` is x as the user gave it."""
        _require_loss(model, self.data.loss)
        built_in = isinstance(model, Model)
        return replace(self, model=for_table(model, given) if built_in else Refitter(model))

    def predict(
        self, train: Indices, test: Indices, rng: np.random.Generator, members: Any = None
    ) -> NDArray[Any]:
        """Fit the rows ``train``, and predict y at the rows ``test``.

        An ensemble's ``member_losses`` are appended to the list ``members``, if there is one.
        """
        model, data = self.model, self.data
        x, at = self._features(train, train), self._features(test, train)
        if not isinstance(model, Refitter):
            x, y = self.moved(x) if self.moved else x, data.response[train]
            quick = sorted_predictions(model, x, y, at)
            return data.decided(fit(model, x, y).predict(at) if quick is None else quick)
        with model.fitted(x, data.y[train], rng) as fitted:
            predicted = _predictions(fitted, at, data.classes)
            if members is not None:
                with failure_of(f"A member of {model.name}", "predict"):
                    members.append(member_losses(fitted, at, data.y[test], predicted, data.loss))
        return predicted

    def _features(self, rows: Indices, train: Indices) -> Any:
        """These rows of x, for a fit to the rows ``train``, in the container that x came in."""
        x = self.data.x
        if sparse.issparse(x):
            return x[rows][:, train] if self.pairwise else x[rows]
        return x.take(rows, axis=0).take(train, axis=1) if self.pairwise else x.take(rows, axis=0)


def _require_loss(estimator: Any, loss: Loss) -> None:
    """Refuse a classifier under squared loss."""
    if loss != "squared" or isinstance(estimator, Model):
        return
    from sklearn.base import BaseEstimator, is_classifier

    if isinstance(estimator, BaseEstimator) and is_classifier(estimator):
        raise ValueError(f"This {type(estimator).__name__} is a classifier; pass loss='zero-one'.")


def _predictions(fitted: Any, at: Any, classes: NDArray[Any] | None) -> NDArray[Any]:
    """A number for each row of ``at``, or else one of the ``classes``."""
    if classes is None:
        return predict_numbers(fitted, at)
    predicted = predict_values(fitted, at)
    if unknown := set(predicted.tolist()) - set(classes.tolist()):
        raise ValueError(
            f"{type(fitted).__name__} predicted {min(map(repr, unknown))}, which is not one of "
            "the labels in y; zero-one loss needs a classifier."
        )
    return predicted


def _needs_numbers(model: Any, x: Any, y: NDArray[Any]) -> bool:
    """Whether an estimator fails on a table's text.

    Only a trial can tell, since any pipeline may have an encoder of its own. The text is to blame
    if the estimator says so, or else if it fits the rows once they are encoded. That second trial
    would not do alone, as it can fail for another reason, such as a rare class that its rows lack.
    """
    # A fixed seed, so that the answer does not depend on the user's.
    rows = np.random.default_rng(0).permutation(len(y))[:TRIAL_ROWS]

    def failure(form: Callable[[Any], Any]) -> str:
        try:
            with warnings.catch_warnings(action="ignore"):
                sample = form(x.take(rows, axis=0))
                with Refitter(model).fitted(sample, y[rows], np.random.default_rng(0)):
                    return ""
        except (ValueError, TypeError) as error:
            return repr(error)

    if not (why := failure(as_table)) or "could not convert string" in why:
        return bool(why)
    return not failure(partial(encoded, gaps=True))


def _is_pairwise(model: Any) -> bool:
    # A user's class may lack the base that scikit-learn's tags need.
    with suppress(AttributeError):
        return bool(model.__sklearn_tags__().input_tags.pairwise)
    return False


def _numbers(y: Any, rows: int) -> NDArray[Any]:
    try:
        return inputs.response("y", y, rows)
    except TypeError as error:
        raise TypeError(f"{error} For class labels, pass loss='zero-one'.") from error


def _labels(y: Any, rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's label as the estimator is to see it, and the label of each class."""
    codes, labels = inputs.numbered("y", y, rows, sort=True)
    if len(labels) == 1:
        raise ValueError(f"Every row has the label {labels[0]!r}; a classifier needs two or more.")
    if len(labels) > max(rows // 2, 2):
        raise ValueError(
            f"y has {len(labels):,} different labels in {rows:,} rows, too many to be classes; "
            "for a numeric response, pass loss='squared'."
        )
    # The user's own labels keep settings like class_weight valid, where scikit-learn takes them.
    text = all(isinstance(label, str) for label in labels)
    whole = all(isinstance(label, Real | np.bool_) and label % 1 == 0 for label in labels)
    classes = np.array(labels) if text or whole else np.arange(len(labels))
    return classes[codes], classes


# The members of an ensemble
#
# scikit-learn is slow to import and a built-in model never needs it, so each function imports it.

_AVERAGING = ("RandomForest", "ExtraTrees", "Bagging", "Voting")


def last_step(estimator: Any) -> Any:
    """The estimator that makes the predictions, out of any pipelines."""
    from sklearn.pipeline import Pipeline

    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def has_members(estimator: Any) -> bool:
    """Whether it averages or polls its members. A subclass might not, and boosting does not."""
    kind = type(last_step(estimator))
    return kind.__module__.startswith("sklearn.ensemble.") and kind.__name__.startswith(_AVERAGING)


def member_losses(
    fitted: Any, at: Any, y: NDArray[Any], predicted: NDArray[Any], loss: Loss
) -> Matrix:
    """The members' mean loss and their diversity at each of the rows ``at``: (2, rows).

    The ensemble's loss is the first less the second. Under squared loss the diversity is the
    members' mean squared distance from the ensemble (Krogh and Vedelsby, 1995). Under zero-one loss
    it is the share of members that are wrong where the ensemble is right, less the share that are
    right where it is wrong. That holds for any number of classes and any way of voting, and can be
    negative.
    """
    while fitted is not last_step(fitted):
        for _, step in fitted.steps[:-1]:
            at = at if step in (None, "passthrough") else step.transform(at)
        fitted = fitted[-1]
    right = predicted == y
    weights, total = _weights(fitted), np.zeros((2, len(y)))
    for weight, own in zip(weights, _member_predictions(fitted, at), strict=True):
        if loss == "squared":
            total += weight * np.square([own - y, own - predicted])
        else:
            # Members are trained on class numbers.
            wrong = fitted.classes_[own.astype(np.intp)] != y
            total += weight * np.array([wrong, 1.0 * (right & wrong) - (~right & ~wrong)])
    return total / sum(weights)


def _member_predictions(fitted: Any, at: Any) -> Iterator[NDArray[Any]]:
    """One member at a time, each given its inputs as the ensemble gives them."""
    from sklearn.utils import check_array

    if type(fitted).__name__.startswith("Voting"):
        return (member.predict(at.copy()) for member in fitted.estimators_)
    at = check_array(at, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    if type(fitted).__name__.startswith("Bagging"):
        pairs = zip(fitted.estimators_, fitted.estimators_features_, strict=True)
        return (member.predict(at[:, columns]) for member, columns in pairs)
    at = at.astype(np.float32)
    return (member.predict(at) for member in fitted.estimators_)


def _weights(fitted: Any) -> list[float]:
    """Each member's weight. Only a voting ensemble can have unequal ones."""
    if getattr(fitted, "weights", None) is None:
        return [1.0] * len(fitted.estimators_)
    pairs = zip(fitted.estimators, fitted.weights, strict=True)
    return [weight for (_, member), weight in pairs if member != "drop"]
