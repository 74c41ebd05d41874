"""The call of ``select``, and its answer refitted on the other side."""

from dataclasses import replace
from typing import Any

import numpy as np

from bothways.analysis import curves
from bothways.analysis.cross_validation import cross_validate
from bothways.analysis.fits import centred, digits_needed, fit
from bothways.analysis.observations import Units
from bothways.analysis.selection import select
from bothways.files import comparisons, python
from bothways.files.comparisons import SAMPLED, Pair, compared, size_of, squared_errors
from bothways.files.request import Request
from bothways.files.select.article import article
from bothways.files.select.found import TABLE_POINTS, Found
from bothways.results import Check
from bothways.results.document import Candidate, Results
from bothways.results.trials import Curve, Trial
from bothways.sims import refits
from bothways.sims.shooting import Sites
from bothways.spec import Knotted, Polynomial, SmoothingSpline, UndeterminedFit
from bothways.spec.inputs import Indices, Vector
from bothways.studies.study import Claim, Measurement, Study

REFITTED_ROWS = 4_000_000
"""The most rows, summed over its refits, for a check of more than SAMPLED folds."""


def run(request: Request, **options: Any) -> Results:
    """``options`` are those of ``select``."""
    data, seed = request.data, request.seed
    if len(data.x) != 1:
        raise ValueError("select takes one column as --x; `bothways ridge` takes several.")
    if (column := data.x[0]).kind == "category":
        raise ValueError(
            f"--x must be numbers or dates, but {column.name!r} holds labels such as "
            f"{column.values[0][:60]!r}; `bothways ridge` takes those."
        )
    x, y, units = column.values, data.y.values, request.units
    words = column.name, data.y.name, request.grouping
    found = Measurement("selection", measure, x, y, units, words, seed, options)
    calls = [
        Claim("curve", found, x, y, check=check_curve),
        Claim("cross-validation", found, x, y, units, seed, check=check_errors),
    ]
    study = Study("select", f"Choosing a curve in {column.name}", lambda *_: calls, article=article)
    outcome = request.run(study, quick=data.rows <= curves.ROWS_FOR_WORKERS)
    result: Found = outcome.findings[study.name].measured["selection"]
    candidates = [
        Candidate(model=repr(trial.model), cv_mse=None, cv_se=None)
        if trial.failure
        else Candidate(model=repr(trial.model), cv_mse=trial.mse, cv_se=trial.se)
        for trial in result.candidates
    ]
    recipe = python.Recipe(
        "These lines fit the chosen curve. It is a scikit-learn regressor, with its coefficients "
        "in model.fit_.",
        [f"model = bw.as_estimator({python.expression(result.chosen.model)})", "model.fit(X, y)"],
    )
    return request.results(outcome, recipe, chosen=repr(result.chosen.model), candidates=candidates)


def measure(
    x: Vector,
    y: Vector,
    units: Units,
    words: tuple[str, str, str],
    seed: int,
    options: dict[str, Any],
) -> Found:
    result = select(x, y, **options, groups=units, rng=seed)
    fitted, chosen = result.fit, result.trial(result.chosen)
    origin, printed = centred(fitted)
    smooth = isinstance(result.chosen, SmoothingSpline)
    shares = np.linspace(0, 1, TABLE_POINTS)
    at = np.r_[np.linspace(x.min(), x.max(), TABLE_POINTS), np.quantile(x, shares)]
    shown = dict.fromkeys([result.chosen, *(trial.model for trial in result.leaders)])
    mean, *others = result.candidates

    return Found(
        *words[:2],
        rows=len(y),
        grouping=words[2],
        unit=units.unit_name,
        folds=result.folds,
        grid=curves.GRID if curves.on_grid(x, result.folds) else None,
        candidates=[mean, *(replace(trial, fold_mse=None) for trial in others)],
        leaders=result.leaders,
        chosen=chosen,
        at=at,
        values=result.predict(at),
        knots=fitted.knots if isinstance(result.chosen, Knotted) else np.zeros(0),
        lam=fitted.lam if smooth else None,
        origin=origin,
        digits=digits_needed(printed),
        terms=[]
        if smooth
        else [*zip(printed.coef_names, printed.coef, printed.coef_se, strict=True)],
        errors=result.panel().model_dump(),
        fits=[fit(model, x, y).panel().model_dump() for model in shown],
        best_gain=result._gain(result.trial(result.best), chosen),
        gain=result._gain(chosen, mean),
    )


