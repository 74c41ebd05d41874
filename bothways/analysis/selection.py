"""Choosing a curve in one variable by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import Any, Self, TypeAlias

import numpy as np

from bothways import inputs, runner
from bothways.analysis.cross_validation import FoldErrors, fold_errors
from bothways.analysis.encoding import has_text, numeric, require_learnable
from bothways.analysis.fits import Fit, fit
from bothways.analysis.observations import Observations
from bothways.analysis.units import split_note
from bothways.folds import is_splitter
from bothways.inputs import Array, Vector
from bothways.results import Estimate
from bothways.results.display import DataFrame, TableText, Tabular, frame, rounded
from bothways.results.sections import Panel, Series
from bothways.runner import Seed, Stream
from bothways.spec import Basis, CubicSpline, NaturalSpline, Polynomial, SmoothingSpline, Step
from bothways.spec.models import MAX_DEGREE

CurveModel: TypeAlias = Basis | SmoothingSpline

FAMILIES = {
    Polynomial: "Polynomial",
    Step: "Step function",
    CubicSpline: "Cubic spline",
    NaturalSpline: "Natural spline",
    SmoothingSpline: "Smoothing spline",
}

DEFAULT_FOLDS = 10
MAX_KNOTS = 100

SMOOTHING_DF = (3, 4, 5, 6, 8, 10, 14, 20)
"""The smoothing splines that are tried. Chosen to span the other families' degrees of freedom."""

GRID = 1000
"""On over twice this many distinct x, smoothing splines are cross-validated on a grid this fine."""

ROWS_FOR_WORKERS = 20_000
"""Starting workers takes longer than cross-validating fewer rows."""


@dataclass(frozen=True)
class Trial:
    """One candidate of ``select``.

    Attributes:
        model: The curve.
        mse: Its cross-validated mean squared error, or NaN if it has none.
        se: The standard error of that.
        failure: Why it has no error, if some fold could not fit it.
        fold_mse: Each fold's own error.

    Example:
        >>> import bothways as bw
        >>> mean = bw.select(range(20), [x % 7 for x in range(20)], rng=0).candidates[0]
        >>> mean.model, mean.family, mean.df
        (Polynomial(0), 'Polynomial', 1)
    """

    model: CurveModel
    mse: float = np.nan
    se: float = np.nan
    failure: str = ""
    fold_mse: Vector | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, model: CurveModel, errors: FoldErrors | Exception) -> Self:
        if isinstance(errors, Exception):
            return cls(model, failure=str(errors))
        return cls(model, errors.result.mse, errors.result.se, fold_mse=errors.result.fold_mse)

    @property
    def family(self) -> str:
        """The name of the curve's family."""
        return FAMILIES[type(self.model)]

    @property
    def df(self) -> float:
        """The curve's degrees of freedom, intercept included."""
        match model := self.model:
            case Polynomial():
                return model.degree + 1
            case SmoothingSpline():
                return model.df or np.nan
        knots = model.knots if isinstance(model.knots, int) else len(model.knots)
        return knots + {Step: 1, NaturalSpline: 2, CubicSpline: 4}[type(model)]


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Tabular):
    """What ``select`` returns. It prints the best curve of each family, and plots every error.

    Attributes:
        chosen: The curve with the fewest degrees of freedom among those within one standard
            error of the best, that a paired interval shows to be worse neither than the best nor
            than the next of their own family.
        best: The curve with the lowest cross-validated error.
        fit: The chosen curve, fitted to all the rows.
        candidates: Every curve's ``model``, ``df``, ``mse`` and ``se``, or its ``failure``.
        folds: The folds that were used.
        copies: How many rows repeat another, and stayed with it in every fold.
        blocks: For a time series, the blocks of time that the folds kept whole; otherwise 0.

    Example:
        >>> import bothways as bw
        >>> result = bw.select(range(20), [3 * x + 1 for x in range(20)], rng=0)
        >>> result.fit.coef.round(6).tolist()
        [1.0, 3.0]
    """

    chosen: CurveModel
    best: CurveModel
    fit: Fit
    candidates: tuple[Trial, ...]
    folds: Any
    copies: int
    blocks: int
    _errors: dict[Trial, Any]
    """Each candidate's ``FoldErrors``, for paired differences."""

    def predict(self, x: Any) -> Vector:
        """The chosen curve at each point of ``x``."""
        return self.fit.predict(x)

    def trial(self, model: CurveModel) -> Trial:
        """The candidate for ``model``."""
        return {trial.model: trial for trial in self.candidates}[model]

    @property
    def leaders(self) -> list[Trial]:
        """The best of each family and the chosen curve, from the lowest error up."""
        winners = (min(family, key=lambda trial: trial.mse) for family in self._families())
        best = self.trial(self.best)
        rivals = (trial for trial in winners if trial.family != best.family)
        others = dict.fromkeys([*rivals, self.trial(self.chosen)])
        return [best, *sorted((t for t in others if t is not best), key=lambda trial: trial.mse)]

    def standing(self, model: CurveModel) -> str:
        """Whether ``model`` is "best", "chosen", both or neither."""
        return " and ".join(["best"] * (model == self.best) + ["chosen"] * (model == self.chosen))

    def to_frame(self) -> DataFrame:
        """One row per candidate."""
        records = [
            {"model": repr(t.model), "family": t.family, "df": t.df, "mse": t.mse, "se": t.se}
            | {"standing": self.standing(t.model), "failure": t.failure}
            for t in self.candidates
        ]
        return frame(records)

    def panel(self) -> Panel:
        """Cross-validated error against degrees of freedom, with a line for each family."""
        families, best, chosen = self._families(), self.trial(self.best), self.trial(self.chosen)
        errors, of_mean = [t.mse for family in families for t in family], families[0][0].mse
        # One wild fit would flatten every line, so the axes show the better half and what is close.
        top = min(max(np.median(errors), best.mse) + 4 * best.se, 1.15 * of_mean + 2 * best.se)
        bottom, top = max(best.mse - 1.5 * best.se, 0), max(top, 1e-12 * of_mean)
        series = []
        for family in families:
            df, mse = np.array([(trial.df, trial.mse) for trial in family]).T
            name = family[0].family
            group = 1 + list(FAMILIES.values()).index(name)
            series.append(Series(role="single-run", x=df, y=mse, label=name, group=group))
        span = [1, max(family[-1].df for family in families)]
        low, high = [best.mse - best.se] * 2, [best.mse + best.se] * 2
        series += [
            Series(role="band", x=span, low=low, high=high, label="Best ± 1 standard error"),
            Series(role="open", x=[chosen.df], y=[chosen.mse], label="Chosen", group=6),
        ]
        return Panel(
            x_label="Degrees of freedom",
            y_label="Cross-validated MSE",
            y_limits=(bottom - 0.03 * (top - bottom), top),
            series=series,
        )

    def _gain(self, better: Trial, worse: Trial) -> Estimate | None:
        """The error of ``worse`` less that of ``better``, if they differ and it has an interval."""
        one, other = self._errors[worse], self._errors[better]
        return None if one is other else one.less_if_possible(other)

    def _families(self) -> list[list[Trial]]:
        """The candidates that have an error, in a list for each family that has any."""
        usable = (trial for trial in self.candidates if not trial.failure)
        return [list(family) for _, family in groupby(usable, lambda trial: trial.family)]

    def _table(self) -> TableText:
        rows = []
        for trial in self.leaders:
            errors = rounded(trial.mse, trial.se), rounded(trial.se, trial.se)
            rows.append([repr(trial.model), f"{trial.df:g}", *errors, self.standing(trial.model)])
        return ["model", "df", "mse", "se", "standing"], [*rows, *split_note(self)]


