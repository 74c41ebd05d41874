"""``bothways decompose``: how much of a model's error is variance, and how much is not?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bothways.analysis.decompositions import MIN_HALVINGS, MIN_UNITS, decompose_data
from bothways.analysis.sweeps import TRAIN_SIZE, sweep_data, varied
from bothways.data import Dataset
from bothways.results.data_decompositions import LABELS, DataDecomposition, Loss
from bothways.results.display import rounded
from bothways.results.document import Results
from bothways.results.sections import Block, Figure, Formula, Heading, Section, Table, Text, text
from bothways.results.sweeps import Sweep
from bothways.studies.files import estimators
from bothways.studies.files.articles import ANSWER, Request
from bothways.studies.files.estimators import Prepared

LEAST_ROWS = MIN_UNITS


def run(
    request: Request,
    name: str,
    *,
    loss: Loss | None = None,
    settings: Mapping[str, Any] = {},
    sweep: tuple[str, Sequence[Any]] | None = None,
    train_size: int | float | None = None,
    rounds: int | None = None,
    raw: bool = False,
) -> Results:
    """Decompose the model that ``name`` gives. Labels as the response take zero-one loss."""
    data = request.data
    if data.y.kind == "category":
        if loss == "squared":
            raise ValueError(f"Squared loss needs numbers, but {data.y.name!r} holds labels.")
        loss = "zero-one"
    model, loss = estimators.resolve(name, loss)
    for parameter, value in settings.items():
        model = varied(model, parameter, value)
    prepared = estimators.prepare(name, model, data, raw=raw)
    y = data.y.values
    if loss == "zero-one" and data.y.kind != "category" and (y % 1).any():
        raise ValueError(
            f"Zero-one loss needs labels, but {data.y.name!r} has fractions such as "
            f"{y[(y % 1).argmax()]:g}; use a regressor, or give it with --category."
        )
    options: dict[str, Any] = {
        "loss": loss,
        "groups": data.group.values if data.group else None,
        "train_size": train_size,
        "rounds": rounds,
        "rng": request.seed,
        "jobs": request.jobs,
    }
    try:
        if sweep is None:
            result = decompose_data(prepared.estimator, prepared.x, y, **options)
            findings = [*_terms(result), ANSWER, *_answer(data, result)]
        else:
            parameter, values = sweep
            inner = prepared.parameter(parameter, values[0])
            swept = sweep_data(prepared.estimator, prepared.x, y, inner, values, **options)
            findings = _along(data, replace(swept, parameter=parameter))
    except ValueError as error:
        raise ValueError(f"With --model {name}: {error}") from error
    blocks = [*_question(data, prepared, loss), Heading(title="The terms"), *findings]
    section = Section(id="decompose", title=f"The error of {prepared.name}", blocks=blocks)
    return request.results(section, [])


def _question(data: Dataset, prepared: Prepared, loss: Loss) -> list[Block]:
    formulas = {
        "squared": r"\text{variance} = \tfrac12 \mathrm{E}(a - b)^2, \qquad "
        r"\text{bias}^2 + \text{noise} = \mathrm{E}(y - a)(y - b).",
        "zero-one": r"\text{variance} = \tfrac12 \Pr(a \ne b), \qquad "
        r"\text{bias}^2 + \text{noise} = \Pr(a \ne y) - \text{variance}.",
    }
    grouping = "Rows with the same `{group}` stay together, so the error is that on new groups."
    return [
        Heading(title="The question"),
        text(
            """When `{model}` predicts `{y}` for a new row, how much of its {loss} comes from the
            luck of the training set? That part is the **variance**, which more rows or a steadier
            model would cut. The rest is **bias² + noise**; one data set cannot tell those two
            apart.""",
            model=prepared.name,
            y=data.y.name,
            loss=LABELS[loss],
        ),
        Heading(title="The method"),
        text("""The model is fitted to two training sets that share no row, so its predictions $a$
        and $b$ for a row $y$ outside both are independent. Then, averaging over many splits,"""),
        Formula(tex=formulas[loss]),
        text(
            "These are Kohavi and Wolpert's terms. " * (loss == "zero-one")
            + """The two add up to the error. The 95% intervals come from repeating everything on
            {halvings} pairs of disjoint halves of the data, so they reflect which rows were
            sampled, and they err on the wide side. {preprocessing}"""
            + (grouping if data.group else "The rows are taken to be independent; see `--group`."),
            halvings=MIN_HALVINGS,
            preprocessing=prepared.preprocessing,
            group=data.group and data.group.name,
        ),
    ]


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


def _along(data: Dataset, sweep: Sweep) -> list[Block]:
    results = [result for result in sweep.results if isinstance(result, DataDecomposition)]
    best = min(results, key=lambda result: result.error.value)
    pairs = list(zip(map(_cell, sweep.values), results, strict=True))
    near = [str(v) for v, r in pairs if r is not best and r.error.value <= best.error.high]
    rivals = "Its 95% interval also holds the error at {near}." if near else ""
    return [
        Figure(
            id="sweep",
            caption=f"The error and its parts against {sweep.parameter}, with 95% intervals. Every "
            "value has the same splits, so the shape is surer than the intervals suggest.",
            alt=f"Error, variance and bias² + noise against {sweep.parameter}. The error is lowest "
            f"at {sweep.best}.",
            panels=[sweep.panel()],
        ),
        Table(
            id="sweep",
            caption=f"The terms at each value of {sweep.parameter}.",
            columns=[sweep.parameter, "Training rows", *map(_label, sweep.terms)],
            rows=[
                [value, result.train_size, *(result.terms[name] for name in sweep.terms)]
                for value, result in pairs
            ],
        ),
        ANSWER,
        text(
            "**The error is lowest at {parameter} = {best}.** "
            + rivals
            + " Being the lowest of several, it flatters a little."
            * (sweep.parameter != TRAIN_SIZE),
            parameter=sweep.parameter,
            best=sweep.best,
            near=", ".join(near),
        ),
        *_answer(data, best),
    ]


def _cell(value: Any) -> int | float | str:
    return value if type(value) in (int, float) else str(value)


def _answer(data: Dataset, result: DataDecomposition) -> list[Text]:
    error, variance, rest = result.error, result.variance, result.bias2_plus_noise
    split = """Trained on {size:,} rows, the model has a {loss} of **{error}**: variance {variance},
    and bias² + noise {rest}. Trained on all {rows:,}, it would probably do better."""
    if result.loss == "squared":
        baseline, naive = float(data.y.values.var(ddof=1)), "Predicting the mean"
    else:
        counts = np.unique(data.y.values, return_counts=True)[1]
        baseline, naive = 1 - counts.max() / data.rows, "Predicting the commonest label"
    worth = "{naive} would give {baseline}"
    worth += ". " if error.high < baseline else ", which the model does not clearly beat. "
    share = variance.value / error.value if error.value > 1e-20 * baseline else None
    if share is None:
        worth += "The model makes no error to speak of."
    elif share < 0.15:
        worth += """Variance is only {share:.1%} of the error, so a steadier model would gain
        little. Better predictors might gain more, or a more flexible model if the rest is bias."""
    else:
        worth += """Variance is {share:.0%} of the error, so more rows, or averaging several fits,
        should help."""
    if result.diversity:
        worth += """ One member of the ensemble has an error of {member}, and their diversity takes
        off {diversity}."""
    values = {
        "size": result.train_size,
        "rows": data.rows,
        "loss": LABELS[result.loss],
        "error": str(error),
        "variance": str(variance),
        "rest": str(rest),
        "naive": naive,
        "baseline": rounded(baseline, max(error.se, baseline / 100)),
        "share": share,
        "member": str(result.member_error),
        "diversity": str(result.diversity),
    }
    return [text(split, **values), text(worth, **values)]
