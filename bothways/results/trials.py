from bothways.analysis.selection import FAMILIES as FAMILIES  # MOVED
from bothways.analysis.selection import CurveModel as Curve  # noqa: F401  # MOVED
from bothways.analysis.selection import Trial as Trial  # MOVED
