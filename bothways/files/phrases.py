"""Phrases that the articles on a file share."""

import re

from bothways.results import Estimate, differences
from bothways.results.display import rounded
from bothways.results.sections import Text, text


def with_error(value: float, se: float) -> str:
    return f"{rounded(value, se)} ± {rounded(se, se)}"


def removed(error: float, of_mean: float) -> str:
    """The share of the mean's error that a model removes, which never rounds up to all of it."""
    return "over 99.9%" if error < of_mean / 1000 else f"{1 - error / of_mean:.1%}"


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
