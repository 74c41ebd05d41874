"""What an entry of the catalogue is, and the claims that it can make.

An entry states claims and does not judge them. It is also handed its closed form, and does not
import it. So the same entry serves to verify the formula, and to refute a perturbed one.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np
from hypothesis.strategies import SearchStrategy

import bothways as bw
from bothways import testing

MIN_DRAWS = 2**12
"""The first look. These laws have no rare events, so a check need not search for one."""

MAX_DRAWS = 2**22
"""The budget. An example that needs more is inconclusive, and so fails."""

ROUNDING = 256 * np.finfo(float).eps
"""The relative error that ``assert_identity`` allows at a condition number of 1."""


@dataclass(frozen=True)
class Claim:
    """That ``exact`` agrees with ``other``, which is a draw function or a second computation.

    ``check`` and ``assertion`` judge it alike. Only the assertion is seeded by the test, and counts
    in the suite's chance of a false failure.
    """

    check: Callable[..., Any]
    assertion: Callable[..., Any]
    exact: Any
    other: Any
    options: Mapping[str, Any]

    @property
    def random(self):
        return "min_draws" in self.options

    def verify(self):
        """Raise ``AssertionError`` unless the claim is verified."""
        budget = {"max_draws": MAX_DRAWS} if self.random else {}
        self.assertion(self.exact, self.other, **self.options, **budget)

    def is_refuted(self, max_draws):
        budget = {"max_draws": max_draws, "rng": 0} if self.random else {}
        return self.check(self.exact, self.other, **self.options, **budget).verdict == "refuted"


def _about_draws(check, assertion):
    def claim(exact, draw, **options):
        return Claim(check, assertion, exact, draw, {"min_draws": MIN_DRAWS} | options)

    return claim


mean = _about_draws(bw.check, testing.assert_agrees)
variance = _about_draws(bw.check_variance, testing.assert_variance)
covariance = _about_draws(bw.check_covariance, testing.assert_covariance)
probability = _about_draws(bw.check_probability, testing.assert_probability)


def close(exact, computed, rtol=ROUNDING, scale=None):
    """Two computations differ by at most ``rtol`` times the larger of ``exact`` and ``scale``."""
    options = {"condition": rtol / ROUNDING, "scale": scale}
    return Claim(bw.check_identity, testing.assert_identity, exact, computed, options)


@dataclass(frozen=True)
class Equal:
    """The claim that two computations in exact arithmetic give the same."""

    exact: Any
    other: Any
    random = False

    def verify(self):
        assert self.exact == self.other, f"expected {self.exact}, and computed {self.other}"

    def is_refuted(self, max_draws):
        return self.exact != self.other


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One way to check a public name of ``theory``. A name may have several.

    Attributes:
        formula: The closed form.
        claims: ``claims(formula, *case)`` yields what must hold. Its name is the theorem.
        cases: A strategy of cases, or several by name, so that chance leaves none of them out.
        examples: How many cases a seeded run draws from each strategy.
        kept: Cases by name, which every run tries. Whatever a random search finds is kept here.
        fields: Where the result is a class, the fields that the claims check.
        drawn: What the cases are, in the manual's words.
        simulated: The other way in the manual's words, if the quantity is random.
        computed: The same, if it is not.
    """

    formula: Any
    claims: Callable[..., Iterator[Claim | Equal]]
    cases: SearchStrategy | Mapping[str, SearchStrategy]
    examples: int = 5
    kept: Mapping[str, tuple] = field(default_factory=dict)
    fields: tuple[str, ...] = ()
    drawn: str
    simulated: str = ""
    computed: str = ""

    @property
    def name(self):
        return self.claims.__name__

    @property
    def strategies(self):
        return self.cases if isinstance(self.cases, Mapping) else {"drawn": self.cases}

    @property
    def returns(self):
        """The classes of result in the formula's return annotation."""
        hint = get_type_hints(self.formula).get("return")
        named = [getattr(hint, "__origin__", hint), *get_args(hint)]
        return [each for each in named if is_dataclass(each)]

    def verify(self, case):
        """Raise unless the case gives claims of the kind that the entry names, and all hold."""
        claims = list(self.claims(self.formula, *case))
        assert claims, "The entry claims nothing of this case."
        assert any(claim.random for claim in claims) == bool(self.simulated), (
            "An entry is simulated if a claim has draws, and otherwise computed."
        )
        for claim in claims:
            claim.verify()


def entry(formula, cases, **options):
    """Make an ``Entry`` of the function that yields its claims."""
    return lambda claims: Entry(formula=formula, claims=claims, cases=cases, **options)
