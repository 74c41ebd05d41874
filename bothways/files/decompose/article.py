"""The article on a model's error: alone, beside other models, along a sweep or a learning curve.

Numbers go straight into the templates of ``text``. Names come from the user, so they are passed as
values, which are never read as markup.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bothways.files.wording import interval, on_grouping
from bothways.results import Estimate
from bothways.results.display import rounded
from bothways.results.panels import LABELS
from bothways.results.sections import Block, Formula, Heading, text
from bothways.studies import Findings
from bothways.studies.wording import figure, listed, table

if TYPE_CHECKING:
    from bothways.analysis.decompositions import Comparison, DataDecomposition, Difference
    from bothways.analysis.learning_curves import LearningCurve
    from bothways.analysis.sweeps import Sweep
    from bothways.files.datasets import Dataset

ENDS = ["95% low", "95% high"]
FORMULAS = {
    "squared": r"\text{variance} = \tfrac12 \mathrm{E}(a - b)^2, \qquad "
    r"\text{bias}^2 + \text{noise} = \mathrm{E}(y - a)(y - b).",
    "zero-one": r"\text{variance} = \tfrac12 \Pr(a \ne b), \qquad "
    r"\text{bias}^2 + \text{noise} = \Pr(a \ne y) - \text{variance}.",
}


class ModelErrors(NamedTuple):
    """The result of ``analysis``, and what the article needs beside it.

    Attributes:
        kind: What was asked for, which says what class the result has.
        result: A ``DataDecomposition``, ``Comparison``, ``Sweep`` or ``LearningCurve``.
        models: By its name on the command line, each model's title and its preprocessing in words.
            In a sweep, the title has the best value.
        best: The name of the model with the lowest error.
        lines: The Python that fits that model to the whole file.
        terms: Its ``DataDecomposition``. A learning curve has none, nor the fields below.
        baseline: The error of predicting the mean or the commonest label, on the same splits.
        gap: The ``Difference`` of the model's terms less the baseline's.
    """

    kind: Literal["one model", "comparison", "sweep", "learning curve"]
    result: Any
    models: dict[str, tuple[str, str]]
    best: str
    lines: list[str]
    terms: Any = None
    baseline: float = 0.0
    gap: Any = None


def article(data: "Dataset", findings: Findings) -> Iterator[Block]:
    found: ModelErrors = findings.measured["errors"]
    yield Heading(title="The answer")
    if found.kind == "learning curve":
        yield from _learning_curve(found.result, found.models[found.best][0], data)
    else:
        if found.kind != "one model":
            yield from (_lowest if found.kind == "sweep" else _ranking)(found.result)
        yield from _answer(found, data)
        yield Heading(title="The terms")
        details: Any = {"one model": _terms, "comparison": _side_by_side, "sweep": _along}
        yield from details[found.kind](found.result)
        yield Heading(title="The method")
        yield from _method(found.terms.loss)
    yield from _intervals(found, data)


def _lowest(sweep: "Sweep") -> Iterator[Block]:
    """Where a sweep's error is lowest, and which other values are shown to be worse."""
    errors = sweep.curve("error").value
    # Errors tie but for rounding where the parameter has no effect, as with a depth never reached.
    pairs = zip(sweep.values, errors, strict=True)
    tied = [value for value, error in pairs if error <= errors.min() * (1 + 1e-9)]
    gaps = {str(v): sweep.difference(v, sweep.best) for v in sweep.values if v not in tied}
    worse = [name for name, gap in gaps.items() if gap.better]
    near = [name for name in gaps if name not in worse]
    if gaps:
        finding = "**The error is lowest at {parameter} = {best}.**"
        if sweep.parameter != "train_size":
            finding += " Being the lowest of several, it may flatter."
    elif tied[1:]:
        finding = "**The error is the same at every value of {parameter}.**"
    else:
        finding = "**There is one value, {parameter} = {best}.**"
    if worse:
        finding += " Paired differences show that it is higher at {worse}."
    if near:
        finding += " These data do not tell it from the error at {near}."
    lists = {"worse": worse and listed(worse), "near": near and listed(near)}
    yield text(finding, parameter=sweep.parameter, best=" and ".join(map(str, tied)), **lists)


