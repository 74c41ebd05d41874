"""The article on the chosen curve."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways.files.phrases import paired, removed, said, with_error
from bothways.files.select.found import TABLE_POINTS, Found
from bothways.results.sections import (
    Block,
    Figure,
    Formula,
    Heading,
    Measured,
    Panel,
    Table,
    Text,
    text,
)
from bothways.results.trials import FAMILIES, Trial
from bothways.spec import CubicSpline, NaturalSpline, Polynomial, SmoothingSpline, Step
from bothways.studies.findings import Findings
from bothways.studies.study import Settings
from bothways.studies.wording import listed, standing

TABLE_DIGITS = 4
"""The fewest significant digits to which a report rounds a number in a table."""

TERMS = {
    Polynomial: "The term `x^k` is the kth power of $x$.",
    Step: """The intercept is the level before the first knot. The term `x in [a, b)` is 1 where
    $a \\le x < b$ and 0 elsewhere, so its coefficient is that step's height above the first.""",
    CubicSpline: """The powers of $x$ give the cubic before the first knot. The term `(x − t)³₊` is
    $(x - t)^3$ beyond the knot $t$, and 0 before it.""",
    NaturalSpline: """The intercept and `x` give the line to the left of the data. Number the
    knots $t_1, \\dots, t_K$, both ends included, and let $(x - t)_+$ be $x - t$ beyond $t$ and 0
    before it. Then each other term is a difference of two of the functions""",
}


def article(settings: Settings, rng: Generator, findings: Findings) -> Iterator[Block]:
    found: Found = findings.measured["selection"]
    yield Heading(title="The answer")
    yield from _answer(found)
    yield from said(found.grouping)
    yield standing(findings)
    yield Heading(title="The chosen curve")
    yield _fit_figure(found)
    yield from _formula(found)
    yield Heading(title="The candidates")
    yield from _candidates(found)
    yield Heading(title="The method")
    yield from _method(found)
    sampled = """ Refitting every fold would take too long for the checks named `some-folds`. They
    refit a sample, so the mean error over all folds is not itself checked."""
    yield text(
        """The answer is computed a second way, by refits that share no arithmetic with the first:
        the chosen curve with the numbers that define it, and the errors in the table above. The
        errors of the other candidates are computed one way only."""
        + sampled * any(name.endswith("some-folds") for name in findings)
    )
    checked = {name.split("/")[1] for name in findings if name.startswith("cross-validation/")}
    for trial, name in found.shown.items():
        if "chosen" in checked and name not in checked:
            refusal = "The error of `{model}` is not checked: one of the ways cannot fit it stably."
            yield text(refusal, model=repr(trial.model))


def _answer(found: Found) -> Iterator[Text]:
    best, chosen, mean = found.best, found.chosen, found.mean
    exact = chosen.mse <= 1e-22 * mean.mse
    if exact:
        reason = "It predicts every held-out row to rounding, and nothing simpler does."
    elif chosen == best:
        reason = """Its cross-validated mean squared error (MSE) is {error}. No candidate's is
        lower."""
    else:
        reason = """Its cross-validated mean squared error (MSE) is {error}. The best, `{best}`, has
        {lowest}, but it takes {best_df:g} degrees of freedom against {df:g}, and gains less than
        one standard error.""" + paired(found.best_gain)
    if [
        t for t in found.candidates if t.df < chosen.df and t.mse <= best.mse + best.se
    ] and not exact:
        reason += """ Something simpler is within one standard error of the best too, but a paired
        interval shows that it is worse than the best, or than the next of its own family."""
    elif chosen == best and not exact:
        reason += " Nothing simpler comes within one standard error of it."
    yield text(
        "**Choose {chosen}.** {shape} " + reason,
        chosen=repr(chosen.model),
        shape=_shape(found),
        best=repr(best.model),
        error=with_error(chosen.mse, chosen.se),
        lowest=with_error(best.mse, best.se),
        df=chosen.df,
        best_df=best.df,
    )
    if chosen == mean:
        worth = "So no curve in `{x}` clearly beats the mean of `{y}`."
    else:
        worth = "Against predicting the mean, it removes {share} of the squared error in `{y}`."
        worth += paired(found.gain) * (not exact)
        worth += " Being the pick of many, its error on new rows may be higher." * (not exact)
    family = [trial for trial in found.candidates if trial.family == best.family]
    if best == family[-1] and len(family) > 1 and chosen.df >= 0.75 * best.df and not exact:
        worth += " The best is the most flexible of its family, so one still more so may do better"
        option = "--max-degree" if isinstance(best.model, Polynomial) else "--max-knots"
        worth += "." if isinstance(best.model, SmoothingSpline) else f": raise `{option}`."
    yield text(worth, x=found.x, y=found.y, share="all" if exact else removed(chosen.mse, mean.mse))


