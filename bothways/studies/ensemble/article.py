"""The article on the ensemble, for Abalone or for a user's data.

A sentence that holds a user's words, such as a column's name, is made by ``text`` and is not a
passage, so that those words cannot be read as markup.
"""

from bothways.results import Estimate
from bothways.studies import Findings, Series, text, wording
from bothways.studies.ensemble.settings import FIXED_POINTS, FIXED_ROWS, RTOL, EnsembleSettings
from bothways.studies.wording import Blocks, listed, outcome, percent, rounded, sign

TITLE = "Averaging least-squares fits"
# By the sign of the ensemble's test MSE less that of the one fit.
BETTER = {-1: "the ensemble", 0: "neither", 1: "the one fit"}
VERDICTS = {-1: "beats", 0: "is not reliably better or worse than", 1: "does worse than"}


def _answer(settings: EnsembleSettings, findings: Findings) -> Blocks:
    """A lead counts only if most splits show it, with and without their most influential row."""
    split, curve, splits = (findings.measured[name] for name in ("split", "curve", "splits"))
    sides = [(sign(gap), sign(without)) for gap, without in splits["gaps"]]
    side = next((s for s in (-1, 1) if 2 * sides.count((s, s)) > len(sides)), 0)
    with_row, without_row = zip(*sides, strict=True)
    yield f"""# The answer
    **The average of {settings.members} fits to subsets {VERDICTS[side]} one fit to all the training
    rows.** Of {len(sides)} random splits of the rows, it is clearly better on {with_row.count(-1)}
    and clearly worse on {with_row.count(1)}. Without each split's most influential row, those
    counts are {without_row.count(-1)} and {without_row.count(1)}."""
    (gap, without), fragile = splits["gaps"][0], with_row[0] != 0 and without_row[0] == 0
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
        rests=" So this split shows a clear difference only with that row." * fragile,
        gain=percent(1 - curve["ensemble"][-1] / curve["member"][-1]),
    )
    if split["grouping"]:
        yield text("{grouping}", **split)
    yield wording.standing(findings)


def _with_interval(gap: Estimate) -> str:
    value, low, high = (wording.signed(each, ".2g") for each in (gap.value, gap.low, gap.high))
    return f"{value}, with a 95% interval from {low} to {high}"


def _exercise(settings: EnsembleSettings, findings: Findings) -> Blocks:
    curve, sizes = findings.measured["curve"], range(2, settings.members + 1)
    member, together = curve["member"], curve["ensemble"]
    yield "# The exercise"
    yield text(
        """We predict {target} in {source}, split at random into {train:,} training rows and
        {test:,} test rows. For each m from 2 to {members}, we draw m fresh subsets of
        {subset:,} training rows and fit least squares to each: {fits:,} fits in all. These are the
        members, and the ensemble predicts their average. Does it beat a typical member, and does
        it beat one fit to all the training rows?""",
        **findings.measured["split"],
        members=settings.members,
        fits=sum(sizes),
    )
    series = [
        Series(role="single-run", label="Mean of the members", x=sizes, y=member, group=1),
        Series(role="single-run", label="Ensemble", x=sizes, y=together, group=2),
        Series(role="fit", label="One fit to all", x=sizes, y=[curve["whole"]] * len(sizes)),
    ]
    caption = "Test error against the number of members, with fresh subsets at each size."
    alt = f"""The test errors of the members and of their average. The average's is below that of
    one fit to all the rows at {(together < curve["whole"]).sum()} of {len(sizes)} sizes."""
    yield wording.plot("curve", caption, alt, "Members, m", "Test MSE", series)
    columns = {"m": sizes, "Mean member MSE": member, "Ensemble MSE": together}
    caption = "The test errors at each size, and their difference, the ambiguity."
    table = wording.column_table("curve", caption, {**columns, "Ambiguity": member - together})
    rows = [sizes.index(m) for m in (*settings.sizes, settings.members) if m in sizes]
    yield from wording.with_excerpt(table, rows, "The test errors at the sizes that are checked.")


