from bothways.analysis.regularisation import CoefficientPath as CoefficientPath  # MOVED
