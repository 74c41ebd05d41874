"""``bothways.plot``: results on matplotlib axes, for slides and notebooks.

Several results become one panel. Where their looks would clash, each gets a colour of its own.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

from matplotlib.axes import Axes

from bothways.reports import styling
from bothways.reports.panels import (
    LOOKS,
    WITH_STRIP,
    draw_intervals,
    draw_panel,
    drawn_on,
    height_for,
    keys_of,
)
from bothways.results import panels as builders
from bothways.results.checks import Check
from bothways.results.decompositions import Decomposition, Pointwise
from bothways.results.display import Tabular
from bothways.results.document import CheckRecord
from bothways.results.estimates import Estimate
from bothways.results.sections import Panel, Series

INCHES = (5.6, 3.6)
_LAYOUT = ("title", "x_label", "y_label", "x_scale", "y_scale", "y_limits")

# For what has no ``panel()``, the first kind that it is. Any other table is drawn as its numbers.
_PANELS: dict[type, Any] = {
    Panel: lambda panel: panel,
    Decomposition: builders.decomposition_panel,
    Pointwise: lambda points, terms=None: builders.pointwise_panel(points, terms=terms),
    Estimate: builders.estimate_panel,
    Tabular: builders.table_panel,
}


def plot(result: Any, ax: Axes | None = None, *, legend: bool = True, **options: Any) -> Axes:
    """Draw a result, or several over one another.

    Exact values are lines, and simulated ones are open points with their 95% intervals. Text and
    lines follow matplotlib's ``font.size``. A later call on the same axes adds to their legend.

    Args:
        result: A check, decomposition, sweep, path, fit or other result; a ``Panel``; or any object
            whose ``panel()`` returns one. For several, pass a list, or a dict from their names.
            A result with several panels has them side by side, or only its first on your ``ax``.
        ax: The matplotlib axes to draw on. By default they are those of a new pyplot figure.
        legend: Whether to show the legend, which lies inside the axes and clear of the data.
        **options: Any result takes ``title``, ``x_label``, ``y_label``, ``x_scale``, ``y_scale``
            and ``y_limits``, as in ``Panel``. The rest go to its ``panel()``. A sweep takes
            ``terms``, the names of those to draw; ``x="df"``, for degrees of freedom as the axis;
            ``training=True``, to add the training error; ``minimum=True``, to mark the least test
            error; and ``simulated=False``, for the exact curves alone. A decomposition takes
            ``terms``, and a path ``x="df"`` or ``x="norm"``. ``Replicates`` and
            ``CoefficientMoments`` take ``terms``, such as "coef1", and a ``Piecewise`` takes
            ``between``, the two ends of its axis.

    Returns:
        The axes.

    Notes:
        A sweep's terms are "bias2", "variance", "noise" and "error" with a known truth, to which
        zero-one loss adds "bayes_error". On data they are "bias2_plus_noise", "variance" and
        "error". The minimum is that of the exact curve if every value has one, and otherwise that
        of the simulated points. An axis is logarithmic if the values would otherwise crowd at its
        low end.

        Several results must have the same axes. Each gets a colour, and each term its own dashes. A
        later call keeps the axis labels that are there. Titles and labels are plain text, so use
        matplotlib's ``ax.set_xlabel`` for TeX. A check's figure takes only a title. If no
        place is free for the legend, the vertical axis grows, unless you have set its limits.

    Example:
        >>> import numpy as np
        >>> from matplotlib.figure import Figure
        >>> import bothways as bw
        >>> x = np.linspace(0, 6, 30)
        >>> problem = bw.Problem(np.sin, bw.FixedDesign(x), bw.Normal(sd=0.5))
        >>> result = bw.sweep(problem, bw.Polynomial(0), "degree", range(8), at=x, draws=50, rng=0)
        >>> ax = bw.plot(result, Figure().subplots(), terms="error", x="df", training=True)
        >>> ax.get_xlabel(), [text.get_text() for text in ax.get_legend().get_texts()]
        ('Degrees of freedom', ['Test error', 'Training error', 'Exact', 'Simulated'])
    """
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    results, named = _several(result)
    layout = {name: options.pop(name) for name in _LAYOUT if name in options}
    # Several checks are compared by their intervals, unless each is a curve over its conditions.
    plain = (
        isinstance(each, Check) and not hasattr(each, "conditions") for each in results.values()
    )
    if all(plain) and not _has_panel(result):
        if refused := [*options, *(name for name in layout if name != "title")]:
            raise TypeError(f"The plot of a check takes no {refused[0]}.")
        checks = [record for name, each in results.items() for record in _records(name, each)]
        ax = ax or _new_axes(height_for(checks))[0]
        entries = draw_intervals(ax, checks)
        styling.set_title(ax, layout.get("title", ""))
    else:
        made = {name: _panels(each, options) for name, each in results.items()}
        panel, *beside = next(iter(made.values()))
        if named or len(made) > 1:
            panel, beside = overlay({name: made[name][0] for name in made}, named=named), []
        panel = Panel(**{**dict(panel), **layout})
        if ax is None:
            ax, *others = _new_axes(INCHES[1] * (WITH_STRIP if panel.below else 1), 1 + len(beside))
            for other, each in zip(others, beside, strict=True):
                plot(each, other, legend=False)
        draw_panel(ax, recoloured(panel, drawn_on(ax)))
        entries = keys_of(ax)
    if legend and entries:
        styling.legend_inside(ax, entries)
    return ax


def _several(result: Any) -> tuple[dict[str, Any], bool]:
    """The results by name, and whether the user gave the names."""
    if _has_panel(result) or not isinstance(result, Mapping | list | tuple):
        return {"": result}, False
    if names := getattr(result, "_names", None):
        # ``cross_validate_all`` names its models, and lists an error for one that it could not fit.
        pairs = zip(names, result, strict=True)
        result = {name: each for name, each in pairs if not isinstance(each, Exception)}
    elif not isinstance(result, Mapping):
        result = [each for each in result if not isinstance(each, Exception)]
    if not result:
        raise ValueError(f"There is nothing to plot in an empty {type(result).__name__}.")
    if isinstance(result, Mapping):
        return {str(name): each for name, each in result.items()}, True
    if len(result) == 1:
        return {"": result[0]}, False
    names = [_name(each) for each in result]
    if not all(names) or len(set(names)) < len(names):
        names = [f"{name or 'Result'} {number}" for number, name in enumerate(names, start=1)]
    return dict(zip(names, result, strict=True)), False


def _name(result: Any) -> str:
    model = getattr(result, "model", "")
    return model if isinstance(model, str) else repr(model)


def _has_panel(result: Any) -> bool:
    return callable(getattr(result, "panel", None))


def _panels(result: Any, options: dict[str, Any]) -> list[Panel]:
    if _has_panel(result):
        make = result.panel
    elif isinstance(result, Check):
        raise TypeError("A check cannot share its axes with another kind of result.")
    elif kinds := [kind for kind in _PANELS if isinstance(result, kind)]:
        make = partial(_PANELS[kinds[0]], result)
    else:
        raise TypeError(
            f"Cannot plot a {type(result).__name__}. Pass a result, such as that of check, "
            "decompose, sweep or fit, or several in a list or a dict."
        )
    try:
        inspect.signature(make).bind(**options)
    except TypeError as error:
        taken = ", ".join([*inspect.signature(make).parameters, "legend", *_LAYOUT])
        raise TypeError(
            f"The plot of a {type(result).__name__} {error}. It takes {taken}."
        ) from None
    return made if isinstance(made := make(**options), list) else [made]


def _records(name: str, check: Check) -> list[CheckRecord]:
    names = [part.name or f"quantity {n}" for n, part in enumerate(check.components)]
    records = [
        CheckRecord.of(f"{name}: {own}" if name else own, part)
        for own, part in zip(names, check.components, strict=True)
    ]
    return records or [CheckRecord.of(name, check)]


def _new_axes(height: float, count: int = 1) -> Any:
    # Only a figure that pyplot knows appears in a notebook or a window.
    from matplotlib import pyplot

    size = [side * styling.line_scale() for side in (count * INCHES[0], height)]
    return pyplot.figure(figsize=size, layout="constrained").subplots(1, count, squeeze=False)[0]


_COUNT = len(styling.COLOURS)
_SPREAD = 0.5
"""How much of a category's width its points take up."""


