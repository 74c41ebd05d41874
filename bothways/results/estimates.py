"""A simulated number, never without its error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from bothways.results.display import rounded


@dataclass(frozen=True)
class Estimate:
    """A ``value``, its standard error ``se`` and a 95% interval from ``low`` to ``high``.

    The fields are floats, or arrays of one shape for several quantities; index to get one.
    """

    value: Any
    se: Any
    low: Any
    high: Any

    @classmethod
    def student(cls, value: Any, se: Any, df: float) -> "Estimate":
        """With Student's interval on ``df`` degrees of freedom."""
        if np.ndim(value) == 0:
            value, se = float(value), float(se)
        half = float(stdtrit(df, 0.975)) * se
        return cls(value, se, value - half, value + half)

    @classmethod
    def mean_of(cls, values: Any) -> "Estimate":
        """The mean of independent ``values``, along the first axis."""
        se = np.std(values, axis=0, ddof=1) / np.sqrt(len(values))
        return cls.student(np.mean(values, axis=0), se, len(values) - 1)

    def __getitem__(self, index: Any) -> "Estimate":
        parts = (self.value[index], self.se[index], self.low[index], self.high[index])
        return Estimate(*(part if np.ndim(part) else float(part) for part in parts))

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        if np.ndim(self.value):
            return f"[{', '.join(str(self[index]) for index in range(len(self.value)))}]"
        return f"{rounded(self.value, self.se)} ± {rounded(self.se, self.se)}"
