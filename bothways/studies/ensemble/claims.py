"""What ensemble claims and measures."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import checks, sims, theory
from bothways.analysis.cross_validation import cross_validate
from bothways.analysis.fits import fit
from bothways.results import Check
from bothways.runner import Stream
from bothways.sims.draws import GROUP, in_batches
from bothways.sims.ensembles import SUBSET_CELLS, errors
from bothways.sims.subsets import SubsetFits
from bothways.spec import LeastSquares
from bothways.spec.inputs import Matrix
from bothways.studies.ensemble.averaging import Averaging, Data
from bothways.studies.ensemble.settings import FIXED_POINTS, RTOL, EnsembleSettings
from bothways.studies.study import Claim, Identity, Measurement
from bothways.studies.tolerances import FIRST_LOOK, condition, decomposition_claim

PILOT_DRAWS, REFITS, SPLITS = 256, 32, 12
ANSWER = ("member-mse", "ensemble-mse", "whole-mse", "ensemble-less-whole")


def claims_on(
    data: Data, settings: EnsembleSettings, rng: Generator, subset_share: float | None = None
) -> Iterator[Claim | Measurement]:
    averaging = Averaging(data, settings, rng, subset_share)
    yield Measurement(
        "split",
        {
            "target": data.target,
            "source": data.source,
            "train": len(averaging.y),
            "test": len(averaging.test_y),
            "subset": averaging.subset,
            "grouping": data.grouping,
        },
    )
    yield Measurement("splits", _splits, data, averaging, subset_share)
    curve = Measurement("curve", averaging.curve)
    yield Identity(
        [*(f"answer/{name}" for name in ANSWER), "ambiguity-identity"],
        Measurement("refitted", averaging.by_theory),
        Measurement("largest", _largest, curve),
        condition=Measurement("condition", averaging.condition),
        scale=averaging.whole.train_mse**0.5 * np.std(data.y),
    )
    yield Claim(
        [f"m={m}/ambiguity" for m in settings.sizes],
        Measurement("pilot", _pilot, averaging),
        averaging,
        check=_check_gains,
    )
    yield decomposition_claim(
        "fixed-subsets", *averaging.known_truth(), averaging.test_x[:FIXED_POINTS]
    )


def _splits(
    data: Data, first: Averaging, subset_share: float | None, rng: Generator
) -> dict[str, Any]:
    """The answer's difference on several splits, with and without their most influential row.

    One split's interval takes its fits as given, so it cannot show that a lead is the luck of the
    split, or the work of one row. The ``first`` is the exercise's own.
    """
    gaps = [(first.gap(), first.gap(row := first.most_influential()))]
    for child in rng.spawn(SPLITS - 1):
        # With few rows, or groups of unequal size, a split can leave too little to fit.
        with suppress(ValueError):
            other = Averaging(data, first.settings, child, subset_share)
            gaps.append((other.gap(), other.gap(other.most_influential())))
    oddity = ""
    if data.features:
        column = int(np.argmax(np.abs(first.x[row]) / data.x.std(axis=0)))
        value, median = data.x[first.train[row], column], np.median(data.x[:, column])
        oddity = f", whose {data.features[column]} is {value:g} where the median is {median:g}"
    return {"gaps": gaps, "oddity": oddity}


def _largest(curve: dict[str, Any]) -> list[float]:
    member, together = curve["member"][-1], curve["ensemble"][-1]
    return [member, together, curve["whole"], curve["gap"].value, member - together]


def _pilot(averaging: Averaging, rng: Generator) -> dict[str, float]:
    """B, the variance of one member's prediction, and from it the tolerance of the gains.

    Members that were mere noise would obey the law of the gains too, within a tolerance of their
    own making. So a few members that ``theory`` fits put a cap on it.
    """
    members, y = averaging.members, averaging.test_y
    groups = (members.predictions(rng, GROUP) for _ in range(PILOT_DRAWS))
    found, error = np.mean(
        [(g.var(axis=0, ddof=1).mean(), errors(g, y)[0]) for g in groups], axis=0
    )
    cap = 5 * averaging.refitted(rng, REFITS).var(axis=0, ddof=1).mean()
    return {"variance": found, "error": error, "tolerance": RTOL * min(found, cap)}


def _check_gains(pilot: dict[str, float], averaging: Averaging, rng: Stream) -> Check:
    members, y, sizes = averaging.members, averaging.test_y, averaging.settings.sizes
    variance, shares = members.variance(), [theory.expected_ambiguity(1, m) for m in sizes]

    def gains(rng: Generator, count: int) -> Matrix:
        """The members of the largest size are dealt into ensembles of each smaller one."""
        drawn = members.ensembles(rng, count, max(sizes))
        dealt = (drawn[:, : max(sizes) // m * m].reshape(count, -1, m, len(y)) for m in sizes)
        return np.transpose([np.subtract(*errors(each, y)).mean(axis=1) for each in dealt])

    check = checks.check_same_mean(
        in_batches(gains, SUBSET_CELLS // (4 * max(sizes) * len(y))),
        lambda rng, count: np.outer(variance(rng, count), shares),
        atol=pilot["tolerance"],
        rng=rng,
        min_draws=FIRST_LOOK,
        max_draws=2**17,
    )
    parts = tuple(replace(part, scale=pilot["variance"]) for part in check.components)
    return replace(check, components=parts)


@cache
def abalone() -> Data:
    import pandas as pd
    from sklego.datasets import load_abalone

    table = load_abalone(as_frame=True)
    x = pd.get_dummies(table.drop(columns="rings"), columns=["sex"])
    arrays = x.to_numpy(dtype=float), table["rings"].to_numpy(dtype=float)
    return Data(*arrays, "the number of rings", "the Abalone data", features=list(x))


def claims(settings: EnsembleSettings, rng: Generator) -> Iterator[Claim | Measurement]:
    data, model = abalone(), LeastSquares()
    yield from claims_on(data, settings, rng)
    fits, rows = SubsetFits(model, data.x, data.y), np.arange(len(data.y))
    refitted = [
        fits.predict_without(block[:, None], data.x[block]).diagonal()
        for block in np.array_split(rows, 16)
    ]
    yield Identity(
        ["abalone/train-mse", "abalone/leave-one-out"],
        [fit(model, data.x, data.y).train_mse, cross_validate(model, data.x, data.y, "loo").mse],
        [
            np.mean((data.y - sims.predict(model, data.x, data.y, data.x)) ** 2),
            np.mean((data.y - np.concatenate(refitted)) ** 2),
        ],
        condition=condition(data.x),
    )
    yield Measurement("leverage", theory.leverages(model, data.x).max())
