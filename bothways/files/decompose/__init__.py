"""``bothways decompose``: how much of a model's error is variance, and how much is not?

No formula gives these terms for real data, so this study has one measurement and no claims.

Whatever preprocessing learns from data, such as a column's scale, it must learn within each
training set. So it is a step of a pipeline, and is never applied to the file beforehand.
"""

import importlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bothways.analysis.decompositions import TableByModel, compare, decompose_data, difference
from bothways.analysis.encoding import Encoding
from bothways.analysis.learning_curves import learning_curve
from bothways.analysis.resampling import rounds_for
from bothways.analysis.sweeps import TRAIN_SIZE, sweep_data, varied
from bothways.files.datasets import Dataset
from bothways.files.decompose.article import ModelErrors, article
from bothways.files.request import Request, call, expression
from bothways.results.document import Results
from bothways.sims.estimators import failure_of, require_estimator
from bothways.spec import Model, Polynomial, Ridge, is_smoother
from bothways.spec.problems import Loss
from bothways.studies import Measurement

Swept = tuple[str, Sequence[Any]] | None
"""The parameter of ``--sweep``, and its values."""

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
"""The models that have a short name: for squared loss, and for zero-one loss."""


@dataclass(frozen=True, eq=False)
class PreparedModel:
    """A model with its preprocessing, and the predictors in the form that they take.

    Attributes:
        model: The model itself.
        x: The predictors, as a matrix of features or as a data frame.
        categorical: The names of the columns of labels.
        transformer: What comes before the model in each fit, if anything.
        encodes: Whether the model sees labels as 0/1 columns, and not the file's own columns.
        scales: Whether it sees standardised numbers.
        origin: For a user's model, its module and the expression in it.
        settings: The parameters that were changed since the model was made.
    """

    model: Any
    x: Any
    categorical: list[str]
    transformer: Any = None
    encodes: bool = True
    scales: bool = False
    origin: tuple[str, str] | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def estimator(self) -> Any:
        """What is fitted to each training set."""
        if self.transformer is None:
            return self.model
        last = self.model if isinstance(self.model, BaseEstimator) else FinalStep(self.model)
        return Pipeline([("prepare", self.transformer), ("model", last)])

    def parameter(self, name: str) -> str:
        """What ``estimator`` calls a parameter of ``model``."""
        depth = 1 if isinstance(self.model, BaseEstimator) else 2
        return name if self.transformer is None else "model__" * depth + name

    def with_setting(self, parameter: str, value: Any) -> Self:
        """A copy with one parameter of the model changed. A wrong name is an error."""
        model = varied(self.model, parameter, value)
        return replace(self, model=model, settings=self.settings | {parameter: value})

    @property
    def title(self) -> str:
        """The model as a user would type it, or only its class if that is long."""
        name = "least squares" if self.model == Ridge(0) else " ".join(repr(self.model).split())
        return name if len(name) <= 120 and " at 0x" not in name else type(self.model).__name__

    @property
    def preprocessing(self) -> str:
        """What is done to the columns, in words."""
        if not self.encodes:
            return "The model is given the columns as they are."
        encoding = "Each category is a 0/1 column; one that a training set lacks is ignored. "
        scaling = "Numeric predictors are standardised within each training set."
        return encoding * bool(self.categorical) + scaling * self.scales

    def python(self) -> Iterator[str]:
        """The lines that fit the model to the X and y of ``read_file``, as the command fits it."""
        yield from self._construction()
        if not self.encodes:
            if self.categorical:
                yield "X = X.astype(dict.fromkeys(X.select_dtypes('category'), str))"
        elif not isinstance(self.model, Model | BaseEstimator):
            yield "import pandas as pd"
            yield "X = pd.get_dummies(X, dtype=float).to_numpy()"
        elif self.categorical or self.scales:
            classes = ["OneHotEncoder"] * bool(self.categorical) + ["StandardScaler"] * self.scales
            yield f"from sklearn.preprocessing import {', '.join(classes)}"
            yield "from sklearn.pipeline import make_pipeline"
            numeric = "StandardScaler()" if self.scales else "'passthrough'"
            if self.categorical:
                yield "from sklearn.compose import make_column_transformer"
                yield "encoder = OneHotEncoder(handle_unknown='ignore', sparse_output=False)"
                labels = f"(encoder, {self.categorical!r})"
                yield call("prepare = make_column_transformer", labels, f"remainder={numeric}")
            yield f"model = make_pipeline({'prepare' if self.categorical else numeric}, model)"
        yield "model.fit(X, y)"

    def _construction(self) -> Iterator[str]:
        """The lines that make the model itself, with its settings."""
        model, kind = self.model, type(self.model)
        if isinstance(model, Model):
            yield f"model = bw.as_estimator({expression(model)})"
        elif self.origin is None:
            defaults = kind().get_params()
            changed = {name: v for name, v in model.get_params().items() if v != defaults[name]}
            yield f"from {kind.__module__.split('._')[0]} import {kind.__name__}"
            yield call(f"model = {kind.__name__}", **changed)
        else:
            yield f"import {self.origin[0]}"
            yield f"model = {'.'.join(self.origin)}"
            if self.settings and hasattr(model, "set_params"):
                yield call("model.set_params", **self.settings)
            elif names := [name.split("__")[0] for name in self.settings]:
                yield "from dataclasses import replace"
                yield call("model = replace", "model", **{n: getattr(model, n) for n in names})


