"""Bagging by real resampling: every member of every fit draws its own rows."""

import copy
import math
from typing import Self

import numpy as np

from bothways.inputs import Array
from bothways.sims.models import FITS, Fits, fit_each
from bothways.sims.sampling import resampled
from bothways.spec import Bagged, UndeterminedFit

RESAMPLE_CELLS = 2**16


class BaggedFits(Fits):
    """The same seed gives the same resamples, so one fit predicts alike at every call."""

    def __init__(self, model: Bagged, x: Array) -> None:
        super().__init__(model, x)
        if math.isinf(model.members):
            raise ValueError(f"sims really draws each resample of {model!r}; give a finite number.")
        self.seed = 0

    def seeded(self, seed: int) -> Self:
        other = copy.copy(self)
        other.seed = seed
        return other

    def predict(self, y: Array, at: Array) -> Array:
        (sets, rows, responses), members = y.shape, self.model.members
        rng, size = np.random.default_rng(self.seed), self.model.size or rows
        total, count = np.zeros((sets * responses, at.shape[1])), sets * responses * members
        step = max(RESAMPLE_CELLS // (size * self.x.shape[2]), 1)
        for start in range(0, count, step):
            fits = np.arange(start, min(start + step, count)) // members
            points = at if len(at) == 1 else at[fits // responses]
            try:
                each = fit_each(self.model.member, *resampled(rng, self.x, y, fits, size), points)
            except UndeterminedFit as error:
                raise UndeterminedFit(f"In a resample of {self.model!r}: {error}") from None
            firsts = np.flatnonzero(np.diff(fits, prepend=-1))
            total[fits[firsts]] += np.add.reduceat(each[..., 0], firsts)
        return total.reshape(sets, responses, -1).mT / members


FITS[Bagged] = BaggedFits
