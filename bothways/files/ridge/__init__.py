"""``bothways ridge``: how far should the coefficients of a linear model be shrunk?

The answer is that of ``bw.tune_ridge``. This module runs it, and has the check in which the other
side refits the numbers that ``article`` presents at the two penalties that it recommends.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bothways import inputs
from bothways.analysis.cross_validation import cross_validate_all
from bothways.analysis.encoding import encoded
from bothways.analysis.regularisation import tune_ridge
from bothways.analysis.resampling import MIN_UNITS
from bothways.analysis.units import Units
from bothways.files.comparisons import Pair, compared, mean_and_se, size_of, squared_errors
from bothways.files.request import Request, call
from bothways.files.ridge.article import ChosenPenalty, article
from bothways.inputs import Indices, Vector
from bothways.results import Check, Estimate
from bothways.results.document import Results
from bothways.sims import refits
from bothways.spec import Ridge, UndeterminedFit
from bothways.studies import Claim, Measurement
from bothways.theory import standardised

OPERATIONS = 2e10
"""About the most arithmetic for a check of every row's leave-one-out error. Like the next limit,
it is chosen, not derived, to keep the command to seconds."""

PAIRED_OPERATIONS = 2e8
"""The most arithmetic for one of the 180 fits that a paired interval takes."""

FLAT = 1e9
"""With a penalty this many times the features' sum of squares, ridge predicts the mean."""


def run(request: Request, lams: Sequence[float], standardise: bool) -> Results:
    """Choose a penalty, check it, and word the report. With no ``lams``, try the whole path."""
    x, y, units = request.data.predictors(), request.data.y.values, request.data.units
    lams = [inputs.real("--lam", lam, above=0) for lam in lams]
    found = Measurement("tuning", measure, x, y, units, lams, standardise, request.seed)
    claims = [
        Claim("best", found, x, y, units, "best", check=check_penalty),
        Claim("one-standard-error", found, x, y, units, "one_se", check=check_penalty),
    ]
    outcome = request.run(request.study("ridge", "Ridge regression", claims, article), quick=True)
    chosen = outcome.findings["ridge"].measured["tuning"].chosen
    options = [f"lams=[{chosen:.10g}]"] + ["standardise=False"] * (not standardise)
    remark = "These lines fit the best penalty. The model has predict, coef and coef_names."
    return request.results(outcome, remark, [call("model = bw.tune_ridge", "X", "y", *options)])


def measure(
    table: Any, y: Vector, units: Units, lams: Sequence[float], standardise: bool, seed: int
) -> ChosenPenalty:
    """Call ``tune_ridge``, and find paired intervals for what its best penalty gains."""
    tuning = tune_ridge(table, y, lams, standardise=standardise, groups=units)
    path, features = tuning.path, encoded(table)
    z = features / standardised.scales(features, tuning.scaled)

    def gain(lam: float, its_error: float) -> Estimate | None:
        """The error at the penalty ``lam`` less the best, if an interval can be had for it."""
        if len(z) * z.shape[1] ** 2 > PAIRED_OPERATIONS or units.units < MIN_UNITS:
            return None
        try:
            models = [Ridge(lam), Ridge(tuning.chosen)]
            gap = cross_validate_all(models, z, y, "loo", seed, groups=units).difference(0, 1).error
        except UndeterminedFit:
            return None
        # These fits scale the columns once, and not each by its own rows. That moves the interval
        # but hardly widens it, so it is moved back to the difference that the article presents.
        value = its_error - path.loo_mse.min()
        return Estimate(value, gap.se, gap.low + value - gap.value, gap.high + value - gap.value)

    over_mean = gain(FLAT * np.sum(z.var(axis=0)) * len(z), tuning.mean_mse)
    over_least_squares = None if lams else gain(path.lams[0], path.loo_mse[0])
    same = path, tuning.places, tuning.scaled, tuning.blocks, tuning.mean_mse, tuning.coef_names
    coef = {rule: tuning.coef_at(place) for rule, place in tuning.places.items()}
    return ChosenPenalty(*same, coef, tuning.panel(), not lams, over_mean, over_least_squares)


def check_penalty(found: ChosenPenalty, table: Any, y: Vector, units: Units, rule: str) -> Check:
    """``theory`` gave the numbers at this rule's penalty, so ``sims`` scales and fits again."""
    path, place = found.path, found.places[rule]
    x, unit_of = encoded(table), units.unit_of
    n, lam, scaled, sizes = len(y), path.lams[place], found.scaled, np.bincount(unit_of)
    refit, size, p = refits.ridge_fit(x, y, scaled, lam), size_of(y), x.shape[1]
    # In least squares with the condition number κ, rounding moves a residual by a multiple of κ,
    # and a coefficient by one of κ + κ² × the relative size of the residuals (Golub and Van Loan,
    # Matrix Computations, section 5.3). Those factors are ``mild`` and ``sharp``.
    mild, reach = refit.condition, refit.reach * size * np.sqrt(n)
    sharp = mild + mild**2 * np.sqrt(refit.rss / n) / size
    gcv = refit.rss / n / (1 - refit.df / n) ** 2
    pairs = {
        "coefficients": Pair(found.coef[rule], refit.coef, reach, sharp),
        "df": Pair(path.df[place], refit.df, 0, mild),
        "gcv": squared_errors(path.gcv[place], gcv, y, mild * n / (n - refit.df)),
    }
    if scaled.any():
        sd = refits.column_scales(x, scaled)
        slopes = Pair(path.coef[place, 1:], refit.coef[1:] * sd, reach[1:] * sd, sharp)
        pairs["standardised-coefficients"] = slopes
    # Where the features are well conditioned, a lone row is left out by taking it from the sums of
    # squares and products, in p³ operations. A fit to the remaining rows themselves takes far more.
    from_sums = mild**2 <= refits.GRAM_CONDITION and p < n
    cheap = np.count_nonzero(sizes == 1) * from_sums
    operations = cheap * p**3 + (len(sizes) - cheap) * 20 * n * p * min(n, p)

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
        mse, se = mean_and_se(errors, sizes)
        pairs["leave-one-out/mse"] = error = squared_errors(path.loo_mse[place], mse, y, mild)
        pairs["leave-one-out/se"] = Pair(path.loo_se[place], se, error.scale, mild)
    else:
        # Five rows are refitted. One is the furthest out, since a wrong shortcut shows most there.
        distances = np.abs((x - x.mean(axis=0)) / refits.column_scales(x, scaled)).max(axis=1)
        rows = np.unique(np.r_[distances.argmax(), np.linspace(0, n - 1, 4).astype(int)])
        refitted = left_out(np.unique(unit_of[rows]))[rows]
        shortcut = next(standardised.leave_one_out(x - x[0], y, scaled, np.array([lam]), unit_of))
        # The last entry ties the presented error to the shortcut that is being checked.
        presented = np.r_[shortcut[rows], np.sqrt(path.loo_mse[place])]
        refitted = np.r_[refitted, np.sqrt(np.mean(shortcut**2))]
        pairs["leave-one-out/some-rows"] = Pair(presented, refitted, size, mild)
    if rule == "best":
        # The baseline predicts each unit by the mean of all the other rows.
        centred = y - y.mean()
        others = ((centred.sum() - np.bincount(unit_of, centred)) / (n - sizes))[unit_of]
        pairs["mean"] = squared_errors(found.mean_mse, np.mean((centred - others) ** 2), y)
    return compared(pairs)
