"""The article on shrinkage."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.spec.inputs import Vector
from bothways.studies import wording
from bothways.studies.findings import Findings
from bothways.studies.shrinkage.settings import (
    FEWEST_FOR_STEIN,
    LASSO_PENALTIES,
    METHODS,
    MOST_PENALTY,
    Shrinkage,
)
from bothways.studies.wording import comparison, listed, math, number, stacked

LABELS = {method: name.removeprefix("the ").capitalize() for method, name in METHODS.items()}
TERMS = {"risk": "Risk", "df": "df"}


def article(settings: Shrinkage, rng: Generator, findings: Findings) -> Iterator[Block]:
    yield Heading(title="The answer")
    yield from _answer(settings, findings)
    yield wording.standing(findings)
    for truth, coef in settings.truths.items():
        rivals = {name: f"{truth}/{method}/risk" for method, name in METHODS.items()}
        yield from wording.close_call(findings, rivals, f" with {_described(coef)}")
    yield Heading(title="The exercise")
    yield text(
        r"""The responses are $y = X\mu + \varepsilon$, where the matrix $X$ holds {p} features,
        $\mu$ holds their true coefficients, and the noise $\varepsilon$ is standard normal. So
        every size is in standard deviations of the noise. Least squares chooses the coefficients
        $b$ with the least residual sum of squares, RSS. Three other methods minimise RSS/2 plus a
        penalty, whose strength is $\lambda$:""",
        p=math(f"p = {settings.p}"),
    )
    yield Formula(
        tex=r"\text{ridge: } \frac{\lambda}{2}\sum_j b_j^2, \qquad "
        r"\text{lasso: } \lambda\sum_j |b_j|, \qquad "
        r"\text{best subset: } \frac{\lambda^2}{2}\sum_j 1\{b_j \ne 0\}."
    )
    yield text(
        r"""The last sum counts the features that are used. A method's **risk** is the mean of
        $\sum_j (b_j - \mu_j)^2$ over training sets. Its **degrees of freedom**, df, say how closely
        the fitted values $\hat{y}_i$ follow the noise, as $\sum_i \text{Cov}(\hat{y}_i, y_i)$.
        Which method has the least risk, and how many df does choosing features use?"""
    )
    yield from _tuned(settings, findings)
    yield from _correlated(settings, findings)
    yield from _derivation(settings, findings)
    yield from _james_stein(settings)


def _described(coef: Vector) -> str:
    count = int(np.count_nonzero(coef))
    return f"{count} coefficient{'s' * (count > 1)} of size {coef[0]:g}"


def _answer(settings: Shrinkage, findings: Findings) -> Iterator[Block]:
    verdicts, risks, winners = [], [], set()
    for truth, coef in settings.truths.items():
        risk = {name: findings[f"{truth}/{method}/risk"].exact for method, name in METHODS.items()}
        best = wording.least(risk)
        verb = "tie" if best[1:] else "wins"
        verdicts.append(f"{listed(best)} {verb} with {_described(coef)}")
        risks.append(f"{risk[best[0]]:.3g}")
        winners.add(tuple(best))
    verdict = listed(verdicts)
    yield text(
        """**{verdict}.** {always}There are {p} orthogonal features, any other coefficient is 0, and
        each method has its best penalty, up to {most} for the lasso and best subset. The winning
        {risk}, where least squares has {p}. A risk is the coefficients' total squared error, on
        average.""",
        most=MOST_PENALTY,
        verdict=verdict[0].upper() + verdict[1:],
        always="So no method is best for every truth. " * (len(winners) > 1),
        p=settings.p,
        risk=f"risks are {listed(risks)}" if risks[1:] else f"risk is {risks[0]}",
    )
    lasso, subset = (findings[f"mean={settings.mean:g}/{m}/df"].exact for m in list(METHODS)[1:])
    yield text(
        """Choosing features costs degrees of freedom. At λ = {lam:g}, the lasso and best subset
        both keep a coefficient of size {mean:g} with the chance {lasso:.3g}. That is also the
        lasso's df for it, but best subset's is {subset:.3g}{more}.""",
        lam=settings.lam,
        mean=settings.mean,
        lasso=lasso,
        subset=subset,
        more=", as the choice is hardly ever in doubt" * (f"{lasso:.3g}" == f"{subset:.3g}" == "1"),
    )


def _tuned(settings: Shrinkage, findings: Findings) -> Iterator[Block]:
    tuned, p, panels, rows = findings.measured["tuned"], settings.p, [], []
    for truth, coef in settings.truths.items():
        series = [
            Series(role="trace", label="Least squares", x=[0, MOST_PENALTY], y=[p, p], group=6)
        ]
        for group, (method, label) in enumerate(LABELS.items()):
            curve, name = tuned[f"{truth}/{method}"], f"{truth}/{method}/risk"
            found = wording.simulated(findings, [name])
            series += [
                Series(role="exact", label=label, x=curve["lams"], y=curve["risks"], group=group),
                *wording.points([curve["lam"]], found, label, group)
                * bool(curve["lam"] <= MOST_PENALTY),
            ]
            rows.append([_described(coef), label, curve["lam"], *comparison(findings, name)])
        if p >= FEWEST_FOR_STEIN:
            stein = comparison(findings, f"{truth}/james-stein/risk")
            rows.append([_described(coef), "James–Stein", None, *stein])
        panels.append(
            Panel(
                title=_described(coef),
                x_label="Penalty, λ",
                y_label="Risk",
                y_limits=(0, 1.6 * p),
                series=series,
            )
        )
    yield Heading(title="Orthogonal features", level=2)
    yield text(
        r"""First let the columns of $X$ be orthogonal and of length 1. Each method takes the
        penalty that gives it the least risk. For ridge that is $p/\sum_j \mu_j^2$. The others try 0
        to {most} in steps of 0.01, as noise crosses a higher threshold too rarely to simulate; so
        where their best is {most}, a higher one may do better. All this uses the truth, which no
        real analysis has, so these risks show what a well-chosen fixed penalty can do.""",
        most=MOST_PENALTY,
    )
    yield Figure(
        id="penalties",
        caption="The exact risk against the penalty. Any points are simulations at the best one.",
        alt="The risks of ridge, the lasso and best subset against the penalty, a panel for each "
        f"truth. All start from {p}, the risk of least squares.",
        panels=panels,
    )
    yield Table(
        id="risks",
        caption="Each method's risk at its best penalty.",
        columns=["Truth", "Method", "Best λ", *wording.COMPARED],
        rows=rows,
    )


def _correlated(settings: Shrinkage, findings: Findings) -> Iterator[Block]:
    p, measured = len(settings.coef), findings.measured
    lassos = {f"correlated/lasso/lam={lam:g}/df": lam for lam in LASSO_PENALTIES}
    subsets = {f"correlated/best-subset/k={k}/df": k for k in range(1, p)}
    searched = {k: measured[name][0] for name, k in subsets.items()}
    worst = max(searched, key=lambda k: searched[k].value - k)
    counts = [measured[name][1].value for name in lassos]
    series = [
        Series(role="exact", label="df = count", x=[0, p], y=[0, p], group=6),
        *wording.points(counts, stacked(measured[name][0] for name in lassos), "Lasso", 1),
        *wording.points(list(searched), stacked(searched.values()), "Best subset", 2),
    ]
    yield Heading(title="Correlated features", level=2)
    yield text(
        """Now take {p} features of length 1, with the coefficients {coef}. Two that are $d$ places
        apart have the correlation {rho}. There is no formula for the df here, but two facts hold
        on any such design. The lasso's df is its mean count of non-zero coefficients, as Zou,
        Hastie and Tibshirani showed. And the best subset of $k$ features has at least $k$ df. The
        checks test these two facts; the numbers themselves come from simulation alone.""",
        p=p,
        coef=listed(map(float, settings.coef)),
        rho=math(f"({number(settings.correlation)})^d"),
    )
    yield Figure(
        id="search",
        caption="Simulated degrees of freedom against the features used, with 95% intervals.",
        alt="The df of the lasso and of best subset, beside the line on which df equals the count.",
        panels=[Panel(x_label="Mean count of features used", y_label="df", series=series)],
    )
    rows = [
        [f"Lasso, λ = {lam:g}", *measured[name][::-1], "df = count", str(findings[name].verdict)]
        for name, lam in lassos.items()
    ] + [
        [f"Best subset of {k}", k, searched[k], f"df ≥ {k}", str(findings[name].verdict)]
        for name, k in subsets.items()
    ]
    yield Table(
        id="search",
        caption="Simulated counts and df, with their standard errors.",
        columns=["Fit", "Features used", "df", "Claim", "Verdict on the claim"],
        rows=rows,
    )
    clear = searched[worst].value - worst > 4 * searched[worst].se
    yield text(
        """The largest excess in the table is that of the best subset of {k}, whose df is {df}.
        The excess is the price of the search."""
        if clear
        else "Here no best subset's df is clearly above its count, so the search costs little.",
        k=worst,
        df=searched[worst],
    )


def _derivation(settings: Shrinkage, findings: Findings) -> Iterator[Block]:
    yield Heading(title="The derivation")
    yield text(
        r"""With orthogonal columns of length 1, the least-squares estimates $z = X^\top y$ are
        independent, each normal with variance 1 about its own $\mu_j$. And RSS is
        $\sum_j (z_j - b_j)^2$ plus a constant, so each coefficient is a problem of its own. We drop
        the index $j$, and add up the risks at the end. Minimising $(z - b)^2/2$ plus the penalty
        gives"""
    )
    yield Formula(
        tex=r"\text{ridge: } b = \frac{z}{1 + \lambda}, \qquad "
        r"\text{lasso: } b = \text{sign}(z)\max(|z| - \lambda, 0), \qquad "
        r"\text{best subset: } b = z \cdot 1\{|z| > \lambda\}."
    )
    yield text(
        r"""Ridge has the bias $-\lambda\mu/(1 + \lambda)$ and the variance $1/(1 + \lambda)^2$, so
        its risk is $(1 + \lambda^2\mu^2)/(1 + \lambda)^2$. The other two, which are called soft and
        hard thresholding, give 0 whenever $|z| \le \lambda$. Write $\varphi$ and $\Phi$ for the
        standard normal density and distribution function. That event has the chance"""
    )
    yield Formula(tex=r"D = \Phi(\lambda - \mu) - \Phi(-\lambda - \mu).")
    yield text(
        r"""A coefficient's df is $\text{Cov}(b, z)$. Integrating by parts turns this into the mean
        slope of $b$ as a function of $z$, plus the height of each jump times the density of $z$
        there. This is Stein's lemma. Ridge has the slope $1/(1 + \lambda)$. The other two have the
        slope 1 where they are not 0, and best subset also jumps by $\lambda$ at
        $z = \pm\lambda$:"""
    )
    yield Formula(
        tex=r"\text{df}_{\text{lasso}} = 1 - D, \qquad \text{df}_{\text{subset}} = 1 - D + "
        r"\lambda(\varphi(\lambda - \mu) + \varphi(\lambda + \mu))."
    )
    yield text(
        r"""For the risk, write $b - \mu$ as $(b - z) + (z - \mu)$, square it, and take the mean
        $E$. That gives $E(b - z)^2 + 2\,\text{df} - 1$. Where $b$ is 0, the square $(b - z)^2$ is
        $z^2$. Elsewhere it is $\lambda^2$ for the lasso and 0 for best subset. So"""
    )
    yield Formula(
        tex=r"\text{risk}_{\text{lasso}} = M + \lambda^2(1 - D) + 2\,\text{df}_{\text{lasso}} - 1,"
        r" \qquad \text{risk}_{\text{subset}} = M + 2\,\text{df}_{\text{subset}} - 1,"
    )
    yield text(r"where $M$ is the integral of $z^2\varphi(z - \mu)$ from $-\lambda$ to $\lambda$:")
    yield Formula(
        tex=r"M = (1 + \mu^2)D - (\lambda + \mu)\varphi(\lambda - \mu) - "
        r"(\lambda - \mu)\varphi(\lambda + \mu)."
    )
    yield text(
        """The same lemma explains the two facts about correlated features. While the features in
        use stay the same, the slopes of either fit add up to their count. The lasso's fit is
        continuous, so that is all of its df. Best subset's fit jumps when the best subset changes,
        and always in the direction in which $y$ moved, so the jumps can only add."""
    )
    yield Figure(
        id="one-coefficient",
        caption=f"One coefficient at λ = {settings.lam:g}. Curves are exact, and any points are "
        "simulated.",
        alt="The risk and the df of the three methods against the true coefficient. Best subset's "
        "df is never below the lasso's.",
        panels=[_against_mean(settings, findings, term) for term in TERMS],
    )
    yield text(
        r"""As $\mu$ grows, ridge's risk grows without end. The lasso's levels off at
        $1 + \lambda^2$, because it always takes $\lambda$ off a large estimate. Best subset's
        returns to 1, but it pays for its jumps where $\mu$ is near enough to $\lambda$ to leave
        the choice in doubt."""
    )
    yield Table(
        id="one-coefficient",
        caption=f"The formulas at μ = {settings.mean:g} and λ = {settings.lam:g}.",
        columns=["Method", "Quantity", *wording.COMPARED],
        rows=[
            [label, TERMS[term], *comparison(findings, f"mean={settings.mean:g}/{method}/{term}")]
            for term in TERMS
            for method, label in LABELS.items()
        ],
    )


def _against_mean(settings: Shrinkage, findings: Findings, term: str) -> Panel:
    one, risk, series = findings.measured["one"], term == "risk", []
    for group, (method, label) in enumerate(LABELS.items()):
        found = wording.simulated(findings, [f"mean={m:g}/{method}/{term}" for m in settings.means])
        series += [
            Series(role="exact", label=label, x=one["mean"], y=one[method][term], group=group),
            *wording.points(settings.means, found, label, group),
        ]
    return Panel(
        x_label="True coefficient, μ",
        y_label=TERMS[term],
        y_limits=(0, 1.5 * (1 + settings.lam**2)) if risk else None,
        series=series,
    )


def _james_stein(settings: Shrinkage) -> Iterator[Block]:
    if settings.p < FEWEST_FOR_STEIN:
        return
    yield Heading(title="Shrinking with no penalty to choose", level=2)
    yield text(
        r"""James and Stein let the data set the shrinkage. They multiply every $z_j$ by
        $1 - (p - 2)/Q$, where $Q = \sum_j z_j^2$. Stein's lemma gives the total risk
        $p - (p - 2)^2 E[1/Q]$. Now $Q$ is chi-squared on $p + 2K$ degrees of freedom, where the
        count $K$ is Poisson with mean $\sum_j \mu_j^2/2$. So"""
    )
    yield Formula(tex=r"\text{risk} = p - (p - 2)^2 E\left[\frac{1}{p - 2 + 2K}\right].")
    yield text(
        "That is below $p$, the risk of least squares, whatever the truth and without knowing it."
    )
