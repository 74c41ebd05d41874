"""The article on intervals for a proportion."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways.experiments.scores import scores
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies import wording
from bothways.studies.findings import Findings
from bothways.studies.intervals.settings import METHODS, Intervals, name_of
from bothways.studies.wording import least, listed, math


def article(settings: Intervals, rng: Generator, findings: Findings) -> Iterator[Block]:
    exact = {
        measure: {
            method: [findings[name_of(method, *at, measure)].exact for at in settings.conditions]
            for method in METHODS
        }
        for measure in ("coverage", "width")
    }
    yield from _answer(settings, findings, exact)
    yield from _exercise(settings, findings, exact)
    yield from _derivation(settings, findings)


def _answer(settings: Intervals, findings: Findings, exact: dict[str, Any]) -> Iterator[Block]:
    coverage, level = exact["coverage"], settings.level
    distance = {m: np.abs(np.subtract(values, level)).mean() for m, values in coverage.items()}
    width = {method: np.mean(values) for method, values in exact["width"].items()}
    nearest, worst = least(distance), int(np.argmin(coverage["wald"]))
    n, p = settings.conditions[worst]
    count = len(settings.conditions)
    dip = float(min(min(coverage[method]) for method in nearest))
    longer = width["clopper-pearson"] / width["wilson"] - 1
    yield Heading(title="The answer")
    yield text(
        """**The usual {level} interval, Wald's, covers the proportion {low:.1%} of the time at
        {where}**{worst}. {nearest} {come} nearest to {level}, missing it by
        {distance:.2g} percentage points{average}{dips}. Clopper–Pearson's coverage is {floor:.1%}
        or more, and its interval is {longer} {than} than Wilson's{average}.""",
        level=f"{100 * level:g}%",
        low=coverage["wald"][worst],
        where=f"n = {n} and p = {p:g}",
        worst=f", its lowest in the {count} conditions" * (count > 1),
        nearest=listed(f"{METHODS[method]}'s" for method in nearest),
        come="come equally" if nearest[1:] else "comes",
        distance=100 * distance[nearest[0]],
        dips=f", with a coverage as low as {dip:.1%}" * (count > 1 and dip < level),
        average=" on average" * (count > 1),
        floor=np.floor(1000 * min(coverage["clopper-pearson"])) / 1000,
        longer=wording.percent(abs(longer)),
        than="longer" if longer > 0 else "shorter",
    )
    yield wording.standing(findings)
    yield Table(
        id="summary",
        caption="Each interval's exact coverage and mean width, over the conditions.",
        columns=["Interval", "Lowest coverage", "Mean coverage", "Mean width"],
        rows=[
            [label, min(coverage[method]), np.mean(coverage[method]), width[method]]
            for method, label in METHODS.items()
        ],
    )


def _exercise(settings: Intervals, findings: Findings, exact: dict[str, Any]) -> Iterator[Block]:
    run = findings.measured["run"]
    found = {
        (score.measure, score.method, score.condition): score.estimate
        for score in scores(run.cells, None, settings.level)
    }
    yield Heading(title="The exercise")
    yield text(
        r"""In $n$ independent trials, each with the chance $p$ of a success, we see $k$ successes.
        An interval for $p$ is a rule that turns $k$ into two ends. Its coverage is the chance that
        they hold $p$, and it claims that this is {level:g}. Write $\hat{p} = k/n$, let $\alpha$ be
        1 less the claimed coverage, and let $z$ be the value that a standard normal variable
        exceeds with chance $\alpha/2$. Wald's interval is""",
        level=settings.level,
    )
    yield Formula(tex=r"\hat{p} \pm z\sqrt{\hat{p}(1 - \hat{p})/n}.")
    yield text(
        r"""Wilson's takes the standard error at $p$ and not at $\hat{p}$: it holds every $p$ with
        $|\hat{p} - p| \le z\sqrt{p(1 - p)/n}$. Agresti and Coull's is Wald's, after adding $z^2/2$
        successes and as many failures. Clopper and Pearson's holds every $p$ under which $k$ or
        more successes, and $k$ or fewer, each have a chance of at least $\alpha/2$. Every interval
        is cut to lie within 0 and 1. The experiment draws {replications:,} samples in each
        condition, and gives each sample to all four rules.""",
        replications=settings.replications,
    )
    for measure, title in (("coverage", "Coverage"), ("width", "Mean width")):
        yield Table(
            id=measure,
            caption=f"{title}: the exact value, and below it the experiment's, with its Monte "
            "Carlo standard error in brackets.",
            columns=["n", "p", "Source", *METHODS.values()],
            rows=[
                row
                for at, (n, p) in enumerate(settings.conditions)
                for row in (
                    [n, p, "exact", *(exact[measure][m][at] for m in METHODS)],
                    [n, p, "simulated", *(found[measure, m, at] for m in METHODS)],
                )
            ],
            brackets=True,
        )
    yield from _figures(settings, findings.measured["curves"], found)


