"""The article on the chosen curve."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bothways.files.wording import grouping, on_grouping, paired, removed, with_error
from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, text
from bothways.spec import CubicSpline, NaturalSpline, Polynomial, SmoothingSpline, Step
from bothways.studies import Findings
from bothways.studies.wording import figure, listed, signed, standing, table

if TYPE_CHECKING:
    from bothways.analysis.fits import Fit
    from bothways.analysis.selection import Selection, Trial
    from bothways.files.datasets import Dataset

TABLE_POINTS = 101
"""The evenly spaced points at which the chosen curve is tabulated."""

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


class ChosenCurve(NamedTuple):
    """A ``Selection``, and what the article needs that takes further fits.

    Attributes:
        selection: The result of ``select``.
        gain: The mean's error less the chosen curve's, paired, where that has an interval.
        best_gain: Likewise, the chosen curve's error less the best's.
        origin: What is taken from x in the printed formula, which is 0 unless x lies far from 0.
        shifted: The chosen curve as a function of x less the origin.
        digits: The significant digits that its coefficients need to give the curve.
        rivals: For the best of each other family, the line of its fit to all rows.
        grid: The number of values to which x was rounded for smoothing splines, if it was.
    """

    selection: "Selection"
    gain: Estimate | None
    best_gain: Estimate | None
    origin: float
    shifted: "Fit"
    digits: int
    rivals: dict["Trial", Series]
    grid: int | None

    @property
    def chosen(self) -> "Trial":
        return self.selection.trial(self.selection.chosen)

    @property
    def best(self) -> "Trial":
        return self.selection.trial(self.selection.best)

    @property
    def mean(self) -> "Trial":
        return self.selection.candidates[0]

    @property
    def shown(self) -> dict["Trial", str]:
        """The candidates whose errors the article shows, with the names of their checks."""
        families = {t: t.family.lower().replace(" ", "-") for t in self.selection.leaders}
        return families | {self.mean: "mean", self.chosen: "chosen"}


def article(data: "Dataset", findings: Findings) -> Iterator[Block]:
    found: ChosenCurve = findings.measured["selection"]
    x, y = data.x[0].name, data.y.name
    yield Heading(title="The answer")
    yield from _answer(found, x, y)
    yield from on_grouping(data)
    yield standing(findings)
    yield Heading(title="The chosen curve")
    yield _fit_figure(found, x, y)
    yield from _formula(found, x, y, independent=not grouping(data))
    yield Heading(title="The candidates")
    yield from _candidates(found, y)
    yield Heading(title="The method")
    yield from _method(found, data.units.unit_name)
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
            why = "one of the ways cannot fit it stably"
            yield text(f"The error of `{trial.model!r}` is not checked: {why}.")


def _answer(found: ChosenCurve, x: str, y: str) -> Iterator[Block]:
    """Which curve to choose and why, and then what it gains over the mean."""
    best, chosen, mean = found.best, found.chosen, found.mean
    candidates = found.selection.candidates
    # Residuals of 1e-11 times the spread of y are rounding. ``select`` has the same threshold.
    exact = chosen.mse <= 1e-22 * mean.mse
    reason = "Its cross-validated mean squared error (MSE) is {error}. "
    if exact:
        reason = "It predicts every held-out row to rounding, and nothing simpler does."
    elif chosen == best:
        reason += "No candidate's is lower."
    else:
        reason += f"""The best, `{best.model!r}`, has {{lowest}}, but it takes {best.df:g} degrees
        of freedom against {chosen.df:g}, and gains less than one standard error."""
        reason += paired(found.best_gain)
    if not exact and any(t.df < chosen.df and t.mse <= best.mse + best.se for t in candidates):
        reason += """ Something simpler is within one standard error of the best too, but a paired
        interval shows that it is worse than the best, or than the next of its own family."""
    elif chosen == best and not exact:
        reason += " Nothing simpler comes within one standard error of it."
    error, lowest = with_error(chosen.mse, chosen.se), with_error(best.mse, best.se)
    choice = f"**Choose {chosen.model!r}.** {{shape}} {reason}"
    yield text(choice, shape=_shape(found, x), error=error, lowest=lowest)
    if chosen == mean:
        worth = "So no curve in `{x}` clearly beats the mean of `{y}`."
    else:
        worth = "Against predicting the mean, it removes {share} of the squared error in `{y}`."
        worth += paired(found.gain) * (not exact)
        worth += " Being the pick of many, its error on new rows may be higher." * (not exact)
    family = [trial for trial in candidates if trial.family == best.family]
    # The hint is of no use if the choice fell on a much simpler curve. 0.75 is chosen, not derived.
    if best == family[-1] and len(family) > 1 and chosen.df >= 0.75 * best.df and not exact:
        worth += " The best is the most flexible of its family, so one still more so may do better"
        option = "--max-degree" if isinstance(best.model, Polynomial) else "--max-knots"
        worth += "." if isinstance(best.model, SmoothingSpline) else f": raise `{option}`."
    yield text(worth, x=x, y=y, share="all" if exact else removed(chosen.mse, mean.mse))


def _shape(found: ChosenCurve, x: str) -> str:
    """The chosen curve in words."""
    model, fitted = found.chosen.model, found.selection.fit
    if isinstance(model, SmoothingSpline):
        return f"That is a smoothing spline with the penalty λ = {fitted.lam:.4g}."
    if isinstance(model, Polynomial):
        names = dict(enumerate(["a constant", "a straight line", "a quadratic", "a cubic"]))
        return f"That is {names.get(model.degree, f'a polynomial of degree {model.degree}')}."
    knots, ends = _distinctly(fitted.knots.tolist()), ""
    if isinstance(model, NaturalSpline):
        first, *knots, last = knots
        ends = f", and is straight beyond its ends at {first} and {last}"
    some = "knots" if knots[1:] else "a knot"
    return f"This {found.chosen.family.lower()} has {some} at {x} = {listed(knots)}{ends}."


def _distinctly(knots: list[float]) -> list[str]:
    """The knots to six digits, or to as many as tell them apart."""
    forms = ([signed(knot, f".{digits}g") for knot in knots] for digits in range(6, 18))
    return next(form for form in forms if len(set(form)) == len(form))


def _fit_figure(found: ChosenCurve, x: str, y: str) -> Figure:
    """The data with the chosen curve. A family has the colour that it has in the errors' figure."""
    fitted = found.selection.fit
    points, chosen = fitted.panel().series
    colours = {line.label: line.group for line in found.selection.panel().series}
    style = {"role": "exact", "group": 6, "label": f"{chosen.label}, chosen"}
    series = [points.model_copy(update={"label": ""}), chosen.model_copy(update=style)]
    for trial, line in found.rivals.items():
        series.append(line.model_copy(update={"role": "limit", "group": colours[trial.family]}))
    # A rival may swing far outside the data, so the points set the axis.
    low, high = min(points.y), max(points.y)
    limits = low - 0.08 * (high - low), high + 0.08 * (high - low)
    caption = (
        "The chosen curve and the best of each family, fitted to all rows."
        + f" The points are {len(points.x):,} of the rows." * (len(points.x) < len(fitted.y))
    )
    alt = f"{chosen.label} and {len(found.rivals)} other curves over the points of {y} against {x}."
    return figure("fits", caption, alt, Panel(x_label=x, y_label=y, y_limits=limits, series=series))


