"""``bothways select``: which curve in one variable predicts the response best?"""

from collections.abc import Sequence

import numpy as np

from bothways import sims, theory
from bothways.analysis.fits import Fit, fit
from bothways.data import Dataset
from bothways.results.display import rounded
from bothways.results.document import Candidate, CheckRecord, Results
from bothways.results.sections import (
    Block,
    Figure,
    Heading,
    Measured,
    Panel,
    Section,
    Series,
    Table,
    Text,
    text,
)
from bothways.runner import Stream
from bothways.spec import Polynomial, SmoothingSpline, UndeterminedFit
from bothways.spec.inputs import Vector
from bothways.studies.files import curves
from bothways.studies.files.articles import ANSWER, Request
from bothways.studies.files.curves import FAMILIES, Folds, Trial
from bothways.studies.files.refits import against_refits, described

LEAST_ROWS = 5
DEFAULT_FOLDS = 10


def run(
    request: Request,
    *,
    folds: Folds | None = None,
    max_degree: int = 10,
    max_knots: int = 10,
    knots: Sequence[float] = (),
) -> Results:
    """``chosen`` is the one-standard-error choice. By default there are 10 folds, rows allowing."""
    data, stream = request.data, Stream(request.seed)
    x, y = _predictor(data), data.y.values
    folds = folds or min(DEFAULT_FOLDS, data.rows)
    if folds != "loo" and folds > data.rows:
        raise ValueError(
            f"Too few rows for {folds} folds: there are {data.rows}. Lower --folds, or give "
            "--folds loo."
        )
    families = curves.candidates(max_degree, max_knots, knots)
    tried = curves.trials(families, x, y, folds, stream, request.jobs)
    best, chosen = curves.best_and_simplest(tried, float(y.var() + 1e-8 * y.mean() ** 2))
    usable = [[t for t in tried if type(t.model) is kind and not t.failure] for kind in FAMILIES]
    winners = [min(family, key=lambda trial: trial.mse) for family in usable if family]
    fits = {trial: fit(trial.model, x, y) for trial in dict.fromkeys([chosen, *winners])}
    checks = _checks(fits[chosen], x, y, stream)
    blocks: list[Block] = [
        *_question(data, folds, bool(knots), len(tried)),
        Heading(title="The errors"),
        _error_figure(data, usable, best, chosen),
        _ranking(winners, best, chosen),
        *_unusable(tried),
        Heading(title="The fits"),
        _fit_figure(data, fits, chosen),
        *_chosen_tables(data, fits[chosen], x),
        *described(checks, "the chosen curve"),
        ANSWER,
        *_answer(data, usable, best, chosen),
    ]
    return request.results(
        Section(id="select", title=f"Choosing a curve in {data.x[0].name}", blocks=blocks),
        checks,
        chosen=repr(chosen.model),
        candidates=[
            Candidate(model=repr(trial.model), cv_mse=None, cv_se=None)
            if trial.failure
            else Candidate(model=repr(trial.model), cv_mse=trial.mse, cv_se=trial.se)
            for trial in tried
        ],
    )


def _predictor(data: Dataset) -> Vector:
    if len(data.x) != 1:
        raise ValueError("select takes one column as --x; `bothways ridge` takes several.")
    if (column := data.x[0]).kind == "category":
        raise ValueError(
            f"--x must be numbers or dates, but {column.name!r} holds labels such as "
            f"{column.values[0][:60]!r}; `bothways ridge` takes those."
        )
    return column.values


def _checks(chosen: Fit, x: Vector, y: Vector, stream: Stream) -> list[CheckRecord]:
    """None if some row cannot be left out, as when it alone fills a bin."""
    smoothing = isinstance(chosen.model, SmoothingSpline)
    model, y = SmoothingSpline(chosen.lam) if smoothing else chosen.model, y - y.mean()

    def refit(row: int) -> float:
        rest = np.delete(x, row), np.delete(y, row)
        # The simulation's own smoothing spline takes cubic time.
        if smoothing:
            return float(y[row] - fit(model, *rest).predict(x[row])[0])
        return float(y[row] - sims.predict(model, *rest, x[row])[0])

    try:
        return against_refits(
            "select",
            theory.leave_one_out(model, x, y),
            refit,
            extremity=np.abs(x - x.mean()),
            scale=float(y.std()),
            stream=stream.child("refits"),
        )
    except UndeterminedFit:
        return []


