"""The article on the ensemble, for Abalone or for a user's data."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bothways import theory
from bothways.results.sections import (
    Block,
    Figure,
    Formula,
    Heading,
    Panel,
    Series,
    Table,
    text,
)
from bothways.spec import LeastSquares
from bothways.studies.articles.presenting import TERM_LABELS, comparison, listed, measured, outcome
from bothways.studies.ensemble import (
    FIXED_POINTS,
    FIXED_ROWS,
    RTOL,
    Data,
    EnsembleSettings,
    Experiment,
    abalone,
)
from bothways.studies.study import Checks


def article_on(
    data: Data, settings: EnsembleSettings, rng: Generator, checks: Checks
) -> Iterator[Block]:
    experiment = Experiment(data, settings, rng)
    sizes, (member, together, spread) = range(2, settings.members + 1), experiment.curve()
    yield Heading(title="The exercise")
    yield text(
        """We predict {target} in {source}, split at random into {train:,} training rows and
        {test:,} test rows. For each m from 2 to {members}, we draw m fresh subsets of {subset:,}
        training rows and fit least squares to each: {fits:,} fits in all. Does the average of their
        predictions beat a typical member?""",
        target=data.target,
        source=data.source,
        train=len(experiment.y),
        test=len(experiment.test_y),
        fits=sum(sizes),
        **settings.model_dump(),
    )
    yield Figure(
        id="curve",
        caption="Test error against the number of members, with fresh subsets at each size.",
        alt="The members' mean test error and, always below it, that of their average prediction.",
        panels=[
            Panel(
                x_label="Members, m",
                y_label="Test MSE",
                series=[
                    Series(
                        role="single-run", label="Mean of the members", x=sizes, y=member, group=1
                    ),
                    Series(role="single-run", label="Ensemble", x=sizes, y=together, group=2),
                ],
            )
        ],
    )
    yield Table(
        id="curve",
        caption="The test errors at each size, and the members' spread.",
        columns=["m", "Mean member MSE", "Ensemble MSE", "Ambiguity"],
        rows=[list(row) for row in zip(sizes, member, together, spread, strict=True)],
    )
    yield text(
        """**The ensemble wins at {wins} of the {count} sizes**, and at m = {m} by {gain:.2g}% of
        the error.""",
        wins=int((together < member).sum()),
        count=len(sizes),
        m=sizes[-1],
        gain=100 * spread[-1] / member[-1],
    )
    yield from _exact_answer(settings, checks, float(np.average(member, weights=sizes)))


def _exact_answer(settings: EnsembleSettings, checks: Checks, member: float) -> Iterator[Block]:
    sizes = list(dict.fromkeys(settings.checked))
    b = checks[f"m={sizes[0]}/ambiguity"].scale or 0.0
    yield Heading(title="The exact answer")
    yield text(
        r"""Let $\bar{h}$ be the average of the predictions $h_1, \dots, h_m$. Expanding the square
        shows that at every test row, in every draw,"""
    )
    yield Formula(
        tex=r"\frac{1}{m}\sum_j (y - h_j)^2 - (y - \bar{h})^2 = "
        r"\frac{1}{m}\sum_j (h_j - \bar{h})^2."
    )
    yield text(
        """The right side, the ambiguity, cannot be negative, so the ensemble never loses. If one
        member's prediction has variance $B$ over subsets, and their limiting average has error
        $A$, then"""
    )
    yield Formula(
        tex=r"E[\text{member MSE}] = A + B, \qquad E[\text{ensemble MSE}] = A + \frac{B}{m}."
    )
    yield text(
        """A pilot run puts $B$ at {b:g} and $A$ at {a:g}, so **the largest ensembles gain about
        {share:.2g}% of the error**. A tolerance relative to the MSE would hide so small a part.
        We check the gain itself against $B(1 - 1/m)$ at m = {sizes}, to within {rtol:.0%} of $B$.
        Independent groups of 16 members give $B$, since a first-order formula for it fails where a
        row has high leverage.""",
        b=float(f"{b:.2g}"),
        a=float(f"{member - b:.3g}"),
        share=100 * b / member,
        sizes=listed(sizes),
        rtol=RTOL,
    )
    yield Table(
        id="gain",
        caption="The expected gain, and how far the simulated gain was from it.",
        columns=[
            "m",
            "Expected gain",
            "Expected ensemble MSE",
            "Simulated less expected",
            "Verdict",
        ],
        rows=[
            [
                m,
                float(f"{theory.expected_ambiguity(b, m):.2g}"),
                round(theory.expected_ensemble_error(max(member - b, 0), b, m), 12),
                measured(checks, f"m={m}/ambiguity"),
                str(checks[f"m={m}/ambiguity"].verdict),
            ]
            for m in sizes
        ],
    )
    yield text(
        """With {count} subsets held fixed, the ensemble is a linear smoother, whose weights are the
        mean of its members'. We simulate responses from a known truth, the real fit bent by a
        hyperbolic tangent, with normal noise the size of the real residuals.""",
        count=settings.fixed_members,
    )
    yield Table(
        id="fixed-subsets",
        caption=f"The fixed ensemble's error, on up to {FIXED_ROWS:,} training rows and averaged "
        f"over up to {FIXED_POINTS} test rows.",
        columns=["Quantity", "Exact", "Simulated", "Verdict"],
        rows=[
            [label, *comparison(checks, f"fixed-subsets/{term}")]
            for term, label in TERM_LABELS.items()
        ],
    )
    yield outcome(checks, "the ensemble")


def article(settings: EnsembleSettings, rng: Generator, checks: Checks) -> Iterator[Block]:
    data = abalone()
    yield from article_on(data, settings, rng, checks)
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
        rows=[
            [
                len(data.y),
                checks["abalone/train-mse"].exact,
                checks["abalone/leave-one-out"].exact,
                theory.leverages(LeastSquares(), data.x).max(),
            ]
        ],
    )
