"""The built-in models, as descriptions. ``theory`` and ``sims`` each fit them in their own way.

A model holds its parameters and refuses bad ones. It computes nothing that a fit uses, since a
mistake in that would move both sides alike, and they would still agree.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from math import comb, inf
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from bothways import inputs
from bothways.inputs import Flags
from bothways.spec.kinds import Description, store

MAX_DEGREE = 50
MAX_KNOTS = 1000
MAX_RESAMPLES = 10**6
TYPICAL_PENALTIES = (1, 0.01, 0.03, 0.1, 0.3, 3, 10)


class UndeterminedFit(ValueError):
    """The data do not determine the fit: an empty bin, say, or too few distinct x.

    It is a ``ValueError``, and its message names the cause, which may be:

    - an empty bin, tied knots, a knot outside the range of x, or too few distinct x;
    - an x so far from the others that the fit would overflow or lose its digits;
    - equal spreads in components k and k + 1 of ``PrincipalComponents(k)``;
    - too few distinct x in a neighbourhood of ``LocalRegression``.

    Example:
        >>> import bothways as bw
        >>> try:
        ...     bw.fit(bw.Polynomial(2), [1, 1, 2], [3, 4, 5])
        ... except bw.UndeterminedFit:
        ...     print("Two distinct x do not determine a parabola.")
        Two distinct x do not determine a parabola.
    """


class Model(Description, family=True):
    """A built-in model: a frozen dataclass of its parameters, with these facts about its fits."""

    linear = False
    """Its predictions are linear in y, so ``theory`` has its weights."""
    affine = False
    """Its predictions are a + bᵀx, whatever the data."""
    one_feature = False
    cheap = False
    """Fits to many subsets of one data set cost little more than one."""
    random = False
    """Two fits to the same data may differ, as each draws random numbers."""
    local = False
    """``sims`` compares every pair of rows, so large training sets are best fitted singly."""
    standardise: bool | Sequence[bool] = False
    """Which features each fit divides by their sample sd. Once validated, it is true if any is."""

    def __post_init__(self) -> None:
        """Validate the options that several kinds have."""
        if "intercept" in vars(self):
            store(self, "intercept", inputs.flag("intercept", vars(self)["intercept"]))
        if "standardise" in vars(self):
            flags = [inputs.flag("standardise", f) for f in np.array(self.standardise, object).flat]
            # Flags that all agree become one, so that equal models compare equal.
            store(self, "standardise", tuple(flags) if len(set(flags)) > 1 else any(flags))

    def require_rows(self, rows: int, columns: int) -> None:
        """Raise if no data of this shape could be fitted."""

    @classmethod
    def typical(cls, rows: int, columns: int, reach: float) -> dict[str, Sequence[Any]]:
        """Values of each parameter for ``strategies``, on inputs within ``reach`` of a centre."""
        raise TypeError(f"{cls.__name__} names no typical values of its parameters.")

    def replace(self, parameter: str, value: Any) -> Self:
        """A copy with one parameter changed."""
        return replace(self, **{parameter: value})  # type: ignore[type-var]

    def for_features(self, numeric: Flags) -> Self:
        """This model for an encoded table, in which the 0/1 features of labels are not rescaled."""
        if self.standardise is True:
            return self.replace("standardise", numeric)
        if member := getattr(self, "member", None):
            return self.replace("member", member.for_features(numeric))
        return self

    def __repr__(self) -> str:
        """As a user would type it, defaults left out."""
        shown = []
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if value != field.default:
                shown.append(f"{field.name}={_typed(value)}" if field.kw_only else _typed(value))
        return f"{type(self).__name__}({', '.join(shown)})"


def _typed(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_typed, value))}]"
    return f"{value:.12g}" if isinstance(value, float) else repr(value)


class LinearModel(Model, family=True):
    """Minimises RSS + penalty·‖β‖² on the columns of ``basis``, or of x if that is None."""

    linear = True
    cheap: Any = property(lambda self: not self.standardise)
    intercept: bool = True
    basis: "Basis | None" = None
    penalty = property(lambda self: getattr(self, "lam", 0.0))
    affine: Any = property(lambda self: self.basis in (None, Polynomial(0), Polynomial(1)))
    one_feature: Any = property(lambda self: self.basis is not None)


class _Curve(LinearModel, family=True):
    """Pieces of this ``degree`` between ``knots``, which are their own basis."""

    basis: Any = property(lambda self: self)
    one_feature = True
    degree: int
    knots: int | Sequence[float]


@dataclass(frozen=True, repr=False)
class Polynomial(_Curve):
    """Least squares on 1, x, …, x^degree.

    Args:
        degree: The highest power, from 0, which fits the mean, to 50.

    Example:
        >>> import bothways as bw
        >>> bw.fit(bw.Polynomial(2), [0, 1, 2], [1, 4, 9]).coef.round(6).tolist()
        [1.0, 2.0, 1.0]
    """

    degree: int
    knots = ()

    def __post_init__(self) -> None:
        store(self, "degree", inputs.whole("degree", self.degree, least=0, most=MAX_DEGREE))


@dataclass(frozen=True, repr=False)
class LeastSquares(LinearModel):
    """Least squares on the columns of x. A redundant column changes no prediction.

    Args:
        intercept: Whether to fit a constant.

    Notes:
        With a redundant column, ``coef`` has the smallest norm, and a point that breaks the
        relation among the columns is refused. Columns that are collinear to rounding count as
        redundant: about (16 + √n)·ε of their spread, or 2ε of their size, where ε = 2.2·10⁻¹⁶. A
        ridge penalty takes them as given. With more columns than rows, ``fit`` and ``theory`` take
        1,000 columns, and ``Ridge(0)`` takes more.

    Example:
        >>> import bothways as bw
        >>> bw.fit(bw.LeastSquares(), [[0, 0], [1, 0], [0, 1]], [1, 3, 4]).coef.round(6).tolist()
        [1.0, 2.0, 3.0]
    """

    _: KW_ONLY
    intercept: bool = True


@dataclass(frozen=True, repr=False)
class Knotted(_Curve, family=True):
    """A model with interior knots.

    ``knots`` is a list, or a count K: the quantiles 1/(K+1), …, K/(K+1) of the training x, with
    linear interpolation. After validation it is an int or an increasing tuple.
    """

    knots: int | Sequence[float]
    degree = 3

    def __post_init__(self) -> None:
        if isinstance(self.knots, Integral):
            store(self, "knots", inputs.whole("knots", self.knots, least=0, most=MAX_KNOTS))
            return
        knots = inputs.finite("knots", self.knots)
        if knots.ndim != 1:
            raise TypeError(f"knots must be a count or a list of positions, not {self.knots!r}.")
        inputs.whole("the number of knots", len(knots), least=0, most=MAX_KNOTS)
        knots = np.sort(knots)
        if len(repeated := knots[1:][np.diff(knots) == 0]):
            raise ValueError(f"The knot {repeated[0]:g} is listed twice; knots must be distinct.")
        store(self, "knots", tuple(knots.tolist()))


class Step(Knotted):
    """A step function: least squares on 1 and the indicators of the bins [a, b) after the first.

    Args:
        knots: A list of positions, or a count K for the quantiles 1/(K+1), …, K/(K+1) of the
            training x.

    Example:
        >>> import bothways as bw
        >>> bw.fit(bw.Step([2]), [0, 1, 2, 3], [1, 3, 6, 8]).predict([1.9, 2]).round(6).tolist()
        [2.0, 7.0]
    """

    degree = 0


class CubicSpline(Knotted):
    """Least squares on 1, x, x², x³ and (x − knot)³₊; the end cubics continue past the data.

    Args:
        knots: A list of positions, or a count K for the quantiles 1/(K+1), …, K/(K+1) of the
            training x.

    Example:
        >>> import bothways as bw
        >>> round(bw.theory.degrees_of_freedom(bw.CubicSpline(2), range(20)), 6)
        6.0
    """


class NaturalSpline(Knotted):
    """A cubic spline that is linear beyond the smallest and the largest training x.

    With t₁ … t_K the knots and those two ends, and d_k = ((x − t_k)³₊ − (x − t_K)³₊)/(t_K − t_k),
    its textbook basis is 1, x and d_k − d_(K−1) for k ≤ K − 2.

    Args:
        knots: A list of positions, or a count K for the quantiles 1/(K+1), …, K/(K+1) of the
            training x.

    Example:
        >>> import bothways as bw
        >>> round(bw.theory.degrees_of_freedom(bw.NaturalSpline(2), range(20)), 6)
        4.0
    """


Basis: TypeAlias = Polynomial | Step | CubicSpline | NaturalSpline


@dataclass(frozen=True, repr=False)
class Ridge(LinearModel):
    """Minimises RSS + lam·‖β‖², which shrinks every coefficient towards 0.

    By default the features are not rescaled, and it is scikit-learn's ``Ridge(alpha=lam)``. A
    penalty from ``tune_ridge`` is for ``standardise=True``.

    Args:
        lam: The penalty. At 0 the fit is the least-squares one of smallest norm.
        intercept: Whether to fit a constant, which is not penalised.
        basis: A ``Polynomial``, ``Step``, ``CubicSpline`` or ``NaturalSpline``, whose textbook
            basis, less its constant, gives the features. By default they are the columns of x.
        standardise: Whether each fit first divides every feature by its sample standard deviation
            in that fit's training rows. It may also be a list with True or False for each column.
            Coefficients are always in the units of x.

    Notes:
        ``standardise`` uses the divisor n − 1, and no held-out row enters it. It leaves a constant
        feature as it is, and also the 0/1 features that are made from a text column. With a
        ``basis``, its columns are the features. Without an intercept they are scaled but not
        centred. The same holds for ``Lasso`` and ``PrincipalComponents``.

        With a ``basis``, the penalty settles the fit for an empty bin, which gets the intercept, or
        for a knot outside x. Tied knots, and a natural spline's outside knots, are still errors. A
        coefficient is accurate relative to the largest, so one below 10⁻¹⁶ of that may have no
        correct digit.

    Example:
        >>> import bothways as bw
        >>> bw.fit(bw.Ridge(2), [-1, 0, 1], [3, 5, 7]).coef.round(6).tolist()
        [5.0, 1.0]
    """

    lam: float
    _: KW_ONLY
    intercept: bool = True
    basis: Basis | None = None
    standardise: bool | Sequence[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        store(self, "lam", inputs.real("lam", self.lam, least=0))
        if not isinstance(self.basis, Basis | None):
            raise TypeError(
                "basis must be a Polynomial, Step, CubicSpline or NaturalSpline, "
                f"not {self.basis!r}."
            )


@dataclass(frozen=True, repr=False)
class _Penalised(Model, family=True):
    lam: float
    _: KW_ONLY
    intercept: bool = True
    affine = True

    def __post_init__(self) -> None:
        store(self, "lam", inputs.real("lam", self.lam, least=0))
        super().__post_init__()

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

    Notes:
        A solution is accepted only if it meets the optimality conditions to 10⁻¹⁰, with the columns
        and the response scaled to length 1. Otherwise the fit is an error. Any design will do, even
        one with more columns than rows. Where several solutions are equally good, as with a
        duplicated column, one of them is taken. They agree at the training rows, but a test point
        at which the copies differ sees the choice. ``theory`` is exact on orthogonal columns with
        Gaussian noise, as it is for ``HardThreshold``.

    Example:
        >>> import bothways as bw
        >>> x = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> bw.fit(bw.Lasso(2), x, [5.2, 4.8, 1.2, 0.8]).coef.round(6).tolist()
        [3.0, 1.5, 0.0]
    """

    _: KW_ONLY
    standardise: bool | Sequence[bool] = False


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
        super().__post_init__()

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

    Notes:
        The search is by branch and bound, and one fit is refused after a few seconds' work. That
        allows 100 features where only about three are chosen. A fixed orthogonal design of over 15
        columns is split into one choice for each column, which gives the same answer. Of equally
        good subsets, one is taken.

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


