"""The article on smoothers."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies import wording
from bothways.studies.findings import Findings
from bothways.studies.smoothers.settings import Smoothers, name_of
from bothways.studies.wording import TERM_LABELS, comparison, least, listed, math, number, percent

ESTIMATES = {
    "train-error": "Training error",
    "optimism": "Optimism",
    "cp": "Cp, against the error on fresh responses",
    "gcv": "GCV",
    "leave-one-out": "Leave-one-out, against real refits",
}


def article(settings: Smoothers, rng: Generator, findings: Findings) -> Iterator[Block]:
    families = {
        family: {name_of(family, size): repr(model) for size, model in sized.items()}
        for family, sized in settings.families.items()
    }
    models = {name: model for sized in families.values() for name, model in sized.items()}
    errors = {name: findings[f"{name}/test-error"].exact for name in models}
    best = least(errors)
    terms = Table(
        id="terms",
        caption="The exact terms of every model.",
        columns=["Model", "df", *TERM_LABELS.values()],
        rows=[
            [model, *(findings[f"{name}/{term}"].exact for term in ("df", *TERM_LABELS))]
            for name, model in models.items()
        ],
    )
    winners = [name for sized in families.values() for name in least({n: errors[n] for n in sized})]
    yield Heading(title="The answer")
    yield text(
        """**{models} {have} the least expected test error** of the {count} smoothers,
        {error:.3g}. The noise alone costs {noise:.3g}, and every family has a model with
        {worst:.3g} or less.""",
        models=listed(models[name] for name in best),
        have="tie for" if best[1:] else "has",
        count=len(models),
        error=errors[best[0]],
        noise=settings.noise_sd**2,
        worst=max(errors[name] for name in winners),
    )
    yield wording.standing(findings)
    yield from wording.close_call(findings, {m: f"{n}/test-error" for n, m in models.items()})
    rows = [list(models).index(name) for name in winners]
    yield from wording.with_excerpt(terms, rows, "The best of the models tried in each family.")
    yield from _exercise(settings, findings)
    yield from _derivation(families, findings)
    yield from _estimates(findings)


def _exercise(settings: Smoothers, findings: Findings) -> Iterator[Block]:
    one = findings.measured["one-set"]
    series = [
        Series(role="data", label="Observed", x=settings.x, y=one["y"]),
        Series(role="exact", label="Truth", x=one["grid"], y=settings.f.drawn(one["grid"])),
        Series(role="fit", label=one["model"], x=one["grid"], y=one["curve"], group=1),
    ]
    yield Heading(title="The exercise")
    yield text(
        """The truth {truth} is seen at {n} equally spaced inputs from 0 to 1, through normal noise
        of standard deviation {sd}. A smoother is a rule for drawing a curve through such points.
        Each family has its own way to set how flexible it is, but the degrees of freedom, df, put
        them on one scale. How do bias and variance trade off along it, and which model has the
        least error?""",
        truth=math(f"f(x) = {settings.f.tex}"),
        n=math(f"n = {settings.n}"),
        sd=math(rf"\sigma = {number(settings.noise_sd)}"),
    )
    yield Figure(
        id="problem",
        caption="One training set, and the fit of a model with the least expected error.",
        alt=f"{settings.n} noisy points, the true curve, and the fit of {one['model']}.",
        panels=[Panel(x_label="x", y_label="y", series=series)],
    )


def _derivation(families: dict[str, dict[str, str]], findings: Findings) -> Iterator[Block]:
    largest = max(c.exact for name, c in findings.items() if name.endswith(("/bias2", "/variance")))
    panels, falling = [], 0
    for family, names in families.items():
        df = [findings[f"{name}/df"].exact for name in names]
        bias2, variance = (
            wording.both_ways(
                findings, [f"{n}/{term}" for n in names], df, TERM_LABELS[term], group
            )
            for group, term in enumerate(("bias2", "variance"))
        )
        falling += bool(np.all(np.diff(bias2[0].y) < 0))
        panels.append(
            Panel(
                title=family,
                x_label="Degrees of freedom",
                y_label="Squared error",
                y_limits=(0, 1.08 * largest),
                series=[*bias2, *variance],
            )
        )
    yield Heading(title="The derivation")
    yield text(
        r"""Every one of these smoothers is linear: its fitted values are $\hat{y} = Sy$, where $y$
        holds the responses and the $n \times n$ matrix $S$ depends on the inputs alone. Let $f$
        hold the true values at the inputs. Then $\hat{y}$ has mean $Sf$ and covariance
        $\sigma^2 SS^\top$. Write tr for the sum of a matrix's diagonal, and $\|\cdot\|^2$ for a sum
        of squares. The degrees of freedom are defined as tr $S$, and averaged over the inputs,"""
    )
    yield Formula(
        tex=r"\text{bias}^2 = \frac{\|Sf - f\|^2}{n}, \qquad "
        r"\text{variance} = \frac{\sigma^2\,\text{tr}\,SS^\top}{n}."
    )
    yield text(
        r"""The test error, on fresh responses at those inputs, is their sum plus $\sigma^2$. A
        least-squares fit is a projection, with $SS^\top = S$, so its variance is
        $\sigma^2\,\text{df}/n$ whatever its basis. Nearest neighbours have that variance too. A
        penalised fit shrinks, and has less variance for its degrees of freedom."""
    )
    yield Figure(
        id="trade-off",
        caption="Bias² and variance against degrees of freedom.",
        alt=f"Bias² and variance against the degrees of freedom, a panel for each family. Bias² "
        f"falls at every step in {falling} of the {len(panels)}.",
        panels=panels,
    )


def _estimates(findings: Findings) -> Iterator[Block]:
    def excess(name: str) -> str:
        share = findings[f"estimates/{name}"].exact / findings["estimates/cp"].exact - 1
        return f"{percent(abs(share))} {'above' if share > 0 else 'below'}"

    yield Heading(title="Estimating the error from one data set", level=2)
    yield text(
        r"""On average the training error falls short of the test error by the optimism,
        $2\sigma^2\,\text{df}/n$. Mallows' Cp adds that back. Generalised cross-validation, GCV,
        instead divides by $(1 - \text{df}/n)^2$, and needs no $\sigma$. Leave-one-out predicts each
        row from a fit to all the others."""
    )
    yield Table(
        id="estimates",
        caption="What each estimate gives on average, for a cubic spline with 8 knots.",
        columns=["Quantity", *wording.COMPARED],
        rows=[
            [label, *comparison(findings, f"estimates/{name}")] for name, label in ESTIMATES.items()
        ],
    )
    yield text(
        """The mean of Cp is the test error. That of leave-one-out is {loo} it, and that of GCV is
        {gcv} it.""",
        loo=excess("leave-one-out"),
        gcv=excess("gcv"),
    )
