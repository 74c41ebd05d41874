import json

import numpy as np
import pytest

from bothways.results import Estimate, Verdict
from bothways.results.sections import Series
from bothways.runner import serialization


def test_plain_data_comes_back_with_its_types():
    value = {
        (1, "a"): [None, True, 2**70, -0.0, float("inf"), "é", ("list", [])],
        "numpy": (np.float32(0.1), np.arange(6).reshape(2, 3).T, np.array(["x"]), np.array(2.0)),
        "ours": [Estimate(np.ones(2), 0.1, 0, 2), Verdict.REFUTED, Series(role="fit", x=[1])],
    }
    assert repr(serialization.decode(serialization.encode(value))) == repr(value)


@pytest.mark.parametrize("value", [len, {1}, np.array([None]), np.ma.array([1]), [object()]])
def test_anything_else_is_refused(value):
    with pytest.raises(TypeError, match="cannot be stored"):
        serialization.encode(value)


@pytest.mark.parametrize("name", ["pathlib:Path", "bothways.runner.stores:Path"])
def test_stored_data_can_name_only_the_types_of_bothways(name):
    with pytest.raises(ValueError, match="not a kind"):
        serialization._rebuilt(json.loads(f'["{name}", []]'), None, {})


def test_stored_data_is_read_after_its_class_has_been_retired():
    content = serialization.encode([Estimate(1, 2, 3, 4)])
    assert serialization.decode(content, Estimate=lambda *fields: sum(fields)) == [10]
