"""One split of some data into training and test rows, and the ensembles fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import sims, theory
from bothways.analysis.fits import fit
from bothways.results import Estimate
from bothways.runner import Stream
from bothways.sims.ensembles import errors
from bothways.sims.sampling import random_subsets
from bothways.spec import Ensemble, FixedDesign, Normal, Problem, Ridge
from bothways.spec.inputs import Indices, Matrix, Vector
from bothways.studies.ensemble.settings import FIXED_ROWS, EnsembleSettings
from bothways.studies.tolerances import subsets_condition

MEMBER = Ridge(0)
"""Least squares of smallest norm, which also fits a subset that lacks one of the categories."""


@dataclass(frozen=True)
class Data:
    """Numeric features and a response, and how to name them.

    Rows of one group stay on one side of a split, and the sentence ``grouping`` says why.
    """

    x: Matrix
    y: Vector
    target: str
    source: str
    groups: Indices | None = None
    grouping: str = ""
    features: Sequence[str] = ()


class Averaging:
    """``sims`` fits the members. The methods that say so refit the same subsets by ``theory``."""

    def __init__(
        self, data: Data, settings: EnsembleSettings, rng: Generator, subset_share: float | None
    ) -> None:
        self.settings, self.stream = settings, Stream.of(rng)
        labels = np.arange(len(data.y)) if data.groups is None else data.groups
        distinct, groups = np.unique(labels, return_inverse=True)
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
        rows = []
        for m in range(2, self.settings.members + 1):
            predictions = self.members.predictions(self._generator(m), m)
            rows.append(errors(predictions, self.test_y))
        member, together = np.transpose(rows)
        whole = (self.test_y - sims.predict(MEMBER, self.x, self.y, self.test_x)) ** 2
        return {"member": member, "ensemble": together, "whole": whole.mean(), "gap": self.gap()}

    def gap(self, without: int | None = None) -> Estimate:
        """The largest ensemble's test MSE less the single fit's, perhaps ``without`` one row."""
        x, y, members, count = self.x, self.y, self.members, self.settings.members
        if without is not None:
            x, y = np.delete(x, without, axis=0), np.delete(y, without)
            members = sims.Subsampling(MEMBER, x, y, self.test_x, self.subset - 1)
        together = members.predictions(self._generator(count), count).mean(axis=0)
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
        predictions = self.refitted(self._generator(self.settings.members), self.settings.members)
        member, together, whole = (
            np.mean((self.test_y - each) ** 2)
            for each in (predictions, predictions.mean(axis=0), self.whole.predict(self.test_x))
        )
        return np.array([member, together, whole, together - whole, theory.ambiguity(predictions)])

    def condition(self) -> float:
        """Of the largest ensemble's fits."""
        count = self.settings.members
        return subsets_condition(self.x, self.members.subsets(self._generator(count), count))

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

    def _generator(self, members: int) -> Generator:
        return self.stream.child("curve", members).generator()

    def mean(self, values: Vector) -> Estimate:
        """The mean over the test rows. Copies are not independent, so its error counts groups."""
        totals = np.bincount(self.test_groups, values - values.mean())
        se = Estimate.mean_of(totals).se * len(totals) / len(values)
        return Estimate.student(values.mean(), se, len(totals) - 1)
