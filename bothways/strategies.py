"""Hypothesis strategies for regression problems.

Every example is valid by construction, so none has to be filtered or assumed away. A matrix is
drawn by its shape, spectrum and seed: drawn entry by entry, most would be rank-deficient.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from bothways import spec
from bothways.inputs import Array, Matrix, Vector, as_matrix
from bothways.spec import Design, FixedDesign, GaussianDesign, Model, Noise, Problem, UniformDesign

__all__ = [
    "EXACT_KINDS",
    "KINDS",
    "LINEAR_KINDS",
    "Curve",
    "cases",
    "covariances",
    "designs",
    "fixed_designs",
    "gaussian_designs",
    "knots",
    "matrices",
    "models",
    "noises",
    "orthogonal_designs",
    "points",
    "problems",
    "truths",
    "uniform_designs",
]

KINDS: tuple[type[Model], ...] = tuple(
    kind
    for kind in vars(spec).values()
    if isinstance(kind, type) and issubclass(kind, Model) and kind._kind is kind
)
"""Every built-in model. Parametrise a test over these to be sure that each is drawn."""

EXACT_KINDS = tuple(kind for kind in KINDS if kind.linear)
"""The models that are linear in y, which ``theory`` solves on any fixed design."""

LINEAR_KINDS = tuple(kind for kind in KINDS if issubclass(kind, spec.LinearModel))
"""Least squares and ridge, on features or on a basis."""

_seeds = st.integers(0, 2**32 - 1)


def _tenths(low: float, high: float) -> st.SearchStrategy[float]:
    """Round numbers read well in a failure, and are never subnormal."""
    return st.integers(round(10 * low), round(10 * high)).map(lambda tenths: tenths / 10)


def _magnitudes(low: float, high: float) -> st.SearchStrategy[float]:
    """Numbers of two digits, evenly spaced in their logarithm."""
    return _tenths(np.log10(low), np.log10(high)).map(lambda power: float(f"{10**power:.2g}"))


@st.composite
def matrices(
    draw: st.DrawFn,
    rows: int | tuple[int, int] = (2, 12),
    columns: int | tuple[int, int] = (1, 6),
    *,
    max_condition: float = 1e3,
    rank_deficient: bool = False,
) -> Matrix:
    """U·diag(d)·Vᵀ with random orthonormal U and V, and singular values d that fall from 1.

    Args:
        rows: A number, or the least and the most.
        columns: Likewise.
        max_condition: The greatest ratio of two singular values that are not 0.
        rank_deficient: Whether at least one singular value is 0.

    Returns:
        A strategy of arrays.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.matrices(4, 2))
        ... def test(matrix):
        ...     assert matrix.shape == (4, 2)
        >>> test()
    """
    n, p = (draw(st.integers(*s)) if isinstance(s, tuple) else s for s in (rows, columns))
    side = min(n, p)
    rank = draw(st.integers(min(1, side - 1), side - 1)) if rank_deficient else side
    powers = draw(st.lists(_tenths(0, 1), min_size=rank, max_size=rank))
    spectrum = max_condition ** -(np.array(powers) - min(powers, default=0))
    rng = np.random.default_rng(draw(_seeds))
    left, right = (np.linalg.qr(rng.standard_normal((size, side))).Q[:, :rank] for size in (n, p))
    return left * spectrum @ right.T


@st.composite
def covariances(draw: st.DrawFn, size: int, *, max_condition: float = 100) -> Matrix:
    """Symmetric positive-definite matrices.

    Args:
        size: The number of rows and of columns.
        max_condition: The greatest ratio of two eigenvalues.

    Returns:
        A strategy of arrays.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.covariances(3))
        ... def test(matrix):
        ...     assert (matrix.diagonal() > 0).all()
        >>> test()
    """
    root = draw(matrices(size, size, max_condition=max_condition**0.5))
    return root @ root.T


@st.composite
def fixed_designs(
    draw: st.DrawFn, rows: tuple[int, int] = (10, 24), columns: tuple[int, int] = (1, 1)
) -> FixedDesign:
    """Given inputs. One feature is unevenly spaced, distinct and shuffled; several have full rank.

    Args:
        rows: The least and the most rows.
        columns: The least and the most features.

    Returns:
        A strategy of ``FixedDesign``.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.fixed_designs())
        ... def test(design):
        ...     assert len(set(design.x)) == design.n
        >>> test()
    """
    n, p = draw(st.integers(*rows)), draw(st.integers(*columns))
    if p > 1:
        return FixedDesign(draw(matrices(n, p, max_condition=30)) * np.sqrt(n))
    rng = np.random.default_rng(draw(_seeds))
    unit = np.cumsum(1 + draw(_tenths(0, 4)) * rng.random(n))
    centred = rng.permutation(2 * (unit - unit[0]) / (np.ptp(unit) or 1) - 1)
    return FixedDesign(draw(_magnitudes(0.1, 10)) * (centred + draw(_tenths(-3, 3))))


@st.composite
def uniform_designs(draw: st.DrawFn, rows: tuple[int, int] = (20, 60)) -> UniformDesign:
    """Uniform designs of one feature, on intervals from 0.1 to 10 long.

    Args:
        rows: The least and the most rows.

    Returns:
        A strategy of ``UniformDesign``.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.uniform_designs())
        ... def test(design):
        ...     assert design.low < design.high
        >>> test()
    """
    low = draw(_tenths(-5, 5))
    return UniformDesign(low, low + draw(_magnitudes(0.1, 10)), n=draw(st.integers(*rows)))


@st.composite
def gaussian_designs(
    draw: st.DrawFn, rows: tuple[int, int] = (20, 40), columns: tuple[int, int] = (1, 4)
) -> GaussianDesign:
    """Gaussian designs, with independent or correlated features.

    Args:
        rows: The least and the most rows.
        columns: The least and the most features.

    Returns:
        A strategy of ``GaussianDesign``.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.gaussian_designs(columns=(2, 3)))
        ... def test(design):
        ...     assert 2 <= design.p <= 3
        >>> test()
    """
    p = draw(st.integers(*columns))
    return GaussianDesign(n=draw(st.integers(*rows)), p=p, cov=draw(st.none() | covariances(p)))


@st.composite
def orthogonal_designs(
    draw: st.DrawFn, rows: tuple[int, int] = (8, 16), columns: tuple[int, int] = (1, 5)
) -> FixedDesign:
    """Centred, orthogonal columns of unequal lengths, on which the lasso has a closed form.

    Args:
        rows: The least and the most rows.
        columns: The least and the most features. There are always fewer than rows.

    Returns:
        A strategy of ``FixedDesign``.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.orthogonal_designs(columns=(2, 2)))
        ... def test(design):
        ...     assert abs(design.x[:, 0] @ design.x[:, 1]) < 1e-12
        >>> test()
    """
    n, rng = draw(st.integers(*rows)), np.random.default_rng(draw(_seeds))
    p = min(draw(st.integers(*columns)), n - 1)
    unit = np.linalg.qr(np.c_[np.ones(n), rng.standard_normal((n, p))]).Q[:, 1:]
    return FixedDesign(unit * rng.uniform(1, 2, p))


def designs() -> st.SearchStrategy[Design]:
    """Fixed designs of one feature or several, and uniform and Gaussian ones.

    Returns:
        A strategy of designs.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.designs())
        ... def test(design):
        ...     assert design.n > design.p
        >>> test()
    """
    return fixed_designs() | fixed_designs(columns=(2, 5)) | uniform_designs() | gaussian_designs()


@dataclass(frozen=True)
class Curve:
    """The truth level + slope·u + bend·u² + wave·sin 3u + kink·|u|, which prints its parameters.

    Args:
        centre: The x at which u is 0.
        direction: The gradient of u = (x − centre)·direction.
        level: The value at the centre.
        slope: The coefficient of u, as ``bend``, ``wave`` and ``kink`` are of their terms.

    Example:
        >>> import bothways as bw
        >>> bw.strategies.Curve((0,), (1,), level=1, slope=2, bend=1)([0, 3]).tolist()
        [1.0, 16.0]
    """

    centre: tuple[float, ...]
    direction: tuple[float, ...]
    level: float
    slope: float
    bend: float = 0
    wave: float = 0
    kink: float = 0

    def __call__(self, x: Array) -> Vector:
        u = (as_matrix(np.asarray(x)) - self.centre) @ self.direction
        curved = self.bend * u * u + self.wave * np.sin(3 * u) + self.kink * np.abs(u)
        return self.level + self.slope * u + curved


@st.composite
def truths(draw: st.DrawFn, design: Design, *, linear: bool = False) -> Curve:
    """Functions that vary by a few units over the design.

    Args:
        design: The design that the truth is for.
        linear: Whether to draw only planes.

    Returns:
        A strategy of ``Curve``.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.truths(bw.FixedDesign(range(5)), linear=True))
        ... def test(truth):
        ...     assert truth.bend == 0
        >>> test()
    """
    centre, reach = _extent(design)
    direction = _direction(draw(_seeds), design.p) / reach
    sizes = [draw(_tenths(-3, 3)) for _ in range(2 if linear else 5)]
    return Curve(tuple(centre.tolist()), tuple(direction.tolist()), *sizes)


@dataclass(frozen=True)
class _VaryingSd:
    """A standard deviation between ``base`` and three times that."""

    base: float
    along: Curve

    def __call__(self, x: Array) -> Vector:
        return self.base * (2 + np.tanh(self.along(x)))


@st.composite
def noises(draw: st.DrawFn, design: Design, *, white: bool = False) -> Noise:
    """Noise from any of the five named laws.

    Args:
        design: The design that the noise is for.
        white: Whether to keep the sd constant and the rows uncorrelated.

    Returns:
        A strategy of noises.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.noises(bw.FixedDesign(range(5)), white=True))
        ... def test(noise):
        ...     assert noise.correlation is None
        >>> test()
    """
    options: dict[str, Any] = {"sd": draw(_magnitudes(0.1, 3))}
    if not white:
        if draw(st.booleans()):
            options["sd"] = _VaryingSd(options["sd"], draw(truths(design, linear=True)))
        options["correlation"] = draw(
            st.none()
            | st.builds(spec.AR1, _tenths(-0.8, 0.8))
            | covariances(design.n).map(_as_correlation)
        )
    law = draw(
        st.sampled_from([spec.Normal, spec.Uniform, spec.Laplace, spec.Exponential, spec.StudentT])
    )
    # A squared error's kurtosis, which the agreement rule watches, needs an eighth moment.
    return law(**options, **({"df": draw(st.integers(10, 30))} if law is spec.StudentT else {}))


@st.composite
def knots(draw: st.DrawFn, design: FixedDesign, *, most: int = 3) -> int | list[float]:
    """A count or a list, leaving at least two distinct x between neighbouring knots.

    A cubic spline on them is determined even with any one row left out.

    Args:
        design: A fixed design of one feature.
        most: The greatest number of knots.

    Returns:
        A strategy of counts and lists.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.knots(bw.FixedDesign(range(20))))
        ... def test(knots):
        ...     assert bw.fit(bw.CubicSpline(knots), range(20), range(20)).df < 8
        >>> test()
    """
    x = np.unique(design.x)
    count = draw(st.integers(0, max(min(most, len(x) // 3 - 1, len(x) - 6), 0)))
    if count == 0 or draw(st.booleans()):
        return count
    spare = st.integers(0, len(x) - 2 * (count + 1))
    extras = sorted(draw(st.lists(spare, min_size=count, max_size=count)))
    after = np.array(extras) + 2 * np.arange(1, count + 1)
    return ((x[after - 1] + x[after]) / 2).tolist()


def models(
    design: FixedDesign, kinds: Sequence[type[Model]] = EXACT_KINDS
) -> st.SearchStrategy[Any]:
    """Built-in models that a design determines.

    Args:
        design: A fixed design.
        kinds: The classes to draw from. By default they are ``EXACT_KINDS``, which ``theory``
            solves on any fixed design; ``KINDS`` has them all.

    Returns:
        A strategy of models.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.models(bw.FixedDesign(range(20)), [bw.Lasso]))
        ... def test(model):
        ...     assert model.lam > 0
        >>> test()
    """
    reach, lams = float(np.linalg.norm(_extent(design)[1])), _magnitudes(0.01, 10)
    # Without an intercept, one feature can be 0 at a test point, where the fit would not vary.
    intercepts = st.booleans() if design.p > 1 else st.just(True)
    degrees = st.integers(0, max(min(5, len(np.unique(design.x)) - 2), 0))
    knotted = (spec.Step, spec.CubicSpline, spec.NaturalSpline)
    bases: dict[type, st.SearchStrategy[Any]] = {
        spec.Polynomial: st.builds(spec.Polynomial, degrees),
        **{kind: st.builds(kind, knots(design)) for kind in knotted},
    }
    # These take more than lists of values. Every other kind names its typical ones.
    choices = bases | {
        spec.LeastSquares: st.builds(spec.LeastSquares, intercept=intercepts),
        spec.Ridge: st.builds(spec.Ridge, lams | st.just(0), intercept=intercepts),
        spec.Ensemble: _ensembles(design.n),
        spec.PrincipalComponents: st.builds(spec.PrincipalComponents, _components(design)),
    }
    if design.n <= design.p + 1:
        choices[spec.LeastSquares] = st.nothing()
    if design.p == 1:
        choices[spec.Ridge] |= st.builds(spec.Ridge, lams, basis=st.one_of(*bases.values()))
        choices[spec.SmoothingSpline] = st.builds(
            spec.SmoothingSpline, lams.map(lambda lam: lam * reach**3)
        ) | st.builds(spec.SmoothingSpline, df=_tenths(2.1, design.n / 2))

    def typical(kind: type[Model]) -> st.SearchStrategy[Any]:
        values = kind.typical(design.n, design.p, reach).items()
        return st.builds(kind, **{name: st.sampled_from(each) for name, each in values})

    # On Ridge itself, one_feature is a property: only some of its instances take one feature.
    usable = [kind for kind in kinds if design.p == 1 or kind.one_feature is not True]
    return st.one_of([choices[kind] if kind in choices else typical(kind) for kind in usable])


@st.composite
def points(draw: st.DrawFn, design: Design, *, most: int = 3) -> Matrix:
    """Test points among the design's inputs, and a little beyond them.

    Args:
        design: The design that the points are for.
        most: The greatest number of points.

    Returns:
        A strategy of arrays shaped (points, features).

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.points(bw.GaussianDesign(n=9, p=4)))
        ... def test(at):
        ...     assert at.shape[1] == 4
        >>> test()
    """
    centre, reach = _extent(design)
    distances = draw(st.lists(_tenths(0.1, 1.3), min_size=1, max_size=most))
    return np.array([centre + d * reach * _direction(draw(_seeds), design.p) for d in distances])


@st.composite
def problems(
    draw: st.DrawFn,
    designs: st.SearchStrategy[Design] | None = None,
    *,
    linear: bool = False,
    white: bool = False,
) -> Problem:
    """A design, with a truth and a noise to suit it.

    Args:
        designs: A strategy of designs, by default fixed ones.
        linear: Whether to draw only truths that are planes.
        white: Whether to keep the sd constant and the rows uncorrelated.

    Returns:
        A strategy of ``Problem``.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.problems())
        ... def test(problem):
        ...     assert len(bw.sims.sample(problem, rng=0)[1]) == problem.design.n
        >>> test()
    """
    design = draw(fixed_designs() | fixed_designs(columns=(2, 5)) if designs is None else designs)
    return Problem(draw(truths(design, linear=linear)), design, draw(noises(design, white=white)))


@st.composite
def cases(
    draw: st.DrawFn, kinds: Sequence[type[Model]] = EXACT_KINDS, *, white: bool = False
) -> tuple[Problem, Model, Matrix]:
    """The arguments of ``theory.decompose`` and ``sims.decompose``, on a fixed design.

    Args:
        kinds: The classes to draw from. By default they are ``EXACT_KINDS``, which ``theory``
            solves on any fixed design; ``KINDS`` has them all.
        white: Whether to keep the sd constant and the rows uncorrelated.

    Returns:
        A strategy of ``(problem, model, at)``.

    Notes:
        Every example of this and the other strategies is valid as it is drawn, so none needs
        ``assume()``. ``KINDS`` lists the classes of built-in model, and ``LINEAR_KINDS`` those with
        coefficients. Parametrise a test over them to be sure that each is drawn.

    Example:
        >>> from hypothesis import given, settings
        >>> import bothways as bw
        >>> @settings(max_examples=5, deadline=None)
        ... @given(bw.strategies.cases([bw.Ridge]))
        ... def test(case):
        ...     assert bw.theory.decompose(*case).variance > 0
        >>> test()
    """
    kind = draw(st.sampled_from(kinds))
    curve = kind.one_feature is True
    design = draw(fixed_designs() if curve else fixed_designs() | fixed_designs(columns=(2, 5)))
    problem = draw(problems(st.just(design), white=white))
    return problem, draw(models(design, [kind])), draw(points(design))


@st.composite
def _ensembles(draw: st.DrawFn, rows: int) -> spec.Ensemble:
    rng, members = np.random.default_rng(draw(_seeds)), draw(st.integers(1, 4))
    subsets = rng.permuted(np.tile(np.arange(rows), (members, 1)), axis=1)[:, : max(rows - 2, 1)]
    return spec.Ensemble(spec.Ridge(draw(_magnitudes(0.01, 10))), subsets)


def _components(design: FixedDesign) -> st.SearchStrategy[int]:
    """Numbers of principal components that are well defined, as they split no near tie."""
    x = as_matrix(design.x)
    spreads = np.r_[np.linalg.svd(x - x.mean(axis=0), compute_uv=False), 0]
    clear = np.flatnonzero(spreads[1:] < 0.99 * spreads[:-1]) + 1
    return st.sampled_from([*clear[clear <= design.n - 3].tolist(), 0])


def _extent(design: Design) -> tuple[Vector, Vector]:
    """The middle of each feature, and how far it reaches from there."""
    match design:
        case GaussianDesign():
            variances = np.ones(design.p) if design.cov is None else np.diag(design.cov)
            return np.zeros(design.p), 2 * np.sqrt(variances)
        case UniformDesign():
            x = np.array([[design.low] * design.p, [design.high] * design.p])
        case spec.CustomDesign():
            rng = np.random.default_rng(0)
            x = np.concatenate([design.rows(rng) for _ in range(1 + 64 // design.n)])
        case FixedDesign():
            x = as_matrix(design.x)
        case _:
            raise TypeError(f"No strategy knows the extent of a {type(design).__name__}.")
    spread = np.ptp(x, axis=0)
    return x.min(axis=0) + spread / 2, np.where(spread > 0, spread / 2, 1)


def _direction(seed: int, size: int) -> Vector:
    vector = np.random.default_rng(seed).standard_normal(size)
    return vector / np.linalg.norm(vector)


def _as_correlation(covariance: Matrix) -> Matrix:
    sd = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sd, sd)
