"""A density is integrated to well within the tolerance, or else refused by name."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

import bothways as bw
from bothways.checks.laws.densities import Integral
from bothways.testing import Refuted, assert_distribution

ATOL = 1e-4


def checked(law, draw, **options):
    return bw.check_distribution(law, draw, **{"atol": 0.05, "rng": 0} | options)


def sampler(law):
    return lambda rng, n: law.rvs(size=n, random_state=rng)


normal = sampler(stats.norm())


class Mixture:
    def __init__(self, *parts):
        self.weights, self.laws = np.array(parts[::2]), parts[1::2]

    def pdf(self, x):
        return self.weights @ [law.pdf(x) for law in self.laws]

    def logpdf(self, x):
        return np.logaddexp.reduce(np.log(self.weights)[:, None] + [w.logpdf(x) for w in self.laws])

    def cdf(self, x):
        return self.weights @ [law.cdf(x) for law in self.laws]

    def support(self):
        return -np.inf, np.inf

    def rvs(self, size, random_state):
        draws = [law.rvs(size=size, random_state=random_state) for law in self.laws]
        return np.choose(random_state.choice(len(draws), size, p=self.weights), draws)


HARD = {
    "narrow and distant": stats.norm(1e6, 1e-3),
    "tiny": stats.norm(0, 1e-30),
    "huge": stats.laplace(1e30, 1e28),
    "a pole at 0": stats.gamma(0.01),
    "a pole at each end": stats.beta(0.5, 0.5),
    "3% in the last float": stats.beta(1, 0.1),
    "a pole at a shifted end": stats.chi2(1, loc=-7.3),
    "a pole inside, at 0": stats.dgamma(0.2),
    "a mild pole inside": stats.dgamma(0.6, loc=1.7),
    "no mean": stats.cauchy(3),
    "hardly a tail's end": stats.pareto(0.02),
    "sixty decades": stats.lognorm(20),
    "a kink": stats.triang(0.3),
    "jumps and a hole": Mixture(0.3, stats.uniform(-5, 1), 0.7, stats.uniform(math.pi, 0.01)),
    "three modes": Mixture(0.5, stats.norm(), 0.3, stats.norm(50, 0.01), 0.2, stats.t(1, -1e3)),
    "a hundred steps": stats.rv_histogram((np.arange(100) % 7, np.arange(101) / 3), density=False),
}


@pytest.mark.parametrize("form", ["pdf", "logpdf"])
@pytest.mark.parametrize("name", HARD)
def test_the_cdf_is_right_to_a_hundredth_of_atol(name, form):
    law = HARD[name]
    draws = sampler(law)(np.random.default_rng(0), 1000)
    density = bw.from_density(**{form: getattr(law, form)}, support=law.support())
    integral = Integral(density, draws[:32], ATOL)
    x = np.r_[-np.inf, draws, np.nextafter(draws, 0), np.inf]
    assert np.abs(integral.cdf(x) - law.cdf(x)).max() < ATOL / 100
    assert np.abs(integral.sf(x) - (1 - law.cdf(x))).max() < ATOL / 100
    integral.require_total(ATOL / 100)


def test_each_tail_keeps_its_digits():
    integral = Integral(bw.from_density(logpdf=stats.norm.logpdf), np.array([-1.0, 1]), ATOL)
    x = np.array([5.0, 9, 15])
    assert integral.sf(x) == pytest.approx(stats.norm.sf(x), rel=0.01, abs=0)
    assert integral.cdf(-x) == pytest.approx(stats.norm.sf(x), rel=0.01, abs=0)


@pytest.mark.parametrize("name", ["a pole at each end", "3% in the last float", "three modes"])
def test_a_right_sampler_is_verified_and_a_wrong_one_refuted(name):
    law = HARD[name]
    density = bw.from_density(logpdf=law.logpdf, support=law.support())
    assert_distribution(density, sampler(law), atol=0.03)
    with pytest.raises(Refuted):
        assert_distribution(density, lambda rng, n: sampler(law)(rng, (2 * n)).reshape(2, n).min(0))


@pytest.mark.slow
def test_the_default_tolerance_tells_a_normal_from_a_t_with_100_degrees():
    law = bw.from_density(logpdf=lambda x: -(x**2) / 2, normalise=True)
    assert bw.check_distribution(law, normal, rng=0)
    assert bw.check_distribution(law, sampler(stats.t(100)), rng=0).verdict == "refuted"


def test_a_formula_may_take_one_number_and_fail_where_it_does_not_matter():
    def gamma(x):
        return math.exp(2 * math.log(x) - x) / 2

    assert checked(bw.from_density(pdf=gamma), sampler(stats.gamma(3)))
    overflowing = bw.from_density(pdf=lambda x: np.exp(-x) / (1 + np.exp(-x)) ** 2)
    assert checked(overflowing, sampler(stats.logistic()))
    log_ratio = bw.from_density(pdf=lambda x: np.log(x) / (x - 1), support=(0, 2), normalise=True)
    assert checked(log_ratio, lambda rng, n: 2 * rng.random(n)).verdict == "refuted"


@pytest.mark.parametrize("law", [stats.arcsine(), stats.gamma(0.05), stats.pareto(0.2)])
def test_a_density_in_single_precision_is_integrated_up_to_its_ends(law):
    def single(x):
        return law.logpdf(x.astype(np.float32).astype(float)).astype(np.float32)

    integral = Integral(bw.from_density(logpdf=single, support=law.support()), np.empty(0), ATOL)
    integral.require_total(ATOL / 20)
    x = law.ppf(np.r_[np.geomspace(1e-5, 0.5, 50), 1 - np.geomspace(1e-5, 0.5, 50)])
    assert np.abs(integral.cdf(x) - law.cdf(x)).max() < ATOL / 20


def spike(chance, at=0.123456789):
    """A box of width 10⁻⁹ beside a normal, which nothing but a draw could find."""
    return Mixture(1 - chance, stats.norm(), chance, stats.uniform(at, 1e-9))


@pytest.mark.parametrize("normalise", [False, True])
def test_mass_that_a_short_pilot_misses_is_found_by_a_long_one(normalise):
    law = spike(0.004, at=7.123456789)
    density = bw.from_density(pdf=law.pdf, normalise=normalise)
    assert checked(density, sampler(law), rtol=0.3, atol=1e-3)


def test_stored_draws_all_help_to_find_the_mass_and_still_all_decide():
    law = spike(0.004, at=30.123456789)
    rows = sampler(law)(np.random.default_rng(0), 100_000)
    rows[:100] = normal(np.random.default_rng(1), 100)  # The short pilot must miss the peak.
    result = checked(bw.from_density(pdf=law.pdf, normalise=True), rows, rtol=0.5, atol=1e-3)
    assert result
    assert result.draws == checked(law, rows, rtol=0.5, atol=1e-3).draws


def test_a_draw_from_a_peak_too_light_to_be_found_is_not_called_impossible():
    def draw(rng, n):
        return np.where(rng.random(n) < 5e-4, 30.1234567895, rng.normal(size=n))

    law = bw.from_density(pdf=spike(1e-5, at=30.123456789).pdf)
    assert checked(law, draw, min_draws=2**14)


def test_a_mode_that_the_sampler_never_visits_is_found_by_climbing():
    law = Mixture(0.8, stats.norm(), 0.2, stats.norm(1234.5, 0.01))
    assert checked(bw.from_density(logpdf=law.logpdf, normalise=True), normal).verdict == "refuted"
    far = bw.from_density(logpdf=stats.norm(1e6, 1e-4).logpdf)
    assert checked(far, normal).verdict == "refuted"


def test_a_draw_outside_the_support_refutes():
    law = bw.from_density(pdf=lambda x: 1.0, support=(0, 1))
    assert "cannot give" in checked(law, lambda rng, n: rng.uniform(0, 1.02, n)).reason


def test_a_constant_beyond_the_range_of_floats_can_be_normalised():
    for constant in (-5000, 5000):
        law = bw.from_density(logpdf=lambda x, c=constant: c - x**2 / 2, normalise=True)
        assert checked(law, normal)


def test_each_coordinate_may_have_a_density_or_share_one():
    law = bw.from_density(pdf=stats.norm.pdf)
    assert checked(law, lambda rng, n: rng.normal(size=(n, 3)))
    laws = {"a": law, "b": bw.from_density(pdf=stats.expon.pdf)}
    result = checked(laws, lambda rng, n: {k: normal(rng, n) for k in "ba"}, min_draws=2**13)
    assert [part.verdict for part in result.components] == ["verified", "refuted"]


def test_an_integral_can_be_sent_to_a_worker():
    integral = Integral(bw.from_density(pdf=stats.norm().pdf), np.array([0.0]), 0.01)
    assert pickle.loads(pickle.dumps(integral.cdf))(np.zeros(1)) == pytest.approx(0.5)


def slowly_falling(x):
    return 1 / (x * np.log(x) ** 2)


REFUSED = {
    r"integrates to 2\.5066283 over \(-inf, inf\)": {"logpdf": lambda x: -(x**2) / 2},
    r"integrates to 0\.5 over \(0, inf\)": {"pdf": stats.norm.pdf, "support": (0, np.inf)},
    r"integrates to 1\.001 ": {"pdf": lambda x: 1.001 * stats.norm.pdf(x)},
    r"integrates to exp\(5000\.9": {"logpdf": lambda x: 5000 - x**2 / 2},
    "0.8 .* narrow peak": {"pdf": spike(0.2).pdf},
    "pdf gives -": {"pdf": lambda x: stats.norm.pdf(x) * (1 + (x**3 - 3 * x) / 50)},
    "logpdf gives NaN": {"logpdf": stats.gamma(-1).logpdf},
    "gives NaN at x = 3": {"pdf": lambda x: np.where(x > 3, np.nan, stats.norm.pdf(x))},
    "gives NaN at x = -": {"pdf": lambda x: np.sqrt(x) * np.exp(-abs(x)), "normalise": True},
    "gives inf": {"pdf": lambda x: np.exp(800 - x**2), "normalise": True},
    r"\(5, 6\) holds no mass": {"pdf": stats.uniform.pdf, "support": (5, 6), "normalise": True},
    "infinite, near x = -?inf": {"pdf": lambda x: 1 / (1 + abs(x)), "normalise": True},
    "infinite, near x = 1": {"pdf": lambda x: 1 / (1 - x), "support": (0, 1), "normalise": True},
    "least well near x = 0.3": {"pdf": stats.dgamma(0.1, loc=0.3).pdf, "normalise": True},
    "least well near x = inf": {"pdf": slowly_falling, "support": (1.5, np.inf), "normalise": True},
    "one density": {"pdf": lambda x: [0.1, 0.2]},
    "cannot resolve": {"pdf": lambda x: 1.0, "support": (1e15, 1e15 + 1)},
    "low < high": {"pdf": stats.norm.pdf, "support": (1, 1)},
    "two numbers": {"pdf": stats.norm.pdf, "support": (0, 1, 2)},
    "one of logpdf and pdf": {"pdf": stats.norm.pdf, "logpdf": stats.norm.logpdf},
    "must be a function": {"logpdf": stats.norm()},
    "True or False": {"pdf": stats.norm.pdf, "normalise": "yes"},
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_density_is_refused_by_name(cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        checked(bw.from_density(**REFUSED[cause]), normal, atol=0.002)


def test_single_precision_is_refused_where_it_cannot_show_a_tail_well_enough():
    """A seventh of this law lies where only its power can be fitted."""
    law = stats.pareto(0.05)
    single = bw.from_density(logpdf=lambda x: law.logpdf(x).astype("f4"), support=(1, np.inf))
    with pytest.raises(ValueError, match="double precision"):
        checked(single, sampler(law), rtol=0.05, atol=1e-5)


def test_a_peak_too_near_0_to_integrate_gives_an_error_and_no_refutation():
    law = Mixture(0.5, stats.norm(), 0.5, stats.expon(0, 1e-200))
    with pytest.raises(ValueError, match="cannot be integrated"):
        checked(bw.from_density(pdf=law.pdf, normalise=True), sampler(law))


def test_a_budget_too_small_to_find_the_mass_gives_no_verdict():
    law = bw.from_density(pdf=stats.norm.pdf, normalise=True)
    with pytest.raises(ValueError, match=r"takes 2,073 draws .* Raise atol or max_draws"):
        checked(law, normal, atol=0.01, max_draws=1000)


def test_a_negative_density_cannot_be_normalised():
    edgeworth = bw.from_density(**REFUSED["pdf gives -"], normalise=True)
    with pytest.raises(ValueError, match="cannot be negative"):
        checked(edgeworth, normal)