def _question(data: Dataset, folds: Folds, listed: bool, count: int) -> list[Block]:
    splitting = (
        """Each row is predicted by a fit to all the others. These curves are linear in the
        response, so a shortcut gives those errors without refitting. A smoothing spline's penalty
        is the one thing set on all rows, from the predictor alone."""
        if folds == "loo"
        else """The rows are dealt at random into {folds} folds, the same for every candidate, and
        each fold is predicted by a fit to the others."""
    )
    placing = (
        "Steps and regression splines have the knots that were given."
        if listed
        else "Knots lie at quantiles of the training rows, placed afresh in every fold."
    )
    rounding = """To save time, a fold's smoothing splines are fitted with its predictor rounded to
    {grid:,} values; the fits drawn below use it as it is."""
    return [
        Heading(title="The question"),
        text(
            """Which curve in `{x}` best predicts `{y}` for a new row? One that is too stiff misses
            the pattern, and one that is too flexible follows the noise.""",
            x=data.x[0].name,
            y=data.y.name,
        ),
        Heading(title="The method"),
        text(
            "There are {count} candidates: polynomials, step functions, and cubic, natural and "
            f"smoothing splines. {splitting} {placing} "
            + rounding
            * curves.on_grid(data.x[0].values, folds),
            count=count,
            folds=folds,
            grid=curves.GRID,
        ),
        text("""The **best** candidate has the lowest cross-validated mean squared error (MSE). The
        **one-standard-error choice** has the fewest degrees of freedom (df) among those within one
        standard error of the best. Cross-validation takes the rows to be independent; repeated
        measurements or a time series make it favour curves that are too flexible."""),
    ]


def _error_figure(data: Dataset, usable: list[list[Trial]], best: Trial, chosen: Trial) -> Figure:
    # One wild fit would flatten every curve, so the axes show the better half and what is close.
    middle = np.median([trial.mse for family in usable for trial in family])
    top = min(max(middle, best.mse) + 8 * best.se, 1.15 * usable[0][0].mse + 2 * best.se)
    bottom, top = max(best.mse - 2 * best.se, 0), max(top, 1e-12 * usable[0][0].mse)
    panels = []
    for group, (name, family) in enumerate(zip(FAMILIES.values(), usable, strict=True)):
        if not family:
            continue
        df, mse, se = np.array([(trial.df, trial.mse, trial.se) for trial in family]).T
        span = [1, max(trial.df for trials in usable for trial in trials)]
        series = [
            Series(role="simulated", x=df, y=mse, low=mse - se, high=mse + se, group=group),
            Series(role="limit", x=span, y=[best.mse + best.se] * 2, label="Best + 1 se"),
            *[Series(role="mark", x=[chosen.df], label="Chosen")] * (chosen in family),
        ]
        panels.append(
            Panel(
                title=name,
                x_label="Degrees of freedom",
                y_label="Cross-validated MSE",
                y_limits=(bottom - 0.03 * (top - bottom), top),
                series=series,
            )
        )
    return Figure(
        id="errors",
        caption="Cross-validated error against flexibility, with one standard error either way. "
        "Errors far above the best lie off the top.",
        alt=f"Error in predicting {data.y.name} against degrees of freedom, a panel for each "
        f"family. It is lowest for {best.model!r}.",
        panels=panels,
    )


def _ranking(winners: list[Trial], best: Trial, chosen: Trial) -> Table:
    def standing(trial: Trial) -> str:
        titles = ["best"] * (trial is best) + ["one-standard-error choice"] * (trial is chosen)
        return " and ".join(titles)

    return Table(
        id="winners",
        caption="The best of each family, and the one-standard-error choice.",
        columns=["Model", "df", "Cross-validated MSE", "Standing"],
        rows=[
            [repr(trial.model), round(trial.df), _error(trial), standing(trial)]
            for trial in sorted(dict.fromkeys([best, *winners, chosen]), key=lambda t: t.mse)
        ],
    )


def _error(trial: Trial) -> Measured | None:
    return None if trial.failure else Measured(value=trial.mse, se=trial.se)


