"""The article on least-squares."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways import sims
from bothways.analysis.fits import fit
from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.runner import Stream
from bothways.studies.articles.presenting import comparison, math, outcome, polynomial
from bothways.studies.least_squares import (
    CUBIC,
    LINE,
    PARTS,
    RTOL,
    LeastSquaresSettings,
    with_total,
)
from bothways.studies.study import Checks


def article(settings: LeastSquaresSettings, rng: Generator, checks: Checks) -> Iterator[Block]:
    yield Heading(title="The exercise")
    yield text(
        """A training set has {n} inputs, uniform between {low:g} and {high:g}. The noise is normal
        with variance {variance:.4g}, so its standard deviation is {sd:g}. How close do
        least-squares coefficients come to the true ones?""",
        **settings.model_dump(),
        variance=settings.noise_sd**2,
        sd=settings.noise_sd,
    )
    yield from _one_cubic(settings, rng, checks)
    yield from _many_lines(settings, Stream.of(rng), checks)
    yield from _exact_answer(settings, checks)


def _one_cubic(settings: LeastSquaresSettings, rng: Generator, checks: Checks) -> Iterator[Block]:
    problem = settings.problem(settings.cubic)
    x, y = sims.sample(problem, rng=rng)
    fitted, grid = fit(CUBIC, x, y), np.linspace(settings.low, settings.high, 201)
    distances = (fitted.coef - settings.cubic) / fitted.coef_se
    yield Heading(title="One cubic", level=2)
    yield text(
        "We draw one set from {model}, and fit it on $1, X, X^2, X^3$.",
        model=math(rf"Y = {polynomial(settings.cubic, 'X')} + \varepsilon"),
    )
    yield Figure(
        id="cubic",
        caption="The fitted cubic over its training set.",
        alt=f"{settings.n} observations, the true cubic and the least-squares cubic.",
        panels=[
            Panel(
                x_label="x",
                y_label="y",
                series=[
                    Series(role="data", label="Observed", x=x, y=y),
                    Series(role="exact", label="Truth", x=grid, y=problem.truth(grid)),
                    Series(role="fit", label="Fit", x=grid, y=fitted.predict(grid), group=1),
                ],
            )
        ],
    )
    yield Table(
        id="cubic",
        caption="The estimates with their standard errors, beside the truth.",
        columns=["Term", "True", "Estimate", "Exact standard error", "Standard errors off"],
        rows=[
            [
                math(term),
                settings.cubic[power],
                Estimate.student(fitted.coef[power], fitted.coef_se[power], settings.n - 4),
                checks[f"cubic/given-design/coef{power}-variance"].exact ** 0.5,
                round(distances[power], 2),
            ]
            for power, term in enumerate(["1", "X", "X^2", "X^3"])
        ],
    )
    yield text(
        """The model contains the truth, so the estimates are unbiased. The farthest is
        {worst:.1f} standard errors from its true value.""",
        worst=np.abs(distances).max(),
    )


def _many_lines(settings: LeastSquaresSettings, stream: Stream, checks: Checks) -> Iterator[Block]:
    sets = settings.training_sets
    coef = sims.draws.coefficients(settings.problem(settings.line), LINE)(stream.generator(), sets)
    mean = Estimate.mean_of(coef)
    spread = Estimate.mean_of(with_total((coef - mean.value) ** 2) * sets / (sets - 1))
    yield Heading(title=f"{sets:,} lines", level=2)
    yield text(
        r"""Now {model}. We fit a line to each of {sets:,} sets with fresh inputs, and estimate
        $E[\hat\beta]$ and $E\|\hat\beta - E\hat\beta\|^2$.""",
        model=math(rf"Y = {polynomial(settings.line, 'X')} + \varepsilon"),
        sets=sets,
    )
    yield Figure(
        id="lines",
        caption=f"The coefficients of {sets:,} fitted lines.",
        alt="A cloud of fitted intercepts and slopes round the true pair.",
        panels=[
            Panel(
                x_label="Intercept",
                y_label="Slope",
                series=[
                    Series(role="data", label="One fit", x=coef[:, 0], y=coef[:, 1]),
                    Series(
                        role="closed",
                        label="Truth",
                        x=settings.line[:1],
                        y=settings.line[1:],
                        group=1,
                    ),
                ],
            )
        ],
    )
    yield Table(
        id="lines",
        caption=f"Means and variances from {sets:,} sets, beside the exact ones.",
        columns=["Coefficient", "Mean", "Exact mean", "Variance", "Exact variance"],
        rows=[
            [
                part.capitalize(),
                mean[index] if part in PARTS else None,
                checks[f"line/{part}-mean"].exact if part in PARTS else None,
                spread[index],
                checks[f"line/{part}-variance"].exact,
            ]
            for index, part in enumerate((*PARTS, "total"))
        ],
    )
    yield text(
        """{sets:,} sets give a variance to only about ±{share:.0%}, and here the total came out
        {gap:+.0%} from the exact one. The verdicts draw far more.""",
        sets=sets,
        gap=spread.value[-1] / checks["line/total-variance"].exact - 1,
        share=np.sqrt(2 / (sets - 1)),
    )


def _exact_answer(settings: LeastSquaresSettings, checks: Checks) -> Iterator[Block]:
    yield Heading(title="The exact answer")
    yield text(
        r"""Given the inputs, $\hat\beta = \beta + (X^\top X)^{-1}X^\top\varepsilon$ has mean
        $\beta$ and covariance $\sigma^2(X^\top X)^{-1}$. The mean is the same for all inputs, so
        the variance over fresh inputs is the average of this one. For a line, with
        $S = \sum (x_i - \bar{x})^2$,"""
    )
    yield Formula(
        tex=r"\text{Var}\,\hat\beta_1 = \sigma^2 E\left[\frac{1}{S}\right], \qquad "
        r"\text{Var}\,\hat\beta_0 = "
        r"\sigma^2\left(\frac{1}{N} + E\left[\frac{\bar{x}^2}{S}\right]\right)."
    )
    yield text(
        r"""Write $1/S$ as $\int_0^\infty e^{-tS}\,dt$, and $e^{-tS}$ as a Gaussian integral over a
        centre $u$. The inputs then separate, each giving a factor $g = E\,e^{-t(x-u)^2}$. For
        inputs uniform on $(-1, 1)$, to which any interval can be scaled,"""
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
        caption="The line's moments over fresh inputs, and the simulations that checked them.",
        columns=["Quantity", "Exact", "Simulated", "Verdict"],
        rows=[
            [name.removeprefix("line/").replace("-", " ").capitalize(), *comparison(checks, name)]
            for name in checks
            if name.startswith("line/")
        ],
    )
    exact = checks["line/slope-variance"].exact
    familiar = 12 * settings.noise_sd**2 / (settings.n * (settings.high - settings.low) ** 2)
    gap = 1 - familiar / exact
    yield text(
        r"""**The slope's variance is {exact:.5g}.** The familiar $\sigma^2/(N\,\text{Var}\,X)$
        gives {familiar:.5g}, which is {gap:.1%} low. {reach}""",
        exact=exact,
        familiar=familiar,
        gap=gap,
        reach=f"That is {'within' if gap < RTOL else 'beyond'} the {RTOL:.0%} tolerance of the "
        "check; the gap widens as the training set shrinks.",
    )
    yield outcome(checks, "the cubic's and the line's coefficients")
