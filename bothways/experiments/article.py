"""The report of a run: the answer, the design, a table for each measure, failures and plots.

A sentence has no test of its own. It reads the 95% intervals that ``performance`` and ``compare``
give, quotes them, and names their conditions, so that it cannot disagree with a table or a plot.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways.experiments import measures, plots
from bothways.experiments.conditions import at, factors_of, shown
from bothways.experiments.measures import COLUMNS, MEASURES, Leader, Performance, Rows, grouped
from bothways.experiments.outputs import NEED_TRUTH, OPTIONAL, Outputs
from bothways.results.sections import Block, Figure, Heading, Table, text

if TYPE_CHECKING:
    from bothways.experiments.runs import ExperimentRun

MAIN = ("bias", "empirical_se", "rmse", "coverage", "unbounded", "rejection")
"""The measures that are printed and plotted, with the extra outputs. The rest have only tables."""

MEDIANS = ("median_bias", "median_absolute_error")
"""These are plotted too, and the second is ranked, where a few wild estimates carry a mean."""

MEANS_OF_ESTIMATES = ("bias", "relative_bias", "empirical_se", "mse", "rmse", "se_error")
"""A table for a paper remarks on wild estimates if it has one of these."""

WILD = "A few wild estimates carry the mean"

RANKED = {"rmse": -1, "median_absolute_error": -1, "coverage": 1}
"""The measures on which the methods are ranked, each with the sign of a gain."""

# These limits are chosen by what can be read on a page. A table of more rows is only a CSV file,
# and a sentence leaves any further conditions to a table.
MAX_ROWS = 2000
MAX_NAMED = 6
MAX_MESSAGES = 20
MAX_ZIPS = 12
MAX_ESTIMANDS_PLOTTED = 3


class Article:
    """The measures of a run, found once, and the ``blocks`` that word them."""

    def __init__(
        self, run: "ExperimentRun", reference: str | None, level: float, own: measures.Measures
    ) -> None:
        self.run, self.cells, self.reference, self.level = run, run.cells, reference, level
        self.factors = factors_of(run.conditions)
        self.estimands = list(dict.fromkeys(cell.estimand for cell in run.cells))
        self.leading_columns = [*self.factors, *["estimand"] * any(self.estimands)]
        # For each condition and estimand, a cell with the most rows.
        ordered = sorted(run.cells, key=lambda cell: (cell.condition, cell.count))
        self.fullest = {cell.key[:2]: cell for cell in ordered}
        found = measures.performances(run.cells, reference, level, own=own)
        self.by_measure = grouped(found, lambda each: each.measure)
        self.by_measure["failure"] = self.by_measure.pop("failure")  # It comes last.
        self.wild = measures.wild_cells(run.cells)
        self.main = [*MAIN, *MEDIANS * bool(self.wild)]
        self.leaders = {
            name: list(measures.leaders(run.cells, name, sign, level)) if name in self.main else []
            for name, sign in RANKED.items()
        }
        # The coverages from the lowest up, and those that are off the level, the furthest first.
        self.coverages = sorted(self._built_in("coverage"), key=lambda each: each.estimate.value)
        self.below = [each for each in self.coverages if each.estimate.high < level]
        self.above = [each for each in self.coverages[::-1] if each.estimate.low > level]

    def blocks(self) -> list[Block]:
        messages = [*self._messages("errors", "Failures"), *self._messages("warnings", "Warnings")]
        return [*self._answer(), *self._design(), *self._performance(), *messages]

    def _answer(self) -> Iterator[Block]:
        least, most = min(c.count for c in self.cells), max(c.count for c in self.cells)
        methods = _counted(len(self.run.methods), "method")
        conditions = _counted(len(self.run.conditions), "condition")
        replications = f"{least:,} to " * (most > least) + _counted(most, "replication")
        each = " of each" * (len(self.run.conditions) > 1)
        yield Heading(title="The answer")
        yield text(f"{methods} in {conditions}, with {replications}{each}.")
        yield from self._on_the_truth()
        if self.wild:
            yield text("**{opening}**{rest}", opening=WILD, rest=on_wild(self.run, self.wild))
        yield from self._on_the_best("median_absolute_error", "has the least median absolute error")
        yield from self._on_the_best("rmse", "has the least RMSE")
        yield from self._on_the_level()
        yield from self._on_the_best("coverage", "covers most often")
        yield from self._on_counts()
        yield from self._on_gaps()

    def _on_the_truth(self) -> Iterator[Block]:
        if varied := [cell for cell in self.fullest.values() if cell.truth_varies]:
            some = _some(list(map(self._where, varied))) * (len(varied) < len(self.fullest))
            yield text(
                """The truth differs between replications{some}, and each fit is set against its
                own. So the empirical SE is that of the estimate less the truth, and the truth plus
                the bias stands for the mean estimate.""",
                some=some,
            )
        if any(NEED_TRUTH & cell.values.keys() and not cell.has_truth for cell in self.cells):
            yield text("No truth was given, so there is no bias, RMSE or coverage.")

    def _on_the_best(self, name: str, does: str) -> Iterator[Block]:
        """A method is best where the interval of its difference from every other leaves out 0."""
        wins: dict[str, list[tuple[Leader, str]]] = defaultdict(list)
        undecided, sign = [], RANKED[name]
        for leader in (found := self.leaders[name]):
            estimates = [each.estimate for each in leader.differences.values()]
            gains = [(e.low, e.high) if sign > 0 else (-e.high, -e.low) for e in estimates]
            if all(low > 0 for low, _ in gains):
                least = _ends(*min(gains, key=lambda ends: ends[0]), 0)
                wins[leader.method].append((leader, f"{self._where(leader)} by {least}"))
            else:
                undecided.append(self._where(leader))
        failed = any(each.failed for leader in found for each in leader.differences.values())
        opening = "By paired 95% intervals" + " on the replications where both fits worked" * failed
        if found and not wins:
            yield text("{by}, no method is shown to be the one that {does}.", by=opening, does=does)
        cases = _counted(len(found), "case" if self.estimands[1:] else "condition")
        for number, method in enumerate(sorted(wins, key=lambda method: -len(wins[method]))):
            (won, leads), last = zip(*wins[method], strict=True), number == len(wins) - 1
            yield text(
                "{opening}, **{method} {does}{share}**{compared}. It leads{leads}.{better}{rest}",
                opening="By the same intervals" if number else opening,
                method=method,
                does=does,
                share=f" in {len(won):,} of {cases}" * bool(self.leading_columns),
                compared=" in which methods can be paired" * (len(found) < len(self.fullest)),
                leads=_some(leads),
                better=self._on_covering_better(won) * (name == "coverage"),
                rest=f" No method stands out{_some(undecided)}." * bool(last and undecided),
            )

    def _on_covering_better(self, won: Sequence[Leader]) -> str:
        """To cover more often is a merit only where every other method falls short of the level."""
        short, below = {each.key for each in self.below}, f"below {self.level:g}"
        better = [w for w in won if all((*w[:2], other) in short for other in w.differences)]
        if not better:
            return f" That need not be better, as some other is not shown to be {below}."
        where = _some(list(map(self._where, better)))
        return f" It covers better{where}, where every other method is {below}."

    def _on_the_level(self) -> Iterator[Block]:
        if not self.coverages:
            return
        below, above = self.below, self.above
        some = f"{len(below):,} of {_counted(len(self.coverages), 'coverage')}"
        yield text(
            "By their 95% intervals, **{under} below the nominal {level:g}**{below}. {over} above "
            "it{above}.{chance}",
            under={0: "no coverage is", 1: f"{some} is"}.get(len(below), f"{some} are"),
            level=self.level,
            below=self._quoted(below),
            over={0: "None is", 1: "1 is"}.get(len(above), f"{len(above):,} are"),
            above=self._quoted(above),
            chance=" Chance alone puts up to 1 in 40 nominal coverages on each side."
            * bool(below or above),
        )

    def _quoted(self, coverages: list[Performance]) -> str:
        names = [
            f" {self._named(each)} ({_ends(each.estimate.low, each.estimate.high, self.level)})"
            for each in coverages
        ]
        return f":{_some(names)}" * bool(names)

    def _on_counts(self) -> Iterator[Block]:
        """The fits that failed, the intervals that are unbounded and the outputs left undefined."""
        fits = "estimates" if self.estimands[1:] else "fits"
        if not any(each.failed for each in self.by_measure["failure"]):
            yield text("No fit failed.")
        yield from self._tally(
            [(p, p.failed, p.used) for p in self.by_measure["failure"]],
            f"{fits} failed",
            "The measures of estimates, intervals and tests describe only the fits that worked, "
            "which may be the easier ones.",
        )
        yield from self._tally(
            [(p, round(p.estimate.value * p.used), p.used) for p in self._built_in("unbounded")],
            "intervals with two ends are unbounded",
            "Each covers if it holds the truth, and makes the mean width infinite.",
        )
        sets = (Rows.of(c, "low", 0.95) for c in self.cells if "low" in c.values and c.worked.any())
        yield from self._tally(
            [(each.outputs, int(each.empty.sum()), len(each.rows)) for each in sets],
            "sets that are given by their ends are empty",
            "Each misses the truth, and has a width of 0.",
        )
        counts = {cell.key: cell.count for cell in self.cells}
        for name, found in self.by_measure.items():
            own = [(p, counts[p.key]) for p in found if p.definition.is_extra]
            if any(p.used != count - p.failed for p, count in own):
                gaps = [(p, count - p.used, count) for p, count in own]
                yield from self._tally(gaps, f"{fits} have no {name}", "Its mean is over the rest.")

    def _tally(
        self, found: Sequence[tuple[Performance | Outputs, int, int]], what: str, so: str
    ) -> Iterator[Block]:
        """A sentence on some events, if any came. ``found`` has (cell, events, trials) triples."""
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
        if short := [cell for cell in self.cells if cell.count < self.fullest[cell.key[:2]].count]:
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
            if (absent := given[cell.method, cell.estimand] - {*cell.values, OPTIONAL})
        ]:
            yield text(
                """An output that a method gives in other conditions is missing from every fit
                of{gaps}. Those fits are measured without it.""",
                gaps=_some(gaps),
            )

    def _built_in(self, name: str) -> list[Performance]:
        """A measure wherever some fit gave it, but not an extra output that has its name."""
        return [p for p in self.by_measure.get(name, []) if p.used and not p.definition.is_extra]

    def _design(self) -> Iterator[Block]:
        yield Heading(title="Design")
        rows = [["methods", ", ".join(self.run.methods)]]
        rows += [["estimands", plots.listed(self.estimands)]] * any(self.estimands)
        rows += [[name, plots.listed(labels)] for name, labels in self.factors.items()]
        yield Table(
            id="design", caption="What was varied.", columns=["Factor", "Values"], rows=rows
        )
        yield Table(
            id="conditions",
            caption="The conditions, with the true value and the number of replications.",
            columns=[*self.leading_columns, "Truth", "Replications"],
            rows=[[*self._leading_cells(c), _truth(c), c.count] for c in self.fullest.values()],
            shown=len(self.fullest) <= MAX_ROWS,
        )

    def _performance(self) -> Iterator[Block]:
        yield Heading(title="Performance")
        yield text(
            """A number in brackets is a Monte Carlo standard error, which says how much the one
            before it would vary from one run of the experiment to the next. Rates are fractions.
            Intervals and tests are taken to be at level {level:g}.""",
            level=self.level,
        )
        every = [each for found in self.by_measure.values() for each in found]
        caption = "Every measure, with its 95% Monte Carlo interval and its counts."
        yield self._listing("performance", caption, every, show=False)
        ids: set[str] = set()  # Two of a user's names may differ only in their case or signs.
        for number, (name, found) in enumerate(self.by_measure.items()):
            if name != "failure" or any(each.failed for each in found):
                slug = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40]
                id = slug if name in MEASURES else f"output-{slug or number}"
                id, ids = f"{id}-{number}" if id in ids else id, {*ids, id}
                yield from self._measure(id, found)

    def _measure(self, id: str, found: list[Performance]) -> Iterator[Block]:
        name, measure = found[0].measure, found[0].definition
        yield Heading(title=measure.title, level=2)
        yield self._table(id, found)
        if name == "relative_bias" and any(map(measures.reaches_zero, self.cells)):
            what = "reaches 0" if any(cell.truth_varies for cell in self.cells) else "is 0"
            yield text(f"Where the truth {what} there is no relative bias, and so no row.")
        if name in (*self.main, "failure") or measure.ideal(self.level) is None:
            for estimand in self.estimands[:MAX_ESTIMANDS_PLOTTED]:
                if points := [each for each in found if each.estimand == estimand]:
                    yield from plots.Chart(self.run, points, self.level).figures(id)
        if name == "coverage" and self.coverages:
            yield self._zips()
            if off := self.below + self.above:
                caption = f"The coverages whose 95% intervals leave out {self.level:g}."
                yield self._listing("coverage-off-level", caption, off)
        if paired := [p for each in self.leaders.get(name, []) for p in each.differences.values()]:
            caption = (
                f"{measure.title} of the method that leads, less that of each other, on the "
                "replications where both worked. From low to high is a 95% interval."
            )
            yield self._listing(f"{id}-differences", caption, paired)

    def _listing(self, id: str, caption: str, found: list[Performance], show: bool = True) -> Table:
        """A table with the columns of ``ExperimentRun.performance``."""
        return Table(
            id=id,
            caption=caption,
            columns=[*self.leading_columns, "method", *COLUMNS],
            rows=[[*self._leading_cells(each), each.method, *each.row] for each in found],
            shown=show and len(found) <= MAX_ROWS,
        )

    def _table(self, id: str, found: list[Performance]) -> Table:
        """One measure, with a column for each method, and one of counts for each that lost fits."""
        measure, methods = found[0].definition, list(dict.fromkeys(each.method for each in found))
        by_row: dict[tuple[int, str], dict[str, Performance]] = defaultdict(dict)
        for each in found:
            by_row[each.key[:2]][each.method] = each
        # An extra output has a count of its own, which the failures do not give.
        count = "used" if measure.is_extra else "failed"
        usual = {key: self.fullest[key].count if measure.is_extra else 0 for key in by_row}
        counted = dict.fromkeys(p.method for p in found if getattr(p, count) != usual[p.key[:2]])
        rows = [
            [
                *self._leading_cells(self.fullest[key]),
                *(row[method].estimate if method in row else None for method in methods),
                *(getattr(row.get(method), count, None) for method in counted),
            ]
            for key, row in by_row.items()
        ]
        meaning = measure.meaning.replace("the reference", str(self.reference))
        return Table(
            id=id,
            caption=f"{measure.title}: {meaning}. Monte Carlo standard errors are in brackets.",
            columns=[*self.leading_columns, *methods, *(f"{method} {count}" for method in counted)],
            rows=rows,
            shown=len(rows) <= MAX_ROWS,
            brackets=True,
        )

    def _zips(self) -> Figure:
        """The methods in the three conditions where coverage is lowest, for one estimand."""
        worst = [each for each in self.coverages if each.estimand == self.coverages[0].estimand]
        conditions = list(dict.fromkeys(each.condition for each in worst))[:3]
        picked = [each.key for each in worst if each.condition in conditions][:MAX_ZIPS]
        cells = [cell for cell in self.cells if cell.key in picked]
        if len(conditions) == 3:  # A figure has three panels to a row, which is then one method's.
            cells.sort(key=lambda cell: self.run.methods.index(cell.method))
        some = ", where coverage is lowest" * (len(cells) < len(self.coverages))
        rays = " A set of two rays has a gap, and an empty set leaves its line blank."
        rays *= any(Rows.of(cell, "low", self.level).outside.any() for cell in cells)
        return Figure(
            id="coverage-zip",
            caption=f"Zip plots{some}. Up to {plots.ZIP_INTERVALS} evenly ranked intervals are "
            "stacked, from those that hold the truth nearest their middle to those that miss it "
            "furthest. The colour should change at the dotted line. A lean shows bias. Very long "
            "intervals are cut off at the sides." + rays,
            alt=f"Stacks of intervals in {_counted(len(cells), 'panel')}, with those that miss the "
            "truth on top.",
            panels=plots.zips(self.run.conditions, cells, self.level),
        )

    def _messages(self, kind: str, title: str) -> Iterator[Block]:
        """A table of the "errors" or "warnings", with the count and the first case of each."""
        # An exception belongs to the fit. It is counted once, though each estimand's cell has it.
        distinct = {
            (cell.condition, int(rows.min()), message, cell.method, rows.tobytes()): (cell, rows)
            for cell in self.cells
            for message, rows in getattr(cell, kind).items()
        }
        counts: Counter[tuple[str, str]] = Counter()
        firsts: dict[tuple[str, str], tuple[str, str]] = {}
        for (condition, row, message, method, _), (cell, rows) in sorted(distinct.items()):
            key = method, re.sub(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", "#", message)
            counts[key] += len(rows)
            name = row if cell.replications is None else cell.replications[row]
            where = at(self.run.conditions[condition])
            firsts.setdefault(key, (message, f"replication {name}{where}"))
        if not counts:
            return
        ranked = sorted(counts, key=lambda key: (-counts[key], key))
        more = len(ranked) - MAX_MESSAGES
        yield Heading(title=title)
        yield Table(
            id=title.lower(),
            caption=f"{title} by message. Messages that differ only in their numbers are counted "
            "together." + f" {more:,} rarer ones are left out." * (more > 0),
            columns=["Method", "Message", "Count", "First in"],
            rows=[[k[0], firsts[k][0], counts[k], firsts[k][1]] for k in ranked[:MAX_MESSAGES]],
        )

    def _leading_cells(self, part: Performance | Outputs) -> list[Any]:
        """The start of a table's row, under ``leading_columns``."""
        labels = map(self.run.conditions[part.condition].get, self.factors)
        cells = [shown(label) if isinstance(label, bool) else label for label in labels]
        return [*cells, part.estimand][: len(self.leading_columns)]

    def _where(self, part: Performance | Outputs | Leader) -> str:
        return _where(self.run, part)

    def _named(self, part: Performance | Outputs) -> str:
        return part.method + self._where(part)


