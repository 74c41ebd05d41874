"""Choosing a curve in one variable by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways.analysis import curves
from bothways.analysis.encoding import has_text, numeric, require_learnable
from bothways.analysis.fits import Fit, fit
from bothways.analysis.observations import Observations
from bothways.analysis.splits import is_splitter
from bothways.results.data_decompositions import split_note
from bothways.results.display import Tabular, frame, rounded
from bothways.results.sections import Panel, Series
from bothways.results.trials import FAMILIES, Curve, Trial
from bothways.runner import Seed, Stream
from bothways.spec import Polynomial, inputs
from bothways.spec.inputs import Vector
from bothways.spec.models import MAX_DEGREE

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_FOLDS = 10
MAX_KNOTS = 100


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

    chosen: Curve
    best: Curve
    fit: Fit
    candidates: tuple[Trial, ...]
    folds: Any
    copies: int
    blocks: int
    _contest: curves.Contest

    def predict(self, x: Any) -> Vector:
        """The chosen curve at each point of ``x``."""
        return self.fit.predict(x)

    def trial(self, model: Curve) -> Trial:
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

    def standing(self, model: Curve) -> str:
        """Whether ``model`` is "best", "chosen", both or neither."""
        return " and ".join(["best"] * (model == self.best) + ["chosen"] * (model == self.chosen))

    def to_frame(self) -> "pd.DataFrame":
        """One row per candidate."""
        return frame(
            [
                {"model": repr(trial.model)}
                | {name: getattr(trial, name) for name in ("family", "df", "mse", "se")}
                | {"standing": self.standing(trial.model), "failure": trial.failure}
                for trial in self.candidates
            ]
        )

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

    def _families(self) -> list[list[Trial]]:
        usable = [trial for trial in self.candidates if not trial.failure]
        return [
            own for name in FAMILIES.values() if (own := [t for t in usable if t.family == name])
        ]

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        rows = [
            [repr(t.model), f"{t.df:g}", rounded(t.mse, t.se), rounded(t.se, t.se)]
            for t in self.leaders
        ]
        return ["model", "df", "mse", "se", "standing"], [
            *([*row, self.standing(t.model)] for row, t in zip(rows, self.leaders, strict=True)),
            *split_note(self),
        ]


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
    data = Observations.of(x, y, groups, "squared", Polynomial(0), in_blocks=not is_splitter(folds))
    # Dates stay as they are, so that the curve can be asked about others.
    x, y = x if has_text(x) else given[:, 0], data.y
    require_learnable(given, y, data.units)
    if np.ndim(knots) != 1:
        raise TypeError(f"knots is a list of positions, not {knots!r}; max_knots takes a count.")
    families = curves.candidates(
        inputs.whole("max_degree", max_degree, least=1, most=MAX_DEGREE),
        inputs.whole("max_knots", max_knots, least=1, most=MAX_KNOTS),
        inputs.finite("knots", knots).tolist(),
    )
    folds = min(DEFAULT_FOLDS, data.units) if folds is None else folds
    if isinstance(folds, int) and folds > len(y):
        raise ValueError(
            f"Too few rows for {folds} folds: there are {len(y)}. Use fewer folds, or 'loo'."
        )
    contest = curves.Contest.of(families, data, folds, Stream.of(rng), jobs)
    tried, variance = tuple(contest.outcomes), float(y.var() + 1e-8 * y.mean() ** 2)
    best, chosen = curves.best_and_simplest(tried, variance, contest.shows_worse)
    folds = min(folds, data.units) if isinstance(folds, int) else folds
    fitted = fit(chosen.model, x, y)
    return Selection(
        chosen.model, best.model, fitted, tried, folds, data.copies, data.blocks, contest
    )
