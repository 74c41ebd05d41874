"""A user's features, responses and groups, validated once and matched by position."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bothways.analysis.copies import copied_rows
from bothways.analysis.encoding import has_text, numeric
from bothways.analysis.time_series import BLOCKS, dates_of, time_blocks
from bothways.results.differences import Pairable
from bothways.results.influences import Influence
from bothways.sims.estimators import Refitter
from bothways.spec import Ensemble, Model, inputs, is_smoother
from bothways.spec.inputs import Array, Indices, Vector
from bothways.spec.problems import MAJORITY, Loss

TRIAL_ROWS = 200


@dataclass(frozen=True, eq=False)
class Units:
    """What no split may divide: a group, a block of time, or a row with the rows that tie with it.

    ``groups`` numbers the units from 0, unless each is one row; ``grouped`` says that the user
    gave them. ``originals`` numbers the sets of copied or tied rows, and ``blocks`` counts the
    blocks of time, which is 0 unless the rows are a time series.
    """

    rows: int
    groups: Indices | None
    grouped: bool
    originals: Indices | None
    blocks: int

    @staticmethod
    def found(x: Any, y: Any, groups: Any = None, dates: Sequence[Vector] | None = ()) -> "Units":
        """From validated data. ``dates`` are any beside x; None rules out blocks of time.

        The user's ``groups`` take the place of blocks. Units that were found already stand.
        """
        if isinstance(groups, Units):
            return Units(*(getattr(groups, field.name) for field in fields(Units)))
        table, rows = _table(x), len(y)
        if groups is not None:
            groups, names = inputs.numbered("groups", groups, rows, sort=False)
            # A group for each row is the user's word that the rows are independent.
            originals = copied_rows(table, y) if len(names) < rows else None
            groups = groups if originals is None else _joined(groups, originals)
            return Units(rows, groups, True, originals, 0)
        originals, y = copied_rows(table, y), np.asarray(y).ravel()
        numbers = y if y.dtype.kind in "biuf" else np.unique(y, return_inverse=True)[1]
        if dates is not None:
            blocks = time_blocks(table, numbers.astype(float), [*dates, *dates_of(x)], originals)
            if blocks is not None:
                # Rows that agree at different times are no copies, and need no more than blocks.
                return Units(rows, blocks, False, None, BLOCKS)
        return Units(rows, originals, False, originals, 0)

    @property
    def units(self) -> int:
        return self.rows if self.groups is None else int(self.groups.max()) + 1

    @property
    def unit_of(self) -> Indices:
        """Each row's unit."""
        return np.arange(self.rows) if self.groups is None else self.groups

    @property
    def only_copies(self) -> bool:
        """Whether the rows of each unit are all equal, which shortcuts to leave-one-out need."""
        return not (self.grouped or self.blocks)

    @property
    def copies(self) -> int:
        """The rows that repeat another."""
        return 0 if self.originals is None else self.rows - int(self.originals.max()) - 1

    @property
    def unit_name(self) -> str:
        if self.grouped:
            return "groups that share no copied row" if self.copies else "groups"
        return "blocks of time" if self.blocks else "distinct rows" if self.copies else "rows"


