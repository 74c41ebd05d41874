"""The call of ``tune_ridge``, and its answer refitted on the other side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bothways.analysis.cross_validation import cross_validate_all
from bothways.analysis.encoding import encoded
from bothways.analysis.observations import Units
from bothways.analysis.resampling import MIN_UNITS
from bothways.analysis.tuning import tune_ridge
from bothways.files import comparisons, python
from bothways.files.comparisons import Pair, compared, size_of, squared_errors
from bothways.files.request import Request
from bothways.files.ridge.article import article
from bothways.files.ridge.found import Found
from bothways.results import Check, Estimate
from bothways.results.document import Results
from bothways.sims import refits
from bothways.spec import Ridge, UndeterminedFit, inputs
from bothways.spec.inputs import Indices, Vector
from bothways.studies.study import Claim, Measurement, Study
from bothways.theory import standardised

OPERATIONS = 2e10
"""About the most arithmetic for a check of every row's leave-one-out error."""

PAIRED_OPERATIONS = 2e8
"""The most for one of the 180 fits that a paired interval takes."""

FLAT = 1e9
"""With a penalty this many times the features' sum of squares, ridge predicts the mean."""


def run(request: Request, *, lams: Sequence[float] = (), standardise: bool = True) -> Results:
    data, y = request.data, request.data.y.values
    x, lams = python.predictors(data), [inputs.real("--lam", lam, above=0) for lam in lams]
    options = {"lams": lams, "standardise": standardise, "groups": request.units}
    found = Measurement(
        "tuning", measure, x, y, data.y.name, request.grouping, request.seed, options
    )
    calls = [
        Claim(name, found, x, y, request.units, rule, check=check_penalty)
        for name, rule in {"best": "best", "one-standard-error": "one_se"}.items()
    ]
    study = Study("ridge", "Ridge regression", lambda *_: calls, article=article)
    outcome = request.run(study, quick=True)
    result: Found = outcome.findings[study.name].measured["tuning"]
    arguments = ["X", "y", f"lams=[{result.lams[result.places['best']]:.10g}]"]
    recipe = python.Recipe(
        "These lines fit the best penalty. The model has predict, coef and coef_names.",
        [
            python.call(
                "model = bw.tune_ridge", arguments + ["standardise=False"] * (not standardise)
            )
        ],
    )
    return request.results(outcome, recipe)


def measure(
    x: pd.DataFrame, y: Vector, name: str, grouping: str, seed: int, options: dict[str, Any]
) -> Found:
    result = tune_ridge(x, y, **options)
    path, best, features = result.path, result.places["best"], encoded(x)
    z, units = features / standardised.scales(features, result.scaled), options["groups"]

    def gain(rival: Any, its_error: float) -> Estimate | None:
        """Scaling the columns once, and not in each fit, moves an interval but hardly widens it."""
        if len(z) * z.shape[1] ** 2 > PAIRED_OPERATIONS or units.units < MIN_UNITS:
            return None
        try:
            both = cross_validate_all(
                [rival, Ridge(result.chosen)], z, y, "loo", seed, groups=units
            )
            found = both.difference(0, 1).error
        except UndeterminedFit:
            return None
        value = its_error - path.loo_mse[best]
        return Estimate(
            value, found.se, found.low + value - found.value, found.high + value - found.value
        )

    return Found(
        y=name,
        rows=len(y),
        grouping=grouping,
        blocks=result.blocks,
        names=result.coef_names,
        scaled=result.scaled,
        has_labels=not x.select_dtypes("category").empty,
        searched=not options["lams"],
        **{each: getattr(path, each) for each in ("lams", "df", "loo_mse", "loo_se", "gcv")},
        slopes=path.coef[:, 1:],
        places=result.places,
        coef={rule: result.coef_at(place) for rule, place in result.places.items()},
        mean_mse=result.mean_mse,
        errors=result.panel().model_dump(),
        gain=gain(Ridge(FLAT * np.sum(z.var(axis=0)) * len(z)), result.mean_mse),
        shrinking_gain=None if options["lams"] else gain(Ridge(path.lams[0]), path.loo_mse[0]),
    )


