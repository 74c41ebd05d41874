# ruff: noqa
# fmt: off
from bothways.experiments.measures import performances as scores  # MOVED
