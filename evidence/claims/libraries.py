"""The samplers of SciPy and NumPy, each with the law that it should follow.

A joint law is checked by the coordinates whose laws are known. Left out are
``dirichlet_multinomial``, which has no sampler, ``random_correlation``, which has no such
coordinate, and ``rng.shuffle``, which is checked through ``rng.permutation``.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.stats._distr_params import distcont, distdiscrete

from bothways.checks import Draw

EXTREMES = (0.03, 30)
"""SciPy's own test parameters are multiplied by each of these, where that leaves them valid."""


@dataclass(frozen=True)
class Setting:
    """``law`` makes the law, as even that can be slow."""

    name: str
    law: Callable[[], Any]
    draw: Draw


def _spelled(name: str, arguments: Sequence[Any]) -> str:
    shown = (f"{each:.3g}" if isinstance(each, float) else str(each) for each in arguments)
    return f"{name}({', '.join(shown)})"


def _rvs(family: Any, arguments: Sequence[Any], rng: np.random.Generator, n: int) -> Any:
    return family.rvs(*arguments, size=n, random_state=rng)


def _scaled(value: Any, factor: float) -> Any:
    if isinstance(value, int):
        return int(np.sign(value)) * max(round(abs(value) * factor), 1)
    return float(f"{value * factor:.3g}") if isinstance(value, float) else value


def scipy_families(extreme: bool) -> Iterator[Setting]:
    """Every univariate family. A chance is left as it is where scaling would spoil it."""
    usual = {name: tuple(shapes) for name, shapes in reversed([*distcont, *distdiscrete])}
    for name, shapes in sorted(usual.items()):
        family, settings = getattr(stats, name), [] if extreme else [shapes]
        for factor in EXTREMES if extreme else ():
            tries = (
                tuple(_scaled(each, factor) if isinstance(each, kinds) else each for each in shapes)
                for kinds in ((int, float), int)
            )
            valid = next((each for each in tries if not np.isnan(family.support(*each)[0])), shapes)
            settings += [valid] * (valid != shapes)
        for each in settings:
            yield Setting(_spelled(name, each), partial(family, *each), partial(_rvs, family, each))


def scipy_objects() -> Iterator[Setting]:
    """The laws that are objects with a method ``sample``."""
    normal = stats.Normal(mu=1, sigma=2)
    laws = {
        "Normal(1, 2)": normal,
        "Uniform(-1, 3)": stats.Uniform(a=-1, b=3),
        "Binomial(10, 0.3)": stats.Binomial(n=10, p=0.3),
        "Binomial(10⁹, 10⁻⁸)": stats.Binomial(n=10**9, p=1e-8),
        "Mixture of far normals": stats.Mixture([normal, normal + 50], weights=[0.99, 0.01]),
        "truncate(Normal(), 5, 6)": stats.truncate(stats.Normal(), 5, 6),
        "exp(Normal(1, 2))": stats.exp(normal),
        "order_statistic(Normal(1, 2), 2, 9)": stats.order_statistic(normal, r=2, n=9),
    }
    if hasattr(stats, "Logistic"):
        laws["Logistic()"] = stats.Logistic()
    for name, law in laws.items():
        yield Setting(name, lambda law=law: law, lambda rng, n, law=law: law.sample(n, rng=rng))


