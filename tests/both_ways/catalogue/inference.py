"""Intervals for a proportion and Student's test, against the procedures applied to samples."""

import numpy as np
from hypothesis import strategies as st
from scipy.special import stdtr

from bothways import theory
from bothways.sims.draws import independent
from bothways.studies import intervals
from tests.both_ways.catalogue.cases import tenths
from tests.both_ways.catalogue.entries import entry, mean, probability

RULES = {
    "wald": intervals.wald,
    "wilson": intervals.wilson,
    "agresti-coull": intervals.agresti_coull,
    "clopper-pearson": intervals.clopper_pearson,
}

# With a prime denominator p is never an interval's very end, where rounding would decide.
chances = st.integers(1, 996).map(lambda count: count / 997)
levels = st.sampled_from([0.8, 0.95, 0.5, 0.9, 0.99])
INTERVALS = {
    "cases": {
        name: st.tuples(st.just(name), st.integers(1, 200), chances, levels) for name in RULES
    },
    "examples": 4,
    "drawn": "proportions",
    "simulated": "intervals from binomial counts",
}


def of_intervals(measure, method, n, p, level):
    return independent(
        lambda rng, count: measure(**RULES[method](rng.binomial(n, p, count), n, level))
    )


@entry(theory.interval_coverage, **INTERVALS)
def coverage_is_how_often_a_real_interval_holds_p(interval_coverage, method, n, p, level):
    covers = of_intervals(lambda low, high: (low <= p) & (p <= high), method, n, p, level)
    yield probability(interval_coverage(method, n, p, level), covers, atol=0.005)


@entry(theory.interval_width, **INTERVALS)
def width_is_the_mean_length_of_real_intervals(interval_width, *case):
    # Near p = 0 any success is rare. With bounds, a check need not wait to see one.
    widths = of_intervals(lambda low, high: high - low, *case)
    yield mean(interval_width(*case), widths, rtol=0.01, atol=0.0005, bounds=(0, 1))


@entry(
    theory.t_test_power,
    {
        name: st.tuples(
            tenths(-2, 2), st.integers(2, 12), other, st.sampled_from([0.05, 0.2, 0.01])
        )
        for name, other in {"one_sample": st.none(), "two_samples": st.integers(1, 12)}.items()
    },
    drawn="effects, sizes",
    simulated="tests of normal samples",
)
def power_is_how_often_a_real_test_rejects(t_test_power, effect, n, m, alpha):
    def rejects(rng, count):
        samples = [rng.normal(effect, 1, (count, n))] + (
            [rng.normal(0, 1, (count, m))] if m else []
        )
        gap = samples[0].mean(axis=1) - (samples[1].mean(axis=1) if m else 0)
        df = sum(each.shape[1] - 1 for each in samples)
        pooled = sum(each.var(axis=1) * each.shape[1] for each in samples) / df
        t = gap / np.sqrt(pooled * sum(1 / each.shape[1] for each in samples))
        return 2 * stdtr(df, -np.abs(t)) <= alpha

    yield probability(t_test_power(effect, n, m, alpha=alpha), independent(rejects), atol=0.01)
