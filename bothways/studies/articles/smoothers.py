"""The article on smoothers."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways import sims
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies.articles.presenting import TERM_LABELS, both_ways, comparison, outcome
from bothways.studies.smoothers import Smoothers, name_of
from bothways.studies.study import Checks

ESTIMATES = {
    "train-error": "Training error",
    "optimism": "Optimism",
    "cp": "Cp, against the error on fresh responses",
    "gcv": "GCV",
    "leave-one-out": "Leave-one-out, against real refits",
}


def article(settings: Smoothers, rng: Generator, checks: Checks) -> Iterator[Block]:
    x, y = sims.sample(settings.problem, rng=rng)
    grid = np.linspace(0, 1, 400)
    models = {
        name_of(family, size): (family, model)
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
        """**{model} has the least expected test error**, {error:.3g} at {df:.3g} degrees of
        freedom. The noise alone costs {noise:.3g}.""",
        model=repr(models[best][1]),
        error=checks[f"{best}/test-error"].exact,
        df=checks[f"{best}/df"].exact,
        noise=settings.noise_sd**2,
    )
    yield from _estimates(checks)
    yield outcome(checks, "the smoothers")


def _trade_off(family: str, sizes: list[str], checks: Checks) -> Panel:
    names = [name_of(family, size) for size in sizes]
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
        """Cp is unbiased for the error on fresh responses. Leave-one-out exceeds it by {loo:.1%},
        as a fit does worse at a row that it has not seen. GCV, its approximation, does by
        {gcv:.1%}.""",
        gcv=checks["estimates/gcv"].exact / target - 1,
        loo=checks["estimates/leave-one-out"].exact / target - 1,
    )
