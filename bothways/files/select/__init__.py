"""``bothways select``: which curve in one variable predicts the response best?

The answer is that of ``bw.select``. This module runs it, and has the checks in which the other
side refits every number that ``article`` presents as the answer.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bothways import sims
from bothways.analysis.cross_validation import cross_validate
from bothways.analysis.fits import centred, digits_needed, fit
from bothways.analysis.selection import GRID, ROWS_FOR_WORKERS, Trial, on_grid, select, to_grid
from bothways.analysis.units import Units
from bothways.files.comparisons import Pair, compared, mean_and_se, size_of, squared_errors
from bothways.files.request import Request, expression
from bothways.files.select.article import TABLE_POINTS, ChosenCurve, article
from bothways.inputs import Indices, Vector
from bothways.results import Check
from bothways.results.document import Candidate, Results
from bothways.sims import refits
from bothways.spec import Knotted, Polynomial, SmoothingSpline, UndeterminedFit
from bothways.studies import Claim, Measurement

REFITTED_ROWS = 4_000_000
"""The most rows, summed over its refits, with which a curve's error is checked on every fold.
Chosen, not derived, to keep a check to seconds. A curve that is not in the answer gets a 16th."""

SAMPLED_FOLDS = 10
"""The folds that are refitted past that limit."""


def run(request: Request, **options: Any) -> Results:
    """Choose a curve, check it, and word the report. ``options`` are those of ``bw.select``."""
    data, seed = request.data, request.seed
    if len(data.x) != 1:
        raise ValueError("select takes one column as --x; `bothways ridge` takes several.")
    if (column := data.x[0]).kind == "category":
        raise ValueError(
            f"--x must be numbers or dates, but {column.name!r} holds labels such as "
            f"{column.values[0][:60]!r}; `bothways ridge` takes those."
        )
    x, y = column.values, data.y.values
    found = Measurement("selection", measure, x, y, options | {"groups": data.units, "rng": seed})
    claims = [
        Claim("curve", found, x, y, check=check_curve),
        Claim("cross-validation", found, x, y, data.units, seed, check=check_errors),
    ]
    study = request.study("select", f"Choosing a curve in {column.name}", claims, article)
    outcome = request.run(study, quick=data.rows <= ROWS_FOR_WORKERS)
    result = outcome.findings[study.name].measured["selection"].selection
    candidates = [
        Candidate(model=repr(trial.model), cv_mse=None, cv_se=None)
        if trial.failure
        else Candidate(model=repr(trial.model), cv_mse=trial.mse, cv_se=trial.se)
        for trial in result.candidates
    ]
    remark = """These lines fit the chosen curve. It is a scikit-learn regressor, with its
    coefficients in model.fit_."""
    lines = [f"model = bw.as_estimator({expression(result.chosen)})", "model.fit(X, y)"]
    chosen = repr(result.chosen)
    return request.results(outcome, remark, lines, chosen=chosen, candidates=candidates)


def measure(x: Vector, y: Vector, options: dict[str, Any]) -> ChosenCurve:
    """Call ``select``, and make the further fits that the article needs."""
    result = select(x, y, **options)
    chosen, leaders = result.trial(result.chosen), result.leaders
    origin, shifted = centred(result.fit)
    # The result is stored, so it drops the losses behind its paired intervals. With leave-one-out
    # a candidate has an error for every row, so only those that are checked keep their errors.
    checked = {result.candidates[0], *leaders}
    lean = tuple(t if t in checked else replace(t, fold_mse=None) for t in result.candidates)
    return ChosenCurve(
        selection=replace(result, candidates=lean, _errors={}),
        gain=result._gain(chosen, result.candidates[0]),
        best_gain=result._gain(leaders[0], chosen),
        origin=origin,
        shifted=shifted,
        digits=digits_needed(shifted),
        rivals={t: fit(t.model, x, y).panel().series[1] for t in leaders if t != chosen},
        grid=GRID if on_grid(x, result.folds) else None,
    )


def check_curve(found: ChosenCurve, x: Vector, y: Vector) -> Check:
    """``theory`` fitted the chosen curve, so ``sims`` fits it again."""
    fitted, model, size = found.selection.fit, found.chosen.model, size_of(y)
    # The points of the article's table, and quantiles of x so that crowded parts are covered too.
    shares = np.linspace(0, 1, TABLE_POINTS)
    at = np.r_[np.linspace(x.min(), x.max(), TABLE_POINTS), np.quantile(x, shares)]
    predictions = Pair(fitted.predict(at), sims.predict(model, x, y, at), size)
    if isinstance(model, SmoothingSpline):
        df = Pair(found.chosen.df, refits.smoothing(SmoothingSpline(fitted.lam), x)[1])
        penalty = Pair(fitted.lam, refits.smoothing(model, x)[0])
        return compared({"predictions": predictions, "df": df, "penalty": penalty})
    # The printed coefficients are for x less the origin, so listed knots move likewise.
    listed = isinstance(model, Knotted) and not isinstance(model.knots, int)
    moved = model.replace("knots", np.subtract(model.knots, found.origin)) if listed else model
    refit = refits.basis_fit(moved, x - found.origin, y)
    # ``reach`` is each coefficient's standard error for noise of sd 1, so it also says how far
    # rounding in y can move that coefficient.
    coef, se, scale = found.shifted.coef, found.shifted.coef_se, refit.reach * size
    noise = np.sqrt(refit.rss / (len(y) - refit.df))
    pairs = {
        "predictions": predictions._replace(condition=refit.condition),
        "df": Pair(found.chosen.df, refit.df),
        "coefficients": Pair(coef, refit.coef, scale * len(y) ** 0.5, refit.condition),
        "standard-errors": Pair(se, refit.reach * noise, scale, refit.condition),
    }
    if isinstance(model, Knotted):
        pairs["knots"] = Pair(fitted.knots, refits.knots(model, x), x.std())
    return compared(pairs)


def check_errors(found: ChosenCurve, x: Vector, y: Vector, units: Units, seed: int) -> Check:
    """Compare the errors that the article shows with real refits to each training fold.

    A fault in another family could change the choice, so the best of each is checked too.
    """
    # One seed deals the same folds for every model. Leave-one-out lists none: its folds are the
    # units, and ``tests`` stays None if those are single rows.
    tests = cross_validate(Polynomial(0), x, y, found.selection.folds, groups=units, rng=seed).tests
    if tests is None and units.groups is not None:
        by_group = np.argsort(units.groups, kind="stable")
        tests = tuple(np.split(by_group, np.bincount(units.groups).cumsum()[:-1]))
    sizes = np.ones(len(y), dtype=int) if tests is None else np.array(list(map(len, tests)))
    order = np.argsort(x)  # Curves are quicker to fit to sorted x.

    def fold_errors(trial: Trial) -> Vector:
        """Each fold's error from a refit, or NaN where that is not affordable."""
        model, errors = trial.model, np.full(len(sizes), np.nan)
        budget = REFITTED_ROWS // (1 if trial in (found.chosen, found.best, found.mean) else 16)
        smooth = isinstance(model, SmoothingSpline)
        if smooth and found.selection.folds == "loo" and not units.blocks:
            # The shortcut to leave-one-out sets the penalty once, from all of x.
            model = SmoothingSpline(refits.smoothing(SmoothingSpline(df=trial.df), x)[0])
        if tests is None:
            sites = np.unique(x)
            for site in sites[_affordable(len(sites), len(y), budget)]:
                errors[x == site] = refits.left_out_at(model, x, y, site) ** 2
            return errors
        for fold in _affordable(len(tests), len(y), budget):
            test = tests[fold]
            train = order[~np.isin(order, test)]
            rest = to_grid(x[train]) if found.grid and smooth else x[train]
            # Cross-validation takes whichever side is quicker for a fold. So both refit it here,
            # and the one that is further from the presented error counts.
            by_sims = sims.predict(model, rest, y[train], x[test])
            by_theory = fit(model, rest, y[train]).predict(x[test])
            both = np.mean((y[test] - [by_sims, by_theory]) ** 2, axis=1)
            errors[fold] = both[np.abs(both - np.asarray(trial.fold_mse)[fold]).argmax()]
        return errors

    pairs = {}
    for trial, name in found.shown.items():
        try:
            refitted = fold_errors(trial)
        except UndeterminedFit:
            # The article says which rivals went unchecked.
            if trial == found.chosen:
                raise
            continue
        if (done := ~np.isnan(refitted)).all():
            mse, se = mean_and_se(refitted, sizes)
            pairs[f"{name}/mse"] = error = squared_errors(trial.mse, mse, y)
            pairs[f"{name}/se"] = Pair(trial.se, se, error.scale)
        else:
            # The last entry ties the presented error to the folds that are being checked.
            own = np.asarray(trial.fold_mse)
            sides = np.r_[own[done], trial.mse], np.r_[refitted[done], own @ sizes / len(y)]
            pairs[f"{name}/some-folds"] = squared_errors(*sides, y)
    return compared(pairs)


def _affordable(count: int, rows: int, budget: int) -> Indices:
    """All of ``count`` refits, or else an even sample that includes the first and the last."""
    if count * rows <= budget:
        return np.arange(count)
    return np.unique(np.linspace(0, count - 1, SAMPLED_FOLDS).round().astype(int))
