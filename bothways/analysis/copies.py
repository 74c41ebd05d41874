from bothways.analysis.units import copied_rows as copied_rows  # MOVED
