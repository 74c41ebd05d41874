"""The article on ridge."""

from typing import Any

import numpy as np

from bothways.inputs import Vector
from bothways.results import Estimate
from bothways.studies import Findings, Panel, Series, wording
from bothways.studies.ridge.settings import QUANTITIES, RidgeSettings, check_names
from bothways.studies.wording import Blocks, both_ways, exact, percent, signed

TITLE = "Ridge and double descent"
SLIPS = {
    "As worded": [
        "Y = Xⱼ + ε for j ≤ k, and Xⱼ = ε for j > k",
        "MSE = ‖Xβ − y‖/√N",
        "df = Σ s²/(s² + 1/λ), with s the singular values of the inverse of XᵀX",
    ],
    "The trouble": [
        "Read literally, the design has rank 2 at most.",
        "That is a root mean square.",
        "It equals Σ λ/(λ + d⁴), which grows with the penalty and is undefined for p > N.",
    ],
    "Here": [
        "Y is the sum of the first k features, plus independent noise.",
        "We give both the MSE and its root, the RMSE.",
        "df = Σ d²/(d² + λ), with d the singular values of X. We show both.",
    ],
}


def write(settings: RidgeSettings, findings: Findings) -> Blocks:
    sizes, peak = settings.sizes, findings.measured["peak"]
    errors = exact(findings, check_names(sizes, "test-mse"))
    df = exact(findings, check_names(sizes, "df", given=True))
    # These index the sizes: the peak, the least error, and the least error after an inner peak.
    top, best = peak["index"], int(errors.argmin())
    low = top + int(errors[top:].argmin()) if peak["inner"] else best
    yield "# The answer"
    yield _answer(settings, errors, top, low, peak["inner"])
    yield wording.standing(findings)
    yield rf"""# The exercise
    There are N = {settings.n} rows of p independent standard normal features, which make the design
    matrix $X$. The responses are $y = X\beta + \varepsilon$, where the first k = {settings.k}
    entries of $\beta$ are 1 and the rest 0, and the noise $\varepsilon$ is normal with standard
    deviation σ = {settings.noise_sd:g}. Ridge chooses the $\hat\beta$ that minimises
    $\|y - X\hat\beta\|^2 + \lambda\|\hat\beta\|^2$, here with the penalty λ = {settings.lam:g} and
    no intercept. We take its mean squared error, or MSE, on the training rows and on
    {settings.test_rows} new ones. What happens as p grows from {settings.p_min} to
    {sizes[-1]}?"""
    if settings.remarks:
        yield "The exercise is usually worded with three slips, which we correct."
        yield wording.column_table(
            "slips", "Where this study departs from the usual wording.", SLIPS
        )
    run = {**findings.measured["one-run"], "df": df}
    yield from _first_fit(settings, run)
    yield from _single_run(settings, run)
    yield "# The derivation"
    yield from _given_design(settings, findings)
    yield from _over_designs(settings, findings, errors, [best, top, low, len(sizes) - 1])


def _answer(settings: RidgeSettings, errors: Vector, top: int, low: int, inner: bool) -> str:
    sizes, best = settings.sizes, int(errors.argmin())
    if not sizes[1:]:
        return f"**At p = {sizes[0]} features the expected test error is {errors[0]:.3g}.**"
    if not inner:
        return f"""**The expected test error has no peak among the sizes tried**, from {sizes[0]} to
        {sizes[-1]} features. It is {errors[top]:.3g} at its highest, at p = {sizes[top]}, and
        {errors[low]:.3g} at its lowest, at p = {sizes[low]}."""
    rises = f", and then rises to {errors[-1]:.3g} at p = {sizes[-1]}" * (low < len(sizes) - 1)
    rank = f"no size beyond the peak does as well as p = {sizes[best]}"
    if best > top:
        rank = "the best of the sizes tried lies beyond the peak"
    cause = f"""With about as many features as its {settings.n} rows, the design is almost singular,
    and the fit chases noise along its weakest directions. With more, many fits match the data, and
    ridge takes one with small coefficients. That tames the noise, but loses the part of the signal
    that the rows do not span, which grows with p."""
    # The factor 1.5 is chosen: beyond it the design's condition number is below about 10.
    if not 1 / 1.5 <= sizes[top] / settings.n <= 1.5:
        cause = f"""With next to no penalty the peak is at p = {settings.n}, where there are as many
        features as rows and the design is almost singular. This one is far from there."""
    return f"""**The expected test error peaks at p = {sizes[top]} features, at {errors[top]:.3g},
    and is least at p = {sizes[best]}, at {errors[best]:.3g}.** After the peak it falls to
    {errors[low]:.3g} at p = {sizes[low]}{rises}. So {rank}. A fall after such a peak is called
    double descent. {cause}"""


