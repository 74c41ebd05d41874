"""The outcome of a check over a range: its sentences, its table and its report."""

import html
import math
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bothways.checks import reasons
from bothways.checks.laws.law import LawCheck
from bothways.experiments.conditions import (
    Condition,
    Labels,
    at,
    factors_of,
    only_match,
    shown,
    spelled,
)
from bothways.experiments.ranges import regions
from bothways.results import Check, Verdict
from bothways.results.display import DataFrame, TableText, abridged, frame, rounded
from bothways.runner import Stream

if TYPE_CHECKING:
    from bothways.results.sections import Panel

WORST_LAST = (Verdict.VERIFIED, Verdict.INCONCLUSIVE, Verdict.REFUTED)


class Point(NamedTuple):
    """The check of one quantity in one condition. ``position`` is its place among several."""

    condition: Condition
    position: int
    check: Check

    def error(self, value: float | None = None) -> float:
        """How far the estimate, or another ``value``, lies above or below what is claimed."""
        check = self.check
        value = check.estimate.value if value is None else value
        return value - min(max(value, check.least), check.most) if math.isfinite(value) else value

    @property
    def badness(self) -> tuple[int, float, float]:
        """The verdict counts first, since an estimate that settled nothing may be far off."""
        size, tolerance = np.nan_to_num(abs(self.error())), self.check.tolerance
        return WORST_LAST.index(self.check.verdict), size / tolerance if tolerance else 0, size


