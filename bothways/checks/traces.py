# ruff: noqa
# fmt: off
from bothways.checks.independence import LONGEST_WATCHED as LONGEST_WATCHED  # MOVED
from bothways.checks.independence import WATCHED_CALLS as WATCHED_CALLS  # MOVED
from bothways.checks.independence import WATCHED_DRAWS as WATCHED_DRAWS  # MOVED
from bothways.checks.independence import Trace as Trace  # MOVED
from bothways.checks.independence import position as position  # MOVED
from bothways.checks.independence import report_halves as report_halves  # MOVED
from bothways.checks.independence import tracing as tracing  # MOVED
