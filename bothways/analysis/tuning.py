"""Choosing ridge's penalty by leave-one-out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bothways import theory
from bothways.analysis.encoding import Encoding, require_learnable
from bothways.analysis.fold_differences import fold_se
from bothways.analysis.observations import Units
from bothways.analysis.time_series import dates_of
from bothways.results.data_decompositions import split_note
from bothways.results.display import Tabular, rounded
from bothways.results.paths import path_panel
from bothways.results.sections import Panel, Series
from bothways.runner import one_thread
from bothways.spec import Ridge, inputs
from bothways.spec.inputs import Flags, Indices, Matrix, Vector
from bothways.theory import RidgePath, standardised

PENALTIES = 50
MAX_PENALTIES = 1000


@dataclass(frozen=True, repr=False, eq=False)
class RidgeTuning(Tabular):
    """What ``tune_ridge`` returns. It prints each rule's penalty, and plots the errors.

    Attributes:
        path: The df, leave-one-out error, GCV and coefficients at every penalty. These
            coefficients are for the centred features, as they were penalised.
        scaled: Which features were standardised.
        mean_mse: The leave-one-out error of predicting the mean.
        copies: How many rows repeat another, and were left out with it.
        blocks: For a time series, the blocks of time that were left out in turn; otherwise 0.

    Example:
        >>> import bothways as bw
        >>> result = bw.tune_ridge([-2, -1, 0, 1, 2], [-4, -2, 0, 2, 4], [10], standardise=False)
        >>> result.coef.round(6).tolist(), result.predict([3]).round(6).tolist()
        ([0.0, 1.0], [3.0])
    """

    path: RidgePath
    scaled: Flags
    mean_mse: float
    copies: int
    blocks: int
    _worse: Flags
    _encoding: Encoding
    _origin: Vector
    _middle: Vector
    _scale: Vector

    @property
    def places(self) -> dict[str, int]:
        """Where along the path each rule falls: "best", "one_se" and "gcv".

        "one_se" is the largest penalty that is within one standard error of the best, and that a
        paired interval does not show to be worse.
        """
        path = self.path
        best = int(path.loo_mse.argmin())
        near = np.flatnonzero(
            (path.loo_mse <= path.loo_mse[best] + path.loo_se[best]) & ~self._worse
        )
        return {"best": best, "one_se": int(near.max(initial=best)), "gcv": int(path.gcv.argmin())}

    @property
    def chosen(self) -> float:
        """The penalty with the lowest leave-one-out error."""
        return float(self.path.lams[self.places["best"]])

    @property
    def coef(self) -> Vector:
        """At the chosen penalty, in the units of X, intercept first."""
        return self.coef_at(self.places["best"])

    @property
    def coef_names(self) -> list[str]:
        return ["(intercept)", *self._encoding.names]

    def coef_at(self, place: int) -> Vector:
        """As ``coef``, at that place along the path."""
        slopes = self.path.coef[place, 1:] / self._scale
        return np.r_[self.path.coef[place, 0] - (self._origin + self._middle) @ slopes, slopes]

    def predict(self, X: Any) -> Vector:
        """One prediction per row, at the chosen penalty. A frame's columns match by name."""
        coef = self.path.coef[self.places["best"]]
        return coef[0] + (self._encoding(X) - self._origin - self._middle) / self._scale @ coef[1:]

    def to_frame(self) -> pd.DataFrame:
        """One row per penalty."""
        table = self.path.to_frame().rename(columns={"lams": "lam"})
        return table.assign(chosen=table["lam"] == self.chosen)

    def panel(self, path: bool = False, x: str | None = None) -> Panel:
        """Leave-one-out error and GCV against the penalty, or else the coefficients' ``path``."""
        lams, mse, se = self.path.lams, self.path.loo_mse, self.path.loo_se
        if path:
            slopes, names = self.path.coef[:, 1:], self._encoding.names
            return path_panel(lams, slopes, names, self.path.df, x=x, chosen=self.chosen)
        if x is not None:
            raise ValueError("x is the axis of the coefficients' path; give path=True too.")
        series = [
            Series(role="band", x=lams, low=mse - se, high=mse + se, label="± 1 standard error"),
            Series(role="fit", x=lams, y=mse, label="Leave-one-out"),
            Series(role="limit", x=lams, y=self.path.gcv, label="GCV", group=1),
            Series(role="mark", x=[self.chosen], label="Chosen"),
        ]
        return Panel(
            x_label="Penalty λ",
            y_label="Mean squared error",
            x_scale="log" if len(lams) > 1 else "linear",
            series=series[len(lams) == 1 :],
        )

    def __repr__(self) -> str:
        scaling = (
            "\nThe penalties are for standardised columns: fit the chosen one as "
            f"{Ridge(float(f'{self.chosen:.4g}'), standardise=True)!r}."
        )
        return super().__repr__() + scaling * bool(self.scaled.any())

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        path, rules = self.path, ["lowest leave-one-out, chosen", "one standard error", "GCV"]
        return ["rule", "lam", "df", "loo_mse", "loo_se", "gcv"], [
            [rule, f"{path.lams[i]:.4g}", f"{path.df[i]:.3g}"]
            + [rounded(error[i], path.loo_se[i]) for error in (path.loo_mse, path.loo_se, path.gcv)]
            for rule, i in zip(rules, self.places.values(), strict=True)
        ] + split_note(self)


