import pandas as pd
import pytest

import bothways as bw
from bothways import testing


def framed(rng, n):
    return pd.DataFrame({"a": rng.normal(1, 1, n), "b": rng.normal(0.5, 2, n)})


@pytest.mark.parametrize("labelled", [pd.Series, dict])
@pytest.mark.parametrize(
    "draw",
    [
        framed,
        lambda rng, n: framed(rng, n).to_dict("series"),
        testing.one_at_a_time(lambda rng: {"a": rng.normal(1), "b": rng.normal(0.5)}),
    ],
)
def test_labelled_numbers_are_matched_by_name(labelled, draw):
    expected, atol = labelled({"b": 0.5, "a": 1}), labelled({"a": 0.2, "b": 0.3})
    result = bw.check(expected, draw, atol=atol, min_draws=2048, rng=0)
    assert result
    assert [(part.name, part.tolerance) for part in result.components] == [("b", 0.3), ("a", 0.2)]


def test_labels_that_differ_are_an_error():
    with pytest.raises(ValueError, match=r"\[a, b\] do not match \[b, c\]"):
        bw.check({"b": 0.5, "c": 1}, framed, atol=0.1)


def test_a_labelled_matrix_is_matched_along_both_axes_and_names_its_entries():
    expected = pd.DataFrame([[0, 1], [3, 0]], index=["a", "b"], columns=["b", "a"])
    result = bw.check_covariance(expected, framed, atol=0.3, min_draws=2048, rng=0)
    assert [part.name for part in result.components if not part] == ["b, b"]


def test_identities_and_two_simulations_match_labels_too():
    assert bw.check_identity(pd.Series({"a": 1, "b": 2}), pd.Series({"b": 2, "a": 1}))
    result = bw.check_same_mean(
        lambda rng, n: framed(rng, n)[["b", "a"]], framed, atol=0.2, min_draws=2048, rng=0
    )
    assert result
    assert list(result.to_frame()["name"]) == ["a", "b"]
