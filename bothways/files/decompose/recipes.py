"""The lines of Python that fit a model of ``--model`` to a whole file, as the command fitted it."""

from typing import Any

from sklearn.base import BaseEstimator

from bothways.analysis.sweeps import varied
from bothways.files import Dataset, python
from bothways.files.decompose.estimators import Prepared
from bothways.spec import Model


def recipe(
    prepared: Prepared, data: Dataset, changes: dict[str, Any], remark: str
) -> python.Recipe:
    """``changes`` are made after those of ``--set``."""
    model, lines, imports = _model(prepared, changes)
    texts = [column.name for column in data.x if column.kind == "category"]
    if not isinstance(model, Model | BaseEstimator):
        numbers = "X = pd.get_dummies(X, dtype=float).to_numpy()"
        lines += [numbers] * prepared.encodes
        imports += ["import pandas as pd"] * prepared.encodes
    elif texts and prepared.encodes:
        rest = "StandardScaler()" if prepared.scales else "'passthrough'"
        arguments = [f"(encoder, {texts!r})", f"remainder={rest}"]
        lines += [
            "encoder = OneHotEncoder(handle_unknown='ignore', sparse_output=False)",
            python.call("prepare = make_column_transformer", arguments),
            "model = make_pipeline(prepare, model)",
        ]
        imports += [
            "from sklearn.compose import make_column_transformer",
            "from sklearn.pipeline import make_pipeline",
            "from sklearn.preprocessing import OneHotEncoder"
            + ", StandardScaler" * prepared.scales,
        ]
    elif prepared.scales:
        lines += ["model = make_pipeline(StandardScaler(), model)"]
        imports += [
            "from sklearn.pipeline import make_pipeline",
            "from sklearn.preprocessing import StandardScaler",
        ]
    lines += ["X = X.astype(dict.fromkeys(X.select_dtypes('category'), str))"] * (
        bool(texts) and not prepared.encodes
    )
    return python.Recipe(remark, [*lines, "model.fit(X, y)"], imports)


def _model(prepared: Prepared, changes: dict[str, Any]) -> tuple[Any, list[str], list[str]]:
    """The model, the lines that make it, and their imports."""
    model, settings = prepared.model, prepared.settings | changes
    for name, value in changes.items():
        model = varied(model, name, value)
    if isinstance(model, Model):
        return model, [f"model = bw.as_estimator({python.expression(model)})"], []
    if prepared.origin is None:
        kind = type(model)
        defaults = kind().get_params()
        changed = {name: v for name, v in model.get_params().items() if v != defaults[name]}
        made = python.call(f"model = {kind.__name__}", python.keywords(changed))
        return model, [made], [f"from {kind.__module__.split('._')[0]} import {kind.__name__}"]
    module, made = prepared.origin
    lines, imports = [f"model = {module}.{made}"], [f"import {module}"]
    if settings and hasattr(model, "set_params"):
        lines += [python.call("model.set_params", python.keywords(settings))]
    elif settings:
        fields = {(field := name.split("__")[0]): getattr(model, field) for name in settings}
        lines += [python.call("model = replace", ["model", *python.keywords(fields)])]
        imports += ["from dataclasses import replace"]
    return model, lines, imports
