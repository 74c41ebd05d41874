import numpy as np
import pandas as pd
import pytest

import bothways as bw
from bothways import testing


def normal(mean=0.0, sd=1.0):
    return lambda rng, n: rng.normal(mean, sd, (n, *np.shape(mean)))


def recorded(draw, seen):
    def recording(rng, n):
        seen.append(draw(rng, n))
        return seen[-1]

    return recording


ONE_LOOK = {"min_draws": 2048, "max_draws": 2048, "rng": 0}


def test_a_variance_is_the_mean_of_the_unbiased_variances_of_batches_of_16():
    seen = []
    result = bw.check_variance([1, 1], recorded(normal([1e9, 0]), seen), atol=1, **ONE_LOOK)
    batches = (np.concatenate(seen) - [1e9, 0]).reshape(2048, 16, 2)
    np.testing.assert_allclose(result.estimate.value, batches.var(1, ddof=1).mean(0), 1e-12)


def test_a_covariance_is_the_mean_of_the_sample_covariances_of_batches_of_16():
    seen = []
    result = bw.check_covariance(np.eye(3), recorded(normal([0] * 3), seen), atol=1, **ONE_LOOK)
    slow = np.mean([np.cov(batch.T) for batch in np.concatenate(seen).reshape(-1, 16, 3)], axis=0)
    np.testing.assert_allclose(result.estimate.value, slow, atol=1e-13)


def test_a_covariance_needs_vectors():
    with pytest.raises(ValueError, match=r"shape \(n, d\)"):
        bw.check_covariance(1, normal(), atol=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "arguments", "options", "noun"),
    [
        (bw.check, (2, normal()), {}, "mean"),
        (bw.check_variance, (2, normal()), {}, "variance"),
        (bw.check_covariance, (2 * np.eye(2), normal([0, 0])), {}, "covariance"),
        (bw.check_probability, (0.9, lambda r, n: r.random(n) < 0.5), {}, "probability"),
        (bw.check_squared_bias, (2, normal()), {"truth": 1}, "squared bias"),
        (bw.check_same_mean, (normal(), normal(1)), {}, "difference of the means"),
    ],
)
def test_a_failure_speaks_of_its_own_quantity(check, arguments, options, noun):
    result = check(*arguments, atol=0.1, min_draws=4096, rng=0, **options)
    assert (result.verdict, result.quantity) == ("refuted", noun)
    assert f"put the {noun} at" in result.reason


def test_every_check_has_an_assertion():
    checks = {name.replace("check", "assert") for name in bw.__all__ if name.startswith("check_")}
    assert checks | {"assert_agrees"} == {n for n in testing.__all__ if n.startswith("assert_")}


def test_two_simulations_are_never_broadcast():
    with pytest.raises(ValueError, match="one shape"):
        bw.check_same_mean(normal(), normal([0]), atol=1)


def test_one_simulation_paired_with_itself_has_its_own_mean():
    assert bw.check_same_mean(normal(), normal(), paired=True, atol=1e-9, rng=0).horizon == 100_000


def test_single_draws_are_stacked_even_from_one_buffer():
    buffer, rng = np.empty(2), np.random.default_rng
    draws = testing.one_at_a_time(lambda rng: rng.random(out=buffer))(rng(0), 5)
    np.testing.assert_array_equal(draws, rng(0).random((5, 2)))


def test_booleans_declare_their_own_range():
    chances = np.array([0.9, 0.1 - 1e-8, 1e-8, 0])

    def cells(rng, n):
        return rng.choice(4, n, p=chances)[:, None] == np.arange(4)

    result = bw.check(chances, cells, atol=0.01, rng=0)
    assert (result.verdict, result.horizon) == ("verified", None)
    assert bw.check([0.9, 0.08, 0.02, 0], cells, atol=0.01, rng=0).verdict == "refuted"


def dirichlet(rng, n):
    return np.pad(rng.dirichlet([0.05, 0.03], n), [(0, 0), (0, 2)])


def test_a_structural_zero_is_verified_once_it_has_matched_as_far_as_the_horizon():
    mean = np.array([0.625, 0.375, 0, 0])
    result = bw.check(mean, dirichlet, atol=0.01, rng=0)
    assert (result.verdict, result.horizon) == ("verified", 100_000)
    covariance = (np.diag(mean) - np.outer(mean, mean)) / 1.08
    result = bw.check_covariance(covariance, dirichlet, atol=0.01, rng=0)
    assert (result.verdict, result.horizon) == ("verified", 100_000)


def test_a_component_that_never_varied_refutes_nothing():
    result = bw.check([0.625, 0.375, 0, 0.1], dirichlet, atol=0.01, max_draws=2**16, rng=0)
    assert [part.verdict for part in result.components[2:]] == ["verified", "inconclusive"]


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


def test_a_tuple_of_arrays_holds_the_columns():
    assert bw.check([0, 5], lambda r, n: (normal()(r, n), normal(5)(r, n)), atol=1, **ONE_LOOK)
