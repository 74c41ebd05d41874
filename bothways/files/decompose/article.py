"""The article on a model's error."""

from collections.abc import Iterator
from typing import cast

from numpy.random import Generator

from bothways.files.decompose import curve
from bothways.files.decompose.found import Found
from bothways.files.phrases import interval, said
from bothways.results.comparisons import Comparison
from bothways.results.data_decompositions import DataDecomposition, difference
from bothways.results.differences import LABELS, Difference
from bothways.results.display import rounded
from bothways.results.learning_curves import LearningCurve
from bothways.results.sections import Block, Figure, Formula, Heading, Table, Text, text
from bothways.results.sweeps import Sweep
from bothways.studies.findings import Findings
from bothways.studies.study import Settings
from bothways.studies.wording import listed

FORMULAS = {
    "squared": r"\text{variance} = \tfrac12 \mathrm{E}(a - b)^2, \qquad "
    r"\text{bias}^2 + \text{noise} = \mathrm{E}(y - a)(y - b).",
    "zero-one": r"\text{variance} = \tfrac12 \Pr(a \ne b), \qquad "
    r"\text{bias}^2 + \text{noise} = \Pr(a \ne y) - \text{variance}.",
}


def article(settings: Settings, rng: Generator, findings: Findings) -> Iterator[Block]:
    found: Found = findings.measured["found"]
    if isinstance(result := found.result, LearningCurve):
        yield from curve.blocks(result, found)
    else:
        yield Heading(title="The answer")
        if isinstance(result, Sweep):
            yield _lowest(result, found.place)
            best, details = cast(DataDecomposition, result.results[found.place]), _along(result)
        elif isinstance(result, Comparison):
            yield from _ranking(result)
            best, details = result[result.best], _side_by_side(result)
        else:
            best, details = result, _terms(result)
        yield from _answer(best, found)
        yield Heading(title="The terms")
        yield from details
        yield Heading(title="The method")
        yield from _method(best)
    yield from _intervals(found)


def _lowest(sweep: Sweep, place: int) -> Text:
    errors, best = sweep.curve("error").value, sweep.values[place]
    pairs = list(zip(sweep.values, errors, strict=True))
    tied = [value for value, error in pairs if error <= errors[place] * (1 + 1e-9)]
    gaps = {str(v): sweep.difference(v, best) for v in sweep.values if v not in tied}
    worse = [name for name, gap in gaps.items() if gap.better]
    near = [name for name in gaps if name not in worse]
    finding = "**The error is lowest at {parameter} = {best}.**"
    if not gaps:
        finding = "**The error is the same at every value of {parameter}.**" if tied[1:] else ""
    elif sweep.parameter != "train_size":
        finding += " Being the lowest of several, it may flatter."
    return text(
        (finding or "**There is one value, {parameter} = {best}.**")
        + " Paired differences show that it is higher at {worse}." * bool(worse)
        + " These data do not tell it from the error at {near}." * bool(near),
        parameter=sweep.parameter,
        best=" and ".join(map(str, tied)),
        worse=listed(worse) if worse else "",
        near=listed(near) if near else "",
    )


def _ranking(result: Comparison) -> Iterator[Text]:
    gaps = sorted(_behind(result), key=lambda gap: gap.error.value)
    near = [gap.first for gap in gaps if not gap.better]
    finding = "**These data do not tell {best} from {near}**" if near else "**{best} is best**"
    yield text(
        finding + ", when {size}. With many more rows, the order may be another.",
        best=result.best,
        near=listed(near) if near else "",
        size=result[result.best].size,
    )
    for gap in gaps:
        rest, variance = gap.terms["bias2_plus_noise"], gap.terms["variance"]
        shown = {"bias²": rest, "variance": variance}
        why = [
            f"{'more' if term.low > 0 else 'less'} {name}"
            for name, term in shown.items()
            if term.low > 0 or term.high < 0
        ]
        yield text(
            """The error of `{other}` less that of `{best}` is {error}, with the 95% interval
            {interval}. Of that, {variance} is variance and {rest} is bias²"""
            + (", so `{other}` clearly has {why}." if why else "; neither is clearly non-zero."),
            other=gap.first,
            best=gap.second,
            error=gap.error,
            interval=interval(gap.error),
            variance=variance,
            rest=rest,
            why=" and ".join(why),
        )


def _behind(result: Comparison) -> list[Difference]:
    return [result.difference(name, result.best) for name in result.results if name != result.best]


def _answer(result: DataDecomposition, found: Found) -> Iterator[Text]:
    error, variance, naive = result.error, result.variance, cast(DataDecomposition, found.baseline)
    yield text(
        """Trained on {size:,} of the {rows:,} rows, `{model}` predicts `{y}` with a {loss} of
        **{error}**: variance {variance}, and bias² + noise {rest}.""",
        size=result.train_size,
        rows=found.rows,
        model=found.models[found.name][0],
        y=found.y,
        loss=LABELS[result.loss],
        error=str(error),
        variance=str(variance),
        rest=str(result.bias2_plus_noise),
    )
    baseline, gap = naive.error.value, difference(result, naive, "model", "baseline")
    digits = max(error.se, baseline / 100)
    if gap.better:
        worth = f", so the model does {'better' if gap.better == 'model' else 'worse'}."
    elif rounded(error.value, digits) == rounded(baseline, digits):
        worth = ", which is about the same."
    else:
        worth = f""". The model's estimate is {"better" if gap.error.value < 0 else "worse"}, though
        the 95% interval of their difference, {interval(gap.error)}, holds zero."""
    share = variance.value / error.value if error.value > 1e-20 * baseline else None
    if share is None:
        worth += " The model makes no error to speak of."
    elif share < 0.15:
        worth += """ Variance is only {share:.1%} of the error, so a steadier model would gain
        little. Better predictors might gain more, or a more flexible model if the rest is bias."""
    elif share < 1:
        worth += """ Variance is {share:.0%} of the error. That is the part that more rows, or
        averaging several fits, would cut."""
    else:
        worth += " As estimated, all of the error is variance, which more rows would cut."
    if result.diversity:
        effect = "takes off" if result.diversity.value >= 0 else "is negative, at"
        worth += " One member of the ensemble has an error of {member}, and their diversity "
        worth += effect + " {diversity}."
    yield text(
        "Predicting the {naive} would give {baseline}" + worth,
        naive="mean" if result.loss == "squared" else "commonest label",
        baseline=rounded(baseline, digits),
        share=share,
        member=str(result.member_error),
        diversity=str(result.diversity),
    )
    yield from said(found.grouping)


