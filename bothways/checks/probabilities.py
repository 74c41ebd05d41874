# ruff: noqa
# fmt: off
from bothways.checks.means import check_probability as check_probability  # MOVED
