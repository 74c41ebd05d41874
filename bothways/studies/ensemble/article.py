"""The article on the ensemble, for Abalone or for a user's data."""

from collections.abc import Iterator
from typing import Any

from numpy.random import Generator

from bothways.results import Estimate
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies import wording
from bothways.studies.ensemble.settings import FIXED_POINTS, FIXED_ROWS, RTOL, EnsembleSettings
from bothways.studies.findings import Findings
from bothways.studies.wording import comparison, listed, percent

BETTER = {-1: "the ensemble", 0: "neither", 1: "the one fit"}


def on_any_data(settings: EnsembleSettings, rng: Generator, findings: Findings) -> Iterator[Block]:
    split, curve, splits = (findings.measured[name] for name in ("split", "curve", "splits"))
    yield Heading(title="The answer")
    yield from _answer(settings, split, curve, splits)
    if split["grouping"]:
        yield text("{grouping}", grouping=split["grouping"])
    yield wording.standing(findings)
    yield from _exercise(settings, split, curve)
    yield text(
        """Each interval allows for the luck of the test rows, and takes the fitted models as
        given. So we repeat the comparison on other random splits, and without each split's most
        influential training row, which is the one of largest Cook's distance. The checks refit the
        first split's largest ensemble, and its single fit, by a second method that shares no
        arithmetic with the first."""
    )
    yield Table(
        id="splits",
        caption="The largest ensemble's test MSE less that of one fit to all the training rows. "
        "The first split is the exercise's.",
        columns=[
            "Split",
            "Difference",
            "Clearly better",
            "Without that row",
            "Then clearly better",
        ],
        rows=[
            [number, gap, BETTER[_side(gap)], without, BETTER[_side(without)]]
            for number, (gap, without) in enumerate(splits["gaps"], 1)
        ],
    )
    yield from _derivation(settings, findings)


def _side(gap: Estimate) -> int:
    """The sign of a difference, or 0 if its 95% interval holds zero."""
    return int(gap.low > 0) - int(gap.high < 0)


def _answer(
    settings: EnsembleSettings, split: dict[str, Any], curve: dict[str, Any], splits: dict[str, Any]
) -> Iterator[Block]:
    """A lead counts only if most splits show it, both with and without their one row."""
    sides = [(_side(gap), _side(without)) for gap, without in splits["gaps"]]
    side = next((s for s in (-1, 1) if 2 * sides.count((s, s)) > len(sides)), 0)
    shown, (gap, without) = [first for first, _ in sides], splits["gaps"][0]
    yield text(
        """**The average of {m} fits to subsets {verdict} one fit to all the training rows.** Of
        {count} random splits of the rows, it is clearly better on {better} and clearly worse on
        {worse}. Without each split's most influential row, those counts are {still_better} and
        {still_worse}.""",
        m=settings.members,
        verdict={-1: "beats", 0: "is not reliably better or worse than", 1: "does worse than"}[
            side
        ],
        count=len(sides),
        better=shown.count(-1),
        worse=shown.count(1),
        still_better=[then for _, then in sides].count(-1),
        still_worse=[then for _, then in sides].count(1),
    )
    yield text(
        """On the first split its test MSE, the mean squared error on {test:,} held-out rows, is
        {together:.5g}, against {whole:.5g}. The paired difference is {gap}. Without the most
        influential training row{oddity}, it is {without}.{rests} The ensemble also has {gain} less
        error than its own members have on average. That alone shows little, as an average never
        has more.""",
        test=split["test"],
        together=curve["ensemble"][-1],
        whole=curve["whole"],
        gap=_with_interval(gap),
        oddity=splits["oddity"],
        without=_with_interval(without),
        rests=" So this split shows a clear difference only with that row."
        * (sides[0][0] != 0 == sides[0][1]),
        gain=percent(1 - curve["ensemble"][-1] / curve["member"][-1]),
    )


def _with_interval(gap: Estimate) -> str:
    value, low, high = (wording.signed(each, ".2g") for each in (gap.value, gap.low, gap.high))
    return f"{value}, with a 95% interval from {low} to {high}"


