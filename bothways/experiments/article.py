"""The report of a run: the answer, the design, a table for each measure, failures and plots.

A sentence has no test of its own. It reads the 95% intervals that ``performance`` and ``compare``
give, quotes them, and names their conditions, so that it cannot disagree with a table or a plot.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bothways.experiments import measures, plots
from bothways.experiments.conditions import Labels, at, factors_of, shown, spelled
from bothways.experiments.measures import MEASURES
from bothways.experiments.outputs import Outputs
from bothways.experiments.scores import Contest, Score, contests, scores
from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Heading, Table, text

MAIN = ("bias", "empirical_se", "rmse", "coverage", "unbounded", "rejection")
MOST_ROWS = 2000
"""A longer table is a CSV file only."""

MOST_MESSAGES = 20
MOST_PANELS, MOST_ZIPS = 9, 12
MOST_ESTIMANDS_PLOTTED = 3
MOST_STEPS = 2000
MOST_NAMED = 6
"""A sentence names this many conditions, and leaves any others to a table."""

BETTER = {"rmse": -1, "coverage": 1}
"""The measures on which the methods are ranked, each with the sign of a gain."""


def blocks(
    conditions: Sequence[Labels], cells: Sequence[Outputs], reference: str | None, level: float
) -> Iterator[Block]:
    by_measure: dict[str, list[Score]] = defaultdict(list)
    for score in scores(cells, reference, level):
        by_measure[score.measure].append(score)
    by_measure["failure"] = by_measure.pop("failure")
    article = _Article(conditions, cells, by_measure, reference, level)
    yield from article.summary()
    yield from article.design()
    yield from article.performance()
    yield from article.troubles()


@dataclass(frozen=True)
class _Article:
    conditions: Sequence[Labels]
    cells: Sequence[Outputs]
    scores: dict[str, list[Score]]
    reference: str | None
    level: float

    @cached_property
    def factors(self) -> dict[str, list[Any]]:
        return factors_of(self.conditions)

    @cached_property
    def methods(self) -> dict[str, int]:
        return plots.colours_of(self.cells)

    @cached_property
    def estimands(self) -> list[str]:
        return list(dict.fromkeys(cell.estimand for cell in self.cells))

    @cached_property
    def contests(self) -> dict[str, list[Contest]]:
        return {n: list(contests(self.cells, n, sign, self.level)) for n, sign in BETTER.items()}

    def summary(self) -> Iterator[Block]:
        least, most = min(c.count for c in self.cells), max(c.count for c in self.cells)
        yield Heading(title="The answer")
        yield text(
            "{methods} in {conditions}, with {least}{most}{each}.",
            methods=_counted(len(self.methods), "method"),
            conditions=_counted(len(self.conditions), "condition"),
            least=f"{least:,} to " * (most > least),
            most=_counted(most, "replication"),
            each=" of each" * (len(self.conditions) > 1),
        )
        yield from self._on_the_best("rmse", "has the least RMSE")
        yield from self._on_the_level()
        yield from self._on_the_best("coverage", "covers most often")
        yield from self._on_counts()
        yield from self._on_gaps()

    def _on_the_best(self, name: str, does: str) -> Iterator[Block]:
        """A method is best where the interval of its difference from every rival leaves out 0."""
        wins: dict[str, list[tuple[Contest, Estimate]]] = defaultdict(list)
        undecided, sign = [], BETTER[name]
        for contest in (found := self.contests[name]):
            gains = [_times(sign, score.estimate) for score in contest.differences.values()]
            if all(gain.low > 0 for gain in gains):
                wins[contest.method].append((contest, min(gains, key=lambda gain: gain.low)))
            else:
                undecided.append(self._place(contest))
        if not found:
            return
        failed = any(score.failed for contest in found for score in contest.differences.values())
        opening = "By paired 95% intervals" + " on the replications where both fits worked" * failed
        if not wins:
            yield text(
                "{opening}, no method is shown to be the one that {does}.",
                opening=opening,
                does=does,
            )
            return
        noun = "case" if self.estimands[1:] else "condition"
        whole = len(found) == len(self._fullest)
        for number, method in enumerate(sorted(wins, key=lambda method: -len(wins[method]))):
            won, last = wins[method], number == len(wins) - 1
            leads = [f"{self._place(contest)} by {_ends(gain, 0)}" for contest, gain in won]
            yield text(
                "{opening}, **{method} {does}{share}**{compared}. It leads{leads}.{better}{rest}",
                opening="By the same intervals" if number else opening,
                method=method,
                does=does,
                share=f" in {len(won):,} of {_counted(len(found), noun)}" * bool(self._leading),
                compared=" in which methods can be paired" * (not whole),
                leads=_some(leads),
                better=self._on_covering_better([contest for contest, _ in won]) * (sign > 0),
                rest=f" No method stands out{_some(undecided)}." * bool(last and undecided),
            )

    def _on_covering_better(self, won: list[Contest]) -> str:
        """To cover more often than a method that keeps its level is no merit."""
        short = {score[:3] for score in self._off_level["below"]}
        better = [c for c in won if all((*c[:2], rival) in short for rival in c.differences)]
        if not better:
            return (
                f" That need not be better, as some other is not shown to be below {self.level:g}."
            )
        return (
            f" It covers better{_some([self._place(contest) for contest in better])}, where every "
            f"other method is below {self.level:g}."
        )

    @cached_property
    def _coverages(self) -> list[Score]:
        """From the lowest to the highest."""
        return sorted(self._built_in("coverage"), key=lambda score: score.estimate.value)

    @cached_property
    def _off_level(self) -> dict[str, list[Score]]:
        """The coverages whose intervals leave out the nominal level, the furthest first."""
        return {
            "below": [s for s in self._coverages if s.estimate.high < self.level],
            "above": [s for s in self._coverages[::-1] if s.estimate.low > self.level],
        }

    def _on_the_level(self) -> Iterator[Block]:
        if not self._coverages:
            return
        below, above = self._off_level.values()
        yield text(
            "By their 95% intervals, **{under} below the nominal {level:g}**{below}. {over} above "
            "it{above}.{chance}",
            under=f"{len(below):,} of {_counted(len(self._coverages), 'coverage')} "
            f"{'are' if below[1:] else 'is'}"
            if below
            else "no coverage is",
            level=self.level,
            below=self._quoted(below),
            over={0: "None is", 1: "1 is"}.get(len(above), f"{len(above):,} are"),
            above=self._quoted(above),
            chance=" Chance alone puts up to 1 in 40 nominal coverages on each side."
            * bool(below or above),
        )

    def _quoted(self, found: list[Score]) -> str:
        names = [f" {self._named(s)} ({_ends(s.estimate, self.level)})" for s in found]
        return f":{_some(names)}" * bool(found)

    def _on_counts(self) -> Iterator[Block]:
        """The fits that failed, the intervals that are unbounded and the outputs left undefined."""
        fits = "estimates" if self.estimands[1:] else "fits"
        if not any(score.failed for score in self.scores["failure"]):
            yield text("No fit failed.")
        yield from self._tally(
            [(s, s.failed, s.used) for s in self.scores["failure"]],
            f"{fits} failed",
            "The measures of estimates, intervals and tests describe only the fits that worked, "
            "which may be the easier ones.",
        )
        yield from self._tally(
            [(s, round(s.estimate.value * s.used), s.used) for s in self._built_in("unbounded")],
            "intervals with two ends are unbounded",
            "Each covers if it holds the truth, and makes the mean width infinite.",
        )
        counts = {(c.condition, c.estimand, c.method): c.count for c in self.cells}
        for name, found in self.scores.items():
            own = [(s, counts[s[:3]]) for s in found if s.definition is not MEASURES.get(name)]
            if any(s.used != count - s.failed for s, count in own):
                gaps = [(s, count - s.used, count) for s, count in own]
                yield from self._tally(gaps, f"{fits} have no {name}", "Its mean is over the rest.")

    def _tally(self, found: list[tuple[Score, int, int]], what: str, so: str) -> Iterator[Block]:
        """A sentence on any events. Each score comes with their count, and that of its trials."""
        if not (total := sum(events for _, events, _ in found)):
            return
        worst, most, among = max(found, key=lambda each: each[1] / each[2])
        ties = sum(events * among == most * trials for _, events, trials in found) - 1
        where = f", most often those of {self._named(worst)}: {most:,} of {among:,}"
        yield text(
            "**{total:,} of the {trials:,} {what}**{where}{ties}. {so}",
            total=total,
            trials=sum(trials for _, _, trials in found),
            what=what,
            where=where * bool(found[1:]),
            ties=f", and as often in {_counted(ties, 'other case')}" * bool(ties),
            so=so,
        )

    def _on_gaps(self) -> Iterator[Block]:
        """Rows and outputs that a method lacks in some conditions, though no fit failed for it."""
        fullest = self._fullest
        if short := [c for c in self.cells if c.count < fullest[c.condition, c.estimand].count]:
            yield text(
                """In {cases}, a method has fewer rows than another in its condition, such as
                {which}. Absent rows are not counted as failures, so check that no failed fit was
                dropped.""",
                cases=_counted(len(short), "case"),
                which=self._named(short[0]),
            )
        given: dict[tuple[str, str], set[str]] = defaultdict(set)
        for cell in (cell for cell in self.cells if cell.worked.any()):
            given[cell.method, cell.estimand].update(cell.values)
        if gaps := [
            f" {self._named(cell)} ({', '.join(sorted(absent))})"
            for cell in self.cells
            if (absent := given[cell.method, cell.estimand] - cell.values.keys())
        ]:
            yield text(
                """An output that a method gives in other conditions is missing from every fit
                of{gaps}. Those fits are measured without it.""",
                gaps=_some(gaps),
            )

    def _built_in(self, name: str) -> list[Score]:
        """A measure's scores from at least one fit, but not those of an extra output so named."""
        return [s for s in self.scores.get(name, []) if s.used and s.definition is MEASURES[name]]

    def design(self) -> Iterator[Block]:
        yield Heading(title="Design")
        rows = [["methods", ", ".join(self.methods)]]
        rows += [["estimands", plots.listed(self.estimands)]] * any(self.estimands)
        rows += [[name, plots.listed(labels)] for name, labels in self.factors.items()]
        yield Table(
            id="design", caption="What was varied.", columns=["Factor", "Values"], rows=rows
        )
        yield Table(
            id="conditions",
            caption="The conditions, with the true value and the number of replications.",
            columns=[*self._leading, "Truth", "Replications"],
            rows=[[*self._placed(c), c.truth, c.count] for c in self._fullest.values()],
            shown=len(self._fullest) <= MOST_ROWS,
        )

    def performance(self) -> Iterator[Block]:
        yield Heading(title="Performance")
        yield text(
            """A number in brackets is a Monte Carlo standard error, which says how much the one
            before it would vary from one run of the experiment to the next. Rates are fractions.
            Intervals and tests are taken to be at level {level:g}.""",
            level=self.level,
        )
        yield self._listing(
            "performance",
            "Every measure, with its 95% Monte Carlo interval and its counts.",
            [score for found in self.scores.values() for score in found],
        ).model_copy(update={"shown": False})
        for number, (name, found) in enumerate(self.scores.items()):
            measure = found[0].definition
            id = name.replace("_", "-") if name in MEASURES else f"output-{_slug(name) or number}"
            failed = any(score.failed for score in found)
            if name == "failure" and not failed:
                continue
            yield Heading(title=measure.title, level=2)
            yield self._table(id, measure, found)
            if name == "relative_bias" and any(cell.truth == 0 for cell in self.cells):
                yield text("Where the truth is 0 there is no relative bias, and so no row.")
            if name in MAIN or name == "failure" or measure not in MEASURES.values():
                for estimand in self.estimands[:MOST_ESTIMANDS_PLOTTED]:
                    own = [score for score in found if score.estimand == estimand]
                    if own:
                        yield from self._figures(id, measure, own)
            if name == "coverage":
                yield from self._zips()
                if off := [score for side in self._off_level.values() for score in side]:
                    caption = f"The coverages whose 95% intervals leave out {self.level:g}."
                    yield self._listing("coverage-off-level", caption, off)
            if paired := [s for c in self.contests.get(name, []) for s in c.differences.values()]:
                caption = (
                    f"{measure.title} of the method that leads, less that of each other, on the "
                    "replications where both worked. From low to high is a 95% interval."
                )
                yield self._listing(f"{id}-differences", caption, paired)

    def _listing(self, id: str, caption: str, found: list[Score]) -> Table:
        """Scores with the columns of ``performance``."""
        columns = ["method", "measure", "value", "se", "low", "high", "used", "failed"]
        return Table(
            id=id,
            caption=caption,
            columns=[*self._leading, *columns],
            rows=[
                [
                    *self._placed(s),
                    s.method,
                    s.measure,
                    *vars(s.estimate).values(),
                    s.used,
                    s.failed,
                ]
                for s in found
            ],
            shown=len(found) <= MOST_ROWS,
        )

    def _table(self, id: str, measure: measures.Measure, found: list[Score]) -> Table:
        methods = list(dict.fromkeys(score.method for score in found))
        rows: dict[tuple[int, str], dict[str, Score]] = defaultdict(dict)
        for score in found:
            rows[score.condition, score.estimand][score.method] = score
        # An extra output has a count of its own, which the failures do not give.
        count = "failed" if measure in MEASURES.values() else "used"
        whole = {key: 0 if count == "failed" else self._fullest[key].count for key in rows}
        counted = list(dict.fromkeys(s.method for s in found if getattr(s, count) != whole[s[:2]]))

        def row(each: dict[str, Score]) -> list[Any]:
            return [
                *self._placed(next(iter(each.values()))),
                *(each[method].estimate if method in each else None for method in methods),
                *(getattr(each.get(method), count, None) for method in counted),
            ]

        meaning = measure.meaning.replace("the reference", str(self.reference))
        return Table(
            id=id,
            caption=f"{measure.title}: {meaning}. Monte Carlo standard errors are in brackets.",
            columns=[*self._leading, *methods, *(f"{method} {count}" for method in counted)],
            rows=list(map(row, rows.values())),
            shown=len(rows) <= MOST_ROWS,
            brackets=True,
        )

    def _figures(self, id: str, measure: measures.Measure, found: list[Score]) -> Iterator[Block]:
        chart = plots.Chart(self.conditions, found, self.methods, self.level)
        what = measure.title + f" of {found[0].estimand}" * bool(found[0].estimand)
        ideal = measure.ideal(self.level)
        line = "" if ideal is None else f" The grey line is at {ideal:g}."
        values = [s.estimate.value for s in found if s.estimate.value == s.estimate.value] or [0]
        alt = f"{what} for each method and condition, from {min(values):.3g} to {max(values):.3g}."
        bars = f"{what}, with 95% Monte Carlo intervals.{line}"
        if panels := self._lollipops(chart):
            yield Figure(id=f"{id}-lollipop", caption=bars, alt=alt, panels=panels)
        elif chart.is_a_curve and len(chart.places) <= MOST_STEPS:
            yield Figure(id=f"{id}-curve", caption=bars, alt=alt, panels=[chart.curve(None)])
        if len(chart.places) <= MOST_STEPS and (
            len(chart.factors) > 1 or not (panels or chart.is_a_curve)
        ):
            yield Figure(
                id=f"{id}-nested-loop",
                caption=f"{what} as a nested-loop plot, with a step for each condition.{line} The "
                "grey steps below it show which value each factor has, from its first upwards.",
                alt=alt,
                panels=[chart.nested_loop()],
            )

    def _lollipops(self, chart: plots.Chart) -> list[Any]:
        """The last factor along x, and a panel for each setting of the others, if they all fit."""
        *outer, inner = list(chart.factors) or [""]
        groups: dict[str, list[Score]] = defaultdict(list)
        for score in chart.scores:
            labels = self.conditions[score.condition]
            groups[spelled({name: labels.get(name) for name in outer})].append(score)
        room = plots.MOST_LOLLIPOPS // (1 + bool(outer))
        if len(groups) > MOST_PANELS or len(chart.factors.get(inner, [])) > room:
            return []
        return plots.on_one_axis(
            [
                replace(chart, scores=found, among=chart.scores)
                .lollipop(inner)
                .model_copy(update={"title": title})
                for title, found in groups.items()
            ]
        )

    def _zips(self) -> Iterator[Block]:
        worst = [s for s in self._coverages if s.estimand == self._coverages[0].estimand]
        places = list(dict.fromkeys(score.condition for score in worst))[:3]
        picked = [score[:3] for score in worst if score.condition in places][:MOST_ZIPS]
        cells = [c for c in self.cells if (c.condition, c.estimand, c.method) in picked]
        # Figures have three panels to a row, which is then one method's.
        cells.sort(key=lambda cell: self.methods[cell.method] * (len(places) == 3))
        if cells:
            some = ", where coverage is lowest" * (len(cells) < len(self._coverages))
            yield Figure(
                id="coverage-zip",
                caption=f"Zip plots{some}. Up to {plots.ZIP_TEETH} evenly ranked intervals are "
                "stacked, from those that hold the truth nearest their middle to those that miss "
                "it furthest. The colour should change at the dotted line. A lean shows bias. Very "
                "long intervals are cut off at the sides.",
                alt=f"Stacks of intervals in {_counted(len(cells), 'panel')}, with those that miss "
                "the truth on top.",
                panels=plots.zips(self.conditions, cells, self.level),
            )

    def troubles(self) -> Iterator[Block]:
        for kind, title in (("errors", "Failures"), ("warnings", "Warnings")):
            counts: Counter[tuple[str, str]] = Counter()
            firsts: dict[tuple[str, str], tuple[int, int, str, Outputs]] = {}
            seen = set()
            for cell in self.cells:
                for message, rows in getattr(cell, kind).items():
                    # An exception belongs to the fit, and so to each of its estimands.
                    if (fit := (cell.condition, cell.method, message, rows.tobytes())) in seen:
                        continue
                    seen.add(fit)
                    key = cell.method, re.sub(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", "#", message)
                    counts[key] += len(rows)
                    first = (cell.condition, int(rows.min()), message, cell)
                    firsts[key] = min(firsts.get(key, first), first, key=lambda each: each[:3])
            if not counts:
                continue
            ranked = sorted(counts, key=lambda key: (-counts[key], key))
            more = len(ranked) - MOST_MESSAGES
            yield Heading(title=title)
            yield Table(
                id=title.lower(),
                caption=f"{title} by message. Messages that differ only in their numbers are "
                "counted together." + f" {more:,} rarer ones are left out." * (more > 0),
                columns=["Method", "Message", "Count", "First in"],
                rows=[
                    [
                        key[0],
                        firsts[key][2],
                        counts[key],
                        self._first(firsts[key][3], firsts[key][1]),
                    ]
                    for key in ranked[:MOST_MESSAGES]
                ],
            )

    def _first(self, cell: Outputs, row: int) -> str:
        name = row if cell.replications is None else cell.replications[row]
        return f"replication {name}{at(self.conditions[cell.condition])}"

    @cached_property
    def _fullest(self) -> dict[tuple[int, str], Outputs]:
        """For each condition and estimand, a cell with the most rows."""
        ordered = sorted(self.cells, key=lambda cell: (cell.condition, cell.count))
        return {(cell.condition, cell.estimand): cell for cell in ordered}

    @property
    def _leading(self) -> list[str]:
        return [*self.factors, *["estimand"] * any(self.estimands)]

    def _placed(self, part: Score | Outputs) -> list[Any]:
        labels = [self.conditions[part.condition].get(name) for name in self.factors]
        cells = [shown(label) if isinstance(label, bool) else label for label in labels]
        return [*cells, *[part.estimand] * any(self.estimands)]

    def _place(self, part: Score | Outputs | Contest) -> str:
        return f" on {part.estimand}" * bool(part.estimand) + at(self.conditions[part.condition])

    def _named(self, part: Score | Outputs) -> str:
        return part.method + self._place(part)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _some(phrases: list[str]) -> str:
    """A list of phrases that each start with a space, and may hold commas."""
    if (more := len(phrases) - MOST_NAMED) > 0:
        phrases = [*phrases[:MOST_NAMED], f" and {more:,} more that the report's tables show"]
    return ";".join(phrases)


def _times(sign: int, found: Estimate) -> Estimate:
    low, high = (found.low, found.high) if sign > 0 else (-found.high, -found.low)
    return Estimate(sign * found.value, found.se, low, high)


def _ends(found: Estimate, threshold: float) -> str:
    """An interval, with enough digits to tell its ends from each other and from ``threshold``."""
    if math.isinf(found.low):
        return "an infinite amount"
    numbers = {found.low, found.high, threshold}
    digits = next(d for d in range(3, 18) if len({f"{x:.{d}g}" for x in numbers}) == len(numbers))
    return f"{found.low:.{digits}g} to {found.high:.{digits}g}"


def _slug(name: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", name.lower()))[:40]
