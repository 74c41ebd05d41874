"""The article on shrinkage."""

from typing import Any

import numpy as np

from bothways.inputs import Vector
from bothways.results.panels import bars
from bothways.studies import Findings, Panel, Series, wording
from bothways.studies.shrinkage.settings import LASSO_PENALTIES, MAX_PENALTY, METHODS, Shrinkage
from bothways.studies.wording import Blocks, listed, number, points

TITLE = "Ridge, the lasso and best subset"
LABELS = {method: name.removeprefix("the ").capitalize() for method, name in METHODS.items()}
TERMS = {"risk": "Risk", "df": "df"}


def _described(coef: Vector) -> str:
    count = int(np.count_nonzero(coef))
    return f"{count} coefficient{'s' * (count > 1)} of size {coef[0]:g}"


def _answer(settings: Shrinkage, findings: Findings) -> Blocks:
    verdicts, risks, winners = [], [], set()
    close_calls: list[Any] = []
    for truth, coef in settings.truths.items():
        rivals = {name: f"{truth}/{method}/risk" for method, name in METHODS.items()}
        best = wording.least({name: findings[check].exact for name, check in rivals.items()})
        verdicts.append(f"{listed(best)} {'tie' if best[1:] else 'wins'} with {_described(coef)}")
        risks.append(f"{findings[rivals[best[0]]].exact:.3g}")
        winners.add(tuple(best))
        close_calls.extend(wording.close_call(findings, rivals, f" with {_described(coef)}"))
    always = "So no method is best for every truth." * (len(winners) > 1)
    lasso, subset = (findings[f"mean={settings.mean:g}/{m}/df"].exact for m in list(METHODS)[1:])
    sure = ", as the choice is hardly ever in doubt" * (f"{lasso:.3g}" == f"{subset:.3g}" == "1")
    passage = f"""**{listed(verdicts).capitalize()}.** {always} There are {settings.p} orthogonal
        features, any other coefficient is 0, and each method has its best penalty, up to
        {MAX_PENALTY} for the lasso and best subset. The winning
        {"risks are" if risks[1:] else "risk is"} {listed(risks)}, where least squares has
        {settings.p}. A risk is the coefficients' total squared error, on average.

        Choosing features costs degrees of freedom. At λ = {settings.lam:g}, the lasso and best
        subset both keep a coefficient of size {settings.mean:g} with the chance {lasso:.3g}. That
        is also the lasso's df for it, but best subset's is {subset:.3g}{sure}."""
    yield from wording.answer(passage, findings)
    yield from close_calls


def _exercise(settings: Shrinkage, findings: Findings) -> Blocks:
    yield rf"""# The exercise
    The responses are $y = X\mu + \varepsilon$, where the matrix $X$ holds $p = {settings.p}$
    features, $\mu$ holds their true coefficients, and the noise $\varepsilon$ is standard normal.
    So every size is in standard deviations of the noise. Least squares chooses the coefficients $b$
    with the least residual sum of squares, RSS. Three other methods minimise RSS/2 plus a penalty,
    whose strength is $\lambda$:
    $$\text{{ridge: }} \frac{{\lambda}}{{2}}\sum_j b_j^2, \qquad
    \text{{lasso: }} \lambda\sum_j |b_j|, \qquad
    \text{{best subset: }} \frac{{\lambda^2}}{{2}}\sum_j 1\{{b_j \ne 0\}}.$$
    The last sum counts the features that are used. A method's **risk** is the mean of
    $\sum_j (b_j - \mu_j)^2$ over training sets. Its **degrees of freedom**, df, say how closely the
    fitted values $\hat{{y}}_i$ follow the noise, as $\sum_i \text{{Cov}}(\hat{{y}}_i, y_i)$. Which
    method has the least risk, and how many df does choosing features use?"""


