"""Check real samplers of PyTorch and JAX, with no glue but a seed.

Neither library is a dependency, so the part of one that is not installed is left out. Every check
has the default tolerance of a law, or 1% for a gradient. The exit status is 1 if a verdict is not
the one that its row explains.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats
from tabulate import tabulate

import bothways as bw

TOKENS, TOP_P = 128_000, 0.9


class Trial(NamedTuple):
    """A check, and the ``fault`` for which it should be refuted, if there is one."""

    name: str
    check: Callable[..., bw.Check]
    fault: str = ""


def nucleus(logits: Any) -> Any:
    """The chances under top-p sampling, from its definition and in double precision."""
    chances = special.softmax(np.asarray(logits, float))
    least = (ordered := np.sort(chances)[::-1])[ordered.cumsum().searchsorted(TOP_P)]
    kept = np.where(chances >= least, chances, 0)
    return kept / kept.sum()


def torch_trials() -> Iterator[Trial]:
    import torch
    from torch import distributions as d

    def seeded(sample: Callable[[tuple[int]], Any]) -> Callable[..., Any]:
        def draw(rng: np.random.Generator, n: int) -> Any:
            torch.default_generator.manual_seed(int(rng.integers(2**32)))
            return sample((n,))

        return draw

    def against(law: Any, sample: Callable[..., Any]) -> Callable[..., bw.Check]:
        return partial(bw.check_distribution, law, seeded(sample))

    def own_density(name: str, law: Any, fault: str = "") -> Trial:
        density = bw.from_density(logpdf=law.log_prob)
        return Trial(f"{name} against `log_prob`", against(density, law.sample), fault)

    for kind, *parameters in [
        (d.Normal, 1000.0, 0.1),
        (d.Gamma, 0.3, 2.0),
        (d.Beta, 0.5, 0.5),
        (d.StudentT, 1.5),
        (d.Cauchy, 0.0, 1.0),
        (d.LogNormal, 0.0, 3.0),
        (d.Weibull, 1.0, 0.5),
        (d.Pareto, 2.0, 0.5),
        (d.Gumbel, 1.0, 2.0),
        (d.Laplace, 0.0, 1.0),
        (d.Kumaraswamy, 2.0, 0.7),
        (d.FisherSnedecor, 3.0, 5.0),
        (d.InverseGamma, 2.0, 1.0),
        (d.ContinuousBernoulli, 0.3),
    ]:
        name = f"{kind.__name__}({', '.join(f'{each:g}' for each in parameters)})"
        yield own_density(name, kind(*parameters))
    modes = d.Normal(torch.tensor([0.0, 50, -1000]), torch.tensor([1, 0.01, 5]))
    weights = d.Categorical(torch.tensor([0.7, 0.29, 0.01]))
    yield own_density("three normal modes", d.MixtureSameFamily(weights, modes))
    angle = d.VonMises(1.0, 4.0)
    circle = bw.from_density(logpdf=angle.log_prob, support=(-math.pi, math.pi))
    yield Trial("VonMises(1, 4) against `log_prob`", against(circle, angle.sample))
    yield own_density("Gamma(0.05, 1)", d.Gamma(0.05, 1.0))
    yield own_density("Beta(0.1, 0.1)", d.Beta(0.1, 0.1))
    for name, law in [("Poisson(30)", d.Poisson(30.0)), ("Binomial(99, 0.3)", d.Binomial(99, 0.3))]:
        chances = law.log_prob(torch.arange(100.0)).exp()
        yield Trial(f"{name} against `log_prob`", against(chances, law.sample))

    batch = d.Normal(torch.tensor([0.0, 5.0], requires_grad=True), 2.0)
    yield Trial("two Normals' `rsample` against `cdf`", against(batch, batch.rsample))
    gamma = d.Gamma(2.5, 1.0)
    yield Trial("Gamma(2.5, 1) against `cdf`", against(gamma, gamma.sample))
    rounded = against(gamma, lambda shape: gamma.sample(shape).bfloat16())
    yield Trial("the same, rounded to bfloat16", rounded)
    yield Trial(
        "`randn` in bfloat16", against(stats.norm(), partial(torch.randn, dtype=torch.bfloat16))
    )
    coarse = against(stats.uniform(), partial(torch.rand, dtype=torch.bfloat16))
    yield Trial("`rand` in bfloat16", coarse, "about 1 draw in 500 is exactly 0")
    circular = partial(torch.randn, dtype=torch.complex64)
    yield Trial("`randn` in complex64", against(stats.norm(0, 0.5**0.5), circular))

    def gradients(shape: tuple[int]) -> Any:
        """Of x² in the shape a of a gamma draw x. The mean of x² is a(a + 1)."""
        a = torch.full(shape, 2.5, requires_grad=True)
        return torch.autograd.grad((d.Gamma(a, 1.0).rsample() ** 2).sum(), a)[0]

    a = torch.tensor(2.5, requires_grad=True)
    gradient = partial(bw.check, 2 * a + 1, seeded(gradients), rtol=0.01)
    yield Trial("a reparameterised gradient of Gamma", gradient)

    # Zipf's law, with the tokens in no order.
    logits = -1.1 * torch.tensor(np.random.default_rng(0).permutation(TOKENS) + 1.0).float().log()
    ordered, tokens = logits.softmax(0).sort(descending=True)
    kept = ordered * (ordered.cumsum(0) - ordered < TOP_P)

    def top_p(shape: tuple[int], most: int = TOKENS) -> Any:
        return tokens[torch.multinomial(kept[:most], *shape, replacement=True)]

    yield Trial(f"top-p over {TOKENS:,} tokens", against(nucleus(logits), top_p))
    cut = against(nucleus(logits), partial(top_p, most=10_000))
    yield Trial("the same, cut to the top 10,000", cut, "the cut was planted")


def jax_trials() -> Iterator[Trial]:
    import jax
    from jax import random
    from jax.scipy import stats as densities

    def against(law: Any, sample: Callable[..., Any], **options: Any) -> Callable[..., bw.Check]:
        def draw(rng: np.random.Generator, n: int) -> Any:
            return sample(random.key(rng.integers(2**31)), shape=(n,), **options)

        return partial(bw.check_distribution, law, draw)

    normal = bw.from_density(logpdf=densities.norm.logpdf)
    yield Trial("`normal` against `logpdf`", against(normal, random.normal))
    gamma = bw.from_density(logpdf=partial(densities.gamma.logpdf, a=0.5), support=(0, math.inf))
    yield Trial("`gamma`(0.5) against `logpdf`", against(gamma, random.gamma, a=0.5))
    yield Trial("`cauchy` against `cdf`", against(densities.cauchy.cdf, random.cauchy))
    logits = jax.numpy.arange(10.0) / 3
    chances = jax.nn.softmax(logits)
    yield Trial("`categorical`", against(chances, random.categorical, logits=logits))
    coarse = against(normal, random.normal, dtype="bfloat16")
    yield Trial("`normal` in bfloat16", coarse, "it has 128 values, and none is above 2.52")


def main(words: Sequence[str]) -> int:
    """Run the trials whose names hold any of the ``words``, or all of them."""
    surprises = 0
    for library, trials in {"torch": torch_trials, "jax": jax_trials}.items():
        if not find_spec(library):
            print(f"{library} is not installed, so its trials are left out.")
            continue
        rows, reasons = [], []
        for name, check, fault in trials():
            if words and not any(word in f"{library} {name}" for word in words):
                continue
            started = time.process_time()
            with warnings.catch_warnings(action="error"):
                result = check(rng=0)
            rows.append([name, result.verdict, result.draws, time.process_time() - started, fault])
            reasons += [] if result else [f"- {name}: {result.reason}"]
            surprises += result.verdict != ("refuted" if fault else "verified")
        if not rows:
            continue
        headers = [library, "verdict", "draws", "CPU seconds", "why"]
        table = tabulate(rows, headers, tablefmt="github", intfmt=",", floatfmt=".1f")
        print(table, "", *reasons, "", sep="\n", flush=True)
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
