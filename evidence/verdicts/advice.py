"""Whether ``plan_draws`` is right, and whether an inconclusive check's advice works."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from bothways import Check, Verdict, check, plan_draws
from bothways.runner import Stream
from evidence.verdicts import laws
from evidence.verdicts.findings import Row, checks, exceeds, unless
from evidence.verdicts.laws import Law, afresh

FEW = {"min_draws": 128}


@dataclass(frozen=True)
class Case:
    """A claim that is ``off`` by so many tolerances of ``sds``, with too small a ``budget``."""

    law: Law
    sds: float
    budget: int
    options: dict[str, Any] = field(default_factory=dict)
    off: float = 0
    stored: bool = False

    @property
    def name(self) -> str:
        notes = [*self.options, *["stored"] * self.stored, *[f"off by {self.off}"] * bool(self.off)]
        return ", ".join([f"{self.law.name} ± {self.sds} sd", *notes])

    @property
    def atol(self) -> float:
        return self.sds * self.law.sd


PLANNED = (
    Case(laws.NORMAL, 0.5, 128, FEW),
    Case(laws.NORMAL, 0.1, 512, FEW),
    Case(laws.NORMAL, 0.02, 2**14),
    Case(laws.CHI2, 0.3, 256, FEW),
    Case(laws.CHI2, 0.1, 512),
    Case(laws.LOGNORMAL, 0.15, 512),
    Case(laws.coin(0.5), 0.1, 256),
    Case(laws.coin(0.02), 0.1, 256),
    Case(laws.UNIFORM, 0.1, 256, {"bounds": (0, 1)}),
    Case(laws.EXPONENTIAL, 0.1, 256, {"max_variance": 1}),
)
ADVISED = (
    *PLANNED,
    Case(laws.NORMAL, 0.1, 512, FEW, off=2),
    Case(laws.coin(0.5), 0.1, 256, off=2),
    Case(laws.EXPONENTIAL, 0.1, 1000, stored=True),
)


def planned(case: Case, runs: int, stream: Stream) -> Row:
    """One plan, from a pilot run, against ``runs`` checks on its budget."""
    law, options = case.law, {"atol": case.atol, **case.options}
    plan = plan_draws(law.mean, law.draw, rng=stream.child("plan"), **options)
    results = checks(runs, stream, law.mean, afresh(law.draw), max_draws=plan.max_draws, **options)
    late, verified = sum(each.draws > plan.typical for each in results), sum(map(bool, results))
    cells = {
        "claim": case.name,
        "runs": runs,
        "typical": plan.typical,
        "verified by then": runs - late,
        "max_draws": plan.max_draws,
        "verified": verified,
    }
    promises = {
        f"{case.name}: the typical draws do more often than not": not exceeds(late, runs, 0.5),
        f"{case.name}: the planned budget does": verified == runs,
    }
    return Row("Plans", cells, unless(promises))


def followed(case: Case, runs: int, stream: Stream) -> Row:
    """Each piece of advice is followed on a fresh seed, unless it speaks of the rows at hand."""
    law, given, worked = case.law, Counter[str](), Counter[str]()

    def run(seed: Stream, budget: int = case.budget, atol: float = case.atol) -> Check:
        source = law.draw(seed.generator(), budget) if case.stored else afresh(law.draw)
        claim = law.mean + case.off * case.atol
        return check(claim, source, atol=atol, max_draws=budget, rng=seed, jobs=1, **case.options)

    def note(kind: str, result: Check) -> None:
        given[kind] += 1
        worked[kind] += result.verdict is not Verdict.INCONCLUSIVE

    for number in range(runs):
        first, fresh = stream.child("first", number), stream.child("fresh", number)
        reason = run(first).reason
        if found := re.search(r"max_draws=2\*\*(\d+) (should|may)", reason):
            note(found[2], run(fresh, 2 ** int(found[1])))
        if found := re.search(r"([\d,]+) rows (should|may)", reason):
            note(found[2], run(fresh, int(found[1].replace(",", ""))))
        # A wider tolerance is offered for a right formula, and need not settle a wrong one.
        if not case.off and (found := re.search(r"atol=([\d.e+-]*\d)", reason)):
            note("tolerance", run(first if case.stored else fresh, atol=float(found[1])))
    cells = {kind: f"{worked[kind]} of {given[kind]}" for kind in ("should", "may", "tolerance")}
    promises = {
        f"{case.name}: there is advice": given.total() > 0,
        f"{case.name}: the tolerance does": worked["tolerance"] == given["tolerance"],
        f"{case.name}: a budget that should, does": case.off or worked["should"] == given["should"],
    }
    return Row("Advice", {"claim": case.name, "runs": runs, **cells}, unless(promises))
