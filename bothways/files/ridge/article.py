"""The article on the ridge path."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bothways.files.wording import grouping, on_grouping, paired, removed, with_error
from bothways.inputs import Flags, Vector
from bothways.results import Estimate
from bothways.results.display import rounded
from bothways.results.panels import path_panel
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies import Findings
from bothways.studies.wording import column_table, figure, standing, table

if TYPE_CHECKING:
    from bothways.files.datasets import Dataset
    from bothways.theory.ridge import RidgePath

PATHS_DRAWN = 40
"""The most coefficients whose paths are drawn. A file may give thousands."""


class ChosenPenalty(NamedTuple):
    """What ``tune_ridge`` found, and what the article needs that takes further fits.

    A ``RidgeTuning`` works most of this out on demand, and is stored without it. The checks and the
    article would each repeat that work if they were given one.

    Attributes:
        path: As in a ``RidgeTuning``, and so are ``places``, ``scaled``, ``blocks``, ``mean_mse``
            and ``coef_names``.
        coef: For each rule, the coefficients in the file's own units.
        panel: The plot of the errors.
        searched: Whether the whole path was tried, and not the penalties of ``--lam``.
        gain: The mean's error less the best penalty's, paired, where that has an interval.
        shrinking_gain: Likewise for the smallest penalty, if the whole path was tried.
    """

    path: "RidgePath"
    places: dict[str, int]
    scaled: Flags
    blocks: int
    mean_mse: float
    coef_names: list[str]
    coef: dict[str, Vector]
    panel: Panel
    searched: bool
    gain: Estimate | None
    shrinking_gain: Estimate | None

    @property
    def chosen(self) -> float:
        return float(self.path.lams[self.places["best"]])


def article(data: "Dataset", findings: Findings) -> Iterator[Block]:
    found, y = findings.measured["tuning"], data.y.name
    yield Heading(title="The answer")
    yield from _answer(found, data)
    yield from on_grouping(data)
    yield standing(findings)
    yield _coefficients(found, y)
    yield Heading(title="The path")
    caption = """Two estimates of the mean squared error on new rows. The vertical line marks the
    lowest leave-one-out error."""
    alt = f"""Leave-one-out error and GCV for {y} against the penalty. Leave-one-out is lowest at
    {found.chosen:.3g}."""
    yield figure("errors", caption, alt, found.panel)
    yield from _path_tables(found)
    yield _path_figure(found)
    yield Heading(title="The method")
    yield from _method(found, data)
    sampled = """ Refitting without every row would take too long here, so the shortcut is checked
    at a few rows, and the mean leave-one-out error is not itself checked."""
    yield text(
        """At the best penalty and at the one-standard-error choice, the numbers are computed a
        second way, by refits that share no arithmetic with the first, and that scale the columns
        afresh. Those at other penalties are computed one way only."""
        + sampled * any(name.endswith("some-rows") for name in findings)
    )


def _penalties(found: ChosenPenalty) -> dict[str, float]:
    """The penalty that each rule picks, to three digits."""
    return {rule: float(f"{found.path.lams[place]:.3g}") for rule, place in found.places.items()}


def _answer(found: ChosenPenalty, data: "Dataset") -> Iterator[Block]:
    """The best penalty, and then what it gains over the mean and over least squares."""
    path, best = found.path, found.places["best"]
    mse, se, of_mean = path.loo_mse[best], path.loo_se[best], found.mean_mse
    finding = """**The best penalty is {best:,g}**, with {df:.1f} degrees of freedom and a
    leave-one-out mean squared error (MSE) of {error}. """
    # GCV cannot keep rows together, so it would flatter a small penalty.
    finding += (
        "The one-standard-error rule picks {one_se:,g}. "
        if grouping(data)
        else """Generalised cross-validation (GCV) picks {gcv:,g}, and the one-standard-error rule
        {one_se:,g}. """
    )
    if len(path.lams) == 1:
        finding = """**At the penalty {best:,g}** the fit has {df:.1f} degrees of freedom and a
        leave-one-out mean squared error (MSE) of {error}. """
    elif best in (0, len(path.lams) - 1):
        end = "largest" if best else "smallest"
        finding += f"The best is the {end} penalty tried, so one beyond it may do better. "
    finding += _scaling(found)
    yield text(finding, **_penalties(found), df=path.df[best], error=with_error(mse, se))
    mean = f"predicting the mean of `{{y}}`, whose MSE is {rounded(of_mean, min(se, of_mean / 10))}"
    if abs(mse - of_mean) <= min(of_mean / 100, se):
        worth = f"That is about the same as {mean}."
    elif mse > of_mean:
        sure = found.gain is not None and found.gain.high < 0
        worth = f"That is worse than {mean}{'' if sure else ', though that may be chance'}."
    else:
        worth = "Against predicting the mean, it removes {share} of the squared error in `{y}`."
        worth += paired(found.gain)
        if found.searched and best:
            unshrunk = path.loo_mse[0]
            worth += f""" With almost no penalty the MSE is {rounded(unshrunk, path.loo_se[0])}, so
            shrinking gains {1 - mse / unshrunk:.1%}.{paired(found.shrinking_gain)}"""
    yield text(worth, y=data.y.name, share=removed(mse, of_mean))


def _scaling(found: ChosenPenalty) -> str:
    if found.scaled.any():
        return "Numeric predictors were **standardised**, to mean 0 and standard deviation 1."
    return "Predictors were **not standardised**, so the penalty acts in their own units."


def _coefficients(found: ChosenPenalty, y: str) -> Table:
    """The coefficients at the best penalty, and at the one-standard-error choice if it differs."""
    places, lams, columns = found.places, _penalties(found), {"Coefficient": found.coef["best"]}
    caption = f"Coefficients for {y} in the file's own units, at the penalty {lams['best']:,g}."
    if found.scaled.any():
        slopes = np.where(found.scaled, found.path.coef[places["best"], 1:], np.nan)
        columns["Per standard deviation of the feature"] = np.r_[np.nan, slopes]
    if places["one_se"] != places["best"]:
        columns["Coefficient at a larger penalty"] = found.coef["one_se"]
        caption += (
            f" The last column is a second fit, at the penalty {lams['one_se']:,g}, which is the "
            "largest that predicts about as well."
        )
    return column_table("coefficients", caption, {"Feature": found.coef_names, **columns})


def _path_tables(found: ChosenPenalty) -> Iterator[Table]:
    """The errors at each rule's penalty, and CSV files of the whole path."""
    path, columns = found.path, ["Penalty", "df", "Leave-one-out MSE", "GCV"]
    errors = map(with_error, path.loo_mse, path.loo_se)
    rows = list(zip(path.lams, path.df, errors, path.gcv, strict=True))
    rules = {
        "Lowest leave-one-out": found.places["best"],
        "Largest that is about as good": found.places["one_se"],
        "Lowest GCV": found.places["gcv"],
        "Smallest penalty tried": 0,
    }
    picked = [[rule, *rows[place]] for rule, place in rules.items()]
    yield table("choices", "The penalty that each rule picks.", ["Rule", *columns], picked)
    yield table("errors", "The errors at every penalty.", columns, rows, shown=False)
    caption = "The coefficients at every penalty, as drawn."
    columns, slopes = ["Penalty", *found.coef_names[1:]], np.c_[path.lams, path.coef[:, 1:]]
    yield table("path", caption, columns, slopes, shown=False)


