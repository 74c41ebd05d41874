from bothways.analysis.decompositions import DataDecomposition as DataDecomposition  # MOVED
from bothways.analysis.decompositions import difference as difference  # MOVED
from bothways.analysis.units import split_note as split_note  # MOVED
