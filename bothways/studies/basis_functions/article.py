"""The article on basis-functions."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies import wording
from bothways.studies.basis_functions import pieces_article
from bothways.studies.basis_functions.settings import BasisFunctions, Family
from bothways.studies.findings import Findings
from bothways.studies.wording import comparison, listed, math

STIFFNESS = {
    "polynomial": "one polynomial of that degree cannot follow the truth over the whole range",
    "steps": "it is flat between its knots, and cannot follow the truth where that changes",
    "cubic-spline": "it is one cubic between its knots and smooth across them, unlike the truth",
}
"""Why a fit of each family has bias, if it has any."""


def article(settings: BasisFunctions, rng: Generator, findings: Findings) -> Iterator[Block]:
    tried: list[Family] = findings.measured["families"]
    yield Heading(title="The answer")
    yield from _answer(tried)
    yield _worst(tried, findings)
    yield pieces_article.answer(settings, findings)
    yield wording.standing(findings)
    yield Heading(title="The exercise")
    yield from _choosing(settings, tried)
    yield from _winners(settings, tried)
    yield from pieces_article.step_function(settings, findings)
    yield from pieces_article.spline(settings, findings)
    yield from _derivation(tried, findings)


def _named(family: Family, size: int) -> str:
    if family.hyperparameter == "Degree":
        return f"the {family.name.lower()} of degree {size}"
    return f"the {family.name.lower()} with {size} knot{'s' * (size > 1)}"


def _validated(family: Family, size: int) -> Estimate:
    return Estimate.student(family.mse[size - 1], family.se[size - 1], len(family.fold_mse) - 1)


def _best_first(tried: list[Family]) -> list[Family]:
    return sorted(tried, key=lambda family: family.mse[family.size - 1])


def _answer(tried: list[Family]) -> Iterator[Block]:
    first, second, _ = _best_first(tried)
    chosen, mse = _named(first, first.size), first.mse[first.size - 1]
    paired = Estimate.mean_of(second.fold_mse - first.fold_mse)
    yield text(
        """**Prefer {chosen}.** It has the lowest cross-validated error, {mse:.4g}, with {count}
        coefficients. The best of another family is {second}, which has {other} coefficients and
        an error that is higher by {gap:.3g}. Compared fold by fold, that gap has a standard error
        of {se:.2g}, so {clear}.""",
        chosen=chosen,
        mse=mse,
        count=first.coefficients,
        second=_named(second, second.size),
        other=second.coefficients,
        gap=second.mse[second.size - 1] - mse,
        se=paired.se,
        clear="it is more than chance" if paired.low > 0 else "these data hardly separate the two",
    )
    errors = {
        _named(family, size): error
        for family in tried
        for size, error in enumerate(family.errors, 1)
        if not np.isnan(error)
    }
    best = wording.least(errors)
    yield text(
        """The truth is known here, so the choice can be judged. Its expected test error is
        {error:.4g}, {verdict}.""",
        error=errors[chosen],
        verdict="and no usable candidate has less: cross-validation chose well"
        if chosen in best
        else f"and {listed(best, 'or')} would have had {errors[best[0]]:.4g}, which is "
        f"{wording.percent(1 - errors[best[0]] / errors[chosen])} less",
    )


def _worst(tried: list[Family], findings: Findings) -> Block:
    """Which family does worst, and which exact term of its error is to blame."""
    best, second, worst = _best_first(tried)
    terms, bests = (
        [findings[f"best-{family.key}/{term}"].exact for term in ("bias2", "variance")]
        for family in (worst, best)
    )
    # An unbiased fit has a bias² of rounding error.
    bias2, best_bias2 = (b * (b > 1e-12 * v) for b, v in (terms, bests))
    more_bias, more_variance = bias2 - best_bias2, terms[1] - bests[1]
    if more_bias + more_variance <= 0:
        why = "So its expected error is no higher, and it came last by the luck of these data."
    elif more_bias > more_variance:
        why = f"So it loses mainly by bias: {STIFFNESS[worst.key]}."
    else:
        why = (
            f"So it loses mainly by variance: it has {worst.coefficients} coefficients, against "
            f"{best.coefficients}, and each one picks up noise."
        )
    return text(
        """**The {name} does worst**{unclear}. Its best, {model}, has a cross-validated error of
        {mse:.4g}. Its exact bias² is {bias2:.3g} and its variance {variance:.3g}, where the
        winner's are {best_bias2:.3g} and {best_variance:.3g}. {why}""",
        name=worst.name.lower(),
        unclear=f", though the folds hardly separate it from the {second.name.lower()}"
        * bool(Estimate.mean_of(worst.fold_mse - second.fold_mse).low <= 0),
        model=_named(worst, worst.size),
        mse=worst.mse[worst.size - 1],
        bias2=bias2,
        variance=terms[1],
        best_bias2=best_bias2,
        best_variance=bests[1],
        why=why,
    )