def check_curve(found: Found, x: Vector, y: Vector) -> Check:
    """``theory`` fitted the chosen curve, so ``sims`` fits it again."""
    model, size = found.chosen.model, size_of(y)
    predictions = Pair(found.values, refits.curve(model, x, y, found.at), size)
    if isinstance(model, SmoothingSpline):
        sites, lam = Sites.of(x, y), found.lam or 0
        df, penalty = Pair(found.chosen.df, sites.df(lam)), Pair(lam, sites.penalty(model.df or 0))
        return compared({"predictions": predictions, "df": df, "penalty": penalty})
    listed = isinstance(model, Knotted) and not isinstance(model.knots, int)
    moved = model.replace("knots", np.subtract(model.knots, found.origin)) if listed else model
    refit = refits.basis_fit(moved, x - found.origin, y)
    _, coef, se = zip(*found.terms, strict=True)
    noise = np.sqrt(refit.rss / (len(y) - refit.df))
    pairs = {
        "predictions": predictions._replace(condition=refit.condition),
        "df": Pair(found.chosen.df, refit.df),
        "coefficients": Pair(coef, refit.coef, refit.reach * size * len(y) ** 0.5, refit.condition),
        "standard-errors": Pair(se, refit.reach * noise, refit.reach * size, refit.condition),
    }
    if isinstance(model, Knotted):
        pairs["knots"] = Pair(found.knots, refits.knots(model, x), x.std())
    return compared(pairs)


def check_errors(found: Found, x: Vector, y: Vector, units: Units, seed: int) -> Check:
    """The errors that the article shows, from a real refit to each training fold.

    A fault in another family could change the choice, so the best of each is checked too.
    """
    tests = cross_validate(Polynomial(0), x, y, found.folds, groups=units, rng=seed).tests
    if tests is None and units.groups is not None:
        order = np.argsort(units.groups, kind="stable")
        tests = tuple(np.split(order, np.bincount(units.groups).cumsum()[:-1]))
    pairs = {}
    sizes = np.ones(len(y), dtype=int) if tests is None else np.array(list(map(len, tests)))
    for trial, name in found.shown.items():
        budget = REFITTED_ROWS // (1 if trial in (found.chosen, found.best, found.mean) else 16)
        try:
            if tests is None:
                refitted = _left_out(trial.model, x, y, budget)
            else:
                refitted = _by_fold(trial, x, y, tests, budget, found)
        except UndeterminedFit:
            if trial == found.chosen:
                raise
            continue
        if (done := ~np.isnan(refitted)).all():
            mse, se = comparisons.mean_and_se(refitted, sizes)
            pairs[f"{name}/mse"] = error = squared_errors(trial.mse, mse, y)
            pairs[f"{name}/se"] = Pair(trial.se, se, error.scale)
        else:
            # The last entry ties the presented error to the folds that are being checked.
            own = np.asarray(trial.fold_mse)
            sides = np.r_[own[done], trial.mse], np.r_[refitted[done], own @ sizes / len(y)]
            pairs[f"{name}/some-folds"] = squared_errors(*sides, y)
    return compared(pairs)


def _by_fold(
    trial: Trial, x: Vector, y: Vector, tests: tuple[Indices, ...], budget: int, found: Found
) -> Vector:
    """Each fold's error, or NaN where it is not refitted.

    Cross-validation takes whichever side is quicker for a fold. So both refit it here, and the
    one that is further from the presented error counts.
    """
    model, errors = trial.model, np.full(len(tests), np.nan)
    if found.folds == "loo" and found.unit != "blocks of time":
        model = _with_one_penalty(model, x, y)
    for fold in _affordable(len(tests), len(y), budget):
        test = tests[fold]
        rest, others = np.delete(x, test), np.delete(y, test)
        rest = curves.to_grid(rest) if found.grid and isinstance(model, SmoothingSpline) else rest
        sides = (
            refits.curve(model, rest, others, x[test]),
            fit(model, rest, others).predict(x[test]),
        )
        both = np.mean((y[test] - sides) ** 2, axis=1)
        errors[fold] = both[np.abs(both - np.asarray(trial.fold_mse)[fold]).argmax()]
    return errors


def _left_out(model: Curve, x: Vector, y: Vector, budget: int) -> Vector:
    """Each row's squared error when ``sims`` fits without it, or NaN where it is not refitted."""
    model = _with_one_penalty(model, x, y)
    sites, errors = np.unique(x), np.full(len(y), np.nan)
    for site in sites[_affordable(len(sites), len(y), budget)]:
        errors[x == site] = refits.left_out_at(model, x, y, site) ** 2
    return errors


def _affordable(count: int, rows: int, budget: int) -> Indices:
    """All of ``count`` refits, or else an even sample that includes the first and the last."""
    if count * rows <= budget:
        return np.arange(count)
    return np.unique(np.linspace(0, count - 1, SAMPLED).round().astype(int))


def _with_one_penalty(model: Curve, x: Vector, y: Vector) -> Curve:
    """The shortcut to leave-one-out sets a smoothing spline's penalty once, from all of x."""
    if isinstance(model, SmoothingSpline):
        return SmoothingSpline(Sites.of(x, y).penalty(model.df or 0))
    return model
