import pytest

from bothways import Estimate
from bothways.files.wording import paired


@pytest.mark.parametrize(
    ("low", "high", "finding"),
    [(1, 3, "above zero"), (-1, 1, "holds zero"), (0, 2, "holds zero"), (-3, -1, "below zero")],
)
def test_an_interval_is_said_to_hold_zero_only_if_it_does(low, high, finding):
    assert finding in paired(Estimate((low + high) / 2, 0.5, low, high))
