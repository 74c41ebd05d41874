"""How often each rule gives a wrong verdict, on right formulas and on barely wrong ones."""

from typing import Any

from bothways import Verdict
from bothways.checks import Draw
from bothways.runner import Stream
from evidence.verdicts.findings import (
    JUST_OUTSIDE,
    Row,
    checks,
    count,
    mean_draws,
    unless,
    verified_too_often,
)
from evidence.verdicts.laws import Law


def default_rule(law: Law, runs: int, stream: Stream) -> Row:
    """Right formulas get the default looks; wrong ones get those that favour them most."""
    first, last = law.looks
    window = {"min_draws": 2**first, "max_draws": 2**last}
    return _both("The default rule", law.name, law, runs, stream, {"min_draws": 2**14}, window)


def declared_mode(law: Law, declared: dict[str, Any], runs: int, stream: Stream) -> Row:
    options = {**declared, "min_draws": 2**10}
    name = f"{law.name}, {', '.join(declared)}"
    window = {**options, "max_draws": 2**13}
    return _both("The declared modes", name, law, runs, stream, options, window)


def without_a_mean(name: str, draw: Draw, runs: int, stream: Stream) -> Row:
    """The tolerance is so wide that any finite interval would verify."""
    short = checks(runs, stream.child("short"), 0, draw, atol=1e9, min_draws=2**10, max_draws=2**15)
    full = checks(runs // 200, stream.child("full"), 0, draw, atol=1e9)
    verified = count(short + full, Verdict.VERIFIED)
    cells = {"draws": name, "runs to 2¹⁵": len(short), "runs to 2²⁴": len(full)}
    return Row(
        "Draws with no mean",
        {**cells, "verified": verified},
        unless({f"{name} is never verified": verified == 0}),
    )


def _both(
    title: str,
    name: str,
    law: Law,
    runs: int,
    stream: Stream,
    options: dict[str, Any],
    window: dict[str, Any],
) -> Row:
    atol = law.sd / 10
    right = checks(runs, stream.child("right"), law.mean, law.draw, atol=atol, **options)
    # Below the truth is the side on which right-skewed draws mislead.
    off = law.mean - JUST_OUTSIDE * atol
    wrong = checks(runs, stream.child("wrong"), off, law.draw, atol=atol, **window)
    refuted, verified = count(right, Verdict.REFUTED), count(wrong, Verdict.VERIFIED)
    inconclusive = count(right, Verdict.INCONCLUSIVE)
    cells = {
        "draws": name,
        "right: runs": len(right),
        "refuted": refuted,
        "inconclusive": inconclusive,
        "mean draws": mean_draws(right),
        "wrong: runs": runs,
        "verified": verified,
    }
    promises = {
        f"{name}: a right formula is never refuted": refuted == 0,
        f"{name}: the default budget settles a right formula": inconclusive == 0,
        f"{name}: a wrong formula is verified at most 1 time in 1,000": not verified_too_often(
            verified, runs
        ),
    }
    return Row(title, cells, unless(promises))