def _shape(found: Found) -> str:
    """The chosen curve in words."""
    model, knots = found.chosen.model, _distinctly(found.knots.tolist())
    if isinstance(model, SmoothingSpline):
        return f"That is a smoothing spline with the penalty λ = {found.lam:.4g}."
    if isinstance(model, Polynomial):
        names = dict(enumerate(["a constant", "a straight line", "a quadratic", "a cubic"]))
        return f"That is {names.get(model.degree, f'a polynomial of degree {model.degree}')}."
    ends = ""
    if isinstance(model, NaturalSpline):
        ends, knots = (
            f", and is straight beyond its ends at {knots[0]} and {knots[-1]}",
            knots[1:-1],
        )
    some = "knots" if knots[1:] else "a knot"
    return f"This {found.chosen.family.lower()} has {some} at {found.x} = {listed(knots)}{ends}."


def _distinctly(knots: list[float]) -> list[str]:
    """To six digits, or to as many as tell them apart."""
    forms = ([f"{knot:.{digits}g}".replace("-", "−") for knot in knots] for digits in range(6, 18))
    return next(form for form in forms if len(set(form)) == len(form))


def _fit_figure(found: Found) -> Figure:
    (points, chosen), *others = (Panel(**fields).series for fields in found.fits)
    groups = {
        repr(trial.model): 1 + list(FAMILIES.values()).index(trial.family)
        for trial in found.leaders
    }
    series = [
        points.model_copy(update={"label": ""}),
        chosen.model_copy(update={"role": "exact", "group": 6, "label": f"{chosen.label}, chosen"}),
        *(
            line.model_copy(update={"role": "limit", "group": groups[line.label]})
            for _, line in others
        ),
    ]
    low, high = min(points.y), max(points.y)
    limits = low - 0.08 * (high - low), high + 0.08 * (high - low)
    return Figure(
        id="fits",
        caption="The chosen curve and the best of each family, fitted to all rows."
        + f" The points are {len(points.x):,} of the rows." * (len(points.x) < found.rows),
        alt=f"{chosen.label} and {len(others)} other curves over the points of {found.y} against "
        f"{found.x}.",
        panels=[Panel(x_label=found.x, y_label=found.y, y_limits=limits, series=series)],
    )


def _formula(found: Found) -> Iterator[Block]:
    model = found.chosen.model
    yield Table(
        id="curve",
        caption=f"The chosen curve, {model!r}, at evenly spaced points.",
        columns=[found.x, f"Fitted {found.y}"],
        rows=np.c_[found.at, found.values][:TABLE_POINTS].tolist(),
        shown=False,
    )
    if isinstance(model, SmoothingSpline):
        yield text(
            r"""A smoothing spline is the curve $f$ that minimises the sum of squared errors plus
            $\lambda \int f''(x)^2 \, dx$. It has a knot at every distinct value of `{x}`, so a
            table of its values stands in for coefficients.""",
            x=found.x,
        )
        return
    yield text(
        "The curve is the sum of each term below times its coefficient, where $x$ is `{x}`"
        + (" {shift}, and the knots are shifted likewise" if len(found.knots) else " {shift}")
        * bool(found.origin)
        + ". "
        + TERMS[type(model)] * (model not in (Polynomial(0), Polynomial(1))),
        x=found.x,
        shift=f"{'−' if found.origin > 0 else '+'} {abs(found.origin):.15g}",
    )
    if isinstance(model, NaturalSpline):
        yield Formula(tex=r"d_k(x) = \frac{(x - t_k)_+^3 - (x - t_K)_+^3}{t_K - t_k}.")
    # A fit's standard errors take its rows to be independent.
    width = 2 if found.grouping else 3
    table = Table(
        id="coefficients",
        caption=f"The coefficients of {model!r}."
        + " The standard errors make no allowance for the choosing." * (width == 3),
        columns=["Term", "Coefficient", "Standard error"][:width],
        rows=[list(term[:width]) for term in found.terms],
    )
    if found.digits > TABLE_DIGITS:
        # The terms nearly cancel, so the usual rounding would give another curve.
        rows = [[name, f"{coef:.{found.digits}g}", se][:width] for name, coef, se in found.terms]
        yield table.model_copy(update={"id": "terms", "rows": rows})
        table = table.model_copy(update={"shown": False, "caption": "The same, to full precision."})
    yield table
    if len(found.knots):
        yield Table(
            id="knots",
            caption=f"The knots of {model!r}, to full precision.",
            columns=["Knot", found.x, "Shifted"][: 2 + bool(found.origin)],
            rows=[
                [n, t, t - found.origin][: 2 + bool(found.origin)]
                for n, t in enumerate(found.knots, 1)
            ],
            shown=False,
        )