def overlay(panels: Mapping[str, Panel], *, named: bool) -> Panel:
    """``panels`` on one pair of axes. Their names are shown if ``named``, or where needed."""
    every = list(panels.values())
    frame, common = _frame(every), _common(every)
    own = {name: [s for s in panel.series if s not in common] for name, panel in panels.items()}
    clash = any(_looks(one) & _looks(other) for one, other in combinations(own.values(), 2))
    labels = [{s.label for s in series if s.label} for series in own.values()]
    alike = not all(labels) or any(one & other for one, other in combinations(labels, 2))
    kinds = list(dict.fromkeys(s.label for series in own.values() for s in series if s.label))
    drawn: list[Series] = []
    for place, (name, series) in enumerate(own.items()):
        if clash:
            series = list(_coloured(series, place, kinds))
        if named or (clash and alike):
            series = list(_named(series, name))
        if frame["x_ticks"]:
            shift = _SPREAD * ((place + 0.5) / len(panels) - 0.5)
            series = [_with(s, x=[x if x is None else x + shift for x in s.x]) for s in series]
        drawn += series
    if any(panel.cells for panel in every):
        raise ValueError("Maps cannot share their axes. Draw each on axes of its own.")
    if strips := {name: panel.below for name, panel in panels.items() if panel.below}:
        frame["below"] = overlay(strips, named=False)
    return Panel(series=[*drawn, *common], **frame)


