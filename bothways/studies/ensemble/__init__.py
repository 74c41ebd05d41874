"""What averaging least-squares fits to random subsets gains, on Abalone or on a user's data.

An average of predictions never has more squared error than its members have on average, even if
they are nonsense, so that is not the study's answer. The answer compares the largest ensemble with
one fit to all the training rows, on the same test rows. Its 95% interval allows for the luck of
those rows, and takes the fitted models as given. So the comparison is repeated on 12 random splits,
each with and without its training row of largest Cook's distance. A winner is named only if most
splits show the same clear lead both ways.

On the first split, ``sims`` fits the members and ``theory`` refits the same subsets, so broken
members are refuted. The mean gain over one member compares two simulations. Its tolerance is 5% of
one member's variance, as a pilot run measured it, and members that vary more than five times as
much as those that ``theory`` refits do not widen it further.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import checks, sims, theory
from bothways.analysis.cross_validation import cross_validate
from bothways.analysis.ensemble_curves import ensemble_curve
from bothways.analysis.fits import fit
from bothways.inputs import Indices, Matrix, Vector
from bothways.results import Check, Estimate
from bothways.runner import Stream
from bothways.sims.draws import GROUP, in_batches, independent
from bothways.sims.ensembles import SUBSET_CELLS, errors
from bothways.sims.sampling import random_subsets
from bothways.sims.subsets import SubsetFits
from bothways.spec import Ensemble, FixedDesign, LeastSquares, Normal, Problem, Ridge
from bothways.studies import Calls, Claim, Identity, Measurement, Study, tolerances, wording
from bothways.studies.ensemble import article
from bothways.studies.ensemble.settings import (
    FIXED_POINTS,
    FIXED_ROWS,
    RTOL,
    EnsembleSettings,
    OnAbalone,
)

SPLITS = 12
"""The random splits on which the ensemble is compared with one fit."""

PILOT_GROUPS, PILOT_REFITS = 256, 32
"""The groups of members that ``sims`` fits for the pilot, and the members that ``theory`` fits."""

ANSWER = ("member-mse", "ensemble-mse", "whole-mse", "ensemble-less-whole")

MEMBER = Ridge(0)
"""Least squares of smallest norm, which also fits a subset that lacks one of the categories."""


@dataclass(frozen=True)
class Data:
    """Numeric features and a response, and how to name them.

    Rows of one group stay on one side of a split, and the sentence ``grouping`` says why.
    ``features`` names the columns of x, with "column: label" for the 0/1 feature of a category.
    """

    x: Matrix
    y: Vector
    target: str
    source: str
    groups: Indices | None = None
    grouping: str = ""
    features: Sequence[str] = ()


class Split:
    """One split of the data into training and test rows, and the ensembles that are fitted to it.

    ``sims`` fits the members. Each size of ensemble has a stream of its own, so that ``theory`` can
    refit the very same subsets, and the two must agree but for rounding.
    """

    def __init__(
        self, data: Data, settings: EnsembleSettings, rng: Generator, subset_share: float | None
    ) -> None:
        self.settings, self.stream = settings, Stream.of(rng)
        labels = np.arange(len(data.y)) if data.groups is None else data.groups
        distinct, groups = np.unique(labels, return_inverse=True)
        # The groups are shuffled, and each row takes its group's place. The first are held out.
        places = self.stream.child("split").generator().permutation(len(distinct)).argsort()[groups]
        held_out, order = round(settings.test_share * len(distinct)), np.argsort(places)
        test, train = np.split(order, [np.count_nonzero(places < held_out)])
        self.subset = round(subset_share * len(train)) if subset_share else settings.subset
        if held_out < 2 or not data.x.shape[1] + 1 < self.subset < len(train):
            raise ValueError(
                f"{len(order):,} rows give {len(test):,} to test and {len(train):,} to train on. A "
                f"subset of {self.subset:,} must be smaller than that, and larger than the "
                f"{data.x.shape[1] + 1} coefficients; and there must be two different test rows."
            )
        # No error depends on the level of x or y, and a large one would swamp them in rounding.
        x, y = data.x - data.x.mean(axis=0), data.y - data.y.mean()
        self.x, self.y, self.test_x, self.test_y = x[train], y[train], x[test], y[test]
        self.train = train
        self.test_groups, self.whole = places[test], fit(MEMBER, self.x, self.y)
        if self.whole.train_mse <= 1e-14 * np.var(y) or not np.ptp(self.y):
            raise ValueError(
                f"The features give {data.target} exactly, so all members are the same."
            )
        self.members = sims.Subsampling(MEMBER, self.x, self.y, self.test_x, self.subset)

    def curve(self) -> dict[str, Any]:
        """The errors for m = 2, 3, …, and the largest ensemble against one fit to all the rows."""
        # It draws the m members from the child stream of that name, as ``_generator`` does.
        count, stream = self.settings.members, self.stream.child("curve")
        found = ensemble_curve(self.members, self.test_y, count, rng=stream)
        member, together = found.member_mse, found.ensemble_mse
        whole = (self.test_y - sims.predict(MEMBER, self.x, self.y, self.test_x)) ** 2
        return {"member": member, "ensemble": together, "whole": whole.mean(), "gap": self.gap()}

    def gap(self, without: int | None = None) -> Estimate:
        """The largest ensemble's test MSE less the single fit's, perhaps ``without`` one row."""
        x, y, members, count = self.x, self.y, self.members, self.settings.members
        if without is not None:
            x, y = np.delete(x, without, axis=0), np.delete(y, without)
            members = sims.Subsampling(MEMBER, x, y, self.test_x, self.subset - 1)
        together = members.predictions(self._generator(), count).mean(axis=0)
        whole = sims.predict(MEMBER, x, y, self.test_x)
        return self.mean((self.test_y - together) ** 2 - (self.test_y - whole) ** 2)

    def most_influential(self) -> int:
        """The training row of largest Cook's distance, which goes as e²h/(1 − h)².

        A row of leverage h = 1 is fitted exactly and moves no other row's fit, so it counts as 0.
        """
        leverage, residuals = theory.leverages(MEMBER, self.x), self.y - self.whole.predict(self.x)
        return int(np.argmax(residuals**2 * leverage / np.maximum(1 - leverage, 1e-4) ** 2))

    def by_theory(self) -> Vector:
        """The MSE of the members, their average and the whole fit; the gap; and the ambiguity."""
        predictions = self.refitted(self._generator(), self.settings.members)
        member, together, whole = (
            np.mean((self.test_y - each) ** 2)
            for each in (predictions, predictions.mean(axis=0), self.whole.predict(self.test_x))
        )
        return np.array([member, together, whole, together - whole, theory.ambiguity(predictions)])

    def condition(self) -> float:
        """The condition number of the largest ensemble's fits."""
        subsets = self.members.subsets(self._generator(), self.settings.members)
        return tolerances.subsets_condition(self.x, subsets)

    def refitted(self, rng: Generator, members: int) -> Matrix:
        """What ``self.members.predictions`` gives from the same generator, by ``theory``."""
        subsets = self.members.subsets(rng, members)
        return np.array([fit(MEMBER, self.x[s], self.y[s]).predict(self.test_x) for s in subsets])

    def known_truth(self) -> tuple[Problem, Ensemble]:
        """Fixed subsets, and a truth that bends the real fit so that the members are biased."""
        line, spread, rows = self.whole, self.y.std(), min(len(self.y), FIXED_ROWS)
        problem = Problem(
            lambda x: spread * np.tanh(2 * line.predict(x) / spread),
            FixedDesign(self.x[:rows]),
            Normal(sd=line.residual_sd),
        )
        rng, count = self.stream.child("fixed").generator(), self.settings.fixed_members
        subsets = random_subsets(rng, rows, self.subset * rows // len(self.y), count)
        return problem, Ensemble(MEMBER, np.sort(subsets))

    def _generator(self, members: int | None = None) -> Generator:
        """What draws the subsets of the ensemble of this size, by default the largest."""
        return self.stream.child("curve", members or self.settings.members).generator()

    def mean(self, values: Vector) -> Estimate:
        """The mean over the test rows. Copies are not independent, so its error counts groups."""
        totals = np.bincount(self.test_groups, values - values.mean())
        se = Estimate.mean_of(totals).se * len(totals) / len(values)
        return Estimate.student(values.mean(), se, len(totals) - 1)


def claims_on(
    data: Data, settings: EnsembleSettings, rng: Generator, subset_share: float | None = None
) -> Calls:
    split = Split(data, settings, rng, subset_share)
    sizes = {"train": len(split.y), "test": len(split.test_y), "subset": split.subset}
    words = {"target": data.target, "source": data.source, "grouping": data.grouping}
    yield Measurement("split", sizes | words)
    yield Measurement("splits", _splits, data, split, subset_share)
    curve = Measurement("curve", split.curve)
    yield Identity(
        [*(f"answer/{name}" for name in ANSWER), "ambiguity-identity"],
        Measurement("refitted", split.by_theory),
        Measurement("largest", _largest, curve),
        condition=Measurement("condition", split.condition),
        scale=split.whole.train_mse**0.5 * np.std(data.y),
    )
    names = [f"m={m}/ambiguity" for m in settings.sizes]
    yield Claim(names, Measurement("pilot", _pilot, split), split, check=_check_gains)
    at = split.test_x[:FIXED_POINTS]
    yield tolerances.decomposition_claim("fixed-subsets", *split.known_truth(), at)


def _splits(data: Data, first: Split, subset_share: float | None, rng: Generator) -> dict[str, Any]:
    """The answer's difference on several splits, with and without their most influential row.

    One split's interval takes its fits as given, so it cannot show that a lead is the luck of the
    split, or the work of one row. The ``first`` is the exercise's own.
    """
    gaps = [(first.gap(), first.gap(row := first.most_influential()))]
    for child in rng.spawn(SPLITS - 1):
        # With few rows, or groups of unequal size, a split can leave too little to fit.
        with suppress(ValueError):
            other = Split(data, first.settings, child, subset_share)
            gaps.append((other.gap(), other.gap(other.most_influential())))
    return {"gaps": gaps, "oddity": _oddity(data, first.train[row]) if data.features else ""}


def _oddity(data: Data, row: int) -> str:
    """A clause on the feature in which a row lies the most standard deviations from the mean."""
    column = int(np.argmax(np.abs(data.x[row] - data.x.mean(axis=0)) / data.x.std(axis=0)))
    feature, values = data.features[column], data.x[:, column]
    name, _, label = feature.partition(": ")
    if label and np.isin(values, (0, 1)).all():
        verb, share = "is" if values[row] else "is not", np.mean(values == values[row])
        return f", whose {name} {verb} “{label}” as in {wording.percent(share)} of the rows"
    return f", whose {feature} is {values[row]:g} where the median is {np.median(values):g}"


def _largest(curve: dict[str, Any]) -> list[float]:
    """The numbers of ``Split.by_theory``, as the article takes them from ``sims``."""
    member, together = curve["member"][-1], curve["ensemble"][-1]
    return [member, together, curve["whole"], curve["gap"].value, member - together]


def _pilot(split: Split, rng: Generator) -> dict[str, float]:
    """B, the variance of one member's prediction, and from it the tolerance of the gains.

    Members that were mere noise would obey the law of the gains too, within a tolerance of their
    own making. So a few members that ``theory`` fits put a cap on it.
    """
    members, y = split.members, split.test_y
    groups = (members.predictions(rng, GROUP) for _ in range(PILOT_GROUPS))
    each = [(group.var(axis=0, ddof=1).mean(), errors(group, y)[0]) for group in groups]
    found, error = np.mean(each, axis=0)
    cap = 5 * split.refitted(rng, PILOT_REFITS).var(axis=0, ddof=1).mean()
    return {"variance": found, "error": error, "tolerance": RTOL * min(found, cap)}


def _check_gains(pilot: dict[str, float], split: Split, rng: Stream) -> Check:
    """Check that m members gain B(1 − 1/m) by averaging, with B from other members."""
    members, y, sizes = split.members, split.test_y, split.settings.sizes
    variance, shares = members.variance(), [theory.expected_ambiguity(1, m) for m in sizes]

    def gains(rng: Generator, count: int) -> Matrix:
        """The members of the largest size are dealt into ensembles of each smaller one."""
        drawn = members.ensembles(rng, count, max(sizes))
        dealt = (drawn[:, : max(sizes) // m * m].reshape(count, -1, m, len(y)) for m in sizes)
        return np.transpose([np.subtract(*errors(each, y)).mean(axis=1) for each in dealt])

    check = checks.check_same_mean(
        in_batches(gains, SUBSET_CELLS // (4 * max(sizes) * len(y))),
        independent(lambda rng, count: np.outer(variance(rng, count), shares)),
        atol=pilot["tolerance"],
        rng=rng,
        min_draws=tolerances.FIRST_LOOK,
        max_draws=2**17,
    )
    parts = tuple(replace(part, scale=pilot["variance"]) for part in check.components)
    return replace(check, components=parts)


@cache
def abalone() -> Data:
    import pandas as pd
    from sklego.datasets import load_abalone

    table = load_abalone(as_frame=True)
    x = pd.get_dummies(table.drop(columns="rings"), columns=["sex"], prefix_sep=": ")
    arrays = x.to_numpy(dtype=float), table["rings"].to_numpy(dtype=float)
    return Data(*arrays, "the number of rings", "the Abalone data", features=list(x))


def claims(settings: EnsembleSettings, rng: Generator) -> Calls:
    data, model = abalone(), LeastSquares()
    yield from claims_on(data, settings, rng)
    fits, rows = SubsetFits(model, data.x, data.y), np.arange(len(data.y))
    refitted = [
        fits.predict(block[:, None], data.x[block], without=True).diagonal()
        for block in np.array_split(rows, 16)
    ]
    yield Identity(
        ["abalone/train-mse", "abalone/leave-one-out"],
        [fit(model, data.x, data.y).train_mse, cross_validate(model, data.x, data.y, "loo").mse],
        [
            np.mean((data.y - sims.predict(model, data.x, data.y, data.x)) ** 2),
            np.mean((data.y - np.concatenate(refitted)) ** 2),
        ],
        condition=tolerances.condition(data.x),
    )
    yield Measurement("leverage", theory.leverages(model, data.x).max())


STUDY = wording.study("ensemble", OnAbalone, claims, article)


def study_on(data: Data, subset_share: float | None = None) -> Study:
    """The study on other data. A share of the training rows may stand for the setting `subset`."""
    on_data = partial(claims_on, data, subset_share=subset_share)
    write = partial(wording.typeset, article.ON_ANY_DATA)
    return replace(STUDY, claims=on_data, settings=EnsembleSettings, article=write)
