"""The article on smoothers."""

from functools import partial

import numpy as np

from bothways.studies import Findings, Panel, wording
from bothways.studies.smoothers.settings import Smoothers
from bothways.studies.wording import TERM_LABELS, Blocks, exact, least, listed

TITLE = "Smoothers side by side"
ESTIMATES = {
    "train-error": "Training error",
    "optimism": "Optimism",
    "cp": "Cp, against the error on fresh responses",
    "gcv": "GCV",
    "leave-one-out": "Leave-one-out, against real refits",
}


def _answer(settings: Smoothers, findings: Findings) -> Blocks:
    models = {name: repr(model) for name, model in settings.models.items()}
    errors = {name: findings[f"{name}/test-error"].exact for name in models}
    best, families = least(errors), settings.families.values()
    winners = [name for family in families for name in least({n: errors[n] for n in family})]
    passage = f"""**{listed(models[name] for name in best)} {"tie for" if best[1:] else "has"} the
        least expected test error** of the {len(models)} smoothers, {errors[best[0]]:.3g}. The noise
        alone costs {settings.noise_sd**2:.3g}, and every family has a model with
        {max(errors[name] for name in winners):.3g} or less."""
    yield from wording.answer(passage, findings)
    yield from wording.close_call(findings, {m: f"{n}/test-error" for n, m in models.items()})
    terms = {"df": "df", **TERM_LABELS}
    columns = {terms[term]: exact(findings, (f"{n}/{term}" for n in models)) for term in terms}
    caption = "The exact terms of every model."
    table = wording.column_table("terms", caption, {"Model": models.values(), **columns})
    rows = [list(models).index(name) for name in winners]
    yield from wording.with_excerpt(table, rows, "The best of the models tried in each family.")


def _exercise(settings: Smoothers, findings: Findings) -> Blocks:
    yield f"""# The exercise
    {settings.seen_at(settings.inputs())} A smoother is a rule for drawing a curve through such
    points. Each family has its own way to set how flexible it is, but the degrees of freedom, df,
    put them on one scale. How do bias and variance trade off along it, and which model has the
    least error?"""
    one = findings.measured["one-set"]
    caption = "One training set, and the fit of a model with the least expected error."
    alt = f"{settings.n} noisy points, the true curve, and the fit of {one['model']}."
    panel = wording.fit_panel(one, settings.f.drawn(one["grid"]), one["model"])
    yield wording.figure("problem", caption, alt, panel)


def _derivation(settings: Smoothers, findings: Findings) -> Blocks:
    yield r"""# The derivation
    Every one of these smoothers is linear: its fitted values are $\hat{y} = Sy$, where $y$ holds
    the responses and the $n \times n$ matrix $S$ depends on the inputs alone. Let $f$ hold the true
    values at the inputs. Then $\hat{y}$ has mean $Sf$ and covariance $\sigma^2 SS^\top$. Write tr
    for the sum of a matrix's diagonal, and $\|\cdot\|^2$ for a sum of squares. The degrees of
    freedom are defined as tr $S$, and averaged over the inputs,
    $$\text{bias}^2 = \frac{\|Sf - f\|^2}{n}, \qquad
    \text{variance} = \frac{\sigma^2\,\text{tr}\,SS^\top}{n}.$$
    The test error, on fresh responses at those inputs, is their sum plus $\sigma^2$. A
    least-squares fit is a projection, with $SS^\top = S$, so its variance is
    $\sigma^2\,\text{df}/n$ whatever its basis. Nearest neighbours have that variance too. A
    penalised fit shrinks, and has less variance for its degrees of freedom."""
    largest = max(c.exact for name, c in findings.items() if name.endswith(("/bias2", "/variance")))
    panel = partial(Panel, x_label="Degrees of freedom", y_label="Squared error")
    panels, falling = [], 0
    for family, models in settings.families.items():
        df, series = exact(findings, (f"{name}/df" for name in models)), []
        for group, term in enumerate(("bias2", "variance")):
            names = [f"{name}/{term}" for name in models]
            series += wording.both_ways(findings, names, df, TERM_LABELS[term], group)
        falling += bool(np.all(np.diff(series[0].y) < 0))  # The first series is the exact bias².
        panels.append(panel(title=family, y_limits=(0, 1.08 * largest), series=series))
    caption = "Bias² and variance against degrees of freedom."
    alt = f"""Bias² and variance against the degrees of freedom, a panel for each family. Bias²
    falls at every step in {falling} of the {len(panels)}."""
    yield wording.figure("trade-off", caption, alt, *panels)


def _estimates(settings: Smoothers, findings: Findings) -> Blocks:
    yield r"""## Estimating the error from one data set
    On average the training error falls short of the test error by the optimism,
    $2\sigma^2\,\text{df}/n$. Mallows' Cp adds that back. Generalised cross-validation, GCV, instead
    divides by $(1 - \text{df}/n)^2$, and needs no $\sigma$. Leave-one-out predicts each row from a
    fit to all the others."""
    labels = {f"estimates/{name}": [label] for name, label in ESTIMATES.items()}
    caption = "What each estimate gives on average, for a cubic spline with 8 knots."
    yield wording.checks_table("estimates", caption, ["Quantity"], labels, findings)
    means = exact(findings, ["estimates/leave-one-out", "estimates/gcv"])
    loo, gcv = map(wording.change, means / findings["estimates/cp"].exact - 1)
    yield f"""The mean of Cp is the test error. That of leave-one-out is {loo} it, and that of GCV
    is {gcv} it."""


PARTS = _answer, _exercise, _derivation, _estimates
