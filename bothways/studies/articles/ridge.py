"""The article on ridge."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways import theory
from bothways.analysis.fits import fit
from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.spec.inputs import Matrix, Vector
from bothways.studies.articles.presenting import both_ways, math, measured, outcome
from bothways.studies.ridge import QUANTITIES, RidgeSettings, check_names
from bothways.studies.study import Checks


def article(settings: RidgeSettings, rng: Generator, checks: Checks) -> Iterator[Block]:
    (x, y), (test_x, test_y) = (
        settings.rows(rng, settings.n),
        settings.rows(rng, settings.test_rows),
    )
    fits = [fit(settings.model, x[:, :p], y) for p in settings.sizes]
    single = {
        "test-mse": [
            float(np.mean((test_y - each.predict(test_x[:, :p])) ** 2))
            for p, each in zip(settings.sizes, fits, strict=True)
        ],
        "train-mse": [each.train_mse for each in fits],
        "df": [each.df for each in fits],
    }
    yield Heading(title="The exercise")
    yield from _question(settings)
    yield from _first_fit(settings, fits[0].coef, single)
    yield from _single_run(settings, x, single)
    yield Heading(title="The exact answer")
    yield from _given_design(settings, checks)
    yield from _over_designs(settings, checks, single["test-mse"])


def _question(settings: RidgeSettings) -> Iterator[Block]:
    yield text(
        """There are N = {n} rows of p standard normal features, of which the first k = {k} matter.
        We fit ridge with λ = {lam:g} and no intercept, and test it on {test_rows} new rows. What
        happens as p grows from {p_min} to {p_max}? The exercise is usually worded with three
        slips, which we correct.""",
        **settings.model_dump(),
    )
    yield Table(
        id="slips",
        caption="Where this study departs from the usual wording.",
        columns=["As worded", "The trouble", "Here"],
        rows=[
            [
                "Y = Xⱼ + ε for j ≤ k, and Xⱼ = ε for j > k",
                "Read literally, the design has rank 2.",
                "Y is the sum of the first k features, plus independent noise.",
            ],
            [
                "MSE = ‖Xβ − y‖/√N",
                "That is a root mean square.",
                "We give both the MSE and the RMSE.",
            ],
            [
                "df = Σ s²/(s² + 1/λ), with s the singular values of the inverse Gram matrix",
                "It equals Σ λ/(λ + d⁴), which is near 0 for small p and undefined for p > N.",
                "df = Σ d²/(d² + λ), with d the singular values of X. We show both.",
            ],
        ],
    )


def _first_fit(settings: RidgeSettings, coef: Vector, single: dict) -> Iterator[Block]:
    p = settings.p_min
    features = np.arange(1, p + 1)
    yield Heading(title=f"The fit at p = {p}", level=2)
    yield Figure(
        id="coefficients",
        caption=f"The ridge coefficients at p = {p}.",
        alt=f"Estimates near 1 for the first {settings.k} features and near 0 for the rest.",
        panels=[
            Panel(
                x_label="Feature",
                y_label="Coefficient",
                series=[
                    Series(role="exact", label="Truth", x=features, y=settings.coef(p)),
                    Series(role="closed", label="Estimate", x=features, y=coef, group=1),
                ],
            )
        ],
    )
    yield text(
        """The training MSE is {train:.3g}, the test MSE is {test:.3g}, and the fit uses {df:.2f}
        effective degrees of freedom.""",
        train=single["train-mse"][0],
        test=single["test-mse"][0],
        df=single["df"][0],
    )


def _single_run(settings: RidgeSettings, x: Matrix, single: dict) -> Iterator[Block]:
    lam, sizes = settings.lam, settings.sizes
    worded = [
        np.sum(lam / (lam + np.linalg.svdvals(x[:, :p]) ** 4)) if p <= settings.n else None
        for p in sizes
    ]
    yield Heading(title="More features", level=2)
    yield Figure(
        id="single-run",
        caption="One training set and one test set, as features are added.",
        alt="Test error, training error and degrees of freedom against the number of features.",
        panels=[
            _panel(settings, name, [Series(role="single-run", label="One run", x=sizes, y=values)])
            for name, values in single.items()
        ],
    )
    yield Table(
        id="single-run",
        caption="The single run at each number of features.",
        columns=[
            "p",
            "Training MSE",
            "Training RMSE",
            "Test MSE",
            "Test RMSE",
            "df",
            "df as worded",
        ],
        rows=[
            [p, train, train**0.5, test, test**0.5, df, other]
            for p, test, train, df, other in zip(sizes, *single.values(), worded, strict=True)
        ],
    )
    yield text(
        """In this run the test MSE is largest at p = {peak}. With only {rows} test rows each value
        is uncertain by about ±{share:.0%}, so the exact curves below tell the story better.""",
        peak=sizes[int(np.argmax(single["test-mse"]))],
        rows=settings.test_rows,
        share=np.sqrt(2 / settings.test_rows),
    )


def _panel(settings: RidgeSettings, quantity: str, series: list[Series]) -> Panel:
    if settings.p_min <= settings.n <= settings.p_max:
        series = [*series, Series(role="mark", label="p = N", x=[settings.n])]
    return Panel(
        x_label="Features, p",
        y_label=QUANTITIES[quantity],
        y_scale="linear" if quantity == "df" else "log",
        series=series,
    )


def _given_design(settings: RidgeSettings, checks: Checks) -> Iterator[Block]:
    sizes = settings.sizes
    yield Heading(title="Given the design", level=2)
    yield text(
        r"""A new row is standard normal, so the test MSE is $\sigma^2 + E\|\hat\beta - \beta\|^2$.
        The estimate $(X^\top X + \lambda I)^{-1}X^\top y$ shrinks the direction with singular value
        $d$ by $d^2/(d^2 + \lambda)$, which gives"""
    )
    yield Formula(
        tex=r"\text{test MSE} = \sigma^2 + \lambda^2\beta^\top(X^\top X + \lambda I)^{-2}\beta + "
        r"\sigma^2\sum\frac{d^2}{(d^2 + \lambda)^2}."
    )
    yield text(
        r"""For $p > N$ the middle term includes all of $\beta$ that lies outside the row space of
        $X$. The degrees of freedom are simulated as $\sum\text{Cov}(\hat{y}_i, y_i)/\sigma^2$."""
    )
    yield Figure(
        id="given-design",
        caption="The exercise's design, averaged over its noise and over test rows.",
        alt="Exact curves of test error, training error and df, with simulated points on them.",
        panels=[
            _panel(settings, name, both_ways(checks, check_names(sizes, name, given=True), sizes))
            for name in QUANTITIES
        ],
    )


def _over_designs(settings: RidgeSettings, checks: Checks, single: list[float]) -> Iterator[Block]:
    sizes, noise = settings.sizes, settings.noise_sd**2
    names = check_names(sizes, "test-mse")
    exact, found = np.array([checks[name].exact for name in names]), measured(checks, names)
    limit = np.array([settings.averaged(p, limit=True).test_mse for p in sizes])
    yield Heading(title="Averaged over designs", level=2)
    yield text(
        r"""A Gaussian design points in no special direction, so only $\|\beta\|$ and the squared
        singular values matter. With $m = \min(N, p)$ of them,"""
    )
    yield Formula(
        tex=r"\text{test MSE} = \sigma^2 + \frac{\|\beta\|^2}{p}\left(E\sum\frac{\lambda^2}"
        r"{(d^2 + \lambda)^2} + p - m\right) + \sigma^2 E\sum\frac{d^2}{(d^2 + \lambda)^2}."
    )
    yield text(
        r"""The $d^2$ follow the real Wishart law. De Bruijn's identity writes its integrals as
        Pfaffians, and so $E\sum h(d^2) = \text{tr}(A^{-1}A')/2$. Here $A$ holds the integrals of
        $\text{sgn}(t - s)\,\varphi_j(s)\varphi_k(t)$ over Laguerre functions, and $A'$ the same
        with the factor $h(s^2) + h(t^2)$. This is exact at every size."""
    )
    yield Figure(
        id="double-descent",
        caption="Test error over all Gaussian designs, and the gaps magnified. The band is the "
        "simulation's 95% interval, which neighbouring sizes miss together, as they share draws.",
        alt=f"Exact and simulated test error, highest at p = {sizes[int(exact.argmax())]}, "
        "with one noisy run and the large-sample limit.",
        panels=[
            _panel(
                settings,
                "test-mse",
                [
                    Series(role="single-run", label="One run", x=sizes, y=single),
                    Series(role="band", x=sizes, low=found.low, high=found.high),
                    *both_ways(checks, names, sizes),
                    Series(role="limit", label="Marchenko–Pastur limit", x=sizes, y=limit, group=1),
                ],
            ),
            _gaps(sizes, exact, found, limit),
        ],
    )
    yield Table(
        id="averaged",
        caption="The exact averages over designs, with the simulated test MSE and its limit.",
        columns=["p", "Test MSE", "Simulated", "Limit", "Training MSE", "df"],
        rows=[
            [
                p,
                exact[i],
                found[i],
                limit[i],
                *(checks[f"p={p}/{q}"].exact for q in ("train-mse", "df")),
            ]
            for i, p in enumerate(sizes)
        ],
    )
    yield from _answer(settings, exact, (exact - limit) / (exact - noise))
    yield outcome(checks, "the errors and degrees of freedom")


def _gaps(sizes: range, exact: Vector, found: Estimate, limit: Vector) -> Panel:
    value, low, high, approximate = 100 * ([found.value, found.low, found.high, limit] / exact - 1)
    return Panel(
        x_label="Features, p",
        y_label="Difference from exact, %",
        series=[
            Series(role="band", x=sizes, low=low, high=high),
            Series(role="exact", label="Exact", x=sizes, y=0 * exact),
            Series(role="simulated", label="Simulated", x=sizes, y=value),
            Series(role="limit", label="Marchenko–Pastur limit", x=sizes, y=approximate, group=1),
        ],
    )


def _answer(settings: RidgeSettings, exact: Vector, shortfall: Vector) -> Iterator[Block]:
    sizes, peak = settings.sizes, int(exact.argmax())
    trough, worst = peak + int(exact[peak:].argmin()), int(np.abs(shortfall).argmax())
    if 0 < peak < trough:
        yield text(
            """**The test error peaks at p = {peak}, at {top:.3g}, and falls again** to {low:.3g} at
            p = {trough}. Near p = N the design is almost singular, and a small penalty lets the fit
            chase noise along its weakest directions. Past that, many fits match the data, and ridge
            takes a short one.""",
            peak=sizes[peak],
            top=exact[peak],
            low=exact[trough],
            trough=sizes[trough],
        )
    else:
        yield text(
            "**The test error has no interior peak here.** It is largest at p = {p}, at {top:.3g}.",
            p=sizes[peak],
            top=exact[peak],
        )
    best = theory.best_ridge_penalty(
        n=settings.n, p=sizes[peak], coef_norm=settings.k**0.5, noise_sd=settings.noise_sd
    )
    yield text(
        """At that size the best penalty is {best}, with a test error of {error:.3g}. The
        Marchenko–Pastur limit is low at {count} of the {sizes} sizes. It is farthest off at p =
        {p}, by {share:.1%} of the error above the noise.""",
        best=math(rf"\lambda = p\sigma^2/\|\beta\|^2 = {best:.3g}"),
        error=settings.model_copy(update={"lam": best}).averaged(sizes[peak]).test_mse,
        count=int((shortfall > 0).sum()),
        sizes=len(sizes),
        p=sizes[worst],
        share=abs(shortfall[worst]),
    )
