"""The article on resampling."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import stdtr

from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies import wording
from bothways.studies.findings import Findings
from bothways.studies.resampling.settings import Resampling
from bothways.studies.wording import comparison, listed, math, number, percent

TERMS = {"mean": "Mean", "variance": "Variance", "squared-miss": "Mean squared miss"}


def article(settings: Resampling, rng: Generator, findings: Findings) -> Iterator[Block]:
    yield Heading(title="The answer")
    yield from _answer(settings, findings)
    yield wording.standing(findings)
    yield from wording.close_call(findings, {m: f"{m}/squared-miss" for m in settings.methods})
    yield Heading(title="The exercise")
    yield text(
        """The truth {truth} is seen at {n} equally spaced inputs from {low:g} to {high:g}, through
        normal noise of standard deviation {sd}. We fit a polynomial of degree {degree} to all the
        rows. Its **test error** is its mean squared error on fresh responses at those inputs,
        averaged over training sets. How well can one training set estimate that?""",
        truth=math(f"f(x) = {settings.f.tex}"),
        n=math(f"n = {settings.n}"),
        sd=math(rf"\sigma = {number(settings.noise_sd)}"),
        **settings.model_dump(include={"low", "high", "degree"}),
    )
    yield text(
        """A **hold-out** sets {rows} of the rows aside, fits the rest, and takes the mean squared
        error on those set aside. Cross-validation with **k folds** deals the rows into k groups,
        and holds out each in turn. **Leave-one-out** does that with one row in each group. The rows
        are dealt once, at random, and then stay put: only the noise varies between training sets.
        Another seed deals them differently, and gives other exact values.""",
        rows=settings.test_rows,
    )
    yield from _accuracy(settings, findings)
    yield from _coverage(settings, findings)
    yield from _choosing(settings, findings)
    yield from _derivation(settings, findings)


def _coverages(settings: Resampling, findings: Findings) -> dict[str, dict[str, Estimate]]:
    return {m: findings.measured[f"{m}/coverage"] for m, k in settings.methods.items() if k > 1}


def _answer(settings: Resampling, findings: Findings) -> Iterator[Block]:
    miss = {method: findings[f"{method}/squared-miss"].exact ** 0.5 for method in settings.methods}
    best, target = wording.least(miss), findings["test-error"].exact
    others = [f"{value:.3g} ({method})" for method, value in miss.items() if method not in best]
    yield text(
        """**With these folds, {best} {comes} closest to the test error of {target:.4g}**, and
        typically {misses} it by {miss:.3g}, or {share}. {others}A typical miss is the root of the
        mean squared miss.""",
        best=listed(best),
        comes="tie for coming" if best[1:] else "comes",
        misses="miss" if best[1:] else "misses",
        target=target,
        miss=miss[best[0]],
        share=percent(miss[best[0]] / target),
        others=f"The others typically miss by {listed(others)}. " if others else "",
    )
    covers = findings.measured[f"{settings.chooser}/coverage"]["covers"]
    winner = findings.measured["winner"]
    gap = winner["optimism"]
    if gap.low <= 0 <= gap.high:
        bias = "is not clearly above or below its test error"
    else:
        share = percent(abs(gap.value) / winner["test-error"].value)
        bias = f"is on average about {share} {'below' if gap.value > 0 else 'above'} its test error"
    yield text(
        """Two more findings come from simulation alone, and have no formula to confirm them. The
        usual interval, the {method} estimate ± 2 standard errors, holds the test error in
        {covers:.0%} of training sets, where 95% is hoped for. And when those folds pick the degree,
        the winner's own estimate {bias}.""",
        method=settings.chooser,
        covers=covers.value,
        bias=bias,
    )


