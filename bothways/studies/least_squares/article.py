"""The article on least-squares."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.spec.inputs import Vector
from bothways.studies import wording
from bothways.studies.findings import Findings
from bothways.studies.least_squares.settings import RTOL, LeastSquaresSettings
from bothways.studies.wording import comparison, math, number, percent, polynomial


def article(settings: LeastSquaresSettings, rng: Generator, findings: Findings) -> Iterator[Block]:
    exact = findings["line/slope-variance"].exact
    familiar = 12 * settings.noise_sd**2 / (settings.n * (settings.high - settings.low) ** 2)
    gap = 1 - familiar / exact
    yield Heading(title="The answer")
    yield text(
        r"""**The fitted slope has mean {mean} and variance {exact:.5g}**, over training sets of
        {n:,} rows. The familiar formula, the noise's variance over $N$ times the variance of the
        inputs, gives {familiar:.5g}, which is {gap} low. That is {reach} the {rtol:.0%} tolerance
        of the check{so}.""",
        mean=wording.signed(findings["line/slope-mean"].exact),
        exact=exact,
        n=settings.n,
        familiar=familiar,
        gap=percent(gap),
        reach="within" if gap < RTOL else "beyond",
        rtol=RTOL,
        so=", so the gap rests on the exact formula and not on the simulation" * bool(gap < RTOL),
    )
    yield text(
        """The cubic that is fitted to {truth} is {mean} on average, {which}.""",
        truth=math(f"f(x) = {settings.f.tex}"),
        mean=math(polynomial(float(f"{mean:.4g}") for mean in _cubic_moments(findings)[0])),
        which="so it has no bias"
        if _is_cubic(settings, findings)
        else "at the exercise's inputs. No cubic matches this truth, so the fit is biased",
    )
    yield wording.standing(findings)
    yield Heading(title="The exercise")
    yield text(
        r"""A training set has {n} inputs $X$, uniform between {low:g} and {high:g}. The noise
        $\varepsilon$ is normal with variance {variance}, so its standard deviation is {sd:g}. How
        much do the least-squares coefficients $\hat\beta$ vary, and about what mean?""",
        n=math(f"N = {settings.n}"),
        low=settings.low,
        high=settings.high,
        variance=math(rf"\sigma^2 = {number(settings.noise_sd**2)}"),
        sd=settings.noise_sd,
    )
    yield from _one_cubic(settings, findings)
    yield from _many_lines(settings, findings)
    yield from _derivation(findings)


def _is_cubic(settings: LeastSquaresSettings, findings: Findings) -> bool:
    return not settings.truth or "cubic/coef0-mean" in findings


def _cubic_moments(findings: Findings) -> tuple[Vector, Vector]:
    """The coefficients' means, and their standard deviations given the inputs."""
    means, variances = (
        np.array([c.exact for name, c in findings.items() if re.match(f"cubic/.*-{moment}", name)])
        for moment in ("mean", "variance")
    )
    return means, np.sqrt(variances)


def _one_cubic(settings: LeastSquaresSettings, findings: Findings) -> Iterator[Block]:
    one, unbiased = findings.measured["cubic"], _is_cubic(settings, findings)
    coef, grid, (means, sd) = one["coef"], one["grid"], _cubic_moments(findings)
    distances = (coef.value - means) / sd
    series = [
        Series(role="data", label="Observed", x=one["x"], y=one["y"]),
        Series(role="exact", label="Truth", x=grid, y=settings.f.drawn(grid)),
        Series(role="fit", label="Fit", x=grid, y=one["curve"], group=1),
    ]
    yield Heading(title="One cubic", level=2)
    yield text(
        "We draw one set from {model}, and fit a cubic: the terms $1, X, X^2, X^3$.",
        model=math(rf"Y = f(X) + \varepsilon, \; f(x) = {settings.f.tex}"),
    )
    if not unbiased:
        yield text(
            """This truth is not a cubic, so there are no true coefficients. At these inputs, the
            estimates' means are those of the cubic that is nearest to the truth. The estimated
            standard errors take that cubic's misfit for noise, so they tend to be too large."""
        )
    yield Figure(
        id="cubic",
        caption="The fitted cubic over its training set.",
        alt=f"{settings.n} observations, the truth and the least-squares cubic.",
        panels=[Panel(x_label="x", y_label="y", series=series)],
    )
    yield Table(
        id="cubic",
        caption="The estimates with their estimated standard errors, beside the exact values.",
        columns=[
            "Term",
            "True" if unbiased else "Exact mean",
            "Estimate",
            "Exact standard error",
            "Standard errors off",
        ],
        rows=[
            [math(term), means[power], coef[power], sd[power], round(distances[power], 2)]
            for power, term in enumerate(["1", "X", "X^2", "X^3"])
        ],
    )
    yield text(
        """A standard error is the standard deviation of an estimate over fresh noise at these
        inputs. The farthest estimate is {worst:.1f} exact standard errors from its {centre}.""",
        centre="true value" if unbiased else "mean",
        worst=np.abs(distances).max(),
    )


