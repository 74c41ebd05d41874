from dataclasses import replace

import pytest

from evidence.verdicts import planting
from evidence.verdicts.plants import PLANTS


@pytest.mark.parametrize("plant", PLANTS, ids=lambda plant: plant.slip)
def test_every_error_can_still_be_planted(plant):
    compile(planting.planted(plant), plant.file, "exec")


@pytest.mark.parametrize(
    ("wrong", "outcome"), [("var(axis=-2)", "MISSED"), ("oops()", "AttributeError")]
)
def test_a_harmless_change_or_a_crash_is_no_catch(wrong, outcome):
    (plant,) = (plant for plant in PLANTS if plant.right == "var(axis=-2)")
    row = planting.trial(replace(plant, wrong=wrong))
    assert row.cells["outcome"] == outcome
    assert row.broken
