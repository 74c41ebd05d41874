from bothways.analysis.regularisation import RidgeTuning as RidgeTuning  # MOVED
from bothways.analysis.regularisation import tune_ridge as tune_ridge  # MOVED
