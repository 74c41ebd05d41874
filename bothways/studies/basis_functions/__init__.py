"""Choosing among polynomials, steps and splines by cross-validation.

The study also writes out a given step function and a given spline, piece by piece.
"""

from fractions import Fraction
from itertools import pairwise
from math import factorial
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import sims, theory
from bothways.analysis.cross_validation import CrossValidation, cross_validate, cross_validate_all
from bothways.analysis.fits import fit
from bothways.inputs import Vector
from bothways.sims import bases
from bothways.spec import Basis, CubicSpline, Polynomial, Step
from bothways.studies import Calls, Identity, Measurement, wording
from bothways.studies.basis_functions import article
from bothways.studies.basis_functions.settings import BasisFunctions, Family
from bothways.studies.tolerances import condition, decomposition_claim, subsets_condition

DERIVATIVES = ("value", "slope", "curvature")


def claims(settings: BasisFunctions, rng: Generator) -> Calls:
    from sklearn.model_selection import KFold  # Slow to import, and no worker needs it.

    x, y = settings.data()
    problem, families = settings.problem(x), []
    folds = KFold(settings.folds, shuffle=True, random_state=settings.fold_seed)
    passed_over: dict[float, Basis] = {}  # The models that lost, by their exact test errors.
    for (key, name), models in _candidates(settings, x).items():
        results = cross_validate_all(models, x, y, folds)
        usable = {i: r for i, r in enumerate(results) if isinstance(r, CrossValidation)}
        if not usable:
            raise ValueError(f"The folds determine no {name.lower()}; raise n.")
        mse, se, errors = np.full((3, len(models)), np.nan)
        for index, result in usable.items():
            mse[index], se[index] = result.mse, result.se
            errors[index] = theory.decompose(problem, models[index], x).error
        size = int(np.nanargmin(mse)) + 1
        best, fitted = usable[size - 1], fit(models[size - 1], x, y)
        passed_over |= {errors[i]: models[i] for i in usable if i != size - 1}
        drawn = fitted.panel().series[-1]
        curve, df = np.array([drawn.x, drawn.y], float), round(fitted.df)
        families.append(Family(key, name, mse, se, errors, size, best.fold_mse, df, curve))
        yield decomposition_claim(f"best-{key}", problem, best.model, x)
        yield from _validation_identities(key, best, x, y, folds)
    # The article names a candidate that is better than all the winners, so that is checked too.
    if passed_over and min(passed_over) < min(f.errors[f.size - 1] for f in families):
        yield decomposition_claim("passed-over", problem, passed_over[min(passed_over)], x)
    yield Measurement("families", families)
    yield from _steps(settings)
    yield from _spline(settings)


def _candidates(settings: BasisFunctions, x: Vector) -> dict[tuple[str, str], list[Basis]]:
    """Each family's models of sizes 1, 2, …, under its names in the checks and in the article."""

    def spaced(most: int) -> list[list[float]]:
        return [np.linspace(x.min(), x.max(), k + 2)[1:-1].tolist() for k in range(1, most + 1)]

    return {
        ("polynomial", "Polynomial"): [Polynomial(d) for d in range(1, settings.max_degree + 1)],
        ("steps", "Step function"): list(map(Step, spaced(settings.max_step_knots))),
        ("cubic-spline", "Cubic spline"): list(map(CubicSpline, spaced(settings.max_spline_knots))),
    }


def _validation_identities(
    key: str, best: CrossValidation, x: Vector, y: Vector, folds: Any
) -> Calls:
    """A winner's leave-one-out and cross-validated errors, each by ``theory`` and by ``sims``."""
    model, stack, splits = best.model, x[None, :, None], list(folds.split(x))
    features = bases.well_conditioned(model, stack)(stack)[0].T
    # A residual has the rounding of the response, and of the place of x within its range.
    scale = (np.abs(y).max() + np.ptp(y) * np.abs(x).max() / np.ptp(x)) * best.mse**0.5
    yield Identity(
        f"best-{key}/leave-one-out",
        cross_validate(model, x, y, folds="loo").mse,
        Measurement(f"{key}-left-out", _leave_one_out_by_refits, model, x, y),
        condition=condition(features) / (1 - theory.leverages(model, x).max()),
        scale=scale,
    )
    # ``fit`` solves by ``theory``, and ``best.mse`` came from the fits of ``sims``.
    missed = [y[test] - fit(model, x[rows], y[rows]).predict(x[test]) for rows, test in splits]
    yield Identity(
        f"best-{key}/cross-validation",
        float(np.mean(np.concatenate(missed) ** 2)),
        best.mse,
        condition=subsets_condition(features, (rows for rows, _ in splits)),
        scale=scale,
    )