def _unusable(tried: list[Trial]) -> list[Block]:
    everything = Table(
        id="candidates",
        caption="Every candidate.",
        columns=["Model", "df", "Cross-validated MSE", "Why unusable"],
        rows=[[repr(t.model), round(t.df), _error(t), t.failure] for t in tried],
        shown=False,
    )
    if not (failed := [trial for trial in tried if trial.failure]):
        return [everything]
    remark = text(
        "The training rows do not determine {count} of the candidates, so those are not used. "
        "The first is `{model}`. {reason}",
        count=len(failed),
        model=repr(failed[0].model),
        reason=failed[0].failure,
    )
    return [remark, everything]


def _fit_figure(data: Dataset, fits: dict[Trial, Fit], chosen: Trial) -> Figure:
    panels, y = [], data.y.values
    margin = 0.08 * np.ptp(y)
    for trial, fitted in fits.items():
        points, curve = fitted.panel().series
        group = list(FAMILIES).index(type(trial.model))
        panels.append(
            Panel(
                title=repr(trial.model) + ", chosen" * (trial is chosen),
                x_label=data.x[0].name,
                y_label=data.y.name,
                y_limits=(y.min() - margin, y.max() + margin),
                series=[
                    Series(role="data", x=points.x, y=points.y),
                    curve.model_copy(update={"group": group, "label": ""}),
                ],
            )
        )
    drawn = len(panels[0].series[0].x)
    return Figure(
        id="fits",
        caption="The chosen curve and the best of each family, fitted to all rows."
        + f" The points are {drawn:,} of the rows." * (drawn < data.rows),
        alt=f"{len(panels)} curves, each drawn over the points of {data.y.name} against "
        f"{data.x[0].name}.",
        panels=panels,
    )


def _chosen_tables(data: Dataset, chosen: Fit, x: Vector) -> list[Block]:
    grid = np.linspace(x.min(), x.max(), 101)
    tables: list[Block] = [
        Table(
            id="curve",
            caption=f"The chosen curve, {chosen.model!r}, at evenly spaced points.",
            columns=[data.x[0].name, f"Fitted {data.y.name}"],
            rows=np.c_[grid, chosen.predict(grid)].tolist(),
            shown=False,
        )
    ]
    if not isinstance(chosen.model, SmoothingSpline):
        terms = zip(chosen.coef_names, chosen.coef, chosen.coef_se, strict=True)
        tables.append(
            Table(
                id="coefficients",
                caption=f"The coefficients of {chosen.model!r}, where x is {data.x[0].name}. The "
                "standard errors make no allowance for the choosing.",
                columns=["Term", "Coefficient", "Standard error"],
                rows=[list(term) for term in terms],
            )
        )
    return tables


def _answer(data: Dataset, usable: list[list[Trial]], best: Trial, chosen: Trial) -> list[Text]:
    def shown(trial: Trial) -> str:
        return f"{rounded(trial.mse, trial.se)} ± {rounded(trial.se, trial.se)}"

    if chosen is best:
        reason = "It has the lowest cross-validated MSE, {error}, and nothing simpler comes within"
        reason += " one standard error of it."
    else:
        reason = """Its cross-validated MSE is {error}. The best, `{best}`, has {lowest}, but it
        takes {best_df:g} degrees of freedom against {df:g}, and gains less than one standard
        error."""
    if chosen.model == Polynomial(0):
        worth = "That is a constant: no curve in `{x}` clearly beats the mean of `{y}`."
    else:
        worth = """Against predicting the mean, it removes {share:.1%} of the squared error in
        `{y}`. Being the pick of many, its error on new rows may be a little higher."""
    family = next(family for family in usable if best in family)
    if best is family[-1] and len(family) > 1 and chosen.df >= 0.75 * best.df:
        worth += """ The best is the most flexible of its family that was fitted, so a still more
        flexible curve may do better: see `--max-degree` and `--max-knots`."""
    values = {
        "x": data.x[0].name,
        "y": data.y.name,
        "chosen": repr(chosen.model),
        "best": repr(best.model),
        "error": shown(chosen),
        "lowest": shown(best),
        "df": chosen.df,
        "best_df": best.df,
        "share": 1 - chosen.mse / usable[0][0].mse,
    }
    return [text(f"**Choose {{chosen}}.** {reason}", **values), text(worth, **values)]
