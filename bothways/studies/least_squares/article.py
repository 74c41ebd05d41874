"""The article on least-squares."""

import re

import numpy as np

from bothways.inputs import Vector
from bothways.results.sections import Math
from bothways.studies import Findings, Series, wording
from bothways.studies.least_squares.settings import RTOL, Coefficients
from bothways.studies.wording import Blocks, exact, number, percent, polynomial

TITLE = "How least-squares coefficients vary"


def _unbiased(settings: Coefficients, findings: Findings) -> bool:
    """Whether the truth is a cubic. Only then are the cubic's means claimed over fresh inputs."""
    return not settings.truth or "cubic/coef0-mean" in findings


def _cubic_moments(findings: Findings, moment: str) -> Vector:
    """The exact "mean" or "variance" of each of the cubic's coefficients, given the inputs."""
    return exact(findings, (name for name in findings if re.match(f"cubic/.*-{moment}", name)))


def _answer(settings: Coefficients, findings: Findings) -> Blocks:
    mean, variance = exact(findings, ["line/slope-mean", "line/slope-variance"])
    familiar = 12 * settings.noise_sd**2 / (settings.n * (settings.high - settings.low) ** 2)
    gap = 1 - familiar / variance
    so = ", so the gap rests on the exact formula and not on the simulation" if gap < RTOL else ""
    average = "that very curve on average, so it has no bias"
    if not _unbiased(settings, findings):
        average = f"""${polynomial(_cubic_moments(findings, "mean"), digits=4)}$ on average, at the
        exercise's inputs. No cubic matches this truth, so the fit is biased"""
    passage = f"""**The fitted slope has mean {mean:g} and variance {variance:.5g}**, over training
        sets of {settings.n:,} rows. The familiar formula, the noise's variance over $N$ times the
        variance of the inputs, gives {familiar:.5g}, which is {percent(gap)} low. That is
        {"within" if gap < RTOL else "beyond"} the {RTOL:.0%} tolerance of the check{so}.

        The cubic that is fitted to $f(x) = {settings.f.tex}$ is {average}."""
    yield from wording.answer(passage, findings)


def _exercise(settings: Coefficients, findings: Findings) -> Blocks:
    yield rf"""# The exercise
    A training set has $N = {settings.n}$ inputs $X$, uniform between {settings.low:.10g} and
    {settings.high:.10g}. The noise $\varepsilon$ is normal with variance
    $\sigma^2 = {number(settings.noise_sd**2)}$, so its standard deviation is {settings.noise_sd:g}.
    How much do the least-squares coefficients $\hat\beta$ vary, and about what mean?"""


def _one_cubic(settings: Coefficients, findings: Findings) -> Blocks:
    yield rf"""## One cubic
    We draw one set from $Y = f(X) + \varepsilon, \; f(x) = {settings.f.tex}$, and fit a cubic: the
    terms $1, X, X^2, X^3$."""
    if not (unbiased := _unbiased(settings, findings)):
        yield """This truth is not a cubic, so there are no true coefficients. At these inputs, the
        estimates' means are those of the cubic that is nearest to the truth. The estimated standard
        errors take that cubic's misfit for noise, so they tend to be too large."""
    one = findings.measured["cubic"]
    caption = "The fitted cubic over its training set."
    alt = f"{settings.n} observations, the truth and the least-squares cubic."
    panel = wording.fit_panel(one, settings.f.drawn(one["grid"]), "Fit")
    yield wording.figure("cubic", caption, alt, panel)
    # A formula's coefficients are worked out from its values, and so are exact only to rounding.
    means = _cubic_moments(findings, "mean") if settings.truth else np.array(settings.cubic, float)
    sd = np.sqrt(_cubic_moments(findings, "variance"))
    distances = (one["coef"].value - means) / sd
    columns = {
        "Term": [Math(tex=term) for term in ("1", "X", "X^2", "X^3")],
        "Exact mean" if settings.truth else "True": means,
        "Estimate": [one["coef"][power] for power in range(4)],
        "Exact standard error": sd,
        "Standard errors off": distances.round(2),
    }
    caption = "The estimates with their estimated standard errors, beside the exact values."
    yield wording.column_table("cubic", caption, columns)
    yield f"""A standard error is the standard deviation of an estimate over fresh noise at these
    inputs. The farthest estimate is {np.abs(distances).max():.1f} exact standard errors from its
    {"true value" if unbiased else "mean"}."""