@dataclass(frozen=True, repr=False)
class SmoothingSpline(Model):
    """The curve that minimises RSS + lam·∫f″². It is linear beyond the training range.

    Args:
        lam: The penalty, above 0, in the units of x.
        df: In place of ``lam``, the degrees of freedom that the penalty should give. The least is
            2, which is the least-squares line.

    Example:
        >>> import bothways as bw
        >>> round(bw.theory.degrees_of_freedom(bw.SmoothingSpline(df=4), range(20)), 6)
        4.0
    """

    lam: float | None = None
    _: KW_ONLY
    df: float | None = None
    linear = one_feature = True

    def __post_init__(self) -> None:
        if (self.lam is None) == (self.df is None):
            raise TypeError("SmoothingSpline takes exactly one of lam and df.")
        if self.df is None:
            store(self, "lam", inputs.real("lam", self.lam, above=0))
        else:
            store(self, "df", inputs.real("df (2 is a straight line)", self.df, least=2))

    def replace(self, parameter: str, value: Any) -> Self:
        """Its two parameters are alternatives."""
        return type(self)(**{parameter: value})


@dataclass(frozen=True, repr=False)
class NearestNeighbors(Model):
    """The mean response of the k rows nearest in Euclidean distance.

    Rows tied at the k-th distance share the remaining weight equally, so row order never matters.
    Distances that differ only by the rounding of x, as on a grid of tenths, are tied.

    Args:
        k: The number of neighbours.

    Example:
        >>> import bothways as bw
        >>> bw.fit(bw.NearestNeighbors(2), [0, 1, 5], [2, 4, 9]).predict([0.2]).tolist()
        [3.0]
    """

    k: int
    linear = local = True

    def __post_init__(self) -> None:
        store(self, "k", inputs.whole("k", self.k, least=1))

    def require_rows(self, rows: int, columns: int) -> None:
        if self.k > rows:
            raise UndeterminedFit(f"{self!r} needs {self.k} rows, but there are {rows}; lower k.")

    @classmethod
    def typical(cls, rows: int, columns: int, reach: float) -> dict[str, Sequence[Any]]:
        return {"k": range(1, rows)}


