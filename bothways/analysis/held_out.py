"""A model's predictions for rows that it was not trained on, from every fit of some rings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from bothways.analysis import fits
from bothways.analysis.encoding import for_table
from bothways.analysis.observations import Observations, require_renumberable
from bothways.analysis.rings import Rings
from bothways.sims.estimators import Refitter, failure_of, predict_numbers, predict_values
from bothways.sims.subsets import SubsetFits
from bothways.spec import Model
from bothways.spec.inputs import Array, Indices, Matrix
from bothways.spec.problems import Loss

BATCHED_SMOOTHER_ROWS = 300
"""Batched fits of local smoothers compare every pair of rows, which pays only on small data."""


class HeldOut(NamedTuple):
    """Each array is (rings × offsets, rows), with the rows in the order of their blocks."""

    predicted: NDArray[Any]
    members: Array | None = None
    """For an ensemble, two such arrays: its members' loss, and their diversity."""


@dataclass(frozen=True, eq=False)
class Learner:
    """A built-in model, a smoother or a ``Refitter``, with the data in the form that it takes."""

    model: Any
    data: Observations

    def __post_init__(self) -> None:
        if not isinstance(self.model, Refitter):
            _ = self.data.response  # Too many classes are an error now, and not inside a fit.

    def held_out(self, rings: Rings, rng: np.random.Generator) -> HeldOut:
        if isinstance(self.model, Refitter):
            return self._refitted(rings, rng)
        rows, sizes = rings.blocks.rows, np.array([len(train) for train in rings.training])
        parts = []
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            parts.append(self._everywhere(rows[np.array([rings.training[fit] for fit in alike])]))
        place = np.argsort(np.argsort(sizes, kind="stable")) * len(rows)
        predicted = np.concatenate(parts) if parts[1:] else parts[0]
        # One flat index is several times faster than two broadcast ones.
        flat = place[rings.predictors].repeat(rings.blocks.sizes, axis=1) + rows
        return HeldOut(self.data.decided(predicted.take(flat)))

    @np.errstate(over="ignore", invalid="ignore")
    def _everywhere(self, sets: Indices) -> Matrix:
        """From training sets of one size, (sets, size), their predictions at every row."""
        model, x, y = self.model, self.data.x, self.data.response
        if isinstance(model, Model) and not (model.local and len(y) > BATCHED_SMOOTHER_ROWS):
            return self._subset_fits.predict(sets)
        return np.array([fits.fit(model, x[rows], y[rows]).predict(x) for rows in sets])

    @cached_property
    def _subset_fits(self) -> SubsetFits:
        return SubsetFits(self.model, self.data.x, self.data.response)

    def _refitted(self, rings: Rings, rng: np.random.Generator) -> HeldOut:
        # scikit-learn is slow to import, and a built-in model never needs it.
        from bothways.analysis.members import has_members, member_losses

        refitter, data, rows = self.model, self.data, rings.blocks.rows
        predictors, sides = rings.row_predictors, len(rings.layout.offsets)
        predicted = np.empty(predictors.shape, dtype=data.y.dtype)
        polled = rings.layout.paired and has_members(refitter.template)
        members = np.empty((2, *predictors.shape)) if polled else None
        for fit, places in enumerate(rings.training):
            first = fit // rings.layout.parts * sides
            cells = np.flatnonzero(predictors[first : first + sides] == fit) + first * len(rows)
            train, test = rows[places], rows.take(cells, mode="wrap")
            at = data.features(test, train)
            x, y = data.features(train, train), data.y[train]
            with refitter.fitted(x, y, rng, finite=data.finite) as fitted:
                predicted.ravel()[cells] = own = predictions(fitted, at, data.classes)
                if members is not None:
                    with failure_of(f"A member of {refitter.name}", "predict"):
                        losses = member_losses(fitted, at, data.y[test], own, data.loss)
                    members.reshape(2, -1)[:, cells] = losses
        return HeldOut(predicted, members)


def prepared(estimator: Any, x: Any, loss: Loss) -> Model | Refitter:
    """The model in the form that is fitted to parts of the rows of x, if it suits the loss."""
    require_renumberable(estimator)
    require_loss(estimator, loss)
    return for_table(estimator, x) if isinstance(estimator, Model) else Refitter(estimator)


def require_loss(estimator: Any, loss: Loss) -> None:
    if loss not in get_args(Loss):
        raise ValueError(f"loss must be 'squared' or 'zero-one', not {loss!r}.")
    if loss != "squared" or isinstance(estimator, Model):
        return
    from sklearn.base import BaseEstimator, is_classifier

    if isinstance(estimator, BaseEstimator) and is_classifier(estimator):
        raise ValueError(f"This {type(estimator).__name__} is a classifier; pass loss='zero-one'.")


def predictions(fitted: Any, at: Any, classes: NDArray[Any] | None) -> NDArray[Any]:
    """A number for each row of ``at``, or else one of the ``classes``."""
    if classes is None:
        return predict_numbers(fitted, at)
    predicted = predict_values(fitted, at)
    if strangers := set(predicted.tolist()) - set(classes.tolist()):
        raise ValueError(
            f"{type(fitted).__name__} predicted {min(map(repr, strangers))}, which is not one of "
            "the labels in y; zero-one loss needs a classifier."
        )
    return predicted