def select(
    x: Any,
    y: Any,
    folds: Any = None,
    *,
    max_degree: int = 10,
    max_knots: int = 10,
    knots: Sequence[float] = (),
    groups: Any = None,
    rng: Seed = None,
    jobs: int | None = None,
) -> Selection:
    """Choose among polynomials, step functions and splines by cross-validation.

    Args:
        x: One predictor, as numbers or dates.
        y: The response. Rows match by position.
        folds: A count, "loo" or a scikit-learn splitter. The default is 10, rows allowing.
        max_degree: The highest polynomial.
        max_knots: The most knots of a regression spline. Step functions get twice as many.
        knots: Knots to use in place of the quantiles of x.
        groups: A label for each row. Rows with one label are held out together, as tied rows are.
            Without groups, a time series is held out in blocks of time.
        rng: A seed or a ``Generator``, which deals the folds.
        jobs: The number of worker processes, or −1 for every core.

    Returns:
        A ``Selection``, whose ``chosen`` is the simplest curve that is within one standard error
        of the best, and is not shown to be worse by a paired interval.

    Notes:
        By default the candidates are polynomials of degree 0 to 10, step functions with 1 to 20
        knots, cubic and natural splines with 1 to 10 knots, and smoothing splines with 3, 4, 5, 6,
        8, 10, 14 and 20 degrees of freedom. Knots lie at the quantiles of each training fold. A
        candidate that some fold cannot determine, or whose errors overflow, is reported as
        unusable. At least 5 rows are needed.

        The standard error is mostly the luck of the rows, which all candidates share, so by itself
        it can hide a clear loss. That is why the choice also asks for a paired 95% interval. There
        is none with fewer than 20 rows, or if a curve cannot be fitted to 45% of them, and the
        standard error alone then decides.

        The smoothing spline has two shortcuts. With more than 2,000 distinct x, each training
        fold's x is rounded to 1,000 values. With "loo", the penalty for a given df is found once,
        from all of x.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-2, 2, 80)
        >>> y = x**2 + np.random.default_rng(0).normal(0, 0.3, 80)
        >>> bw.select(x, y, folds=5, rng=0).chosen
        Polynomial(2)
    """
    given = inputs.as_matrix(inputs.features("x", numeric(x)))
    if given.shape[1] != 1:
        raise ValueError(
            "select takes one predictor, of numbers or dates; tune_ridge takes labels, and more."
        )
    data = Observations.of(x, y, groups, "squared", in_blocks=not is_splitter(folds))
    data, stream = replace(data, x=given), Stream.of(rng)
    # Dates stay as they are, so that the curve can be asked about others.
    x, y = x if has_text(x) else given[:, 0], data.y
    require_learnable(given, y, data.units)
    if np.ndim(knots) != 1:
        raise TypeError(f"knots is a list of positions, not {knots!r}; max_knots takes a count.")
    families = candidates(
        inputs.whole("max_degree", max_degree, least=1, most=MAX_DEGREE),
        inputs.whole("max_knots", max_knots, least=1, most=MAX_KNOTS),
        inputs.finite("knots", knots).tolist(),
    )
    folds = min(DEFAULT_FOLDS, data.units) if folds is None else folds
    if isinstance(folds, int) and folds > len(y):
        raise ValueError(
            f"Too few rows for {folds} folds: there are {len(y)}. Use fewer folds, or 'loo'."
        )

    def validated(family: list[CurveModel]) -> list[Any]:
        gridded = isinstance(family[0], SmoothingSpline) and on_grid(given, folds)
        return fold_errors(family, data, folds, data, stream, moved=to_grid if gridded else None)

    jobs = 1 if jobs == -1 and data.rows <= ROWS_FOR_WORKERS else jobs
    done = runner.run(validated, families, jobs=jobs, label="Cross-validating")
    pairs = zip(chain(*families), chain(*done), strict=True)
    errors = {Trial.of(model, own): own for model, own in pairs}
    # The variance of y sets the scale of rounding, which an offset in y adds to.
    tried, variance = tuple(errors), float(y.var() + 1e-8 * y.mean() ** 2)
    best, chosen = best_and_simplest(
        tried, variance, lambda a, b: errors[a].is_worse_than(errors[b])
    )
    folds = min(folds, data.units) if isinstance(folds, int) else folds
    fitted = fit(chosen.model, x, y)
    return Selection(
        chosen.model, best.model, fitted, tried, folds, data.copies, data.blocks, errors
    )


