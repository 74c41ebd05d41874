# ruff: noqa
# fmt: off
from bothways.checks.hints import FACTORS as FACTORS  # MOVED
from bothways.checks.hints import SLIPS as SLIPS  # MOVED
from bothways.checks.hints import Slips as Slips  # MOVED
from bothways.checks.hints import fitting as fitting  # MOVED
from bothways.checks.hints import hint as hint  # MOVED
from bothways.checks.hints import ratio as ratio  # MOVED
