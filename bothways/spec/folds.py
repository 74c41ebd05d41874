# ruff: noqa
# fmt: off
from bothways.folds import Fold as Fold  # MOVED
from bothways.folds import given_folds as given_folds  # MOVED
from bothways.folds import require_renumberable as require_renumberable  # MOVED