def _leave_one_out_by_refits(model: Basis, x: Vector, y: Vector) -> float:
    residuals = sims.draws.leave_one_out_residuals(model, x[None, :, None], y[None, :, None])
    return float(np.mean(residuals**2))


def _steps(settings: BasisFunctions) -> Calls:
    """The levels by formula, and by a fit to two samples in each bin of the function as written."""
    edges, (level, *steps) = settings.step_edges, settings.step_coef
    x = np.r_[edges[:-1], (edges[:-1] + edges[1:]) / 2]
    indicators = np.transpose([(low <= x) & (x < high) for low, high in pairwise(edges[1:])])
    levels = np.array(theory.step_levels(settings.step_coef), dtype=float)
    yield Identity(
        [f"step/level{index}" for index in range(len(edges) - 1)],
        levels,
        sims.predict(Step(settings.step_knots), x, level + indicators @ steps, edges[:-1]),
        scale=np.abs(settings.step_coef).sum(),
    )
    # The article draws the indicator of each bin, and then the function itself.
    named = {f"C{'₀₁₂₃₄₅'[k]}(x)": row for k, row in enumerate(np.eye(len(levels)))}
    panels = []
    for name, heights in {**named, "f(x)": levels}.items():
        panel = theory.Piecewise(edges[1:-1], heights[:, None]).panel((edges[0], edges[-1]))
        panels.append(panel.model_copy(update={"y_label": name}))
    yield Measurement("staircases", panels)


def _spline(settings: BasisFunctions) -> Calls:
    """The derivatives at the knot in exact arithmetic, and by a fit to samples on each side."""
    knot, *coef = (Fraction(str(value)) for value in (settings.spline_knot, *settings.spline_coef))
    spline = theory.spline_pieces(coef, [knot], 3)
    left = np.array([spline.derivative_at(0, order, "left") for order in range(4)])
    right = np.array([spline.derivative_at(0, order, "right") for order in range(4)])
    found = {
        "pieces": [np.array(piece, float) for piece in spline.pieces],
        "limits": np.array([left, right, right - left], float).T,
        "failures": [str(failure) for failure in theory.continuity_failures(spline)],
    }
    yield Measurement("spline", found)
    below, above = (_fitted_derivatives(settings, side * np.arange(4.0)) for side in (-1, 1))
    # The samples lie within 3 of the knot, so this bounds the sum of their terms' sizes.
    size = np.polyval(np.abs(settings.spline_coef[3::-1]), abs(settings.spline_knot) + 3)
    size += 3**3 * abs(settings.spline_coef[4])
    # Each side's formula is set against the fit to the other side, which is what continuity means.
    names = [f"spline/{name}-at-knot{end}" for end in ("", "-from-right") for name in DERIVATIVES]
    yield Identity(
        [*names, "spline/third-derivative-jump"],
        np.array([*left[:3], *right[:3], right[3] - left[3]], float),
        [*above[:3], *below[:3], above[3] - below[3]],
        condition=np.linalg.cond(np.vander(np.arange(4.0))),
        scale=size,
    )


def _fitted_derivatives(settings: BasisFunctions, past: Vector) -> Vector:
    """Derivatives 0 to 3 at the knot, of the cubic through samples that lie so far ``past`` it."""
    *cubic, bend = settings.spline_coef
    y = np.polyval(cubic[::-1], settings.spline_knot + past) + bend * np.maximum(past, 0) ** 3
    taylor = sims.draws.fitted_coefficients(Polynomial(3), past[None, :, None], y[None, :, None])
    return taylor.ravel() * [factorial(order) for order in range(4)]


STUDY = wording.study("basis-functions", BasisFunctions, claims, article)
