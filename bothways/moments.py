"""Central moments up to the fourth, merged chunk by chunk so that memory stays flat."""

from dataclasses import dataclass

import numpy as np

from bothways.inputs import Array


@dataclass(frozen=True)
class Moments:
    """The count, mean and sums of 2nd, 3rd and 4th powers of centred draws, per quantity.

    The mean is held as ``origin + shift``, with ``origin`` the first draw. A large offset then
    costs no accuracy, and constant draws have sums of exactly zero.
    """

    count: int
    origin: Array
    shift: Array
    sum2: Array
    sum3: Array
    sum4: Array

    @classmethod
    def of(cls, draws: Array) -> "Moments":
        """Moments of ``draws``, which lie along the first axis and may be arrays of any shape."""
        # With draws along the last axis NumPy sums pairwise: faster, and more accurate.
        centred = np.subtract(np.moveaxis(draws, 0, -1), draws[0, ..., None], order="C")
        shift = centred.sum(axis=-1) / len(draws)
        centred -= shift[..., None]
        squares = centred * centred
        return cls(
            len(draws),
            draws[0].copy(),
            shift,
            squares.sum(axis=-1),
            np.einsum("...i,...i->...", squares, centred),
            np.einsum("...i,...i->...", squares, squares),
        )

    def __add__(self, other: "Moments") -> "Moments":
        """Moments of both samples together, by Pébay's (2008) update."""
        count = self.count + other.count
        a, b = self.count / count, other.count / count
        gap = (other.origin - self.origin) + (other.shift - self.shift)
        between = count * a * b * gap**2
        sum2 = self.sum2 + other.sum2 + between
        sum3 = self.sum3 + other.sum3 + between * gap * (a - b)
        sum3 = sum3 + 3 * gap * (a * other.sum2 - b * self.sum2)
        sum4 = self.sum4 + other.sum4 + between * gap**2 * (a * a - a * b + b * b)
        sum4 = sum4 + 6 * gap**2 * (a * a * other.sum2 + b * b * self.sum2)
        sum4 = sum4 + 4 * gap * (a * other.sum3 - b * self.sum3)
        return Moments(count, self.origin, self.shift + b * gap, sum2, sum3, sum4)

    @property
    def mean(self) -> Array:
        return self.origin + self.shift

    @property
    def variance(self) -> Array:
        """The unbiased sample variance."""
        return self.sum2 / (self.count - 1)

    @property
    def se(self) -> Array:
        """The standard error of the mean."""
        return np.sqrt(self.variance / self.count)
