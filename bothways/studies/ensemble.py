"""What averaging least-squares fits to random subsets gains, on Abalone or on a user's data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.random import Generator
from pydantic import Field

from bothways import sims, theory
from bothways.agreement import difference_draws
from bothways.analysis.cross_validation import cross_validate
from bothways.analysis.fits import fit
from bothways.results.document import CheckRecord
from bothways.results.sections import (
    Block,
    Figure,
    Formula,
    Heading,
    Panel,
    Section,
    Series,
    Table,
    text,
)
from bothways.runner import Stream
from bothways.sims.ensembles import errors
from bothways.sims.sampling import random_subsets
from bothways.sims.subsets import SubsetFits
from bothways.spec import Ensemble, FixedDesign, LeastSquares, Normal, Problem, Ridge
from bothways.spec.inputs import Matrix, Vector
from bothways.studies.presenting import TERM_LABELS, comparison, listed, measured, outcome
from bothways.studies.running import Run, run_studies
from bothways.studies.study import Checks, Claim, Identity, Settings, Study
from bothways.studies.tolerances import COSTLY, condition, decomposition_claim
from bothways.theory.models import smoother_of

MEMBER = Ridge(0)
"""Least squares of smallest norm, which also fits a subset that lacks one of the categories."""

TITLE = "Averaging least-squares fits"
RTOL = 0.05
PILOT_DRAWS = 256
FIXED_POINTS = 100


class EnsembleSettings(Settings):
    test_share: float = Field(0.15, gt=0, lt=1, description="of the rows, held out")
    subset: int = Field(3000, ge=2, description="training rows for each member")
    members: int = Field(100, ge=2, le=500, description="in the largest ensemble")
    checked: tuple[int, ...] = Field(
        (2, 5, 10), min_length=1, max_length=10, description="sizes whose mean gain is checked"
    )
    fixed_members: int = Field(5, ge=1, le=100, description="where the subsets are held fixed")


@dataclass(frozen=True)
class Data:
    """Numeric features and a response, and how to name them."""

    x: Matrix
    y: Vector
    target: str
    source: str


class Experiment:
    """One split of the data into training and test rows, and the ensembles fitted to it."""

    def __init__(self, data: Data, settings: EnsembleSettings, rng: Generator) -> None:
        self.settings, self.stream = settings, Stream.of(rng)
        order = self.stream.child("split").generator().permutation(len(data.y))
        test, train = np.split(order, [round(settings.test_share * len(order))])
        if not len(test) or not data.x.shape[1] + 1 < settings.subset < len(train):
            raise ValueError(
                f"{len(order):,} rows give {len(test):,} to test and {len(train):,} to train on. A "
                f"subset of {settings.subset:,} must be smaller than that, and larger than the "
                f"{data.x.shape[1] + 1} coefficients; and there must be a test row."
            )
        if not all(2 <= members <= 100 for members in settings.checked):
            raise ValueError("Each size in checked must be from 2 to 100.")
        self.x, self.y, self.test_x, self.test_y = (
            data.x[train],
            data.y[train],
            data.x[test],
            data.y[test],
        )
        self.members = sims.Subsampling(MEMBER, self.x, self.y, self.test_x, settings.subset)

    def curve(self) -> Matrix:
        """The members' mean MSE, the ensemble's MSE and the ambiguity, for m = 2, 3, …"""
        rows = []
        for m in range(2, self.settings.members + 1):
            predictions = self.members.predictions(self.stream.child("curve", m).generator(), m)
            rows.append([*errors(predictions, self.test_y), theory.ambiguity(predictions)])
        return np.transpose(rows)

    def known_truth(self) -> tuple[Problem, Ensemble]:
        """Fixed subsets, and a truth that bends the real fit so that the members are biased."""
        line = fit(MEMBER, self.x, self.y)
        middle, spread = self.y.mean(), self.y.std()
        rng, count = self.stream.child("fixed").generator(), self.settings.fixed_members
        problem = Problem(
            lambda x: middle + spread * np.tanh(2 * (line.predict(x) - middle) / spread),
            FixedDesign(self.x),
            Normal(sd=line.residual_sd),
        )
        subsets = random_subsets(rng, len(self.y), self.settings.subset, count)
        return problem, Ensemble(MEMBER, np.sort(subsets))


def claims_on(data: Data, settings: EnsembleSettings, rng: Generator) -> Iterator[Claim | Identity]:
    experiment = Experiment(data, settings, rng)
    member, together, spread = experiment.curve()
    worst = np.abs(member - together - spread).argmax()
    yield Identity(
        "ambiguity-identity", spread[worst], (member - together)[worst], scale=member[worst]
    )

    variance = experiment.members.variance()
    pilot = sims.estimate(variance, draws=PILOT_DRAWS, rng=experiment.stream.child("pilot"), jobs=1)
    if pilot.value <= 1e-16 * np.var(data.y) or not np.ptp(data.y):
        raise ValueError(f"The features give {data.target} exactly, so all members are the same.")
    sizes = list(dict.fromkeys(settings.checked))
    gains = [experiment.members.gain(m, experiment.test_y) for m in sizes]
    shares = [theory.expected_ambiguity(1, m) for m in sizes]
    yield Claim(
        [f"m={m}/ambiguity" for m in sizes],
        np.zeros(len(sizes)),
        difference_draws(
            lambda rng, n: np.transpose([gain(rng, n) for gain in gains]),
            lambda rng, n: np.outer(variance(rng, n), shares),
        ),
        atol=RTOL * pilot.value,
        scale=pilot.value,
        min_draws=COSTLY,
        max_draws=2**17,
    )
    yield decomposition_claim(
        "fixed-subsets", *experiment.known_truth(), experiment.test_x[:FIXED_POINTS]
    )


def article_on(
    data: Data, settings: EnsembleSettings, rng: Generator, checks: Checks
) -> Iterator[Block]:
    experiment = Experiment(data, settings, rng)
    sizes, (member, together, spread) = range(2, settings.members + 1), experiment.curve()
    yield Heading(title="The exercise")
    yield text(
        """We predict {target} in {source}, split at random into {train:,} training rows and {test:,}
        test rows. For each m from 2 to {members}, we draw m fresh subsets of {subset:,} training rows
        and fit least squares to each: {fits:,} fits in all. Does the average of their predictions
        beat a typical member?""",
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
        """**The ensemble wins at {wins} of the {count} sizes**, and at m = {m} by {gain:.2%} of the
        error.""",
        wins=int((together < member).sum()),
        count=len(sizes),
        m=sizes[-1],
        gain=spread[-1] / member[-1],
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
        tex=r"\frac{1}{m}\sum_j (y - h_j)^2 - (y - \bar{h})^2 = \frac{1}{m}\sum_j (h_j - \bar{h})^2."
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
        """A pilot run puts $B$ at {b:.2g} and $A$ at {a:.3g}, so **averaging can remove at most
        {share:.2%} of the error**. A relative tolerance on the MSE would therefore pass any formula.
        We check the gain itself against $B(1 - 1/m)$ at m = {sizes}, to within {rtol:.0%} of $B$.
        Independent groups of 16 members give $B$, since a first-order formula for it fails where a
        row has high leverage.""",
        b=b,
        a=member - b,
        share=b / member,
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
        caption=f"The fixed ensemble's error, averaged over up to {FIXED_POINTS} test rows.",
        columns=["Quantity", "Exact", "Simulated", "Verdict"],
        rows=[
            [label, *comparison(checks, f"fixed-subsets/{term}")]
            for term, label in TERM_LABELS.items()
        ],
    )
    yield outcome(checks, "the ensemble")


def on_data(
    x: Matrix,
    y: Vector,
    *,
    target: str,
    source: str,
    seed: int,
    jobs: int | None,
    members: int = 100,
) -> tuple[Section, list[CheckRecord]]:
    """The study on a user's data, with subsets that are the same share of it as of Abalone."""
    data, defaults = Data(x, y, target, source), EnsembleSettings()
    train = len(y) - round(defaults.test_share * len(y))
    settings = EnsembleSettings(subset=max(train * defaults.subset // 3550, 2), members=members)
    study = Study("ensemble", TITLE, partial(claims_on, data), article=partial(article_on, data))
    records, (section,) = run_studies([Run(study, settings, seed)], jobs)
    return section, records


@cache
def abalone() -> Data:
    import pandas as pd
    from sklego.datasets import load_abalone

    table = load_abalone(as_frame=True)
    x = pd.get_dummies(table.drop(columns="rings"), columns=["sex"]).to_numpy(dtype=float)
    return Data(x, table["rings"].to_numpy(dtype=float), "the number of rings", "the Abalone data")


def claims(settings: EnsembleSettings, rng: Generator) -> Iterator[Claim | Identity]:
    data = abalone()
    yield from claims_on(data, settings, rng)
    fits, rows = SubsetFits(LeastSquares(), data.x, data.y), np.arange(len(data.y))
    refitted = [
        fits.predict_without(block[:, None], data.x[block]).diagonal()
        for block in np.array_split(rows, 16)
    ]
    yield Identity(
        ["abalone/train-mse", "abalone/leave-one-out"],
        [
            fit(LeastSquares(), data.x, data.y).train_mse,
            cross_validate(LeastSquares(), data.x, data.y, folds="loo").mse,
        ],
        [
            np.mean((data.y - sims.predict(LeastSquares(), data.x, data.y, data.x)) ** 2),
            np.mean((data.y - np.concatenate(refitted)) ** 2),
        ],
        condition=condition(data.x),
    )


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
                smoother_of(LeastSquares(), data.x).leverage.max(),
            ]
        ],
    )


STUDY = Study("ensemble", TITLE, claims, settings=EnsembleSettings, article=article)
