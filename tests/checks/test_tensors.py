"""Tensors as draws, as expected values and as laws.

Each test runs on a stand-in that refuses what PyTorch refuses, and on any real library that is
installed. ``evidence/tensors.py`` has the longer trial.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import bothways as bw
from bothways import inputs, testing
from bothways.checks.laws import edges

pytestmark = pytest.mark.filterwarnings("error")


def nearest_bfloat16(x):
    """By the bits, as the hardware rounds, and so not as ``inputs.rounded_to`` does."""
    bits = np.array(x, np.float32).view(np.uint32)
    return np.array((bits + 0x7FFF + (bits >> 16) % 2) & 0xFFFF0000, np.uint32).view(np.float32)


class Tensor:
    def __init__(self, values, dtype="float64"):
        self.dtype = dtype
        self.values = nearest_bfloat16(values) if dtype == "bfloat16" else np.array(values, dtype)
        self.shape = self.values.shape

    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad.")

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        return Tensor(self.values[index], self.dtype)

    def __float__(self):
        raise AssertionError("PyTorch warns of this.")

    def detach(self):
        return self

    def float(self):
        return Tensor(self.values, "float32")

    def numpy(self, *, force=False):
        if self.dtype == "bfloat16" or not force:
            raise TypeError("Got unsupported ScalarType.")
        return self.values


class Exponential:
    """It takes only tensors, and only within its support."""

    support = SimpleNamespace(lower_bound=0.0)

    def __init__(self, rate):
        self.rate = rate.values

    def _times_rate(self, x):
        if not isinstance(x, Tensor) or (x.values < 0).any():
            raise ValueError("The value argument must be a Tensor within the support.")
        return x.values * self.rate

    def cdf(self, x):
        return Tensor(-np.expm1(-self._times_rate(x)))

    def log_prob(self, x):
        return Tensor(np.log(self.rate) - self._times_rate(x))


@pytest.fixture(params=["stand-in", "torch"])
def library(request, monkeypatch):
    if request.param == "stand-in":
        module = SimpleNamespace(tensor=Tensor, float64="float64", float32="float32")
        monkeypatch.setitem(sys.modules, "torch", module)
        return SimpleNamespace(tensor=Tensor, Exponential=Exponential)
    torch = pytest.importorskip("torch")
    return SimpleNamespace(tensor=with_gradient, Exponential=torch.distributions.Exponential)


def with_gradient(values, dtype="float64"):
    torch = pytest.importorskip("torch")
    return torch.tensor(np.array(values), dtype=getattr(torch, dtype), requires_grad=True)


def in_jax(values, dtype="float64"):
    jax = pytest.importorskip("jax")
    return jax.device_put(np.array(values).astype(getattr(jax.numpy, dtype)))


@pytest.fixture(params=[Tensor, with_gradient, in_jax])
def tensor(request):
    return request.param


def normal(rng, n):
    return rng.normal(size=n)


def checked(law, draw, **options):
    return bw.check_distribution(law, draw, **{"atol": 0.05, "rng": 0} | options)


QUICK = {"min_draws": 4096, "rng": 0}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_tensor_gives_the_result_that_its_numbers_give(tensor, dtype):
    def draw(rng, n):
        return nearest_bfloat16(rng.normal([1, 2], size=(n, 2)))

    plain = bw.check([1, 2], draw, atol=[0.125, 0.25], **QUICK)
    options = {"atol": tensor([0.125, 0.25], dtype), **QUICK}
    forms = [
        lambda x: tensor(x, dtype),
        lambda x: (tensor(x[:, 0], dtype), tensor(x[:, 1], dtype)),
        lambda x: {0: tensor(x[:, 0], dtype), 1: tensor(x[:, 1], dtype)},
    ]
    for form in forms:
        result = bw.check(tensor([1, 2], dtype), lambda r, n, f=form: f(draw(r, n)), **options)
        assert result
        assert result.reason == plain.reason


def test_every_number_of_a_claim_may_be_a_tensor(tensor):
    def pairs(rng, n):
        return tensor(rng.random((n, 2)))

    half, tenth = tensor(0.5), tensor(0.1)
    assert bw.check([half, bw.AtMost(tensor(0.6))], pairs, atol=[tenth, tenth], **QUICK)
    assert bw.check({0: half, 1: half}, pairs, rtol=tenth, bounds=(tensor(0.0), tensor(1.0)), rng=0)
    assert bw.check(bw.Between(tensor([0.4, 0.4]), tensor(0.6)), pairs, **QUICK)
    assert bw.check_quantile(tensor([0.5, 0.5]), pairs, half, atol=tenth, rng=0)
    assert bw.check_same_mean(pairs, pairs, rtol=tenth, **QUICK)
    assert bw.check_probability(half, lambda rng, n: rng.random(n) < 0.5, atol=tenth, rng=0)
    assert bw.check_identity([[half]], tensor([[0.5]]), condition=tensor(2.0), scale=half)
    assert checked(stats.uniform(), pairs, atol=tenth)
    assert testing.assert_agrees(tensor([0.5, 0.5]), pairs, atol=tenth, min_draws=4096)


def test_tensors_may_be_stored_or_drawn_one_at_a_time(tensor):
    rows = np.random.default_rng(0).normal(size=2000)
    for stored in (tensor(rows), [tensor(x) for x in rows]):
        assert checked(stats.norm(), stored, atol=0.1)
        assert bw.check(1, stored, atol=0.2).verdict == "refuted"
    assert checked(stats.norm(), testing.one_at_a_time(lambda rng: tensor(rng.normal())), atol=0.1)
    with pytest.raises(ValueError, match="NaN"):
        bw.check(0, tensor(np.r_[rows, np.nan]), atol=0.2)


def test_a_kernel_gets_its_states_as_they_were_drawn(tensor):
    def step(rng, states):
        assert not isinstance(states, np.ndarray)
        return tensor(rng.normal(size=len(states)))

    assert bw.check_invariant(step, lambda r, n: tensor(normal(r, n)), 1, atol=0.1, rng=0)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_chances_may_be_a_tensor_that_rounding_keeps_from_adding_up(tensor, dtype):
    third = tensor(1 / 3, dtype)
    for law in (tensor([1 / 3] * 3, dtype), dict.fromkeys(range(3), third), [third] * 3):
        assert checked(law, lambda rng, n: rng.integers(3, size=n))
    with pytest.raises(ValueError, match="sum to 1"):
        checked(tensor([0.35] * 3, dtype), lambda rng, n: rng.integers(3, size=n))


# bfloat16


def test_rounding_and_stepping_agree_with_the_bits_of_bfloat16():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=10_000) * 10.0 ** rng.uniform(-30, 30, 10_000)).astype(np.float32)
    assert (inputs.rounded_to(x, inputs.BFLOAT16) == nearest_bfloat16(x)).all()
    positive = (np.arange(0x80, 0x7F81, dtype=np.uint32) << 16).view(np.float32)
    every = np.r_[-positive[::-1], np.float32(0), positive].view(inputs.BFLOAT16)
    assert (edges.stepped(every[:-1], 1) == every[1:]).all()
    assert (edges.stepped(every[1:], -1) == every[:-1]).all()


def narrow(rng, n):
    """Its standard deviation is two steps of bfloat16."""
    return rng.normal(100, 1, n)


def test_a_draw_in_bfloat16_is_allowed_one_step_of_its_own_and_no_more(tensor):
    law = stats.norm(100)
    assert checked(law, lambda rng, n: tensor(narrow(rng, n), "bfloat16"))
    assert checked(law, lambda r, n: tensor(narrow(r, n) + 1, "bfloat16")).verdict == "refuted"
    singles = checked(law, lambda rng, n: tensor(nearest_bfloat16(narrow(rng, n)), "float32"))
    assert singles.verdict == "refuted"


def test_bfloat16_keeps_its_step_in_every_form_and_check(tensor):
    def rough(rng, n):
        return tensor(narrow(rng, n), "bfloat16")

    law, single = stats.norm(100), testing.one_at_a_time(lambda rng: rough(rng, None))
    assert checked(law, single, atol=0.07)
    assert checked(law, rough(np.random.default_rng(0), 10_000))
    assert checked(law, lambda rng, n: {"a": rough(rng, n), "b": rough(rng, n)})
    assert bw.check_same_distribution(rough, narrow, atol=0.05, rng=0)
    assert bw.check_same_distribution(narrow, rough, atol=0.05, rng=0)
    wide = bw.check_same_distribution(rough, lambda r, n: r.normal(100, 3, n), atol=0.05, rng=0)
    assert wide.verdict == "refuted"


def test_rounding_to_bfloat16_makes_no_draw_impossible(tensor):
    def rounded(draw):
        return lambda rng, n: tensor(draw(rng, n), "bfloat16")

    assert nearest_bfloat16(0.3) > 0.3
    assert checked(stats.uniform(0, 0.3), rounded(lambda r, n: 0.3 * r.random(n)), min_draws=2**14)
    values = rounded(lambda rng, n: rng.choice([0.1, 0.3, 0.3], n))
    assert checked({0.1: 1 / 3, 0.3: 2 / 3}, values)
    assert bw.check_quantile(0.3, values, 0.5, atol=1e-6, rng=0)


@pytest.mark.parametrize(
    ("dtype", "computed", "verdict"),
    [
        ("float32", 0.1, "verified"),
        ("float32", 0.100001, "inconclusive"),
        ("float32", 0.1001, "refuted"),
        ("bfloat16", 0.1, "inconclusive"),
        ("bfloat16", 1, "refuted"),
    ],
)
def test_an_identity_is_not_refuted_by_low_precision(tensor, dtype, computed, verdict):
    assert bw.check_identity(0.1, tensor(computed, dtype)).verdict == verdict


# Complex numbers


def circular(rng, n):
    return rng.normal(size=n) + 1j * rng.normal(size=n)


def test_a_complex_mean_is_two_claims_whose_rtol_is_a_share_of_its_modulus(tensor):
    def draw(rng, n):
        return tensor(3 + circular(rng, n), "complex64")

    assert testing.assert_agrees(tensor(3 + 0j, "complex64"), draw, rtol=0.05, min_draws=4096)
    result = bw.check(3 + 4j, draw, rtol=0.05, **QUICK)
    assert [(part.name, part.verdict, part.tolerance) for part in result.components] == [
        ("the real part", "verified", 0.25),
        ("the imaginary part", "refuted", 0.25),
    ]
    assert checked([stats.norm(3), stats.norm()], draw)
    assert checked(stats.norm(3), draw).verdict == "refuted"


def test_complex_numbers_are_matched_by_name():
    def draw(rng, n):
        return {"b": 2j + circular(rng, n), "a": 1 + circular(rng, n)}

    result = bw.check({"a": 1, "b": 2j}, draw, atol={"b": 0.5, "a": 0.25}, **QUICK)
    assert result
    assert [part.tolerance for part in result.components] == [0.25, 0.25, 0.5, 0.5]
    assert result.components[3].name == "b, the imaginary part"


def test_the_imaginary_part_of_an_identity_is_never_dropped():
    roots = np.exp(2j * np.pi * np.arange(5) / 5)
    assert bw.check_identity(1, roots**5)
    assert bw.check_identity({"a": 1j, "b": -1}, {"b": 1j**2, "a": 1j**5})
    assert bw.check_identity(1 + 0j, [1, 1, 1])
    assert bw.check_identity(1, 1 + 1e-6j).verdict == "refuted"
    assert bw.check_identity(1 + 1j, [1, 1]).verdict == "refuted"


def test_complex_labels_stay_labels():
    law = dict.fromkeys([1, 1j, -1, -1j], 0.25)
    assert checked(law, lambda rng, n: rng.choice(list(law), n))
    assert checked(law, lambda rng, n: rng.choice([1, 1j], n)).verdict == "refuted"


# Laws


def waits(rng, n):
    return rng.exponential(0.5, n)


def test_a_distribution_its_cdf_and_its_log_density_are_all_laws(library):
    law = library.Exponential(library.tensor(2.0))
    forms = [law, law.cdf, lambda x: law.cdf(x), bw.from_density(logpdf=law.log_prob)]
    forms.append(bw.from_density(logpdf=lambda x: law.log_prob(x), support=(0, np.inf)))
    for form in forms:
        assert checked(form, waits)
        assert checked(form, lambda rng, n: 2 * waits(rng, n)).verdict == "refuted"


def test_a_draw_outside_a_distributions_support_refutes(library):
    law = library.Exponential(library.tensor(2.0))
    for form in (law, bw.from_density(logpdf=law.log_prob)):
        assert "cannot give" in checked(form, lambda rng, n: waits(rng, n) - 0.01).reason
    with pytest.raises(ValueError, match="holds no mass"):
        bw.from_density(logpdf=law.log_prob, support=(-2, -1))


def test_a_batch_of_distributions_is_a_law_for_each_coordinate(library):
    law = library.Exponential(library.tensor([2.0, 1.0]))
    result = checked(law, lambda rng, n: rng.exponential(0.5, (n, 2)), min_draws=2**13)
    assert [part.verdict for part in result.components] == ["verified", "refuted"]


def test_a_distribution_without_a_cdf_is_sent_to_its_density():
    class Beta:
        def cdf(self, x):
            raise NotImplementedError

    with pytest.raises(TypeError, match=r"Beta has no cdf.*from_density"):
        checked(Beta(), waits)


def test_a_density_with_weights_in_single_precision_gets_singles():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(1, 1)
    torch.nn.init.ones_(layer.weight), torch.nn.init.zeros_(layer.bias)
    law = bw.from_density(logpdf=lambda x: -(layer(x[:, None])[:, 0] ** 2) / 2, normalise=True)
    assert checked(law, normal)
