"""The second half of basis-functions: a given step function and a given spline, piece by piece."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from math import factorial
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from bothways import sims, theory
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.spec import Polynomial, Step
from bothways.spec.inputs import Vector
from bothways.studies.presenting import combination, listed, math, number, polynomial
from bothways.studies.study import Checks, Identity, Settings

DERIVATIVES = {"value": "f", "slope": "f'", "curvature": "f''"}
SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


class Pieces(Settings):
    step_knots: tuple[float, ...] = Field(
        (3, 7), min_length=1, max_length=5, description="of the given step function"
    )
    step_coef: tuple[float, ...] = Field((2, 3, -1), description="its intercept, then its steps")
    spline_knot: float = Field(4, description="of the given spline")
    spline_coef: tuple[float, ...] = Field(
        (3, 1, -2, 3, -4),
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


def exercise(settings: Pieces, checks: Checks) -> Iterator[Block]:
    yield from _step_function(settings, checks)
    knot, (*cubic, bend) = settings.spline_knot, settings.spline_coef
    written = combination([*cubic, bend], ["", "x", "x^2", "x^3", f"(x {-knot:+g})_+^3"])
    left, right = (polynomial(piece) for piece in settings.spline.pieces)
    yield Heading(title="A cubic spline", level=2)
    yield text(
        "Write out {f}, and show that it is a spline. Its pieces are", f=math(f"f(x) = {written}")
    )
    yield Formula(
        tex=rf"f(x) = \begin{{cases}} {left} & x < {number(knot)} \\ "
        rf"{right} & x \ge {number(knot)} \end{{cases}}"
    )
    sides = [np.linspace(knot - 6, knot, 100), np.linspace(knot, knot + 6, 100)]
    yield Figure(
        id="spline",
        caption=f"The spline's two pieces, which meet at {knot:g}.",
        alt=f"A smooth curve made of two cubics that join at x = {knot:g} with no visible seam.",
        panels=[
            Panel(
                x_label="x",
                y_label="f(x)",
                series=[
                    *(
                        Series(role="exact", label=label, x=x, y=settings.spline(x), group=group)
                        for group, (label, x) in enumerate(
                            zip(["Left piece", "Right piece"], sides, strict=True)
                        )
                    ),
                    Series(role="mark", label="Knot", x=[knot]),
                ],
            )
        ],
    )


def _step_function(settings: Pieces, checks: Checks) -> Iterator[Block]:
    knots = [number(knot) for knot in settings.step_knots]
    bins = [
        f"x < {knots[0]}",
        *(rf"{low} \le x < {high}" for low, high in pairwise(knots)),
        rf"x \ge {knots[-1]}",
    ]
    levels = [checks[f"step/level{index}"].exact for index in range(len(bins))]
    written = combination(settings.step_coef, ["", *(f"C_{k}" for k in range(1, len(bins)))])
    yield Heading(title="A step function", level=2)
    yield text(
        "Knots at {knots} cut the line into bins, each with its indicator:",
        knots=listed(settings.step_knots),
    )
    yield Formula(tex=r", \quad ".join(rf"C_{k} = 1\{{{where}\}}" for k, where in enumerate(bins)))
    yield Figure(
        id="indicators",
        caption="The indicators. A filled end belongs to its segment, and an open one does not.",
        alt="Each indicator is 1 on its own bin and 0 on the others.",
        panels=[
            _staircase(settings.step_edges, row.tolist(), f"C{chr(0x2080 + k)}(x)", k)
            for k, row in enumerate(np.eye(len(bins)))
        ],
    )
    yield text(
        """The indicators sum to 1, so a model with an intercept leaves $C_0$ out. In {f}, the
        intercept is the first level and each coefficient is a difference from it, so **the levels
        are {levels}**.""",
        f=math(written),
        levels=listed(levels),
    )
    yield Figure(
        id="step",
        caption=f"The step function with levels {listed(levels)}.",
        alt=f"Flat segments at heights {listed(levels)}, closed on the left and open on the right.",
        panels=[_staircase(settings.step_edges, levels, "f(x)", 0)],
    )


def _staircase(edges: Vector, levels: list[float], label: str, group: int) -> Panel:
    heights = np.array(levels)
    jumps = np.diff(heights) != 0
    return Panel(
        x_label="x",
        y_label=label,
        series=[
            Series(
                role="exact",
                x=np.c_[edges[:-1], edges[1:], edges[1:]].ravel(),
                y=np.c_[heights, heights, heights * np.nan].ravel(),
                group=group,
            ),
            Series(role="closed", x=edges[1:-1][jumps], y=heights[1:][jumps], group=group),
            Series(role="open", x=edges[1:-1][jumps], y=heights[:-1][jumps], group=group),
        ],
    )


def exact_answer(settings: Pieces, checks: Checks) -> Iterator[Block]:
    spline = settings.spline
    limits = [[float(spline.derivative_at(0, order, side)) for side in SIDES] for order in range(4)]
    yield Heading(title="Why it is a spline", level=2)
    yield text(
        r"""A piecewise cubic is a spline when $f$, $f'$ and $f''$ are continuous at every knot. The
        term $c\,(x - \xi)_+^3$ and its first two derivatives vanish at $\xi$, so only $f'''$ can
        jump there, by $6c$."""
    )
    yield Table(
        id="continuity",
        caption=f"The limits at the knot {settings.spline_knot:g}, in exact arithmetic.",
        columns=["Derivative", "From the left", "From the right", "Jump"],
        rows=[
            [math(symbol), left, right, right - left]
            for symbol, (left, right) in zip([*DERIVATIVES.values(), "f'''"], limits, strict=True)
        ],
    )
    failures = theory.continuity_failures(spline)
    yield text(
        "**{answer}** The checks find the same limits by fitting a cubic to samples on each side.",
        answer=f"It is not a spline: {listed(failures)}."
        if failures
        else "It is a cubic spline, whose third derivative jumps by "
        f"{checks['spline/third-derivative-jump'].exact:g}.",
    )
