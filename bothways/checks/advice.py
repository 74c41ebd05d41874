# ruff: noqa
# fmt: off
from bothways.checks.reasons import ADVISED as ADVISED  # MOVED
from bothways.checks.reasons import Adviser as Adviser  # MOVED
