"""The article on three-points."""

import numpy as np

from bothways.results.panels import bars
from bothways.results.sections import Math
from bothways.studies import Findings, Panel, Series, wording
from bothways.studies.three_points.settings import ThreePoints
from bothways.studies.wording import TERM_LABELS, Blocks, listed, number, polynomial

TITLE = "Bias and variance from three points"
MAX_WRITTEN_SQUARES = 6
"""A sum of more squared weights than this is given only as its total."""


def _answer(settings: ThreePoints, findings: Findings) -> Blocks:
    bias2, variance, error = (
        {name: findings[f"{name}/{term}"].exact for name in settings.models} for term in TERM_LABELS
    )
    best, last, shapes = wording.least(error), f"M{settings.max_degree}", settings.shapes
    verdict = f"The {shapes[best[0]]}, {best[0]}, predicts best"
    if best[1:]:
        verdict = f"{listed(best)} tie for the best prediction"
    clauses = [f"{name} has a bias² of {value:.4g}" for name, value in bias2.items() if value]
    if unbiased := [name for name, value in bias2.items() if not value]:
        clauses.append(f"{listed(unbiased)} {'have' if unbiased[1:] else 'has'} no bias")
    biases = ", ".join(clauses[:-1]) + ", and " * bool(clauses[1:]) + clauses[-1]
    passage = f"""**{verdict} at x = {settings.at:.10g}**, with an expected test error of
        {error[best[0]]:.4g}. At that point {biases}. The {shapes[last]}, {last}, fits its training
        data most closely, and its prediction has a variance of {variance[last]:.4g}, against
        {variance["M0"]:.4g} for the constant."""
    yield from wording.answer(passage, findings)
    yield from wording.close_call(findings, {name: f"{name}/test-error" for name in shapes})


def _exercise(settings: ThreePoints, findings: Findings) -> Blocks:
    shapes, at = settings.shapes, settings.at
    yield "# The exercise"
    models = listed(f"{name} is a {shape}" for name, shape in shapes.items())
    yield rf"""We observe $Y = f(x) + \varepsilon$ at x = {listed(settings.x)}, with
    $f(x) = {settings.f.tex}$. The errors $\varepsilon$ are independent and normal, with mean 0 and
    standard deviation $\sigma = {number(settings.noise_sd)}$. So $f(x)$ is the mean of $Y$ at $x$,
    which is called the regression function, and
    $f({number(at)}) = {number(float(settings.f(at)))}$.

    We fit polynomials by least squares: {models}. How well does each predict a new response at x =
    {at:.10g}, and why?"""


def _one_set(settings: ThreePoints, findings: Findings) -> Blocks:
    x, models, one = settings.x, listed(settings.models), findings.measured["one-set"]
    series = [
        Series(role="exact", label="Truth", x=one["grid"], y=settings.f.drawn(one["grid"])),
        *(
            Series(role="fit", label=name, x=one["grid"], y=curve, group=group)
            for group, (name, curve) in enumerate(one["curves"].items(), 1)
        ),
        Series(role="data", label="Observed", x=x, y=one["y"]),
        Series(role="mark", label="Test point", x=[settings.at]),
    ]
    yield "## One training set"
    caption = f"The fits to one training set, and the test point x = {settings.at:.10g}."
    alt = f"{len(x)} observations, the truth, and the fitted polynomials {models}."
    yield wording.plot("one-set", caption, alt, "x", "y", series)
    columns = {
        "Model": settings.models,
        "Fit": [Math(tex=polynomial(coef, digits=4)) for coef in one["coef"]],
        "Training MSE": one["train-error"],
        f"Prediction at {settings.at:.10g}": one["prediction"],
    }
    caption = f"The fits to y = {listed(wording.rounded(y, 4) for y in one['y'])}."
    yield wording.column_table("one-set", caption, columns)
    if len(set(x)) < len(x):
        why = "It cannot reach zero here, as no curve passes through two responses at the same x."
    elif settings.max_degree + 1 < len(x):
        why = f"It would reach zero with {len(x)} coefficients, one for each observation."
    else:
        why = f"""M{settings.max_degree} has {len(x)} coefficients for {len(x)} distinct points, so
            it passes through them all. Its training error is zero whatever the data, and says
            nothing of how it predicts."""
    yield f"""The training MSE is the mean squared error on the points that were fitted. Each model
    contains the one before, so this error can only fall. {why}"""


