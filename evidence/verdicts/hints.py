"""How often a refutation guesses at a slip: for arbitrary wrong values, and for real mistakes."""

from bothways import check
from bothways.runner import Stream
from evidence.verdicts import laws
from evidence.verdicts.findings import Row, unless
from evidence.verdicts.laws import Law

LAWS = (
    laws.UNIFORM,
    laws.LOGNORMAL,
    Law("N(9, 1)", 9, 1, lambda rng, n: rng.normal(9, 1, n)),
    Law("exponential, mean 3", 3, 3, lambda rng, n: rng.exponential(3, n)),
)


def arbitrary(law: Law, runs: int, stream: Stream) -> Row:
    """A wrong value is from 1.1 to 5 times too large or too small, evenly on a log scale."""

    def hinted(value: float, run: int) -> bool:
        result = check(value, law.draw, rtol=0.02, rng=stream.child(run), jobs=1)
        return "That fits" in result.reason

    rng, mean = stream.generator(), law.mean
    factors = (1.1 * (5 / 1.1) ** rng.random(runs)) ** rng.choice([-1, 1], runs)
    guesses = sum(hinted(mean * factor, run) for run, factor in enumerate(factors))
    mistakes = [-mean, mean / 2, 2 * mean, mean**0.5, mean**2, 1 / mean][: max(runs // 2, 1)]
    named = sum(hinted(value, -1 - run) for run, value in enumerate(mistakes))
    cells = {
        "draws": law.name,
        "arbitrary values": runs,
        "with a hint": guesses,
        "planted mistakes": len(mistakes),
        "named": named,
    }
    promises = {
        f"{law.name}: under 5% of arbitrary values get a hint": guesses < max(runs / 20, 2),
        f"{law.name}: every planted slip is named": named == len(mistakes),
    }
    return Row("Hints", cells, unless(promises))