class FinalStep(BaseEstimator):
    """Lets an object with only ``fit`` and ``predict`` end a pipeline."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, x: Any, y: Any) -> Self:
        self.model.fit(x, y)
        # scikit-learn knows a fitted step by an attribute whose name ends in an underscore.
        self.fitted_ = True
        return self

    def predict(self, x: Any) -> Any:
        return self.model.predict(x)


def run(
    request: Request,
    names: Sequence[str],
    settings: Mapping[str, Any],
    sweep: Swept,
    curve: bool,
    raw: bool,
    **options: Any,
) -> Results:
    """Decompose one model, compare several, or vary one along a ``sweep`` or a learning ``curve``.

    ``options`` are the ``loss``, ``train_size`` and ``rounds`` of ``decompose_data``. Each may be
    None, for its default.
    """
    data, y = request.data, request.data.y.values
    models, loss = _prepare_models(data, names, options["loss"], settings, raw)
    rounds = rounds_for(options["rounds"], *(each.estimator for each in models.values()))
    options |= {"loss": loss, "rounds": rounds, "groups": data.units, "rng": request.seed}

    def measure() -> ModelErrors:
        try:
            return _errors(models, y, sweep, curve, options)
        except ValueError as error:
            # A comparison's error names its model already.
            culprit = "" if names[1:] else f"{names[0]}: "
            raise ValueError(f"With --model {culprit}{error}") from error

    title = "The learning curve of" if curve else "The error of"
    title = f"Comparing {', '.join(names)}" if names[1:] else f"{title} {models[names[0]].title}"
    title += f" against {sweep[0]}" if sweep else ""
    study = request.study("decompose", title, [Measurement("errors", measure)], article)
    outcome = request.run(study)
    several = names[1:] or (sweep and sweep[0] != TRAIN_SIZE)
    which = "the model with the lowest error" if several else "the model"
    lines = outcome.findings[study.name].measured["errors"].lines
    return request.results(outcome, f"These lines fit {which} to all the rows.", lines)


def _errors(
    models: dict[str, PreparedModel], y: Any, sweep: Swept, curve: bool, options: dict[str, Any]
) -> ModelErrors:
    """Make the call of ``analysis`` that was asked for, and compare its best with a baseline."""
    (best, first), *others = models.items()

    def found(kind: Any, result: Any, terms: Any = None) -> ModelErrors:
        """The result, with the best model's ``terms`` set against the baseline's.

        It reads ``best``, ``models`` and ``options`` when it is called. So a comparison or a sweep
        first sets them to the model, the setting or the training size that did best.
        """
        words = {name: (each.title, each.preprocessing) for name, each in models.items()}
        errors = ModelErrors(kind, result, words, best, list(models[best].python()))
        if terms is None:
            return errors
        # The baseline needs no predictors, as the splits depend only on the units and the seed.
        naive = Polynomial(0) if options["loss"] == "squared" else DummyClassifier()
        baseline = decompose_data(naive, np.zeros((len(y), 1)), y, **options)
        gap = difference(terms, baseline, "model", "baseline")
        return errors._replace(terms=terms, baseline=baseline.error.value, gap=gap)

    if curve:
        return found("learning curve", learning_curve(first.estimator, first.x, y, **options))
    if others:
        estimators = {name: each.estimator for name, each in models.items()}
        tables = TableByModel({name: each.x for name, each in models.items()})
        ranked = compare(estimators, tables, y, **options)
        best = ranked.best
        return found("comparison", ranked, ranked[best])
    if sweep is None:
        terms = decompose_data(first.estimator, first.x, y, **options)
        return found("one model", terms, terms)
    parameter, values = sweep
    # Trying one value first refuses a wrong name in the model's own terms, not the pipeline's.
    sized = parameter == TRAIN_SIZE
    inner = parameter if sized else first.with_setting(parameter, values[0]).parameter(parameter)
    swept = sweep_data(first.estimator, first.x, y, inner, values, **options)
    place = int(swept.curve("error").value.argmin())
    if sized:
        options = options | {"train_size": values[place]}
    else:
        models = {best: first.with_setting(parameter, values[place])}
    # A value may be any object, which could not be stored, and the article needs only its name.
    shown = tuple(value if type(value) in (int, float) else str(value) for value in values)
    return found("sweep", replace(swept, parameter=parameter, values=shown), swept.results[place])


def _prepare_models(
    data: Dataset, names: Sequence[str], loss: Loss | None, settings: Mapping[str, Any], raw: bool
) -> tuple[dict[str, PreparedModel], Loss]:
    """The models by name, and the loss: if none is given, the one that suits y or the models.

    A key of ``settings`` is MODEL.NAME, or just NAME if there is one model.
    """
    if len({name.lower() if name.lower() in NAMED else name for name in names}) < len(names):
        raise ValueError("--model names one model twice; to vary a parameter, use --sweep.")
    if data.y.kind == "category" and loss == "squared":
        raise ValueError(f"Squared loss needs numbers, but {data.y.name!r} holds labels.")
    own = {name: _imported(name) for name in names if name.lower() not in NAMED}
    kinds = {name: _kind(model) for name, (model, _) in own.items()}
    labels = data.y.kind == "category" or "classifier" in kinds.values()
    loss, y = loss or ("zero-one" if labels else "squared"), data.y.values
    needed = "regressor" if loss == "squared" else "classifier"
    for name, kind in kinds.items():
        if kind not in (None, needed):
            raise ValueError(
                f"{name} is a {kind}, which does not suit {loss} loss; name a {needed}."
            )
    if loss == "zero-one" and data.y.kind != "category" and (y % 1).any():
        raise ValueError(
            f"Zero-one loss needs labels, but {data.y.name!r} has fractions such as "
            f"{y[(y % 1).argmax()]:g}; use a regressor, or give it with --category."
        )
    models = {}
    for name in names:
        model, origin = own.get(name) or (NAMED[name.lower()][loss == "zero-one"], None)
        models[name] = replace(_prepare(name.lower(), model, data, raw), origin=origin)
    for setting, value in settings.items():
        owner, _, parameter = setting.rpartition(".")
        if (owner := owner if owner or names[1:] else names[0]) not in models:
            choices = " or ".join(f"{name}.{parameter}" for name in names)
            raise ValueError(f"--set {setting} must say which model it is for: {choices}.")
        models[owner] = models[owner].with_setting(parameter, value)
    return models, loss


def _kind(model: Any) -> str | None:
    """Whether the model is a "regressor" or a "classifier", or None if it does not say."""
    if not isinstance(model, BaseEstimator):
        return "regressor" if isinstance(model, Model) else None
    return "classifier" if is_classifier(model) else "regressor" if is_regressor(model) else None


def _prepare(name: str, model: Any, data: Dataset, raw: bool) -> PreparedModel:
    """Encode text columns, unless a user's model is to have them ``raw`` or has an encoder."""
    scales, categorical = name in ("linear", "ridge", "knn"), data.categorical
    unscaled = isinstance(model, Model) or is_smoother(model) or name in ("tree", "boosting")
    if unscaled or scales:
        # A label that a training set lacks gives it a column of zeros, which these models ignore.
        # So the file can be encoded once, which is far quicker than doing so in every fit.
        encoding = Encoding.of(table := data.predictors())
        if unscaled:
            return PreparedModel(model, encoding(table), categorical)
        scaler = _only(StandardScaler(), encoding.numeric) if categorical else StandardScaler()
        return PreparedModel(model, encoding(table), categorical, scaler, scales=True)
    if not categorical or (name not in NAMED and (raw or _has_encoder(model))):
        return PreparedModel(model, data.frame(), categorical, encodes=False)
    # A forest, or a model unknown here, might be swayed even by a column of zeros.
    encoder = _only(OneHotEncoder(handle_unknown="ignore", sparse_output=False), categorical)
    return PreparedModel(model, data.frame(), categorical, encoder)


def _only(transformer: Any, columns: Any) -> ColumnTransformer:
    """The transformer on some columns, leaving the others as they are."""
    return ColumnTransformer([("some", transformer, columns)], remainder="passthrough")


def _has_encoder(model: Any) -> bool:
    """Whether a user's pipeline has a step of its own for text columns."""
    parts = model.get_params().values() if isinstance(model, BaseEstimator) else ()
    by_name = any(type(part).__name__.endswith("Encoder") for part in parts)
    return by_name or any(isinstance(part, ColumnTransformer) for part in parts)


def _imported(name: str) -> tuple[Any, tuple[str, str]]:
    """The model of ``module:attribute``, and its origin.

    The attribute is an estimator, or a class or function that makes one.
    """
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