def _many_lines(settings: Coefficients, findings: Findings) -> Blocks:
    sets, lines = settings.training_sets, findings.measured["lines"]
    yield rf"""## {sets:,} lines
    Now $Y = {polynomial(settings.line, "X")} + \varepsilon$. We fit a line to each of {sets:,} sets
    with fresh inputs. From them we estimate the mean $E[\hat\beta]$ and the total variance
    $E\|\hat\beta - E\hat\beta\|^2$, which is the intercept's variance plus the slope's."""
    series = [
        Series(role="data", label="One fit", x=lines["coef"][:, 0], y=lines["coef"][:, 1]),
        Series(role="closed", label="Truth", x=settings.line[:1], y=settings.line[1:], group=1),
    ]
    caption = f"The coefficients of {sets:,} fitted lines."
    alt = "A cloud of fitted intercepts and slopes, and the true pair."
    yield wording.plot("lines", caption, alt, "Intercept", "Slope", series)
    parts = ("intercept", "slope", "total")
    columns = {
        "Coefficient": map(str.capitalize, parts),
        "Mean": [lines["mean"][0], lines["mean"][1], None],
        "Exact mean": [*exact(findings, ["line/intercept-mean", "line/slope-mean"]), None],
        "Variance": [lines["variance"][index] for index in range(3)],
        "Exact variance": exact(findings, (f"line/{part}-variance" for part in parts)),
    }
    caption = f"Means and variances from {sets:,} sets, beside the exact ones."
    yield wording.column_table("lines", caption, columns)
    found, total = lines["variance"][-1], findings["line/total-variance"].exact
    yield f"""The total variance from these {sets:,} sets came out
    {wording.change(found.value / total - 1)} the exact one. Its standard error is
    {percent(found.se / total)} of the exact one."""


def _derivation(settings: Coefficients, findings: Findings) -> Blocks:
    yield r"""# The derivation
    Let row $i$ of the matrix $D$ hold the powers of the input $x_i$, and let the vector $f$ hold
    the truth at the inputs, so that the responses are $y = f + \varepsilon$. Least squares gives
    $\hat\beta = (D^\top D)^{-1}D^\top y$. Given the inputs, this has the mean
    $(D^\top D)^{-1}D^\top f$ and the covariance $\sigma^2(D^\top D)^{-1}$. Where the truth is a
    polynomial of the fitted degree, $f = D\beta$, and that mean is $\beta$.

    For the line, then, the mean is the same for all inputs, so the variance over fresh inputs is
    the average of this one. Call its intercept $\beta_0$ and its slope $\beta_1$, and write
    $\bar{x}$ for the mean input and $S = \sum_i (x_i - \bar{x})^2$. Inverting the 2 × 2 matrix
    gives
    $$\text{Var}\,\hat\beta_1 = \sigma^2 E\left[\frac{1}{S}\right], \qquad
    \text{Var}\,\hat\beta_0 =
    \sigma^2\left(\frac{1}{N} + E\left[\frac{\bar{x}^2}{S}\right]\right).$$
    The familiar formula puts $N\,\text{Var}\,X$ in the place of $S$. But the mean of $S$ is only
    $(N - 1)\,\text{Var}\,X$, and the mean of $1/S$ exceeds 1 over the mean of $S$. Both make it too
    low.

    To find $E[1/S]$, write $1/S = \int_0^\infty e^{-tS}\,dt$. For any centre $u$, the sum
    $\sum_i (x_i - u)^2$ is $S + N(\bar{x} - u)^2$, so $e^{-tS}$ is $\sqrt{tN/\pi}$ times the
    integral over $u$ of $\prod_i e^{-t(x_i - u)^2}$. The inputs are independent, and each factor
    has the same mean $g(t, u)$. For inputs uniform on $(-1, 1)$, to which any interval can be
    scaled, and with erf the error function,
    $$E\left[\frac{1}{S}\right] = \int_0^\infty \sqrt{\frac{tN}{\pi}}
    \int_{-\infty}^{\infty} g(t, u)^N \,du\,dt,$$
    $$g(t, u) = \frac{1}{4}\sqrt{\frac{\pi}{t}}\left(\text{erf}(\sqrt{t}(1 - u)) +
    \text{erf}(\sqrt{t}(1 + u))\right).$$
    For $E[\bar{x}^2/S]$ the inner integral gains the factor $u^2 - 1/(2tN)$."""
    moments = [name.removeprefix("line/") for name in findings if name.startswith("line/")]
    labels = {f"line/{moment}": [moment.replace("-", " ").capitalize()] for moment in moments}
    caption = "The line's moments over fresh inputs, and their checks by simulation."
    yield wording.checks_table("exact", caption, ["Quantity"], labels, findings)


PARTS = _answer, _exercise, _one_cubic, _many_lines, _derivation
