import mpmath as mp
import numpy as np
from numpy.testing import assert_allclose
from scipy import interpolate

import bothways as bw
from bothways import theory
from tests.theory.catalogue import AT, X, Y


def test_principal_components_project_on_the_leading_eigenvectors():
    x = np.random.default_rng(0).integers(-9, 9, (8, 3)) * [1, 1000, 1]
    with mp.workdps(30):
        centred = mp.matrix((x - x.mean(axis=0)).tolist())
        values, vectors = mp.eigsy(centred.T * centred)
        scores = centred * vectors[:, 1:]
        hat = scores * mp.diag([1 / value for value in values[1:]]) * scores.T
    found = theory.weights(bw.PrincipalComponents(2), x, x)
    assert_allclose(found, 1 / 8 + np.array(hat.tolist(), float), atol=1e-13)


def test_a_natural_spline_with_a_knot_at_every_x_is_scipys_interpolant():
    order = np.argsort(X)
    expected = interpolate.CubicSpline(X[order], Y[order], bc_type="natural")(AT)
    fitted = bw.fit(bw.NaturalSpline(X[order][1:-1]), X, Y)
    np.testing.assert_allclose(fitted.predict(AT), expected, atol=1e-10)
