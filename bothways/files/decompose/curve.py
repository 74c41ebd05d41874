"""The article on a learning curve."""

from collections.abc import Iterator

from bothways.files.decompose.found import Found
from bothways.files.phrases import interval, said
from bothways.results.differences import LABELS
from bothways.results.learning_curves import LearningCurve
from bothways.results.sections import Block, Figure, Heading, Table, text


def blocks(curve: LearningCurve, found: Found) -> Iterator[Block]:
    last, gain, error = curve.doubling, curve.gain, curve.error[-1]
    finding = {
        last.second: """**More data helped.** Going from {half} to {most} cut the error by {gain},
        with the 95% interval {interval}. Each doubling usually gains less than the one before.""",
        last.first: """**More data did harm.** Going from {half} to {most} gained {gain}, with the
        95% interval {interval}.""",
        None: """**These data do not show that more would help.** Going from {half} to {most} gained
        {gain}, and the 95% interval {interval} holds zero.""",
    }[last.better]
    yield Heading(title="The answer")
    yield text(finding, half=last.first, most=last.second, gain=str(gain), interval=interval(gain))
    yield text(
        "Trained on {most}, `{model}` predicts `{y}` with a {loss} of **{error}**.",
        most=last.second,
        model=found.models[found.name][0],
        y=found.y,
        loss=LABELS[curve.loss],
        error=str(error),
    )
    yield from said(found.grouping)
    yield Heading(title="The curve")
    yield Figure(
        id="learning-curve",
        caption="The error against the size of the training set, with 95% intervals. All sizes "
        "share their splits, so judge a gain by its own interval, and not by overlap.",
        alt=f"The error is {curve.error[0]} at the smallest size, and {error} at {last.second}.",
        panels=[curve.panel()],
    )
    rows = []
    for place, size in enumerate(curve.sizes):
        excess = curve.difference(size, curve.sizes[-1]).error
        paired = [None] * 3 if size == curve.sizes[-1] else [excess, excess.low, excess.high]
        rows.append([size, curve.error[place], *paired])
    yield Table(
        id="learning-curve",
        caption=f"The error at each size, and its excess over that at {last.second}, from "
        f"{curve.fits:,} fits.",
        columns=[curve.panel().x_label, "Error", "Excess", "95% low", "95% high"],
        rows=rows,
    )
    yield Heading(title="The method")
    yield text("""At each size, the model is fitted to many random sets of that many rows, and
    tested on rows outside the set. Each smaller set lies within a larger one.""")