def _first_fit(settings: RidgeSettings, run: dict[str, Any]) -> Blocks:
    p, k, coef = settings.p_min, settings.k, run["coef"]
    spans = [
        f"from {signed(part.min(), '.2g')} to {signed(part.max(), '.2g')} where the truth is {true}"
        for true, part in ((1, coef[:k]), (0, coef[k:]))
        if part.size
    ]
    series = [
        Series(role="exact", label="Truth", x=range(1, p + 1), y=settings.coef(p)),
        Series(role="closed", label="Estimate", x=range(1, p + 1), y=coef, group=1),
    ]
    yield f"## The fit at p = {p}"
    caption = f"The ridge coefficients at p = {p}."
    alt = f"The estimates run {', and '.join(spans)}."
    yield wording.plot("coefficients", caption, alt, "Feature", "Coefficient", series)
    yield f"""The training MSE is {run["train-mse"][0]:.3g}, and the test MSE is
    {run["test-mse"][0]:.3g}. The fit uses {run["df"][0]:.4g} effective degrees of freedom, or df:
    its count of coefficients, less what the penalty shrinks away."""


def _single_run(settings: RidgeSettings, run: dict[str, Any]) -> Blocks:
    sizes, worst = settings.sizes, int(np.argmax(run["test-mse"]))
    lines = {q: Series(role="single-run", label="One run", x=sizes, y=run[q]) for q in QUANTITIES}
    yield "## More features"
    caption = "One training set and one test set, as features are added."
    alt = "Test error, training error and degrees of freedom against the number of features."
    panels = [_panel(settings, quantity, [line]) for quantity, line in lines.items()]
    yield wording.figure("single-run", caption, alt, *panels)
    # A mean of m squared normal errors has a relative standard error of √(2/m).
    yield f"""In this run the test MSE is largest at p = {sizes[worst]}. Each value has a standard
    error of {percent(np.sqrt(2 / settings.test_rows))} of itself from the choice of test rows
    alone, and the exact curves below have none."""
    columns = {
        "p": sizes,
        "Training MSE": run["train-mse"],
        "Training RMSE": np.sqrt(run["train-mse"]),
        "Test MSE": run["test-mse"],
        "Test RMSE": np.sqrt(run["test-mse"]),
        "df": run["df"],
        "df as worded": run["worded-df"],
    }
    if not settings.remarks:
        columns = {name: columns[name] for name in ("p", "Training MSE", "Test MSE", "df")}
    table = wording.column_table(
        "single-run", "The single run at each number of features.", columns
    )
    caption = "The single run at its ends, and at its largest test error."
    yield from wording.with_excerpt(table, [0, worst, len(sizes) - 1], caption)


def _panel(settings: RidgeSettings, quantity: str, series: list[Series]) -> Panel:
    if settings.p_min <= settings.n <= settings.p_max:
        series = [*series, Series(role="mark", label="p = N", x=[settings.n])]
    scale: Any = "linear" if quantity == "df" else "log"
    return Panel(x_label="Features, p", y_label=QUANTITIES[quantity], y_scale=scale, series=series)


def _given_design(settings: RidgeSettings, findings: Findings) -> Blocks:
    sizes = settings.sizes
    yield r"""## Given the design
    A new row is standard normal, so the expected test MSE is $\sigma^2 + E\|\hat\beta - \beta\|^2$,
    where $\|\cdot\|^2$ is a sum of squares. The estimate is
    $\hat\beta = (X^\top X + \lambda I)^{-1}X^\top y$, with $I$ the identity matrix. Its mean misses
    $\beta$ by $\lambda(X^\top X + \lambda I)^{-1}\beta$, which is the bias. Let $d$ run over the
    singular values of $X$, so that the $d^2$ are eigenvalues of $X^\top X$. Along the direction
    that belongs to $d$, the noise enters $\hat\beta$ with the factor $d/(d^2 + \lambda)$. Adding
    noise, bias² and variance,
    $$\text{test MSE} = \sigma^2 + \lambda^2\beta^\top(X^\top X + \lambda I)^{-2}\beta +
    \sigma^2\sum\frac{d^2}{(d^2 + \lambda)^2}.$$
    For $p > N$ the middle term includes all of $\beta$ that is perpendicular to the rows of $X$, as
    the data say nothing of it. The degrees of freedom are $\sum d^2/(d^2 + \lambda)$. A simulation
    finds them as $\sum_i \text{Cov}(\hat{y}_i, y_i)/\sigma^2$, which measures how closely each
    fitted value $\hat{y}_i$ follows its own response."""
    caption = "The exercise's design, averaged over its noise and over test rows."
    alt = "Expected test error, training error and df against the number of features."
    panels = [
        _panel(settings, name, both_ways(findings, check_names(sizes, name, given=True), sizes))
        for name in QUANTITIES
    ]
    yield wording.figure("given-design", caption, alt, *panels)