@dataclass(frozen=True, repr=False)
class LocalRegression(Model):
    """At each point, a polynomial fitted to the nearest rows with tricube weights, as in loess.

    A row at Euclidean distance r has the weight (1 − (r/h)³)³, where h is the distance to the
    ⌊span·n⌋-th nearest of the n rows. Features are not rescaled.

    Args:
        span: The share of the rows in each neighbourhood, above 0 and at most 1.
        degree: 0 for a local mean, 1 for a local line, or 2 for a local quadratic.

    Example:
        >>> import bothways as bw
        >>> from bothways import theory
        >>> round(theory.degrees_of_freedom(bw.LocalRegression(0.5), range(40)), 2)
        4.25
    """

    span: float
    _: KW_ONLY
    degree: int = 1
    linear = local = True

    def __post_init__(self) -> None:
        store(self, "span", inputs.real("span", self.span, above=0))
        store(self, "degree", inputs.whole("degree", self.degree, least=0, most=2))
        if self.span > 1:
            raise ValueError(f"span is a share of the rows, so at most 1, not {self.span:g}.")

    def require_rows(self, rows: int, columns: int) -> None:
        if (held := int(self.span * rows + 1e-9)) < self.degree + 2:
            raise UndeterminedFit(
                f"{self!r} needs {self.degree + 2} rows in a neighbourhood, but its span holds "
                f"{held} of the {rows:,}; raise span."
            )

    @classmethod
    def typical(cls, rows: int, columns: int, reach: float) -> dict[str, Sequence[Any]]:
        degrees = [d for d in (1, 0, 2) if comb(columns + d, d) + 3 <= 0.7 * (rows - 1)]
        return {"span": [1, 0.7, 0.85], "degree": degrees or [0]}


