"""Every family of linear smoother on one problem, compared by degrees of freedom."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from pydantic import Field

from bothways import sims, theory
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.spec import (
    CubicSpline,
    FixedDesign,
    KernelRidge,
    Model,
    NaturalSpline,
    NearestNeighbors,
    Normal,
    Polynomial,
    Problem,
    Ridge,
    SmoothingSpline,
    Step,
)
from bothways.spec.inputs import Vector
from bothways.studies.presenting import TERM_LABELS, both_ways, comparison, outcome
from bothways.studies.study import Checks, Claim, Settings, Study
from bothways.studies.tolerances import COSTLY, decomposition_claim

ESTIMATES = {
    "train-error": "Training error",
    "optimism": "Optimism",
    "cp": "Cp, against the error on fresh responses",
    "gcv": "GCV",
    "leave-one-out": "Leave-one-out, against real refits",
}


class Smoothers(Settings):
    n: int = Field(60, ge=40, le=500, description="equally spaced inputs on [0, 1]")
    noise_sd: float = Field(0.3, ge=1e-3, le=1e3, description="the noise's standard deviation")
    bump: float = Field(1.5, description="the height of the narrow bump on the sine wave")
    bump_width: float = Field(0.03, gt=0, description="its half-width at 1/e of that height")
    length_scale: float = Field(0.05, ge=0.01, le=1, description="of the Gaussian kernel")

    def truth(self, x: Vector) -> Vector:
        return np.sin(2 * np.pi * x) + self.bump * np.exp(-(((x - 0.7) / self.bump_width) ** 2))

    @property
    def x(self) -> Vector:
        return np.linspace(0, 1, self.n)

    @property
    def problem(self) -> Problem:
        return Problem(self.truth, FixedDesign(self.x), Normal(sd=self.noise_sd))

    @property
    def families(self) -> dict[str, dict[str, Model]]:
        """Each family's models, from stiff to flexible, under their names in the checks."""
        sizes = (4, 7, 11, 15, 20)
        return {
            "Polynomial": {f"degree={df - 1}": Polynomial(df - 1) for df in sizes},
            "Step": {f"knots={df - 1}": Step(df - 1) for df in sizes},
            "Cubic spline": {f"knots={df - 4}": CubicSpline(df - 4) for df in sizes},
            "Natural spline": {f"knots={df - 2}": NaturalSpline(df - 2) for df in sizes},
            "Smoothing spline": {f"df={df}": SmoothingSpline(df=df) for df in sizes},
            "Nearest neighbours": {f"k={k}": NearestNeighbors(k) for k in (15, 9, 7, 5, 3)},
            "Kernel ridge": {
                f"lam={lam:g}": KernelRidge(lam, length_scale=self.length_scale)
                for lam in (10, 3, 1, 0.1, 0.01)
            },
            "Ridge on steps": {
                f"lam={lam:g}": Ridge(lam, basis=Step(19)) for lam in (10, 4, 2, 1, 0.1)
            },
        }

    @property
    def judged(self) -> Model:
        """The model whose estimates of error are checked."""
        return CubicSpline(np.linspace(0, 1, 10)[1:-1].tolist())


def claims(settings: Smoothers, rng: Generator) -> Iterator[Claim]:
    problem, x, draws = settings.problem, settings.x, sims.draws
    for family, models in settings.families.items():
        for size, model in models.items():
            name = _name(family, size)
            yield decomposition_claim(name, problem, model, x)
            df = theory.degrees_of_freedom(model, x)
            yield Claim(f"{name}/df", df, draws.degrees_of_freedom(problem, model), rtol=0.05)

    model = settings.judged
    training, inflation = (
        draws.training_error(problem, model),
        1 - draws.hat_trace(model, x) / len(x),
    )
    for name, exact, draw in (
        ("train-error", theory.training_error, training),
        ("optimism", theory.optimism, draws.optimism(problem, model)),
        ("cp", theory.expected_cp, draws.in_sample_error(problem, model)),
        ("gcv", theory.expected_gcv, lambda rng, n: training(rng, n) / inflation**2),
        ("leave-one-out", theory.expected_leave_one_out, draws.leave_one_out(problem, model)),
    ):
        yield Claim(
            f"estimates/{name}", exact(problem, model), draw, rtol=0.02, min_draws=4 * COSTLY
        )


def _name(family: str, size: str) -> str:
    return f"{family.lower().replace(' ', '-')}/{size}"


