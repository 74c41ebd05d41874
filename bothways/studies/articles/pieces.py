"""The part of the article on basis-functions about a given step function and spline."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from bothways import theory
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text
from bothways.spec.inputs import Vector
from bothways.studies.articles.presenting import (
    combination,
    listed,
    math,
    number,
    polynomial,
    signed,
)
from bothways.studies.pieces import DERIVATIVES, SIDES, Pieces
from bothways.studies.study import Checks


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
        f"{signed(checks['spline/third-derivative-jump'].exact)}.",
    )