@dataclass(frozen=True, repr=False)
class KernelRidge(Model):
    """Ridge with a kernel: it predicts k(x)ᵀ(K + lam·I)⁻¹y, with no intercept.

    Args:
        lam: The penalty, above 0.
        length_scale: The unit in which the Euclidean distance r between two rows is measured.
        kernel: "gaussian" for exp(−r²/2), or "exponential" for exp(−r).

    Example:
        >>> import bothways as bw
        >>> bw.fit(bw.KernelRidge(1), [0, 100], [4, 8]).predict([0]).round(6).tolist()
        [2.0]
    """

    lam: float
    _: KW_ONLY
    length_scale: float = 1.0
    kernel: Literal["gaussian", "exponential"] = "gaussian"
    linear = True

    def __post_init__(self) -> None:
        store(self, "lam", inputs.real("lam", self.lam, above=0))
        store(self, "length_scale", inputs.real("length_scale", self.length_scale, above=0))
        if self.kernel not in ("gaussian", "exponential"):
            raise ValueError(f"kernel must be 'gaussian' or 'exponential', not {self.kernel!r}.")

    @classmethod
    def typical(cls, rows: int, columns: int, reach: float) -> dict[str, Sequence[Any]]:
        scales, kernels = [s * reach for s in (1, 0.3, 0.5, 2, 3)], ["gaussian", "exponential"]
        return {"lam": TYPICAL_PENALTIES, "length_scale": scales, "kernel": kernels}


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Model):
    """The average of ``member`` fitted to each of some fixed subsets of the training rows.

    Args:
        member: A built-in model. If it is linear in y, so is the ensemble.
        subsets: Row positions, shaped (members, rows in each). ``Bagged`` draws them at random.

    Example:
        >>> import bothways as bw
        >>> ensemble = bw.Ensemble(bw.Polynomial(0), [[0, 1], [1, 2]])
        >>> bw.theory.weights(ensemble, [1, 2, 3], at=0).round(6).tolist()
        [[0.25, 0.5, 0.25]]
    """

    member: Model
    subsets: Any
    linear = True

    def __post_init__(self) -> None:
        _require_member(self.member)
        rows = np.asarray(self.subsets)
        if rows.ndim != 2 or rows.size == 0 or rows.dtype.kind not in "iu" or rows.min() < 0:
            raise ValueError("subsets must be row positions, shaped (members, rows in each).")
        store(self, "subsets", inputs.frozen(rows.astype(np.intp)))
        vars(self).update(linear=self.member.linear, affine=self.member.affine)

    def require_rows(self, rows: int, columns: int) -> None:
        if self.subsets.max() >= rows:
            raise ValueError(f"subsets names row {self.subsets.max()}, but there are {rows} rows.")
        require_shape(self.member, self.subsets.shape[1], columns)

    def __repr__(self) -> str:
        members, rows = self.subsets.shape
        return f"Ensemble({self.member!r}, {members} subsets of {rows} rows)"


