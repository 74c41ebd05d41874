"""The article on resampling."""

import numpy as np
from scipy.special import stdtr

from bothways.studies import Findings, Series, wording
from bothways.studies.resampling.settings import Resampling
from bothways.studies.wording import Blocks, listed, percent

TITLE = "How good is cross-validation?"
TERMS = {"mean": "Mean", "variance": "Variance", "squared-miss": "Mean squared miss"}
CURVES = {"mean": "Mean estimate", "test-error": "Test error"}


def _answer(settings: Resampling, findings: Findings) -> Blocks:
    miss = {method: findings[f"{method}/squared-miss"].exact ** 0.5 for method in settings.methods}
    best, target = wording.least(miss), findings["test-error"].exact
    comes, misses = ("tie for coming", "miss") if best[1:] else ("comes", "misses")
    rest = [f"{value:.3g} ({method})" for method, value in miss.items() if method not in best]
    others = f"The others typically miss by {listed(rest)}." if rest else ""
    covers = findings.measured[f"{settings.chooser}/coverage"]["covers"].value
    winner, bias = findings.measured["winner"], "not clearly above or below"
    if wording.sign(optimism := winner["optimism"]):
        bias = f"on average about {wording.change(-optimism.value / winner['test-error'].value)}"
    passage = f"""**With these folds, {listed(best)} {comes} closest to the test error of
        {target:.4g}**, and typically {misses} it by {miss[best[0]]:.3g}, or
        {percent(miss[best[0]] / target)}. {others} A typical miss is the root of the mean squared
        miss.

        Two more findings come from simulation alone, and have no formula to confirm them. The
        usual interval, the {settings.chooser} estimate ± 2 standard errors, holds the test error in
        {covers:.0%} of training sets, where 95% is hoped for. And when those folds pick the degree,
        the winner's own estimate is {bias} its test error."""
    yield from wording.answer(passage, findings)
    yield from wording.close_call(findings, {m: f"{m}/squared-miss" for m in settings.methods})


def _exercise(settings: Resampling, findings: Findings) -> Blocks:
    yield f"""# The exercise
    {settings.seen_at(settings.inputs())} We fit a polynomial of degree {settings.degree} to all the
    rows. Its **test error** is its mean squared error on fresh responses at those inputs, averaged
    over training sets. How well can one training set estimate that?

    A **hold-out** sets {settings.test_rows} of the rows aside, fits the rest, and takes the mean
    squared error on those set aside. Cross-validation with **k folds** deals the rows into k
    groups, and holds out each in turn. **Leave-one-out** does that with one row in each group. The
    rows are dealt once, at random, and then stay put: only the noise varies between training sets.
    Another seed deals them differently, and gives other exact values."""


def _accuracy(settings: Resampling, findings: Findings) -> Blocks:
    methods, target = list(settings.methods), findings["test-error"].exact
    names = {term: [f"{method}/{term}" for method in methods] for term in TERMS}
    mean, variance, square = (wording.exact(findings, names[term]) for term in TERMS)
    places, sd, miss = np.arange(len(methods)), np.sqrt(variance), np.sqrt(square)
    # One line draws all the bars, which NaN parts.
    ends, bars = [-0.4, places[-1] + 0.4], np.c_[mean - sd, mean + sd, np.nan * sd].ravel()
    found = wording.simulated(findings, names["mean"])
    series = [
        Series(role="exact", label="Test error", x=ends, y=[target] * 2, group=6),
        Series(role="closed", label="Exact mean", x=places, y=mean),
        Series(role="trace", label="± 1 standard deviation", x=places.repeat(3), y=bars),
        *wording.points(places + 0.15, found, "Simulated mean", 1),
    ]
    yield "## Bias and spread"
    caption = "Where each estimate falls over training sets, beside the error that it estimates."
    alt = f"""Each method's mean and standard deviation. {int((mean > target).sum())} of the
    {len(methods)} means lie above the test error."""
    yield wording.plot("estimates", caption, alt, "Method", "Estimate", series, x_ticks=methods)
    columns = {"Mean": mean, "Bias": mean - target, "Standard deviation": sd, "Typical miss": miss}
    caption = f"The exact accuracy of each estimate of the test error, {target:.4g}."
    yield wording.column_table("estimates", caption, {"Method": methods, **columns})
    verdict = "For every method, the standard deviation matters more than the bias."
    if biased := np.array(methods)[np.abs(mean - target) > sd].tolist():
        verdict = f"The bias is larger than the standard deviation for {listed(biased)}."
    yield f"""The bias is the mean less the test error. It arises because each fit lacks the rows
    that it is tested on: it has fewer rows than the full fit, and none at those inputs. A hold-out
    also tests at only some of the inputs. {verdict}"""


