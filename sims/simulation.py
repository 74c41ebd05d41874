"""A problem and a model: drawing a batch of training sets, and fitting each one.

Responses are shaped (sets, rows, responses). On a random design each fit has a set of its own. On a
fixed design there is one set, whose factorisation serves all the responses. Either way a *fit* is
one response of one set, and ``by_fit`` lays the fits side by side.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.folds import Fold, require_renumberable
from bothways.inputs import Array, Indices, Matrix, Vector, as_matrix
from bothways.sims import sampling
from bothways.sims.estimators import Refitter
from bothways.sims.models import WORK_CELLS, fit_each, prepare
from bothways.sims.solvers import mT
from bothways.spec import FixedDesign, Model, Problem, RandomDesign, UndeterminedFit, is_smoother
from bothways.spec.problems import MAJORITY, Loss, require_problem

BATCH_CELLS = 2**16
"""A batch of about this many values stays in the processor's cache."""

TEST_POINTS = 32
"""Fresh test inputs for each group of fits, where they come from a random design."""


@dataclass(frozen=True)
class FirstFeatures:
    """A model that sees only the first ``count`` features. The truth still sees them all."""

    model: Any
    count: int


class Simulation:
    """Draws training sets and fits them. The draws do not depend on the model.

    ``rows`` fits on that many leading rows of each set, so that sizes share their draws too.
    Under zero-one ``loss`` a prediction is a class, 0 or 1, so its squared error is that loss.
    """

    def __init__(
        self, problem: Problem, model: Any, rows: int | None = None, loss: Loss = "squared"
    ) -> None:
        design = require_problem(problem).design
        problem.require_loss(loss)
        seen = model if isinstance(model, FirstFeatures) else FirstFeatures(model, design.p)
        model, self.columns = seen.model, seen.count
        self.problem, self.model, self.loss = problem, model, loss
        rows = design.n if rows is None else rows
        self.rows = inputs.whole("train_size", rows, least=1, most=design.n)
        self.fixed = isinstance(design, FixedDesign)
        self.refitter = None if isinstance(model, Model) else Refitter(model)
        self.fits = None
        if isinstance(design, FixedDesign) and isinstance(model, Model):
            self.fits = prepare(model, as_matrix(design.x)[None, : self.rows, : self.columns])

    def batch_size(self, at: Matrix | RandomDesign | None = None) -> int:
        """How many training sets to draw at once: 128 or more, if memory allows."""
        design = self.problem.design
        cells = design.n * (1 if self.fixed else design.p)
        if at is not None:
            cells += len(at) if isinstance(at, np.ndarray) else TEST_POINTS * design.p
        return max(BATCH_CELLS // cells, min(128, WORK_CELLS // cells), 1)

    def training_sets(self, rng: Generator, sets: int, responses: int = 1) -> tuple[Array, Array]:
        """Inputs (sets, n, p) and responses (sets, n, responses).

        A fixed design gives one stack of inputs with all the responses: (1, n, sets × responses).
        """
        x = sampling.training_inputs(self.problem.design, rng, sets)
        y = sampling.responses(self.problem, x, rng, responses * (sets if self.fixed else 1))
        return x[:, : self.rows], y[:, : self.rows]

    def predict(self, rng: Generator, x: Array, y: Array, at: Array) -> Array:
        """Fit every response and predict at ``at``: (sets, points, responses)."""
        x, at = x[..., : self.columns], at[..., : self.columns]
        # Drawn for every model, so that later draws are the same for all.
        seed = int(rng.integers(2**63))
        if self.refitter is not None:
            fit = partial(self.refitter.fit_predict, rng=np.random.default_rng(seed))
            predictions = self._refit_each(x, y, at, fit)
        elif self.fits is None:
            predictions = fit_each(self.model, x, y, at, seed)
        else:
            predictions = self.fits.seeded(seed).predict(y, at)
        return predictions if self.loss == "squared" else 1.0 * (predictions > MAJORITY)

    def on_rows(self, rows: Indices | None, among: int = 1) -> Self:
        """A copy that predicts from these rows of each training set, or with None from any.

        It keeps a fixed design's factorisation if ``among`` of them would fit in memory.
        """
        other = copy.copy(self)
        other.fits = None
        if self.fits is not None and rows is not None:
            x = self.fits.x[:, rows]
            if among * len(rows) * self.fits.width(self.model, *x.shape[1:]) <= WORK_CELLS:
                other.fits = prepare(self.model, x)
        return other

    def coefficients(self, rng: Generator, x: Array, y: Array, intercept: bool = True) -> Array:
        """(sets, coefficients, responses), with any ``intercept`` first, or else left out."""
        if (refitter := self.refitter) is None:
            coef = (self.fits or prepare(self.model, x)).coefficients(y)
            return coef if intercept else coef[:, self.model.intercept :]

        def of_one_fit(rows: Array, response: Array, _: Array) -> Array:
            with refitter.fitted(rows, response, rng) as fitted:
                return _coefficients_of(fitted, intercept)

        return self._refit_each(x, y, x, of_one_fit)

    def test(
        self, rng: Generator, groups: int, size: int, at: Matrix | RandomDesign
    ) -> tuple[Matrix, Matrix]:
        """Make ``groups`` groups of ``size`` fits. Those of a group share any random test inputs.

        Gives each prediction less the truth, and the error of a fresh response: (points, fits).
        """
        x, y = self.training_sets(rng, groups * size)
        if isinstance(at, np.ndarray):
            points = at[None]
        else:
            points = sampling.random_rows(at, rng, groups, TEST_POINTS)
            if self.fixed:
                y = y.reshape(-1, groups, size).swapaxes(0, 1)
            else:
                points = points.repeat(size, axis=0)
        miss = self.predict(rng, x, y, points)
        miss -= self.problem.mean(points)[..., None]
        noise = sampling.fresh_errors(self.problem, points, rng, miss.shape)
        return by_fit(miss), by_fit(noise)

    def _refit_each(self, x: Array, y: Array, at: Array, fit: Callable[..., Array]) -> Array:
        # A user's smoother sees x as its weights() does; scikit-learn always wants columns.
        shape = (
            () if is_smoother(self.model) and len(self.problem.design.shape) == 1 else x.shape[2:]
        )
        results = []
        for stack, column in np.ndindex(len(y), y.shape[2]):
            rows, points = (part[stack % len(part)].reshape(-1, *shape) for part in (x, at))
            results.append(fit(rows, y[stack, :, column], points))
        return mT(np.reshape(results, (len(y), y.shape[2], -1)))


class FoldFits:
    """Models on the training rows of each fold. A fixed design's factorisations are kept.

    ``wholes`` simulates each model on all the rows, and ``parts`` on those of each fold.
    """

    def __init__(self, problem: Problem, models: Sequence[Any], folds: list[Fold]) -> None:
        self.folds, self.sizes = folds, np.array([len(fold.test) for fold in folds])
        for model in models:
            require_renumberable(model)
        self.wholes = [Simulation(problem, model) for model in models]
        try:
            self.parts = [[w.on_rows(f.train, len(folds)) for w in self.wholes] for f in folds]
        except UndeterminedFit as error:
            raise UndeterminedFit(f"In a training fold: {error}") from None

    def errors(self, rng: Generator, x: Array, y: Array) -> Array:
        """Each fold's mean squared error: (training sets, models, folds)."""
        errors = np.empty((len(self.folds), len(self.wholes), len(y) * y.shape[2]))
        for (train, test), parts, found in zip(self.folds, self.parts, errors, strict=True):
            seen, at = (x.take(train, axis=1), y.take(train, axis=1)), x.take(test, axis=1)
            for index, part in enumerate(parts):
                found[index] = mean_square(part.predict(rng, *seen, at) - y.take(test, axis=1))
        return errors.T

    def pooled(self, errors: Array) -> Array:
        """The mean over all the held-out rows."""
        return errors @ self.sizes / self.sizes.sum()

    def standard_errors(self, errors: Array) -> Array:
        """The customary one. Testing a row again brings no new data, so it counts once."""
        tested = len(np.unique(np.concatenate([fold.test for fold in self.folds])))
        spare = len(self.folds) * tested / self.sizes.sum() - 1
        spread = self.pooled((errors - self.pooled(errors)[..., None]) ** 2)
        return np.sqrt(spread / spare) if spare > 0 else spread * np.nan


def _coefficients_of(fitted: Any, intercept: bool) -> Array:
    """The coefficients of a linear estimator, or of a pipeline's last step or a search's winner."""
    while hasattr(fitted, "steps") or hasattr(fitted, "best_estimator_"):
        fitted = fitted[-1] if hasattr(fitted, "steps") else fitted.best_estimator_
    if not hasattr(fitted, "coef_"):
        raise TypeError(f"{type(fitted).__name__} has no coefficients: its fit sets no coef_.")
    has_intercept = getattr(fitted, "fit_intercept", True) and hasattr(fitted, "intercept_")
    level = np.ravel(fitted.intercept_) if intercept and has_intercept else np.empty(0)
    return inputs.finite("coef_", np.r_[level, np.ravel(fitted.coef_)])


def by_fit(values: Array) -> Matrix:
    """(sets, points, responses) as (points, fits), with the fits of a set side by side."""
    return values.swapaxes(0, 1).reshape(values.shape[1], -1)


def mean_square(errors: Array) -> Vector:
    """For each fit, the mean over the rows of (sets, rows, responses)."""
    return np.einsum("snr,snr->sr", errors, errors).ravel() / errors.shape[1]