@dataclass(frozen=True, repr=False)
class Bagged(Model):
    """The average of ``member`` fitted to bootstrap resamples: rows drawn with replacement.

    In a simulation every fit draws resamples of its own, so the variance includes their effect.
    ``fit`` always draws the same ones. To bag any other estimator, use scikit-learn's
    ``BaggingRegressor``.

    Args:
        member: A built-in model. ``NearestNeighbors(1)`` has a closed form on a fixed design.
        members: The number of resamples. For ``NearestNeighbors(1)`` it may be ``math.inf``,
            which is a linear smoother that ``theory`` and ``fit`` take, and ``sims`` does not.
        size: The rows in each resample, by default as many as there are.

    Example:
        >>> import math
        >>> import bothways as bw
        >>> bagged = bw.Bagged(bw.NearestNeighbors(1), math.inf)
        >>> bw.theory.weights(bagged, [0, 1], at=0).tolist()
        [[0.75, 0.25]]
    """

    member: Model
    members: Any
    _: KW_ONLY
    size: int | None = None
    random = local = True

    def __post_init__(self) -> None:
        _require_member(self.member)
        if isinstance(self.member, Ensemble):
            raise TypeError("An Ensemble names fixed rows, which a resample would renumber.")
        if self.size is not None:
            store(self, "size", inputs.whole("size", self.size, least=1, most=MAX_RESAMPLES))
        if self.members == inf and self.member == NearestNeighbors(1):
            vars(self).update(linear=True, random=False)
        else:
            members = inputs.whole("members", self.members, least=1, most=MAX_RESAMPLES)
            store(self, "members", members)

    def require_rows(self, rows: int, columns: int) -> None:
        require_shape(self.member, self.size or rows, columns)

    @classmethod
    def typical(cls, rows: int, columns: int, reach: float) -> dict[str, Sequence[Any]]:
        sizes = [None, max(rows // 2, 1)]
        return {"member": [NearestNeighbors(1)], "members": [2, 1, 5], "size": sizes}


def _require_member(member: Any) -> None:
    if not isinstance(member, Model):
        raise TypeError(
            f"member must be a built-in model, not {member!r}; scikit-learn's BaggingRegressor "
            "takes any estimator."
        )
    if member.random:
        raise TypeError(f"{member!r} draws its own rows, so it cannot be a member.")


def is_smoother(model: Any) -> bool:
    """Whether ``model`` is a user's linear smoother, with ``weights(x, at)``.

    A scikit-learn estimator is not, whatever its parameters are called.
    """
    return callable(getattr(model, "weights", None)) and not hasattr(model, "get_params")


def require_shape(model: Model, rows: int, columns: int) -> None:
    """Refuse a model that cannot be fitted to any data of this shape."""
    if model.one_feature and columns != 1:
        raise ValueError(
            f"{model!r} takes one feature, but x has {columns}; "
            "LeastSquares and Ridge take several."
        )
    if isinstance(flags := model.standardise, tuple) and len(flags) != columns:
        raise ValueError(f"standardise has {len(flags)} values, but x has {columns} column(s).")
    model.require_rows(rows, columns)
