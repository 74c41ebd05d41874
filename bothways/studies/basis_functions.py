"""Choosing among polynomials, steps and splines by cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator
from sklearn.model_selection import KFold

from bothways import sims, theory
from bothways.analysis.cross_validation import cross_validate, cross_validate_all
from bothways.analysis.fits import fit
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.results.validations import CrossValidation
from bothways.spec import CubicSpline, FixedDesign, Normal, Polynomial, Problem, Step
from bothways.spec.inputs import Vector
from bothways.studies import pieces
from bothways.studies.presenting import TERM_LABELS, comparison, listed, math, outcome
from bothways.studies.study import Checks, Claim, Identity, Study
from bothways.studies.tolerances import condition, decomposition_claim


class BasisFunctions(pieces.Pieces):
    n: int = Field(100, ge=20, le=2000, description="rows of data")
    low: float = Field(-6, description="the lower end of x")
    high: float = Field(3, description="the upper end of x")
    roots: tuple[float, ...] = Field(
        (0, -2, 2, -6), min_length=1, max_length=10, description="of the true curve less its offset"
    )
    offset: float = Field(20, description="added to the true curve")
    noise_sd: float = Field(10, ge=1e-6, le=1e6, description="the noise's standard deviation")
    data_seed: int = Field(42, ge=0, lt=2**32, description="of the RandomState that makes the data")
    folds: int = Field(10, ge=2, description="of the cross-validation")
    fold_seed: int = Field(0, ge=0, lt=2**32, description="of the shuffle into folds")
    max_degree: int = Field(10, ge=1, le=20, description="of the polynomials tried")
    max_step_knots: int = Field(20, ge=1, le=100, description="of the step functions tried")
    max_spline_knots: int = Field(10, ge=1, le=50, description="of the cubic splines tried")

    @model_validator(mode="after")
    def _possible(self) -> "BasisFunctions":
        if self.low >= self.high or self.folds > self.n:
            raise ValueError("low must be below high, and folds at most n")
        return self

    def truth(self, x: Vector) -> Vector:
        return np.prod([x - root for root in self.roots], axis=0) + self.offset

    def data(self) -> tuple[Vector, Vector]:
        # The exercise's data are defined by this generator.
        state = np.random.RandomState(self.data_seed)
        x = state.uniform(self.low, self.high, self.n)
        return x, self.truth(x) + state.normal(0, self.noise_sd, self.n)


@dataclass(frozen=True)
class Family:
    """Models of sizes 1, 2, …, and their errors; None where a fold does not determine one."""

    key: str
    name: str
    hyperparameter: str
    errors: list[CrossValidation | None]

    @property
    def best(self) -> CrossValidation:
        usable = [error for error in self.errors if error]
        if not usable:
            raise ValueError(f"The folds determine no {self.name.lower()}; raise n.")
        return min(usable, key=lambda error: error.mse)

    @property
    def size(self) -> int:
        return self.errors.index(self.best) + 1


def families(settings: BasisFunctions) -> list[Family]:
    x, y = settings.data()
    folds = KFold(settings.folds, shuffle=True, random_state=settings.fold_seed)

    def validated(models: list) -> list[CrossValidation | None]:
        results = cross_validate_all(models, x, y, folds)
        return [result if isinstance(result, CrossValidation) else None for result in results]

    def spaced(most: int) -> list[list[float]]:
        return [np.linspace(x.min(), x.max(), k + 2)[1:-1].tolist() for k in range(1, most + 1)]

    polynomials = [Polynomial(degree) for degree in range(1, settings.max_degree + 1)]
    steps = [Step(knots) for knots in spaced(settings.max_step_knots)]
    splines = [CubicSpline(knots) for knots in spaced(settings.max_spline_knots)]
    return [
        Family("polynomial", "Polynomial", "Degree", validated(polynomials)),
        Family("steps", "Step function", "Knots", validated(steps)),
        Family("cubic-spline", "Cubic spline", "Knots", validated(splines)),
    ]


def claims(settings: BasisFunctions, rng: Generator) -> Iterator[Claim | Identity]:
    x, y = settings.data()
    problem = Problem(settings.truth, FixedDesign(x), Normal(sd=settings.noise_sd))
    for family in families(settings):
        model = family.best.model
        yield decomposition_claim(f"best-{family.key}", problem, model, x)
        refitted = sims.draws.leave_one_out_residuals(model, x[None, :, None], y[None, :, None])
        yield Identity(
            f"best-{family.key}/leave-one-out",
            cross_validate(model, x, y, folds="loo").mse,
            np.mean(refitted**2),
            condition=condition(theory.basis_matrix(model, x)[:, 1:]),
            scale=np.std(y) * settings.noise_sd,
        )
    yield from pieces.claims(settings)


def article(settings: BasisFunctions, rng: Generator, checks: Checks) -> Iterator[Block]:
    tried = families(settings)
    yield Heading(title="The exercise")
    yield from _choosing(settings, tried)
    yield from pieces.exercise(settings, checks)
    yield Heading(title="The exact answer")
    yield from _exact_answer(tried, checks)
    yield from pieces.exact_answer(settings, checks)
    yield outcome(checks, "the winners, the step function and the spline")


def _choosing(settings: BasisFunctions, tried: list[Family]) -> Iterator[Block]:
    factors = "".join(f"(x {-r:+g})" if r else "x" for r in settings.roots)
    yield Heading(title="Choosing a model", level=2)
    yield text(
        """The data are {n} points from {curve}, with x uniform between {low:g} and {high:g} and
        normal noise of standard deviation {noise_sd:g}. We fit three families. A polynomial's
        hyperparameter is its degree; that of a step function or a cubic spline is its number of
        knots, here equally spaced. Each is chosen by {folds}-fold cross-validation.""",
        curve=math(rf"y = {factors} {settings.offset:+g} + \varepsilon"),
        **settings.model_dump(),
    )
    yield Figure(
        id="cross-validation",
        caption="Cross-validated error, with bars of one standard error.",
        alt="Cross-validated error against size for three families, lowest at "
        + listed(f"{f.size} for the {f.name.lower()}" for f in tried)
        + ".",
        panels=[_curve(family, group) for group, family in enumerate(tried, 1)],
    )
    yield Table(
        id="cross-validation",
        caption="Every candidate's cross-validated error, pooled over the folds.",
        columns=["Family", "Degree or knots", "CV MSE", "Standard error", "Note"],
        rows=[
            [family.name, size, error.mse, error.se, "best" if size == family.size else ""]
            if error
            else [family.name, size, None, None, "unusable"]
            for family in tried
            for size, error in enumerate(family.errors, 1)
        ],
    )
    for family in tried:
        if sizes := [size for size, error in enumerate(family.errors, 1) if not error]:
            yield text(
                """A {name} of size {sizes} is unusable: some training fold has an empty bin or too
                few points to determine it.""",
                name=family.name.lower(),
                sizes=listed(sizes).replace(" and ", " or "),
            )
    yield from _winners(settings, tried)


def _curve(family: Family, group: int) -> Panel:
    mse, se = np.array([(e.mse, e.se) if e else (np.nan, np.nan) for e in family.errors]).T
    sizes = np.arange(1, len(mse) + 1)
    return Panel(
        title=family.name,
        x_label=family.hyperparameter,
        y_label="Cross-validated MSE",
        y_scale="log",
        series=[
            Series(role="simulated", x=sizes, y=mse, low=mse - se, high=mse + se, group=group),
            Series(role="mark", label="Best", x=[family.size]),
        ],
    )


def _winners(settings: BasisFunctions, tried: list[Family]) -> Iterator[Block]:
    x, y = settings.data()
    grid = np.linspace(x.min(), x.max(), 400)
    fits = [fit(family.best.model, x, y) for family in tried]
    yield Figure(
        id="winners",
        caption="Each family's best model, refitted on all the rows.",
        alt="The data and the true curve, with the best polynomial, step function and spline.",
        panels=[
            Panel(
                title=f"{family.name}, {family.hyperparameter.lower()} {family.size}",
                x_label="x",
                y_label="y",
                series=[
                    Series(role="data", label="Observed", x=x, y=y),
                    Series(role="exact", label="Truth", x=grid, y=settings.truth(grid)),
                    each.panel().series[-1].model_copy(update={"label": "Fit", "group": group}),
                ],
            )
            for group, (family, each) in enumerate(zip(tried, fits, strict=True), 1)
        ],
    )
    yield Table(
        id="winners",
        caption="The best of each family.",
        columns=["Family", "Degree or knots", "Coefficients", "CV MSE", "Standard error"],
        rows=[
            [family.name, family.size, round(each.df), family.best.mse, family.best.se]
            for family, each in zip(tried, fits, strict=True)
        ],
    )
    (first, chosen), *others = sorted(zip(tried, fits, strict=True), key=lambda p: p[0].best.mse)
    close = [f.name.lower() for f, _ in others if f.best.mse <= first.best.mse + first.best.se]
    fewest = all(chosen.df <= each.df + 1e-6 for _, each in others)
    yield text(
        "**Prefer the {name}.** It has the lowest cross-validated error, {mse:.4g}{size}. {rest}",
        name=first.name.lower(),
        mse=first.best.mse,
        size=f", and with {chosen.df:.0f} coefficients no other winner is simpler"
        if fewest
        else "",
        rest=f"The {listed(close)} came within one standard error, so the data alone hardly "
        "separate them."
        if close
        else "No other family came within one standard error.",
    )


def _exact_answer(tried: list[Family], checks: Checks) -> Iterator[Block]:
    yield Heading(title="The winners' errors", level=2)
    yield text(
        r"""Here the truth $f$ is known, so we need not estimate. Given the inputs, each winner is a
        linear smoother $\hat{y} = Sy$, and averaged over those inputs,"""
    )
    yield Formula(
        tex=r"\text{bias}^2 = \frac{\|Sf - f\|^2}{n}, \qquad "
        r"\text{variance} = \frac{\sigma^2\,\text{tr}\,S}{n}."
    )
    yield text(
        r"""These take the chosen size as fixed, and leave out the variance of choosing it. The same
        matrix gives leave-one-out without refitting: row $i$'s held-out residual is
        $(y_i - \hat{y}_i)/(1 - S_{ii})$. We check that against real refits."""
    )
    labels = {**TERM_LABELS, "leave-one-out": "Leave-one-out MSE"}
    yield Table(
        id="exact",
        caption="Each winner's error given the inputs, by formula and by fitting.",
        columns=["Family", "Quantity", "Exact", "Simulated", "Verdict"],
        rows=[
            [family.name, label, *comparison(checks, f"best-{family.key}/{term}")]
            for family in tried
            for term, label in labels.items()
        ],
    )
    best = min(tried, key=lambda family: checks[f"best-{family.key}/test-error"].exact)
    chosen = min(tried, key=lambda family: family.best.mse)
    yield text(
        "The {name} has the lowest expected test error, so cross-validation {did}.",
        name=best.name.lower(),
        did="chose well" if best is chosen else "was misled by this sample",
    )


STUDY = Study(
    "basis-functions",
    "Polynomials, steps and splines",
    claims,
    settings=BasisFunctions,
    article=article,
)