def _ranking(result: "Comparison") -> Iterator[Block]:
    """Which model is best, and in which terms each of the others falls behind."""
    gaps = sorted(_behind(result), key=lambda gap: gap.error.value)
    near = [gap.first for gap in gaps if not gap.better]
    finding = "**These data do not tell {best} from {near}**" if near else "**{best} is best**"
    finding += f", when {result[result.best].size}. With many more rows, the order may be another."
    yield text(finding, best=result.best, near=near and listed(near))
    for gap in gaps:
        rest, variance = gap.terms["bias2_plus_noise"], gap.terms["variance"]
        why = " and ".join(
            f"{'more' if term.low > 0 else 'less'} {name}"
            for name, term in {"bias²": rest, "variance": variance}.items()
            if term.low > 0 or term.high < 0
        )
        finding = """The error of `{first}` less that of `{second}` is {error}, with the 95%
        interval {interval}. Of that, {variance} is variance and {rest} is bias²"""
        finding += ", so `{first}` clearly has {why}." if why else "; neither is clearly non-zero."
        values = {"first": gap.first, "second": gap.second, "error": gap.error, "why": why}
        yield text(finding, **values, interval=interval(gap.error), variance=variance, rest=rest)


def _behind(result: "Comparison") -> list["Difference"]:
    """Each other model's terms less those of the best."""
    return [result.difference(name, result.best) for name in result.results if name != result.best]


def _answer(found: ModelErrors, data: "Dataset") -> Iterator[Block]:
    """The best model's terms, how it fares against the baseline, and what would help it."""
    result, baseline, gap = found.terms, found.baseline, found.gap
    error, variance = result.error, result.variance
    finding = f"""Trained on {result.train_size:,} of the {data.rows:,} rows, `{{model}}` predicts
    `{{y}}` with a {LABELS[result.loss]} of **{error}**: variance {variance}, and bias² + noise
    {result.bias2_plus_noise}."""
    yield text(finding, model=found.models[found.best][0], y=data.y.name)
    digits = max(error.se, baseline / 100)
    if gap.better:
        worth = f", so the model does {'better' if gap.better == 'model' else 'worse'}."
    elif rounded(error.value, digits) == rounded(baseline, digits):
        worth = ", which is about the same."
    else:
        worth = f""". The model's estimate is {"better" if gap.error.value < 0 else "worse"}, though
        the 95% interval of their difference, {interval(gap.error)}, holds zero."""
    # An error of 1e-20 times the baseline's is rounding. The 15% below is chosen, not derived.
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
        worth += f""" One member of the ensemble has an error of {result.member_error}, and their
        diversity {effect} {result.diversity}."""
    naive = "mean" if result.loss == "squared" else "commonest label"
    yield text(f"Predicting the {naive} would give {rounded(baseline, digits)}{worth}", share=share)
    yield from on_grouping(data)


def _method(loss: str) -> Iterator[Block]:
    yield text("""Part of the error on a new row comes from the luck of the training set. That is
    the **variance**. The rest is **bias² + noise**; one data set cannot tell those two apart. The
    model is fitted to two training sets that share no row, so its predictions $a$ and $b$ for a
    response $y$ outside both are independent. Then, averaging over many splits,""")
    yield Formula(tex=FORMULAS[loss])
    source = "These are Kohavi and Wolpert's terms. " * (loss == "zero-one")
    yield text(source + "The two add up to the error.")


def _intervals(found: ModelErrors, data: "Dataset") -> Iterator[Block]:
    """What the intervals allow for, and how each model was given the columns."""
    units = "blocks of time" if data.units.blocks else "rows"
    assumption = f"The {units} are taken to be independent; see `--group`."
    if data.group:
        assumption = """Rows with the same `{group}` stay together, so the error is that on new
        groups."""
    method = """The 95% intervals come from a jackknife, which measures how far each block of rows
    moves an estimate. So they allow for which rows were sampled, and not only for the splits. Two
    errors are compared by their **paired difference** on common splits, in which the luck of the
    rows largely cancels."""
    yield text(f"{method} {assumption}", group=data.group and data.group.name)
    several = len(found.models) > 1
    for name, (model, preprocessing) in found.models.items():
        if preprocessing or several:
            start = "`{name}` is `{model}`. " * several
            yield text(start + "{steps}", name=name, model=model, steps=preprocessing.strip())
    yield text("""No formula gives these terms for real data, so they are estimates with intervals,
    and this report has no checks.""")


def _label(term: str) -> str:
    return LABELS.get(term, term).capitalize()


def _cells(term: Estimate) -> list[Any]:
    """A term and the ends of its interval, for a column that is followed by ENDS."""
    return [term, term.low, term.high]


