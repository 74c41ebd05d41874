"""What averaging least-squares fits to random subsets gains, on Abalone or on a user's data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from pydantic import Field

from bothways import sims, theory
from bothways.agreement import difference_draws
from bothways.analysis.cross_validation import cross_validate
from bothways.analysis.fits import fit
from bothways.runner import Stream
from bothways.sims.ensembles import errors
from bothways.sims.sampling import random_subsets
from bothways.sims.subsets import SubsetFits
from bothways.spec import Ensemble, FixedDesign, LeastSquares, Normal, Problem, Ridge
from bothways.spec.inputs import Matrix, Vector
from bothways.studies.study import Claim, Identity, Settings
from bothways.studies.tolerances import COSTLY, condition, decomposition_claim

MEMBER = Ridge(0)
"""Least squares of smallest norm, which also fits a subset that lacks one of the categories."""

RTOL = 0.05
PILOT_DRAWS = 256
FIXED_ROWS, FIXED_POINTS = 5000, 100
"""The most training and test rows for the known truth, whose every draw refits them all."""


class EnsembleSettings(Settings):
    test_share: float = Field(default=0.15, gt=0, lt=1, description="of the rows, held out")
    subset: int = Field(default=3000, ge=2, description="training rows for each member")
    members: int = Field(default=100, ge=2, le=500, description="in the largest ensemble")
    checked: tuple[int, ...] = Field(
        default=(2, 5, 10),
        min_length=1,
        max_length=10,
        description="sizes whose mean gain is checked",
    )
    fixed_members: int = Field(
        default=5, ge=1, le=100, description="where the subsets are held fixed"
    )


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
        # No error depends on the level of y, and a large one would swamp them in rounding.
        y = data.y - data.y.mean()
        self.x, self.y, self.test_x, self.test_y = data.x[train], y[train], data.x[test], y[test]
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
        spread = self.y.std()
        rng, count = self.stream.child("fixed").generator(), self.settings.fixed_members
        rows = min(len(self.y), FIXED_ROWS)
        problem = Problem(
            lambda x: spread * np.tanh(2 * line.predict(x) / spread),
            FixedDesign(self.x[:rows]),
            Normal(sd=line.residual_sd),
        )
        subsets = random_subsets(rng, rows, self.settings.subset * rows // len(self.y), count)
        return problem, Ensemble(MEMBER, np.sort(subsets))


def claims_on(data: Data, settings: EnsembleSettings, rng: Generator) -> Iterator[Claim | Identity]:
    experiment = Experiment(data, settings, rng)
    member, together, spread = experiment.curve()
    worst = np.abs(member - together - spread).argmax()
    yield Identity(
        "ambiguity-identity", spread[worst], (member - together)[worst], scale=member[worst]
    )

    variance = experiment.members.variance()
    pilot = float(variance(experiment.stream.child("pilot").generator(), PILOT_DRAWS).mean())
    if pilot <= 1e-16 * np.var(data.y) or not np.ptp(data.y):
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
        atol=RTOL * pilot,
        scale=pilot,
        min_draws=COSTLY,
        max_draws=2**17,
    )
    yield decomposition_claim(
        "fixed-subsets", *experiment.known_truth(), experiment.test_x[:FIXED_POINTS]
    )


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
