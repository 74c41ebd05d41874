# ruff: noqa
# fmt: off
from bothways.checks.sequential import Setup as Setup  # MOVED