def check_penalty(found: Found, table: pd.DataFrame, y: Vector, units: Units, rule: str) -> Check:
    """``theory`` gave the numbers at this rule's penalty, so ``sims`` scales and fits again."""
    x, place, unit_of = encoded(table), found.places[rule], units.unit_of
    n, lam, scaled, sizes = len(y), found.lams[place], found.scaled, np.bincount(unit_of)
    refit, size, p = refits.ridge_fit(x, y, scaled, lam), size_of(y), x.shape[1]
    # A residual is as sensitive as the features are, but a coefficient is twice over.
    mild, reach = refit.condition, refit.reach * size * np.sqrt(n)
    sharp = mild + mild**2 * np.sqrt(refit.rss / n) / size
    gcv = refit.rss / n / (1 - refit.df / n) ** 2
    pairs = {
        "coefficients": Pair(found.coef[rule], refit.coef, reach, sharp),
        "df": Pair(found.df[place], refit.df, 0, mild),
        "gcv": squared_errors(found.gcv[place], gcv, y, mild * n / (n - refit.df)),
    }
    if scaled.any():
        sd = refits.column_scales(x, scaled)
        slopes = Pair(found.slopes[place], refit.coef[1:] * sd, reach[1:] * sd, sharp)
        pairs["standardised-coefficients"] = slopes
    from_sums = mild**2 <= refits.GRAM_CONDITION and p < n
    # Each fit from the totals takes p³ operations, and one to the rows themselves far more.
    plain = len(sizes) - np.count_nonzero(sizes == 1) * from_sums
    operations = (len(sizes) - plain) * p**3 + plain * 20 * n * p * min(n, p)

    def left_out(which: Indices) -> Vector:
        """The residuals of these units' rows, and NaN for the other rows."""
        residuals = np.full(n, np.nan)
        lone = np.flatnonzero(np.isin(unit_of, which[sizes[which] == 1]))
        residuals[lone] = refits.ridge_left_out(x, y, scaled, lam, lone, from_sums=from_sums)
        for unit in which[sizes[which] > 1]:
            out = unit_of == unit
            residuals[out] = refits.ridge_without(x, y, scaled, lam, out)
        return residuals

    if operations <= OPERATIONS:
        errors = np.bincount(unit_of, left_out(np.arange(len(sizes))) ** 2) / sizes
        mse, se = comparisons.mean_and_se(errors, sizes)
        pairs["leave-one-out/mse"] = error = squared_errors(found.loo_mse[place], mse, y, mild)
        pairs["leave-one-out/se"] = Pair(found.loo_se[place], se, error.scale, mild)
    else:
        # The row furthest out is where a wrong shortcut shows.
        extreme = (
            np.abs((x - x.mean(axis=0)) / refits.column_scales(x, scaled)).max(axis=1).argmax()
        )
        rows = np.unique(np.r_[extreme, np.linspace(0, n - 1, 4).astype(int)])
        refitted = left_out(np.unique(unit_of[rows]))[rows]
        shortcut = next(standardised.leave_one_out(x - x[0], y, scaled, np.array([lam]), unit_of))
        # The last entry ties the presented error to the shortcut that is being checked.
        presented = np.r_[shortcut[rows], np.sqrt(found.loo_mse[place])]
        refitted = np.r_[refitted, np.sqrt(np.mean(shortcut**2))]
        pairs["leave-one-out/some-rows"] = Pair(presented, refitted, size, mild)
    if rule == "best":
        centred = y - y.mean()
        others = ((centred.sum() - np.bincount(unit_of, centred)) / (n - sizes))[unit_of]
        pairs["mean"] = squared_errors(found.mean_mse, np.mean((centred - others) ** 2), y)
    return compared(pairs)
