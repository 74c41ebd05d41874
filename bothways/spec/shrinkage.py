"""The models that fit a plane through some of the features, or some of their directions."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from bothways import inputs
from bothways.spec.kinds import store
from bothways.spec.models import TYPICAL_PENALTIES, Model, UndeterminedFit, store_standardise


@dataclass(frozen=True, repr=False)
class _Penalised(Model, family=True):
    lam: float
    _: KW_ONLY
    intercept: bool = True
    affine = True

    def __post_init__(self) -> None:
        store(self, "lam", inputs.real("lam", self.lam, least=0))
        store(self, "intercept", inputs.flag("intercept", self.intercept))

    @classmethod
    def typical(cls, rows: int, columns: int, reach: float) -> dict[str, Sequence[Any]]:
        return {"lam": TYPICAL_PENALTIES, "intercept": [True, False]}


@dataclass(frozen=True, repr=False)
class Lasso(_Penalised):
    """Minimises RSS/2 + lam·‖β‖₁, which sets some coefficients to exactly 0.

    By default the features are not rescaled, and on n rows it is scikit-learn's
    ``Lasso(alpha=lam / n)``.

    Args:
        lam: The penalty. At 0 the fit is least squares.
        intercept: Whether to fit a constant, which is not penalised.
        standardise: Whether each fit first divides every feature by its sample standard deviation
            in that fit's training rows. It may also be a list with True or False for each column.
            Coefficients are always in the units of x.

    Example:
        >>> import bothways as bw
        >>> x = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> bw.fit(bw.Lasso(2), x, [5.2, 4.8, 1.2, 0.8]).coef.round(6).tolist()
        [3.0, 1.5, 0.0]
    """

    _: KW_ONLY
    standardise: bool | Sequence[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        store_standardise(self)


class HardThreshold(_Penalised):
    """Minimises RSS/2 + (lam²/2)·‖β‖₀, where ‖β‖₀ counts the coefficients that are not 0.

    So a column is used if it lowers the RSS by more than lam². The search over subsets is exact.
    It suits up to about 25 features, or any number of orthogonal ones.

    Args:
        lam: The threshold, in the units of y. At 0 the fit is least squares.
        intercept: Whether to fit a constant, which is not penalised.

    Example:
        >>> import bothways as bw
        >>> x = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> bw.fit(bw.HardThreshold(1), x, [5.2, 4.8, 1.2, 0.8]).coef.round(6).tolist()
        [3.0, 2.0, 0.0]
    """


@dataclass(frozen=True, repr=False)
class _Counted(Model, family=True):
    k: int
    _: KW_ONLY
    intercept: bool = True
    affine = True

    def __post_init__(self) -> None:
        store(self, "k", inputs.whole("k", self.k, least=0))
        store(self, "intercept", inputs.flag("intercept", self.intercept))

    def require_rows(self, rows: int, columns: int) -> None:
        if self.k > columns:
            raise ValueError(f"{self!r} needs {self.k} features, but x has {columns}; lower k.")
        if rows < (needed := self.k + self.intercept):
            raise UndeterminedFit(f"{self!r} needs {needed} rows, but there are {rows}; lower k.")

    @classmethod
    def typical(cls, rows: int, columns: int, reach: float) -> dict[str, Sequence[Any]]:
        return {"k": range(max(min(columns, rows - 3), 0), -1, -1)}


class BestSubset(_Counted):
    """Least squares on the k columns that leave the least RSS.

    The search is exact, and suits up to about 25 features, or more where k is small. There is no
    closed form, so it is only simulated.

    Args:
        k: How many columns to use, from 0 to all of them. The intercept is not counted.
        intercept: Whether to fit a constant.

    Example:
        >>> import bothways as bw
        >>> x = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> bw.fit(bw.BestSubset(1), x, [5.2, 4.8, 1.2, 0.8]).coef.round(6).tolist()
        [3.0, 2.0, 0.0]
    """

    def require_rows(self, rows: int, columns: int) -> None:
        super().require_rows(rows, columns)
        if rows == self.k + self.intercept and 0 < self.k < columns:
            raise UndeterminedFit(
                f"Any {self.k} columns fit {rows} rows exactly, so none are the best; lower k."
            )


@dataclass(frozen=True, repr=False)
class PrincipalComponents(_Counted):
    """Least squares on the k directions in which the training inputs vary most.

    The directions do not depend on y, so the fit is a linear smoother.

    Args:
        k: How many directions to use, from 0 to the number of features.
        intercept: Whether to centre the features and fit a constant.
        standardise: Whether each fit first divides every feature by its sample standard deviation
            in that fit's training rows. It may also be a list with True or False for each column.
            Coefficients are always in the units of x.

    Example:
        >>> import bothways as bw
        >>> x = [[3, 1], [3, -1], [-3, 1], [-3, -1]]
        >>> round(bw.fit(bw.PrincipalComponents(1), x, [4, 2, -2, -4]).predict([6, 5])[0].item(), 6)
        6.0
    """

    _: KW_ONLY
    standardise: bool | Sequence[bool] = False
    linear = True
    basis, penalty = None, 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        store_standardise(self)
