# ruff: noqa
# fmt: off
from bothways.sims.solvers import MAX_GRAM_CONDITION as MAX_GRAM_CONDITION  # MOVED
