"""The model that ``--model`` names, ready to take a file's columns."""

import importlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bothways.analysis.sweeps import TRAIN_SIZE, varied
from bothways.data import Dataset
from bothways.results.data_decompositions import Loss
from bothways.sims.estimators import failure_of, require_estimator
from bothways.spec import Model, Ridge, is_smoother

NAMED: dict[str, tuple[Any, Any]] = {
    # Smallest norm, so that a category which a training set lacks is ignored and not an error.
    "linear": (Ridge(0), linear_model.LogisticRegression(max_iter=1000)),
    "ridge": (linear_model.Ridge(), linear_model.RidgeClassifier()),
    "tree": (tree.DecisionTreeRegressor(), tree.DecisionTreeClassifier()),
    "forest": (ensemble.RandomForestRegressor(), ensemble.RandomForestClassifier()),
    "knn": (neighbors.KNeighborsRegressor(), neighbors.KNeighborsClassifier()),
    "boosting": (
        ensemble.HistGradientBoostingRegressor(),
        ensemble.HistGradientBoostingClassifier(),
    ),
}
"""For squared loss, and for zero-one loss."""

_SCALE_FREE = ("tree", "forest", "boosting")


@dataclass(frozen=True, eq=False)
class Prepared:
    """``estimator`` is ``model`` after any preprocessing, and ``x`` is the form that it takes."""

    model: Any
    estimator: Any
    x: Any
    preprocessing: str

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
        return name if self.estimator is self.model else f"model__{name}"


def resolve(name: str, loss: Loss | None) -> tuple[Any, Loss]:
    """The model, and the loss: if none is given, the one that the model is for."""
    if name.lower() in NAMED:
        return NAMED[name.lower()][loss == "zero-one"], loss or "squared"
    model = _imported(name)
    classifies = isinstance(model, BaseEstimator) and is_classifier(model)
    regresses = isinstance(model, Model) or (
        isinstance(model, BaseEstimator) and is_regressor(model)
    )
    if (loss == "squared" and classifies) or (loss == "zero-one" and regresses):
        raise ValueError(
            f"{name} is a {'classifier' if classifies else 'regressor'}, which does not suit "
            f"{loss} loss; name a {'regressor' if classifies else 'classifier'}."
        )
    return model, loss or ("zero-one" if classifies else "squared")


def prepare(
    name: str, model: Any, settings: Mapping[str, Any], data: Dataset, raw: bool
) -> Prepared:
    """Encode text columns, unless the model is to have them ``raw`` or has an encoder itself."""
    for parameter, value in settings.items():
        model = varied(model, parameter, value)
    texts = [column.name for column in data.x if column.kind == "category"]
    encoding = "Each category is a 0/1 column; one that a training set lacks is ignored. "
    encoding *= bool(texts)
    named = name.lower() in NAMED
    # A forest draws from the columns that it is given, so even one of zeros would count.
    if isinstance(model, Model) or is_smoother(model) or (named and name.lower() != "forest"):
        x, _, numeric = data.encoded()
        if isinstance(model, Model) or not named or name.lower() in _SCALE_FREE:
            return Prepared(model, model, x, encoding)
        scaler = ColumnTransformer([("scale", StandardScaler(), np.flatnonzero(numeric))])
        scaler.set_params(remainder="passthrough")
        pipeline = Pipeline(
            [("scale", StandardScaler() if numeric.all() else scaler), ("model", model)]
        )
        scaling = "Numeric predictors are standardised within each training set. "
        return Prepared(model, pipeline, x, encoding + scaling)
    if not named and (raw or not texts or _encodes(model)):
        return Prepared(model, model, data.frame(), "The model is given the columns by name. ")
    encoder = ColumnTransformer(
        [("encode", OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts)],
        remainder="passthrough",
    )
    return Prepared(
        model, Pipeline([("encode", encoder), ("model", model)]), data.frame(), encoding
    )


def _encodes(model: Any) -> bool:
    parts = model.get_params().values() if isinstance(model, BaseEstimator) else ()
    return any(
        isinstance(part, ColumnTransformer) or type(part).__name__.endswith("Encoder")
        for part in parts
    )


def _imported(name: str) -> Any:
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
            model = model()
    if not isinstance(model, Model):
        require_estimator(model)
    return model