def candidates(max_degree: int, max_knots: int, knots: Sequence[float]) -> list[list[CurveModel]]:
    """The curves to try, by family.

    Steps go to twice ``max_knots``; given ``knots`` replace the counts.
    """

    def placements(most: int) -> list[int | Sequence[float]]:
        return [knots] if len(knots) else list(range(1, most + 1))

    return [
        [Polynomial(degree) for degree in range(max_degree + 1)],
        [Step(placed) for placed in placements(2 * max_knots)],
        [CubicSpline(placed) for placed in placements(max_knots)],
        [NaturalSpline(placed) for placed in placements(max_knots)],
        [SmoothingSpline(df=df) for df in SMOOTHING_DF],
    ]


def best_and_simplest(
    tried: Sequence[Trial], variance: float, shows_worse: Callable[[Trial, Trial], bool]
) -> tuple[Trial, Trial]:
    """The lowest error, and the fewest df among the candidates that are about as good.

    Those are within one standard error of the lowest. But that standard error is mostly the luck
    of the rows, which all candidates share, so it can hide a clear loss. Hence a paired interval
    must not show a candidate to be worse than the best, nor than the next of its own family. The
    second comparison is the sharper, as two neighbours in a family differ by little else.

    Errors within rounding of each other, or of zero next to the ``variance`` of y, count as equal.
    """
    usable = [trial for trial in tried if not trial.failure]
    if not usable:
        raise ValueError("The squared errors of every curve overflow; give y in larger units.")

    def error(trial: Trial) -> float:
        return float(f"{max(trial.mse, 1e-22 * variance):.10g}")

    def is_beaten(trial: Trial) -> bool:
        following = [t for t in usable if t.family == trial.family and t.df > trial.df][:1]
        return any(error(r) < error(trial) and shows_worse(trial, r) for r in (best, *following))

    best = min(usable, key=lambda trial: (error(trial), trial.df))
    near = [trial for trial in usable if error(trial) <= error(best) + best.se]
    near.sort(key=lambda trial: (trial.df, error(trial)))
    return best, next(trial for trial in near if not is_beaten(trial))


def on_grid(x: Array, folds: Any) -> bool:
    """Whether smoothing splines are cross-validated on rounded x, to keep them quick."""
    return folds != "loo" and len(np.unique(x)) > 2 * GRID


def to_grid(x: Array) -> Array:
    """Each x moved to the nearest of GRID values.

    Half of them are quantiles and half evenly spaced, so that crowds and tails are both served.
    """
    distinct = np.unique(x)
    quantiles = distinct[np.linspace(0, len(distinct) - 1, GRID // 2).round().astype(int)]
    grid = np.union1d(quantiles, np.linspace(distinct[0], distinct[-1], GRID // 2))
    return grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, x)]
