"""The panels that several layers draw: an error's terms, plain numbers, and a path of coefficients.

A term has one name, colour and pattern in every figure.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bothways.inputs import Matrix, Vector
from bothways.results.decompositions import TERMS, Decomposition, Pointwise
from bothways.results.estimates import Estimate
from bothways.results.sections import Panel, Series, scale_for

Terms: TypeAlias = str | Iterable[str] | None

LABELS = {
    "bias2": "bias²",
    "bias2_plus_noise": "bias² + noise",
    "member_error": "members' error",
    "squared": "mean squared error",
    "zero-one": "misclassification rate",
}
"""What a sentence calls a term or a loss, where that is not its own name."""

# The name, the colour and the dashes of each.
_LOOKS = {
    "bias2": ("Bias²", 0, 0),
    "bias2_plus_noise": ("Bias² + noise", 0, 0),
    "variance": ("Variance", 1, 0),
    "noise": ("Irreducible error", 2, 1),
    "bayes_error": ("Bayes error", 4, 1),
    "error": ("Test error", 6, 0),
    "training_error": ("Training error", 3, 0),
    "member_error": ("Members' error", 4, 0),
    "diversity": ("Diversity", 5, 0),
}
# Under zero-one loss the irreducible error is the Bayes error, which is larger than the noise.
_UNDER_ZERO_ONE = {
    "noise": "Noise",
    "error": "Test error rate",
    "training_error": "Training error rate",
}

DEGREES_OF_FREEDOM = "Degrees of freedom"

_PARAMETERS = {
    "C": "Inverse penalty C",
    "alpha": "Penalty α",
    "ccp_alpha": "Pruning penalty α",
    "df": DEGREES_OF_FREEDOM,
    "gamma": "Kernel coefficient γ",
    "l1_ratio": "Lasso's share of the penalty",
    "lam": "Penalty λ",
    "max_depth": "Maximum tree depth",
    "max_features": "Features tried at each split",
    "max_iter": "Iterations",
    "max_leaf_nodes": "Maximum number of leaves",
    "max_samples": "Rows for each member",
    "members": "Number of members",
    "min_samples_leaf": "Minimum rows in a leaf",
    "min_samples_split": "Minimum rows to split",
    "n_components": "Number of components",
    "n_estimators": "Number of members",
    "n_features": "Number of features",
    "n_knots": "Number of knots",
    "n_neighbors": "Number of neighbours",
    "knots": "Number of knots",
    "size": "Rows in each resample",
    "train_mse": "Training error",
    "train_size": "Training size",
}

# Where a name means different things in different models.
_OF_MODELS = {
    ("BestSubset", "k"): "Subset size k",
    ("GradientBoostingRegressor", "alpha"): "Quantile α",
    ("HardThreshold", "lam"): "Threshold λ",
    ("NearestNeighbors", "k"): "Number of neighbours k",
    ("PrincipalComponents", "k"): "Number of components k",
    ("SelectKBest", "k"): "Number of features kept",
    ("XGBClassifier", "gamma"): "Least gain for a split γ",
    ("XGBRegressor", "gamma"): "Least gain for a split γ",
}

MAX_NAMED = 7
"""Of more coefficients than this, only the largest get a colour and a name."""


def parameter_label(parameter: str, model: Any = None) -> str:
    """The name of ``model``'s parameter in words. An unknown one loses only its underscores."""
    *path, name = parameter.split("__")
    for part in path:
        parts = model.get_params() if hasattr(model, "get_params") else {}
        model = parts.get(part, getattr(model, part, None))
    known = _OF_MODELS.get((type(model).__name__, name)) or _PARAMETERS.get(name)
    words = name.replace("_", " ").strip()
    return known or (words[0].upper() + words[1:] if len(words) > 1 else name)


def bars(x: Sequence[float], terms: Sequence[Estimate], label: str = "", group: int = 0) -> Series:
    """Estimates as points with their 95% intervals."""
    y, low, high = zip(*((term.value, term.low, term.high) for term in terms), strict=True)
    return Series(role="simulated", x=x, y=y, low=low, high=high, label=label, group=group)


