import numpy as np
import pytest

import bothways as bw
from bothways import theory
from tests.theory.catalogue import AT, MODELS, KernelAverage, N, X, Y


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_fit_is_its_weights_times_y(model):
    fitted = bw.fit(model, X, Y)
    np.testing.assert_allclose(fitted.predict(AT), theory.weights(model, X, AT) @ Y, atol=1e-11)
    np.testing.assert_allclose(fitted.residuals, Y - fitted.predict(X), atol=1e-11)


@pytest.mark.parametrize("shape", [(N,), (N, 1), (N // 2, 2)])
def test_a_users_smoother_gets_rows_shaped_as_the_design_is(shape):
    class Mean:
        def weights(self, x, at):
            assert (x.shape, at.shape) == (shape, (3, *shape[1:]))
            return np.full((len(at), len(x)), 1 / len(x))

    problem = bw.Problem(lambda x: 1, bw.FixedDesign(X.reshape(shape)), bw.Normal(sd=1))
    assert theory.decompose(problem, Mean(), X.reshape(shape)[:3]).variance == pytest.approx(
        1 / shape[0]
    )


def test_weights_of_the_wrong_shape_are_refused():
    class Transposed(KernelAverage):
        def weights(self, x, at):
            return super().weights(x, at).T

    with pytest.raises(ValueError, match="a row for each point"):
        theory.weights(Transposed(), X, AT)