@dataclass(frozen=True, repr=False, eq=False)
class RangeCheck(Check):
    """A ``Check`` of a formula in many conditions. It is verified only if every one is.

    Its numbers are arrays, and its ``components`` are named by their conditions. Its ``draws`` are
    those of all the conditions together. For a law, each estimate is the largest error in
    tolerances. What it says of a range, such as n ≥ 50, is said of the conditions that were tried.

    Attributes:
        conditions: Each condition's values by name, as tables show them.
        checks: Each condition's own check, in the same order. ``at`` finds one by its values.
        seed: The ``rng`` that gives this result again.

    Example:
        >>> import bothways as bw
        >>> def heads(rng, size, p):
        ...     return rng.random(size) < p
        >>> found = bw.check_over(lambda p: p, heads, {"p": [0.1, 0.5]}, atol=0.05, rng=0)
        >>> print(found.verdict, found.at(p=0.5).expected)
        verified 0.5
    """

    conditions: tuple[Labels, ...] = ()
    checks: tuple[Check, ...] = ()
    seed: int | Stream = 0
    _points: tuple[Point, ...] = ()
    _formula: Callable[[Condition], Any] | None = None

    @classmethod
    def of(
        cls,
        conditions: Sequence[Condition],
        checks: Sequence[Check],
        stream: Stream,
        formula: Callable[[Condition], Any],
    ) -> "RangeCheck":
        """Join the ``checks`` of the ``conditions``. The ``formula`` is kept to draw its curve."""
        points = [
            Point(condition, position, part)
            for condition, check in zip(conditions, checks, strict=True)
            for position, part in enumerate(check.components or [check])
        ]
        parts = [
            replace(part, name=": ".join(filter(None, [spelled(condition.labels), part.name])))
            for condition, _, part in points
        ]
        whole = replace(
            reasons.joined(parts, (len(parts),)),
            draws=sum(check.draws for check in checks),
            false_failure=min(math.fsum(check.false_failure for check in checks), 1),
            horizon=min((check.horizon for check in checks if check.horizon), default=None),
        )
        labels = tuple(dict(condition.labels) for condition in conditions)
        seed = stream if stream.path else stream.seed
        own: dict[str, Any] = {"conditions": labels, "checks": tuple(checks), "seed": seed}
        found = cls(**vars(whole), **own, _points=tuple(points), _formula=formula)
        return replace(found, reason="\n".join(found._sentences()))

    def at(self, **values: Any) -> Check:
        """The check of the one condition that has these values."""
        return self.checks[only_match(self.conditions, values)]

    def to_frame(self) -> DataFrame:
        """One row for each condition and quantity. ``low`` and ``high`` bound what decided it.

        A factor that has the name of one of the other columns gets an underscore after it.
        """
        factors, several, rows = factors_of(self.conditions), self._several, []
        for condition, _, check in self._points:
            found: dict[str, Any] = {"quantity": check.name} if several else {}
            found |= {"expected": check.expected, "estimate": check.estimate.value}
            found |= {"se": check.estimate.se, "low": check.low, "high": check.high}
            found |= {"draws": check.draws, "verdict": check.verdict.value}
            values = {name + "_" * (name in found): condition.labels.get(name) for name in factors}
            rows.append(values | found)
        return frame(rows)

    def panel(
        self, *, kind: str | None = None, x: str | None = None, where: Mapping[str, Any] = {}
    ) -> "list[Panel]":
        """What ``bw.plot(found, ...)`` draws. On axes of your own it draws only the first panel.

        Args:
            kind: "curve" for the formula and the simulated points, with their error below; or
                "map" for that error over two factors. By default there are both, where two vary.
            x: The factor along the x axis. By default it is the numeric one with the most values.
            where: The part to show: a value, or a list of them, for any factor.

        Returns:
            The panels, which a study's ``Figure`` can hold too.
        """
        from bothways.experiments.ranges.plots import Chart

        return Chart.of(self._points, self._formula, self._is_law, x, where).panels(kind)

    def report(self, out: str | os.PathLike[str], *, title: str = "A formula's range") -> Path:
        """Write where the formula holds, its plots, its table and every check.

        Args:
            out: The folder. The table is there as CSV and LaTeX, and each figure as PNG and PDF.
            title: The heading of the page.

        Returns:
            The path of the page.
        """
        from bothways import reports
        from bothways.experiments.ranges.plots import Chart
        from bothways.results.document import CheckRecord, Results
        from bothways.results.sections import Heading, Section, Table, Text

        reports.prepare(out)
        columns, rows = self._records(lambda v: v if regions.is_ordered([v]) else shown(v))
        caption = "The check of each condition. An estimate has its standard error."
        blocks: list[Any] = [
            Heading(title="The answer"),
            *(Text(spans=[sentence]) for sentence in self._sentences()),
            Heading(title="The conditions"),
            *Chart.of(self._points, self._formula, self._is_law, None, {}).figures(),
            Table(id="conditions", caption=caption, columns=columns, rows=rows),
        ]
        results = Results(
            title=title,
            command=f"check_over(..., rng={self.seed})",
            seed=Stream.of(self.seed).seed,
            checks=[CheckRecord.of(f"range/{part.name or 0}", part) for part in self.components],
            sections=[Section(id="range", title=title, blocks=blocks)],
        )
        return reports.write(results, out)

    def __getstate__(self) -> dict[str, Any]:
        """A formula may be a lambda, which cannot be pickled. Without it, the curve is coarser."""
        points = [p._replace(condition=Condition(*[p.condition.labels] * 2)) for p in self._points]
        return vars(self) | {"_formula": None, "_points": tuple(points)}

    @property
    def _is_law(self) -> bool:
        return isinstance(self.checks[0], LawCheck)

    @property
    def _several(self) -> bool:
        """Whether a condition's check has several quantities."""
        return any(check.components for check in self.checks)

    def _sentences(self) -> list[str]:
        """The counts, where each verdict holds, the worst error, and what to do about it."""
        verdicts = np.array([check.verdict for check in self.checks])
        counts, total = Counter(verdicts), len(verdicts)
        tally = ", ".join(f"{counts[each]:,} {each}" for each in WORST_LAST if counts[each])
        sentences = [
            f"{self.verdict.capitalize()}: of {total:,} condition{'s' * (total > 1)}, {tally}."
        ]
        sentences += [
            f"It is {verdict} {regions.described(self.conditions, verdicts == verdict)}."
            for verdict in WORST_LAST
            if 0 < counts[verdict] < total
        ]
        # A refutation's reason has the hints, and that of an inconclusive check the way out.
        for verdict in {self.verdict: None, Verdict.INCONCLUSIVE: None}:
            if points := [point for point in self._points if point.check.verdict is verdict]:
                worst = max(points, key=lambda point: point.badness)
                place = at(worst.condition.labels)
                place += f" in quantity {worst.check.name}" * bool(worst.check.name)
                if verdict is self.verdict and worst.error():
                    among = " among those" * (len(counts) > 1)
                    sentences.append(f"The worst error{among} is {self._error(worst)}{place}.")
                if verdict is not Verdict.VERIFIED:
                    sentences.append(f"The check{place} says: {worst.check.reason}")
        if self and self.horizon:
            sentences.append(f"An event rarer than 1 in {self.horizon:,} could have been missed.")
        return sentences

    def _error(self, point: Point) -> str:
        error, se, tolerance = point.error(), point.check.estimate.se, point.check.tolerance
        size = f"{rounded(error, se)} ± {rounded(se, se)}"
        if self._is_law:
            return f"{size} tolerances"
        return size + (f" ({rounded(abs(error) / tolerance, 1)} tolerances)" if tolerance else "")

    def _records(self, cell: Callable[[Any], Any]) -> tuple[list[str], list[list[Any]]]:
        """The columns and the rows of the table that is printed and reported."""
        factors, several, law = list(factors_of(self.conditions)), self._several, self._is_law
        own = ["largest error, in tolerances"] if law else ["expected", "tolerance", "estimate"]
        rows = []
        for condition, _, check in self._points:
            names = [cell(condition.labels.get(name)) for name in factors] + [check.name] * several
            stated = check.expected if check.relation == "near" else check._stated(6)
            claim = [] if law else [stated, check.tolerance]
            rows.append([*names, *claim, check.estimate, check.draws, check.verdict.value])
        return [*factors, *["quantity"] * several, *own, "draws", "verdict"], rows

    def _table(self) -> TableText:
        columns, rows = self._records(shown)
        styles = {float: ".6g", int: ","}
        return columns, abridged(
            len(rows), lambda index: [format(c, styles.get(type(c), "")) for c in rows[index]]
        )

    def _repr_html_(self) -> str:
        sentences = "".join(f"<p>{html.escape(line)}</p>\n" for line in self._sentences())
        return f"{super()._repr_html_()}\n{sentences}"