def _method(result: DataDecomposition) -> Iterator[Block]:
    yield text("""Part of the error on a new row comes from the luck of the training set. That is
    the **variance**. The rest is **bias² + noise**; one data set cannot tell those two apart. The
    model is fitted to two training sets that share no row, so its predictions $a$ and $b$ for a
    response $y$ outside both are independent. Then, averaging over many splits,""")
    yield Formula(tex=FORMULAS[result.loss])
    yield text(
        "These are Kohavi and Wolpert's terms. " * (result.loss == "zero-one")
        + "The two add up to the error."
    )


def _intervals(found: Found) -> Iterator[Text]:
    grouping = "Rows with the same `{group}` stay together, so the error is that on new groups."
    independent = (
        "blocks of time" if getattr(found.baseline or found.result, "blocks", 0) else "rows"
    )
    yield text(
        """The 95% intervals come from a jackknife, which measures how far each block of rows moves
        an estimate. So they allow for which rows were sampled, and not only for the splits. Two
        errors are compared by their **paired difference** on common splits, in which the luck of
        the rows largely cancels. """
        + (
            grouping
            if found.group
            else f"The {independent} are taken to be independent; see `--group`."
        ),
        group=found.group,
    )
    for name, (model, preprocessing) in found.models.items():
        several = len(found.models) > 1
        if preprocessing or several:
            start = "`{name}` is `{model}`. " * several
            yield text(start + "{steps}", name=name, model=model, steps=preprocessing.strip())
    yield text("""No formula gives these terms for real data, so they are estimates with intervals,
    and this report has no checks.""")


def _label(term: str) -> str:
    return LABELS.get(term, term).capitalize()


def _terms(result: DataDecomposition) -> list[Block]:
    return [
        Figure(
            id="terms",
            caption="The error and its parts, with 95% intervals.",
            alt="; ".join(f"{_label(name)} {term}" for name, term in result.terms.items()) + ".",
            panels=[result.panel()],
        ),
        Table(
            id="terms",
            caption=f"The terms for training sets of {result.train_size:,} rows, from "
            f"{result.fits:,} fits.",
            columns=["Term", "Estimate", "95% low", "95% high"],
            rows=[[_label(name), term, term.low, term.high] for name, term in result.terms.items()],
        ),
    ]


def _side_by_side(result: Comparison) -> list[Block]:
    gaps, best = _behind(result), result[result.best]
    names = list(gaps[0].terms)
    return [
        Figure(
            id="differences",
            caption=f"Each model's terms less those of {result.best}, with paired 95% intervals.",
            alt=" ".join(f"The error of {g.first} is higher by {g.error}." for g in gaps),
            panels=[result.panel()],
        ),
        Table(
            id="differences",
            caption=f"Each model's terms less those of {result.best}.",
            columns=["Model", "Term", "Difference", "95% low", "95% high"],
            rows=[
                [gap.first, _label(name), term, term.low, term.high]
                for gap in gaps
                for name, term in gap.terms.items()
            ],
        ),
        Table(
            id="models",
            caption=f"Each model's own terms for training sets of {best.train_size:,} rows, from "
            f"{best.fits:,} fits of each.",
            columns=["Model", *map(_label, names)],
            rows=[[model, *(result[model].terms[n] for n in names)] for model in result.results],
        ),
    ]


def _along(sweep: Sweep) -> list[Block]:
    rows = []
    for value, result in zip(sweep.values, sweep.results, strict=True):
        gap, terms = sweep.difference(value, sweep.best).error, cast(DataDecomposition, result)
        paired = [None] * 3 if value == sweep.best else [gap, gap.low, gap.high]
        rows.append([value, terms.train_size, *(terms.terms[n] for n in sweep.terms), *paired])
    columns = [sweep.parameter, "Training rows", *map(_label, sweep.terms)]
    return [
        Figure(
            id="sweep",
            caption=f"The error and its parts against {sweep.parameter}, with 95% intervals. Every "
            "value has the same splits, so judge a difference by the table, and not by overlap.",
            alt=f"Error, variance and bias² + noise against {sweep.parameter}. No error is lower "
            f"than that at {sweep.best}.",
            panels=[sweep.panel()],
        ),
        Table(
            id="sweep",
            caption=f"The terms at each value of {sweep.parameter}, and the error's excess over "
            "the lowest, with its paired 95% interval.",
            columns=[*columns, "Excess", "95% low", "95% high"],
            rows=rows,
        ),
    ]