def _formula(found: ChosenCurve, x: str, y: str, independent: bool) -> Iterator[Block]:
    """The chosen curve as a table of values and, if it has them, as terms and knots."""
    model, fitted, origin = found.chosen.model, found.selection.fit, found.origin
    at = np.linspace(fitted.x.min(), fitted.x.max(), TABLE_POINTS)
    caption = f"The chosen curve, {model!r}, at evenly spaced points."
    yield table("curve", caption, [x, f"Fitted {y}"], np.c_[at, fitted.predict(at)], shown=False)
    if isinstance(model, SmoothingSpline):
        yield text(
            r"""A smoothing spline is the curve $f$ that minimises the sum of squared errors plus
            $\lambda \int f''(x)^2 \, dx$. It has a knot at every distinct value of `{x}`, so a
            table of its values stands in for coefficients.""",
            x=x,
        )
        return
    knots = [] if isinstance(model, Polynomial) else fitted.knots.tolist()
    shift = " {sign} {size:.15g}" + ", and the knots are shifted likewise" * bool(knots)
    opening = "The curve is the sum of each term below times its coefficient, where $x$ is `{x}`"
    meaning = TERMS[type(model)] * (model not in (Polynomial(0), Polynomial(1)))
    sign = "−" if origin > 0 else "+"
    yield text(f"{opening}{shift * bool(origin)}. {meaning}", x=x, sign=sign, size=abs(origin))
    if isinstance(model, NaturalSpline):
        yield Formula(tex=r"d_k(x) = \frac{(x - t_k)_+^3 - (x - t_K)_+^3}{t_K - t_k}.")
    shifted, caption = found.shifted, f"The coefficients of {model!r}."
    terms = {"Term": shifted.coef_names, "Coefficient": shifted.coef}
    # A fit's standard errors take its rows to be independent.
    if independent:
        terms["Standard error"] = shifted.coef_se
        caption += " The standard errors make no allowance for the choosing."
    columns, rows = list(terms), list(zip(*terms.values(), strict=True))
    if found.digits > TABLE_DIGITS:
        # The terms nearly cancel, so the usual rounding would give another curve.
        longer = [[name, f"{coef:.{found.digits}g}", *se] for name, coef, *se in rows]
        yield table("terms", caption, columns, longer)
        yield table("coefficients", "The same, to full precision.", columns, rows, shown=False)
    else:
        yield table("coefficients", caption, columns, rows)
    if knots:
        columns = ["Knot", x] + ["Shifted"] * bool(origin)
        rows = [(number, t, t - origin)[: len(columns)] for number, t in enumerate(knots, 1)]
        caption = f"The knots of {model!r}, to full precision."
        yield table("knots", caption, columns, rows, shown=False)


