"""The article on intervals for a proportion."""

from typing import Any

import numpy as np

from bothways.inputs import Vector
from bothways.results.panels import bars
from bothways.studies import Findings, Panel, Series, wording
from bothways.studies.intervals.settings import METHODS, Intervals, name_of
from bothways.studies.wording import Blocks, listed

TITLE = "How often does an interval for a proportion cover it?"
MEASURES = {"coverage": "Coverage", "width": "Mean width"}


def _exact(settings: Intervals, findings: Findings, measure: str) -> dict[str, Vector]:
    """Each method's exact coverage or width, in every condition."""
    names = {m: [name_of(m, n, p, measure) for n, p in settings.conditions] for m in METHODS}
    return {method: wording.exact(findings, names[method]) for method in METHODS}


def _answer(settings: Intervals, findings: Findings) -> Blocks:
    coverage, level = _exact(settings, findings, "coverage"), settings.level
    width = {method: each.mean() for method, each in _exact(settings, findings, "width").items()}
    distance = {method: np.abs(each - level).mean() for method, each in coverage.items()}
    nearest, (n, p) = wording.least(distance), settings.conditions[coverage["wald"].argmin()]
    worst = average = dips = ""
    if (count := len(settings.conditions)) > 1:
        worst, average = f", its lowest in the {count} conditions", " on average"
        if (dip := min(coverage[method].min() for method in nearest)) < level:
            dips = f", with a coverage as low as {dip:.1%}"
    names = listed(f"{METHODS[method]}'s" for method in nearest)
    floor = np.floor(1000 * coverage["clopper-pearson"].min()) / 1000  # Down, as it is a bound.
    longer = wording.change(width["clopper-pearson"] / width["wilson"] - 1, "longer", "shorter")
    passage = f"""**The usual {100 * level:g}% interval, Wald's, covers the proportion
        {coverage["wald"].min():.1%} of the time at n = {n} and p = {p:g}**{worst}. {names}
        {"come equally" if nearest[1:] else "comes"} nearest to {100 * level:g}%, missing it by
        {100 * distance[nearest[0]]:.2g} percentage points{average}{dips}. Clopper–Pearson's
        coverage is {floor:.1%} or more, and its interval is {longer} than Wilson's{average}."""
    yield from wording.answer(passage, findings)
    caption = "Each interval's exact coverage and mean width, over the conditions."
    rows = [[METHODS[m], each.min(), each.mean(), width[m]] for m, each in coverage.items()]
    columns = ["Interval", "Lowest coverage", "Mean coverage", "Mean width"]
    yield wording.table("summary", caption, columns, rows)


def _exercise(settings: Intervals, findings: Findings) -> Blocks:
    yield rf"""# The exercise
    In $n$ independent trials, each with the chance $p$ of a success, we see $k$ successes. An
    interval for $p$ is a rule that turns $k$ into two ends. Its coverage is the chance that they
    hold $p$, and it claims that this is {settings.level:g}. Write $\hat{{p}} = k/n$, let $\alpha$
    be 1 less the claimed coverage, and let $z$ be the value that a standard normal variable exceeds
    with chance $\alpha/2$. Wald's interval is
    $$\hat{{p}} \pm z\sqrt{{\hat{{p}}(1 - \hat{{p}})/n}}.$$
    Wilson's takes the standard error at $p$ and not at $\hat{{p}}$: it holds every $p$ with
    $|\hat{{p}} - p| \le z\sqrt{{p(1 - p)/n}}$. Agresti and Coull's is Wald's, after adding $z^2/2$
    successes and as many failures. Clopper and Pearson's holds every $p$ under which $k$ or more
    successes, and $k$ or fewer, each have a chance of at least $\alpha/2$. Every interval is cut to
    lie within 0 and 1. The experiment draws {settings.replications:,} samples in each condition,
    and gives each sample to all four rules."""
    for measure, title in MEASURES.items():
        exact, found, rows = _exact(settings, findings, measure), findings.measured["run"], []
        for at, (n, p) in enumerate(settings.conditions):
            rows.append([n, p, "exact", *(exact[method][at] for method in METHODS)])
            rows.append([n, p, "simulated", *(found[measure, method, at] for method in METHODS)])
        caption = f"""{title}: the exact value, and below it the experiment's, with its Monte Carlo
        standard error in brackets."""
        yield wording.table(
            measure, caption, ["n", "p", "Source", *METHODS.values()], rows, brackets=True
        )


