from bothways.analysis.decompositions import Difference as Difference  # MOVED
from bothways.results.panels import LABELS as LABELS  # MOVED
from bothways.results.panels import interval as interval  # MOVED
