"""A measure across the conditions, as a curve, lollipops or a nested loop; and the zip plot."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bothways.experiments import measures
from bothways.experiments.conditions import Label, Labels, factors_of, matching, shown, spelled
from bothways.experiments.measures import Rows
from bothways.experiments.outputs import Outputs
from bothways.experiments.scores import Score, scores
from bothways.results.sections import Panel, Series

KINDS = ("curve", "lollipop", "nested-loop", "zip")
MOST_LOLLIPOPS = 8
"""With more conditions than this, their names would not fit under one panel."""

ZIP_TEETH = 200
LEVELS_NAMED = 8


def panel(
    conditions: Sequence[Labels],
    cells: Sequence[Outputs],
    measure: str | None,
    kind: str | None,
    x: str | None,
    where: Mapping[str, Any],
    reference: str | None,
    level: float,
) -> Panel:
    if kind not in (None, *KINDS):
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    chosen = _chosen(conditions, cells, where)
    if kind == "zip":
        if chosen[1:]:
            example = conditions[chosen[0].condition] | {"method": chosen[0].method}
            raise ValueError(
                f"A zip plot shows one method in one condition, and there are {len(chosen):,}. "
                f"Pick one, as in where={example}."
            )
        measures.having("coverage", chosen)
        return zips(conditions, chosen, measures.checked_level(level))[0]
    measure = measure or next(iter(measures.measures_of(chosen[0])))
    if len(estimands := dict.fromkeys(cell.estimand for cell in chosen)) > 1:
        raise ValueError(f"Pick one of the estimands {list(estimands)}, with where=.")
    places, methods = {c.condition for c in chosen}, {c.method for c in chosen}
    needed = [
        cell
        for cell in cells
        if cell.condition in places
        and cell.estimand in estimands
        and cell.method in (*methods, reference)
    ]
    found = [s for s in scores(needed, reference, level, measure) if s.method in methods]
    chart = Chart(conditions, found, colours_of(cells), level)
    if kind == "curve" or (kind is None and (x or chart.is_a_curve)):
        return chart.curve(x)
    few = len(chart.places) <= MOST_LOLLIPOPS and len(chart.factors) <= 2
    return chart.lollipop() if kind == "lollipop" or (kind is None and few) else chart.nested_loop()


def _chosen(
    conditions: Sequence[Labels], cells: Sequence[Outputs], where: Mapping[str, Any]
) -> list[Outputs]:
    for name, given in where.items():
        kept: set[int] = set()
        for value in given if isinstance(given, list) else [given]:
            if name in ("method", "estimand"):
                found = {id(cell) for cell in cells if getattr(cell, name) == str(value)}
            else:
                places = set(matching(conditions, {name: value}))
                found = {id(cell) for cell in cells if cell.condition in places}
            if not found:
                raise ValueError(f"Nothing is left to plot where {name} is {value!r}.")
            kept |= found
        cells = [cell for cell in cells if id(cell) in kept]
    return list(cells)


def colours_of(cells: Iterable[Outputs]) -> dict[str, int]:
    """A method keeps its colour in every plot."""
    return {method: at for at, method in enumerate(dict.fromkeys(cell.method for cell in cells))}


@dataclass(frozen=True)
class Chart:
    """The scores of one measure and one estimand, ``among`` any others that share their axis."""

    conditions: Sequence[Labels]
    scores: Sequence[Score]
    colours: Mapping[str, int]
    level: float
    among: Sequence[Score] = ()

    @cached_property
    def places(self) -> list[int]:
        return list(dict.fromkeys(score.condition for score in self.scores))

    @cached_property
    def factors(self) -> dict[str, list[Label]]:
        """Those that vary."""
        every = factors_of(self.conditions[place] for place in self.places)
        return {name: labels for name, labels in every.items() if labels[1:]}

    @property
    def is_a_curve(self) -> bool:
        return len(self.factors) == 1 and bool(self._numeric) and len(self.places) > 2

    def curve(self, x: str | None) -> Panel:
        x = x or next(iter(self._numeric), None)
        if x not in self._numeric:
            raise ValueError(
                "x must be a condition that takes several numbers. "
                f"The choices are: {', '.join(self._numeric) or 'none'}."
            )
        lines: dict[str, list[tuple[Any, Score]]] = defaultdict(list)
        for score in self.scores:
            rest = self._varying(score.condition)
            at = rest.pop(x)
            lines[", ".join(filter(None, [score.method, spelled(rest)]))].append((at, score))
        series = []
        for number, (label, line) in enumerate(lines.items()):
            xs, found = zip(*sorted(line, key=lambda point: point[0]), strict=True)
            group = number if len(self.factors) > 1 else self.colours[found[0].method]
            values = list(map(self._height, found))
            series.append(Series(role="trace", x=xs, y=values, label=label, group=group))
            series.append(self._points(xs, found, label, group))
        xs = np.sort(np.array(self.factors[x], dtype=float))
        doubling = xs[0] > 0 and xs[-1] > 8 * xs[0] and np.median(xs) < 0.4 * (xs[0] + xs[-1])
        aim = self._aim(xs[0], xs[-1])
        return self._panel(x, [*series, *aim], x_scale="log" if doubling else "linear")

    def lollipop(self, factor: str = "") -> Panel:
        """The conditions along x, and in each a stem from the ideal value for every method.

        The conditions are named by the factors that vary, or else by the one given.
        """
        methods, names = self._by_method, [factor] if factor else list(self.factors)
        ticks = [", ".join(shown(self.conditions[p].get(n)) for n in names) for p in self.places]
        ticks = ticks if names else list(methods)
        series = []
        for number, (method, found) in enumerate(methods.items()):
            shift = min(0.18 * len(methods), 0.75) * ((number + 0.5) / len(methods) - 0.5)
            xs = [self.places.index(s.condition) + shift if names else number for s in found]
            label, group = method if names else "", self.colours[method]
            if (ideal := self._ideal) is not None:
                stems = [(ideal, self._height(score), np.nan) for score in found]
                series.append(
                    Series(role="limit", x=np.repeat(xs, 3), y=np.ravel(stems), group=group)
                )
            series.append(self._points(xs, found, label, group))
        series += self._aim(-0.5, len(ticks) - 0.5)
        return self._panel(", ".join(names) or "method", series, x_ticks=ticks)

    def nested_loop(self) -> Panel:
        """A step for each condition. The grey steps below show the value of each factor."""
        ranks = {name: {v: at for at, v in enumerate(vs)} for name, vs in self.factors.items()}

        def rank(place: int) -> list[int]:
            return [ranks[name][label] for name, label in self._varying(place).items()]

        order = sorted(self.places, key=rank)
        edges = np.repeat(np.arange(len(order) + 1) + 0.5, 2)[1:-1]
        series = []
        for method, found in self._by_method.items():
            values = {score.condition: self._height(score) for score in found}
            steps = np.repeat([values.get(place, np.nan) for place in order], 2)
            series.append(
                Series(role="trace", x=edges, y=steps, label=method, group=self.colours[method])
            )
        series = [*self._aim(edges[0], edges[-1]), *series]
        heights = [y for each in series for y in each.y if y is not None] or [0.0]
        band = (np.ptp(heights) or 1) * min(0.14 + 0.04 * len(ranks), 0.4)
        for depth, (name, labels) in enumerate(self.factors.items()):
            rise = np.array([rank(place)[depth] for place in order]) / (len(labels) - 1)
            steps = np.repeat(min(heights) + band * (0.4 * rise - depth - 1.1), 2)
            series.append(Series(role="guide", x=edges, y=steps, label=f"{name}: {listed(labels)}"))
        return self._panel("condition", series)

    @cached_property
    def _by_method(self) -> dict[str, list[Score]]:
        found = defaultdict(list)
        for score in self.scores:
            found[score.method].append(score)
        return found

    @property
    def _numeric(self) -> list[str]:
        return [n for n, labels in self.factors.items() if {*map(type, labels)} <= {int, float}]

    @property
    def _measure(self) -> measures.Measure:
        return self.scores[0].definition

    @property
    def _ideal(self) -> float | None:
        return self._measure.ideal(self.level)

    def _varying(self, place: int) -> Labels:
        return {name: self.conditions[place].get(name) for name in self.factors}

    @cached_property
    def _infinities(self) -> dict[float, float]:
        """The heights at which infinite values are drawn, clear of everything finite."""
        found = [score.estimate for score in self.among or self.scores]
        ys = np.array([self._ideal or 0, *(y for e in found for y in (e.value, e.low, e.high))])
        finite = ys[np.isfinite(ys)]
        gap = 0.25 * np.ptp(finite) or 1
        heights = {np.inf: finite.max() + gap, -np.inf: finite.min() - gap}
        return {value: height for value, height in heights.items() if value in ys}

    def _height(self, score: Score) -> float:
        return self._infinities.get(score.estimate.value, score.estimate.value)

    def _points(self, xs: Any, found: Sequence[Score], label: str, group: int) -> Series:
        y = list(map(self._height, found))
        low, high = np.transpose([(score.estimate.low, score.estimate.high) for score in found])
        return Series(role="simulated", x=xs, y=y, low=low, high=high, label=label, group=group)

    def _aim(self, left: float, right: float) -> list[Series]:
        """Grey lines at the ideal value, and at each infinity that occurs."""
        lines = {"infinity": self._infinities.get(np.inf), "": self._ideal}
        lines["minus infinity"] = self._infinities.get(-np.inf)
        return [
            Series(role="guide", x=[left, right], y=[y, y], label=label)
            for label, y in lines.items()
            if y is not None
        ]

    def _panel(self, x_label: str, series: list[Series], **more: Any) -> Panel:
        estimand = self.scores[0].estimand
        y_label = self._measure.title + f" of {estimand}" * bool(estimand)
        return Panel(x_label=x_label, y_label=y_label, series=series, **more)


def listed(labels: Sequence[Label]) -> str:
    words = list(map(shown, labels))
    return ", ".join(words if len(words) <= LEVELS_NAMED else [*words[:3], "…", words[-1]])


def on_one_axis(panels: Sequence[Panel]) -> list[Panel]:
    """The panels, with the same range of y."""
    parts = (part for each in panels for s in each.series for part in (s.y, s.low, s.high))
    ys = [y for part in parts for y in part if y is not None] or [0.0]
    margin = 0.06 * (max(ys) - min(ys))
    limits = (min(ys) - margin, max(ys) + margin)
    return [each.model_copy(update={"y_limits": limits}) for each in panels]


def zips(conditions: Sequence[Labels], cells: Sequence[Outputs], level: float) -> list[Panel]:
    """Each cell's intervals less the truth, stacked by how far they are from missing it."""
    stacks = [_stacked(Rows.of(cell, "coverage", level)) for cell in cells]
    ends = np.concatenate([[0.0], *(stack[:2].ravel() for stack in stacks)])
    # A few wild intervals would squeeze all the others into a line.
    inner = np.quantile(ends[np.isfinite(ends)], [0.01, 0.99], method="nearest")
    margin = 0.25 * np.ptp(inner) or 1
    left, right = np.clip([ends.min(), ends.max()], inner[0] - margin, inner[1] + margin)
    left, right = min(left, 0), max(right, 0)
    panels = []
    for cell, (low, high, centile) in zip(cells, stacks, strict=True):
        covers = (low <= 0) & (high >= 0)
        teeth = np.column_stack([low, high, np.full_like(low, np.nan)]).clip(left, right)
        series = [
            Series(
                role="trace",
                x=teeth[rows].ravel(),
                y=np.repeat(centile[rows], 3),
                label=label,
                group=group,
            )
            for rows, label, group in ((covers, "covers the truth", 5), (~covers, "misses it", 1))
            if rows.any()
        ]
        aim = Series(role="limit", x=[left, right], y=[level] * 2, label="nominal level", group=6)
        panels.append(
            Panel(
                title=", ".join(
                    filter(None, [cell.method, cell.estimand, spelled(conditions[cell.condition])])
                ),
                x_label="interval less the truth",
                y_label="share of replications",
                y_limits=(0, 1),
                series=[*series, aim, Series(role="trace", x=[0, 0], y=[0, 1], group=6)],
            )
        )
    return panels


def _stacked(rows: Rows) -> Any:
    """The ends and heights of evenly spaced intervals, ranked by the truth's distance in widths."""
    low, high = (np.broadcast_to(end - rows.truth, len(rows.rows)) for end in rows.interval)
    with np.errstate(all="ignore"):
        outside = np.maximum(low, -high)
        distance = np.nan_to_num(outside / np.where(np.isinf(high - low), 1, high - low))
    order = np.argsort(distance, kind="stable")
    teeth = min(ZIP_TEETH, len(order))
    centile = (np.arange(teeth) + 0.5) / max(teeth, 1)
    picked = order[(centile * len(order)).astype(np.intp)]
    return np.array([low[picked], high[picked], centile])
