"""The article on the ridge path."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways.files.phrases import paired, removed, said, with_error
from bothways.files.ridge.found import Found
from bothways.results.display import rounded
from bothways.results.sections import (
    Block,
    Figure,
    Formula,
    Heading,
    Measured,
    Panel,
    Series,
    Table,
    Text,
    text,
)
from bothways.studies.findings import Findings
from bothways.studies.study import Settings
from bothways.studies.wording import standing

PATHS_DRAWN = 40
PATHS_NAMED = 6


def article(settings: Settings, rng: Generator, findings: Findings) -> Iterator[Block]:
    found: Found = findings.measured["tuning"]
    yield Heading(title="The answer")
    yield from _answer(found)
    yield from said(found.grouping)
    yield standing(findings)
    yield _coefficients(found)
    yield Heading(title="The path")
    yield Figure(
        id="errors",
        caption="Two estimates of the mean squared error on new rows. The vertical line marks the "
        "lowest leave-one-out error.",
        alt=f"Leave-one-out error and GCV for {found.y} against the penalty. Leave-one-out is "
        f"lowest at {found.lams[found.places['best']]:.3g}.",
        panels=[Panel(**found.errors)],
    )
    yield from _path_tables(found)
    yield _path_figure(found)
    yield Heading(title="The method")
    yield from _method(found)
    sampled = """ Refitting without every row would take too long here, so the shortcut is checked
    at a few rows, and the mean leave-one-out error is not itself checked."""
    yield text(
        """At the best penalty and at the one-standard-error choice, the numbers are computed a
        second way, by refits that share no arithmetic with the first, and that scale the columns
        afresh. Those at other penalties are computed one way only."""
        + sampled * any(name.endswith("some-rows") for name in findings)
    )


def _answer(found: Found) -> Iterator[Text]:
    best, lams = found.places["best"], [float(f"{lam:.3g}") for lam in found.lams]
    mse, se, of_mean = found.loo_mse[best], found.loo_se[best], found.mean_mse
    finding = """**The best penalty is {best:,g}**, with {df:.1f} degrees of freedom and a
    leave-one-out mean squared error (MSE) of {error}. """
    # GCV cannot keep rows together, so it would flatter a small penalty.
    finding += (
        "The one-standard-error rule picks {one_se:,g}. "
        if found.grouping
        else """Generalised cross-validation (GCV) picks {gcv:,g}, and the one-standard-error rule
        {one_se:,g}. """
    )
    if len(lams) == 1:
        finding = """**At the penalty {best:,g}** the fit has {df:.1f} degrees of freedom and a
        leave-one-out mean squared error (MSE) of {error}. """
    elif best in (0, len(lams) - 1):
        end = "largest" if best else "smallest"
        finding += f"The best is the {end} penalty tried, so one beyond it may do better. "
    yield text(
        finding + _scaling(found),
        **{rule: lams[place] for rule, place in found.places.items()},
        df=found.df[best],
        error=with_error(mse, se),
    )
    if abs(mse - of_mean) <= min(of_mean / 100, se):
        worth = "That is about the same as predicting the mean of `{y}`, whose MSE is {of_mean}."
    elif mse > of_mean:
        sure = found.gain is not None and found.gain.high < 0
        worth = "That is worse than predicting the mean of `{y}`, whose MSE is {of_mean}"
        worth += "." if sure else ", though that may be chance."
    else:
        worth = "Against predicting the mean, it removes {share} of the squared error in `{y}`."
        worth += paired(found.gain)
        if found.searched and best:
            worth += " With almost no penalty the MSE is {unshrunk}, so shrinking gains {gain}."
            worth += paired(found.shrinking_gain)
    yield text(
        worth,
        y=found.y,
        of_mean=rounded(of_mean, min(se, of_mean / 10)),
        share=removed(mse, of_mean),
        unshrunk=rounded(found.loo_mse[0], found.loo_se[0]),
        gain=f"{(found.loo_mse[0] - mse) / found.loo_mse[0]:.1%}"
        if found.loo_mse[0]
        else "nothing",
    )


def _scaling(found: Found) -> str:
    if found.scaled.any():
        return "Numeric predictors were **standardised**, to mean 0 and standard deviation 1."
    return "Predictors were **not standardised**, so the penalty acts in their own units."


def _coefficients(found: Found) -> Table:
    best, simpler = (float(f"{found.lams[found.places[rule]]:.3g}") for rule in ("best", "one_se"))
    columns = {"Coefficient": found.coef["best"]}
    caption = f"Coefficients for {found.y} in the file's own units, at the penalty {best:,g}."
    if found.scaled.any():
        slopes = np.where(found.scaled, found.slopes[found.places["best"]], np.nan)
        columns["Per standard deviation of the feature"] = np.r_[np.nan, slopes]
    if found.places["one_se"] != found.places["best"]:
        columns["Coefficient at a larger penalty"] = found.coef["one_se"]
        caption += (
            f" The last column is a second fit, at the penalty {simpler:,g}, which is the largest "
            "that predicts about as well."
        )
    return Table(
        id="coefficients",
        caption=caption,
        columns=["Feature", *columns],
        rows=[list(term) for term in zip(found.names, *columns.values(), strict=True)],
    )


def _path_tables(found: Found) -> Iterator[Table]:
    def row(place: int) -> list[float | Measured]:
        error = Measured(value=found.loo_mse[place], se=found.loo_se[place])
        return [found.lams[place], found.df[place], error, found.gcv[place]]

    columns = ["Penalty", "df", "Leave-one-out MSE", "GCV"]
    rules = {
        "Lowest leave-one-out": found.places["best"],
        "Largest that is about as good": found.places["one_se"],
        "Lowest GCV": found.places["gcv"],
        "Smallest penalty tried": 0,
    }
    yield Table(
        id="choices",
        caption="The penalty that each rule picks.",
        columns=["Rule", *columns],
        rows=[[rule, *row(place)] for rule, place in rules.items()],
    )
    yield Table(
        id="errors",
        caption="The errors at every penalty.",
        columns=columns,
        rows=[[*row(place)] for place in range(len(found.lams))],
        shown=False,
    )
    yield Table(
        id="path",
        caption="The coefficients at every penalty, as drawn.",
        columns=["Penalty", *found.names[1:]],
        rows=np.c_[found.lams, found.slopes].tolist(),
        shown=False,
    )


def _path_figure(found: Found) -> Figure:
    lams, slopes, names, best = found.lams, found.slopes, found.names[1:], found.places["best"]
    largest = np.argsort(-np.abs(slopes[best]), kind="stable")[:PATHS_DRAWN].tolist()
    paths = [
        Series(role="fit", x=lams, y=slopes[:, j], label=names[j], group=rank)
        for rank, j in enumerate(largest[:PATHS_NAMED])
    ]
    if others := largest[PATHS_NAMED:]:
        # One series, broken between features.
        x = np.tile(np.r_[lams, np.nan], len(others))
        y = np.c_[slopes[:, others].T, np.full(len(others), np.nan)].ravel()
        paths.append(Series(role="limit", x=x, y=y, label="The others", group=PATHS_NAMED))
    panels = {
        "Coefficient" + ", standardised" * bool(found.scaled.any()): paths,
        "Degrees of freedom": [Series(role="fit", x=lams, y=found.df)],
    }
    mark = Series(role="mark", x=[lams[best]])
    return Figure(
        id="path",
        caption="The coefficients and the degrees of freedom at each penalty. The vertical line "
        "marks the lowest leave-one-out error."
        + f" Only the {PATHS_DRAWN} largest are drawn."
        * (len(names) > PATHS_DRAWN),
        alt="Coefficients and degrees of freedom against the penalty. At "
        f"the best penalty no coefficient is larger in size than that of {names[largest[0]]}.",
        panels=[
            Panel.model_validate(found.errors | {"y_label": label, "series": [*series, mark]})
            for label, series in panels.items()
        ],
    )


def _method(found: Found) -> Iterator[Block]:
    unit = "block of time" if found.blocks else "set of equal rows" if found.grouping else "row"
    categories = """ Each category has a 0/1 column of its own, which is not rescaled, so no
    category serves as a baseline."""
    rescaling = """ Each of those fits standardises by its own rows. That changes its penalty, which
    the usual shortcut ignores and the one used here allows for exactly. GCV, the coefficients and
    df come from the one fit to all rows."""
    yield text(
        r"""Shrinking the coefficients $\beta$ of a linear model towards zero adds bias and takes
        away variance. With the response $y_i$ and the features $x_i$ of row $i$, and for each
        penalty $\lambda$, ridge regression minimises"""
    )
    yield Formula(
        tex=r"\sum_i (y_i - \beta_0 - x_i^\top \beta)^2 + \lambda \sum_{j \ge 1} \beta_j^2."
    )
    yield text(_scaling(found) + categories * found.has_labels)
    yield text(
        r"""The degrees of freedom are $\mathrm{df} = 1 + \sum_j d_j^2 / (d_j^2 + \lambda)$, over
        the singular values $d_j$ of the centred features; the 1 is the intercept. For $n$ rows, GCV
        is the training MSE over $(1 - \mathrm{df}/n)^2$. The one-standard-error rule takes the
        largest penalty whose leave-one-out error is within one standard error of the lowest, and is
        not shown to be higher by a paired interval. """
        + f"Leave-one-out predicts each {unit} from a fit to all the others."
        + " GCV takes the rows to be independent, so here it is too low." * bool(found.grouping)
        + rescaling * bool(found.scaled.any())
    )