def _path_figure(found: ChosenPenalty) -> Figure:
    """The paths of the largest coefficients, and beside them the degrees of freedom."""
    path, errors, slopes = found.path, found.panel, found.path.coef[:, 1:]
    largest = np.argsort(-np.abs(slopes[found.places["best"]]), kind="stable")[:PATHS_DRAWN]
    names = [found.coef_names[1 + column] for column in largest]
    drawn = path_panel(path.lams, slopes[:, largest], names, path.df, chosen=found.chosen)
    df = [Series(role="fit", x=path.lams, y=path.df), Series(role="mark", x=[found.chosen])]
    label = "Coefficient" + ", standardised" * bool(found.scaled.any())
    some = f" Only the {PATHS_DRAWN} largest are drawn." * (slopes.shape[1] > PATHS_DRAWN)
    caption = f"""The coefficients and the degrees of freedom at each penalty. The vertical line
    marks the lowest leave-one-out error.{some}"""
    alt = f"""Coefficients and degrees of freedom against the penalty. At the best penalty no
    coefficient is larger in size than that of {names[0]}."""
    panels = [
        errors.model_copy(update={"y_label": label, "series": drawn.series}),
        errors.model_copy(update={"y_label": "Degrees of freedom", "series": df}),
    ]
    return figure("path", caption, alt, *panels)


def _method(found: ChosenPenalty, data: "Dataset") -> Iterator[Block]:
    grouped = bool(grouping(data))
    unit = "block of time" if found.blocks else "set of equal rows" if grouped else "row"
    categories = """ Each category has a 0/1 column of its own, which is not rescaled, so no
    category serves as a baseline."""
    rescaling = """ Each of those fits standardises by its own rows. That changes its penalty, which
    the usual shortcut ignores and the one used here allows for exactly. GCV, the coefficients and
    df come from the one fit to all rows."""
    yield text(r"""Shrinking the coefficients $\beta$ of a linear model towards zero adds bias and
    takes away variance. With the response $y_i$ and the features $x_i$ of row $i$, and for each
    penalty $\lambda$, ridge regression minimises""")
    squares = r"\sum_i (y_i - \beta_0 - x_i^\top \beta)^2"
    yield Formula(tex=squares + r" + \lambda \sum_{j \ge 1} \beta_j^2.")
    yield text(_scaling(found) + categories * bool(data.categorical))
    yield text(
        r"""The degrees of freedom are $\mathrm{df} = 1 + \sum_j d_j^2 / (d_j^2 + \lambda)$, over
        the singular values $d_j$ of the centred features; the 1 is the intercept. For $n$ rows, GCV
        is the training MSE over $(1 - \mathrm{df}/n)^2$. The one-standard-error rule takes the
        largest penalty whose leave-one-out error is within one standard error of the lowest, and is
        not shown to be higher by a paired interval. """
        + f"Leave-one-out predicts each {unit} from a fit to all the others."
        + " GCV takes the rows to be independent, so here it is too low." * grouped
        + rescaling * bool(found.scaled.any())
    )