def _orthogonal(settings: Shrinkage, findings: Findings) -> Blocks:
    yield rf"""## Orthogonal features
    First let the columns of $X$ be orthogonal and of length 1. Each method takes the penalty that
    gives it the least risk. For ridge that is $p/\sum_j \mu_j^2$. The others try 0 to {MAX_PENALTY}
    in steps of 0.01, as noise crosses a higher threshold too rarely to simulate; so where their
    best is {MAX_PENALTY}, a higher one may do better. All this uses the truth, which no real
    analysis has, so these risks show what a well-chosen fixed penalty can do."""
    tuned, p, panels, labels = findings.measured["tuned"], settings.p, [], {}
    for truth, coef in settings.truths.items():
        title, limits = _described(coef), (0, 1.6 * p)
        series = [
            Series(role="trace", label="Least squares", x=[0, MAX_PENALTY], y=[p, p], group=6)
        ]
        for group, (method, label) in enumerate(LABELS.items()):
            name, (lams, risks, best) = f"{truth}/{method}/risk", tuned[truth, method]
            series.append(Series(role="exact", label=label, x=lams, y=risks, group=group))
            if best <= MAX_PENALTY:
                series += points([best], wording.simulated(findings, [name]), label, group)
            labels[name] = [title, label, best]
        if settings.has_james_stein:
            labels[f"{truth}/james-stein/risk"] = [title, "James–Stein", None]
        panels.append(
            Panel(title=title, x_label="Penalty, λ", y_label="Risk", y_limits=limits, series=series)
        )
    caption = "The exact risk against the penalty. Any points are simulations at the best one."
    alt = f"""The risks of ridge, the lasso and best subset against the penalty, a panel for each
    truth. All start from {p}, the risk of least squares."""
    yield wording.figure("penalties", caption, alt, *panels)
    caption = "Each method's risk at its best penalty."
    yield wording.checks_table("risks", caption, ["Truth", "Method", "Best λ"], labels, findings)


def _correlated(settings: Shrinkage, findings: Findings) -> Blocks:
    p, measured = len(settings.coef), findings.measured
    yield f"""## Correlated features
    Now take {p} features of length 1, with the coefficients {listed(map(float, settings.coef))}.
    Two that are $d$ places apart have the correlation $({number(settings.correlation)})^d$. There
    is no formula for the df here, but two facts hold on any such design. The lasso's df is its mean
    count of non-zero coefficients, as Zou, Hastie and Tibshirani showed. And the best subset of $k$
    features has at least $k$ df. The checks test these two facts; the numbers themselves come from
    simulation alone."""
    lassos = {f"correlated/lasso/lam={lam:g}/df": lam for lam in LASSO_PENALTIES}
    subsets = {f"correlated/best-subset/k={k}/df": k for k in range(1, p)}
    searched = {k: measured[name][0] for name, k in subsets.items()}
    counts = [measured[name][1].value for name in lassos]
    series = [
        Series(role="exact", label="df = count", x=[0, p], y=[0, p], group=6),
        bars(counts, [measured[name][0] for name in lassos], "Lasso", 1),
        bars(list(searched), list(searched.values()), "Best subset", 2),
    ]
    caption = "Simulated degrees of freedom against the features used, with 95% intervals."
    alt = "The df of the lasso and of best subset, beside the line on which df equals the count."
    yield wording.plot("search", caption, alt, "Mean count of features used", "df", series)
    fits = [[f"Lasso, λ = {lam:g}", *measured[n][::-1], "df = count"] for n, lam in lassos.items()]
    fits += [[f"Best subset of {k}", k, df, f"df ≥ {k}"] for k, df in searched.items()]
    caption = "Simulated counts and df, with their standard errors."
    rows = [[*fit, str(findings[n].verdict)] for n, fit in zip(lassos | subsets, fits, strict=True)]
    columns = ["Fit", "Features used", "df", "Claim", "Verdict on the claim"]
    yield wording.table("search", caption, columns, rows)
    # The largest of several excesses is picked, so it must clear 4 standard errors and not just 2.
    k = max(searched, key=lambda k: searched[k].value - k)
    if searched[k].value - k > 4 * searched[k].se:
        yield f"""The largest excess in the table is that of the best subset of {k}, whose df is
        {searched[k]}. The excess is the price of the search."""
    else:
        yield "Here no best subset's df is clearly above its count, so the search costs little."


