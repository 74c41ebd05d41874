"""The catalogue leaves nothing out, each of its entries can fail, and the manual shows it."""

import copy
from dataclasses import fields, is_dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import get_args, get_type_hints

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bothways import theory
from tests.both_ways.catalogue import CATALOGUE, table
from tests.both_ways.catalogue.entries import Equal, mean
from tests.both_ways.catalogue.inference import power_is_how_often_a_real_test_rejects as POWER

NOT_CLOSED_FORMS = {
    "decompose": {"loss", "pointwise.at", "by_block"},
    "ridge_path": {"lams", "names"},
}
"""The fields that repeat an argument, or that only ``sims`` fills in."""

SIMULATED_ERROR, COMPUTED_ERROR = Fraction(1, 4), Fraction(1, 10_000)
"""The relative errors that an entry must catch."""


def test_every_public_name_of_theory_has_an_entry():
    covered = {each.__name__ for entry in CATALOGUE for each in (entry.formula, *entry.returns)}
    assert set(theory.__all__) - covered == set(), "Add it to tests/both_ways/catalogue/."


def attributes(result):
    """The public fields and properties of a class of result, with dots for those within them."""
    hints = get_type_hints(result)
    derived = [
        n for n, each in vars(result).items() if isinstance(each, property | cached_property)
    ]
    for name in [each.name for each in fields(result)] + derived:
        if inner := [each for each in get_args(hints.get(name)) if is_dataclass(each)]:
            yield from (f"{name}.{part}" for part in attributes(inner[0]))
        elif not name.startswith("_"):
            yield name


@pytest.mark.parametrize(
    ("formula", "result"),
    dict.fromkeys((entry.formula, result) for entry in CATALOGUE for result in entry.returns),
    ids=lambda each: each.__name__,
)
def test_every_field_of_a_result_has_an_entry(formula, result):
    checked = {name for entry in CATALOGUE if entry.formula is formula for name in entry.fields}
    assert checked == set(attributes(result)) - NOT_CLOSED_FORMS.get(formula.__name__, set())


def test_no_entry_hides_another_of_the_same_name():
    assert len({entry.name for entry in CATALOGUE}) == len(CATALOGUE)


def test_the_manuals_table_is_the_catalogue():
    page = table.PAGE.read_text(encoding="utf-8")
    assert page == table.refreshed(page), "Run python -m tests.both_ways.catalogue."


def perturbed(value, path, error):
    """``value``, with the numbers at its ``path`` of attributes too small by that share."""
    if isinstance(value, list | tuple):
        return type(value)(perturbed(each, path, error) for each in value)
    if path:
        # A subclass overrides a frozen field and a property alike.
        moved, other = perturbed(getattr(value, path[0]), path[1:], error), copy.copy(value)
        kind = type("Perturbed", (type(value),), {path[0]: property(lambda _: moved)})
        object.__setattr__(other, "__class__", kind)
        return other
    if isinstance(value, int | Fraction):
        return value * (1 - error)
    # No share of 0 would move it.
    return value * float(1 - error) if np.any(value) else value + float(error)


def some_cases(entry):
    cases = []

    @settings(max_examples=8, derandomize=True, phases=[Phase.generate])
    @given(st.one_of(*entry.strategies.values()))
    def collect(case):
        cases.append(case)

    collect()
    # The first is the simplest, in which much is 0.
    return cases[::-1]


@pytest.mark.slow
@pytest.mark.parametrize("entry", CATALOGUE, ids=lambda entry: entry.formula.__name__)
def test_a_perturbed_formula_is_caught(entry):
    assert bool(entry.fields) == bool(entry.returns), "Name the fields that the entry checks."
    error, cases = SIMULATED_ERROR if entry.simulated else COMPUTED_ERROR, some_cases(entry)
    for path in [name.split(".") for name in entry.fields] or [[]]:

        def wrong(*arguments, path=path, **options):
            return perturbed(entry.formula(*arguments, **options), path, error)

        # An error near the edge of one case's tolerance is dear, and is often plain in the next.
        assert any(
            claim.is_refuted(max_draws)
            for max_draws in (2**12, 2**17)
            for case in cases
            for claim in entry.claims(wrong, *case)
        ), f"{entry.name} misses an error in {'.'.join(path) or 'its formula'}."


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ([], "claims nothing"),
        ([Equal(1, 1)], "simulated if a claim has draws"),
        ([mean(0.5, lambda rng, n: rng.random(n), atol=1e-9)], "Inconclusive"),
    ],
)
def test_a_case_that_shows_nothing_does_not_pass(claims, message):
    with pytest.raises(AssertionError, match=message):
        replace(POWER, claims=lambda formula: claims).verify(())
