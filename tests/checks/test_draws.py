import numpy as np
import pytest

import bothways as bw
from bothways import testing

MODES = [{}, {"bounds": (-9, 9)}, {"max_variance": 2}]


def normal(rng, n):
    return rng.normal(size=n)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_draw_that_is_not_finite_is_never_dropped(bad, mode):
    with pytest.raises(ValueError, match="none is dropped"):
        bw.check(0, lambda rng, n: np.append(normal(rng, n - 1), bad), atol=1, **mode)


def test_a_masked_draw_is_never_dropped():
    with pytest.raises(ValueError, match="masked"):
        bw.check(0, lambda rng, n: np.ma.masked_less(normal(rng, n), 0), atol=1)


@pytest.mark.parametrize(
    ("expected", "shape"),
    [
        (0, lambda n: ()),
        (0, lambda n: n - 1),
        (0, lambda n: (n, 3)),
        ([0, 0], lambda n: n),
        ([0, 0], lambda n: (n, 1)),
        ([0, 0], lambda n: (2, n)),
        ([[0], [0]], lambda n: (n, 2)),
    ],
)
def test_a_wrong_shape_or_count_is_never_broadcast(expected, shape):
    with pytest.raises(ValueError, match="returned shape"):
        bw.check(expected, lambda rng, n: rng.normal(size=shape(n)), atol=1)


def test_a_column_counts_as_one_quantity():
    column = bw.check(0, lambda rng, n: rng.normal(size=(n, 1)), atol=1, rng=0)
    assert column.low == bw.check(0, normal, atol=1, rng=0).low


def test_an_exception_in_draw_keeps_its_type_and_says_where_it_arose():
    with pytest.raises(ZeroDivisionError, match="no verdict"):
        bw.check(0, lambda rng, n: 1 / 0, atol=1)


def test_single_draws_are_stacked_even_from_one_buffer():
    buffer, rng = np.empty(2), np.random.default_rng
    draws = testing.one_at_a_time(lambda rng: rng.random(out=buffer))(rng(0), 5)
    np.testing.assert_array_equal(draws, rng(0).random((5, 2)))
