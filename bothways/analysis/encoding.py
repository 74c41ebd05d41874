"""A table of numbers and labels as the features of a linear model.

pandas is slow to import, and a fit to an array of numbers never needs it, so functions import it.
"""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bothways import inputs
from bothways.inputs import Flags, Matrix, Vector
from bothways.spec import Model

LEAST_ROWS = 5

MAX_FEATURES = 5_000
MAX_NUMBERS = 50_000_000
"""The features are held as one dense matrix, which at this limit takes 400 MB."""

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d").match


@dataclass(frozen=True)
class Encoding:
    """Each column's labels, or None for one of numbers. Every label has a 0/1 feature.

    ``named`` says whether the columns had names of their own.
    """

    labels: dict[str, list[Any] | None]
    named: bool

    @classmethod
    def of(cls, x: Any) -> Self:
        """The encoding that the labels of this table call for."""
        columns = _columns(x)
        found = cls(
            {name: _labels(name, own) for name, own in columns.items()}, hasattr(x, "columns")
        )
        require_encodable(len(found.names), max(map(len, columns.values())))
        return found

    @property
    def names(self) -> list[str]:
        """The name of each feature."""
        return [
            name if labels is None else f"{name}: {label}"
            for name, labels in self.labels.items()
            for label in labels or [None]
        ]

    @property
    def numeric(self) -> Flags:
        """Which features are a column of numbers, and not a label."""
        return np.array([own is None for own in self.labels.values() for _ in own or [None]])

    def __call__(self, x: Any, *, gaps: bool = False) -> Matrix:
        """The features of some rows. Columns match by name where both sides have names.

        With ``gaps``, a missing number is NaN and no error, for an estimator that may allow it.
        """
        plain = type(x) is np.ndarray and _is_numeric(x) and not any(self.labels.values())
        if plain and x.shape[1:] == (len(self.labels),) and len(x) and np.isfinite(x).all():
            return x.astype(float, order="C")
        if self.named and _is_series(x) and set(self.labels) <= set(map(str, x.index)):
            x = x.to_frame().T
        columns = _columns(x, len(self.labels))
        if not (self.named and hasattr(x, "columns")):
            if len(columns) != len(self.labels):
                raise ValueError(f"X must have {len(self.labels)} column(s), not {len(columns)}.")
            columns = dict(zip(self.labels, columns.values(), strict=True))
        if missing := [name for name in self.labels if name not in columns]:
            raise ValueError(f"X has no column {missing[0]!r}, which the fit was made on.")
        blocks = [_features(name, columns[name], own, gaps) for name, own in self.labels.items()]
        return np.ascontiguousarray(np.vstack(blocks, dtype=float).T)


def require_encodable(width: int, rows: int, remedy: str = "") -> None:
    """Refuse a matrix of features that is past the limits."""
    if width > MAX_FEATURES or width * rows > MAX_NUMBERS:
        raise ValueError(
            f"With a column for each category there are {width:,} features in {rows:,} rows, "
            f"over the limit of {MAX_FEATURES:,} features or {MAX_NUMBERS:,} numbers{remedy}."
        )


def _features(name: str, column: Any, labels: list[Any] | None, gaps: bool) -> NDArray[Any]:
    """One column's features, with a row for each."""
    import pandas as pd

    if labels is None:
        numbers = column if (years := in_years(column)) is None else years
        if gaps:
            return pd.Series(numbers).to_numpy(float, na_value=np.nan)
        return inputs.finite(f"Column {name!r}", numbers)
    codes, seen = pd.factorize(column, use_na_sentinel=False)
    places = pd.Index(labels, dtype=object).get_indexer(seen.astype(object))
    if places.min() < 0:
        raise ValueError(
            f"Column {name!r} has {seen.tolist()[places.argmin()]!r}, which is not a label of the "
            "rows that were fitted."
        )
    return places[codes] == np.c_[: len(labels)]


def is_table(x: Any) -> bool:
    """Whether x could hold labels or dates: a pandas object, or an array of objects or of dates."""
    if type(x) is np.ndarray:
        return (x.dtype.kind, x.ndim) in (("O", 2), ("M", 1), ("M", 2))
    return hasattr(x, "iloc") or hasattr(x, "to_series")


def has_text(x: Any) -> bool:
    """Whether x is a table with labels or dates among its columns."""
    if not is_table(x):
        return False
    import pandas as pd

    table = pd.DataFrame(x)
    return any(
        isinstance(kind, pd.CategoricalDtype) or any(map(_is_word, table.iloc[:, place].dropna()))
        for place, kind in enumerate(table.dtypes)
        if kind.kind not in "biufcm"
    )