def remark_on_wild(run: "ExperimentRun", cells: Sequence[Outputs]) -> str:
    """What stands below a printed table of the ``cells``, if a few wild estimates carry a mean."""
    return WILD + on_wild(run, wild) if (wild := measures.wild_cells(cells)) else ""


def on_wild(run: "ExperimentRun", wild: dict[Outputs, tuple[int, float]]) -> str:
    """The words that follow ``WILD``."""
    first, *others = cells = sorted(wild, key=lambda cell: -wild[cell][1])
    names, (count, share) = [f" {cell.method}{_where(run, cell)}" for cell in cells], wild[first]
    return (
        f" of{_some(names, '')}. {'In the first' if others else 'There'}, {count:,} of the "
        f"{first.worked.sum():,} estimates make{'s' * (count == 1)} up {math.floor(100 * share)}% "
        "of the squares about the median. The bias, empirical SE and RMSE are unreliable there, "
        f"and so are their errors. Look at {' and '.join(MEDIANS)}"
        f"{', which need the truth' * (not first.has_truth)}."
    )


def _where(run: "ExperimentRun", part: Performance | Outputs | Leader) -> str:
    """A phrase such as " on slope at n=10"."""
    return f" on {part.estimand}" * bool(part.estimand) + at(run.conditions[part.condition])


def _truth(cell: Outputs) -> Any:
    """A cell's truth in a table."""
    if not cell.truth_varies:
        return cell.truth
    least, most = float(np.nanmin(cell.truth)), float(np.nanmax(cell.truth))
    return f"varies, from {_ends(least, most, math.inf)}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _some(phrases: Sequence[str], rest: str = " that the report's tables show") -> str:
    """A list of phrases that each start with a space, and may hold commas."""
    if (more := len(phrases) - MAX_NAMED) > 0:
        phrases = [*phrases[:MAX_NAMED], f" and {more:,} more{rest}"]
    return ";".join(phrases)


def _ends(low: float, high: float, threshold: float) -> str:
    """An interval, with enough digits to tell its ends from each other and from ``threshold``."""
    if math.isinf(low):
        return "an infinite amount"
    numbers = {low, high, threshold}
    digits = next(d for d in range(3, 18) if len({f"{x:.{d}g}" for x in numbers}) == len(numbers))
    return f"{low:.{digits}g} to {high:.{digits}g}"
