# ruff: noqa
# fmt: off
from bothways.checks.means import check_squared_bias as check_squared_bias  # MOVED