def _over_designs(
    settings: RidgeSettings, findings: Findings, errors: Vector, discussed: list[int]
) -> Blocks:
    sizes, measured = settings.sizes, findings.measured
    names, limit, peak = check_names(sizes, "test-mse"), measured["limit"], measured["peak"]
    found = wording.simulated(findings, names)
    shortfall = (errors - limit) / (errors - settings.noise_sd**2)
    worst = int(np.abs(shortfall).argmax())
    yield r"""## Averaged over designs
    A Gaussian design points in no special direction, so on average each of the $p$ directions holds
    $\|\beta\|^2/p$ of the signal. There are $m = \min(N, p)$ singular values, and the other $p - m$
    directions are lost whole. With $E$ the mean over designs,
    $$\text{test MSE} = \sigma^2 +
    \frac{\|\beta\|^2}{p}\left(E\sum\frac{\lambda^2}{(d^2 + \lambda)^2} + p - m\right) +
    \sigma^2 E\sum\frac{d^2}{(d^2 + \lambda)^2}.$$
    Both means have the form $E\sum h(d^2)$, for a function $h$. The joint law of the $d^2$ is known
    as the real Wishart law, and an identity of de Bruijn turns such a mean into
    $\text{tr}(A^{-1}B)/2$, where tr sums the diagonal. Entry $j, l$ of the matrix $A$ is the
    integral of $\text{sign}(t - s)\,\varphi_j(s)\varphi_l(t)$ over positive $s$ and $t$, and
    $\varphi_j(s)$ is the $j$-th Laguerre function of order $|N - p|$ at $s^2$. The matrix $B$ has
    the extra factor $h(s^2) + h(t^2)$ in its integrals. For an odd $m$, each gains a row and a
    column of single integrals. This is exact at every size."""
    yield f"""The usual approximation, the Marchenko–Pastur limit, lets N and p grow together
    without end. It is low at {(shortfall > 0).sum()} of the {len(sizes)} sizes, and is farthest off
    at p = {sizes[worst]}, by {percent(abs(shortfall[worst]))} of the error above the noise."""
    series = [
        Series(role="single-run", label="One run", x=sizes, y=measured["one-run"]["test-mse"]),
        *both_ways(findings, names, sizes),
        Series(role="limit", label="Marchenko–Pastur limit", x=sizes, y=limit, group=1),
    ]
    caption = (
        "Test error over all Gaussian designs, and the gaps magnified."
        + " Bars are 95% intervals, which neighbouring sizes miss together, as they share draws."
        * any(findings[name].checked for name in names)
    )
    alt = f"""The expected test error, highest at p = {sizes[errors.argmax()]}, with one noisy run
    and the large-sample limit."""
    panels = [_panel(settings, "test-mse", series), _gaps(sizes, errors, found, limit)]
    yield wording.figure("double-descent", caption, alt, *panels)
    columns = {
        "p": sizes,
        "Test MSE": errors,
        "Simulated": [found[index] for index in range(len(sizes))],
        "Limit": limit,
        "Training MSE": exact(findings, check_names(sizes, "train-mse")),
        "df": exact(findings, check_names(sizes, "df")),
    }
    table = wording.column_table(
        "averaged", "The exact averages over designs, at every size.", columns
    )
    caption = "The exact averages over designs, at the sizes that the text names."
    yield from wording.with_excerpt(table, [*discussed, worst], caption)
    yield rf"""Each singular value's part of the formula is least at one and the same penalty. At p
    = {sizes[peak["index"]]} that is
    $\lambda = p\sigma^2/\|\beta\|^2 = {wording.number(peak["best-lam"])}$, for which the formula
    gives a test MSE of {peak["best-error"]:.3g}."""


def _gaps(sizes: range, errors: Vector, found: Estimate, limit: Vector) -> Panel:
    """The simulation and the limit as percentages above or below the exact ``errors``."""
    value, low, high, approximate = 100 * ([found.value, found.low, found.high, limit] / errors - 1)
    series = [
        Series(role="exact", label="Exact", x=sizes, y=0 * errors),
        *wording.points(sizes, Estimate(value, 100 * found.se / errors, low, high), "Simulated"),
        Series(role="limit", label="Marchenko–Pastur limit", x=sizes, y=approximate, group=1),
    ]
    return Panel(x_label="Features, p", y_label="Difference from exact, %", series=series)


PARTS = (write,)
