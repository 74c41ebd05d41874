"""``bothways ridge``: how far should the coefficients of a linear model be shrunk?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bothways import sims, theory
from bothways.data import Dataset
from bothways.results.display import rounded
from bothways.results.document import CheckRecord, Results
from bothways.results.sections import (
    Block,
    Figure,
    Formula,
    Heading,
    Measured,
    Panel,
    Section,
    Series,
    Table,
    Text,
    text,
)
from bothways.runner import Stream, one_thread
from bothways.spec import Ridge, inputs
from bothways.spec.inputs import Flags, Matrix, Vector
from bothways.studies.files.articles import ANSWER, Request
from bothways.studies.files.refits import against_refits, described
from bothways.theory import standardised
from bothways.theory.ridge import RidgePath

LEAST_ROWS = 5
PENALTIES = 50
MAX_PENALTIES = 1000
PATHS_DRAWN = 40
PATHS_NAMED = 6


@dataclass(frozen=True)
class Features:
    """The encoded predictors less their ``origin``, and ``z``: centred, and over ``scale``."""

    origin: Vector
    x: Matrix
    z: Matrix
    names: list[str]
    scaled: Flags
    scale: Vector


@dataclass(frozen=True)
class Choices:
    """Positions along the path."""

    best: int
    one_se: int
    gcv: int

    @classmethod
    def of(cls, path: RidgePath) -> "Choices":
        best = int(path.loo_mse.argmin())
        near = np.flatnonzero(path.loo_mse <= path.loo_mse[best] + path.loo_se[best])
        return cls(best, int(near[-1]), int(path.gcv.argmin()))


def run(request: Request, *, standardise: bool = True, lams: Sequence[float] = ()) -> Results:
    """With no ``lams``, the penalties run from nearly least squares to nearly the mean."""
    data, y = request.data, request.data.y.values
    inputs.whole("The number of penalties", len(lams), least=0, most=MAX_PENALTIES)
    given = np.unique([inputs.real("--lam", lam, above=0) for lam in lams])
    x, names, numeric = data.encoded()
    # Far from zero a mean is rounded, whereas a difference of two rows is exact.
    origin, x, scaled = x[0].copy(), x - x[0], numeric & standardise
    scale = standardised.scales(x, scaled)
    features = Features(origin, x, (x - x.mean(axis=0)) / scale, names, scaled, scale)
    with one_thread():
        path = _path(features, y, given if len(given) else _penalties(features.z))
        choices = Choices.of(path)
        checks = _checks(features, y, path.lams[choices.best], Stream(request.seed))
    blocks: list[Block] = [
        *_question(data, features),
        Heading(title="The path"),
        _path_figure(features, path, choices),
        _error_figure(data, path, choices),
        *_path_tables(features, path, choices),
        _coefficients(data, features, path, choices),
        *described(checks, "the best penalty"),
        ANSWER,
        *_answer(data, features, path, choices, searched=not len(given)),
    ]
    return request.results(Section(id="ridge", title="Ridge regression", blocks=blocks), checks)


def _penalties(z: Matrix) -> Vector:
    d = standardised.directions(z)[1]
    return np.geomspace(max(1e-3 * d[-1] ** 2, 1e-24 * d[0] ** 2), 1e3 * d[0] ** 2, PENALTIES)


def _path(features: Features, y: Vector, lams: Vector) -> RidgePath:
    path = theory.ridge_path(features.z, y, lams)
    if not features.scaled.any():
        return path
    squares = (e**2 for e in standardised.leave_one_out(features.x, y, features.scaled, lams))
    mse, sd = np.array([(errors.mean(), errors.std(ddof=1)) for errors in squares]).T
    return replace(path, loo_mse=mse, loo_se=sd / np.sqrt(len(y)))


def _checks(features: Features, y: Vector, lam: float, stream: Stream) -> list[CheckRecord]:
    x, y = features.x, y - y.mean()
    if features.scaled.any():
        shortcut = next(standardised.leave_one_out(x, y, features.scaled, np.array([lam])))
    else:
        shortcut = theory.leave_one_out(Ridge(lam), x, y)

    def refit(row: int) -> float:
        rest = np.delete(x, row, axis=0)
        z = (x - rest.mean(axis=0)) / standardised.scales(rest, features.scaled)
        predicted = sims.predict(Ridge(lam), np.delete(z, row, 0), np.delete(y, row), z[[row]])
        return float(y[row] - predicted[0])

    gram = features.z.T @ features.z + lam * np.eye(x.shape[1])
    lengths = np.sqrt(gram.diagonal())
    spectrum = np.linalg.eigvalsh(gram / lengths / lengths[:, None])
    return against_refits(
        "ridge",
        shortcut,
        refit,
        extremity=np.abs(features.z).max(axis=1),
        scale=float(y.std()),
        stream=stream.child("refits"),
        condition=spectrum[-1] / max(spectrum[0], 1e-16),
    )


def _scaling(features: Features) -> str:
    if features.scaled.any():
        return "Numeric predictors were **standardised**, to mean 0 and standard deviation 1."
    return "Predictors were **not standardised**, so the penalty acts in their own units."


def _question(data: Dataset, features: Features) -> list[Block]:
    categories = """ Each category has a 0/1 column of its own, which is not rescaled, so no
    category serves as a baseline."""
    rescaling = """ Each of those fits standardises by its own rows. That changes its penalty, which
    the usual shortcut ignores and the one used here allows for exactly. GCV, the coefficients and
    df come from the one fit to all rows."""
    return [
        Heading(title="The question"),
        text(
            """How well does a linear model with {count:,} features predict `{y}`, and how far
            should its coefficients be shrunk towards zero? Shrinking adds bias and takes away
            variance.""",
            count=len(features.names),
            y=data.y.name,
        ),
        Heading(title="The method"),
        text(r"For each penalty $\lambda$, ridge regression minimises"),
        Formula(
            tex=r"\sum_i (y_i - \beta_0 - x_i^\top \beta)^2 + \lambda \sum_{j \ge 1} \beta_j^2."
        ),
        text(_scaling(features) + categories * any(column.kind == "category" for column in data.x)),
        text(
            r"""The degrees of freedom are $\mathrm{df} = 1 + \sum_j d_j^2 / (d_j^2 + \lambda)$,
            over the singular values $d_j$ of the centred features; the 1 is the intercept.
            Generalised cross-validation (GCV) is the training mean squared error (MSE) over
            $(1 - \mathrm{df}/n)^2$. Leave-one-out predicts each row from a fit to all the
            others."""
            + rescaling * bool(features.scaled.any())
        ),
    ]


def _marks(path: RidgePath, choices: Choices) -> Series:
    return Series(role="mark", x=[path.lams[choices.best]])


def _along(path: RidgePath, y_label: str, series: list[Series]) -> Panel:
    if len(path.lams) == 1:
        # A line through one point would not show.
        series = [
            s if s.role == "mark" else s.model_copy(update={"role": "closed"}) for s in series
        ]
    return Panel(x_label="Penalty λ", y_label=y_label, x_scale="log", series=series)


def _path_figure(features: Features, path: RidgePath, choices: Choices) -> Figure:
    coef = path.coef[:, 1:]
    largest = np.argsort(-np.abs(coef[choices.best]), kind="stable")[:PATHS_DRAWN].tolist()
    series = [
        Series(role="fit", x=path.lams, y=coef[:, j], label=features.names[j], group=rank)
        for rank, j in enumerate(largest[:PATHS_NAMED])
    ]
    if others := largest[PATHS_NAMED:]:
        # One series, broken between features.
        x = np.tile(np.r_[path.lams, np.nan], len(others))
        y = np.c_[coef[:, others].T, np.full(len(others), np.nan)].ravel()
        series.append(Series(role="limit", x=x, y=y, label="The others", group=PATHS_NAMED))
    unit = ", standardised" * bool(features.scaled.any())
    some = f" Only the {PATHS_DRAWN} largest are drawn." * (coef.shape[1] > PATHS_DRAWN)
    return Figure(
        id="path",
        caption="As the penalty grows, the coefficients shrink and the degrees of freedom fall. "
        f"The vertical line marks the lowest leave-one-out error.{some}",
        alt="Coefficients and degrees of freedom against the penalty, on a logarithmic axis. At "
        f"the best penalty the largest coefficient is that of {features.names[largest[0]]}.",
        panels=[
            _along(path, f"Coefficient{unit}", [*series, _marks(path, choices)]),
            _along(
                path,
                "Degrees of freedom",
                [Series(role="fit", x=path.lams, y=path.df), _marks(path, choices)],
            ),
        ],
    )


def _error_figure(data: Dataset, path: RidgePath, choices: Choices) -> Figure:
    low, high = path.loo_mse - path.loo_se, path.loo_mse + path.loo_se
    series = [
        Series(role="band", x=path.lams, low=low, high=high, label="± 1 standard error"),
        Series(role="fit", x=path.lams, y=path.loo_mse, label="Leave-one-out"),
        Series(role="limit", x=path.lams, y=path.gcv, label="GCV", group=1),
        _marks(path, choices),
    ]
    shown = series if len(path.lams) > 1 else series[1:]
    return Figure(
        id="errors",
        caption="Two estimates of the mean squared error on new rows. The vertical line marks the "
        "lowest leave-one-out error.",
        alt=f"Leave-one-out error and GCV for {data.y.name} against the penalty. Leave-one-out is "
        f"lowest at {path.lams[choices.best]:.3g}.",
        panels=[_along(path, "Mean squared error", shown)],
    )


def _path_tables(features: Features, path: RidgePath, choices: Choices) -> list[Block]:
    def row(index: int) -> list[float | Measured]:
        error = Measured(value=path.loo_mse[index], se=path.loo_se[index])
        return [path.lams[index], path.df[index], error, path.gcv[index]]

    columns = ["Penalty", "df", "Leave-one-out MSE", "GCV"]
    rules = {
        "Lowest leave-one-out": choices.best,
        "Largest within one standard error": choices.one_se,
        "Lowest GCV": choices.gcv,
        "Smallest penalty tried": 0,
    }
    return [
        Table(
            id="choices",
            caption="The penalty that each rule picks.",
            columns=["Rule", *columns],
            rows=[[rule, *row(index)] for rule, index in rules.items()],
        ),
        Table(
            id="errors",
            caption="The errors at every penalty.",
            columns=columns,
            rows=[[*row(index)] for index in range(len(path.lams))],
            shown=False,
        ),
        Table(
            id="path",
            caption="The coefficients at every penalty, as drawn.",
            columns=["Penalty", *features.names],
            rows=np.c_[path.lams, path.coef[:, 1:]].tolist(),
            shown=False,
        ),
    ]


def _coefficients(data: Dataset, features: Features, path: RidgePath, choices: Choices) -> Table:
    def in_own_units(index: int) -> Vector:
        slopes = path.coef[index, 1:] / features.scale
        return np.r_[
            path.coef[index, 0] - (features.origin + features.x.mean(axis=0)) @ slopes, slopes
        ]

    columns = {
        "Best": in_own_units(choices.best),
        "One standard error": in_own_units(choices.one_se),
    }
    if features.scaled.any():
        columns["Best, per standard deviation"] = np.where(
            np.r_[False, features.scaled], path.coef[choices.best], np.nan
        )
    terms = zip(["(intercept)", *features.names], *columns.values(), strict=True)
    return Table(
        id="coefficients",
        caption=f"Coefficients for {data.y.name} in the file's own units, at the best penalty and "
        "at the one-standard-error choice.",
        columns=["Feature", *columns],
        rows=[list(term) for term in terms],
    )


def _answer(
    data: Dataset, features: Features, path: RidgePath, choices: Choices, *, searched: bool
) -> list[Text]:
    best, n = choices.best, data.rows
    mse, se = path.loo_mse[best], path.loo_se[best]
    of_mean = data.y.values.var(ddof=1) * n / (n - 1)
    finding = """**The best penalty is {lam:,g}**, with {df:.1f} degrees of freedom and a
    leave-one-out MSE of {error}. GCV picks {gcv:,g}, and the one-standard-error rule
    {one_se:,g}. """
    if len(path.lams) == 1:
        finding = """**At the penalty {lam:,g}** the fit has {df:.1f} degrees of freedom and a
        leave-one-out MSE of {error}. """
    lams = [float(f"{lam:.3g}") for lam in path.lams]
    if of_mean <= mse + se:
        worth = "That does not clearly beat predicting the mean of `{y}`, whose MSE is {of_mean}."
    else:
        worth = "Against predicting the mean, it removes {share:.1%} of the squared error in `{y}`."
        if searched and path.loo_mse[0] <= mse + se:
            worth += " Shrinking gains little: almost no penalty does about as well."
        elif searched:
            worth += " Shrinking matters: with almost no penalty the MSE is {unshrunk}."
    values = {
        "y": data.y.name,
        "lam": lams[best],
        "df": path.df[best],
        "error": f"{rounded(mse, se)} ± {rounded(se, se)}",
        "gcv": lams[choices.gcv],
        "one_se": lams[choices.one_se],
        "of_mean": rounded(of_mean, se),
        "share": 1 - mse / of_mean,
        "unshrunk": rounded(path.loo_mse[0], path.loo_se[0]),
    }
    return [text(finding + _scaling(features), **values), text(worth, **values)]
