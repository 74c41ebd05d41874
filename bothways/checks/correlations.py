# ruff: noqa
# fmt: off
from bothways.checks.ratios import Correlation as Correlation  # MOVED
from bothways.checks.ratios import check_correlation as check_correlation  # MOVED