def _frame(panels: list[Panel]) -> dict[str, Any]:
    """The axes that suit all the panels."""
    frame: dict[str, Any] = {}
    for part in ("x_label", "y_label", "x_ticks"):
        frame[part], *others = (getattr(panel, part) for panel in panels)
        if differing := [other for other in others if other != frame[part]]:
            remedy = ', or give sweeps a common one with x="df"' if part[0] == "x" else ""
            raise ValueError(
                f"These results do not share an axis: one has {frame[part]!r}, and another "
                f"{differing[0]!r}. Draw them on separate axes{remedy}."
            )
    for axis in "xy":
        scales = {getattr(panel, f"{axis}_scale") for panel in panels}
        values = (v for p in panels for s in p.series for v in getattr(s, axis) if v is not None)
        if "log" in scales and (len(scales) == 1 or min(values, default=0) > 0):
            frame[f"{axis}_scale"] = "log"
    if len(limits := [panel.y_limits for panel in panels if panel.y_limits]) == len(panels):
        frame["y_limits"] = min(low for low, _ in limits), max(top for _, top in limits)
    if len({panel.title for panel in panels}) == 1:
        frame["title"] = panels[0].title
    return frame


def _common(panels: list[Panel]) -> list[Series]:
    """What is drawn once: a background that all have, such as the data under fits, and the keys.

    A verdict's marker keeps its one look too.
    """
    common = [
        each
        for each in panels[0].series
        if each.role in ("data", "guide", "band") or (each.role == "limit" and not each.label)
        if panels[1:] and all(each in panel.series for panel in panels[1:])
    ]
    for key in (each for panel in panels for each in panel.series):
        common += [key] * ((not key.x or key.role in LOOKS) and key not in common)
    return common


def _coloured(series: list[Series], place: int, kinds: list[str]) -> Iterator[Series]:
    """All in one colour, so that dashes and markers now tell the ``kinds`` apart."""
    labels = {each.group: each.label for each in series if each.label}
    for each in series:
        label = each.label or labels.get(each.group)
        pattern = kinds.index(label) if label and len(labels) > 1 else 0
        # Some roles are grey in group 0, and the colours come round again.
        yield _with(each, group=place or _COUNT, pattern=pattern)


def _named(series: list[Series], name: str) -> Iterator[Series]:
    labels = {each.label for each in series if each.label and each.role != "guide"}
    for each in series:
        label = each.label
        if len(labels) > 1 and label in labels:
            label = f"{name}: {label[0].lower() + label[1:] if label[1:2].islower() else label}"
        elif label in labels or not (labels or label):
            label = name
        yield _with(each, label=label)


def recoloured(panel: Panel, earlier: Sequence[Series]) -> Panel:
    """``panel`` in colours that tell it from the ``earlier`` series on the same axes."""
    series = [each for each in panel.series if each not in earlier]
    if _looks(series) & _looks(earlier):
        taken = {group for _, group in _looks(earlier)}
        free = sorted(range(_COUNT), key=taken.__contains__)
        groups = dict.fromkeys(each.group for each in series)
        moved = {group: free[place % _COUNT] or _COUNT for place, group in enumerate(groups)}
        series = [_with(each, group=moved[each.group]) if each.x else each for each in series]
    return panel.model_copy(update={"series": series})


def _looks(series: Sequence[Series]) -> set[tuple[str, int]]:
    return {(each.role, each.group % _COUNT) for each in series if each.x}


def _with(series: Series, **changes: Any) -> Series:
    return series.model_copy(update=changes)
