from bothways.studies import Findings as Findings  # MOVED