def _exercise(
    settings: EnsembleSettings, split: dict[str, Any], curve: dict[str, Any]
) -> Iterator[Block]:
    sizes, member, together = range(2, settings.members + 1), curve["member"], curve["ensemble"]
    series = [
        Series(role="single-run", label="Mean of the members", x=sizes, y=member, group=1),
        Series(role="single-run", label="Ensemble", x=sizes, y=together, group=2),
        Series(role="fit", label="One fit to all", x=sizes, y=[curve["whole"]] * len(sizes)),
    ]
    yield Heading(title="The exercise")
    yield text(
        """We predict {target} in {source}, split at random into {train:,} training rows and
        {test:,} test rows. For each m from 2 to {members}, we draw m fresh subsets of
        {subset:,} training rows and fit least squares to each: {fits:,} fits in all. These are the
        members, and the ensemble predicts their average. Does it beat a typical member, and does
        it beat one fit to all the training rows?""",
        **split,
        members=settings.members,
        fits=sum(sizes),
    )
    yield Figure(
        id="curve",
        caption="Test error against the number of members, with fresh subsets at each size.",
        alt="The test errors of the members and of their average. The average's is below that of "
        f"one fit to all the rows at {(together < curve['whole']).sum()} of {len(sizes)} sizes.",
        panels=[Panel(x_label="Members, m", y_label="Test MSE", series=series)],
    )
    table = Table(
        id="curve",
        caption="The test errors at each size, and their difference, the ambiguity.",
        columns=["m", "Mean member MSE", "Ensemble MSE", "Ambiguity"],
        rows=[list(row) for row in zip(sizes, member, together, member - together, strict=True)],
    )
    rows = [sizes.index(m) for m in (*settings.sizes, settings.members) if m in sizes]
    yield from wording.with_excerpt(table, rows, "The test errors at the sizes that are checked.")


def _derivation(settings: EnsembleSettings, findings: Findings) -> Iterator[Block]:
    b, member = (findings.measured["pilot"][key] for key in ("variance", "error"))
    yield Heading(title="The derivation")
    yield text(
        r"""At a test row with response $y$, let $h_1, \dots, h_m$ be the members' predictions and
        $\bar{h}$ their average. Write $y - h_j$ as $(y - \bar{h}) - (h_j - \bar{h})$ and expand the
        square. The cross terms sum to zero, so in every draw"""
    )
    yield Formula(
        tex=r"\frac{1}{m}\sum_j (y - h_j)^2 - (y - \bar{h})^2 = "
        r"\frac{1}{m}\sum_j (h_j - \bar{h})^2."
    )
    yield text(
        """The right side, the members' spread, is called the ambiguity. It cannot be negative, so
        the ensemble never loses to its mean member, however bad the members are. Let $B$ be the
        variance of one member's prediction over subsets, averaged over the test rows, and $A$ the
        test MSE of an endless ensemble. An average of $m$ independent members has the variance
        $B/m$, so with $E$ the mean over subsets,"""
    )
    yield Formula(
        tex=r"E[\text{member MSE}] = A + B, \qquad E[\text{ensemble MSE}] = A + \frac{B}{m}."
    )
    yield text(
        """A pilot run puts $B$ at {b:g}, which is {share} of the members' error. That is the most
        that averaging can be expected to gain over one member. We check the gain itself against
        $B(1 - 1/m)$ at m = {sizes}, to within {rtol:.0%} of $B$, as a tolerance on the MSE could
        hide it. Independent groups of 16 members give $B$, since a first-order formula for it
        fails where a row has high leverage, that is, much pull on its own fitted value.""",
        b=float(f"{b:.2g}"),
        share=percent(b / member),
        sizes=listed(settings.sizes),
        rtol=RTOL,
    )
    yield Table(
        id="gain",
        caption="The expected gain, and how far the simulated gain is from it.",
        columns=["m", "Expected gain", "Simulated less expected", "Verdict"],
        rows=[
            [m, float(f"{b * (1 - 1 / m):.2g}"), *comparison(findings, f"m={m}/ambiguity")[1:]]
            for m in settings.sizes
        ],
    )
    yield text(
        """With the subsets held fixed, the ensemble's prediction is a weighted sum of the
        responses, whose weights are the mean of its members'. So for a known truth its bias and
        variance are exact. For an ensemble of {count}, we take as the truth the real fit, bent by
        a hyperbolic tangent, and add normal noise the size of the real residuals.""",
        count=settings.fixed_members,
    )
    yield Table(
        id="fixed-subsets",
        caption=f"The fixed ensemble's error, on up to {FIXED_ROWS:,} training rows and averaged "
        f"over up to {FIXED_POINTS} test rows.",
        columns=["Quantity", *wording.COMPARED],
        rows=[
            [label, *comparison(findings, f"fixed-subsets/{term}")]
            for term, label in wording.TERM_LABELS.items()
        ],
    )


def article(settings: EnsembleSettings, rng: Generator, findings: Findings) -> Iterator[Block]:
    split = findings.measured["split"]
    errors = [findings[f"abalone/{name}"].exact for name in ("train-mse", "leave-one-out")]
    yield from on_any_data(settings, rng, findings)
    yield Heading(title="The data")
    yield text(
        """Abalone is by Nash, Sellers, Talbot, Cawthorn and Ford (1994), from the UCI Machine
        Learning Repository, under CC BY 4.0. Sex enters as three indicators, which together repeat
        the intercept; that changes no prediction."""
    )
    yield Table(
        id="abalone",
        caption="Least squares on all the rows.",
        columns=["Rows", "Training MSE", "Leave-one-out MSE", "Largest leverage"],
        rows=[[split["train"] + split["test"], *errors, findings.measured["leverage"]]],
    )