def _figures(settings: Intervals, curves: dict[str, Any], found: dict[Any, Any]) -> Iterator[Block]:
    n, level, p = settings.n[-1], settings.level, curves["p"]
    places = range(len(settings.conditions))[-len(settings.p) :]

    def both(measure: str, method: str, labels: tuple[str, str], group: int) -> list[Series]:
        each = [found[measure, method, at] for at in places]
        y, low, high = np.array([(e.value, e.low, e.high) for e in each]).T
        bars = {"x": settings.p, "y": y, "low": low, "high": high}
        return [
            Series(role="trace", label=labels[0], x=p, y=curves[measure][method], group=group),
            Series(
                role="simulated", label=labels[1], group=group + (measure == "coverage"), **bars
            ),
        ]

    lowest = min(found["coverage", method, at].low for method in METHODS for at in places)
    floor = max(min(level - 0.15, lowest - 0.01), 0)
    claimed = Series(role="limit", label="Claimed", x=[0, 1], y=[level, level], group=6)
    below = {m: wording.percent(np.mean(c < level)) for m, c in curves["coverage"].items()}
    yield Figure(
        id="coverage",
        caption=f"Coverage against p, at n = {n}. The axis leaves out values below {floor:.2f}.",
        alt="Jagged curves of coverage against p. The share of the points below the claimed level "
        f"is {listed(f'{below[method]} for {label}' for method, label in METHODS.items())}.",
        panels=[
            Panel(
                title=label,
                x_label="p",
                y_label="Coverage",
                y_limits=(floor, 1.005),
                series=[*both("coverage", method, ("Exact", "Simulated"), 0), claimed],
            )
            for method, label in METHODS.items()
        ],
    )
    widths = [
        series
        for group, (method, label) in enumerate(METHODS.items())
        for series in both("width", method, (label, label), group)
    ]
    yield Figure(
        id="width",
        caption=f"Mean width against p, at n = {n}. Lines are exact, and points simulated.",
        alt="The mean width of each of the four intervals against p.",
        panels=[Panel(x_label="p", y_label="Mean width", series=widths)],
    )


def _derivation(settings: Intervals, findings: Findings) -> Iterator[Block]:
    (n, p), counts = settings.conditions[-1], findings.measured["example"]
    yield Heading(title="The derivation")
    yield text(
        r"""The count $k$ can only be $0, 1, \ldots, n$, and the binomial law gives the chance of
        each. Write $L_k$ and $U_k$ for the interval's ends after $k$ successes. The coverage adds
        the chances of the counts whose interval holds $p$, and the mean width weighs each length
        by its chance:"""
    )
    yield Formula(tex=r"P(k) = \binom{n}{k} p^k (1 - p)^{n - k},")
    yield Formula(
        tex=r"\text{coverage} = \sum_{k:\ L_k \le p \le U_k} P(k), \qquad "
        r"\text{mean width} = \sum_{k=0}^{n} (U_k - L_k)\,P(k)."
    )
    unbroken = len(counts) > 2 and counts[-1] - counts[0] < len(counts)
    yield text(
        r"""For example, at {where} Wald's interval holds $p$ for {counts}, which gives a coverage
        of {coverage:.4f}. As $p$ passes the end of an interval, a whole count joins the sum or
        leaves it, so the curves are jagged. With no success, Wald's interval is the single point
        0. Its coverage is therefore at most $1 - (1 - p)^n$, which falls to 0 with $p$, however
        large $n$ is.""",
        where=math(f"n = {n},\\ p = {p:g}"),
        counts=f"the counts from {counts[0]} to {counts[-1]}"
        if unbroken
        else f"k = {listed(counts)}"
        if counts
        else "no count",
        coverage=findings[name_of("wald", n, p, "coverage")].exact,
    )
    yield text(
        r"""Clopper and Pearson's interval lies wholly above $p$ only if $k$ is among the highest
        counts, whose chances add to less than $\alpha/2$. It lies wholly below $p$ only if $k$ is
        among the lowest, and likewise. So it misses with a chance below $\alpha$, and its coverage
        is at least what it claims, for every $n$ and $p$. That bound is one of the study's claims
        in each condition."""
    )