def _coverage(settings: Resampling, findings: Findings) -> Blocks:
    shares = {m: findings.measured[f"{m}/coverage"] for m, k in settings.methods.items() if k > 1}
    verdict = "Here no method's interval clearly falls short of 95%."
    if short := [method for method, found in shares.items() if found["covers"].high < 0.95]:
        verdict = f"The coverage is clearly below 95% for {listed(short)}."
    yield rf"""## The usual interval
    The usual standard error is the standard deviation of the $k$ folds' errors, divided by
    $\sqrt{{k}}$. It treats those errors as independent draws from one law, which they are not:
    their fits share rows, and each fold has its own inputs. Even if they were, and were normal too,
    $k$ errors would give only a rough standard error, and Student's $t$ law would give the coverage
    in the last column. A hold-out has only one fold, and so no such interval. {verdict}"""
    caption = f"""How often the estimate ± 2 standard errors holds the test error, as a share of
    {settings.training_sets:,} simulated training sets."""
    rows = [
        [m, c["covers"], c["below"], c["above"], 2 * stdtr(settings.methods[m] - 1, 2) - 1]
        for m, c in shares.items()
    ]
    columns = ["Method", "Holds it", "Wholly below it", "Wholly above it", "If independent"]
    yield wording.table("coverage", caption, columns, rows)


def _choosing(settings: Resampling, findings: Findings) -> Blocks:
    degrees, winner = settings.degrees, findings.measured["winner"]
    exact, score, shares = findings.measured["degrees"], winner["score"].value, winner["shares"]
    least_mean, least_error = exact["mean"].min(), exact["test-error"].min()
    yield f"""## The winner's own estimate
    Now let {settings.chooser} cross-validation pick a degree from 1 to {degrees[-1]}, in each
    training set. Its most frequent choice is degree {degrees[shares.argmax()]}, in
    {shares.max():.0%} of the sets. A degree can win by luck, and its estimate then carries that
    luck."""
    ends, series = [degrees[0], degrees[-1]], []
    for group, (term, label) in enumerate(CURVES.items()):
        found = wording.simulated(findings, [f"degree={degree}/{term}" for degree in degrees])
        series.append(Series(role="exact", label=label, x=degrees, y=exact[term], group=group))
        series += wording.points(degrees, found, label, group)
    series.append(Series(role="fit", label="Winner's estimate", x=ends, y=[score] * 2, group=2))
    limits = (0.95 * min(score, least_error), 1.3 * max(least_mean, least_error))
    caption = """Each degree's mean estimate and test error. Solid curves are exact; the winner's
    mean estimate, and any points, are simulated. Errors far above the least are cut off."""
    alt = f"""The mean estimate is lowest at degree {degrees[exact["mean"].argmin()]}, where it is
    {least_mean:.4g}. The winner's estimate averages {score:.4g}."""
    yield wording.plot(
        "degrees", caption, alt, "Degree", "Mean squared error", series, y_limits=limits
    )
    caption = f"Averages over {settings.training_sets:,} simulated training sets."
    rows = [
        ["The estimate with which it won", winner["score"]],
        ["Its estimate from fresh responses, with the same folds", winner["rescored"]],
        ["The test error of its fit to all the rows", winner["test-error"]],
        ["The optimism: that test error less the winning estimate", winner["optimism"]],
    ]
    yield wording.table("winner", caption, ["Of the winning degree", "Mean"], rows)
    yield f"""The first two rows differ by the luck alone. The least of several estimates is at most
    any one of them, so its mean is at most the least of their means, {least_mean:.4g}. That bound
    is one of the study's checks."""


def _derivation(settings: Resampling, findings: Findings) -> Blocks:
    yield r"""# The derivation
    Write the responses as $y = f + \varepsilon$, where $f$ holds the truth at the inputs and
    $\varepsilon$ the noise. A least-squares prediction is a weighted sum of the responses that it
    was fitted to. So the $m$ held-out residuals are $Ay$, for a matrix $A$ that depends only on the
    inputs and the folds. Its row for a held-out response has 1 at that response, and minus the
    prediction's weights elsewhere. The estimate is the residuals' mean square, which we call CV.
    With $B = A^\top A/m$,
    $$\text{CV} = y^\top By = f^\top Bf + 2f^\top B\varepsilon +
    \varepsilon^\top B\varepsilon.$$
    The first term is fixed. The second has mean 0 and variance $4\sigma^2\|Bf\|^2$, where
    $\|\cdot\|^2$ is a sum of squares. For the third, turn the axes until $B$ is diagonal, with
    entries $b_i$. Normal noise looks the same after the turn, so the term is
    $\sum_i b_i\varepsilon_i^2$, and each $\varepsilon_i^2$ has mean $\sigma^2$ and variance
    $2\sigma^4$. The last two terms are uncorrelated, as the noise is symmetric. The trace, tr, sums
    a matrix's diagonal, and gives $\sum_i b_i = \text{tr}\,B$ and $\sum_i b_i^2 = \text{tr}\,B^2$.
    So the mean and the variance are
    $$E[\text{CV}] = f^\top Bf + \sigma^2\,\text{tr}\,B, \qquad
    \text{Var}[\text{CV}] = 2\sigma^4\,\text{tr}\,B^2 + 4\sigma^2\|Bf\|^2.$$
    The mean squared miss is that variance plus the square of the bias. The test error itself is
    $\sigma^2(1 + d/n)$ for a fit with $d$ coefficients, plus the mean squared residual of the same
    fit to $f$ alone. The simulations really refit on every fold."""
    labels = {"test-error": ["fit to all rows", "Test error"]}
    labels |= {f"{m}/{term}": [m, TERMS[term]] for m in settings.methods for term in TERMS}
    caption = "The exact values, and their checks by simulation."
    yield wording.checks_table("exact", caption, ["Method", "Quantity"], labels, findings)


PARTS = _answer, _exercise, _accuracy, _coverage, _choosing, _derivation
