from bothways.analysis.regularisation import coefficient_path as coefficient_path  # MOVED