def _accuracy(settings: Resampling, findings: Findings) -> Iterator[Block]:
    methods, target = list(settings.methods), findings["test-error"].exact
    mean, variance, square = (
        np.array([findings[f"{method}/{term}"].exact for method in methods]) for term in TERMS
    )
    places, sd = np.arange(len(methods)), np.sqrt(variance)
    biased = np.array(methods)[np.abs(mean - target) > sd].tolist()
    found = wording.simulated(findings, [f"{method}/mean" for method in methods])
    series = [
        Series(
            role="exact", label="Test error", x=[-0.4, places[-1] + 0.4], y=[target] * 2, group=6
        ),
        Series(role="closed", label="Exact mean", x=places, y=mean),
        Series(
            role="trace",
            label="± 1 standard deviation",
            x=places.repeat(3),
            y=np.c_[mean - sd, mean + sd, np.nan * sd].ravel(),
        ),
        *wording.points(places + 0.15, found, "Simulated mean", 1),
    ]
    yield Heading(title="Bias and spread", level=2)
    yield Figure(
        id="estimates",
        caption="Where each estimate falls over training sets, beside the error that it estimates.",
        alt=f"Each method's mean and standard deviation. {int((mean > target).sum())} of the "
        f"{len(methods)} means lie above the test error.",
        panels=[Panel(x_label="Method", y_label="Estimate", x_ticks=methods, series=series)],
    )
    yield Table(
        id="estimates",
        caption=f"The exact accuracy of each estimate of the test error, {target:.4g}.",
        columns=["Method", "Mean", "Bias", "Standard deviation", "Typical miss"],
        rows=[list(row) for row in zip(methods, mean, mean - target, sd, square**0.5, strict=True)],
    )
    yield text(
        """The bias is the mean less the test error. It arises because each fit lacks the rows that
        it is tested on: it has fewer rows than the full fit, and none at those inputs. A
        hold-out also tests at only some of the inputs. {verdict}""",
        verdict=f"The bias is larger than the standard deviation for {listed(biased)}."
        if biased
        else "For every method, the standard deviation matters more than the bias.",
    )


def _coverage(settings: Resampling, findings: Findings) -> Iterator[Block]:
    coverages = _coverages(settings, findings)
    short = [method for method, found in coverages.items() if found["covers"].high < 0.95]
    yield Heading(title="The usual interval", level=2)
    yield text(
        r"""The usual standard error is the standard deviation of the $k$ folds' errors, divided by
        $\sqrt{k}$. It treats those errors as independent draws from one law, which they are not:
        their fits share rows, and each fold has its own inputs. Even if they were, and were normal
        too, $k$ errors would give only a rough standard error, and Student's $t$ law would give the
        coverage in the last column. A hold-out has only one fold, and so no such interval.
        {verdict}""",
        verdict=f"The coverage is clearly below 95% for {listed(short)}."
        if short
        else "Here no method's interval clearly falls short of 95%.",
    )
    yield Table(
        id="coverage",
        caption="How often the estimate ± 2 standard errors holds the test error, as a share of "
        f"{settings.training_sets:,} simulated training sets.",
        columns=["Method", "Holds it", "Wholly below it", "Wholly above it", "If independent"],
        rows=[
            [m, c["covers"], c["below"], c["above"], 2 * stdtr(settings.methods[m] - 1, 2) - 1]
            for m, c in coverages.items()
        ],
    )


