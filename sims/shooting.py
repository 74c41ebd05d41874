# ruff: noqa
# fmt: off
from bothways.sims.refits import BandedSpline as Sites  # MOVED
