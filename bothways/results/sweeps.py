"""A decomposition at each value of a parameter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways.results import decompositions
from bothways.results.data_decompositions import DataDecomposition, difference, split_note
from bothways.results.decompositions import Decomposition, term_record
from bothways.results.differences import Difference, place_of
from bothways.results.display import Tabular, frame
from bothways.results.estimates import Estimate
from bothways.results.labels import DEGREES_OF_FREEDOM, parameter_label
from bothways.results.sections import Panel, scale_for
from bothways.results.term_panels import (
    Y_LABELS,
    Curve,
    Terms,
    chosen_terms,
    minimum_series,
    term_series,
)
from bothways.spec.inputs import Vector

if TYPE_CHECKING:
    import pandas as pd

TRAINING, BAYES = "training_error", "bayes_error"
_NO_DF = "They need a built-in model that is linear in y, or else a known truth with noise."


@dataclass(frozen=True)
class Training:
    """A model on its own training rows: its ``df``, and its ``exact`` and simulated ``error``."""

    df: float = math.nan
    exact: float = math.nan
    error: Estimate | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Tabular):
    """What ``sweep`` and ``sweep_data`` return: a decomposition at each value of a parameter.

    Attributes:
        parameter: The name of what was varied.
        values: Its values.
        results: The decomposition at each value.
        exact: The closed form at each value, or None where there is none, as on real data.
        training: At each value, the ``df`` and the ``exact`` and simulated training ``error``.
        label: The parameter in words, for a figure's axis.
        model: The name of the model's class, for a legend.
        bayes_error: With a known truth and zero-one loss, the least error rate of any classifier,
            or NaN where it has no closed form. Otherwise None.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x, bw.FixedDesign(range(5)), bw.Normal(sd=1))
        >>> result = bw.sweep(problem, bw.Polynomial(0), "degree", [0, 1], at=2, rng=0)
        >>> [round(exact.variance, 6) for exact in result.exact], result.curve("error").value.shape
        ([0.2, 0.2], (2,))
    """

    parameter: str
    values: tuple[Any, ...]
    results: tuple[Decomposition[Estimate] | DataDecomposition, ...]
    exact: tuple[Decomposition[float] | None, ...]
    training: tuple[Training, ...] = ()
    label: str = ""
    model: str = ""
    bayes_error: float | None = None

    @property
    def terms(self) -> list[str]:
        """The names of the terms that every value has."""
        measured = [result for result in self.results if isinstance(result, DataDecomposition)]
        terms = measured[0].terms if measured else decompositions.TERMS
        common = [name for name in terms if all(name in result.terms for result in measured)]
        return common + [TRAINING] * any(each.error is not None for each in self.training)

    @property
    def df(self) -> Vector:
        """The degrees of freedom at each value, or NaN where they are not known."""
        return np.array([each.df for each in self.training] or [math.nan] * len(self.values))

    @property
    def best(self) -> Any:
        """The value with the lowest estimated error. Being the lowest, that estimate flatters."""
        return self.values[int(np.argmin(self.curve("error").value))]

    def curve(self, term: str) -> Estimate:
        """One term along the sweep, as an Estimate of arrays."""
        if term not in self.terms:
            raise ValueError(f"There is no term {term!r}; choose from {', '.join(self.terms)}.")
        return self._along(term)

    def _along(self, term: str) -> Estimate:
        estimates = [self._found(place, term) for place in range(len(self.values))]
        return Estimate(*np.array([(e.value, e.se, e.low, e.high) for e in estimates]).T)

    def difference(self, first: Any, second: Any) -> Difference:
        """The terms at one of the ``values`` less those at another, paired."""
        places = [place_of(value, self.values, self.parameter) for value in (first, second)]
        one, other = (self.results[place] for place in places)
        names = [f"{self.parameter} = {_shown(self.values[place])}" for place in places]
        if isinstance(one, DataDecomposition) and isinstance(other, DataDecomposition):
            return difference(one, other, *names)
        return Difference(names[0], names[1], **_simulated_gaps(one, other))

    def to_frame(self) -> "pd.DataFrame":
        """One row per value and term, with a column ``exact`` if any value has a closed form."""
        # A parameter that shared a column's name would overwrite it.
        taken = self.parameter in ("term", "value", "se", "low", "high", "exact")
        column = f"parameter_{self.parameter}" if taken else self.parameter
        return frame(
            [
                {
                    column: value,
                    **term_record(name, self._found(place, name)),
                    **({"exact": self._exact(place, name)} if any(self.exact) else {}),
                }
                for place, value in enumerate(self.values)
                for name in self.terms
            ]
        )

    def panel(
        self,
        *,
        terms: Terms = None,
        x: str | None = None,
        training: bool = False,
        minimum: bool = False,
        simulated: bool = True,
    ) -> Panel:
        """The terms against the parameter. ``bw.plot`` describes the options."""
        names = chosen_terms(terms, self.terms, TRAINING, *[BAYES] * (self.bayes_error is not None))
        names += [TRAINING] * (training and TRAINING not in names)
        curves = [self._drawn(name, simulated) for name in names]
        along, label, ticks = self._axis(x)
        loss = getattr(self.results[0], "loss", "squared")
        series = term_series(along, curves, loss, joined=not ticks)
        if minimum:
            _, exact, found = self._drawn("error", simulated)
            error = exact if found is None or not np.isnan(exact).any() else found.value
            series += minimum_series(along, error, dot="error" in names)
        return Panel(
            x_label=label,
            y_label=Y_LABELS[loss],
            series=series,
            x_scale=scale_for(along),
            x_ticks=ticks,
        )

    def _axis(self, x: str | None) -> tuple[Vector, str, list[str]]:
        """The positions of the values, the name of the axis, and names for what are not numbers."""
        if x not in (None, "df", self.parameter):
            raise ValueError(f"x must be 'df', or be left out for {self.parameter}, not {x!r}.")
        if x == "df" != self.parameter:
            if np.isnan(self.df).any():
                raise ValueError(
                    "This sweep does not have the degrees of freedom at every value. "
                    + (_NO_DF if TRAINING in self.terms else "Run it with training=True.")
                )
            return self.df, DEGREES_OF_FREEDOM, []
        label = self.label or parameter_label(self.parameter)
        if all(
            isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
            for value in self.values
        ):
            return np.array(self.values, dtype=float), label, []
        return np.arange(len(self.values), dtype=float), label, list(map(_shown, self.values))

    def _drawn(self, term: str, simulated: bool) -> Curve:
        if term == BAYES:
            if not math.isnan(level := self.bayes_error or 0.0):
                return Curve(term, np.full(len(self.values), level), None)
            return Curve(term, None, self._along(term))
        exact = np.array([self._exact(place, term) for place in range(len(self.values))])
        if simulated and term in self.terms:
            return Curve(term, exact, self.curve(term))
        if not np.isnan(exact).all():
            return Curve(term, exact, None)
        if term in self.terms:
            raise ValueError(f"This sweep has no exact {term} to draw; leave out simulated=False.")
        raise ValueError("This sweep does not have the training error. Run it with training=True.")

    def _found(self, place: int, term: str) -> Any:
        return (
            self.training[place].error if term == TRAINING else getattr(self.results[place], term)
        )

    def _exact(self, place: int, term: str) -> float:
        if term == TRAINING:
            return self.training[place].exact if self.training else math.nan
        return getattr(self.exact[place], term, math.nan)

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        rows = []
        for place, value in enumerate(self.values):
            rows.append([_shown(value), *(str(self._found(place, name)) for name in self.terms)])
            if self.exact[place]:
                exact = (self._exact(place, name) for name in self.terms)
                rows.append(["exact", *("" if math.isnan(e) else f"{e:.4g}" for e in exact)])
        rows += split_note(self.results[0])
        return [self.parameter, *self.terms], rows


def _simulated_gaps(one: Any, other: Any) -> dict[str, Any]:
    """Both saw the same blocks of draws, and the blocks are independent."""
    gaps, by_block = {}, one.by_block - other.by_block
    for name in ("bias2", "variance", "error"):
        ours, theirs = getattr(one, name), getattr(other, name)
        se = Estimate.mean_of(by_block[:, decompositions.TERMS.index(name)]).se
        # Two ways to make one fit differ by rounding, and a wild fit leaves a term unbounded.
        se = max(se, 1e-10 * one.error.value) if math.isfinite(ours.se + theirs.se) else math.inf
        gaps[name] = Estimate.student(ours.value - theirs.value, se, len(by_block) - 1)
    return gaps


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
