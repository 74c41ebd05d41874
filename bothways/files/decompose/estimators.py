"""The model that ``--model`` names, ready to take a file's columns."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any, Self

from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bothways.analysis.encoding import Encoding, encoded
from bothways.analysis.sweeps import TRAIN_SIZE, varied
from bothways.files import Dataset
from bothways.files.python import predictors
from bothways.sims.estimators import failure_of, require_estimator
from bothways.spec import Model, Ridge, is_smoother
from bothways.spec.problems import Loss

NAMED: dict[str, tuple[Any, Any]] = {
    # Smallest norm, so that a category which a training set lacks is ignored and not an error.
    "linear": (Ridge(0), linear_model.LogisticRegression(max_iter=1000)),
    "ridge": (linear_model.Ridge(), linear_model.RidgeClassifier()),
    "tree": (tree.DecisionTreeRegressor(), tree.DecisionTreeClassifier()),
    "forest": (ensemble.RandomForestRegressor(), ensemble.RandomForestClassifier()),
    "knn": (neighbors.KNeighborsRegressor(), neighbors.KNeighborsClassifier()),
    "boosting": (
        # With the default of 20 rows a leaf, a small training set could not be split at all.
        ensemble.HistGradientBoostingRegressor(max_depth=3, min_samples_leaf=3),
        ensemble.HistGradientBoostingClassifier(max_depth=3, min_samples_leaf=3),
    ),
}
"""For squared loss, and for zero-one loss."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """``estimator`` is ``model`` after any preprocessing, and ``x`` is the form that it takes.

    ``origin`` is a user's module and the expression in it, before the ``settings`` were made.
    """

    model: Any
    estimator: Any
    x: Any
    preprocessing: str
    encodes: bool = True
    scales: bool = False
    origin: tuple[str, str] | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """As a user would type it, cut short if it is long."""
        name = "least squares" if self.model == Ridge(0) else " ".join(repr(self.model).split())
        return name if len(name) <= 120 and " at 0x" not in name else type(self.model).__name__

    def parameter(self, name: str, value: Any) -> str:
        """What ``estimator`` calls a parameter of ``model``, which must have it."""
        if name == TRAIN_SIZE:
            return name
        varied(self.model, name, value)
        if self.estimator is self.model:
            return name
        return "model__" * (1 if isinstance(self.model, BaseEstimator) else 2) + name


def chosen(
    names: Sequence[str],
    loss: Loss | None,
    settings: Mapping[str, Any],
    data: Dataset,
    *,
    raw: bool,
) -> tuple[dict[str, Prepared], Loss]:
    """The models, and the loss: if none is given, the one that the response or a model is for."""
    if len({name.lower() if name.lower() in NAMED else name for name in names}) < len(names):
        raise ValueError("--model names one model twice; to vary a parameter, use --sweep.")
    if data.y.kind == "category" and loss == "squared":
        raise ValueError(f"Squared loss needs numbers, but {data.y.name!r} holds labels.")
    own = {name: _imported(name) for name in names if name.lower() not in NAMED}
    labels = data.y.kind == "category" or any(_classifies(model) for model, _ in own.values())
    loss, y = loss or ("zero-one" if labels else "squared"), data.y.values
    for name, (model, _) in own.items():
        _require_suited(name, model, loss)
    if loss == "zero-one" and data.y.kind != "category" and (y % 1).any():
        raise ValueError(
            f"Zero-one loss needs labels, but {data.y.name!r} has fractions such as "
            f"{y[(y % 1).argmax()]:g}; use a regressor, or give it with --category."
        )
    prepared = {}
    for name, changes in _by_model(settings, names).items():
        model, origin = own.get(name) or (NAMED[name.lower()][loss == "zero-one"], None)
        for parameter, value in changes.items():
            model = varied(model, parameter, value)
        prepared[name] = replace(_prepare(name, model, data, raw), origin=origin, settings=changes)
    return prepared, loss


def _by_model(settings: Mapping[str, Any], names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A setting is MODEL.NAME, or just NAME if there is one model."""
    changes: dict[str, dict[str, Any]] = {name: {} for name in names}
    for setting, value in settings.items():
        owner, _, parameter = setting.rpartition(".")
        if owner not in changes and (owner or names[1:]):
            raise ValueError(
                f"--set {setting} must say which model it is for: "
                f"{' or '.join(f'{name}.{parameter}' for name in names)}."
            )
        changes[owner or names[0]][parameter] = value
    return changes


