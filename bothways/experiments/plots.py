"""A measure across the conditions, as a curve, lollipops or a nested loop; and the zip plot.

The lollipop and zip plots follow Morris, White and Crowther (2019, Statistics in Medicine 38), and
the nested-loop plot follows Rücker and Schwarzer (2014, BMC Medical Research Methodology 14).
``Chart.panel`` makes the one plot that a user asks for, and ``Chart.figures`` those of a report.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways.experiments.conditions import Label, Labels, factors_of, matching, shown, spelled
from bothways.experiments.measures import Performance, Rows, grouped
from bothways.experiments.outputs import Outputs
from bothways.results.panels import bars
from bothways.results.sections import Figure, Panel, Series, scale_for

if TYPE_CHECKING:
    from bothways.experiments.runs import ExperimentRun

KINDS = ("curve", "lollipop", "nested-loop", "zip")

# These limits are chosen by what can be read on a page.
MAX_LOLLIPOPS = 8
MAX_PANELS = 9
MAX_CONDITIONS_PLOTTED = 2000
ZIP_INTERVALS = 200
LEVELS_NAMED = 8

ZIP_AXES: Any = {"x_label": "interval less the truth", "y_label": "share of replications"}


def selected(run: "ExperimentRun", where: Mapping[str, Any]) -> list[Outputs]:
    """The cells that have, for each name in ``where``, its value or one of its list of values."""
    cells = run.cells
    for name, given in where.items():
        kept: set[Outputs] = set()
        for value in given if isinstance(given, list) else [given]:
            if name in ("method", "estimand"):
                found = {cell for cell in cells if getattr(cell, name) == str(value)}
            else:
                indices = set(matching(run.conditions, {name: value}))
                found = {cell for cell in cells if cell.condition in indices}
            if not found:
                raise ValueError(f"Nothing is left to plot where {name} is {value!r}.")
            kept |= found
        cells = [cell for cell in cells if cell in kept]
    return cells


@dataclass(frozen=True)
class Chart:
    """The ``points`` of one measure and one estimand, ``among`` others that share their axis."""

    run: "ExperimentRun"
    points: Sequence[Performance]
    level: float
    among: Sequence[Performance] = ()

    @cached_property
    def indices(self) -> list[int]:
        """Those of the conditions that are shown."""
        return list(dict.fromkeys(point.condition for point in self.points))

    @cached_property
    def factors(self) -> dict[str, list[Label]]:
        """Those that vary."""
        every = factors_of([self.run.conditions[index] for index in self.indices])
        return {name: labels for name, labels in every.items() if labels[1:]}

    @property
    def is_a_curve(self) -> bool:
        return len(self.factors) == 1 and bool(self._numeric) and len(self.indices) > 2

    def panel(self, kind: str | None, x: str | None) -> Panel:
        """The plot of a ``kind``, or else the one that suits the conditions."""
        if kind == "curve" or (kind is None and (x or self.is_a_curve)):
            return self.curve(x)
        few = kind is None and len(self.indices) <= MAX_LOLLIPOPS and len(self.factors) <= 2
        return self.lollipop() if kind == "lollipop" or few else self.nested_loop()

    def figures(self, id: str) -> Iterator[Figure]:
        """Lollipops if they fit, or else a curve; and a nested loop if several factors vary."""
        what, ideal = self._title, self._ideal
        line = "" if ideal is None else f" The grey line is at {ideal:g}."
        values = [p.estimate.value for p in self.points if not np.isnan(p.estimate.value)] or [0]
        alt = f"{what} for each method and condition, from {min(values):.3g} to {max(values):.3g}."
        marks = f"{what}, with 95% Monte Carlo intervals.{line}"
        if len(self.indices) > MAX_CONDITIONS_PLOTTED:
            return
        if panels := self._lollipops():
            yield Figure(id=f"{id}-lollipop", caption=marks, alt=alt, panels=panels)
        elif self.is_a_curve:
            yield Figure(id=f"{id}-curve", caption=marks, alt=alt, panels=[self.curve(None)])
        if len(self.factors) > 1 or not (panels or self.is_a_curve):
            steps = (
                f"{what} as a nested-loop plot, with a step for each condition.{line} The grey "
                "steps below it show which value each factor has, from its first upwards."
            )
            yield Figure(
                id=f"{id}-nested-loop", caption=steps, alt=alt, panels=[self.nested_loop()]
            )

    def _lollipops(self) -> list[Panel]:
        """The last factor along x, and a panel for each setting of the others, if they all fit."""
        *outer, inner = list(self.factors) or [""]
        groups = grouped(self.points, lambda point: spelled(self._labels(point.condition, outer)))
        room = MAX_LOLLIPOPS // (1 + bool(outer))
        if len(groups) > MAX_PANELS or len(self.factors.get(inner, [])) > room:
            return []
        panels = {
            title: replace(self, points=points, among=self.points).lollipop(inner)
            for title, points in groups.items()
        }
        parts = (part for p in panels.values() for s in p.series for part in (s.y, s.low, s.high))
        ys = [y for part in parts for y in part if y is not None] or [0.0]
        margin = 0.06 * (max(ys) - min(ys))
        shared = {"y_limits": (min(ys) - margin, max(ys) + margin)}
        return [each.model_copy(update={"title": title} | shared) for title, each in panels.items()]

    def curve(self, x: str | None) -> Panel:
        """The factor ``x`` along the axis, and a line for each method and setting of the others."""
        x = x or next(iter(self._numeric), None)
        if x not in self._numeric:
            raise ValueError(
                "x must be a condition that takes several numbers. "
                f"The choices are: {', '.join(self._numeric) or 'none'}."
            )
        lines: dict[str, list[tuple[Any, Performance]]] = defaultdict(list)
        for point in self.points:
            rest = self._labels(point.condition, self.factors)
            at = rest.pop(x)
            lines[", ".join(filter(None, [point.method, spelled(rest)]))].append((at, point))
        series = []
        for number, (label, line) in enumerate(lines.items()):
            xs, points = zip(*sorted(line, key=lambda pair: pair[0]), strict=True)
            group = number if len(self.factors) > 1 else self._colour(points[0].method)
            markers = self._markers(xs, points, label, group)
            series += [Series(role="trace", x=xs, y=markers.y, label=label, group=group), markers]
        values = np.array(self.factors[x], dtype=float)
        series += self._guides(values.min(), values.max())
        return Panel(x_label=x, y_label=self._title, series=series, x_scale=scale_for(values))

    def lollipop(self, factor: str = "") -> Panel:
        """The conditions along x, and in each a stem from the ideal value for every method.

        The conditions are named by the factors that vary, or else by the one given. If there is
        only one condition, the methods stand along x.
        """
        methods = grouped(self.points, lambda point: point.method)
        names = [factor] if factor else list(self.factors)
        ticks = [", ".join(map(shown, self._labels(i, names).values())) for i in self.indices]
        ticks = ticks if names else list(methods)
        series = []
        for number, (method, points) in enumerate(methods.items()):
            shift = min(0.18 * len(methods), 0.75) * ((number + 0.5) / len(methods) - 0.5)
            xs = [self.indices.index(p.condition) + shift if names else number for p in points]
            label, group = method if names else "", self._colour(method)
            if self._ideal is not None:
                stems = np.ravel([(self._ideal, self._height(point), np.nan) for point in points])
                series.append(Series(role="limit", x=np.repeat(xs, 3), y=stems, group=group))
            series.append(self._markers(xs, points, label, group))
        series += self._guides(-0.5, len(ticks) - 0.5)
        x_label = ", ".join(names) or "method"
        return Panel(x_label=x_label, y_label=self._title, series=series, x_ticks=ticks)

    def nested_loop(self) -> Panel:
        """A step for each condition. The grey steps below show the value of each factor."""
        levels = {name: {v: at for at, v in enumerate(vs)} for name, vs in self.factors.items()}
        ranks = {
            index: [levels[name][label] for name, label in self._labels(index, levels).items()]
            for index in self.indices
        }
        order = sorted(ranks, key=ranks.__getitem__)
        edges = np.repeat(np.arange(len(order) + 1) + 0.5, 2)[1:-1]
        series = self._guides(edges[0], edges[-1])
        for method, points in grouped(self.points, lambda point: point.method).items():
            values = {point.condition: self._height(point) for point in points}
            steps = np.repeat([values.get(index, np.nan) for index in order], 2)
            group = self._colour(method)
            series.append(Series(role="trace", x=edges, y=steps, label=method, group=group))
        heights = [y for each in series for y in each.y if y is not None] or [0.0]
        band = (np.ptp(heights) or 1) * min(0.14 + 0.04 * len(levels), 0.4)  # One factor's room.
        for depth, (name, labels) in enumerate(self.factors.items()):
            rise = np.array([ranks[index][depth] for index in order]) / (len(labels) - 1)
            steps = np.repeat(min(heights) + band * (0.4 * rise - depth - 1.1), 2)
            series.append(Series(role="guide", x=edges, y=steps, label=f"{name}: {listed(labels)}"))
        return Panel(x_label="condition", y_label=self._title, series=series)

    @property
    def _numeric(self) -> list[str]:
        return [n for n, labels in self.factors.items() if {*map(type, labels)} <= {int, float}]

    @property
    def _title(self) -> str:
        first = self.points[0]
        return first.definition.title + f" of {first.estimand}" * bool(first.estimand)

    @property
    def _ideal(self) -> float | None:
        return self.points[0].definition.ideal(self.level)

    def _labels(self, index: int, names: Any) -> Labels:
        return {name: self.run.conditions[index].get(name) for name in names}

    def _colour(self, method: str) -> int:
        """A method keeps its colour in every plot of a run."""
        return self.run.methods.index(method)

    @cached_property
    def _infinities(self) -> dict[float, float]:
        """The heights at which infinite values are drawn, clear of everything finite."""
        found = [point.estimate for point in self.among or self.points]
        ys = np.array([self._ideal or 0, *(y for e in found for y in (e.value, e.low, e.high))])
        finite = ys[np.isfinite(ys)]
        gap = 0.25 * np.ptp(finite) or 1
        heights = {np.inf: finite.max() + gap, -np.inf: finite.min() - gap}
        return {value: height for value, height in heights.items() if value in ys}

    def _height(self, point: Performance) -> float:
        return self._infinities.get(point.estimate.value, point.estimate.value)

    def _markers(self, xs: Any, points: Sequence[Performance], label: str, group: int) -> Series:
        return bars(xs, [replace(p.estimate, value=self._height(p)) for p in points], label, group)

    def _guides(self, left: float, right: float) -> list[Series]:
        """Grey lines at the ideal value, and at each infinity that occurs."""
        lines = {"infinity": self._infinities.get(np.inf), "": self._ideal}
        lines["minus infinity"] = self._infinities.get(-np.inf)
        return [
            Series(role="guide", x=[left, right], y=[y, y], label=label)
            for label, y in lines.items()
            if y is not None
        ]


def listed(labels: Sequence[Label]) -> str:
    words = list(map(shown, labels))
    return ", ".join(words if len(words) <= LEVELS_NAMED else [*words[:3], "…", words[-1]])


def zips(conditions: Sequence[Labels], cells: Sequence[Outputs], level: float) -> list[Panel]:
    """Each cell's intervals less the truth, stacked by how far they are from missing it."""
    stacks = [_stacked(Rows.of(cell, "coverage", level)) for cell in cells]
    ends = np.concatenate([[0.0], *(end for stack in stacks for end in stack[:2])])
    # A few wild intervals would squeeze all the others into a line.
    finite = ends[np.isfinite(ends)]
    reach = 2 * np.quantile(np.abs(finite), 0.8) or np.inf
    inner = np.quantile(finite, [0.01, 0.99], method="nearest").clip(-reach, reach)
    margin = 0.25 * np.ptp(inner) or 1
    left, right = np.clip([ends.min(), ends.max()], inner[0] - margin, inner[1] + margin)
    left, right = min(left, 0), max(right, 0)
    panels = []
    for cell, (low, high, outside, centile) in zip(cells, stacks, strict=True):
        covers = ((low <= 0) & (high >= 0)) != outside
        # Each set is two strokes, with a gap after each. An interval needs only the first.
        gap, far = np.full_like(low, np.nan), np.full_like(low, np.inf)
        rays = [
            np.where(low > -far, -far, gap),
            low,
            gap,
            high,
            np.where(high < far, far, gap),
            gap,
        ]
        strokes = np.where(outside, rays, [low, high, gap, gap, gap, gap])
        lines = strokes.T[:, : 6 if outside.any() else 3].clip(left, right)
        series = []
        for rows, label, group in ((covers, "covers the truth", 5), (~covers, "misses it", 1)):
            if rows.any():
                x, y = lines[rows].ravel(), np.repeat(centile[rows], lines.shape[1])
                series.append(Series(role="trace", x=x, y=y, label=label, group=group))
        aim = Series(role="limit", x=[left, right], y=[level] * 2, label="nominal level", group=6)
        series += [aim, Series(role="trace", x=[0, 0], y=[0, 1], group=6)]
        names = filter(None, [cell.method, cell.estimand, spelled(conditions[cell.condition])])
        panels.append(Panel(title=", ".join(names), series=series, y_limits=(0, 1), **ZIP_AXES))
    return panels


def _stacked(rows: Rows) -> Any:
    """Evenly spaced intervals, ranked by the truth's distance in widths.

    It gives their lower and upper ends, whether each set lies outside them, and their heights.
    """
    low, high = (np.broadcast_to(end - rows.truth, len(rows.rows)) for end in rows.interval)
    with np.errstate(all="ignore"):
        beyond = np.maximum(low, -high) * np.where(rows.outside, -1, 1)
        distance = np.nan_to_num(beyond / np.where(rows.unbounded | rows.empty, 1, high - low))
    order = np.argsort(distance, kind="stable")
    count = min(ZIP_INTERVALS, len(order))
    centile = (np.arange(count) + 0.5) / max(count, 1)
    picked = order[(centile * len(order)).astype(np.intp)]
    return low[picked], high[picked], rows.outside[picked], centile