def _choosing(settings: Resampling, findings: Findings) -> Iterator[Block]:
    degrees, winner = settings.degrees, findings.measured["winner"]
    exact = findings.measured["degrees"]
    ends, series = [degrees[0], degrees[-1]], []
    for group, (term, label) in enumerate(
        {"mean": "Mean estimate", "test-error": "Test error"}.items()
    ):
        found = wording.simulated(findings, [f"degree={degree}/{term}" for degree in degrees])
        series += [
            Series(role="exact", label=label, x=degrees, y=exact[term], group=group),
            *wording.points(degrees, found, label, group),
        ]
    score, usual = winner["score"].value, int(np.argmax(winner["shares"].value))
    series.append(Series(role="fit", label="Winner's estimate", x=ends, y=[score] * 2, group=2))
    lowest = min(score, exact["test-error"].min())
    limits = (0.95 * lowest, 1.3 * max(exact["mean"].min(), exact["test-error"].min()))
    yield Heading(title="The winner's own estimate", level=2)
    yield text(
        """Now let {method} cross-validation pick a degree from 1 to {most}, in each training set.
        Its most frequent choice is degree {usual}, in {share:.0%} of the sets. A degree can win by
        luck, and its estimate then carries that luck.""",
        method=settings.chooser,
        most=degrees[-1],
        usual=degrees[usual],
        share=winner["shares"].value[usual],
    )
    yield Figure(
        id="degrees",
        caption="Each degree's mean estimate and test error. Solid curves are exact; the winner's "
        "mean estimate, and any points, are simulated. Errors far above the least are cut off.",
        alt=f"The mean estimate is lowest at degree {degrees[int(exact['mean'].argmin())]}, where "
        f"it is {exact['mean'].min():.4g}. The winner's estimate averages {score:.4g}.",
        panels=[
            Panel(x_label="Degree", y_label="Mean squared error", y_limits=limits, series=series)
        ],
    )
    yield Table(
        id="winner",
        caption=f"Averages over {settings.training_sets:,} simulated training sets.",
        columns=["Of the winning degree", "Mean"],
        rows=[
            ["The estimate with which it won", winner["score"]],
            ["Its estimate from fresh responses, with the same folds", winner["rescored"]],
            ["The test error of its fit to all the rows", winner["test-error"]],
            ["The optimism: that test error less the winning estimate", winner["optimism"]],
        ],
    )
    yield text(
        """The first two rows differ by the luck alone. The least of several estimates is at most
        any one of them, so its mean is at most the least of their means, {bound:.4g}. That bound
        is one of the study's checks.""",
        bound=exact["mean"].min(),
    )


def _derivation(settings: Resampling, findings: Findings) -> Iterator[Block]:
    yield Heading(title="The derivation")
    yield text(
        r"""Write the responses as $y = f + \varepsilon$, where $f$ holds the truth at the inputs
        and $\varepsilon$ the noise. A least-squares prediction is a weighted sum of the responses
        that it was fitted to. So the $m$ held-out residuals are $Ay$, for a matrix $A$ that depends
        only on the inputs and the folds. Its row for a held-out response has 1 at that response,
        and minus the prediction's weights elsewhere. The estimate is the residuals' mean square,
        which we call CV. With $B = A^\top A/m$,"""
    )
    yield Formula(
        tex=r"\text{CV} = y^\top By = f^\top Bf + 2f^\top B\varepsilon + "
        r"\varepsilon^\top B\varepsilon."
    )
    yield text(
        r"""The first term is fixed. The second has mean 0 and variance $4\sigma^2\|Bf\|^2$, where
        $\|\cdot\|^2$ is a sum of squares. For the third, turn the axes until $B$ is diagonal, with
        entries $b_i$. Normal noise looks the same after the turn, so the term is
        $\sum_i b_i\varepsilon_i^2$, and each $\varepsilon_i^2$ has mean $\sigma^2$ and variance
        $2\sigma^4$. The last two terms are uncorrelated, as the noise is symmetric. The trace, tr,
        sums a matrix's diagonal, and gives $\sum_i b_i = \text{tr}\,B$ and
        $\sum_i b_i^2 = \text{tr}\,B^2$. So the mean and the variance are"""
    )
    yield Formula(
        tex=r"E[\text{CV}] = f^\top Bf + \sigma^2\,\text{tr}\,B, \qquad "
        r"\text{Var}[\text{CV}] = 2\sigma^4\,\text{tr}\,B^2 + 4\sigma^2\|Bf\|^2."
    )
    yield text(
        r"""The mean squared miss is that variance plus the square of the bias. The test error
        itself is $\sigma^2(1 + d/n)$ for a fit with $d$ coefficients, plus the mean squared
        residual of the same fit to $f$ alone. The simulations really refit on every fold."""
    )
    yield Table(
        id="exact",
        caption="The exact values, and their checks by simulation.",
        columns=["Method", "Quantity", *wording.COMPARED],
        rows=[["fit to all rows", "Test error", *comparison(findings, "test-error")]]
        + [
            [method, label, *comparison(findings, f"{method}/{term}")]
            for method in settings.methods
            for term, label in TERMS.items()
        ],
    )
