import numpy as np
import pytest

from bothways.runner import Stream


def test_a_stream_is_found_by_its_name_alone():
    first = Stream(1).child("a", np.int64(2)).generator().random()
    assert first == Stream.of(1).child("a").child(2).generator().random()
    others = [Stream(2, ("a", 2)), Stream(1, ("a", "2")), Stream(1, (2, "a")), Stream(1, ("a",))]
    assert first not in [stream.generator().random() for stream in others]


def test_a_generator_moves_on_and_a_bad_seed_is_refused():
    rng = np.random.default_rng(0)
    assert Stream.of(rng) != Stream.of(rng)
    with pytest.raises(TypeError, match="rng"):
        Stream.of("seed")
