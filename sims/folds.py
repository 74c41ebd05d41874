# ruff: noqa
# fmt: off
from bothways.sims.subsets import Splits as Splits  # MOVED
from bothways.sims.subsets import nested_errors as nested_errors  # MOVED
from bothways.sims.subsets import shared_factorisations as shared_factorisations  # MOVED
from bothways.sims.subsets import sorted_predictions as sorted_predictions  # MOVED
