"""How often whole checks give a wrong verdict, on right formulas and on barely wrong ones."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Any

from bothways import Check, Verdict, check, check_variance
from bothways.checks import Draw
from bothways.checks.quantity import MAX_DRAWS
from bothways.runner import Stream
from evidence.verdicts import laws
from evidence.verdicts.findings import (
    JUST_OUTSIDE,
    Row,
    checks,
    count,
    mean_draws,
    unless,
    verified_too_often,
)
from evidence.verdicts.laws import Law, afresh

FEW = {"min_draws": 128}


@dataclass(frozen=True)
class Setting:
    """Checks of a quantity whose value is ``truth``. Wrong claims take the ``budgets`` in turn.

    If ``stored``, a check is given its budget as rows.
    """

    name: str
    draw: Draw
    truth: float
    atol: float
    budgets: tuple[int, ...]
    options: dict[str, Any] = field(default_factory=dict)
    method: Callable[..., Check] = check
    stored: bool = False

    def run(self, tolerances: float, stream: Stream, budget: int) -> Check:
        """The verdict on a claim that lies so many ``tolerances`` above the truth."""
        source = self.draw(stream.generator(), budget) if self.stored else afresh(self.draw)
        claim = self.truth + tolerances * self.atol
        options = {"max_draws": budget, **self.options}
        return self.method(claim, source, atol=self.atol, rng=stream, jobs=1, **options)

    def right(self, runs: int, stream: Stream) -> list[Check]:
        budget = 8 * max(self.budgets) if self.stored else MAX_DRAWS
        return [self.run(0, stream.child("right", run), budget) for run in range(runs)]

    def wrongly_verified(self, side: int, runs: int, stream: Stream) -> int:
        results = [
            self.run(side * JUST_OUTSIDE, stream.child(str(side), run), budget)
            for run, budget in enumerate(islice(cycle(self.budgets), runs))
        ]
        return count(results, Verdict.VERIFIED)


def of_mean(law: Law, name: str, sds: float, budgets: tuple[int, ...], **options: Any) -> Setting:
    return Setting(f"{law.name}, {name}", law.draw, law.mean, sds * law.sd, budgets, options)


def of_variance(law: Law, rtol: float, budgets: tuple[int, ...]) -> Setting:
    name, truth = f"{law.name}, its variance ± {rtol:.0%}", law.sd**2
    return Setting(name, law.draw, truth, rtol * truth, budgets, FEW, check_variance)


def stored(law: Law, rows: int, sds: float) -> Setting:
    return replace(of_mean(law, f"{rows:,} stored ± {sds} sd", sds, (rows,)), stored=True)


def of_law(law: Law) -> dict[str, Setting]:
    """The last tolerance is about the least that the default first look can verify."""
    return {
        "0.3 sd": of_mean(law, "loose", 0.3, (2**9, 2**13), **FEW),
        "0.1 sd": of_mean(law, "tight", 0.1, (2**11, 2**14), **FEW),
        "default": of_mean(law, "default", 0.03, (2**14, 2**16)),
    }


THEOREMS = (
    of_mean(laws.coin(0.5), "± 0.2 sd", 0.2, (2**9, 2**12)),
    of_mean(laws.UNIFORM, "bounds ± 0.2 sd", 0.2, (2**10, 2**12), bounds=(0, 1)),
    of_mean(laws.T3, "max_variance ± 0.2 sd", 0.2, (2**10, 2**12), max_variance=3),
)
VARIANCES = (
    of_variance(laws.NORMAL, 0.1, (2**12, 2**15)),
    of_variance(laws.EXPONENTIAL, 0.1, (2**14, 2**16)),
)
STORED = (stored(laws.NORMAL, 400, 0.22), stored(laws.EXPONENTIAL, 2000, 0.1))


def by_law(law: Law, runs: int, stream: Stream) -> Row:
    """``runs`` wrong claims on each side at each setting, and a tenth as many right ones."""
    settings = of_law(law)
    found = {name: _both(each, runs, stream.child(name)) for name, each in settings.items()}
    cells: dict[str, Any] = {"draws": law.name, "wrong: runs": 2 * runs * len(found)}
    cells |= {f"verified at {name}": f"{low}, {high}" for name, (_, low, high) in found.items()}
    cells |= {f"draws at {name}": mean_draws(right) for name, (right, *_) in found.items()}
    broken = [each for name in found for each in _broken(settings[name], runs, *found[name])]
    return Row("The default interval", cells, broken)


def by_setting(setting: Setting, runs: int, stream: Stream) -> Row:
    right, below, above = _both(setting, runs, stream)
    cells = {
        "draws and claim": setting.name,
        "wrong: runs": 2 * runs,
        "verified": f"{below}, {above}",
        "right: mean draws": None if setting.stored else mean_draws(right),
    }
    return Row("Other claims", cells, _broken(setting, runs, right, below, above))


def _both(setting: Setting, runs: int, stream: Stream) -> tuple[list[Check], int, int]:
    below, above = (setting.wrongly_verified(side, runs, stream) for side in (-1, 1))
    return setting.right(max(runs // 10, 1), stream), below, above


def _broken(setting: Setting, runs: int, right: list[Check], below: int, above: int) -> list[str]:
    promises = {
        f"{setting.name}: a right formula is verified": all(right),
        f"{setting.name}: few false passes": not verified_too_often(max(below, above), runs),
    }
    return unless(promises)


def without_a_mean(name: str, draw: Draw, runs: int, stream: Stream) -> Row:
    """The tolerance is so wide that any finite interval would verify."""
    results = checks(runs, stream, 0, afresh(draw), atol=1e9, max_draws=2**12, **FEW)
    verified = count(results, Verdict.VERIFIED)
    cells = {"draws": name, "runs": runs, "verified": verified}
    return Row("Draws with no mean", cells, unless({f"{name} is never verified": verified == 0}))
