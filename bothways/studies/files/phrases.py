"""Phrases that the articles on a file share."""

import re

from bothways.analysis.observations import Units
from bothways.results import Estimate, differences
from bothways.results.display import rounded
from bothways.results.sections import Text, text


def with_error(value: float, se: float) -> str:
    return f"{rounded(value, se)} ± {rounded(se, se)}"


def removed(error: float, of_mean: float) -> str:
    """The share of the mean's error that a model removes, which never rounds up to all of it."""
    return "over 99.9%" if error < of_mean / 1000 else f"{1 - error / of_mean:.1%}"


def grouping(units: Units, whole_copies: int) -> str:
    """Which rows the splits keep together, and why. ``whole_copies`` agree in every column."""
    if units.blocks:
        return (
            "The rows are a time series: each depends on its neighbours in time, which would give "
            f"it away in a random split. So they are split in {units.blocks} blocks of time, and "
            "every error is that on a period that the fit did not see."
        )
    if units.copies > whole_copies:
        which = "ties with another" if units.copies == 1 else "tie with others"
        which += " in the columns that are used"
    else:
        which = "is a copy of another" if units.copies == 1 else "are copies of others"
    remark = f"{units.copies:,} of the rows {which}. Equal rows would give each other away, so "
    return (remark + "they stay together in every split.") * bool(units.copies)


def said(remark: str) -> list[Text]:
    """A paragraph, unless the remark is empty."""
    return [text("{remark}", remark=remark)] * bool(remark)


def paired(gap: Estimate | None) -> str:
    """Whether a gain in error is more than the luck of the rows."""
    if gap is None:
        return ""
    if gap.low <= 0 <= gap.high:
        finding = "holds zero, so it may be chance"
    else:
        finding = f"lies {'above' if gap.low > 0 else 'below'} zero"
    return f" The paired 95% interval for that gain in MSE, {interval(gap)}, {finding}."


def interval(term: Estimate) -> str:
    """With a real minus sign, as the numbers around it have."""
    return re.sub(r"(?<!e)-", "−", differences.interval(term))
