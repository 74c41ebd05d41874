"""The article on basis-functions: choosing a model, and then a given step function and spline."""

from functools import partial
from itertools import pairwise

import numpy as np
from numpy.polynomial.polynomial import polyval

from bothways.inputs import Vector
from bothways.results import Estimate
from bothways.results.sections import Math
from bothways.studies import Findings, Panel, Series, wording
from bothways.studies.basis_functions.settings import BasisFunctions, Family
from bothways.studies.wording import TERM_LABELS, Blocks, listed, number, polynomial, signed

TITLE = "Polynomials, steps and splines"
# latex2mathml 3.77 cannot read three apostrophes in a row.
DERIVATIVES = ("f", "f'", "f''", r"f^{\prime\prime\prime}")
WHY_BIASED = {
    "polynomial": "one polynomial of that degree cannot follow the truth over the whole range",
    "steps": "it is flat between its knots, and cannot follow the truth where that changes",
    "cubic-spline": "it is one cubic between its knots and smooth across them, unlike the truth",
}


def write(settings: BasisFunctions, findings: Findings) -> Blocks:
    tried: list[Family] = findings.measured["families"]
    ranked = sorted(tried, key=lambda family: family.best_mse)
    levels = wording.exact(findings, (f"step/level{k}" for k in range(len(settings.step_coef))))
    jump = findings["spline/third-derivative-jump"].exact
    third = f"jumps by {jump:g} at the knot" if jump else "does not jump, so it is one cubic"
    verdict = f"is a spline, whose third derivative {third}"
    if failures := findings.measured["spline"]["failures"]:
        verdict = f"is not a spline: {listed(failures)}"
    yield "# The answer"
    yield from _best(tried, *ranked[:2])
    yield from _worst(findings, *ranked)
    yield f"""The given step function has the levels {listed(levels)}. The given piecewise cubic
    {verdict}."""
    yield wording.standing(findings)
    yield "# The exercise"
    yield from _choosing(settings, tried)
    yield from _winners(settings, tried, ranked)
    yield from _step_function(settings, levels, findings.measured["staircases"])
    yield from _spline(settings, findings)
    yield from _derivation(tried, findings)


def _named(family: Family, size: int | None = None) -> str:
    """The family's model of this size in words; by default its best model."""
    size = size or family.size
    if family.key == "polynomial":
        return f"the {family.name.lower()} of degree {size}"
    return f"the {family.name.lower()} with {size} knot{'s' * (size > 1)}"


def _validated(family: Family, size: int) -> Estimate:
    return Estimate.student(family.mse[size - 1], family.se[size - 1], len(family.fold_mse) - 1)


def _best(tried: list[Family], first: Family, second: Family) -> Blocks:
    """Which model cross-validation chooses, and whether the exact errors bear that choice out."""
    chosen, paired = _named(first), Estimate.mean_of(second.fold_mse - first.fold_mse)
    clear = "it is more than chance" if paired.low > 0 else "these data hardly separate the two"
    errors = {
        _named(family, size): error
        for family in tried
        for size, error in enumerate(family.errors, 1)
        if not np.isnan(error)
    }
    best, lowest = wording.least(errors), min(errors.values())
    verdict = "no usable candidate has less: cross-validation chose well"
    if chosen not in best:
        saving = wording.percent(1 - lowest / errors[chosen])
        verdict = f"{listed(best, 'or')} would have had {lowest:.4g}, which is {saving} less"
    yield f"""**Prefer {chosen}.** It has the lowest cross-validated error, {first.best_mse:.4g},
    with {first.coefficients} coefficients. The best of another family is {_named(second)}, which
    has {second.coefficients} coefficients and an error that is higher by
    {second.best_mse - first.best_mse:.3g}. Compared fold by fold, that gap has a standard error of
    {paired.se:.2g}, so {clear}.

    The truth is known here, so the choice can be judged. Its expected test error is
    {errors[chosen]:.4g}, and {verdict}."""


def _worst(findings: Findings, best: Family, second: Family, worst: Family) -> Blocks:
    """Which family does worst, and which exact term of its error is to blame."""
    bias2, variance = (
        wording.exact(findings, (f"best-{family.key}/{term}" for family in (worst, best)))
        for term in ("bias2", "variance")
    )
    bias2 *= bias2 > 1e-12 * variance  # The bias² of an unbiased fit is only rounding error.
    more_bias, more_variance = bias2[0] - bias2[1], variance[0] - variance[1]
    if more_bias + more_variance <= 0:
        why = "its expected error is no higher, and it came last by the luck of these data"
    elif more_bias > more_variance:
        why = f"it loses mainly by bias: {WHY_BIASED[worst.key]}"
    else:
        why = f"""it loses mainly by variance: it has {worst.coefficients} coefficients, against
            {best.coefficients}, and each one picks up noise"""
    unclear = ""
    if Estimate.mean_of(worst.fold_mse - second.fold_mse).low <= 0:
        unclear = f", though the folds hardly separate it from the {second.name.lower()}"
    yield f"""**The {worst.name.lower()} does worst**{unclear}. Its best, {_named(worst)}, has a
    cross-validated error of {worst.best_mse:.4g}. Its exact bias² is {bias2[0]:.3g} and its
    variance {variance[0]:.3g}, where the winner's are {bias2[1]:.3g} and {variance[1]:.3g}. So
    {why}."""


