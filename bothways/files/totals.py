"""Rows that summarise other rows.

A label alone proves nothing: Total is a company, Max a name, and a knee replacement is total or
partial. So the row's numbers must bear the label out.
"""

import re
from collections.abc import Callable

import numpy as np

from bothways.files.cells import Cells
from bothways.spec.inputs import Flags, Matrix, Vector

_TOTAL = re.compile(
    r"\b(?:(?:sub-?)?total(?:s|e|es)?|sum|summe|gesamt|somme|suma|totaal|overall)\b", re.IGNORECASE
)
_STATISTICS: dict[str, Callable[[Vector], float]] = {
    "mean|average|avg": np.mean,
    "median": np.median,
    "min|minimum": np.min,
    "max|maximum": np.max,
    "sd|std|stdev|std dev|standard deviation": lambda values: values.std(ddof=1),
    "count|n": len,
}
_STATISTIC = re.compile(f"(?:{'|'.join(f'({names})' for names in _STATISTICS)})[.:]?", re.I)


def summary_rows(columns: list[Cells]) -> Flags:
    """Totals and subtotals anywhere, and means and the like at the foot of the table."""
    rows = len(columns[0].text)
    numeric = [column for column in columns if column.numeric]
    if not numeric or rows < 3:
        return np.zeros(rows, dtype=bool)
    values = np.column_stack([column.numerals.likeliest for column in numeric])
    values[np.isinf(values)] = np.nan
    footer = _footer(columns)
    totals = [_labelled_total(column) for column in columns]
    plain = ~np.any(totals, axis=0)
    plain[list(footer)] = False
    summary = np.zeros(rows, dtype=bool)
    with np.errstate(all="ignore"):
        for column, labelled in zip(columns, totals, strict=True):
            summary |= _borne_out(labelled, plain, values)
            if column.numeric:
                summary |= labelled & ~np.logical_or.accumulate(plain[::-1])[::-1]
        for row, statistic in footer.items():
            present = [part[~np.isnan(part)] for part in values[plain].T]
            expected = np.array([statistic(part) if len(part) > 1 else np.nan for part in present])
            summary[row] |= _matches(values[row], expected)
        summary[-1] |= _sums_up(values[-1], values[:-1][plain[:-1]])
    return summary


def _labelled_total(column: Cells) -> Flags:
    labels = {cell for cell in column.distinct(column.words) if len(cell) < 40}
    if not (labels := set(filter(_TOTAL.search, labels))):
        return np.zeros(len(column.text), dtype=bool)
    return np.array([cell in labels for cell in column.text])


def _footer(columns: list[Cells]) -> dict[int, Callable[[Vector], float]]:
    """The last rows, as far up as each is labelled a total or a statistic."""
    footer = {}
    for row in reversed(range(len(columns[0].text))[-10:]):
        cells = [column.text[row] for column in columns]
        # A label that other rows share is a category.
        lone = (c.text[row] for c in columns if c.words[row] and c.text.count(c.text[row]) == 1)
        if found := next(filter(None, map(_STATISTIC.fullmatch, lone)), None):
            footer[row] = list(_STATISTICS.values())[(found.lastindex or 1) - 1]
        elif not any(map(_TOTAL.search, cells)):
            break
    return footer


def _borne_out(labelled: Flags, plain: Flags, values: Matrix) -> Flags:
    """The labelled rows if each sums the rows just above it or all rows; else at most the last."""
    summary = np.zeros_like(labelled)
    if not labelled.any() or not plain.any():
        return summary
    rows, data = np.flatnonzero(labelled), values[plain]
    starts = np.r_[0, rows[:-1] + 1]
    sums = np.nansum(data, axis=0)
    if all(
        _matches(values[row], sums) or _matches(values[row], np.nansum(values[start:row], axis=0))
        for start, row in zip(starts, rows, strict=True)
    ):
        return labelled
    # A lone last row may mix sums with means, sum digits that are not shown, or be out of date.
    if len(rows) == 1 and not plain[rows[0] :].any():
        last, largest = values[rows[0]], np.abs(np.nan_to_num(data)).max(axis=0)
        means = sums / (~np.isnan(data)).sum(axis=0)
        near_sums = np.where(np.abs(last - sums) < 0.02 * largest, last, means)
        summary[rows[0]] = (np.abs(last) > 2 * largest).any() or _matches(last, near_sums)
    return summary


def _sums_up(last: Vector, above: Matrix) -> bool:
    """Whether a last row with no known label holds the sums of the rows above."""
    substantial = np.count_nonzero(np.nan_to_num(above), axis=0) >= 5
    beyond = np.abs(last) > np.abs(np.nan_to_num(above)).max(axis=0, initial=0)
    return _matches(last, np.where(substantial & beyond, np.nansum(above, axis=0), np.nan))


def _matches(row: Vector, expected: Vector) -> bool:
    """Whether most numbers of ``row`` are the expected ones, to the digits shown."""
    decimals = [len(repr(value).removesuffix(".0").partition(".")[2]) for value in row.tolist()]
    close = np.abs(row - expected) <= 0.51 * 0.1 ** np.array(decimals) + 1e-4 * np.abs(expected)
    return bool(2 * close.sum() > (~np.isnan(row)).sum())
