"""The second half of basis-functions: a given step function and a given spline, piece by piece."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from math import factorial
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from bothways import sims, theory
from bothways.spec import Polynomial, Step
from bothways.spec.inputs import Vector
from bothways.studies.study import Identity, Settings

DERIVATIVES = {"value": "f", "slope": "f'", "curvature": "f''"}
SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


class Pieces(Settings):
    step_knots: tuple[float, ...] = Field(
        default=(3, 7), min_length=1, max_length=5, description="of the given step function"
    )
    step_coef: tuple[float, ...] = Field(
        default=(2, 3, -1), description="its intercept, then its steps"
    )
    spline_knot: float = Field(default=4, description="of the given spline")
    spline_coef: tuple[float, ...] = Field(
        default=(3, 1, -2, 3, -4),
        min_length=5,
        max_length=5,
        description="its cubic, constant first, then the factor of (x − knot)³₊",
    )

    @model_validator(mode="after")
    def _matched(self) -> "Pieces":
        if any(left >= right for left, right in pairwise(self.step_knots)):
            raise ValueError("step_knots must increase")
        if len(self.step_coef) != len(self.step_knots) + 1:
            raise ValueError("step_coef needs one more value than step_knots")
        return self

    @property
    def spline(self) -> theory.Piecewise:
        coef = [Fraction(str(value)) for value in self.spline_coef]
        return theory.spline_pieces(coef, [Fraction(str(self.spline_knot))], 3)

    @property
    def step_edges(self) -> Vector:
        """The knots, with an outer end on each side to draw to."""
        margin = max(np.ptp(self.step_knots) * 0.75, 1)
        return np.r_[self.step_knots[0] - margin, self.step_knots, self.step_knots[-1] + margin]


def claims(settings: Pieces) -> Iterator[Identity]:
    """The other way is to sample each function as it is written, and fit the samples."""
    edges, (level, *steps) = settings.step_edges, settings.step_coef
    x = np.r_[edges[:-1], (edges[:-1] + edges[1:]) / 2]
    y = level + sum(
        c * ((a <= x) & (x < b)) for c, (a, b) in zip(steps, pairwise(edges[1:]), strict=True)
    )
    yield Identity(
        [f"step/level{index}" for index in range(len(edges) - 1)],
        np.array(theory.step_levels(settings.step_coef), dtype=float),
        sims.predict(Step(settings.step_knots), x, y, edges[:-1]),
        scale=np.abs(settings.step_coef).sum(),
    )

    exact = {
        side: [settings.spline.derivative_at(0, order, side) for order in range(4)]
        for side in SIDES
    }
    found = {side: _fitted_derivatives(settings, side) for side in SIDES}
    size = np.polyval(np.abs(settings.spline_coef[3::-1]), abs(settings.spline_knot) + 3)
    size += 27 * abs(settings.spline_coef[4])
    # Each side's formula is set against the fit to the other side, which is what continuity means.
    yield Identity(
        [f"spline/{name}-at-knot{end}" for end in ("", "-from-right") for name in DERIVATIVES]
        + ["spline/third-derivative-jump"],
        np.array(
            [*exact["left"][:3], *exact["right"][:3], exact["right"][3] - exact["left"][3]], float
        ),
        [*found["right"][:3], *found["left"][:3], found["right"][3] - found["left"][3]],
        condition=np.linalg.cond(np.vander(np.arange(4.0))),
        scale=size,
    )


def _fitted_derivatives(settings: Pieces, side: str) -> Vector:
    past = np.arange(4.0) * (1 if side == "right" else -1)
    *cubic, bend = settings.spline_coef
    y = np.polyval(cubic[::-1], settings.spline_knot + past) + bend * np.maximum(past, 0) ** 3
    taylor = sims.draws.fitted_coefficients(Polynomial(3), past[None, :, None], y[None, :, None])
    return taylor.ravel() * [factorial(order) for order in range(4)]