def _choosing(settings: BasisFunctions, tried: list[Family]) -> Blocks:
    yield f"""## Choosing a model
    The data are {settings.n} points from the truth $f(x) = {settings.f.tex}$, with x uniform
    between {settings.low:.10g} and {settings.high:.10g} and normal noise of standard deviation
    {settings.noise_sd:g}. We fit three families. Each has a hyperparameter, a number that is fixed
    before the fit: a polynomial's degree, or the number of knots at which the pieces of a step
    function or a cubic spline meet. The knots are equally spaced.

    Cross-validation deals the rows into {settings.folds} folds, and predicts each fold from a fit
    to the others. The mean squared error of those predictions, the CV MSE, chooses the
    hyperparameter."""
    caption = "Cross-validated error, with bars of one standard error."
    alt = f"""Cross-validated error against size for three families, lowest for
    {listed(map(_named, tried))}."""
    yield wording.figure(
        "cross-validation", caption, alt, *[_validation_curve(family) for family in tried]
    )
    rows = []
    for family in tried:
        for size, error in enumerate(family.errors, 1):
            note = "unusable" if np.isnan(error) else "best" * (size == family.size)
            rows.append([family.name, size, _validated(family, size), error, note])
    caption = "Every candidate's cross-validated error, and its exact expected test error."
    columns = ["Family", "Degree or knots", "CV MSE", "Test error", "Note"]
    yield wording.table("cross-validation", caption, columns, rows)
    for family in tried:
        if (sizes := np.flatnonzero(np.isnan(family.mse)) + 1).size:
            yield f"""A {family.name.lower()} of size {listed(sizes, "or")} is unusable: some
            training fold has an empty bin or too few points to determine it."""


def _validation_curve(family: Family) -> Panel:
    mse, se, sizes = family.mse, family.se, np.arange(1, len(family.mse) + 1)
    return Panel(
        title=family.name,
        x_label="Degree" if family.key == "polynomial" else "Knots",
        y_label="Cross-validated MSE",
        y_scale="log",
        series=[
            Series(role="single-run", x=sizes, y=mse),
            Series(role="simulated", x=sizes, y=mse, low=mse - se, high=mse + se),
            Series(role="mark", label="Best", x=[family.size]),
        ],
    )


