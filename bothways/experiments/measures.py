"""The measures of performance, each with its Monte Carlo error.

A measure is a function of the mean of some terms, one for each replication. Where it is no plain
mean, the terms are its value plus its influence function, so that their spread gives its error, and
two methods' terms can be subtracted replication by replication.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from bothways.checks.rules import effective_draws, skew_corrected, unit_for
from bothways.experiments.outputs import Outputs
from bothways.moments import Moments
from bothways.results import Estimate
from bothways.spec import inputs
from bothways.spec.inputs import Flags, Vector

UNKNOWN = Estimate(math.nan, math.nan, math.nan, math.nan)
Z = 1.959963984540054


@dataclass(frozen=True, eq=False)
class Rows:
    """Some ``rows`` of a method's outputs, and the same replications of a ``reference``."""

    outputs: Outputs
    rows: Any
    level: float = 0.95
    reference: "Rows | None" = None

    @classmethod
    def of(cls, outputs: Outputs, measure: str, level: float) -> "Rows":
        return cls(outputs, np.flatnonzero(outputs.usable(measure)), level)

    def __getitem__(self, name: str) -> Vector:
        return self.outputs.values[name][self.rows]

    @property
    def truth(self) -> float:
        return self.outputs.truth

    @cached_property
    def error(self) -> Vector:
        return self["estimate"] - self.truth

    @cached_property
    def deviation(self) -> Vector:
        # Through the first estimate, so that equal ones have no spread at all.
        shifted = self["estimate"] - self["estimate"][0]
        return shifted - shifted.mean()

    @cached_property
    def variance(self) -> Vector:
        """Terms whose mean is the sample variance."""
        count = len(self.deviation)
        return self.deviation**2 * (count / (count - 1) if count > 1 else math.nan)

    @cached_property
    def interval(self) -> tuple[Any, Any]:
        """A method that gives one end alone has a one-sided interval."""
        given = self.outputs.values
        if "low" in given or "high" in given:
            low = self["low"] if "low" in given else -math.inf
            return low, self["high"] if "high" in given else math.inf
        share = (1 + self.level) / 2
        if "df" in given:
            distinct, places = np.unique(self["df"], return_inverse=True)
            half = stdtrit(distinct, share)[places] * self["se"]
        else:
            half = ndtri(share) * self["se"]
        return self["estimate"] - half, self["estimate"] + half

    def covers(self, value: float) -> Flags:
        return (self.interval[0] <= value) & (value <= self.interval[1])


def _rejected(rows: Rows) -> Flags:
    # In floats, 1 − 0.9 is below 0.1, which a permutation test's p-value can equal.
    return rows["p"] <= round(1 - rows.level, 14) if "p" in rows.outputs.values else ~rows.covers(0)


def _covers_the_mean(rows: Rows) -> Vector:
    """The mean is itself estimated, which matters if coverage has a slope there."""
    mean = rows["estimate"][0] - rows.deviation[0]
    step = np.abs(rows.deviation).mean() * len(rows.deviation) ** -0.2
    rise = rows.covers(mean + step).mean() - rows.covers(mean - step).mean()
    return rows.covers(mean) + (rise / (2 * step) if step else 0) * rows.deviation


def _log_ratio(above: Vector, below: Vector) -> Vector:
    """Terms for the logarithm of the ratio of two means."""
    return np.log(above.mean() / below.mean()) + (above / above.mean() - below / below.mean())


def _precision(rows: Rows) -> Vector:
    assert rows.reference
    return _log_ratio(rows.reference.variance, rows.variance)


class Scale(NamedTuple):
    """How the mean of the terms becomes the measure, and that function's slope."""

    of: Callable[[Any], Any]
    slope: Callable[[Any], Any]


PLAIN = Scale(lambda mean: mean, lambda mean: 1.0)
POSITIVE = Scale(lambda mean: np.maximum(mean, 0), lambda mean: 1.0)
SHARE = Scale(lambda mean: np.clip(mean, 0, 1), lambda mean: 1.0)
ROOT = Scale(lambda mean: np.sqrt(np.maximum(mean, 0)), lambda mean: mean and 0.5 / np.sqrt(mean))
LOG = Scale(np.expm1, np.exp)


@dataclass(frozen=True)
class Measure:
    """``needs`` are outputs, or else a kind of interval or a test. ``ideal(level)`` is its aim."""

    title: str
    meaning: str
    needs: tuple[str, ...]
    terms: Callable[[Rows], Any]
    scale: Scale = PLAIN
    ideal: Callable[[float], float | None] = lambda level: 0.0


