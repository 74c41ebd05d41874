"""The article on ridge."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.spec.inputs import Vector
from bothways.studies import wording
from bothways.studies.findings import Findings
from bothways.studies.ridge.settings import QUANTITIES, RidgeSettings, check_names
from bothways.studies.wording import both_ways, math, percent, signed


def article(settings: RidgeSettings, rng: Generator, findings: Findings) -> Iterator[Block]:
    sizes, peak = settings.sizes, findings.measured["peak"]
    exact = np.array([findings[name].exact for name in check_names(sizes, "test-mse")])
    df = [findings[name].exact for name in check_names(sizes, "df", given=True)]
    run = {**findings.measured["one-run"], "df": df}
    top = peak["index"]
    low = top + int(exact[top:].argmin()) if peak["inner"] else int(exact.argmin())
    yield Heading(title="The answer")
    yield _answer(settings, exact, top, low, peak["inner"])
    yield wording.standing(findings)
    yield Heading(title="The exercise")
    yield text(
        r"""There are N = {n} rows of p independent standard normal features, which make the design
        matrix $X$. The responses are $y = X\beta + \varepsilon$, where the first k = {k} entries of
        $\beta$ are 1 and the rest 0, and the noise $\varepsilon$ is normal with standard deviation
        σ = {noise_sd:g}. Ridge chooses the $\hat\beta$ that minimises
        $\|y - X\hat\beta\|^2 + \lambda\|\hat\beta\|^2$, here with the penalty λ = {lam:g} and no
        intercept. We take its mean squared error, or MSE, on the training rows and on {test_rows}
        new ones. What happens as p grows from {p_min} to {p_max}?""",
        **settings.model_dump(),
    )
    if settings.remarks:
        yield from _slips()
    yield from _first_fit(settings, run)
    yield from _single_run(settings, run)
    yield Heading(title="The derivation")
    yield from _given_design(settings, findings)
    yield from _over_designs(
        settings, findings, exact, [int(exact.argmin()), top, low, len(sizes) - 1]
    )


def _answer(settings: RidgeSettings, exact: Vector, top: int, low: int, inner: bool) -> Block:
    sizes = settings.sizes
    if not sizes[1:]:
        template = "**At p = {peak} features the expected test error is {top:.3g}.**"
    elif not inner:
        template = """**The expected test error has no peak among the sizes tried**, from {first} to
            {last} features. It is {top:.3g} at its highest, at p = {peak}, and {low:.3g} at its
            lowest, at p = {trough}."""
    else:
        template = """**The expected test error peaks at p = {peak} features, at {top:.3g}, and is
            least at p = {best}, at {least:.3g}.** After the peak it falls to {low:.3g} at p =
            {trough}{rises}. {rank} A fall after such a peak is called double descent. With about as
            many features as its {n} rows, the design is almost singular, and the fit chases noise
            along its weakest directions. With more, many fits match the data, and ridge takes one
            with small coefficients. That tames the noise, but loses the part of the signal that the
            rows do not span, which grows with p."""
    at = {"first": sizes[0], "last": sizes[-1], "peak": sizes[top], "trough": sizes[low]}
    best = int(exact.argmin())
    return text(
        template,
        top=exact[top],
        low=exact[low],
        best=sizes[best],
        least=exact[best],
        rises=f", and then rises to {exact[-1]:.3g} at p = {sizes[-1]}" * (low < len(sizes) - 1),
        rank="So the best of the sizes tried lies beyond the peak."
        if best > top
        else f"So no size beyond the peak does as well as p = {sizes[best]}.",
        n=settings.n,
        **at,
    )


def _slips() -> Iterator[Block]:
    yield text("The exercise is usually worded with three slips, which we correct.")
    yield Table(
        id="slips",
        caption="Where this study departs from the usual wording.",
        columns=["As worded", "The trouble", "Here"],
        rows=[
            [
                "Y = Xⱼ + ε for j ≤ k, and Xⱼ = ε for j > k",
                "Read literally, the design has rank 2 at most.",
                "Y is the sum of the first k features, plus independent noise.",
            ],
            [
                "MSE = ‖Xβ − y‖/√N",
                "That is a root mean square.",
                "We give both the MSE and its root, the RMSE.",
            ],
            [
                "df = Σ s²/(s² + 1/λ), with s the singular values of the inverse of XᵀX",
                "It equals Σ λ/(λ + d⁴), which grows with the penalty and is undefined for p > N.",
                "df = Σ d²/(d² + λ), with d the singular values of X. We show both.",
            ],
        ],
    )


def _first_fit(settings: RidgeSettings, run: dict[str, Any]) -> Iterator[Block]:
    p, k = settings.p_min, settings.k
    features, coef = np.arange(1, p + 1), run["coef"]
    spans = [
        f"from {signed(part.min(), '.2g')} to {signed(part.max(), '.2g')} where the truth is {true}"
        for true, part in ((1, coef[:k]), (0, coef[k:]))
        if part.size
    ]
    series = [
        Series(role="exact", label="Truth", x=features, y=settings.coef(p)),
        Series(role="closed", label="Estimate", x=features, y=coef, group=1),
    ]
    yield Heading(title=f"The fit at p = {p}", level=2)
    yield Figure(
        id="coefficients",
        caption=f"The ridge coefficients at p = {p}.",
        alt=f"The estimates run {', and '.join(spans)}.",
        panels=[Panel(x_label="Feature", y_label="Coefficient", series=series)],
    )
    yield text(
        """The training MSE is {train:.3g}, and the test MSE is {test:.3g}. The fit uses {df:.4g}
        effective degrees of freedom, or df: its count of coefficients, less what the penalty
        shrinks away.""",
        train=run["train-mse"][0],
        test=run["test-mse"][0],
        df=run["df"][0],
    )


def _single_run(settings: RidgeSettings, run: dict[str, Any]) -> Iterator[Block]:
    sizes, worst = settings.sizes, int(np.argmax(run["test-mse"]))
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
    yield Heading(title="More features", level=2)
    yield Figure(
        id="single-run",
        caption="One training set and one test set, as features are added.",
        alt="Test error, training error and degrees of freedom against the number of features.",
        panels=[
            _panel(
                settings, name, [Series(role="single-run", label="One run", x=sizes, y=run[name])]
            )
            for name in QUANTITIES
        ],
    )
    yield text(
        """In this run the test MSE is largest at p = {peak}. Each value has a standard error of
        {share} of itself from the choice of test rows alone, and the exact curves below have
        none.""",
        peak=sizes[worst],
        share=percent(np.sqrt(2 / settings.test_rows)),
    )
    table = _table("single-run", "The single run at each number of features.", columns)
    caption = "The single run at its ends, and at its largest test error."
    yield from wording.with_excerpt(table, [0, worst, len(sizes) - 1], caption)


def _table(id: str, caption: str, columns: dict[str, Any]) -> Table:
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(id=id, caption=caption, columns=list(columns), rows=rows)


def _panel(settings: RidgeSettings, quantity: str, series: list[Series]) -> Panel:
    if settings.p_min <= settings.n <= settings.p_max:
        series = [*series, Series(role="mark", label="p = N", x=[settings.n])]
    return Panel(
        x_label="Features, p",
        y_label=QUANTITIES[quantity],
        y_scale="linear" if quantity == "df" else "log",
        series=series,
    )


def _given_design(settings: RidgeSettings, findings: Findings) -> Iterator[Block]:
    sizes = settings.sizes
    yield Heading(title="Given the design", level=2)
    yield text(
        r"""A new row is standard normal, so the expected test MSE is
        $\sigma^2 + E\|\hat\beta - \beta\|^2$, where $\|\cdot\|^2$ is a sum of squares. The estimate
        is $\hat\beta = (X^\top X + \lambda I)^{-1}X^\top y$, with $I$ the identity matrix. Its mean
        misses $\beta$ by $\lambda(X^\top X + \lambda I)^{-1}\beta$, which is the bias. Let $d$ run
        over the singular values of $X$, so that the $d^2$ are eigenvalues of $X^\top X$. Along the
        direction that belongs to $d$, the noise enters $\hat\beta$ with the factor
        $d/(d^2 + \lambda)$. Adding noise, bias² and variance,"""
    )
    yield Formula(
        tex=r"\text{test MSE} = \sigma^2 + \lambda^2\beta^\top(X^\top X + \lambda I)^{-2}\beta + "
        r"\sigma^2\sum\frac{d^2}{(d^2 + \lambda)^2}."
    )
    yield text(
        r"""For $p > N$ the middle term includes all of $\beta$ that is perpendicular to the rows of
        $X$, as the data say nothing of it. The degrees of freedom are $\sum d^2/(d^2 + \lambda)$.
        A simulation finds them as $\sum_i \text{Cov}(\hat{y}_i, y_i)/\sigma^2$, which measures how
        closely each fitted value $\hat{y}_i$ follows its own response."""
    )
    yield Figure(
        id="given-design",
        caption="The exercise's design, averaged over its noise and over test rows.",
        alt="Expected test error, training error and df against the number of features.",
        panels=[
            _panel(settings, name, both_ways(findings, check_names(sizes, name, given=True), sizes))
            for name in QUANTITIES
        ],
    )


def _over_designs(
    settings: RidgeSettings, findings: Findings, exact: Vector, discussed: list[int]
) -> Iterator[Block]:
    sizes, measured = settings.sizes, findings.measured
    names, limit, peak = check_names(sizes, "test-mse"), measured["limit"], measured["peak"]
    found = wording.simulated(findings, names)
    shortfall = (exact - limit) / (exact - settings.noise_sd**2)
    worst = int(np.abs(shortfall).argmax())
    series = [
        Series(role="single-run", label="One run", x=sizes, y=measured["one-run"]["test-mse"]),
        *both_ways(findings, names, sizes),
        Series(role="limit", label="Marchenko–Pastur limit", x=sizes, y=limit, group=1),
    ]
    yield Heading(title="Averaged over designs", level=2)
    yield text(
        r"""A Gaussian design points in no special direction, so on average each of the $p$
        directions holds $\|\beta\|^2/p$ of the signal. There are $m = \min(N, p)$ singular values,
        and the other $p - m$ directions are lost whole. With $E$ the mean over designs,"""
    )
    yield Formula(
        tex=r"\text{test MSE} = \sigma^2 + \frac{\|\beta\|^2}{p}\left(E\sum\frac{\lambda^2}"
        r"{(d^2 + \lambda)^2} + p - m\right) + \sigma^2 E\sum\frac{d^2}{(d^2 + \lambda)^2}."
    )
    yield text(
        r"""Both means have the form $E\sum h(d^2)$, for a function $h$. The joint law of the $d^2$
        is known as the real Wishart law, and an identity of de Bruijn turns such a mean into
        $\text{tr}(A^{-1}B)/2$, where tr sums the diagonal. Entry $j, l$ of the matrix $A$ is the
        integral of $\text{sign}(t - s)\,\varphi_j(s)\varphi_l(t)$ over positive $s$ and $t$, and
        $\varphi_j(s)$ is the $j$-th Laguerre function of order $|N - p|$ at $s^2$. The matrix $B$
        has the extra factor $h(s^2) + h(t^2)$ in its integrals. For an odd $m$, each gains a row
        and a column of single integrals. This is exact at every size."""
    )
    yield text(
        """The usual approximation, the Marchenko–Pastur limit, lets N and p grow together without
        end. It is low at {count} of the {sizes} sizes, and is farthest off at p = {p}, by {share}
        of the error above the noise.""",
        count=int((shortfall > 0).sum()),
        sizes=len(sizes),
        p=sizes[worst],
        share=percent(abs(shortfall[worst])),
    )
    yield Figure(
        id="double-descent",
        caption="Test error over all Gaussian designs, and the gaps magnified."
        + " Bars are 95% intervals, which neighbouring sizes miss together, as they share draws."
        * any(findings[name].checked for name in names),
        alt=f"The expected test error, highest at p = {sizes[int(exact.argmax())]}, with one "
        "noisy run and the large-sample limit.",
        panels=[_panel(settings, "test-mse", series), _gaps(sizes, exact, found, limit)],
    )
    columns = {
        "p": sizes,
        "Test MSE": exact,
        "Simulated": [wording.comparison(findings, name)[1] for name in names],
        "Limit": limit,
        "Training MSE": [findings[name].exact for name in check_names(sizes, "train-mse")],
        "df": [findings[name].exact for name in check_names(sizes, "df")],
    }
    table = _table("averaged", "The exact averages over designs, at every size.", columns)
    caption = "The exact averages over designs, at the sizes that the text names."
    yield from wording.with_excerpt(table, [*discussed, worst], caption)
    yield text(
        """Each singular value's part of the formula is least at one and the same penalty. At p =
        {p} that is {best}, for which the formula gives a test MSE of {error:.3g}.""",
        p=sizes[peak["index"]],
        best=math(rf"\lambda = p\sigma^2/\|\beta\|^2 = {wording.number(peak['best-lam'])}"),
        error=peak["best-error"],
    )


def _gaps(sizes: range, exact: Vector, found: Estimate, limit: Vector) -> Panel:
    value, low, high, approximate = 100 * ([found.value, found.low, found.high, limit] / exact - 1)
    return Panel(
        x_label="Features, p",
        y_label="Difference from exact, %",
        series=[
            Series(role="exact", label="Exact", x=sizes, y=0 * exact),
            *wording.points(sizes, Estimate(value, 100 * found.se / exact, low, high), "Simulated"),
            Series(role="limit", label="Marchenko–Pastur limit", x=sizes, y=approximate, group=1),
        ],
    )
