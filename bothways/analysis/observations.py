"""A user's features, responses and groups, validated once and matched by position."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bothways.results.data_decompositions import Loss
from bothways.spec import Model, inputs, is_smoother
from bothways.spec.inputs import Indices


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows of ``x`` and ``y``. A unit is what a split keeps whole: a group, or else a row.

    ``groups`` numbers the groups from 0, and ``classes`` lists the labels of a classification.
    """

    x: Any
    y: NDArray[Any]
    groups: Indices | None
    classes: NDArray[Any] | None

    @classmethod
    def of(cls, x: Any, y: Any, groups: Any, loss: Loss, model: Any) -> "Observations":
        """Validated data, with x in the form that ``model`` takes."""
        if isinstance(model, Model):
            x = inputs.as_matrix(inputs.features("X", x))
        else:
            x = inputs.features("X", x) if is_smoother(model) else _table(x)
        rows = x.shape[0]
        if groups is not None:
            groups, _ = _numbered("groups", groups, rows, sort=False)
        if loss == "squared":
            return cls(x, _numbers(y, rows), groups, None)
        codes, classes = _labels(y, rows)
        return cls(x, classes[codes], groups, classes)

    @property
    def units(self) -> int:
        return len(self.y) if self.groups is None else int(self.groups.max()) + 1

    @property
    def unit_name(self) -> str:
        return "rows" if self.groups is None else "groups"

    def features(self, rows: Indices) -> Any:
        """These rows of x, in the container that x came in."""
        return self.x[rows] if sparse.issparse(self.x) else self.x.take(rows, axis=0)

    def part(self, units: Indices) -> "Observations":
        """The rows of these units."""
        if self.groups is None:
            return Observations(self.features(units), self.y[units], None, self.classes)
        rows = np.flatnonzero(np.isin(self.groups, units))
        _, groups = np.unique(self.groups[rows], return_inverse=True)
        return Observations(self.features(rows), self.y[rows], groups, self.classes)


def _table(x: Any) -> Any:
    """A data frame as it is, so that a pipeline can pick columns by name; else an array."""
    if sparse.issparse(x):
        return x.tocsr()
    if hasattr(x, "iloc") and x.ndim == 2:
        return x
    if np.ma.is_masked(x):
        raise ValueError("X has masked values; remove or fill them.")
    # Fixed-width strings would give every document the memory of the longest.
    documents = isinstance(x, list | tuple) and all(isinstance(row, str) for row in x)
    array = np.asarray(x, dtype=object if documents else None)
    if array.ndim == 0:
        raise TypeError(f"X must be an array or a data frame, not {type(x).__name__}.")
    return array[:, None] if array.ndim == 1 and array.dtype.kind in "biuf" else array


def _numbers(y: Any, rows: int) -> NDArray[Any]:
    try:
        return inputs.response("y", y, rows)
    except TypeError as error:
        raise TypeError(f"{error} For class labels, pass loss='zero-one'.") from error


def _labels(y: Any, rows: int) -> tuple[Indices, NDArray[Any]]:
    """Each row's class, and the label that the estimator is to see for each class."""
    codes, labels = _numbered("y", y, rows, sort=True)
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
    return codes, np.array(labels) if text or whole else np.arange(len(labels))


def _numbered(name: str, values: Any, rows: int, *, sort: bool) -> tuple[Indices, list[Any]]:
    """One label per row as numbers from 0, and the distinct labels that they stand for."""
    import pandas as pd

    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; remove or fill them.")
    array = np.asarray(values, dtype=object)
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{name} must have one label for each of the {rows:,} rows, but has shape "
            f"{array.shape}."
        )
    codes, labels = pd.factorize(array.reshape(rows), sort=sort)
    if len(missing := np.flatnonzero(codes < 0)):
        raise ValueError(
            f"{name} has {len(missing):,} missing label(s), the first at position {missing[0]}; "
            "remove or fill them."
        )
    return codes, labels.tolist()