def _winners(settings: BasisFunctions, tried: list[Family], ranked: list[Family]) -> Blocks:
    x, y = settings.data()
    fits, misses = [Series(role="data", label="Observed", x=x, y=y)], []
    # Good fits nearly coincide, so the best is drawn last, and a second panel sets them apart.
    for family in reversed(ranked):
        group = [each.key for each in tried].index(family.key)
        line = partial(Series, role="fit", label=family.name, group=group)
        fits.append(line(x=family.curve[0], y=family.curve[1]))
        # A step is given by its two ends alone, but the truth curves between them. So each segment
        # is subdivided, to about 400 points in all.
        places = np.arange(family.curve.shape[1])
        finer = np.linspace(0, places[-1], places[-1] * max(400 // len(places), 1) + 1)
        grid, curve = (np.interp(finer, places, row) for row in family.curve)
        misses.append(line(x=grid, y=curve - settings.f.drawn(grid)))
    caption = "Each family's best model, refitted on all the rows, and its error."
    alt = f"The data, with {listed(map(_named, tried))}."
    panels = [
        Panel(x_label="x", y_label="y", series=fits),
        Panel(x_label="x", y_label="Fit less the truth", series=misses),
    ]
    yield wording.figure("winners", caption, alt, *panels)
    caption = "The best of each family."
    rows = [[f.name, f.size, f.coefficients, _validated(f, f.size)] for f in tried]
    yield wording.table(
        "winners", caption, ["Family", "Degree or knots", "Coefficients", "CV MSE"], rows
    )


def _step_function(settings: BasisFunctions, levels: Vector, panels: list[Panel]) -> Blocks:
    knots = [number(knot) for knot in settings.step_knots]
    inner = (rf"{low} \le x < {high}" for low, high in pairwise(knots))
    bins = [f"x < {knots[0]}", *inner, rf"x \ge {knots[-1]}"]
    indicators = r", \quad ".join(rf"C_{k} = 1\{{{where}\}}" for k, where in enumerate(bins))
    terms = ["", *(f"C_{k}" for k in range(1, len(bins)))]
    written = wording.combination(settings.step_coef, terms)
    yield f"""## A step function
    Cutting the line at {listed(settings.step_knots)} makes bins. Each has an indicator, a function
    that is 1 in that bin and 0 outside it:
    $${indicators}$$"""
    caption = "The indicators. A filled end belongs to its segment, and an open one does not."
    alt = "Each indicator is 1 on its own bin and 0 on the others."
    yield wording.figure("indicators", caption, alt, *panels[:-1])
    yield f"""The indicators sum to 1, so a model with an intercept leaves $C_0$ out. In
    ${written}$, the intercept is the first level and each coefficient is a difference from it, so
    **the levels are {listed(levels)}**."""
    caption = f"The step function with levels {listed(levels)}."
    alt = f"Flat segments at heights {listed(levels)}, closed on the left and open on the right."
    yield wording.figure("step", caption, alt, panels[-1])


def _spline(settings: BasisFunctions, findings: Findings) -> Blocks:
    knot, found = settings.spline_knot, findings.measured["spline"]
    terms = ["", "x", "x^2", "x^3", f"({wording.combination([1, -knot], ['x', ''])})_+^3"]
    written = wording.combination(settings.spline_coef, terms)
    left, right = found["pieces"]
    yield rf"""## A cubic spline
    Write out $f(x) = {written}$, and show that it is a spline. Here $(u)_+$ is $u$ where that is
    positive, and 0 elsewhere. Expanding the cube gives the pieces
    $$f(x) = \begin{{cases}} {polynomial(left)} & x < {number(knot, 10)} \\
    {polynomial(right)} & x \ge {number(knot, 10)} \end{{cases}}$$"""
    below, above = np.linspace(knot - 6, knot), np.linspace(knot, knot + 6)
    series = [
        Series(role="exact", label="Left piece", x=below, y=polyval(below, left)),
        Series(role="exact", label="Right piece", x=above, y=polyval(above, right), group=1),
        Series(role="mark", label="Knot", x=[knot]),
    ]
    caption = f"The two pieces, on either side of the knot at {signed(knot)}."
    alt = f"A curve made of two pieces that join at x = {signed(knot)}."
    yield wording.plot("spline", caption, alt, "x", "f(x)", series)
    yield r"""A piecewise cubic is a spline when $f$ and its derivatives $f'$ and $f''$ are
    continuous at every knot. For a knot $k$ and a factor $c$, the term $c\,(x - k)_+^3$ and its
    first two derivatives vanish at $k$. So only $f^{\prime\prime\prime}$ can jump there, by $6c$.
    The checks set these limits against those of a cubic fitted to samples of $f$ on each side."""
    caption = f"The limits at the knot {signed(knot)}, in exact arithmetic."
    rows = [[Math(tex=tex), *row] for tex, row in zip(DERIVATIVES, found["limits"], strict=True)]
    columns = ["Derivative", "From the left", "From the right", "Jump"]
    yield wording.table("continuity", caption, columns, rows)


def _derivation(tried: list[Family], findings: Findings) -> Blocks:
    yield r"""# The derivation
    Given the $n$ inputs, each fit is linear in the responses $y$: the fitted values are
    $\hat{y} = Sy$, for a matrix $S$ that depends on the inputs alone. Let $f$ hold the true values
    at the inputs, and $\sigma^2$ be the noise's variance. Then $\hat{y}$ has mean $Sf$. A
    least-squares $S$ is a projection, so the variances of the $\hat{y}_i$ add up to $\sigma^2 d$,
    where $d$ counts the coefficients. Averaged over the inputs,
    $$\text{bias}^2 = \frac{1}{n}\sum_i ((Sf)_i - f_i)^2, \qquad
    \text{variance} = \frac{\sigma^2 d}{n}.$$
    The expected test error, on fresh responses at the same inputs, is their sum plus $\sigma^2$. It
    takes the size as fixed, and leaves out the variance of choosing it. The diagonal of $S$ gives
    leave-one-out cross-validation without refitting: a fit to all rows but $i$ misses $y_i$ by
    $(y_i - \hat{y}_i)/(1 - S_{ii})$. The checks set that against real refits."""
    terms = TERM_LABELS | {"leave-one-out": "Leave-one-out MSE", "cross-validation": "CV MSE"}
    labels = {f"best-{f.key}/{term}": [f.name, terms[term]] for f in tried for term in terms}
    caption = "Each winner's errors, by formula and by simulating or refitting."
    yield wording.checks_table("exact", caption, ["Family", "Quantity"], labels, findings)


PARTS = (write,)
