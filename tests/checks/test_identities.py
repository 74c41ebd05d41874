import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bothways as bw
from bothways.results.document import CheckRecord


def test_complex_numbers_in_single_precision_are_allowed_its_rounding():
    single = np.complex64(0.1 + 0.2j)
    assert bw.check_identity(0.1 + 0.2j, single)
    assert bw.check_identity(0.1 + 0.2j, complex(single)).verdict == "refuted"


@given(st.floats(1e-200, 1e200))
def test_rounding_is_forgiven_at_any_size_and_a_small_error_is_not(size):
    assert bw.check_identity(0.3 * size, 0.1 * size + 0.2 * size)
    assert bw.check_identity(size, size * (1 + 1e-12)).verdict == "refuted"


def test_the_allowance_grows_with_the_condition_number():
    assert bw.check_identity(1, 1 + 1e-9, condition=1e6)
    assert bw.check_identity(1, 1 + 1e-6, condition=1e6).verdict == "refuted"


@pytest.mark.parametrize("condition", [2e7, 1e300, np.inf])
def test_an_allowance_above_a_millionth_shows_nothing(condition):
    result = bw.check_identity(1, 1, condition=condition)
    assert CheckRecord.of("id", result).verdict == "inconclusive"


def test_terms_that_cancel_are_judged_by_their_size():
    assert bw.check_identity(0, 0.1 + 0.2 - 0.3, scale=0.3)
    assert bw.check_identity(0, 1e-9, scale=0.3).verdict == "refuted"
    assert bw.check_identity(0, 0)


def test_each_entry_is_judged_at_its_own_size():
    result = bw.check_identity([1e12, 1], [1e12, 1.001])
    assert (result.verdict, result.kind, result.draws) == ("refuted", "identity", 0)
    assert [part.verdict for part in result.components] == ["verified", "refuted"]


@pytest.mark.parametrize(
    ("expected", "computed", "options", "message"),
    [
        (0, 1e-17, {}, "Give scale"),
        (1, np.nan, {}, "computed"),
        (np.inf, np.inf, {}, "expected"),
        ([1, 1], [[1], [1]], {}, "one shape"),
        (1, np.ones(2**19), {}, "at most"),
        ([], [], {}, "not empty"),
        (1, 1, {"condition": np.nan}, "condition"),
        (1, 1, {"condition": -1}, "condition"),
        (1, 1, {"scale": -1}, "scale"),
    ],
)
def test_bad_input_gets_no_verdict(expected, computed, options, message):
    with pytest.raises(ValueError, match=message):
        bw.check_identity(expected, computed, **options)
