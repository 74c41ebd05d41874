from bothways.analysis.units import dates_of as dates_of  # MOVED
