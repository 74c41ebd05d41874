"""Monte Carlo estimates from real fits. Nothing here comes from ``theory``."""

from bothways.sims import draws
from bothways.sims.decomposition import decompose
from bothways.sims.ensembles import Subsampling
from bothways.sims.means import degrees_of_freedom, estimate
from bothways.sims.models import predict
from bothways.sims.records import CrossValidationRecord, Replicates, cross_validation, replicate
from bothways.sims.ridge import ridge_sweep
from bothways.sims.sampling import sample
from bothways.spec.kinds import fill_tables

__all__ = [
    "CrossValidationRecord",
    "Replicates",
    "Subsampling",
    "cross_validation",
    "decompose",
    "degrees_of_freedom",
    "draws",
    "estimate",
    "predict",
    "replicate",
    "ridge_sweep",
    "sample",
]

fill_tables(__name__)