@dataclass(frozen=True, eq=False)
class Observations(Units):
    """Rows of ``x`` and ``y``, with their units.

    ``classes`` lists the labels of a classification. A ``pairwise`` x has a column for each row,
    as a precomputed kernel does.
    """

    x: Any
    y: NDArray[Any]
    classes: NDArray[Any] | None
    pairwise: bool

    @classmethod
    def of(
        cls, x: Any, y: Any, groups: Any, loss: Loss, *models: Any, in_blocks: bool = True
    ) -> "Observations":
        """Validated data, with x in the form that the ``models`` take."""
        rows, dates = _table(x).shape[0], dates_of(y) if in_blocks else None
        if loss == "squared":
            y, classes = _numbers(y, rows), None
        else:
            codes, classes = _labels(y, rows)
            y = classes[codes]
        features, pairwise = _features(x, y, models)
        units = Units.found(x, y, groups, dates)
        return cls(**vars(units), x=features, y=y, classes=classes, pairwise=pairwise)

    @cached_property
    def finite(self) -> bool:
        """Whether x is an array of numbers that are finite even in single precision."""
        numeric = isinstance(self.x, np.ndarray) and self.x.dtype.kind in "iuf" and self.x.size
        return bool(numeric and self.x.min() > -1e38 and self.x.max() < 1e38)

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

    def decided(self, predicted: Array) -> NDArray[Any]:
        """Predictions of ``response`` as predictions of y. A tie goes to the first class."""
        return predicted if self.classes is None else self.classes[1 * (predicted > MAJORITY)]

    @property
    def loss(self) -> Loss:
        return "squared" if self.classes is None else "zero-one"

    def features(self, rows: Indices, train: Indices) -> Any:
        """These rows of x, for a fit to the rows ``train``, in the container that x came in."""
        if sparse.issparse(self.x):
            return self.x[rows][:, train] if self.pairwise else self.x[rows]
        taken = self.x.take(rows, axis=0)
        return taken.take(train, axis=1) if self.pairwise else taken

    def with_features(self, x: Any, model: Any) -> "Observations":
        """The same rows and units, with x in the form that ``model`` takes."""
        x, pairwise = _features(x, self.y, [model])
        return replace(self, x=x, pairwise=pairwise)

    def pairable(self, terms: dict[str, Influence]) -> Pairable:
        """A model's terms on these data, with the least that their intervals must allow for."""
        if self.classes is not None:
            return Pairable(terms, 0.0, 3 / self.units)
        slip = 1e-12 * float(np.abs(self.y).max())
        error = float(terms["error"].by_ring.mean())
        return Pairable(terms, 1e-9 * error + slip * (slip + error**0.5), 0.0)


def require_renumberable(model: Any) -> None:
    """Refuse a model that cannot be fitted to a part of the rows."""
    if isinstance(model, Ensemble):
        raise TypeError(
            "An Ensemble names fixed rows, which a split would renumber; use Bagged or "
            "BaggingRegressor, or folds='loo' on data without groups or copied rows."
        )


def _features(x: Any, y: NDArray[Any], models: Sequence[Any]) -> tuple[Any, bool]:
    """x in the form that the models take, and whether it has a column for each row."""
    if all(isinstance(model, Model) for model in models):
        x = inputs.as_matrix(inputs.features("X", numeric(x)))
    elif all(map(is_smoother, models)):
        x = inputs.features("X", numeric(x))
    else:
        x = numeric(x) if has_text(x) and _needs_numbers(models[0], x, y) else _table(x)
    pairwise = any(map(_is_pairwise, models))
    if pairwise and x.shape != (x.shape[0],) * 2:
        raise ValueError(f"A precomputed kernel or distance must be square, not {x.shape}.")
    return x, pairwise


def _needs_numbers(model: Any, x: Any, y: NDArray[Any]) -> bool:
    """Whether an estimator fails on a table's text, and fits it once it is encoded.

    Only a trial can tell, since any pipeline may have an encoder of its own.
    """
    rows = np.random.default_rng(0).permutation(len(y))[:TRIAL_ROWS]

    def fits(form: Callable[[Any], Any]) -> bool:
        with suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
            sample = form(x.take(rows, axis=0))
            with Refitter(model).fitted(sample, y[rows], np.random.default_rng(0)):
                return True
        return False

    return not fits(_table) and fits(numeric)


def _is_pairwise(model: Any) -> bool:
    # A user's class may lack the base that scikit-learn's tags need.
    with suppress(AttributeError):
        return bool(model.__sklearn_tags__().input_tags.pairwise)
    return False


def _joined(groups: Indices, originals: Indices) -> Indices:
    """The groups, with those that share a copied row made one."""
    size = 2 * len(groups)
    links = sparse.coo_array(
        (np.ones(len(groups)), (groups, len(groups) + originals)), (size, size)
    )
    _, components = sparse.csgraph.connected_components(links, directed=False)
    return np.unique(components[groups], return_inverse=True)[1]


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
    return codes, np.array(labels) if text or whole else np.arange(len(labels))