MEASURES = {
    "bias": Measure(
        "Bias", "the mean of the estimate less the truth", ("estimate",), lambda rows: rows.error
    ),
    "relative_bias": Measure(
        "Relative bias",
        "the bias as a share of the truth",
        ("estimate", "a truth other than 0"),
        lambda rows: rows.error / rows.truth,
    ),
    "empirical_se": Measure(
        "Empirical SE",
        "the standard deviation of the estimates",
        ("estimate",),
        lambda rows: rows.variance,
        ROOT,
    ),
    "mse": Measure(
        "MSE",
        "the mean squared distance of the estimate from the truth",
        ("estimate",),
        lambda rows: rows.error**2,
        POSITIVE,
    ),
    "rmse": Measure(
        "RMSE",
        "the root of the mean squared distance of the estimate from the truth",
        ("estimate",),
        lambda rows: rows.error**2,
        ROOT,
    ),
    "model_se": Measure(
        "Model SE",
        "the root of the mean of the method's own squared standard errors",
        ("se",),
        lambda rows: rows["se"] ** 2,
        ROOT,
    ),
    "se_error": Measure(
        "Error in the SE",
        "the model SE over the empirical SE, less 1",
        ("estimate", "se"),
        lambda rows: _log_ratio(rows["se"] ** 2, rows.variance) / 2,
        LOG,
    ),
    "coverage": Measure(
        "Coverage",
        "the share of intervals that hold the truth",
        ("an interval",),
        lambda rows: rows.covers(rows.truth),
        SHARE,
        lambda level: level,
    ),
    "bias_eliminated_coverage": Measure(
        "Bias-eliminated coverage",
        "the share of intervals that hold the mean estimate",
        ("estimate", "an interval"),
        _covers_the_mean,
        SHARE,
        lambda level: level,
    ),
    "width": Measure(
        "Width",
        "the mean length of the intervals",
        ("an interval with two ends",),
        lambda rows: rows.interval[1] - rows.interval[0],
        POSITIVE,
    ),
    "unbounded": Measure(
        "Unbounded intervals",
        "the share of intervals that have an infinite end",
        ("an interval with two ends",),
        lambda rows: np.isinf(rows.interval[0]) | np.isinf(rows.interval[1]),
        SHARE,
    ),
    "rejection": Measure(
        "Rejection rate",
        "the share of tests that reject, by the p-value or else by an interval that leaves out 0",
        ("p or an interval",),
        _rejected,
        SHARE,
        lambda level: round(1 - level, 14),
    ),
    "relative_precision": Measure(
        "Relative precision",
        "the reference's variance over the method's, less 1",
        ("estimate", "a reference"),
        _precision,
        LOG,
    ),
    "failure": Measure(
        "Failure rate",
        "the share of replications that failed",
        (),
        lambda rows: ~rows.outputs.worked[rows.rows],
        SHARE,
    ),
}


def average(name: str) -> Measure:
    """The measure of an extra output."""
    meaning = "its mean over the fits that have it"
    return Measure(name, meaning, (name,), lambda rows: rows[name], PLAIN, lambda level: None)


def lacks(measure: Measure, outputs: Outputs, reference: bool = False) -> list[str]:
    """What ``measure`` needs and does not have."""
    has = set(outputs.values)
    ends = len(has & {"low", "high"}) or 2 * ({"estimate", "se"} <= has)
    further = {
        "an interval": ends,
        "an interval with two ends": ends == 2,
        "p or an interval": ends or "p" in has,
        "a truth other than 0": outputs.truth != 0,
        "a reference": reference,
    }
    return [need for need in measure.needs if not further.get(need, need in has)]


def measures_of(outputs: Outputs, reference: bool = False) -> dict[str, Measure]:
    """Every measure that these outputs allow."""
    found = {name: m for name, m in MEASURES.items() if not lacks(m, outputs, reference)}
    for name in filter(outputs.is_extra, outputs.values):
        # A method may flag its own unbounded sets, such as two rays, that its ends do not show.
        if name in found and name != "unbounded":
            raise ValueError(
                f"The method {outputs.method!r} returns {name!r}, which is also the name of a "
                "measure of its performance. Give that output another name."
            )
        found[name] = average(name)
    found["failure"] = found.pop("failure")
    return found