def stacked(estimates: Sequence[Estimate]) -> Estimate:
    """Several estimates as one Estimate of arrays."""
    return Estimate(*np.array([(e.value, e.se, e.low, e.high) for e in estimates]).T)


class TermCurve(NamedTuple):
    """One term at each x. A side that is absent is None, and a missing exact value is NaN."""

    term: str
    exact: Any
    simulated: Estimate | None


def chosen_terms(terms: Terms, usual: Sequence[str], *others: str) -> list[str]:
    """The terms that a user asked for, or else the ``usual`` ones."""
    chosen = list(usual if terms is None else [terms] if isinstance(terms, str) else terms)
    known = dict.fromkeys([*usual, *others])
    if unknown := [term for term in chosen if term not in known]:
        raise ValueError(f"There is no term {unknown[0]!r}; choose from {', '.join(known)}.")
    if not chosen:
        raise ValueError(f"terms is empty; choose from {', '.join(known)}.")
    return list(dict.fromkeys(chosen))


def term_series(
    x: Any, curves: Sequence[TermCurve], loss: str, *, joined: bool = True
) -> list[Series]:
    """Lines for the exact values and points for the simulated, ``joined`` by dots if alone."""
    order, series = np.argsort(x, kind="stable"), []
    for term, exact, simulated in curves:
        label, group, pattern = _LOOKS[term]
        label = label if loss == "squared" else _UNDER_ZERO_ONE.get(term, label)
        same: dict[str, Any] = {"x": np.asarray(x)[order], "label": label, "group": group}
        if known := exact is not None and not np.isnan(exact).all():
            series.append(Series(role="exact", y=np.asarray(exact)[order], pattern=pattern, **same))
        if simulated is not None:
            y, low, high = np.reshape([simulated.value, simulated.low, simulated.high], (3, -1))
            if joined and not known:
                series.append(Series(role="limit", y=y[order], **same))
            points = {"y": y[order], "low": low[order], "high": high[order]}
            series.append(Series(role="simulated", **points, **same))
    if {"exact", "simulated"} <= {each.role for each in series}:
        series.append(Series(role="exact", x=[], label="Exact"))
        series.append(Series(role="simulated", x=[], label="Simulated"))
    return series


def minimum_series(x: Any, error: Any, *, dot: bool) -> list[Series]:
    """A line where ``error`` is least, and a ``dot`` on the curve if that is drawn."""
    place, group = int(np.argmin(error)), _LOOKS["error"][1]
    return [
        Series(role="mark", x=[x[place]]),
        *[Series(role="closed", x=[x[place]], y=[error[place]], group=group)] * dot,
        Series(role="mark", x=[], label="Least test error"),
    ]


def pointwise_panel(points: Pointwise, loss: str = "squared", *, terms: Terms = None) -> Panel:
    """The terms along x, or with several features against the number of the point."""
    on_line, count = len(points.at) == points.at.size, len(points.at)
    x, x_label = (points.at.ravel(), "x") if on_line else (range(count), "Test point")
    curves = [_curve(points, name) for name in chosen_terms(terms, TERMS)]
    series = term_series(x, curves, loss, joined=False)
    return Panel(x_label=x_label, y_label=LABELS[loss].capitalize(), series=series)


def decomposition_panel(result: Decomposition[Any], *, terms: Terms = None) -> Panel:
    """The terms along x where they are known at several points of a line, or else side by side."""
    points, loss, y_label = result.pointwise, result.loss, LABELS[result.loss].capitalize()
    if points is not None and 1 < len(points.at) == points.at.size:
        return pointwise_panel(points, loss, terms=terms)
    names = chosen_terms(terms, TERMS if loss == "squared" else [*TERMS, "bayes_error"])
    series = [
        each.model_copy(update={"label": ""})
        for place, name in enumerate(names)
        for each in term_series([place], [_curve(result, name)], loss, joined=False)
    ]
    ticks = ["Noise" if name == "noise" else _LOOKS[name][0] for name in names]
    return Panel(x_label="", y_label=y_label, series=series, x_ticks=ticks)


def _curve(result: Any, name: str) -> TermCurve:
    if isinstance(term := getattr(result, name), Estimate):
        return TermCurve(name, None, term)
    return TermCurve(name, np.ravel(term), None)


