# ruff: noqa
# fmt: off
from bothways.checks.means import check_same_mean as check_same_mean  # MOVED