def _other_splits(settings: EnsembleSettings, findings: Findings) -> Blocks:
    yield """Each interval allows for the luck of the test rows, and takes the fitted models as
    given. So we repeat the comparison on other random splits, and without each split's most
    influential training row, which is the one of largest Cook's distance. The checks refit the
    first split's largest ensemble, and its single fit, by a second method that shares no arithmetic
    with the first."""
    gaps, without_row = zip(*findings.measured["splits"]["gaps"], strict=True)
    columns = {
        "Split": range(1, len(gaps) + 1),
        "Difference": gaps,
        "Clearly better": [BETTER[sign(gap)] for gap in gaps],
        "Without that row": without_row,
        "Then clearly better": [BETTER[sign(gap)] for gap in without_row],
    }
    caption = "The largest ensemble's test MSE less that of one fit to all the training rows."
    yield wording.column_table("splits", f"{caption} The first split is the exercise's.", columns)


def _derivation(settings: EnsembleSettings, findings: Findings) -> Blocks:
    b, member = (findings.measured["pilot"][key] for key in ("variance", "error"))
    yield r"""# The derivation
    At a test row with response $y$, let $h_1, \dots, h_m$ be the members' predictions and $\bar{h}$
    their average. Write $y - h_j$ as $(y - \bar{h}) - (h_j - \bar{h})$ and expand the square. The
    cross terms sum to zero, so in every draw
    $$\frac{1}{m}\sum_j (y - h_j)^2 - (y - \bar{h})^2 = \frac{1}{m}\sum_j (h_j - \bar{h})^2.$$
    The right side, the members' spread, is called the ambiguity. It cannot be negative, so the
    ensemble never loses to its mean member, however bad the members are. Let $B$ be the variance of
    one member's prediction over subsets, averaged over the test rows, and $A$ the test MSE of an
    endless ensemble. An average of $m$ independent members has the variance $B/m$, so with $E$ the
    mean over subsets,
    $$E[\text{member MSE}] = A + B, \qquad E[\text{ensemble MSE}] = A + \frac{B}{m}.$$"""
    yield f"""A pilot run puts $B$ at {rounded(b, 2):g}, which is {percent(b / member)} of the
    members' error. That is the most that averaging can be expected to gain over one member. We
    check the gain itself against $B(1 - 1/m)$ at m = {listed(settings.sizes)}, to within {RTOL:.0%}
    of $B$, as a tolerance on the MSE could hide it. Independent groups of 16 members give $B$,
    since a first-order formula for it fails where a row has high leverage, that is, much pull on
    its own fitted value."""
    caption = "The expected gain, and how far the simulated gain is from it."
    rows = [
        [m, rounded(b * (1 - 1 / m), 2), *outcome(findings, f"m={m}/ambiguity")]
        for m in settings.sizes
    ]
    yield wording.table(
        "gain", caption, ["m", "Expected gain", "Simulated less expected", "Verdict"], rows
    )
    yield f"""With the subsets held fixed, the ensemble's prediction is a weighted sum of the
    responses, whose weights are the mean of its members'. So for a known truth its bias and
    variance are exact. For an ensemble of {settings.fixed_members}, we take as the truth the real
    fit, bent by a hyperbolic tangent, and add normal noise the size of the real residuals."""
    labels = {f"fixed-subsets/{term}": [label] for term, label in wording.TERM_LABELS.items()}
    caption = (
        f"The fixed ensemble's error, on up to {FIXED_ROWS:,} training rows and averaged over up "
        f"to {FIXED_POINTS} test rows."
    )
    yield wording.checks_table("fixed-subsets", caption, ["Quantity"], labels, findings)


def _abalone(settings: EnsembleSettings, findings: Findings) -> Blocks:
    yield """# The data
    Abalone is by Nash, Sellers, Talbot, Cawthorn and Ford (1994), from the UCI Machine Learning
    Repository, under CC BY 4.0. Sex enters as three indicators, which together repeat the
    intercept; that changes no prediction."""
    split = findings.measured["split"]
    errors = wording.exact(findings, ["abalone/train-mse", "abalone/leave-one-out"])
    caption = "Least squares on all the rows."
    rows = [[split["train"] + split["test"], *errors, findings.measured["leverage"]]]
    columns = ["Rows", "Training MSE", "Leave-one-out MSE", "Largest leverage"]
    yield wording.table("abalone", caption, columns, rows)


ON_ANY_DATA = _answer, _exercise, _other_splits, _derivation
PARTS = *ON_ANY_DATA, _abalone