def article(settings: Smoothers, rng: Generator, checks: Checks) -> Iterator[Block]:
    x, y = sims.sample(settings.problem, rng=rng)
    grid = np.linspace(0, 1, 400)
    models = {
        _name(family, size): (family, model)
        for family, sized in settings.families.items()
        for size, model in sized.items()
    }
    best = min(models, key=lambda name: checks[f"{name}/test-error"].exact)
    yield Heading(title="The exercise")
    yield text(
        """The truth is a sine wave with one narrow bump, seen at {n} equally spaced inputs through
        normal noise of standard deviation {noise_sd:g}. Each family of smoother has its own
        hyperparameter, but degrees of freedom put them on one scale. For the same flexibility,
        which has the least bias and variance?""",
        **settings.model_dump(),
    )
    yield Figure(
        id="problem",
        caption="One training set, and the fit of the model with the least expected error.",
        alt="Noisy points round a sine wave with a narrow bump, and a fitted curve.",
        panels=[
            Panel(
                x_label="x",
                y_label="y",
                series=[
                    Series(role="data", label="Observed", x=x, y=y),
                    Series(role="exact", label="Truth", x=grid, y=settings.truth(grid)),
                    Series(
                        role="fit",
                        label=repr(models[best][1]),
                        x=grid,
                        y=sims.predict(models[best][1], x, y, grid),
                        group=1,
                    ),
                ],
            )
        ],
    )
    yield Heading(title="The exact answer")
    yield text(r"Each is a linear smoother $\hat{y} = Sy$, so averaged over the inputs,")
    yield Formula(
        tex=r"\text{df} = \text{tr}\,S, \qquad \text{bias}^2 = \frac{\|Sf - f\|^2}{n}, \qquad "
        r"\text{variance} = \frac{\sigma^2\,\text{tr}\,SS^\top}{n}."
    )
    yield text(
        r"""A least-squares fit is a projection, with $SS^\top = S$, so its variance is
        $\sigma^2\,\text{df}/n$ whatever its basis. The same holds for nearest neighbours. A
        penalised fit shrinks, and has less variance for its degrees of freedom."""
    )
    yield Figure(
        id="trade-off",
        caption="Bias² and variance against degrees of freedom, exact and simulated.",
        alt="In every family, variance rises and bias² tends to fall with the degrees of freedom.",
        panels=[
            _trade_off(family, list(sized), checks) for family, sized in settings.families.items()
        ],
    )
    yield Table(
        id="terms",
        caption="The exact terms of every model.",
        columns=["Model", "df", *TERM_LABELS.values()],
        rows=[
            [repr(model), *(checks[f"{name}/{term}"].exact for term in ("df", *TERM_LABELS))]
            for name, (_, model) in models.items()
        ],
    )
    yield text(
        """**{model} has the least expected test error**, {error:.3g} at {df:.3g} degrees of freedom.
        The noise alone costs {noise:.3g}.""",
        model=repr(models[best][1]),
        error=checks[f"{best}/test-error"].exact,
        df=checks[f"{best}/df"].exact,
        noise=settings.noise_sd**2,
    )
    yield from _estimates(checks)
    yield outcome(checks, "the smoothers")


def _trade_off(family: str, sizes: list[str], checks: Checks) -> Panel:
    names = [_name(family, size) for size in sizes]
    df = [checks[f"{name}/df"].exact for name in names]
    largest = max(c.exact for name, c in checks.items() if name.endswith(("/bias2", "/variance")))
    return Panel(
        title=family,
        x_label="Degrees of freedom",
        y_label="Squared error",
        y_limits=(0, 1.08 * largest),
        series=[
            series
            for group, term in enumerate(("bias2", "variance"))
            for series in both_ways(
                checks, [f"{n}/{term}" for n in names], df, TERM_LABELS[term], group
            )
        ],
    )


def _estimates(checks: Checks) -> Iterator[Block]:
    target = checks["estimates/cp"].exact
    yield Heading(title="Estimating the error from one data set", level=2)
    yield text(
        r"""Training error falls short of the error on fresh responses by the optimism,
        $2\sigma^2\,\text{df}/n$. Cp adds that back. GCV instead divides by $(1 - \text{df}/n)^2$,
        and needs no $\sigma$. Leave-one-out measures a fit that never saw the row it predicts."""
    )
    yield Table(
        id="estimates",
        caption="What each estimate gives on average, for a cubic spline with 8 knots.",
        columns=["Quantity", "Exact", "Simulated", "Verdict"],
        rows=[
            [label, *comparison(checks, f"estimates/{name}")] for name, label in ESTIMATES.items()
        ],
    )
    yield text(
        """Cp is unbiased for the error on fresh responses. GCV exceeds it by {gcv:.1%} on average,
        and leave-one-out by {loo:.1%}: both also count the bias that a row helps to hide.""",
        gcv=checks["estimates/gcv"].exact / target - 1,
        loo=checks["estimates/leave-one-out"].exact / target - 1,
    )


STUDY = Study("smoothers", "Smoothers side by side", claims, settings=Smoothers, article=article)