def _candidates(found: Found) -> Iterator[Block]:
    def row(trial: Trial) -> list[object]:
        error = None if trial.failure else Measured(value=trial.mse, se=trial.se)
        return [repr(trial.model), round(trial.df), error]

    def title(trial: Trial) -> str:
        chosen = ["chosen"] * (trial == found.chosen)
        return " and ".join(["best"] * (trial == found.best) + chosen)

    columns = ["Model", "df", "Cross-validated MSE"]
    yield Figure(
        id="errors",
        caption="Cross-validated error against flexibility. The chosen curve is the one furthest "
        "left in the band that no paired interval rules out. Errors far above the best lie off "
        "the top.",
        alt=f"Error in predicting {found.y} against degrees of freedom, a line for each family. "
        f"None is lower than that of {found.best.model!r}.",
        panels=[Panel(**found.errors)],
    )
    yield Table(
        id="winners",
        caption="The best of each family, the chosen curve, and the mean.",
        columns=[*columns, "Standing"],
        rows=[[*row(t), title(t)] for t in found.shown],
    )
    if failed := [trial for trial in found.candidates if trial.failure]:
        yield text(
            "{count} of the candidates could not be used. The first is `{model}`. {reason}",
            count=len(failed),
            model=repr(failed[0].model),
            reason=failed[0].failure,
        )
    yield Table(
        id="candidates",
        caption="Every candidate.",
        columns=[*columns, "Why unusable"],
        rows=[[*row(trial), trial.failure] for trial in found.candidates],
        shown=False,
    )


def _method(found: Found) -> Iterator[Text]:
    splitting = (
        """Each row is predicted by a fit to all the others. These curves are linear in the
        response, so a shortcut gives those errors without refitting. A smoothing spline's penalty
        is the one thing set on all rows, from the predictor alone."""
        if found.folds == "loo" and found.unit != "blocks of time"
        else "Each block of time is predicted by a fit to all the others."
        if found.folds == "loo"
        else """The {unit} are dealt at random into {folds} folds, the same for every candidate, and
        each fold is predicted by a fit to the others."""
    )
    step = next(trial.model for trial in found.candidates if isinstance(trial.model, Step))
    placing = (
        "Knots lie at quantiles of the training rows, placed afresh in every fold."
        if isinstance(step.knots, int)
        else "Steps and regression splines have the knots that were given."
    )
    rounding = """To save time, a fold's smoothing splines are fitted with its predictor rounded to
    {grid:,} values; the fits drawn above use it as it is."""
    yield text(
        """A curve that is too stiff misses the pattern, and one that is too flexible follows the
        noise. There are {count} candidates: polynomials, step functions, and cubic, natural and
        smoothing splines. A knot is a point where two pieces of a curve meet. """
        f"{splitting} {placing} {rounding * bool(found.grid)}",
        count=len(found.candidates),
        folds=found.folds,
        unit=found.unit,
        grid=found.grid,
    )
    yield text(
        """The **best** candidate has the lowest cross-validated MSE. The **chosen** one has the
        fewest degrees of freedom (df), or effective coefficients, among those that meet two
        conditions. They are within one standard error of the best. And a paired 95% interval shows
        them to be worse neither than the best nor than the next of their own family.
        Cross-validation takes the {unit} to be independent; repeated measurements make it favour
        curves that are too flexible.""",
        unit=found.unit,
    )