def having(
    name: str, cells: Sequence[Outputs], reference: bool = False
) -> list[tuple[Outputs, Measure]]:
    """The cells that have the measure that the user asked for. It is an error if none has."""
    offered = [(cell, measures_of(cell, reference)) for cell in cells]
    if name == "relative_bias" and any(cell.truth == 0 for cell in cells):
        raise ValueError("relative_bias divides by the truth, which is 0 here. Use bias.")
    if found := [(cell, each[name]) for cell, each in offered if name in each]:
        return found
    if name in MEASURES:
        wanted = " and ".join(lacks(MEASURES[name], cells[0], reference))
        raise ValueError(
            f"{name} needs {wanted}, and the method {cells[0].method!r} returns only "
            f"{', '.join(cells[0].values)}."
        )
    known = dict.fromkeys(known for _, each in offered for known in each)
    raise ValueError(f"There is no measure {name!r}. These methods have: {', '.join(known)}.")


def checked_level(level: Any) -> float:
    if not 0 < (number := inputs.real("level", level)) < 1:
        raise ValueError(f"level must be between 0 and 1, as in 0.95, not {number:g}.")
    return number


def estimated(measure: Measure, rows: Rows) -> Estimate:
    if not len(rows.rows):
        return UNKNOWN
    with np.errstate(all="ignore"):
        terms = measure.terms(rows)
        if _is_share(measure, terms):
            return _share(terms)
        mean, scale = _mean(terms), measure.scale
        value, low, high = (float(scale.of(each)) for each in (mean.value, mean.low, mean.high))
        return Estimate(value, float(mean.se * scale.slope(mean.value)), low, high)


def difference(measure: Measure, first: Rows, second: Rows) -> Estimate:
    """The first less the second, whose rows are the same replications."""
    if not len(first.rows):
        return UNKNOWN
    with np.errstate(all="ignore"):
        pair = [measure.terms(rows) for rows in (first, second)]
        scale = measure.scale
        if not all(np.isfinite(terms).all() for terms in pair):
            return _without_error(scale.of(pair[0].mean()) - scale.of(pair[1].mean()))
        if all(_is_share(measure, terms) for terms in pair):
            return _difference_of_shares(np.subtract(*pair, dtype=float))
        a, b = (scale.of(t.mean()) + scale.slope(t.mean()) * (t - t.mean()) for t in pair)
        return _mean(a - b)


def _is_share(measure: Measure, terms: Any) -> bool:
    """An output of the user's own is a share if it is only ever 0 or 1."""
    own = measure.ideal(0.5) is None
    return measure.scale is SHARE or (own and bool(((terms == 0) | (terms == 1)).all()))


def _mean(terms: Vector) -> Estimate:
    """Student's interval alone is too short for squares, so it is joined with Hall's.

    Heavy tails make the standard error itself rough, so Student's degrees of freedom are
    Satterthwaite's, from the kurtosis.
    """
    if len(terms) < 2 or not np.isfinite(terms).all():
        return _without_error(terms.mean())
    unit = unit_for(np.abs(terms).max())
    moments = Moments.of((terms / unit)[:, None])
    low, high = skew_corrected(moments, 0.025)
    effective = effective_draws(moments)
    df = np.clip(2 * effective / (1 - effective / len(terms)), 1, len(terms) - 1)
    half = stdtrit(df, 0.975) * moments.se
    low, high = np.fmin(low, moments.mean - half), np.fmax(high, moments.mean + half)
    parts = (moments.mean, moments.se, low, high)
    return Estimate(*(float(part[0] * unit) for part in parts))


def _without_error(value: float) -> Estimate:
    """A mean with no standard error. One infinite term shows for certain that it is not finite."""
    end = float(value) if math.isinf(value) else math.nan
    return Estimate(float(value), math.nan, end, end)


def _share(terms: Any) -> Estimate:
    """An exact interval, from as many trials as would give the variance of the terms."""
    count = len(terms)
    if not math.isfinite(total := terms.sum()):
        return UNKNOWN
    share = round(total) / count
    binomial = share * (1 - share)
    trials = count * binomial / terms.var() if terms.dtype != bool and binomial else count
    found = Estimate.proportion(share * trials, trials)
    return Estimate(share, found.se if count > 1 else math.nan, found.low, found.high)


def _difference_of_shares(terms: Vector) -> Estimate:
    """Bonett and Price's interval, which adds a disagreement each way, and so is never a point."""
    count, total, squares = len(terms), round(terms.sum()), float(terms @ terms)
    value, centre = total / count, total / (count + 2)
    half = Z * math.sqrt(((squares + 2) / (count + 2) - centre**2) / (count + 2))
    spread = max(squares - total * value, 1 - 1 / count)
    se = math.sqrt(spread / count / (count - 1)) if count > 1 else math.nan
    return Estimate(value, se, max(centre - half, -1), min(centre + half, 1))