def _many_sets(settings: ThreePoints, findings: Findings) -> Blocks:
    sets, at, last = settings.training_sets, settings.at, f"M{settings.max_degree}"
    runs, noise = findings.measured["many-sets"], findings["noise"].exact
    yield rf"""## {sets:,} training sets
    A new training set gives a new prediction. Its **bias** is how far its mean over training sets
    lies from the truth, and its **variance** is its mean squared distance from that mean. The
    **irreducible error**, or noise, is $\sigma^2$: even $f$ itself misses a new response by that
    much."""
    columns = ["set"]
    for degree, name in enumerate(runs):
        columns += [f"{name} coef{power}" for power in range(degree + 1)]
        columns += [f"{name} train MSE", f"{name} at {at:.10g}", f"{name} test error"]
    every_fit = np.hstack([run["fits"] for run in runs.values()]).tolist()
    caption = "Every training set's coefficients, training error, prediction and test error."
    rows = [[index, *row] for index, row in enumerate(every_fit, 1)]
    yield wording.table("training-sets", caption, columns, rows, shown=False)
    caption = f"The parts of the error at x = {at:.10g}, from {sets:,} training sets."
    rows = [[name, r["plug-in"], r["bias2"], r["variance"], noise] for name, r in runs.items()]
    columns = ["Model", "Plug-in bias²", "Corrected bias²", "Variance", "Irreducible error"]
    yield wording.table("decomposition", caption, columns, rows)
    yield f"""The plug-in bias² is the squared gap between the truth and the mean of the $R$
    predictions, one from each set. It counts the luck of that mean as bias, and so on average is
    too high by the variance over $R$, which is {findings[f"{last}/variance"].exact / sets:.3g} for
    {last}. The corrected one takes off $s^2/R$, where $s^2$ is the predictions' sample variance.
    That can leave a small negative number where the true bias is zero."""
    caption = "Bias², variance and irreducible error against complexity, with 95% intervals."
    alt = """Bias² and variance at the test point for each degree, exact and simulated, beside the
    constant irreducible error."""
    panels = [_against_complexity(settings, findings, term) for term in ("bias2", "variance")]
    yield wording.figure("complexity", caption, alt, *panels)
    yield rf"""A fit's test error is its mean squared error on {settings.test_responses:,} fresh
    responses at x = {at:.10g}. Its average over the training sets should be bias² + variance +
    noise, which is equation 2.7 of An Introduction to Statistical Learning. The responses are
    drawn, and $\sigma^2$ is not added by hand, so the two columns could disagree."""
    caption = "The average test error beside the sum of its parts, on the same training sets."
    rows = [
        [name, run["test-error"], run["bias2"].value + run["variance"].value + noise]
        for name, run in runs.items()
    ]
    columns = ["Model", "Average test error", "Bias² + variance + noise"]
    yield wording.table("test-error", caption, columns, rows)


def _against_complexity(settings: ThreePoints, findings: Findings, term: str) -> Panel:
    runs, group = findings.measured["many-sets"], list(TERM_LABELS).index(term)
    degrees, exact = range(len(runs)), wording.exact(findings, (f"{name}/{term}" for name in runs))
    found = [run[term] for run in runs.values()]
    noise = [findings["noise"].exact] * len(runs)
    series = [
        Series(role="exact", label="Exact", x=degrees, y=exact, group=group),
        bars(degrees, found, f"{settings.training_sets:,} training sets", group),
        Series(role="exact", label="Irreducible error", x=degrees, y=noise, group=2),
    ]
    return Panel(x_label="Model", y_label=TERM_LABELS[term], x_ticks=list(runs), series=series)


def _derivation(settings: ThreePoints, findings: Findings) -> Blocks:
    weights, last, shapes = findings.measured["weights"], f"M{settings.max_degree}", settings.shapes
    yield r"""# The derivation
    Call the $n$ inputs $x_i$, their responses $y_i$ and the test point $x_0$. A least-squares
    prediction is a weighted sum $\sum_i w_i y_i$. The weights are $w = X(X^\top X)^{-1}v$, where
    row $i$ of the matrix $X$ holds the model's powers $1, x_i, x_i^2, \dots$ and $v$ holds those of
    $x_0$. They do not depend on the responses."""
    caption = f"The weight of each response in the prediction at x = {settings.at:.10g}."
    columns = ["Model", *(f"y at {x:.10g}" for x in settings.x)]
    yield wording.table(
        "weights", caption, columns, [[name, *row] for name, row in weights.items()]
    )
    squares = f"({' + '.join(f'{number(abs(weight))}^2' for weight in weights[last])})"
    if len(settings.x) > MAX_WRITTEN_SQUARES or "cdot" in squares:
        squares = number(weights[last] @ weights[last])
    variance = number(findings[f"{last}/variance"].exact)
    yield rf"""The $y_i$ are independent, with mean $f(x_i)$ and variance $\sigma^2$. Therefore
    $$\text{{bias}} = \sum_i w_i f(x_i) - f(x_0), \qquad
    \text{{variance}} = \sigma^2 \sum_i w_i^2.$$
    For the {shapes[last]}, {last}, the variance is
    ${number(settings.noise_sd**2)} \times {squares} = {variance}$.

    The weights for predicting at each $x_i$ in turn are the rows of the hat matrix $S$. So the
    residuals are $(I - S)y$, with $I$ the identity matrix. Let $f$ be the vector of the $f(x_i)$,
    and $\|\cdot\|^2$ the sum of the squared entries. The residuals' means and variances add up to
    $$E[\text{{training MSE}}] = \frac{{\|(I - S)f\|^2 + \sigma^2 \|I - S\|^2}}{{n}}.$$"""
    terms = {**TERM_LABELS, "train-error": "Training MSE"}
    labels = {f"{name}/{term}": [name, label] for name in shapes for term, label in terms.items()}
    caption = "The exact terms, and their checks by simulation."
    yield wording.checks_table("exact", caption, ["Model", "Quantity"], labels, findings)


PARTS = _answer, _exercise, _one_set, _many_sets, _derivation
