"""A simulated number, never without its error."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.results.display import DataFrame, frame, interval_text, rounded


@dataclass(frozen=True)
class Estimate:
    """A simulated number with its error.

    The fields are floats, or arrays of one shape for several quantities; index to get one.
    It prints to the digits that its error supports, or in any format for numbers.

    Attributes:
        value: The estimate.
        se: Its standard error.
        low: The lower end of a 95% interval.
        high: The upper end.

    Example:
        >>> import bothways as bw
        >>> mean = bw.Estimate.mean_of([2.0, 3.0, 4.0, 7.0])
        >>> print(mean, f"{mean:.2f}", sep="; ")
        4.0 ± 1.1; 4.00 ± 1.08
    """

    value: Any
    se: Any
    low: Any
    high: Any

    @classmethod
    def student(cls, value: Any, se: Any, df: float) -> "Estimate":
        """With Student's interval on ``df`` degrees of freedom."""
        # SciPy loads only when needed, as the workers that draw figures have no use for it.
        from scipy.special import stdtrit

        if np.ndim(value) == 0:
            value, se = float(value), float(se)
        half = float(stdtrit(df, 0.975)) * se
        return cls(value, se, value - half, value + half)

    @classmethod
    def mean_of(cls, values: Any) -> "Estimate":
        """The mean of independent ``values``, along the first axis."""
        se = np.std(values, axis=0, ddof=1) / np.sqrt(len(values))
        return cls.student(np.mean(values, axis=0), se, len(values) - 1)

    @classmethod
    def proportion(cls, events: Any, count: Any) -> "Estimate":
        """The share of ``count`` trials that were ``events``, with an exact interval.

        With no event, or nothing else, the standard error is that of one event, and not 0.
        """
        inner = np.clip(events, 1, np.maximum(count - 1, 1)) / count
        se = np.sqrt(inner * (1 - inner) / np.maximum(count - 1, 1))
        parts = (events / count, se, *clopper_pearson(events, count, 0.025))
        return cls(*(part if np.ndim(part) else float(part) for part in parts))

    def to_frame(self) -> DataFrame:
        """One row per quantity."""
        return frame({name: np.ravel(values) for name, values in vars(self).items()})

    def __getitem__(self, index: Any) -> "Estimate":
        parts = (self.value[index], self.se[index], self.low[index], self.high[index])
        return Estimate(*(part if np.ndim(part) else float(part) for part in parts))

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        return format(self)

    def __format__(self, style: str) -> str:
        if np.ndim(self.value):
            return f"[{', '.join(format(self[at], style) for at in range(len(self.value)))}]"
        layout, digits = _STYLE.fullmatch(style).groups()  # type: ignore[union-attr]
        if digits.lstrip("+-"):
            shown = f"{self.value:{digits}} ± {self.se:{digits.lstrip('+')}}"
        else:
            shown = f"{rounded(self.value, self.se)} ± {rounded(self.se, self.se)}"
        return format(shown, layout)


_STYLE = re.compile(r"((?:.?[<>^])?\d*)(.*)", re.DOTALL)
"""A format's alignment and width, which apply to the whole, and the rest, to each number."""


def interval(term: Estimate) -> str:
    """An estimate's 95% interval, to the digits that its standard error supports."""
    return interval_text(term.low, term.high, term.se)


def clopper_pearson(events: Any, count: Any, level: Any) -> tuple[Any, Any]:
    """Exact bounds on a chance, each of which misses it at most ``level`` of the time.

    They are quantiles of beta laws (Clopper and Pearson 1934), and hold for independent trials.
    """
    from scipy.special import betainccinv, betaincinv

    low = betaincinv(np.maximum(events, 1), count - events + 1, level)
    high = betainccinv(events + 1, np.maximum(count - events, 1), level)
    return np.where(events > 0, low, 0.0), np.where(events < count, high, 1.0)
