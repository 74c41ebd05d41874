"""The article on three-points."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways import sims, theory
from bothways.analysis.fits import fit
from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.runner import Stream
from bothways.sims.replicates import Replicates
from bothways.studies.articles import presenting
from bothways.studies.articles.presenting import both_ways, comparison, listed, math, polynomial
from bothways.studies.study import Checks
from bothways.studies.three_points import ThreePoints


def article(settings: ThreePoints, rng: Generator, checks: Checks) -> Iterator[Block]:
    stream = Stream.of(rng)
    yield Heading(title="The exercise")
    yield text(
        """We observe {model} at x = {x}, where the errors are independent and normal with
        standard deviation {sd:g}. The models {names} are the polynomials of degree {degrees}.
        How well does each predict at x = {at:g}, and why?""",
        model=math(rf"Y = {polynomial([settings.intercept, settings.slope], 'X')} + \varepsilon"),
        x=listed(settings.x),
        sd=settings.noise_sd,
        names=listed(settings.models),
        degrees=listed(range(settings.max_degree + 1)),
        at=settings.at,
    )
    yield text(
        "The errors have mean zero, so the regression function is {f}, and {value}.",
        f=math(rf"f(x) = E[Y \mid X = x] = {polynomial([settings.intercept, settings.slope])}"),
        value=math(f"f({settings.at:g}) = {settings.truth(settings.at):g}"),
    )
    yield from _one_training_set(settings, stream.child("one"))
    yield from _many_training_sets(settings, stream.child("many"), checks)
    yield from _exact_answer(settings, checks)


def _one_training_set(settings: ThreePoints, stream: Stream) -> Iterator[Block]:
    x, y = sims.sample(settings.problem, rng=stream)
    fits = {name: fit(model, x, y) for name, model in settings.models.items()}
    grid = np.linspace(min(*x, settings.at), max(*x, settings.at), 101)
    interpolates = settings.max_degree + 1 == len(x)
    errors = [each.train_mse for each in fits.values()]
    # What an interpolant leaves is rounding, and would print as 1e-32.
    errors = [error if error > 1e-20 * errors[0] else 0.0 for error in errors]
    yield Heading(title="One training set", level=2)
    yield Figure(
        id="one-set",
        caption=f"The fits to one training set, followed out to x = {settings.at:g}.",
        alt=f"{len(x)} observations, the true line, and the fitted polynomials {listed(fits)}.",
        panels=[
            Panel(
                x_label="x",
                y_label="y",
                series=[
                    Series(role="exact", label="Truth", x=grid, y=settings.truth(grid)),
                    *(
                        Series(role="fit", label=name, x=grid, y=each.predict(grid), group=index)
                        for index, (name, each) in enumerate(fits.items(), 1)
                    ),
                    Series(role="data", label="Observed", x=x, y=y),
                    Series(role="mark", label="Test point", x=[settings.at]),
                ],
            )
        ],
    )
    yield Table(
        id="one-set",
        caption=f"The fits to y = {listed(np.round(y, 3))}.",
        columns=["Model", "Fit", "Training MSE", f"Prediction at {settings.at:g}"],
        rows=[
            [name, math(polynomial(each.coef.round(3))), error, each.predict([settings.at])[0]]
            for (name, each), error in zip(fits.items(), errors, strict=True)
        ],
    )
    yield text(
        "Each model contains the one before, so the training error can only fall. {why}",
        why=f"M{settings.max_degree} has {len(x)} coefficients for {len(x)} distinct points, so "
        "it passes through them all. Its training error is zero whatever the data, and says "
        "nothing of how it predicts."
        if interpolates
        else "It would reach zero with a coefficient for every observation.",
    )


def _many_training_sets(settings: ThreePoints, stream: Stream, checks: Checks) -> Iterator[Block]:
    sets, at, noise = settings.training_sets, settings.at, settings.noise_sd**2
    runs = {
        name: sims.replicate(
            settings.problem,
            model,
            at,
            sets=sets,
            test_responses=settings.test_responses,
            rng=stream,
        )
        for name, model in settings.models.items()
    }
    terms = {name: _terms(run, float(settings.truth(at))) for name, run in runs.items()}
    yield Heading(title=f"{sets:,} training sets", level=2)
    yield _every_fit(runs, at)
    yield Table(
        id="decomposition",
        caption=f"The parts of the error at x = {at:g}, from {sets:,} training sets.",
        columns=["Model", "Plug-in bias²", "Corrected bias²", "Variance", "Irreducible error"],
        rows=[[name, *parts, noise] for name, parts in terms.items()],
    )
    last = f"M{settings.max_degree}"
    yield text(
        r"""The plug-in $(f - \bar{f})^2$, with $\bar{f}$ the mean prediction, counts the luck of
        that mean as bias: it is too high by the variance over the number of sets, which is
        {excess:.3g} for {last}. Taking $s^2/R$ off removes this, and can leave a small negative
        number where the true bias is zero.""",
        excess=checks[f"{last}/variance"].exact / sets,
        last=last,
    )
    yield _against_complexity(settings, checks, terms)
    yield text(
        r"""Each fit's own expected test error comes from {fresh:,} fresh responses at x = {at:g}.
        Its average over the training sets should be bias² + variance + noise, which is equation 2.7
        of An Introduction to Statistical Learning. The responses are drawn, and $\sigma^2$ is not
        added by hand, so the two columns could disagree.""",
        fresh=settings.test_responses,
        at=at,
    )
    yield Table(
        id="test-error",
        caption="The average test error beside the sum of its parts, on the same training sets.",
        columns=["Model", "Average test error", "Bias² + variance + noise"],
        rows=[
            [
                name,
                Estimate.mean_of(run.test_error),
                terms[name][1].value + terms[name][2].value + noise,
            ]
            for name, run in runs.items()
        ],
    )


def _terms(run: Replicates, truth: float) -> tuple[Estimate, Estimate, Estimate]:
    """The plug-in bias², the corrected one, and the variance."""
    sets, mean = len(run.prediction), Estimate.mean_of(run.prediction - truth)
    variance = Estimate.mean_of((run.prediction - run.prediction.mean()) ** 2 * sets / (sets - 1))
    corrected = mean.value**2 - mean.se**2
    se = mean.se * np.sqrt(4 * max(corrected, 0) + 2 * mean.se**2)
    return (
        Estimate.student(mean.value**2, se, sets - 1),
        Estimate.student(corrected, se, sets - 1),
        variance,
    )


def _every_fit(runs: dict[str, Replicates], at: float) -> Table:
    columns, values = ["set"], []
    for name, run in runs.items():
        columns += [f"{name} coef{power}" for power in range(run.coef.shape[1])]
        columns += [f"{name} {what}" for what in ("train MSE", f"at {at:g}", "test error")]
        values += [*run.coef.T, run.train_mse, run.prediction, run.test_error]
    return Table(
        id="training-sets",
        caption="Every training set's coefficients, training error, prediction and test error.",
        columns=columns,
        rows=[[index, *row] for index, row in enumerate(np.transpose(values).tolist(), 1)],
        shown=False,
    )


def _against_complexity(
    settings: ThreePoints, checks: Checks, terms: dict[str, tuple[Estimate, Estimate, Estimate]]
) -> Figure:
    degrees, names = range(len(terms)), list(terms)
    panels = []
    for group, (term, label, column) in enumerate(
        [("bias2", "Bias²", 1), ("variance", "Variance", 2)]
    ):
        exact, _ = both_ways(checks, [f"{name}/{term}" for name in names], degrees, group=group)
        found = [parts[column] for parts in terms.values()]
        simulated = Series(
            role="simulated",
            label=f"{settings.training_sets:,} training sets",
            x=degrees,
            y=[each.value for each in found],
            low=[each.low for each in found],
            high=[each.high for each in found],
            group=group,
        )
        noise = Series(
            role="exact",
            label="Irreducible error",
            x=degrees,
            y=[checks["noise"].exact] * len(names),
            group=2,
        )
        panels.append(
            Panel(x_label="Model", y_label=label, x_ticks=names, series=[exact, simulated, noise])
        )
    return Figure(
        id="complexity",
        caption="Bias², variance and irreducible error against complexity, with 95% intervals.",
        alt="Bias² and variance at the test point for each degree, exact and simulated, beside "
        "the constant irreducible error.",
        panels=panels,
    )


def _exact_answer(settings: ThreePoints, checks: Checks) -> Iterator[Block]:
    yield Heading(title="The exact answer")
    yield text(
        r"""A least-squares prediction is a weighted sum $w^\top y$ of the responses, with
        $w = X(X^\top X)^{-1}x_0$. The weights depend on the inputs alone, so with $f$ the true
        values at the inputs and $S$ the hat matrix,"""
    )
    yield Formula(
        tex=r"\text{bias} = w^\top f - f(x_0), \qquad \text{variance} = \sigma^2 \|w\|^2,"
    )
    yield Formula(
        tex=r"E[\text{training MSE}] = \frac{\|(I - S)f\|^2 + \sigma^2 \|I - S\|_F^2}{n}."
    )
    yield Table(
        id="weights",
        caption=f"The weight of each response in the prediction at x = {settings.at:g}.",
        columns=["Model", *(f"y at {x:g}" for x in settings.x)],
        rows=[
            [name, *theory.weights(model, settings.x, [settings.at])[0].round(12)]
            for name, model in settings.models.items()
        ],
    )
    labels = {**presenting.TERM_LABELS, "train-error": "Training MSE"}
    yield Table(
        id="exact",
        caption="The exact terms, and the simulations that checked them.",
        columns=["Model", "Quantity", "Exact", "Simulated", "Verdict"],
        rows=[
            [name, label, *comparison(checks, f"{name}/{term}")]
            for name in settings.models
            for term, label in labels.items()
        ],
    )
    errors = {name: checks[f"{name}/test-error"].exact for name in settings.models}
    best, last = min(errors, key=errors.__getitem__), f"M{settings.max_degree}"
    yield text(
        """**{best} predicts best**, with an expected test error of {error:.4g}. M0 pays {bias2:.4g}
        in bias² for ignoring the slope. Every larger model contains the truth and has no bias, so
        a degree past 1 only adds variance. {last} has the smallest training error and a
        variance of {variance:.4g}.""",
        best=best,
        error=errors[best],
        bias2=checks["M0/bias2"].exact,
        last=last,
        variance=checks[f"{last}/variance"].exact,
    )
    yield presenting.outcome(checks, "these terms and of the coefficients' means and variances")
