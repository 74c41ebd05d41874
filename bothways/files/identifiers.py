"""Whole numbers that name rows, and measure nothing. As predictors they can give y away."""

import re

import numpy as np

from bothways.files.cells import Cells
from bothways.spec.inputs import Vector

_ENTITIES = (
    "account|acct|case|client|cust|customer|employee|emp|entry|household|invoice|item|listing"
    "|member|order|participant|passenger|patient|person|product|record|respondent|row|sample"
    "|serial|session|student|subject|subj|ticket|transaction|user"
)
_CERTAIN = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid)|id[\W_].*)|.*[a-z]I[dD]"
    rf"|(?i:(?:{_ENTITIES})[\W_]?(?:id|key|number|num|no|nr|#)\.?)"
).fullmatch
# These also end real names, such as "paid" and "casino", so the values must bear them out.
_LIKELY = re.compile(r"(?i).*(?:id|key|number|num|no|nr|#)\.?|rank|seq|serial|record").fullmatch
_COUNTER = re.compile(r"(?i)index|idx|row|row[\W_]?names?|obs|no\.?|nr\.?|#").fullmatch
_MEASURED = re.compile(
    r"(?i)(?:[ntx]\d*|.*year.*|(?:.*[\W_])?(?:yr|jahr|ann[ée]e|año|time|date|period|quarter|month"
    r"|week|day|hour|minute|second|step|epoch|age|dose|temp|temperature|size|length|height|weight"
    r"|depth|distance|speed)s?(?:[\W_].*)?)"
).fullmatch


def identifies(heading: str, cells: Cells, response: Cells) -> str | None:
    """What kind of identifier a column of numbers is, if it is one."""
    values = cells.numerals.likeliest
    present = np.isfinite(values) & ~response.marked
    values = values[present]
    if not len(values) or (values % 1).any():
        return None
    y = response.numerals.likeliest if response.numeric else np.array(response.text, dtype=object)
    y = y[present]
    distinct, first, which = np.unique(values, return_index=True, return_inverse=True)
    # A copied row repeats its number, and its response with it.
    unique = bool((y == y[first][which]).all())
    if _CERTAIN(heading) or (unique and _COUNTER(heading)):
        return "an identifier"
    if not unique or len(distinct) < 10 or _MEASURED(heading) or np.median(np.diff(distinct)) > 2:
        return None
    if _LIKELY(heading):
        return "an identifier"
    # A score that recurs, and settles a class, is not a counter in a file with copies.
    if (len(distinct) == len(values) or 2 * len(set(y)) > len(distinct)) and _sorted(y[first]):
        return "a counter of rows sorted by the response"
    return None


def _sorted(y: Vector) -> bool:
    """Whether the numbers never rise or never fall, or each label has one block of rows."""
    if y.dtype.kind == "f":
        return bool((y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all())
    return bool(np.sum(y[1:] != y[:-1]) < len(set(y)))