def _is_word(cell: Any) -> bool:
    """Whether a cell is a label: neither a number, nor a container such as a dictionary."""
    try:
        return math.isnan(float(cell))
    except (TypeError, ValueError):
        return isinstance(cell, Hashable)


def numeric(x: Any) -> Any:
    """The features of a table that has text; anything else as it is."""
    return encoded(x) if has_text(x) else x


def for_table(model: Any, x: Any) -> Any:
    """The model to fit to ``numeric(x)``, which does not standardise the features of labels."""
    encodes = isinstance(model, Model) and has_text(x)
    return model.for_features(Encoding.of(x).numeric) if encodes else model


def encoded(x: Any, *, gaps: bool = False) -> Matrix:
    """The features of a table, with a 0/1 column for each of its own labels."""
    return Encoding.of(x)(x, gaps=gaps)


def require_learnable(x: Matrix, y: Vector, units: int) -> None:
    """Refuse data in which too little varies, or that a split can divide in too few ``units``."""
    if units < LEAST_ROWS:
        raise ValueError(
            f"Too few rows: there are {units}{' that a split may part' * (units < len(y))}, and "
            f"at least {LEAST_ROWS} are needed."
        )
    for name, values in (("predictor", x), ("response", y)):
        if not np.ptp(values, axis=0).any():
            raise ValueError(f"Every row has the same {name}, so there is nothing to learn.")


def _columns(x: Any, width: int = 1) -> dict[str, Any]:
    """The columns of x by name. A flat list is a column if ``width`` is 1, and else one row."""
    import pandas as pd

    if hasattr(x, "columns"):
        columns = {str(name): x[name] for name in x.columns}
        if len(columns) < len(x.columns):
            raise ValueError("Two columns of X have one name; give each its own.")
    elif _is_series(x) and width == 1:
        columns = {"x1": x}
    else:
        if np.ma.is_masked(x):
            raise ValueError("X has masked values; remove or fill them.")
        array = np.asarray(x, dtype=None if isinstance(x, np.ndarray) else object)
        if array.ndim not in (1, 2) and not np.isscalar(x):
            raise TypeError(f"X must be a data frame or a dense array, not {type(x).__name__}.")
        by_column = (
            np.atleast_2d(array) if array.ndim < 2 and width == 1 else np.atleast_2d(array).T
        )
        columns = {f"x{place + 1}": column for place, column in enumerate(by_column)}
    if not max(map(len, columns.values()), default=0):
        raise ValueError("X has no rows or no columns.")
    return {
        name: own if _is_numeric(own) else pd.Series(own).infer_objects()
        for name, own in columns.items()
    }


def _is_series(x: Any) -> bool:
    return hasattr(x, "iloc") and x.ndim == 1


def _is_numeric(column: Any) -> bool:
    return getattr(getattr(column, "dtype", None), "kind", "O") in "iuf"


def in_years(column: Any) -> Vector | None:
    """Dates as years with a fraction, as a file's are read, with NaN for a gap; else None.

    Text counts as dates if it starts as 2024-07-02 does, which can be read in only one way.
    """
    import pandas as pd

    if _is_numeric(column):
        return None
    values = pd.Index(column)
    values = values.to_timestamp() if isinstance(values, pd.PeriodIndex) else values
    text = values.dtype.kind == "O" and not isinstance(values, pd.CategoricalIndex)
    if values.dtype.kind != "M" and not (text and len(values) and _ISO_DATE(str(values[0]))):
        return None
    moments = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
    days = (moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    return 1970 + days.to_numpy(dtype=float) / 365.2425


def _labels(name: str, column: Any) -> list[Any] | None:
    """A column's sorted labels, or None for numbers and dates. A mixture is refused."""
    import pandas as pd

    if column.dtype.kind not in "ObSU" or in_years(column) is not None:
        return None
    codes, seen = pd.factorize(column)
    if codes.min() < 0:
        raise ValueError(f"Column {name!r} has missing values; remove or fill them.")
    labels = sorted(seen.tolist(), key=str)
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return labels
    kind = pd.api.types.infer_dtype(seen)
    if kind == "decimal":
        return None
    words = np.array([_is_word(label) for label in seen])
    if kind != "string" or words[codes].mean() < 0.5:
        example = f", such as {seen[words][0]!r}" if words.any() else ""
        raise TypeError(
            f"Column {name!r} holds neither plain numbers nor plain labels{example}. Convert it to "
            "numbers, or to labels with astype('category')."
        )
    return labels
