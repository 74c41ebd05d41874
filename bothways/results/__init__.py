"""What computations return, and what ``results.json`` holds."""

from bothways.results.checks import Check, Verdict
from bothways.results.decompositions import Decomposition
from bothways.results.estimates import Estimate

__all__ = ["Check", "Decomposition", "Estimate", "Verdict"]