def _terms(result: "DataDecomposition") -> Iterator[Block]:
    """The figure and the table for one model."""
    terms = {_label(name): term for name, term in result.terms.items()}
    caption = "The error and its parts, with 95% intervals."
    alt = "; ".join(f"{name} {term}" for name, term in terms.items()) + "."
    yield figure("terms", caption, alt, result.panel())
    caption = f"The terms {_sizes(result)}."
    rows = [[name, *_cells(term)] for name, term in terms.items()]
    yield table("terms", caption, ["Term", "Estimate", *ENDS], rows)


def _sizes(result: "DataDecomposition") -> str:
    return f"for training sets of {result.train_size:,} rows, from {result.fits:,} fits"


def _side_by_side(result: "Comparison") -> Iterator[Block]:
    """The figure and the tables for several models."""
    gaps, less = _behind(result), f"Each model's terms less those of {result.best}"
    names, caption = list(gaps[0].terms), f"{less}, with paired 95% intervals."
    alt = " ".join(f"The error of {gap.first} is higher by {gap.error}." for gap in gaps)
    yield figure("differences", caption, alt, result.panel())
    rows = [[gap.first, _label(n), *_cells(gap.terms[n])] for gap in gaps for n in gap.terms]
    yield table("differences", f"{less}.", ["Model", "Term", "Difference", *ENDS], rows)
    caption = f"Each model's own terms {_sizes(result[result.best])} of each."
    rows = [[model, *(result[model].terms[n] for n in names)] for model in result.results]
    yield table("models", caption, ["Model", *map(_label, names)], rows)


def _excess(result: "Sweep | LearningCurve", value: Any, reference: Any) -> list[Any]:
    """The cells of the error at ``value`` less that at ``reference``, whose own row is blank."""
    return [None] * 3 if value == reference else _cells(result.difference(value, reference).error)


def _along(sweep: Any) -> Iterator[Block]:
    """The figure and the table for a ``Sweep`` whose results are ``DataDecomposition``s."""
    name, best = sweep.parameter, sweep.best
    caption = f"""The error and its parts against {name}, with 95% intervals. Every value has the
    same splits, so judge a difference by the table, and not by overlap."""
    alt = f"""Error, variance and bias² + noise against {name}. No error is lower than that at
    {best}."""
    yield figure("sweep", caption, alt, sweep.panel())
    rows = [
        [value, each.train_size, *map(each.terms.get, sweep.terms), *_excess(sweep, value, best)]
        for value, each in zip(sweep.values, sweep.results, strict=True)
    ]
    caption = f"The terms at each value of {name}, and the error's excess over the lowest"
    columns = [name, "Training rows", *map(_label, sweep.terms), "Excess", *ENDS]
    yield table("sweep", f"{caption}, with its paired 95% interval.", columns, rows)


def _learning_curve(curve: "LearningCurve", model: str, data: "Dataset") -> Iterator[Block]:
    """The answer, the figure and the method for a learning curve, which has no terms."""
    last, gain, error, sizes = curve.doubling, curve.gain, curve.error[-1], curve.sizes
    finding = {
        last.second: """**More data helped.** Going from {half} to {most} cut the error by {gain},
        with the 95% interval {interval}. Each doubling usually gains less than the one before.""",
        last.first: """**More data did harm.** Going from {half} to {most} gained {gain}, with the
        95% interval {interval}.""",
        None: """**These data do not show that more would help.** Going from {half} to {most} gained
        {gain}, and the 95% interval {interval} holds zero.""",
    }[last.better]
    yield text(finding, half=last.first, most=last.second, gain=str(gain), interval=interval(gain))
    trained = "Trained on {most}, `{model}` predicts `{y}` with a {loss} of **{error}**."
    loss = LABELS[curve.loss]
    yield text(trained, most=last.second, model=model, y=data.y.name, loss=loss, error=str(error))
    yield from on_grouping(data)
    yield Heading(title="The curve")
    caption = """The error against the size of the training set, with 95% intervals. All sizes share
    their splits, so judge a gain by its own interval, and not by overlap."""
    alt = f"The error is {curve.error[0]} at the smallest size, and {error} at {last.second}."
    yield figure("learning-curve", caption, alt, curve.panel())
    caption = f"The error at each size, and its excess over that at {last.second}"
    columns = [curve.panel().x_label, "Error", "Excess", *ENDS]
    rows = [[n, curve.error[at], *_excess(curve, n, sizes[-1])] for at, n in enumerate(sizes)]
    yield table("learning-curve", f"{caption}, from {curve.fits:,} fits.", columns, rows)
    yield Heading(title="The method")
    yield text("""At each size, the model is fitted to many random sets of that many rows, and
    tested on rows outside the set. Each smaller set lies within a larger one.""")
