"""Drawing checks: each interval against its tolerance, on one common scale."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bothways.reports.frames import GREY, dress
from bothways.reports.lettering import lettered, literally
from bothways.reports.panels import COLOURS, upright
from bothways.reports.verdicts import WORST_FIRST
from bothways.results.checks import Verdict
from bothways.results.document import CheckRecord

MAX_NAMED = 20
"""Up to this many checks have a named row each. More are grouped, in at most as many groups."""

LOOKS: dict[str, tuple[str, str]] = {
    Verdict.VERIFIED: (COLOURS[2], "o"),
    Verdict.INCONCLUSIVE: (COLOURS[4], "D"),
    Verdict.REFUTED: (COLOURS[1], "s"),
}


def height_for(checks: Sequence[CheckRecord]) -> float:
    """The inches that a figure of ``checks`` needs."""
    lines = sum(_label(name).count("\n") + 1 for name in _groups(checks))
    return 1.0 + max(0.21 * lines, 3.2 if len(checks) > MAX_NAMED else 0.4)


def draw_intervals(axes: Axes, checks: Sequence[CheckRecord]) -> dict[str, Any]:
    """Draw ``checks``, and return the keys of their legend."""
    groups = _groups(checks)
    # Heights grow more slowly than counts, so that a large study does not crowd out the rest.
    edges = np.cumsum([0, *(2 + math.sqrt(len(group)) for group in groups.values())])
    rows = np.concatenate(
        [
            np.linspace(top + 0.3, bottom - 0.3, len(group) + 2)[1:-1]
            for top, bottom, group in zip(edges, edges[1:], groups.values(), strict=False)
        ]
    )
    ordered = [check for group in groups.values() for check in group]
    scaled = np.array([_in_tolerances(check) for check in ordered])
    reach = float(np.clip(1.1 * np.abs(scaled).max(), 1.25, 3))
    low, estimate, high = scaled.clip(-reach, reach).T
    weight = float(np.interp(len(checks), [MAX_NAMED, 150, 400], [1.6, 0.9, 0.5]))

    entries: dict[str, Any] = {}
    for verdict in WORST_FIRST:
        chosen = np.array([check.verdict is verdict for check in ordered])
        if chosen.any():
            colour, marker = LOOKS[verdict]
            width = weight if verdict is Verdict.VERIFIED else 1.6
            look: dict[str, Any] = {"color": colour, "zorder": 5 - len(entries), "clip_on": False}
            bars = upright(rows[chosen], low[chosen], high[chosen])[::-1]
            axes.plot(*bars, lw=width, alpha=0.75, solid_capstyle="butt", **look)
            beyond = chosen & (np.abs(estimate) == reach)
            for side, arrow in ((estimate < 0, "<"), (estimate > 0, ">")):
                if (beyond & side).any():
                    axes.plot(estimate[beyond & side], rows[beyond & side], arrow, **look)
            within = chosen & ~beyond
            axes.plot(estimate[within], rows[within], marker, ms=1.2 + 2.6 * width, mew=0, **look)
            entries[verdict] = Line2D([], [], color=colour, marker=marker, ms=5)
    entries["tolerance"] = axes.axvspan(-1, 1, color=GREY, alpha=0.16, lw=0)
    axes.axvline(0, color=GREY, lw=0.7)
    axes.hlines(edges[1:-1], -reach, reach, color=axes.get_facecolor(), lw=1.5)
    axes.update_datalim([(0, 0), (0, edges[-1])])
    axes.set(xlim=(-reach, reach), ymargin=0)
    axes.yaxis.set_inverted(True)
    axes.set_yticks((edges[:-1] + edges[1:]) / 2, list(map(_label, groups)), **literally(*groups))
    dress(axes, "Distance from the claim, in tolerances", "", "")
    axes.grid(False)
    axes.tick_params(axis="y", length=0, pad=8)
    axes.spines["left"].set_visible(False)
    return entries


def _groups(checks: Sequence[CheckRecord]) -> dict[str, list[CheckRecord]]:
    """The checks by name if they are few, or else by study, or by a test's file."""
    groups = defaultdict(list)
    for check in checks:
        study = check.id.partition("::" if "::" in check.id else "/")[0]
        groups[check.id if len(checks) <= MAX_NAMED else study].append(check)
    return groups if len(groups) <= MAX_NAMED else {"all checks": list(checks)}


def _label(name: str) -> str:
    """The end of a long name, which is what tells it from its neighbours."""
    name = name.partition("::")[2] or name
    return lettered(name if len(name) <= 48 else f"…{name[-47:]}", 24)


def _in_tolerances(check: CheckRecord) -> list[float]:
    """How far the interval's ends and the estimate are past what is claimed, in tolerances."""
    # One impossible draw refutes, whatever the rest say, and leaves no interval.
    unbounded = check.low is None and check.high is None
    if (unbounded or math.isnan(check.estimate)) and check.verdict is Verdict.REFUTED:
        return [math.inf] * 3
    (low, high), (least, most) = check.interval, check.claimed
    tolerance = max(check.tolerance, math.ulp(0))
    return [
        (value - least if value < least else value - most if value > most else 0) / tolerance
        for value in (low, check.estimate, high)
    ]