def tune_ridge(
    X: Any, y: Any, lams: Any = (), *, standardise: bool = True, groups: Any = None
) -> RidgeTuning:
    """Choose the penalty of ridge regression by exact leave-one-out.

    Args:
        X: An array or a data frame. Each label of a text, categorical or Boolean column gets a
            0/1 feature, which is not rescaled.
        y: The response. Rows match by position.
        lams: The penalties to try. By default there are 50, from nearly least squares to
            nearly the mean.
        standardise: Whether each fit divides the numeric columns by their standard deviation
            in its own training rows.
        groups: A label for each row. Rows with one label are held out together, as tied rows are.
            Without groups, a time series is held out in blocks of time.

    Returns:
        A ``RidgeTuning``, whose ``chosen`` is the penalty with the lowest leave-one-out error.
        Unless ``standardise`` is False, it is the penalty for ``Ridge(chosen, standardise=True)``.

    Example:
        >>> import pandas as pd
        >>> import bothways as bw
        >>> X = pd.DataFrame({"size": [1, 2, 3, 4, 5, 6], "town": list("ababab")})
        >>> result = bw.tune_ridge(X, [2.1, 5.9, 6.2, 9.8, 10.1, 14.2], lams=[0.01, 1, 100])
        >>> result.chosen, result.coef_names
        (0.01, ['(intercept)', 'size', 'town: a', 'town: b'])
    """
    given = np.unique(inputs.finite("lams", lams))
    inputs.whole("The number of penalties", len(given), least=0, most=MAX_PENALTIES)
    inputs.real("Each penalty", given.min(initial=1), above=0)
    encoding = Encoding.of(X)
    every = encoding(X)
    dates, y = dates_of(y), inputs.response("y", y, len(every))
    units = Units.found(X, y, groups, dates)
    require_learnable(every, y, units.units)
    # Far from zero a mean is rounded, whereas a difference of two rows is exact.
    origin, x = every[0].copy(), every - every[0]
    scaled, middle, unit_of = encoding.numeric & bool(standardise), x.mean(axis=0), units.unit_of
    scale = standardised.scales(x, scaled)
    z = (x - middle) / scale
    with one_thread():
        path = theory.ridge_path(z, y, given if len(given) else _penalties(z))
        mse, se, worse = _errors(
            standardised.leave_one_out(x, y, scaled, path.lams, unit_of), unit_of
        )
    if scaled.any() or units.groups is not None:
        path = replace(path, loo_mse=mse, loo_se=se)
    centred = y - y.mean()
    others = -np.bincount(unit_of, centred) / (len(y) - np.bincount(unit_of))
    of_mean = float(np.mean((centred - others[unit_of]) ** 2))
    return RidgeTuning(
        path, scaled, of_mean, units.copies, units.blocks, worse, encoding, origin, middle, scale
    )


def _errors(residuals: Iterable[Vector], unit_of: Indices) -> tuple[Vector, Vector, Flags]:
    """Each penalty's error, its standard error, and whether it is worse than the lowest before it.

    That is judged by a paired 95% t interval over the units that were left out.
    """
    sizes, rows, lowest = np.bincount(unit_of), [], None
    for each in residuals:
        errors = np.bincount(unit_of, each**2) / sizes
        lowest = errors if lowest is None or sizes @ errors < sizes @ lowest else lowest
        reach = stdtrit(len(sizes) - 1, 0.975) * fold_se(errors - lowest, sizes, 1)
        excess = np.average(errors - lowest, weights=sizes)
        rows.append((np.mean(each**2), fold_se(errors, sizes, 1), excess - reach))
    mse, se, low = np.array(rows).T
    return mse, se, low > 0


def _penalties(z: Matrix) -> Vector:
    d = standardised.directions(z)[1]
    return np.geomspace(max(1e-3 * d[-1] ** 2, 1e-24 * d[0] ** 2), 1e3 * d[0] ** 2, PENALTIES)