def _classifies(model: Any) -> bool:
    return isinstance(model, BaseEstimator) and is_classifier(model)


def _require_suited(name: str, model: Any, loss: Loss) -> None:
    classifies = _classifies(model)
    regresses = isinstance(model, Model) or (
        isinstance(model, BaseEstimator) and is_regressor(model)
    )
    if (loss == "squared" and classifies) or (loss == "zero-one" and regresses):
        raise ValueError(
            f"{name} is a {'classifier' if classifies else 'regressor'}, which does not suit "
            f"{loss} loss; name a {'regressor' if classifies else 'classifier'}."
        )


def _prepare(name: str, model: Any, data: Dataset, raw: bool) -> Prepared:
    """Encode text columns, unless a user's model is to have them ``raw`` or has an encoder."""
    texts = [column.name for column in data.x if column.kind == "category"]
    encoding = "Each category is a 0/1 column; one that a training set lacks is ignored. "
    encoding *= bool(texts)
    name = name.lower()
    if isinstance(model, Model) or is_smoother(model) or name in ("tree", "boosting"):
        return Prepared(model, model, encoded(predictors(data)), encoding)
    if name in ("linear", "ridge", "knn"):
        x, numeric = encoded(table := predictors(data)), Encoding.of(table).numeric
        scaler = StandardScaler() if numeric.all() else _only(StandardScaler(), numeric)
        scaling = "Numeric predictors are standardised within each training set. "
        return Prepared(model, _after(scaler, model), x, encoding + scaling, scales=True)
    if not texts or (name not in NAMED and (raw or _encodes(model))):
        unchanged = "The model is given the columns as they are. "
        return Prepared(model, model, data.frame(), unchanged, encodes=False)
    # A forest, or a model unknown here, might be swayed even by a column of zeros.
    encoder = _only(OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts)
    return Prepared(model, _after(encoder, model), data.frame(), encoding)


def _only(transformer: Any, columns: Any) -> ColumnTransformer:
    return ColumnTransformer([("some", transformer, columns)], remainder="passthrough")


def _after(transformer: Any, model: Any) -> Pipeline:
    last = model if isinstance(model, BaseEstimator) else Plain(model)
    return Pipeline([("prepare", transformer), ("model", last)])


class Plain(BaseEstimator):
    """Lets an object with only ``fit`` and ``predict`` end a pipeline."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, x: Any, y: Any) -> Self:
        self.model.fit(x, y)
        self.fitted_ = True
        return self

    def predict(self, x: Any) -> Any:
        return self.model.predict(x)


def _encodes(model: Any) -> bool:
    parts = model.get_params().values() if isinstance(model, BaseEstimator) else ()
    return any(
        isinstance(part, ColumnTransformer) or type(part).__name__.endswith("Encoder")
        for part in parts
    )


def _imported(name: str) -> tuple[Any, tuple[str, str]]:
    """``module:attribute``, which is an estimator, or a class or function that makes one."""
    module, colon, attribute = name.partition(":")
    if not (module and colon and attribute):
        near = get_close_matches(name.lower(), NAMED, n=1)
        raise ValueError(
            f"There is no model {name!r}.{f' Did you mean {near[0]!r}?' if near else ''} "
            f"Choose from {', '.join(NAMED)}, or give module:attribute."
        )
    # A console script, unlike python -m, does not look in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    with failure_of(f"--model {name}", "load"):
        dotted = ".".join(Path(module.removesuffix(".py")).parts)
        model = reduce(getattr, attribute.split("."), importlib.import_module(dotted))
        if isinstance(model, type) or (callable(model) and not hasattr(model, "fit")):
            model, attribute = model(), f"{attribute}()"
    if not isinstance(model, Model):
        require_estimator(model)
    return model, (dotted, attribute)