def _candidates(found: ChosenCurve, y: str) -> Iterator[Block]:
    """Every candidate's error, as a figure and as tables."""

    def row(trial: "Trial") -> list[object]:
        # An unusable candidate's error is NaN, which leaves its cell empty.
        return [repr(trial.model), round(trial.df), with_error(trial.mse, trial.se)]

    result, columns = found.selection, ["Model", "df", "Cross-validated MSE"]
    caption = """Cross-validated error against flexibility. The chosen curve is the one furthest
    left in the band that no paired interval rules out. Errors far above the best lie off the
    top."""
    alt = f"""Error in predicting {y} against degrees of freedom, a line for each family. None is
    lower than that of {result.best!r}."""
    yield figure("errors", caption, alt, result.panel())
    caption = "The best of each family, the chosen curve, and the mean."
    rows = [[*row(trial), result.standing(trial.model)] for trial in found.shown]
    yield table("winners", caption, [*columns, "Standing"], rows)
    if failed := [trial for trial in result.candidates if trial.failure]:
        unused = f"{len(failed)} of the candidates could not be used."
        yield text(unused + f" The first is `{failed[0].model!r}`. {{why}}", why=failed[0].failure)
    rows = [[*row(trial), trial.failure] for trial in result.candidates]
    yield table("candidates", "Every candidate.", [*columns, "Why unusable"], rows, shown=False)


def _method(found: ChosenCurve, unit: str) -> Iterator[Block]:
    """How the errors were found and the curve chosen. ``unit`` is what the folds are made of."""
    result = found.selection
    if result.folds != "loo":
        splitting = f"""The {unit} are dealt at random into {result.folds} folds, the same for every
        candidate, and each fold is predicted by a fit to the others."""
    elif result.blocks:
        splitting = "Each block of time is predicted by a fit to all the others."
    else:
        splitting = """Each row is predicted by a fit to all the others. These curves are linear in
        the response, so a shortcut gives those errors without refitting. A smoothing spline's
        penalty is the one thing set on all rows, from the predictor alone."""
    step = next(trial.model for trial in result.candidates if isinstance(trial.model, Step))
    placing = (
        "Knots lie at quantiles of the training rows, placed afresh in every fold."
        if isinstance(step.knots, int)
        else "Steps and regression splines have the knots that were given."
    )
    if found.grid:
        placing += f""" To save time, a fold's smoothing splines are fitted with its predictor
        rounded to {found.grid:,} values; the fits drawn above use it as it is."""
    yield text(f"""A curve that is too stiff misses the pattern, and one that is too flexible
    follows the noise. There are {len(result.candidates)} candidates: polynomials, step functions,
    and cubic, natural and smoothing splines. A knot is a point where two pieces of a curve meet.
    {splitting} {placing}""")
    yield text(f"""The **best** candidate has the lowest cross-validated MSE. The **chosen** one has
    the fewest degrees of freedom (df), or effective coefficients, among those that meet two
    conditions. They are within one standard error of the best. And a paired 95% interval shows them
    to be worse neither than the best nor than the next of their own family. Cross-validation takes
    the {unit} to be independent; repeated measurements make it favour curves that are too
    flexible.""")
