"""A table of numbers and labels as the features of a linear model."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bothways import inputs
from bothways.inputs import Flags, Matrix, Vector
from bothways.spec import Model

if TYPE_CHECKING:
    # pandas is slow to import, and a fit to an array of numbers never needs it.
    import pandas as pd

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
        table = _table(x)
        found = cls({name: _labels(name, table[name]) for name in table}, hasattr(x, "columns"))
        if (width := len(found.names)) > MAX_FEATURES or width * len(table) > MAX_NUMBERS:
            raise ValueError(
                f"With a column for each label there are {width:,} features in {len(table):,} "
                f"rows, over the limit of {MAX_FEATURES:,} features or {MAX_NUMBERS:,} numbers."
            )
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

    def __call__(self, x: Any) -> Matrix:
        """The features of some rows. Columns match by name where both sides have names."""
        import pandas as pd

        if self.named and isinstance(x, pd.Series) and set(self.labels) <= set(map(str, x.index)):
            x = x.to_frame().T.infer_objects()
        by_name = self.named and hasattr(x, "columns")
        table = _table(x, len(self.labels))
        if not by_name and table.shape[1] != len(self.labels):
            raise ValueError(f"X must have {len(self.labels)} column(s), not {table.shape[1]}.")
        table = table if by_name else table.set_axis(list(self.labels), axis=1)
        blocks: list[Any] = []
        for name, labels in self.labels.items():
            if name not in table:
                raise ValueError(f"X has no column {name!r}, which the fit was made on.")
            if labels is None:
                values = table[name] if (years := in_years(table[name])) is None else years
                blocks.append(inputs.finite(f"Column {name!r}", values)[:, None])
                continue
            codes = pd.Index(labels, dtype=object).get_indexer(table[name].astype(object))
            if codes.min() < 0:
                raise ValueError(
                    f"Column {name!r} has {table[name].iloc[codes.argmin()]!r}, which is not a "
                    "label of the rows that were fitted."
                )
            blocks.append(codes[:, None] == np.arange(len(labels)))
        return np.hstack(blocks, dtype=float)


def has_text(x: Any) -> bool:
    """Whether x is a table with labels or dates among its columns."""
    if not (hasattr(x, "iloc") or (type(x) is np.ndarray and x.dtype == object and x.ndim == 2)):
        return False
    import pandas as pd

    for _, column in pd.DataFrame(x).select_dtypes(exclude=["number", "bool"]).items():
        cells = column.dropna().astype(object)
        words = cells[pd.to_numeric(cells, errors="coerce").isna()]
        if isinstance(column.dtype, pd.CategoricalDtype) or any(
            map(pd.api.types.is_hashable, words)
        ):
            return True
    return False


def numeric(x: Any) -> Any:
    """The features of a table that has text; anything else as it is."""
    return encoded(x) if has_text(x) else x


def for_table(model: Any, x: Any) -> Any:
    """The model to fit to ``numeric(x)``, which does not standardise the features of labels."""
    encodes = isinstance(model, Model) and has_text(x)
    return model.for_features(Encoding.of(x).numeric) if encodes else model


def encoded(x: Any) -> Matrix:
    """The features of a table, with a 0/1 column for each of its own labels."""
    return Encoding.of(x)(x)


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


def _table(x: Any, width: int = 1) -> "pd.DataFrame":
    """x as a data frame. A flat list is a column if ``width`` is 1, and else one row."""
    import pandas as pd

    if hasattr(x, "columns"):
        columns = {str(name): x[name] for name in x.columns}
        if len(columns) < len(x.columns):
            raise ValueError("Two columns of X have one name; give each its own.")
        table = pd.DataFrame(columns)
    else:
        if np.ma.is_masked(x):
            raise ValueError("X has masked values; remove or fill them.")
        if isinstance(x, pd.Series) and width == 1:
            return _table(x.to_frame("x1"))
        array = x if isinstance(x, np.ndarray) else np.array(x, dtype=object)
        array = array.reshape(1) if np.isscalar(x) else array
        if array.ndim not in (1, 2):
            raise TypeError(f"X must be a data frame or a dense array, not {type(x).__name__}.")
        table = pd.DataFrame(array[None] if array.ndim == 1 and width > 1 else array)
        table.columns = [f"x{place + 1}" for place in range(table.shape[1])]
    if table.empty:
        raise ValueError("X has no rows or no columns.")
    return table.infer_objects()


def in_years(column: Any) -> Vector | None:
    """Dates as years with a fraction, as a file's are read, with NaN for a gap; else None.

    Text counts as dates if it starts as 2024-07-02 does, which can be read in only one way.
    """
    import pandas as pd

    values = pd.Index(column)
    values = values.to_timestamp() if isinstance(values, pd.PeriodIndex) else values
    text = values.dtype.kind == "O" and not isinstance(values, pd.CategoricalIndex)
    if values.dtype.kind != "M" and not (text and len(values) and _ISO_DATE(str(values[0]))):
        return None
    moments = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
    days = (moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    return 1970 + days.to_numpy(dtype=float) / 365.2425


def _labels(name: str, column: "pd.Series") -> list[Any] | None:
    """A column's sorted labels, or None for numbers and dates. A mixture is refused."""
    import pandas as pd

    if column.dtype.kind not in "ObSU" or in_years(column) is not None:
        return None
    if column.isna().any():
        raise ValueError(f"Column {name!r} has missing values; remove or fill them.")
    labels = sorted(column.unique().tolist(), key=str)
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return labels
    kind = pd.api.types.infer_dtype(column)
    if kind == "decimal":
        return None
    words = pd.to_numeric(column, errors="coerce").isna()
    if kind != "string" or words.mean() < 0.5:
        example = f", such as {column[words].iloc[0]!r}" if words.any() else ""
        raise TypeError(
            f"Column {name!r} holds neither plain numbers nor plain labels{example}. Convert it to "
            "numbers, or to labels with astype('category')."
        )
    return labels
