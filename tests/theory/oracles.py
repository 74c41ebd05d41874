"""Slow and plainly right fits, in as many digits as it takes."""

import mpmath as mp
import numpy as np

from bothways.spec import CubicSpline, LeastSquares, NaturalSpline, Polynomial, Ridge, Step

DIGITS = 400


def floats(values):
    return np.array(values.tolist() if isinstance(values, mp.matrix) else values, dtype=float)


def textbook_row(model, x, point):
    """The basis at one point, with knots that are listed."""
    basis = model.basis if isinstance(model, Ridge) else model
    constant = [1] * getattr(model, "intercept", True)
    if basis is None or isinstance(basis, LeastSquares):
        return constant + [mp.mpf(value) for value in np.atleast_1d(point).tolist()]
    t = mp.mpf(float(point))
    match basis:
        case Polynomial(degree=degree):
            return constant + [t**power for power in range(1, degree + 1)]
        case Step(knots=knots):
            return constant + [
                int(a <= t < b) for a, b in zip(knots, [*knots[1:], mp.inf], strict=True)
            ]
        case CubicSpline(knots=knots):
            return [*constant, t, t**2, t**3, *(max(t - knot, 0) ** 3 for knot in knots)]
        case NaturalSpline(knots=knots):
            *knots, end = map(mp.mpf, [float(min(x)), *knots, float(max(x))])
            d = [(max(t - k, 0) ** 3 - max(t - end, 0) ** 3) / (end - k) for k in knots]
            return [*constant, t, *(each - d[-1] for each in d[:-1])]


@mp.workdps(DIGITS)
def normal_equations(model, x, y, at):
    """Coefficients and predictions. Ridge(0) is the limit of a vanishing penalty."""
    design = mp.matrix([textbook_row(model, x, point) for point in x])
    gram = design.T * design
    if isinstance(model, Ridge):
        for index in range(model.intercept, design.cols):
            gram[index, index] += model.lam or mp.mpf(10) ** -150
    coef = mp.lu_solve(gram, design.T * mp.matrix(list(map(float, y))))
    predictions = mp.matrix([textbook_row(model, x, point) for point in at]) * coef
    return floats(coef).ravel(), floats(predictions).ravel()


@mp.workdps(120)
def smoothing_spline_weights(lam, x, at):
    """From the representation a + b·x + Σ c_i |x − x_i|³ / 12, with c orthogonal to 1 and x."""
    x, n = list(map(mp.mpf, x.tolist())), len(x)

    def row(t):
        return [abs(t - knot) ** 3 / 12 for knot in x] + [1, t]

    system = mp.matrix([*map(row, x), [1] * n + [0, 0], [*x, 0, 0]])
    for index in range(n):
        system[index, index] += lam
    return floats((mp.matrix([row(mp.mpf(t)) for t in at.tolist()]) * system**-1)[:, :n])