def _choosing(settings: BasisFunctions, tried: list[Family]) -> Iterator[Block]:
    yield Heading(title="Choosing a model", level=2)
    yield text(
        """The data are {n} points from the truth {truth}, with x uniform between {low:g} and
        {high:g} and normal noise of standard deviation {noise_sd:g}. We fit three families. Each
        has a hyperparameter, a number that is fixed before the fit: a polynomial's degree, or the
        number of knots at which the pieces of a step function or a cubic spline meet. The knots
        are equally spaced.""",
        truth=math(f"f(x) = {settings.f.tex}"),
        **settings.model_dump(include={"n", "low", "high", "noise_sd"}),
    )
    yield text(
        """Cross-validation deals the rows into {folds} folds, and predicts each fold from a fit to
        the others. The mean squared error of those predictions, the CV MSE, chooses the
        hyperparameter.""",
        folds=settings.folds,
    )
    yield Figure(
        id="cross-validation",
        caption="Cross-validated error, with bars of one standard error.",
        alt="Cross-validated error against size for three families, lowest for "
        f"{listed(_named(family, family.size) for family in tried)}.",
        panels=[_curve(family) for family in tried],
    )
    yield Table(
        id="cross-validation",
        caption="Every candidate's cross-validated error, and its exact expected test error.",
        columns=["Family", "Degree or knots", "CV MSE", "Test error", "Note"],
        rows=[
            [family.name, size, None, None, "unusable"]
            if np.isnan(error)
            else [
                family.name,
                size,
                _validated(family, size),
                error,
                "best" * (size == family.size),
            ]
            for family in tried
            for size, error in enumerate(family.errors, 1)
        ],
    )
    for family in tried:
        if (sizes := np.flatnonzero(np.isnan(family.mse)) + 1).size:
            yield text(
                """A {name} of size {sizes} is unusable: some training fold has an empty bin or too
                few points to determine it.""",
                name=family.name.lower(),
                sizes=listed(sizes, "or"),
            )


def _curve(family: Family) -> Panel:
    mse, se, sizes = family.mse, family.se, np.arange(1, len(family.mse) + 1)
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
    fits, misses = [Series(role="data", label="Observed", x=x, y=y)], []
    # Good fits nearly coincide, so the best is drawn last, and a second panel sets them apart.
    for family in reversed(_best_first(tried)):
        group = [each.key for each in tried].index(family.key)
        line = partial(Series, role="fit", label=family.name, group=group)
        fits.append(line(x=family.curve[0], y=family.curve[1]))
        # A step is given by its two ends alone, but the truth curves between them.
        places = np.arange(family.curve.shape[1])
        finer = np.linspace(0, places[-1], places[-1] * max(400 // len(places), 1) + 1)
        grid, curve = (np.interp(finer, places, row) for row in family.curve)
        with np.errstate(all="ignore"):  # The truth need only be finite at the inputs.
            misses.append(line(x=grid, y=curve - settings.f(grid)))
    yield Figure(
        id="winners",
        caption="Each family's best model, refitted on all the rows, and its error.",
        alt=f"The data, with {listed(_named(family, family.size) for family in tried)}.",
        panels=[
            Panel(x_label="x", y_label="y", series=fits),
            Panel(x_label="x", y_label="Fit less the truth", series=misses),
        ],
    )
    yield Table(
        id="winners",
        caption="The best of each family.",
        columns=["Family", "Degree or knots", "Coefficients", "CV MSE"],
        rows=[[f.name, f.size, f.coefficients, _validated(f, f.size)] for f in tried],
    )


def _derivation(tried: list[Family], findings: Findings) -> Iterator[Block]:
    yield Heading(title="The derivation")
    yield text(
        r"""Given the $n$ inputs, each fit is linear in the responses $y$: the fitted values are
        $\hat{y} = Sy$, for a matrix $S$ that depends on the inputs alone. Let $f$ hold the true
        values at the inputs, and $\sigma^2$ be the noise's variance. Then $\hat{y}$ has mean $Sf$.
        A least-squares $S$ is a projection, so the variances of the $\hat{y}_i$ add up to
        $\sigma^2 d$, where $d$ counts the coefficients. Averaged over the inputs,"""
    )
    yield Formula(
        tex=r"\text{bias}^2 = \frac{1}{n}\sum_i ((Sf)_i - f_i)^2, \qquad "
        r"\text{variance} = \frac{\sigma^2 d}{n}."
    )
    yield text(
        r"""The expected test error, on fresh responses at the same inputs, is their sum plus
        $\sigma^2$. It takes the size as fixed, and leaves out the variance of choosing it. The
        diagonal of $S$ gives leave-one-out cross-validation without refitting: a fit to all rows
        but $i$ misses $y_i$ by $(y_i - \hat{y}_i)/(1 - S_{ii})$. The checks set that against real
        refits."""
    )
    labels = {
        **wording.TERM_LABELS,
        "leave-one-out": "Leave-one-out MSE",
        "cross-validation": "CV MSE",
    }
    yield Table(
        id="exact",
        caption="Each winner's errors, by formula and by simulating or refitting.",
        columns=["Family", "Quantity", *wording.COMPARED],
        rows=[
            [family.name, label, *comparison(findings, f"best-{family.key}/{term}")]
            for family in tried
            for term, label in labels.items()
        ],
    )