def scipy_joint() -> Iterator[Setting]:
    """Joint laws, by those of their coordinates whose laws are known."""
    cov, sd = np.array([[1, 1.2], [1.2, 4]]), np.array([1, 2])
    entry = stats.beta(1, 1, loc=-1, scale=2)

    def diagonal(matrices: Any) -> Any:
        return np.diagonal(matrices, axis1=1, axis2=2)

    def corner(matrices: Any) -> Any:
        return matrices[:, 0, 1]

    same, chances = np.asarray, [0.2, 0.3, 0.5]
    cases = [
        ("multivariate_normal", ([0, 1], cov), stats.norm([0, 1], sd), same),
        ("multivariate_t", ([0, 1], cov, 3), stats.t(3, [0, 1], sd), same),
        ("dirichlet", ([1, 2, 3],), stats.beta([1, 2, 3], [5, 4, 3]), same),
        ("multinomial", (9, chances), stats.binom(9, chances), same),
        ("multivariate_hypergeom", ([3, 5, 9], 6), stats.hypergeom(17, np.r_[3, 5, 9], 6), same),
        ("wishart", (5, cov), stats.chi2(5, scale=sd**2), diagonal),
        ("invwishart", (5, cov), stats.invgamma(2, scale=sd**2 / 2), diagonal),
        ("matrix_normal", (None, cov, cov), stats.norm(0, 2), corner),
        ("normal_inverse_gamma", (0, 1, 2, 2), [stats.t(4), stats.invgamma(2, scale=2)], tuple),
        ("ortho_group", (3,), entry, corner),
        ("special_ortho_group", (3,), entry, corner),
        ("unitary_group", (3,), stats.beta(1, 2), lambda u: np.abs(corner(u)) ** 2),
        ("uniform_direction", (3,), entry, same),
        ("random_table", ([7, 9], [6, 10]), stats.hypergeom(16, 7, 10), corner),
        ("vonmises_fisher", ([1, 0, 0], 2), stats.truncexpon(4, scale=0.5), lambda x: 1 - x[:, 0]),
    ]
    if hasattr(stats, "matrix_t"):
        cases.append(("matrix_t", (None, cov, cov, 4), stats.t(4), corner))
    for name, arguments, law, part in cases:
        rvs = partial(_rvs, getattr(stats, name), arguments)
        yield Setting(name, lambda law=law: law, lambda r, n, rvs=rvs, part=part: part(rvs(r, n)))


def _zipf(a: float) -> Callable[[Any], Any]:
    """SciPy's cdf adds up every chance on the way to x, which these draws do not allow."""
    return lambda x: 1 - special.zeta(a, np.floor(x).clip(0) + 1) / special.zeta(a)


_GENERATOR: dict[str, tuple[Callable[..., Any], list[tuple[Any, ...]]]] = {
    "beta": (stats.beta, [(2, 3), (0.01, 0.02), (1e6, 0.5), (1e-3, 1e3)]),
    "binomial": (
        stats.binom,
        [(10, 0.3), (100, 0.31), (10**9, 1e-8), (10**12, 0.5), (2**62, 1e-17)],
    ),
    "chisquare": (stats.chi2, [(3,), (0.01,), (1e9,)]),
    "choice": (partial(stats.randint, 0), [(7,), (10**9,)]),
    "dirichlet": (lambda a: stats.beta(a, sum(a) - np.array(a)), [([1, 2, 3],), ([0.05, 0.02],)]),
    "exponential": (partial(stats.expon, 0), [(2,), (1e-300,), (1e300,)]),
    "f": (stats.f, [(5, 7), (0.1, 0.1), (1e6, 1e6)]),
    "gamma": (lambda a, b: stats.gamma(a, scale=b), [(2.5, 2), (1e-3, 1), (1e12, 1)]),
    "geometric": (stats.geom, [(0.3,), (0.999,), (1e-12,)]),
    "gumbel": (stats.gumbel_r, [(1, 2), (1e9, 1)]),
    "hypergeometric": (
        lambda good, bad, n: stats.hypergeom(good + bad, good, n),
        [(7, 9, 5), (500, 900, 300), (10**8, 10**8, 40)],
    ),
    "integers": (stats.randint, [(1, 7), (0, 3 * 2**30), (-(2**61), 2**61)]),
    "laplace": (stats.laplace, [(1, 2), (0, 1e-200)]),
    "logistic": (stats.logistic, [(1, 2), (-1e9, 1e3)]),
    "lognormal": (lambda m, s: stats.lognorm(s, scale=np.exp(m)), [(1, 0.5), (0, 100), (0, 1e-8)]),
    "logseries": (stats.logser, [(0.6,), (1e-3,), (0.9999,)]),
    "multinomial": (stats.binom, [(9, [0.2, 0.3, 0.5]), (10**6, [1e-6, 1 - 1e-6])]),
    "multivariate_hypergeometric": (
        lambda colours, n: stats.hypergeom(sum(colours), np.array(colours), n),
        [([3, 5, 9], 6), ([2, 10**6], 10**5)],
    ),
    "multivariate_normal": (
        lambda mean, cov: stats.norm(mean, np.sqrt(np.diag(cov))),
        [([0, 1], [[1, 1], [1, 4]]), ([0, 0], [[1e-6, 1], [1, 1e6]])],
    ),
    "negative_binomial": (stats.nbinom, [(5, 0.4), (0.01, 1e-4), (1e6, 0.999)]),
    "noncentral_chisquare": (stats.ncx2, [(3, 2), (0.1, 0.1), (0.5, 1e4)]),
    "noncentral_f": (stats.ncf, [(5, 7, 2), (0.3, 0.3, 100)]),
    "normal": (stats.norm, [(1, 2), (1e12, 1), (0, 1e-300)]),
    "pareto": (stats.lomax, [(3,), (0.01,), (1e9,)]),
    "poisson": (stats.poisson, [(3,), (10,), (1e-4,), (1e6,), (1e15,), (1e18,)]),
    "power": (stats.powerlaw, [(3,), (0.005,), (1e9,)]),
    "random": (stats.uniform, [()]),
    "rayleigh": (partial(stats.rayleigh, 0), [(2,), (1e200,)]),
    "standard_cauchy": (stats.cauchy, [()]),
    "standard_exponential": (stats.expon, [()]),
    "standard_gamma": (stats.gamma, [(2.5,), (0.999,), (1e-5,)]),
    "standard_normal": (stats.norm, [()]),
    "standard_t": (stats.t, [(5,), (0.05,), (1e12,)]),
    "triangular": (
        lambda low, mode, high: stats.triang((mode - low) / (high - low), low, high - low),
        [(0, 1, 3), (-1, -1, 1e-9)],
    ),
    "uniform": (lambda low, high: stats.uniform(low, high - low), [(-1, 3), (1, 1 + 2.0**-40)]),
    "vonmises": (lambda mu, kappa: stats.vonmises(kappa), [(0, 2), (0, 1e-6), (0, 1e7)]),
    "wald": (lambda m, s: stats.invgauss(m / s, scale=s), [(1, 2), (1e9, 1), (1e-3, 1e3)]),
    "weibull": (stats.weibull_min, [(1.5,), (0.01,), (1e6,)]),
    "zipf": (_zipf, [(4,), (1.5,), (1.05,), (30,)]),
}
"""Each method of ``Generator``: its law, its usual arguments, and then extreme ones."""


