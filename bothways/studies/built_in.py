from bothways.studies.catalogue import BUILT_IN as NAMES  # noqa: F401  # MOVED
from bothways.studies.catalogue import load_built_in as load  # noqa: F401  # MOVED