def values_panel(values: Mapping[str, Any], y_label: str = "Value") -> Panel:
    """Named exact numbers side by side, each on a stem from 0. Arrays are curves instead."""
    if np.ndim(y := list(values.values())) > 1:
        series = [
            Series(role="exact", x=range(each.size), y=each.ravel(), label=name, group=group)
            for group, (name, each) in enumerate(values.items())
        ]
        return Panel(x_label="Entry", y_label=y_label, series=series)
    x = range(len(y))
    stems = Series(role="trace", x=np.repeat(x, 3), y=np.outer(y, [0, 1, np.nan]).ravel())
    series = [stems, Series(role="closed", x=x, y=y)]
    return Panel(x_label="", y_label=y_label, x_ticks=list(values), series=series)


def table_panel(result: Any) -> Panel:
    """The fields of an exact result that are numbers, or if it has none, those that are arrays."""
    for kind in (Real, np.ndarray):
        if values := {name: v for name, v in vars(result).items() if isinstance(v, kind)}:
            return values_panel(values)
    raise TypeError(f"Cannot plot a {type(result).__name__}, which holds only text.")


def estimate_panel(estimate: Estimate) -> Panel:
    """Each quantity with its 95% interval."""
    y, _, low, high = map(np.ravel, vars(estimate).values())
    series = [Series(role="simulated", x=range(len(y)), y=y, low=low, high=high)]
    ticks = [str(place) for place in range(len(y))]
    return Panel(x_label="Quantity", y_label="Estimate", x_ticks=ticks, series=series)


def density_panel(label: str, densities: Mapping[str, dict[str, Any]]) -> Panel:
    """Densities by the name of their quantity, each as the fields of its ``Series``.

    A lone one names the axis, and has the ``label``, so that results can share its figure.
    """
    names = [parameter_label(re.sub(r"^coef(\d+)$", r"coefficient \1", name)) for name in densities]
    series = [
        Series(**fields, label=name if names[1:] else label, group=group)
        for group, (name, fields) in enumerate(zip(names, densities.values(), strict=True))
    ]
    return Panel(x_label="Value" if names[1:] else names[0], y_label="Density", series=series)


def path_panel(
    values: Vector,
    coef: Matrix,
    names: Sequence[str],
    df: Vector,
    *,
    label: str = "Penalty λ",
    x: str | None = None,
    chosen: float | None = None,
) -> Panel:
    """Each column of ``coef``, which has a row for each of the ``values`` and no intercept.

    The axis is the values, under their ``label``; with ``x="df"`` the degrees of freedom; and with
    ``x="norm"`` the sum of the absolute coefficients. A line marks the value ``chosen``.
    """
    axes: dict[str | None, tuple[str, Any]] = {
        None: (label, values),
        "df": (DEGREES_OF_FREEDOM, df),
        "norm": ("Sum of the absolute coefficients", np.abs(coef).sum(axis=1)),
    }
    if x not in axes:
        raise ValueError(f"x must be 'df' or 'norm', or be left out, not {x!r}.")
    # The path keeps its own order, as a lasso's df can fall and rise again along it.
    order = np.argsort(values)
    along, coef = np.asarray(axes[x][1], dtype=float)[order], coef[order]
    named = np.sort(np.argsort(-np.abs(coef).max(axis=0), kind="stable")[:MAX_NAMED])
    series = [
        Series(role="exact", x=along, y=coef[:, column], label=str(names[column]), group=group)
        for group, column in enumerate(named)
    ]
    if count := coef.shape[1] - len(named):
        others = np.vstack([np.delete(coef, named, axis=1), np.full(count, np.nan)]).T.ravel()
        places = np.tile([*along, np.nan], count)
        series.append(Series(role="faint", x=places, y=others, label=f"{count:,} smaller"))
    if chosen is not None:
        place = np.abs(np.asarray(values)[order] - chosen).argmin()
        series.append(Series(role="mark", x=[along[place]], label="Chosen"))
    scale = "linear" if x else scale_for(along)
    return Panel(x_label=axes[x][0], y_label="Coefficient", x_scale=scale, series=series)