def _derivation(settings: Shrinkage, findings: Findings) -> Blocks:
    yield r"""# The derivation
    With orthogonal columns of length 1, the least-squares estimates $z = X^\top y$ are independent,
    each normal with variance 1 about its own $\mu_j$. And RSS is $\sum_j (z_j - b_j)^2$ plus a
    constant, so each coefficient is a problem of its own. We drop the index $j$, and add up the
    risks at the end. Minimising $(z - b)^2/2$ plus the penalty gives
    $$\text{ridge: } b = \frac{z}{1 + \lambda}, \qquad
    \text{lasso: } b = \text{sign}(z)\max(|z| - \lambda, 0), \qquad
    \text{best subset: } b = z \cdot 1\{|z| > \lambda\}.$$
    Ridge has the bias $-\lambda\mu/(1 + \lambda)$ and the variance $1/(1 + \lambda)^2$, so its risk
    is $(1 + \lambda^2\mu^2)/(1 + \lambda)^2$. The other two, which are called soft and hard
    thresholding, give 0 whenever $|z| \le \lambda$. Write $\varphi$ and $\Phi$ for the standard
    normal density and distribution function. That event has the chance
    $$D = \Phi(\lambda - \mu) - \Phi(-\lambda - \mu).$$
    A coefficient's df is $\text{Cov}(b, z)$. Integrating by parts turns this into the mean slope of
    $b$ as a function of $z$, plus the height of each jump times the density of $z$ there. This is
    Stein's lemma. Ridge has the slope $1/(1 + \lambda)$. The other two have the slope 1 where they
    are not 0, and best subset also jumps by $\lambda$ at $z = \pm\lambda$:
    $$\text{df}_{\text{lasso}} = 1 - D, \qquad \text{df}_{\text{subset}} = 1 - D +
    \lambda(\varphi(\lambda - \mu) + \varphi(\lambda + \mu)).$$
    For the risk, write $b - \mu$ as $(b - z) + (z - \mu)$, square it, and take the mean $E$. That
    gives $E(b - z)^2 + 2\,\text{df} - 1$. Where $b$ is 0, the square $(b - z)^2$ is $z^2$.
    Elsewhere it is $\lambda^2$ for the lasso and 0 for best subset. So
    $$\text{risk}_{\text{lasso}} = M + \lambda^2(1 - D) + 2\,\text{df}_{\text{lasso}} - 1,
    \qquad \text{risk}_{\text{subset}} = M + 2\,\text{df}_{\text{subset}} - 1,$$
    where $M$ is the integral of $z^2\varphi(z - \mu)$ from $-\lambda$ to $\lambda$:
    $$M = (1 + \mu^2)D - (\lambda + \mu)\varphi(\lambda - \mu) -
    (\lambda - \mu)\varphi(\lambda + \mu).$$
    The same lemma explains the two facts about correlated features. While the features in use stay
    the same, the slopes of either fit add up to their count. The lasso's fit is continuous, so that
    is all of its df. Best subset's fit jumps when the best subset changes, and always in the
    direction in which $y$ moved, so the jumps can only add."""
    caption = f"""One coefficient at λ = {settings.lam:g}. Curves are exact, and any points are
    simulated."""
    alt = """The risk and the df of the three methods against the true coefficient. Best subset's df
    is never below the lasso's."""
    panels = [_against_mean(settings, findings, term) for term in TERMS]
    yield wording.figure("one-coefficient", caption, alt, *panels)
    yield r"""As $\mu$ grows, ridge's risk grows without end. The lasso's levels off at
    $1 + \lambda^2$, because it always takes $\lambda$ off a large estimate. Best subset's returns
    to 1, but it pays for its jumps where $\mu$ is near enough to $\lambda$ to leave the choice in
    doubt."""
    mean = f"{settings.mean:g}"
    labels = {f"mean={mean}/{m}/{term}": [LABELS[m], TERMS[term]] for term in TERMS for m in LABELS}
    caption = f"The formulas at μ = {mean} and λ = {settings.lam:g}."
    yield wording.checks_table("one-coefficient", caption, ["Method", "Quantity"], labels, findings)


def _against_mean(settings: Shrinkage, findings: Findings, term: str) -> Panel:
    one, series = findings.measured["one"], []
    for group, (method, label) in enumerate(LABELS.items()):
        found = wording.simulated(findings, [f"mean={m:g}/{method}/{term}" for m in settings.means])
        curve = Series(role="exact", label=label, x=one["mean"], y=one[method][term], group=group)
        series += [curve, *points(settings.means, found, label, group)]
    limits = (0, 1.5 * (1 + settings.lam**2)) if term == "risk" else None
    return Panel(x_label="True coefficient, μ", y_label=TERMS[term], y_limits=limits, series=series)


def _james_stein(settings: Shrinkage, findings: Findings) -> Blocks:
    if not settings.has_james_stein:
        return
    yield r"""## Shrinking with no penalty to choose
    James and Stein let the data set the shrinkage. They multiply every $z_j$ by $1 - (p - 2)/Q$,
    where $Q = \sum_j z_j^2$. Stein's lemma gives the total risk $p - (p - 2)^2 E[1/Q]$. Now $Q$ is
    chi-squared on $p + 2K$ degrees of freedom, where the count $K$ is Poisson with mean
    $\sum_j \mu_j^2/2$. So
    $$\text{risk} = p - (p - 2)^2 E\left[\frac{1}{p - 2 + 2K}\right].$$
    That is below $p$, the risk of least squares, whatever the truth and without knowing it."""


PARTS = _answer, _exercise, _orthogonal, _correlated, _derivation, _james_stein