def _figures(settings: Intervals, findings: Findings) -> Blocks:
    """Coverage and width against p, at the last n."""
    curves, found = findings.measured["curves"], findings.measured["run"]
    n, level, p = settings.n[-1], settings.level, curves["p"]
    conditions = range(len(settings.conditions))[-len(settings.p) :]
    lowest = min(found["coverage", method, at].low for method in METHODS for at in conditions)
    bottom = max(min(level - 0.15, lowest - 0.01), 0)
    axes: dict[str, Any] = {"x_label": "p", "y_label": "Coverage", "y_limits": (bottom, 1.005)}
    panels, widths, below = [], [], []
    for group, (method, label) in enumerate(METHODS.items()):
        covers, width = ([found[m, method, at] for at in conditions] for m in MEASURES)
        series = [
            Series(role="trace", label="Exact", x=p, y=curves["coverage"][method]),
            bars(settings.p, covers, "Simulated", 1),
            Series(role="limit", label="Claimed", x=[0, 1], y=[level, level], group=6),
        ]
        panels.append(Panel(title=label, series=series, **axes))
        curve = Series(role="trace", label=label, x=p, y=curves["width"][method], group=group)
        widths += [curve, bars(settings.p, width, label, group)]
        below.append(f"{wording.percent(np.mean(curves['coverage'][method] < level))} for {label}")
    caption = f"Coverage against p, at n = {n}. The axis leaves out values below {bottom:.2f}."
    alt = f"""Jagged curves of coverage against p. The share of the points below the claimed level
    is {listed(below)}."""
    yield wording.figure("coverage", caption, alt, *panels)
    caption = f"Mean width against p, at n = {n}. Lines are exact, and points simulated."
    alt = "The mean width of each of the four intervals against p."
    yield wording.plot("width", caption, alt, "p", "Mean width", widths)


def _derivation(settings: Intervals, findings: Findings) -> Blocks:
    (n, p), counts = settings.conditions[-1], findings.measured["example"]
    covering = f"k = {listed(counts)}" if counts else "no count"
    if len(counts) > 2 and counts[-1] - counts[0] < len(counts):
        covering = f"the counts from {counts[0]} to {counts[-1]}"
    coverage = findings[name_of("wald", n, p, "coverage")].exact
    yield rf"""# The derivation
    The count $k$ can only be $0, 1, \ldots, n$, and the binomial law gives the chance of each.
    Write $L_k$ and $U_k$ for the interval's ends after $k$ successes. The coverage adds the chances
    of the counts whose interval holds $p$, and the mean width weighs each length by its chance:
    $$P(k) = \binom{{n}}{{k}} p^k (1 - p)^{{n - k}},$$
    $$\text{{coverage}} = \sum_{{k:\ L_k \le p \le U_k}} P(k), \qquad
    \text{{mean width}} = \sum_{{k=0}}^{{n}} (U_k - L_k)\,P(k).$$
    For example, at $n = {n},\ p = {p:g}$ Wald's interval holds $p$ for {covering}, which gives a
    coverage of {coverage:.4f}. As $p$ passes the end of an interval, a whole count joins the sum or
    leaves it, so the curves are jagged. With no success, Wald's interval is the single point 0. Its
    coverage is therefore at most $1 - (1 - p)^n$, which falls to 0 with $p$, however large $n$ is.

    Clopper and Pearson's interval lies wholly above $p$ only if $k$ is among the highest counts,
    whose chances add to less than $\alpha/2$. It lies wholly below $p$ only if $k$ is among the
    lowest, and likewise. So it misses with a chance below $\alpha$, and its coverage is at least
    what it claims, for every $n$ and $p$. That bound is one of the study's claims in each
    condition."""


PARTS = _answer, _exercise, _figures, _derivation