def _many_lines(settings: LeastSquaresSettings, findings: Findings) -> Iterator[Block]:
    sets, lines, (intercept, slope) = (
        settings.training_sets,
        findings.measured["lines"],
        settings.line,
    )
    series = [
        Series(role="data", label="One fit", x=lines["coef"][:, 0], y=lines["coef"][:, 1]),
        Series(role="closed", label="Truth", x=[intercept], y=[slope], group=1),
    ]
    exact = findings["line/total-variance"].exact
    gap = lines["variance"].value[-1] / exact - 1
    yield Heading(title=f"{sets:,} lines", level=2)
    yield text(
        r"""Now {model}. We fit a line to each of {sets:,} sets with fresh inputs. From them we
        estimate the mean $E[\hat\beta]$ and the total variance $E\|\hat\beta - E\hat\beta\|^2$,
        which is the intercept's variance plus the slope's.""",
        model=math(rf"Y = {polynomial(settings.line, 'X')} + \varepsilon"),
        sets=sets,
    )
    yield Figure(
        id="lines",
        caption=f"The coefficients of {sets:,} fitted lines.",
        alt="A cloud of fitted intercepts and slopes, and the true pair.",
        panels=[Panel(x_label="Intercept", y_label="Slope", series=series)],
    )
    yield Table(
        id="lines",
        caption=f"Means and variances from {sets:,} sets, beside the exact ones.",
        columns=["Coefficient", "Mean", "Exact mean", "Variance", "Exact variance"],
        rows=[
            [
                part.capitalize(),
                lines["mean"][index] if part != "total" else None,
                findings[f"line/{part}-mean"].exact if part != "total" else None,
                lines["variance"][index],
                findings[f"line/{part}-variance"].exact,
            ]
            for index, part in enumerate(("intercept", "slope", "total"))
        ],
    )
    yield text(
        """The total variance from these {sets:,} sets came out {gap} {side} the exact one. Its
        standard error is {share} of the exact one.""",
        sets=sets,
        share=percent(lines["variance"].se[-1] / exact),
        gap=percent(abs(gap)),
        side="above" if gap > 0 else "below",
    )


def _derivation(findings: Findings) -> Iterator[Block]:
    yield Heading(title="The derivation")
    yield text(
        r"""Let row $i$ of the matrix $D$ hold the powers of the input $x_i$, and let the vector $f$
        hold the truth at the inputs, so that the responses are $y = f + \varepsilon$. Least squares
        gives $\hat\beta = (D^\top D)^{-1}D^\top y$. Given the inputs, this has the mean
        $(D^\top D)^{-1}D^\top f$ and the covariance $\sigma^2(D^\top D)^{-1}$. Where the truth is a
        polynomial of the fitted degree, $f = D\beta$, and that mean is $\beta$."""
    )
    yield text(
        r"""For the line, then, the mean is the same for all inputs, so the variance over fresh
        inputs is the average of this one. Call its intercept $\beta_0$ and its slope $\beta_1$, and
        write $\bar{x}$ for the mean input and $S = \sum_i (x_i - \bar{x})^2$.
        Inverting the 2 × 2 matrix gives"""
    )
    yield Formula(
        tex=r"\text{Var}\,\hat\beta_1 = \sigma^2 E\left[\frac{1}{S}\right], \qquad "
        r"\text{Var}\,\hat\beta_0 = "
        r"\sigma^2\left(\frac{1}{N} + E\left[\frac{\bar{x}^2}{S}\right]\right)."
    )
    yield text(
        r"""The familiar formula puts $N\,\text{Var}\,X$ in the place of $S$. But the mean of $S$ is
        only $(N - 1)\,\text{Var}\,X$, and the mean of $1/S$ exceeds 1 over the mean of $S$. Both
        make it too low."""
    )
    yield text(
        r"""To find $E[1/S]$, write $1/S = \int_0^\infty e^{-tS}\,dt$. For any centre $u$, the sum
        $\sum_i (x_i - u)^2$ is $S + N(\bar{x} - u)^2$, so $e^{-tS}$ is $\sqrt{tN/\pi}$ times the
        integral over $u$ of $\prod_i e^{-t(x_i - u)^2}$. The inputs are independent, and each
        factor has the same mean $g(t, u)$. For inputs uniform on $(-1, 1)$, to which any interval
        can be scaled, and with erf the error function,"""
    )
    yield Formula(
        tex=r"E\left[\frac{1}{S}\right] = \int_0^\infty \sqrt{\frac{tN}{\pi}} "
        r"\int_{-\infty}^{\infty} g(t, u)^N \,du\,dt,"
    )
    yield Formula(
        tex=r"g(t, u) = \frac{1}{4}\sqrt{\frac{\pi}{t}}\left(\text{erf}(\sqrt{t}(1 - u)) + "
        r"\text{erf}(\sqrt{t}(1 + u))\right)."
    )
    yield text(r"For $E[\bar{x}^2/S]$ the inner integral gains the factor $u^2 - 1/(2tN)$.")
    yield Table(
        id="exact",
        caption="The line's moments over fresh inputs, and their checks by simulation.",
        columns=["Quantity", *wording.COMPARED],
        rows=[
            [name.removeprefix("line/").replace("-", " ").capitalize(), *comparison(findings, name)]
            for name in findings
            if name.startswith("line/")
        ],
    )
