"""The article on basis-functions."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways.analysis.fits import fit
from bothways.results.sections import (
    Block,
    Figure,
    Formula,
    Heading,
    Measured,
    Panel,
    Series,
    Table,
    text,
)
from bothways.results.validations import CrossValidation
from bothways.studies.articles import pieces
from bothways.studies.articles.presenting import TERM_LABELS, comparison, listed, math, outcome
from bothways.studies.basis_functions import BasisFunctions, Family, families
from bothways.studies.study import Checks


def article(settings: BasisFunctions, rng: Generator, checks: Checks) -> Iterator[Block]:
    tried = families(settings)
    yield Heading(title="The exercise")
    yield from _choosing(settings, tried)
    yield from pieces.exercise(settings, checks)
    yield Heading(title="The exact answer")
    yield from _exact_answer(tried, checks)
    yield from pieces.exact_answer(settings, checks)
    yield outcome(checks, "the winners, the step function and the spline")


def _choosing(settings: BasisFunctions, tried: list[Family]) -> Iterator[Block]:
    factors = "".join(f"(x {-r:+g})" if r else "x" for r in settings.roots)
    yield Heading(title="Choosing a model", level=2)
    yield text(
        """The data are {n} points from {curve}, with x uniform between {low:g} and {high:g} and
        normal noise of standard deviation {noise_sd:g}. We fit three families. A polynomial's
        hyperparameter is its degree; that of a step function or a cubic spline is its number of
        knots, here equally spaced. Each is chosen by {folds}-fold cross-validation.""",
        curve=math(rf"y = {factors} {settings.offset:+g} + \varepsilon"),
        **settings.model_dump(),
    )
    yield Figure(
        id="cross-validation",
        caption="Cross-validated error, with bars of one standard error.",
        alt="Cross-validated error against size for three families, lowest at "
        + listed(f"{f.size} for the {f.name.lower()}" for f in tried)
        + ".",
        panels=[_curve(family) for family in tried],
    )
    yield Table(
        id="cross-validation",
        caption="Every candidate's cross-validated error, pooled over the folds.",
        columns=["Family", "Degree or knots", "CV MSE", "Note"],
        rows=[
            [family.name, size, _measured(error), "best" if size == family.size else ""]
            if error
            else [family.name, size, None, "unusable"]
            for family in tried
            for size, error in enumerate(family.errors, 1)
        ],
    )
    for family in tried:
        if sizes := [size for size, error in enumerate(family.errors, 1) if not error]:
            yield text(
                """A {name} of size {sizes} is unusable: some training fold has an empty bin or too
                few points to determine it.""",
                name=family.name.lower(),
                sizes=listed(sizes).replace(" and ", " or "),
            )
    yield from _winners(settings, tried)


def _measured(error: CrossValidation) -> Measured:
    return Measured(value=error.mse, se=error.se)


def _curve(family: Family) -> Panel:
    mse, se = np.array([(e.mse, e.se) if e else (np.nan, np.nan) for e in family.errors]).T
    sizes = np.arange(1, len(mse) + 1)
    return Panel(
        title=family.name,
        x_label=family.hyperparameter,
        y_label="Cross-validated MSE",
        y_scale="log",
        series=[
            Series(role="single-run", x=sizes, y=mse),
            Series(role="simulated", x=sizes, y=mse, low=mse - se, high=mse + se),
            Series(role="mark", label="Best", x=[family.size]),
        ],
    )


def _winners(settings: BasisFunctions, tried: list[Family]) -> Iterator[Block]:
    x, y = settings.data()

    fits = [fit(family.best.model, x, y) for family in tried]
    yield Figure(
        id="winners",
        caption="Each family's best model, refitted on all the rows.",
        alt="The data, with the best polynomial, step function and spline.",
        panels=[
            Panel(
                title=f"{family.name}, {family.hyperparameter.lower()} = {family.size}",
                x_label="x",
                y_label="y",
                series=[
                    Series(role="data", label="Observed", x=x, y=y),
                    each.panel().series[-1].model_copy(update={"label": "Fit"}),
                ],
            )
            for family, each in zip(tried, fits, strict=True)
        ],
    )
    yield Table(
        id="winners",
        caption="The best of each family.",
        columns=["Family", "Degree or knots", "Coefficients", "CV MSE"],
        rows=[
            [family.name, family.size, round(each.df), _measured(family.best)]
            for family, each in zip(tried, fits, strict=True)
        ],
    )
    (first, chosen), *others = sorted(zip(tried, fits, strict=True), key=lambda p: p[0].best.mse)
    close = [f.name.lower() for f, _ in others if f.best.mse <= first.best.mse + first.best.se]
    fewest = all(chosen.df <= each.df + 1e-6 for _, each in others)
    yield text(
        "**Prefer the {name}.** It has the lowest cross-validated error, {mse:.4g}{size}. {rest}",
        name=first.name.lower(),
        mse=first.best.mse,
        size=f", and with {chosen.df:.0f} coefficients no other winner is simpler"
        if fewest
        else "",
        rest=f"The {listed(close)} came within one standard error, so the data alone hardly "
        "separate them."
        if close
        else "No other family came within one standard error.",
    )


def _exact_answer(tried: list[Family], checks: Checks) -> Iterator[Block]:
    yield Heading(title="The winners' errors", level=2)
    yield text(
        r"""Here the truth $f$ is known, so we need not estimate. Given the inputs, each winner is a
        linear smoother $\hat{y} = Sy$, and averaged over those inputs,"""
    )
    yield Formula(
        tex=r"\text{bias}^2 = \frac{\|Sf - f\|^2}{n}, \qquad "
        r"\text{variance} = \frac{\sigma^2\,\text{tr}\,S}{n}."
    )
    yield text(
        r"""These take the chosen size as fixed, and leave out the variance of choosing it. The same
        matrix gives leave-one-out without refitting: row $i$'s held-out residual is
        $(y_i - \hat{y}_i)/(1 - S_{ii})$. We check that against real refits."""
    )
    labels = {**TERM_LABELS, "leave-one-out": "Leave-one-out MSE"}
    yield Table(
        id="exact",
        caption="Each winner's error given the inputs, by formula and by fitting.",
        columns=["Family", "Quantity", "Exact", "Simulated", "Verdict"],
        rows=[
            [family.name, label, *comparison(checks, f"best-{family.key}/{term}")]
            for family in tried
            for term, label in labels.items()
        ],
    )
    best = min(tried, key=lambda family: checks[f"best-{family.key}/test-error"].exact)
    chosen = min(tried, key=lambda family: family.best.mse)
    yield text(
        "The {name} has the lowest expected test error, so cross-validation {did}.",
        name=best.name.lower(),
        did="chose well" if best is chosen else "was misled by this sample",
    )
