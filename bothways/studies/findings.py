from bothways.studies.study import Findings as Findings  # MOVED
