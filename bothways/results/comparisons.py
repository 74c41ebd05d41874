from bothways.analysis.decompositions import Comparison as Comparison  # MOVED