def _method(name: str, arguments: Sequence[Any], **options: Any) -> Draw:
    return lambda rng, n: getattr(rng, name)(*arguments, size=n, **options)


def numpy_methods(extreme: bool) -> Iterator[Setting]:
    """Every method of ``Generator`` that draws. Short floats count as extreme."""
    for name, (law, settings) in _GENERATOR.items():
        for each in settings[1:] if extreme else settings[:1]:
            yield Setting(_spelled(f"rng.{name}", each), partial(law, *each), _method(name, each))
    if extreme:
        for name in ("random", "standard_exponential", "standard_gamma", "standard_normal"):
            law, (each, *_) = _GENERATOR[name]
            draw = _method(name, each, dtype=np.float32)
            yield Setting(_spelled(f"rng.{name}", [*each, "float32"]), partial(law, *each), draw)
        return

    def orders(draw: Draw) -> Draw:
        return lambda rng, n: draw(rng, n) @ [9, 3, 1]

    order = dict.fromkeys((5, 7, 11, 15, 19, 21), 1 / 6)
    others = {
        "bytes": (stats.randint(0, 256), lambda r, n: np.frombuffer(r.bytes(n), np.uint8)),
        "permuted": (order, orders(lambda r, n: r.permuted(np.tile([0, 1, 2], (n, 1)), axis=1))),
        "permutation": (order, orders(lambda r, n: np.array([r.permutation(3) for _ in range(n)]))),
    }
    for name, (law, draw) in others.items():
        yield Setting(f"rng.{name}", lambda law=law: law, draw)


GROUPS: dict[str, Callable[[], Iterator[Setting]]] = {
    "SciPy's families, usual parameters": partial(scipy_families, False),
    "SciPy's families, extreme parameters": partial(scipy_families, True),
    "SciPy's law objects": scipy_objects,
    "SciPy's joint laws, by coordinates": scipy_joint,
    "NumPy, usual parameters": partial(numpy_methods, False),
    "NumPy, extreme parameters": partial(numpy_methods, True),
}
