"""A formula's curve against the simulated points, with the error below; and a map of that error.

A line has its own dashes and a verdict its own marker, so that neither rests on colour.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.checks.targets import ends
from bothways.experiments.conditions import Condition, Label, matching, spelled
from bothways.experiments.ranges.regions import is_ordered, levels_of, short_names
from bothways.experiments.ranges.result import WORST_LAST, Point
from bothways.results.panels import bars
from bothways.results.sections import Figure, Panel, Series, scale_for

# These limits are chosen by what can be read on a page.
MAX_LINES = 5
CURVE_POINTS = 60
MAX_LINEAR_ERROR = 12
"""Past this many tolerances, a linear axis would squeeze the band of the tolerance into a line."""

INK = 6
"""The number of the near-black colour, which no line has."""

_INTERVAL = ("value", "low", "high")


@dataclass(frozen=True)
class Chart:
    """The ``points`` to show, and the ``levels`` of the factors that vary among them."""

    points: Sequence[Point]
    formula: Callable[[Condition], Any] | None
    is_law: bool
    levels: dict[str, list[Any]]
    x: str

    @classmethod
    def of(
        cls,
        points: Sequence[Point],
        formula: Callable[[Condition], Any] | None,
        is_law: bool,
        x: str | None,
        where: Mapping[str, Any],
    ) -> "Chart":
        for name, given in where.items():
            labels = [point.condition.labels for point in points]
            values = given if isinstance(given, list | tuple | range | np.ndarray) else [given]
            found = [matching(labels, {name: value}) for value in values]
            if not (found and all(found)):
                raise ValueError(f"No condition that is left to plot has {name}={given!r}.")
            points = [points[index] for index in sorted(set().union(*found))]
        levels = levels_of([point.condition.labels for point in points])
        if x is None:
            x = max(levels, key=lambda n: (_on_an_axis(levels[n]), len(levels[n])), default="")
        elif x not in levels:
            raise ValueError(f"x must be a factor that varies: {', '.join(levels) or 'none does'}.")
        return cls(points, formula, is_law, levels, x)

    def panels(self, kind: str | None) -> list[Panel]:
        if kind not in (None, "curve", "map"):
            raise ValueError(f'kind must be "curve" or "map", not {kind!r}.')
        if kind == "map" and len(self.levels) != 2:
            raise ValueError(
                f"A map needs two factors that vary, and there are {len(self.levels)}. Fix any "
                "others with where=."
            )
        curves = [] if kind == "map" else [self._curves()]
        return curves + ([self._map()] if kind != "curve" and len(self.levels) == 2 else [])

    def figures(self) -> Iterator[Figure]:
        errors = f"The {self._error_label.lower()}, marked with each verdict."
        curves = "The formula, and the simulated points with their 95% intervals."
        curves += f" Below them is {errors.lower()}"
        captions = {"curve": errors if self.is_law else curves, "map": errors}
        for (id, caption), panel in zip(captions.items(), self.panels(None), strict=False):
            yield Figure(
                id=id, caption=caption, alt=f"{caption} The table follows.", panels=[panel]
            )

    @property
    def _scaled(self) -> bool:
        """Whether the errors are in tolerances. A bound may have none."""
        return all(point.check.tolerance for point in self.points)

    @property
    def _error_label(self) -> str:
        name = "Largest error" if self.is_law else "Error"
        return f"{name}, in tolerances" if self._scaled else name

    def _errors(self, points: Sequence[Point]) -> Any:
        """Three rows: each point's error, and the ends of its 95% interval."""
        errors = [[p.error(getattr(p.check.estimate, at)) for p in points] for at in _INTERVAL]
        return np.divide(errors, [point.check.tolerance for point in points] if self._scaled else 1)

    def _curves(self) -> Panel:
        """The formula and the points, over their errors. A law has no curve, and only those."""
        values, lines, scaled = self.levels.get(self.x, [None]), self._lines(), self._scaled
        numeric, chosen = _on_an_axis(values), self._some(lines)
        place = {value: value if numeric else at for at, value in enumerate(values)}
        scale = scale_for(values) if numeric else "linear"
        ticks = [] if numeric else _ticks(values) if self.x else [""]
        axis: dict[str, Any] = {"x_label": self.x, "x_scale": scale, "x_ticks": ticks}
        span = [values[0], values[-1]] if numeric else [-0.5, len(values) - 0.5]
        band: Any = {"low": [-scaled * (not self.is_law)] * 2, "high": [scaled] * 2, "group": INK}
        upper, lower = [], [Series(role="band", x=span, label="Tolerance" * scaled, **band)]
        # Within a category the lines stand side by side, and each has a dash for its formula.
        width, marked = 0 if numeric else 0.7 / len(chosen), list[tuple[Point, Any]]()
        for number, label in enumerate(chosen):
            line = sorted(lines[label], key=lambda point: place[point.condition.labels.get(self.x)])
            x = np.array([place[point.condition.labels.get(self.x)] for point in line], dtype=float)
            x += width * (number - (len(chosen) - 1) / 2)
            look: dict[str, Any] = {"label": label, "group": number, "pattern": number}
            errors = self._errors(line)
            marked += zip(line, np.column_stack([x, *errors]), strict=True)
            lower.append(Series(role="trace", x=x, y=errors[0], **look))
            if not self.is_law:
                curves = self._formula_along(line, x, width, scale)
                upper += [Series(role="exact", x=xs, y=ys, **look) for xs, ys in curves]
                upper.append(bars([*x], [point.check.estimate for point in line], label, number))
        lower += _verdicts(marked)
        wide = scaled and max(abs(numbers[1]) for _, numbers in marked) > MAX_LINEAR_ERROR
        y_scale: Any = "symlog" if wide else "linear"
        below = Panel(y_label=self._error_label, y_scale=y_scale, series=lower, **axis)
        title = f"{len(chosen)} of the {len(lines):,} curves" * (len(chosen) < len(lines))
        if self.is_law:
            return below.model_copy(update={"title": title})
        upper.append(Series(role="exact", x=[], label="Formula"))
        upper.append(Series(role="simulated", x=[], label="Simulated"))
        quantity, *others = {point.check.quantity for point in self.points}
        y_label = "Value" if others else quantity.capitalize()
        return Panel(y_label=y_label, title=title, series=upper, below=below, **axis)

    def _lines(self) -> dict[str, list[Point]]:
        """The points of each setting of the other factors, and of each quantity, by its name."""
        lines, names = defaultdict(list), {}
        for name in self.levels.keys() - {self.x}:
            names[name] = dict(zip(self.levels[name], _ticks(self.levels[name]), strict=True))
        for point in self.points:
            others = {n: names[n][point.condition.labels.get(n)] for n in self.levels if n in names}
            lines[", ".join(filter(None, [spelled(others), point.check.name]))].append(point)
        return lines

    def _some(self, lines: Mapping[str, list[Point]]) -> list[str]:
        """The lines that fit, evenly spread. That with the worst error is always among them."""
        names = list(lines)
        places = np.unique(np.linspace(0, len(names) - 1, MAX_LINES).round().astype(int))
        worst = max(range(len(names)), key=lambda at: max(p.badness for p in lines[names[at]]))
        places[np.abs(places - worst).argmin()] = worst
        return [names[at] for at in places]

    def _formula_along(self, line: list[Point], x: Any, width: float, scale: Any) -> Iterator[Any]:
        """The x and y of the formula's curve, or of both curves if it is a pair of bounds."""
        claimed = np.array([(point.check.least, point.check.most) for point in line])
        if width:
            x = np.add.outer(x, [-0.45 * width, 0.45 * width, np.nan]).ravel()
            claimed = claimed.repeat(3, axis=0)
        else:
            # A formula need not be defined between the conditions. Its points are then joined.
            with suppress(Exception), np.errstate(all="ignore"):
                x, claimed = self._finely(line, x, claimed, scale)
        least, most = claimed.T
        for y in [least] if np.array_equal(least, most) else [least, most]:
            if np.isfinite(y).any():
                yield x, y

    def _finely(self, line: list[Point], x: Any, claimed: Any, scale: Any) -> tuple[Any, Any]:
        """The formula between the conditions too, provided that it still gives what was checked."""
        given = [point.condition.values[self.x] for point in line]
        fine = (np.geomspace if scale == "log" else np.linspace)(x[0], x[-1], CURVE_POINTS)
        whole = all(isinstance(value, int) for value in given)
        values = sorted({*given, *(fine.round().astype(int) if whole else fine).tolist()})
        assert self.formula
        stated = [self.formula(line[0].condition.with_value(self.x, value)) for value in values]
        found = np.array([np.reshape(ends(each), (2, -1))[:, line[0].position] for each in stated])
        same = np.array_equal(found[np.searchsorted(values, x)], claimed)
        return (values, found) if same else (x, claimed)

    def _map(self) -> Panel:
        """A cell for each condition, with the error of its worst quantity."""
        (y,) = self.levels.keys() - {self.x}
        columns, rows = ({v: at for at, v in enumerate(self.levels[n])} for n in (self.x, y))
        worst = {
            (
                columns[point.condition.labels.get(self.x)],
                rows[point.condition.labels.get(y)],
            ): point
            for point in sorted(self.points, key=lambda point: point.badness)
        }
        cells, errors = np.full((len(rows), len(columns)), np.nan), self._errors([*worst.values()])
        cells.T[*np.transpose([*worst])] = errors[0].round(1) if self._scaled else errors[0]
        return Panel(
            title=self._error_label,
            x_label=self.x,
            y_label=y,
            x_ticks=_ticks(self.levels[self.x]),
            y_ticks=_ticks(self.levels[y]),
            cells=list(cells),
            series=_verdicts(list(zip(worst.values(), worst, strict=True))),
        )


def _verdicts(marked: Sequence[tuple[Point, Any]]) -> list[Series]:
    """A marker for each point's verdict. A point comes with its x and y, and any ends of a bar."""
    series = []
    for verdict in WORST_LAST:
        if own := [numbers for point, numbers in marked if point.check.verdict is verdict]:
            place: Any = dict(zip(("x", "y", "low", "high"), np.transpose(own), strict=False))
            series.append(Series(role=verdict.value, label=verdict.title(), group=INK, **place))
    return series


def _ticks(values: Sequence[Label]) -> list[str]:
    return [name.replace("-", "−") if is_ordered(values) else name for name in short_names(values)]


def _on_an_axis(values: Sequence[Label]) -> bool:
    return is_ordered(values) and bool(np.isfinite(np.array(values, dtype=float)).all())
