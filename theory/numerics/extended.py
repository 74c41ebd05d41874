"""Double-double arrays: about 32 digits from pairs of floats, the same on every platform.

The textbook's bases, such as 1, x, …, x¹⁰, can be so ill-conditioned that rounding the columns to
floats already changes the fit. So the columns are computed in this arithmetic, and are rounded only
once ``svd`` has made them nearly orthogonal. NumPy's ``longdouble`` will not do, as on some
platforms it is a plain float.

Everything rests on two facts: the rounding error of a sum of two floats is a float, and so is that
of a product, and ordinary arithmetic can find both exactly (Dekker 1971, "A floating-point
technique for extending the available precision"). The parentheses in those formulas fix the order
of rounding, and must not be simplified. A sum is accurate relative to the size of its terms, which
may be less than full accuracy relative to the result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.inputs import Array, Matrix
from bothways.theory.numerics import blocks, exponent

EXTENDED_EPS = 2.0**-96
"""A bound on the relative error of a short chain of ``Extended`` operations.

A pair of floats has 106 bits, so this allows for 2¹⁰ roundings.
"""


@dataclass(frozen=True)
class Extended:
    """The unevaluated sum ``hi + lo``, where ``hi`` is that sum rounded to a float."""

    hi: Array
    lo: Array

    def __getitem__(self, index: Any) -> "Extended":
        return Extended(self.hi[index], self.lo[index])

    def __add__(self, other: Any) -> "Extended":
        other = extended(other)
        total = _exact_sum(self.hi, other.hi)
        return _exact_sum(total.hi, total.lo + (self.lo + other.lo))

    def __sub__(self, other: Any) -> "Extended":
        other = extended(other)
        return self + Extended(-other.hi, -other.lo)

    def less(self, other: "Extended") -> Array:
        """``(self - other).hi`` to within a rounding, in a quarter of the operations.

        Where the two nearly cancel, the difference of their ``hi`` is exact (Sterbenz's lemma).
        """
        difference = self.hi - other.hi
        # Plain floats have one 0 for all of their ``lo``, which need not be spread out.
        difference += (self.lo if any(self.lo.strides) else 0.0) - other.lo
        return difference

    def __mul__(self, other: Any) -> "Extended":
        """Dekker's product: halves of 26 bits multiply exactly, which recovers what was lost."""
        other = extended(other)
        (a, b), (c, d) = _halves(self.hi), _halves(other.hi)
        product = self.hi * other.hi
        lost = ((a * c - product) + a * d + b * c) + b * d
        return _exact_sum(product, lost + (self.hi * other.lo + self.lo * other.hi))

    def reciprocal(self) -> "Extended":
        """One step of Newton's method from the float 1/hi, which doubles the correct digits."""
        guess = 1 / self.hi
        return (extended(1.0) - self * guess) * guess + guess

    def ldexp(self, times: Any) -> "Extended":
        """Exactly this times 2 ** ``times``."""
        return Extended(np.ldexp(self.hi, times), np.ldexp(self.lo, times))

    def positive_part(self) -> "Extended":
        """max(value, 0)."""
        return Extended(self.hi * (self.hi > 0), self.lo * (self.hi > 0))

    def times(self, matrix: Matrix, sizes: Array) -> "Extended":
        """The product of this (m, k) and a float ``matrix`` (k, c).

        ``sizes`` (k,) are the typical sizes of this one's columns. Powers of 2 move them into the
        rows of ``matrix``, so that a small column keeps its digits beside a large one.

        The method is that of Ozaki, Ogita, Oishi and Rump (2012). Each factor is cut into three
        slices, of which the first two have so few bits that a sum of k products of them fits in a
        float. BLAS then computes the three leading products exactly, and the rest are small enough
        to be rounded.
        """
        right = np.ldexp(matrix, exponent(sizes)[:, None])
        bits = (52 - len(matrix).bit_length()) // 2
        b1, b2, b3 = _slices(right, bits, axis=0)
        parts = []
        for rows in blocks(len(self.hi), min(16 * len(matrix), 1024)):
            left = self[rows].ldexp(-exponent(sizes))
            a1, a2, a3 = _slices(left.hi, bits, axis=1)
            rest = a1 @ b3 + a2 @ (b2 + b3) + (a3 + left.lo) @ right
            parts.append(_exact_sum(a1 @ b1, a1 @ b2 + a2 @ b1) + rest)
        return joined(parts, axis=0)


def extended(values: Any) -> Extended:
    """Floats, or anything that converts to them, as an ``Extended``."""
    if isinstance(values, Extended):
        return values
    hi = np.asarray(values, dtype=np.float64)
    # One 0 stands in every place. ``np.broadcast_to`` gives the same, in ten times as long.
    return Extended(hi, np.ndarray(hi.shape, buffer=bytes(8), strides=(0,) * hi.ndim))


def joined(parts: Sequence[Extended], axis: int) -> Extended:
    """``np.concatenate`` for ``Extended`` arrays."""
    return Extended(
        np.concatenate([part.hi for part in parts], axis),
        np.concatenate([part.lo for part in parts], axis),
    )


def _exact_sum(a: Array, b: Array) -> Extended:
    """a + b with its rounding error, by Knuth's two-sum. Either may be the larger."""
    total = a + b
    share = total - a
    return Extended(total, (a - (total - share)) + (b - share))


def _halves(values: Array) -> tuple[Array, Array]:
    """Veltkamp's split of each float into two of at most 26 bits, whose sum is exactly it."""
    spread = values * (2.0**27 + 1)
    upper = spread - (spread - values)
    return upper, values - upper


def _slices(matrix: Matrix, bits: int, axis: int) -> tuple[Matrix, Matrix, Matrix]:
    """Three matrices whose sum is exactly ``matrix``.

    The first has the leading ``bits`` bits, counted from the largest entry along ``axis``. The
    second has the next ``bits``, and the third has what is left.
    """
    unit = exponent(np.abs(matrix).max(axis=axis, keepdims=True, initial=0)) - bits
    first = np.ldexp(np.rint(np.ldexp(matrix, -unit)), unit)
    rest = matrix - first
    second = np.ldexp(np.rint(np.ldexp(rest, bits - unit)), unit - bits)
    return first, second, rest - second
